"""A scenario made concrete: its recording, the spans of its history and its run, and its fleet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thinsense.base.arrays import Bools
from thinsense.base.errors import InputError
from thinsense.base.notes import note, some
from thinsense.broker.protocol.topics import Topics
from thinsense.city.layout import Layout
from thinsense.city.readers import ReadOptions, read_stations
from thinsense.city.recording import Recording
from thinsense.city.selector import select
from thinsense.city.sources import recording_of, with_reports
from thinsense.city.synthetic import SyntheticCity
from thinsense.city.times import DAY_S, format_date, format_time, parse_time
from thinsense.city.views import in_use, seen_through
from thinsense.core.settings import Live, Reporting, Setup
from thinsense.edge.devices import Devices
from thinsense.edge.fleet import Fleet
from thinsense.planning.budgets import Budget
from thinsense.planning.plan_file import Plan
from thinsense.sim.inputs import inputs_fingerprint
from thinsense.sim.run_ids import new_run_id
from thinsense.sim.scenario import Scenario

SYNTHETIC_START = "2026-03-02"
"""When a synthetic city's run starts by default: a Monday."""


@dataclass(frozen=True)
class ResolvedScenario:
    """A scenario together with its recording, and with its times as seconds since 1970."""

    scenario: Scenario
    """The scenario with its `start` written out."""
    recording: Recording
    history_s: int
    """Models train on what became known from here to `start_s`."""
    start_s: int
    end_s: int | None
    """None runs until stopped."""
    joined: str | None = None
    """The id of the stored run that this goes on with, if there is one."""

    @property
    def layout(self) -> Layout:
        """The city's stations and channels."""
        return self.recording.layout

    @cached_property
    def inputs(self) -> str:
        """The fingerprint of the files that the scenario names."""
        return inputs_fingerprint(self.scenario)

    @cached_property
    def run_id(self) -> str:
        """The id of this scenario's run."""
        return self.joined or new_run_id(self.scenario, self.layout)


def resolve_scenario(scenario: Scenario, layout: Layout | None = None) -> ResolvedScenario:
    """Read or make the scenario's city. Given a trained model's `layout`, it has those channels."""
    recording = _recording(scenario)
    start_s = _start_s(scenario, recording)
    end_s = _end_s(scenario, recording, start_s)
    history_s = max(recording.start_s, start_s - scenario.history)
    started = scenario.with_values({"start": format_time(start_s, recording.layout.timezone)})
    if layout:
        recording, unknown = seen_through(recording, layout)
        if unknown:
            note(f"left out, since the model does not know them: {some(unknown)}")
    elif end_s and not recording.synthetic:
        recording = in_use(recording, history_s, end_s)
    return ResolvedScenario(started, recording, history_s, start_s, end_s)


def _recording(scenario: Scenario) -> Recording:
    if not scenario.data:
        city = scenario.synthetic
        mix = {str(kind): share for kind, share in city.mix.items()} if city.mix else None
        periods = {str(kind): period_s for kind, period_s in city.periods.items()}
        stations = read_stations(city.positions) if city.positions else None
        return SyntheticCity(city.nodes, scenario.seed, mix, city.width, periods, stations)
    if not scenario.data.path:
        raise InputError(
            f"the scenario {scenario.name} runs on real data; give its folder with --data"
        )
    options = ReadOptions(**scenario.data.model_dump(exclude={"path", "reports"}))
    recording = recording_of(scenario.data.path, options)
    if scenario.data.reports:
        return with_reports(recording, scenario.data.reports, options)
    return recording


def _start_s(scenario: Scenario, recording: Recording) -> int:
    """Return when the run starts. On real data, that is by default the last fifth of it."""
    if scenario.start or recording.synthetic:
        start_s = parse_time(scenario.start or SYNTHETIC_START, recording.layout.timezone)
    else:
        days = max((recording.end_s - recording.start_s) // 5 // DAY_S, 1)
        start_s = recording.end_s - days * DAY_S
    if not recording.start_s <= start_s < recording.end_s:
        raise InputError(
            f"the start {format_date(start_s, recording.layout.timezone)} lies outside the data, "
            f"which covers {_dates_covered(recording)}; choose a --start within it"
        )
    return start_s


def _end_s(scenario: Scenario, recording: Recording, start_s: int) -> int | None:
    if not scenario.duration:
        return None if recording.synthetic else recording.end_s
    if recording.end_s < start_s + scenario.duration:
        note(f"the data covers {_dates_covered(recording)}, so the run ends early")
        return recording.end_s
    return start_s + scenario.duration


def _dates_covered(recording: Recording) -> str:
    timezone = recording.layout.timezone
    first = format_date(recording.start_s, timezone)
    last = format_date(recording.end_s - 1, timezone)
    return f"{first} to {last}"


def kept_channels(keep: str | Plan, layout: Layout, seed: int) -> Bools:
    """Return the channels that a selector or a plan keeps on."""
    return keep.channels(layout) if isinstance(keep, Plan) else select(layout, keep, seed)


def fleet_of(scenario: Scenario, layout: Layout) -> Fleet:
    """Return the city's nodes, equipped as the scenario says."""
    return Fleet(
        layout,
        Topics(scenario.name),
        scenario.devices,
        scenario.sensors,
        scenario.lorawan,
        scenario.qos,
        scenario.seed,
    )


def setup_of(scenario: Scenario, layout: Layout) -> Setup:
    """Return what the core is told of a scenario. A name in it that the city lacks is an error."""
    devices = Devices(layout, scenario.devices, scenario.seed)
    setup = Setup(
        city=scenario.name,
        retention_s=scenario.retention,
        reporting=_reporting(devices),
        payloads=list(devices.formats()),
        live=scenario.live,
        seed=scenario.seed,
    )
    if scenario.live:
        for server in scenario.live.networks:
            server.check(layout)
        audited = _audited_channels(scenario, scenario.live, layout)
        setup.audited = np.flatnonzero(audited).tolist()
        if scenario.is_real_city:  # otherwise the simulator says which nodes are retired
            setup.retired = _retired_stations(scenario, layout, audited)
    return setup


def _audited_channels(scenario: Scenario, live: Live, layout: Layout) -> Bools:
    if live.audit:
        return select(layout, live.audit, scenario.seed)
    if isinstance(scenario.keep, Plan):
        return Plan(keep=scenario.keep.audit).channels(layout)
    return np.zeros(len(layout.channels), bool)


def _retired_stations(scenario: Scenario, layout: Layout, audited: Bools) -> list[int]:
    if isinstance(scenario.keep, Budget):
        raise InputError(
            "a core cannot retire real sensors by a budget; make a plan, and give that with --keep"
        )
    on = kept_channels(scenario.keep, layout, scenario.seed) | audited
    return np.flatnonzero(~layout.stations_with(on)).tolist()


def _reporting(devices: Devices) -> Reporting:
    """Return how long each channel may be silent, which the nodes' operator would tell the core."""
    silence = devices.silence()
    if silence is None:
        return Reporting()
    return Reporting(patience_s=silence.patience_s.tolist(), delta=silence.delta.tolist())
