"""The core's loop: read from the broker, close steps, and say how far it has come."""

import queue
import threading
import time
from typing import Any

from thinsense.broker.connection import Transport
from thinsense.broker.messages import Message, Progress
from thinsense.core.engine import Engine
from thinsense.core.summary import summarise

HEARTBEAT_S = 0.5
STARVED_S = 3.0


class Service:
    def __init__(self, engine: Engine, transport: Transport) -> None:
        self.engine, self.transport = engine, transport
        self.outbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        """What other threads want published."""
        self.done = False
        self._told: Progress | None = None
        self._told_at = self._fed_at = time.monotonic()
        self._started_at: float | None = None

    def serve(self, stop: threading.Event) -> None:
        """Until the run is over, or `stop` is set. Either way, every closed step is stored."""
        busy = False
        while not self.done and not stop.is_set():
            busy = self.turn(0 if busy else 0.02)
        if not self.done:
            self._store()

    def turn(self, wait_s: float) -> bool:
        """Take in what has arrived and close one step if it is whole. Tells whether one was."""
        engine = self.engine
        if messages := self.transport.poll(wait_s):
            self._fed_at = time.monotonic()
            engine.ingest.receive(messages)
            self.transport.acknowledge()
        if engine.ingest.hello and self._started_at is None:
            self._started_at = time.monotonic()
        self._tell()
        closed = engine.advance()
        if engine.ingest.finished:
            self._store()
            self.done = True
        while not self.outbox.empty():
            self.transport.publish([self.outbox.get()])
        self._tell()
        return closed

    def summary(self) -> dict[str, Any]:
        engine = self.engine
        heads = engine.mark, engine.ingest.nodes and engine.ingest.nodes[0]
        simulator_bytes = max((head.mqtt_bytes_sent for head in heads if head), default=0)
        wall_s = time.monotonic() - (self._started_at or time.monotonic())
        return summarise(engine, simulator_bytes + self.transport.bytes_sent, wall_s)

    def _store(self) -> None:
        if self.engine.ingest.hello:
            self.engine.flush()
            self.engine.store.write_table("nodes.parquet", self.engine.nodes())
            self.engine.store.write_table("distrusted.parquet", self.engine.distrust.table())
            self.engine.store.write_summary({"complete": self.engine.ingest.finished, **self.summary()})

    def _tell(self) -> None:
        ingest, now = self.engine.ingest, time.monotonic()
        progress = Progress(
            run=ingest.hello.run if ingest.hello else None,
            layout=self.engine.layout.fingerprint,
            probe=ingest.probe,
            closed_s=ingest.closed_s,
            starved=now > self._fed_at + STARVED_S,
            done=self.done,
        )
        if progress != self._told or now > self._told_at + HEARTBEAT_S:
            self._told, self._told_at = progress, now
            qos = int(self.done)  # any other is soon repeated
            self.transport.publish([Message(self.engine.topics.progress, progress.model_dump_json().encode(), qos)])
            self.transport.acknowledge()
