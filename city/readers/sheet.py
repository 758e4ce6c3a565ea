"""A sheet: one table of cells under its header, whatever kind of file it came from."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from thinsense.base.arrays import Bools, Ints
from thinsense.base.errors import InputError
from thinsense.city.readers.names import ROLES, key, words

MAX_ROWS = 200_000_000

Factorized = tuple[Ints, list[str]]
"""Each row's position among a column's distinct texts, and those texts."""

DATE_LIKE = re.compile(
    r"""(?ix) \s* (?:[a-z]{3,9},?\ )?                        # perhaps a weekday, and then
    (?: \d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.])              # 2023-03-13 or 13/03/23
      | \d{4}年\d\d?月\d\d?日                                # 2023年3月13日
      | \d{8}T\d{4}                                          # 20230313T0800
      | \d{1,4}\.?[-/\ ][a-zä]{3,9}\.?[-/,\ ]+\d{1,4}        # 13 Mar 2023
      | [a-z]{3,9}\.?\ \d{1,2},?\ \d{4} )                    # March 13, 2023
    """
)
"""Matches a cell that starts with a date."""

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SAMPLE_CELLS = 200


@dataclass(eq=False)
class Sheet:
    """One table of a file. Its header is known at once, and its cells are loaded on first use.

    A column is given by its position in `header`. It is found by its key, which is its name
    without case, accents, punctuation and a bracketed ending: `Station ID` is `stationid`.
    """

    name: str
    """How messages refer to it."""
    header: list[str]
    load: Callable[[], Sequence[pa.ChunkedArray]]
    separator: str = ""
    """What separates the cells, if the file is text."""
    first_and_last: Callable[[], list[list[str]]] = list
    """Returns the first and the last row of a text file, without loading the rest."""
    span_s: tuple[int, int] | None = None
    """The first and the last time, where the file states them."""
    above: Sequence[Sequence[str]] = ()
    """The rows of cells above the header, such as a title."""
    text: str = ""
    """All of a text file, for a publisher whose files hold several tables."""
    pages: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    """The rows of each page of the sheet's workbook, by its title."""

    @cached_property
    def columns(self) -> Sequence[pa.ChunkedArray]:
        """The cells under each name of the header: text, unless the file has types."""
        columns = self.load()
        check_rows(self.name, len(columns[0]))
        return columns

    @cached_property
    def keys(self) -> list[str]:
        """The key of each column."""
        return [key(name) for name in self.header]

    @cached_property
    def spellings(self) -> dict[str, list[int]]:
        """The columns of each name, without its case and punctuation but with its ending."""
        columns: dict[str, list[int]] = {}
        for n, name in enumerate(self.header):
            columns.setdefault("".join(words(name)), []).append(n)
        return columns

    @property
    def rows(self) -> int:
        """The number of rows below the header."""
        return len(self.columns[0])

    def has(self, *keys: str) -> bool:
        """Say whether the header has every one of these keys."""
        return set(keys) <= set(self.keys)

    def find(self, *keys: str) -> int | None:
        """Return the column of the first of these keys that the header has, or None."""
        return next((self.keys.index(name) for name in keys if name in self.keys), None)

    def column(self, *keys: str) -> int:
        """Return the column of the first of these keys that the header has, or raise InputError."""
        found = self.find(*keys)
        if found is None:
            raise self.error(
                f"has no column {keys[0]!r}; add it, or save the file as it was published"
            )
        return found

    def find_role(self, role: str) -> int | None:
        """Return the column that has one of the usual names of a role, such as `station`."""
        return self.find(*ROLES[role])

    def factorize(self, column: int) -> Factorized:
        """Return each cell's position among the column's distinct texts, and those texts.

        The texts are trimmed, and an empty cell is "".
        """
        cells = self.columns[column]
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        coded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
        texts = pc.fill_null(coded.dictionary.cast(pa.large_string()), "").to_pylist()
        distinct: dict[str, int] = {}
        positions = [distinct.setdefault(self._clean(text), len(distinct)) for text in texts]
        return np.array(positions, np.int64)[coded.indices.to_numpy()], list(distinct)

    def texts(self, column: int) -> np.ndarray:
        """Return a column's cells as an array of trimmed texts."""
        positions, texts = self.factorize(column)
        return np.asarray(np.array(texts, object)[positions])

    def stacked(self, columns: Sequence[int]) -> pa.ChunkedArray:
        """Return the cells of several columns as text, one column after another."""
        texts = (self.columns[n].cast(pa.string()) for n in columns)
        return pa.chunked_array([chunk for text in texts for chunk in text.chunks], pa.string())

    def sample(self, column: int) -> list[str]:
        """Return some of a column's filled cells, from all along it."""
        cells = self.columns[column]
        rows = np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLE_CELLS)).astype(np.int64)
        chosen = cells.take(rows).to_pylist()
        texts = (self._clean(str(cell)) for cell in chosen if cell is not None)
        return [text for text in texts if text]

    def where(self, rows: Bools) -> "Sheet":
        """Return the sheet with only these rows."""
        return replace(self, load=lambda: [cells.filter(rows) for cells in self.columns])

    def with_header(self, header: list[str]) -> "Sheet":
        """Return the sheet of a file that has no header, with its first rows as data again.

        Fields that spaces separate are split here, since only their number shows that they are.
        """
        first_rows = [*(row for row in self.above if len(row) == len(self.header)), self.header]
        columns = [
            pa.chunked_array([[row[n] for row in first_rows], *cells.cast(pa.string()).chunks])
            for n, cells in enumerate(self.columns)
        ]
        if len(columns) == 1 < len(header):
            fields = columns[0].to_pandas().str.split(expand=True).fillna("")
            columns = [pa.chunked_array([list(cells)]) for _, cells in fields.items()]
        if len(columns) < len(header):
            raise self.error(f"has {len(columns)} columns, but --columns names {len(header)}")
        return Sheet(self.name, header, lambda: columns[: len(header)], self.separator)

    def error(self, problem: str) -> InputError:
        """Return an error whose message is the sheet's name and then `problem`."""
        return InputError(f"{self.name} {problem}")

    def _clean(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text).replace("\0", "").strip()
        return unescape_formula(text) if self.separator else text


def combinations(first: Factorized, *others: Factorized) -> tuple[Ints, list[tuple[str, ...]]]:
    """Return each row's position among the distinct combinations of some columns, and those."""
    position = first[0]
    combined: list[tuple[str, ...]] = [(text,) for text in first[1]]
    for own_position, texts in others:
        position, pairs = pd.factorize(position * len(texts) + own_position)
        halves = (divmod(pair, len(texts)) for pair in pairs.tolist())
        combined = [(*combined[earlier], texts[own]) for earlier, own in halves]
    return position, combined


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running a text such as `=1+1`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def check_rows(name: str, rows: int) -> None:
    """Raise InputError if a table has more rows than may be read."""
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows; split it into several files")
