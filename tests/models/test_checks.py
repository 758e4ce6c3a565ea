"""What `train` says of a model, beside its simple rivals."""

import numpy as np
import pandas as pd
import pytest
from known_city import WEEK, long, no2

import thinsense
from thinsense.models.estimation.hiding import short_gaps
from thinsense.models.estimation.rivals import least_squares
from thinsense.models.estimation.timeline import Timeline


def test_least_squares_recovers_a_closed_station_from_those_that_stay():
    history, later = np.random.default_rng(0).normal(size=(2, 2000, 4))
    for values in (history, later):
        values[:, 0] = 5 + 2 * values[:, 1] - values[:, 2]
    heard = np.where([True, False, False, False], np.nan, later)
    found = least_squares(history, heard, series=np.array([0, 0, 0, 1]))
    np.testing.assert_allclose(found[:, 0], later[:, 0], atol=0.02)


def test_short_gaps_are_short_and_fall_at_all_hours_and_some_are_blackouts():
    layout = thinsense.read(long(no2(1))).layout
    hidden = short_gaps(layout)(0, Timeline.of(layout, 0, range(24 * 200)))
    edges = np.flatnonzero(np.diff(hidden[:, 0], prepend=False, append=False))
    assert set(edges[1::2] - edges[::2]) == {1, 2, 3, 4, 5, 6}
    assert hidden.reshape(200, 24, -1).any(0).all()
    assert 0.15 < hidden.all(1).sum() / hidden[:, 0].sum() < 0.35


def test_each_check_names_the_rival_that_does_best_in_it():
    """Every station climbs by the same step each hour, so each rival's error is known."""
    truth = no2(5) * 0 + np.arange(5 * WEEK)[:, None] / 10 + [10, 20, 30, 40, 50, 60]
    checks = thinsense.train(long(truth), "calendar").checks.xs("no2", level="quantity")
    assert checks["rival"]["short gaps"] == "interpolation"
    assert checks["rival_mae"]["short gaps"] < 0.01
    assert checks["interpolation_mae"][["outages", "closures"]].isna().all()
    assert checks["least_squares_mae"]["closures"] < 0.1
    assert checks["readings"]["closures"] == 6 * WEEK
    assert checks["last_value_mae"]["closures"] == pytest.approx((WEEK + 1) / 2 / 10, rel=1e-3)
    assert (checks["rival_mae"] < checks["mae"]).all()


def test_channels_that_lack_readings_on_either_side_are_named_and_not_scored():
    heard = no2(5)
    heard.iloc[3 * WEEK :, 0] = heard.iloc[: 4 * WEEK + 5, 1] = np.nan
    training = thinsense.train(long(heard), "peers")
    assert pd.Timestamp(training.held_out_from) == heard.index[4 * WEEK]
    assert training.unchecked == ["no2 at a", "no2 at b"]
    assert training.checks["readings"]["closures", "no2"] == 4 * WEEK
