"""The standardised scale on which channels are related to each other.

A skewed quantity first has a square-root transform, which makes its errors more nearly normal. The
typical value for the time is then subtracted, and the result divided by the typical spread.
"""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.city.layout import Layout
from thinsense.city.quantities import POLLUTANTS
from thinsense.city.times import LocalTime
from thinsense.models.estimation.calendar import calendar_values

_SKEWED = {*POLLUTANTS, "traffic", "wind_speed", "radiation", "precipitation"} - {"o3"}
_SHIFT_SPREADS = 0.1
"""This is added before the square root, which would otherwise magnify the noise near zero."""
_LEAST_WIDTH = 0.2
"""The width at any time is at least this share of that over all times, as for sunlight at night."""
_ROUNDING = 2e-6
"""A spread under this share of a channel's level is just the rounding of 32-bit floats."""


@dataclass(frozen=True)
class Scale:
    """How each channel is standardised. Each array has the channels on its last axis."""

    power: Floats
    """The exponent of the transform: a half for a skewed quantity, and otherwise 1."""
    shift: Floats
    """What is added before the transform."""
    centre: Floats
    """The calendar coefficients of the transformed value."""
    width: Floats
    """The calendar coefficients of its distance from the centre."""
    spread: Floats
    """That distance over all times."""
    extremes: Floats
    """The least and the greatest standardised value of the history, bar a very few."""

    @property
    def varies(self) -> Bools:
        """The channels that did not read one value throughout their history."""
        level = np.abs(self.centre[:, 0]).max(0)
        return np.asarray(self.spread > _ROUNDING * np.maximum(level, 1))

    def at(self, local: LocalTime) -> tuple[Floats, Floats]:
        """Return the centre and the width at these times, each by slot and channel."""
        width = np.maximum(calendar_values(self.width, local), _LEAST_WIDTH * self.spread)
        return calendar_values(self.centre, local), width


def skewed_channels(layout: Layout, group: int) -> Bools:
    """Say which of a group's channels are of a skewed quantity, which cannot be negative."""
    by_quantity = np.array([quantity.name in _SKEWED for quantity in layout.quantities])
    return by_quantity[layout.quantity_of[layout.groups[group].channels]]


def powers(layout: Layout, group: int) -> Floats:
    """Return the exponent of the transform for each of a group's channels."""
    return np.where(skewed_channels(layout, group), np.float32(0.5), np.float32(1))


def shifts(power: Floats, spread: Floats) -> Floats:
    """Return what is added to each channel before its transform."""
    return np.where(power < 1, _SHIFT_SPREADS * spread, 0).astype(np.float32)


def transform(values: Floats, power: Floats, shift: Floats) -> Floats:
    """Return values on the transformed scale."""
    return values if (power == 1).all() else np.asarray((values + shift) ** power)


def inverse_transform(transformed: Floats, power: Floats, shift: Floats) -> Floats:
    """Return transformed values in their own unit. A negative square root counts as zero."""
    possible = np.where(power < 1, np.maximum(transformed, 0), transformed)
    return np.asarray(possible ** (1 / power) - shift)
