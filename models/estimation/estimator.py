"""Estimators as parts: what one is given, and what it returns. See docs/extending/estimators.md.

An estimator sees no angles, only their sines and cosines, and no implausible values. The calendar,
the bounds of each quantity, storage and checkpoints are handled for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from thinsense.base.array_files import Arrays
from thinsense.base.arrays import Bools, Floats
from thinsense.base.parts import Registry
from thinsense.base.progress import ProgressCallback
from thinsense.city.layout import Layout
from thinsense.models.estimation.baseline import Baseline
from thinsense.models.estimation.flags import Flags
from thinsense.models.estimation.timeline import History, Timeline

Z_90 = 1.645
"""A normal error lies within this many standard deviations nine times in ten."""
HELD_NOISE = 3**-0.5
"""The standard deviation of a held value's error, in deltas, if it is spread evenly within one."""

State = TypeVar("State")


@dataclass(frozen=True)
class Observed:
    """What is known of one group over the slots of a window, of which there may be none."""

    timeline: Timeline
    values: Floats
    """By slot and channel. Each NaN is a value to estimate."""
    calendar: Floats
    """By slot and channel: the typical value for that time."""
    spread: Floats
    """By channel: the root mean square distance from the calendar in training."""
    held: Bools
    """Which of the values are not readings, but the last ones of quiet send-on-delta sensors."""
    delta: Floats
    """By channel: how far a held value may be from the true one."""

    def residuals(self) -> Floats:
        """Return the values less their calendar, over their spread.

        A held value is left out if its delta is so wide that it says no more than the calendar.
        """
        residuals = (self.values - self.calendar) / self.spread
        residuals[self.held & (HELD_NOISE * self.delta > self.spread)] = np.nan
        return residuals


class Band(NamedTuple):
    """One group's estimates with their 90 % band, each by slot and channel.

    They are read only where a value is missing or flagged.
    """

    value: Floats
    low: Floats
    high: Floats
    flags: Flags | None = None
    """The readings to distrust, if the estimator looks for faulty sensors."""


class TrainedEstimator(ABC, Generic[State]):
    """An estimator with its weights. Only `estimate` has to be written.

    One object serves many imputers, so whatever it remembers of a window belongs in the state.
    """

    check_output: ClassVar[bool] = True
    """Whether each window's bands are checked. A well-tested estimator may save that time."""

    @abstractmethod
    def estimate(self, window: Sequence[Observed], state: State) -> list[Band]:
        """Return a band for each group, and update `state` in place.

        A slot's estimate must not depend on later slots, nor on where windows are cut.
        """

    def smooth(self, windows: Iterable[Sequence[Observed]], state: State) -> list[list[Band]]:
        """Return the bands of consecutive windows, for which later readings may be used too.

        `fill` calls this. An estimator that overrides it should also override `reads_ahead`.
        """
        return [self.estimate(window, state) for window in windows]

    @property
    def reads_ahead(self) -> bool:
        """Whether `smooth` uses later readings."""
        return False

    def new_state(self, cold_start: bool) -> State:
        """Return the state before the first window: a dataclass of arrays, or by default None.

        With `cold_start`, it holds nothing of how each sensor read at the end of training.
        """
        return cast(State, None)

    def repair(self, state: State) -> None:
        """Clear from a restored state whatever would spoil later estimates, such as NaN."""

    def prepare(self) -> None:
        """Do now what would otherwise hold up the first step of a live core."""


class Estimator(Protocol):
    """A way to estimate missing readings. Its fields are its settings."""

    @property
    def type(self) -> str:
        """The estimator's name, which a model stores."""

    def fit(
        self, history: History, baseline: Baseline, seed: int, on_progress: ProgressCallback
    ) -> object:
        """Learn from a history, and return the weights as a dataclass or dictionary of arrays."""

    def load(self, layout: Layout, baseline: Baseline, arrays: Arrays) -> TrainedEstimator[Any]:
        """Return the trained estimator, from the weights as `base.records.flatten` names them."""


EstimatorChoice = Estimator | str | Mapping[str, Any]
"""An estimator, its name, or a mapping of its `type` and its settings."""

DEFAULT_ESTIMATOR = "joint"
ESTIMATORS = Registry[Estimator]("estimator", "thinsense.estimators", Estimator, DEFAULT_ESTIMATOR)
