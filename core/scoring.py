"""Scores against the reference: estimates beside the calendar, and forecasts beside persistence."""

from typing import Any

import numpy as np

from thinsense.city.arrays import Floats
from thinsense.city.layout import Layout
from thinsense.core.congestion.levels import confusion, macro_scores
from thinsense.core.congestion.model import CongestionModel, Forecasts
from thinsense.core.dmf.model import Estimates
from thinsense.core.model_folder import Arrays


def absolute_error(estimate: Floats, truth: Floats, circular: Any) -> Floats:
    error = np.abs(estimate - truth)
    return np.where(circular, np.minimum(error, 360 - error), error)


class ErrorScores:
    """Running sums for each quantity, over the estimated readings whose true value is known."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._circular = layout.per_channel("circular")
        count = len(layout.quantities)
        self.state: Arrays = {
            "sums": np.zeros((4, count)),
            "low": np.full(count, np.inf),
            "high": np.full(count, -np.inf),
        }

    @property
    def sums(self) -> Floats:
        """Rows: readings, absolute error, the calendar's absolute error, and readings within their band."""
        return self.state["sums"]

    def add(self, group: int, estimates: Estimates, truth: Floats) -> None:
        scored = np.flatnonzero(~np.isnan(truth) & ~np.isnan(estimates.low))
        channel = scored % truth.shape[1] + self._layout.groups[group].channels.start
        quantity, circular = self._layout.quantity_of[channel], self._circular[channel]
        true, value, calendar, low, high = (
            part.take(scored) for part in (truth, estimates.value, estimates.calendar, estimates.low, estimates.high)
        )
        rows = (
            None,
            absolute_error(value, true, circular),
            absolute_error(calendar, true, circular),
            (low <= true) & (true <= high),
        )
        self.state["sums"] = self.sums + [np.bincount(quantity, row, len(self._layout.quantities)) for row in rows]
        np.minimum.at(self.state["low"], quantity, true.astype(np.float64))
        np.maximum.at(self.state["high"], quantity, true.astype(np.float64))

    def summary(self) -> dict[str, dict[str, Any]]:
        """`nmae` is the MAE as a share of the range of the true values that were scored."""
        units = self._layout.channels.drop_duplicates("quantity")["unit"]
        span = self.state["high"] - self.state["low"]
        return {
            quantity.name: {
                "mae": error / count,
                "nmae": error / count / extent if extent > 0 else None,
                "calendar_mae": calendar / count,
                "coverage": covered / count,
                "readings": int(count),
                "unit": unit,
            }
            for quantity, unit, extent, (count, error, calendar, covered) in zip(
                self._layout.quantities, units, span.tolist(), self.sums.T.tolist(), strict=True
            )
            if count
        }


class CongestionScores:
    """Confusion matrices of the city's level at each horizon, for the model and for "the same as now"."""

    def __init__(self, model: CongestionModel) -> None:
        self._model = model
        horizons = len(model.horizons_s)
        self.state: Arrays = {"matrices": np.zeros((horizons, 2, 4, 4), int), "said": np.zeros((0, horizons, 2), int)}

    def interrupt(self) -> None:
        """The next slot does not follow the last."""
        self.state["said"] = self.state["said"][:0]

    def add(self, forecasts: Forecasts, true_speeds: Floats) -> None:
        truth = self._model.levels(self._model.held(self.state, true_speeds))[:, 0]
        levels = forecasts.probabilities[:, :, 0].argmax(2)
        new = np.stack([levels, np.broadcast_to(forecasts.level_now[:, :1], levels.shape)], 2)
        said = np.concatenate([self.state["said"], new])
        for n, slots in enumerate(self._model.engine.horizons):
            made = np.arange(len(said) - len(new), len(said)) - slots
            for method in range(2):
                self.state["matrices"][n, method] += confusion(truth[made >= 0], said[made[made >= 0], n, method])
        self.state["said"] = said[-max(self._model.engine.horizons) :]

    def summary(self) -> dict[str, dict[str, Any]]:
        return {
            f"{horizon_s // 60}min": {
                "macro_f1": macro_scores(model)["macro_f1"],
                "persistence_macro_f1": macro_scores(persistence)["macro_f1"],
                "accuracy": macro_scores(model)["accuracy"],
                "forecasts": int(model.sum()),
            }
            for horizon_s, (model, persistence) in zip(self._model.horizons_s, self.state["matrices"], strict=True)
            if model.any()
        }
