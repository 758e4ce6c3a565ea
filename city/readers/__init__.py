"""Reads publishers' files and users' own tables into recordings and reports. See docs/data.md.

A read goes through these modules in order: `files` gives a sheet for each table, `contents`
hands each sheet to a publisher or to `tables`, `screening` converts units and drops impossible
values, and `frames` lays the readings on their grids. `recordings.read` joins the steps.
"""

from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.files import files_read
from thinsense.city.readers.inspection import Inspection, convert, inspect
from thinsense.city.readers.options import ReadOptions
from thinsense.city.readers.publisher import (
    PUBLISHERS,
    Content,
    Edition,
    Match,
    Publisher,
    Region,
)
from thinsense.city.readers.recordings import read
from thinsense.city.readers.reports import Reports, read_reports
from thinsense.city.readers.roads import read_roads
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.sheet_readings import SheetChannel, SheetReadings
from thinsense.city.readers.stations import read_stations
from thinsense.city.summaries import describe
from thinsense.city.suspects.search import without_suspects
from thinsense.city.table_writer import write_table

__all__ = [
    "PUBLISHERS",
    "Content",
    "Edition",
    "Inspection",
    "Match",
    "Publisher",
    "ReadContext",
    "ReadOptions",
    "Region",
    "Reports",
    "Sheet",
    "SheetChannel",
    "SheetReadings",
    "convert",
    "describe",
    "files_read",
    "inspect",
    "read",
    "read_reports",
    "read_roads",
    "read_stations",
    "without_suspects",
    "write_table",
]
