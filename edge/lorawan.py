"""LoRaWAN: nodes share the air, and the gateway that hears a frame best forwards it in a batch.

A step's frames are spread over a window as long as the shortest period among these nodes, and the
step closes when the window does.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from thinsense.broker.batches import BATCH_ENTRY_BYTES, BATCH_HEAD_BYTES, encode_batches
from thinsense.broker.messages import Message
from thinsense.broker.sizes import publish_bytes
from thinsense.broker.topics import Topics
from thinsense.broker.uplinks import Uplinks
from thinsense.city.arrays import Bools, Floats, Ints
from thinsense.city.errors import InputError
from thinsense.city.layout import Layout
from thinsense.city.notes import some
from thinsense.city.seeds import stream
from thinsense.edge import lora
from thinsense.edge.coverage import Coverage
from thinsense.edge.devices import Devices
from thinsense.edge.link import NOTHING, Carried, Formats, Queue
from thinsense.edge.meters import Meters
from thinsense.edge.settings import Network

_RECEIVE_WINDOWS_S = 2
_BACK_OFF_S = (1, 3)
_GATEWAY_DUTY_CYCLE = 0.11
_AIRTIME_S: Floats = lora.airtime_s(np.arange(13).clip(7)[:, None], np.arange(256) + lora.FRAMING_BYTES)
"""By spreading factor and payload size."""
_CAUSES = ("gateway_down", "gateway_busy", "collision")


@dataclass(frozen=True)
class Frames:
    uplink: Ints
    attempt: Ints
    """Within this window, from zero."""
    start_s: Floats
    """From the start of the window."""
    channel: Ints


class Lorawan:
    def __init__(
        self, layout: Layout, devices: Devices, formats: Formats, topics: Topics, network: Network, qos: int, seed: int
    ) -> None:
        link = devices.link
        self.coverage = Coverage(layout, link, network, seed)
        self.nodes, self._sf = self.coverage.nodes, self.coverage.sf
        self.qos = np.full(len(self.nodes), qos)
        self._layout, self._formats, self._topics, self._network, self._seed = layout, formats, topics, network, seed
        self._confirmed, self._buffer = link.each("confirmed", False), devices.buffer
        self._tries = np.where(self._confirmed, link.each("tries", 1), 1)
        self._transmit_w, receive_w = (link.each("voltage") * link.each(current) for current in ("transmit", "receive"))
        self._listening_j = receive_w * lora.listening_s(self._sf)
        self._acknowledged_j = receive_w * lora.airtime_s(self._sf, lora.ACK_BYTES, crc=False)
        self._window_s = layout.grids[layout.group_of[self.nodes[layout.station_of]].min()].period_s
        self._window_end_s = 0
        self._free_s = np.zeros(len(self.nodes))
        """When each node's duty cycle next lets it transmit."""
        self._gateway_ids = self.coverage.gateways["gateway"].tolist()
        self._gateway_topics = {
            name: [topics.gateway(name, g) for g in self._gateway_ids] for name in set(formats.names)
        }

    def check(self, node: Ints, payload_bytes: Ints, period_s: Ints) -> None:
        """Refuse what could never work, given each node's fullest uplink and how often it sends."""
        sf, airtime_s = self._sf[node], self._airtime_s(node, payload_bytes)
        if (long := payload_bytes > lora.MAX_PAYLOAD_BYTES[sf - 7]).any():
            first = long.argmax()
            raise InputError(
                f"the payload of {self._names(node[long])} is too long for its data rate ({payload_bytes[first]} bytes, where "
                f"SF{sf[first]} takes {lora.MAX_PAYLOAD_BYTES[sf[first] - 7]}); "
                "use packed payloads or smaller batches, or add gateways"
            )
        if (busy := np.bincount(node, airtime_s / period_s)[node] > self._network.duty_cycle).any():
            first = busy.argmax()
            raise InputError(
                f"{self._names(node[busy])} would break the duty cycle ({airtime_s[first]:.2f} s on air at SF{sf[first]} every "
                f"{period_s[first]} s); send less often, batch readings, or add gateways"
            )
        acks = np.bincount(
            self.coverage.gateway[node, 0], self._confirmed[node] * lora.airtime_s(sf, lora.ACK_BYTES, False) / period_s
        )
        if acks.max() > _GATEWAY_DUTY_CYCLE:
            raise InputError(
                f"{self._gateway_ids[acks.argmax()]} would be on air {acks.max():.0%} of the time with acknowledgements, "
                "beyond its duty cycle; confirm fewer uplinks, or add gateways"
            )

    def _names(self, node: Ints) -> str:
        return some(self._layout.station_ids[np.unique(node)].tolist(), 5)

    def _airtime_s(self, node: Ints, payload_bytes: Ints) -> Floats:
        widest = _AIRTIME_S.shape[1]
        return np.asarray(_AIRTIME_S.take(self._sf[node] * widest + np.minimum(payload_bytes, widest - 1)))

    def _transmit(self, meters: Meters, node: Ints, payload_bytes: Ints, acknowledged: Bools) -> None:
        airtime_s = self._airtime_s(node, payload_bytes)
        listening_j = np.where(acknowledged, self._acknowledged_j[node], self._listening_j[node])
        meters.add("link_bytes", node, payload_bytes + lora.FRAMING_BYTES)
        meters.add("airtime_s", node, airtime_s)
        meters.add("radio_j", node, self._transmit_w[node] * airtime_s + listening_j)

    def charge(self, meters: Meters, node: Ints, payload_bytes: Ints) -> None:
        self._transmit(meters, node, payload_bytes, self._confirmed[node])
        meters.add("mqtt_bytes", node, payload_bytes + BATCH_ENTRY_BYTES)

    def carry(self, meters: Meters, queue: Queue, time_s: int, gateways_down: Bools) -> Carried:
        if time_s < self._window_end_s or not len(queue):
            return Carried(NOTHING.uplinks, [], queue)
        self._window_end_s = time_s + self._window_s
        sizes = self._formats.sizes(queue.stamped(time_s))
        too_long = sizes > lora.MAX_PAYLOAD_BYTES[self._sf[queue.node] - 7]  # text that has grown since `check`
        queue, sizes = queue.dropping(too_long, meters, "link"), sizes[~too_long]
        node, airtime_s = queue.node, self._airtime_s(queue.node, sizes)
        frames, gateway, stage = self._contend(queue, airtime_s, time_s, gateways_down)

        sender, heard = node[frames.uplink], gateway >= 0
        self._transmit(meters, sender, sizes[frames.uplink], heard & self._confirmed[sender])
        meters.add("retries", sender, queue.tried[frames.uplink] + frames.attempt > 0)
        np.maximum.at(
            self._free_s, sender, time_s + frames.start_s + airtime_s[frames.uplink] / self._network.duty_cycle
        )
        through, last_stage = np.full((2, len(queue)), -1)
        through[frames.uplink[heard]], last_stage[frames.uplink] = gateway[heard], stage
        arrival_s = time_s + frames.start_s + airtime_s[frames.uplink]
        meters.add("latency_s", sender[heard], (arrival_s - queue.made_s[frames.uplink])[heard])

        tried = queue.tried + np.bincount(frames.uplink, minlength=len(queue))
        # A node that hears no acknowledgement keeps the uplink if it has a buffer. Others never know.
        waits = (through < 0) & ((tried == 0) | self._confirmed[node]) & (self._buffer[node] > 0)
        lost = np.flatnonzero((through < 0) & ~waits)
        for n, cause in enumerate(("duty_cycle", *_CAUSES)):
            meters.add(f"lost_{cause}", node[lost[last_stage[lost] == n - 1]])
        delivered = queue.only(through >= 0).stamped(time_s)
        return Carried(
            delivered, self._forward(meters, delivered, through[through >= 0]), replace(queue, tried=tried).only(waits)
        )

    def _contend(self, queue: Queue, airtime_s: Floats, time_s: int, gateways_down: Bools) -> tuple[Frames, Ints, Ints]:
        """Every frame of this window, the gateway that receives each or -1, and how far each came, by `_CAUSES`.

        A repeat can spoil a frame that had seemed safe, so repeats are added until none is called for.
        """
        node, network = queue.node, self._network
        # Drawn for every node, so that no node's luck depends on which others send.
        luck = stream(self._seed, "lorawan", time_s).random((2, len(self.nodes))).take(node, 1)
        turn_s = np.maximum(airtime_s / network.duty_cycle, airtime_s + _RECEIVE_WINDOWS_S)
        first_s, behind_s = luck[0] * self._window_s, 0
        if np.bincount(node).max(initial=0) > 1:  # a backlog leaves oldest first, each with room for its repeats
            room_s = pd.Series((turn_s + _BACK_OFF_S[1]) * self._tries[node]).groupby(node)
            first_s = luck[0] * (self._window_s - room_s.transform("sum").to_numpy()).clip(_BACK_OFF_S[1])
            behind_s = room_s.cumsum().to_numpy() - room_s.obj.to_numpy()
        start_s = np.maximum(first_s, self._free_s[node] - time_s) + behind_s
        uplink, attempt, none = np.arange(len(node)), np.zeros(len(node), np.int64), NOTHING.node
        frames, repeated = Frames(none, none, np.zeros(0), none), np.zeros(0, bool)
        while True:
            draw = luck[1][uplink] * (1 + 7919 * attempt) + 0.618034 * queue.uplinks.sequence[uplink]
            new = (
                column[start_s < self._window_s]
                for column in (uplink, attempt, start_s, (draw * network.channels).astype(np.int64) % network.channels)
            )
            frames = Frames(*map(np.concatenate, zip(vars(frames).values(), new, strict=True)))
            repeated = np.pad(repeated, (0, len(frames.uplink) - len(repeated)))
            gateway, stage = self._receive(frames, node[frames.uplink], airtime_s[frames.uplink], gateways_down)
            again = (gateway < 0) & ~repeated & (frames.attempt + 1 < self._tries[node[frames.uplink]])
            if not again.any():
                return frames, gateway, stage
            repeated |= again
            uplink, attempt = frames.uplink[again], frames.attempt[again] + 1
            back_off_s = np.interp(luck[0, uplink] * 104729 * attempt % 1, (0, 1), _BACK_OFF_S)
            start_s = frames.start_s[again] + turn_s[uplink] + back_off_s

    def _receive(self, frames: Frames, node: Ints, airtime_s: Floats, gateways_down: Bools) -> tuple[Ints, Ints]:
        coverage, network = self.coverage, self._network
        by_start, gateways = np.argsort(frames.start_s), coverage.gateway.shape[1]
        listeners = coverage.gateway.take(node[by_start], 0)
        heard = np.flatnonzero(coverage.audible.take(node[by_start], 0) & ~gateways_down[listeners])
        frame, gateway = by_start[heard // gateways], listeners.take(heard)
        power_dbm = coverage.power_dbm.take(node[by_start], 0).take(heard)
        start_s = frames.start_s[frame]
        end_s = start_s + airtime_s[frame]
        followed = ~lora.crowded_out(gateway, start_s, end_s, network.demodulators)
        lane = gateway * network.channels * 6 + (frames.channel * 6 + self._sf[node] - 7)[frame]
        rival_dbm = lora.strongest_rival_dbm(lane, start_s, end_s, power_dbm)
        clear = followed & (
            np.isinf(rival_dbm) if network.capture == "off" else power_dbm - rival_dbm >= network.capture
        )
        through, stage = np.full(len(node), -1), np.zeros(len(node), np.int64)
        through[frame[clear][::-1]] = gateway[clear][::-1]  # the best heard is written last
        stage[frame] = 1
        stage[frame[followed]] = 2
        return through, stage

    def _forward(self, meters: Meters, delivered: Uplinks, gateway: Ints) -> list[Message]:
        messages: list[Message] = []
        for name, which, payloads in self._formats.encode(delivered):
            node = delivered.node[which]
            meters.add("mqtt_bytes", node, payloads.sizes + BATCH_ENTRY_BYTES)
            numbers, firsts, batches = zip(*encode_batches(gateway[which], node, payloads), strict=True)
            topics, qos = [self._gateway_topics[name][number] for number in numbers], int(self.qos[0])
            messages += [Message(topic, batch, qos) for topic, batch in zip(topics, batches, strict=True)]
            # A PUBLISH's own bytes go to the first node in it, so that the meters stay whole numbers.
            topic_bytes, sizes = (np.fromiter(map(len, parts), np.int64) for parts in (topics, batches))
            meters.add(
                "mqtt_bytes", np.array(firsts), publish_bytes(topic_bytes, sizes, qos) - sizes + BATCH_HEAD_BYTES
            )
        return messages

    def under_way(self) -> Ints:
        return NOTHING.node
