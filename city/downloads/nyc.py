"""Fetches New York's 311 requests, through Socrata's paged API: a file for each day."""

from datetime import date, timedelta
from typing import BinaryIO

import pandas as pd

from thinsense.base.errors import InputError
from thinsense.city.downloads.transfer import Transfer, whole_table
from thinsense.city.output_tables import table_kind
from thinsense.city.readers import write_table

PORTAL = "https://data.cityofnewyork.us"
FIRST_DAY = date(2010, 1, 1)
PAGE_ROWS = 50_000

_DATASET_UNTIL_2019 = "76ig-c548"
_DATASET_SINCE_2020 = "erm2-nwe9"
_COLUMNS = ["unique_key", "created_date", "complaint_type", "descriptor", "latitude", "longitude"]
_REQUESTS = table_kind("a download of 311 requests", ",".join(_COLUMNS))


def fetch(transfer: Transfer, start: date, end: date) -> None:
    """Fetch the requests of each day from `start` to `end` that the folder still needs."""
    first = max(start, FIRST_DAY)
    last = min(end, date.today())
    days = [first + timedelta(n) for n in range((last - first).days + 1)]
    if not days:
        raise InputError(
            f"311 requests run from {FIRST_DAY} to today; choose --start and --end between them"
        )
    for n, day in enumerate(days):
        if transfer.needs(name := f"{day}.parquet", day, _REQUESTS):
            transfer.on_progress("Downloading 311 requests", n / len(days))
            write_table(_day(transfer, day), transfer.folder / name)


def _day(transfer: Transfer, day: date) -> pd.DataFrame:
    dataset = _DATASET_SINCE_2020 if day.year >= 2020 else _DATASET_UNTIL_2019
    url = f"{PORTAL}/resource/{dataset}.csv"
    next_day = day + timedelta(1)
    query: dict[str, str | int] = {
        "$select": ",".join(_COLUMNS),
        "$where": f"created_date >= '{day}T00:00:00' AND created_date < '{next_day}T00:00:00'",
        "$order": "created_date,unique_key",
        "$limit": PAGE_ROWS,
    }
    pages: list[pd.DataFrame] = []
    # Only an empty page is the end: a server may give fewer rows than were asked for.
    while not pages or len(pages[-1]):
        offset = sum(map(len, pages))
        pages.append(transfer.parsed(url, {**query, "$offset": offset}, _page))
        if len(pages) > 1 and pages[-1].equals(pages[-2]):
            raise InputError(
                f"{url} gives the same page for every offset; export the requests by hand"
            )
    return pd.concat(pages).drop_duplicates("unique_key")


def _page(file: BinaryIO) -> pd.DataFrame:
    sheet = whole_table(file)
    cells = {name: sheet.columns[sheet.header.index(name)].to_pylist() for name in _COLUMNS}
    return pd.DataFrame(cells, dtype="str")
