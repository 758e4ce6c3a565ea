"""Sheets from delimited text, such as CSV. Arrow's parser splits every row."""

import io
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from thinsense.base.errors import InputError
from thinsense.city.readers.headers import HEAD_ROWS, find_header
from thinsense.city.readers.names import is_known
from thinsense.city.readers.sheet import Sheet, check_rows

_SEPARATORS = ";\t,|"
"""Where two fit equally well, the earlier one is taken."""
_HEAD_CHARACTERS = 1 << 22
_BLOCK_BYTES = 1 << 24
"""Arrow parses this much at a time, and no row may be longer."""
_MOST_BLOCK_BYTES = 2**31 - 1
_NAMES_SEARCHED = 12
"""Known column names are looked for in this many of the first rows and columns."""
_LAST_ROW = "\1"
"""A cell that no table has. It ends the text, so that an open quote shows by swallowing it."""
_QUOTED_ROW = re.compile(rf"[\r\n][^\r\n]*\d[{_SEPARATORS}]\S")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def text_sheet(name: str, content: bytes) -> Sheet:
    """Return the sheet in a text file. Only its first rows are parsed until its cells are used."""
    if len(content) < 4:  # at most a byte order mark
        return Sheet(name, [], list)
    check_rows(name, content.count(b"\n") - HEAD_ROWS)
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    lines = list(itertools.islice(io.StringIO(text[:_HEAD_CHARACTERS], newline=""), HEAD_ROWS))
    separator, rows = _split_head(lines)
    header, first_row, above = find_header(rows)
    if not any(map(is_known, header)):
        _check_no_rows_are_quoted(name, rows[:first_row])
    lines_above = sum(1 + _line_breaks(row) for row in rows[:first_row])
    body = _Body(name, text[sum(map(len, lines[:lines_above])) :], separator, lines_above)
    load = partial(body.columns, len(header))
    return Sheet(name, header, load, separator, body.first_and_last, above=above, text=text)


def _check_no_rows_are_quoted(name: str, head: list[list[str]]) -> None:
    """Refuse a title or a header in which a stray quote makes one cell of the rows below."""
    for number, row in enumerate(head, 1):
        if any(map(_QUOTED_ROW.search, row)):
            raise _open_quote(name, number)


def _open_quote(name: str, row_number: int) -> InputError:
    return InputError(
        f"{name} has a quote in row {row_number} that is never closed; close or remove it"
    )


def _split_head(lines: list[str]) -> tuple[str, list[list[str]]]:
    """Return the separator that fits a file's first lines best, and their cells."""
    head = "".join(lines)
    separators = [separator for separator in _SEPARATORS if separator in head]
    rows_by_separator = {separator: _rows(head, separator) for separator in separators}
    fitness = {
        separator: _fitness(rows_by_separator.get(separator, []), separator, len(lines))
        for separator in _SEPARATORS
    }
    best = max(_SEPARATORS, key=fitness.__getitem__)
    return best, rows_by_separator.get(best) or _rows(head, best)


def _fitness(rows: list[list[str]], separator: str, line_count: int) -> tuple[int, bool, int]:
    """Rank a separator: by the known names that it uncovers, and then by rows of one width."""
    split_rows = [row for row in rows if len(row) > 1]
    if not split_rows:
        return 0, False, 0
    ((_, even_rows),) = Counter(map(len, split_rows)).most_common(1)
    corner = [row[:_NAMES_SEARCHED] for row in split_rows[:_NAMES_SEARCHED]]
    splits_most = 2 * len(split_rows) >= line_count
    known_names = max(sum(map(is_known, row)) for row in corner) if splits_most else 0
    # Decimal commas also give even rows, so any other separator that does so comes first.
    is_plainly_even = separator != "," and 2 * even_rows > line_count
    return known_names, is_plainly_even, even_rows


@dataclass(frozen=True)
class _Body:
    """The text below a file's header."""

    name: str
    text: str
    separator: str
    lines_above: int

    def first_and_last(self) -> list[list[str]]:
        """Return the cells of the first line and of the last one that hold anything."""
        text = self.text.strip("\r\n")
        first_end = _LINE_BREAK.search(text)
        first = text[: first_end.start()] if first_end else text
        last_start = text.rfind(first_end[0]) + len(first_end[0]) if first_end else 0
        return _rows(f"{first}\n{text[last_start:]}", self.separator) if text else []

    def columns(self, width: int) -> list[pa.ChunkedArray]:
        """Return the cells as `width` columns. Short rows are padded, and comments left out."""
        last_row = _LAST_ROW + self.separator * (width - 1)
        content = f"{_unindent_quotes(self.text, self.separator)}\n{last_row}".encode()
        try:
            table = _parse(content, self.separator, width)
        except pa.ArrowInvalid:  # numbering the uneven rows costs a slower, second pass
            table = self._even_out(content, width)
        self._check_quotes(table[0][-1].as_py(), table[width - 1][-1].as_py())
        return list(table.slice(0, len(table) - 1).columns)

    def _even_out(self, content: bytes, width: int) -> pa.Table:
        """Return the table of a text in which some rows have another width than the header."""
        table, uneven = _parse_uneven(content, self.separator, width)
        row_count = len(table) + len(uneven)
        if row_count - 1 in uneven:
            cells = uneven[row_count - 1].cells
            self._check_quotes(cells[0], cells[-1])
        kept = {n: row for n, row in uneven.items() if not row.cells[0].startswith("#")}
        for row in kept.values():
            if any(cell.strip() for cell in row.cells[width:]):
                above, *_ = _unindent_quotes(self.text, self.separator).partition(row.text)
                line = self.lines_above + _line_breaks([above]) + 1
                raise too_many_cells(self.name, len(row.cells), line, width)
        padded = padded_columns([row.cells for row in kept.values()], width)
        joined = pa.concat_tables([table, pa.table(padded, table.column_names)])
        even_numbers = np.delete(np.arange(row_count), list(uneven))
        return joined.take(np.argsort(np.concatenate([even_numbers, list(kept)])))

    def _check_quotes(self, first_cell: str, last_cell: str) -> None:
        """Raise InputError unless these cells of the last parsed row are those of `_LAST_ROW`."""
        if first_cell != _LAST_ROW:
            last_line = self.lines_above + _line_breaks([self.text + "\n"]) + 1
            raise _open_quote(self.name, last_line - _line_breaks([last_cell]))


@dataclass(frozen=True)
class _UnevenRow:
    text: str
    cells: list[str]


def _parse(content: bytes, separator: str, width: int, **on_rows: Any) -> pa.Table:
    """Parse rows of one width into columns of text. `on_rows` are further options for Arrow."""
    names = [str(n) for n in range(width)]
    # Arrow numbers uneven rows only in one thread, and an open quote can be as long as the text.
    is_serial = "invalid_row_handler" in on_rows
    block_bytes = min(len(content) + 1, _MOST_BLOCK_BYTES) if is_serial else _BLOCK_BYTES
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            column_names=names, block_size=block_bytes, use_threads=not is_serial
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=b'"' in content, **on_rows
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _parse_uneven(
    content: bytes, separator: str, width: int, keep_empty_lines: bool = False
) -> tuple[pa.Table, dict[int, _UnevenRow]]:
    """Return the rows of this width as a table, and the others by their number, from 0."""
    texts_by_width: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        texts_by_width[row.actual_columns][row.number - 1] = row.text
        return "skip"

    table = _parse(
        content,
        separator,
        width,
        invalid_row_handler=set_aside,
        ignore_empty_lines=not keep_empty_lines,
    )
    uneven = {}
    for other_width, texts in texts_by_width.items():
        alike = _parse("\n".join(texts.values()).encode(), separator, other_width)
        for (number, text), cells in zip(texts.items(), _cells(alike), strict=True):
            uneven[number] = _UnevenRow(text, cells)
    return table, dict(sorted(uneven.items()))


def _rows(text: str, separator: str) -> list[list[str]]:
    """Return the cells of each row of a short text, whatever the rows' widths."""
    if not text:
        return []
    content = _unindent_quotes(text, separator).encode()
    single, others = _parse_uneven(content, separator, 1, keep_empty_lines=True)
    rows = _cells(single)
    for number, row in others.items():
        rows.insert(number, row.cells)
    return rows


def _cells(table: pa.Table) -> list[list[str]]:
    columns = (column.to_pylist() for column in table.columns)
    return [list(row) for row in zip(*columns, strict=True)]


def _unindent_quotes(text: str, separator: str) -> str:
    """Remove the spaces in `1, "a, b"`, since Arrow sees a quote only at the start of a cell."""
    cell_start = rf"(?<![^{re.escape(separator)}\r\n])"
    # Each test is much faster than the next, and most files stop at the first or the second.
    if not ('"' in text and ' "' in text and re.search(cell_start + ' +"', text)):
        return text
    return re.sub(cell_start + r' *+("[^"]*+(?:""[^"]*+)*+")', r"\1", text)


def _line_breaks(texts: Iterable[str]) -> int:
    return sum(len(_LINE_BREAK.findall(text)) for text in texts)


def padded_columns(rows: Sequence[list[str]], width: int) -> list[pa.ChunkedArray]:
    """Return rows of cells as `width` columns of text, with "" where a row is short."""
    columns = ([row[n] if n < len(row) else "" for row in rows] for n in range(width))
    return [pa.chunked_array([cells], pa.string()) for cells in columns]


def too_many_cells(name: str, cells: int, row_number: int, width: int) -> InputError:
    """Return the error for a row that has filled cells beyond its header's last column."""
    return InputError(
        f"{name} has {cells} cells in row {row_number} but {width} in its header; "
        "quote the cells that hold the separator, or name every column"
    )
