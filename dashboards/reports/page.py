"""A report: one HTML file of prose, tables and charts, which opens with no network.

All text is escaped, so a name from the data cannot become markup.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

from thinsense.base.files import write_text
from thinsense.base.outputs import Kind
from thinsense.city.output_tables import table_kind
from thinsense.city.readers import write_table
from thinsense.dashboards.reports.charts import Chart

_GENERATOR = '<meta name="generator" content="thinsense">'
_HEAD_BYTES = 4096  # enough for the tags up to the title, which may hold a folder's name


@dataclass(frozen=True)
class Table:
    """A table of the columns of `rows`, without its index."""

    rows: pd.DataFrame
    caption: str = ""
    csv: str | None = None
    """The name, without `.csv`, under which the table is also written beside the page."""
    digits: int | None = None
    """The decimals of its numbers. With None, they show three significant figures."""


@dataclass(frozen=True)
class Figure:
    """A chart under its caption."""

    chart: Chart
    caption: str = ""


@dataclass(frozen=True)
class Note:
    """Something that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Facts:
    """Headline figures as cards: what each is, and its value."""

    values: Mapping[str, str]


Block = str | Note | Facts | Table | Figure
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """A titled part of a page, which gets a link in the page's contents."""

    title: str
    blocks: Sequence[Block]


def page_kind(name: str, title: str) -> Kind:
    """Return the kind of the pages from `write_page` whose title matches the pattern `title`."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as page:
            head = page.read(_HEAD_BYTES).decode(errors="replace")
        return _GENERATOR in head and re.search(f"<title>({title})</title>", head) is not None

    return Kind(name, recognises)


PLAN_CHART = page_kind("the chart of a plan", "Which sensors to keep")
RUN_REPORT = page_kind("a page from `report`", r"Run .*|\d+ runs compared")
COMPARISON = page_kind("a page from `compare`", "Ways to send less")
SWEEP_FILES = {
    "report.html": page_kind("a sweep's report", "A sweep"),
    "table.csv": table_kind("a sweep's table", "(.*,)?replications(,.*)?"),
    "cells.csv": table_kind("a sweep's table of runs", "(.*,)?replication,(.*,)?problem(,.*)?"),
}


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    data: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """Write a page, and beside it a linked CSV of each table in `data` or with a `csv` name.

    This replaces what is there, so check each path first with `base.outputs`.
    """
    shown = [block for section in sections for block in section.blocks if isinstance(block, Table)]
    tables = {**{table.csv: table.rows for table in shown if table.csv}, **(data or {})}
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "cell": _cell,
        "numeric": _numeric,
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title=title, subtitle=subtitle, sections=sections, files=tables, plotly=get_plotlyjs()
    )
    write_text(path, page)
    for name, table in tables.items():
        write_table(table, path.with_name(f"{name}.csv"))


def _numeric(rows: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in rows.dtypes]


def _cell(value: Any, digits: int | None) -> str:
    """Return the text of a cell. A large number loses its decimals."""
    if pd.isna(value):
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    whole_from = 100 if digits is None else 10_000
    if isinstance(value, Integral) or abs(float(value)) >= whole_from:
        return f"{float(value):,.0f}"
    if digits is None:
        return f"{value:#.3g}".rstrip(".")
    return f"{value:,.{digits}f}"
