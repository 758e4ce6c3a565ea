"""Scores a model on short gaps, outages and closures, each beside the strongest simple rival."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.progress import ProgressCallback
from thinsense.city.recording import Recording
from thinsense.models.estimation.exceedances import Exceedances
from thinsense.models.estimation.hiding import Hiding, closed_third, outages, short_gaps
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.rivals import interpolation, last_value, least_squares
from thinsense.models.estimation.scoring import absolute_error
from thinsense.models.estimation.timeline import History, Timeline
from thinsense.models.estimation.trials import Span, beside_peers
from thinsense.models.means import mean_of

SHORT_GAPS, OUTAGES, CLOSURES = "short gaps", "outages", "closures"
RIVALS = ["interpolation", "last_value", "least_squares", "peers", "calendar"]
"""Each has a column `NAME_mae`, but for interpolation in a causal check."""


class Checker:
    """Checks a model on a later span than that on which it was trained."""

    def __init__(self, model: Model, recording: Recording, trained: Span, later: Span) -> None:
        self._model, self._recording, self._span = model, recording, later
        self._earlier, self._later = History(recording, *trained), History(recording, *later)
        self.checkable = _has_readings(self._earlier) & _has_readings(self._later)
        """The channels that have readings in both spans. No other is hidden or scored."""

    def standard_checks(
        self, seed: int, limits: Exceedances, on_progress: ProgressCallback
    ) -> pd.DataFrame:
        """Return the scores of `train`, by check and quantity. `limits` counts in the outages."""
        layout, scores = self._recording.layout, {}
        on_progress("Checking short gaps", 0)
        scores[SHORT_GAPS] = self.scores([short_gaps(layout, seed)], causal=False)
        on_progress("Checking outages", 0)
        scores[OUTAGES] = self.scores([outages(layout, seed)], limits=limits)
        on_progress("Checking closures", 0)
        scores[CLOSURES] = self.scores([closed_third(layout, third) for third in range(3)])
        return pd.concat(scores, names=["check"])

    def scores(
        self, hidings: Sequence[Hiding], causal: bool = True, limits: Exceedances | None = None
    ) -> pd.DataFrame:
        """Return, by quantity: `unit, readings, mae, coverage`, each rival's MAE, and the best.

        The later span is played once for each hiding, and the scores are pooled.
        """
        parts = []
        for hide in map(self._only_checkable, hidings):
            ours = beside_peers(self._model, self._recording, [self._span], hide, limits, causal)
            parts.append(ours.join(self._rivals_maes(hide, causal)))
        scores = _pooled(pd.concat(parts))
        others = [f"{name}_mae" for name in RIVALS if name != self._model.method]
        maes = scores.filter(others).astype(float)
        best = maes.idxmin(axis=1).astype(str).str.removesuffix("_mae")
        return scores.assign(rival=best, rival_mae=maes.min(axis=1))

    def _only_checkable(self, hide: Hiding) -> Hiding:
        def hide_checkable(group: int, timeline: Timeline) -> Bools:
            channels = self._recording.layout.groups[group].channels
            return hide(group, timeline) & self.checkable[channels]

        return hide_checkable

    def _rivals_maes(self, hide: Hiding, causal: bool) -> pd.DataFrame:
        """Return the MAE of each rival that needs no model, by quantity."""
        layout = self._recording.layout
        by_channel = []
        for n, (group, timeline) in enumerate(
            zip(layout.groups, self._later.timelines, strict=True)
        ):
            hidden = hide(n, timeline) if len(timeline) else np.zeros((0, group.size), bool)
            for columns, history in self._earlier.chunks(n):
                channels = columns + group.channels.start
                truth = self._later.values(n, columns)
                truth[~self._model.plausible.holds(channels, truth)] = np.nan
                heard = np.where(hidden[:, columns], np.nan, truth)
                guesses = _guesses(history, heard, layout.quantity_of[channels], causal)
                truth[~hidden[:, columns]] = np.nan
                circular = layout.per_channel("circular")[channels]
                sums = {
                    f"{name}_mae": np.nansum(absolute_error(guess, truth, circular), 0)
                    for name, guess in guesses.items()
                }
                readings = (~np.isnan(truth)).sum(0)
                by_channel.append(pd.DataFrame(sums, channels).assign(readings=readings))
        totals = pd.concat(by_channel).groupby(layout.channels["quantity"].astype(str)).sum()
        readings = totals.pop("readings").to_numpy()
        return totals.apply(lambda errors: mean_of(errors.to_numpy(), readings))


def _guesses(history: Floats, heard: Floats, series: Ints, causal: bool) -> dict[str, Floats]:
    """Return each rival's values for the slots of `heard`, which follow those of `history`."""
    joined, later = np.vstack([history, heard]), slice(len(history), None)
    guesses = {} if causal else {"interpolation": interpolation(joined)[later]}
    guesses["last_value"] = last_value(joined)[later]
    guesses["least_squares"] = least_squares(history, heard, series)
    return guesses


def _has_readings(history: History) -> Bools:
    chunks = (history.chunks(n) for n in range(len(history.layout.groups)))
    return np.concatenate([~np.isnan(values).all(0) for each in chunks for _, values in each])


def _pooled(scores: pd.DataFrame) -> pd.DataFrame:
    """Join the rows of each quantity, weighing their means by their readings."""
    by_quantity = scores.groupby("quantity", sort=False)
    pooled = by_quantity.agg({"unit": "first", "readings": "sum"})
    totals = scores.drop(columns=pooled.columns).mul(scores["readings"], axis=0)
    return pooled.join(totals.groupby("quantity").sum().div(pooled["readings"], axis=0))
