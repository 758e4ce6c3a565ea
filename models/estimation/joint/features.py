"""The corrector's inputs: candidate corrections of the filter's estimate, and its situation."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.times import DAY_S, HOUR_S, LocalTime
from thinsense.models.estimation.joint.corrector import Corrector, NetworkSize
from thinsense.models.estimation.joint.tracker import GaussianEstimates

CORRECTOR_SIZE = NetworkSize(candidates=20, inputs=38, most_updates=3000)

MOST_CANDIDATE = 8
"""A candidate correction is clipped to this many standard deviations."""
_LEAST_SIZE, _LEAST_PEER_SIZE, _LEAST_SURPRISE = 0.2, 0.3, 0.03
"""These are added to the sizes of errors, which may be zero, before their logarithm is taken."""
_SHORT_AGE_DAYS, LONG_AGE_DAYS = 10, 60
"""Silences are told apart up to these lengths. Training has few that are longer."""
_FRESH_S = (2 * HOUR_S, HOUR_S / 4)
"""Two features fall from 1 to 0 over these spans of silence."""
_READING_FADE_S = 2 * DAY_S
"""The last reading and its trend stop being offered over this."""


class Evidence(NamedTuple):
    """What one direction of time says about each estimate, on the standardised scale."""

    expected: Floats
    """The Gaussian's mean, from the same slot alone."""
    sd: Floats
    filtered: Floats
    filtered_sd: Floats
    towards_last: Floats
    """The last reading less `filtered`, fading with its age."""
    trend: Floats
    age_s: Floats


@dataclass(frozen=True)
class Corrected:
    """Estimates with their band, on the standardised scale."""

    median: Floats
    below: Floats
    """How far the band reaches under the median."""
    above: Floats

    @classmethod
    def of(cls, network: Corrector, x: Floats, series: Ints, mean: Floats, sd: Floats) -> Self:
        """Correct estimates that have this mean and standard deviation, and the inputs `x`."""
        offset, below, above = network.predict(x, series)
        return cls(mean + sd * offset, sd * below, sd * above)


@dataclass(frozen=True)
class Uncorrected:
    """The filter's estimates, with a row of the corrector's inputs for each."""

    evidence: Evidence
    features: Floats

    @classmethod
    def of(
        cls, estimates: GaussianEstimates, last: Floats, relative_width: Floats, local: LocalTime
    ) -> Self:
        """`last` is the channel's last reading, standardised as if it were this slot's.

        `relative_width` is the channel's spread at that time, over its spread at all times.
        """
        age_s = estimates.recent.age_s
        freshness = np.exp(-age_s / _READING_FADE_S)
        filtered = estimates.filtered + estimates.drift
        towards_last = (last - filtered).clip(-MOST_CANDIDATE, MOST_CANDIDATE)
        evidence = Evidence(
            expected=estimates.expected + estimates.drift,
            sd=estimates.sd,
            filtered=filtered,
            filtered_sd=estimates.filtered_sd,
            towards_last=towards_last * freshness,
            trend=estimates.motion.trend * freshness,
            age_s=age_s,
        )
        candidates = np.vstack(_candidates(estimates, evidence)) / estimates.filtered_sd
        inputs = [
            candidates.clip(-MOST_CANDIDATE, MOST_CANDIDATE),
            np.arcsinh(estimates.filtered),
            *_situation(estimates, relative_width, local),
        ]
        return cls(evidence, np.vstack(inputs, dtype=np.float32).T)

    def take(self, order: Ints) -> "Uncorrected":
        """Return the estimates in another order."""
        return Uncorrected(Evidence(*(part[order] for part in self.evidence)), self.features[order])

    def corrected(self, corrector: Corrector, series: Ints) -> Corrected:
        """Return the estimates as the corrector improves them."""
        mean, sd = self.evidence.filtered, self.evidence.filtered_sd
        return Corrected.of(corrector, self.features, series, mean, sd)


def _candidates(estimates: GaussianEstimates, evidence: Evidence) -> list[Floats]:
    expected, sd = estimates.expected, estimates.sd
    recent, peers = estimates.recent, estimates.peers
    return [
        recent.errors,
        recent.slopes * expected,
        (recent.trends - expected) * sd,
        np.where(peers.live > 0, peers.value - expected, 0),
        peers.error,
        estimates.filtered * estimates.filtered_sd / 2,
        expected - estimates.filtered,
        estimates.motion.value - estimates.filtered,
        evidence.towards_last,
        evidence.trend,
        peers.surprise,
    ]


def _situation(
    estimates: GaussianEstimates, relative_width: Floats, local: LocalTime
) -> list[Floats | Bools]:
    recent, peers = estimates.recent, estimates.peers
    angle = (local.hour * np.pi / 12).astype(np.float32)
    age_days = recent.age_s / DAY_S
    # The small offsets and divisors only bring each of these to about zero mean and unit size.
    return [
        np.log(estimates.sd) + 1,
        np.log1p(peers.live) - 1.5,
        peers.live == 0,
        np.log(peers.error_size + _LEAST_PEER_SIZE),
        *np.log(recent.sizes + _LEAST_SIZE),
        np.log(np.minimum(age_days, _SHORT_AGE_DAYS)) / 3,
        *(np.exp(-recent.age_s / span_s) for span_s in _FRESH_S),
        np.sin(angle)[estimates.row],
        np.cos(angle)[estimates.row],
        (local.day_type > 0)[estimates.row],
        np.log(relative_width),
        np.minimum(age_days / LONG_AGE_DAYS, 1),
        2 * np.log(estimates.filtered_sd / estimates.sd),
        np.log(estimates.motion.surprise + _LEAST_SURPRISE) * np.exp(-age_days),
        np.log(np.abs(peers.surprise) + _LEAST_SURPRISE) / 2 + 1,
    ]
