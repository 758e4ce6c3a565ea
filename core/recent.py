"""Bandwidth and error over the last few simulated hours: the two axes of the trade-off."""

from collections import deque

import numpy as np

from thinsense.city.arrays import Floats
from thinsense.core.scoring import ErrorSums

WINDOW_S = 3 * 3600


class Recent:
    def __init__(self, quantities: int) -> None:
        self._marks: deque[tuple[int, Floats, Floats]] = deque()
        self.link_bytes_per_s = self.all_on_link_bytes_per_s = self.power_w = self.all_on_power_w = np.nan
        self.sums = np.zeros((len(ErrorSums._fields), quantities))

    def add(self, after_s: int, time_s: int, costs: Floats, sums: Floats, first: bool) -> None:
        """`costs` are running totals of link bytes and joules, each beside that with every node on."""
        if first:
            self._marks.append((after_s, np.zeros_like(costs), np.zeros_like(sums)))
        self._marks.append((time_s, costs, sums))
        if len(self._marks) == 1:  # just resumed
            return
        while self._marks[1][0] <= time_s - WINDOW_S:
            self._marks.popleft()
        then_s, old_costs, old_sums = self._marks[0]
        rates = ((costs - old_costs) / (time_s - then_s)).tolist()
        self.link_bytes_per_s, self.all_on_link_bytes_per_s, self.power_w, self.all_on_power_w = rates
        self.sums = sums - old_sums
