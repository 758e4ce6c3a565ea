"""Keeps the parts of a quantity within it: NO2 and NO within NOx, and PM2.5 within PM10."""

from dataclasses import replace

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.layout import Layout
from thinsense.models.estimation.bands import within
from thinsense.models.estimation.estimates import Estimates

PARTS = {"nox": ("no2", "no"), "pm10": ("pm25",)}
"""At one station and time, these parts add up to no more than their whole."""
_TINY = 1e-12


class Identities:
    """Moves one group's estimates as little as their bands suggest, until the identities hold.

    A reading is never changed, nor is a held value. So where the readings of a station contradict
    each other, they still do.
    """

    def __init__(self, layout: Layout, group: int) -> None:
        span = layout.groups[group].channels
        channels = layout.channels.iloc[span].reset_index(drop=True)
        self._bounds = layout.bounds[:, span]
        self._columns: list[Ints] = []
        """For each whole: its column and then those of its parts, by station. -1 is for none."""
        for whole, parts in PARTS.items():
            own = channels[channels["quantity"].isin([whole, *parts])].reset_index()
            table = own.pivot(index="station", columns="quantity", values="index")
            table = table.reindex(columns=[whole, *parts]).dropna(subset=whole).dropna(thresh=2)
            if len(table):
                self._columns.append(table.fillna(-1).to_numpy(np.int64).T)

    def enforced(self, estimates: Estimates) -> Estimates:
        """Return the estimates, with their values and bands within the identities."""
        if not self._columns:
            return estimates
        arrays = np.stack([estimates.value, estimates.low, estimates.high])
        is_free = ~np.isnan(estimates.low) & ~estimates.held
        for columns in self._columns:
            exists = columns >= 0
            free = is_free[:, columns] & exists
            row, station = np.nonzero(free.any(1))
            free = free[row, :, station].T
            moved = _within_whole(arrays[:, row, columns[:, station]] * exists[:, station], free)
            row, column = np.broadcast_to(row, free.shape)[free], columns[:, station][free]
            arrays[:, row, column] = within(self._bounds[:, column], *moved[:, free])
        value, low, high = arrays
        return replace(estimates, value=value, low=low, high=high)


def _within_whole(bands: Floats, free: Bools) -> Floats:
    """Move values with their bands' ends. In each of those, row 0 is the whole of the others."""
    value, low, high = bands
    known = np.where(free, 0, value.clip(0))
    variance = np.where(free, np.square(high - low) + _TINY, 0)
    estimated_parts = value[1:] * free[1:]
    known_parts = known[1:].sum(0)

    # The whole takes its share of the excess, and the estimated parts share what it leaves.
    excess = (known_parts + estimated_parts.sum(0) - value[0]).clip(0)
    whole = np.maximum(value[0] + excess * variance[0] / variance.sum(0), known_parts)
    room = (np.where(free[0], whole, known[0]) - known_parts).clip(0)
    parts = (estimated_parts - excess * variance[1:] / variance.sum(0)).clip(0)
    parts *= np.minimum(room / (parts.sum(0) + _TINY), 1)
    # Rounding must not leave the parts a hair above the whole.
    parts = np.where(excess > 0, parts * (1 - 4 * np.finfo(np.float32).eps), estimated_parts)
    moved = np.vstack([whole, parts])

    # The end of a band that nothing bounds moves with its value, so the band keeps some width.
    low, high = low + np.minimum(moved - value, 0), high + np.maximum(moved - value, 0)
    low[0] = np.maximum(low[0], known_parts)
    high[1:] = np.where(free[0], high[1:], np.minimum(high[1:], room))
    return np.stack([moved, np.minimum(low, moved), np.maximum(high, moved)])
