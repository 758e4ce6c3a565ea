"""What the library's functions take as data."""

from pathlib import Path
from typing import TypeAlias

import pandas as pd

from thinsense.city.notes import note_reading
from thinsense.city.readers import ReadOptions, read
from thinsense.city.recording import Recording

Source: TypeAlias = str | Path | pd.DataFrame | Recording


def recording_of(data: Source, options: ReadOptions | None = None, default_timezone: str | None = None) -> Recording:
    if isinstance(data, Recording):
        return data
    recording = read(data, options or ReadOptions(), default_timezone=default_timezone)
    note_reading(recording.notes, recording.dropped)
    return recording
