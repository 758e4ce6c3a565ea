"""Links on which a node speaks MQTT itself: one PUBLISH an uplink, on its own topic."""

from dataclasses import replace
from typing import Any

import numpy as np

from thinsense.broker.messages import Message
from thinsense.broker.sizes import CONNECT_BYTES, DISCONNECT_BYTES, publish_bytes
from thinsense.broker.topics import Topics
from thinsense.city.arrays import Bools, Ints
from thinsense.city.layout import Layout
from thinsense.city.seeds import stream
from thinsense.edge.devices import Devices
from thinsense.edge.link import NOTHING, Carried, Formats, Queue
from thinsense.edge.meters import Meters

TCP_IP_BYTES = 52
SEGMENT_BYTES = 1448
TLS_RECORD_BYTES = 22
TLS_HANDSHAKE_BYTES = 597
ALLOWED_LATENESS_S = 60
"""An uplink that takes longer than this misses its step."""


def framed_bytes(packet_bytes: Any, tls: Any) -> Any:
    """An MQTT packet on the link, over TCP with timestamps and IPv4."""
    carried = packet_bytes + tls * TLS_RECORD_BYTES
    return carried + TCP_IP_BYTES * -(-carried // SEGMENT_BYTES)


class IpLinks:
    def __init__(self, layout: Layout, devices: Devices, formats: Formats, topics: Topics, qos: int, seed: int) -> None:
        link = devices.link
        self.nodes: Bools = link.each("type") != "lorawan"
        self.qos: Ints = link.each("qos", qos)
        self._formats, self._seed = formats, seed
        stations = zip(formats.names, layout.station_ids, self.nodes.tolist(), strict=True)
        self._topics = [topics.uplink(name, station) if mine else "" for name, station, mine in stations]
        self._topic_bytes = np.fromiter(map(len, self._topics), np.int64)
        self._tls, self._wake_j, self._latency_s = link.each("tls", False), link.each("wake"), link.each("latency")
        self._loss, self._tries = link.each("loss"), np.where(self.qos, link.each("tries", 1), 1)
        # A new connection: SYN, ACK, FIN and the last ACK; CONNECT and DISCONNECT; and the node's part of a handshake.
        connect = framed_bytes(CONNECT_BYTES + layout.station_ids.str.len().to_numpy(), self._tls)
        session = 4 * TCP_IP_BYTES + connect + framed_bytes(DISCONNECT_BYTES, self._tls)
        session += self._tls * (TLS_HANDSHAKE_BYTES + 2 * TCP_IP_BYTES)
        # At QoS 1 the node also sends the TCP acknowledgement of the broker's PUBACK.
        self._extra_bytes = session * link.each("reconnect", False) + TCP_IP_BYTES * self.qos
        self._flying = NOTHING

    def _packet_bytes(self, node: Ints, payload_bytes: Ints) -> Ints:
        return publish_bytes(self._topic_bytes[node], payload_bytes, self.qos[node])

    def _transmit(self, meters: Meters, node: Ints, payload_bytes: Ints, times: Any = 1) -> None:
        link_bytes = framed_bytes(self._packet_bytes(node, payload_bytes), self._tls[node]) + self._extra_bytes[node]
        meters.add("link_bytes", node, link_bytes * times)
        meters.add("radio_j", node, self._wake_j[node] * times)

    def charge(self, meters: Meters, node: Ints, payload_bytes: Ints) -> None:
        self._transmit(meters, node, payload_bytes)
        meters.add("mqtt_bytes", node, self._packet_bytes(node, payload_bytes))

    def carry(self, meters: Meters, queue: Queue, time_s: int, gateways_down: Bools) -> Carried:
        node = queue.node
        # Drawn for every node and shifted by the sequence number, so that no node's luck depends on another's.
        luck = (
            stream(self._seed, "ip", time_s).random((2, len(self.nodes)))[:, node] + 0.618034 * queue.uplinks.sequence
        ) % 1
        loss = self._loss[node].clip(1e-300, 1 - 1e-12)
        needed = 1 + (np.log1p(-luck[0]) / np.log(loss)).clip(max=99).astype(np.int64)
        times = np.minimum(needed, self._tries[node])
        self._transmit(meters, node, self._formats.sizes(queue.stamped(time_s)), times)
        meters.add("retries", node, times - 1)
        left = replace(queue, due_s=time_s - np.log1p(-luck[1]) * self._latency_s[node] * times)
        flying = self._flying + left.dropping(needed > times, meters, "link")
        there = flying.due_s <= time_s + ALLOWED_LATENESS_S
        arrived, self._flying = flying.only(there), flying.only(~there)
        meters.add("latency_s", arrived.node, arrived.due_s - arrived.made_s)
        delivered, messages = arrived.stamped(time_s), list[Message]()
        for _, which, payloads in self._formats.encode(delivered):
            node = delivered.node[which]
            meters.add("mqtt_bytes", node, self._packet_bytes(node, payloads.sizes))
            messages += map(
                Message, [self._topics[n] for n in node.tolist()], payloads.split(), self.qos[node].tolist()
            )
        return Carried(delivered, messages, NOTHING)

    def under_way(self) -> Ints:
        return self._flying.node
