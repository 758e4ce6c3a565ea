"""All of a city's nodes, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.errors import InputError
from thinsense.broker.payloads.uplinks import quantise
from thinsense.broker.protocol.messages import Message
from thinsense.broker.protocol.meters import FleetMeters, FleetTotals, NodeStates
from thinsense.broker.protocol.topics import Topics
from thinsense.city.layout import Layout
from thinsense.edge.assignment import Assignment
from thinsense.edge.deployment import Deployment, Outages
from thinsense.edge.devices import Devices
from thinsense.edge.energy.sensors import Sensor, SensorEnergy
from thinsense.edge.energy.supply import Supplies
from thinsense.edge.faults import Faults
from thinsense.edge.links.encoding import PayloadEncoder
from thinsense.edge.links.link import Delivery, LinkContext, link_layers
from thinsense.edge.links.lorawan_settings import LorawanNetwork
from thinsense.edge.meters import MeterReadout, energy_j
from thinsense.edge.policies.fleet_policies import FleetPolicies
from thinsense.edge.policies.periodic import Periodic
from thinsense.edge.policies.policy import SlotReadings
from thinsense.edge.settings import Device

LOW_BATTERY_SHARE = 0.2
"""Under this share of a full charge, a battery is counted as low."""
_NO_SLOT = np.iinfo(np.int64).min


@dataclass(frozen=True)
class FleetOutput:
    """What a fleet hands over in one step."""

    messages: list[Message]
    uplinks: int
    """How many uplinks the messages hold."""
    unsure: int
    """How many of them go at QoS 0, so that the broker may drop them."""
    reference: tuple[Ints, Floats]
    """The channels that the core will not hear in time, or hears wrong, and their true values."""


class Fleet:
    """A city's nodes as the scenario designs them, beside the baseline that savings are against.

    In each step, call `sample` for every group whose slot has ended, and then `close_step`.
    """

    def __init__(
        self,
        layout: Layout,
        topics: Topics,
        devices: Sequence[Device],
        sensors: Mapping[str, Sensor],
        network: LorawanNetwork,
        qos: int,
        seed: int,
    ) -> None:
        self.layout = layout
        self.devices = Devices(layout, devices, seed)
        self.encoder = PayloadEncoder(layout, self.devices.payload)
        self.sensors = SensorEnergy(layout, sensors)
        self.supplies = Supplies(self.devices.supply)
        self.idle_w: Floats = self.devices.link.per_node(lambda link: link.idle)

        buffer = self.devices.buffer
        context = LinkContext(layout, topics, self.encoder, buffer, network, qos, seed)
        layers = link_layers(self.devices.link, context)
        self.design = Deployment(layout, FleetPolicies(layout, self.devices.policy), layers, buffer)
        self.baseline = self.new_baseline()
        self._readout = MeterReadout(layout, FleetMeters(self.design.meters, self.baseline.meters))
        gateways = [layer.gateways for layer in layers if len(layer.gateways)]
        self.gateways = pd.concat(gateways or [layers[0].gateways], ignore_index=True)
        """The `latitude`, `longitude` and `gateway` id of the gateways of all the links."""
        self.faults = Faults(layout, len(self.gateways), seed)

        self._low = layout.per_channel("low")
        self._high = layout.per_channel("high")
        self._resolution = layout.per_channel("resolution")
        self._is_angle = layout.per_channel("circular")
        self._radiation = np.flatnonzero(layout.channels["quantity"] == "radiation")
        self._temperature = np.flatnonzero(layout.channels["quantity"] == "temperature")
        if self.supplies.has_panels and not len(self._radiation):
            raise InputError(
                "solar panels follow the city's radiation, and this city has none; "
                "use a battery instead"
            )

        self._kept = np.ones(len(layout.channels), bool)
        self._real = np.zeros(len(layout.channels), bool)
        self._follow_plan()
        self._on = self._kept
        """The channels that read now: kept, simulated, not dead, and powered."""
        self._awake = np.ones(len(layout.stations), bool)
        """The nodes that have a channel on."""
        self._all_awake = np.ones(len(layout.channels), bool)
        self._sensing_j = self.sensors.channel_j(self._on)
        self._sampled: list[tuple[slice, int, Floats]] = []
        """The channels, slot and true values of each `sample` in this step."""

    @property
    def kept(self) -> Bools:
        """The channels that are not retired. To change them, assign an array."""
        return self._kept

    @kept.setter
    def kept(self, channels: Bools) -> None:
        self._kept = channels
        self._follow_plan()

    @property
    def real(self) -> Bools:
        """The channels that real devices stand in for. To change them, assign an array."""
        return self._real

    @real.setter
    def real(self, channels: Bools) -> None:
        self._real = channels
        self._follow_plan()

    def new_baseline(self) -> Deployment:
        """Return a deployment on the same links, in which every node reports every slot."""
        nodes = len(self.layout.stations)
        policies = FleetPolicies(self.layout, Assignment.to_all(Periodic(type="periodic"), nodes))
        layers = [layer.for_baseline() for layer in self.design.layers]
        return Deployment(self.layout, policies, layers, self.devices.buffer)

    def sample(self, group: int, slot: int, truth: Floats, time_s: int) -> None:
        """Have a group's nodes read the slot that has just ended, and make their uplinks."""
        self._update_what_is_on()
        span = self.layout.groups[group].channels
        node = self.layout.station_of[span]
        self._sampled.append((span, slot, truth))

        values = quantise(truth, self._resolution[span])
        self.baseline.meters.sensing_j.add(node, self._baseline_sensing_j[span])
        simulated = np.where(self.real[span], np.nan, values)
        self.baseline.report(group, SlotReadings(simulated, slot, time_s, self._all_awake[span]))

        if self.faults.distorted[span].any():
            values = self._distorted(span, truth, time_s)
        reads = self.design.reporters[group].reads(slot)
        reading_j, running_j = self._sensing_j
        self.design.meters.sensing_j.add(node, reading_j[span] * reads + running_j[span])
        values = np.where(self._on[span] & reads, values, np.nan)
        self.design.report(group, SlotReadings(values, slot, time_s, self._awake[node]))
        if self.supplies.has_panels:
            self._update_weather(span, truth)

    def close_step(self, after_s: int, time_s: int) -> FleetOutput:
        """Send what the nodes hold, and return what reaches the broker in time for this step."""
        self.baseline.send(time_s)
        outages = Outages(self.faults.cut_off | ~self._awake, self.faults.gateways_down)
        deliveries = self.design.send(time_s, outages)
        self._draw_idle_energy(time_s - after_s)

        messages, uplinks, unsure = [], 0, 0
        for layer, delivery in zip(self.design.layers, deliveries, strict=True):
            messages += delivery.messages()
            uplinks += len(delivery.uplinks)
            unsure += int((layer.qos[delivery.uplinks.node] == 0).sum())
        reference = self._reference(deliveries)
        self._sampled = []
        return FleetOutput(messages, uplinks, unsure, reference)

    def retired(self) -> Bools:
        """Return which nodes have no channel that is kept."""
        return self._retired

    def failed(self) -> Bools:
        """Return which nodes have an active fault."""
        faulty = (self.faults.dead | self.faults.distorted) & self.kept
        return self.layout.stations_with(faulty) | self.faults.cut_off

    def totals(self) -> FleetTotals:
        """Return the meters, and counts of nodes by their state, for each kind of node."""
        share = self.supplies.share()
        states = NodeStates(
            batteries=self.supplies.on_battery,
            batteries_low=share < LOW_BATTERY_SHARE,
            batteries_flat=~self.supplies.powered,
            battery_share=np.where(self.supplies.on_battery, share, 0),
            nodes_failed=self.failed(),
            nodes_retired=self.retired(),
        )
        return self._readout.totals(states)

    def table(self, meters: bool = True) -> pd.DataFrame:
        """Return a row for each node, with its state, its equipment and optionally its meters."""
        states = {
            "retired": self.retired(),
            "flat": ~self.supplies.powered,
            "failed": self.failed(),
        }
        columns = {
            "state": np.select(list(states.values()), list(states), "on"),
            "link": self.devices.link.per_node(lambda link: link.type, ""),
            "sf": np.full(len(self._awake), np.nan),
            "battery": self.supplies.share(),
            "lifetime_days": self.supplies.lifetime_days(),
        }
        for layer in self.design.layers:
            for name, values in layer.node_columns().items():
                columns[name] = np.where(layer.nodes, values, columns.get(name, np.nan))
        return pd.DataFrame(columns | self._readout.columns if meters else columns)

    def _follow_plan(self) -> None:
        """Work out all that depends only on `kept` and `real`."""
        self._retired: Bools = ~self.layout.stations_with(self.kept)
        # Nobody meters a real device, so it is left out of the baseline too.
        self._baseline_sensing_j = np.add(*self.sensors.channel_j(~self.real))
        self._baseline_idle_w = self.idle_w * self.layout.stations_with(~self.real)
        sending_share = ~self._retired / self.design.policies.send_every
        for layer in self.design.layers:
            layer.expect_load(sending_share)

    def _update_what_is_on(self) -> None:
        powered = self.supplies.powered[self.layout.station_of]
        on = self.kept & ~self.real & ~self.faults.dead & powered
        if (on != self._on).any():
            self._on = on
            self._awake = self.layout.stations_with(on)
            self._sensing_j = self.sensors.channel_j(on)

    def _distorted(self, span: slice, truth: Floats, time_s: int) -> Floats:
        """Return what faulty sensors read, kept within the range that they can report."""
        values = self.faults.distort(span, truth, time_s)
        values = np.where(self._is_angle[span], values % 360, values)
        values = values.clip(self._low[span], self._high[span])
        return quantise(values, self._resolution[span])

    def _update_weather(self, span: slice, truth: Floats) -> None:
        """Give the solar panels the city's mean radiation and temperature, if these hold any."""

        def mean(channels: Ints, previous: float) -> float:
            in_span = channels[(span.start <= channels) & (channels < span.stop)]
            values = truth[in_span - span.start]
            return previous if np.isnan(values).all() else float(np.nanmean(values))

        self.supplies.radiation = mean(self._radiation, self.supplies.radiation)
        self.supplies.temperature = mean(self._temperature, self.supplies.temperature)

    def _draw_idle_energy(self, step_s: int) -> None:
        """Meter a step's idle draw, and take all that the step has cost from the batteries."""
        self.design.meters.idle_j.values += self._awake * self.idle_w * step_s
        self.baseline.meters.idle_j.values += self._baseline_idle_w * step_s
        if self.supplies.on_battery.any():
            self.supplies.advance(energy_j(self.design.meters), self._awake, step_s)

    def _reference(self, deliveries: list[Delivery]) -> tuple[Ints, Floats]:
        """Return the true values of this step's readings that were not delivered, or were wrong."""
        newest_slot = np.full(len(self._on), _NO_SLOT)
        for delivery in deliveries:
            np.maximum.at(newest_slot, delivery.uplinks.channel, delivery.uplinks.slot)
        channels, values = [], []
        for span, slot, truth in self._sampled:
            is_known = ~np.isnan(truth) & ~self.real[span]  # a real device measures the real world
            is_missed = (newest_slot[span] != slot) | self.faults.distorted[span]
            wanted = np.flatnonzero(is_known & is_missed)
            channels.append(wanted + span.start)
            values.append(truth[wanted])
        return np.concatenate(channels), np.concatenate(values)
