"""`read`: from a file, a folder or a DataFrame to a recording."""

import numpy as np
import pandas as pd

from thinsense.base.errors import InputError
from thinsense.base.notes import some
from thinsense.city.layout import Layout
from thinsense.city.readers.contents import DataContents
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.declarations import declarations_text
from thinsense.city.readers.files import Data, data_name
from thinsense.city.readers.frames import frames_of, grids_of, start_times
from thinsense.city.readers.options import ReadOptions
from thinsense.city.readers.reports import merged_reports
from thinsense.city.readers.roads import merge_roads, read_roads
from thinsense.city.readers.screening import screen
from thinsense.city.readers.sheet_readings import SheetReadings
from thinsense.city.readers.stations import merge_stations, read_stations
from thinsense.city.readers.timestamps import fitting_zone
from thinsense.city.recording import StoredRecording
from thinsense.city.suspects.search import find_suspects
from thinsense.city.times import format_time


class OnlyReportsError(InputError):
    """The data holds reports, and no readings."""


def read(
    data: Data,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    *,
    after_s: int | None = None,
    until_s: int | None = None,
    default_timezone: str | None = None,
    expected_quantity: str | None = None,
) -> StoredRecording:
    """Return the recording in `data`, with any reports, stations and roads that come with it.

    `data` is a file, a folder or a DataFrame, and `options` say how to read it. What lies outside
    `after_s` and `until_s`, in seconds since 1970, may be skipped, but the result may hold more.
    `default_timezone` counts only where neither the options nor the publisher gives a zone.
    `expected_quantity` is what a table with a column for each station holds, if nothing else says.
    """
    name = data_name(data)
    context = ReadContext(options, default_timezone, after_s, until_s)
    context.expected_quantity = expected_quantity
    contents = DataContents.of(data, context)
    has_window = after_s is not None or until_s is not None
    if any(len(sheet.value) for sheet in contents.readings):
        recording = _recording(name, contents, context)
        ends_too_soon = after_s is not None and recording.end_s <= after_s
        starts_too_late = until_s is not None and recording.start_s >= until_s
        if not (ends_too_soon or starts_too_late):
            return recording
    elif not (has_window and (contents.has_skipped or contents.readings)):
        raise _no_readings(name, contents, context)

    whole = read(
        data, options, default_timezone=default_timezone, expected_quantity=expected_quantity
    )
    first = format_time(whole.start_s, whole.layout.timezone)
    last = format_time(whole.end_s, whole.layout.timezone)
    raise InputError(f"{name} has no readings at the times asked for; it covers {first} to {last}")


def _no_readings(name: str, contents: DataContents, context: ReadContext) -> InputError:
    """Return the error for data with no usable reading, which says what it holds instead."""
    if context.dropped:
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in context.dropped.most_common())
        return InputError(
            f"every reading in {name} was dropped ({causes}); check its values and times"
        )
    others = {
        "reports": contents.reports,
        "a list of stations": contents.stations,
        "roads": contents.roads,
    }
    held = " and ".join(kind for kind, found in others.items() if found)
    error = OnlyReportsError if contents.reports else InputError
    return error(
        f"{name} holds {held + ' but ' if held else ''}no readings; "
        "give a table with a column of times and columns of numbers"
    )


def _recording(name: str, contents: DataContents, context: ReadContext) -> StoredRecording:
    options, sheets = context.options, contents.readings
    readings = screen(sheets, context)
    if not len(readings.value):
        raise _no_readings(name, contents, context)

    region = next((sheet.region for sheet in sheets if sheet.region), None)
    zone_in_files = _zone_in_files(sheets) or options.file_timezone or "UTC"
    timezone = context.timezone(region) or zone_in_files
    if not context.timezone(region) and not any(sheet.timezone for sheet in sheets):
        context.note(
            f"the times name no zone, so the local clock is that of {timezone}; "
            "--timezone sets the city's"
        )

    ids = readings.channels["station"]
    stations = _stations(contents, options, ids)
    roads = _roads(contents, options, ids)
    zones = list(dict.fromkeys([timezone, zone_in_files, "UTC"]))
    channels = readings.channels.assign(grid=grids_of(readings, zones, context))
    holidays = options.holidays or (region.holidays if region else None)
    layout, order = Layout.build(channels, timezone, holidays, stations, roads)
    channel = np.argsort(order)[readings.channel]
    time_s = start_times(layout, channel, readings.time_s, readings.marks_end)
    frames = frames_of(layout, channel, time_s, readings.value, context)
    suspects = find_suspects(layout, frames, context.note)

    if region:  # reports beside a publisher's readings follow that publisher's clock
        context.default_timezone = timezone
    reports = merged_reports(contents.reports, context)
    if contents.passed_over:
        names = some(contents.passed_over, 5)
        context.note(f"passed over {names}: no readings, reports, stations or roads")
    recording = StoredRecording(layout, frames, reports, context.dropped, context.notes, suspects)
    recording.declaration = declarations_text(context.declarations) if context.declarations else ""
    return recording


def _zone_in_files(sheets: list[SheetReadings]) -> str | None:
    """Return the zone that the times name, or one that keeps their clock as written."""
    named = next((sheet.timezone for sheet in sheets if sheet.timezone), None)
    offsets = [offset for sheet in sheets for offset in sheet.offsets]
    return named or (fitting_zone(offsets) if offsets else None)


def _stations(contents: DataContents, options: ReadOptions, ids: pd.Series) -> pd.DataFrame | None:
    """Join what `--stations`, the folder's lists and the readings say, in that order."""
    in_readings = [sheet.stations for sheet in contents.readings if sheet.stations is not None]
    tables = [*contents.stations, *in_readings]
    if options.stations:
        given = read_stations(options.stations, options)
        _check_shares_a_station("--stations", given["station"], ids)
        tables.insert(0, given)
    return merge_stations(tables) if tables else None


def _roads(contents: DataContents, options: ReadOptions, ids: pd.Series) -> pd.DataFrame | None:
    if not options.graph:
        return merge_roads(contents.roads) if contents.roads else None
    given = read_roads(options.graph)
    _check_shares_a_station("--graph", pd.concat([given["upstream"], given["downstream"]]), ids)
    return given


def _check_shares_a_station(option: str, listed: pd.Series, ids: pd.Series) -> None:
    if not ids.isin(listed).any():
        example = f"has {listed.iloc[0]!r}" if len(listed) else "is empty"
        raise InputError(
            f"the file of {option} shares no station with the data: it {example}, "
            f"and the data has {ids.iloc[0]!r}; use the same ids in both"
        )
