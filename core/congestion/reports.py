"""Reports with their embeddings, as arrays in order of time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from thinsense.city.arrays import Floats, Ints
from thinsense.city.layout import Layout
from thinsense.core.congestion.text import Encoder


@dataclass(frozen=True)
class Embedded:
    time_s: Ints
    place: Floats
    """Latitude and longitude."""
    position_m: Floats
    """NaN for a report with no place."""
    text: Ints
    """Each report's row of `texts` and of `embeddings`."""
    texts: list[str]
    embeddings: Floats

    @classmethod
    def of(cls, reports: pd.DataFrame, layout: Layout, encoder: Encoder) -> Self:
        text, distinct = pd.factorize(reports["text"])
        place = np.column_stack([reports["latitude"], reports["longitude"]])
        return cls(
            reports["time_s"].to_numpy(),
            place,
            layout.project_m(*place.T),
            text,
            distinct.tolist(),
            encoder.embed(distinct.tolist()),
        )

    @classmethod
    def none(cls, size: int) -> Self:
        empty = np.zeros(0, np.int64)
        return cls(empty, np.zeros((0, 2)), np.zeros((0, 2)), empty, [], np.zeros((0, size), np.float32))

    def between(self, earliest_s: Ints, latest_s: Ints) -> tuple[Ints, Ints]:
        """For each span, the first report in it and the first after it."""
        return self.time_s.searchsorted(earliest_s, "left"), self.time_s.searchsorted(latest_s, "right")
