"""What an estimate and its 90 % band say of the true value: its mean, and its chance over a level.

An estimate is a median. A sum of medians understates a skewed quantity, and so does a count of the
medians that are over a limit. Sum the means and the chances in their place.
"""

import numpy as np

from thinsense.base.arrays import Floats

_MEDIAN_WEIGHT, _EDGE_WEIGHT = 0.63, 0.185
"""Pearson and Tukey's rule for a mean, from the median and the 5th and 95th percentiles."""
_ODDS_AT_EDGE = 19
"""The odds against a value beyond one end of the band."""
_TINY = 1e-12


def mean_value(value: Floats, low: Floats, high: Floats) -> Floats:
    """Return about the mean of each value. One with no band is its own mean."""
    mean = _MEDIAN_WEIGHT * value + _EDGE_WEIGHT * (low + high)
    return np.where(np.isnan(low), value, mean)


def chance_over(level: Floats | float, value: Floats, low: Floats, high: Floats) -> Floats:
    """Return the chance that each true value is over a level. With no band it is 0 or 1.

    Each side of the median is taken to be logistic, with 5 % beyond the band.
    """
    distance = level - value
    reach = np.where(distance > 0, high - value, value - low)
    log_odds = -np.log(_ODDS_AT_EDGE) * distance / (reach + _TINY)
    chance = (1 + np.tanh(log_odds / 2)) / 2
    is_certain = np.isnan(low) | (low == high)
    return np.where(is_certain, np.heaviside(-distance, 0), chance).astype(np.float32)
