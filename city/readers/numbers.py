"""Reads numbers from cells, with either decimal mark, grouped thousands and units."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.units import known_unit

BLANKS = frozenset(
    ("", "-", "--", "—", "–", "?", "na", "n/a", "n/d", "nd", "nan", "null", "none", "#n/a")
)
"""What people write for no value, in lower case."""

_CELL = re.compile(
    r"""(?ix) ([-+(]?) \s*                   # a sign, or an accountant's bracket
        ([.,]?\d(?:[\d.,'\ ]*\d)?\.?)        # digits, with any marks between them
        (e[-+]?\d+)? ([-)]?)                 # an exponent, and a sign or a bracket behind
        \s* (.*)                             # a unit
    """
)
_DIGITS_BY_MARK = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?")
"""Most cells are so, and this tells them ten times as fast."""
_FITS_EITHER_MARK = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_TYPOGRAPHY = str.maketrans("−–’", "--'")


@dataclass(frozen=True)
class CellNumbers:
    """The numbers in some columns of a sheet. Each array has a row for each of those columns."""

    values: Floats
    """NaN where a cell is blank or unreadable."""
    unreadable: Bools
    unit: Ints | None = None
    """Where cells state units: each cell's position in `units`."""
    units: Sequence[str] = ("",)


def read_numbers(
    sheet: Sheet, columns: Sequence[int], decimal: str | None = None, missing: Sequence[str] = ()
) -> CellNumbers:
    """Return the numbers of columns that share one decimal mark. `missing` texts are blanks.

    With no `decimal` the cells must show it, and a value such as `1,234` alone is an InputError.
    """
    shape = len(columns), sheet.rows
    arrays = [sheet.columns[n] for n in columns]
    if all(pa.types.is_integer(array.type) or pa.types.is_floating(array.type) for array in arrays):
        values = np.stack([array.to_numpy() for array in arrays], dtype=np.float64)
        return CellNumbers(values, np.zeros(shape, bool))

    cells = sheet.stacked(columns)
    likely_mark = decimal or ("," if sheet.separator == ";" else ".")
    if likely_mark == ".":
        with suppress(pa.ArrowInvalid):  # a clean file needs none of what follows
            filled = pc.if_else(pc.equal(cells, ""), None, cells)
            values = filled.cast(pa.float64()).to_numpy().reshape(shape)
            return CellNumbers(np.where(np.isinf(values), np.nan, values), np.isinf(values))

    coded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    texts = pc.fill_null(coded.dictionary, "")
    if likely_mark == "." and not _any_contains(texts, ","):
        decimal = "."
    distinct = _read_distinct(sheet, texts, decimal, missing)
    position = coded.indices.to_numpy().reshape(shape)
    unit = None if distinct.unit is None else distinct.unit[position]
    return CellNumbers(
        distinct.values[position], distinct.unreadable[position], unit, distinct.units
    )


def _read_distinct(
    sheet: Sheet, texts: pa.Array, decimal: str | None, missing: Sequence[str]
) -> CellNumbers:
    """Return the number of each distinct text, in arrays of one dimension."""
    # Most cells mean the same under any rule, and Arrow converts those at once.
    is_plain = _matches(texts, r"^-?\d+$" if decimal == "," else r"^-?\d+(\.\d+)?(e[-+]\d+)?$")
    if decimal is None:
        is_plain = is_plain & ~_matches(texts, _FITS_EITHER_MARK)
    values = np.full(len(texts), np.nan)
    values[is_plain] = texts.filter(is_plain).cast(pa.float64()).to_numpy()
    marks_shown = {"."} if _any_contains(texts.filter(is_plain), ".") else set()

    blanks = BLANKS | {text.strip().lower() for text in missing}
    unreadable = np.zeros(len(texts), bool)
    unit = np.zeros(len(texts), np.int64)
    units = {"": 0}
    ambiguous = []
    others = np.flatnonzero(~is_plain).tolist()
    for n, text in zip(others, texts.filter(~is_plain).to_pylist(), strict=True):
        if text.strip().lower() in blanks:
            continue
        by_mark, cell_unit = _parse_cell(text)
        if decimal:
            by_mark = {mark: value for mark, value in by_mark.items() if mark == decimal}
        unit[n] = units.setdefault(cell_unit, len(units))
        if not by_mark:
            unreadable[n] = True
        elif len(set(by_mark.values())) > 1:
            ambiguous.append((n, text, by_mark))
        else:
            values[n] = next(iter(by_mark.values()))
            if len(by_mark) == 1:
                marks_shown.update(by_mark)

    for n, text, by_mark in ambiguous:
        if len(marks_shown) != 1:
            raise sheet.error(
                f"has the value {text.strip()!r}, which is {by_mark['.']:g} with --decimal . "
                f"and {by_mark[',']:g} with --decimal , ; give the one that is meant"
            )
        values[n] = by_mark[next(iter(marks_shown))]
    return CellNumbers(values, unreadable, unit if len(units) > 1 else None, list(units))


def _matches(texts: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


def _any_contains(texts: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def is_number(text: str) -> bool:
    """Say whether a text is a number under either decimal mark, with or without a unit."""
    return bool(_PLAIN.fullmatch(text) or _parse_cell(text)[0])


def loose_numbers(texts: Sequence[str]) -> list[float]:
    """Return the numbers among a few texts. Where either mark fits, the point is the decimal."""
    parsed = (_parse_cell(text)[0] for text in texts)
    return [next(iter(by_mark.values())) for by_mark in parsed if by_mark]


def _parse_cell(text: str) -> tuple[dict[str, float], str]:
    """Return a cell's value under each decimal mark that it allows, and its unit."""
    plain = unicodedata.normalize("NFKC", text).strip().translate(_TYPOGRAPHY)
    found = _CELL.fullmatch(plain.removeprefix("'"))
    if not found:
        return {}, ""
    before, digits, exponent, after, suffix = found.groups("")
    unit = known_unit(suffix) if suffix else ""
    if unit is None or (before == "(") != (after == ")"):
        return {}, ""
    sign = -1 if before in ("-", "(") or after == "-" else 1
    by_mark = {}
    for mark, form in _DIGITS_BY_MARK.items():
        if form.fullmatch(digits):
            ungrouped = re.sub(rf"[^\d{mark}]", "", digits)
            by_mark[mark] = sign * float(ungrouped.replace(",", ".") + exponent)
    return by_mark, unit
