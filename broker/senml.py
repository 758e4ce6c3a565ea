"""SenML in JSON (RFC 8428).

    [{"bn":"air-1:","bt":1700000000,"n":"seq","v":7},{"n":"no2","v":31.7}]

A name ends in the quantity, after any `:` or `/`. Values are in the quantity's own unit, and a record
that names another is converted or refused. Times are those of thinsense's JSON.
"""

import re
from typing import Any

from thinsense.broker.textual import UNNUMBERED, Contents, Reading, TextCodec, number, seconds
from thinsense.city.quantities import QUANTITIES

_RELATIVE_BELOW_S = 1 << 28

# For each of our units, what a SenML unit is multiplied by.
_FACTORS: dict[str, dict[str, float]] = {
    "µg/m³": {"ug/m3": 1, "kg/m3": 1e9},
    "mg/m³": {"ug/m3": 1e-3, "kg/m3": 1e6},
    "°C": {"Cel": 1},
    "%": {"%RH": 1, "/100": 1, "/": 100, "%": 100},
    "m/s": {"m/s": 1, "km/h": 1 / 3.6},
    "°": {"deg": 1},
    "mm": {"mm": 1, "m": 1000},
    "W/m²": {"W/m2": 1},
    "dB(A)": {"dB": 1},
    "vehicles/h": {"1/h": 1, "1/min": 60, "1/s": 3600},
    "km/h": {"km/h": 1, "m/s": 3.6},
    "mph": {"km/h": 1 / 1.609344, "m/s": 3.6 / 1.609344},
}


class SenmlCodec(TextCodec):
    def _write(self, station: str, contents: Contents) -> Any:
        base_s = contents.readings[0].time_s
        name = re.sub(r"^[^A-Za-z0-9]|[^A-Za-z0-9:./_-]", "x", station)
        pack: list[dict[str, Any]] = [{"bn": f"{name}:", "bt": base_s, "n": "seq", "v": contents.sequence}]
        if contents.sent_s is not None:
            pack.append({"n": "sent", "v": contents.sent_s})
        for time_s, quantity, value in contents.readings:
            pack.append({"n": quantity, "v": value, **({"t": time_s - base_s} if time_s > base_s else {})})
        return pack

    def _read(self, document: Any, now_s: int) -> Contents:
        base: dict[str, Any] = {"bn": "", "bt": 0, "bu": None, "bv": 0}
        heads, readings = {}, []
        for record in document:
            base |= {key: record[key] for key in base.keys() & record.keys()}
            if "v" not in record:
                continue
            name = re.split("[:/]", base["bn"] + record.get("n", ""))[-1]
            if name in ("seq", "sent"):
                heads[name] = int(number(record["v"]))
                continue
            time_s = number(base["bt"]) + number(record.get("t", 0))
            value, unit = number(base["bv"]) + number(record["v"]), record.get("u", base["bu"])
            if unit and name in QUANTITIES and self._units.get(name):
                value *= _FACTORS[self._units[name]][unit]
            readings.append(Reading(seconds(time_s + now_s * (time_s < _RELATIVE_BELOW_S)), name, value))
        return Contents(heads.get("seq", UNNUMBERED), seconds(heads["sent"]) if "sent" in heads else None, readings)
