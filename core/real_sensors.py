"""Readings from real devices, which come when they like and with any clock. docs/real-city.md states the rules."""

import zlib
from dataclasses import dataclass

import numpy as np

from thinsense.broker.messages import Message
from thinsense.broker.networks import NetworkServer
from thinsense.broker.uplinks import Uplinks
from thinsense.city.arrays import Floats, Ints
from thinsense.city.layout import Layout
from thinsense.city.selector import Selector
from thinsense.city.times import DAY_S
from thinsense.city.units import Offset, Settings
from thinsense.core.model_folder import Arrays
from thinsense.core.rejects import Rejects

CLOCK_SLACK_S = 600
OLDEST_S = 30 * DAY_S
_MOST_REMEMBERED = 100_000
_MOST_LATE = 1_000_000


class Live(Settings):
    """A scenario's `live`: real sensors feed the core."""

    nodes: Selector | None = None
    """The real ones, among simulated ones. By default all are real, and there is no simulator."""
    lateness: Offset = 60
    audit: Selector | None = None
    networks: tuple[NetworkServer, ...] = ()


@dataclass(frozen=True)
class Readings:
    channel: Ints
    slot: Ints
    value: Floats


class RealSensors:
    """For each open slot, `state` has every channel's count, sum, and for an angle the sum of its cosines."""

    def __init__(self, layout: Layout, rejects: Rejects) -> None:
        self._layout, self._rejects = layout, rejects
        self._circular, self._summed = layout.per_channel("circular"), layout.per_channel("name") == "precipitation"
        self._seen: dict[int, None] = {}
        self._late: list[Floats] = []
        self._open: Arrays = {}
        self.delivered = np.zeros(len(layout.stations), np.int64)
        self.news = False
        """Whether a reading for an open slot has come since this was last cleared."""

    @property
    def state(self) -> Arrays:
        late = np.concatenate([np.zeros((0, 3)), *self._late])
        return {**self._open, "seen": np.array(list(self._seen), np.int64), "late": late, "delivered": self.delivered}

    @state.setter
    def state(self, arrays: Arrays) -> None:
        self._seen, self._late = dict.fromkeys(arrays.pop("seen").tolist()), [arrays.pop("late")]
        self.delivered, self._open = arrays.pop("delivered"), arrays

    def add(self, uplink: Uplinks, message: Message, span_s: tuple[int, int], now_s: int) -> None:
        """One uplink. `span_s` is from the start of the run to the last closed step."""
        channel, slot, value = uplink.channel, uplink.slot, uplink.value
        key = zlib.crc32(message.payload, zlib.crc32(message.topic.encode())) << 31 | int(slot[0]) % (1 << 31)
        if key in self._seen:
            self._rejects.counts["duplicate"] += 1
            return
        self._seen[key] = None
        if len(self._seen) > _MOST_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        self.delivered[uplink.node] += 1
        start_s, end_s = (self._layout.start_of(channel, slot + n) for n in (0, 1))
        faults = {
            "impossible": ~self._layout.is_possible(channel, value),
            "future": start_s > now_s + CLOCK_SLACK_S,
            "too_old": end_s <= max(span_s[0], span_s[1] - OLDEST_S),
            "too_many": (end_s <= span_s[1]) & (len(self._late) >= _MOST_LATE),
        }
        for cause in (cause for cause, which in faults.items() if which.any()):
            self._rejects.add(cause, message.topic, message.payload)
        sound = ~np.logical_or.reduce(list(faults.values()))
        if (late := sound & (end_s <= span_s[1])).any():
            self._late.append(np.column_stack([channel, slot, value])[late])
        for n, number, reading in zip(*(part[sound & ~late].tolist() for part in (channel, slot, value)), strict=True):
            group = self._layout.groups[self._layout.group_of[n]]
            sums = self._open.setdefault(f"{self._layout.group_of[n]}/{number}", np.zeros((3, group.size)))
            angle = np.radians(reading)
            sums[:, n - group.channels.start] += (
                (1, np.sin(angle), np.cos(angle)) if self._circular[n] else (1, reading, 0)
            )
            self.news = True

    def so_far(self, group: int, slot: int) -> Floats:
        """A slot's value for each channel: the mean of its readings, or for rain their sum."""
        span = self._layout.groups[group].channels
        count, total, cosines = self._open.get(f"{group}/{slot}", np.zeros((3, span.stop - span.start)))
        value = np.where(self._summed[span], total, total / count.clip(1))
        value = np.where(self._circular[span], np.degrees(np.arctan2(total, cosines)) % 360, value)
        return np.where(count > 0, value, np.nan).astype(np.float32)

    def take(self, after_s: int, time_s: int) -> Readings:
        """The readings of the slots that end in this step, and any late ones."""
        rows, self._late = [np.zeros((0, 3)), *self._late], []
        for n, group in enumerate(self._layout.groups if self._open else ()):
            for slot in group.grid.ending(after_s, time_s):
                value = self.so_far(n, slot)
                column = np.flatnonzero(~np.isnan(value))
                rows.append(np.column_stack([column + group.channels.start, np.full(len(column), slot), value[column]]))
                self._open.pop(f"{n}/{slot}", None)
        channel, slots, value = np.concatenate(rows).T
        return Readings(channel.astype(np.int64), slots.astype(np.int64), value.astype(np.float32))
