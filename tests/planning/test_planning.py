import functools

import numpy as np
import pandas as pd
import pytest
from rig import layout_of, small_city
from rig import thinsense as command

import thinsense
from thinsense.city.synthetic import SyntheticCity
from thinsense.models.estimation.model import Model
from thinsense.planning.audits import audit_stations
from thinsense.planning.budgets import Budget
from thinsense.planning.costs import Costs
from thinsense.planning.frontier import ExpectedFrontier
from thinsense.sim.playback.direct import run_direct
from thinsense.sim.simulation import Simulation
from thinsense.sim.training import joint_model, resolve_for_model

CITY = small_city(
    **{
        "synthetic.mix": {"air": 2, "weather": 2, "traffic": 1},
        "synthetic.periods": {"traffic": "1h"},
        "history": "28d",
    }
)


@pytest.fixture(scope="module", autouse=True)
def train_once():
    fit, models = Model.fit, {}

    def once(recording, *arguments, **options):
        key = recording.fingerprint, arguments[:3]
        return models.get(key) or models.setdefault(key, fit(recording, *arguments, **options))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Model, "fit", once)
        yield


plan = functools.partial(thinsense.plan, CITY)


@pytest.mark.parametrize(
    ("cost", "by", "spent"),
    [
        ("bytes", "station", lambda summary: summary["bytes"]["link"]),
        ("energy", "channel", lambda summary: sum(summary["energy_j"].values())),
        ("readings", "channel", lambda summary: summary["readings"]),
    ],
)
def test_a_plan_costs_when_run_what_it_said_and_keeps_to_its_budget(cost, by, spent, tmp_path):
    made = plan("25%", cost=cost, by=by)
    made.plan.save(tmp_path / "plan.yaml")
    summary = run_direct(
        CITY.with_values({"keep": str(tmp_path / "plan.yaml")}), tmp_path / "run"
    ).summary
    assert spent(summary) == pytest.approx(made.cost, rel=1e-6)
    assert 0.15 < spent(summary) / spent(summary["all_on"]) <= 0.25
    assert bool(made.plan.drop) == (by == "channel")


def run_of(made, folder):
    """A run of the plan over the days on which it was measured, with a model of the days before."""
    start, end = pd.Timestamp(made.measured_from), pd.Timestamp(CITY.start, tz="Europe/Madrid")
    hours = int((end - start).total_seconds()) // 3600
    span = {"start": made.measured_from, "duration": f"{hours}h", "history": f"{28 * 24 - hours}h"}
    return run_direct(CITY.with_values({"keep": made.plan, "model": "joint", **span}), folder)


@pytest.mark.parametrize("aim", [{"budget": "20%"}, {"budget": "50%", "target": ["no2"]}])
def test_a_plans_error_is_that_of_a_run_of_it_over_the_same_days(aim, tmp_path):
    made = plan(**aim)
    planned = made.frontier.set_index("choice").loc["this plan"]
    run = run_of(made, tmp_path)
    assert planned["relative_error"] == pytest.approx(run.figures()["relative_error"], rel=0.1)
    assert ("target_error" in planned) == ("target" in aim)
    if "target" in aim:
        assert planned["target_error"] < planned["relative_error"] / 2


def test_the_error_that_the_model_expects_is_on_the_scale_of_a_run(tmp_path):
    city = CITY.with_values({"model": "joint", "duration": "7d"})
    points = Simulation(resolve_for_model(city)).budgets.frontier.points()
    assert (points[0].overall_error, points[-1].overall_error) == pytest.approx((1, 0))
    point = min(points, key=lambda point: abs(point.share - 0.3))
    change = {"at": "0s", "action": "plan", "budget": point.share + 1e-6}
    run = run_direct(city.with_values({"changes": [change]}), tmp_path).figures()
    assert run["bytes_share"] == pytest.approx(point.share, abs=0.01)
    assert run["relative_error"] == pytest.approx(point.overall_error, rel=0.3)


def test_shares_are_of_the_cost_of_reporting_every_slot(tmp_path):
    slower = CITY.with_values({"devices": [{"policy": {"every": 4}}], "model": "joint"})
    made = thinsense.plan(slower, "10%")
    run = run_direct(slower.with_values({"keep": made.plan}), tmp_path)
    assert 0.08 < made.share == pytest.approx(run.figures()["bytes_share"], rel=1e-6)
    budgets = Simulation(resolve_for_model(slower)).budgets
    assert budgets.frontier.points()[-1].share == pytest.approx(0.25)
    assert budgets.for_share(0.3).all()
    assert budgets.at_start(Budget(budget="30%", each_kind=True)).all()
    assert not budgets.at_start(Budget(budget="20%", each_kind=True)).all()


def test_a_live_budget_buys_the_stations_that_cost_exactly_that():
    model = joint_model(resolve_for_model(CITY))
    stations = len(model.layout.stations)
    costs = Costs([(model.layout.station_of, np.full(stations, 0.1))])
    frontier = ExpectedFrontier(model, costs, baseline_cost=10)
    kept = frontier.kept_for(0.03)  # in floats, three times 0.1 is over 0.3
    assert model.layout.stations_with(kept).sum() == 3


def test_an_empty_budget_is_refused_and_not_taken_for_no_limit():
    with pytest.raises(thinsense.InputError, match="'' is not a budget"):
        plan("")


def test_planned_choices_beat_random_ones_and_the_papers():
    frontier = plan("40%").frontier.query("share > 0.08")
    errors = frontier.groupby("choice")["relative_error"].mean()
    assert errors["planned"] < errors["random"]
    assert errors["this plan"] < errors["pollutants only"]


def test_a_largest_error_is_met_and_a_tighter_one_costs_more():
    loose, tight = (plan(max_error={"temperature": bound, "no2": 8}) for bound in (1, 0.2))
    assert loose.errors.loc["temperature", "mae"] <= 1 and loose.errors.loc["no2", "mae"] <= 8
    assert loose.share < tight.share


def test_what_must_stay_stays_and_money_follows_the_prices():
    prices = {"air": 100, "weather": 10, "traffic": 1}
    made = plan("330", cost="money", prices=prices, require="air-7, air-9")
    assert {"air-7", "air-9"} <= set(made.plan.keep)
    assert made.cost == sum(prices[station.split("-")[0]] for station in made.plan.keep) <= 330


@pytest.mark.parametrize("seed", range(5))
def test_audit_sensors_cover_the_estimated_quantities_or_the_plan_says_which_lack_one(seed, caplog):
    channels = {f"s{n}": ["no2"] for n in range(20)} | {"s7": ["no2", "o3"], "s13": ["no2", "pm10"]}
    layout = layout_of(channels)
    kept, presence = np.asarray(layout.channels["station"] == "s0"), np.ones(len(layout.channels))
    audit = audit_stations(layout, kept, presence, 0.2, seed)
    assert len(audit) == 4 and {"s7", "s13"} <= set(audit) and "s0" not in audit
    assert not caplog.text
    assert len(audit_stations(layout, kept, presence, 0.01, seed)) == 1
    assert "no audit sensor measures" in caplog.text


def test_a_plan_with_a_spare_has_two_of_what_it_needs():
    made = plan("4", cost="nodes", target=["temperature", "no2"], spare=True)
    errors = made.errors.loc[["temperature", "no2"]]
    assert (errors["kept"] == 2).all() and (
        errors["mae_after_a_loss"] < 0.8 * errors["calendar_mae"]
    ).all()


def test_what_nothing_else_tells_of_is_called_not_inferable():
    start_s = 1_772_406_000
    table = SyntheticCity(8, mix={"weather": 1}).table(start_s, start_s + 21 * 86400)
    dice = table.query("quantity == 'humidity'").assign(quantity="dice")
    dice["value"] = np.random.default_rng(0).normal(size=len(dice))
    errors = thinsense.plan(pd.concat([table, dice]), "50%").errors
    assert not errors.loc["dice", "inferable"] and errors.loc["temperature", "inferable"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"budget": "0.1%"}, "raise --budget to at least"),
        ({"budget": "5%", "require": "kind=air"}, "what must stay"),
        ({"budget": "lots"}, "not a budget"),
        ({"budget": "5%", "target": ["NO3"]}, "no quantity 'NO3'"),
        ({"budget": "5%", "cost": "money", "prices": {"air": 1}}, "no price"),
        ({}, "one aim"),
    ],
)
def test_an_impossible_request_is_named(arguments, words):
    with pytest.raises(thinsense.InputError, match=words):
        plan(**arguments)


def test_the_command_prints_the_frontier_and_writes_the_plan_and_its_chart(tmp_path):
    (tmp_path / "city.yaml").write_text(CITY.to_yaml())
    result = command("plan", "city.yaml", "--budget", "20%", "-o", "plan.yaml", cwd=tmp_path)
    assert all(
        words in result.stdout
        for words in ("synthetic", "random", "pollutants only", "calendar MAE")
    ), result.stderr
    assert (
        thinsense.Plan.load(tmp_path / "plan.yaml").keep
        and "plotly" in (tmp_path / "plan.html").read_text()
    )
    result = command(
        "run", "city.yaml", "--nodes", 5, "--keep", "plan.yaml", "--port", 0, cwd=tmp_path
    )
    assert "plan again for this city" in result.stderr


def test_with_speeds_the_frontier_shows_congestion_f1_against_bandwidth():
    frontier = thinsense.plan(
        small_city(synthetic={"nodes": 20, "mix": {"loop": 1}}), "50%"
    ).frontier
    planned = frontier.query("choice == 'planned'")
    assert planned["congestion_f1"].iloc[-1] > planned["congestion_f1"].iloc[0] > 0.25
