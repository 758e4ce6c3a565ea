"""The SimPy model: a process for each group of nodes that wake together, and one for each fault."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import simpy

from thinsense.base.arrays import Floats
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.broker.protocol.messages import (
    MAX_TEXT_CHARS,
    Command,
    Message,
    SimulatedReport,
    encode_reference,
)
from thinsense.broker.protocol.topics import Topics
from thinsense.city.selector import select
from thinsense.city.times import DAY_S, format_time
from thinsense.edge.daily_costs import check_setup
from thinsense.planning.budgets import Budget
from thinsense.sim.budgets import Budgets
from thinsense.sim.disruptions import AFTER_WAKING_S, Disruptions, Process
from thinsense.sim.resolved import ResolvedScenario, fleet_of, kept_channels
from thinsense.sim.run_ids import is_same_run
from thinsense.sim.scenario import Change

_READ_AHEAD_VALUES = 500_000
"""The recording is read a day at a time, or this many values if that is less, to bound memory."""


@dataclass(frozen=True)
class StepOutput:
    """What the simulated city sends in the step after `after_s`, up to and including `time_s`."""

    after_s: int
    time_s: int
    messages: list[Message]
    uplinks: int
    """How many of the messages are uplinks."""
    unsure: int
    """How many of the uplinks go at QoS 0, and so may never arrive."""
    reports: int
    """How many of the messages are text reports."""
    reference: bool
    """Whether the last message holds true values, for scoring."""


class Simulation:
    """Plays a scenario one step at a time. It knows nothing of brokers or of the wall clock."""

    def __init__(self, resolved: ResolvedScenario) -> None:
        """Build the fleet and schedule its faults. A scenario that cannot run is refused here."""
        scenario, layout = resolved.scenario, resolved.layout
        self.resolved = resolved
        self.scenario = scenario
        """The resolved scenario, with the live commands so far."""
        self.time_s = resolved.start_s
        """When the last step ended."""
        self.topics = Topics(scenario.name)
        self.fleet = fleet_of(scenario, layout)
        if scenario.live and scenario.live.nodes:
            self.fleet.real = select(layout, scenario.live.nodes, scenario.seed)
        if not isinstance(scenario.keep, Budget):
            self.fleet.kept = kept_channels(scenario.keep, layout, scenario.seed)
        check_setup(self.fleet)
        self.budgets = Budgets(resolved, self.fleet)

        self._env = simpy.Environment(resolved.start_s)
        self._wakes_s = [grid.start(grid.slot(resolved.start_s) + 1) for grid in layout.grids]
        self._reports = self._reports_in_order()
        self._next_report = next(self._reports)
        for group in range(len(layout.groups)):
            self._env.process(self._wake_nodes(group))
        self._disruptions = Disruptions(self._env, resolved, self.fleet, self.budgets)
        for fault in scenario.faults:
            self._disruptions.schedule_fault(fault)
        for change in scenario.changes:
            self._disruptions.schedule_change(change)

    @property
    def run_id(self) -> str:
        """The id by which the core knows this run."""
        return self.resolved.run_id

    def join_run(self, run_id: str, stored_scenario: str | None) -> None:
        """Take the id of a run that has begun, if its stored scenario means the same."""
        if stored_scenario and is_same_run(self.scenario, stored_scenario):
            self.resolved = replace(self.resolved, joined=run_id)

    @property
    def next_s(self) -> int | None:
        """When the next step ends, or None once the run is over."""
        time_s = min(self._wakes_s)
        is_over = self.resolved.end_s is not None and time_s > self.resolved.end_s
        return None if is_over else time_s

    def step(self) -> StepOutput:
        """Advance to the next time at which nodes wake, and return what is sent."""
        after_s = self.time_s
        self.time_s = min(self._wakes_s)
        self._env.run(self.time_s + AFTER_WAKING_S / 2)  # past the nodes, but before any fault
        sent = self.fleet.close_step(after_s, self.time_s)
        reports = self._due_reports()
        messages = sent.messages + reports
        channels, values = sent.reference
        has_reference = self.scenario.reference and len(channels) > 0
        if has_reference:
            payload = encode_reference(self.time_s, channels, values)
            messages.append(Message(self.topics.sim("reference"), payload))
        return StepOutput(
            after_s=after_s,
            time_s=self.time_s,
            messages=messages,
            uplinks=sent.uplinks,
            unsure=sent.unsure,
            reports=len(reports),
            reference=has_reference,
        )

    def plan_for_budget(self, on_progress: ProgressCallback = no_progress) -> None:
        """If the scenario's `keep` is a budget, make that plan.

        Call this before the first step, and after every check, since it may train a model.
        """
        if isinstance(self.scenario.keep, Budget):
            self.fleet.kept = self.budgets.at_start(self.scenario.keep, on_progress)

    def apply_command(self, command: Command) -> None:
        """Apply a live command from the next step on, and write it into the scenario."""
        at = format_time(self.time_s, self.resolved.layout.timezone)
        details = command.model_dump(include={"action", "type", "budget"})
        self._add_change(Change.model_validate({"at": at, "select": command.selector, **details}))

    def catch_up(self, time_s: int, changes: list[dict[str, Any]]) -> None:
        """Replay, without sending it, what an earlier simulator of this run has delivered.

        `changes` are the live commands that it was given.
        """
        for change in changes[len(self.scenario.changes) :]:
            self._add_change(Change.model_validate(change))
        while self.time_s < time_s:
            self.step()

    def _add_change(self, change: Change) -> None:
        self._disruptions.schedule_change(change)
        changes = (*self.scenario.changes, change)
        self.scenario = self.scenario.model_copy(update={"changes": changes})

    def _wake_nodes(self, group: int) -> Process:
        """Have a group's nodes take their readings at the end of each of its slots."""
        for slot, end_s, truth in self._slots(group):
            self._wakes_s[group] = end_s
            yield self._env.timeout(end_s - self._env.now)
            self.fleet.sample(group, slot, truth, end_s)

    def _slots(self, number: int) -> Iterator[tuple[int, int, Floats]]:
        """Yield each slot of a group, with its end and its true values."""
        group = self.resolved.layout.groups[number]
        slots_a_day = DAY_S // group.grid.period_s
        slots_a_read = max(min(_READ_AHEAD_VALUES // group.size, slots_a_day), 1)
        for first in itertools.count(group.grid.slot(self.resolved.start_s), slots_a_read):
            slots = range(first, first + slots_a_read)
            ends_s = group.grid.starts(np.asarray(slots) + 1).tolist()
            values = self.resolved.recording.values(number, slots)
            yield from zip(slots, ends_s, values, strict=True)

    def _reports_in_order(self) -> Iterator[tuple[int, SimulatedReport | None]]:
        """Yield each text report with its time.

        A None ends each day. Without it, the search for the next report might never end.
        """
        for after_s in itertools.count(self.resolved.start_s, DAY_S):
            table = self.resolved.recording.reports(after_s, after_s + DAY_S)
            for time_s, text, latitude, longitude in table.itertuples(index=False):
                is_placed = pd.notna(latitude) and pd.notna(longitude)
                place = {"latitude": latitude, "longitude": longitude} if is_placed else {}
                yield time_s, SimulatedReport(text=text[:MAX_TEXT_CHARS], time_s=time_s, **place)
            yield after_s + DAY_S, None

    def _due_reports(self) -> list[Message]:
        due: list[Message] = []
        while self._next_report[0] <= self.time_s:
            if report := self._next_report[1]:
                report.step_s = self.time_s
                report.number = len(due)
                payload = report.model_dump_json(exclude_none=True).encode()
                due.append(Message(self.topics.report, payload))
            self._next_report = next(self._reports)
        return due
