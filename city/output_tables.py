"""The tables that commands write, and how to tell each from a user's own."""

import gzip
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from thinsense.base.outputs import Kind, check_file
from thinsense.city.table_writer import check_table_name

# Far longer than any header of ours. A large file that has no line ends is not read whole.
_LINE_BYTES = 1 << 16
_FIRST_CELL_IS_OUR_TIME = re.compile(rb'"?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d')


def table_kind(name: str, header: str) -> Kind:
    """Return the kind of those tables from `write_table` whose header matches a pattern."""
    return Kind(name, lambda path: re.fullmatch(header, _written_header(path)) is not None)


def check_table(
    path: Path | str, kind: Kind, inputs: Iterable[Path] = (), force: bool = False
) -> None:
    """Raise InputError unless `write_table` may write a table of this kind at `path`."""
    check_table_name(Path(path))
    check_file(Path(path).expanduser(), kind, inputs, force)


def _written_header(path: Path) -> str:
    """Return a table's names, joined by commas, or "" unless `write_table` may have written it.

    Users' own tables often have the standard columns, so the compression and the form of the times
    count too.
    """
    try:
        if path.suffix.lower() == ".parquet":
            with path.open("rb") as raw, pq.ParquetFile(raw) as table:
                groups = table.metadata.num_row_groups
                is_ours = not groups or table.metadata.row_group(0).column(0).compression == "ZSTD"
                return ",".join(table.schema_arrow.names) if is_ours else ""
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            header = file.readline(_LINE_BYTES)
            row = file.readline(_LINE_BYTES)
    except (EOFError, zlib.error, pa.ArrowException):
        return ""
    is_ours = not header.startswith(b"time,") or not row or _FIRST_CELL_IS_OUR_TIME.match(row)
    return header.decode().removesuffix("\n") if is_ours else ""


CONVERTED = table_kind(
    "a table from `data convert`", "time,(station,quantity,value|text,latitude,longitude)"
)
FILLED = table_kind(
    "a table from `fill`",
    "time,station,quantity,value,source,low,high(,reading)?(,mean)?(,chance_over)?",
)
FORECASTS = table_kind(
    "a table from `congestion predict`",
    "time,horizon_min,area,level,p_low,p_moderate,p_high,p_severe",
)
