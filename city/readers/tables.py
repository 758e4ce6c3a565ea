"""Reads the readings of a long or a wide table, and says how it was understood."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.errors import InputError
from thinsense.base.notes import some
from thinsense.city.quantities import KINDS
from thinsense.city.readers.column_channels import column_channels
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.flags import check_unused_flags, drop_invalid
from thinsense.city.readers.given_columns import GivenColumns
from thinsense.city.readers.ids import factorize_ids
from thinsense.city.readers.names import (
    SUMMARIES,
    is_descriptive,
    is_quantity,
    key,
    quantity_and_unit,
)
from thinsense.city.readers.numbers import CellNumbers, read_numbers
from thinsense.city.readers.publisher import Region
from thinsense.city.readers.sheet import Factorized, Sheet, combinations
from thinsense.city.readers.sheet_readings import SheetChannel, SheetReadings
from thinsense.city.readers.station_columns import station_details
from thinsense.city.readers.table_columns import TableColumns, with_degrees
from thinsense.city.readers.time_columns import TimeColumns
from thinsense.city.readers.time_conventions import marks_end
from thinsense.city.readers.timestamps import Timestamps, utc_end_times, utc_times
from thinsense.city.readers.units import fits, known_unit

_NOT_MEASURED = ("estimated", "held", "distrusted")
"""The sources, in the output of `fill` and of a run, whose `value` the sensor did not send."""


def table_readings(
    sheet: Sheet, given: GivenColumns, context: ReadContext, region: Region | None = None
) -> SheetReadings:
    """Return a table's readings, and count in the context what cannot be used."""
    if not sheet.rows:
        return SheetReadings.empty(sheet.name)
    options, sheet = context.options, with_degrees(sheet)
    time = TimeColumns.of(sheet, given.time, options.time_marks == "end")
    if time is None or given.absent:
        raise missing_column(sheet, given)
    times = time.read(sheet, context)
    columns = TableColumns.of(sheet, time, given, times.clock_s)
    heads = column_channels(sheet, columns, given, context)
    group, groups = _row_groups(sheet, columns, context)
    cells = read_numbers(sheet, columns.values, options.decimal, options.missing)
    channel, channels = _channels(heads, group, groups, _with_own_units(sheet, columns, cells))

    is_end = marks_end(sheet, times, context)
    time_s = (utc_end_times if is_end else utc_times)(sheet, times, context, region, group)
    has_time = ~np.isnan(times.clock_s)
    lacks_station, lacks_quantity, _ = (np.array(groups, object) == "").T[:, group]
    context.drop("not a number", cells.unreadable & has_time)
    for cause, rows in (
        ("no time", ~has_time),
        ("time that never existed", np.isnan(time_s)),
        ("no station", lacks_station & bool(columns.station)),
        ("no quantity", lacks_quantity & (columns.quantity is not None)),
        *_not_measured(sheet),
    ):
        context.drop(cause, ~np.isnan(cells.values[:, rows]))
        cells.values[:, rows] = np.nan
    drop_invalid(sheet, columns, given, cells.values, context)
    if not options.duplicates:
        _check_rows_differ_in_time(sheet, columns, group, time_s, cells.values)
    check_unused_flags(sheet, columns, given, cells.values)
    unused = [sheet.header[n] for n in columns.unused]
    if wordy := [name for name in unused if _should_hold_readings(name, heads)]:
        context.note(f"left out, since they hold no numbers: {some(wordy)}")
    zone = context.file_timezone(region, times.timezone)
    context.note(_understanding(sheet, times, zone, is_end, columns, heads))
    return replace(
        SheetReadings.of(sheet.name, channels, channel, time_s, cells.values),
        region=region,
        timezone=times.timezone,
        offsets=times.sample_offsets(),
        stations=_stations(sheet, columns),
        marks_end=is_end,
    )


def missing_column(sheet: Sheet, given: GivenColumns) -> InputError:
    """Return the error for a sheet that lacks a column which an option names, or else its times."""
    return sheet.error(
        given.absent
        or f"has no column of times among {some(sheet.header)}; name it with --time-column, "
        "or if the file has no header, name its columns with --columns"
    )


def _row_groups(
    sheet: Sheet, columns: TableColumns, context: ReadContext
) -> tuple[Ints, list[SheetChannel]]:
    """Return each row's group, and the station, quantity and unit that each group's rows share."""
    blank = np.zeros(sheet.rows, np.int64), [""]
    rename = context.options.rename

    def renamed(column: int | None) -> Factorized:
        position, texts = blank if column is None else sheet.factorize(column)
        context.used_names.update(set(rename) & set(texts))
        return position, [rename.get(text, text) for text in texts]

    station = factorize_ids(sheet, *columns.station) if columns.station else blank
    group, groups = combinations(station, renamed(columns.quantity), renamed(columns.unit))
    return group, [SheetChannel(*cells) for cells in groups]


def _channels(
    heads: list[SheetChannel], group: Ints, groups: list[SheetChannel], cells: CellNumbers
) -> tuple[Ints, list[SheetChannel]]:
    """Return each cell's channel, and the channels: one for each column, group and unit."""
    is_one_quantity = len({head.quantity for head in heads}) == 1
    channels = [_channel(head, row, is_one_quantity) for head in heads for row in groups]
    channel = np.arange(len(heads))[:, None] * len(groups) + group
    if cells.unit is not None:
        position, pairs = pd.factorize((channel * len(cells.units) + cells.unit).ravel())
        channel = position.reshape(channel.shape)
        halves = (divmod(pair, len(cells.units)) for pair in pairs.tolist())
        with_units = [(channels[n], cells.units[unit]) for n, unit in halves]
        channels = [one._replace(unit=own or one.unit) for one, own in with_units]
    return channel, [
        one._replace(unit=known_unit(one.unit) or one.unit.strip("-")) for one in channels
    ]


def _channel(head: SheetChannel, row: SheetChannel, is_one_quantity: bool) -> SheetChannel:
    """Join what a column's name and a row's cells say of a reading.

    Beside several quantities, the row's unit is that of each one that can be measured in it.
    """
    row_quantity, unit_in_quantity = quantity_and_unit(row.quantity)
    quantity = head.quantity or row_quantity
    row_unit = row.unit if is_one_quantity or (fits(quantity, row.unit) and not head.unit) else ""
    unit = unit_in_quantity or row_unit or head.unit
    return SheetChannel(head.station or row.station, quantity, unit)


def _with_own_units(sheet: Sheet, columns: TableColumns, cells: CellNumbers) -> CellNumbers:
    """Give each cell the unit that stands beside it, in its own column's column of units."""
    if not columns.own_units:
        return cells
    unit = np.zeros(cells.values.shape, np.int64) if cells.unit is None else cells.unit.copy()
    units = list(cells.units)
    for owner, column in columns.own_units.items():
        position, texts = sheet.factorize(column)
        unit[columns.values.index(owner)] = len(units) + position
        units += texts
    return replace(cells, unit=unit, units=units)


def _not_measured(sheet: Sheet) -> Iterator[tuple[str, Bools]]:
    """Yield each source other than a measurement, as a cause for dropping, with its rows."""
    if sheet.has("source"):
        position, sources = sheet.factorize(sheet.column("source"))
        lowered = np.array([source.lower() for source in sources])
        for source in _NOT_MEASURED:
            yield f"{source}, not measured", (lowered == source)[position]


def _check_rows_differ_in_time(
    sheet: Sheet, columns: TableColumns, group: Ints, time_s: Floats, values: Floats
) -> None:
    """Refuse different readings at one time if an unused column shows that they are not repeats."""
    # A column of few numbers, under an unknown name, may number sensors and not be readings.
    unknown = [n for n in columns.values if not is_quantity(sheet.header[n])]
    doubtful = unknown if len(unknown) < len(columns.values) else []
    if not (columns.unused or doubtful):
        return
    moment = np.where(np.isnan(values).all(0), np.nan, time_s * (group.max() + 1) + group)
    if np.diff(np.sort(moment)).all():
        return
    rows = pd.DataFrame({"moment": moment}).dropna()
    rows = rows[rows.duplicated(keep=False)]
    distinct = rows[~rows.join(pd.DataFrame(values[:, rows.index].T, rows.index)).duplicated()]
    clashes = distinct[distinct.duplicated(keep=False)]
    clashes_left = {}
    for column in (*columns.unused, *doubtful) if len(clashes) else ():
        position, cells = sheet.factorize(column)
        most_cells = sheet.rows // 2 if column in doubtful else sheet.rows - 1
        if len(cells) <= most_cells:  # with more, it only numbers the rows
            clashes_left[column] = clashes.assign(cell=position[clashes.index]).duplicated().sum()
    if min(clashes_left.values(), default=len(clashes)) >= clashes.duplicated().sum():
        return
    column = min(clashes_left, key=clashes_left.__getitem__)
    name = sheet.header[column]
    ids = ",".join([*(sheet.header[n] for n in columns.station), name])
    raise sheet.error(
        f"has several readings at one time, which differ in the column {name!r}; give "
        f"--station-column '{ids}' or --quantity-column '{name}', "
        f"or keep one with --flag '{name}={sheet.texts(column)[0]}', "
        f"or if it is part of the time, --rename '{name}=hour' (or minute or second)"
    )


def _should_hold_readings(name: str, heads: list[SheetChannel]) -> bool:
    """Say whether an unused column is a quantity, or a station that only ever says `offline`."""
    is_station = heads[0].station and not (is_descriptive(name) or key(name) in SUMMARIES)
    return is_quantity(name) or bool(is_station)


def _stations(sheet: Sheet, columns: TableColumns) -> pd.DataFrame | None:
    """Return what a table of readings says about its stations. An unknown kind is ignored."""
    if not columns.station:
        return None
    # A column `type` may name the quantity, and is then no type of station.
    header = [name if n != columns.quantity else "" for n, name in enumerate(sheet.header)]
    table = station_details(replace(sheet, header=header), *columns.station)
    if "kind" in table:
        table["kind"] = table["kind"].where(table["kind"].isin(KINDS))
    return table


def _understanding(
    sheet: Sheet,
    times: Timestamps,
    zone: str | None,
    is_end: bool,
    columns: TableColumns,
    heads: list[SheetChannel],
) -> str:
    """Say which column is what. No file is named, so that files of one shape share a note."""

    def names(numbers: Sequence[int]) -> str:
        return some([sheet.header[n] or f"column {n + 1}" for n in numbers], 6)

    if times.date_only.all():
        zone = "the city's days"
    elif not times.lack_offsets:
        zone = "own offset"
    marks = "end" if is_end else "start"
    clauses = [f"time = {names(times.columns)} ({zone}, {marks} of the interval)"]
    for role, numbers in (
        ("station", columns.station),
        ("quantity", [] if columns.quantity is None else [columns.quantity]),
        ("unit", [n for n in (columns.unit, *columns.own_units.values()) if n is not None]),
    ):
        if numbers:
            clauses.append(f"{role} = {names(numbers)}")
    if heads[0].station:
        clauses.append(f"each column is one station's {heads[0].quantity or 'readings'}")
    else:
        clauses.append(f"readings = {names(columns.values)}")
    if others := [n for n in columns.unused if sheet.header[n] or sheet.sample(n)]:
        clauses.append(f"other columns: {names(others)}")
    return f"read as: {'; '.join(clauses)}"
