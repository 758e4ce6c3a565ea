"""The default congestion model's accuracy and cost. docs/congestion.md holds the figures.

python benchmarks/congestion.py DATA_FOLDER [--parts bay other text]
"""

import argparse
import time
from pathlib import Path

import numpy as np

import thinsense
from thinsense.city.synthetic import SyntheticCity
from thinsense.city.times import DAY_S, WEEK_S, parse_time
from thinsense.city.views import Reported
from thinsense.models.congestion.levels import LEVELS, confusion, macro_scores
from thinsense.models.congestion.model import CongestionModel, Forecaster
from thinsense.models.congestion.reports import report_rows
from thinsense.models.congestion.text import Encoder
from thinsense.models.congestion.trials import forecast_span
from thinsense.models.estimation.hiding import retired
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.model import Model

PERIOD_S = 300
HORIZONS = (1, 6, 12)
HALF_HOUR = 1
"""The position of 30 minutes among the horizons."""
AHEAD = HORIZONS[HALF_HOUR]
JAM = LEVELS.index("high")
"""This level and the one above it are a jam."""
ONSET_PROBABILITY = 0.3
NEAR_INCIDENT_M = 1000
AFTER_INCIDENT_S = 1800


def macro_f1(truth, forecast):
    """Return the macro-F1 of forecast levels."""
    return macro_scores(confusion(truth, forecast))["macro_f1"]


def detection_scores(truth, forecast):
    """Return the precision, recall and F1 of yes-or-no forecasts, as text."""
    hits = (truth & forecast).sum()
    precision = hits / max(forecast.sum(), 1)
    f1 = 2 * hits / (truth.sum() + forecast.sum())
    return f"precision {precision:.2f}, recall {hits / truth.sum():.2f}, F1 {f1:.3f}"


def calibration_error(truth, probabilities):
    """Return the expected calibration error of the likeliest level, over ten bins."""
    confidence = probabilities.max(1)
    is_right = probabilities.argmax(1) == truth
    bins = (confidence * 10).astype(int)
    return np.abs(np.bincount(bins, is_right - confidence)).sum() / len(truth)


def forecast(model, encoder, estimation_model, recording, span, hide=None):
    """Return the probabilities and the true levels over a span."""
    windows = list(forecast_span(model, encoder, Imputer(estimation_model), recording, span, hide))
    true_speeds = np.vstack([speeds for _, speeds in windows])
    probabilities = np.concatenate([forecasts.probabilities for forecasts, _ in windows])
    return probabilities, model.levels(model.fill_gaps(true_speeds))


def print_city_scores(title, probabilities, truth):
    """Print the scores of the city's level at each horizon."""
    print(title)
    for horizon, ahead in enumerate(HORIZONS):
        city = probabilities[:-ahead, horizon, 0]
        later = truth[ahead:, 0]
        print(
            f"  {ahead * PERIOD_S // 60} min: macro-F1 {macro_f1(later, city.argmax(1)):.3f}, "
            f"persistence {macro_f1(later, truth[:-ahead, 0]):.3f}, "
            f"calibration error {calibration_error(later, city):.3f}"
        )


def pems_bay(recording, encoder, training_share):
    """Train on the first share of PEMS-BAY, and test on the next fifth."""
    slots = (recording.end_s - recording.start_s) // PERIOD_S
    split_s = recording.start_s + int(slots * training_share) * PERIOD_S
    end_s = recording.start_s + int(slots * (training_share + 0.2)) * PERIOD_S
    train = recording.start_s, split_s
    test = split_s, end_s
    model = CongestionModel.fit(recording, *train, "outlook", encoder)
    joint = Model.fit(recording, *train, "joint")
    probabilities, truth = forecast(model, encoder, joint, recording, test)
    reports = "used" if model.encoder else "found useless, and left out"
    print_city_scores(f"PEMS-BAY, reports {reports}", probabilities, truth)

    for seed in range(3):
        kept = np.random.default_rng(seed).permutation(len(recording.layout.channels)) % 2 == 0
        hide = retired(recording.layout, kept)
        thinned, _ = forecast(model, encoder, joint, recording, test, hide)
        f1 = macro_f1(truth[AHEAD:, 0], thinned[:-AHEAD, HALF_HOUR, 0].argmax(1))
        print(f"  half silent, draw {seed}: 30 min macro-F1 {f1:.3f}")
    print_onset_scores(model, recording, train, test, probabilities, truth)


def print_onset_scores(model, recording, train, test, probabilities, truth):
    """Score warnings of a jam at detectors that have none now, beside the time of the week."""
    detectors = slice(model.geography.region_count, None)
    jammed = truth[:, detectors] >= JAM
    is_free = ~jammed[:-AHEAD]
    onsets = jammed[AHEAD:][is_free]
    jam_probability = probabilities[:-AHEAD, HALF_HOUR, detectors, JAM:].sum(-1)
    print(f"  onset of a jam in 30 min, of {onsets.sum()}:")
    print("    forecast:", detection_scores(onsets, jam_probability[is_free] > ONSET_PROBABILITY))

    (history,) = recording.window(*train)
    was_jammed = model.levels(model.fill_gaps(history.values))[:, detectors] >= JAM
    local = recording.layout.local(np.arange(train[0], test[1], PERIOD_S))
    slot_of_day = (local.hour * (3600 // PERIOD_S) + 0.5).astype(int)
    slot_of_week = local.weekday * (DAY_S // PERIOD_S) + slot_of_day
    in_training, in_test = np.split(slot_of_week, [len(was_jammed)])
    by_slot = [was_jammed[in_training == slot].mean(0) for slot in range(WEEK_S // PERIOD_S)]
    jammed_share = np.array(by_slot)[in_test][AHEAD:][is_free]
    for share in (0.2, 0.3, 0.4, 0.5, 0.6):
        scores = detection_scores(onsets, jammed_share > share)
        print(f"    time of week, jammed over {share:.0%} of earlier weeks:", scores)


def other_networks(data, encoder):
    """Score a synthetic network and METR-LA, and time a live step."""

    def score(title, recording, start_s, split_s, end_s):
        model = CongestionModel.fit(recording, start_s, split_s, "outlook", None)
        joint = Model.fit(recording, start_s, split_s, "joint")
        print_city_scores(title, *forecast(model, None, joint, recording, (split_s, end_s)))

    now_s = parse_time("2026-09-07", "Europe/Madrid")
    city = SyntheticCity(150, seed=11, mix={"loop": 1})
    title = "A synthetic network, from six weeks"
    score(title, city, now_s - 6 * WEEK_S, now_s, now_s + 2 * WEEK_S)
    la = thinsense.read(data / "metr-la")
    score("METR-LA, from five days", la, la.start_s, la.start_s + 5 * DAY_S, la.end_s)
    time_live_steps(encoder, now_s)


def time_live_steps(encoder, start_s):
    """Time each step of a day, in a city as large as METR-LA."""
    city = SyntheticCity(207, seed=11, mix={"loop": 1})
    model = CongestionModel.fit(city, start_s - 4 * WEEK_S, start_s, "outlook", encoder)
    forecaster = Forecaster(model, encoder)
    (day,) = city.window(start_s, start_s + DAY_S)
    steps_ms = []
    for row, slot in enumerate(day.slots):
        reports = report_rows(city.reports(slot * PERIOD_S, (slot + 1) * PERIOD_S))
        started = time.perf_counter()
        forecaster.add_reports(reports)
        forecaster.advance(range(slot, slot + 1), day.values[[row]])
        steps_ms.append((time.perf_counter() - started) * 1000)
    print(
        f"A live step, 207 detectors with reports: median {np.median(steps_ms):.1f} ms, "
        f"99th percentile {np.quantile(steps_ms, 0.99):.1f} ms"
    )


def near_incidents(city, span):
    """Mark, by slot and detector, what is close to an incident while it lasts and just after."""
    layout = city.layout
    times_s = np.arange(*span, PERIOD_S)
    near = np.zeros((len(times_s), len(layout.channels)), bool)
    for incident in city.incidents(*span).itertuples():
        position_m = layout.project_m(incident.latitude, incident.longitude)
        distance_m = np.linalg.norm(layout.positions_m - position_m, axis=1)[layout.station_of]
        during = (times_s >= incident.start_s) & (times_s <= incident.end_s + AFTER_INCIDENT_S)
        near[np.ix_(during, distance_m < NEAR_INCIDENT_M)] = True
    return near


def worth_of_reports(encoder, seed):
    """Score forecasts 30 minutes ahead near incidents, with no, true and shuffled reports."""
    city = SyntheticCity(100, seed, mix={"loop": 1})
    start_s = parse_time("2026-03-02", "Europe/Madrid")
    train = start_s - 8 * WEEK_S, start_s
    test = start_s, start_s + 2 * WEEK_S
    reports = city.reports(train[0], test[1])
    moved_s = np.random.default_rng(0).permutation(reports["time_s"])
    shuffled = Reported(city, reports.assign(time_s=moved_s).sort_values("time_s"))
    peers = Model.fit(city, *train, "peers")
    near = near_incidents(city, test)[AHEAD:]
    print(f"The synthetic city of seed {seed}, near incidents:")
    for name, recording, used_encoder in (
        ("speeds alone", city, None),
        ("with reports", city, encoder),
        ("shuffled", shuffled, encoder),
    ):
        model = CongestionModel.fit(recording, *train, "outlook", used_encoder)
        probabilities, truth = forecast(model, used_encoder, peers, recording, test)
        detectors = slice(model.geography.region_count, None)
        predicted = probabilities[:-AHEAD, HALF_HOUR, detectors][near]
        later = truth[AHEAD:, detectors][near]
        jams = detection_scores(later >= JAM, predicted[:, JAM:].sum(1) > 0.5)
        print(f"  {name}: macro-F1 {macro_f1(later, predicted.argmax(1)):.3f}; jams: {jams}")
    print(f"  persistence: macro-F1 {macro_f1(later, truth[:-AHEAD, detectors][near]):.3f}")


def main():
    """Run the parts that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", default=["bay", "other", "text"])
    parser.add_argument(
        "--tuning",
        action="store_true",
        help="use the periods and seeds that settings were chosen on",
    )
    arguments = parser.parse_args()
    encoder = Encoder()
    if "bay" in arguments.parts:
        training_share = 0.6 if arguments.tuning else 0.8
        pems_bay(thinsense.read(arguments.data / "pems-bay"), encoder, training_share)
    if "other" in arguments.parts:
        other_networks(arguments.data, encoder)
    if "text" in arguments.parts:
        for seed in [0] if arguments.tuning else [21, 22]:
            worth_of_reports(encoder, seed)


if __name__ == "__main__":
    main()
