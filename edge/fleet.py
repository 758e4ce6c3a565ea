"""All of a city's nodes, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from thinsense.broker.codecs import CODECS
from thinsense.broker.messages import Message
from thinsense.broker.topics import Topics
from thinsense.broker.uplinks import SEQUENCE_LIMIT, Uplinks, quantise
from thinsense.city.arrays import Bools, Floats, Ints
from thinsense.city.layout import Layout
from thinsense.city.times import DAY_S
from thinsense.edge.ip_link import IDLE_W, IpLink
from thinsense.edge.meters import Meters
from thinsense.edge.sensors import Sensor, Sensors


@dataclass
class Traffic:
    """What a step gives rise to."""

    messages: list[Message] = field(default_factory=list)
    uplinks: int = 0
    unheard: list[tuple[Ints, Floats]] = field(default_factory=list)
    """Channels that the core will not hear, with their true values."""


class Fleet:
    def __init__(
        self, layout: Layout, topics: Topics, payload_format: str, qos: int, sensors: Mapping[str, Sensor]
    ) -> None:
        self.layout = layout
        self.meters = Meters(len(layout.stations))
        self.all_on = Meters(len(layout.stations))
        """What the same city would have cost with every node on."""
        self._codec = CODECS[payload_format](layout)
        self._link = IpLink(layout, topics, payload_format, qos)
        self._sensors = Sensors(layout, sensors)
        self._resolution = layout.per_channel("resolution")
        self._traffic = Traffic()
        self._kind_of, self._kinds = pd.factorize(layout.stations["kind"])
        self._retired = np.zeros(len(layout.channels), bool)
        self._faults: dict[int, Bools] = {}
        self._switch()
        self._all_on_j = self._sensing_j

    def keep(self, channels: Bools) -> None:
        """Retire every other channel."""
        self._retired = ~channels
        self._switch()

    def fail(self, fault: int, channels: Bools) -> None:
        self._faults[fault] = channels
        self._switch()

    def repair(self, fault: int) -> None:
        del self._faults[fault]
        self._switch()

    def restore(self, channels: Bools) -> None:
        """End every present fault on these channels. Retired ones stay off."""
        self._faults = {fault: failed & ~channels for fault, failed in self._faults.items()}
        self._switch()

    def _switch(self) -> None:
        self._on = ~np.logical_or.reduce([self._retired, *self._faults.values()])
        self._sensing_j = self._sensors.channel_j(self._on)
        self._awake = np.bincount(self.layout.station_of, self._on) > 0

    def sample(self, group: int, slot: int, truth: Floats, time_s: int) -> None:
        """The nodes of a group read the slot that has just ended, and send."""
        span = self.layout.groups[group].channels
        node, nodes = self.layout.station_of[span], len(self._awake)
        self.meters.sensing_j += np.bincount(node, self._sensing_j[span], nodes)
        self.all_on.sensing_j += np.bincount(node, self._all_on_j[span], nodes)

        present = np.flatnonzero(~np.isnan(truth))
        channel, value = present + span.start, quantise(truth[present], self._resolution[span][present])
        everything = self._uplinks(self.all_on, channel, slot, value, time_s)
        self._link.charge(self.all_on, everything.node, self._codec.sizes(everything))

        on = self._on[channel]
        uplinks = self._uplinks(self.meters, channel[on], slot, value[on], time_s)
        self._traffic.messages += self._link.send(self.meters, uplinks, self._codec.encode(uplinks))
        self._traffic.uplinks += len(uplinks)
        self._traffic.unheard.append((channel[~on], truth[present[~on]]))

    def _uplinks(self, meters: Meters, channel: Ints, slot: int, value: Floats, time_s: int) -> Uplinks:
        owner = self.layout.station_of[channel]
        first = np.diff(owner, prepend=-1) != 0
        node, uplink = owner[first], np.cumsum(first) - 1
        sequence = meters.uplinks[node].astype(np.int64) % SEQUENCE_LIMIT
        meters.uplinks[node] += 1
        meters.readings[node] += np.bincount(uplink)
        return Uplinks(node, sequence, np.full(len(node), time_s), uplink, channel, np.full(len(channel), slot), value)

    def close_step(self, after_s: int, time_s: int) -> Traffic:
        self.meters.idle_j += self._awake * IDLE_W * (time_s - after_s)
        self.all_on.idle_j += IDLE_W * (time_s - after_s)
        traffic, self._traffic = self._traffic, Traffic()
        return traffic

    def _daily(self, meter: str) -> list[tuple[Ints, Floats]]:
        """A meter's daily total, as what a node pays for its uplinks and what each channel adds to them."""
        layout, uplink_cost, channel_cost = self.layout, [], []
        uplink_of = pd.factorize(layout.group_of * len(layout.stations) + layout.station_of)[0]
        for group in layout.groups:
            channel, slot = np.arange(group.channels.start, group.channels.stop), group.grid.slot(1 << 30)
            first = np.diff(layout.station_of[channel], prepend=-1) != 0
            costs = []
            for part in (channel[first], channel):
                meters = Meters(len(layout.stations))
                uplinks = self._uplinks(
                    meters, part, slot, np.full(len(part), 25.5, np.float32), group.grid.start(slot + 1)
                )
                self._link.charge(meters, uplinks.node, self._codec.sizes(uplinks))
                costs.append(getattr(meters, meter)[uplinks.node] * DAY_S / group.grid.period_s)
            each = (costs[1] - costs[0]) / np.maximum(np.bincount(uplinks.uplink) - 1, 1)
            uplink_cost.append(costs[0] - each)
            channel_cost.append(each[uplinks.uplink])
        return [(uplink_of, np.concatenate(uplink_cost)), (np.arange(len(uplink_of)), np.concatenate(channel_cost))]

    def daily_bytes(self) -> list[tuple[Ints, Floats]]:
        return self._daily("link_bytes")

    def daily_energy(self) -> list[tuple[Ints, Floats]]:
        idle = self.layout.station_of, np.full(len(self.layout.stations), IDLE_W * DAY_S)
        return [*self._daily("radio_j"), self._sensors.daily_j(), idle]

    def _columns(self) -> dict[str, Floats]:
        return {
            **self.meters.costs(),
            **{f"lost_{cause}": lost for cause, lost in self.meters.lost.items()},
            **{f"all_on_{name}": cost for name, cost in self.all_on.costs().items()},
        }

    def totals(self) -> dict[str, dict[str, float]]:
        """Each meter, summed over the nodes of each kind."""
        kinds = self._kinds.tolist()
        return {
            name: dict(zip(kinds, np.bincount(self._kind_of, column).tolist(), strict=True))
            for name, column in self._columns().items()
        }

    def table(self) -> pd.DataFrame:
        """A row for each node: its state and its meters."""
        kept = np.bincount(self.layout.station_of, ~self._retired) > 0
        return pd.DataFrame({"state": np.select([~kept, ~self._awake], ["retired", "failed"], "on"), **self._columns()})
