"""Tables with a row for each day and a column for each time of day."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from thinsense.city.readers.names import SUMMARIES
from thinsense.city.readers.sheet import Sheet, check_rows

_TIME_OF_DAY = re.compile(r"(?i)(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?(?: ?[-–] ?\d\d?:\d\d)?)")
_HOUR = re.compile(r"(?i)(?:h|hr|hour|hora)[ _]?([01]?\d|2[0-4])")
_HOURS = re.compile("|".join(rf"0?({n})[-_–]0?(?:{n + 1}|{(n + 1) % 24})" for n in range(24)))
"""Matches `08_09` and `23-24`, with a group for the first hour."""
_FORMS = (
    # The new column's name, the form of the old ones, and how many of those there must be.
    ("time of day", _TIME_OF_DAY, 3),
    ("hour", _HOUR, 12),  # H1 to H4 may be sensors
    ("hour", _HOURS, 12),
)


def unstack_times(sheet: Sheet) -> Sheet:
    """Return the sheet with a row for each time, if its columns are named like `08:00` or `H08`."""
    for time_name, form, least_columns in _FORMS:
        matches = enumerate(form.fullmatch(name) for name in sheet.header)
        times = {column: "".join(found.groups("")) for column, found in matches if found}
        if len(times) >= least_columns:
            return _unstack(sheet, time_name, times)
    return sheet


def _unstack(sheet: Sheet, time_name: str, times: dict[int, str]) -> Sheet:
    """Turn the columns of `times` into a column of times and one of values."""
    check_rows(sheet.name, sheet.rows * len(times))
    row, time = np.divmod(np.arange(sheet.rows * len(times)), len(times))
    stacks = {"value": list(times)}
    # Each time may be followed by its own flag, as `H01` is by `V01`.
    followers = [n + 1 for n in times if n + 1 not in times and n + 1 < len(sheet.header)]
    if len(followers) == len(times):
        stacks["flag"] = followers
    left_out = {*times, *stacks.get("flag", ())}
    others = [n for n, key in enumerate(sheet.keys) if n not in left_out and key not in SUMMARIES]
    columns = [
        *(sheet.columns[n].take(row) for n in others),
        pa.chunked_array([list(times.values())]).take(time),
        *(sheet.stacked(stack).take(time * sheet.rows + row) for stack in stacks.values()),
    ]
    header = [*(sheet.header[n] for n in others), time_name, *stacks]
    return replace(sheet, header=header, load=columns.copy)
