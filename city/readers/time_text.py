"""Reads times from text, and refuses dates that do not show whether the day comes first.

`pd.to_datetime` cannot do this. It picks the order of day and month cell by cell, refuses a column
whose offset changes with summer time, and reads `GMT+1` as an hour behind UTC. Nor does it read
`24:00`, `08.00.00`, `CET` or `März`. So one pattern splits each text, in Arrow, for all at once.
"""

import calendar
import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from thinsense.base.arrays import Bools, Floats
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.timestamps import Timestamps, midnight_s
from thinsense.city.times import DAY_S, HOUR_S

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = (
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?"
    r"(?P<middle>\d{1,2}|[a-z]{3,9})[-/., ]+"
    r"(?P<last>\d{1,4})"
)
_CLOCK = (
    r"(?:[t ,_]+(?P<hour>\d{1,2})"
    r"(?:[:.h](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?(?:[.,]\d+)?))?)?"
    r" ?(?P<am_pm>[ap])?(?:\.? ?m\.?)?)?"
)
_ZONE = r" ?(?P<zone>z|utc|gmt|[cew]es?t|[ecmp][sd]t)?"
_OFFSET = r" ?(?:(?P<sign>[-+])(?P<offset_hours>\d\d?):?(?P<offset_minutes>\d\d)?)?"
_TIME = f"^{_WEEKDAY}{_DATE}{_CLOCK}{_ZONE}{_OFFSET}$"

_INTERVAL = r"(?<![\d:])(\d\d?):(\d\d) ?[-–] ?(\d\d?):(\d\d)$"
_COMPACT_DATE = r"^((?:19|20)\d\d)(\d\d)(\d\d)"
_COMPACT_TIME = _COMPACT_DATE + r"(?:$|[t ]?\d\d$|[t ]?\d{4}$|[t ]?\d{6}(?:$|\D)|[t ]\d)"

_MONTHS = {
    **{name.lower(): number for number, name in enumerate(calendar.month_abbr)},
    **{"ene": 1, "abr": 4, "ago": 8, "dic": 12},  # Spanish, where it differs
    **{"mrz": 3, "mai": 5, "okt": 10, "dez": 12},  # German
}
_ZONE_HOURS = {
    **{"z": 0, "utc": 0, "gmt": 0},
    **{"wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
"""CST is not among them, since China's clock and Chicago's are both called so."""
_FIRST_SHORT_YEAR = 69
"""As in `strptime`, the years 69 to 99 are of the 1900s, and 00 to 68 of the 2000s."""

SPREADSHEET_DAYS = 20_000, 80_000
"""Numbers between these are a spreadsheet's days since 1899: the years 1954 to 2119."""
_SPREADSHEET_1970 = 25_569
_UNIX_S = 3e8, 5e9
"""Numbers between these are Unix seconds: the years 1979 to 2128."""
_MOST_OFFSETS = 8
"""If what follows the dash takes more values than this, it ends an interval and is no offset."""


def parse_times(
    sheet: Sheet, texts: list[str], time_format: str | None = None, day_first: bool | None = None
) -> Timestamps:
    """Return the time that each text shows, or NaN.

    `time_format` is the user's, and `day_first` is what the publisher is known to write.
    """
    cells = pd.Series(texts, dtype="str").str.normalize("NFKC").str.replace(r"\s+", " ", regex=True)
    cells = _interval_starts(cells)
    if time_format:
        times = _parse_with_format(sheet, cells, time_format)
        # One --time-format serves every file of a command, and ISO times cannot be misread.
        fits_none = np.isnan(times.clock_s).all()
        if not (fits_none and cells.str.match(r"\d{4}-\d\d-\d\d").any()):
            return times

    cells = cells.str.lower().str.replace("−", "-").str.replace("mär", "mar")
    cells = cells.str.replace(r"(/\d\d?/[12])\.(\d{3})\b", r"\1\2", regex=True)  # 13/03/2.023
    cells = cells.str.replace(r"年(\d+)月(\d+)日 ?", r"-\1-\2 ", regex=True).str.rstrip()
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(float)
    is_compact = cells.str.match(_COMPACT_TIME)
    if 2 * np.count_nonzero(~np.isnan(numbers) & ~is_compact) > np.count_nonzero(cells != ""):
        return _from_numbers(numbers)
    if is_compact.any():
        cells = _with_separators(cells)
    return _TimeParts(cells).timestamps(sheet, day_first)


def _interval_starts(cells: pd.Series) -> pd.Series:
    """Turn `08:00-09:00` into `08:00`. Unlike an offset, an interval's end moves with its start."""
    if not any(re.search(_INTERVAL, cell) for cell in cells.head(100)):
        return cells
    parts = cells.str.extract(_INTERVAL).dropna().astype(int)
    start_min = parts[0] * 60 + parts[1]
    end_min = parts[2] * 60 + parts[3]
    length_min = (end_min - start_min) % (24 * 60)
    end_moves = start_min.nunique() > 1 and length_min.nunique() == 1
    has_spaced_dash = cells.str.contains(r"\d [-–] \d\d?:\d\d$").any()
    if end_moves or end_min.nunique() > _MOST_OFFSETS or has_spaced_dash:
        return cells.str.replace(r"(:\d\d) ?[-–] ?\d\d?:\d\d$", r"\1", regex=True)
    return cells


def _with_separators(cells: pd.Series) -> pd.Series:
    """Turn `20230313080000` into `2023-03-13 08:00:00`."""
    cells = cells.str.replace(_COMPACT_DATE + "[t ]?", r"\1-\2-\3 ", regex=True).str.strip()
    cells = cells.str.replace(r"^(\S+ \d\d)(\d\d)", r"\1:\2", regex=True)
    return cells.str.replace(r"^(\S+ \d\d:\d\d)(\d\d)", r"\1:\2", regex=True)


def _parse_with_format(sheet: Sheet, cells: pd.Series, time_format: str) -> Timestamps:
    try:
        datetime.strptime(datetime(2000, 1, 1, tzinfo=UTC).strftime(time_format), time_format)
    except Exception as error:  # strptime raises re.error for a repeated code
        raise sheet.error(
            f"cannot be read with --time-format {time_format!r} ({error}); correct it"
        ) from None
    clock_s, offset_s = np.full((2, len(cells)), np.nan)
    for n, text in enumerate(cells.tolist()):
        try:
            time = datetime.strptime(text, time_format)
        except ValueError:
            continue
        clock_s[n] = calendar.timegm(time.timetuple())
        if (offset := time.utcoffset()) is not None:
            offset_s[n] = offset.total_seconds()
    has_hour = any(code in time_format for code in ("%H", "%I", "%X", "%c"))
    return Timestamps(clock_s, offset_s, np.full(len(cells), not has_hour))


def _from_numbers(numbers: Floats) -> Timestamps:
    """Read a spreadsheet's days, or Unix times in seconds down to nanoseconds."""
    median = float(np.nanmedian(numbers))
    if SPREADSHEET_DAYS[0] < median < SPREADSHEET_DAYS[1]:
        return Timestamps.of(np.round((numbers - _SPREADSHEET_1970) * DAY_S))
    fitting = (scale for scale in (1, 10**3, 10**6, 10**9) if _is_unix_s(median / scale))
    ticks_a_second = next(fitting, np.nan)
    return Timestamps.of(np.round(numbers / ticks_a_second), offset_s=0)


def _is_unix_s(number: float) -> bool:
    return bool(_UNIX_S[0] < number < _UNIX_S[1])


class _TimeParts:
    """Texts split by the groups of `_TIME`. A date's parts are its first, middle and last."""

    def __init__(self, cells: pd.Series) -> None:
        found = pc.extract_regex(pa.table({"cells": cells}).column(0), _TIME).combine_chunks()
        self._cells = cells
        self._groups = {
            group.name: pd.Series(pc.struct_field(found, group.name), dtype="str")
            for group in found.type
        }

    def timestamps(self, sheet: Sheet, day_first: bool | None) -> Timestamps:
        """Return the times, or raise InputError if the order of day and month is unclear."""
        clock_s = self._midnight_s(sheet, day_first) + self._time_of_day_s()
        date_only = (self._groups["hour"] == "").to_numpy()
        return Timestamps(clock_s, self._offset_s(), date_only)

    def _number(self, group: str, default: float = np.nan) -> Floats:
        texts = self._groups[group]
        digits = texts.where(texts.str.match(r"\d")).str.replace(",", ".")
        numbers: Floats = digits.astype("float64[pyarrow]").to_numpy(float, na_value=default)
        return numbers

    def _named_month(self, group: str) -> Floats:
        return np.asarray(self._groups[group].str[:3].map(_MONTHS).to_numpy(float))

    def _midnight_s(self, sheet: Sheet, day_first: bool | None) -> Floats:
        first, middle, last = map(self._number, ("first", "middle", "last"))
        year_first = (self._groups["first"].str.len() == 4).to_numpy() & ~np.isnan(first)
        either_order = ~year_first & ~np.isnan(first + middle)
        if day_first is None and either_order.any():
            day_first = self._is_day_first(sheet, first, middle, either_order)

        first_as_month = self._named_month("first")
        month_first = ~np.isnan(first_as_month) | (either_order & (not day_first))
        century = np.select([last < _FIRST_SHORT_YEAR, last < 100], [2000, 1900], 0)
        year = np.where(year_first, first, last + century)
        month = np.where(
            month_first,
            np.fmax(first, first_as_month),
            np.fmax(middle, self._named_month("middle")),
        )
        day = np.select([year_first, month_first], [last, middle], first)
        return midnight_s(year, month, day)

    def _is_day_first(self, sheet: Sheet, first: Floats, middle: Floats, rows: Bools) -> bool:
        """Tell the order of day and month in `rows` from a part over 12, or from dots."""
        marks = self._groups["mark"][rows]
        shows_day_first = bool((marks == ".").all() or (first[rows] > 12).any())
        shows_month_first = bool((middle[rows] > 12).any())
        order_matters = rows & (first != middle)
        # 23-03-13 may start with its year, too.
        may_be_year_first = ((marks == "-") & (self._groups["last"][rows].str.len() == 2)).any()
        if may_be_year_first or (shows_day_first == shows_month_first and order_matters.any()):
            example = int(np.argmax(order_matters))
            day_month, month_day = self._formats(example)
            raise sheet.error(
                f"has dates such as {self._cells[example]!r} that do not show whether the day or "
                f"the month comes first; give --time-format '{day_month}' or '{month_day}'"
            )
        return shows_day_first

    def _formats(self, row: int) -> tuple[str, str]:
        """Return the `strptime` formats of one text: with the day first, and with the month."""
        mark = self._groups["mark"][row]
        year = "%Y" if self._number("last")[row] > 99 else "%y"
        codes = {"hour": "%H", "minute": "%M", "second": "%S"}
        clock = ":".join(code for group, code in codes.items() if self._groups[group][row])
        if self._groups["am_pm"][row]:
            clock = f"{clock.replace('%H', '%I')} %p"
        rest = f"{mark}{year} {clock}".rstrip()
        return f"%d{mark}%m{rest}", f"%m{mark}%d{rest}"

    def _time_of_day_s(self) -> Floats:
        hour = self._number("hour", 0)
        minute = self._number("minute", 0)
        second = np.round(self._number("second", 0))
        am_pm = self._groups["am_pm"]
        hour_of_24 = hour % 12 + 12 * (am_pm == "p").to_numpy()
        hour = np.where(am_pm.isin(["a", "p"]), hour_of_24, hour)
        seconds: Floats = hour * HOUR_S + minute * 60 + second
        seconds[(seconds > DAY_S) | (minute > 59) | (second > 60)] = np.nan
        return seconds

    def _offset_s(self) -> Floats:
        """Return the offset that is written in digits, or else that of a zone's abbreviation."""
        size_s = self._number("offset_hours") * HOUR_S + self._number("offset_minutes", 0) * 60
        written_s = size_s * np.where(self._groups["sign"] == "-", -1, 1)
        named_s = self._groups["zone"].map(_ZONE_HOURS).to_numpy(float) * HOUR_S
        return np.where(np.isnan(written_s), named_s, written_s)
