"""Series: the channels of one quantity on one grid, over which city anomalies are averaged."""

from typing import NamedTuple

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.city.layout import Layout
from thinsense.models.estimation.calendar import spread_of
from thinsense.models.means import mean_of

_PRIOR_CROSS, _PRIOR_SQUARE = 8, 10
"""Before any data, a channel follows its peers with a slope of 0.8, as if from ten readings."""


class SeriesSums(NamedTuple):
    """The sum and the count of live values, usually by slot and series."""

    total: Floats
    live: Floats

    @property
    def mean(self) -> Floats:
        """The means in the precision of a reading, which are NaN where nothing is live."""
        return np.asarray(mean_of(self.total, self.live), np.float32)


class SeriesIndex:
    """Numbers a layout's series, and sums values over them."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.quantities: list[Ints] = []
        """For each group, the quantity of each of its series."""
        self.of: list[Ints] = []
        """For each group, the series of each of its channels, counted within the group."""
        self._members: list[Floats] = []
        for group in layout.groups:
            quantities, series = np.unique(layout.quantity_of[group.channels], return_inverse=True)
            self.quantities.append(quantities)
            self.of.append(series)
            self._members.append(members_of(series))
        self.first = np.cumsum([0, *map(len, self.quantities)])
        """Where each group's series start among those of all groups."""
        self.names = [layout.quantities[q].name for q in np.concatenate(self.quantities)]
        """The quantity's name for each series of all groups."""

    def sums(self, group: int, values: Floats, columns: Ints | None = None) -> SeriesSums:
        """Sum a group's live values by slot and series. `values` may hold just some `columns`."""
        members = self._members[group] if columns is None else self._members[group][columns]
        live = ~np.isnan(values)
        return SeriesSums(np.where(live, values, 0) @ members, live.astype(np.float32) @ members)


def fill_from_series(values: Floats, series: Ints, fallback: float) -> None:
    """Give each channel that has NaN the mean of its series, or `fallback` if all have NaN.

    The channels are on the last axis. So a station that joins late starts as a typical one.
    """
    unknown = np.isnan(values).reshape(-1, len(series)).any(0)
    for n in np.unique(series[unknown]):
        known = (series == n) & ~unknown
        typical = values[..., known].mean(-1, keepdims=True) if known.any() else fallback
        values[..., (series == n) & unknown] = typical


def fill_from_peers(z: Floats, series: Ints) -> tuple[Floats, Floats]:
    """Return `z` with its gaps filled, and the error of such a filling for each channel.

    A gap is filled by regressing the channel on the mean of the others of its series.
    """
    members = members_of(series)
    live, known = ~np.isnan(z), np.nan_to_num(z)
    total_of_others = (known @ members) @ members.T - known
    live_others = (live @ members) @ members.T - live
    others = np.nan_to_num(SeriesSums(total_of_others, live_others).mean)
    cross = (known * others).sum(0) + _PRIOR_CROSS
    square = (live * others * others).sum(0) + _PRIOR_SQUARE
    guess = (others * (cross / square)).astype(np.float32)
    error = spread_of(z - guess)
    fill_from_series(error, series, 1)
    return np.where(live, z, guess), error


def members_of(series: Ints) -> Floats:
    """Return a matrix by channel and series, with 1 where the channel belongs to the series."""
    return np.asarray((series[:, None] == np.unique(series)).astype(np.float32))
