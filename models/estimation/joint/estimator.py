"""The joint model as an estimator."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from thinsense.base.array_files import Arrays
from thinsense.base.arrays import Floats, Ints
from thinsense.base.parts import Part
from thinsense.base.progress import ProgressCallback
from thinsense.base.records import unflatten
from thinsense.city.layout import Layout
from thinsense.city.times import DAY_S
from thinsense.models.estimation.alignment import across_grids
from thinsense.models.estimation.baseline import Baseline
from thinsense.models.estimation.estimator import Band, Observed, TrainedEstimator
from thinsense.models.estimation.flags import Flags
from thinsense.models.estimation.joint.context import MOST_RESIDUAL, tile_context
from thinsense.models.estimation.joint.features import Corrected
from thinsense.models.estimation.joint.format_1 import upgraded
from thinsense.models.estimation.joint.group import GroupModel
from thinsense.models.estimation.joint.levels import Adjustment, DailySums, Levels
from thinsense.models.estimation.joint.memory import NEVER_SEEN_S
from thinsense.models.estimation.joint.smoother import BothSides, OneSide
from thinsense.models.estimation.joint.state import GroupState, JointState
from thinsense.models.estimation.joint.training import train_joint
from thinsense.models.estimation.joint.weights import JointWeights
from thinsense.models.estimation.joint.window import Cells, Window
from thinsense.models.estimation.series import SeriesIndex
from thinsense.models.estimation.timeline import History

_YEAR_S = 365 * DAY_S
_WIDENING = 0.08
"""A year after a channel was last heard, its band is wider by this share, as sites change.

It grows with the square root of the time. Training cannot show this, as its outages are shorter.
"""


class Joint(Part):
    """Any channel from whichever others are live, with a check for faulty sensors."""

    def fit(
        self, history: History, baseline: Baseline, seed: int, on_progress: ProgressCallback
    ) -> JointWeights:
        """Return each tile's scale, covariance and dynamics, and the two networks."""
        # The matrices are small, and with more threads their rounding would vary by machine.
        with threadpool_limits(1):
            return train_joint(history, baseline, seed, on_progress)

    def load(self, layout: Layout, baseline: Baseline, arrays: Arrays) -> "TrainedJoint":
        """Return the trained estimator."""
        return TrainedJoint(layout, baseline, unflatten(JointWeights, upgraded(arrays)))


@dataclass(frozen=True)
class _Tracked:
    """One group's window, as it was estimated from the slots up to each of its own."""

    window: Window
    adjustment: Adjustment
    cells: Cells
    series: Ints
    """The series of each estimate, numbered over all groups."""
    before: OneSide
    flags: Flags


class TrainedJoint(TrainedEstimator[JointState]):
    """Runs the model of each group, with the city's anomalies as its context."""

    check_output = False

    def __init__(self, layout: Layout, baseline: Baseline, weights: JointWeights) -> None:
        self.weights = weights
        self.series = SeriesIndex(layout)
        self._levels = [Levels(self.series, n, spread) for n, spread in enumerate(baseline.spread)]
        self._adapts = weights.groups[0].final_levels is not None
        """Whether it follows levels and drift, which a model of format 1 does not."""
        self._groups = [
            GroupModel.of(
                self.series, n, own.tiles, own.scale, own.covariance, own.dynamics, self._adapts
            )
            for n, own in enumerate(weights.groups)
        ]

    @property
    def reads_ahead(self) -> bool:
        """Whether it has the network that joins both sides of a gap."""
        return self.weights.smoother is not None

    def prepare(self) -> None:
        """Invert the covariances."""
        for model in self._groups:
            _ = model.tracker

    def new_state(self, cold_start: bool) -> JointState:
        """Return a state that has seen no window."""
        return JointState(cold_start)

    def repair(self, state: JointState) -> None:
        """Make each channel that remembers an impossible value start afresh."""
        for group in state.groups.values():
            group.repair()

    def estimate(self, window: Sequence[Observed], state: JointState) -> list[Band]:
        """Return a band for each missing or flagged reading, and the flags."""
        return [
            self._band(found, found.before.estimate, found.before.evidence.age_s)
            if found
            else _no_band(seen)
            for seen, found in zip(window, self._track(window, state), strict=True)
        ]

    def smooth(self, windows: Iterable[Sequence[Observed]], state: JointState) -> list[list[Band]]:
        """Return each window's bands, from a pass forwards in time and then one backwards."""
        smoother = self.weights.smoother
        if smoother is None:
            return super().smooth(windows, state)
        forwards = [(window, self._track(window, state)) for window in windows]
        backwards = [model.new_state() for model in self._groups]
        bands = []
        while forwards:
            window, tracked = forwards.pop()
            bands.append([_no_band(seen) for seen in window])
            for n, (model, found) in enumerate(zip(self._groups, tracked, strict=True)):
                if found:
                    later = model.look_back(backwards[n], found.window)
                    corrected = later.corrected(self.weights.corrector, found.series)
                    after = OneSide(later.evidence, corrected)
                    both = BothSides.of(found.before, after, model.period_s)
                    age_s = _time_from_a_reading(found.before, after)
                    bands[-1][n] = self._band(found, both.corrected(smoother, found.series), age_s)
        return bands[::-1]

    def _track(self, window: Sequence[Observed], state: JointState) -> list[_Tracked | None]:
        """Follow each group that has slots in the window."""
        series = self.series
        adjustments = [self._enter(n, seen, state) for n, seen in enumerate(window)]
        levelled = [
            replace(seen, values=adjustment.removed_from(seen.values))
            for seen, adjustment in zip(window, adjustments, strict=True)
        ]
        residuals = [seen.residuals().clip(-MOST_RESIDUAL, MOST_RESIDUAL) for seen in levelled]
        sums = [series.sums(n, own) for n, own in enumerate(residuals)]
        timelines = [seen.timeline for seen in window]
        city = across_grids(series.layout, state.city, timelines, [own.mean for own in sums])
        tracked: list[_Tracked | None] = [None] * len(window)
        for n, seen in enumerate(window):
            if len(seen.values):
                column = self._groups[n].tiles.column
                context = tile_context(
                    series, n, column, city[n], sums[n], residuals[n], series.of[n]
                )
                tracked[n] = self._track_group(
                    n, seen, levelled[n].values, adjustments[n], context, state.groups[n]
                )
        return tracked

    def _enter(self, n: int, seen: Observed, state: JointState) -> Adjustment:
        """Bring a group's state up to the start of a window, and return the levels within it."""
        if not len(seen.values):
            return Adjustment(seen.values, seen.values)
        start_s = int(seen.timeline.starts_s[0])
        if n not in state.groups:
            self._start(n, start_s, state)
        if (gap_s := start_s - state.until_s.get(n, start_s)) > 0:
            state.groups[n].skip(gap_s)
        state.until_s[n] = int(seen.timeline.ends_s[-1])
        if not self._adapts:
            return Adjustment(np.ones_like(seen.values), np.zeros_like(seen.values))
        levels = self._levels[n]
        daily = DailySums.of(seen.values, seen.calendar, seen.spread, seen.timeline.local)
        return levels.adjustment(levels.follow(state.levels[n], daily))

    def _start(self, n: int, start_s: int, state: JointState) -> None:
        """Give a group the state that it had at the end of training.

        For a start before then that would tell of the future, so the group starts with no past.
        """
        weights = self.weights.groups[n]
        state.levels[n] = self._levels[n].new_state()
        if state.cold_start or start_s < weights.until_s:
            state.groups[n] = self._groups[n].new_state()
            return
        state.groups[n] = deepcopy(weights.final_state)
        state.groups[n].repair()
        state.levels[n] = deepcopy(weights.final_levels or state.levels[n])
        state.until_s[n] = weights.until_s

    def _track_group(
        self,
        n: int,
        seen: Observed,
        values: Floats,
        adjustment: Adjustment,
        context: Floats,
        state: GroupState,
    ) -> _Tracked:
        """`values` are those that were seen, with the `adjustment` removed."""
        model = self._groups[n]
        deltas = None
        if seen.held.any():
            deltas = np.where(seen.held, seen.delta / adjustment.factor, np.nan)
        local = seen.timeline.local
        window, estimates = model.estimate(state, values, context, local, seen.values, deltas)
        cells, found = model.uncorrected(window, estimates)
        series = self.series.first[n] + model.series[cells.column]
        before = OneSide(found.evidence, found.corrected(self.weights.corrector, series))
        flags = estimates.flags.reshape(len(values), -1).take(model.place_of, 1)
        return _Tracked(window, adjustment, cells, series, before, flags)

    def _band(self, tracked: _Tracked, estimate: Corrected, age_s: Floats) -> Band:
        """Return estimates by slot and channel, in their own unit and at the city's level."""
        widening = 1 + self._adapts * _WIDENING * np.sqrt(age_s / _YEAR_S)
        low = estimate.median - estimate.below * widening
        high = estimate.median + estimate.above * widening
        cells = tracked.cells
        band = np.zeros((3, *tracked.flags.shape), np.float32)
        band[:, cells.row, cells.column] = cells.in_own_unit(np.stack([estimate.median, low, high]))
        value, low, high = tracked.adjustment.added_to(band)
        return Band(value, low, high, tracked.flags)


def _time_from_a_reading(before: OneSide, after: OneSide) -> Floats:
    """Return the time since the last reading, or until the next if one comes sooner."""
    since_s, until_s = before.evidence.age_s, after.evidence.age_s
    return np.where(until_s < NEVER_SEEN_S, np.minimum(since_s, until_s), since_s)


def _no_band(seen: Observed) -> Band:
    """Return the band of a group that has no slots in a window."""
    return Band(seen.values, seen.values, seen.values)
