"""Station lists and road graphs."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from thinsense.city.arrays import Floats
from thinsense.city.errors import InputError
from thinsense.city.quantities import KINDS
from thinsense.city.readers import madrid
from thinsense.city.readers.files import sheets
from thinsense.city.readers.names import split_unit
from thinsense.city.readers.numbers import is_number, numbers
from thinsense.city.readers.sheet import Sheet

WEIGHT_SCALE_M = 1000
"""The length given to a road of weight 1/e. A weight is exp(-(length / scale)²), and its scale is lost."""

_METRES = {"km": 1000, "mi": 1609.344, "miles": 1609.344, "ft": 0.3048}


def read_stations(path: Path | str) -> pd.DataFrame:
    """`station`, and `kind`, `latitude`, `longitude` and `district` where the list has them."""
    wanted = "a list of stations; give a table with station and any of latitude, longitude, district and kind"
    if Path(path).suffix.lower() in (".geojson", ".json"):
        return merge_stations(_read(_points(Path(path)), stations_of, wanted))
    return merge_stations(_read(path, stations_of, wanted))


def _points(path: Path) -> pd.DataFrame:
    """GeoJSON points as a table. One with no id or name is numbered."""
    try:
        rows = []
        for n, feature in enumerate(json.loads(path.read_bytes())["features"], 1):
            if feature["geometry"]["type"] != "Point":
                raise InputError(f"feature {n} of {path} is a {feature['geometry']['type']}; give points only")
            given = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
            names = (given.get("station"), given.get("id"), feature.get("id"), given.get("name"), n)
            east, north = feature["geometry"]["coordinates"][:2]
            rows.append({key: given[key] for key in given.keys() & {"kind", "district"}})
            rows[-1] |= {
                "station": str(next(name for name in names if name is not None)),
                "latitude": north,
                "longitude": east,
            }
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{path} is not GeoJSON with a list of point features; export it as a FeatureCollection"
        ) from None
    return pd.DataFrame(rows)


def read_roads(path: Path | str) -> pd.DataFrame:
    """`upstream`, `downstream` and `length_m`, from a table of from, to and a distance or a weight."""
    return merge_roads(_read(path, roads_of, "a road graph; give a table with from, to and distance"))


def _read(
    path: Path | str | pd.DataFrame, reader: Callable[[Sheet], pd.DataFrame | None], wanted: str
) -> list[pd.DataFrame]:
    tables = [table for sheet in sheets(path, []) if (table := reader(sheet)) is not None]
    if not tables:
        raise InputError(f"{'the file' if isinstance(path, pd.DataFrame) else path} is not {wanted}")
    return tables


def merge_stations(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """For each station and column, the first list that has a value gives it."""
    return pd.concat(tables).groupby("station", sort=False, as_index=False).first()


def merge_roads(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).drop_duplicates(["upstream", "downstream"], ignore_index=True)


def station_ids(sheet: Sheet, column: int) -> tuple[np.ndarray, list[str]]:
    """Like `Sheet.labels`, but an id that became `8.0` on its way through a float column is `8`."""
    position, texts = sheet.labels(column)
    merged, ids = pd.factorize(np.array([re.sub(r"^(\d+)\.0$", r"\1", text) for text in texts], object))
    return merged[position], list(ids)


def _ids(sheet: Sheet, column: int) -> np.ndarray:
    position, ids = station_ids(sheet, column)
    return np.asarray(np.array(ids, object)[position])


def _bare_triple(sheet: Sheet) -> str | None:
    """What a file of three columns with no header holds: DCRNN's locations, or its distances."""
    if len(sheet.header) != 3 or not is_number(sheet.header[2]) or not sheet.header[0]:
        return None
    if re.fullmatch(r"-?\d{1,2}[.,]\d+", sheet.header[1]):
        return "station latitude longitude"
    return "from to distance" if re.fullmatch(r"[\w-]+ [\w-]+", " ".join(sheet.header[:2])) else None


def stations_of(sheet: Sheet) -> pd.DataFrame | None:
    """The stations of a sheet that lists some."""
    if (published := madrid.places(sheet)) is not None:
        return published
    if (bare := _bare_triple(sheet)) and bare.startswith("station"):
        sheet = sheet.under(bare.split())
    column = sheet.role("station")
    column = sheet.find("id", "code", "name") if column is None else column
    if column is None:
        return None
    table = station_details(sheet, column)
    if (kind := sheet.role("kind")) is not None and (wrong := set(table["kind"].dropna()) - set(KINDS)):
        raise sheet.error(f"has the {sheet.header[kind]} {min(wrong)!r}; use one of {', '.join(KINDS)}")
    for name, limit in (("latitude", 90), ("longitude", 180)):
        if name in table and (outside := table[table[name].abs() > limit]).size:
            raise sheet.error(
                f"puts {outside['station'].iloc[0]} at {name} {outside[name].iloc[0]:g}; use decimal degrees"
            )
    return table.dropna(thresh=2) if len(table.columns) > 1 else None


def station_details(sheet: Sheet, column: int) -> pd.DataFrame:
    """What the columns of a list, or of a table of readings, say about the stations in `column`."""
    table = pd.DataFrame({"station": pd.Series(_ids(sheet, column), dtype="str")})
    if (found := sheet.role("kind")) is not None:
        table["kind"] = pd.Series(sheet.texts(found), dtype="str").str.lower()
    table = table.assign(**coordinates(sheet))
    if (found := sheet.role("district")) is not None:
        table["district"] = _ids(sheet, found)
    elif sheet.has("freeway", "direction"):
        table["district"] = _ids(sheet, sheet.at("freeway")) + " " + sheet.texts(sheet.at("direction"))
    table = table[table["station"] != ""]
    return table.replace({name: {"": None, " ": None} for name in ("kind", "district") if name in table})


def coordinates(sheet: Sheet) -> dict[str, Floats]:
    """`latitude` and `longitude`, where the sheet has them."""
    found = {}
    for name in ("latitude", "longitude"):
        if (column := sheet.role(name)) is not None:
            # Degrees never reach a thousand, so either mark is a decimal mark.
            comma = any("," in cell for cell in sheet.sample(column))
            found[name] = numbers(sheet, [column], "," if comma else ".").values[0]
    return found


def roads_of(sheet: Sheet) -> pd.DataFrame | None:
    """The roads of a sheet that lists some. A road from a station to itself is none."""
    if (bare := _bare_triple(sheet)) and bare.startswith("from"):
        sheet = sheet.under(bare.split())
    upstream, downstream, length, weight = map(sheet.role, ("upstream", "downstream", "length", "weight"))
    column = weight if length is None else length
    if upstream is None or downstream is None or column is None:
        return None
    cells = numbers(sheet, [column])
    value = cells.values[0]
    wrong = cells.unreadable[0] | (value < 0) | ((value > 1) & (length is None))
    if wrong.any():
        raise sheet.error(
            f"has the {sheet.header[column]} {sheet.texts(column)[wrong][0]!r}; "
            "give distances in metres, or weights from 0 to 1"
        )
    if length is None:
        value = WEIGHT_SCALE_M * np.sqrt(np.abs(np.log(np.where(value > 0, value, np.nan))))
    else:
        unit = "km" if sheet.keys[length].endswith("km") else split_unit(sheet.header[length])[1].lower()
        value = value * _METRES.get(unit, 1)
    ends = {"upstream": _ids(sheet, upstream), "downstream": _ids(sheet, downstream)}
    roads = pd.DataFrame(ends, dtype="str").assign(length_m=value)
    joined = (roads["upstream"] != roads["downstream"]) & (roads[list(ends)] != "").all(axis=1)
    return roads[joined & np.isfinite(value)]
