"""The SimPy model: a process for each group of nodes that wake together, and one for each fault."""

import itertools
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import simpy

from thinsense.broker.messages import MAX_TEXT_CHARS, Command, Message, SimulatedReport, encode_reference
from thinsense.broker.topics import Topics
from thinsense.city.arrays import Bools, Floats
from thinsense.city.errors import InputError
from thinsense.city.selector import select
from thinsense.city.times import DAY_S, format_time
from thinsense.sim.plan_file import Plan
from thinsense.sim.scenario import Budget, Change, moment_s
from thinsense.sim.stage import Stage, fleet_of

Process = Generator[simpy.Event, None, None]

# Nodes wake on whole seconds. A fault acts just after, so that it spares the reading that ends as it
# starts and takes the one that ends as it is repaired.
_AFTER_WAKING_S = 0.5
_READ_AHEAD_VALUES = 250_000


@dataclass(frozen=True)
class Step:
    after_s: int
    time_s: int
    messages: list[Message]
    uplinks: int
    reports: int
    reference: bool


class Simulation:
    """Plays a stage one step at a time. It knows nothing of brokers or of the wall clock."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.scenario = scenario = stage.scenario
        self.time_s = stage.start_s
        self.topics = Topics(scenario.name)
        self.fleet = fleet_of(scenario, stage.layout)
        if not isinstance(scenario.keep, Budget):  # that waits for a trained model
            self.keep(scenario.keep)
        self._env = simpy.Environment(stage.start_s)
        self._fault_numbers = itertools.count()
        self._wakes_s = [group.grid.start(group.grid.slot(stage.start_s) + 1) for group in stage.layout.groups]
        self._reports = self._reports_in_order()
        self._next_report = next(self._reports)
        for group in range(len(stage.layout.groups)):
            self._env.process(self._nodes(group))
        for fault in scenario.faults:
            self._env.process(self._fault(self._select(fault.select), self._moment_s(fault.start), fault.duration))
        for change in scenario.changes:
            self._env.process(self._change(change, self._select(change.select), self._moment_s(change.at)))

    @property
    def next_s(self) -> int | None:
        """When the next step ends, or None once the run is over."""
        time_s = min(self._wakes_s)
        return time_s if self.stage.end_s is None or time_s <= self.stage.end_s else None

    def step(self) -> Step:
        after_s, self.time_s = self.time_s, min(self._wakes_s)
        self._env.run(self.time_s + _AFTER_WAKING_S / 2)
        traffic = self.fleet.close_step(after_s, self.time_s)
        reports = self._due_reports()
        messages = traffic.messages + reports
        channels, values = (np.concatenate(column) for column in zip(*traffic.unheard, strict=True))
        reference = self.scenario.reference and len(channels) > 0
        if reference:
            messages.append(Message(self.topics.sim("reference"), encode_reference(self.time_s, channels, values)))
        return Step(after_s, self.time_s, messages, traffic.uplinks, len(reports), reference)

    def keep(self, keep: str | Plan) -> None:
        self.fleet.keep(keep.channels(self.stage.layout) if isinstance(keep, Plan) else self._select(keep))

    def obey(self, command: Command) -> None:
        """Apply a live command from the next step on, and write it into the scenario."""
        at = format_time(self.time_s, self.stage.layout.timezone)
        change = Change(at=at, action=command.action, select=command.selector)
        self._env.process(self._change(change, self._select(change.select), self.time_s))
        self.scenario = self.scenario.model_copy(update={"changes": (*self.scenario.changes, change)})

    def _select(self, selector: str) -> Bools:
        return select(self.stage.layout, selector, self.scenario.seed)

    def _moment_s(self, text: str) -> int:
        stage = self.stage
        time_s = moment_s(text, stage.start_s, stage.layout.timezone)
        if time_s < stage.start_s or (stage.end_s is not None and time_s > stage.end_s):
            raise InputError(
                f"the fault at {text} lies outside the run, which starts at {self.scenario.start}; move it"
            )
        return time_s

    def _until(self, time_s: float) -> simpy.Event:
        return self._env.timeout(time_s - self._env.now)

    def _nodes(self, group: int) -> Process:
        for slot, end_s, truth in self._slots(group):
            self._wakes_s[group] = end_s
            yield self._until(end_s)
            self.fleet.sample(group, slot, truth, end_s)

    def _slots(self, number: int) -> Iterator[tuple[int, int, Floats]]:
        group = self.stage.layout.groups[number]
        ahead = max(min(_READ_AHEAD_VALUES // group.size, DAY_S // group.grid.period_s), 1)
        for first in itertools.count(group.grid.slot(self.stage.start_s), ahead):
            slots = range(first, first + ahead)
            ends_s = group.grid.starts(np.asarray(slots) + 1).tolist()
            yield from zip(slots, ends_s, self.stage.recording.values(number, slots), strict=True)

    def _fault(self, channels: Bools, start_s: int, duration_s: int | None) -> Process:
        number = next(self._fault_numbers)
        yield self._until(start_s + _AFTER_WAKING_S)
        self.fleet.fail(number, channels)
        if duration_s:
            yield self._env.timeout(duration_s)
            self.fleet.repair(number)

    def _change(self, change: Change, channels: Bools, time_s: int) -> Process:
        yield self._until(time_s + _AFTER_WAKING_S * 1.5)  # after any fault of the same second, live or replayed
        if change.action == "fail":
            self.fleet.fail(next(self._fault_numbers), channels)
        else:
            self.fleet.restore(channels)

    def _reports_in_order(self) -> Iterator[tuple[int, SimulatedReport | None]]:
        """Each report with its time. A None closes each day, so that an empty future is never searched."""
        for after_s in itertools.count(self.stage.start_s, DAY_S):
            table = self.stage.recording.reports(after_s, after_s + DAY_S)
            for time_s, text, north, east in table.itertuples(index=False):
                place = {} if pd.isna(north) or pd.isna(east) else {"latitude": north, "longitude": east}
                yield time_s, SimulatedReport(text=text[:MAX_TEXT_CHARS], time_s=time_s, **place)
            yield after_s + DAY_S, None

    def _due_reports(self) -> list[Message]:
        due: list[Message] = []
        while self._next_report[0] <= self.time_s:
            if report := self._next_report[1]:
                report.step_s, report.number = self.time_s, len(due)
                due.append(Message(self.topics.report, report.model_dump_json(exclude_none=True).encode()))
            self._next_report = next(self._reports)
        return due
