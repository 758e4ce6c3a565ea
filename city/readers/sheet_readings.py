"""The readings of one sheet, before they are joined with those of other sheets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.readers.publisher import Region


class SheetChannel(NamedTuple):
    """A channel as one sheet has it. The station or the unit is "" where the sheet names none."""

    station: str
    quantity: str
    unit: str = ""


@dataclass(frozen=True)
class SheetReadings:
    """One sheet's readings. `channel`, `time_s` and `value` have an entry for each reading."""

    name: str
    channels: Sequence[SheetChannel]
    channel: Ints
    """Each reading's position in `channels`."""
    time_s: Ints
    value: Floats
    region: Region | None = None
    period_s: int | None = None
    """Set where the publisher's layout fixes it."""
    timezone: str | None = None
    """The zone that the sheet's times name."""
    offsets: Sequence[tuple[int, int]] = ()
    """Some times, each with the offset from UTC that the sheet wrote for it."""
    stations: pd.DataFrame | None = None
    """What the sheet says about its stations, such as their coordinates."""
    has_known_units: bool = False
    """The layout fixes the units, so a value out of range is a fault and never another unit."""
    marks_end: bool = False
    """Each time ends its reading's interval."""
    is_copy: bool = False
    """A processed copy, which counts only at times that no other sheet covers."""

    @classmethod
    def of(
        cls,
        name: str,
        channels: Sequence[SheetChannel],
        channel: Ints,
        time_s: Floats,
        value: Floats,
    ) -> "SheetReadings":
        """Return the readings in three arrays that broadcast together, where NaN is no reading."""
        channel, time_s, value = np.broadcast_arrays(channel, time_s, value)
        kept = ~(np.isnan(time_s) | np.isnan(value))
        with np.errstate(over="ignore"):
            kept_value = value[kept].astype(np.float32) + 0  # adding 0 turns -0.0 into 0.0
        return cls(name, channels, channel[kept], time_s[kept].astype(np.int64), kept_value)

    @classmethod
    def empty(cls, name: str) -> "SheetReadings":
        """Return the readings of a sheet that has none."""
        return cls.of(name, [], np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    @property
    def has_readings(self) -> Bools:
        """Whether each of `channels` has any reading."""
        return np.bincount(self.channel, minlength=len(self.channels)) > 0

    def where(self, kept: Bools) -> "SheetReadings":
        """Return only the readings that the mask keeps."""
        return replace(
            self, channel=self.channel[kept], time_s=self.time_s[kept], value=self.value[kept]
        )

    def with_station_ids(self, ids: Sequence[str]) -> "SheetReadings":
        """Return the same readings, with a new station id for each of `channels`."""
        pairs = zip(self.channels, ids, strict=True)
        return replace(self, channels=[one._replace(station=station) for one, station in pairs])
