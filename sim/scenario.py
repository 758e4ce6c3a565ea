"""Scenarios: everything that decides a run's result.

The attribute docstrings here are the reference of scenario keys, and the text of its JSON Schema.
"""

import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from thinsense.base.documents import read_yaml, to_yaml, validated
from thinsense.base.durations import parse_duration
from thinsense.base.errors import InputError
from thinsense.base.settings import Duration, Format1, Metres, Settings
from thinsense.broker.protocol.fault_types import FaultType
from thinsense.city.readers import PUBLISHERS, Publisher
from thinsense.city.readers.options import TableOptions, is_declaration_file
from thinsense.city.selector import Selector
from thinsense.city.synthetic.sites import MAX_NODES
from thinsense.city.times import DAY_S, parse_time
from thinsense.core.settings import Live
from thinsense.edge.energy.sensors import Sensor
from thinsense.edge.links.lorawan_settings import LorawanNetwork
from thinsense.edge.settings import Device
from thinsense.models.congestion.interface import DEFAULT_METHOD
from thinsense.models.congestion.text import DEFAULT_ENCODER
from thinsense.models.estimation.estimator import DEFAULT_ESTIMATOR
from thinsense.planning.budgets import Budget
from thinsense.planning.plan_file import Plan
from thinsense.sim.dotted_keys import with_dotted_keys
from thinsense.sim.model_choices import CongestionModelOrFolder, EstimatorOrFolder, name_of

YAML_SUFFIXES = (".yaml", ".yml")

_NAME_CHARACTERS = "A-Za-z0-9_.-"
_LONGEST_NAME = 40

NodeKind = Literal["air", "weather", "noise", "traffic", "loop"]


class Synthetic(Settings):
    """A made-up city, with Madrid's clock, holidays and climate."""

    nodes: int = Field(default=300, ge=1, le=MAX_NODES)
    """How many nodes it has. The option is `--nodes`."""
    mix: dict[NodeKind, Annotated[float, Field(ge=0)]] | None = None
    """Each kind's share of the nodes. By default it has every kind."""
    width: Metres | None = None
    """The side of its square area. By default that grows with the number of nodes."""
    periods: dict[NodeKind, Duration] = {}
    """The time between the readings of a kind of node, in place of that kind's usual one."""
    positions: Path | None = None
    """A CSV or GeoJSON file of your own stations with their `kind`, for `nodes` and `mix`."""


def _form_of_publisher(value: Any) -> str:
    return "(file)" if is_declaration_file(value) else "(part)"


PublisherOrFile = Annotated[
    Annotated[Publisher, PUBLISHERS, Tag("(part)")] | Annotated[Path, Tag("(file)")],
    Discriminator(_form_of_publisher),
]


class Data(TableOptions):
    """Real readings to play, and how to read them. The options for reading data set these keys."""

    path: Path | None = None
    """A file or a folder of readings. The option is `--data`."""
    reports: Path | None = None
    """A file of text reports, such as of incidents, which the congestion model reads."""
    stations: Path | None = None
    """A list of the stations, with their positions."""
    graph: Path | None = None
    """A table of the roads between detectors: from, to and distance."""
    units: dict[str, str] = {}
    """The unit in which the data gives each of some quantities, such as `{speed: mph}`."""
    duplicates: str | None = None
    """`first`, `last` or `mean`: what stands for different values of one channel at one time."""
    publisher: PublisherOrFile | None = None
    """The publisher whose layout the files have, or a YAML file that declares it. Installed ones
    are recognised without it."""


class Fault(Settings):
    """A failure of some nodes, channels or gateways."""

    select: Selector
    """What fails."""
    type: FaultType = "dead"
    """How it fails."""
    size: float | None = None
    """A drift's growth in a day, or the deviation of noise, in the quantity's unit. By default it
    is the channel's standard deviation over the last two days."""
    mtbf: Duration | None = None
    """The mean time between failures. With it, each selected node fails by itself, at random."""
    mttr: Duration | None = None
    """The mean time to repair a node that failed at random. By default it is not repaired."""
    start: str = "0s"
    """A time, or how long after the start of the run."""
    duration: Duration | None = None
    """How long the fault lasts. By default it lasts to the end of the run."""

    @model_validator(mode="after")
    def _repair_needs_failure(self) -> Self:
        if self.mttr and not self.mtbf:
            raise ValueError("mttr needs an mtbf; for one fault that ends, give a duration")
        return self


class Change(Settings):
    """A command that was given while the run was live."""

    at: str
    """A time, or how long after the start of the run. It acts from the next step on."""
    action: Literal["fail", "restore", "plan"]
    """Whether it starts a fault, ends every fault on what is selected, or applies a new plan."""
    select: Selector = "all"
    """What fails or is restored."""
    budget: float | None = Field(default=None, ge=0, le=1)
    """For `plan`, the share of the link bytes with every node on, from 0 to 1."""
    type: FaultType = "dead"
    """For `fail`, how it fails."""


def _form_of_keep(value: Any) -> str:
    if isinstance(value, Budget) or (isinstance(value, dict) and "budget" in value):
        return "(budget)"
    return "(plan)" if isinstance(value, Plan | dict) else "(selector)"


Keep = Annotated[
    Annotated[Selector, Tag("(selector)")]
    | Annotated[Plan, Tag("(plan)")]
    | Annotated[Budget, Tag("(budget)")],
    Discriminator(_form_of_keep),
]


def _none_for_max(speed: Any) -> Any:
    if isinstance(speed, str) and not re.fullmatch(r"max|[-+\d.e]+", speed):
        raise ValueError(
            f"{speed!r} is not a speed; write simulated seconds a second, such as 1800, or max"
        )
    return None if speed == "max" else speed


Speed = Annotated[
    Annotated[float, Field(gt=0)] | None,
    BeforeValidator(_none_for_max),
    WithJsonSchema({"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"const": "max"}]}),
]


class Scenario(Settings):
    """A city, its devices and models, and what happens to it during a run."""

    format: Format1 = 1
    """The version of the scenario's format."""
    name: str = "city"
    """The city's name in MQTT topics. In a file, the default is the file's own name. The option
    is `--name`."""
    synthetic: Synthetic = Synthetic()
    """The synthetic city, which is played unless there is `data`."""
    data: Data | None = None
    """Real readings to play in place of a synthetic city."""
    start: str | None = None
    """When the run starts: a date or a time, on the city's clock. By default real data plays its
    last fifth, and a synthetic city starts on 2026-03-02. The option is `--start`."""
    duration: Duration | None = None
    """How long the run is. By default it lasts to the end of the data, or until Ctrl-C. The option
    is `--days`."""
    history: Duration = 28 * DAY_S
    """How much of the time before `start` the models train on. They need at least 5 days."""
    seed: int = Field(default=0, ge=0, lt=1 << 32)
    """Seeds every random draw, so that one seed gives one result. The option is `--seed`."""
    speed: Speed = None
    """Simulated seconds a second, or by default `max`. It changes no result. The option is
    `--speed`."""
    keep: Keep = "all"
    """What stays on: a selector, a plan or its file, or a budget, which is planned for as the run
    starts. The rest is retired. The option is `--keep`."""
    faults: tuple[Fault, ...] = ()
    """What fails, and when. The option `--fail SELECTOR[@START[+DURATION]]` adds one."""
    changes: tuple[Change, ...] = ()
    """The live commands of a run. It writes these into its stored scenario, which replays them."""
    devices: tuple[Device, ...] = ()
    """How the nodes are equipped. By default each is on mains and NB-IoT, and sends a packed
    payload in every slot."""
    lorawan: LorawanNetwork = LorawanNetwork()
    """The gateways and the radio conditions that all LoRaWAN nodes share."""
    qos: int = Field(default=1, ge=0, le=1)
    """The MQTT quality of service of uplinks."""
    sensors: dict[str, Sensor] = {}
    """The energy that sensors use, by name. One with a built-in sensor's name replaces it."""
    model: EstimatorOrFolder = Field(default=DEFAULT_ESTIMATOR, validate_default=True)
    """How missing readings are estimated: an estimator such as `joint` or `peers`, which is trained
    on the history, or the folder of a trained model. The option is `--model`."""
    congestion: CongestionModelOrFolder = Field(default=DEFAULT_METHOD, validate_default=True)
    """How congestion is forecast: a congestion model such as `outlook`, the folder of a trained
    one, or `none`. The option is `--congestion`."""
    detectors: Selector | None = None
    """In a city of over 500 detectors, those that get congestion forecasts of their own."""
    encoder: str = DEFAULT_ENCODER
    """The encoder of text reports: a name on the Hugging Face hub, a folder, or `none`. The option
    is `--encoder`."""
    live: Live | None = None
    """Real sensors that feed the core, alone or among simulated ones."""
    reference: bool = True
    """Whether the simulator also sends the true values, by which the core scores its estimates."""
    retention: Duration | None = None
    """How much of the run's `readings/` and `forecasts/` to keep on disk. By default, all."""

    @field_validator("name")
    @classmethod
    def _fits_a_topic(cls, name: str) -> str:
        if not re.fullmatch(f"[{_NAME_CHARACTERS}]{{1,{_LONGEST_NAME}}}", name):
            raise ValueError(
                f"{name!r} cannot stand in an MQTT topic; "
                f"use up to {_LONGEST_NAME} letters from A to Z, digits, - _ and ."
            )
        return name

    @property
    def is_real_city(self) -> bool:
        """Whether every sensor is real, so that there is nothing to simulate."""
        return self.live is not None and not self.live.nodes

    def to_dict(self) -> dict[str, Any]:
        """Return the keys and values that the scenario's file would hold."""
        unused = "synthetic" if self.data else "data"
        document = self.model_dump(mode="json", exclude={unused}, exclude_none=True)
        return {
            key: value for key, value in document.items() if value not in ([], {}) or key == "data"
        }

    def to_yaml(self) -> str:
        """Return the text of a file that loads as this scenario."""
        return to_yaml(self.to_dict())

    def with_values(self, values: Mapping[str, Any]) -> "Scenario":
        """Return a copy with some keys set as they would be in a file.

        Dots lead to what is nested, and a number picks from a list: `synthetic.nodes` and
        `devices.0.link` are keys. Setting a `type`, as in `devices.0.link.type`, keeps only the
        settings that differ from the old type's defaults. A part that is named here as
        `module:Class` is imported.
        """
        document = with_dotted_keys(self, self.to_dict(), values)
        return validated(Scenario, document, f"scenario {self.name}", from_user=True)


def packaged() -> dict[str, Path]:
    """Return the file of each scenario that comes with thinsense, by its name."""
    folder = Path(str(resources.files("thinsense.sim") / "scenarios"))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def is_scenario(source: object) -> bool:
    """Say whether a source is a scenario, and not readings. A file wins over a packaged name."""
    if not isinstance(source, str | Path):
        return isinstance(source, Scenario)
    is_packaged = str(source) in packaged() and not Path(source).exists()
    return is_packaged or Path(source).suffix in YAML_SUFFIXES


def scenario_path(source: str | Path) -> Path:
    """Return the file that a packaged scenario's name, or a path, stands for."""
    path = packaged().get(str(source)) or Path(source)
    if not path.is_file():
        raise InputError(
            f"there is no scenario {str(source)!r}; "
            f"give a YAML file or one of {', '.join(packaged())}"
        )
    return path


def load_scenario(source: "str | Path | Scenario") -> Scenario:
    """Return a scenario, with its paths made absolute and its plan's file read.

    A file may name a part as `module:Class` only after `allow_parts` has named it.

    Args:
        source: A packaged scenario's name, a YAML file, whose paths are relative to the file, or a
            `Scenario`, whose paths are relative to the working directory.
    """
    if isinstance(source, Scenario):
        return anchored(source, Path())
    path = scenario_path(source)
    name = re.sub(f"[^{_NAME_CHARACTERS}]", "-", path.stem)[:_LONGEST_NAME]
    # This is the one check against importing: `anchored` trusts what a Scenario holds.
    scenario = validated(Scenario, {"name": name, **read_yaml(path)}, str(source))
    return anchored(scenario, path.parent)


def anchored(scenario: Scenario, folder: Path) -> Scenario:
    """Return the scenario with its paths made absolute from `folder`, and its plan's file read.

    Its stored copy then runs from anywhere.
    """
    paths = named_paths(scenario)
    for key in ("model", "congestion", "encoder"):
        name = name_of(getattr(scenario, key))
        if _holds_a_model(folder / name):  # a folder wins over a part of the same name
            paths[key] = Path(name)
    values: dict[str, Any] = {
        key: str((folder / path.expanduser()).resolve()) for key, path in paths.items()
    }
    if plan := plan_path(scenario.keep, folder):
        values["keep"] = Plan.load(plan)
    return scenario.with_values(values)


def named_paths(scenario: Scenario) -> dict[str, Path]:
    """Return the paths of the scenario's data, stations and gateways, by their dotted keys."""
    return {
        f"{section}.{key}": value
        for section in ("data" if scenario.data else "synthetic", "lorawan")
        for key, value in getattr(scenario, section)
        if isinstance(value, Path)
    }


def plan_path(keep: object, folder: Path) -> Path | None:
    """Return the plan's file that a value of `keep` names, if it names one."""
    if isinstance(keep, str) and keep.endswith(YAML_SUFFIXES):
        return folder / Path(keep).expanduser()
    return None


def _holds_a_model(folder: Path) -> bool:
    """Say whether a folder holds one of thinsense's models, or a text encoder."""
    return (folder / "model.json").is_file() or (folder / "config.json").is_file()


def parse_fault(text: str) -> dict[str, str]:
    """Return the keys of the `Fault` that is written as `SELECTOR[@START[+DURATION]]`."""
    selector, _, when = text.partition("@")
    # A duration has no colon, which tells it from a time's offset such as +01:00.
    match = re.fullmatch(r"(?P<start>.*?)(?:\+(?P<duration>[^+:]*))?", when)
    assert match
    return {"select": selector} | {key: value for key, value in match.groupdict().items() if value}


def moment_s(text: str, start_s: int, timezone: str) -> int:
    """Return the time that is written as a date, or as how long after `start_s` it is."""
    is_date = re.match(r"\d{4}-", text)
    return parse_time(text, timezone) if is_date else start_s + parse_duration(text)
