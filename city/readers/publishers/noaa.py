"""NOAA's daily summaries (GHCN) and hourly reports (ISD), whose values are scaled or packed."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from thinsense.base.parts import Part
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.formats import frame_sheet
from thinsense.city.readers.given_columns import GivenColumns
from thinsense.city.readers.publisher import Match
from thinsense.city.readers.publishers.reshaping import with_sums_marked
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.sheet_readings import SheetReadings
from thinsense.city.readers.tables import table_readings
from thinsense.city.readers.units import known_unit
from thinsense.city.times import HOUR_S

_GHCN_ID = re.compile(r"[A-Z]{2}[0-9A-Z-]{9}")
_GHCN_ROW = re.compile(rf"{_GHCN_ID.pattern},\d{{8}},[A-Z][A-Z0-9]{{3}},-?\d+,")
_GHCN_HEADER = ["ID", "DATE", "ELEMENT", "DATA_VALUE", "M_FLAG", "Q_FLAG"]
_PADDED_NUMBER = re.compile(r'"  +-?\d+"')
_GHCN_MISSING = -9999
_ELEMENTS = {
    "TAVG": ("temperature", "°C"),
    "TMAX": ("temperature_max", "°C"),
    "TMIN": ("temperature_min", "°C"),
    "PRCP": ("precipitation", "mm"),
    "AWND": ("wind_speed", "m/s"),
    "AWDR": ("wind_direction", "°"),
}
_US_UNITS = {"°C": "°F", "mm": "in", "m/s": "mph"}
_TENTHS, _METRIC, _US = "tenths of °C, mm and m/s", "°C, mm and m/s", "°F, inches and mph"

# Each field's column, quantity and unit, the place of its value, its missing code and its scale.
# Its quality code follows the value.
_ISD_FIELDS = (
    ("tmp", "temperature", "°C", 0, 9999, 10),
    ("dew", "dew_point", "°C", 0, 9999, 10),
    ("wnd", "wind_direction", "°", 0, 999, 1),
    ("wnd", "wind_speed", "m/s", 3, 9999, 10),
)
_ISD_RAIN_COLUMNS = ("aa1", "aa2", "aa3", "aa4")
_ISD_MISSING_RAIN = 9999
_ISD_WHOLE_RAIN = ("2", "9")
"""The condition codes of a trace and of an ordinary amount. Others mark a part, or an estimate."""
_ISD_BAD_QUALITY = ("2", "3", "6", "7")
"""The codes of suspect and of erroneous values."""
_ISD_NOT_ROUTINE = ("FM-16", "SAOSP", "SOD", "SOM")
"""Special reports, and the summaries of a day and a month."""
_ISD_PARTS = 5


class Noaa(Part):
    """NOAA's CSV files of GHCN daily summaries and of ISD hourly reports."""

    def recognise(self, sheet: Sheet) -> Match | None:
        """Recognise either set by its header, or GHCN by the form of its first row."""
        return Match() if _is_isd(sheet) or _is_ghcn_long(sheet) or _is_ghcn_wide(sheet) else None

    def read(self, sheet: Sheet, context: ReadContext) -> pd.DataFrame | SheetReadings:
        """Return each valid reading."""
        if _is_isd(sheet):
            return _isd_readings(sheet, context)
        if _is_ghcn_wide(sheet):
            cells = _ghcn_wide_cells(sheet)
            return _ghcn_readings(cells, _ghcn_scale(sheet, cells, context), context)
        if not sheet.has("element"):
            sheet = sheet.with_header(_GHCN_HEADER)
        keys = {"station": "id", "time": "date", "cell": "datavalue", "flag": "qflag"}
        cells = pd.DataFrame({name: _texts(sheet, key) for name, key in keys.items()})
        cells["time"] = cells["time"].str.replace(r"^(\d{4})(\d\d)", r"\1-\2-", regex=True)
        return _ghcn_readings(cells.assign(element=_texts(sheet, "element")), _TENTHS, context)


def _texts(sheet: Sheet, key: str) -> pd.Series:
    return pd.Series(sheet.texts(sheet.column(key)), dtype="str")


def _station_rows(sheet: Sheet) -> pd.DataFrame:
    """Return each row's time and station, with what else it says of the station."""
    keys = [key for key in ("station", "name", "latitude", "longitude") if sheet.has(key)]
    return pd.DataFrame({"time": _texts(sheet, "date")} | {key: _texts(sheet, key) for key in keys})


def _is_ghcn_long(sheet: Sheet) -> bool:
    has_header = sheet.has("id", "date", "element", "datavalue", "qflag")
    return has_header or bool(_GHCN_ROW.match(sheet.text))


def _is_ghcn_wide(sheet: Sheet) -> bool:
    """Tell GHCN daily from NOAA's other summaries, which share columns, by its ids and dates."""
    if not (sheet.has("station", "date") and _ELEMENTS.keys() & set(sheet.header)):
        return False
    ids, dates = sheet.sample(sheet.column("station")), sheet.sample(sheet.column("date"))
    are_days = all(len(date) > len("2023-03") for date in dates)
    return bool(ids) and all(map(_GHCN_ID.fullmatch, ids)) and are_days


def _ghcn_wide_cells(sheet: Sheet) -> pd.DataFrame:
    """Return a row for each element of each day, with its cell and its quality flag."""
    rows, tables = _station_rows(sheet), []
    for element in filter(sheet.header.__contains__, _ELEMENTS):
        flag, attributes = "", f"{element.lower()}attributes"
        if sheet.has(attributes):
            flag = _parts(sheet, attributes)[1]
        tables.append(rows.assign(element=element, cell=_texts(sheet, element.lower()), flag=flag))
    return pd.concat(tables, ignore_index=True)


def _ghcn_scale(sheet: Sheet, cells: pd.DataFrame, context: ReadContext) -> str:
    """Tell which of three scales a file has, by how its numbers are written. It states none."""
    if _PADDED_NUMBER.search(sheet.text):
        return _TENTHS
    if given := {known_unit(unit) for unit in context.options.units.values()}:
        return _US if given & set(_US_UNITS.values()) else _METRIC
    temperatures = cells["cell"][cells["element"].isin(["TAVG", "TMAX", "TMIN"])]
    amounts = cells["cell"][cells["element"].isin(["PRCP", "AWND"])]
    has_hundredths = amounts.str.contains(r"\.\d\d$").any()
    has_parts_of_degrees = temperatures.str.contains(r"\.\d*[1-9]").any()
    if has_hundredths != has_parts_of_degrees:
        return _US if has_hundredths else _METRIC
    if amounts.str.fullmatch(r"[1-9]\d+").any() and not cells["cell"].str.contains(r"\.").any():
        return _TENTHS
    quantity, unit = _ELEMENTS[cells["element"].iloc[0]]
    raise sheet.error(
        "does not show whether it was ordered in metric or standard units; say which, as in "
        f"--unit '{quantity}={unit}' or --unit '{quantity}={_US_UNITS.get(unit, unit)}'"
    )


def _ghcn_readings(cells: pd.DataFrame, scale: str, context: ReadContext) -> pd.DataFrame:
    context.note(f"GHCN's values are read in {scale}; of its elements, {', '.join(_ELEMENTS)}")
    value = pd.to_numeric(cells["cell"], errors="coerce")
    is_reading = cells["element"].isin(_ELEMENTS) & value.notna() & (value != _GHCN_MISSING)
    is_flagged = cells["flag"] != ""
    context.drop("failed NOAA's quality check", is_reading & is_flagged)
    table = cells.assign(value=value)[is_reading & ~is_flagged]
    quantity = table["element"].map({code: name for code, (name, _) in _ELEMENTS.items()})
    unit = table["element"].map({code: unit for code, (_, unit) in _ELEMENTS.items()})
    if scale == _TENTHS:
        table["value"] /= np.where(unit == "°", 1, 10)
    elif scale == _US:
        unit = unit.replace(_US_UNITS)
    return table.drop(columns=["element", "cell", "flag"]).assign(quantity=quantity, unit=unit)


def _is_isd(sheet: Sheet) -> bool:
    has_field = sheet.find("tmp", "dew", "wnd", "aa1") is not None
    return has_field and sheet.has("station", "date", "reporttype")


def _parts(sheet: Sheet, key: str) -> pd.DataFrame:
    """Return the parts that commas separate in a column's cells, with "" for any that lack."""
    position, texts = sheet.factorize(sheet.column(key))
    parts = [(text.split(",") + [""] * _ISD_PARTS)[:_ISD_PARTS] for text in texts]
    return pd.DataFrame(parts, columns=range(_ISD_PARTS)).iloc[position].reset_index(drop=True)


def _isd_fields(sheet: Sheet) -> Iterator[tuple[str, str, pd.Series, pd.Series]]:
    """Yield each field's quantity and unit, its values, and which of them are not valid."""
    for key, quantity, unit, place, missing, scale in _ISD_FIELDS:
        if sheet.has(key):
            parts = _parts(sheet, key)
            value = pd.to_numeric(parts[place], errors="coerce")
            is_bad = parts[place + 1].isin(_ISD_BAD_QUALITY)
            yield quantity, unit, value.mask(value == missing) / scale, is_bad
    for key in filter(sheet.has, _ISD_RAIN_COLUMNS):
        hours, depth, condition, quality, _ = (cells for _, cells in _parts(sheet, key).items())
        value = pd.to_numeric(depth.where(hours == "01"), errors="coerce")
        is_bad = quality.isin(_ISD_BAD_QUALITY) | ~condition.isin(_ISD_WHOLE_RAIN)
        yield "precipitation", "mm", value.mask(value == _ISD_MISSING_RAIN) / 10, is_bad


def _isd_readings(sheet: Sheet, context: ReadContext) -> SheetReadings:
    table = frame_sheet(sheet.name, _isd_hours(sheet, context))
    readings = table_readings(table, GivenColumns(), context)
    return with_sums_marked(readings, "precipitation".__eq__, HOUR_S, context)


def _isd_hours(sheet: Sheet, context: ReadContext) -> pd.DataFrame:
    """Return, for each whole hour and quantity, the valid routine report nearest to it."""
    context.note("ISD's times are UTC; each hour takes the routine report nearest to it")
    rows = _station_rows(sheet)
    reported = pd.to_datetime(rows["time"], format="ISO8601", utc=True)
    hour = (reported + pd.Timedelta(minutes=30)).dt.floor("h")
    rows = rows.assign(time=hour, distance=(reported - hour).abs())
    is_routine = ~_texts(sheet, "reporttype").isin(_ISD_NOT_ROUTINE)
    tables = []
    for quantity, unit, value, is_bad in _isd_fields(sheet):
        context.drop("special report or summary", value.notna() & ~is_routine)
        context.drop("failed NOAA's quality check", value.notna() & is_routine & is_bad)
        table = rows.assign(quantity=quantity, unit=unit, value=value)
        tables.append(table[value.notna() & is_routine & ~is_bad])
    valid = pd.concat(tables).sort_values(["time", "distance"], kind="stable")
    nearest = valid.drop_duplicates(["station", "quantity", "time"])
    context.drop("second reading in one period", len(valid) - len(nearest))
    return nearest.drop(columns="distance").reset_index(drop=True)
