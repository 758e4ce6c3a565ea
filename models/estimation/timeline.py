"""The times of consecutive slots, and a history to train on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.city.layout import Layout
from thinsense.city.recording import Recording
from thinsense.city.times import LocalTime
from thinsense.models.estimation.plausible import without_implausible

_CHUNK_VALUES = 8_000_000
"""How many values of a history are read at once, which bounds the memory used."""


@dataclass(frozen=True)
class Timeline:
    """Consecutive slots of one group, with their times."""

    slots: range
    starts_s: Ints
    ends_s: Ints
    local: LocalTime
    """The local time at the middle of each slot."""

    @classmethod
    def of(cls, layout: Layout, group: int, slots: range) -> "Timeline":
        """Return the timeline of these slots of a group."""
        if not slots:
            none = np.zeros(0, np.int64)
            return cls(slots, none, none, LocalTime(none, np.zeros(0), none))
        edges = layout.grids[group].starts(np.arange(slots.start, slots.stop + 1))
        starts_s, ends_s = edges[:-1], edges[1:]
        return cls(slots, starts_s, ends_s, layout.local((starts_s + ends_s) // 2))

    def __len__(self) -> int:
        return len(self.slots)


@dataclass(frozen=True)
class History:
    """The readings to train on: those that became known in `(after_s, until_s]`."""

    recording: Recording
    after_s: int
    until_s: int
    live_only: bool = field(default=False, kw_only=True)
    """Whether the model will never read ahead, so that training for that can be skipped."""

    @property
    def layout(self) -> Layout:
        """The stations and channels of the recording."""
        return self.recording.layout

    @cached_property
    def timelines(self) -> list[Timeline]:
        """Each group's slots."""
        spans = [grid.ending(self.after_s, self.until_s) for grid in self.layout.grids]
        return [Timeline.of(self.layout, group, slots) for group, slots in enumerate(spans)]

    def values(self, group: int, columns: Ints | None = None) -> Floats:
        """Return a group's history by slot and channel, or that of only some `columns`.

        It is NaN where a reading is missing, or is so large that it cannot be one.
        """
        values = self.recording.values(group, self.timelines[group].slots, columns)
        span = self.layout.groups[group].channels
        channels = span if columns is None else columns + span.start
        return without_implausible(self.layout.without_small_negatives(channels, values))

    def chunks(self, group: int) -> Iterator[tuple[Ints, Floats]]:
        """Yield a group's columns and their history, few enough at a time to fit in memory."""
        size = self.layout.groups[group].size
        width = max(_CHUNK_VALUES // max(len(self.timelines[group]), 1), 1)
        for first in range(0, size, width):
            columns = np.arange(first, min(first + width, size))
            yield columns, self.values(group, columns)
