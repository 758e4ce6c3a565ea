"""Joins the estimates from the slots before a gap with those from the slots after it.

Each side is weighed by its precision. A second network of the corrector's kind then improves on
that mean, with candidates such as the straight line between the readings on either side.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.city.times import DAY_S
from thinsense.models.estimation.estimator import Z_90
from thinsense.models.estimation.joint.corrector import Corrector, NetworkSize
from thinsense.models.estimation.joint.features import (
    LONG_AGE_DAYS,
    MOST_CANDIDATE,
    Corrected,
    Evidence,
)

SMOOTHER_SIZE = NetworkSize(candidates=10, inputs=22, most_updates=1200)


class OneSide(NamedTuple):
    """The estimates from one direction of time."""

    evidence: Evidence
    estimate: Corrected

    @property
    def sd(self) -> Floats:
        """The standard deviation that the band implies."""
        return (self.estimate.below + self.estimate.above) / (2 * Z_90)


@dataclass(frozen=True)
class BothSides:
    """The weighted mean of both sides' estimates, with a row of the network's inputs for each."""

    mean: Floats
    sd: Floats
    features: Floats

    @classmethod
    def of(cls, before: OneSide, after: OneSide, period_s: int) -> Self:
        """Join estimates of the same readings."""
        share = np.square(after.sd) / (np.square(before.sd) + np.square(after.sd))
        difference = before.estimate.median - after.estimate.median
        mean = after.estimate.median + share * difference
        # Both sides have seen the same slot, so together they are little surer than the better.
        sd = np.minimum(before.sd, after.sd)

        earlier, later = before.evidence, after.evidence
        lasts = [side.filtered + side.towards_last - mean for side in (earlier, later)]
        nearness = later.age_s / (earlier.age_s + later.age_s)
        candidates = [
            difference / 2,
            (nearness - share) * difference,
            nearness * lasts[0] + (1 - nearness) * lasts[1],
            *lasts,
            (earlier.expected + later.expected) / 2 - mean,
            (earlier.filtered + later.filtered) / 2 - mean,
            *(side.trend for side in (earlier, later)),
            mean * sd / 2,
        ]
        ages_s = [np.minimum(side.age_s, LONG_AGE_DAYS * DAY_S) for side in (earlier, later)]
        situation = [
            np.log(sd) + 1,
            np.log(earlier.sd / sd),
            *(2 * np.log(side.filtered_sd / side.sd) for side in (earlier, later)),
            *(np.log(age_s / period_s) / 3 for age_s in ages_s),
            *(period_s / age_s for age_s in ages_s),
            4 * share - 2,
            2 * nearness - 1,
            np.log1p(np.abs(difference) / sd),
        ]
        scaled = (np.stack(candidates) / sd).clip(-MOST_CANDIDATE, MOST_CANDIDATE)
        return cls(mean, sd, np.vstack([scaled, np.arcsinh(mean), *situation], dtype=np.float32).T)

    def corrected(self, smoother: Corrector, series: Ints) -> Corrected:
        """Return the estimates as the network improves them."""
        return Corrected.of(smoother, self.features, series, self.mean, self.sd)
