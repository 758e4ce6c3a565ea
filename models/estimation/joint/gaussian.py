"""The conditional mean and variance at each place of each tile, given the other stations.

A missing reading is conditioned on all that is live. A live one is conditioned on all but its own
station, which gives the leave-one-out error that the memory and the fault detector work from.
"""

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints

LEAST_VARIANCE = 1e-6
"""Rounding can take a conditional variance below zero."""
_BATCH_VALUES = 4_000_000
"""How many entries of covariance are solved at once, which bounds the memory used."""


class Gaussian:
    """A zero-mean Gaussian for each tile.

    It keeps its solutions, and solves again only for tiles in which a channel has come or gone.
    """

    def __init__(self, covariance: Floats, station: Ints, block: int) -> None:
        """`covariance` is by tile, place and place, and `station` by tile and place."""
        tiles, places, _ = covariance.shape
        self._covariance = covariance
        self._precision = np.linalg.inv(covariance.astype(np.float64))
        self._precision_32 = self._precision.astype(np.float32)
        self._blocks = (places // block, block)
        """The shape of a tile's places, by block and place within it."""
        station = station.reshape(tiles, *self._blocks)
        self._same_station = station[..., None] == station[..., None, :]
        self._missing = np.zeros((tiles, places), bool)
        self._solved = np.zeros(tiles, bool)
        self._fill = np.zeros((tiles, places, places), np.float32)
        """The weights that give each missing value from the live ones."""
        self._leave_out = np.zeros((tiles, *self._blocks, block), np.float32)
        """The covariance of each station's live values, given those of the other stations."""
        self._sd = np.zeros((tiles, places), np.float32)

    def expect(self, z: Floats) -> tuple[Floats, Floats]:
        """Return the means and standard deviations for one slot's `z`, by tile and place."""
        missing = np.isnan(z)
        changed = np.flatnonzero((missing != self._missing).any(1) | ~self._solved)
        if len(changed):
            self._missing = missing
            self._solved[:] = True
            self._solve(changed)
        known = np.where(missing, 0, z)[..., None]
        filled = known + self._fill @ known
        # With precision P, a station's leave-one-out error is inv(P[own, own]) @ (P @ z)[own].
        weighted = (self._precision_32 @ filled).reshape(len(z), *self._blocks, 1)
        error = (self._leave_out @ weighted).reshape(z.shape)
        return filled[..., 0] - error, self._sd.copy()

    def unexplained(self, z: Floats) -> Floats:
        """Return how far each value lies from its mean, if missing in the slot that came last.

        `z` has a value at every place. The result is zero at those that were live.
        """
        means = (self._fill @ np.where(self._missing, 0, z)[..., None])[..., 0]
        return np.where(self._missing, z - means, 0)

    def _solve(self, changed: Ints) -> None:
        """Solve each tile by inverting the smaller of its missing part and its live part."""
        few_missing = self._missing[changed].mean(1) < 0.5
        batch = max(_BATCH_VALUES // self._missing.shape[1] ** 2, 1)
        ways = (self._by_precision, few_missing), (self._by_covariance, ~few_missing)
        for solve, chosen in ways:
            tiles = changed[chosen]
            for first in range(0, len(tiles), batch):
                some = tiles[first : first + batch]
                self._leave_stations_out(some, *solve(some))

    def _by_precision(self, tiles: Ints) -> tuple[Floats, Floats]:
        """Set the weights of these tiles, by inverting the precision of what is missing.

        Return the variance of what is missing, and the blocks of the precision of what is live.
        """
        index, rows, inverse = _invert_part(self._precision, tiles, self._missing[tiles])
        weights = inverse @ rows
        self._fill[tiles] = 0
        self._fill[tiles[:, None], index] = -weights
        variance = np.zeros((len(tiles), rows.shape[2]))
        np.put_along_axis(variance, index, np.diagonal(inverse, 0, 1, 2), 1)
        # The precision of what is live is a Schur complement, of which only the blocks are needed.
        shape = (*rows.shape[:2], *self._blocks)
        rows_by_block = rows.reshape(shape).transpose(0, 2, 3, 1)
        weights_by_block = weights.reshape(shape).transpose(0, 2, 1, 3)
        whole = self._diagonal_blocks(self._precision)[tiles]
        return variance, whole - rows_by_block @ weights_by_block

    def _by_covariance(self, tiles: Ints) -> tuple[Floats, Floats]:
        """Do as `_by_precision` does, by inverting the covariance of what is live."""
        missing = self._missing[tiles]
        index, rows, inverse = _invert_part(self._covariance, tiles, ~missing)
        weights = inverse @ rows
        self._fill[tiles] = 0
        self._fill[tiles[:, None], :, index] = weights * missing[:, None]
        variance = np.diagonal(self._covariance, 0, 1, 2)[tiles] - (rows * weights).sum(1)
        precision = np.zeros((len(tiles), *self._fill.shape[1:]))
        tile = np.arange(len(tiles))[:, None, None]
        precision[tile, index[:, :, None], index[:, None]] = inverse
        return variance, self._diagonal_blocks(precision)

    def _diagonal_blocks(self, matrices: Floats) -> Floats:
        by_block = matrices.reshape(-1, *self._blocks, *self._blocks)
        return np.asarray(np.einsum("tbibj->tbij", by_block))

    def _leave_stations_out(self, tiles: Ints, variance: Floats, precision: Floats) -> None:
        """Invert each live station's part of the precision, and set every standard deviation."""
        missing = self._missing[tiles]
        live = ~missing.reshape(-1, *self._blocks)
        width = live.shape[2]
        together = self._same_station[tiles] & live[..., None] & live[..., None, :]
        blocks = np.where(together, precision, np.eye(width))
        leave_out = (np.linalg.inv(blocks) if width > 1 else 1 / blocks) * together
        self._leave_out[tiles] = leave_out
        live_variance = np.diagonal(leave_out, 0, 2, 3).reshape(missing.shape)
        variance = np.where(missing, variance, live_variance)
        self._sd[tiles] = np.sqrt(np.maximum(variance, LEAST_VARIANCE))


def _invert_part(matrices: Floats, tiles: Ints, chosen: Bools) -> tuple[Ints, Floats, Floats]:
    """Return each tile's chosen places, its rows there, and the inverse of its square there.

    All are padded to the size of the tile with the most chosen.
    """
    count = chosen.sum(1)
    index = np.argsort(~chosen, 1, kind="stable")[:, : count.max()]
    real = np.arange(index.shape[1]) < count[:, None]
    rows = np.multiply(matrices[tiles[:, None], index], real[..., None], dtype=np.float64)
    square = np.take_along_axis(rows, index[:, None], 2)
    padded = np.where(real[:, None] & real[..., None], square, np.eye(index.shape[1]))
    return index, rows, np.linalg.inv(padded)
