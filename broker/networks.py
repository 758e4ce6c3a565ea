"""Uplinks from a LoRaWAN network server, turned into thinsense's own JSON by a mapping of fields."""

import json
from functools import reduce
from typing import Any, Literal

from paho.mqtt.client import topic_matches_sub
from pydantic import Field

from thinsense.city.units import Settings

# For each server: its topic, the paths to a device's names, to the time, to the frame count and to the decoded fields.
_SERVERS = {
    "chirpstack": (
        "application/+/device/+/event/up",
        ("deviceInfo.devEui", "deviceInfo.deviceName"),
        "time",
        "fCnt",
        "object",
    ),
    "things-stack": (
        "v3/+/devices/+/up",
        ("end_device_ids.dev_eui", "end_device_ids.device_id"),
        "received_at",
        "uplink_message.f_cnt",
        "uplink_message.decoded_payload",
    ),
}


def _at(document: Any, path: str) -> Any:
    return reduce(lambda part, key: part.get(key) if isinstance(part, dict) else None, path.split("."), document)


class NetworkServer(Settings):
    type: Literal["chirpstack", "things-stack"]
    topic: str | None = Field(default=None, pattern=r"^(?:(?:[^/#+]*|\+)/)*(?:[^/#+]+|\+|#)$")
    """By default, every application's uplinks."""
    stations: dict[str, str] = {}
    """The station of a device, by its EUI or its name. Any other is known by its name."""
    fields: dict[str, str] = {}
    """The quantity in a decoded field, by a path such as `air.temp`. Any other is known by its name."""

    @property
    def subscription(self) -> str:
        return self.topic or _SERVERS[self.type][0]

    def hears(self, topic: str) -> bool:
        return topic_matches_sub(self.subscription, topic)

    def translate(self, payload: bytes) -> tuple[str, bytes]:
        """The station, and its uplink as JSON. Raises ValueError if the payload is no decoded uplink."""
        _, names, time, count, decoded = _SERVERS[self.type]
        document = json.loads(payload)
        (eui, name), values = (_at(document, path) for path in names), _at(document, decoded)
        if not isinstance(values, dict) or not (eui or name):
            raise ValueError("no device, or no decoded payload")
        known = {device.lower(): station for device, station in self.stations.items()}
        station = known.get(str(eui).lower()) or known.get(str(name).lower()) or str(name or eui)
        uplink = {key: value for key, value in values.items() if key not in (*self.fields, "time", "sent", "readings")}
        uplink |= {quantity: _at(values, path) for path, quantity in self.fields.items()}
        uplink |= {"seq": _at(document, count) or 0, **({"time": when} if (when := _at(document, time)) else {})}
        return station, json.dumps(uplink).encode()
