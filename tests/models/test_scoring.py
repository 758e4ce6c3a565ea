"""Scores, held to figures that were worked out by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import layout_of

from thinsense.city.recording import Frame, StoredRecording
from thinsense.models.congestion.scoring import CongestionScores
from thinsense.models.estimation.estimates import Estimates
from thinsense.models.estimation.exceedances import Exceedances
from thinsense.models.estimation.hiding import outages, retired
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.relative_error import relative_error, usual_spreads
from thinsense.models.estimation.scoring import ErrorScores, ErrorSums
from thinsense.models.estimation.timeline import Timeline
from thinsense.models.estimation.trials import (
    beside_peers,
    by_quantity,
    trial,
)

NAN = math.nan
DAYS = 21


def estimates_of(value, calendar, low=NAN, high=NAN):
    """Slots by channels. A value with no band is a measured one."""
    parts = np.broadcast_arrays(value, low, high, calendar)
    value, low, high, calendar = (np.array(part, np.float32, ndmin=2) for part in parts)
    nowhere = np.zeros(value.shape, bool)
    return Estimates(value, low, high, calendar, nowhere.view(np.int8), value * NAN, nowhere)


def recording_of(columns, stations="a"):
    """Each station has every quantity of `{quantity: hourly values}`."""
    layout = layout_of(dict.fromkeys(stations, tuple(columns)))
    values = np.tile(np.column_stack(list(columns.values())), len(stations)).astype(np.float32)
    return StoredRecording(layout, [Frame(0, range(len(values)), values)])


@pytest.fixture(scope="module")
def model():
    """A model where NO2 has a spread of 10, rain of 1, wind direction of 20° and `flat` of 0."""
    noise = np.random.default_rng(0).normal(size=(3, 24 * 200))
    columns = {
        "no2": 100 + 10 * noise[0],
        "precipitation": 10 + noise[1],
        "wind_direction": 20 * noise[2] % 360,
        "flat": 0 * noise[0],
    }
    return Model.fit(recording_of(columns), 0, 200 * 86400, "calendar")


def headline(model, **errors):
    """From `quantity=(mae, calendar_mae)`."""
    pairs = [errors.get(quantity.name, (NAN, NAN)) for quantity in model.layout.quantities]
    return relative_error(*np.array(pairs, float).T, model)


def test_usual_spreads_are_in_each_quantitys_own_unit(model):
    assert usual_spreads(model) == pytest.approx([10, 1, 20, 0], rel=0.06)


def test_quantities_that_vary_count_the_same_whatever_their_unit(model):
    assert headline(model, no2=(2, 8), precipitation=(15, 20)) == pytest.approx((0.25 + 0.75) / 2)


def test_a_quantity_that_barely_varies_counts_for_as_little(model):
    # Rain's own share is 26. Against half its spread, its error is 0.052 and its weight 0.002.
    dry = headline(model, no2=(4, 8), precipitation=(0.026, 0.001))
    assert dry == pytest.approx((0.5 + 0.052) / (1 + 0.002), rel=0.01)


def test_a_wrong_value_counts_even_when_the_calendar_is_exactly_right(model):
    assert headline(model, no2=(0, 8), precipitation=(0.5, 0)) == pytest.approx(1, rel=0.05)


def test_one_quantity_that_is_far_off_does_not_drown_the_others(model):
    assert headline(model, no2=(0, 8), wind_direction=(0, 30), precipitation=(50, 0)) == 2 / 2


def test_a_quantity_that_has_always_been_zero_changes_nothing(model):
    assert headline(model, no2=(4, 8), flat=(1e-6, 1e-9)) == pytest.approx(0.5, abs=1e-4)


def test_less_than_a_sensor_can_resolve_is_no_variation():
    drizzle = np.zeros(24 * DAYS)
    drizzle[0] = 0.01
    no2 = np.random.default_rng(0).normal(100, 10, len(drizzle))
    model = Model.fit(
        recording_of({"no2": no2, "precipitation": drizzle}), 0, DAYS * 86400, "calendar"
    )
    assert headline(model, no2=(4, 8), precipitation=(0.001, 0)) == pytest.approx(
        0.5 + 0.001 / 0.01
    )


def test_where_nothing_varied_there_is_no_figure(model):
    assert math.isnan(headline(model, precipitation=(0.026, 0.001)))
    assert math.isnan(headline(model))


@given(st.floats(1, 1e4), st.floats(0, 1e4), st.floats(0, 180), st.floats(0, 1))
def test_the_same_share_of_every_calendar_error_is_the_headline(model, no2, rain, angle, share):
    calendar = {"no2": no2, "precipitation": rain, "wind_direction": angle}
    errors = {name: (share * error, error) for name, error in calendar.items()}
    assert headline(model, **errors) == pytest.approx(share)


@pytest.fixture
def scores():
    """Two slots of a thermometer and a wind vane at each of two stations."""
    scores = ErrorScores(layout_of(dict.fromkeys("ab", ("temperature", "wind_direction"))))
    first = estimates_of(
        value=[10, 350, 14, 355],
        calendar=[12, 20, 11, 335],
        low=[NAN, NAN, 13, 0],
        high=[NAN, NAN, 15, 360],
    )
    scores.add(0, first, np.array([[10, 350, 15, 5]], np.float32))
    # Now the first thermometer is stuck, and nobody knows the wind at the second station.
    second = estimates_of(
        value=[10, 90, 22, 100],
        calendar=[14, 80, 12, 80],
        low=[NAN, NAN, 20, 50],
        high=[NAN, NAN, 24, 150],
    )
    scores.add(0, second, np.array([[16, 90, 19, NAN]], np.float32))
    return scores


def test_the_detail_is_over_the_estimates_alone(scores):
    assert scores.summary() == {
        "temperature": {
            "mae": (1 + 3) / 2,
            "nmae": 2 / (19 - 15),
            "calendar_mae": (4 + 7) / 2,
            "coverage": 0.5,
            "readings": 2,
            "unit": "°C",
        },
        "wind_direction": {
            "mae": 10,
            "nmae": None,
            "calendar_mae": 30,
            "coverage": 1,
            "readings": 1,
            "unit": "°",
        },
    }
    assert np.array(ErrorSums(*scores.sums).estimate_maes).tolist() == [[2, 10], [5.5, 30]]


def test_all_readings_count_and_so_does_a_wrong_measurement(scores):
    mae, calendar_mae = ErrorSums(*scores.sums).maes
    assert mae == pytest.approx([(0 + 1 + 6 + 3) / 4, (0 + 10 + 0) / 3])
    assert calendar_mae == pytest.approx([(2 + 4 + 2 + 7) / 4, (30 + 30 + 10) / 3])


def test_scored_estimates_stand_in_for_those_with_no_truth(scores):
    mae, calendar_mae = ErrorSums(*scores.sums).audited_maes
    assert mae == pytest.approx([2.5, (10 + 10) / 4])
    assert calendar_mae == pytest.approx([3.75, (70 + 30) / 4])


def test_a_few_estimates_need_no_audit_of_their_own_but_many_do():
    def audited_maes(unscored, audited=10):
        """The first quantity may have an audit sensor, and the second has none."""
        rows = [
            [audited, 0],
            [audited, 0],
            [audited * 2, 0],
            [0, 0],
            [96, 96],
            [audited, 0],
            [192, 192],
            [0, unscored],
        ]
        return np.array(ErrorSums(*np.array(rows, float)).audited_maes)

    assert audited_maes(4)[:, 1] == pytest.approx([4 * 2 / 100, 2])
    assert np.isnan(audited_maes(6)).all()
    assert np.isnan(audited_maes(0, audited=0)).all()


def test_a_band_covers_its_edges_and_nothing_beyond_either():
    scores = ErrorScores(layout_of({"a": ["no2"]}))
    truth = np.array([[9], [10], [15], [20], [21]], np.float32)
    scores.add(0, estimates_of(np.full((5, 1), 15), 15, low=10, high=20), truth)
    assert scores.summary()["no2"]["coverage"] == 3 / 5


def test_a_format_1_checkpoint_keeps_its_detail_and_lends_nothing_to_the_headline():
    scores = ErrorScores(layout_of({"a": ["no2"]}))
    old = {"sums": [[3], [30], [60], [2]], "low": [5], "high": [45]}
    scores.restore({name: np.array(value, float) for name, value in old.items()})
    assert np.isnan(ErrorSums(*scores.sums).maes).all()
    scores.add(0, estimates_of(22, 28, 0, 50), np.array([[20]], np.float32))
    detail = {
        "mae": 8,
        "nmae": 0.2,
        "calendar_mae": 17,
        "coverage": 0.75,
        "readings": 4,
        "unit": "µg/m³",
    }
    assert scores.summary() == {"no2": detail}
    assert np.ravel(ErrorSums(*scores.sums).maes).tolist() == [2, 8]


def test_a_trial_scores_what_it_hid_and_never_a_value_that_no_sensor_could_give():
    values = np.random.default_rng(0).normal(1000, 5, 24 * DAYS)
    model = Model.fit(recording_of({"pressure": values}, "ab"), 0, 14 * 86400, "peers")
    values[-1] = 3.4e38
    recording = recording_of({"pressure": values}, "ab")
    hide = retired(recording.layout, np.array([True, False]))
    scores = trial(Imputer(model), recording, [(14 * 86400, DAYS * 86400)], hide)
    pressure = by_quantity(scores).loc["pressure"]
    assert pressure["readings"] == 7 * 24 - 1
    assert pressure["mae"] < 1 and 3 < pressure["calendar_mae"] < 6


def test_a_trial_does_not_score_a_distrusted_reading_against_itself():
    rng = np.random.default_rng(0)
    weather = 15 + np.sin(np.arange(24 * DAYS) / 9) * 8
    values = (weather[:, None] + rng.normal(0, 0.2, (len(weather), 6))).astype(np.float32)
    values[24 * 16 :, 0] = values[24 * 16, 0]
    layout = layout_of(dict.fromkeys("abcdef", ("temperature",)))
    recording = StoredRecording(layout, [Frame(0, range(len(values)), values)])
    model = Model.fit(recording, 0, 14 * 86400, "joint")
    scores = trial(
        Imputer(model), recording, [(14 * 86400, DAYS * 86400)], retired(layout, np.arange(6) < 5)
    )
    sums = ErrorSums(*scores.sums)
    assert sums.unscored > 48  # the stuck one was found
    assert sums.estimates == 7 * 24


def test_a_model_is_set_beside_the_other_stations_mean_on_the_same_readings():
    # Both stations read the same, so the live one tells all, and the calendar model ignores it.
    recording = recording_of({"no2": np.random.default_rng(0).normal(100, 5, 24 * DAYS)}, "ab")
    model = Model.fit(recording, 0, 14 * 86400, "calendar")
    hide = retired(recording.layout, np.array([True, False]))
    scores = beside_peers(model, recording, [(14 * 86400, DAYS * 86400)], hide).loc["no2"]
    assert scores["mae"] == pytest.approx(scores["calendar_mae"]) and scores["peers_mae"] < 0.01


def test_outages_take_whole_days_of_a_fifth_of_the_stations():
    layout = layout_of({f"s{n}": ["no2", "o3"] for n in range(100)})
    hidden = outages(layout)(0, Timeline.of(layout, 0, range(24 * 50))).reshape(50, 24, 100, 2)
    assert (hidden == hidden[:, :1, :, :1]).all()
    assert hidden.mean() == pytest.approx(0.2, abs=0.02)


def test_exceedances_count_hidden_hours_of_no2_and_days_of_pm10():
    layout = layout_of({"a": ["no2", "pm10"]})
    truth, value, high = np.full((3, 72, 2), 10, np.float32)
    # Caught, caught by the band alone, missed, a false alarm, at the limit, and measured.
    truth[:6, 0] = 210, 210, 210, 190, 200, 300
    value[:6, 0] = 205, 190, 150, 205, 200, 300
    high[:6, 0] = 220, 220, 180, 220, 200, NAN
    # One high hour does not make a day. The second day is over, and the third is mostly unknown.
    truth[0, 1], truth[24:, 1], truth[48:60, 1] = 300, 60, NAN
    value[24:, 1], high[24:, 1] = 45, 70
    limits = Exceedances(layout)
    estimates = estimates_of(value, value, high * 0, high)
    limits.add(Frame(0, range(72), truth), Timeline.of(layout, 0, range(72)), estimates)
    counts = limits.table().drop(columns="limit").T.to_dict("list")
    assert counts == {"no2": [3, 1, 2, 1], "pm10": [1, 0, 1, 0]}


def congestion_scores(truth, said, now, cuts=()):
    """Of forecasts two slots ahead, from a model whose level is its detector's reading."""
    model = SimpleNamespace(
        horizons_s=[600],
        horizons=[2],
        fill_gaps=lambda speeds, previous: speeds,
        levels=lambda speeds: speeds,
    )
    scores = CongestionScores(model)
    for rows in np.split(np.arange(len(truth)), cuts):
        probabilities = np.eye(4)[np.take(said, rows)][:, None, None]
        forecasts = SimpleNamespace(
            probabilities=probabilities, level_now=np.take(now, rows)[:, None]
        )
        scores.add(forecasts, np.take(truth, rows)[:, None])
    return scores


@pytest.mark.parametrize("cuts", [(), (1, 2, 3, 4, 5), (3,)])
def test_a_forecast_is_scored_against_the_level_at_its_horizon(cuts):
    truth = [0, 0, 0, 1, 1, 1]
    scores = congestion_scores(truth, said=[0, 1, 1, 0, 3, 3], now=truth, cuts=cuts)
    # Against 0, 1, 1, 1 the model said 0, 1, 1, 0 and persistence said 0, 0, 0, 1.
    assert scores.summary() == {
        "10min": {
            "macro_f1": pytest.approx((2 / 3 + 4 / 5) / 2),
            "persistence_macro_f1": pytest.approx((2 / 4 + 2 / 4) / 2),
            "accuracy": 0.75,
            "forecasts": 4,
        }
    }


def test_no_forecast_is_scored_across_an_interruption():
    scores = congestion_scores([0, 0, 0], said=[0, 0, 0], now=[0, 0, 0])
    scores.interrupt()
    forecasts = SimpleNamespace(
        probabilities=np.ones((2, 1, 1, 4)), level_now=np.zeros((2, 1), int)
    )
    scores.add(forecasts, np.full((2, 1), 3))
    assert scores.summary()["10min"]["forecasts"] == 1
