"""Times as a file's clock shows them, and their conversion to UTC."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.publisher import Region
from thinsense.city.readers.sheet import Sheet
from thinsense.city.times import DAY_S, HOUR_S, to_seconds

_LIKELY_ZONES = (
    *("Europe/Madrid", "Europe/London", "Europe/Athens"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Asia/Kolkata", "Australia/Sydney"),
)
"""Many zones fit the same offsets, and a well-known name surprises least."""
_YEAR_1900_S = -2_208_988_800
_YEAR_2200_S = 7_258_118_400


@dataclass(frozen=True)
class Timestamps:
    """The times of a sheet as they were written. Each array has an entry for each row."""

    clock_s: Floats
    """What the clock showed, as seconds since its own 1970. NaN where the row has no time."""
    offset_s: Floats
    """How far that clock was ahead of UTC. NaN where the file does not say."""
    date_only: Bools
    timezone: str | None = None
    """The zone that the file names."""
    columns: Sequence[int] = ()
    """The sheet's columns that the times are made of."""

    @classmethod
    def of(cls, clock_s: Floats, offset_s: float = np.nan) -> "Timestamps":
        """Return times that all have a time of day, and share one offset or state none."""
        return cls(clock_s, np.full(len(clock_s), offset_s), np.zeros(len(clock_s), bool))

    @classmethod
    def of_typed(cls, cells: pa.ChunkedArray) -> "Timestamps":
        """Return the times in a column whose type is timestamp or date."""
        times = pd.DatetimeIndex(cells.to_pandas())
        ticks_a_second = pd.Timedelta(1, "s") / pd.Timedelta(1, times.unit)
        utc_s = np.round(times.asi8 / ticks_a_second)
        clock_s = np.round(times.tz_localize(None).asi8 / ticks_a_second)
        clock_s[times.isna()] = np.nan
        offset_s = clock_s - utc_s if times.tz else np.full(len(times), np.nan)
        date_only = np.full(len(times), pa.types.is_date(cells.type))
        return cls(clock_s, offset_s, date_only, getattr(times.tz, "key", None))

    @property
    def lack_offsets(self) -> bool:
        """Whether any time needs a zone to be placed."""
        return bool((np.isnan(self.offset_s) & ~np.isnan(self.clock_s)).any())

    def take(self, rows: Ints) -> "Timestamps":
        """Return the times of these rows."""
        return Timestamps(
            self.clock_s[rows], self.offset_s[rows], self.date_only[rows], self.timezone
        )

    def without(self, rows: Bools) -> "Timestamps":
        """Return the same times, except that these rows have none."""
        return replace(self, clock_s=np.where(rows, np.nan, self.clock_s))

    def sample_offsets(self) -> list[tuple[int, int]]:
        """Return a few UTC times with their offsets: enough to tell which zones fit the file."""
        table = pd.DataFrame({"time": self.clock_s - self.offset_s, "offset": self.offset_s})
        table = table[_is_possible(table["time"])].drop_duplicates()
        month = table["time"] // (30 * DAY_S)
        ends = table.groupby([month, "offset"])["time"].agg(["min", "max"]).stack()
        return [(int(time), int(offset)) for (_, offset, _), time in ends.items()]


def midnight_s(year: Floats, month: Floats, day: Floats) -> Floats:
    """Return the start of each date as a `clock_s`, or NaN where the calendar has no such day."""
    # A spreadsheet that groups thousands writes 2023 as 2.023.
    column_has_fractions = (year % 1 > 0).any()
    is_grouped = column_has_fractions & (year > 1.9) & (year < 2.2)
    with_century = np.where(year < 100, year + 2000, year)
    year = np.where(is_grouped, np.round(year * 1000), with_century)

    is_year = (year % 1 == 0) & (year >= 1) & (year <= 9999)
    is_month = is_year & (month >= 1) & (month <= 12)
    months_since_1970 = np.where(is_month, (year - 1970) * 12 + month - 1, 0)
    months = months_since_1970.astype(np.int64).astype("datetime64[M]")
    first_day = months.astype("datetime64[D]").astype(np.int64)
    days_in_month = (months + 1).astype("datetime64[D]").astype(np.int64) - first_day
    exists = is_month & (day >= 1) & (day <= days_in_month)
    return np.where(exists, (first_day + day - 1) * DAY_S, np.nan)


def utc_times(
    sheet: Sheet,
    times: Timestamps,
    context: ReadContext,
    region: Region | None,
    channel: Ints | None = None,
) -> Floats:
    """Return seconds since 1970 in UTC, or NaN for a time that never existed.

    Where clocks go back, the rows of each `channel` pass through the hour twice, in their order.
    With no `channel` the later pass is taken, so that nothing becomes known too early.
    """
    times = times.without(~_is_possible(times.clock_s))
    time_s = times.clock_s - times.offset_s
    rows = np.flatnonzero(~np.isnan(times.clock_s) & np.isnan(times.offset_s))
    if not len(rows):
        return time_s
    timezone = context.file_timezone(region, times.timezone)
    if times.date_only.all():  # a day is the city's
        timezone = context.timezone(region) or timezone
    if not timezone:
        raise sheet.error(
            "has times with no time zone; say which with --timezone, such as Europe/Madrid"
        )
    clock_s = times.clock_s[rows].astype(np.int64)
    position, distinct = pd.factorize(clock_s)
    clocks = pd.DatetimeIndex(distinct.view("datetime64[s]"))
    early_s, late_s = _both_passes(clocks, timezone)
    time_s[rows] = (late_s if channel is None else early_s)[position]

    # In a few zones a day can lack its midnight. A bare date then means the day's first moment.
    no_midnight = times.date_only[rows] & np.isnan(early_s)[position]
    day_starts = clocks[position[no_midnight]].tz_localize(timezone, nonexistent="shift_forward")
    time_s[rows[no_midnight]] = to_seconds(day_starts)

    repeated = np.flatnonzero((early_s < late_s)[position])
    if channel is not None and len(repeated):
        second = _second_pass(clock_s, channel[rows], repeated)
        time_s[rows[second]] = late_s[position[second]]
    return time_s


def utc_end_times(
    sheet: Sheet, times: Timestamps, context: ReadContext, region: Region | None, channel: Ints
) -> Floats:
    """Do as `utc_times` does, for times that end their intervals.

    A bare date includes its day, and 08:59 or 08:59:59 means 09:00. Where the clocks change, an end
    may be written on the clock before the change or after it, so both are tried.
    """
    clock_s = times.clock_s + DAY_S * times.date_only
    known_s = clock_s[~np.isnan(clock_s)]
    for short_s, round_s in ((1, 60), (60, 300)):
        if ((known_s + short_s) % round_s == 0).all():
            clock_s = clock_s + short_s

    def located(before_s: int) -> Floats:
        earlier = replace(times, clock_s=clock_s - before_s)
        return utc_times(sheet, earlier, context, region, channel) + before_s

    def distinct_times(time_s: Floats) -> int:
        return len(pd.DataFrame({"channel": channel, "time": time_s}).dropna().drop_duplicates())

    return max(located(0), located(1), key=distinct_times) if times.lack_offsets else located(0)


def _both_passes(clocks: pd.DatetimeIndex, timezone: str) -> tuple[Floats, Floats]:
    """Return the first and the last UTC time at which a zone's clock shows each value."""
    passes = []
    for is_summer in (True, False):
        times = clocks.tz_localize(timezone, np.full(len(clocks), is_summer), "NaT")
        passes.append(np.where(times.isna(), np.nan, to_seconds(times)))
    early_s, late_s = np.sort(passes, axis=0)
    return early_s, late_s


def _second_pass(clock_s: Ints, channel: Ints, repeated: Ints) -> Ints:
    """Return those of the rows in a repeated hour that come after their channel went back."""
    steps = np.diff(clock_s)
    is_newest_first = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    rows = repeated[::-1] if is_newest_first else repeated
    shown_s = pd.Series(clock_s[rows])
    latest_shown_s = shown_s.groupby([channel[rows], shown_s // DAY_S]).cummax()
    is_shown_again = pd.DataFrame({"channel": channel[rows], "clock": shown_s}).duplicated()
    return np.asarray(rows[((shown_s < latest_shown_s) | is_shown_again).to_numpy()])


def _is_possible(clock_s: Floats) -> Bools:
    return (clock_s >= _YEAR_1900_S) & (clock_s < _YEAR_2200_S)


def fitting_zone(offsets: list[tuple[int, int]]) -> str | None:
    """Return a zone whose clock has these offsets at these UTC times, or None."""

    def fits(name: str) -> bool:
        zone = ZoneInfo(name)
        return all(
            datetime.fromtimestamp(time_s, zone).utcoffset() == timedelta(seconds=offset_s)
            for time_s, offset_s in offsets
        )

    likely = list(_LIKELY_ZONES)
    hours = offsets[0][1] // HOUR_S
    if -12 <= hours <= 14:
        likely.insert(0, f"Etc/GMT{-hours:+d}" if hours else "UTC")  # these names invert the sign
    if found := next(filter(fits, likely), None):
        return found
    every = sorted(name for name in available_timezones() if "/" in name)
    return next(filter(fits, every), None)
