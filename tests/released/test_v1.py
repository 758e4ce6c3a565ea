"""What version 0.1.0 wrote still opens whole. v1/README.md says what each file holds."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clocks import Clock
from live import City
from rig import LiveRun, eventually

import thinsense
from thinsense.city.synthetic import SyntheticCity
from thinsense.city.times import parse_time
from thinsense.sim.playback.direct import run_direct

RELEASED = Path(__file__).parent / "v1"
KEYS = ["time", "station", "quantity"]

# Worked out from sent.jsonl: a slot has the mean of its readings, and for rain their sum.
SENT_TO_THE_CORE = {
    ("10:00", "weather-1", "temperature"): 10,
    ("10:00", "weather-2", "temperature"): 12,
    ("10:00", "weather-2", "precipitation"): 1 + 2,
    ("10:00", "weather-4", "temperature"): 9,
    ("10:00", "weather-4", "precipitation"): 2,
    ("10:10", "loop-1", "speed"): 55,
    ("11:00", "weather-1", "temperature"): (11 + 13 + 15) / 3,
    ("11:00", "weather-1", "precipitation"): 0.5 + 0.25 + 1,
    ("11:00", "weather-1", "wind_direction"): 10,  # halfway from 350 to 30
    ("11:00", "weather-3", "temperature"): 14,
    ("12:00", "weather-1", "temperature"): (16 + 17) / 2,
    ("12:00", "weather-1", "precipitation"): 0.5 + 1.5,
    ("12:10", "loop-2", "speed"): 40,
}


@pytest.fixture
def v1(tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(RELEASED, tmp_path / "v1")


def sent(readings):
    """The values that came from sensors, by time, station and quantity."""
    rows = readings[readings["source"] == "measured"]
    return rows.set_index(KEYS)["value"].to_dict()


def test_the_model_fills_as_it_did(v1):
    before = pd.read_csv(v1 / "filled.csv", parse_dates=["time"])
    now = thinsense.fill(v1 / "model", v1 / "later.csv", causal=True)
    both = before.merge(now, on=KEYS, suffixes=("_before", ""))
    assert len(both) == len(before) == len(now)
    assert set(both.query("source == 'estimated'")["station"]) == {"weather-4", "loop-4"}
    np.testing.assert_allclose(both["value"], both["value_before"], rtol=1e-3, atol=1e-2)


def test_the_forecaster_predicts_as_it_did(v1):
    before = pd.read_csv(v1 / "forecasts.csv")
    now = thinsense.predict_congestion(v1 / "forecaster", v1 / "later.csv")
    assert now["area"].tolist() == before["area"].tolist()
    np.testing.assert_allclose(now.filter(like="p_"), before.filter(like="p_"), atol=1e-2)


def test_the_scenario_runs_under_the_plan(v1, tmp_path):
    values = {"keep": str(v1 / "plan.yaml"), "duration": "9h"}
    scenario = thinsense.load_scenario(v1 / "scenario.yaml").with_values(values)
    readings = run_direct(scenario, tmp_path / "run").readings()
    assert {station for _, station, _ in sent(readings)} == {"air-1", "air-2", "weather-1"}


def test_the_run_is_read_reported_and_replayed(v1, tmp_path):
    run = thinsense.Run(v1 / "run")
    assert len(run.nodes()) == 7 and run.distrusted().empty
    assert run.readings()["time"].nunique() == 48
    stored = json.loads((v1 / "run/summary.json").read_text())
    overview = thinsense.report(run, tmp_path / "report.html")
    assert overview["link bytes"].tolist() == [stored["bytes"]["link"]]
    replayed = run_direct(v1 / "run/scenario.yaml", tmp_path / "replayed")
    assert sent(replayed.readings()) == sent(run.readings())


def test_the_sweep_is_run_again_and_its_old_figures_are_kept_but_not_shown(v1):
    for path in v1.glob("sweep/cells/*.json"):  # a figure that no run gives
        path.write_text(json.dumps({**json.loads(path.read_text()), "relative_error": -1}))
    cells = {path: path.read_bytes() for path in v1.glob("sweep/cells/*.json")}
    scenario = thinsense.load_scenario(v1 / "scenario.yaml").with_values({"duration": "6h"})
    grid = {"keep": ["30%", "70%"]}
    table = thinsense.sweep(scenario, grid, v1 / "sweep", replications=1, workers=1).table
    assert table["replications"].tolist() == [1, 1] and (table["relative_error"] > 0).all()
    assert len(cells) == 2 and all(path.read_bytes() == cell for path, cell in cells.items())
    for name in ("sweep.json", "table.csv", "cells.csv", "report.html"):
        assert (v1 / "sweep/format-1" / name).read_bytes() == (
            RELEASED / "sweep" / name
        ).read_bytes()


def test_the_killed_run_resumes_with_every_reading(v1, mosquitto):
    broker = str(mosquitto.address)
    run = thinsense.run(v1 / "scenario.yaml", broker=broker, port=0, out=v1 / "killed-run")
    undisturbed = thinsense.Run(v1 / "run")
    assert run.summary["complete"]
    assert run.summary["uplinks"]["delivered"] == undisturbed.summary["uplinks"]["delivered"]
    assert len(run.readings()) == len(undisturbed.readings())
    assert sent(run.readings()) == sent(undisturbed.readings())


def test_the_killed_core_resumes_although_its_model_has_gained_a_station(v1, mosquitto):
    start_s = parse_time("2025-03-03T00:00", "Europe/Madrid")
    city = SyntheticCity(10, mix={"weather": 1, "loop": 1}).table(start_s - 7 * 86400, start_s)
    old = SyntheticCity(8, mix={"weather": 1, "loop": 1}).table(start_s - 7 * 86400, start_s)
    model = thinsense.train(pd.concat([old, city.query("station == 'weather-5'")]), "peers").model
    shutil.copytree(v1 / "killed-core", v1 / "new/run")
    with City(v1 / "new", mosquitto.address, model, start_s + 13 * 3600 + 300, name="town") as town:
        readings = town.readings()
    stored = sent(readings.assign(time=readings["time"].dt.strftime("%H:%M")))
    assert stored == pytest.approx(
        SENT_TO_THE_CORE | {("10:00", "weather-2", "precipitation"): 1}, abs=1e-3
    )


def test_the_killed_core_resumes_with_every_reading(v1, mosquitto, tmp_path):
    clock = Clock(tmp_path / "clock", "2025-03-03T13:05+01:00")
    models = "--model", "model", "--congestion", "forecaster"
    places = "--name", "town", "--broker", mosquitto.address, "--port", 0, "--out", "killed-core"
    with LiveRun("core", *models, *places, command=clock.thinsense, cwd=v1) as core:
        eventually(lambda: core.api("status")["end"] >= "2025-03-03T13:00")
        assert core.interrupt() == 0, core.output
    run = thinsense.Run(v1 / "killed-core")
    readings = run.readings()
    assert not readings.duplicated(KEYS).any()
    stored = sent(readings.assign(time=readings["time"].dt.strftime("%H:%M")))
    # Format 1 did not keep the readings behind a stored value, so more for it is kept beside it.
    aside = pd.read_parquet(v1 / "killed-core/set_aside.parquet")
    assert aside[["station", "quantity", "value"]].to_numpy().tolist() == [
        ["weather-2", "precipitation", 2]
    ]
    expected = SENT_TO_THE_CORE | {("10:00", "weather-2", "precipitation"): 1}
    assert stored == pytest.approx(expected, abs=1e-3)
    assert run.forecasts()["time"].nunique() == 36  # every five minutes from 10:00
