"""Finds live sensors that are stuck, drifting or spiking, against what the other stations imply.

An error counts only by how far it exceeds those of the quantity's other channels at the same time.
So an event that reaches the whole city, such as a dust storm, raises no flag.
"""

from dataclasses import dataclass, fields
from typing import Annotated, Self

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.base.records import StoredAs
from thinsense.city.layout import Layout
from thinsense.city.times import DAY_S, HOUR_S
from thinsense.models.estimation.flags import DRIFTING, SPIKING, STUCK, Flags

_LEAST_PEERS = 2
"""With only one other live channel, nothing says which of the two is wrong."""
_BIAS_SPAN_S = 14 * DAY_S
"""A lasting change of level, such as road works, is accepted as normal over about this long."""
_FLAGS_LAST_S = 2 * DAY_S
_MOST_BIAS_RATE = 0.02
"""However slow the readings, the bias is an average of about fifty or more."""

# A reading's score is its error beyond its bias, over a tolerance. The tolerance is the Gaussian's
# standard deviation, widened by these:
_RELATIVE_TOLERANCE = 0.1
"""The share of the expected value's own size that is tolerated."""
_MOST_PEER_SCORE = 20
"""One channel widens the tolerance of its peers as if its score were at most this."""
_FAMILIAR_ANOMALY = 3
"""Beyond this anomaly the city is in a state that training seldom saw."""
_OWN_NOVELTY, _OTHER_NOVELTY = 0.4, 0.1
"""The tolerance for each spread beyond that, in a channel's own quantity and in any quantity."""

_STUCK_S, _STUCK_SLOTS = 8 * HOUR_S, 6
"""A stuck sensor has read the same for at least this long, and in at least this many slots."""
_STUCK_RANGE = 3
"""The implied value must have ranged over this many tolerances while the reading stood still."""
_STUCK_SCORE = 0.5
"""The reading must also have at least this score now."""

_DRIFT_SPAN_S = 12 * HOUR_S
"""The drift is a moving average of the score over about this long."""
_MOST_DRIFT_RATE = 0.2
"""However slow the readings, no flag rests on fewer than about five."""
_MOST_DRIFT_SCORE = 3
"""Scores are clipped to this, so that one spike is no drift."""
_DRIFT_RAISE, _DRIFT_CLEAR = 1.3, 0.6
"""The drift at which the flag is raised, and the lower one at which it is cleared."""

SPIKE_SCORE = 6
"""A reading outside its channel's history is a spike if it scores more than this."""
_RARE_ONE_IN = 3
"""If more than one in this many of a quantity's channels leave their history, the event is real."""
_SPIKES_RAISE, _SPIKES_CLEAR = 2.2, 0.5
"""The hours of spikes in about a day at which the flag is raised, and at which it is cleared."""


@dataclass
class _Statistics:
    """Names for the rows of `FaultState.statistics`."""

    last: Floats
    """The latest reading."""
    still_s: Floats
    """How long the reading has not changed."""
    lowest: Floats
    """The range of the implied value in that time."""
    highest: Floats
    bias: Floats
    """The slow moving average of the error."""
    drift: Floats
    spikes: Floats


@dataclass
class FaultState:
    """What the fault detector remembers. Each array ends in tile and place."""

    flags: Flags
    statistics: Annotated[Floats, StoredAs("trust")]

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        """Return the state of channels that have no past. `shape` is tiles by places."""
        rows = len(fields(_Statistics))
        return cls(np.zeros(shape, np.int8), np.zeros((rows, *shape), np.float32))

    @property
    def bias(self) -> Floats:
        """Each channel's lasting error, on the standardised scale."""
        return _Statistics(*self.statistics).bias

    def skip(self, gap_s: int) -> None:
        """Let time pass in which nothing was seen. After long, a sensor may have been mended."""
        if gap_s > _FLAGS_LAST_S:
            statistics = _Statistics(*self.statistics)
            for array in (self.flags, statistics.still_s, statistics.drift, statistics.spikes):
                array[:] = 0


def comparable_channels(layout: Layout, group: int) -> Bools:
    """Say which of a group's channels can be checked against other stations.

    Rain and the wind's direction are too local for that.
    """
    names = layout.channels["quantity"][layout.groups[group].channels]
    return np.asarray(~names.str.startswith(("precipitation", "wind_direction")))


class FaultDetector:
    """Scores one slot's readings at a time, and updates a group's flags in place.

    All arrays are by tile and place.
    """

    def __init__(self, state: FaultState, members: Floats, period_s: int) -> None:
        """`members` is by tile, place and series: 1 where the place belongs to the series."""
        self.flags = state.flags
        self._statistics = _Statistics(*state.statistics)
        self._members, self._period_s = members, period_s
        self._drift_rate = min(period_s / _DRIFT_SPAN_S, _MOST_DRIFT_RATE)
        self._bias_rate = min(period_s / _BIAS_SPAN_S, _MOST_BIAS_RATE)
        # Spikes count by the hour, or one real jam would be many spikes at a five-minute detector.
        self._spike_weight = min(period_s / HOUR_S, 1)

    def outliers(self, live: Bools, outside_history: Bools) -> Bools:
        """Say which readings are outside their channel's history while most peers are within."""
        rare = live & outside_history
        if rare.any():
            rare_count, count = self._series_sums(np.stack([rare, live], 1, dtype=np.float32))
            rare &= (count > _LEAST_PEERS) & (_RARE_ONE_IN * rare_count <= count)
        return rare

    def score(
        self, live: Bools, error: Floats, expected: Floats, sd: Floats, outliers: Bools
    ) -> tuple[Floats, Floats]:
        """Return each reading's error beyond its bias in tolerances, and the tolerance.

        The score is 0 where a channel has too few peers.
        """
        bias = self._statistics.bias
        beyond = error - np.clip(error, np.minimum(bias, 0), np.maximum(bias, 0))
        tolerance = np.hypot(sd, _RELATIVE_TOLERANCE * expected)

        is_peer = (live & (self.flags == 0) & ~outliers).astype(np.float32)
        size = np.minimum(np.abs(beyond) / tolerance, _MOST_PEER_SCORE)
        own = np.stack([is_peer, size * is_peer, (expected + error) * is_peer], 1)
        of_others = self._series_sums(own) - own.swapaxes(0, 1)
        peers = of_others[0]
        peer_size, anomaly = of_others[1:] / np.maximum(peers, 1)

        # The further the city is from anything in training, the less the model knows what to
        # expect. That spills over into the other quantities, which depend in part on this one.
        novelty = (np.abs(anomaly) - _FAMILIAR_ANOMALY).clip(0)
        tolerance = (
            tolerance * np.maximum(peer_size, 1)
            + _OWN_NOVELTY * novelty
            + _OTHER_NOVELTY * novelty.max(1, keepdims=True)
        )
        return np.where(peers >= _LEAST_PEERS, beyond / tolerance, 0), tolerance

    def count_quiet(self, held: Bools) -> None:
        """Count a quiet slot of a send-on-delta sensor as time in which its reading stood still.

        That raises no flag. Only a later reading of just the same value can show it to be stuck.
        """
        self._statistics.still_s[held] += self._period_s

    def update(
        self,
        live: Bools,
        error: Floats,
        score: Floats,
        spikes: Bools,
        reading: Floats,
        implied: Floats,
        tolerance: Floats,
    ) -> None:
        """Update the flags, which hold from the next slot on.

        The last two arrays are on the transformed scale, not the standardised one.
        """
        weight = live.astype(np.float32)
        statistics = self._statistics
        statistics.bias += (error - statistics.bias) * (self._bias_rate * weight)
        statistics.still_s += self._period_s * weight
        stuck = self._stuck(live, score, reading, implied, tolerance)
        drifting = self._drifting(weight, score)
        spiking = self._spiking(spikes)
        self.flags[:] = np.where(stuck, STUCK, np.where(drifting, DRIFTING, spiking * SPIKING))

    def _stuck(
        self, live: Bools, score: Floats, reading: Floats, implied: Floats, tolerance: Floats
    ) -> Bools:
        statistics = self._statistics
        np.minimum(statistics.lowest, implied, out=statistics.lowest, where=live)
        np.maximum(statistics.highest, implied, out=statistics.highest, where=live)
        moved = live & (reading != statistics.last)
        np.copyto(statistics.last, reading, where=moved)
        np.copyto(statistics.still_s, 0, where=moved)
        np.copyto(statistics.lowest, implied, where=moved)
        np.copyto(statistics.highest, implied, where=moved)

        long_still = statistics.still_s >= max(_STUCK_S, _STUCK_SLOTS * self._period_s)
        should_have_moved = statistics.highest - statistics.lowest > _STUCK_RANGE * tolerance
        contradicted = live & should_have_moved & (np.abs(score) > _STUCK_SCORE)
        return np.asarray(long_still & (contradicted | (self.flags == STUCK)))

    def _drifting(self, weight: Floats, score: Floats) -> Bools:
        drift = self._statistics.drift
        clipped = score.clip(-_MOST_DRIFT_SCORE, _MOST_DRIFT_SCORE)
        drift += (clipped - drift) * (self._drift_rate * weight)
        size = np.abs(drift)
        drifting: Bools = (self.flags > 0) & (size > _DRIFT_CLEAR)
        suspects = (size > _DRIFT_RAISE) & (self.flags == 0)
        if suspects.any():
            # One bad sensor makes its neighbours look bad too. So only the worst of each series
            # is flagged, and the drift of the rest is halved.
            worst_of_series = ((size * suspects)[..., None] * self._members).max(1, keepdims=True)
            worst = (worst_of_series @ self._members.swapaxes(1, 2))[:, 0]
            drifting |= suspects & (size == worst)
            drift[(worst > 0) & ~drifting] *= 0.5
        return drifting

    def _spiking(self, spikes: Bools) -> Bools:
        hours = self._statistics.spikes
        hours *= np.exp(-self._period_s / DAY_S)
        hours += spikes * self._spike_weight
        return hours > np.where(self.flags == SPIKING, _SPIKES_CLEAR, _SPIKES_RAISE)

    def _series_sums(self, values: Floats) -> Floats:
        """Return, at each place, the sums over its tile's channels of the same quantity.

        `values` is by tile, row and place, and the result by row, tile and place.
        """
        return np.asarray(values @ self._members @ self._members.swapaxes(1, 2)).swapaxes(0, 1)
