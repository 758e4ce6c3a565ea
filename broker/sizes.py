"""Sizes of MQTT 3.1.1 packets, in bytes."""

import numpy as np

from thinsense.city.arrays import Ints

PUBACK_BYTES = 4


def publish_bytes(topic_bytes: Ints | int, payload_bytes: Ints, qos: int) -> Ints:
    remaining = payload_bytes + topic_bytes + (4 if qos else 2)
    length_field = 1 + np.searchsorted([127, 16_383, 2_097_151], remaining)
    return np.asarray(1 + length_field + remaining)
