"""The regular times at which a channel has readings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from thinsense.city.arrays import Ints
from thinsense.city.times import to_seconds, wall_clock


@dataclass(frozen=True, order=True)
class Grid:
    """Slot `n` is the interval that starts when the clock of `timezone` shows `offset_s + n * period_s`.

    Periods up to an hour use UTC. Daily readings use the city's zone, so that a slot is a local day
    even where that lasts 23 or 25 hours.
    """

    period_s: int
    offset_s: int = 0
    timezone: str = "UTC"

    def slots(self, times_s: Ints) -> Ints:
        """The slot that holds each time."""
        return (wall_clock(times_s, self.timezone) - self.offset_s) // self.period_s

    def starts(self, slots: Ints) -> Ints:
        """The time at which each slot starts."""
        clock = np.asarray(slots, np.int64) * self.period_s + self.offset_s
        if self.timezone == "UTC":
            return clock
        return to_seconds(
            pd.DatetimeIndex(clock.view("datetime64[s]")).tz_localize(
                self.timezone, ambiguous=np.ones(len(clock), bool), nonexistent="shift_forward"
            )
        )

    def slot(self, time_s: int) -> int:
        return int(self.slots(np.array([time_s]))[0])

    def start(self, slot: int) -> int:
        return int(self.starts(np.array([slot]))[0])

    def ending(self, after_s: int, until_s: int) -> range:
        """The slots that end, and so become known, in `(after_s, until_s]`."""
        return range(self.slot(after_s), self.slot(until_s))
