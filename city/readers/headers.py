"""Finds the header among a file's first rows, below any title and above any row of units."""

import re
from collections.abc import Sequence

from thinsense.city.readers.names import ROLES, is_known, is_quantity, key
from thinsense.city.readers.sheet import DATE_LIKE, unescape_formula
from thinsense.city.readers.units import known_unit

HEAD_ROWS = 60
"""How far down a file its header may be."""

_BARE_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*$")
"""A number with a unit, such as `10 cm` or `0.1 °C`, may belong to a header."""
_ONE_LETTER_UNITS = {"%", "C", "F"}

_Rows = Sequence[Sequence[str]]


def find_header(rows: _Rows) -> tuple[list[str], int, _Rows]:
    """Return the column names, the row at which the data starts, and the rows above the names."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if not any(filled):
        return [], 0, []
    at = _header_row(rows, filled)
    header = [unescape_formula(" ".join(cell.split())) for cell in rows[at]]
    header[0] = header[0].removeprefix("# ")

    # Where a header takes two rows, a name that the lower one lacks stands in the upper one.
    above = rows[at - 1] if at else []
    if len(above) == len(header) and any(map(is_known, above)):
        header = [name or upper.strip() for name, upper in zip(header, above, strict=True)]

    below = [cell.strip(" ()[]") for cell in rows[at + 1]] if at + 1 < len(rows) else []
    if not _is_row_of_units(below):
        return header, at + 1, rows[:at]
    for n, unit in enumerate(below[: len(header)]):
        if unit.strip("-"):
            header[n] += f" ({unit})"
    return header, at + 2, rows[:at]


def _header_row(rows: _Rows, filled: list[int]) -> int:
    """Return the number of the header's row. `filled` counts the filled cells of each row."""
    usual_filled = max(filled, key=lambda count: count * filled.count(count))
    # A title fills few cells, and starts in the first.
    wide = [
        n
        for n, count in enumerate(filled)
        if 2 * count > usual_filled or (count and not rows[n][0].strip(" "))
    ]
    undated = [n for n in wide if not any(map(DATE_LIKE.match, set(rows[n])))]
    # No header lies below the last row that looks like data, unless there is no data at all.
    last_dated = max(set(wide) - set(undated), default=len(rows))
    worded = [n for n in undated if n < last_dated and not all(map(_BARE_NUMBER.match, rows[n]))]
    candidates = worded or undated[:1] or wide[:1]
    best = max(candidates, key=lambda n: (sum(map(is_known, rows[n])), filled[n], -n))
    if not any(_names_time(cell) or is_quantity(cell) for cell in rows[best]):
        # That may head a small table about the station, with the readings after an empty row.
        after_gap = (n for n in candidates if n > best and not filled[n - 1])
        best = next((n for n in after_gap if any(map(_names_time, rows[n]))), best)

    if sum(map(is_known, rows[best])) >= 2:
        return best
    # A row of numbers above it is a header of detector numbers, or starts a file with no header.
    return next((n for n in undated if n < best and _is_mostly_numbers(rows[n])), best)


def _is_mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(_BARE_NUMBER.match(cell)) for cell in cells) > len(cells)


def _names_time(cell: str) -> bool:
    return key(cell) in ROLES["time"]


def _is_row_of_units(cells: list[str]) -> bool:
    has_unit = any(
        known_unit(cell) if len(cell) > 1 else cell in _ONE_LETTER_UNITS for cell in cells
    )
    return has_unit and not any(_BARE_NUMBER.match(cell) or DATE_LIKE.match(cell) for cell in cells)
