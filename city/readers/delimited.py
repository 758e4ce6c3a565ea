"""Sheets from delimited text and from rows of cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from thinsense.city.errors import InputError
from thinsense.city.readers.names import is_known
from thinsense.city.readers.sheet import HEAD_ROWS, Sheet, find_header

_HEAD_CHARACTERS = 1 << 22


def text_sheet(name: str, content: bytes) -> Sheet:
    decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9)
    if not decoded:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    text = str(decoded.best())
    lines = list(itertools.islice(io.StringIO(text[:_HEAD_CHARACTERS], newline=""), HEAD_ROWS))
    separator = max(";\t,|", key=lambda mark: _fitness(lines, mark))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_read = [], [0]
    for row in reader:
        rows.append(row)
        lines_read.append(reader.line_num)
    header, start = find_header(rows)
    skipped = lines_read[start]
    body = text[sum(map(len, lines[:skipped])) :]

    def load() -> Sequence[pa.ChunkedArray]:
        names = [str(n) for n in range(len(header))]
        # Arrow is fast, but it takes only rows of one length and lets an open quote swallow the rest.
        if '"' not in body or (body.count('"') % 2 == 0 and f'{separator} "' not in body):
            try:
                columns: list[pa.ChunkedArray] = pyarrow.csv.read_csv(
                    pa.BufferReader(body.encode()),
                    pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
                    pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in body),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
                ).columns
                return columns
            except pa.ArrowInvalid:
                pass
        ragged = csv.reader(io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True)
        return _columns(name, len(header), _whole(name, ragged, skipped), skipped)

    last = body[-4096:].splitlines()[-1:]
    ends = [*rows[start : start + 1], *csv.reader(last, delimiter=separator)]
    return Sheet(name, header, load, separator, ends)


def row_sheet(name: str, rows: list[list[str]]) -> Sheet:
    header, start = find_header(rows[:HEAD_ROWS])
    return Sheet(name, header, lambda: _columns(name, len(header), rows[start:], start))


def _fitness(lines: list[str], separator: str) -> tuple[int, bool, int]:
    """How well a separator parts the lines: by the names that it uncovers, then by even rows."""
    rows = [row for row in csv.reader(lines, delimiter=separator) if len(row) > 1]
    if not rows:
        return 0, False, 0
    count = Counter(map(len, rows)).most_common(1)[0][1]
    names = max(sum(is_known(cell) for cell in row[:12]) for row in rows[:12])
    return names if 2 * len(rows) >= len(lines) else 0, separator != "," and 2 * count > len(lines), count


def _whole(name: str, rows: Iterable[list[str]], skipped: int) -> Iterable[list[str]]:
    for n, row in enumerate(rows, skipped + 1):
        if row and re.search(r"[\r\n]\Z", row[-1]) and len(row[-1].splitlines()) > 2:
            raise InputError(f"{name} has a quote in row {n} that is never closed; close or remove it")
        yield row


def _columns(name: str, width: int, rows: Iterable[list[str]], skipped: int) -> list[pa.ChunkedArray]:
    kept = []
    for n, row in enumerate(rows, skipped + 1):
        if not row or (row[0].startswith("#") and len(row) != width):
            continue
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{name} has {len(row)} cells in row {n} but {width} in its header; "
                "quote the cells that hold the separator, or name every column"
            )
        kept.append(row + [""] * (width - len(row)))
    return [pa.chunked_array([[row[n] for row in kept]], pa.string()) for n in range(width)]
