"""The DMF paper's regressors: ReLU networks, Adam at 0.001, batches of 64, squared error."""

from dataclasses import dataclass

import numpy as np

from thinsense.city.arrays import Bools, Floats
from thinsense.core.model_folder import Arrays
from thinsense.core.networks import forward, new_layers, seeded, to_arrays

TARGETS = ("humidity", "radiation", "temperature", "wind_speed", "traffic", "noise")

# The paper gives sizes but no shapes: a million parameters over ITR's six networks, and 15,000 for UTR.
ITR_HIDDEN = (400, 400)
UTR_HIDDEN = (112, 112)
PATIENCE_UPDATES = 500
_CHECK_UPDATES = 50


@dataclass(frozen=True)
class Training:
    hidden: tuple[int, ...]
    scale_targets: bool = True
    most_updates: int = 50_000
    seed: int = 0


def fit_regressor(x: Floats, y: Floats, validation: Bools, training: Training) -> Arrays:
    """Train on the rows outside `validation` until its loss has not fallen for 500 updates. `y` may have gaps."""
    import torch

    scale = {"x_mean": x[~validation].mean(0), "x_sd": x[~validation].std(0) + 1e-6}
    scale["y_mean"], scale["y_sd"] = np.zeros(y.shape[1]), np.ones(y.shape[1])
    if training.scale_targets:
        scale["y_mean"], scale["y_sd"] = np.nanmean(y[~validation], 0), np.nanstd(y[~validation], 0) + 1e-6
    scale = {name: values.astype(np.float32) for name, values in scale.items()}
    inputs = torch.tensor((x - scale["x_mean"]) / scale["x_sd"], dtype=torch.float32)
    targets = torch.tensor(np.nan_to_num((y - scale["y_mean"]) / scale["y_sd"]), dtype=torch.float32)
    known = torch.tensor(~np.isnan(y))
    used = np.asarray(~np.isnan(y).all(1))
    train, held = (torch.tensor(np.flatnonzero(used & part)) for part in (~validation, validation))

    with seeded(training.seed):
        weights = new_layers([x.shape[1], *training.hidden, y.shape[1]])
        optimiser = torch.optim.Adam(list(weights.values()), 1e-3, fused=True)

        def loss(rows: torch.Tensor) -> torch.Tensor:
            error: torch.Tensor = (forward(weights, inputs[rows]) - targets[rows]) * known[rows]
            return error.square().mean()

        best, best_loss, best_update = to_arrays(weights), np.inf, 0
        batches: list[torch.Tensor] = []
        for update in range(1, training.most_updates + 1):
            batches = batches or list(torch.split(train[torch.randperm(len(train))], 64))
            optimiser.zero_grad()
            torch.autograd.backward(loss(batches.pop()))
            optimiser.step()
            if update % _CHECK_UPDATES == 0:
                with torch.no_grad():
                    held_loss = float(loss(held))
                if held_loss < best_loss:
                    best, best_loss, best_update = to_arrays(weights), held_loss, update
                if update - best_update >= PATIENCE_UPDATES:
                    break
    return {**best, **scale}


def regress(arrays: Arrays, x: Floats) -> Floats:
    scaled = ((x - arrays["x_mean"]) / arrays["x_sd"]).astype(np.float32)
    return np.asarray(forward(arrays, scaled) * arrays["y_sd"] + arrays["y_mean"])
