"""Which values can be taken as readings at all, as against a sensor's code for an error."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.layout import Layout
from thinsense.city.suspects.error_codes import ERROR_CODES, LEAST_LIMIT, TIMES_LEVEL

_SPREADS = 10_000
"""A reading may also be this many spreads, which a steady counter takes decades to reach."""
_CODE_SPREADS = 100
"""This far from its calendar, a value that loggers use as an error code is taken to be one."""
_MOST_REACH = 1e15
"""The square of this still fits in a 32-bit float."""


@dataclass(frozen=True)
class Plausible:
    """The values that can be taken as readings."""

    bounds: Floats
    """The least and the greatest plausible value, as two rows by channel."""
    usual: Floats
    """Outside this narrower range, a common code for an error, such as 65535, is taken as one."""

    @classmethod
    def of(cls, layout: Layout, calendar_range: Floats, spread: Floats) -> Self:
        """Work out the bounds from each channel's calendar and spread.

        `calendar_range` has two rows: the least and the greatest value of each calendar.
        A quantity's stated range stands. Without one, they are wide enough for any real reading.
        """
        level = np.abs(calendar_range, dtype=float).max(0)
        spread = spread.astype(float)
        # The reach is the largest size, of either sign, that a reading may have.
        reach = np.fmax(TIMES_LEVEL * level, _SPREADS * spread)
        reach = _at_least_typical(reach, layout.quantity_of)
        reach = np.fmin(np.fmax(reach, LEAST_LIMIT), _MOST_REACH)
        # Half the level lets 999 hPa pass as a reading beside a steady 1,000.
        margin = np.fmax(_CODE_SPREADS * spread, level / 2)
        bounds = np.array([-reach, reach], np.float32)
        usual = (calendar_range + np.array([-margin, margin])).astype(np.float32)
        is_stated = np.isfinite(layout.bounds)
        return cls(
            bounds=np.where(is_stated, layout.bounds, bounds),
            usual=np.where(is_stated, layout.bounds, usual),
        )

    def holds(self, channels: Ints | slice, values: Floats) -> Bools:
        """Say which values are plausible. `channels` names those of their last axis."""
        least, most = self.bounds[:, channels]
        low, high = self.usual[:, channels]
        plausible = (least <= values) & (values <= most)
        unusual = plausible & ((values < low) | (values > high))
        if unusual.any():
            plausible[unusual] = ~np.isin(np.abs(values[unusual]), ERROR_CODES)
        return np.asarray(plausible)

    def holds_for(self, channel: int, value: float) -> bool:
        """Say whether one value is plausible. This is quick for an ordinary one."""
        least, most = self.bounds[:, channel].tolist()
        low, high = self.usual[:, channel].tolist()
        if max(least, low) <= value <= min(most, high):
            return True
        if not abs(value) <= _MOST_REACH:  # it might not fit in a 32-bit float
            return False
        return bool(self.holds(np.array([channel]), np.array([value], np.float32))[0])


def without_implausible(history: Floats) -> Floats:
    """Return a history, slots by channels, with NaN for each value that is not to be trained on.

    No model exists yet, so a channel's level is the median of its distinct sizes. A code for an
    error is one size however often it is sent, and cannot move that.
    """
    suspects = np.flatnonzero((np.abs(history) > LEAST_LIMIT).any(0))
    if not len(suspects):
        return history
    history = history.copy()
    for column in suspects:
        sizes = np.abs(history[:, column], dtype=float)
        level = np.nanquantile(np.unique(sizes), 0.5, method="lower")
        history[sizes > np.clip(TIMES_LEVEL * level, LEAST_LIMIT, _MOST_REACH), column] = np.nan
    return history


def _at_least_typical(reach: Floats, quantity_of: Ints) -> Floats:
    """Raise each reach to its quantity's median, since a channel that was idle may wake up."""
    typical = pd.Series(reach).groupby(quantity_of).transform("median").to_numpy()
    return np.asarray(np.fmax(reach, typical))
