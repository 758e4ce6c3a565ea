"""Units as people write them, and their conversion to each quantity's own."""

import re
import unicodedata

from thinsense.base.errors import InputError
from thinsense.city.quantities import QUANTITIES

_SPELLINGS = {
    "µg/m³": "ugm3 microgm3 microgramspercubicmeter microgramspercubicmetre microgramscubicmeter",
    "mg/m³": "mgm3",
    "ppb": "ppb ppbv partsperbillion",
    "ppm": "ppm ppmv partspermillion",
    "°C": "c °c oc degc celsius degreesc degreescelsius gradc",
    "°F": "f °f degf fahrenheit degreesf degreesfahrenheit",
    "K": "k kelvin",
    "%": "% %rh pct percent percentrelativehumidity",
    "m/s": "ms mps",
    "km/h": "kmh kph kmph kmhr",
    "mph": "mph mih",
    "kn": "kn kt kts knots",
    "°": "° o deg degree degrees degreescompass",
    "mm": "mm lm2 millimetres millimeters",
    "cm": "cm",
    "in": "in inch inches",
    "W/m²": "wm2 wattsqmeter",
    "dB(A)": "db dba",
    "vehicles/h": "vehiclesh vehh vehhr vph vehicleshour vehiclesperhour",
    "vehicles/15min": "vehicles15min veh15min",
    "vehicles/5min": "vehicles5min veh5min vehicles5minutes veh5minutes",
    "vehicles/min": "vehiclesmin vehmin",
    "hPa": "hpa mb mbar",
    "lx": "lx lux",
}
_UNITS = {
    spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()
}

_CONDITIONS = re.compile(
    r"(?<=\w)(?: ?as ?no2| reference equiv.*)$| (?:lc|stp|\((?:lc|stp|\d+ ?c)\))$"
)
"""What may follow a concentration's unit: `as NO2`, or the conditions of the air's volume."""

_SCALED = re.compile(r"(0\.0*1|10+)s? ?([^\d\s].*)")
"""A unit in tenths or tens, such as `0.1 °C` or `10s deg`."""

# Each family gives its units' sizes in a common measure.
_FAMILIES = (
    {"µg/m³": 1.0, "mg/m³": 1000.0},
    {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704, "kn": 1852 / 3600},
    {"mm": 1.0, "cm": 10.0, "in": 25.4},
    {"vehicles/h": 1.0, "vehicles/15min": 4.0, "vehicles/5min": 12.0, "vehicles/min": 60.0},
)
_TO_CELSIUS = {"°F": (5 / 9, -32 * 5 / 9), "K": (1.0, -273.15)}
_MOLAR_MASS_G = {
    "so2": 64.066,
    "co": 28.010,
    "no": 30.006,
    "no2": 46.006,
    "nox": 46.006,  # counted as NO2
    "o3": 47.998,
    "toluene": 92.141,
    "benzene": 78.114,
    "ethylbenzene": 106.168,
}
_MOLAR_VOLUME_L = 24.055  # an ideal gas at 20 °C and 101.325 kPa


def known_unit(text: str, quantity: str | None = None) -> str | None:
    """Return the usual spelling of a unit, or None if the text is no known unit."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("μ", "u").strip()
    if plain == "ms" and quantity not in ("wind_speed", "speed"):
        return None  # milliseconds
    plain = _CONDITIONS.sub("", plain)
    without_inverse = re.sub(r"(?<=[sh])\^?[-−]1", "", plain)  # as in `m s-1`
    return _UNITS.get(re.sub(r"[^\w%°]|_", "", without_inverse))


def fits(quantity: str, unit: str) -> bool:
    """Say whether a known quantity can be measured in a unit."""
    if quantity not in QUANTITIES:
        return False
    try:
        conversion(quantity, known_unit(unit) or unit, QUANTITIES[quantity].unit)
    except InputError:
        return False
    return True


def conversion(quantity: str, unit: str, target: str) -> tuple[float, float]:
    """Return the factor and the addend that turn a quantity's values in `unit` into `target`."""
    if unit == target:
        return 1.0, 0.0
    if scaled := _SCALED.fullmatch(unit):
        factor, addend = conversion(quantity, known_unit(scaled[2]) or scaled[2], target)
        return factor * float(scaled[1]), addend
    if target == "°C" and unit in _TO_CELSIUS:
        return _TO_CELSIUS[unit]
    for sizes in _FAMILIES:
        if "µg/m³" in sizes and quantity in _MOLAR_MASS_G:
            ppb = _MOLAR_MASS_G[quantity] / _MOLAR_VOLUME_L
            sizes = {**sizes, "ppb": ppb, "ppm": 1000 * ppb}
        if unit in sizes and target in sizes:
            return sizes[unit] / sizes[target], 0.0
    raise InputError(
        f"cannot turn {quantity} from {unit!r} into {target}; "
        f"give its real unit with --unit '{quantity}=UNIT', or rename the column"
    )


def kept_unit(quantity: str, stated: str) -> str:
    """Return the unit in which a quantity is held, given the first that its files state, or ""."""
    if quantity == "speed":
        # Road speeds are mph in some countries and km/h in others, so neither can be assumed.
        return stated if stated in ("", "mph") else "km/h"
    return QUANTITIES[quantity].unit if quantity in QUANTITIES else stated
