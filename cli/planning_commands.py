"""`plan` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import thinsense
from thinsense.cli.data_options import DataOptions
from thinsense.cli.options import (
    Force,
    PageOutput,
    Seed,
    expand_option_groups,
    option,
    output_option,
    parse_numbers,
    split_list,
)
from thinsense.cli.progress import ProgressBar
from thinsense.cli.scenario_options import ScenarioOptions
from thinsense.cli.summary import error_sentence
from thinsense.cli.tables import console, show_frame

if TYPE_CHECKING:
    from thinsense.planning.result import Planning

app = Typer()

_SOURCE = Argument(metavar="DATA|SCENARIO", help="Readings, or a scenario to plan on its history.")
_PLAN = output_option("PLAN", "A .yaml file. Its chart goes beside it.")
_BUDGET = option("SHARE|AMOUNT", "What may be spent, such as 10%, or 200kB a day.")
_MAX_ERROR = option("Q=MAE,...", "The largest errors allowed, such as temperature=1,no2=8.")
_TARGET = option("Q,Q", "The quantities that matter. By default, all.")
_COST = option("MEASURE", "What is counted: bytes, energy, readings, nodes or money.")
_BY = option("station|channel", "What is switched on or off.")
_PRICE = option("NAME=AMOUNT", "The price of a kind of node, a station or a quantity.")
_SPARE = Option("--spare", help="Plan for the loss of any one kept station.")
_AUDIT = option("SHARE", "The share of the retired stations to leave on for scoring.")

_FRONTIER_HEADERS = {
    "share": "share",
    "stations": "stations",
    "relative_error": "relative error",
    "target_error": "of the targets",
    "congestion_f1": "30 min F1",
    "persistence_f1": "persistence",
}
_COMPARISON_HEADERS = {
    "setting": "setting",
    "link_bytes": "link bytes",
    "energy_j": "energy, J",
    "relative_error": "relative error",
}


@app.command()
@expand_option_groups
def plan(
    source: Annotated[str, _SOURCE],
    output: Annotated[Path, _PLAN],
    reading: DataOptions,
    budget: Annotated[str | None, _BUDGET] = None,
    max_error: Annotated[list[str] | None, _MAX_ERROR] = None,
    target: Annotated[str, _TARGET] = "",
    cost: Annotated[str, _COST] = "bytes",
    by: Annotated[str, _BY] = "station",
    price: Annotated[list[str] | None, _PRICE] = None,
    require: Annotated[str | None, option("SELECTOR", "What must stay.")] = None,
    spare: Annotated[bool, _SPARE] = False,
    audit: Annotated[str | None, _AUDIT] = None,
    data: Annotated[Path | None, option("PATH", "The real data of a scenario.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Choose which sensors to keep, for a budget or a largest error."""
    from thinsense.sim.scenario import is_scenario

    choice = ScenarioOptions(source, data)
    scenario = choice.build(reading) if data or is_scenario(source) else None
    with ProgressBar("Reading the data") as bar:
        planning = thinsense.plan(
            scenario or source,
            budget,
            parse_numbers(max_error, "--max-error"),
            target=[name for name in split_list(target) if name],
            cost=cost,
            by=by,
            prices=parse_numbers(price, "--price"),
            require=require,
            spare=spare,
            audit=audit,
            options=reading.read_options(),
            seed=seed,
            output=output,
            inputs=choice.files() if scenario else (),
            force=force,
            on_progress=bar.task,
        )
    _show_evidence(planning)
    console.print(
        f"Keep {len(planning.plan.keep):,} stations, at {planning.share:.1%} of the cost. "
        f"The plan is {output}, and its chart {output.with_suffix('.html')}"
    )


def _show_evidence(planning: "Planning") -> None:
    from thinsense.dashboards.reports.plan import ERROR_HEADERS, feasibility

    city = "the synthetic city" if planning.synthetic else "the data"
    first_day = planning.measured_from[:10]
    console.print(f"Errors on {city} from {first_day} on, which the choice did not see:")
    frontier = planning.frontier.sort_values("share", kind="stable").set_index("choice")
    frontier["share"] = frontier["share"].map("{:.1%}".format)
    show_frame(frontier, {"cost": planning.unit, **_FRONTIER_HEADERS})
    show_frame(planning.errors, ERROR_HEADERS, left=2)
    console.print(f"\n{feasibility(planning)}")
    console.print(error_sentence(planning.relative_error))
    if audit := planning.plan.audit:
        console.print(f"Audit sensors, which are outside the budget: {', '.join(audit)}")


@app.command()
@expand_option_groups
def compare(
    choice: ScenarioOptions,
    reading: DataOptions,
    output: PageOutput = Path("compare.html"),
    force: Force = False,
) -> None:
    """Chart cost against error for plans, slower sampling, send-on-delta and the paper's choice."""
    scenario = choice.build(reading)
    with ProgressBar() as bar:
        table = thinsense.compare(scenario, output, bar.task, inputs=choice.files(), force=force)
    table = table.set_index("method").round({"relative_error": 3})
    show_frame(table, _COMPARISON_HEADERS, left=2)
    console.print(f"\nThe chart is {output}")
