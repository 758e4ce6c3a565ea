"""The city's level in each quantity: how far it has lately been above or below its calendar.

Pollution and traffic fall or rise over the years at every station at once. The joint model takes
that level out of the readings and puts it back into its estimates, so that a closed station
follows the city in full. The level is worked out each midnight, from the days before, and eased in
over the day that follows.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.city.times import DAY_S, LocalTime
from thinsense.models.estimation.baseline import Baseline
from thinsense.models.estimation.calendar import calendar_values
from thinsense.models.estimation.joint.context import MOST_RESIDUAL
from thinsense.models.estimation.scales import skewed_channels
from thinsense.models.estimation.series import SeriesIndex
from thinsense.models.estimation.timeline import History

_SPAN_DAYS = 30
"""The level is a moving average over about this long."""
_PRIOR_DAYS = 2
"""With only this many days of readings in the average, half of the level is believed."""
_LEAST_HEARD = 0.5
"""A channel counts if it was lately heard this much, beside the best of its quantity."""
_TRIMMED_ONE_IN = 5
"""This share of the channels is left out at each end, so that a faulty one moves nothing."""
_OWN_DRIFT = 1
"""The variance of a channel's own drift over that of the city's level. So a level that few of the
channels tell of is believed only in part."""
_MOST_FACTOR = 4
"""A skewed quantity's level is a factor, which lies between this and its inverse."""
_NO_LEVEL = ("precipitation", "wind_direction")
"""A month of these says nothing of the next."""


class DailySums(NamedTuple):
    """Sums over the readings of each local day."""

    day: Ints
    sums: Floats
    """By day, term and channel. The terms are the residual, the calendar in spreads, and 1."""
    day_of: Ints
    """Each slot's position in `day`."""
    day_share: Floats
    """How much of its day has passed by each slot."""

    @classmethod
    def of(cls, values: Floats, calendar: Floats, spread: Floats, local: LocalTime) -> "DailySums":
        """Sum values that are by slot and channel."""
        residuals = ((values - calendar) / spread).clip(-MOST_RESIDUAL, MOST_RESIDUAL)
        live = ~np.isnan(residuals)
        terms = np.stack([np.where(live, residuals, 0), live * (calendar / spread), live], 1)
        days, first, day_of = np.unique(local.day, return_index=True, return_inverse=True)
        sums = terms if len(days) == len(terms) else np.add.reduceat(terms, first)
        return cls(days, sums, day_of, (local.hour / 24).astype(np.float32))


@dataclass
class LevelState:
    """What is remembered of one group's levels."""

    sums: Floats
    """The terms of `DailySums` by channel, fading with each day."""
    level: Floats
    """By series, at the day's start and at its end.

    It is the share above the calendar if the quantity is skewed, and otherwise the spreads.
    """
    day: int = 0


class Adjustment(NamedTuple):
    """The levels as a factor and an offset, each by slot and channel."""

    factor: Floats
    offset: Floats

    def removed_from(self, values: Floats) -> Floats:
        """Return values as they would be at the calendar's level."""
        return (values - self.offset) / self.factor

    def added_to(self, values: Floats) -> Floats:
        """Return values at the city's level."""
        return values * self.factor + self.offset


class Levels:
    """Follows the levels of one group's series."""

    def __init__(self, series: SeriesIndex, group: int, spread: Floats) -> None:
        self._series = series.of[group]
        self._spread = spread
        self._is_skewed = skewed_channels(series.layout, group)
        self._slot_days = series.layout.grids[group].period_s / DAY_S
        names = series.names[series.first[group] : series.first[group + 1]]
        self._count = len(names)
        self._members = {
            n: np.flatnonzero(self._series == n)
            for n, name in enumerate(names)
            if not name.startswith(_NO_LEVEL)
        }

    def new_state(self) -> LevelState:
        """Return the state of a city that is at its calendar."""
        return LevelState(np.zeros((3, len(self._series))), np.zeros((2, self._count), np.float32))

    def follow(self, state: LevelState, daily: DailySums) -> Floats:
        """Return the level by slot and series, and update `state`."""
        levels = []
        for day, sums in zip(daily.day.tolist(), daily.sums, strict=True):
            if day != state.day:
                state.sums *= np.exp(-abs(day - state.day) / _SPAN_DAYS)
                state.level = np.stack([state.level[1], self._level(state.sums)])
                state.day = day
            state.sums += sums
            levels.append(state.level)
        start, end = np.stack(levels, 1)[:, daily.day_of]
        return np.asarray(start + (end - start) * daily.day_share[:, None])

    def adjustment(self, level: Floats, columns: Ints | slice = slice(None)) -> Adjustment:
        """Return what levels by slot and series mean for the channels, or for some `columns`."""
        by_channel, is_skewed = level[:, self._series[columns]], self._is_skewed[columns]
        factor = (1 + by_channel * is_skewed).clip(1 / _MOST_FACTOR, _MOST_FACTOR)
        return Adjustment(factor, by_channel * (self._spread[columns] * ~is_skewed))

    def _level(self, sums: Floats) -> Floats:
        residual, calendar, count = sums
        scale = np.where(self._is_skewed, calendar, count)
        days = count * self._slot_days
        own = residual / np.where(scale > 0, scale, np.inf) * days / (days + _PRIOR_DAYS)
        level = np.zeros(self._count, np.float32)
        for n, members in self._members.items():
            heard = members[days[members] >= _LEAST_HEARD * days[members].max()]
            trimmed = (len(heard) + 2) // _TRIMMED_ONE_IN
            middle = np.sort(own[heard])[trimmed : len(heard) - trimmed]
            doubt = _OWN_DRIFT * (1 / len(heard) - 1 / len(members))
            level[n] = middle.mean() / (1 + doubt)
        return level


@dataclass(frozen=True)
class LevelledHistory(History):
    """A history as it would have been at the calendar's level. Each list is by group."""

    followers: list[Levels]
    levels: list[Floats]
    """By slot and series."""
    final_states: list[LevelState]

    @classmethod
    def of(cls, history: History, baseline: Baseline) -> Self:
        """Follow the levels through a history, as a live core would have."""
        series = SeriesIndex(history.layout)
        span = history.after_s, history.until_s
        levelled = cls(history.recording, *span, [], [], [], live_only=history.live_only)
        for n, timeline in enumerate(history.timelines):
            parts = []
            for columns, values in history.chunks(n):
                calendar = calendar_values(baseline.calendar[n][..., columns], timeline.local)
                spread = baseline.spread[n][columns]
                parts.append(DailySums.of(values, calendar, spread, timeline.local))
            daily = parts[0]._replace(sums=np.concatenate([part.sums for part in parts], 2))
            follower = Levels(series, n, baseline.spread[n])
            levelled.followers.append(follower)
            levelled.final_states.append(follower.new_state())
            levelled.levels.append(follower.follow(levelled.final_states[n], daily))
        return levelled

    def values(self, group: int, columns: Ints | None = None) -> Floats:
        """Return a group's history by slot and channel, or that of only some `columns`."""
        wanted = slice(None) if columns is None else columns
        adjustment = self.followers[group].adjustment(self.levels[group], wanted)
        return adjustment.removed_from(super().values(group, columns))
