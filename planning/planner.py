"""Makes a plan from a recording and its costs: trains a model, chooses, and measures the choice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats
from thinsense.base.errors import InputError
from thinsense.base.notes import note
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.base.seeds import stream
from thinsense.city.quantities import POLLUTANTS
from thinsense.city.recording import Recording
from thinsense.city.selector import select
from thinsense.city.times import format_time
from thinsense.models.congestion.model import detectors
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.trials import Span, held_out_start_s
from thinsense.planning.audits import audit_stations
from thinsense.planning.costs import UNITS, Costs, parse_budget
from thinsense.planning.error_bounds import BoundSearch
from thinsense.planning.evaluation import PlanEvaluator
from thinsense.planning.plan_file import Plan
from thinsense.planning.request import PlanRequest
from thinsense.planning.result import THIS_PLAN, Planning
from thinsense.planning.selection import ChannelRanker

_ALTERNATIVE_SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75])
"""The budgets at which a planned and a random choice are measured beside the plan."""
_INFERABLE_BELOW = 0.95
"""A quantity counts as inferable if its MAE is at most this share of the calendar's. Assumed."""


@dataclass(frozen=True)
class _Choice:
    label: str
    kept: Bools


class Planner:
    """Makes the plan for one request."""

    def __init__(
        self, recording: Recording, costs: Costs, baseline_cost: float, request: PlanRequest
    ) -> None:
        """Check the request against the city, so that a mistake is found before any training.

        `baseline_cost` is that of every node on and reporting every slot.
        """
        layout = recording.layout
        self._recording = recording
        self._layout = layout
        self._costs = costs
        self._baseline_cost = baseline_cost
        self._request = request
        self._unit = UNITS[request.cost]
        self._targets = request.targets_in(layout)
        self._required = np.zeros(len(layout.channels), bool)
        if request.require:
            self._required = select(layout, request.require, request.seed)
        self._budget = np.inf
        if request.budget is not None:
            self._budget = parse_budget(request.budget, request.cost, baseline_cost)
        if costs.total(self._required) > self._budget:
            raise InputError(
                f"what must stay costs {self._share(self._required):.1%} by itself; "
                "raise --budget above that"
            )

    def plan(self, span: Span, on_progress: ProgressCallback = no_progress) -> Planning:
        """Choose from the earlier part of a span, and measure the choice on the rest."""
        request, recording = self._request, self._recording
        after_s, until_s = span
        held_out_s = held_out_start_s(recording, after_s, until_s)
        model = Model.fit(
            recording, after_s, held_out_s, "joint", request.seed, on_progress, live_only=True
        )
        ranker = ChannelRanker(model, self._costs, request.by == "station", request.spare)

        on_progress("Choosing", 0)
        if request.max_error:
            # Where to stop is itself a choice, so it gets half of the held-out data.
            measured_s = (held_out_s + until_s) // 2
            validation = PlanEvaluator(model, recording, (held_out_s, measured_s), ranker)
            kept = self._choose_for_bounds(ranker, validation)
        else:
            measured_s = held_out_s
            kept = self._choose_for_budget(ranker)

        evaluator = PlanEvaluator(model, recording, (measured_s, until_s), ranker)
        choices = [_Choice(THIS_PLAN, kept), *self._alternatives(ranker)]
        frontier = self._frontier(choices, evaluator, (after_s, held_out_s), on_progress)
        errors = self._error_table(kept, evaluator)
        self._note_broken_bounds(errors)
        measured_from = format_time(measured_s, self._layout.timezone)
        audit = audit_stations(
            self._layout, kept, ranker.presence, request.audit_share, request.seed
        )
        plan = Plan.of(self._layout, kept, self._about(kept, errors, measured_from), audit)
        return Planning(
            plan=plan,
            cost=self._costs.total(kept),
            share=self._share(kept),
            unit=self._unit,
            errors=errors,
            frontier=frontier,
            measured_from=measured_from,
            synthetic=recording.synthetic,
            stations=self._layout.stations.assign(kept=self._layout.station_ids.isin(plan.keep)),
        )

    def _share(self, kept: Bools) -> float:
        return self._costs.total(kept) / self._baseline_cost

    def _channels_of(self, quantities: list[str]) -> Bools:
        return np.asarray(self._layout.channels["quantity"].isin(quantities))

    def _weight(self, ranker: ChannelRanker) -> Floats:
        return ranker.weights(self._channels_of(self._targets))

    def _choose_for_bounds(self, ranker: ChannelRanker, evaluator: PlanEvaluator) -> Bools:
        errors_of = evaluator.errors_after_a_loss if self._request.spare else evaluator.errors
        search = BoundSearch(self._request.max_error, self._layout, ranker, errors_of)
        return search.cheapest(self._required)

    def _choose_for_budget(self, ranker: ChannelRanker) -> Bools:
        kept = ranker.within(self._budget, self._required, self._weight(ranker))
        if not kept.any():
            cheapest = ranker.prices(kept).min()
            raise InputError(
                f"the budget of {self._budget:,.0f} {self._unit} pays for no {self._request.by}; "
                f"raise --budget to at least {cheapest:,.0f}, "
                f"which is {cheapest / self._baseline_cost:.2%}"
            )
        return kept

    def _alternatives(self, ranker: ChannelRanker) -> list[_Choice]:
        """Return a planned and a random choice at several costs, and the DMF paper's deployment."""
        required = self._required
        budgets = _ALTERNATIVE_SHARES * self._baseline_cost
        orders = {
            "planned": ranker.picks(required, self._weight(ranker), budgets[-1]),
            "random": ranker.random_picks(required, stream(self._request.seed, "random plan")),
        }
        choices = [
            _Choice(label, kept)
            for label, picks in orders.items()
            for kept in ranker.affordable(required, picks, budgets)
        ]
        pollutants = self._channels_of(list(POLLUTANTS))
        if pollutants.any() and not pollutants.all():
            choices.append(_Choice("pollutants only", pollutants))
        return choices

    def _frontier(
        self,
        choices: list[_Choice],
        evaluator: PlanEvaluator,
        history: Span,
        on_progress: ProgressCallback,
    ) -> pd.DataFrame:
        """Return the table that `Planning.frontier` describes."""
        rows = []
        for number, choice in enumerate(choices):
            on_progress("Measuring the frontier", number / len(choices))
            rows.append(
                {
                    "choice": choice.label,
                    "cost": self._costs.total(choice.kept),
                    "share": self._share(choice.kept),
                    "stations": len(np.unique(self._layout.station_of[choice.kept])),
                    "relative_error": evaluator.relative_error(choice.kept),
                }
            )
        frontier = pd.DataFrame(rows)
        masks = [choice.kept for choice in choices]
        if len(self._targets) < len(self._layout.quantities):
            frontier["target_error"] = [evaluator.relative_error(m, self._targets) for m in masks]
        if detectors(self._layout).any() and "speed" in self._targets:
            scores = evaluator.congestion_scores(masks, history, self._request.seed, on_progress)
            frontier = frontier.join(scores)
        return frontier

    def _error_table(self, kept: Bools, evaluator: PlanEvaluator) -> pd.DataFrame:
        """Return the table that `Planning.errors` describes."""
        quantities = self._layout.channels.assign(kept=kept).groupby("quantity", sort=False)
        table = quantities.agg(
            unit=("unit", "first"), kept=("kept", "sum"), channels=("kept", "size")
        )
        table = table.join(evaluator.errors(kept)[["mae", "calendar_mae"]].astype(float))
        if self._request.spare:
            table["mae_after_a_loss"] = evaluator.errors_after_a_loss(kept)["mae"].astype(float)
        # Written with ~, so that a quantity which is kept whole, and has no MAE, is inferable.
        table["inferable"] = ~(table["mae"] > _INFERABLE_BELOW * table["calendar_mae"])
        return table.assign(target=table.index.isin(self._targets))

    def _note_broken_bounds(self, errors: pd.DataFrame) -> None:
        mae = errors["mae_after_a_loss" if self._request.spare else "mae"]
        for name, bound in self._request.max_error.items():
            if mae[name] > bound:
                note(
                    f"{name} met its bound when chosen, "
                    f"but on the later data its error is {mae[name]:.3g}, over {bound:g}"
                )

    def _about(self, kept: Bools, errors: pd.DataFrame, measured_from: str) -> dict[str, object]:
        """Return what the plan's file tells its reader about it."""
        cost = self._costs.total(kept)
        return {
            "cost": f"{cost:,.0f} {self._unit}, {self._share(kept):.1%} of every node on",
            "data": "synthetic" if self._recording.synthetic else "real",
            "measured_from": measured_from,
            "mae": {name: float(f"{mae:.3g}") for name, mae in errors["mae"].dropna().items()},
        }
