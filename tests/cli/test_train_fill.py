import re

import numpy as np
import pandas as pd
import pytest
from rig import assert_refused, small_city
from rig import thinsense as command

import thinsense
from thinsense.city.synthetic import SyntheticCity
from thinsense.city.times import DAY_S, parse_time
from thinsense.sim.playback.direct import run_direct

CITY = SyntheticCity(16, mix={"air": 3, "weather": 2, "traffic": 2, "noise": 1})
START_S = parse_time("2026-03-02", "Europe/Madrid")
HISTORY, LATER = CITY.table(START_S - 21 * DAY_S, START_S), CITY.table(START_S, START_S + 2 * DAY_S)
KEYS = ["time", "station", "quantity"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("train")
    HISTORY.to_csv(folder / "history.csv", index=False)
    result = command(
        "train", "history.csv", "--timezone", "Europe/Madrid", "-o", "model", cwd=folder
    )
    assert result.returncode == 0, result.stderr
    return folder / "model", result.stdout


def test_training_ends_with_three_checks_beside_their_best_rivals(trained):
    for title in ("Gaps of one to six", "one day in five", "closed throughout", "hourly > 200"):
        assert title in trained[1]
    assert len(re.findall(r"joint +in band +best rival +its MAE +calendar", trained[1])) == 3


def test_a_check_with_nothing_to_score_says_so(tmp_path):
    is_early = HISTORY["time"] < "2026-02-20"
    moved = HISTORY.assign(station=HISTORY["station"].astype(str) + np.where(is_early, "", "b"))
    moved[is_early | (HISTORY["time"] > "2026-02-27")].to_csv(tmp_path / "moved.csv", index=False)
    printed = command("train", "moved.csv", "--model", "peers", "-o", "m", cwd=tmp_path).stdout
    assert printed.count("no readings to score") == 3 and "Not checked" in printed


def test_fill_takes_its_options_and_replaces_its_own_wider_table(trained, tmp_path):
    given = LATER[LATER["time"].dt.hour != 9]
    given.to_csv(tmp_path / "later.csv", index=False)
    arguments = "fill", trained[0], "later.csv", "--causal", "--mean", "-o", "filled.csv"
    for over in ("no2=40", "no2=40,temperature=-2"):
        assert command(*arguments, "--over", over, cwd=tmp_path).returncode == 0
    filled = pd.read_csv(tmp_path / "filled.csv")
    assert list(filled)[-2:] == ["mean", "chance_over"]
    assert set(filled.dropna(subset="chance_over")["quantity"]) == {"no2", "temperature"}
    live = thinsense.fill(trained[0], given, causal=True)
    np.testing.assert_allclose(filled["value"], live["value"], rtol=1e-4, atol=1e-3)
    assert (
        len(thinsense.read(tmp_path / "filled.csv").table()) == (live["source"] == "measured").sum()
    )


def test_fill_gives_every_channel_at_its_own_times_and_changes_nothing_measured(trained, tmp_path):
    given = LATER[(LATER["station"] != "air-1") & (LATER["time"].dt.hour != 9)]
    given.to_csv(tmp_path / "later.csv", index=False)
    assert (
        command("fill", trained[0], "later.csv", "-o", "filled.csv", cwd=tmp_path).returncode == 0
    )
    filled = pd.read_csv(tmp_path / "filled.csv", parse_dates=["time"])
    assert list(filled) == [*KEYS, "value", "source", "low", "high", "reading"]
    both = filled.merge(
        LATER.assign(given=LATER.index.isin(given.index)), on=KEYS, suffixes=("", "_true")
    )
    assert len(both) == len(filled) == len(LATER)
    assert (both["given"] == (both["source"] == "measured")).all()
    measured, estimated = both[both["given"]], both[~both["given"]]
    assert (measured["value"].astype("f4") == measured["value_true"]).all()
    assert estimated["value_true"].between(estimated["low"], estimated["high"]).mean() > 0.75


def test_cutting_off_the_future_changes_no_causal_estimate(trained):
    given = LATER[~LATER["station"].isin(["air-1", "traffic-2"])]
    whole = thinsense.fill(trained[0], given, causal=True)
    early = thinsense.fill(trained[0], given[given["time"] < "2026-03-03"], causal=True)
    pd.testing.assert_frame_equal(early, whole[whole["time"] < "2026-03-03"], rtol=1e-4, atol=1e-3)


def test_live_and_a_causal_fill_give_the_same_estimates(trained, tmp_path):
    city = {"nodes": 16, "mix": {"air": 3, "weather": 2, "traffic": 2, "noise": 1}}
    run = run_direct(small_city(synthetic=city, model=str(trained[0]), duration="2d"), tmp_path)
    live, filled = (
        table.sort_values(KEYS)
        for table in (run.readings(), thinsense.fill(trained[0], run.folder, causal=True))
    )
    assert (
        live["source"].tolist() == filled["source"].tolist()
        and (live["source"] == "estimated").any()
    )
    np.testing.assert_allclose(
        *(table[["value", "low", "high"]] for table in (live, filled)), rtol=1e-3, atol=1e-2
    )


def test_a_station_that_the_model_does_not_know_passes_through_and_is_named(trained, caplog):
    stranger = LATER[LATER["station"] == "air-1"].assign(station="roof")
    filled = thinsense.fill(trained[0], pd.concat([LATER, stranger])).query("station == 'roof'")
    assert sorted(filled["value"]) == sorted(stranger["value"]) and set(filled["source"]) == {
        "measured"
    }
    assert "roof" in caplog.text


def test_one_hour_is_enough_to_fill(trained):
    hour = LATER[(LATER["time"] == "2026-03-02 10:00+01:00") & (LATER["station"] != "air-1")]
    filled = thinsense.fill(trained[0], hour)
    assert set(filled["time"]) == set(hour["time"]) and set(
        filled.query("source == 'estimated'")["station"]
    ) == {"air-1"}


def test_what_cannot_be_used_is_named(trained, tmp_path):
    with pytest.raises(thinsense.InputError, match=r"too little history.*2\.0 days"):
        thinsense.train(LATER)
    with pytest.raises(thinsense.InputError, match=r"every 1h.*in the data, but every 15min"):
        thinsense.fill(trained[0], LATER[LATER["time"].dt.minute == 0])
    with pytest.raises(thinsense.InputError, match="share no channel"):
        thinsense.fill(trained[0], LATER.assign(station="x" + LATER["station"].astype(str)))
    (tmp_path / "in.csv").write_text("mine")
    assert_refused(
        command("fill", trained[0], "in.csv", "-o", "in.csv", cwd=tmp_path), "also the input"
    )
    assert_refused(command("train", "in.csv", "-o", ".", cwd=tmp_path), "not a model", "--force")


def test_exceedances_are_counted_against_the_limits():
    history = HISTORY.copy()
    history.loc[(history["quantity"] == "no2") & (history["time"].dt.hour == 8), "value"] = 300
    limits = thinsense.train(history, "calendar").exceedances.loc["no2"]
    assert limits["exceedances"] == limits["caught"] > 0 == limits["false_alarms"]
