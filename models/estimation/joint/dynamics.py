"""How a tile's values carry on from one slot to the next: a vector autoregression of order one."""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.times import DAY_S
from thinsense.models.estimation.series import members_of

FORWARDS, BACKWARDS = 0, 1

_PRIOR_PERSISTENCE, _PRIOR_SLOTS = 0.5, 3
"""Before any data, half of a value carries on to the next slot, as if from three slots."""
_RIDGE, _RIDGE_PER_PLACE = 30, 1.0
"""The penalty, in slots, on what the transition adds to the persistence of each place."""
_LONGEST_MEMORY_S = 10 * DAY_S
"""No pattern of values fades more slowly than over this."""
_LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class Dynamics:
    """The autoregression of each tile, forwards and then backwards in time."""

    transition: Floats
    """By direction, tile, place and place: the weights that predict a slot from the one before."""
    noise: Floats
    """By direction, tile and place: the variance of that prediction's error."""
    noise_correlation: Floats | None = None
    """By direction, tile, place and place. Only a group with the exact filter keeps it."""


def fit_transition(
    z: Floats, seen: Bools, weights: Floats, series: Ints, covariance: Floats, period_s: int
) -> tuple[Floats, Floats, Floats]:
    """Return one tile's part of `Dynamics`, in the order of the slots as they are given.

    `z` is by slot and variable with its gaps filled, `seen` marks the rest, and `weights` is by
    slot. The fit is a ridge regression towards each variable's and each series' own persistence.
    """
    before, after = z[:-1], z[1:]
    known = seen[:-1] & seen[1:]
    weights = np.sqrt(weights[:-1] * weights[1:])
    members = members_of(series)
    to_mean = (members / members.sum(0)) @ members.T
    means = z @ to_mean.T
    own = _persistence(z - means, known * weights[:, None])
    common = _persistence(means, known * weights[:, None])
    prior = own[:, None] * (np.eye(len(series)) - to_mean) + common[:, None] * to_mean

    errors = (after - before @ prior.T.astype(np.float32)) * known
    weights /= weights.mean() + _LEAST_NOISE
    weighted = before.T * weights
    ridge = (_RIDGE + _RIDGE_PER_PLACE * len(series)) * np.eye(len(series))
    transition = prior + np.linalg.solve(weighted @ before + ridge, weighted @ errors).T
    transition = _stable(transition, covariance, np.exp(-period_s / _LONGEST_MEMORY_S))

    errors = after - before @ transition.T
    noise = (weights @ np.square(errors * known) + 1) / (weights @ known + 1)
    products = (errors.T * weights) @ errors + _RIDGE * np.diag(noise)
    size = np.sqrt(np.diag(products))
    return transition, np.maximum(noise, _LEAST_NOISE), products / np.outer(size, size)


def _persistence(z: Floats, weights: Floats) -> Floats:
    """Return the slope of each column on its own value one slot before."""
    prior = _PRIOR_SLOTS * np.square(z).mean(0) + _LEAST_NOISE
    cross = (weights * z[:-1] * z[1:]).sum(0) + prior * _PRIOR_PERSISTENCE
    return np.asarray(cross / ((weights * np.square(z[:-1])).sum(0) + prior))


def _stable(transition: Floats, covariance: Floats, most: float) -> Floats:
    """Make a transition shrink every pattern, as the covariance measures its size.

    The Gaussian's correction never enlarges one either, so no set of live places lets it diverge.
    """
    root = np.linalg.cholesky(covariance.astype(np.float64))
    left, gains, right = np.linalg.svd(np.linalg.solve(root, transition @ root))
    whitened = (left * np.minimum(gains, most)) @ right
    return np.asarray(root @ whitened @ np.linalg.inv(root), np.float32)
