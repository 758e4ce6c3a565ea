"""All of a city's nodes, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from thinsense.broker.messages import Message
from thinsense.broker.topics import Topics
from thinsense.broker.uplinks import quantise
from thinsense.city.arrays import Bools, Floats, Ints
from thinsense.city.errors import InputError
from thinsense.city.layout import Layout
from thinsense.edge.devices import Choice, Devices
from thinsense.edge.faults import Faults
from thinsense.edge.ip_link import IpLinks
from thinsense.edge.link import NOTHING, Formats, Link, Queue
from thinsense.edge.lorawan import Lorawan
from thinsense.edge.meters import Meters, deployment_meters
from thinsense.edge.policies import Reporter
from thinsense.edge.sensors import Sensor, Sensors
from thinsense.edge.settings import Device, Network, Policy
from thinsense.edge.supply import Supplies

LOW_BATTERY_SHARE = 0.2


@dataclass(frozen=True)
class Traffic:
    """What a step gives rise to."""

    messages: list[Message]
    uplinks: int
    unsure: int
    """How many of the uplinks go at QoS 0."""
    reference: tuple[Ints, Floats]
    """The channels that the core will not hear in time, or will hear wrong, with their true values."""


class Fleet:
    def __init__(
        self,
        layout: Layout,
        topics: Topics,
        devices: Sequence[Device],
        sensors: Mapping[str, Sensor],
        network: Network,
        qos: int,
        seed: int,
    ) -> None:
        self.layout, nodes = layout, len(layout.stations)
        self.devices = Devices(layout, devices, seed)
        self.meters, self.all_on = deployment_meters(nodes), Meters(nodes)
        """`all_on` is what the city would cost with every node on and sound, and each uplink sent once."""
        self.formats, self.sensors = Formats(layout, self.devices.payload), Sensors(layout, sensors)
        self.supplies = Supplies(self.devices.supply)
        self.idle_w: Floats = self.devices.link.each("idle")
        on_air = self.devices.link.each("type") == "lorawan"
        self.lorawan = Lorawan(layout, self.devices, self.formats, topics, network, qos, seed) if on_air.any() else None
        self.links: list[Link] = (
            [] if on_air.all() else [IpLinks(layout, self.devices, self.formats, topics, qos, seed)]
        )
        self.links += [self.lorawan] if self.lorawan else []
        self.gateways = self.lorawan.coverage.gateways if self.lorawan else pd.DataFrame(columns=["gateway"])
        self.faults = Faults(layout, len(self.gateways), seed)
        every_slot = Choice([Policy()], np.zeros(nodes, np.int64))
        self.reporters, self.all_on_reporters = (
            [Reporter(layout, n, policies, meters) for n in range(len(layout.groups))]
            for policies, meters in ((self.devices.policy, self.meters), (every_slot, self.all_on))
        )
        self._low, self._high, self._resolution = map(layout.per_channel, ("low", "high", "resolution"))
        self._circular = layout.per_channel("circular")
        self._weather = {
            name: np.flatnonzero(layout.channels["quantity"] == name) for name in ("radiation", "temperature")
        }
        if self.supplies.rated_w.any() and not len(self._weather["radiation"]):
            raise InputError("solar panels follow the city's radiation, and this city has none; use a battery instead")
        kind_of, kinds = pd.factorize(layout.stations["kind"])
        self._kind_starts = np.flatnonzero(np.diff(kind_of, prepend=-1))  # nodes of a kind mostly stand together
        self._kinds, self._by_kind = kinds.tolist(), np.eye(len(kinds))[kind_of[self._kind_starts]]
        self.kept = np.ones(len(layout.channels), bool)
        """The channels that are not retired."""
        self.real = ~self.kept
        """The channels that real devices stand in for."""
        self._on, self._awake = self.kept, np.ones(nodes, bool)
        self._all_on_j = self._sensing_j = self.sensors.channel_j(self._on)
        self._new, self._waiting = NOTHING, NOTHING
        self._truths: list[tuple[slice, int, Floats]] = []

    def _switch(self) -> None:
        on = self.kept & ~self.real & ~self.faults.dead & self.supplies.powered[self.layout.station_of]
        if (on != self._on).any():
            self._on, self._sensing_j = on, self.sensors.channel_j(on)
            self._awake = np.bincount(self.layout.station_of, on) > 0

    def sample(self, group: int, slot: int, truth: Floats, time_s: int) -> None:
        """The nodes of a group read the slot that has just ended, and make their uplinks."""
        self._switch()
        span = self.layout.groups[group].channels
        node, reporter = self.layout.station_of[span], self.reporters[group]
        self._truths.append((span, slot, truth))
        reads = reporter.reads(slot)
        reading_j, running_j = self._sensing_j
        self.meters.add("sensing_j", node, reading_j[span] * reads + running_j[span])
        self.all_on.add("sensing_j", node, self._all_on_j[0][span] + self._all_on_j[1][span])

        values = quantise(truth, self._resolution[span])
        everything = self.all_on_reporters[group].report(slot, values, time_s)
        values = np.where(reads, values, np.nan)
        sizes = self.formats.sizes(everything)
        for link in self.links:
            mine = link.nodes[everything.node]
            link.charge(self.all_on, everything.node[mine], sizes[mine])

        if self.faults.distorted[span].any():
            wrong = self.faults.distort(span, truth, time_s)
            wrong = np.where(self._circular[span], wrong % 360, wrong).clip(self._low[span], self._high[span])
            values = np.where(reads, quantise(wrong, self._resolution[span]), np.nan)
        self._new += Queue.of(
            reporter.report(slot, np.where(self._on[span], values, np.nan), time_s, self._awake[node])
        )
        if self.supplies.rated_w.any():
            self._feel_weather(span, truth)

    def _feel_weather(self, span: slice, truth: Floats) -> None:
        for name, channels in self._weather.items():
            values = truth[channels[(span.start <= channels) & (channels < span.stop)] - span.start]
            if not np.isnan(values).all():
                setattr(self.supplies, name, float(np.nanmean(values)))

    def close_step(self, after_s: int, time_s: int) -> Traffic:
        meters, buffer = self.meters, self.devices.buffer
        queue = self._waiting.fresh(self.layout, meters, time_s) + self._new
        held = (self.faults.cut_off | ~self._awake)[queue.node]
        waiting, queue = queue.only(held), queue.only(~held)
        waiting = waiting.dropping(buffer[waiting.node] == 0, meters, "blackout")
        messages, uplinks, unsure = [], 0, 0
        latest = np.full(len(self._on), -(1 << 62))
        for link in self.links:
            carried = link.carry(meters, queue.only(link.nodes[queue.node]), time_s, self.faults.gateways_down)
            messages += carried.messages
            waiting += carried.waiting
            uplinks += len(carried.delivered)
            unsure += int((link.qos[carried.delivered.node] == 0).sum())
            np.maximum.at(latest, carried.delivered.channel, carried.delivered.slot)
        self._new, self._waiting = NOTHING, waiting.fitted(buffer, meters)
        meters["lost_buffered"][:] = 0
        meters.add("lost_buffered", np.concatenate([self._waiting.node, *(link.under_way() for link in self.links)]))

        meters["idle_j"][:] += self._awake * self.idle_w * (time_s - after_s)
        self.all_on["idle_j"][:] += self.idle_w * (time_s - after_s)
        if self.supplies.on_battery.any():
            self.supplies.settle(meters.energy_j(), self._awake, time_s - after_s)
        channels, values = [], []
        for span, slot, truth in self._truths:
            unheard = np.flatnonzero(((latest[span] != slot) | self.faults.distorted[span]) & ~np.isnan(truth))
            channels.append(unheard + span.start)
            values.append(truth[unheard])
        self._truths = []
        return Traffic(messages, uplinks, unsure, (np.concatenate(channels), np.concatenate(values)))

    def totals(self) -> dict[str, dict[str, float]]:
        """Each meter, summed over the nodes of each kind; and counts of batteries and of nodes by state."""
        supplies, share = self.supplies, self.supplies.share()
        counts = [supplies.on_battery, share < LOW_BATTERY_SHARE, ~supplies.powered, np.nan_to_num(share)]
        batteries = np.array([*counts, self.failed(), self.retired()])
        names = [*self.meters.names, *(f"all_on_{name}" for name in self.all_on.names)]
        names += ["batteries", "batteries_low", "batteries_flat", "battery_share", "nodes_failed", "nodes_retired"]
        tables = self.meters.rows, self.all_on.rows, batteries
        sums = np.vstack([np.add.reduceat(rows, self._kind_starts, 1) for rows in tables]) @ self._by_kind
        return {name: dict(zip(self._kinds, row, strict=True)) for name, row in zip(names, sums.tolist(), strict=True)}

    def retired(self) -> Bools:
        return np.asarray(np.bincount(self.layout.station_of, self.kept) == 0)

    def failed(self) -> Bools:
        """The nodes on which a fault is present."""
        faulty = np.bincount(self.layout.station_of, (self.faults.dead | self.faults.distorted) & self.kept) > 0
        return faulty | self.faults.cut_off

    def table(self, meters: bool = True) -> pd.DataFrame:
        """A row for each node: its state and equipment, and its meters."""
        columns = {
            "state": np.select(
                [self.retired(), ~self.supplies.powered, self.failed()], ["retired", "flat", "failed"], "on"
            ),
            "link": self.devices.link.each("type"),
            "sf": np.where(self.lorawan.nodes, self.lorawan.coverage.sf, np.nan) if self.lorawan else np.nan,
            "battery": self.supplies.share(),
            "lifetime_days": self.supplies.lifetime_days(),
        }
        if meters:
            columns |= {name: self.meters[name] for name in self.meters.names}
            columns |= {f"all_on_{name}": self.all_on[name] for name in self.all_on.names}
        return pd.DataFrame(columns)
