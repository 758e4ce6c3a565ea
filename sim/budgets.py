"""Plans for a city that is running or about to, from its trained model alone."""

import threading

import numpy as np
import pandas as pd

from thinsense.broker.messages import FrontierPoint
from thinsense.city.arrays import Bools, Ints
from thinsense.core.dmf.selection import Costs, Selector
from thinsense.core.model_folder import Watcher, unwatched
from thinsense.edge.fleet import Fleet
from thinsense.sim.costs import baseline_cost, baseline_costs, costs_of, parse_budget
from thinsense.sim.scenario import Budget
from thinsense.sim.stage import Stage
from thinsense.sim.training import joint_model

_FRONTIER_SHARES = np.array([0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, *np.arange(2, 11) / 10])


class Budgets:
    def __init__(self, stage: Stage, fleet: Fleet) -> None:
        self._stage, self._fleet = stage, fleet
        self._every = np.ones(len(stage.layout.channels), bool)
        self._lock = threading.Lock()
        self._ranked: tuple[Costs, Selector, list[Ints]] | None = None

    def at_start(self, keep: Budget, watch: Watcher = unwatched) -> Bools:
        layout, costs = self._stage.layout, costs_of(self._fleet, keep.cost, {})
        selector, kept = Selector(joint_model(self._stage, watch), costs), ~self._every
        baseline = baseline_costs(self._fleet, keep.cost, {})
        part_of = pd.factorize(layout.stations["kind"])[0][layout.station_of] * keep.each_kind
        for part in (part_of == n for n in range(part_of.max() + 1)):
            budget = costs.total(kept) + parse_budget(keep.budget, keep.cost, baseline.total(part))
            kept = selector.within(budget, kept, selector.weights(self._every), part)
        return kept

    def _ranking(self) -> tuple[Costs, Selector, list[Ints]]:
        """Every station, best for its bytes first. A large city takes a while, so any thread may ask."""
        with self._lock:
            if not self._ranked:
                costs = costs_of(self._fleet, "bytes", {})
                selector = Selector(joint_model(self._stage), costs)
                self._ranked = costs, selector, list(selector.picks(~self._every, selector.weights(self._every)))
            return self._ranked

    def for_share(self, share: float) -> Bools:
        """The point of the frontier that this share of the link bytes pays for."""
        if share >= 1:
            return self._every
        _, selector, picks = self._ranking()
        budget = share * baseline_cost(self._fleet, "bytes", {})
        return next(iter(selector.stops(~self._every, picks, np.array([budget]))), ~self._every)

    def frontier(self) -> list[FrontierPoint]:
        """Give plans of growing cost, each with the headline error that the model expects of it."""
        costs, selector, picks = self._ranking()
        everything, station_of = baseline_cost(self._fleet, "bytes", {}), self._stage.layout.station_of
        return [
            FrontierPoint(
                share=costs.total(kept) / everything,
                overall_error=selector.expected_relative_error(kept),
                stations=len(np.unique(station_of[kept])),
            )
            for kept in [~self._every, *selector.stops(~self._every, picks, _FRONTIER_SHARES * everything * (1 + 1e-9))]
        ]
