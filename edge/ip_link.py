"""Links on which a node speaks MQTT itself: one PUBLISH an uplink, on its own topic."""

import numpy as np

from thinsense.broker.messages import Message
from thinsense.broker.sizes import publish_bytes
from thinsense.broker.topics import Topics
from thinsense.broker.uplinks import Payloads, Uplinks
from thinsense.city.arrays import Ints
from thinsense.city.layout import Layout
from thinsense.edge.meters import Meters

TCP_IP_BYTES = 52
WAKE_J = 0.27
IDLE_W = 8.91e-6


class IpLink:
    def __init__(self, layout: Layout, topics: Topics, payload_format: str, qos: int) -> None:
        self._qos = qos
        self._topics = [topics.uplink(payload_format, station) for station in layout.station_ids]
        self._topic_bytes = np.fromiter(map(len, self._topics), np.int64)

    def charge(self, meters: Meters, node: Ints, payload_bytes: Ints) -> None:
        packet_bytes = publish_bytes(self._topic_bytes[node], payload_bytes, self._qos)
        meters.mqtt_bytes[node] += packet_bytes
        # At QoS 1 the node also sends the TCP acknowledgement of the broker's PUBACK.
        meters.link_bytes[node] += packet_bytes + TCP_IP_BYTES * (1 + self._qos)
        meters.radio_j[node] += WAKE_J

    def send(self, meters: Meters, uplinks: Uplinks, payloads: Payloads) -> list[Message]:
        self.charge(meters, uplinks.node, payloads.sizes)
        pairs = zip(uplinks.node.tolist(), payloads.split(), strict=True)
        return [Message(self._topics[node], payload, self._qos) for node, payload in pairs]
