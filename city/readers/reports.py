"""Reads reports: texts, each with the time at which it became known."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from thinsense.base.errors import InputError
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.files import Data, data_name, sheets
from thinsense.city.readers.names import is_label
from thinsense.city.readers.numbers import BLANKS, is_number
from thinsense.city.readers.options import ReadOptions
from thinsense.city.readers.publisher import Content, Region
from thinsense.city.readers.publisher_lookup import PublisherLookup, RecognisedSheet
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.station_columns import coordinates
from thinsense.city.readers.table_columns import has_values, holds_quantities
from thinsense.city.readers.time_columns import TimeColumns
from thinsense.city.readers.timestamps import Timestamps, utc_times
from thinsense.city.recording import REPORT_COLUMNS, no_reports
from thinsense.city.times import DAY_S

MAX_TEXT_CHARACTERS = 2000

_KNOWN_AT = (
    *("knownat", "known", "reportedat", "reported", "reporttime", "receivedat", "received"),
    *("createddate", "createdat", "created", "publishedat", "published"),
)
"""Columns that say when a report became known, and not when its event happened."""
_AIRPORT = re.compile(r"K[A-Z]{3}")
_DATE_ONLY_SHARE = 0.2
"""Databases write a bare date as midnight. That shows where over this share of times are so."""


@dataclass(frozen=True)
class Reports:
    """The reports of some files, with what was dropped and assumed in reading them."""

    table: pd.DataFrame
    """`time_s` (when a report became known), `text`, `latitude` and `longitude`, oldest first."""
    dropped: Counter[str]
    """How many rows were left out, by cause."""
    notes: tuple[str, ...]
    """What was assumed."""
    timezone: str
    """The zone in which the times were read."""


def read_reports(
    data: Data,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    *,
    default_timezone: str | None = None,
    known_after_s: int | None = None,
) -> Reports:
    """Return the reports in a file, a folder or a DataFrame.

    `default_timezone` counts only where neither the options nor the publisher gives a zone.
    `known_after_s` is the delay from a row's time until the report is known. By default it is
    15 minutes for collisions, and none for the rest.
    """
    if known_after_s is not None and known_after_s < 0:
        raise InputError("a report cannot be known before its time; give a delay of zero or more")
    context = ReadContext(options, default_timezone, known_after_s=known_after_s)
    publishers = PublisherLookup(options)
    every_sheet = list(sheets(data, []))
    chosen: list[Sheet | RecognisedSheet] = []
    for sheet in every_sheet:
        recognised = publishers.recognise(sheet)
        if recognised is None:
            if holds_reports(sheet, is_asked_for=len(every_sheet) == 1):
                chosen.append(sheet)
        elif recognised.match.content is Content.REPORTS:
            chosen.append(recognised)
    if not chosen:
        raise InputError(
            f"{data_name(data)} holds no reports; give a table with a time column and a text column"
        )
    table = merged_reports(chosen, context)
    return Reports(table, context.dropped, tuple(context.notes), context.reports_timezone or "UTC")


def merged_reports(
    sources: Sequence[Sheet | RecognisedSheet], context: ReadContext
) -> pd.DataFrame:
    """Read sheets of reports into one table, oldest first."""
    tables = [no_reports()]
    for source in sources:
        if isinstance(source, Sheet):
            tables.append(reports_of(source, context))
        elif source.sheet.rows:
            tables.append(_published_reports(source, context))
    return pd.concat(tables).sort_values(["time_s", "text"], ignore_index=True)


def _published_reports(recognised: RecognisedSheet, context: ReadContext) -> pd.DataFrame:
    table = recognised.table(context)
    if "time_s" in table:
        with recognised.naming_failures():
            return table.reindex(columns=list(REPORT_COLUMNS)).astype(REPORT_COLUMNS)
    sheet = recognised.sheet_of(table)
    sheet.column("text")  # raises if there is none
    return reports_of(sheet, context, recognised.match.region)


def holds_reports(sheet: Sheet, is_asked_for: bool = False) -> bool:
    """Say whether a user's table holds reports. If it was given as such, any words will do."""
    text = sheet.find_role("text")
    if not sheet.rows:
        return text is not None
    if holds_quantities(sheet) and not is_asked_for:
        return False
    time = TimeColumns.of(sheet)
    if time is None:
        return False
    if text is not None:
        # Readings may have remarks too, but those are mostly empty or have a station beside them.
        has_station = sheet.find_role("station") is not None
        is_mostly_text = not has_station and (read_texts(sheet, text) != "").mean() > 0.5
        return is_asked_for or is_mostly_text or not has_values(sheet, time)
    if not is_asked_for and has_values(sheet, time):
        return False
    return bool(_text_columns(sheet, time))


def reports_of(sheet: Sheet, context: ReadContext, region: Region | None = None) -> pd.DataFrame:
    """Return the reports of a table with a time and a text, or with words for the weather."""
    if not sheet.rows:
        return no_reports()
    time = report_time_columns(sheet)
    times = with_bare_dates(time.read(sheet, context))
    delay_s = context.known_after_s or 0
    named = sheet.find_role("text")
    columns = _text_columns(sheet, time) if named is None else [named]

    airports = [n for n in sorted(columns) if _AIRPORT.fullmatch(sheet.header[n].upper())]
    if airports or sheet.keys[columns[0]] in ("weather", "conditions"):
        changes = [
            _weather_changes(sheet, column, times, context, region, delay_s)
            for column in airports or columns[:1]
        ]
        return pd.concat(changes).drop_duplicates()
    if len(columns) > 1:
        name = sheet.header[columns[0]]
        context.note(f"the text of {sheet.name} is its column {name!r}; name another 'text'")
    return report_table(sheet, times, read_texts(sheet, columns[0]), context, region, delay_s)


def report_time_columns(sheet: Sheet) -> TimeColumns:
    """Return the time columns, with any that says when a report became known as the main one."""
    time = TimeColumns.of(sheet)
    if time is None:
        raise sheet.error("has no column of times; add the time at which each report became known")
    known_at = sheet.find(*_KNOWN_AT)
    return replace(time, main=known_at) if known_at in time.every else time


def with_bare_dates(times: Timestamps, always: bool = False) -> Timestamps:
    """Take midnight to be only a date: `always`, or if too many times are midnight for chance."""
    midnight = times.clock_s % DAY_S == 0
    if always or (midnight.sum() > 2 and midnight.mean() > _DATE_ONLY_SHARE):
        return replace(times, date_only=times.date_only | midnight)
    return times


def read_texts(sheet: Sheet, column: int) -> pd.Series:
    """Return a column's texts, each on one line, with "" for `N/A` and the like."""
    position, distinct = sheet.factorize(column)
    one_line = pd.Series([" ".join(text.split()) for text in distinct], dtype="str")
    texts = one_line[position].reset_index(drop=True)
    return texts.mask(texts.str.lower().isin(BLANKS), "")


def report_table(
    sheet: Sheet,
    times: Timestamps,
    text: pd.Series,
    context: ReadContext,
    region: Region | None,
    delay_s: int,
) -> pd.DataFrame:
    """Return the rows that have a text and a time of day as reports, and count the others."""
    timed = times.without(times.date_only)
    time_s = utc_times(sheet, timed, context, region)
    zone = context.timezone(region) or times.timezone
    context.reports_timezone = zone or context.reports_timezone

    kept = (text != "").to_numpy(copy=True)
    context.drop("report with no text", ~kept & ~np.isnan(times.clock_s))
    for cause, lost in (
        ("report with no time of day", np.isnan(timed.clock_s)),
        ("report at a time that never existed", np.isnan(time_s)),
    ):
        context.drop(cause, kept & lost)
        kept &= ~lost
    if (text.str.len() > MAX_TEXT_CHARACTERS).any():
        context.note(f"reports in {sheet.name} are cut to {MAX_TEXT_CHARACTERS:,} characters")

    table = pd.DataFrame({"time_s": time_s + delay_s, "text": text.str[:MAX_TEXT_CHARACTERS]})
    table = table.assign(**coordinates(sheet)).reindex(columns=list(REPORT_COLUMNS))
    is_on_earth = (table["latitude"].abs() <= 90) & (table["longitude"].abs() <= 180)
    is_placed = is_on_earth & (table["latitude"] != 0)  # many systems write 0, 0 for no place
    table.loc[~is_placed, ["latitude", "longitude"]] = np.nan
    return table[kept].astype(REPORT_COLUMNS)


def _text_columns(sheet: Sheet, time: TimeColumns) -> list[int]:
    """Return the columns that hold words, with that of the longest texts first."""
    mean_length = {}
    for n in set(range(len(sheet.header))) - time.every - {sheet.find_role("station")}:
        sample = [cell for cell in sheet.sample(n) if cell.lower() not in BLANKS]
        if not is_label(sheet.header[n]) and 2 * sum(map(is_number, sample)) < len(sample):
            mean_length[n] = np.mean([len(cell) for cell in sample])
    return sorted(mean_length, key=lambda n: (-mean_length[n], n))


def _weather_changes(
    sheet: Sheet,
    column: int,
    times: Timestamps,
    context: ReadContext,
    region: Region | None,
    delay_s: int,
) -> pd.DataFrame:
    """Return a report for each time that a station's words for the weather change."""
    words = read_texts(sheet, column).str.replace(r",\s*", ", ", regex=True)
    is_blank = words == ""
    text = ("Weather: " + words).mask(is_blank, "")
    # A blank loses its time too, so that it is not counted as a report with no text.
    table = report_table(sheet, times.without(is_blank.to_numpy()), text, context, region, delay_s)
    table = table.sort_values("time_s", kind="stable")
    return table[table["text"] != table["text"].shift()]
