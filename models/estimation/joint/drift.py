"""How far each channel has moved away from the others since training.

A site changes over the months in ways that no other station shows. Its drift is the mean of its
errors, weighted towards the latest. The weights fade with time and not with readings, so a station
that is heard for one week a month is recalibrated as quickly as one that is always on.
"""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.city.times import DAY_S

_SPAN_S = 60 * DAY_S
"""An error's weight fades over this."""
_PRIOR_S = DAY_S
"""With readings for only this long, half of their mean error is believed."""


@dataclass
class Drift:
    """Names for the rows of weighted sums over each place's trusted readings."""

    error_s: Floats
    heard_s: Floats

    @staticmethod
    def empty(shape: tuple[int, ...]) -> Floats:
        """Return the rows for places that have no past. `shape` is tiles by places."""
        return np.zeros((2, *shape), np.float32)

    @property
    def value(self) -> Floats:
        """The drift, on the standardised scale."""
        return self.error_s / (self.heard_s + _PRIOR_S)

    def learn(self, trusted: Bools, error: Floats, period_s: int) -> None:
        """Add one slot. `error` is that of the readings with their drift still in them."""
        self.skip(period_s)
        heard_s = trusted * np.float32(period_s)
        self.error_s += error * heard_s
        self.heard_s += heard_s

    def skip(self, gap_s: int) -> None:
        """Let time pass."""
        kept = np.float32(np.exp(-gap_s / _SPAN_S))
        self.error_s *= kept
        self.heard_s *= kept
