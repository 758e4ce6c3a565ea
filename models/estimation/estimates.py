"""Readings as users get them, and where each value came from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thinsense.base.arrays import Bools, Floats
from thinsense.models.estimation.distribution import mean_value
from thinsense.models.estimation.flags import DRIFTING, Flags

SOURCES = ("measured", "estimated", "held", "distrusted")
MEASURED, ESTIMATED, HELD, DISTRUSTED = range(len(SOURCES))


class Held(NamedTuple):
    """What the silence of a group's send-on-delta sensors says about their values."""

    value: Floats
    """Slots by channels: a quiet channel's last reading, and NaN elsewhere."""
    delta: Floats
    """By channel: how far the true value may be from the held one."""


@dataclass(frozen=True)
class Estimates:
    """A group's values as users get them. Each array is slots by channels.

    A measured value has no band. Any other value lies in the band from `low` to `high`.
    """

    value: Floats
    low: Floats
    high: Floats
    calendar: Floats
    """The typical value for the hour, the kind of day and the season."""
    flags: Flags
    reading: Floats
    """The sensor's own value where it is distrusted, and NaN elsewhere."""
    held: Bools
    """Where the value is the last reading of a quiet send-on-delta sensor."""

    @property
    def source(self) -> NDArray[np.int8]:
        """Where each value came from, as a position in `SOURCES`."""
        measured = np.isnan(self.low) & ~np.isnan(self.value)
        source = np.where(measured, np.int8(MEASURED), np.int8(ESTIMATED))
        source[self.held & ~measured] = HELD
        source[~np.isnan(self.reading)] = DISTRUSTED
        return source

    @property
    def mean(self) -> Floats:
        """About the mean of each value, for sums over skewed channels. An estimate is a median."""
        return mean_value(self.value, self.low, self.high)

    @property
    def for_forecasts(self) -> Floats:
        """The values to forecast congestion from: the mean, or a drifting sensor's own reading.

        A detector that reads slow for hours is often right, because of road works.
        """
        is_drifting = (self.flags == DRIFTING) & ~np.isnan(self.reading)
        return np.where(is_drifting, self.reading, self.mean)

    def rows(self, slots: Bools) -> "Estimates":
        """Return the estimates of only these slots."""
        return Estimates(*(array[slots] for array in vars(self).values()))

    def with_readings(self, readings: Floats, trusted: Bools) -> "Estimates":
        """Return a copy with these readings added: as measured where trusted, else as distrusted.

        `readings` is NaN where there is nothing to add.
        """
        heard = ~np.isnan(readings)
        measured = heard & trusted
        return Estimates(
            value=np.where(measured, readings, self.value),
            low=np.where(measured, np.nan, self.low),
            high=np.where(measured, np.nan, self.high),
            calendar=self.calendar,
            flags=self.flags,
            reading=np.where(heard & ~trusted, readings, self.reading),
            held=self.held & ~heard,
        )
