"""Daily profiles: each series' typical speed at each time of day, updated as the days go by.

There are three day types: Monday to Friday, Saturday, and Sunday or a holiday.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.base.records import StoredAs
from thinsense.city.times import DAY_S, HOUR_S, LocalTime, day_type_of

# The four statistics that are kept for any time, in the order in which they are looked up.
WEEKDAY_MEAN = 0
"""Over the same day of earlier weeks."""
FAST_MEAN = 1
"""Over the last few days of the same type."""
SLOW_MEAN = 2
"""Over many days of the same type."""
SPREAD = 3
"""The mean absolute distance from the slow mean."""
MEANS = slice(SPREAD)

_UPDATE_RATES = np.array([0.3, 0.4, 0.08, 0.1], np.float32)[:, None, None]
"""The weight of a new day in each statistic's exponential moving average."""
_SMOOTHING_S = 600
"""A day is first smoothed this far either way, so that a jam need not recur to the minute."""

# The rows of the table: seven weekday means, then each other statistic for the three day types.
_FIRST_FAST_ROW = 7
_FIRST_SLOW_ROW = 10
_FIRST_SPREAD_ROW = 13
_ROW_COUNT = 16


@dataclass(kw_only=True)
class DailyProfiles:
    """The statistics of every series, and the speeds of the day that is under way.

    A day enters the statistics only when it is over. So a window gives the same result whether it
    comes whole or slot by slot.
    """

    table: Annotated[Floats, StoredAs("profile")]
    """By row, slot of the day and series."""
    days_seen: Annotated[Floats, StoredAs("days")]
    """By row and slot of the day, with a last axis of length 1."""
    today: Floats
    """By slot of the day and series. It is NaN in slots that have not come."""
    date: Ints
    """Today's local day since 1970, and its day of the week."""

    @classmethod
    def flat(cls, mean_speed: Floats, period_s: int) -> Self:
        """Return the profiles before any day: each series' mean speed, with no spread."""
        slots_a_day = -(-DAY_S // period_s)
        table = np.tile(mean_speed.astype(np.float32), (_ROW_COUNT, slots_a_day, 1))
        table[_FIRST_SPREAD_ROW:] = 0
        return cls(
            table=table,
            days_seen=np.zeros((_ROW_COUNT, slots_a_day, 1), np.float32),
            today=np.full((slots_a_day, len(mean_speed)), np.nan, np.float32),
            date=np.array([-1, 0]),
        )

    def advance(self, speeds: Floats, times: Sequence[LocalTime], period_s: int) -> Floats:
        """Take speeds by slot and series, and look up the statistics at several times for each.

        The first of `times` is that of the speeds. The result is by time, statistic, slot and
        series.
        """
        now = times[0]
        slot_of_day = np.array([_slot_of_day(time, period_s) for time in times], np.int64)
        rows = np.array([_rows(time.weekday) for time in times])
        statistics = np.empty((*rows.shape, speeds.shape[1]), np.float32)
        midnights = np.flatnonzero(np.diff(now.day)) + 1
        for first, stop in itertools.pairwise([0, *midnights.tolist(), len(speeds)]):
            if now.day[first] != self.date[0]:
                self._close_day(period_s)
                self.date = np.array([now.day[first], now.weekday[first]])
            day = slice(first, stop)
            statistics[:, :, day] = self.table[rows[:, :, day], slot_of_day[:, None, day]]
            self.today[slot_of_day[0, day]] = speeds[day]
        return statistics

    def _close_day(self, period_s: int) -> None:
        """Move today's statistics towards today's speeds."""
        rows = _rows(self.date[1:])[:, 0]
        old = self.table[rows]
        seen = ~np.isnan(self.today[:, :1])
        days_seen = self.days_seen[rows] + seen
        speeds = _smoothed(self.today, _SMOOTHING_S // period_s)
        # On the first day there is no slow mean to be far from.
        distance = np.abs(speeds - old[SLOW_MEAN]) * (days_seen[SLOW_MEAN] > 1)
        new = np.stack([speeds, speeds, speeds, distance])
        # The first days are averaged evenly, so that the starting value is forgotten at once.
        rate = np.maximum(_UPDATE_RATES, 1 / np.maximum(days_seen, 1))
        self.table[rows] = old + (new - old) * seen * rate
        self.days_seen[rows] = days_seen
        self._fill_unseen(rows[SLOW_MEAN])
        self.today[:] = np.nan

    def _fill_unseen(self, latest_row: int) -> None:
        """Give a day type that has not come yet the latest profile, and a weekday its type's."""
        unseen = self.days_seen == 0
        for row in range(_FIRST_FAST_ROW, _FIRST_SPREAD_ROW):
            np.copyto(self.table[row], self.table[latest_row], where=unseen[row])
        of_day_type = self.table[_rows(np.arange(7))[SLOW_MEAN]]
        np.copyto(self.table[:_FIRST_FAST_ROW], of_day_type, where=unseen[:_FIRST_FAST_ROW])


def _slot_of_day(time: LocalTime, period_s: int) -> Floats:
    # The half second keeps a rounding error in the hour from giving the slot before.
    return (time.hour * HOUR_S + 0.5) // period_s


def _smoothed(speeds: Floats, reach_slots: int) -> Floats:
    """Return a triangular moving average along the slots, which skips NaN."""
    padded = np.pad(speeds, ((reach_slots, reach_slots), (0, 0)), constant_values=np.nan)
    slots_apart = np.abs(np.arange(-reach_slots, reach_slots + 1))
    weights = (reach_slots + 1 - slots_apart).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(weights), 0)
    total_weight = np.maximum(~np.isnan(windows) @ weights, 1)
    return np.asarray(np.nan_to_num(windows) @ weights / total_weight)


def _rows(weekday: Ints) -> Ints:
    """Return the table's rows, by statistic and by these days of the week."""
    day_type = day_type_of(weekday)
    first_rows = _FIRST_FAST_ROW, _FIRST_SLOW_ROW, _FIRST_SPREAD_ROW
    return np.array([weekday, *(first + day_type for first in first_rows)])
