"""A group's channels as the joint model lays them out: by tile and place, after the tile's context."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thinsense.city.arrays import Bools, Floats, Ints
from thinsense.city.times import LocalTime
from thinsense.core.dmf.joint.corrector import inputs
from thinsense.core.dmf.joint.scales import Scale, root
from thinsense.core.dmf.joint.tracker import Evidence, Readings, Tracker
from thinsense.core.model_folder import Arrays


@dataclass(frozen=True)
class Assessment:
    """For each reading that was asked about: the corrector's inputs, and the way back to its unit."""

    evidence: Evidence
    column: Ints
    x: Floats
    centre: Floats
    width: Floats


@dataclass(frozen=True)
class Panel:
    column: Ints
    """The channel at each place of each tile, or -1."""
    block: int
    period_s: int
    station: Ints
    """By channel, like `series` and the arrays of `scale`."""
    series: Ints
    scale: Scale
    covariance: Floats
    judged: Bools | None = None
    """The channels whose trust is weighed."""

    @cached_property
    def tracker(self) -> Tracker:
        is_channel = self.column >= 0
        station = np.where(is_channel, self.station[self.column], -1 - np.arange(self.column.shape[1]))
        series = np.where(is_channel, self.series[self.column], -1)
        return Tracker(self.covariance, station, series, self.block, self.period_s)

    @cached_property
    def place_of(self) -> Ints:
        """Each channel's place, counted flat."""
        return np.argsort(self.column, axis=None)[-len(self.station) :]

    def place(self, z: Floats, context: Floats) -> Floats:
        """By slot, tile and place. An empty place reads zero, which tells the others nothing."""
        placed = np.where(self.column >= 0, z[:, self.column], np.float32(0))
        placed[:, :, : context.shape[-1]] = context
        return placed

    def assess(
        self, state: Arrays, values: Floats, context: Floats, local: LocalTime, held: Bools | None = None
    ) -> Assessment:
        """Assess every missing or flagged reading. A `held` value is not judged, and teaches nothing."""
        assert self.judged is not None
        centre, width = self.scale.usual(local)
        rooted = root(values, self.scale.power, self.scale.shift)
        z = (rooted - centre) / width
        unheard_of = (z < self.scale.extremes[0]) | (z > self.scale.extremes[1])
        placed = self.place(z, context)
        missing, is_channel = np.isnan(placed), self.column >= 0
        held = np.zeros_like(missing) if held is None else held[:, self.column] & is_channel
        judged = Readings(
            rooted[:, self.column], width[:, self.column], unheard_of[:, self.column], self.judged[self.column], held
        )
        real = ~missing & is_channel & ~held
        evidence = self.tracker.track(state, placed, local, missing & is_channel, real, judged)
        return self.describe(evidence, centre, width, local)

    def describe(self, evidence: Evidence, centre: Floats, width: Floats, local: LocalTime) -> Assessment:
        column = self.column.take(evidence.place)
        centre, width = centre[evidence.row, column], width[evidence.row, column]
        x = inputs(evidence, local, width / self.scale.spread[column])
        return Assessment(evidence, column, x, centre, width)
