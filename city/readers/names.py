"""What a column's name says: its role in the table, or its quantity and unit."""

import re
import unicodedata
from functools import lru_cache

from thinsense.city.quantities import QUANTITIES
from thinsense.city.readers.units import fits, known_unit

# Where several columns could fill a role, the earlier spelling wins.
_ROLES = {
    "time": "time timestamp datetime date ts fechahora fecha datum zeit zeitstempel epoch "
    "unixtime t timeutc utc datetimeutc timestamputc localtime starttime start createddate "
    "createdat reportedat",
    "year": "year yr yyyy ano anio jahr annee",
    "month": "month mo mes monat mois",
    "day": "day dy dia tag jour",
    "hour": "hour hr hh hora hourofday hourending stunde heure",
    "minute": "minute min minuto",
    "second": "second sec",
    "station": "station stationid stn stationcode sensorid sensor detectorid detector siteid "
    "sitecode site deviceid device deveui nodeid node locationid stationname sitename sensorname "
    "devicename estacion location loopid segmentid linkid monitor capteur messstelle messstation "
    "standort stationscode codesite stationsname nomsite",
    "quantity": "quantity parameter parametername variable pollutant field metric "
    "measure measurement magnitud polluant komponente schadstoff contaminante "
    "inquinante species",
    "value": "value reading val valor valeur wert messwert concentration result measurement",
    "unit": "unit units unidad unite einheit uom",
    "latitude": "latitude lat latitud latitudedeg latdeg breite breitengrad",
    "longitude": "longitude lon lng long longitud longitudedeg londeg lange langengrad",
    "district": "district borough neighbourhood neighborhood distrito area",
    "kind": "kind",
    "name": "name stationname sitename locationname sensorname devicename",
    "type": "type stationtype sitetype",
    "timezone": "timezone tz timezonename tzname zonahoraria zeitzone",
    "upstream": "upstream from fromid source origin src",
    "downstream": "downstream to toid target destination dst",
    "length": "lengthm length distancem distance dist cost metres meters lengthkm distancekm",
    "weight": "weight",
    "text": "text report reporttext description message tweet comment comments complaint summary "
    "body title details texto descripcion",
}
ROLES = {role: spellings.split() for role, spellings in _ROLES.items()}
"""The keys of the usual names of each kind of column."""
SUMMARIES = ("total", "sum", "mean", "average", "avg", "min", "max")
"""Columns that people add beside those of stations or hours."""

_ALIASES = {
    "so2": "sulphurdioxide sulfurdioxide",
    "co": "carbonmonoxide",
    "no": "nitricoxide nitrogenmonoxide",
    "no2": "nitrogendioxide",
    "nox": "nitrogenoxides",
    "o3": "ozone ozono",
    "toluene": "tol tolueno",
    "benzene": "c6h6 ben benceno",
    "ethylbenzene": "ebe",
    "temperature": "temp airtemp airtemperature temperatura temperatur lufttemperatur",
    "humidity": "rh hum relhum relativehumidity humedad humidite luftfeuchte luftfeuchtigkeit",
    "wind_speed": "ws wspd wspm wind windspd",
    "wind_direction": "wd wdir winddir",
    "precipitation": "precip prcp rain rainfall rainfallamount precipitacion niederschlag",
    "radiation": "solar solarradiation globalradiation irradiance ghi",
    "noise": "laeq leq noiselevel soundlevel ruido bruit larm",
    "traffic": "trafficflow trafficvolume trafficintensity intensidad",
    "speed": "trafficspeed vehiclespeed velocidad vitesse geschwindigkeit",
}
_QUANTITIES = {
    spelling: name
    for name in QUANTITIES
    for spelling in (name.replace("_", ""), *_ALIASES.get(name, "").split())
}
_FILLER_WORDS = ("avg", "average", "mean", "hourly", "daily", "concentration", "conc", "value")
_ROLE_KEYS = {spelling for spellings in ROLES.values() for spelling in spellings} | {"id"}
_DESCRIPTIVE_KEYS = {
    spelling
    for role in ("time", "latitude", "longitude", "district", "station", "text", "unit")
    for spelling in ROLES[role]
} - {"t"}
_ROW_NUMBER_NAMES = ("No", "No.", "no.", "NO.")
"""These number the rows, and are not nitric oxide."""
_LABEL_WORDS = {
    *("id", "idx", "index", "key", "code", "no", "nr", "num", "number", "row", "rownum", "rowid"),
    *("objectid", "fid", "seq", "serial", "ref", "flag", "qc", "weekday", "dayofweek", "week"),
    *("elevation", "altitude", "freeway", "lanes", "zip", "postcode", "poc", "mdl", "interval"),
    *("latitude", "longitude", "lat", "lon", "lng", "uncertainty", "complete", "completeness"),
    *("type", "numero", "record"),
}
"""A name that ends in one of these says something about a reading, and is not one."""
_LABEL_KEYS = {
    *("mdate", "doy", "dayofyear", "dayofmonth", "quarter", "period", "duration", "method"),
    *("easting", "northing", "lane", "room", "floor", "n", "samples", "observations", "coverage"),
}
"""So does a name that is just one of these. As an ending they may be a place's: `Latin Quarter`."""
_LABEL_PART = re.compile(
    r"(?:obs|observations?|samples?|readings?)(?:count|used)|[ck]oord|^identifi|nummer$"
)
"""So does one that counts the samples behind a reading, or is a coordinate or an id."""
_FLAG_WORD = re.compile(
    r"flags?|(?:in)?valid.*|qualifier|qc|qa|qaqc|qn|status|error|(?:qu|k[vw])alit.*|calidad|gultig.*"
)
_DEVICE_WORDS = {
    *("station", "site", "sensor", "device", "detector", "node", "location", "entity", "mote"),
    *("monitor", "meter", "logger", "probe", "serial", "mac", "eui"),
}
_ENDS_LIKE_AN_ID = {"humid", "valid", "invalid", "grid", "liquid", "solid", "acid", "madrid"}
_UNIT_LIKE = re.compile(
    r"(?i)[/^°]|[-−][123]"
    r"|\b(?:per|ppt|bft|beaufort|tenths?|k?pa|inhg|m?v|m|rpm|ms|deg|degrees?|dbm|dbfs|[kmg]?bps)\b"
)
"""Shows a unit that is not known. What else stands in brackets is a remark: `Temp (roof)`."""
_STREET_WORDS = {"street", "st", "road", "rd", "lane", "avenue", "way", "square", "park"}
_CACHED_NAMES = 1 << 16
"""More than any table has columns, since each name is asked about many times."""
_BRACKETS = re.compile(r"(.+?)\s*[(\[（［](.*)[)\]）］]")


@lru_cache(_CACHED_NAMES)
def words(name: str) -> tuple[str, ...]:
    """Return a name's words in lower case, with no accents. `stationId` has two."""
    decomposed = unicodedata.normalize("NFKD", name)
    unaccented = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unaccented)
    return tuple(re.findall(r"[^\W_]+", spaced.lower()))


@lru_cache(_CACHED_NAMES)
def key(name: str) -> str:
    """Return a name without its case, accents, punctuation and bracketed ending."""
    bare, _ = split_unit(name)
    return "".join(words(bare))


def split_unit(name: str) -> tuple[str, str]:
    """Return a name without its bracketed ending, and what stands in those brackets."""
    found = _BRACKETS.fullmatch(name)
    return (found[1], found[2].strip()) if found else (name, "")


@lru_cache(_CACHED_NAMES)
def quantity_and_unit(name: str) -> tuple[str, str]:
    """Return the quantity that a name stands for, or else the name, and the unit that it states."""
    bare, bracketed = split_unit(name)
    before_comma, _, after_comma = bare.rpartition(",")
    if before_comma and known_unit(after_comma):  # `Temp, °C`, perhaps with a remark in brackets
        bare, bracketed = before_comma, after_comma.strip()
    if bare.isalpha() and bracketed and not is_quantity(bare) and is_quantity(bracketed):
        return quantity_and_unit(bracketed)  # `Feinstaub (PM10)`
    unit = known_unit(bracketed) or (bracketed if _UNIT_LIKE.search(bracketed) else "")
    if bare.rstrip() in _ROW_NUMBER_NAMES and not unit:
        return name, ""
    # The last words may be a unit, as in `NO2_ppb`.
    parts = [word for word in words(bare) if word not in _FILLER_WORDS]
    for cut in range(len(parts), 0, -1):
        quantity = _QUANTITIES.get("".join(parts[:cut]))
        trailing_unit = known_unit("".join(parts[cut:]), quantity)
        if quantity and cut == len(parts):
            return quantity, known_unit(bracketed, quantity) or unit
        if quantity and trailing_unit and fits(quantity, trailing_unit):
            return quantity, unit or trailing_unit
    return (bare.strip(), unit) if unit else (name, "")


def quantity_of(name: str) -> str:
    """Return the quantity that a name stands for, or else the name without its unit."""
    return quantity_and_unit(name)[0]


def is_quantity(name: str) -> bool:
    """Say whether a name stands for one of the known quantities."""
    return quantity_of(name) in QUANTITIES


@lru_cache(_CACHED_NAMES)
def is_known(name: str) -> bool:
    """Say whether a name is a usual one for a column: that of a role or of a quantity."""
    return key(name) in _ROLE_KEYS or is_quantity(name)


def is_label(name: str) -> bool:
    """Say whether a column's numbers name, order or describe things, and so are not readings."""
    bare, _ = split_unit(name)
    parts = words(bare)
    if not parts or parts[0] in ("id", "unnamed") or parts[-1] in _LABEL_WORDS:
        return True
    is_label_key = key(name) in _LABEL_KEYS or bool(_LABEL_PART.search(key(name)))
    return is_label_key or _ends_in_id(parts) or is_flag(name)


def is_descriptive(name: str) -> bool:
    """Say whether a column's name makes it an id, a time, a place, a remark or the like."""
    return is_label(name) or key(name) in _DESCRIPTIVE_KEYS


def is_flag(name: str) -> bool:
    """Say whether a column's name suggests that it marks which readings are valid."""
    parts = words(name)
    # `Air quality` is a reading, and `Quality Street` a station.
    is_other = {"air", "index", "water"} & set(parts) or _STREET_WORDS & set(parts[-1:])
    return any(map(_FLAG_WORD.fullmatch, parts)) and not is_other


def is_identifier(name: str) -> bool:
    """Say whether a column's name suggests that it names a station or a device."""
    parts = words(name)
    if len(parts) == 1 and (parts[0] == "name" or _ends_in_id(parts)):
        return True
    if any(word.startswith("identifi") for word in parts):
        return True
    if not {"type", "art", "kind", "tipo"}.isdisjoint(parts):
        return False
    endings = {"id", "name", "code", "no", "number", "address", *_DEVICE_WORDS}
    return not _DEVICE_WORDS.isdisjoint(parts) and parts[-1] in endings


def _ends_in_id(parts: tuple[str, ...]) -> bool:
    return parts[-1].endswith("id") and parts[-1] not in _ENDS_LIKE_AN_ID
