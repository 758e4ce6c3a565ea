"""Finds spells in which a sensor repeats one value because it is dead or stuck.

Lengths are counted in ticks that have a reading. A tick is an hour, or any longer period.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.quantities import QUANTITIES, Quantity
from thinsense.city.times import DAY_S, HOUR_S

LEAST_TICKS = 12
"""Fewer readings than this may agree by chance."""
_TIMES_USUAL = 10
"""A stuck spell is this many times as long as the channel's usual one."""
_LEAST_SPELLS = 5
"""Fewer spells than this do not show what is usual."""
_LEAST_RESTS = 10
"""A value that a channel comes back to this often, each time briefly, is one at which it rests."""
_DISAGREEING_SHARE = 2 / 3
"""Other stations must disagree for this share of a spell. Near their own floor they change less."""
_DISAGREEING_SHARE_IF_DEAD = 1 / 4
"""This share is enough against zeros, or a channel's only value. A winter's daylight is more."""
_MISSED_RAIN_TICKS = 24
"""A shower may miss a gauge, but not a day's worth of rain that falls on most of the others."""
_NEVER_STEADY = frozenset(
    {"no2", "nox", "o3", "pm10", "pm25", "temperature", "humidity", "noise", "traffic", "speed"}
)
"""These never stand still for a day. The rest can: in a calm, in the dark, or below detection."""


def stuck_readings(values: Floats, quantity: Quantity, period_s: int) -> Bools:
    """Say which readings lie in a stuck spell. `values` is slots by one quantity's channels."""
    rows_a_tick = rows_in_a_tick(period_s)
    least_ticks = max(DAY_S // (rows_a_tick * period_s), LEAST_TICKS)
    stations = _AllStations(values, rows_a_tick)
    present = ~np.isnan(values)
    stuck = np.zeros(values.shape, bool)
    for column in np.flatnonzero(present.sum(0) >= LEAST_TICKS).tolist():
        spells = _Spells.of(values[:, column], rows_a_tick)
        is_only_value = len(spells.value) == 1
        for n in spells.unusual(least_ticks):
            rows = slice(spells.first_row[n], spells.last_row[n] + 1)
            value = spells.value[n]
            if _cannot_last(quantity, value, is_only_value):
                stuck[rows, column] = True
                continue
            looks_dead = is_only_value or value == 0
            share = _DISAGREEING_SHARE_IF_DEAD if looks_dead else _DISAGREEING_SHARE
            others, disagreeing = stations.compare(column, rows, value)
            stuck[rows, column] = _is_contradicted(quantity, others, disagreeing, share)
    return stuck & present


def rows_in_a_tick(period_s: int) -> int:
    """Return how many slots of this period make one tick."""
    return max(HOUR_S // period_s, 1)


@dataclass(frozen=True)
class _Spells:
    """A channel's runs of equal readings. A gap does not end one."""

    first_row: Ints
    last_row: Ints
    value: Floats
    ticks: Ints

    @classmethod
    def of(cls, column: Floats, rows_a_tick: int) -> "_Spells":
        rows = np.flatnonzero(~np.isnan(column))
        value = column[rows]
        tick = rows // rows_a_tick
        is_new_value = np.concatenate([[True], value[1:] != value[:-1]])
        is_new_tick = np.concatenate([[True], tick[1:] != tick[:-1]])
        first = np.flatnonzero(is_new_value)
        last = np.append(first[1:], len(rows)) - 1
        ticks = np.add.reduceat(is_new_value | is_new_tick, first, dtype=np.int64)
        return cls(rows[first], rows[last], value[first], ticks)

    def unusual(self, least_ticks: int) -> Iterator[int]:
        """Yield the spells that far outlast both the usual one and short ones of their value."""
        if len(self.ticks) == 1 and self.ticks[0] >= LEAST_TICKS:
            yield 0
            return
        is_long = self.ticks >= least_ticks
        if not is_long.any():
            return
        usual_ticks = np.median(self.ticks) if len(self.ticks) >= _LEAST_SPELLS else 1
        for value in np.unique(self.value[is_long]):
            has_value = self.value == value
            # A channel often rests at its floor, as at the limit of detection or by night.
            rests = self.ticks[has_value & ~is_long]
            long_rest_ticks = np.percentile(rests, 99) if len(rests) >= _LEAST_RESTS else 1
            is_unusual = self.ticks >= _TIMES_USUAL * max(usual_ticks, long_rest_ticks)
            yield from np.flatnonzero(has_value & is_long & is_unusual).tolist()


class _Comparison:
    """For each tick, which channels of a quantity can be compared, and which of those disagree."""

    def __init__(self, comparable: Bools, disagreeing: Bools) -> None:
        self._comparable = comparable
        self._disagreeing = comparable & disagreeing
        self._comparable_count = self._comparable.sum(1)
        self._disagreeing_count = self._disagreeing.sum(1)

    def without(self, column: int, ticks: slice) -> tuple[Ints, Ints]:
        """Return both counts without this channel, for the ticks in which it has a reading."""
        own = self._comparable[ticks, column]
        disagreeing = self._disagreeing_count[ticks] - self._disagreeing[ticks, column]
        return self._comparable_count[ticks][own] - 1, disagreeing[own]


class _AllStations:
    """What all channels of one quantity did in each tick."""

    def __init__(self, values: Floats, rows_a_tick: int) -> None:
        self._values = values
        self._rows_a_tick = rows_a_tick

    @cached_property
    def _extremes(self) -> tuple[Floats, Floats]:
        first_rows = np.arange(0, len(self._values), self._rows_a_tick)
        least = np.fmin.reduceat(self._values, first_rows)
        most = np.fmax.reduceat(self._values, first_rows)
        return least, most

    @cached_property
    def _not_zero(self) -> _Comparison:
        least, most = self._extremes
        return _Comparison(~np.isnan(most), (least != 0) | (most != 0))

    @cached_property
    def _changing(self) -> _Comparison:
        least, most = self._extremes
        before = np.concatenate([np.full_like(most[:1], np.nan), most[:-1]])
        comparable = ~np.isnan(most) & ~np.isnan(before)
        return _Comparison(comparable, (least != before) | (most != before))

    def compare(self, column: int, rows: slice, value: float) -> tuple[Ints, Ints]:
        """Return, for each tick of a spell, how many others read and how many of them disagree.

        Against zero, any other reading disagrees. Against another value, a changing one does.
        """
        ticks = slice(rows.start // self._rows_a_tick, (rows.stop - 1) // self._rows_a_tick + 1)
        comparison = self._not_zero if value == 0 else self._changing
        return comparison.without(column, ticks)


def _cannot_last(quantity: Quantity, value: float, is_only_value: bool) -> bool:
    """Say whether a long spell of this value is a fault whatever other stations read."""
    if quantity.name in _NEVER_STEADY:
        is_fog = quantity.name == "humidity" and value == quantity.high
        return not is_fog
    is_unknown = quantity.name not in QUANTITIES
    can_be_absent = is_unknown or quantity.name in ("precipitation", "radiation")
    return bool(is_only_value and value == 0 and not can_be_absent)


def _is_contradicted(quantity: Quantity, others: Ints, disagreeing: Ints, share: float) -> bool:
    if quantity.name == "precipitation":
        is_widespread = (disagreeing >= 2) & (2 * disagreeing > others)
        return bool(is_widespread.sum() >= _MISSED_RAIN_TICKS)
    half_disagree = (disagreeing > 0) & (2 * disagreeing >= others)
    return bool(half_disagree.sum() >= share * max(len(others), 1))
