"""Measures the error of a choice of sensors, on days that the choice did not see."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools
from thinsense.base.progress import ProgressCallback
from thinsense.city.layout import Layout
from thinsense.city.recording import Recording
from thinsense.city.times import DAY_S
from thinsense.models.congestion.interface import DEFAULT_METHOD
from thinsense.models.congestion.model import CongestionModel
from thinsense.models.congestion.trials import congestion_trial
from thinsense.models.estimation.hiding import retired
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.relative_error import relative_error
from thinsense.models.estimation.scoring import ErrorScores, ErrorSums
from thinsense.models.estimation.trials import Span, by_quantity, trial
from thinsense.planning.selection import ChannelRanker

# Every choice on a frontier gets a trial, so these limits bound the time that a plan takes.
_MOST_SAMPLED_SLOTS = 600
_MOST_SAMPLED_VALUES = 1_500_000
_LEAST_SAMPLED_DAYS = 3
_MOST_LOSSES_TRIED = 15


class PlanEvaluator:
    """Scores choices on days spread over a span, as if the other sensors had long been off."""

    def __init__(
        self, model: Model, recording: Recording, span: Span, ranker: ChannelRanker
    ) -> None:
        self._model = model
        self._recording = recording
        self._ranker = ranker
        self._spans = _sampled_days(recording.layout, span)
        self._scored: dict[bytes, ErrorScores] = {}

    def errors(self, kept: Bools) -> pd.DataFrame:
        """Return each quantity's errors over its estimated readings alone."""
        return by_quantity(self._trial(kept))

    def errors_after_a_loss(self, kept: Bools) -> pd.DataFrame:
        """Return each quantity's errors after the loss of the station that harms it most.

        In a large plan, only the stations that are likeliest to matter are tried.
        """
        station_of = self._recording.layout.station_of
        losses = self._ranker.most_needed(kept, _MOST_LOSSES_TRIED)
        choices = [kept, *(kept & (station_of != station) for station in losses)]
        errors = pd.concat([self.errors(choice) for choice in choices])
        return errors.sort_values("mae").groupby(level=0).last()

    def relative_error(self, kept: Bools, quantities: Collection[str] = ()) -> float:
        """Return the headline error, over the named quantities or else over all."""
        mae, calendar_mae = ErrorSums(*self._trial(kept).sums).maes
        if quantities:
            is_named = [quantity.name in quantities for quantity in self._model.layout.quantities]
            mae = np.where(is_named, mae, np.nan)
        return relative_error(mae, calendar_mae, self._model)

    def congestion_scores(
        self, choices: list[Bools], history: Span, seed: int, on_progress: ProgressCallback
    ) -> pd.DataFrame:
        """Return each choice's macro-F1 for the city at the middle horizon, and persistence's.

        That is 30 minutes ahead, or as near to it as the detectors' period allows.
        The forecaster is trained on `history`, from speeds alone.
        """
        recording = self._recording
        forecaster = CongestionModel.fit(
            recording, *history, DEFAULT_METHOD, None, seed, on_progress
        )
        rows = []
        for number, kept in enumerate(choices):
            on_progress("Measuring congestion forecasts", number / len(choices))
            hidden = retired(recording.layout, kept)
            by_horizon = congestion_trial(
                forecaster, None, self._new_imputer(), recording, self._spans, hidden
            )
            middle_horizon = by_horizon.iloc[len(by_horizon) // 2]
            rows.append(middle_horizon[["macro_f1", "persistence_macro_f1"]].tolist())
        return pd.DataFrame(rows, columns=["congestion_f1", "persistence_f1"])

    def _trial(self, kept: Bools) -> ErrorScores:
        key = kept.tobytes()
        if key not in self._scored:
            hidden = retired(self._recording.layout, kept)
            self._scored[key] = trial(self._new_imputer(), self._recording, self._spans, hidden)
        return self._scored[key]

    def _new_imputer(self) -> Imputer:
        """Return an imputer that remembers nothing of the sensors that are now off."""
        return Imputer(self._model, cold_start=True)


def _sampled_days(layout: Layout, span: Span) -> list[Span]:
    """Return the whole of a short span, and evenly spaced days of a long one."""
    after_s, until_s = span
    values_a_day = sum(group.size * DAY_S / group.grid.period_s for group in layout.groups)
    shortest_period_s = layout.grids[0].period_s
    days_by_slots = _MOST_SAMPLED_SLOTS * shortest_period_s / DAY_S
    days_by_values = _MOST_SAMPLED_VALUES / values_a_day
    days = int(max(min(days_by_slots, days_by_values), _LEAST_SAMPLED_DAYS))
    if days * DAY_S >= until_s - after_s:
        return [span]
    starts_s = np.linspace(after_s, until_s - DAY_S, days).astype(np.int64).tolist()
    return [(start_s, start_s + DAY_S) for start_s in starts_s]
