"""`congestion train` and `congestion predict`, on files or DataFrames."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from thinsense.base.errors import InputError
from thinsense.base.notes import note, some
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.city.output_tables import FORECASTS, check_table
from thinsense.city.readers import ReadOptions, files_read, write_table
from thinsense.city.recording import Recording
from thinsense.city.sources import ReportSource, Source, recording_of, with_reports
from thinsense.city.times import DAY_S, format_time
from thinsense.city.views import seen_through
from thinsense.models.congestion.interface import (
    CONGESTION_MODELS,
    DEFAULT_METHOD,
    CongestionMethod,
)
from thinsense.models.congestion.model import CongestionModel, MethodChoice, detectors, speeds_only
from thinsense.models.congestion.text import DEFAULT_ENCODER, Encoder, EncoderUnavailable
from thinsense.models.congestion.trials import congestion_trial, forecast_span
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.trials import held_out_start_s
from thinsense.models.storage import CONGESTION, check_destination, model_files

_GAP_ESTIMATOR = "joint"
"""The estimator that a model keeps, for `predict` to fill in silent detectors with."""
_CHECK_ESTIMATOR = "peers"
"""A simpler one does for the held-out check, and trains at once."""


@dataclass(frozen=True)
class CongestionTraining:
    """A trained congestion model, and how well its method did on held-out data."""

    model: CongestionModel
    """The model, trained on all the data."""
    scores: pd.DataFrame
    """By horizon, how a model of the data before `held_out_from` forecast the city after it."""
    held_out_from: str
    """The time at which the held-out data starts."""


def train_congestion(
    speeds: Source,
    reports: ReportSource | None = None,
    *,
    model: MethodChoice = DEFAULT_METHOD,
    encoder: str | None = DEFAULT_ENCODER,
    detectors_shown: str | None = None,
    options: ReadOptions | None = None,
    seed: int = 0,
    output: str | Path | None = None,
    force: bool = False,
    on_progress: ProgressCallback = no_progress,
) -> CongestionTraining:
    """Train a congestion model, and score its method on later data than it has seen.

    Args:
        speeds: A file, a folder or a DataFrame with at least a week of detectors' speeds.
        reports: A table of times, texts and perhaps places, instead of any that `speeds` has.
        model: The method: an installed name such as `outlook`, a `module:Class`, a mapping of
            `type` and settings, or an instance.
        encoder: The text encoder's hub name or folder. With None or `none`, reports are not read.
        detectors_shown: In a fleet of over 500, a selector of the detectors that get forecasts
            of their own.
        options: How to read the data, such as its time zone, stations and road graph.
        seed: The same seed and data give the same model.
        output: A folder in which to save the model. It is checked before any work is done.
        force: Let `output` be a folder that holds something other than a congestion model.
        on_progress: Is told what is being done, and the share of it that is done.

    Returns:
        The `model`, trained on all the data, and the held-out `scores` beside persistence.
    """
    method = CONGESTION_MODELS.create(model, from_user=True)
    if output is not None:
        inputs = files_read(speeds, reports, options=options)
        check_destination(Path(output), CONGESTION, inputs, force)
    on_progress("Reading the data", 0)
    recording = _read_speeds(speeds, reports, options)
    span = recording.start_s, recording.end_s
    split_s = held_out_start_s(recording, *span)
    text_encoder = _load_encoder(encoder, recording, on_progress)
    scores = _held_out_scores(recording, split_s, method, text_encoder, seed, on_progress)

    trained = CongestionModel.fit(
        recording, *span, method, text_encoder, seed, on_progress, detectors_shown
    )
    gap_estimator = Model.fit(recording, *span, _GAP_ESTIMATOR, seed, on_progress)
    trained.common.gap_estimator = gap_estimator.arrays
    if text_encoder and not trained.encoder:
        cause = "the reports did not improve forecasts on later data"
        if not _validates_reports(method):
            cause = f"{method.type} does not use reports"
        note(f"{cause}, so the model reads speeds alone")
    if output is not None:
        trained.save(output, force=force)
    return CongestionTraining(trained, scores, format_time(split_s, recording.layout.timezone))


def predict_congestion(
    model: CongestionModel | str | Path,
    speeds: Source,
    reports: ReportSource | None = None,
    *,
    options: ReadOptions | None = None,
    output: str | Path | None = None,
    force: bool = False,
    on_progress: ProgressCallback = no_progress,
) -> pd.DataFrame:
    """Forecast each area's level from every time in `speeds`, with what was known by that time.

    Args:
        model: A model from `train_congestion`, or its folder.
        speeds: A file, a folder or a DataFrame with the speeds of the model's detectors.
        reports: A table of times, texts and perhaps places, instead of any that `speeds` has.
        options: How to read the data. The time zone is the model's unless one is given.
        output: A CSV or Parquet file to write the table to. It is checked before any work is done.
        force: Let `output` replace a file that is not an earlier table of forecasts.
        on_progress: Is told what is being done, and the share of it that is done.

    Returns:
        A table of `time, horizon_min, area, level, p_low, p_moderate, p_high, p_severe`.
    """
    if output is not None:
        inputs = files_read(speeds, reports, options=options)
        if not isinstance(model, CongestionModel):
            inputs += model_files(Path(model))
        check_table(output, FORECASTS, inputs, force)
    if not isinstance(model, CongestionModel):
        model = CongestionModel.load(model)
    on_progress("Reading the data", 0)
    given = _read_speeds(speeds, reports, options, model.layout.timezone)
    if reports is not None and not model.encoder:
        note("this model reads speeds alone, so the reports change nothing")
    table = _forecast_table(model, given, on_progress)
    if output is not None:
        on_progress("Writing", 0)
        write_table(table, output)
    return table


def _forecast_table(
    model: CongestionModel, given: Recording, on_progress: ProgressCallback
) -> pd.DataFrame:
    """Estimate the silent detectors, and forecast from every slot that the data covers."""
    recording, unknown = seen_through(given, model.layout)
    if unknown:
        note(f"left out, since the model does not know them: {some(unknown)}")
    if not model.common.gap_estimator:
        raise InputError(
            "this model was made for one run; train one with `thinsense congestion train`"
        )
    imputer = Imputer(Model(model.layout, _GAP_ESTIMATOR, model.common.gap_estimator))
    encoder = _load_encoder(model.encoder, recording, on_progress)
    grid = model.layout.grids[0]
    start_s = given.start_s
    end_s = grid.start(grid.slot(given.last_s) + 1)
    tables = []
    for forecasts, _ in forecast_span(model, encoder, imputer, recording, (start_s, end_s)):
        tables.append(model.table(forecasts.times_s, forecasts.probabilities))
        on_progress("Forecasting", (forecasts.times_s[-1] - start_s) / (end_s - start_s))
    return pd.concat(tables, ignore_index=True)


def _held_out_scores(
    recording: Recording,
    split_s: int,
    method: CongestionMethod,
    encoder: Encoder | None,
    seed: int,
    on_progress: ProgressCallback,
) -> pd.DataFrame:
    """Train on the data up to `split_s`, and score the city's forecasts after it."""

    def on_check_progress(task: str, share: float) -> None:
        on_progress(f"{task} (for the check)", share)

    if _validates_reports(method):
        encoder = None
    earlier = recording.start_s, split_s
    model = CongestionModel.fit(recording, *earlier, method, encoder, seed, on_check_progress)
    on_progress("Checking on later data", 0)
    imputer = Imputer(Model.fit(recording, *earlier, _CHECK_ESTIMATOR))
    return congestion_trial(model, encoder, imputer, recording, [(split_s, recording.end_s)])


def _validates_reports(method: CongestionMethod) -> bool:
    """Say whether a method's own training tests that reports help. Methods need not declare it."""
    return bool(getattr(method, "validates_reports", False))


def _read_speeds(
    speeds: Source,
    reports: ReportSource | None,
    options: ReadOptions | None,
    timezone: str | None = None,
) -> Recording:
    recording = recording_of(speeds, options, timezone, expected_quantity="speed")
    if not detectors(recording.layout).any():
        names = some([quantity.name for quantity in recording.layout.quantities])
        raise InputError(
            f"the data has no speeds, only {names}; name the column `speed`, "
            "or give one for each detector"
        )
    if reports is not None:
        recording = with_reports(recording, reports, options)
    return speeds_only(recording)


def _load_encoder(
    name: str | None, recording: Recording, on_progress: ProgressCallback
) -> Encoder | None:
    """Return the encoder, or None if there is none, it cannot be had, or there are no reports."""
    if name is None or name == "none":
        return None
    if recording.reports(recording.start_s - DAY_S, recording.end_s).empty:
        return None
    on_progress("Loading the text encoder", 0)
    try:
        return Encoder(name)
    except EncoderUnavailable as error:
        note(f"{error}; congestion is forecast from sensors alone")
        return None
