"""Kalman filters, which carry each tile's values from one slot to the next.

Each slot is predicted from the one before, and then corrected by how far off the prediction is at
the live places. The exact filter needs a solve in every slot, which only a small group can afford.
The other borrows the Gaussian's weights for that correction, and so needs no solve of its own.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.city.times import DAY_S, HOUR_S
from thinsense.models.estimation.joint.dynamics import Dynamics
from thinsense.models.estimation.joint.gaussian import LEAST_VARIANCE, Gaussian

_OWN_NOISE_SHARE = 0.3
"""This share of a step's noise is left when the other places explain all that they can."""
_MOST_Z = 20
"""The filter's values are clipped to this, which is beyond any reading that is let through."""
_SURPRISE_SPAN_S = 6 * HOUR_S
_GAP_FADE_S = DAY_S / 2
"""Over slots that the filter does not see at all, its values fade over this."""


@dataclass
class Motion:
    """Names for the rows of what the filter remembers of each place."""

    value: Floats
    """The latest reading or estimate."""
    variance: Floats
    reading: Floats
    """The latest trusted reading, transformed but not standardised."""
    trend: Floats
    """How much the value changed with that reading."""
    surprise: Floats
    """A moving average of how far readings were from their prediction."""

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Floats:
        """Return the rows for places that have no past. `shape` is tiles by places."""
        rows = np.zeros((len(fields(cls)), *shape), np.float32)
        cls(*rows).variance[:] = 1
        return rows

    def skip(self, gap_s: int) -> None:
        """Let time pass in which nothing was seen."""
        kept = np.exp(-gap_s / _GAP_FADE_S)
        self.value *= kept
        self.variance += 1 - kept**2


class Prediction(NamedTuple):
    """What the slot before says of one slot. Each array is by tile and place."""

    value: Floats
    carry: Floats
    """At a missing place, the part of `value` that the live places do not account for."""
    variance: Floats
    """At a missing place, that of the Gaussian's mean with the carry added."""


class Filter:
    """Steps one direction of a group's autoregression, and updates its rows in place."""

    def __init__(self, dynamics: Dynamics, direction: int, rows: Floats, period_s: int) -> None:
        self._transition = dynamics.transition[direction]
        self._noise = dynamics.noise[direction]
        self._motion = Motion(*rows)
        self._surprise_rate = -np.expm1(-period_s / _SURPRISE_SPAN_S).astype(np.float32)

    def predict(self, gaussian: Gaussian, z: Floats, expected: Floats, sd: Floats) -> Prediction:
        """Predict the slot `z`, from which `gaussian` has just found `expected` and `sd`."""
        motion = self._motion
        value = (self._transition @ motion.value[..., None])[..., 0]
        unexplained = np.square(sd)
        share = _OWN_NOISE_SHARE + (1 - _OWN_NOISE_SHARE) * np.minimum(unexplained, 1)
        variance = np.minimum(motion.variance + self._noise * share, unexplained)
        return Prediction(value, gaussian.unexplained(value), variance)

    def update(
        self, predicted: Prediction, z: Floats, expected: Floats, trusted: Bools, readings: Floats
    ) -> None:
        """Add the slot. `z` is NaN where it is missing, and `readings` are transformed."""
        motion = self._motion
        missing = np.isnan(z)
        value = np.where(missing, expected + predicted.carry, z).clip(-_MOST_Z, _MOST_Z)
        surprise = np.abs(value - predicted.value) - motion.surprise
        motion.surprise += surprise * (self._surprise_rate * trusted)
        np.copyto(motion.trend, value - motion.value, where=trusted)
        np.copyto(motion.reading, readings, where=trusted)
        np.multiply(predicted.variance, missing, out=motion.variance)
        motion.value[:] = value


class ExactFilter(Filter):
    """Also follows how the errors at the missing places go together."""

    def __init__(
        self, dynamics: Dynamics, direction: int, rows: Floats, period_s: int, correlation: Floats
    ) -> None:
        """`correlation` is that of those errors, by place, tile and place. It is updated too."""
        super().__init__(dynamics, direction, rows, period_s)
        assert dynamics.noise_correlation is not None
        self._step = _covariance(dynamics.noise_correlation[direction], self._noise)
        self._correlation = correlation.swapaxes(0, 1)
        self._identity = np.eye(len(correlation), dtype=np.float32)

    def predict(self, gaussian: Gaussian, z: Floats, expected: Floats, sd: Floats) -> Prediction:
        """Predict the slot `z`, from which `gaussian` has just found `expected` and `sd`."""
        transition, motion = self._transition, self._motion
        value = (transition @ motion.value[..., None])[..., 0]
        before = _covariance(self._correlation, motion.variance)
        prior = transition @ before @ transition.swapaxes(1, 2) + self._step

        live = ~np.isnan(z)
        of_live = prior * live[..., None]
        gain = np.linalg.solve(
            np.where(live[:, None] & live[..., None], prior, self._identity), of_live
        )
        mean = value + (np.where(live, z - value, 0)[:, None] @ gain)[:, 0]
        posterior = prior - of_live.swapaxes(1, 2) @ gain
        variance = np.maximum(np.diagonal(posterior, 0, 1, 2), LEAST_VARIANCE)
        self._correlation[:] = _covariance(posterior, ~live / variance)
        return Prediction(value, (mean - expected) * ~live, np.minimum(variance, np.square(sd)))


def _covariance(correlation: Floats, variance: Floats) -> Floats:
    sd = np.sqrt(variance)
    return np.asarray(correlation * sd[..., None] * sd[..., None, :])
