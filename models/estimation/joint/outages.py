"""Samples for the networks: simulated outages, on days that the tile was not fitted to."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.times import DAY_S
from thinsense.models.estimation.joint.corrector import Corrector, CorrectorSamples
from thinsense.models.estimation.joint.features import Uncorrected
from thinsense.models.estimation.joint.fitting import TileHistory
from thinsense.models.estimation.joint.group import GroupModel
from thinsense.models.estimation.joint.patterns import Patterns, outage_slots
from thinsense.models.estimation.joint.smoother import BothSides, OneSide
from thinsense.models.estimation.joint.tiles import Tiles
from thinsense.models.estimation.joint.window import Cells, Slots, Window
from thinsense.models.estimation.scales import inverse_transform, transform
from thinsense.models.estimation.series import fill_from_peers
from thinsense.models.means import mean_of

TileFitter = Callable[[TileHistory], GroupModel]

_LEAST_SLOTS = 14
"""A shorter history, such as a week of daily readings, is not split to simulate outages."""
_PARTS, _MOST_HELD_OUT_SLOTS = 3, 3600
"""Outages are simulated on the first and the last third of a history, or less of a long one."""
_MOST_SMOOTHED_SLOTS = 1500
"""The smoother has less to learn than the corrector, so it gets this many slots of each part."""
_SMALL_TILE = 100
"""A tile with no more places has few samples, so its middle third is used too."""
_WARM_UP_S, _MOST_WARM_UP_SLOTS = 90 * DAY_S, 2200
"""This much history fills the error memory. It is about twice the memory's longest span."""
_MOST_FILLED_SHARE = 0.1
"""A slot's short gaps are filled only if they are of fewer than this share of its channels."""
_PLACES_FOR_MORE_GAPS, _MOST_MORE_GAPS = 200, 5
"""A small tile has few readings in each short gap, so it gets more patterns of them."""
_CONTEXT_LOSS, _CONTEXT_LOSS_POWER = 0.4, 3
"""A context series is lost with this chance, times the tile's silent share to this power."""
_LEAST_WEIGHT, _MOST_WEIGHT = 0.02, 10
"""A sample's weight is clipped to these, so that none is ignored and none drowns the rest."""
_TINY = 1e-9


def warm_up_slots(period_s: int) -> int:
    """Return how many slots of history fill the error memory before it is used."""
    return min(_WARM_UP_S // period_s, _MOST_WARM_UP_SLOTS)


@dataclass(frozen=True)
class Outages:
    """Hidden readings, as they were estimated from the slots before them and from those after."""

    before: Uncorrected
    after: Uncorrected | None
    """This has only the first of the readings, if any."""
    series: Ints
    truth: Floats
    """On the standardised scale."""
    cost: Floats
    """What an error of 1 on that scale costs, against the calendar's error in that quantity."""
    period_s: int
    pattern: Ints
    """The number of the pattern of silence that hid each reading."""

    def for_corrector(self) -> CorrectorSamples:
        """Return the samples for the network that sees earlier slots only."""
        evidence = self.before.evidence
        return self._samples(self.before.features, evidence.filtered, evidence.filtered_sd)

    def for_smoother(self, corrector: Corrector) -> CorrectorSamples:
        """Return the samples for the network that joins the corrected estimates of both sides."""
        assert self.after
        some = np.arange(len(self.after.features))
        before, after = (
            OneSide(side.evidence, side.corrected(corrector, self.series[some]))
            for side in (self.before.take(some), self.after)
        )
        both = BothSides.of(before, after, self.period_s)
        return self._samples(both.features, both.mean, both.sd)

    def _samples(self, features: Floats, mean: Floats, sd: Floats) -> CorrectorSamples:
        some = slice(len(features))
        pattern, weight = self.pattern[some], self.cost[some] * sd
        # Each pattern counts alike, or the large errors of long blackouts would drown short gaps.
        typical = mean_of(np.bincount(pattern, weight), np.bincount(pattern)).astype(np.float32)
        weight = (weight / (typical[pattern] + _TINY)).clip(_LEAST_WEIGHT, _MOST_WEIGHT)
        return CorrectorSamples(features, self.series[some], (self.truth[some] - mean) / sd, weight)


def simulate_outages(
    tile: TileHistory, fit: TileFitter, count: int, look_back: bool, rng: np.random.Generator
) -> list[Outages]:
    """Return about `count` hidden readings, from parts of a history that are held out in turn.

    The first part is played backwards, so that it too has a past. With `look_back`, some of the
    readings are also estimated from the slots after them.
    """
    days = tile.local.day
    tile = tile.rows(np.isin(days, days[~np.isnan(tile.values).all(1)]))
    slots = len(tile.values)
    if slots < _LEAST_SLOTS:
        return []
    length = min(slots // _PARTS, _MOST_HELD_OUT_SLOTS)
    parts = [(tile, slots - length), (tile.rows(slice(None, None, -1)), slots - length)]
    if tile.values.shape[1] <= _SMALL_TILE:
        parts.append((tile, (slots - length) // 2))
    return [
        _simulate(history, slice(first, first + length), fit, count // len(parts), look_back, rng)
        for history, first in parts
    ]


def _simulate(
    tile: TileHistory,
    held_out: slice,
    fit: TileFitter,
    count: int,
    look_back: bool,
    rng: np.random.Generator,
) -> Outages:
    """Fit a tile to all but some slots, and return about `count` hidden readings from those."""
    others = tile.rows(np.delete(np.arange(len(tile.values)), held_out))
    model = fit(others)
    length = outage_slots(tile.period_s)
    warm_up = min(warm_up_slots(tile.period_s), held_out.start) // length * length

    recent = tile.rows(slice(held_out.start - warm_up, held_out.stop))
    whole, z = _window(model, recent, length)
    state = model.new_state()
    if warm_up:
        model.tracker.track(state, whole.slots.rows(slice(warm_up)))

    # The patterns run side by side, as copies of the tile.
    rows = slice(warm_up, None)
    later, window = recent.rows(rows), whole.rows(rows)
    silent = _silent_places(model.tiles, later, rng)
    was_fitted = ~np.isnan(others.values).all(0).take(model.tiles.column)
    wanted = _sampled(silent & window.slots.measured & was_fitted, count, rng)
    heard = np.where(silent, np.nan, window.slots.z)
    window = replace(window, slots=replace(window.slots, z=heard, wanted=wanted))
    model, state = _repeated(model, silent.shape[1]), state.repeated(silent.shape[1])
    cells, before = model.uncorrected(window, model.tracker.track(state, window.slots))
    after = None
    if look_back:
        after = model.look_back(model.new_state(), window.rows(slice(_MOST_SMOOTHED_SLOTS)))

    truth = z[rows][cells.row, cells.column]
    cost = _costs(cells, before, later, window.centre)
    pattern = np.flatnonzero(wanted) // wanted.shape[2] % wanted.shape[1]
    return Outages(before, after, later.series[cells.column], truth, cost, tile.period_s, pattern)


def _window(model: GroupModel, tile: TileHistory, outage_length: int) -> tuple[Window, Floats]:
    """Return a tile's history with nothing wanted, and its standardised values by channel."""
    centre, width = model.scale.at(tile.local)
    transformed = transform(tile.values, tile.power, tile.shift)
    z = (transformed - centre) / width
    filled = _without_short_gaps(z, tile.series, outage_length)
    column = model.tiles.column
    measured = ~np.isnan(z)[:, column] & (column >= 0)
    placed = model.by_place(filled, tile.context[:, None])
    slots = Slots(tile.local, placed, transformed[:, column], measured, np.zeros_like(measured))
    return Window(slots, centre, width), z


def _without_short_gaps(z: Floats, series: Ints, outage_length: int) -> Floats:
    """Fill the scattered gaps that do not last a whole outage.

    The set of live channels, and with it the costly solve, then seldom changes within one.
    """
    missing = np.isnan(z)
    absent = np.logical_and.reduceat(missing, np.arange(0, len(z), outage_length))
    short = missing & ~absent[np.arange(len(z)) // outage_length]
    filled, _ = fill_from_peers(z, series)
    return np.where(short & (short.mean(1, keepdims=True) < _MOST_FILLED_SHARE), filled, z)


def _repeated(model: GroupModel, copies: int) -> GroupModel:
    """Return a model of this many copies of its one tile. The dynamics broadcast over them."""
    tiles = Tiles(model.tiles.column.repeat(copies, 0), model.tiles.block)
    return replace(model, tiles=tiles, covariance=model.covariance.repeat(copies, 1))


def _silent_places(tiles: Tiles, tile: TileHistory, rng: np.random.Generator) -> Bools:
    """Say which places are silent, by slot, pattern and place."""
    outage_of = np.arange(len(tile.values)) // outage_slots(tile.period_s)
    _, station_of = np.unique(tile.station, return_inverse=True)
    patterns = Patterns(station_of, tile.series, outage_of, rng)
    more_gaps = min(_PLACES_FOR_MORE_GAPS // tiles.column.size, _MOST_MORE_GAPS)
    drawn = [*patterns.one_of_each(), *(patterns.short_gaps() for _ in range(more_gaps))]
    silent: Bools = np.stack(drawn, 1)[:, :, tiles.column[0]] & (tiles.column >= 0)

    contexts = tile.context.shape[1]
    chance = silent.mean(2, keepdims=True) ** _CONTEXT_LOSS_POWER * _CONTEXT_LOSS
    draws = rng.random((outage_of[-1] + 1, len(drawn), contexts))
    silent[..., :contexts] = draws[outage_of] < chance
    return silent


def _sampled(hidden: Bools, count: int, rng: np.random.Generator) -> Bools:
    """Pick about `count` hidden readings: as many from each pattern, however much it hides."""
    chance = count / hidden.shape[1] / np.maximum(hidden.sum((0, 2)), 1)[:, None]
    return np.asarray(hidden & (rng.random(hidden.shape, np.float32) < chance))


def _costs(cells: Cells, found: Uncorrected, tile: TileHistory, centre: Floats) -> Floats:
    """Return the size of each estimate's standardised unit in its own, over the calendar's MAE.

    With these costs a network minimises the MAE as a share of the calendar's.
    """
    mean, sd = found.evidence.filtered, found.evidence.filtered_sd
    low, high = cells.in_own_unit(np.stack([mean - sd / 2, mean + sd / 2]))
    errors = np.abs(tile.values - inverse_transform(centre, tile.power, tile.shift))
    total = np.bincount(tile.series, np.nansum(errors, 0))
    readings = np.bincount(tile.series, (~np.isnan(errors)).sum(0))
    calendar_mae = (total / readings.clip(1))[tile.series[cells.column]]
    return np.asarray((high - low) / sd / (calendar_mae + _TINY), np.float32)
