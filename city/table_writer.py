"""Writes a table as CSV or Parquet."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from thinsense.base.errors import InputError
from thinsense.base.files import replacing

_FORMULA = r"^('*\s*[=+\-@])"
_NEEDS_QUOTES = r'[,"\r\n]'


def check_table_name(path: Path) -> None:
    """Raise InputError unless the name says which format to write."""
    if not path.name.lower().endswith((".csv", ".csv.gz", ".parquet")):
        raise InputError(
            f"cannot tell the format of {path}; end its name in .csv, .csv.gz or .parquet"
        )


def write_table(table: pd.DataFrame, path: Path | str) -> None:
    """Write a table as `.csv`, `.csv.gz` or `.parquet`, as the ending of `path` says.

    The file appears whole or not at all.
    """
    path = Path(path).expanduser()
    check_table_name(path)
    # Arrow is given the open file, since it takes no name that the locale cannot decode.
    with replacing(path) as partial, partial.open("wb") as file:
        suffix = path.suffix.lower()
        if suffix == ".parquet":
            columns = pa.Table.from_pandas(table, preserve_index=False)
            pq.write_table(columns, file, compression="zstd")
        else:
            with pa.output_stream(file, "gzip" if suffix == ".gz" else None) as stream:
                _write_csv(table, stream)


def _write_csv(table: pd.DataFrame, stream: pa.NativeFile) -> None:
    # Arrow quotes every name and every text, or none, so the header is written apart.
    header = io.StringIO()
    names = _escape_formulas(table.columns).to_pylist()
    csv.writer(header, lineterminator="\n").writerow(names)
    stream.write(header.getvalue().encode())

    columns = [_cells(column) for _, column in table.items()]
    texts = [column.dictionary for column in columns if pa.types.is_dictionary(column.type)]
    needs_quotes = any(
        pc.any(pc.match_substring_regex(one, _NEEDS_QUOTES)).as_py() for one in texts
    )
    quoting_style = "needed" if needs_quotes else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting_style)
    pyarrow.csv.write_csv(pa.table(columns, [str(n) for n in range(len(columns))]), stream, options)


def _cells(column: pd.Series) -> pa.Array:
    """Return a column for Arrow. Times and texts repeat, so each is formatted only once."""
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True)
    position, distinct = pd.factorize(column)
    if isinstance(distinct, pd.DatetimeIndex):
        texts = pa.array([time.isoformat() for time in distinct], pa.string())
    else:
        texts = _escape_formulas(distinct)
    indices = pa.array(position.astype(np.int32), mask=position < 0)
    return pa.DictionaryArray.from_arrays(indices, texts)


def _escape_formulas(texts: pd.Index) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run. The readers take it off again."""
    cells = pa.array([str(text) for text in texts], pa.string())
    return pc.replace_substring_regex(cells, _FORMULA, r"'\1")
