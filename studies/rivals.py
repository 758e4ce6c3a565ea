"""Ways to send less, on one chart of cost against error: DMF beside its rivals."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thinsense.city.errors import InputError
from thinsense.city.notes import note
from thinsense.city.quantities import POLLUTANTS, quantity
from thinsense.city.times import DAY_S
from thinsense.core.model_folder import Watcher, unwatched
from thinsense.core.scoring import absolute_error
from thinsense.dashboards import charts
from thinsense.dashboards.page import Figure, Section, Table, check_page, write_page
from thinsense.sim.direct import run_direct
from thinsense.sim.plan_file import Plan
from thinsense.sim.scenario import Scenario, load_scenario
from thinsense.sim.stage import Stage
from thinsense.sim.training import staged, train_models

_KEYS = ["time", "station", "quantity"]
_BYTES, _ERROR, _ENERGY = "link bytes, % of packed", "error, relative to the calendar", "energy, % of packed"


def compare(
    scenario: str | Path | Scenario = "demo", out: str | Path | None = None, watch: Watcher = unwatched
) -> pd.DataFrame:
    """Run a city under each way of sending less, for its duration or else three days.

    Gives `method, setting, link_bytes, mqtt_bytes, energy_j, relative_error`, and with `out` writes an HTML page.
    """
    if out:
        check_page(Path(out))
    scenario = load_scenario(scenario)
    values: dict[str, Any] = {
        "duration": f"{scenario.duration or 3 * DAY_S}s",
        "congestion": "none",
        "retention": None,
        "faults": [],
        "changes": [],
    }
    stage = staged(scenario.with_values(values))
    train_models(stage, watch)
    truth = stage.recording.table(stage.start_s, stage.end_s)
    rivals, rows = list(_rivals(stage)), list[list[Any]]()
    calendar = _errors(_run(stage, {"keep": Plan(keep=()), "model": "calendar"}, {})[0], truth)
    for n, (method, setting, keep, device) in enumerate(rivals):
        watch("Running each rival", n / len(rivals))
        try:
            readings, summary = _run(stage, {"keep": keep}, device)
        except InputError as error:
            if not rows:
                raise
            note(f"left out {method}, {setting}: {error}")
            continue
        costs = summary["bytes"]["link"], summary["bytes"]["mqtt"], sum(summary["energy_j"].values())
        versions = {method: readings}
        if method == "slower, estimated":
            held = (
                readings["value"]
                .where(readings["source"] == "measured")
                .groupby([readings["station"], readings["quantity"]])
                .ffill()
            )
            versions["slower, held"] = readings.assign(value=held.fillna(readings["value"]))
        for name, version in versions.items():
            rows.append([name, setting, *costs, (_errors(version, truth) / calendar)[calendar > 0].mean()])
    table = pd.DataFrame(rows, columns=["method", "setting", "link_bytes", "mqtt_bytes", "energy_j", "relative_error"])
    if out:
        _write(table, stage, Path(out))
    return table


def _rivals(stage: Stage) -> Iterator[tuple[str, str, Any, dict[str, Any]]]:
    """A method, its setting, what it keeps, and how its nodes send."""
    yield "packed", "every node on", "all", {}
    yield "JSON", "every node on", "all", {"payload": "json"}
    for every in (2, 4, 8):
        yield "slower, estimated", f"one slot in {every}", "all", {"policy": {"every": every}}
    week = stage.recording.table(max(stage.start_s - 7 * DAY_S, stage.history_s), stage.start_s)
    spread = week.groupby(["quantity", "station"])["value"].std().groupby("quantity").mean()
    for share in (0.25, 0.5, 1):
        delta = (spread[spread > 0] * share).to_dict()
        yield "send-on-delta", f"{share:g} deviations", "all", {"policy": {"type": "delta", "delta": delta}}
    for budget in ("50%", "25%", "10%"):
        yield "plan", f"{budget} of the bytes", {"budget": budget}, {}
    if pollutants := [q.name for q in stage.layout.quantities if q.name in POLLUTANTS]:
        yield "the DMF paper", "pollutants only", [f"quantity={name}" for name in pollutants], {}


def _run(stage: Stage, values: dict[str, Any], device: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    devices = [*stage.scenario.to_dict().get("devices", []), {"payload": "packed", "policy": "periodic", **device}]
    with tempfile.TemporaryDirectory() as folder:
        run = run_direct(stage.scenario.with_values({**values, "devices": devices}), folder, stage)
        return run.readings(), run.summary


def _errors(readings: pd.DataFrame, truth: pd.DataFrame) -> "pd.Series[float]":
    """By quantity, over all readings, measured or not."""
    both = readings.merge(truth, on=_KEYS, suffixes=("", "_true"))
    circular = both["quantity"].map(lambda name: quantity(name).circular).to_numpy(bool)
    error = absolute_error(both["value"].to_numpy(), both["value_true"].to_numpy(), circular)
    return pd.Series(error.astype(np.float64)).groupby(both["quantity"]).mean()


def _write(table: pd.DataFrame, stage: Stage, path: Path) -> None:
    packed = table.iloc[0]
    shares = {
        _BYTES: table["link_bytes"] / packed["link_bytes"] * 100,
        _ENERGY: table["energy_j"] / packed["energy_j"] * 100,
    }
    points = table.assign(**shares, **{_ERROR: table["relative_error"]}, label=table["method"])
    curves = points.groupby("method")["method"].transform("size") > 1
    verbose = table.set_index("method")["link_bytes"].get("JSON")
    packing = (
        f"Packing alone, with no model and no loss, sends {1 - packed['link_bytes'] / verbose:.0%} fewer link bytes than JSON. "
        if verbose
        else "JSON payloads are too long for this city's radios. "
    )
    text = packing + (
        "Every other point is packed too, so its distance from 100 % is what its policy or its model saves. Error is over all "
        "readings, measured or not, divided by that of the calendar alone, and averaged over the quantities."
    )
    figures = [
        Figure(charts.frontier(points[curves], x, _ERROR, "method", points=points[~curves])) for x in (_BYTES, _ENERGY)
    ]
    sections = [Section("Cost against error", [text, *figures]), Section("Figures", [Table(table)])]
    subtitle = f"{stage.scenario.name}: {'a synthetic city' if stage.recording.synthetic else 'real data'}"
    write_page(path, "Ways to send less", sections, subtitle=subtitle)
