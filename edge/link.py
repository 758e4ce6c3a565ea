"""What links have in common: the uplinks that wait in nodes, and the formats in which they leave."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from thinsense.broker.codecs import CODECS
from thinsense.broker.messages import Message
from thinsense.broker.packed import MAX_AGE
from thinsense.broker.uplinks import Payloads, Uplinks
from thinsense.city.arrays import Bools, Floats, Ints
from thinsense.city.layout import Layout
from thinsense.edge.devices import Choice
from thinsense.edge.meters import Meters


class Formats:
    """Each node's payload format."""

    def __init__(self, layout: Layout, payloads: Choice[str]) -> None:
        self.names: list[str] = payloads.values().tolist()
        self._codecs = {name: (CODECS[name](layout), payloads.values() == name) for name in set(payloads.options)}

    def sizes(self, uplinks: Uplinks) -> Ints:
        sizes = np.zeros(len(uplinks), np.int64)
        for codec, nodes in self._codecs.values():
            sizes[nodes[uplinks.node]] = codec.sizes(uplinks.only(nodes[uplinks.node]))
        return sizes

    def encode(self, uplinks: Uplinks) -> Iterator[tuple[str, Ints, Payloads]]:
        """For each format, its uplinks' positions and their payloads."""
        for name, (codec, nodes) in sorted(self._codecs.items()):
            if (mine := nodes[uplinks.node]).any():
                yield name, np.flatnonzero(mine), codec.encode(uplinks.only(mine))


@dataclass(frozen=True)
class Queue:
    """Uplinks, oldest first."""

    uplinks: Uplinks
    made_s: Ints
    tried: Ints
    """How often each has been transmitted."""
    due_s: Floats
    """When one that is under way will arrive."""

    @classmethod
    def of(cls, uplinks: Uplinks) -> "Queue":
        return cls(uplinks, uplinks.sent_s, np.zeros(len(uplinks), np.int64), np.zeros(len(uplinks)))

    def __len__(self) -> int:
        return len(self.made_s)

    @property
    def node(self) -> Ints:
        return self.uplinks.node

    def only(self, keep: Bools) -> "Queue":
        if keep.all():
            return self
        return Queue(self.uplinks.only(keep), self.made_s[keep], self.tried[keep], self.due_s[keep])

    def __add__(self, other: "Queue") -> "Queue":
        if not len(self) or not len(other):
            return self if len(self) else other
        made_s, tried = np.concatenate([self.made_s, other.made_s]), np.concatenate([self.tried, other.tried])
        return Queue(
            Uplinks.join([self.uplinks, other.uplinks]), made_s, tried, np.concatenate([self.due_s, other.due_s])
        )

    def stamped(self, time_s: int) -> Uplinks:
        """As they leave now. Each reading still says which slot it is of."""
        return replace(self.uplinks, sent_s=np.full(len(self), time_s))

    def fresh(self, layout: Layout, meters: Meters, time_s: int) -> "Queue":
        """Without those that hold a reading too old for a payload to date."""
        if not len(self):
            return self
        channel = self.uplinks.channel
        stale = layout.slot_at(channel, np.full(len(channel), time_s)) - 1 - self.uplinks.slot > MAX_AGE
        return self.dropping(np.bincount(self.uplinks.uplink, stale) > 0, meters, "buffer_full")

    def dropping(self, lost: Bools, meters: Meters, cause: str) -> "Queue":
        meters.add(f"lost_{cause}", self.node[lost])
        return self.only(~lost)

    def fitted(self, buffer: Ints, meters: Meters) -> "Queue":
        """Each node's newest, as many as its buffer holds."""
        if not len(self):
            return self
        newer = pd.Series(self.made_s).groupby(self.node).rank(method="first", ascending=False).to_numpy()
        return self.dropping(newer > buffer[self.node], meters, "buffer_full")


NOTHING = Queue.of(Uplinks.join([]))


@dataclass(frozen=True)
class Carried:
    delivered: Uplinks
    messages: list[Message]
    waiting: Queue
    """What could not be sent yet. It is offered again at the next step."""


class Link(Protocol):
    nodes: Bools
    qos: Ints

    def charge(self, meters: Meters, node: Ints, payload_bytes: Ints) -> None:
        """Meter one transmission of each uplink, which arrives."""
        ...

    def carry(self, meters: Meters, queue: Queue, time_s: int, gateways_down: Bools) -> Carried: ...

    def under_way(self) -> Ints:
        """The node of each uplink that has left and not yet arrived."""
        ...
