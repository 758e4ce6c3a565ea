"""`inspect` and `convert`: what was understood of a user's files, and the same as one table."""

import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from thinsense.base.errors import InputError
from thinsense.base.notes import note, note_reading
from thinsense.city.layout import Layout
from thinsense.city.output_tables import CONVERTED, check_table
from thinsense.city.quantities import quantity
from thinsense.city.readers.files import Data, files_read
from thinsense.city.readers.options import ReadOptions
from thinsense.city.readers.recordings import OnlyReportsError, read
from thinsense.city.readers.reports import Reports, read_reports
from thinsense.city.recording import StoredRecording
from thinsense.city.summaries import describe, longest_gaps
from thinsense.city.suspects.search import without_suspects
from thinsense.city.table_writer import write_table
from thinsense.city.times import to_datetimes


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found. For a file of reports, the tables about readings are empty."""

    timezone: str
    """The zone of the city's clock."""
    dropped: Counter[str]
    """What was left out, by cause."""
    notes: tuple[str, ...]
    """What was assumed."""
    reports: pd.DataFrame
    """`time`, `text`, `latitude` and `longitude`."""
    holidays: str | None = None
    """The region whose holidays count as Sundays."""
    quantities: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each quantity, with its unit, period, stations, span, readings and range."""
    stations: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`station`, `kind`, `latitude`, `longitude`, `district`, and any `name` and `type`."""
    roads: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`upstream` and `downstream` station ids, and `length_m`."""
    gaps: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each channel's longest gap: `station`, `quantity`, `start`, `end` and missing `readings`."""
    declaration: str = ""
    """The declared layouts by which the files were read, as the text of a file for `publisher`."""


def inspect(data: Data, *, options: ReadOptions | None = None) -> Inspection:
    """Return what the readers understand of some readings or reports.

    `data` is a file, a folder or a DataFrame, and `options` say how to read it. The tables show
    what training would see, which is without dead sensors and error codes.
    """
    found = _read_either(data, options)
    if isinstance(found, Reports):
        reports = _with_datetimes(found.table, found.timezone)
        return Inspection(found.timezone, found.dropped, found.notes, reports)
    declaration = found.declaration
    with suppress(InputError):  # if no sensor is sound, the notes say so, and the tables show them
        found = without_suspects(found)
    layout = found.layout
    return Inspection(
        timezone=layout.timezone,
        dropped=found.dropped,
        notes=found.notes,
        reports=_with_datetimes(found.all_reports.reset_index(drop=True), layout.timezone),
        holidays=layout.holidays,
        quantities=describe(found),
        stations=layout.stations,
        roads=layout.roads,
        gaps=longest_gaps(found),
        declaration=declaration,
    )


def convert(
    data: Data,
    output: Path | str | None = None,
    *,
    options: ReadOptions | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Return the readings as `time, station, quantity, value`, and write them to any `output`.

    `data` is a file, a folder or a DataFrame, and `options` say how to read it. Data that holds
    only reports gives `time, text, latitude, longitude`. Replacing any file but an earlier output
    of this function needs `force`.
    """
    if output is not None:
        check_table(output, CONVERTED, files_read(data, options=options), force)
    found = _read_either(data, options)
    note_reading(found.notes, found.dropped)
    if isinstance(found, Reports):
        table = _with_datetimes(found.table, found.timezone)
    else:
        table = found.table()
        if lost := _options_not_in_table(found.layout):
            note(f"the table holds only readings, so give {' '.join(lost)} when you read it")
    if output is not None:
        write_table(table, output)
    return table


def _read_either(data: Data, options: ReadOptions | None) -> StoredRecording | Reports:
    try:
        return read(data, options or ReadOptions())
    except OnlyReportsError:
        return read_reports(data, options or ReadOptions())


def _with_datetimes(reports: pd.DataFrame, timezone: str) -> pd.DataFrame:
    times = to_datetimes(reports["time_s"].to_numpy(), timezone)
    return reports.assign(time_s=times).rename(columns={"time_s": "time"})


def _quoted(argument: str) -> str:
    return shlex.quote(argument) if " " in argument or "(" in argument else argument


def _options_not_in_table(layout: Layout) -> list[str]:
    """Return the options that say what a standard table cannot: some units, and the holidays."""
    units = layout.channels.drop_duplicates("quantity").set_index("quantity")["unit"]
    options = [
        f"--unit {_quoted(f'{name}={unit}')}"
        for name, unit in units.items()
        if unit and (name == "speed" or not quantity(name).unit)
    ]
    if layout.holidays:
        options.append(f"--holidays {layout.holidays}")
    return options
