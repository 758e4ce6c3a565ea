"""The options that say how to read a user's files."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from thinsense.base.errors import InputError
from thinsense.cli.options import gathered, option, parse_pairs, split_list

if TYPE_CHECKING:
    from thinsense.city.readers import ReadOptions


def _option(metavar: str, text: str) -> Any:
    return option(metavar, text, rich_help_panel="Reading data", show_default=False)


_TIMEZONE = _option("ZONE", "The city's clock, such as Europe/Madrid.")
_FILE_TIMEZONE = _option("ZONE", "The zone of times that name none. By default, the city's.")
_TIME_MARKS = _option("start|end", "Which end of its interval a reading's time is.")
_COLUMNS = _option("A,B,...", "The names of the columns of a file that has no header.")
_TIME_COLUMN = _option("COLUMN[,COLUMN]", "The column of times, or a date and a time.")
_STATION_COLUMN = _option("COLUMN,...", "The column of stations. Several are joined.")
_QUANTITY_COLUMN = _option("COLUMN", "The column that names each row's quantity.")
_VALUE_COLUMN = _option("COLUMN,...", "The column of readings, or several.")
_FLAG = _option("COLUMN=GOOD,...", "Keep only the rows that have one of these cells.")
_RENAME = _option("COLUMN=QUANTITY", "What a column, or a quantity's name, stands for.")
_IGNORE = _option("COLUMN", "A column to leave out.")
_HOLIDAYS = _option("REGION", "Whose public holidays count, such as ES-MD.")
_STATIONS = _option("FILE", "A table of stations with their coordinates.")
_GRAPH = _option("FILE", "A table of roads: from, to and distance.")
_UNIT = _option("QUANTITY=UNIT", "The unit that a quantity is written in.")
_MISSING = _option("VALUE", "A value that stands for no reading.")
_TIME_FORMAT = _option("FORMAT", "How times are written, such as '%d/%m/%Y %H:%M'.")
_DECIMAL = _option(".|,", "The decimal mark, where the numbers do not show it.")
_DUPLICATES = _option("first|last|mean", "Which of two clashing readings counts.")
_PUBLISHER = _option(
    "NAME|FILE", "Whose layout the files have. An installed one is recognised without this."
)


@dataclass(frozen=True)
class DataOptions:
    """The options of every command that reads data."""

    timezone: Annotated[str | None, _TIMEZONE] = None
    holidays: Annotated[str | None, _HOLIDAYS] = None
    stations: Annotated[Path | None, _STATIONS] = None
    graph: Annotated[Path | None, _GRAPH] = None
    unit: Annotated[list[str] | None, _UNIT] = None
    missing: Annotated[list[str] | None, _MISSING] = None
    time_format: Annotated[str | None, _TIME_FORMAT] = None
    decimal: Annotated[str | None, _DECIMAL] = None
    duplicates: Annotated[str | None, _DUPLICATES] = None
    publisher: Annotated[str | None, _PUBLISHER] = None
    file_timezone: Annotated[str | None, _FILE_TIMEZONE] = None
    time_marks: Annotated[str | None, _TIME_MARKS] = None
    columns: Annotated[str | None, _COLUMNS] = None
    time_column: Annotated[str | None, _TIME_COLUMN] = None
    station_column: Annotated[str | None, _STATION_COLUMN] = None
    quantity_column: Annotated[str | None, _QUANTITY_COLUMN] = None
    value_column: Annotated[str | None, _VALUE_COLUMN] = None
    flag: Annotated[list[str] | None, _FLAG] = None
    rename: Annotated[list[str] | None, _RENAME] = None
    ignore: Annotated[list[str] | None, _IGNORE] = None

    def given(self) -> dict[str, Any]:
        """Return the options that were given, under the names that `ReadOptions` has for them."""
        values = dict(vars(self))
        values["units"] = parse_pairs(values.pop("unit"), "--unit")
        values["missing"] = tuple(self.missing or ())
        values["columns"] = split_list(self.columns) if self.columns else ()
        flags = _assigned(self.flag, "--flag")
        values["flag"] = gathered((column, split_list(good)) for column, good in flags)
        values["rename"] = dict(_assigned(self.rename, "--rename"))
        return {key: value for key, value in values.items() if value}

    def read_options(self) -> "ReadOptions":
        """Return these options as the library takes them."""
        from thinsense.city.readers import ReadOptions

        return ReadOptions(**self.given())


def _assigned(items: list[str] | None, name: str) -> list[tuple[str, str]]:
    """Read options that each hold one `COLUMN=TEXT`. A column's name may have commas."""
    pairs = [item.rpartition("=") for item in items or []]
    if not all(column.strip() for column, _, _ in pairs):
        raise InputError(f"{name} takes COLUMN=VALUE, not {' '.join(items or [])!r}")
    return [(column.strip(), text.strip()) for column, _, text in pairs]
