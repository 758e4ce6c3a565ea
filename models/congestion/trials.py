"""Runs both models over a recording: silent detectors are estimated, then congestion forecast."""

from collections.abc import Iterator, Sequence

import pandas as pd

from thinsense.base.arrays import Floats
from thinsense.city.recording import Recording
from thinsense.models.congestion.model import CongestionModel, Forecaster, Forecasts
from thinsense.models.congestion.reports import report_rows
from thinsense.models.congestion.scoring import CongestionScores
from thinsense.models.congestion.text import Encoder
from thinsense.models.estimation.hiding import Hiding
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.trials import Span, play

_WINDOW_CASES = 50_000
"""Slots times modelled detectors in one window, which bounds the memory that a forecast takes."""


def forecast_span(
    model: CongestionModel,
    encoder: Encoder | None,
    imputer: Imputer,
    recording: Recording,
    span: Span,
    hide: Hiding | None = None,
) -> Iterator[tuple[Forecasts, Floats]]:
    """Yield forecasts and the true speeds, a window at a time.

    The recording has the imputer's channels. `hide` marks the readings that neither model sees.
    """
    group, columns = model.find(recording.layout)
    window_slots = max(_WINDOW_CASES // len(model.geography.modelled), 1)
    after_s, until_s = span
    forecaster = Forecaster(model, encoder)
    reports = recording.reports(after_s - model.predictor.report_window_s - 1, until_s)
    forecaster.add_reports(report_rows(reports))
    for frame, _, estimates in play(imputer, recording, [span], hide):
        if frame.group != group:
            continue
        speeds = estimates.for_forecasts[:, columns]
        for first in range(0, len(speeds), window_slots):
            rows = slice(first, first + window_slots)
            yield forecaster.advance(frame.slots[rows], speeds[rows]), frame.values[rows, columns]


def congestion_trial(
    model: CongestionModel,
    encoder: Encoder | None,
    imputer: Imputer,
    recording: Recording,
    spans: Sequence[Span],
    hide: Hiding | None = None,
) -> pd.DataFrame:
    """Return the scores of the city's forecasts over these spans by horizon, as a run's summary."""
    scores = CongestionScores(model)
    for span in spans:
        scores.interrupt()
        for forecasts, truth in forecast_span(model, encoder, imputer, recording, span, hide):
            scores.add(forecasts, truth)
    return pd.DataFrame.from_dict(scores.summary(), orient="index").rename_axis("horizon")
