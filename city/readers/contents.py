"""Sorts the sheets of a file or folder into readings, stations, roads and reports."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from thinsense.base.errors import InputError
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.day_rows import unstack_times
from thinsense.city.readers.files import Data, data_name, sheets
from thinsense.city.readers.given_columns import (
    GivenColumns,
    check_names_were_used,
    with_given_columns,
)
from thinsense.city.readers.numbers import is_number
from thinsense.city.readers.publisher import Content, Edition
from thinsense.city.readers.publisher_lookup import PublisherLookup, RecognisedSheet
from thinsense.city.readers.reports import holds_reports
from thinsense.city.readers.roads import roads_of
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.sheet_readings import SheetReadings
from thinsense.city.readers.station_columns import stations_of
from thinsense.city.readers.stations import published_stations
from thinsense.city.readers.table_columns import has_values, holds_quantities
from thinsense.city.readers.tables import missing_column, table_readings
from thinsense.city.readers.time_columns import TimeColumns

_SAMPLED_COLUMNS = 20
_IN_CONTAINER = re.compile(r"(?i)\.(?:zip|xls[xm])/")


@dataclass
class DataContents:
    """What the sheets of one file, folder or DataFrame hold."""

    readings: list[SheetReadings] = field(default_factory=list)
    stations: list[pd.DataFrame] = field(default_factory=list)
    roads: list[pd.DataFrame] = field(default_factory=list)
    reports: list[Sheet | RecognisedSheet] = field(default_factory=list)
    """Still unread, since their times follow the clock of the readings."""
    passed_over: list[str] = field(default_factory=list)
    """The names of the files and sheets that hold none of these."""
    has_skipped: bool = False
    """Whether a sheet was left unread because it lies outside the times that were asked for."""
    refusal: InputError | None = None
    """Why a sheet of numbers was passed over. Beside readings, it only describes them."""

    @classmethod
    def of(cls, data: Data, context: ReadContext) -> "DataContents":
        """Read each sheet by its publisher, or as a user's own table if it has none."""
        contents = cls()
        name = data_name(data)
        if not isinstance(data, pd.DataFrame):
            path = Path(data).expanduser()
            context.has_several_files = path.is_dir() or path.suffix.lower() == ".zip"
            if _is_run(path):
                contents.stations += _run_stations(path)
                data = path / "readings"
        publishers = PublisherLookup(context.options)
        editions: dict[Edition, list[RecognisedSheet | DataContents]] = defaultdict(list)
        for sheet in sheets(data, contents.passed_over):
            recognised = publishers.recognise(sheet)
            if recognised is None:
                contents._add_table(sheet, context)
            elif (edition := recognised.match.edition) is None:
                contents._add_published(recognised, context)
            elif edition.is_large:
                already_read = cls()
                already_read._add_published(recognised, context)
                editions[edition].append(already_read)
            else:
                editions[edition].append(recognised)
        publishers.check_chosen_was_used(name)

        for edition in _best_editions(list(editions), context):
            for one in editions[edition]:
                if isinstance(one, RecognisedSheet):
                    contents._add_published(one, context)
                else:
                    contents.readings += one.readings
                    contents.has_skipped |= one.has_skipped
        if contents.refusal and not (contents.readings or contents.has_skipped):
            raise contents.refusal
        if not contents.has_skipped:
            check_names_were_used(name, context)
        return contents

    def _add_published(self, recognised: RecognisedSheet, context: ReadContext) -> None:
        sheet, match = recognised.sheet, recognised.match
        if match.content is Content.STATIONS:
            self.stations.append(published_stations(recognised, context))
        elif match.content is Content.REPORTS and sheet.rows:
            self.reports.append(recognised)
        elif match.content is not Content.READINGS:
            self.passed_over.append(sheet.name)
        elif context.skips(match.span_s or sheet.span_s):
            self.has_skipped = True
        else:
            context.note(f"read in the layout of the publisher {recognised.publisher.type}")
            readings = _published_readings(recognised, context)
            if marks := context.options.time_marks:
                readings = replace(readings, marks_end=marks == "end")
            self.readings.append(readings)

    def _add_table(self, sheet: Sheet, context: ReadContext) -> None:
        if context.skips(sheet.span_s) and holds_quantities(sheet):
            self.has_skipped = True
            return
        by_time = unstack_times(sheet)
        has_day_rows = by_time is not sheet
        sheet, given = with_given_columns(by_time, context)
        if has_day_rows and not given.values:  # any other number is about the whole day
            values = [n for n, name in enumerate(sheet.header) if name == "value"]
            given = replace(given, values=values)
        is_our_forecast = sheet.has("horizonmin", "level")
        if is_our_forecast or not sheet.rows:
            self.passed_over.append(sheet.name)
            return
        time = TimeColumns.of(sheet, given.time)
        is_given = bool(given.values or given.renamed)
        if time is None or (not is_given and _lists_stations(sheet, given)):
            self._add_timeless(sheet, given)
        elif not is_given and holds_reports(sheet):
            self.reports.append(sheet)
        elif has_values(sheet, time, given):
            self.readings.append(table_readings(sheet, given, context))
        elif holds_quantities(sheet):
            raise sheet.error(
                "has no numbers under its header; check the separator and the columns' order"
            )
        else:
            self.passed_over.append(sheet.name)

    def _add_timeless(self, sheet: Sheet, given: GivenColumns) -> None:
        if (roads := roads_of(sheet)) is not None:
            self.roads.append(roads)
        elif (
            sheet.find_role("value") is None
            and (stations := stations_of(sheet, given.station)) is not None
        ):
            self.stations.append(stations)
        elif _is_adjacency_matrix(sheet):
            self.passed_over.append(sheet.name)
        else:
            if holds_quantities(sheet) or (len(sheet.header) > 1 and _is_mostly_numbers(sheet)):
                # What a publisher packs beside its readings, and has no times, describes them.
                if not _IN_CONTAINER.search(sheet.name):
                    raise missing_column(sheet, given)
                self.refusal = self.refusal or missing_column(sheet, given)
            self.passed_over.append(sheet.name)


def _published_readings(recognised: RecognisedSheet, context: ReadContext) -> SheetReadings:
    """Return a publisher's readings. A table that it gives is read like a user's own."""
    region = recognised.match.region
    content = recognised.read(context)
    if isinstance(content, pd.DataFrame):
        sheet = recognised.sheet_of(content)
        if sheet.rows and TimeColumns.of(sheet) is None:
            raise sheet.error("has no times; it must give time, station, quantity, value")
        readings = table_readings(sheet, GivenColumns(), context, region)
        return replace(readings, name=recognised.sheet.name)
    return replace(content, region=content.region or region)


def _best_editions(editions: list[Edition], context: ReadContext) -> list[Edition]:
    """Return the best edition of each subject, and note each one that is left out."""
    best = []
    for edition in sorted(editions, key=lambda edition: -edition.rank):
        ranks = [other.rank for other in editions if other.subject == edition.subject]
        if edition.rank == min(ranks):
            best.append(edition)
        elif edition.left_out_note:
            context.note(edition.left_out_note)
    return best


def _is_run(folder: Path) -> bool:
    """Say whether a folder is the output of a run, by a table of estimates in its `readings`."""
    files = (folder / "readings").glob("*.parquet")
    # A file that the core wrote tells best, so one of those is preferred to any other.
    file = max(files, key=lambda file: file.match("part-*Z.parquet"), default=None)
    if file is None:
        return False
    return all(sheet.has("source", "low", "high") for sheet in sheets(file, []))


def _run_stations(folder: Path) -> list[pd.DataFrame]:
    tables = (stations_of(sheet) for path in folder.glob("nodes.*") for sheet in sheets(path, []))
    return [table for table in tables if table is not None]


def _lists_stations(sheet: Sheet, given: GivenColumns) -> bool:
    """Say whether a sheet with dates, such as those of installation, names each station once."""
    station = next(iter(given.station), sheet.find_role("station"))
    if station is None or sheet.find_role("latitude") is None or holds_quantities(sheet):
        return False
    if sheet.find_role("text") is not None:
        return False
    _, ids = sheet.factorize(station)
    return len(ids) == sheet.rows


def _is_adjacency_matrix(sheet: Sheet) -> bool:
    width = len(sheet.header)
    is_square = width > 3 and abs(sheet.rows - width) <= 1
    return is_square and all(is_number(name) for name in sheet.header if name)


def _is_mostly_numbers(sheet: Sheet) -> bool:
    columns = range(min(len(sheet.header), _SAMPLED_COLUMNS))
    cells = [cell for column in columns for cell in sheet.sample(column)]
    return bool(cells) and 2 * sum(map(is_number, cells)) >= len(cells)
