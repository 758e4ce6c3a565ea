"""thinsense: simulate a city's sensor network, and learn which sensors it can do without.

Each command is a function here. They load on first use, so that importing thinsense costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

_HOMES = {
    "city.downloads": ["download"],
    "city.errors": ["InputError"],
    "city.readers": ["ReadOptions", "convert", "inspect", "read", "read_reports"],
    "cli.launch": ["run", "run_core", "run_sim"],
    "cli.remote": ["fail", "restore", "status"],
    "core.congestion.model": ["CongestionModel"],
    "core.congestion.tasks": ["predict_congestion", "train_congestion"],
    "studies.congestion": ["reproduce_congestion"],
    "core.dmf.model": ["Model"],
    "core.dmf.tasks": ["fill", "train"],
    "dashboards.run_report": ["report"],
    "sim.plan_file": ["Plan"],
    "sim.planning": ["plan"],
    "studies.rivals": ["compare"],
    "studies.dmf": ["reproduce_dmf"],
    "core.run_folder": ["Run"],
    "sim.sweeps": ["sweep"],
    "sim.scenario": ["Scenario", "load_scenario"],
}

if TYPE_CHECKING:
    from thinsense.city.downloads import download as download
    from thinsense.city.errors import InputError as InputError
    from thinsense.city.readers import ReadOptions as ReadOptions
    from thinsense.city.readers import convert as convert
    from thinsense.city.readers import inspect as inspect
    from thinsense.city.readers import read as read
    from thinsense.city.readers import read_reports as read_reports
    from thinsense.cli.launch import run as run
    from thinsense.cli.launch import run_core as run_core
    from thinsense.cli.launch import run_sim as run_sim
    from thinsense.cli.remote import fail as fail
    from thinsense.cli.remote import restore as restore
    from thinsense.cli.remote import status as status
    from thinsense.core.congestion.model import CongestionModel as CongestionModel
    from thinsense.core.congestion.tasks import predict_congestion as predict_congestion
    from thinsense.core.congestion.tasks import train_congestion as train_congestion
    from thinsense.core.dmf.model import Model as Model
    from thinsense.core.dmf.tasks import fill as fill
    from thinsense.core.dmf.tasks import train as train
    from thinsense.core.run_folder import Run as Run
    from thinsense.dashboards.run_report import report as report
    from thinsense.sim.plan_file import Plan as Plan
    from thinsense.sim.planning import plan as plan
    from thinsense.sim.scenario import Scenario as Scenario
    from thinsense.sim.scenario import load_scenario as load_scenario
    from thinsense.sim.sweeps import sweep as sweep
    from thinsense.studies.congestion import reproduce_congestion as reproduce_congestion
    from thinsense.studies.dmf import reproduce_dmf as reproduce_dmf
    from thinsense.studies.rivals import compare as compare
else:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"thinsense.{home}"), name)
        raise AttributeError(f"module 'thinsense' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(name for names in _HOMES.values() for name in names)
