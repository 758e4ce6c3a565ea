"""Cost against error as a joint model expects it, with no trial on any data."""

from functools import cached_property

import numpy as np
from pydantic import BaseModel

from thinsense.base.arrays import Bools, Ints
from thinsense.models.estimation.model import Model
from thinsense.planning.costs import Costs
from thinsense.planning.selection import ChannelRanker

_SHARES = np.array([0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, *np.arange(2, 11) / 10])
"""The budgets of the frontier's points. They are closest where the error falls fastest."""


class FrontierPoint(BaseModel):
    """One plan on the frontier."""

    share: float
    """Its cost, as a share of the baseline's."""
    overall_error: float
    """The relative error that the model expects. No trial has measured it."""
    stations: int
    """How many stations it keeps."""


class ExpectedFrontier:
    """Plans of growing cost, each of which adds the stations that tell most for their cost.

    The first call of either method ranks every station, which takes a while in a large city.
    """

    def __init__(self, model: Model, costs: Costs, baseline_cost: float) -> None:
        """Take a joint model. `baseline_cost` is that of every node on and reporting every slot."""
        self._ranker = ChannelRanker(model, costs)
        self._costs = costs
        self._baseline_cost = baseline_cost
        self._layout = model.layout
        self._nothing = np.zeros(len(model.layout.channels), bool)

    def points(self) -> list[FrontierPoint]:
        """Return the frontier, from no sensors to all that still work."""
        budgets = _SHARES * self._baseline_cost
        choices = self._ranker.affordable(self._nothing, self._ranked_stations, budgets)
        return [self._point(kept) for kept in [self._nothing, *choices]]

    def kept_for(self, share: float) -> Bools:
        """Return the channels of the best stations that this share of the baseline's cost buys."""
        budgets = np.array([share * self._baseline_cost])
        choices = self._ranker.affordable(self._nothing, self._ranked_stations, budgets)
        return choices[0] if choices else self._nothing.copy()

    @cached_property
    def _ranked_stations(self) -> list[Ints]:
        """The channels of each station, best for its cost first."""
        return list(self._ranker.picks(self._nothing, self._ranker.weights(~self._nothing)))

    def _point(self, kept: Bools) -> FrontierPoint:
        return FrontierPoint(
            share=self._costs.total(kept) / self._baseline_cost,
            overall_error=self._ranker.expected_relative_error(kept),
            stations=len(np.unique(self._layout.station_of[kept])),
        )
