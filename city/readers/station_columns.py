"""What a table says about its stations: their names, types, kinds, places and districts."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from thinsense.base.arrays import Floats
from thinsense.city.quantities import KINDS
from thinsense.city.readers.ids import factorize_ids, read_ids
from thinsense.city.readers.numbers import is_number, loose_numbers, read_numbers
from thinsense.city.readers.sheet import Sheet

_PART = r"(\d+(?:\.\d+)?) ?"
_ANGLE = re.compile(
    rf"([-+NSEW])? ?{_PART}(?:[°º] ?(?:{_PART}['′’] ?(?:{_PART}(?:[\"″”]|'') ?)?)?)?([NSEWO])?"
)
"""A sign, degrees, minutes, seconds and a compass letter. `O` is the Spanish for west."""
_LATITUDE = re.compile(r"-?\d{1,2}[.,]\d+")
_DESCRIBING_ROWS = 100
_MOST_DEGREES = {"latitude": 90, "longitude": 180}
_MOST_CITY_DEGREES = 2
"""A column `Y` is a latitude only if it spans less than this, as one city's stations do."""


def stations_of(sheet: Sheet, given: Sequence[int] = ()) -> pd.DataFrame | None:
    """Return the stations of a sheet, or None if it lists none. `given` are the columns of ids."""
    if _is_bare_station_list(sheet):
        sheet = sheet.with_header(["station", "latitude", "longitude"])
    column = sheet.find_role("station")
    if column is None:
        column = sheet.find("id", "code", "name")
    columns = given or ([] if column is None else [column])
    if not columns:
        return None
    table = station_details(sheet, *columns)
    _check_kinds(sheet, table)
    _check_degrees(sheet, table)
    return table.dropna(thresh=2) if len(table.columns) > 1 else None


def _is_bare_station_list(sheet: Sheet) -> bool:
    """Say whether a sheet has no header, and its first row is an id, a latitude and a longitude."""
    if len(sheet.header) != 3:
        return False
    station, latitude, longitude = sheet.header
    return bool(station and _LATITUDE.fullmatch(latitude) and is_number(longitude))


def _check_kinds(sheet: Sheet, table: pd.DataFrame) -> None:
    column = sheet.find_role("kind")
    if column is not None and (unknown := set(table["kind"].dropna()) - set(KINDS)):
        raise sheet.error(
            f"has the {sheet.header[column]} {min(unknown)!r}; use one of {', '.join(KINDS)}"
        )


def _check_degrees(sheet: Sheet, table: pd.DataFrame) -> None:
    for name, limit in _MOST_DEGREES.items():
        column = sheet.find_role(name)
        if column is not None and table[name].isna().all():
            unreadable = [cell for cell in sheet.sample(column) if re.search(r"\d", cell)]
            if unreadable:
                raise sheet.error(f"has the {name} {unreadable[0]!r}; use decimal degrees")
        if name in table and len(outside := table[table[name].abs() > limit]):
            first = outside.iloc[0]
            raise sheet.error(
                f"puts {first['station']} at {name} {first[name]:g}; use decimal degrees"
            )


def station_details(sheet: Sheet, *columns: int) -> pd.DataFrame:
    """Return what a list, or a table of readings, says about the stations that `columns` name."""
    position, ids = factorize_ids(sheet, *columns)
    roles = ("name", "type", "kind", "district")
    # A station's first few rows describe it well enough, and there may be millions.
    is_early = pd.Series(position).groupby(position).cumcount().to_numpy() < _DESCRIBING_ROWS
    sheet = sheet.where(is_early)
    table = pd.DataFrame({"station": pd.Series(np.array(ids)[position[is_early]], dtype="str")})
    for role in roles:
        if (column := sheet.find_role(role)) is not None and column not in columns:
            table[role] = read_ids(sheet, column) if role == "district" else sheet.texts(column)
    if "district" not in table and sheet.has("freeway", "direction"):
        freeway = read_ids(sheet, sheet.column("freeway"))
        table["district"] = freeway + " " + sheet.texts(sheet.column("direction"))
    for role in ("type", "kind"):
        if role in table:
            table[role] = table[role].str.lower()
    blanks = {role: {"": None, " ": None} for role in roles if role in table}
    table = table.assign(**coordinates(sheet)).replace(blanks)
    return table[table["station"] != ""].drop_duplicates()


def coordinates(sheet: Sheet) -> dict[str, Floats]:
    """Return each row's `latitude` and `longitude` in degrees, where the sheet has them."""
    found = {}
    for name, axis in (("latitude", "y"), ("longitude", "x")):
        column = sheet.find_role(name)
        if column is None and _has_degrees_in_x_and_y(sheet):
            column = sheet.column(axis)
        if column is not None:
            found[name] = _read_degrees(sheet, column)
    return found


def _has_degrees_in_x_and_y(sheet: Sheet) -> bool:
    """Say whether `X` and `Y`, as map programs name them, are degrees and not metres."""
    if not sheet.has("x", "y"):
        return False
    east, north = (np.abs(loose_numbers(sheet.sample(sheet.column(axis)))) for axis in "xy")
    is_in_range = (east <= 180).all() and (north <= 90).all()
    has_fractions = (north % 1).any()
    return bool(is_in_range and has_fractions and np.ptp(north) < _MOST_CITY_DEGREES)


def _read_degrees(sheet: Sheet, column: int) -> Floats:
    # Degrees never reach a thousand, so either mark is a decimal mark.
    has_comma = any("," in cell for cell in sheet.sample(column))
    cells = read_numbers(sheet, [column], "," if has_comma else ".")
    degrees: Floats = cells.values[0]
    if (is_angle := cells.unreadable[0]).any():
        degrees[is_angle] = [_parse_angle(text) for text in sheet.texts(column)[is_angle]]
    return degrees


def _parse_angle(text: str) -> float:
    """Return `3.70 W` or `3°42'9"W` as decimal degrees, and NaN for anything else."""
    found = _ANGLE.fullmatch(text.replace(",", "."))
    if not found:
        return np.nan
    before, degrees, minutes, seconds, after = found.groups("0")
    sign = -1 if {before, after} & set("-SWO") else 1
    return sign * (float(degrees) + float(minutes) / 60 + float(seconds) / 3600)
