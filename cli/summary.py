"""A run's summary, and the scores that other commands share with it, in a terminal."""

import math
from typing import Any

from thinsense.cli.tables import console, show_table

Summary = dict[str, Any]
"""The contents of `summary.json`, or the answer of `/api/status`."""


def show_summary(summary: Summary) -> None:
    """Print what a run has cost and saved so far, its errors, and whatever went wrong."""
    if not summary["run"]:
        console.print(f"The core of {summary['name']} is waiting for a simulator.")
        return
    data = "a synthetic city" if summary["synthetic"] else "real data"
    console.print(f"{summary['name']} ({data}), {summary['start']} to {summary['end']}")
    console.print(f"{summary['live_nodes']:,} of {summary['nodes']:,} nodes are live.")
    _show_costs(summary)
    _show_errors(summary)
    show_congestion(summary["congestion"])
    console.print()
    _show_problems(summary)


def show_congestion(scores: dict[str, dict[str, Any]]) -> None:
    """Print the scores of the city's forecasts at each horizon, beside those of persistence."""
    rows = []
    for horizon, score in scores.items():
        f1s = (f"{score[key]:.3f}" for key in ("macro_f1", "persistence_macro_f1"))
        rows.append([f"{horizon} ahead", score["forecasts"], *f1s])
    show_table(["city congestion", "forecasts", "macro-F1", "persistence macro-F1"], rows)


def error_sentence(relative_error: float | None) -> str:
    """State the headline error, or say that it is not known."""
    if relative_error is None or math.isnan(relative_error):
        return (
            "Relative error: unknown. It needs a reference, or an audit sensor for each quantity, "
            "and values that vary."
        )
    return f"Relative error: {relative_error:.2f} over all readings, where no sensors give 1."


def _show_costs(summary: Summary) -> None:
    places = {
        "uplinks": ("uplinks", "sent"),
        "link bytes": ("bytes", "link"),
        "MQTT bytes": ("bytes", "mqtt"),
        **{f"{use} energy, J": ("energy_j", use) for use in summary["energy_j"]},
    }
    rows = []
    for name, (section, key) in places.items():
        spent = summary[section][key]
        baseline = summary["all_on"][section][key]
        if baseline is not None:
            saved = f"{1 - spent / baseline:z.0%}" if baseline else ""
            rows.append([name, spent, baseline, saved])
    show_table(["cost", "this run", "every node on", "saved"], rows)


def _show_errors(summary: Summary) -> None:
    console.print(f"\n{error_sentence(summary.get('relative_error'))}")
    rows = []
    for name, error in summary["error"].items():
        figures = (error[key] for key in ("unit", "readings", "mae", "calendar_mae"))
        rows.append([name, *figures, f"{error['coverage']:.0%}"])
    maes = f"{summary['model']} MAE", "calendar MAE"
    show_table(["estimated", "unit", "readings", *maes, "in 90 % band"], rows, left=2)


def _show_problems(summary: Summary) -> None:
    _show_counts("Uplinks lost", summary["uplinks"]["lost"])
    _show_counts("Set aside", summary["rejected"])
    if problem := summary["model_problem"]:
        console.print(problem[0].upper() + problem[1:])  # `capitalize` would lower a path's letters
    if summary["batteries"]["all"]:
        sentence = "Batteries: {all:,}, of which {low:,} are low and {flat:,} flat"
        console.print(sentence.format(**summary["batteries"]))
    if summary["text"]["problem"]:
        console.print(f"Congestion is forecast from sensors alone: {summary['text']['problem']}")


def _show_counts(title: str, counts: dict[str, int]) -> None:
    if causes := [f"{count:,} {cause}" for cause, count in counts.items() if count]:
        console.print(f"{title}: {', '.join(causes)}")
