"""The joint model: its Gaussian, its accuracy and its fault detection."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinsense.city.recording import Frame, StoredRecording
from thinsense.city.synthetic import SyntheticCity
from thinsense.city.times import DAY_S, parse_time
from thinsense.models.estimation.flags import FAULTS
from thinsense.models.estimation.hiding import outages
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.joint.gaussian import Gaussian
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.trials import beside_peers, mae_ratio

START_S = parse_time("2026-05-04", "Europe/Madrid")
TRAIN, TEST = (START_S - 42 * DAY_S, START_S), (START_S, START_S + 7 * DAY_S)
CITY = SyntheticCity(40, seed=1, mix={"air": 1, "weather": 1})
LAYOUT = CITY.layout
PM10 = np.flatnonzero(LAYOUT.channels["quantity"] == "pm10")
WARM = np.flatnonzero(LAYOUT.channels["quantity"] == "temperature")


@pytest.fixture(scope="module")
def model():
    return Model.fit(CITY, *TRAIN, "joint")


def estimates(model, change=lambda values: None):
    (frame,) = CITY.window(*TEST)
    change(frame.values)
    return Imputer(model).advance([frame])[0]


@given(st.lists(st.booleans(), min_size=12, max_size=12))
def test_the_gaussian_equals_the_textbook_formula(missing):
    rng, missing = np.random.default_rng(0), np.reshape(missing, (2, 6))
    factors = rng.normal(size=(2, 6, 9))
    covariance, station = factors @ factors.swapaxes(1, 2) / 9, np.array([[0, 0, 1, 2, 2, 2]] * 2)
    z = np.where(missing, np.nan, rng.normal(size=(2, 6))).astype(np.float32)
    expected, sd = Gaussian(covariance.astype(np.float32), station, 3).expect(z)
    for tile, place in np.ndindex(2, 6):
        seen = ~missing[tile] & (missing[tile, place] | (station[tile] != station[tile, place]))
        weights = np.linalg.solve(
            covariance[tile][np.ix_(seen, seen)], covariance[tile, seen, place]
        )
        assert expected[tile, place] == pytest.approx(weights @ z[tile, seen], abs=1e-3)
        assert sd[tile, place] ** 2 == pytest.approx(
            covariance[tile, place, place] - weights @ covariance[tile, seen, place], abs=1e-3
        )


def test_it_beats_the_peer_estimate_and_its_band_covers_about_nine_in_ten(model):
    scores = beside_peers(model, CITY, [TEST], outages(LAYOUT))
    assert mae_ratio(scores) < 0.9 * mae_ratio(scores.assign(mae=scores["peers_mae"]))
    assert 0.85 < np.average(scores["coverage"], weights=scores["readings"]) < 0.95


def test_a_city_of_many_tiles_stores_no_dense_covariance_and_still_beats_the_peers():
    city = SyntheticCity(1500, mix={"traffic": 1}, periods={"traffic": 3600})
    model = Model.fit(city, START_S - 21 * DAY_S, START_S, "joint")
    assert model.trained.weights.groups[0].covariance.size < 1500 * 60
    scores = beside_peers(model, city, [TEST], outages(city.layout)).loc["traffic"]
    assert scores["mae"] < scores["peers_mae"]


def test_gappy_history_and_a_station_that_joins_late_are_coped_with():
    (frame,) = CITY.window(*TRAIN)
    frame.values[np.random.default_rng(0).random(frame.values.shape) < 0.3] = np.nan
    frame.values[:-48, WARM[0]] = frame.values[:, WARM[1]] = np.nan
    model = Model.fit(StoredRecording(LAYOUT, [frame]), *TRAIN, "joint")
    found, truth = (
        estimates(model, lambda values: values.__setitem__((..., WARM[:3]), np.nan)),
        CITY.window(*TEST)[0].values,
    )
    assert (
        np.abs(found.value - truth)[:, WARM[:3]].mean(0)
        < 0.6 * np.abs(found.calendar - truth)[:, WARM[2]].mean()
    ).all()


def test_a_recent_shift_in_a_channel_carries_into_its_outage(model):
    def shifted(values, by):
        values[:, WARM[0]] += by
        values[120:, WARM[0]] = np.nan

    plain, raised = (
        estimates(model, lambda values, by=by: shifted(values, by)).value[120:126, WARM[0]]
        for by in (0, 0.4)
    )
    assert 0.1 < (raised - plain).mean() < 0.5


FAULTY = {
    "stuck": lambda column: np.full_like(column, column[0]),
    "drifting": lambda column: column + np.arange(len(column)) / 8,
    "spiking": lambda column: column + 25 * (np.arange(len(column)) % 5 == 0),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_sensor_is_flagged_alone_and_no_longer_leaned_on(model, fault):
    def run(faulty):
        def change(values):
            values[:, WARM[6:]] = np.nan
            values[24:, WARM[0]] = faulty(values[24:, WARM[0]])

        return estimates(model, change)

    broken, dead = run(FAULTY[fault]), run(lambda column: np.nan)
    assert FAULTS[broken.flags[-1, WARM[0]]] == fault
    assert broken.flags[72:, WARM[0]].all() and broken.flags[:, WARM[1:]].mean() < 0.02
    assert np.abs(broken.value - dead.value)[72:, WARM[6:]].mean() < 0.05
    truth = CITY.window(*TEST)[0].values[:, WARM[0]]
    sent = FAULTY[fault](truth[24:])[48:].astype("f4")
    np.testing.assert_array_equal(broken.reading[72:, WARM[0]], sent)
    assert (
        np.abs(broken.value[72:, WARM[0]] - truth[72:]).mean()
        < np.abs(sent - truth[72:]).mean() / 3
    )
    assert (broken.low < broken.high)[72:, WARM[0]].all()
    assert np.isnan(broken.reading[:24, WARM[0]]).all()


def test_one_jam_is_not_a_fault_but_a_detector_that_keeps_spiking_is():
    city = SyntheticCity(8, mix={"loop": 1})
    model = Model.fit(city, START_S - 7 * DAY_S, START_S, "joint")
    (frame,) = city.window(START_S, START_S + DAY_S)
    frame.values[24:36, 0] = 3  # an hour at a standstill, at two in the morning
    frame.values[::4, 1] = 240
    flags = Imputer(model).advance([frame])[0].flags
    assert not flags[:, 0].any()
    assert flags[-100:, 1].all()


def test_a_dust_storm_is_not_a_fault(model):
    def storm(values):
        values[48:96, PM10] *= 12
        values[:, PM10[0]] = np.nan

    found = estimates(model, storm)
    assert not found.flags[:, PM10].any()
    assert found.flags.any(0).sum() <= estimates(model).flags.any(0).sum() + 2
    assert found.value[48:96, PM10[0]].mean() > 5 * estimates(model).value[48:96, PM10[0]].mean()


def test_a_frame_is_left_as_it_was_given(model):
    (frame,) = CITY.window(*TEST)
    given = Frame(0, frame.slots, frame.values.copy())
    Imputer(model).advance([given])
    np.testing.assert_array_equal(given.values, frame.values)
