"""A checkpoint holds all that the engine remembers, and a status never changes.

Both are checked by walking every attribute of every object, so new state is covered by itself.
"""

import json
import shutil
import sqlite3
from collections import deque
from contextlib import closing
from dataclasses import is_dataclass

import numpy as np
import pandas as pd
import pytest
from live import HOUR_S, V1, released_models
from pydantic import BaseModel
from rig import small_city

from thinsense.broker.payloads.uplinks import Uplinks
from thinsense.broker.protocol.messages import Hello, Message
from thinsense.city.layout import Layout
from thinsense.city.times import parse_time
from thinsense.core.counts import Tally
from thinsense.core.ingest.open_steps import Inbox, OpenSteps
from thinsense.core.models import Models
from thinsense.core.resume import recovery
from thinsense.core.service import RealCityService, Service
from thinsense.core.storage.journal import Journal, RunName
from thinsense.core.summary import summarise
from thinsense.models.congestion.model import CongestionModel
from thinsense.models.estimation.model import Model
from thinsense.sim.playback.direct import Pipe
from thinsense.sim.playback.player import Player
from thinsense.sim.resolved import setup_of
from thinsense.sim.simulation import Simulation
from thinsense.sim.training import resolve_for_model

NOT_IN_A_CHECKPOINT = {
    # Only shown, and filled again within hours.
    "Engine._latest",
    "Engine._recent",
    "Engine._forecasts",
    # Sent again by the simulator.
    "SimulatorSteps._nodes",
    "SimulatorSteps._costs",
    # Caches, and ways out of the process.
    "Engine._results",
    "Engine._stored_hello",
    "Engine._announcer",
    "Decoders._codecs",
    "Rejects._frozen",
    "RealSensors._delivered_copy",
    "RealSensors._last_slots",
    "Store._folder",
    "Store._writer",
    "Store._writing",
    # Read from the folder at each start.
    "Store.found_until_s",
    "Store._found_forecasts_until_s",
}
LOADED = (Layout, Model, CongestionModel, Models)
"""These come from files, and hold nothing of a run."""


def leaves(thing, path=""):
    """Yield the path and a comparable copy of every plain value within an object."""
    if isinstance(thing, np.ndarray):
        yield path, (thing.dtype, thing.shape, thing.tobytes())
    elif isinstance(thing, pd.DataFrame):
        yield path, thing.to_csv()
    elif isinstance(thing, sqlite3.Connection):
        yield path, list(thing.iterdump())
    elif isinstance(thing, BaseModel):
        yield path, thing.model_dump_json()
    elif isinstance(thing, OpenSteps):  # but for when each mark came, and how uplinks were polled
        yield from leaves({key: mark for key, (mark, _) in thing._marks.items()}, f"{path}.marks")
        for time_s, inbox in thing._inboxes.items():
            if inbox != Inbox():
                own = inbox.reports, inbox.reference, Uplinks.join(inbox.uplinks)
                yield from leaves(own, f"{path}.inboxes[{time_s}]")
    elif isinstance(thing, dict):
        for key, value in thing.items():
            yield from leaves(value, f"{path}[{key}]")
    elif isinstance(thing, list | tuple | deque):
        for position, value in enumerate(thing):
            yield from leaves(value, f"{path}[{position}]")
    elif isinstance(thing, LOADED):
        return
    elif is_dataclass(thing) or type(thing).__module__.startswith("thinsense"):
        for name, value in vars(thing).items():
            if f"{type(thing).__name__}.{name}" not in NOT_IN_A_CHECKPOINT:
                yield from leaves(value, f"{path}.{name}")
    else:
        yield path, thing


def differences(first, second):
    return sorted(
        path for path in first.keys() | second.keys() if first.get(path) != second.get(path)
    )


class Core:
    """A core with a journal, which is fed through lists."""

    def __init__(self, folder, scenario):
        self.folder = folder
        self.models = released_models()
        layout = self.models.dmf.layout
        self.setup = setup_of(scenario, layout)
        is_real = self.setup.is_real_city
        self.name = RunName(city="small", layout=layout.fingerprint, on_wall_clock=is_real)
        self.journal = Journal(folder / "run", self.name)
        self.engine = recovery.resume(self.models, self.setup, self.journal)
        self.inbox, self.outbox = [], []

    def send(self, topic, payload):
        self.inbox.append(Message(f"thinsense/small/in/{topic}", json.dumps(payload).encode()))

    def lost_on_resuming(self):
        """Write a checkpoint, resume a copy of the folder, and name what differs."""
        self.service._write_checkpoint()
        copy = shutil.copytree(self.folder / "run", self.folder / "copy")
        journal = Journal(copy, self.name)
        with closing(recovery.resume(self.models, self.setup, journal)) as resumed:
            lost = differences(dict(leaves(self.engine)), dict(leaves(resumed)))
        journal.close(discard=False)
        shutil.rmtree(copy)
        return lost

    def close(self):
        self.engine.close()
        self.journal.close(discard=False)


def play_mixed_city(folder, after_step):
    """Play four hours with a real node, faults, and nodes that batch or send on a change."""
    scenario = small_city(
        synthetic={"nodes": 8, "mix": {"weather": 1, "loop": 1}},
        start="2025-03-03T06:00",
        duration="4h",
        speed="max",
        model=str(V1 / "model"),
        keep="weather-1, weather-2, weather-3, loop-1, loop-2, loop-3",
        faults=[{"select": "loop-1", "type": "stuck"}],
        devices=[
            {"select": "loop-2", "policy": {"type": "batch", "size": 3}},
            {"select": "weather-2", "policy": {"type": "delta", "delta": {"temperature": 3}}},
        ],
        live={"nodes": "weather-1"},
    )
    resolved = resolve_for_model(scenario)
    with closing(Core(folder, resolved.scenario)) as core:
        core.service = Service(core.engine, Pipe(core.inbox, core.outbox), core.journal)
        polls = iter(range(10_000))

        def turn():
            # The core takes every other turn, so that the simulator runs ahead of it.
            if next(polls) % 2 and not core.service.done and core.service.turn(0):
                step = core.service.status.results.counts.steps
                after_step(core, step)
                core.send("json/weather-1", {"seq": step, "temperature": step % 7})
                core.send("json/nobody", step)

        Player(Simulation(resolved), Pipe(core.outbox, core.inbox, turn)).play()
        return summarise(core.service.status)


def play_real_city(folder, after_step):
    """Play four hours of real sensors, with late readings, an audit sensor and reports."""
    now_s = parse_time("2025-03-03T06:00", "Europe/Madrid")
    with closing(Core(folder, small_city(keep="all", live={"audit": "weather-3"}))) as core:
        recovery.begin_real_city(core.engine, core.journal, now_s)
        pipe = Pipe(core.inbox, core.outbox)
        core.service = RealCityService(core.engine, pipe, core.journal, lambda: now_s)
        for step in range(1, 49):
            now_s += 300
            core.send("json/weather-1", {"time": now_s, "temperature": step % 7})
            core.send("json/weather-2", {"time": now_s - HOUR_S, "temperature": step % 5})
            core.send("json/weather-3", {"time": now_s, "temperature": step % 3})
            core.send("json/loop-1", {"time": now_s, "speed": 50})
            core.send("report", {"text": f"Crash number {step}"})
            core.service.turn(0)
            after_step(core, step)
            now_s += 2  # a quiet second shows that no backlog waits
            core.service.turn(0)
        return summarise(core.service.status)


@pytest.mark.parametrize("play", [play_mixed_city, play_real_city])
def test_a_resumed_engine_equals_the_one_that_wrote_the_checkpoint(play, tmp_path):
    lost = {}

    def check(core, step):
        if step % 9 == 1:
            lost[step] = core.lost_on_resuming()

    summary = play(tmp_path, check)
    assert lost == {step: [] for step in range(1, 49, 9)}
    # The run gave each part something to lose.
    assert summary["late_readings"] and summary["uplinks"]["real"] and summary["congestion"]
    assert summary["error"] and any(summary["rejected"].values())


def test_a_kill_loses_nothing_after_a_start_in_which_no_message_came(tmp_path):
    scenario = small_city(keep="all", live={"nodes": "weather-1"})
    hello = Hello(
        run="one",
        layout=released_models().dmf.layout.fingerprint,
        start_s=parse_time("2025-03-03T06:00", "Europe/Madrid"),
        end_s=None,
        seed=0,
        synthetic=True,
        gateways=[],
        scenario="",
        changes=[],
    )

    def start_and_take(*messages, is_killed=False):
        with closing(Core(tmp_path, scenario)) as core:
            service = Service(core.engine, Pipe(core.inbox, core.outbox), core.journal)
            for message in messages:
                core.send(*message)
            service.turn(0)
            if not is_killed:
                service._write_checkpoint()
            return summarise(service.status)

    start_and_take(("sim/hello", hello.model_dump()))
    start_and_take()
    start_and_take(("json/weather-1", {"temperature": 5}), is_killed=True)
    assert start_and_take()["uplinks"]["real"] == 1


def test_that_check_names_a_field_that_a_snapshot_forgets(tmp_path, monkeypatch):
    lost = []
    monkeypatch.setattr(Tally, "add", lambda self, **counts: setattr(self, "forgotten", 1))
    play_real_city(tmp_path, lambda core, step: step == 5 and lost.extend(core.lost_on_resuming()))
    assert lost == ["._tally.forgotten"]


@pytest.mark.parametrize("play", [play_mixed_city, play_real_city])
def test_a_status_is_not_changed_by_later_steps_or_late_readings(play, tmp_path):
    taken = []

    def take(core, step):
        if step % 5 == 2:
            taken.append((core.service.status, dict(leaves(core.service.status))))

    play(tmp_path, take)
    assert [differences(then, dict(leaves(status))) for status, then in taken] == [[]] * 10
    assert len({status.source.closed_s for status, _ in taken}) == 10
