"""The page that goes with a plan: its frontier and its errors."""

from pathlib import Path

from thinsense.dashboards import charts
from thinsense.dashboards.page import Facts, Figure, Note, Section, Table, write_page
from thinsense.sim.planning import Planning

_F1 = "congestion macro-F1"
ERROR_HEADERS = {
    "unit": "unit",
    "kept": "kept",
    "channels": "of",
    "mae": "MAE",
    "mae_after_a_loss": "after a loss",
    "calendar_mae": "calendar MAE",
}


def feasibility(planning: Planning) -> str:
    lost = planning.errors.index[~planning.errors["inferable"]]
    if lost.empty:
        return "Every quantity that is estimated does better than the calendar."
    return f"Cannot be inferred from what is kept, being no better than the calendar: {', '.join(lost)}."


def write_plan_report(planning: Planning, path: Path) -> None:
    x, y = "cost, % of every node on", "error, relative to the calendar"
    points = planning.frontier.assign(**{x: planning.frontier["share"] * 100, y: planning.frontier["relative_error"]})
    points = points.rename(columns={"congestion_f1": _F1})
    curves = points["choice"].isin(["planned", "random"])
    marked = points[~curves].rename(columns={"choice": "label"})
    chart = charts.frontier(points[curves], x, y, "choice", points=marked)
    congestion = [
        Figure(
            charts.frontier(points[curves], x, score, "choice", points=marked), "The city's level, 30 minutes ahead."
        )
        for score in points.filter([_F1])
    ]
    facts = {
        "stations kept": f"{len(planning.plan.keep):,}",
        planning.unit: f"{planning.cost:,.0f}",
        "of the cost with every node on": f"{planning.share:.1%}",
    }
    errors = planning.errors.filter(ERROR_HEADERS).rename(columns=ERROR_HEADERS).reset_index()
    caption = (
        "The error in all readings, of which the kept have none, over that of the calendar alone: a mean over the target "
        "quantities. Pollutants only is the DMF paper's deployment."
    )
    write_page(
        path,
        "Which sensors to keep",
        [
            Section("Cost against error", [Facts(facts), Figure(chart, caption), *congestion]),
            Section("Error by quantity", [Note(feasibility(planning)), Table(errors)]),
            Section("Stations", [", ".join(planning.plan.keep)]),
        ],
        subtitle=f"{'A synthetic city' if planning.synthetic else 'Real data'}. Errors are measured from "
        f"{planning.measured_from[:10]} on, which the choice did not see.",
    )
