"""The choice of one monitor, where several measure one quantity at one station."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.given_columns import find_column
from thinsense.city.readers.sheet import Sheet


def number_order(cell: str) -> tuple[int, str]:
    """Sort whole numbers by their size, so that 9 comes before 10."""
    return len(cell), cell


def with_one_monitor(
    sheet: Sheet,
    context: ReadContext,
    reading_columns: Sequence[str],
    preferences: Mapping[str, Callable[[str], Any]],
    choice: str,
) -> Sheet:
    """Return the sheet with only the preferred rows of each reading, and note the `choice`.

    Rows that agree in `reading_columns` give one reading. `preferences` has a sort key for the
    cells of each column that decides between them, the weightiest first. Absent columns are
    skipped. The user's `--duplicates` replaces the choice, and a column in their `--flag` or
    `--station-column` tells readings apart.
    """
    options = context.options
    if options.duplicates or not sheet.rows:
        return sheet
    named_by_user = [*options.flag, *(options.station_column or "").split(",")]
    names = [*reading_columns, *map(str.strip, named_by_user)]
    columns = {n for name in names if (n := find_column(sheet, name)) is not None}
    positions = pd.DataFrame({column: sheet.factorize(column)[0] for column in columns})
    reading = positions.groupby(list(columns), sort=False).ngroup().to_numpy()
    if reading.max() + 1 == sheet.rows:
        return sheet

    is_kept = np.ones(sheet.rows, bool)
    for name, sort_key in preferences.items():
        if (column := find_column(sheet, name)) is not None:
            position, cells = sheet.factorize(column)
            cell_ranks = pd.Series([sort_key(cell) for cell in cells]).rank(method="dense")
            rank = np.where(is_kept, cell_ranks.to_numpy()[position], np.inf)
            is_kept &= rank == pd.Series(rank).groupby(reading).transform("min").to_numpy()
    if not is_kept.all():
        context.note(f"where a station has several readings of a quantity at one time, {choice}")
        context.drop("another row is preferred", ~is_kept)
    return sheet.where(is_kept)
