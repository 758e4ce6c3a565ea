"""The mean of an estimate, and its chance of passing a level."""

import numpy as np
import pytest
from known_city import DAY, WEEK, filled, fitted, long, no2
from scipy import stats

import thinsense
from thinsense.models.estimation.distribution import chance_over, mean_value

SKEWED = stats.lognorm(0.5, scale=40)
BAND = SKEWED.ppf([[0.5], [0.05], [0.95]])


@pytest.fixture(scope="module")
def model():
    return fitted(no2(2), estimator="peers")


def test_the_mean_of_a_skewed_value_is_found_from_its_band():
    assert SKEWED.mean() > 1.1 * SKEWED.median()
    assert mean_value(*BAND) == pytest.approx(SKEWED.mean(), rel=0.01)


@pytest.mark.parametrize("level", [10, 20, 30, 40, 50, 70, 90, 150])
def test_the_chance_over_a_level_is_near_the_true_one(level):
    assert chance_over(level, *BAND) == pytest.approx(SKEWED.sf(level), abs=0.08)


def test_a_reading_is_its_own_mean_and_is_over_a_level_or_not(model):
    heard = no2(3).iloc[2 * WEEK :].assign(a=np.nan)
    heard.iloc[0, 1] = 40
    table = filled(model, heard, mean=True, over={"no2": 40})
    np.testing.assert_array_equal(table["mean", "b"], table["value", "b"])
    np.testing.assert_array_equal(table["chance_over", "b"], heard["b"] > 40)
    is_likely = table["chance_over", "a"] > 0.5
    assert is_likely.any() and (is_likely == (table["value", "a"] > 40)).all()


@pytest.mark.parametrize(
    ("over", "words"),
    [({"pm10": 50}, "set for 'pm10'; choose from no2"), ({"no2": "high"}, "give a number")],
)
def test_a_level_that_cannot_be_used_is_refused(model, over, words):
    with pytest.raises(thinsense.InputError, match=words):
        thinsense.fill(model, long(no2(1).iloc[:DAY]), over=over)
