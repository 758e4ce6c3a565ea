"""Opens a joint model of format 1, as one of today's that gives the same estimates."""

import numpy as np

from thinsense.base.array_files import Arrays
from thinsense.base.records import flatten, unflatten
from thinsense.models.estimation.joint.corrector import Corrector
from thinsense.models.estimation.joint.dynamics import Dynamics
from thinsense.models.estimation.joint.features import CORRECTOR_SIZE

_UNPREDICTABLE = 1e6
"""With this noise, a slot says nothing of the next."""


def upgraded(arrays: Arrays) -> Arrays:
    """Add dynamics that carry nothing on, and weights of zero for the corrector's newer inputs."""
    corrector = unflatten(Corrector, arrays, "corrector")
    added = CORRECTOR_SIZE.candidates - corrector.candidates
    if not added:
        return arrays
    input_weight = np.insert(corrector.input_weight, [corrector.candidates] * added, 0, 0)
    padded = Corrector(
        input_weight=np.pad(input_weight, ((0, CORRECTOR_SIZE.inputs - len(input_weight)), (0, 0))),
        series_bias=corrector.series_bias,
        hidden_weight=corrector.hidden_weight,
        hidden_bias=corrector.hidden_bias,
        output_weight=np.pad(corrector.output_weight, ((0, 0), (0, added))),
        output_bias=np.pad(corrector.output_bias, (0, added)),
    )
    arrays = arrays | flatten(padded, "corrector")
    for name in [name for name in arrays if name.endswith("/covariance")]:
        shape = 2, *arrays[name].shape[1:]
        noise = np.full(shape[:-1], _UNPREDICTABLE, np.float32)
        dynamics = Dynamics(np.zeros(shape, np.float32), noise)
        arrays |= flatten(dynamics, name.replace("covariance", "dynamics"))
    return arrays
