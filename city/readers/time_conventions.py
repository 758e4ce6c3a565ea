"""What a file says of its times: their zone, and which end of an interval each one is."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from thinsense.base.errors import InputError
from thinsense.base.notes import some
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.names import words
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.time_text import parse_times
from thinsense.city.readers.timestamps import Timestamps
from thinsense.city.times import DAY_S, HOUR_S, zone

_UTC = r"(?:utc|gmt) ?(?:([-+]\d\d?):?(\d\d)?)?"
_UTC_IN_NAME = re.compile(rf"(?i)(?<!o)(?<!\bm)(?!utch){_UTC}")
"""Matches `Time (UTC+1)` and `DateUTC`, but not `Outcome date` or `Dutch time`."""
_UTC_IN_TITLE = re.compile(rf"(?i)(?<![a-z]){_UTC}(?![a-z])")
_STANDARD_TIME = re.compile(r"(?i)(?<![a-z])(?:lst|standard time)(?![a-z])")
_ABBREVIATION = re.compile(r"(?<![A-Z])(?:[CEW]ES?T|[CEMP][SD]T|[BIJ]ST|AE[SD]T|MES?Z)(?![A-Z])")
_END_IN_NAME = re.compile(r"\b(?:end|ending|until|fin|ende)\b|.\bto$")
_ENDING_IN_TITLE = re.compile(
    r"(?i)\b(?:hour|period|interval|time)s?[- ]ending\b(?! +(?:[a-z]+ )?\d)"
)
"""Matches `GMT hour ending`, but not `for the period ending 31 March`."""
_RANGE = re.compile(r"^(?:\S+ )?\d\d?:\d\d ?[-–] ?\d\d?:\d\d$")
_END_OF_DAY = re.compile(r"(?:^|[ T])(?:24:00|2400$)")


def stated_marks(sheet: Sheet, times: Timestamps, context: ReadContext) -> str | None:
    """Return `start` or `end` if the options or the file's words say which each time is."""
    if any(_RANGE.search(cell) for n in times.columns for cell in sheet.sample(n)[:1]):
        return "start"  # the start of `08:00-09:00` is what is read
    names = (" ".join(words(sheet.header[n])) for n in times.columns)
    says_end = _ENDING_IN_TITLE.search(_title(sheet)) or any(map(_END_IN_NAME.search, names))
    return context.options.time_marks or ("end" if says_end else None)


def marks_end(sheet: Sheet, times: Timestamps, context: ReadContext) -> bool:
    """Say whether each time ends its interval. Ask if only a day's last time suggests it."""
    if marks := stated_marks(sheet, times, context):
        return marks == "end"
    is_midnight = times.clock_s % DAY_S == 0
    if is_midnight.any() and not is_midnight.all():
        midnights = sheet.where(is_midnight).sample(times.columns[-1])
        if midnights and all(map(_END_OF_DAY.search, midnights)):
            raise sheet.error(
                "has the time 24:00 and never 00:00, so its times may end their intervals; "
                "give --time-marks end, or --time-marks start to read them as stamped"
            )
    return False


def with_stated_zone(sheet: Sheet, times: Timestamps, context: ReadContext) -> Timestamps:
    """Give the times the zone that their column's name, or a column of zones, states."""
    names = " ".join(sheet.header[n] for n in times.columns)
    found = _UTC_IN_NAME.search(names)
    # `Time (GMT/BST)` is a local clock.
    is_local = _ABBREVIATION.search(names) or "local" in names.lower()
    if found and (found[1] or not is_local) and times.lack_offsets:
        context.note(f"the times are in {found[0].strip().upper()}, as their column's name says")
        hours, minutes = found.groups("0")
        sign = -1 if hours.startswith("-") else 1
        times = _with_offset(times, int(hours) * HOUR_S + sign * int(minutes) * 60)
    if context.options.file_timezone:
        return times
    times = _with_zone_in_column(sheet, times)
    if times.timezone or not times.lack_offsets:
        return times
    city_zone = context.timezone(None)
    _check_zone_in_title(sheet, city_zone)
    if not city_zone:
        return times
    if _STANDARD_TIME.search(names):
        context.note("the times are in local standard time, with no summer time")
        year = pd.Timestamp(np.nanmedian(times.clock_s), unit="s").year
        seasons = (pd.Timestamp(year, month, 1, tz=city_zone) for month in (1, 7))
        return _with_offset(times, min(time.utcoffset().total_seconds() for time in seasons))
    stated = _ABBREVIATION.findall(names)
    if stated and _abbreviations(times, city_zone) - {*stated, *re.findall("GMT", names)}:
        raise sheet.error(
            f"says {stated[0]} in its header, which the city's clock does not always show; give "
            f"the zone of its times, as in --file-timezone UTC+1 or --file-timezone {city_zone}"
        )
    return times


def _check_zone_in_title(sheet: Sheet, city_zone: str | None) -> None:
    """Refuse to read times on the city's clock if the lines above the header speak of another."""
    title = _title(sheet)
    if (found := _UTC_IN_TITLE.search(title)) and city_zone not in ("UTC", "GMT"):
        stated = found[0].strip().upper()
        raise sheet.error(
            f"says {stated} above its header; give the zone of its times with "
            f"--file-timezone, as in --file-timezone '{stated}'"
        )
    if re.search(r"(?i)time[ _]?zone", title) and city_zone and city_zone not in title:
        raise sheet.error(
            "names a time zone above its header; give it as in --file-timezone UTC-7, "
            f"or give --file-timezone {city_zone}"
        )


def _abbreviations(times: Timestamps, timezone: str) -> set[str]:
    """Return what a zone's clock is called on the days of these times, such as CET and CEST."""
    noons = pd.to_datetime((pd.unique(times.clock_s // DAY_S) + 0.5) * DAY_S, unit="s").dropna()
    return {noon.tzname() for noon in noons.tz_localize(timezone, nonexistent="shift_forward")}


def _with_offset(times: Timestamps, offset_s: float) -> Timestamps:
    return replace(times, offset_s=np.nan_to_num(times.offset_s, nan=offset_s))


def _title(sheet: Sheet) -> str:
    return "\n".join(cell for row in sheet.above for cell in row)


def _with_zone_in_column(sheet: Sheet, times: Timestamps) -> Timestamps:
    """Take the zone from a column that names it, and refuse one that cannot be followed."""
    column = sheet.find_role("timezone")
    if column is None:
        return times
    position, texts = sheet.factorize(column)
    names = [name for name in texts if name]
    # CET and the like are zones too, but as abbreviations they stand for one season's offset.
    if len(names) == 1 and ("/" in names[0] or names[0] in ("UTC", "GMT")):
        with suppress(InputError):
            return replace(times, timezone=zone(names[0]).key)
    if not names or not times.lack_offsets:
        return times
    offset_s = parse_times(sheet, [f"2000-01-01 00:00 {text}" for text in texts]).offset_s
    if np.isnan(offset_s[np.array(texts) != ""]).any():
        raise sheet.error(
            f"has {some(names)} in its column {sheet.header[column]!r}; give the zone of its "
            f"times with --file-timezone, or a file for each zone"
        )
    return replace(times, offset_s=offset_s[position])
