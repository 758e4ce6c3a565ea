"""`sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

import thinsense
from thinsense.base.errors import InputError
from thinsense.cli.data_options import DataOptions
from thinsense.cli.options import Force, expand_option_groups, gathered, option, split_list
from thinsense.cli.progress import ProgressBar
from thinsense.cli.scenario_options import ScenarioOptions
from thinsense.cli.tables import console, format_cell, show_table

if TYPE_CHECKING:
    from thinsense.sim.sweeps.sweep import Sweep

app = Typer()

_FOLDER = option("DIR", "Where results are kept. The same sweep resumes it.")
_GRID = Option("--set", metavar="KEY=A,B", help="A scenario's key, and its values.")
_REPLICATIONS = option("N", "Seeds for each point of the grid.", min=1)
_WORKERS = option("N", "Local processes. By default, one a core.", min=1)
_HEADERS = {
    "bytes_share": "bytes share",
    "energy_share": "energy share",
    "relative_error": "relative error",
    "macro_f1_30min": "30 min F1",
}


@app.command()
@expand_option_groups
def sweep(
    choice: ScenarioOptions,
    reading: DataOptions,
    out: Annotated[Path, _FOLDER],
    grid: Annotated[list[str] | None, _GRID] = None,
    replications: Annotated[int, _REPLICATIONS] = 3,
    workers: Annotated[int | None, _WORKERS] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "A Dask scheduler to run on.")] = None,
    force: Force = False,
) -> None:
    """Run a scenario over a grid of its keys, and give one table with confidence intervals."""
    values = gathered(map(_parse_axis, grid or []))
    scenario = choice.build(reading)
    with ProgressBar("Running the sweep") as bar:
        result = thinsense.sweep(
            scenario,
            values,
            out,
            replications=replications,
            workers=workers,
            scheduler=scheduler,
            inputs=choice.files(),
            force=force,
            on_progress=bar.task,
        )
    _show_sweep(result)
    data = "a synthetic city" if result.synthetic else "real data"
    console.print(f"\nOn {data}. The report is {out / 'report.html'}, beside table.csv")
    if len(problems := result.cells["problem"].dropna()):
        raise InputError(
            f"{len(problems)} of {len(result.cells)} runs failed, and the rest are kept. "
            f"The first: {problems.iloc[0]}"
        )


def _show_sweep(result: "Sweep") -> None:
    columns = [column for column in _HEADERS if column in result.table]
    rows = []
    for row in result.table.to_dict("records"):
        point = [str(row[key]) for key in result.keys]
        rows.append(point + [_with_interval(row[c], row[f"{c}_ci"]) for c in columns])
    header = [*result.keys, *(_HEADERS[column] for column in columns)]
    show_table(header, rows, left=len(result.keys))


def _with_interval(mean: float, half_width: float) -> str:
    """Write `0.5 ± 0.1`, or the mean alone where one replication gives no interval."""
    return " ± ".join(filter(None, [format_cell(mean), format_cell(half_width)]))


def _parse_axis(text: str) -> tuple[str, list[Any]]:
    """Read `KEY=A,B`, or `KEY=[...]` in YAML for values that hold commas."""
    import yaml

    key, equals, values = (part.strip() for part in text.partition("="))
    if not (key and equals and values):
        raise InputError(f"--set takes KEY=A,B, such as keep=25%,50%, not {text!r}")
    if not values.startswith("["):
        return key, split_list(values)
    try:
        return key, yaml.load(values, yaml.BaseLoader)
    except yaml.YAMLError:
        raise InputError(
            f"the values of --set {key} are not a YAML list; write them as [a, b]"
        ) from None
