"""Checks one slot of real readings for faults, before the Gaussian relies on them."""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.models.estimation.joint.faults import SPIKE_SCORE, FaultDetector
from thinsense.models.estimation.joint.gaussian import Gaussian


@dataclass(frozen=True)
class LiveInputs:
    """What real readings bring that simulated outages lack: faults to look for, and held values.

    Arrays are by slot, tile and place.
    """

    z: Floats
    """The standardised readings, not limited as they are for the Gaussian."""
    readings: Floats
    """The readings as they were sent."""
    centre: Floats
    width: Floats
    outside_history: Bools
    """Which readings lie beyond the extremes of their channel's history."""
    monitored: Bools
    """By tile and place alone: the channels that are checked for faults."""
    held: Bools
    noise: Floats | None
    """The standard deviation of each held value's error, if any is held."""


def monitor(
    gaussian: Gaussian,
    detector: FaultDetector,
    z: Floats,
    measured: Bools,
    inputs: LiveInputs,
    t: int,
) -> tuple[Floats, Floats]:
    """Check slot `t` for faults, and return what the Gaussian expects from its trusted readings.

    The others are set to NaN in `z`.
    """
    measured = measured & inputs.monitored
    held = inputs.held[t] & inputs.monitored
    known = measured | held
    heard = np.where(known, inputs.z[t], 0)
    z[(detector.flags > 0) | inputs.held[t]] = np.nan

    # An outlier would make all its neighbours look wrong, so it is left out until it is scored.
    outliers = detector.outliers(known, inputs.outside_history[t])
    expected, sd = gaussian.expect(np.where(outliers, np.nan, z))
    score, tolerance = detector.score(known, heard - expected, expected, sd, outliers)
    spikes = outliers & (np.abs(score) > SPIKE_SCORE)
    if outliers.any():
        z[spikes] = np.nan
        expected, sd = gaussian.expect(z)

    detector.count_quiet(held)
    detector.update(
        measured,
        error=heard - expected,
        score=score,
        spikes=spikes & measured,
        reading=inputs.readings[t],
        implied=inputs.centre[t] + expected * inputs.width[t],
        tolerance=tolerance * inputs.width[t],
    )
    return expected, sd
