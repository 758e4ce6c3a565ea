"""A plan for a budget, from a trained model alone."""

from typing import Literal

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools
from thinsense.base.settings import Settings
from thinsense.models.estimation.model import Model
from thinsense.planning.costs import Costs, parse_budget
from thinsense.planning.selection import ChannelRanker


class Budget(Settings):
    """A plan that is made as the run starts, from the joint model of its history."""

    budget: str
    """A share of the cost with every node on, such as `25%`, or an amount, such as `2MB`."""
    cost: Literal["bytes", "energy", "readings", "nodes"] = "bytes"
    """What the budget counts: link bytes, joules or readings in a day, or nodes."""
    each_kind: bool = False
    """Whether each kind of node has that budget to itself."""


def kept_within(budget: Budget, model: Model, costs: Costs, baseline: Costs) -> Bools:
    """Return the channels of the stations that a budget is best spent on.

    `costs` are those of the nodes as they are designed, and `baseline` those of nodes that report
    every slot. A share is of the latter.
    """
    layout = model.layout
    ranker = ChannelRanker(model, costs)
    kept = np.zeros(len(layout.channels), bool)
    everything = np.ones(len(layout.channels), bool)
    weight = ranker.weights(everything)
    kind_of = pd.factorize(layout.stations["kind"])[0][layout.station_of]
    pools = [kind_of == kind for kind in np.unique(kind_of)] if budget.each_kind else [everything]
    for pool in pools:
        allowance = parse_budget(budget.budget, budget.cost, baseline.total(pool))
        kept = ranker.within(costs.total(kept) + allowance, kept, weight, pool)
    return kept
