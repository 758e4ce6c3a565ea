"""Publishers as data: a layout is declared in the terms of the options for reading a table."""

from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from thinsense.base.documents import read_yaml, to_yaml, validated
from thinsense.base.notes import some
from thinsense.base.parts import Part
from thinsense.base.settings import Duration, Format1
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.given_columns import find_column, lacks_header, with_given_columns
from thinsense.city.readers.options import ReadOptions, TableOptions
from thinsense.city.readers.publisher import Content, Match, Region
from thinsense.city.readers.ranges import without_missing_codes
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.sheet_readings import SheetReadings
from thinsense.city.readers.station_columns import station_details
from thinsense.city.readers.tables import table_readings


class Declaration(TableOptions):
    """One layout of a publisher's files. The user's own options count before its own."""

    header: tuple[str, ...] = Field(min_length=1)
    """A file has this layout if it has all these columns. One with no header is given `columns`."""
    source: str = ""
    """The documentation that the layout was checked against."""
    content: Literal["readings", "stations", "nothing"] = "readings"
    """What such a file holds. One that holds `nothing` is passed over."""
    period: Duration | None = None
    """The length of every reading's interval, if the layout fixes it."""
    other_columns: Literal["ignore", "read"] = "ignore"
    """Whether columns that no key names are read as those of any table are."""
    other_quantities: Literal["ignore", "read"] = "read"
    """Whether the cells of `quantity_column` that `rename` does not name are quantities too."""

    def recognise(self, sheet: Sheet) -> Match | None:
        """Return what the sheet holds if it has this layout's header."""
        if self.columns and lacks_header(sheet):
            sheet = replace(sheet, header=list(self.columns))
        if any(find_column(sheet, name) is None for name in self.header):
            return None
        return Match(Content(self.content), self._region)

    def read(self, sheet: Sheet, context: ReadContext) -> pd.DataFrame | SheetReadings:
        """Return the readings, or the stations, of a sheet that has this layout."""
        if self not in context.declarations:
            context.declarations.append(self)
        context = replace(context, options=self._under(context.options))
        if unchecked := [name for name in self.flag if find_column(sheet, name) is None]:
            context.note(f"no reading is checked by the flag {some(unchecked)}, which a file lacks")
        sheet, given = with_given_columns(sheet, context, self.other_columns == "ignore")
        if self.content == "stations":
            return station_details(sheet, *given.station)
        if self.other_quantities == "ignore" and given.quantity:
            position, cells = sheet.factorize(given.quantity[0])
            is_named = np.array([cell in context.options.rename for cell in cells], bool)
            if others := sorted(set(cells) - set(context.options.rename)):
                context.note(f"left out, since no --rename makes them quantities: {some(others)}")
            sheet = sheet.where(is_named[position])
        readings = table_readings(sheet, given, context, self._region)
        return replace(without_missing_codes(readings, context), period_s=self.period)

    @property
    def _region(self) -> Region | None:
        return Region(self.timezone, self.holidays) if self.timezone else None

    def _under(self, given: ReadOptions) -> ReadOptions:
        """Return the user's options, with the declared ones wherever the user gave none."""
        merged: dict[str, Any] = {}
        for name in {field.name for field in fields(given)} & self.model_fields_set:
            declared, own = getattr(self, name), getattr(given, name)
            if isinstance(declared, dict):
                merged[name] = declared | dict(own)
            elif name in ("missing", "ignore"):
                merged[name] = (*declared, *own)
            elif name not in ("timezone", "holidays"):  # those are the region's
                merged[name] = own or declared
        return replace(given, **merged)


class Declared(Part):
    """A publisher whose layouts are declared, in a YAML file or in a scenario."""

    format: Format1 = 1
    """The version of the declaration's format."""
    layouts: tuple[Declaration, ...]
    """The first whose header fits a file is used."""

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file of declarations. The publisher is named after the file."""
        return validated(cls, {**read_yaml(path), "type": path.name}, str(path))

    def recognise(self, sheet: Sheet) -> Match | None:
        """Return what the sheet holds if it has one of the layouts."""
        return next(filter(None, (layout.recognise(sheet) for layout in self.layouts)), None)

    def read(self, sheet: Sheet, context: ReadContext) -> pd.DataFrame | SheetReadings:
        """Read the sheet by the first layout that fits it."""
        return next(one for one in self.layouts if one.recognise(sheet)).read(sheet, context)


class DeclaredInFile(Part):
    """The base of an installed publisher whose layouts are in the YAML file `declaration`."""

    declaration: ClassVar[Path]

    def recognise(self, sheet: Sheet) -> Match | None:
        """Return what the sheet holds if it has one of the layouts."""
        return _loaded(self.declaration).recognise(sheet)

    def read(self, sheet: Sheet, context: ReadContext) -> pd.DataFrame | SheetReadings:
        """Read the sheet by the first layout that fits it."""
        return _loaded(self.declaration).read(sheet, context)


@cache
def _loaded(path: Path) -> Declared:
    return Declared.load(path)


def declarations_text(layouts: list[Declaration]) -> str:
    """Return the text of a file that declares these layouts, for `--publisher`."""
    documents = [layout.model_dump(mode="json", exclude_defaults=True) for layout in layouts]
    header_first = [{"header": document["header"], **document} for document in documents]
    return to_yaml({"format": 1, "layouts": header_first})
