"""Trains the joint model: each tile's scale, covariance and dynamics, and then the networks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thinsense.base.arrays import Floats, Ints
from thinsense.base.progress import ProgressCallback
from thinsense.base.records import flatten, unflatten
from thinsense.base.seeds import stream
from thinsense.city.times import LocalTime
from thinsense.models.estimation.alignment import across_grids
from thinsense.models.estimation.baseline import Baseline
from thinsense.models.estimation.joint.context import MOST_RESIDUAL, context_of, tile_context
from thinsense.models.estimation.joint.corrector import fit_corrector
from thinsense.models.estimation.joint.dynamics import Dynamics
from thinsense.models.estimation.joint.features import CORRECTOR_SIZE
from thinsense.models.estimation.joint.fitting import (
    TileHistory,
    affords_exact_filter,
    day_parts_for,
    fit_tile,
)
from thinsense.models.estimation.joint.group import GroupModel
from thinsense.models.estimation.joint.levels import LevelledHistory
from thinsense.models.estimation.joint.outages import Outages, simulate_outages, warm_up_slots
from thinsense.models.estimation.joint.smoother import SMOOTHER_SIZE
from thinsense.models.estimation.joint.state import GroupState
from thinsense.models.estimation.joint.tiles import Tiles
from thinsense.models.estimation.joint.weights import GroupWeights, JointWeights
from thinsense.models.estimation.peers import fit_peers
from thinsense.models.estimation.scales import Scale, powers, shifts
from thinsense.models.estimation.series import SeriesIndex
from thinsense.models.estimation.timeline import History

_MOST_WARM_UP_VALUES = 20_000_000
"""A large group warms its state up on fewer slots, which bounds the time and the memory used."""
_WINDOW_VALUES = 500_000
_SAMPLED_TILES = 3
"""Outages are simulated in this many of a group's tiles, since one corrector serves them all."""
_SAMPLES_PER_GROUP = 800_000
_RECENT_ONE_IN = 10
"""A channel's presence weighs the last tenth of the history as much as the whole."""


def train_joint(
    history: History, baseline: Baseline, seed: int, on_progress: ProgressCallback
) -> JointWeights:
    """Return the weights of a joint model of this history."""
    trainer = _Trainer(LevelledHistory.of(history, baseline), baseline, on_progress)
    groups = [
        trainer.fit_group(n, stream(seed, "training outages", n))
        for n in range(len(history.layout.groups))
    ]
    series = len(trainer.series.names)
    samples = [outages.for_corrector() for outages in trainer.outages]
    report = partial(on_progress, "Training on simulated outages")
    corrector = fit_corrector(samples, CORRECTOR_SIZE, series, seed, report)
    if history.live_only:
        return JointWeights(corrector, groups)
    samples = [outages.for_smoother(corrector) for outages in trainer.outages]
    report = partial(on_progress, "Training to use later readings")
    smoother = fit_corrector(samples, SMOOTHER_SIZE, series, seed, report)
    return JointWeights(corrector, groups, smoother)


@dataclass(frozen=True)
class _FittedTile:
    """What is kept of a tile once its whole history has left memory."""

    model: GroupModel
    presence: Floats
    silent_slots: Ints
    """By channel: how many slots before the end it was last heard, or all if it never was."""
    recent_values: Floats
    recent_context: Floats


class _Trainer:
    """Fits one group after another, and gathers the networks' samples on the way."""

    def __init__(
        self, history: LevelledHistory, baseline: Baseline, on_progress: ProgressCallback
    ) -> None:
        self._history, self._baseline = history, baseline
        self._on_progress = on_progress
        self.series = SeriesIndex(history.layout)
        self._sums, _ = fit_peers(history, baseline, MOST_RESIDUAL)
        anomalies = [sums.mean for sums in self._sums]
        self._city = across_grids(history.layout, {}, history.timelines, anomalies)
        self.outages: list[Outages] = []

    def fit_group(self, n: int, rng: np.random.Generator) -> GroupWeights:
        """Fit a group's tiles, join them into one model, and run that to the end of the history."""
        group, timeline = self._history.layout.groups[n], self._history.timelines[n]
        tiles = Tiles.of(self._history.layout, n, len(context_of(self.series, n)))
        affordable_slots = _MOST_WARM_UP_VALUES // group.size
        recent_slots = max(min(warm_up_slots(group.grid.period_s), affordable_slots), 1)
        recent = slice(-recent_slots, None)
        fitted = self._fit_tiles(n, tiles, recent, rng)

        order = np.argsort(tiles.column[tiles.column >= 0])

        def by_channel(parts: list[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate(parts, -1)[..., order]

        scales = [flatten(tile.model.scale) for tile in fitted]
        joined = {name: by_channel([scale[name] for scale in scales]) for name in scales[0]}
        covariance = np.concatenate([tile.model.covariance for tile in fitted], 1)
        dynamics = Dynamics(
            np.concatenate([tile.model.dynamics.transition for tile in fitted], 1),
            np.concatenate([tile.model.dynamics.noise for tile in fitted], 1),
            fitted[0].model.dynamics.noise_correlation,  # only a group of one tile has it
        )
        model = GroupModel.of(self.series, n, tiles, unflatten(Scale, joined), covariance, dynamics)
        values = by_channel([tile.recent_values for tile in fitted])
        context = np.stack([tile.recent_context for tile in fitted], 1)
        state = _state_after(model, values, context, timeline.local[recent])
        silent_slots = by_channel([tile.silent_slots for tile in fitted])
        closed = np.flatnonzero((recent_slots <= silent_slots) & (silent_slots < len(timeline)))
        state.errors.age_s.put(model.place_of[closed], silent_slots[closed] * group.grid.period_s)
        return GroupWeights(
            scale=model.scale,
            covariance=covariance,
            presence=by_channel([tile.presence for tile in fitted]),
            until_s=int(timeline.ends_s[-1]),
            final_state=state,
            tiles=tiles,
            dynamics=dynamics,
            final_levels=self._history.final_states[n],
        )

    def _fit_tiles(
        self, n: int, tiles: Tiles, recent: slice, rng: np.random.Generator
    ) -> list[_FittedTile]:
        layout, count = self._history.layout, len(tiles.column)
        group, slots = layout.groups[n], len(self._history.timelines[n])
        day_parts = day_parts_for(slots, group.grid.period_s, count)
        exact = affords_exact_filter(tiles, group.grid.period_s)
        sampled = rng.permutation(count)[:_SAMPLED_TILES]
        fitted = []
        for number, column in enumerate(tiles.column):
            done = group.channels.start + group.size * number / count
            self._on_progress("Relating stations", done / len(layout.channels))
            tile = self._tile_history(n, column[column >= 0])
            fit = partial(
                fit_tile, column=column, block=tiles.block, day_parts=day_parts, exact=exact
            )
            model = fit(tile)
            tail = tile.values[recent].copy(), tile.context[recent].copy()
            fitted.append(
                _FittedTile(model, _presence(tile.values), _silent_slots(tile.values), *tail)
            )
            if number not in sampled:
                continue
            share = _SAMPLES_PER_GROUP // len(sampled)
            for found in simulate_outages(tile, fit, share, not self._history.live_only, rng):
                self.outages.append(replace(found, series=found.series + self.series.first[n]))
        return fitted

    def _tile_history(self, n: int, channels: Ints) -> TileHistory:
        layout, local = self._history.layout, self._history.timelines[n].local
        values = self._history.values(n, channels)
        series = self.series.of[n][channels]
        residuals = self._baseline.residuals(n, values, local, channels)
        residuals = residuals.clip(-MOST_RESIDUAL, MOST_RESIDUAL)
        one_tile = np.arange(len(channels))[None]
        context = tile_context(
            self.series, n, one_tile, self._city[n], self._sums[n], residuals, series
        )
        power = powers(layout, n)[channels]
        return TileHistory(
            values=values,
            context=context[:, 0],
            local=local,
            period_s=layout.grids[n].period_s,
            power=power,
            shift=shifts(power, self._baseline.spread[n][channels]),
            series=series,
            station=layout.station_of[layout.groups[n].channels][channels],
        )


def _presence(values: Floats) -> Floats:
    """Return the geometric mean of each channel's share of readings, overall and lately."""
    present = ~np.isnan(values)
    lately = present[-len(present) // _RECENT_ONE_IN :]
    return np.asarray(np.sqrt(present.mean(0) * lately.mean(0)))


def _silent_slots(values: Floats) -> Ints:
    """Return for how many slots at the end each channel has no reading."""
    return np.asarray(np.isnan(values[::-1]).cumprod(0, bool).sum(0))


def _state_after(
    model: GroupModel, values: Floats, context: Floats, local: LocalTime
) -> GroupState:
    state = model.new_state()
    step = max(_WINDOW_VALUES // values.shape[1], 1)
    for first in range(0, len(values), step):
        rows = slice(first, first + step)
        model.estimate(state, values[rows], context[rows], local[rows], values[rows])
    return state
