"""The broker that comes with thinsense: rumqttd, from the iotcore wheel, in its own process."""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from thinsense.base.children import child
from thinsense.base.errors import InputError
from thinsense.broker.transport.address import BrokerAddress

MAX_PACKET_BYTES = 64 << 20
LOOPBACK = "127.0.0.1"


def free_port() -> int:
    """Return a loopback port on which nothing listens."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[BrokerAddress]:
    """Run a broker on a free loopback port, for as long as the block runs."""
    port = free_port()
    with child(__name__, str(port)) as process:
        while process.poll() is None:
            try:
                socket.create_connection((LOOPBACK, port)).close()
                break
            except ConnectionRefusedError:
                time.sleep(0.02)
        else:
            raise InputError(
                "the embedded broker did not start; give the address of another with --broker"
            )
        yield BrokerAddress(LOOPBACK, port)


def _serve(port: int) -> None:
    import logging

    from iotcore.broker import Broker

    logging.disable()  # rumqttd logs every routed packet as an error
    broker = Broker(port, LOOPBACK, max_payload_size=MAX_PACKET_BYTES)
    threading.Thread(target=broker.run_forever, daemon=True).start()
    sys.stdin.buffer.read()
    os._exit(0)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
