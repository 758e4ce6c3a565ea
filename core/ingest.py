"""Sorts what arrives over MQTT into steps, and says when a step is whole."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from thinsense.broker.batches import decode_batch
from thinsense.broker.codecs import CODECS
from thinsense.broker.messages import (
    Frontier,
    Hello,
    Mark,
    Message,
    NodeMeters,
    SimulatedReport,
    decode_nodes,
    decode_reference,
)
from thinsense.broker.topics import Topics, level
from thinsense.broker.uplinks import SEQUENCE_LIMIT, Payloads, Uplinks
from thinsense.city.arrays import Floats, Ints
from thinsense.city.layout import Layout

SHORT_STEP_WAIT_S = 2.0
"""At QoS 0, how long after its mark a step waits for uplinks that have not come."""

REJECTIONS = ("malformed", "unknown_node", "impossible", "duplicate")


@dataclass
class Inbox:
    """All that belongs to one step."""

    uplinks: list[Uplinks] = field(default_factory=list)
    reports: dict[int, SimulatedReport] = field(default_factory=dict)
    reference: tuple[Ints, Floats] | None = None


@dataclass(frozen=True)
class Step:
    mark: Mark
    uplinks: Uplinks
    reports: list[SimulatedReport]
    reference: tuple[Ints, Floats] | None


class Ingest:
    def __init__(self, layout: Layout, topics: Topics) -> None:
        self.hello: Hello | None = None
        self.probe = 0
        self.frontier = Frontier()
        self.nodes: tuple[NodeMeters, pd.DataFrame] | None = None
        self.closed_s: int | None = None
        self.rejected = Counter(dict.fromkeys(REJECTIONS, 0))
        self._layout, self._prefix = layout, len(topics.inbound)
        self._codecs = {name: codec(layout) for name, codec in CODECS.items()}
        self._node_of = {level(station): n for n, station in enumerate(layout.station_ids)}
        self._inboxes: defaultdict[int, Inbox] = defaultdict(Inbox)
        self._marks: dict[int, tuple[Mark, float]] = {}
        self._filed: list[SimulatedReport] = []

    def receive(self, messages: Iterable[Message]) -> None:
        direct: dict[str, tuple[list[int], list[bytes]]] = {name: ([], []) for name in self._codecs}
        batches: dict[str, list[tuple[Ints, Payloads]]] = {name: [] for name in self._codecs}
        for topic, payload, _ in messages:
            stream, _, name = topic[self._prefix :].partition("/")
            if stream not in direct:
                try:
                    if stream == "gateway":
                        batches[name.partition("/")[0]].append(self._batch(payload))
                    else:
                        self._receive_other(stream, name, payload)
                except (ValueError, KeyError, TypeError, OSError):
                    self.rejected["malformed"] += 1
            elif (node := self._node_of.get(name)) is None:
                self.rejected["unknown_node"] += 1
            else:
                direct[stream][0].append(node)
                direct[stream][1].append(payload)
        for name, (nodes, payloads) in direct.items():
            if parts := batches[name] + ([(np.array(nodes), Payloads.join(payloads))] if nodes else []):
                joined = Payloads(b"".join(p.data for _, p in parts), np.concatenate([p.sizes for _, p in parts]))
                self._receive_uplinks(name, np.concatenate([node for node, _ in parts]), joined)

    def _batch(self, payload: bytes) -> tuple[Ints, Payloads]:
        node, payloads = decode_batch(payload)
        if node.max() >= len(self._node_of):
            raise ValueError("a node that this city does not have")
        return node, payloads

    def _receive_other(self, stream: str, name: str, payload: bytes) -> None:
        match stream, name:
            case "report", "":
                report = SimulatedReport.model_validate_json(payload)
                if report.step_s is None:
                    self._filed.append(report)
                elif self._is_open(report.step_s):
                    self._inboxes[report.step_s].reports[report.number] = report
            case "sim", "hello":
                hello = Hello.model_validate_json(payload)
                if hello.layout == self._layout.fingerprint and (not self.hello or hello.run == self.hello.run):
                    self.hello, self.closed_s = hello, self.closed_s or hello.start_s
            case "sim", "probe":
                self.probe = max(self.probe, int(payload))
            case "sim", "mark":
                mark = Mark.model_validate_json(payload)
                if self._is_open(mark.time_s):
                    self._marks.setdefault(mark.after_s, (mark, time.monotonic()))
            case "sim", "reference":
                time_s, channels, values = decode_reference(payload)
                if self._is_open(time_s):
                    self._inboxes[time_s].reference = channels, values
            case "sim", "nodes":
                self.nodes = decode_nodes(payload)
            case "sim", "frontier":
                self.frontier = Frontier.model_validate_json(payload)
            case _:
                raise ValueError("not a topic of ours")

    def _receive_uplinks(self, payload_format: str, node: Ints, payloads: Payloads) -> None:
        uplinks, sound = self._codecs[payload_format].decode(node, payloads, self.closed_s or 0)
        self.rejected["malformed"] += int((~sound).sum())
        for time_s in np.unique(uplinks.sent_s[sound]).tolist():
            mine = uplinks.only(sound & (uplinks.sent_s == time_s))
            if self._is_open(time_s):
                self._inboxes[time_s].uplinks.append(mine)
            else:
                self.rejected["duplicate"] += len(mine)

    def _is_open(self, time_s: int) -> bool:
        return self.closed_s is not None and time_s > self.closed_s

    def next_step(self) -> Step | None:
        """The step after the last closed one, once all that its mark counts is here."""
        if not self.hello or self.closed_s not in self._marks:
            return None
        mark, marked_at = self._marks[self.closed_s]
        inbox = self._inboxes[mark.time_s]
        if len(inbox.reports) < mark.reports or (mark.reference and not inbox.reference):
            return None
        needed = mark.uplinks - mark.unsure * (time.monotonic() > marked_at + SHORT_STEP_WAIT_S)
        if sum(map(len, inbox.uplinks)) < needed:
            return None
        uplinks = self._distinct(Uplinks.join(inbox.uplinks))
        inbox.uplinks = [uplinks]
        if len(uplinks) < needed:
            return None
        del self._marks[self.closed_s], self._inboxes[mark.time_s]
        self.closed_s = mark.time_s
        filed, self._filed = [report.model_copy(update={"time_s": mark.after_s}) for report in self._filed], []
        return Step(mark, uplinks, [inbox.reports[n] for n in sorted(inbox.reports)] + filed, inbox.reference)

    def _distinct(self, uplinks: Uplinks) -> Uplinks:
        repeated = pd.Index(uplinks.node * (SEQUENCE_LIMIT + 1) + uplinks.sequence).duplicated()
        self.rejected["duplicate"] += int(repeated.sum())
        return uplinks.only(~repeated)

    @property
    def waiting_steps(self) -> int:
        """How far the core lags: steps whose mark has come, but which are not closed."""
        return len(self._marks)

    @property
    def finished(self) -> bool:
        return bool(self.nodes and self.nodes[0].final and self.nodes[0].time_s == self.closed_s)
