"""Finds the publisher of a sheet, and names any publisher that fails."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from thinsense.base.errors import InputError, one_line
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.declarations import Declared
from thinsense.city.readers.formats import frame_sheet
from thinsense.city.readers.options import ReadOptions, is_declaration_file
from thinsense.city.readers.publisher import PUBLISHERS, Content, Match, Publisher
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.sheet_readings import SheetReadings


@dataclass(frozen=True)
class RecognisedSheet:
    """A sheet, the publisher that recognised it, and what that publisher said about it."""

    sheet: Sheet
    publisher: Publisher
    match: Match

    def read(self, context: ReadContext) -> pd.DataFrame | SheetReadings:
        """Return what the publisher reads. Only a sheet of readings can give `SheetReadings`."""
        with self.naming_failures():
            content = self.publisher.read(self.sheet, context)
            is_arrays = isinstance(content, SheetReadings)
            if not (is_arrays and self.match.content is Content.READINGS):
                _check_type(content, pd.DataFrame)
        return content

    def table(self, context: ReadContext) -> pd.DataFrame:
        """Return what the publisher reads from a sheet of stations or reports."""
        content = self.read(context)
        assert isinstance(content, pd.DataFrame)
        return content

    def sheet_of(self, table: pd.DataFrame) -> Sheet:
        """Return a table that the publisher made as a sheet, whose messages name the publisher."""
        name = f"{self.sheet.name}, as the publisher {self.publisher.type} reads it,"
        with self.naming_failures():
            return frame_sheet(name, table)

    def naming_failures(self) -> AbstractContextManager[None]:
        """Turn a failure that is due to the publisher into an error that names it."""
        return _naming_failures(self.publisher, f"read {self.sheet.name}")


class PublisherLookup:
    """Offers sheets to the publisher that the user chose, and then to the installed ones."""

    def __init__(self, options: ReadOptions) -> None:
        self._chosen: Publisher | None = None
        if is_declaration_file(options.publisher):
            self._chosen = Declared.load(Path(str(options.publisher)).expanduser())
        elif options.publisher is not None:
            self._chosen = PUBLISHERS.create(options.publisher, from_user=True)
        self._is_chosen_used = False

    def recognise(self, sheet: Sheet) -> RecognisedSheet | None:
        """Return the sheet with its publisher, or None. Two that both recognise it are an error."""
        if self._chosen is not None and (recognised := _offer(sheet, self._chosen)):
            self._is_chosen_used = True
            return recognised
        found = [one for publisher in self._installed if (one := _offer(sheet, publisher))]
        if len(found) > 1:
            names = " and ".join(one.publisher.type for one in found)
            raise sheet.error(
                f"is recognised by the publishers {names}; choose one with --publisher"
            )
        return found[0] if found else None

    def check_chosen_was_used(self, data_name: str) -> None:
        """Raise InputError if the user chose a publisher, and it has recognised no sheet."""
        if self._chosen is not None and not self._is_chosen_used:
            raise InputError(
                f"the publisher {self._chosen.type} recognises no header in {data_name}; "
                "give its files as they were published, or leave out --publisher"
            )

    @cached_property
    def _installed(self) -> list[Publisher]:
        """The installed publishers, except those that cannot work until they are given settings."""
        publishers = []
        for name in PUBLISHERS.names():
            try:
                fields = PUBLISHERS.find(name).model_fields.values()
                if not any(field.is_required() for field in fields):
                    publishers.append(PUBLISHERS.create(name))
            except Exception as error:
                raise InputError(
                    f"the installed publisher {name} cannot be loaded ({one_line(error)}); "
                    "mend or uninstall its package"
                ) from error
        return publishers


def _offer(sheet: Sheet, publisher: Publisher) -> RecognisedSheet | None:
    with _naming_failures(publisher, f"look at {sheet.name}"):
        match = publisher.recognise(sheet)
        if match is None:
            return None
        _check_type(match, Match)
    return RecognisedSheet(sheet, publisher, match)


def _check_type(result: object, expected: type) -> None:
    if not isinstance(result, expected):
        raise TypeError(f"it returned {type(result).__name__}, not {expected.__name__}")


@contextmanager
def _naming_failures(publisher: Publisher, action: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the publisher {publisher.type} failed to {action} ({one_line(error)}); "
            "check the file, or mend the publisher"
        ) from error
