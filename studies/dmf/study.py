"""The whole study, from data to a folder."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path

import pandas as pd

from thinsense.base.arrays import Bools
from thinsense.base.notes import note_reading
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.city.readers import ReadOptions, files_read, read
from thinsense.city.readers.files import Data
from thinsense.city.times import HOUR_S
from thinsense.dashboards.reports.page import write_page
from thinsense.studies.dmf.bandwidth import bytes_a_day
from thinsense.studies.dmf.dependence import correlations, eigen_angles
from thinsense.studies.dmf.experiments import FULL, QUICK, DmfExperiments, DmfTables
from thinsense.studies.dmf.hours import HourlyReadings
from thinsense.studies.dmf.protocols import protocols
from thinsense.studies.dmf.report import DmfReport
from thinsense.studies.folder import PAGE, checked_folder, make_folder

_TITLE = "Data-driven Modality Fusion, reproduced"


def reproduce_dmf(
    data: Data,
    out: str | Path,
    quick: bool = False,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    on_progress: ProgressCallback = no_progress,
    *,
    force: bool = False,
) -> dict[str, pd.DataFrame]:
    """Reproduce the DMF paper, and write `report.html` and a CSV for each table into `out`.

    `data` is a file, a folder or a DataFrame with pollutants and other quantities, and `options`
    says how to read it. `out` is new, empty or an earlier result of this; with `force` it may be
    any folder. `quick` thins the sweeps and leaves `errors` as it is. `on_progress` is called with
    the task in hand and the share of it that is done.

    The tables are returned by name: `errors`, `series`, `model_sizes`, `top_predictors` and
    `predictor_sets` under both protocols, and `pearson`, `spearman`, `eigen_angles` and
    `city_means` for the last year. `nmae` is a percentage of the quantity's range.
    """
    names = [field.name for field in fields(DmfTables)]
    folder = checked_folder(out, _TITLE, names, files_read(data, options=options), force)
    on_progress("Reading the data", 0)
    recording = read(data, options)
    note_reading(recording.notes, recording.dropped)
    hours = HourlyReadings.of(recording)
    forward, random = protocols(hours)
    make_folder(folder)

    first_s, last_s = hours.times_s[random.period][[0, -1]].tolist()

    @cache
    def cost(quantities: frozenset[str]) -> float:
        return bytes_a_day(recording, quantities, first_s, last_s + HOUR_S)

    detail = QUICK if quick else FULL
    both = [DmfExperiments(protocol, detail, cost, on_progress) for protocol in (forward, random)]
    tables = _tables(both, hours, random.period)

    on_progress("Writing the report", 0)
    all_on_bytes = cost(frozenset([*hours.pollutants, *random.targets]))
    report = DmfReport(tables, forward, random, detail, all_on_bytes, recording.notes)
    by_name = dict(vars(tables))
    write_page(folder / PAGE, _TITLE, report.sections(), subtitle=report.subtitle(), data=by_name)
    return by_name


def _tables(both: Sequence[DmfExperiments], hours: HourlyReadings, last_year: Bools) -> DmfTables:
    def under_both(experiment: Callable[[DmfExperiments], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(map(experiment, both), ignore_index=True)

    return DmfTables(
        errors=under_both(DmfExperiments.errors),
        series=under_both(DmfExperiments.series),
        model_sizes=under_both(DmfExperiments.model_sizes),
        top_predictors=under_both(DmfExperiments.top_predictors),
        predictor_sets=under_both(DmfExperiments.predictor_sets),
        pearson=correlations(hours, last_year, "pearson"),
        spearman=correlations(hours, last_year, "spearman"),
        eigen_angles=eigen_angles(hours, last_year),
        city_means=hours.means[last_year].rename_axis("time").reset_index(),
    )
