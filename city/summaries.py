"""Tables that sum up a recording: its quantities, and its longest gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from thinsense.base.durations import format_duration
from thinsense.city.layout import Layout
from thinsense.city.recording import Frame, Recording
from thinsense.city.times import to_datetimes


class _Extent(NamedTuple):
    """The readings of one quantity in one frame."""

    quantity: str
    unit: str
    period: str
    stations: int
    first_s: int
    last_s: int
    readings: int
    slots: int
    """How many readings there would be from the first to the last, with no gaps."""
    least: np.floating
    greatest: np.floating


def describe(recording: Recording) -> pd.DataFrame:
    """Return a row for each quantity of a recording.

    Its columns are `quantity`, `unit`, `period`, `stations`, `first`, `last`, `readings`,
    `missing`, `min` and `max`. `missing` is the share of empty slots between the first and last.
    """
    layout = recording.layout
    frames = recording.window(recording.start_s, recording.end_s)
    extents = [extent for frame in frames for extent in _extents(layout, frame)]
    by_quantity = pd.DataFrame(extents, columns=_Extent._fields).groupby("quantity", sort=False)
    readings = by_quantity["readings"].sum()
    columns = {
        "unit": by_quantity["unit"].first(),
        "period": by_quantity["period"].agg(lambda periods: ", ".join(periods.unique())),
        "stations": by_quantity["stations"].sum(),
        "first": to_datetimes(by_quantity["first_s"].min().to_numpy(), layout.timezone),
        "last": to_datetimes(by_quantity["last_s"].max().to_numpy(), layout.timezone),
        "readings": readings,
        "missing": 1 - readings / by_quantity["slots"].sum(),
        "min": by_quantity["least"].min(),
        "max": by_quantity["greatest"].max(),
    }
    return pd.DataFrame(columns).reset_index()


def _extents(layout: Layout, frame: Frame) -> Iterator[_Extent]:
    group = layout.groups[frame.group]
    by_quantity = layout.channels.iloc[group.channels].groupby(["quantity", "unit"], sort=False)
    for (name, unit), columns in by_quantity.indices.items():
        values = frame.values[:, columns]
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        rows = np.flatnonzero(counts)
        if len(rows):
            first_s, last_s = group.grid.starts(frame.slots.start + rows[[0, -1]])
            yield _Extent(
                quantity=name,
                unit=unit,
                period=format_duration(group.grid.period_s),
                stations=len(columns),
                first_s=first_s,
                last_s=last_s,
                readings=counts.sum(),
                slots=(rows[-1] - rows[0] + 1) * len(columns),
                least=np.nanmin(values),
                greatest=np.nanmax(values),
            )


def longest_gaps(recording: Recording) -> pd.DataFrame:
    """Return each channel's longest gap, the longest first.

    A gap lies between the first and the last reading of all channels that share its period.
    """
    frames = recording.window(recording.start_s, recording.end_s)
    gaps = pd.concat(_frame_gaps(recording.layout, frame) for frame in frames)
    gaps = gaps[gaps["readings"] > 0]
    longest_first = np.argsort((gaps["start"] - gaps["end"]).to_numpy(), kind="stable")
    return gaps.iloc[longest_first].reset_index(drop=True)


def _frame_gaps(layout: Layout, frame: Frame) -> pd.DataFrame:
    group = layout.groups[frame.group]
    present = ~np.isnan(frame.values)
    first_row, last_row = np.flatnonzero(present.any(axis=1))[[0, -1]]
    start_row, end_row = np.zeros((2, group.size), np.int64)
    for n, column in enumerate(present.T):
        rows = np.concatenate([[first_row - 1], np.flatnonzero(column), [last_row + 1]])
        longest = np.diff(rows).argmax()
        start_row[n] = rows[longest] + 1
        end_row[n] = rows[longest + 1]
    return layout.channels.iloc[group.channels][["station", "quantity"]].assign(
        start=to_datetimes(group.grid.starts(frame.slots.start + start_row), layout.timezone),
        end=to_datetimes(group.grid.starts(frame.slots.start + end_row), layout.timezone),
        readings=end_row - start_row,
    )
