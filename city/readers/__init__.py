"""One reading path from publishers' files and users' own tables to recordings and reports."""

from thinsense.city.readers.files import files_read
from thinsense.city.readers.inspection import Inspection, convert, inspect
from thinsense.city.readers.options import ReadOptions
from thinsense.city.readers.places import read_roads, read_stations
from thinsense.city.readers.recordings import describe, read
from thinsense.city.readers.reports import Reports, read_reports
from thinsense.city.readers.suspects import without_suspects
from thinsense.city.readers.writer import write_table

__all__ = [
    "Inspection",
    "ReadOptions",
    "Reports",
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
