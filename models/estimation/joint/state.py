"""All that the joint model remembers from one window to the next."""

from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np

from thinsense.base.arrays import Floats
from thinsense.base.records import StoredAs, flatten, unflatten
from thinsense.models.estimation.alignment import TimedRows
from thinsense.models.estimation.joint.drift import Drift
from thinsense.models.estimation.joint.faults import FaultState
from thinsense.models.estimation.joint.filters import Motion
from thinsense.models.estimation.joint.levels import LevelState
from thinsense.models.estimation.joint.memory import NEVER_SEEN_S, ErrorAverages

_MOST_SPREADS = 200
"""No mean of limited readings comes near this."""
_ANY_FINITE = float(np.finfo(np.float32).max)


@dataclass
class GroupState:
    """What is remembered of one group's channels. Every array ends in tile and place."""

    errors: Annotated[ErrorAverages, StoredAs("")]
    faults: Annotated[FaultState, StoredAs("")]
    motion: Floats = field(default_factory=lambda: np.zeros(0))
    """The rows of `Motion`. A state of format 1 has none until it is repaired."""
    drift: Floats = field(default_factory=lambda: np.zeros(0))
    """The rows of `Drift`, likewise."""
    correlation: Floats | None = None
    """What the exact filter also remembers, if the group has that one."""

    @classmethod
    def empty(cls, shape: tuple[int, ...], period_s: int) -> Self:
        """Return the state of channels that have no past. `shape` is tiles by places."""
        errors, faults = ErrorAverages.empty(shape, period_s), FaultState.empty(shape)
        return cls(errors, faults, Motion.empty(shape), Drift.empty(shape))

    def skip(self, gap_s: int) -> None:
        """Let time pass in which no slot was seen."""
        self.errors.age_s += gap_s
        self.faults.skip(gap_s)
        Motion(*self.motion).skip(gap_s)
        Drift(*self.drift).skip(gap_s)

    def repeated(self, copies: int) -> Self:
        """Return a state with this many copies of each tile."""
        arrays = {name: array.repeat(copies, -2) for name, array in flatten(self).items()}
        return unflatten(type(self), arrays)

    def repair(self) -> None:
        """Make each place that remembers an impossible value start afresh.

        Earlier versions let error codes in, and their checkpoints and models hold the traces.
        """
        errors, faults = self.errors, self.faults
        if not self.motion.size:
            self.motion = Motion.empty(faults.flags.shape)
            self.drift = Drift.empty(faults.flags.shape)
        limits = [
            (errors.trends, _MOST_SPREADS),
            (errors.means, _MOST_SPREADS**2),  # some rows are of products
            (errors.by_hour, _MOST_SPREADS**2),
            (errors.by_week_hour, _MOST_SPREADS),
            (faults.statistics, _ANY_FINITE),  # some rows of these three are not standardised
            (self.motion, _ANY_FINITE),
            (self.drift, _ANY_FINITE),
        ]
        if self.correlation is not None:
            limits.append((self.correlation, _ANY_FINITE))
        corrupt = np.abs(faults.bias) > _MOST_SPREADS
        for array, limit in limits:
            possible = np.abs(array) <= limit
            corrupt |= ~possible.reshape(-1, *corrupt.shape).all(0)
        for array, _ in limits:
            array[..., corrupt] = 0
        faults.flags[corrupt] = 0
        errors.age_s[corrupt] = NEVER_SEEN_S


@dataclass
class JointState:
    """The state of a running joint model. Each dictionary gains a group with its first slot."""

    cold_start: Annotated[bool, StoredAs("forgetful")] = False
    """Whether groups start with no past, and not with the state at the end of training."""
    groups: Annotated[dict[int, GroupState], StoredAs("memory")] = field(default_factory=dict)
    city: dict[int, TimedRows] = field(default_factory=dict)
    """The latest anomalies, which wait for the slots of other grids."""
    levels: dict[int, LevelState] = field(default_factory=dict)
    until_s: dict[int, int] = field(default_factory=dict)
    """When each group's latest slot ended."""
