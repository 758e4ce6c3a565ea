"""Reads and joins lists of stations."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from thinsense.base.errors import InputError
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.files import sheets
from thinsense.city.readers.geojson import geojson_sheet
from thinsense.city.readers.options import ReadOptions
from thinsense.city.readers.publisher import Content
from thinsense.city.readers.publisher_lookup import PublisherLookup, RecognisedSheet
from thinsense.city.readers.station_columns import stations_of


def read_stations(path: Path | str, options: ReadOptions | None = None) -> pd.DataFrame:
    """Return the stations that a table or a GeoJSON file lists.

    The result has `station`, and any of `name`, `type`, `kind`, `latitude`, `longitude` and
    `district`. Of the `options`, only the publisher counts.
    """
    if Path(path).suffix.lower() in (".geojson", ".json"):
        return merge_stations([stations_of(geojson_sheet(Path(path)))])
    context = ReadContext(options or ReadOptions())
    publishers = PublisherLookup(context.options)
    tables = []
    for sheet in sheets(path, []):
        recognised = publishers.recognise(sheet)
        if recognised and recognised.match.content is Content.STATIONS:
            tables.append(published_stations(recognised, context))
        elif (table := stations_of(sheet)) is not None:
            tables.append(table)
    if not tables:
        raise InputError(
            f"{path} is not a list of stations; "
            "give a table with station and any of latitude, longitude, district and kind"
        )
    return merge_stations(tables)


def merge_stations(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join lists of stations. For each station and column, the first list with a value gives it."""
    return pd.concat(tables).groupby("station", sort=False, as_index=False).first()


def published_stations(recognised: RecognisedSheet, context: ReadContext) -> pd.DataFrame:
    """Return the stations of a publisher's list, checked like those of a user's own."""
    sheet = recognised.sheet_of(recognised.table(context))
    table = stations_of(sheet)
    if table is None:
        raise sheet.error("lists no stations; it must give station, latitude, longitude")
    return table
