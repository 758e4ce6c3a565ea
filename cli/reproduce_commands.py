"""`reproduce`: the two papers' experiments."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from thinsense.cli.options import DataOptions, expanded
from thinsense.cli.progress import Bar
from thinsense.cli.tables import console, show_table

app = Typer(help="Run a paper's experiments, and report our figures beside its own.", no_args_is_help=True)

Data = Annotated[Path, Option(metavar="PATH", help="A file or a folder of readings.", show_default=False)]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for report.html and its CSVs.", show_default=False)]
Quick = Annotated[bool, Option("--quick", help="Thinner and shorter sweeps.")]


@app.command()
@expanded
def dmf(data: Data, out: Out, reading: DataOptions, quick: Quick = False) -> None:
    """Data-driven Modality Fusion: weather, traffic and noise from pollutants."""
    from thinsense.studies.dmf import reproduce_dmf, summary

    with Bar() as bar:
        errors = reproduce_dmf(data, out, quick, reading.read_options(), bar.task)["errors"]
    console.print("Mean absolute error, as a percentage of each quantity's range:")
    for protocol in errors["protocol"].unique():
        table = summary(errors, protocol).T
        show_table([protocol, *table.columns], table.map("{:.2f}".format).itertuples())
    console.print()
    console.print(f"The report is {out / 'report.html'}")
