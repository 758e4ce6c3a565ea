"""One small network for all channels, which corrects an estimate and sets its band.

The network does not output a correction of its own. It outputs a weight for each of several
candidate corrections, such as the channel's mean error over the last day. Those are its first
inputs. The next is the estimate itself, and the rest describe the situation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.base.records import StoredAs
from thinsense.models.estimation.estimator import Z_90
from thinsense.models.networks import new_layers, seeded

if TYPE_CHECKING:
    import torch

_HIDDEN = 64

_LEAST_LOG_REACH, _MOST_LOG_REACH = -8, 5
"""The band's reach is that of a normal error, times a power of two within these."""

_BATCH = 1024
_MOST_PASSES = 4
_LEAST_UPDATES = 50
"""With samples for fewer updates than this, the network is left as the identity."""
_PEAK_RATE, _WARM_UP_SHARE = 8e-3, 0.1
_TOTAL_DECAY = 1500
"""The weight decay times the updates, so that few samples are held back more than many."""
_EMBEDDING_SD = 0.1
_TAIL = 0.05
"""The share of true values that should fall on each side of the band."""
_BAND_WEIGHT = 0.6
"""The weight of the band's loss beside that of the median."""
_PROGRESS_UPDATES = 100


class NetworkSize(NamedTuple):
    """How many inputs a network has, and the most updates that it is trained for."""

    candidates: int
    inputs: int
    most_updates: int


@dataclass(frozen=True)
class Corrector:
    """The network's weights. They are tensors while it trains, and NumPy arrays afterwards."""

    input_weight: Annotated[Any, StoredAs("inputs")]
    series_bias: Annotated[Any, StoredAs("series")]
    """The first layer's bias, which each series has of its own."""
    hidden_weight: Annotated[Any, StoredAs("w0")]
    hidden_bias: Annotated[Any, StoredAs("b0")]
    output_weight: Annotated[Any, StoredAs("w1")]
    output_bias: Annotated[Any, StoredAs("b1")]

    @property
    def candidates(self) -> int:
        """How many of the inputs are candidate corrections."""
        return len(self.output_bias) - 2

    def predict(self, x: Any, series: Any) -> tuple[Any, Any, Any]:
        """Return the median's offset, and the band's reach below and above the median.

        All three are in the standard deviations of the uncorrected estimate.
        """
        hidden = (x @ self.input_weight + self.series_bias[series]).clip(min=0)
        hidden = hidden @ self.hidden_weight
        hidden += self.hidden_bias
        out = hidden.clip(min=0) @ self.output_weight
        out += self.output_bias
        reach = Z_90 * 2 ** out[:, :2].clip(min=_LEAST_LOG_REACH, max=_MOST_LOG_REACH)
        median = (out[:, 2:] * x[:, : self.candidates]).sum(1)
        return median, reach[:, 0], reach[:, 1]


@dataclass(frozen=True)
class CorrectorSamples:
    """Estimates of hidden readings with their true values, to train the corrector on."""

    features: Floats
    series: Ints
    target: Floats
    """The true value's distance from the uncorrected estimate, in its standard deviations."""
    weight: Floats
    """What one standard deviation costs, against the calendar's error in that quantity."""


def fit_corrector(
    samples: Sequence[CorrectorSamples],
    size: NetworkSize,
    series: int,
    seed: int,
    report: Callable[[float], None],
) -> Corrector:
    """Train by the pinball loss at 5, 50 and 95 %, for a city with this many series."""
    count = sum(len(part.target) for part in samples)
    updates = min(size.most_updates, _MOST_PASSES * count // _BATCH)
    with seeded(seed):
        network = _identity(size, series)
        if updates >= _LEAST_UPDATES:
            _train(network, samples, updates, report)
    return Corrector(*(tensor.detach().numpy().copy() for tensor in vars(network).values()))


def _identity(size: NetworkSize, series: int) -> Corrector:
    """Return a new network, whose outputs are zero: it keeps the estimate and its band."""
    import torch

    later_layers = new_layers([_HIDDEN, _HIDDEN, 2 + size.candidates])
    input_weight, _ = new_layers([size.inputs, _HIDDEN]).values()
    series_bias = (torch.randn(series, _HIDDEN) * _EMBEDDING_SD).requires_grad_()
    network = Corrector(input_weight, series_bias, *later_layers.values())
    torch.nn.init.zeros_(network.output_weight)
    torch.nn.init.zeros_(network.output_bias)
    return network


def _train(
    network: Corrector,
    samples: Sequence[CorrectorSamples],
    updates: int,
    report: Callable[[float], None],
) -> None:
    import torch

    def joined(parts: list[Any]) -> "torch.Tensor":
        return torch.from_numpy(np.concatenate(parts)).contiguous()

    x = joined([part.features for part in samples])
    series = joined([part.series for part in samples])
    target = joined([part.target for part in samples])
    weight = joined([part.weight for part in samples])
    parameters = list(vars(network).values())
    optimiser = torch.optim.AdamW(parameters, weight_decay=_TOTAL_DECAY / updates, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _PEAK_RATE, updates, pct_start=_WARM_UP_SHARE, cycle_momentum=False
    )
    for update in range(updates):
        rows = torch.randint(len(x), (_BATCH,))
        batch = x.index_select(0, rows)
        # Samples are mirrored at random, so that the network cannot learn which way these months
        # happened to drift. The band learns from the unmirrored alone, as errors are often skewed.
        sign = torch.randint(2, (_BATCH,)) * 2.0 - 1
        batch[:, : network.candidates + 1] *= sign[:, None]
        median, below, above = network.predict(batch, series[rows])
        error = target[rows] * sign - median
        outside = (-error.detach() - below).clip(min=0) + (error.detach() - above).clip(min=0)
        band_loss = (_TAIL * (below + above) + outside) / (below + above).detach()
        loss = error.abs() * weight[rows] + _BAND_WEIGHT * band_loss * (sign > 0)
        optimiser.zero_grad()
        torch.autograd.backward(loss.mean())
        optimiser.step()
        schedule.step()
        if update % _PROGRESS_UPDATES == 0:
            report(update / updates)
