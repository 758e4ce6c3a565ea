"""Payloads written as JSON: what every such format shares, and thinsense's own.

    {"seq":7,"time":1700000000,"no2":31.7}
    {"seq":8,"sent":1700010800,"readings":[{"time":1700003600,"no2":29},{"time":1700007200,"no2":24}]}

`time` falls in the readings' interval. Without `sent`, the uplink was sent when that interval ended.
"""

import json
from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from thinsense.broker.uplinks import Payloads, Uplinks
from thinsense.city.arrays import Bools, Ints
from thinsense.city.layout import Layout

UNNUMBERED = -1
_LATEST_S = 1 << 32


class Reading(NamedTuple):
    time_s: int
    quantity: str
    value: float


class Contents(NamedTuple):
    sequence: int
    sent_s: int | None
    """None where the uplink holds just the interval that had last ended."""
    readings: list[Reading]


class TextCodec(ABC):
    """Turns arrays into one JSON document for each uplink and back. A subclass gives the document's shape."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._stations = layout.station_ids.tolist()
        self._quantities = layout.channels["quantity"].tolist()
        self._channel = {key: n for n, key in enumerate(zip(layout.station_of.tolist(), self._quantities, strict=True))}
        self._units = dict(zip(self._quantities, layout.channels["unit"], strict=True))
        self._dump = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode

    @abstractmethod
    def _write(self, station: str, contents: Contents) -> Any: ...

    @abstractmethod
    def _read(self, document: Any, now_s: int) -> Contents: ...

    def encode(self, uplinks: Uplinks) -> Payloads:
        time_s = self._layout.start_of(uplinks.channel, uplinks.slot)
        old = self._layout.start_of(uplinks.channel, uplinks.slot + 1) != uplinks.sent_s[uplinks.uplink]
        dated = np.bincount(uplinks.uplink, old, len(uplinks)).astype(bool).tolist()
        quantities = [self._quantities[channel] for channel in uplinks.channel.tolist()]
        # By way of text, so that float32's 31.7 is not written as 31.700000762939453.
        values = [int(v) if v.is_integer() else v for v in uplinks.value.astype(str).astype(float).tolist()]
        readings = list(map(Reading, time_s.tolist(), quantities, values))
        edges = np.searchsorted(uplinks.uplink, np.arange(len(uplinks) + 1)).tolist()
        heads = zip(uplinks.node.tolist(), uplinks.sequence.tolist(), uplinks.sent_s.tolist(), strict=True)
        documents = (
            self._write(
                self._stations[node],
                Contents(sequence, sent_s if dated[n] else None, readings[edges[n] : edges[n + 1]]),
            )
            for n, (node, sequence, sent_s) in enumerate(heads)
        )
        return Payloads.join(self._dump(document).encode() for document in documents)

    def sizes(self, uplinks: Uplinks) -> Ints:
        return self.encode(uplinks).sizes

    def decode(self, node: Ints, payloads: Payloads, now_s: int) -> tuple[Uplinks, Bools]:
        sound = np.zeros(len(node), bool)
        sequence = np.full(len(node), UNNUMBERED)
        sent_s = np.zeros(len(node), np.int64)
        rows: list[tuple[int, int, int, float]] = []
        for n, (sender, payload) in enumerate(zip(node.tolist(), payloads.split(), strict=True)):
            try:
                contents = self._read(json.loads(payload), now_s)
                mine = [
                    (n, self._channel[sender, name], time_s, number(value))
                    for time_s, name, value in contents.readings
                    if (sender, name) in self._channel and value is not None
                ]
                sequence[n], sent_s[n] = contents.sequence, contents.sent_s or 0
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
                continue
            sound[n] = bool(mine)
            rows += mine
        table = np.array(rows, np.float64).reshape(-1, 4).T
        uplink, channel, time_s = table[:3].astype(np.int64)
        slot = self._layout.slot_at(channel, time_s)
        undated = sent_s[uplink] == 0
        np.maximum.at(sent_s, uplink[undated], self._layout.start_of(channel[undated], slot[undated] + 1))
        with np.errstate(over="ignore"):  # an infinite value is refused later, as out of range
            return Uplinks(node, sequence, sent_s, uplink, channel, slot, table[3].astype(np.float32)), sound


def number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError("not a number")
    return float(value)


def seconds(value: Any) -> int:
    """A time given as seconds since 1970, or as ISO 8601 with its offset."""
    if isinstance(value, str):
        time = datetime.fromisoformat(value)
        if time.tzinfo is None:
            raise ValueError("a time needs its offset")
        value = time.timestamp()
    if not 0 <= number(value) < _LATEST_S:
        raise ValueError("not seconds since 1970")
    return int(value)


class JsonCodec(TextCodec):
    def _write(self, station: str, contents: Contents) -> Any:
        records: dict[int, dict[str, float]] = {}
        for time_s, name, value in contents.readings:
            records.setdefault(time_s, {"time": time_s})[name] = value
        if contents.sent_s is None:
            return {"seq": contents.sequence, **records.popitem()[1]}
        return {"seq": contents.sequence, "sent": contents.sent_s, "readings": list(records.values())}

    def _read(self, document: Any, now_s: int) -> Contents:
        readings = []
        for record in document.get("readings", [document]):
            time_s = seconds(record.get("time", now_s))
            readings += [Reading(time_s, name, value) for name, value in record.items() if name not in _KEYS]
        sent_s = seconds(document["sent"]) if "sent" in document else None
        return Contents(int(number(document.get("seq", UNNUMBERED))), sent_s, readings)


_KEYS = ("seq", "sent", "time")
