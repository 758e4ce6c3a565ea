"""Which column of a table is what. Where that is not plain, the read stops and asks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from thinsense.base.arrays import Floats
from thinsense.base.notes import some
from thinsense.city.readers.given_columns import GivenColumns
from thinsense.city.readers.names import (
    ROLES,
    SUMMARIES,
    is_descriptive,
    is_flag,
    is_identifier,
    is_quantity,
    key,
    quantity_of,
    split_unit,
    words,
)
from thinsense.city.readers.numbers import BLANKS, is_number, read_numbers
from thinsense.city.readers.sheet import Sheet, combinations
from thinsense.city.readers.time_columns import TimeColumns
from thinsense.city.readers.units import known_unit

_COMPASS_POINTS = (
    *("N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE"),
    *("S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW"),
)
_REPEATS_ONE_IN = 10
"""A column names the stations only if over one row in this many would otherwise be a repeat."""
_INDEX_WORDS = {"aqi", "aqhi", "caqi", "daqi", "eaqi"}
"""The indices of air quality, which are worked out from concentrations."""
_NUMBERED = re.compile(r"[A-Za-z]*[-_ ]?\d+")


@dataclass(frozen=True)
class TableColumns:
    """The role of each column of a table of readings."""

    values: list[int]
    quantity: int | None
    unit: int | None
    """The column of units for the whole row."""
    own_units: dict[int, int]
    """For each column of readings that has a column of units to itself, that column."""
    station: Sequence[int]
    """Several make one id together."""
    unused: list[int]

    @classmethod
    def of(
        cls, sheet: Sheet, time: TimeColumns, given: GivenColumns, clock_s: Floats
    ) -> "TableColumns":
        """Infer each role that is not given. `clock_s` is each row's time."""
        taken = {*time.every, *given.station, *given.quantity}
        values = list(value_columns(sheet, time, given))
        quantity = next(iter(given.quantity), None)
        if quantity is None and not any(is_quantity(sheet.header[n]) for n in given.renamed):
            quantity = _quantity_column(sheet, values, taken)
        if quantity is not None and not given.values:
            named = sheet.find_role("value")
            values = [named] if named in values else [n for n in values if n != quantity]
        free = sorted(set(range(len(sheet.header))) - {*taken, *values, quantity})
        units = [n for n in free if _holds_units(sheet, n, quantity)]
        own_units = {
            owner: n for n in units if (owner := owner_of(sheet, n, values, units)) is not None
        }
        unit = next((n for n in units if n not in own_units.values()), None)
        free = [n for n in free if n not in (unit, *own_units.values())]
        station = given.station or _station_column(sheet, free, clock_s, quantity)
        unused = [n for n in free if n not in station and n not in given.flags]
        if not given.values:
            derived = _derived_columns(sheet, values, bool(station)) - set(given.renamed)
            unused += sorted(derived)
            values = [n for n in values if n not in derived]
        if not values:
            raise sheet.error(
                f"has no column of readings among {some(sheet.header)}; "
                "name one with --value-column"
            )
        return cls(values, quantity, unit, own_units, station, unused)


def holds_quantities(sheet: Sheet) -> bool:
    """Say whether the header alone shows that a sheet is meant to hold readings."""
    if any(map(is_quantity, sheet.header)) or sheet.find_role("value") is not None:
        return True
    detector_numbers = sum(map(str.isdigit, sheet.header))
    return detector_numbers > 3


def with_degrees(sheet: Sheet) -> Sheet:
    """Return the sheet with any wind direction that is a compass point, such as NNE, in degrees."""
    degrees = {point: f"{n * 22.5:e}" for n, point in enumerate(_COMPASS_POINTS)}
    columns = list(sheet.columns)
    for n, name in enumerate(sheet.header):
        if quantity_of(name) == "wind_direction" and degrees.keys() & set(sheet.sample(n)):
            position, texts = sheet.factorize(n)
            angles = [degrees.get(text, text) for text in texts]
            columns[n] = pa.chunked_array([angles]).take(position)
    return replace(sheet, load=lambda: columns)


def value_columns(sheet: Sheet, time: TimeColumns, given: GivenColumns) -> Iterator[int]:
    """Yield the columns that may hold readings."""
    if given.values:
        return iter(sorted({*given.values, *given.renamed}))
    taken = {*time.every, *given.station, *given.quantity, *given.flags}
    others = (n for n in range(len(sheet.header)) if n not in taken)
    return (n for n in others if n in given.renamed or _holds_readings(sheet, n))


def has_values(sheet: Sheet, time: TimeColumns, given: GivenColumns | None = None) -> bool:
    """Say whether any column may hold readings."""
    return next(value_columns(with_degrees(sheet), time, given or GivenColumns()), None) is not None


def _derived_columns(sheet: Sheet, values: list[int], has_station: bool) -> set[int]:
    """Return the columns of numbers that only sum up or describe the readings beside them."""
    keys: set[str] = set()
    if not has_station and len(values) > 2:
        keys.update(SUMMARIES)
    if {sheet.keys[n] for n in values} - {"count", "speed"}:
        keys.add("count")  # beside anything but a speed, it counts the samples behind a reading
    derived = {n for n in values if sheet.keys[n] in keys}
    if any(is_quantity(sheet.header[n]) for n in values):
        derived |= {n for n in values if _INDEX_WORDS & set(words(sheet.header[n]))}
    return derived


def _holds_readings(sheet: Sheet, column: int) -> bool:
    name = sheet.header[column]
    if name.isdigit():
        return True
    is_named = is_quantity(name) or sheet.keys[column] in ROLES["value"]
    if not is_named and is_descriptive(name):
        return False
    sample = [cell for cell in sheet.sample(column) if cell.lower() not in BLANKS]
    if not sample:
        return True
    # One number is enough under a quantity's name. Under any other, most cells must be numbers.
    numeric = sum(map(is_number, sample))
    if not numeric or (not is_named and 2 * numeric <= len(sample)):
        return False
    may_count_rows = not is_named or key(name) == "no"
    if may_count_rows and sheet.rows > 3 and sample[0] in ("0", "1"):
        steps = np.diff(read_numbers(sheet, [column], ".").values[0])
        return not (steps == 1).all()
    return True


def _quantity_column(sheet: Sheet, values: list[int], taken: set[int]) -> int | None:
    """Return the column that names each row's quantity, unless the header names the quantities."""
    value = sheet.find_role("value")
    if value not in values and any(is_quantity(sheet.header[n]) for n in values):
        return None
    for spelling in ROLES["quantity"]:
        if (column := sheet.find(spelling)) not in (None, value):
            return column
    for column in sorted(set(range(len(sheet.header))) - taken - set(values)):
        sample = sheet.sample(column)
        # `traffic` is also a type of station, and `noise` a kind of node.
        names = [cell for cell in sample if cell.lower() not in ("traffic", "noise")]
        is_plain = sheet.keys[column] not in ("kind", *ROLES["type"])
        if 2 * sum(map(is_quantity, sample if is_plain else names)) > len(sample):
            return column
    return None


def owner_of(sheet: Sheet, column: int, values: list[int], alike: Sequence[int]) -> int | None:
    """Return the column of readings that a column of units or flags is for, or None for all.

    It is the one that it is named after, as `no2_flag` is. If several columns `alike` have one
    name, each is for the readings just before it.
    """
    if len(values) < 2:
        return None
    own_words = words(sheet.header[column])
    by_words = {words(split_unit(sheet.header[n])[0]): n for n in reversed(values)}
    for length in range(len(own_words), 0, -1):
        if own_words[:length] in by_words:
            return by_words[own_words[:length]]
    is_one_of_several = sum(_stem(sheet.keys[n]) == _stem(sheet.keys[column]) for n in alike) > 1
    shares_a_word = column - 1 in values and own_words[:1] == words(sheet.header[column - 1])[:1]
    if is_one_of_several or shares_a_word:  # the latter as `wind_unit` after `wind_speed`
        return max((n for n in values if n < column), default=None)
    return None


def _stem(column_key: str) -> str:
    """Drop the number with which a spreadsheet or pandas tells `unit` from `unit.1`."""
    return column_key.rstrip("0123456789")


def _holds_units(sheet: Sheet, column: int, quantity: int | None) -> bool:
    """Say whether a column holds units: by its name, or else by cells that all are units."""
    sample = sheet.sample(column)
    name_words = words(sheet.header[column])
    if _stem(sheet.keys[column]) in ROLES["unit"] or set(name_words[-1:]) & set(ROLES["unit"]):
        is_numbered = all(_NUMBERED.fullmatch(cell) and not known_unit(cell) for cell in sample)
        # Such cells number devices, unless they go with the quantity and so are codes for units.
        return not (sample and is_numbered) or _goes_with(sheet, column, quantity)
    # A single letter, or two, may as well be a code.
    return bool(sample) and all(len(cell) > 2 and known_unit(cell) for cell in sample)


def _goes_with(sheet: Sheet, column: int, other: int | None) -> bool:
    """Say whether a column has digits only, and always the same beside one cell of another."""
    if other is None or not all(map(str.isdigit, sheet.sample(column))):
        return False
    _, pairs = combinations(sheet.factorize(other), sheet.factorize(column))
    return len(pairs) == len({cell for cell, _ in pairs})


def _station_column(
    sheet: Sheet, free: list[int], clock_s: Floats, quantity: int | None
) -> list[int]:
    """Return the one column that names each row's station, or none. Several need a choice."""
    for spelling in ROLES["station"]:
        if (column := sheet.find(spelling)) in free:
            return [column]
    rows = pd.DataFrame({"time": clock_s})
    if quantity is not None:
        rows["quantity"] = sheet.factorize(quantity)[0]
    rows = rows.dropna()
    repeats = rows.duplicated().sum()
    # A column with an unknown name counts only where none is named like an id.
    free = [n for n in free if is_identifier(sheet.header[n])] or free
    by_partition: dict[bytes, int] = {}  # a station's id and its name divide the rows alike
    for column in sorted(free, key=lambda n: "id" not in sheet.keys[n]):
        name = sheet.header[column]
        is_text = not any(map(is_number, sheet.sample(column))) and not is_flag(name)
        if not (is_identifier(name) or (is_text and _REPEATS_ONE_IN * repeats > len(rows))):
            continue
        position, ids = sheet.factorize(column)
        repeats_left = rows.assign(station=position[rows.index]).duplicated().sum()
        tells_rows_apart = _REPEATS_ONE_IN * repeats_left < repeats and len(ids) < len(rows)
        if tells_rows_apart or (is_identifier(name) and 2 * len(ids) <= len(rows)):
            by_partition.setdefault(position.tobytes(), column)
    candidates = list(by_partition.values())
    varying = [n for n in candidates if len(sheet.factorize(n)[1]) > 1]
    if len(varying) > 1:
        names = [sheet.header[n] for n in varying]
        raise sheet.error(
            f"may name its stations in any of {some(names)}; "
            f"say which, as in --station-column '{names[0]}'"
        )
    return varying or candidates[:1]
