"""The most recent slots of every channel, for those who look in on a run."""

from collections import deque

import numpy as np

from thinsense.city.arrays import Bools, Floats
from thinsense.city.layout import Layout
from thinsense.core.dmf.model import Estimates

MOST_SLOTS = 96
_MOST_VALUES = 5_000_000


class Latest:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.time_s = np.zeros(len(layout.channels), np.int64)
        self.value, self.low, self.high, self.truth, self.calendar = np.full(
            (5, len(layout.channels)), np.nan, np.float32
        )
        depths = [min(MOST_SLOTS, max(_MOST_VALUES // group.size, 2)) for group in layout.groups]
        self._slots = [deque[tuple[int, Estimates, Floats]](maxlen=depth) for depth in depths]

    @property
    def heard(self) -> Bools:
        return ~np.isnan(self.value) & np.isnan(self.low)

    def add(self, group: int, time_s: int, estimates: Estimates, truth: Floats) -> None:
        span = self._layout.groups[group].channels
        self.time_s[span], self.truth[span] = time_s, truth[-1]
        for name in ("value", "low", "high", "calendar"):
            getattr(self, name)[span] = getattr(estimates, name)[-1]
        self._slots[group].append((time_s, estimates, truth))

    def series(self, channel: int) -> list[tuple[int, float, float, float, float]]:
        """Time, value, low, high and truth, oldest first."""
        group = self._layout.group_of[channel]
        n = channel - self._layout.groups[group].channels.start
        return [
            (t, e.value[-1, n], e.low[-1, n], e.high[-1, n], truth[-1, n]) for t, e, truth in self._slots[group].copy()
        ]
