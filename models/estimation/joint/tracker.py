"""Follows a group's tiles slot by slot, and gives the Gaussian's estimate of each missing value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.models.estimation.flags import Flags
from thinsense.models.estimation.joint.drift import Drift
from thinsense.models.estimation.joint.dynamics import FORWARDS, Dynamics
from thinsense.models.estimation.joint.faults import FaultDetector
from thinsense.models.estimation.joint.filters import ExactFilter, Filter, Motion, Prediction
from thinsense.models.estimation.joint.gaussian import Gaussian
from thinsense.models.estimation.joint.held import expect_with_held
from thinsense.models.estimation.joint.memory import ErrorMemory, RecentErrors
from thinsense.models.estimation.joint.monitoring import LiveInputs, monitor
from thinsense.models.estimation.joint.state import GroupState
from thinsense.models.estimation.joint.window import Slots

_BATCH_VALUES = 2_000_000
"""How many entries of covariance are solved at once, which bounds the memory used."""
_MOST_ERROR = 6
"""Errors are clipped to this many spreads, so that one outlier does not linger in the averages."""
_FIRST_HOUR = 1
"""The first part of the day starts at this local hour."""


def day_part_of(hour: Floats, parts: int) -> Ints:
    """Return which of these equal parts of the day each local hour is in."""
    return ((hour - _FIRST_HOUR) % 24 * parts / 24).astype(np.int64)


class PeerSummary(NamedTuple):
    """For each estimate, a summary of its tile's trusted channels of the same quantity."""

    live: Floats
    """How many there are. The rest are means over them."""
    value: Floats
    error: Floats
    error_size: Floats
    """The size of the error, in standard deviations."""
    surprise: Floats
    """How far the value is from what the slot before predicted."""


@dataclass(frozen=True)
class GaussianEstimates:
    """The Gaussian's estimates, and what the corrector needs to improve on them.

    Each array but `flags` has an entry for each estimate on its last axis.
    """

    row: Ints
    place: Ints
    """This is counted flat over tiles and places."""
    expected: Floats
    """The mean given the other places of the same slot."""
    sd: Floats
    filtered: Floats
    """The mean given the earlier slots too."""
    filtered_sd: Floats
    drift: Floats
    """What to add to both means, for the channel's own drift."""
    motion: Motion
    """What the filter remembered of the place before this slot."""
    recent: RecentErrors
    peers: PeerSummary
    flags: Flags
    """By slot, tile and place."""


class Tracker:
    """The fixed parts of a group's model, from which a pass over some slots is made."""

    def __init__(
        self,
        covariance: Floats,
        dynamics: Dynamics,
        station: Ints,
        series: Ints,
        block: int,
        period_s: int,
        follows_drift: bool,
    ) -> None:
        """`covariance` is by part of the day, tile, place and place.

        `station` and `series` are by tile and place, and negative at a place with no channel.
        """
        self.gaussians = [Gaussian(matrices, station, block) for matrices in covariance]
        self.covariance = covariance
        self.dynamics = dynamics
        self.follows_drift = follows_drift
        self.period_s = period_s
        self.series = series
        self.members = (series[..., None] == np.arange(series.max() + 1)).astype(np.float32)

    def track(
        self,
        state: GroupState,
        slots: Slots,
        live: LiveInputs | None = None,
        direction: int = FORWARDS,
    ) -> GaussianEstimates:
        """Return estimates of the wanted readings and of the flagged ones, and update `state`.

        In `slots`, a value that is not trusted is set to NaN, and a flagged one becomes wanted.
        """
        steps, local = _Pass(self, state, slots, live, direction), slots.local
        parts = day_part_of(local.hour, len(self.gaussians)).tolist()
        times = zip(parts, local.weekday.tolist(), local.hour.tolist(), strict=True)
        for t, (part, weekday, hour) in enumerate(times):
            steps.step(t, part, weekday, hour)
        return steps.estimates()


class _Pass:
    """One pass over some slots. Its arrays are by slot, tile and place."""

    def __init__(
        self,
        tracker: Tracker,
        state: GroupState,
        slots: Slots,
        live: LiveInputs | None,
        direction: int,
    ) -> None:
        self._tracker, self._state, self._slots, self._live = tracker, state, slots, live
        period_s, shape = tracker.period_s, slots.z.shape
        self._memory = ErrorMemory(state.errors, period_s)
        self._detector = FaultDetector(state.faults, tracker.members, period_s)
        if state.correlation is None:
            self._filter = Filter(tracker.dynamics, direction, state.motion, period_s)
        else:
            self._filter = ExactFilter(
                tracker.dynamics, direction, state.motion, period_s, state.correlation
            )
        self._drifts = Drift(*state.drift)
        self._expected, self._sd, self._carry, self._variance = np.empty((4, *shape), np.float32)
        self._drift, self._error, self._surprise = np.empty((3, *shape), np.float32)
        self._flags = np.zeros(shape, np.int8)
        self._recent: list[Floats] = []
        self._motion: list[Floats] = []

    def step(self, t: int, part: int, weekday: int, hour: float) -> None:
        """Estimate slot `t`, which is in this part of the day, and then learn from it."""
        slots, gaussian = self._slots, self._tracker.gaussians[part]
        # A channel's own slow drift says nothing of the others, so they do not see it.
        drift = self._drift[t] = self._drifts.value
        heard = slots.z[t] - drift
        known = self._condition(t, gaussian, heard)
        flagged = self._flags[t] > 0
        slots.wanted[t] |= flagged
        trusted = slots.measured[t] & ~np.isnan(known)
        expected, sd = self._expected[t], self._sd[t]

        predicted = self._filter.predict(gaussian, known, expected, sd)
        # The latest values of a flagged channel were those of its fault.
        np.copyto(predicted.carry, 0, where=flagged)
        np.copyto(predicted.variance, np.square(sd), where=flagged)
        if self._live and self._live.noise is not None:
            known = np.where(self._live.held[t], heard, known)
            known[slots.wanted[t]] = np.nan
            self._add_held(t, part, known, self._live.noise[t], predicted)
        self._carry[t], self._variance[t] = predicted.carry, predicted.variance
        places = np.flatnonzero(slots.wanted[t])
        self._motion.append(self._state.motion.reshape(-1, known.size).take(places, 1))
        self._recent.append(self._memory.read(weekday, hour, places, slots.measured[t] & flagged))

        error = np.where(trusted, heard - expected, 0).clip(-_MOST_ERROR, _MOST_ERROR)
        self._error[t], self._surprise[t] = error, np.where(trusted, heard - predicted.value, 0)
        self._filter.update(predicted, known, expected, trusted, slots.transformed[t])
        self._memory.learn(weekday, hour, trusted, error, expected, sd)
        if self._tracker.follows_drift:
            self._drifts.learn(trusted, error + drift, self._tracker.period_s)

    def estimates(self) -> GaussianEstimates:
        """Return the estimates of all the slots."""
        wanted = self._slots.wanted
        row, place = np.divmod(np.flatnonzero(wanted), self._sd[0].size)
        return GaussianEstimates(
            row=row,
            place=place,
            expected=self._expected[wanted],
            sd=self._sd[wanted],
            filtered=self._expected[wanted] + self._carry[wanted],
            filtered_sd=np.sqrt(self._variance[wanted]),
            drift=self._drift[wanted],
            motion=Motion(*np.hstack(self._motion)),
            recent=RecentErrors.of(np.hstack(self._recent)),
            peers=self._peers(row, place),
            flags=self._flags,
        )

    def _condition(self, t: int, gaussian: Gaussian, heard: Floats) -> Floats:
        """Find what the Gaussian expects in a slot, and return the values that it relied on."""
        if not self._live:
            self._expected[t], self._sd[t] = gaussian.expect(heard)
            return heard
        known, measured = heard.copy(), self._slots.measured[t]
        self._expected[t], self._sd[t] = monitor(
            gaussian, self._detector, known, measured, self._live, t
        )
        self._flags[t] = self._detector.flags
        self._slots.z[t][np.isnan(known)] = np.nan
        return known

    def _add_held(self, t: int, part: int, z: Floats, noise: Floats, predicted: Prediction) -> None:
        """Refine one slot's estimates in the tiles with held values."""
        tracker, wanted = self._tracker, self._slots.wanted[t]
        expected, sd = self._expected[t], self._sd[t]
        without_held = expected + predicted.carry
        tiles = np.flatnonzero(wanted.any(1) & (noise > 0).any(1))
        batch = max(_BATCH_VALUES // z.shape[1] ** 2, 1)
        for first in range(0, len(tiles), batch):
            some = tiles[first : first + batch]
            new_expected, new_sd = expect_with_held(
                tracker.covariance[part, some], tracker.series[some], z[some], noise[some]
            )
            expected[some] = np.where(wanted[some], new_expected, expected[some])
            sd[some] = np.where(wanted[some], new_sd, sd[some])
        # The past counts only as far as it says more than the held values do.
        refined = (noise > 0).any(1, keepdims=True) & wanted
        np.minimum(predicted.variance, np.square(sd), out=predicted.variance)
        carry = (without_held - expected) * (1 - predicted.variance / np.square(sd))
        np.copyto(predicted.carry, carry, where=refined)

    def _peers(self, row: Ints, place: Ints) -> PeerSummary:
        z = self._slots.z - self._drift
        tile, series = place // z.shape[2], self._tracker.series.take(place)
        live = ~np.isnan(z)
        errors = self._error, np.abs(self._error) / self._sd, self._surprise
        terms = live.astype(np.float32), np.where(live, z, 0), *errors
        by_series = [term.swapaxes(0, 1) @ self._tracker.members for term in terms]
        summary = np.stack([sums[tile, row, series] for sums in by_series])
        summary[1:] /= np.maximum(summary[0], 1)
        return PeerSummary(*summary)
