"""The Prometheus metrics of runs, against what their folders hold."""

from collections import Counter

import pandas as pd
import pytest
from live import City, metrics_of
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from rig import small_city

from thinsense.core.metrics.collector import StatusCollector
from thinsense.sim.playback import direct


def scrape(engine):
    registry = CollectorRegistry()
    registry.register(StatusCollector(engine.status))
    families = text_string_to_metric_families(generate_latest(registry).decode())
    rows = [
        {"name": s.name.removeprefix("thinsense_"), "n": s.value, **s.labels}
        for f in families
        for s in f.samples
    ]
    return {
        name: part.dropna(axis=1, how="all") for name, part in pd.DataFrame(rows).groupby("name")
    }


@pytest.fixture
def played(monkeypatch, tmp_path_factory):
    """The metrics before a run's first step and after its last, and its folder."""

    def play(**values):
        seen, real = [], direct.Service

        def service(engine, *rest):
            seen.extend([engine, scrape(engine)])
            return real(engine, *rest)

        with monkeypatch.context() as patch:
            patch.setattr(direct, "Service", service)
            run = direct.run_direct(
                small_city(**{"duration": "6h"} | values), tmp_path_factory.mktemp("run")
            )
        return seen[1], scrape(seen[0]), run

    return play


def test_retired_nodes_are_not_missing_and_failed_ones_are(played):
    before, after, run = played(
        keep="kind=loop, kind=air", faults=[{"select": "kind=air", "start": "2h"}]
    )
    kinds = Counter(pd.read_parquet(run.folder / "nodes.parquet")["kind"])

    def by_kind(name):
        return {row.kind: row.n for row in after[name].itertuples() if row.n}

    assert by_kind("nodes_failed") == by_kind("nodes_missing") == {"air": kinds["air"]}
    assert by_kind("nodes_expected") == {kind: kinds[kind] for kind in ("loop", "air")}
    assert by_kind("nodes_retired") == {
        kind: kinds[kind] for kind in ("weather", "noise", "traffic")
    }
    states = after["node_state"].groupby("kind")["n"].agg(set).to_dict()
    assert states == {"loop": {0}, "air": {3}, "weather": {1}, "noise": {1}, "traffic": {1}}
    assert after["played_seconds_total"]["n"].item() == 6 * 3600

    assert before["nodes_missing"]["n"].sum() == 0
    assert not {"bandwidth_bytes_per_second", "power_watts", "nodes_failed", "example_value"} & set(
        before
    )


def test_an_example_is_a_silent_channels_last_stored_estimate(played):
    _, after, run = played()
    last = run.readings().sort_values("time").groupby(["station", "quantity"], observed=True).last()
    examples = after["example_value"].pivot(
        index=["station", "quantity"], columns="series", values="n"
    )
    estimated = set(last[last["source"] == "estimated"].index.get_level_values("quantity"))
    shown = examples[examples.index.get_level_values("quantity").isin(estimated)]
    assert len(shown) == len(estimated) > 3 and shown.notna().all(axis=None)
    for column in ("value", "low", "high"):
        assert shown[column].to_numpy() == pytest.approx(last.loc[shown.index, column].to_numpy())


def test_over_three_hours_the_metrics_are_the_summarys_figures(played):
    _, after, run = played(duration="3h", **{"synthetic.periods": {"noise": "1h"}})
    summary = run.summary

    def value(name, **labels):
        rows = after[name]
        return rows.loc[(rows[list(labels)] == pd.Series(labels)).all(axis=1), "n"].item()

    for deployment, costs in (("actual", summary), ("all_on", summary["all_on"])):
        bandwidth = value("bandwidth_bytes_per_second", deployment=deployment)
        assert bandwidth * 3 * 3600 == pytest.approx(costs["bytes"]["link"])
        power = value("power_watts", deployment=deployment)
        assert power * 3 * 3600 == pytest.approx(sum(costs["energy_j"].values()))
    assert (
        value("relative_error")
        == value("overall_error")
        == pytest.approx(summary["relative_error"])
    )
    assert len(summary["error"]) > 3
    for quantity, score in summary["error"].items():
        count = value("scored_readings_total", quantity=quantity)
        assert count == score["readings"]
        assert value("covered_readings_total", quantity=quantity) / count == score["coverage"]
        for method, key in (("model", "mae"), ("calendar", "calendar_mae")):
            labels = {"quantity": quantity, "method": method}
            assert value("error_mae", **labels) == pytest.approx(score[key])
            assert value("absolute_error_total", **labels) / count == pytest.approx(score[key])


def test_the_number_of_series_does_not_grow_with_the_fleet(played):
    counts = []
    for nodes in (600, 1800):
        _, after, _ = played(synthetic={"nodes": nodes}, model="calendar", history="7d")
        assert len(after["node_state"]) == 500 == nodes - after["nodes_unmapped"]["n"].item()
        counts.append(sum(map(len, after.values())))
    assert counts[0] == counts[1] < 1000


def test_a_real_city_is_named_and_its_time_counts_from_its_start(tmp_path, mosquitto):
    with City(tmp_path, mosquitto.address, name="oslo") as city:  # it starts at 10:01
        city.wait(61)
        metrics = metrics_of(city.service.status)
    (info,) = metrics["thinsense_run_info"]
    assert info.labels == {"city": "oslo", "model": "peers", "data": "real"}
    assert metrics["thinsense_played_seconds"][0].value == 59 * 60
