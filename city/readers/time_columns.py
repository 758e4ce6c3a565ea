"""Which columns of a sheet tell the time: one, a date and a time of day, or year to second."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thinsense.base.arrays import Floats, Ints
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.names import ROLES, words
from thinsense.city.readers.numbers import loose_numbers, read_numbers
from thinsense.city.readers.sheet import DATE_LIKE, Sheet, combinations
from thinsense.city.readers.time_conventions import stated_marks, with_stated_zone
from thinsense.city.readers.time_text import SPREADSHEET_DAYS, parse_times
from thinsense.city.readers.timestamps import Timestamps, midnight_s
from thinsense.city.times import DAY_S, HOUR_S

_TIME_OF_DAY = re.compile(r"(?i)\d{1,2}(?::\d\d|h\d\d$|\.\d\d\.\d\d| ?[ap]m$|\d\d ?(?:utc|gmt|z)$)")
_DOTTED_TIME = re.compile(r"[0-2]?\d\.[0-5]\d\.[0-5]\d")
_NUMERIC_TIME = re.compile(r"[2-7]\d{4}\.\d+|4\d{4}|\d{10}|\d{13}")
"""A spreadsheet's days, or Unix seconds or milliseconds."""
_DATE_PARTS = ("year", "month", "day")
_CLOCK_PARTS = ("hour", "minute", "second")
_AMBIGUOUS_PARTS = ("min", "hr", "tag")
"""Without a year, a month and a day, these may be a minimum, a humidity and a name."""
_TIME_WORDS = {"time", "date", "timestamp", "datum", "fecha", "yyyymmdd"}
_END_WORDS = {"end", "to", "stop", "until", "received", "updated", "closed"}
_SEARCHED_COLUMNS = 200


@dataclass(frozen=True)
class TimeColumns:
    """The columns of a sheet that tell the time."""

    main: int | None
    """The column of times or dates. None where year, month and day have a column each."""
    time_of_day: int | None = None
    every: frozenset[int] = frozenset()
    """Every column that tells a time, used or not."""

    @classmethod
    def of(
        cls, sheet: Sheet, given: Sequence[int] = (), wants_end: bool = False
    ) -> "TimeColumns | None":
        """Find the time columns by their cells and their names. Return None if there are none.

        `given` is the user's column of times, or those of the date and the time of day. Of a start
        and an end, the start is taken, unless the user `wants_end`.
        """
        if any(DATE_LIKE.match(name) for name in sheet.header):
            raise sheet.error(
                "has a date where its header should be; name its columns with --columns, "
                "and give each time a row"
            )
        dated, clocks, named = _candidates(sheet)
        has_date_parts = all(sheet.find_role(part) is not None for part in _DATE_PARTS)
        every = frozenset((*dated, *clocks, *named, *_part_columns(sheet, has_date_parts), *given))
        if given:
            return cls(given[0], next(iter(given[1:]), None), every)
        if not (dated or named or has_date_parts):
            return None
        if not clocks and dated and _holds_hours(sheet, hours := sheet.find("time")):
            assert hours is not None
            clocks, every = [hours], every | {hours}
        clocks = _most_varied(sheet, clocks)
        if has_date_parts and not dated:
            return cls(None, min(clocks, default=None), every)

        def preference(column: int) -> tuple[bool, bool, int]:
            is_end = bool(_END_WORDS & set(words(sheet.header[column])))
            return is_end != wants_end, column not in dated, column

        candidates = dated + [n for n in named if not dated or sheet.keys[n] in ROLES["time"]]
        main = min(_most_varied(sheet, candidates), key=preference)
        # Of several pairs of a date and a time, each date belongs with the time just after it.
        time_of_day = min(clocks, key=lambda n: abs(n - main - 0.5), default=None)
        return cls(main, time_of_day, every)

    def read(self, sheet: Sheet, context: ReadContext, day_first: bool | None = None) -> Timestamps:
        """Return each row's time. `day_first` is what the publisher is known to write."""
        if self.main is None:
            columns = [sheet.column(*ROLES[part]) for part in _DATE_PARTS]
            times = Timestamps.of(midnight_s(*(_numbers(sheet, n) for n in columns)))
            times = replace(times, date_only=np.ones(sheet.rows, bool), columns=columns)
        elif pa.types.is_temporal(sheet.columns[self.main].type):
            times = replace(Timestamps.of_typed(sheet.columns[self.main]), columns=[self.main])
        else:
            times = self._from_text(sheet, self.main, context, day_first)
        if not np.nansum(times.clock_s % DAY_S):  # only dates, or midnights
            clock = self.time_of_day
            if clock is None or all(map(str.isdecimal, sheet.sample(clock))):
                times = self._with_hours(sheet, times, context)
            else:
                times = _with_time_of_day(sheet, times, clock, context)
        # A day is the city's, whatever zone the file speaks of.
        return times if times.date_only.all() else with_stated_zone(sheet, times, context)

    def _from_text(
        self, sheet: Sheet, main: int, context: ReadContext, day_first: bool | None
    ) -> Timestamps:
        columns = [main]
        position, texts = sheet.factorize(main)
        time_format = context.options.time_format
        format_has_hour = re.search("%[HIX]", time_format or "")
        clock = self.time_of_day
        if clock is None and " " in (time_format or "") and " " not in "".join(texts):
            clock = sheet.find_role("hour")
        if clock is not None and format_has_hour and ":" not in "".join(texts):
            columns.append(clock)
            position, pairs = combinations((position, texts), sheet.factorize(clock))
            texts = [" ".join(pair).strip() for pair in pairs]
        times = parse_times(sheet, texts, time_format, day_first)
        _check_readable(sheet, texts, position, times, context)
        return replace(times.take(position), columns=columns)

    def _with_hours(self, sheet: Sheet, dates: Timestamps, context: ReadContext) -> Timestamps:
        """Add the columns of hours, minutes and seconds to times that are only dates."""
        named = [n if n in self.every else None for n in map(sheet.find_role, _CLOCK_PARTS)]
        if self.time_of_day is not None:
            named[0] = self.time_of_day
        used = [n for n in named if n is not None]
        hour, minute, second = (_numbers(sheet, n) for n in named)
        if not used or np.isnan(hour).all():
            return dates
        times = replace(dates, date_only=np.zeros(sheet.rows, bool))
        times = replace(times, columns=[*dates.columns, *used])
        if np.nanmax(hour) >= 100 and np.nanmedian(hour) > 24:  # 0930
            hour = hour // 100 + hour % 100 / 60
        counts_from_one = np.nanmax(hour) == 24 and np.nanmin(hour) >= 1
        if counts_from_one and stated_marks(sheet, times, context) is None:
            context.note(
                f"{sheet.name} counts hours from 1 to 24, so hour 1 is read as 00:00 to 01:00"
            )
            hour = hour - 1
        time_of_day_s = np.round(hour * HOUR_S + minute * 60 + second)
        time_of_day_s[(hour < 0) | (hour > 24)] = np.nan
        return replace(times, clock_s=dates.clock_s + time_of_day_s)


def _numbers(sheet: Sheet, column: int | None) -> Floats:
    """Return a column such as that of the months, or zeros if the sheet has none."""
    if column is None:
        return np.zeros(sheet.rows)
    return np.asarray(read_numbers(sheet, [column], ".").values[0])


def _holds_hours(sheet: Sheet, column: int | None) -> bool:
    """Say whether a column's cells are all whole hours of the day."""
    sample = [] if column is None else sheet.sample(column)
    return bool(sample) and all(cell.isdecimal() and int(cell) <= 24 for cell in sample)


def _candidates(sheet: Sheet) -> tuple[list[int], list[int], list[int]]:
    """Return the columns of dates, those of times of day, and others that are named as times."""
    dated: list[int] = []
    clocks = []
    named = []
    for n, name in enumerate(sheet.header[:_SEARCHED_COLUMNS]):
        if name.isdigit():
            continue
        sample = sheet.sample(n)
        # After a column of dates, 18.00.00 is a time of day.
        is_dotted = dated and "date" not in words(name) and all(map(_DOTTED_TIME.fullmatch, sample))
        if not is_dotted and _most_match(DATE_LIKE, sample):
            dated.append(n)
        elif _most_match(_TIME_OF_DAY, sample):
            clocks.append(n)
        elif sample and _is_named_time(sheet, n) and not _is_duration(sample):
            named.append(n)
    if not (dated or named or sheet.header[0]):  # pandas leaves its index unnamed
        sample = sheet.sample(0)
        if sample and all(map(_NUMERIC_TIME.fullmatch, sample)):
            named.append(0)
    return dated, clocks, named


def _most_match(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return 2 * sum(bool(pattern.match(cell)) for cell in cells) > len(cells)


def _is_named_time(sheet: Sheet, column: int) -> bool:
    has_word = bool(_TIME_WORDS & set(words(sheet.header[column])))
    return has_word or sheet.keys[column] in ROLES["time"]


def _is_duration(sample: list[str]) -> bool:
    """Say whether cells are numbers too small for any date. A travel time is a reading."""
    numbers = loose_numbers(sample)
    return bool(numbers) and bool(np.median(numbers) <= SPREADSHEET_DAYS[0])


def _part_columns(sheet: Sheet, has_date_parts: bool) -> list[int]:
    """Return the columns that are named as a part of a time, from year to second."""
    spellings = {spelling for part in _DATE_PARTS + _CLOCK_PARTS for spelling in ROLES[part]}
    if not has_date_parts:
        spellings -= set(_AMBIGUOUS_PARTS)
    return [n for n, key in enumerate(sheet.keys) if key in spellings]


def _most_varied(sheet: Sheet, columns: list[int]) -> list[int]:
    """Return the columns that vary by row at least half as much as any of them."""
    if len(columns) < 2:
        return columns
    distinct = {n: len(pc.unique(sheet.columns[n])) for n in columns}
    return [n for n in columns if 2 * distinct[n] > max(distinct.values())]


def _with_time_of_day(
    sheet: Sheet, dates: Timestamps, column: int, context: ReadContext
) -> Timestamps:
    position, texts = sheet.factorize(column)
    with_colons = (re.sub(r"^(\d\d)(\d\d)(?!\d)", r"\1:\2", text) for text in texts)
    clocks = parse_times(sheet, [f"1970-01-01 {text}" for text in with_colons])
    _check_readable(sheet, texts, position, clocks, context)
    clocks = clocks.take(position)
    time_of_day_s = np.where(clocks.date_only, np.nan, clocks.clock_s)
    offset_s = np.where(np.isnan(clocks.offset_s), dates.offset_s, clocks.offset_s)
    clock_s, columns = dates.clock_s + time_of_day_s, [*dates.columns, column]
    return Timestamps(clock_s, offset_s, clocks.date_only, dates.timezone, columns)


def _check_readable(
    sheet: Sheet, texts: list[str], position: Ints, times: Timestamps, context: ReadContext
) -> None:
    """Note a few unreadable times, and refuse over a tenth. Words, such as `Total`, are no time."""
    failed = np.isnan(times.clock_s)
    unreadable = failed & np.array([any(map(str.isdigit, text)) for text in texts], bool)
    unreadable_rows = np.count_nonzero(unreadable[position])
    all_failed = bool(texts) and failed.all()
    if not (unreadable_rows or all_failed):
        return
    example = texts[int(np.argmax(unreadable))]
    if all_failed or unreadable_rows > max(1, len(position) // 10):
        raise sheet.error(
            f"has times that cannot be read, such as {example!r}; "
            "describe them with --time-format, as in '%d/%m/%Y %H:%M'"
        )
    context.note(
        f"{sheet.name}: left out {unreadable_rows:,} row(s) with an unreadable time, "
        f"such as {example!r}"
    )
