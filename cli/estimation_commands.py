"""`train` and `fill`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

import thinsense
from thinsense.base.notes import some
from thinsense.cli.data_options import DataOptions
from thinsense.cli.options import (
    Data,
    Force,
    ModelFolder,
    ModelOutput,
    PartSettings,
    Seed,
    TableOutput,
    expand_option_groups,
    option,
    parse_numbers,
    part_choice,
)
from thinsense.cli.progress import ProgressBar
from thinsense.cli.tables import console, show_frame

if TYPE_CHECKING:
    from thinsense.commands.estimation import Training

app = Typer()

_ESTIMATOR = option("NAME|MODULE:CLASS", "The estimator. `thinsense parts` lists them.")
_CAUSAL = Option("--causal", help="Use no later reading, as a live core does.")
_MEAN = Option("--mean", help="Add the column `mean`, for sums. An estimate is a median.")
_OVER = option("QUANTITY=LEVEL", "Add the column `chance_over`: the chance of passing this level.")
_MOST_NAMED = 20
_CHECK_TITLES = {
    "short gaps": "Gaps of one to six readings, filled from both sides",
    "outages": "Each station silent on one day in five, estimated live",
    "closures": "Each third of the stations closed throughout, estimated live",
}
_EXCEEDANCE_HEADERS = {
    "limit": "mean, µg/m³",
    "exceedances": "exceedances",
    "caught": "caught",
    "caught_by_band": "by the band",
    "false_alarms": "false alarms",
}


@app.command()
@expand_option_groups
def train(
    data: Data,
    output: ModelOutput,
    reading: DataOptions,
    model: Annotated[str, _ESTIMATOR] = "joint",
    setting: PartSettings = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Train a model that estimates any sensor from the others."""
    with ProgressBar("Reading the data") as bar:
        training = thinsense.train(
            data,
            part_choice(model, setting),
            options=reading.read_options(),
            seed=seed,
            output=output,
            force=force,
            on_progress=bar.task,
        )
    _show_checks(training, model)
    console.print(f"\nThe model, trained on all the data, is in {output}")


def _show_checks(training: "Training", model: str) -> None:
    """Print each check's errors beside the best simple rival's, and say what was not checked."""
    start = training.held_out_from[:10]
    console.print(f"Mean absolute error from {start} on, of a model trained on the data before.")
    headers = {"unit": "unit", "mae": model, "coverage": "in band"}
    headers |= {"rival": "best rival", "rival_mae": "its MAE", "calendar_mae": "calendar"}
    checks = training.checks.index.get_level_values("check")
    for check, title in _CHECK_TITLES.items():
        scores = training.checks[checks == check].droplevel("check")
        count = f"{scores['readings'].sum():,} readings" if len(scores) else "no readings to score"
        console.print(f"\n{title} ({count})")
        in_band = scores["coverage"].map("{:.0%}".format)
        rival = scores["rival"].str.replace("_", " ")
        show_frame(scores.assign(coverage=in_band, rival=rival), headers, left=2)
        beaten = scores.index[scores["rival_mae"] < scores["mae"]]
        if len(beaten):
            console.print(f"The rival does better for {', '.join(beaten)}.")
    if len(training.exceedances):
        console.print("\nLimits passed in the outages:")
        show_frame(training.exceedances, _EXCEEDANCE_HEADERS, left=2)
    if training.unchecked:
        console.print(
            f"\nNot checked, as they lack readings before {start} or after it: "
            f"{some(training.unchecked, _MOST_NAMED)}."
        )


@app.command()
@expand_option_groups
def fill(
    model: ModelFolder,
    data: Data,
    output: TableOutput,
    reading: DataOptions,
    causal: Annotated[bool, _CAUSAL] = False,
    mean: Annotated[bool, _MEAN] = False,
    over: Annotated[list[str] | None, _OVER] = None,
    force: Force = False,
) -> None:
    """Estimate every reading that the data lacks, with a 90 % band."""
    with ProgressBar("Reading the data") as bar:
        table = thinsense.fill(
            model,
            data,
            causal=causal,
            mean=mean,
            over=parse_numbers(over, "--over", signed=True),
            options=reading.read_options(),
            output=output,
            force=force,
            on_progress=bar.task,
        )
    counts = table["source"].value_counts()
    console.print(
        f"Wrote {counts['measured']:,} measured and {counts['estimated']:,} estimated readings "
        f"to {output}"
    )
    if counts["distrusted"]:
        console.print(
            f"Another {counts['distrusted']:,} are distrusted: "
            "`value` is the estimate, and `reading` what was sent."
        )
