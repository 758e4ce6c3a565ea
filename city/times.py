"""Times. Inside thinsense a time is whole seconds since 1970 in UTC, named `..._s`."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.durations import DAY_S as DAY_S
from thinsense.base.durations import HOUR_S as HOUR_S
from thinsense.base.durations import WEEK_S as WEEK_S
from thinsense.base.errors import InputError

_EPOCH = date(1970, 1, 1)
_FRIDAY = 4
_SUNDAY = 6
_DAYS_A_YEAR = 365.2425
_FEW_TIMES = 16
"""Up to this many, as in a live step, pandas would spend longer setting up than on the work."""


def zone(name: str) -> ZoneInfo:
    """Return the time zone of this name, or raise InputError."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"unknown time zone {name!r}; use a name such as Europe/Madrid or UTC"
        ) from None


def check_calendar(timezone: str | None, holidays: str | None) -> None:
    """Raise InputError if a time zone or a region of holidays is given, and is not known."""
    if timezone:
        zone(timezone)
    if holidays:
        _holidays(holidays, _EPOCH.year)


def parse_time(text: str, timezone: str) -> int:
    """Return an ISO date or time as seconds since 1970.

    The text is read on the clock of `timezone`, unless it carries an offset.
    """
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{text!r} is not a date; write it as 2023-03-01 or 2023-03-01T08:00"
        ) from None
    if time.tzinfo is None:
        time = time.replace(tzinfo=zone(timezone))
    return int(time.timestamp())


def format_time(time_s: int, timezone: str) -> str:
    """Return a time as the zone's clock shows it, such as `2023-03-01T08:00:00+01:00`."""
    return datetime.fromtimestamp(time_s, zone(timezone)).isoformat()


def format_date(time_s: int, timezone: str) -> str:
    """Return the local date of a time, such as `2023-03-01`."""
    return datetime.fromtimestamp(time_s, zone(timezone)).date().isoformat()


def to_datetimes(times_s: Ints, timezone: str) -> pd.DatetimeIndex:
    """Return seconds since 1970 as pandas times in this zone."""
    dtype = pd.DatetimeTZDtype("s", timezone)
    return pd.DatetimeIndex(np.asarray(times_s, "int64"), dtype=dtype, copy=False)


def to_seconds(times: Any) -> Ints:
    """Return pandas times as seconds since 1970. Those with no zone are counted as if in UTC."""
    seconds: Ints = pd.DatetimeIndex(times).as_unit("s").asi8
    return seconds


def wall_clock(times_s: Ints, timezone: str) -> Ints:
    """Return what the local clock shows at each time, as seconds since its own 1970."""
    if timezone == "UTC":
        return times_s
    if len(times_s) <= _FEW_TIMES:
        offsets = [datetime.fromtimestamp(t, zone(timezone)).utcoffset() for t in times_s.tolist()]
        return times_s + np.array(offsets, "timedelta64[s]").astype(np.int64)
    return to_seconds(to_datetimes(times_s, timezone).tz_localize(None))


def year_angle(days: Any) -> Floats:
    """Return how far through its year each day since 1970 is, in radians: 0 on 1 January."""
    angle: Floats = 2 * np.pi * (days / _DAYS_A_YEAR % 1)
    return angle


def day_type_of(weekday: Ints) -> Ints:
    """Return 0 for Monday to Friday, 1 for Saturday and 2 for Sunday. Monday's `weekday` is 0."""
    return np.maximum(weekday - _FRIDAY, 0)


@cache
def _holidays(region: str, year: int) -> frozenset[date]:
    import holidays

    country, _, subdivision = region.upper().partition("-")
    try:
        dates = holidays.country_holidays(country, subdiv=subdivision or None, years=year)
    except NotImplementedError:
        raise InputError(
            f"unknown holiday region {region!r}; use a code such as ES, ES-MD or US-CA"
        ) from None
    return frozenset(dates)


@dataclass(frozen=True)
class LocalTime:
    """Where times fall in a city's day, week and year."""

    day: Ints
    """Local days since 1970."""
    hour: Floats
    """0 to 24, with its fraction."""
    weekday: Ints
    """0 is Monday. A holiday counts as a Sunday."""

    @classmethod
    def of(cls, times_s: Ints, timezone: str, holidays: str | None = None) -> "LocalTime":
        """Return the local times in a zone, with the holidays of a region such as `ES-MD`."""
        day, second = np.divmod(wall_clock(times_s, timezone), DAY_S)
        weekday = (day + _EPOCH.weekday()) % 7
        if holidays:
            for number in set(day.tolist()):
                today = _EPOCH + timedelta(number)
                if today in _holidays(holidays, today.year):
                    weekday[day == number] = _SUNDAY
        return cls(day, second / HOUR_S, weekday)

    def __getitem__(self, rows: slice | Ints | Bools) -> "LocalTime":
        return LocalTime(self.day[rows], self.hour[rows], self.weekday[rows])

    @property
    def day_type(self) -> Ints:
        """0 for a working day, 1 for a Saturday, 2 for a Sunday or holiday."""
        return day_type_of(self.weekday)

    @property
    def season(self) -> Floats:
        """The angle of the year in radians, 0 on 1 January."""
        return year_angle(self.day)
