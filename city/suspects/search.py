"""Finds, names and leaves out suspect readings: those of stuck sensors, and error codes.

They stay in what `read` gives, so that `fill` and `convert` lose nothing. Training and scores go
without them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.errors import InputError
from thinsense.base.notes import some
from thinsense.city.layout import Layout
from thinsense.city.quantities import quantity
from thinsense.city.recording import Frame, StoredRecording, SuspectReadings
from thinsense.city.suspects.error_codes import error_code_readings
from thinsense.city.suspects.stuck import LEAST_TICKS, rows_in_a_tick, stuck_readings
from thinsense.city.times import format_date

_STUCK = "dead or stuck sensor"
_ERROR_CODE = "error code"
_HEADINGS = {
    _STUCK: "dead or stuck, so left out of training and scores",
    _ERROR_CODE: "error codes, so left out of training and scores",
}


def find_suspects(
    layout: Layout, frames: Sequence[Frame], note: Callable[[str], None]
) -> list[SuspectReadings]:
    """Return the suspect readings of each channel, and name those channels to `note`."""
    suspects: list[SuspectReadings] = []
    constant: list[int] = []
    for frame, group in zip(frames, layout.groups, strict=True):
        period_s = group.grid.period_s
        by_quantity = layout.channels.iloc[group.channels].groupby("quantity", sort=False)
        for name, columns in by_quantity.indices.items():
            known = quantity(name)
            channels = columns + group.channels.start
            values = np.asfortranarray(frame.values[:, columns])
            if np.isinf(known.high):
                suspects += _take(_ERROR_CODE, error_code_readings(values), values, channels)
            suspects += _take(_STUCK, stuck_readings(values, known, period_s), values, channels)
            if name != "precipitation":
                constant += channels[_is_constant(values, period_s)].tolist()

    suspects.sort(key=lambda suspect: -len(suspect.rows))
    for cause, heading in _HEADINGS.items():
        if named := [_summary(layout, frames, one) for one in suspects if one.cause == cause]:
            note(f"{heading}: {some(named)}")
    if constant:
        named = list(map(layout.channel_name, constant))
        note(f"these never change, and are kept because that may be true: {some(named)}")
    return suspects


def _take(cause: str, found: Bools, values: Floats, channels: Ints) -> Iterator[SuspectReadings]:
    """Move the found readings out of `values`, so that later checks do not see them."""
    for column in np.flatnonzero(found.any(0)).tolist():
        rows = np.flatnonzero(found[:, column])
        values[rows, column] = np.nan
        yield SuspectReadings(int(channels[column]), cause, rows)


def _is_constant(values: Floats, period_s: int) -> Bools:
    has_enough = (~np.isnan(values)).sum(0) >= LEAST_TICKS * rows_in_a_tick(period_s)
    return np.asarray(has_enough & (np.fmin.reduce(values) == np.fmax.reduce(values)))


def _summary(layout: Layout, frames: Sequence[Frame], suspect: SuspectReadings) -> str:
    """Return a few words for a message, such as `no2 at ash (always 0)`."""
    frame = frames[layout.group_of[suspect.channel]]
    group = layout.groups[frame.group]
    column = frame.values[:, suspect.channel - group.channels.start]
    name = layout.channel_name(suspect.channel)
    values = column[suspect.rows]
    are_equal = (values == values[0]).all()
    if are_equal and len(values) == np.count_nonzero(~np.isnan(column)):
        return f"{name} (always {values[0]:g})"
    first_day = format_date(group.grid.start(frame.slots[suspect.rows[0]]), layout.timezone)
    others = "" if are_equal else " and others"
    return f"{name} ({len(values):,} × {values[0]:g}{others}, from {first_day})"


def without_suspects(recording: StoredRecording) -> StoredRecording:
    """Return a recording as training sees it: without dead or stuck sensors and error codes.

    A channel that has no other reading is left out whole. If none remains, it raises InputError.
    """
    if not recording.suspects:
        return recording
    layout = recording.layout
    dropped = Counter(recording.dropped)
    values = [frame.values.copy() for frame in recording.frames]
    for channel, cause, rows in recording.suspects:
        n = layout.group_of[channel]
        values[n][rows, channel - layout.groups[n].channels.start] = np.nan
        dropped[cause] += len(rows)
    has_readings = np.concatenate([~np.isnan(part).all(0) for part in values])
    if not has_readings.any():
        example = _summary(layout, recording.frames, recording.suspects[0])
        raise InputError(
            f"every sensor is dead or stuck, such as {example}; give data from working ones"
        )

    smaller, origin = layout.subset(has_readings)
    frames = []
    for n, group in enumerate(smaller.groups):
        old_n = layout.grids.index(group.grid)
        columns = origin[group.channels] - layout.groups[old_n].channels.start
        frames.append(Frame(n, recording.frames[old_n].slots, values[old_n][:, columns]))
    return StoredRecording(smaller, frames, recording.all_reports, dropped, recording.notes)
