"""Columns of flags, which mark readings as invalid. One that no option explains is refused."""

import re
from collections.abc import Sequence

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.base.notes import some
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.given_columns import GivenColumns
from thinsense.city.readers.names import is_flag
from thinsense.city.readers.numbers import loose_numbers
from thinsense.city.readers.sheet import Sheet, combinations
from thinsense.city.readers.table_columns import TableColumns, owner_of

_MOST_FLAGS = 50
"""A column with more different cells than this, such as `error`, is not one of flags."""
_MOST_FLAGS_OF_GAPS = 3
"""More different numbers than this, on rows with no other reading, may be readings themselves."""
_INVALID_CELLS = ("invalid", "false", "no", "0", "-1")
"""In a column named like `valid`, these say that a row is not."""
_LETTER = re.compile("[A-Z]")
_DIRECTIONS = set("NESW")


def drop_invalid(
    sheet: Sheet, columns: TableColumns, given: GivenColumns, values: Floats, context: ReadContext
) -> None:
    """Blank what the flags mark as invalid: a whole row, or the reading that the flag is for."""
    for column, good in given.flags.items():
        position, cells = sheet.factorize(column)
        valid = set(map(_plain_flag, good))
        is_invalid = np.array([_plain_flag(cell) not in valid for cell in cells])[position]
        owner = owner_of(sheet, column, columns.values, list(given.flags))
        flagged = values if owner is None else values[columns.values.index(owner)]  # a view
        context.drop(f"invalid by {sheet.header[column]}", ~np.isnan(flagged[..., is_invalid]))
        flagged[..., is_invalid] = np.nan


def check_unused_flags(
    sheet: Sheet, columns: TableColumns, given: GivenColumns, values: Floats
) -> None:
    """Refuse a column that may mark some readings as invalid, until the user says what it means."""
    has_reading = np.asarray(~np.isnan(values).all(0))
    for column in columns.unused:
        if "valid" in sheet.keys[column] and not given.values:
            _check_holds_no_readings(sheet, column, ~has_reading)
        if is_flag(sheet.header[column]) or _has_letter_codes(sheet, column, columns.station):
            # A flag on a row with no reading, such as `missing`, changes nothing.
            _check_marks_nothing(sheet, column, has_reading)


def _plain_flag(cell: str) -> float | str:
    """Make `1.0` the same flag as `1`, and `VALID` as `Valid`."""
    return next(iter(loose_numbers([cell])), cell.casefold())


def _has_letter_codes(sheet: Sheet, column: int, station: Sequence[int]) -> bool:
    """Say whether a column holds single letters, such as G and Y, that change at one station."""
    sample = set(sheet.sample(column))
    if sample <= _DIRECTIONS or not all(map(_LETTER.fullmatch, sample)):
        return False
    _, found = combinations(*map(sheet.factorize, (column, *station)))
    return len(found) > len({cells[1:] for cells in found})


def _check_holds_no_readings(sheet: Sheet, column: int, gaps: Bools) -> None:
    """Refuse a column such as `Validated data` that has numbers where the others have none."""
    position, texts = sheet.factorize(column)
    cells = [texts[n] for n in np.unique(position[gaps])[:_MOST_FLAGS]]
    if len(loose_numbers(cells)) > _MOST_FLAGS_OF_GAPS:
        name = sheet.header[column]
        raise sheet.error(
            f"may have readings in the column {name!r}; give --value-column '{name}', "
            f"or --ignore '{name}'"
        )


def _check_marks_nothing(sheet: Sheet, column: int, rows: Bools) -> None:
    """Refuse a column that may mark some of these rows as invalid."""
    name = sheet.header[column]
    position, texts = sheet.factorize(column)
    counts = np.bincount(position[rows], minlength=len(texts))
    cells = [texts[n] for n in np.argsort(-counts, kind="stable") if counts[n]]
    is_a_measure = any(number % 1 for number in loose_numbers(cells[:_MOST_FLAGS]))
    varies = 1 < len(cells) <= _MOST_FLAGS and not is_a_measure
    invalid_cells = _INVALID_CELLS if name.lower().startswith("valid") else ("invalid",)
    if varies or (cells and cells[0].lower() in invalid_cells):
        raise sheet.error(
            f"has the column {name!r}, which may mark invalid rows: it holds "
            f"{some(list(map(repr, cells)))}; give the valid ones, as in "
            f"--flag '{name}={cells[0]}', or give --ignore '{name}'"
        )
