"""The joint model in outages of a day, with a tenth kept, and on faulty sensors.

python benchmarks/estimation.py DATA_FOLDER [--only madrid pems-bay] [--tuning]

docs/estimation.md has the protocols and the figures.
"""

import time

import numpy as np
import pandas as pd
from protocols import SCORED, USED, arguments, bay_spans, completed, well_covered, years

import thinsense
from thinsense.city.recording import Frame, StoredRecording
from thinsense.city.times import DAY_S
from thinsense.models.estimation.checks import Checker
from thinsense.models.estimation.hiding import outages, retired
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.trials import mae_ratio
from thinsense.planning.costs import Costs
from thinsense.planning.selection import ChannelRanker

DAY, WEEK = 24, 168  # in hourly slots
MONTH_S = 30.44 * DAY_S
MOST_MISSING = 0.1
"""A fault is injected only into a week with fewer gaps than this."""


def accuracy(name, recording, train, test, scored):
    """Train a model, print its errors in outages and with a tenth kept, and return it."""
    layout, count = recording.layout, len(recording.layout.channels)
    started = time.perf_counter()
    model = Model.fit(recording, *train, "joint")
    took_s = time.perf_counter() - started
    stations = len(layout.stations)
    print(f"\n{name}: {count} channels at {stations} stations, trained in {took_s:.0f} s")
    ranker = ChannelRanker(model, Costs([(np.arange(count), np.ones(count))]))
    weight = ranker.weights(layout.channels["quantity"].isin(scored).to_numpy())
    tenth = ranker.within(count / 10, np.zeros(count, bool), weight)
    tasks = {
        "outages": [outages(layout, seed) for seed in range(3)],
        "a tenth kept": [retired(layout, tenth)],
    }
    for task, hidings in tasks.items():
        scores = Checker(model, recording, train, test).scores(hidings)
        coverage = np.average(scores["coverage"], weights=scores["readings"])
        scores = scores.loc[scored]
        ours, peers, regression = (
            mae_ratio(scores.assign(mae=scores[column]))
            for column in ("mae", "peers_mae", "least_squares_mae")
        )
        print(
            f"{task}: MAE ratio {ours:.3f}, peers {peers:.3f} ({ours / peers:.2f} of theirs), "
            f"least squares {regression:.3f}, in band {coverage:.1%}"
        )
        table = scores[["mae", "peers_mae", "least_squares_mae", "calendar_mae", "coverage"]].T
        print(table.to_string(float_format="{:.3g}".format))
    print("kept:", ", ".join(layout.channels["station"][tenth].unique()))
    return model


def flagged(model, frame, span):
    """Say which of a frame's readings the model distrusts."""
    return completed(model, StoredRecording(model.layout, [frame]), span).flags > 0


def inject(fault, layout, truth, flagged_before, width, rng):
    """Return the readings with week-long faults, one a fortnight in each quantity, and the faults.

    A drift grows by one `width` of the channel's band a day. Each fault is listed with the slot in
    which it starts, and that in which its error first exceeds half of that width.
    """
    values, faults = truth.copy(), []
    least, most = layout.per_channel("low"), layout.per_channel("high")
    for name in SCORED:
        channels = np.flatnonzero(layout.channels["quantity"] == name)
        for fortnight in range(DAY, len(values) - 2 * WEEK, 2 * WEEK):
            first = fortnight + rng.integers(WEEK)
            rows = slice(first, first + WEEK)
            missing = np.isnan(values[rows, channels])
            usable = (missing.mean(0) < MOST_MISSING) & ~missing[0]
            healthy = channels[usable & ~flagged_before[first, channels]]
            if not len(healthy):
                continue
            channel = rng.choice(healthy)
            true = truth[rows, channel]
            drift = rng.choice([-1, 1]) * width[channel] * np.arange(WEEK) / DAY
            stuck = np.where(np.isnan(true), np.nan, true[0])
            faulty = stuck if fault == "stuck" else true + drift
            values[rows, channel] = faulty.clip(least[channel], most[channel])
            passed = np.flatnonzero(np.abs(values[rows, channel] - true) > width[channel] / 2)
            if len(passed):
                faults.append((name, channel, first, first + passed[0]))
    return values, faults


def fault_detection(model, recording, test, seed=0):
    """Print the alarms on the data as it is, and how many injected faults are flagged in time."""
    layout, rng = recording.layout, np.random.default_rng(seed)
    (frame,) = recording.window(*test)
    band = completed(model, recording, test, outages(layout))
    width = np.nanmean(band.high - band.low, 0)
    before = flagged(model, frame, test)
    raised = (before[1:] & ~before[:-1]).sum()
    alarms = raised / len(layout.stations) / ((test[1] - test[0]) / MONTH_S)
    print(
        f"\nAlarms on the data as it is: {alarms:.2f} a station a month, "
        f"{before.mean():.1%} of readings"
    )
    for fault in ("stuck", "drifting"):
        values, faults = inject(fault, layout, frame.values, before, width, rng)
        flags = flagged(model, Frame(0, frame.slots, values), test)
        in_time = [
            flags[first : passed + DAY + 1, channel].any() for _, channel, first, passed in faults
        ]
        caught = pd.Series(in_time, [name for name, *_ in faults])
        by_quantity = caught.groupby(level=0).mean().round(2).to_dict()
        print(f"{fault}: {caught.mean():.1%} of {len(caught)} flagged within a day;", by_quantity)


def madrid(data, tuning):
    """Train on two years of Madrid, and score the next."""
    year = 2022 if tuning else 2023
    train, test = years(year - 2, year), years(year, year + 1)
    city = well_covered(thinsense.read(data / "madrid"), USED, train, test)
    model = accuracy(f"Madrid {year}", city, train, test, SCORED)
    fault_detection(model, city, test)


def pems_bay(data, tuning):
    """Train on six weeks of PEMS-BAY, and score the next six."""
    bay = thinsense.read(data / "pems-bay")
    accuracy("PEMS-BAY, from six weeks", bay, *bay_spans(bay, tuning), ["speed"])


STUDIES = {"madrid": madrid, "pems-bay": pems_bay}

if __name__ == "__main__":
    chosen = arguments(__doc__, STUDIES)
    for study in chosen.only:
        STUDIES[study](chosen.data, chosen.tuning)
