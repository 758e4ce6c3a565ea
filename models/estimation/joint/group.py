"""One group's part of the joint model: from readings by channel to estimates by tile and place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.times import LocalTime
from thinsense.models.estimation.estimator import HELD_NOISE
from thinsense.models.estimation.influence import OUTLIER, InfluenceLimiter
from thinsense.models.estimation.joint.dynamics import BACKWARDS, Dynamics
from thinsense.models.estimation.joint.faults import comparable_channels
from thinsense.models.estimation.joint.features import Uncorrected
from thinsense.models.estimation.joint.monitoring import LiveInputs
from thinsense.models.estimation.joint.state import GroupState
from thinsense.models.estimation.joint.tiles import Tiles
from thinsense.models.estimation.joint.tracker import GaussianEstimates, Tracker
from thinsense.models.estimation.joint.window import Cells, Slots, Window
from thinsense.models.estimation.scales import Scale, transform
from thinsense.models.estimation.series import SeriesIndex

_LEAST_NOISE = 1e-3
"""Even with a delta of zero a held value has some noise, which tells it from a reading."""


@dataclass(frozen=True)
class GroupModel:
    """The scale and the covariances of a group's channels, or in training of one tile's."""

    tiles: Tiles
    period_s: int
    station: Ints
    """By channel, like `series` and the arrays of `scale`."""
    series: Ints
    scale: Scale
    covariance: Floats
    """By part of the day, tile, place and place."""
    dynamics: Dynamics
    follows_drift: bool = True
    comparable: Bools | bool = False
    """The channels that can be checked against other stations."""

    @classmethod
    def of(
        cls,
        series: SeriesIndex,
        group: int,
        tiles: Tiles,
        scale: Scale,
        covariance: Floats,
        dynamics: Dynamics,
        follows_drift: bool = True,
    ) -> "GroupModel":
        """Return the model of a whole group."""
        layout = series.layout
        return cls(
            tiles=tiles,
            period_s=layout.grids[group].period_s,
            station=layout.station_of[layout.groups[group].channels],
            series=series.of[group],
            scale=scale,
            covariance=covariance,
            dynamics=dynamics,
            follows_drift=follows_drift,
            comparable=comparable_channels(layout, group),
        )

    @cached_property
    def tracker(self) -> Tracker:
        """The tracker of these tiles. Making it inverts every covariance."""
        column = self.tiles.column
        own_station = -1 - np.arange(column.shape[1])  # for each place with no channel
        station = np.where(column >= 0, self.station[column], own_station)
        series = np.where(column >= 0, self.series[column], -1)
        return Tracker(
            self.covariance,
            self.dynamics,
            station,
            series,
            self.tiles.block,
            self.period_s,
            self.follows_drift,
        )

    @cached_property
    def place_of(self) -> Ints:
        """Each channel's place, counted flat over the tiles."""
        return np.argsort(self.tiles.column, axis=None)[-len(self.station) :]

    @cached_property
    def _limiter(self) -> InfluenceLimiter:
        return InfluenceLimiter(self.series, self.scale.spread)

    @cached_property
    def _monitored(self) -> Bools:
        """The places that are checked. A channel that never varied has no scale to check it on."""
        return np.asarray((self.comparable & self.scale.varies)[self.tiles.column])

    def new_state(self) -> GroupState:
        """Return the state of these channels with no past."""
        tiles, places = self.tiles.column.shape
        state = GroupState.empty((tiles, places), self.period_s)
        if self.dynamics.noise_correlation is not None:
            state.correlation = np.eye(places, dtype=np.float32)[:, None].repeat(tiles, 1)
        return state

    def by_place(self, z: Floats, context: Floats) -> Floats:
        """Return the context and the channels' values by slot, tile and place.

        An empty place reads zero, which tells the others nothing.
        """
        column = self.tiles.column
        placed = np.where(column >= 0, z[:, column], np.float32(0))
        placed[:, :, : context.shape[-1]] = context
        return placed

    def estimate(
        self,
        state: GroupState,
        values: Floats,
        context: Floats,
        local: LocalTime,
        readings: Floats,
        deltas: Floats | None = None,
    ) -> tuple[Window, GaussianEstimates]:
        """Return the window as it was trusted, and estimates of its missing and flagged values.

        This updates `state`. `values` are the `readings` with the city's level taken out.
        `deltas` is NaN but where a value is held. Such a value is neither checked nor learnt from.
        """
        centre, width = self.scale.at(local)
        transformed = transform(values, self.scale.power, self.scale.shift)
        z = (transformed - centre) / width
        least, greatest = self.scale.extremes
        outside_history = (z < least) | (z > greatest)
        limited, surge = self._limiter.limit(z)
        if surge.any():
            z -= surge[:, self.series]
            centre += surge[:, self.series] * width

        column = self.tiles.column
        is_channel = column >= 0
        missing = np.isnan(z)[:, column]
        held, noise = np.zeros_like(missing), None
        if deltas is not None:
            held = ~np.isnan(deltas)[:, column] & is_channel
            standard_noise = (self._held_noise(values, deltas) / width).clip(_LEAST_NOISE, OUTLIER)
            noise = np.where(held, standard_noise[:, column], 0)
        live = LiveInputs(
            z=z.clip(-OUTLIER, OUTLIER)[:, column],
            readings=readings[:, column],
            centre=centre[:, column],
            width=width[:, column],
            outside_history=outside_history[:, column],
            monitored=self._monitored,
            held=held,
            noise=noise,
        )
        wanted = missing & is_channel
        measured = ~missing & is_channel & ~held
        placed = self.by_place(limited, context)
        slots = Slots(local, placed, transformed[:, column], measured, wanted)
        return Window(slots, centre, width), self.tracker.track(state, slots, live)

    def uncorrected(
        self, window: Window, estimates: GaussianEstimates
    ) -> tuple[Cells, Uncorrected]:
        """Return where estimates belong, and what the networks need to improve on them."""
        row, column = estimates.row, self.tiles.column.take(estimates.place)
        cells = Cells(
            row, column, window.centre[row, column], window.width[row, column], self.scale
        )
        last = (estimates.motion.reading - cells.centre) / cells.width
        relative_width = cells.width / self.scale.spread[cells.column]
        return cells, Uncorrected.of(estimates, last, relative_width, window.slots.local)

    def look_back(self, state: GroupState, window: Window) -> Uncorrected:
        """Estimate a window's wanted values from its later slots, and update `state`.

        Windows are given from the last to the first. The estimates are in their usual order.
        """
        backwards = window.rows(slice(None, None, -1))
        estimates = self.tracker.track(state, backwards.slots, direction=BACKWARDS)
        _, found = self.uncorrected(backwards, estimates)
        return found.take(np.argsort(-estimates.row, kind="stable"))

    def _held_noise(self, values: Floats, deltas: Floats) -> Floats:
        """Return the standard deviation of each held value's error, on the transformed scale."""
        power, shift = self.scale.power, self.scale.shift
        least = np.where(power < 1, np.maximum(values - deltas, 0), values - deltas)
        span = transform(values + deltas, power, shift) - transform(least, power, shift)
        return HELD_NOISE * span / 2
