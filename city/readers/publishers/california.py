"""The layouts of the freeway benchmarks METR-LA and PEMS-BAY, and of the reports beside them."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd

from thinsense.base.durations import format_duration
from thinsense.base.parts import Part
from thinsense.city.readers.column_channels import quantity_in_file_name
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.given_columns import GivenColumns, with_given_columns
from thinsense.city.readers.ids import plain_ids
from thinsense.city.readers.names import SUMMARIES, split_unit
from thinsense.city.readers.numbers import read_numbers
from thinsense.city.readers.publisher import Content, Match, Region
from thinsense.city.readers.reports import (
    holds_reports,
    read_texts,
    report_table,
    report_time_columns,
    reports_of,
    with_bare_dates,
)
from thinsense.city.readers.sheet import DATE_LIKE, Sheet
from thinsense.city.readers.sheet_readings import SheetChannel, SheetReadings
from thinsense.city.readers.table_columns import value_columns
from thinsense.city.readers.tables import table_readings
from thinsense.city.readers.time_columns import TimeColumns
from thinsense.city.readers.timestamps import Timestamps, utc_times

CALIFORNIA = Region("America/Los_Angeles", "US-CA")

COLLISION_KNOWN_AFTER_S = 15 * 60
"""An assumption: the files give the time of the crash, not of its report."""

_DETECTOR_ID = re.compile(r"4[01]\d{4}|7[1-7]\d{4}")
"""Caltrans numbers its detectors by district: 4 is the Bay Area and 7 is Los Angeles."""

_WEEK_FIRST_IDS = ["773869", "767541", "767542"]
_WEEK_ROWS = 2016
_WEEK_PERIOD_S = 300.0
_WEEK_START_S = pd.Timestamp("2012-03-01").timestamp()
_STRAIGHT_MPH = 1e-6
"""A second difference below this is rounding, so three values lie on a straight line."""


class CaltransSpeeds(Part):
    """Speeds in mph with a column for each Caltrans detector, as in METR-LA and PEMS-BAY."""

    def recognise(self, sheet: Sheet) -> Match | None:
        """Recognise a table of times whose columns of readings all have a detector's number."""
        has_no_header = any(map(DATE_LIKE.match, sheet.header))
        if has_no_header or not any(name.startswith(("4", "7")) for name in sheet.header):
            return None
        # Where the file itself states a column of times, its header says enough.
        numbered = [n for n, name in enumerate(sheet.header) if name[:1].isdigit()]
        has_one_other = len(numbered) == len(sheet.header) - 1
        is_typed = sheet.span_s is not None and has_one_other and _are_detectors(sheet, numbered)
        # Other networks number their stations alike, and then the file's name says what they read.
        if quantity_in_file_name(sheet) not in (None, "speed"):
            return None
        return Match(region=CALIFORNIA) if is_typed or _has_only_detectors(sheet) else None

    def read(self, sheet: Sheet, context: ReadContext) -> SheetReadings:
        """Return the speeds, read like a user's wide table whose columns are stations."""
        header = [_without_group_mark(name) for name in sheet.header]
        context = replace(context, expected_quantity="speed")
        sheet, given = with_given_columns(replace(sheet, header=header), context)
        readings = table_readings(sheet, given, context, CALIFORNIA)
        channels = [
            one._replace(unit="mph") if one.quantity == "speed" and not one.unit else one
            for one in readings.channels
        ]
        return replace(readings, channels=channels, has_known_units=True)


def _has_only_detectors(sheet: Sheet) -> bool:
    if sheet.find_role("station") is not None or not sheet.rows:
        return False
    time = TimeColumns.of(sheet)
    columns = value_columns(sheet, time, GivenColumns()) if time else []
    return _are_detectors(sheet, [n for n in columns if sheet.keys[n] not in SUMMARIES])


def _are_detectors(sheet: Sheet, columns: list[int]) -> bool:
    names = [_without_group_mark(sheet.header[n]) for n in columns]
    if not names or not all(name[:1].isdigit() for name in names):
        return False
    ids = plain_ids(sheet, [split_unit(name)[0] for name in names])
    return all(map(_DETECTOR_ID.fullmatch, ids))


def _without_group_mark(name: str) -> str:
    """Turn a detector's number such as `400.001` into `400001`."""
    return re.sub(r"(?<=^\d{3})[,. ](?=\d{3}\b)", "", unicodedata.normalize("NFKC", name))


class TgcnWeek(Part):
    """T-GCN's week of METR-LA, which has no times and whose gaps were filled with lines."""

    def recognise(self, sheet: Sheet) -> Match | None:
        """Recognise the file by its first detectors and its length."""
        is_week = sheet.header[:3] == _WEEK_FIRST_IDS and sheet.rows == _WEEK_ROWS
        return Match(region=CALIFORNIA) if is_week and TimeColumns.of(sheet) is None else None

    def read(self, sheet: Sheet, context: ReadContext) -> SheetReadings:
        """Return the speeds without any that may be filled in, since those leak a later reading."""
        clock_s = _WEEK_START_S + _WEEK_PERIOD_S * np.arange(sheet.rows)
        time_s = utc_times(sheet, Timestamps.of(clock_s), context, CALIFORNIA)
        speed = read_numbers(sheet, range(len(sheet.header)), ".").values
        is_inner_on_line = np.abs(np.diff(speed, 2)) < _STRAIGHT_MPH
        is_on_line = np.pad(is_inner_on_line, ((0, 0), (1, 1)))
        context.drop("possibly filled in from a later reading", is_on_line)
        context.note(
            f"{sheet.name} is read as METR-LA from 2012-03-01; values on a straight line between "
            "their neighbours are left out, because its gaps were filled from later readings"
        )
        channels = [SheetChannel(name, "speed", "mph") for name in sheet.header]
        channel = np.arange(len(channels))[:, None]
        kept = np.where(is_on_line, np.nan, speed)
        readings = SheetReadings.of(sheet.name, channels, channel, time_s, kept)
        return replace(readings, has_known_units=True, is_copy=True)


class Switrs(Part):
    """The California Highway Patrol's collisions, as reports such as `Collision near 101 N`."""

    def recognise(self, sheet: Sheet) -> Match | None:
        """Recognise a table of times with a column that only SWITRS has."""
        if sheet.find("collisionseverity", "pcfviolationcategory", "collisiondate") is None:
            return None
        lacks_times = sheet.rows and TimeColumns.of(sheet) is None
        return None if lacks_times else Match(Content.REPORTS, CALIFORNIA)

    def read(self, sheet: Sheet, context: ReadContext) -> pd.DataFrame:
        """Return the reports. Severity and cause are written afterwards, so no text has them."""
        times = with_bare_dates(report_time_columns(sheet).read(sheet, context))
        column = sheet.find("nearestsensorroad", "primaryroad")
        road = pd.Series([""] * sheet.rows) if column is None else read_texts(sheet, column)
        text = ("Collision near " + road).str.removesuffix(" near ")
        delay_s = context.known_after_s
        if delay_s is None:
            delay_s = COLLISION_KNOWN_AFTER_S
        context.note(f"collisions count as known {format_duration(delay_s)} after the crash")
        return report_table(sheet, times, text, context, CALIFORNIA, delay_s)


class MesoWest(Part):
    """Words for the weather at the airports KSJC and KNUQ, beside PEMS-BAY's freeways."""

    def recognise(self, sheet: Sheet) -> Match | None:
        """Recognise a table of times with words under either airport's code."""
        has_airport = sheet.find("ksjc", "knuq") is not None
        if has_airport and sheet.find_role("text") is None and holds_reports(sheet):
            return Match(Content.REPORTS, CALIFORNIA)
        return None

    def read(self, sheet: Sheet, context: ReadContext) -> pd.DataFrame:
        """Return a report for each time that an airport's words change."""
        return reports_of(sheet, context, CALIFORNIA)
