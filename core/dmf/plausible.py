"""Which values can be taken as readings at all, as against a sensor's code for an error."""

import numpy as np
import pandas as pd

from thinsense.city.arrays import Floats, Ints
from thinsense.city.layout import Layout

_LEVELS = 1_000
"""A reading may be this many times its usual level. 2^31 is 21,000 times a pressure in pascals."""
_SPREADS = 10_000
"""It may also be this many spreads, which a steady counter takes decades to reach."""
_LEAST_REACH = 1e6
"""A channel that has always read about zero says nothing of how large its readings can be."""
_MOST_REACH = 1e15
"""The square of this still fits in a 32-bit float."""


def plausible_range(layout: Layout, level: Floats, spread: Floats) -> Floats:
    """Return each channel's least and greatest plausible value, from its usual level and spread.

    A quantity's stated range stands. Without one, the range is wide enough for any real reading.
    """
    reach = np.fmax(_LEVELS * np.abs(level, dtype=float), _SPREADS * spread.astype(float))
    reach = _at_least_typical(reach, layout.quantity_of)
    reach = np.fmin(np.fmax(reach, _LEAST_REACH), _MOST_REACH)
    derived = np.array([-reach, reach], np.float32)
    return np.where(np.isfinite(layout.bounds), layout.bounds, derived)


def without_implausible(history: Floats) -> Floats:
    """Return a history, slots by channels, with NaN for each value that is not to be trained on.

    No model exists yet, so a channel's level is the median of its distinct sizes. A code for an
    error is one size however often it is sent, and cannot move that.
    """
    suspects = np.flatnonzero((np.abs(history) > _LEAST_REACH).any(0))
    if not len(suspects):
        return history
    history = history.copy()
    for column in suspects:
        sizes = np.abs(history[:, column], dtype=float)
        level = np.nanquantile(np.unique(sizes), 0.5, method="lower")
        history[sizes > np.clip(_LEVELS * level, _LEAST_REACH, _MOST_REACH), column] = np.nan
    return history


def _at_least_typical(reach: Floats, quantity_of: Ints) -> Floats:
    """A channel that was idle in training may come to read what the others of its quantity do."""
    typical = pd.Series(reach).groupby(quantity_of).transform("median").to_numpy()
    return np.asarray(np.fmax(reach, typical))
