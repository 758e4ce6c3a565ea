"""Filling gaps of minutes to hours: the AQI-36 benchmark, and gaps made in each real set.

python benchmarks/gaps.py DATA_FOLDER [--only aqi-36 made] [--tuning]

docs/estimation.md has the protocols and the figures.
"""

import time

import numpy as np
import pandas as pd
from protocols import SCORED, USED, arguments, bay_spans, well_covered, years

import thinsense
from thinsense.city.times import HOUR_S
from thinsense.models.estimation.checks import Checker
from thinsense.models.estimation.hiding import short_gaps
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.trials import held_out_start_s

TEST_MONTHS, TUNING_MONTHS = [3, 6, 9, 12], [1, 5, 10]
BEIJING = thinsense.ReadOptions(timezone="Asia/Shanghai")


def aqi_36(data, tuning):
    """Train without the scored months, fill the published gaps, and print the MAE."""
    ground, missing = (
        thinsense.read(data / "aqi-36" / f"pm25_{name}.txt", BEIJING).table()
        for name in ("ground", "missing")
    )
    scored_months = TUNING_MONTHS if tuning else TEST_MONTHS
    history = ground[~ground["time"].dt.month.isin(TEST_MONTHS + scored_months)]
    started = time.perf_counter()
    model = thinsense.train(history, options=BEIJING).model
    print(f"AQI-36: `train` took {time.perf_counter() - started:.0f} s, with its checks")

    def wide(table, column="value"):
        return table.pivot(index="time", columns="station", values=column).asfreq("h")

    truth = wide(ground)
    heard = wide(missing).reindex_like(truth)
    scored = (truth.notna() & heard.isna()).to_numpy() & truth.index.month.isin(scored_months)[
        :, None
    ]
    in_blackout = scored & heard.isna().all(axis=1).to_numpy()[:, None]

    def show(name, estimates, more=""):
        errors = (estimates.reindex_like(truth) - truth).abs().to_numpy()
        print(
            f"{name}: MAE {errors[scored].mean():.2f} over {scored.sum():,} readings, "
            f"{errors[in_blackout].mean():.2f} in blackouts{more}"
        )

    for name, causal in (("fill", False), ("fill --causal", True)):
        filled = thinsense.fill(model, missing, causal=causal, options=BEIJING)
        in_band = (wide(filled, "low") <= truth) & (truth <= wide(filled, "high"))
        show(name, wide(filled), f", {in_band.to_numpy()[scored].mean():.1%} in band")
    show("interpolation", heard.interpolate(limit_direction="both"))
    show("the last value", heard.ffill().bfill())


def real_sets(data, tuning):
    """Yield each set's name, its recording, the spans to train on and score, and its quantities."""
    year = 2022 if tuning else 2023
    spans = years(year - 2, year), years(year, year + 1)
    yield "Madrid", well_covered(thinsense.read(data / "madrid"), USED, *spans), *spans, SCORED
    bay = thinsense.read(data / "pems-bay")
    yield "PEMS-BAY", bay, *bay_spans(bay, tuning), ["speed"]
    if tuning:
        return
    others = [
        ("AQI-36", thinsense.read(data / "aqi-36" / "pm25_ground.txt", BEIJING), ["pm25"]),
        ("METR-LA", thinsense.read(data / "metr-la"), ["speed"]),
    ]
    for name, recording, quantities in others:
        first_s, end_s = recording.start_s, recording.end_s
        split_s = held_out_start_s(recording, first_s, end_s)
        yield name, recording, (first_s, split_s), (split_s, end_s), quantities


def made_gaps(data, tuning):
    """Print the MAE in gaps of up to six hours, over interpolation's and over the last value's."""
    for name, recording, train, test, quantities in real_sets(data, tuning):
        checker = Checker(Model.fit(recording, *train), recording, train, test)
        longest = 6 * HOUR_S // recording.layout.grids[0].period_s
        ratios = {}
        for kind, blackouts in (("gaps", 0), ("blackouts", 1)):
            hide = short_gaps(recording.layout, 0, blackouts, longest)
            for rival, causal in (("interpolation", False), ("last_value", True)):
                scores = checker.scores([hide], causal).loc[quantities]
                ratios[kind, rival] = scores["mae"] / scores[f"{rival}_mae"]
        table = pd.DataFrame(ratios).T
        print(f"\n{name}\n{table.assign(mean=np.mean(table, 1)).round(2).to_string()}", flush=True)


STUDIES = {"aqi-36": aqi_36, "made": made_gaps}

if __name__ == "__main__":
    chosen = arguments(__doc__, STUDIES)
    for study in chosen.only:
        STUDIES[study](chosen.data, chosen.tuning)
