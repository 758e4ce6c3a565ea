"""`data inspect`, `data convert` and `data download`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import thinsense
from thinsense.base.errors import InputError
from thinsense.base.notes import some
from thinsense.cli.data_options import DataOptions
from thinsense.cli.options import (
    Force,
    TableOutput,
    expand_option_groups,
    option,
    output_option,
    split_list,
)
from thinsense.cli.progress import ProgressBar
from thinsense.cli.tables import console, show_frame, show_table

if TYPE_CHECKING:
    import pandas as pd

    from thinsense.city.readers import Inspection

app = Typer(
    help="Look at your own files, convert them, or download public data.", no_args_is_help=True
)

Files = Annotated[
    Path, Argument(help="A file or a folder of readings or of reports.", show_default=False)
]
Declaration = Annotated[
    bool,
    Option(
        "--declaration",
        help="Print the layout that was used, for --publisher.",
    ),
]

_MINUTE = "%Y-%m-%d %H:%M"
_ROWS_SHOWN = 5
_CHARACTERS_SHOWN = 100


@app.command()
@expand_option_groups
def inspect(data: Files, reading: DataOptions, declaration: Declaration = False) -> None:
    """Show how files are read: stations, quantities, units, periods, gaps, and what is dropped."""
    with ProgressBar("Reading the data"):
        found = thinsense.inspect(data, options=reading.read_options())
    if declaration:
        if not found.declaration:
            raise InputError(f"no declared layout was used to read {data}")
        console.print(found.declaration, end="")
        return
    console.print(f"Times are on the clock of {found.timezone}.")
    if len(found.quantities):
        _show_readings(found)
        _show_gaps(found.gaps)
    if len(found.reports) or found.quantities.empty:
        _show_reports(found.reports)
    show_table(["dropped", "count"], found.dropped.most_common())
    console.print("" if found.dropped else "\nNothing was dropped.")
    for text in found.notes:
        console.print(f"note: {_printable(text)}")


def _show_readings(found: "Inspection") -> None:
    stations = found.stations
    names = _printable(some(stations["station"].tolist()))
    placed = stations["latitude"].count()
    console.print(f"Holidays: {found.holidays or 'none'}")
    console.print(f"Stations: {len(stations):,} ({names})")
    console.print(f"With coordinates: {placed:,}. Roads between them: {len(found.roads):,}")

    if described := [column for column in ("name", "type") if column in stations]:
        rows = stations[["station", *described]].head(_ROWS_SHOWN).map(_printable)
        show_table(list(rows), rows.itertuples(index=False), left=len(rows.columns))
        console.print()

    quantities = found.quantities.set_index("quantity").rename(index=_printable)
    first = quantities["first"].min()
    last = quantities["last"].max()
    console.print(f"Readings from {first:{_MINUTE}} to {last:{_MINUTE}}")
    quantities["missing"] = quantities["missing"].map("{:.1%}".format)
    headers = ("unit", "period", "stations", "readings", "missing", "min", "max")
    show_frame(quantities, {name: name for name in headers}, left=3)


def _show_gaps(gaps: "pd.DataFrame") -> None:
    rows = []
    for gap in gaps.head(_ROWS_SHOWN).itertuples():
        channel = _printable(gap.station), _printable(gap.quantity)
        rows.append([*channel, f"{gap.start:{_MINUTE}}", f"{gap.end:{_MINUTE}}", gap.readings])
    show_table(["longest gaps", "quantity", "from", "until", "readings"], rows, left=4)


def _show_reports(reports: "pd.DataFrame") -> None:
    times = reports["time"]
    span = f", from {times.min():{_MINUTE}} to {times.max():{_MINUTE}}" if len(reports) else ""
    placed = reports["latitude"].count()
    console.print(f"\nReports: {len(reports):,}{span}; {placed:,} with coordinates")
    commonest = reports["text"].value_counts().head(_ROWS_SHOWN)
    rows = ((_printable(text[:_CHARACTERS_SHOWN]), count) for text, count in commonest.items())
    show_table(["commonest text", "reports"], rows)


def _printable(text: str) -> str:
    """Blank out control characters, so that a file's text cannot steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


@app.command()
@expand_option_groups
def convert(data: Files, output: TableOutput, reading: DataOptions, force: Force = False) -> None:
    """Write the standard table: time, station, quantity, value."""
    with ProgressBar("Reading the data"):
        table = thinsense.convert(data, output, options=reading.read_options(), force=force)
    what = "reports" if "text" in table else "readings"
    console.print(f"Wrote {len(table):,} {what} to {output}")


_DATA_SET = Argument(help="madrid, metr-la, pems-bay or nyc-311.", show_default=False)
_FIRST_DAY = option("DATE", "The first day, for madrid and nyc-311.")
_PARTS = option("NAME,...", "Of madrid: air, weather, noise and, if named, traffic.")
_MIRROR = option("URL", "A server to ask in place of the publishers'.")


@app.command()
def download(
    name: Annotated[str, _DATA_SET],
    output: Annotated[Path | None, output_option("DIR", "By default, data/NAME.")] = None,
    start: Annotated[str | None, _FIRST_DAY] = None,
    end: Annotated[str | None, option("DATE", "The last day.")] = None,
    part: Annotated[list[str] | None, _PARTS] = None,
    mirror: Annotated[str | None, _MIRROR] = None,
    force: Force = False,
) -> None:
    """Download a public data set. Files that are already there are kept."""
    parts = [one for given in part or [] for one in split_list(given)]
    with ProgressBar() as bar:
        folder = thinsense.download(
            name,
            output,
            start=start,
            end=end,
            parts=parts,
            mirror=mirror,
            force=force,
            on_progress=bar.task,
        )
    use = "--reports" if name == "nyc-311" else "DATA or --data"
    console.print(f"{name} is in {folder}. Give that folder as {use}.")
