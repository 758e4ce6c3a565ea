"""Stations that are closed for long, heard now and then, or visited once."""

import numpy as np
import pytest
from known_city import DAY, WEEK, filled, fitted, no2

STEADY = no2(40, seed=1)
TRAINED = 10 * WEEK
FALLING = STEADY.mul(np.interp(range(len(STEADY)), [TRAINED, 20 * WEEK], [1, 0.5]), axis=0)
LAST_WEEKS = slice(-12 * WEEK, None)


@pytest.fixture(scope="module")
def model():
    return fitted(STEADY.iloc[:TRAINED])


def without_a(truth, heard=slice(0)):
    data = truth.copy()
    data["a"] = truth["a"].iloc[heard]
    return data


def test_a_closed_station_follows_the_city_as_its_level_halves(model):
    table = filled(model, without_a(FALLING).iloc[TRAINED:], causal=True).iloc[LAST_WEEKS]
    truth = FALLING["a"].iloc[LAST_WEEKS]
    assert table["value", "a"].mean() == pytest.approx(truth.mean(), rel=0.04)
    assert truth.between(table["low", "a"], table["high", "a"]).mean() > 0.85


def test_retraining_on_the_kept_stations_later_readings_leaves_a_closed_one_right():
    retrained = fitted(without_a(FALLING, slice(TRAINED)).iloc[: 28 * WEEK], live_only=True)
    later = without_a(FALLING).iloc[LAST_WEEKS]
    estimates = filled(retrained, later, causal=True)["value", "a"]
    assert estimates.mean() == pytest.approx(FALLING["a"].iloc[LAST_WEEKS].mean(), rel=0.08)


def test_a_fortnight_in_a_polluted_season_does_not_make_the_whole_span_polluted():
    winter = np.interp(range(20 * WEEK), [2 * WEEK, 6 * WEEK], [2.2, 1])
    truth = STEADY.iloc[: 20 * WEEK].mul(winter, axis=0)
    heard = without_a(truth, slice(2 * WEEK))
    assert heard["a"].mean() > 1.4 * truth["a"].mean()
    estimates = filled(fitted(heard, live_only=True), heard, causal=True)["value", "a"]
    assert estimates.mean() == pytest.approx(truth["a"].mean(), rel=0.1)


def test_each_visit_recalibrates_a_station_that_has_changed(model):
    truth = STEADY.assign(a=STEADY["a"] * 1.1).iloc[TRAINED : 26 * WEEK].shift(364 * DAY, "h")
    away = np.arange(len(truth)) % (4 * WEEK) >= WEEK
    estimates = filled(model, without_a(truth, ~away), mean=True)["mean", "a"]
    assert estimates[away].mean() == pytest.approx(truth["a"][away].mean(), rel=0.03)


@pytest.mark.parametrize("causal", [True, False])
def test_the_band_widens_with_the_years_since_a_station_was_heard(model, causal):
    def width(years):
        later = without_a(STEADY).iloc[TRAINED : TRAINED + WEEK].shift(364 * DAY * years, "h")
        table = filled(model, later, causal=causal).iloc[DAY:]
        return (table["high", "a"] - table["low", "a"]).mean()

    assert width(5) > 1.05 * width(1)
