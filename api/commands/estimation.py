"""`train` and `fill`, on files or DataFrames."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from thinsense.base.arrays import Ints
from thinsense.base.errors import InputError
from thinsense.base.notes import note, some
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.city.layout import Layout
from thinsense.city.output_tables import FILLED, check_table
from thinsense.city.readers import ReadOptions, files_read, write_table
from thinsense.city.recording import Recording
from thinsense.city.sources import Source, recording_of
from thinsense.city.times import format_time
from thinsense.city.views import seen_through, subset
from thinsense.models.estimation.checks import OUTAGES, Checker
from thinsense.models.estimation.distrust import Distrust
from thinsense.models.estimation.estimates import Estimates
from thinsense.models.estimation.estimator import DEFAULT_ESTIMATOR, ESTIMATORS, EstimatorChoice
from thinsense.models.estimation.exceedances import Exceedances
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.table import chances, estimates_table, means
from thinsense.models.estimation.trials import held_out_start_s, play
from thinsense.models.storage import ESTIMATION, check_destination, model_files

_MOST_NAMED = 5
"""The note about distrusted sensors names this many."""


@dataclass(frozen=True)
class Training:
    """What `train` returns: the model, and how well its estimator did on held-out data."""

    model: Model
    """The model, trained on all the data."""
    checks: pd.DataFrame
    """By check and quantity: `unit, readings, mae, coverage, rival, rival_mae`, and more.

    The checks are `short gaps`, `outages` and `closures`, of a model trained on the data before
    `held_out_from`. `coverage` is the share of true values in the 90 % band. `rival` names the
    simple method with the least MAE, and each of them also has a column, such as `peers_mae`.
    """
    unchecked: list[str]
    """The channels that lack readings before `held_out_from`, or after it, so no check has them."""
    exceedances: pd.DataFrame
    """For NO2 and PM10: how many hidden means were over the EU's limit, and were caught."""
    held_out_from: str
    """The local time at which the held-out data starts."""

    @property
    def scores(self) -> pd.DataFrame:
        """In outages, by quantity: `unit, readings, mae, peers_mae, calendar_mae, coverage`."""
        outages = self.checks[self.checks.index.get_level_values("check") == OUTAGES]
        columns = ["unit", "readings", "mae", "peers_mae", "calendar_mae", "coverage"]
        return outages.droplevel("check")[columns]


def train(
    data: Source,
    model: EstimatorChoice = DEFAULT_ESTIMATOR,
    *,
    options: ReadOptions | None = None,
    seed: int = 0,
    output: str | Path | None = None,
    force: bool = False,
    on_progress: ProgressCallback = no_progress,
) -> Training:
    """Train a model on readings, and say how well it does on later ones than it saw.

    `data` is a file, a folder or a DataFrame with at least a week of readings, and `options` says
    how to read it. `model` is the estimator: a name such as `joint`, `module:Class`, a mapping of
    `type` and settings, or an instance. The same `seed` gives the same model.

    With `output`, the model is also saved in that folder, which needs `force` if it holds anything
    but a model. `on_progress` is called with the task in hand and the share of it that is done.
    """
    estimator = ESTIMATORS.create(model, from_user=True)
    if output is not None:
        check_destination(Path(output), ESTIMATION, files_read(data, options=options), force)
    on_progress("Reading the data", 0)
    recording = recording_of(data, options)
    layout, after_s, until_s = recording.layout, recording.start_s, recording.end_s
    split_s = held_out_start_s(recording, after_s, until_s)

    def on_check_progress(task: str, share: float) -> None:
        on_progress(f"{task} (for the check)", share)

    earlier = Model.fit(recording, after_s, split_s, estimator, seed, on_check_progress)
    checker = Checker(earlier, recording, (after_s, split_s), (split_s, until_s))
    limits = Exceedances(layout)
    checks = checker.standard_checks(seed, limits, on_progress)
    whole = Model.fit(recording, after_s, until_s, estimator, seed, on_progress)
    if output is not None:
        whole.save(output, force=force)
    left_out = layout.channels[~checker.checkable]
    unchecked = [f"{channel.quantity} at {channel.station}" for channel in left_out.itertuples()]
    return Training(whole, checks, unchecked, limits.table(), format_time(split_s, layout.timezone))


def fill(
    model: Model | str | Path,
    data: Source,
    *,
    causal: bool = False,
    mean: bool = False,
    over: Mapping[str, float] | None = None,
    options: ReadOptions | None = None,
    output: str | Path | None = None,
    force: bool = False,
    on_progress: ProgressCallback = no_progress,
) -> pd.DataFrame:
    """Return the readings in `data`, with an estimate for each one that is missing.

    `model` is a trained model or its folder. `data` is a file, a folder or a DataFrame, and
    `options` says how to read it. The table has every channel that the model knows, at each of its
    own times from the first to the last in `data`. Its columns are `time, station, quantity,
    value, source, low, high, reading`. Where a reading is distrusted, `value` is its estimate and
    `reading` is what the sensor sent.

    An estimate uses the readings on both sides of its gap. With `causal` it uses no later ones, as
    in a live core. It is a median, so `mean` adds a column `mean`, which is the one to add up.
    `over` gives a level for some quantities, and adds `chance_over`: the chance of passing it.

    With `output`, the table is also written to that file, which needs `force` if it exists and is
    not such a table. `on_progress` is called with the task in hand and the share that is done.
    """
    if output is not None:
        stored = [] if isinstance(model, Model) else model_files(Path(model))
        check_table(Path(output), FILLED, [*files_read(data, options=options), *stored], force)
    on_progress("Reading the data", 0)
    model = model if isinstance(model, Model) else Model.load(model)
    _check_levels(over or {}, model.layout)
    if not (causal or model.trained.reads_ahead):
        note(f"later readings are not used: {_why_only_causal(model)}")
    quantities = model.layout.quantities
    only_quantity = quantities[0].name if len(quantities) == 1 else None
    given = recording_of(data, options, model.layout.timezone, only_quantity)
    known, unknown = seen_through(given, model.layout)
    filled, distrust = _estimated(model, known, given.start_s, given.last_s, causal, on_progress)
    table = estimates_table(model.layout, filled)
    if mean:
        table["mean"] = means(model, filled)
    if unknown:
        note(f"the model does not know these, so they pass through unchanged: {some(unknown)}")
        table = _with_unknown_channels(table, given, model.layout)
    _note_distrusted(distrust.table())
    by_time = np.argsort(table["time"].to_numpy("datetime64[s]"), kind="stable")
    table = table.iloc[by_time].reset_index(drop=True)
    if over:
        table["chance_over"] = chances(table, over)
    if output is not None:
        write_table(table, Path(output))
    return table


def _check_levels(levels: Mapping[str, float], layout: Layout) -> None:
    names = [quantity.name for quantity in layout.quantities if not quantity.circular]
    for name, level in levels.items():
        if name not in names:
            raise InputError(f"a level cannot be set for {name!r}; choose from {some(names, 30)}")
        if not isinstance(level, Real) or not np.isfinite(level):
            raise InputError(f"the level for {name} is {level!r}; give a number")


def _why_only_causal(model: Model) -> str:
    if model.has_covariances:
        return "this model was not trained to use them; run `train` again"
    return f"the estimator {model.method} cannot use them"


def _estimated(
    model: Model,
    recording: Recording,
    first_s: int,
    last_s: int,
    causal: bool,
    on_progress: ProgressCallback,
) -> tuple[list[tuple[int, Ints, Estimates]], Distrust]:
    """Return the estimates of the slots that start from `first_s` to `last_s`, and their flags."""
    layout = model.layout
    until_s = max(grid.start(grid.slot(last_s) + 1) for grid in layout.grids)
    filled, distrust = [], Distrust(layout)

    def on_window(end_s: int) -> None:
        on_progress("Filling", (end_s - first_s) / (until_s - first_s))

    windows = play(Imputer(model), recording, [(first_s, until_s)], None, causal, on_window)
    for frame, timeline, estimates in windows:
        distrust.add(frame.group, timeline.starts_s, estimates.flags)
        wanted = (first_s <= timeline.starts_s) & (timeline.starts_s <= last_s)
        filled.append((frame.group, timeline.starts_s[wanted], estimates.rows(wanted)))
    return filled, distrust


def _with_unknown_channels(table: pd.DataFrame, given: Recording, layout: Layout) -> pd.DataFrame:
    """Add the readings of the channels that `layout` lacks, as measured."""
    channels = given.layout.channels
    is_unknown = layout.find(channels["station"], channels["quantity"]) < 0
    passed = subset(given, is_unknown).table().assign(source="measured")
    passed["time"] = passed["time"].dt.tz_convert(layout.timezone)
    if "mean" in table:
        passed["mean"] = passed["value"]
    types = {"station": "category", "quantity": "category", "source": table["source"].dtype}
    return pd.concat([table, passed]).astype(types)


def _note_distrusted(periods: pd.DataFrame) -> None:
    latest = periods.iloc[::-1].drop_duplicates(["station", "quantity"])
    names = [
        f"{period.quantity} at {period.station} ({period.fault}, {period.time:%Y-%m-%d})"
        for period in latest.itertuples()
    ]
    if names:
        note(
            "these sensors were at times distrusted, so `value` is an estimate and `reading` "
            f"their own: {some(names, _MOST_NAMED)}"
        )
