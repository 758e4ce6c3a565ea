"""All that the joint model learns, as it is stored."""

from dataclasses import dataclass
from typing import Annotated

from thinsense.base.arrays import Floats
from thinsense.base.records import StoredAs
from thinsense.models.estimation.joint.corrector import Corrector
from thinsense.models.estimation.joint.dynamics import Dynamics
from thinsense.models.estimation.joint.levels import LevelState
from thinsense.models.estimation.joint.state import GroupState
from thinsense.models.estimation.joint.tiles import Tiles
from thinsense.models.estimation.scales import Scale


@dataclass(frozen=True)
class GroupWeights:
    """What is learnt of one group's channels."""

    scale: Scale
    covariance: Floats
    """By part of the day, tile, place and place."""
    presence: Floats
    """By channel: about the share of recent history in which it had readings."""
    until_s: int
    """When the group's last slot of training ended."""
    final_state: Annotated[GroupState, StoredAs("memory")]
    """The state at that time."""
    tiles: Annotated[Tiles, StoredAs("")]
    dynamics: Dynamics
    final_levels: LevelState | None = None
    """The city's levels at the end of training. A model of format 1 follows no levels or drift."""


@dataclass(frozen=True)
class JointWeights:
    """The weights of a joint model."""

    corrector: Corrector
    groups: Annotated[list[GroupWeights], StoredAs("joint")]
    smoother: Corrector | None = None
    """The network that joins the estimates from before and after.

    A model for live use alone has none, nor has one of format 1.
    """
