"""What every way of forecasting is given, and what it gives."""

from dataclasses import dataclass
from typing import Protocol

from thinsense.city.arrays import Floats
from thinsense.city.layout import Layout
from thinsense.core.congestion.reports import Embedded
from thinsense.core.dmf.timeline import History, Timeline
from thinsense.core.model_folder import Arrays, Watcher


@dataclass(frozen=True)
class Lesson:
    """What a method trains on."""

    history: History
    """Of the detectors alone."""
    city_speed: Floats
    thresholds: Floats
    """Of the city's levels."""
    mean_speed: Floats
    """Each detector's, which stands in until its first reading."""
    reports: Embedded
    seed: int


class Method(Protocol):
    horizons: tuple[int, ...]
    """In slots."""
    report_window_s: int

    def __init__(self, name: str, layout: Layout, arrays: Arrays) -> None: ...

    @classmethod
    def fit(cls, name: str, lesson: Lesson, watch: Watcher) -> Arrays: ...

    def forecast(self, state: Arrays, timeline: Timeline, speeds: Floats, reports: Embedded) -> Floats:
        """Probabilities by slot, horizon, area and level. `speeds` has no gaps."""
        ...
