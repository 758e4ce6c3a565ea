"""Runs a model over a recording with some readings hidden, and scores it on those."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from thinsense.base.errors import InputError
from thinsense.base.records import flatten
from thinsense.city.recording import Frame, Recording
from thinsense.city.times import DAY_S, HOUR_S
from thinsense.models.estimation.estimates import Estimates
from thinsense.models.estimation.exceedances import Exceedances
from thinsense.models.estimation.hiding import Hiding
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.peers import Peers, PeerWeights
from thinsense.models.estimation.scoring import ErrorScores
from thinsense.models.estimation.timeline import Timeline

Span = tuple[int, int]
"""The times `(after_s, until_s]`."""

HELD_OUT_SHARE = 0.2
"""The share of the data that is kept from training, to score a model on."""
_MOST_HELD_OUT_SLOTS = 9000
"""This is a little over a year of hours, which has every season."""
LEAST_DATA_S = 7 * DAY_S - HOUR_S
"""A week, even the one in which the clocks go forward."""
_WINDOW_VALUES = 400_000
"""About how many readings are estimated at once, which bounds the memory used."""


def held_out_start_s(recording: Recording, after_s: int, until_s: int) -> int:
    """Return where the held-out end of a span starts: its last fifth, or less of a long one."""
    span_s = until_s - after_s
    if span_s < LEAST_DATA_S:
        raise InputError(
            f"too little history: the data covers {span_s / DAY_S:.1f} days, and at least 7 are "
            "needed to learn a week's rhythm and check it; give more"
        )
    most_s = _MOST_HELD_OUT_SLOTS * recording.layout.grids[0].period_s
    held_out_s = int(min(HELD_OUT_SHARE * span_s, most_s))
    return until_s - held_out_s // HOUR_S * HOUR_S


def play(
    imputer: Imputer,
    recording: Recording,
    spans: Sequence[Span],
    hide: Hiding | None = None,
    causal: bool = True,
    on_window: Callable[[int], None] = lambda until_s: None,
) -> Iterator[tuple[Frame, Timeline, Estimates]]:
    """Yield each group's true readings, their times and their estimates, a window at a time.

    Unless it is `causal`, an estimate may use the later readings of its span too. `on_window` is
    called with the end of each window as it is read.
    """
    layout = recording.layout
    values_per_s = sum(group.size / group.grid.period_s for group in layout.groups)
    window_s = max(int(_WINDOW_VALUES / values_per_s), 1)
    waiting: deque[tuple[list[Frame], list[Timeline]]] = deque()

    def heard(after_s: int, until_s: int) -> Iterator[list[Frame]]:
        for first_s in range(after_s, until_s, window_s):
            last_s = min(first_s + window_s, until_s)
            truth = recording.window(first_s, last_s)
            timelines = [Timeline.of(layout, frame.group, frame.slots) for frame in truth]
            waiting.append((truth, timelines))
            yield [_heard(*pair, hide) for pair in zip(truth, timelines, strict=True)]
            on_window(last_s)

    for span in spans:
        windows = heard(*span)
        for completed in map(imputer.advance, windows) if causal else imputer.smooth(windows):
            for frame, timeline, estimates in zip(*waiting.popleft(), completed, strict=True):
                if frame.slots:
                    yield frame, timeline, estimates


def _heard(frame: Frame, timeline: Timeline, hide: Hiding | None) -> Frame:
    if hide is None or not frame.slots:
        return frame
    return replace(frame, values=np.where(hide(frame.group, timeline), np.nan, frame.values))


def trial(
    imputer: Imputer,
    recording: Recording,
    spans: Sequence[Span],
    hide: Hiding,
    limits: Exceedances | None = None,
    causal: bool = True,
) -> ErrorScores:
    """Play the spans with some readings hidden, and score them as a run would.

    A reading that the model distrusts, or that no sensor could give, is no truth to score against.
    """
    scores = ErrorScores(recording.layout)
    for frame, timeline, estimates in play(imputer, recording, spans, hide, causal):
        channels = recording.layout.groups[frame.group].channels
        plausible = imputer.model.plausible.holds(channels, frame.values)
        sound = plausible & np.isnan(estimates.reading)
        truth = replace(frame, values=np.where(sound, frame.values, np.nan))
        scores.add(frame.group, estimates, truth.values)
        if limits:
            limits.add(truth, timeline, estimates)
    return scores


def by_quantity(scores: ErrorScores) -> pd.DataFrame:
    """Return the errors of the estimated readings alone, as in a run's summary."""
    table = pd.DataFrame.from_dict(scores.summary(), orient="index")
    columns = ["unit", "readings", "mae", "calendar_mae", "coverage"]
    return table.reindex(columns=columns).rename_axis("quantity")


def mae_ratio(scores: pd.DataFrame) -> float:
    """Return the MAE of the hidden readings alone over the calendar's: a mean over quantities."""
    ratios = scores["mae"] / scores["calendar_mae"]
    return float(ratios[scores["calendar_mae"] > 0].mean())


def beside_peers(
    model: Model,
    recording: Recording,
    spans: Sequence[Span],
    hide: Hiding,
    limits: Exceedances | None = None,
    causal: bool = True,
) -> pd.DataFrame:
    """Return a model's errors by quantity, with the peer estimate's MAE on the same readings."""
    scores = by_quantity(trial(Imputer(model), recording, spans, hide, limits, causal))
    # The peers' scatter sets only the width of their bands, which are not scored here.
    weights = PeerWeights([np.ones_like(spread) for spread in model.baseline.spread])
    peers = Model(model.layout, Peers(), flatten(model.baseline) | flatten(weights))
    peer_scores = by_quantity(trial(Imputer(peers), recording, spans, hide))
    scores.insert(scores.columns.get_loc("calendar_mae"), "peers_mae", peer_scores["mae"])
    return scores
