"""The options that choose a scenario and change its keys."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from thinsense.base.durations import DAY_S
from thinsense.base.errors import InputError
from thinsense.cli.data_options import DataOptions
from thinsense.cli.options import option

if TYPE_CHECKING:
    from thinsense.sim.scenario import Scenario

_DEFAULT_SCENARIO = "demo"
_MOST_DAYS = 36500
_HISTORY_OF_OWN_DATA = "730d"
"""With `--data` and no scenario, the models learn from up to two years, and so every season."""
_PLAIN_KEYS = ("name", "start", "seed", "keep", "model", "congestion", "encoder", "speed")
"""The options that set the scenario's key of the same name."""


def _option(metavar: str, text: str) -> Any:
    return option(metavar, text, rich_help_panel="Changing the scenario", show_default=False)


_SCENARIO = Argument(
    help="A YAML file, or demo (the default), madrid, pems-bay, lorawan or metropolis."
)
_DATA = _option("PATH", "Real data to play, in place of a synthetic city.")
_START = _option("DATE", "When the run starts. Models train on what came before.")
_DAYS = _option("N", "How long it runs.")
_NODES = _option("N", "The size of a synthetic city.")
_SEED = _option("N", "One seed gives one result.")
_KEEP = _option("SELECTOR|PLAN", "Retire every node but these.")
_FAIL = _option("SELECTOR[@START[+DURATION]]", "Break nodes, such as air-8@6h+2h.")
_MODEL = _option("NAME|MODEL", "The estimator: its name, module:Class, or a trained model.")
_CONGESTION = _option("NAME|MODEL", "The congestion model, named in the same ways, or none.")
_ENCODER = _option("NAME", "The text encoder: a hub name, a folder, or none.")
_NAME = _option("NAME", "The city's name in MQTT topics.")
_SPEED = _option("FACTOR|max", "Simulated seconds a second.")


@dataclass(frozen=True)
class ScenarioOptions:
    """The argument and the options of every command that runs a scenario."""

    scenario: Annotated[str | None, _SCENARIO] = None
    data: Annotated[Path | None, _DATA] = None
    start: Annotated[str | None, _START] = None
    days: Annotated[float | None, _DAYS] = None
    nodes: Annotated[int | None, _NODES] = None
    seed: Annotated[int | None, _SEED] = None
    keep: Annotated[str | None, _KEEP] = None
    fail: Annotated[list[str] | None, _FAIL] = None
    model: Annotated[str | None, _MODEL] = None
    congestion: Annotated[str | None, _CONGESTION] = None
    encoder: Annotated[str | None, _ENCODER] = None
    name: Annotated[str | None, _NAME] = None
    speed: Annotated[str | None, _SPEED] = None

    def build(self, reading: DataOptions, live: bool = False) -> "Scenario":
        """Return the chosen scenario with these options applied.

        With `live`, a trained model and no scenario means a city of real sensors.
        """
        from thinsense.sim.scenario import anchored, parse_fault

        scenario = self._chosen(live)
        self._check(reading, has_data=bool(scenario.data or self.data))
        values = {key: getattr(self, key) for key in _PLAIN_KEYS}
        values |= {f"data.{key}": value for key, value in reading.given().items()}
        values |= {"data.path": self.data, "synthetic.nodes": self.nodes}
        if self.days:
            values["duration"] = f"{round(self.days * DAY_S)}s"
        if self.fail:
            values["faults"] = [*scenario.to_dict().get("faults", []), *map(parse_fault, self.fail)]
        given = {key: value for key, value in values.items() if value is not None}
        return anchored(scenario.with_values(given), Path())

    def _chosen(self, live: bool) -> "Scenario":
        from thinsense.sim.scenario import Scenario, load_scenario

        if self.scenario:
            return load_scenario(self.scenario)
        demo = load_scenario(_DEFAULT_SCENARIO)
        if self.data:
            return Scenario.model_validate({"history": _HISTORY_OF_OWN_DATA, "speed": demo.speed})
        if live and self.model and Path(self.model).is_dir():
            return Scenario.model_validate({"live": {}})
        return demo

    def _check(self, reading: DataOptions, has_data: bool) -> None:
        if self.nodes is not None and has_data:
            raise InputError(
                "--nodes sizes a synthetic city; with real data, choose nodes with --keep"
            )
        if reading.given() and not has_data:
            raise InputError("options for reading data need data to read; give it with --data")
        if self.days is not None and not 0 < self.days < _MOST_DAYS:
            raise InputError(f"--days must be above 0 and under {_MOST_DAYS}, not {self.days:g}")

    def files(self) -> list[Path]:
        """Return the files that `build` reads, and that the scenario it returns no longer names."""
        from thinsense.sim.inputs import scenario_files

        plans = [Path(self.keep).expanduser()] if self.keep else []
        return [*scenario_files(self.scenario or _DEFAULT_SCENARIO), *plans]
