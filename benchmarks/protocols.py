"""What the benchmarks of estimation share: channels, periods, and playing a whole span."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from thinsense.city.quantities import POLLUTANTS
from thinsense.city.recording import StoredRecording
from thinsense.city.times import DAY_S, parse_time
from thinsense.city.views import subset
from thinsense.models.estimation.estimates import Estimates
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.trials import play

SCORED = ["no2", "o3", "pm10", "temperature", "humidity", "wind_speed", "radiation", "traffic"]
USED = [*POLLUTANTS, "temperature", "humidity", "wind_speed", "radiation", "traffic"]


def arguments(description, studies):
    """Parse the command line of a benchmark that has these studies."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--tuning", action="store_true", help="score the periods for settings")
    return parser.parse_args()


def years(first, stop):
    """Return the span from the start of one year in Madrid to the start of another."""
    return tuple(parse_time(f"{year}-01-01", "Europe/Madrid") for year in (first, stop))


def bay_spans(bay, tuning):
    """Return six weeks of PEMS-BAY to train on and the next six. Those for tuning come later."""
    split_s = bay.start_s + (126 if tuning else 42) * DAY_S
    return (split_s - 42 * DAY_S, split_s), (split_s, split_s + 42 * DAY_S)


def well_covered(recording, quantities, *spans):
    """Return the channels that have over half their readings in every span."""
    kept = recording.layout.channels["quantity"].isin(quantities).to_numpy()
    for span in spans:
        presence = [(~np.isnan(frame.values)).mean(0) for frame in recording.window(*span)]
        kept = kept & (np.concatenate(presence) > 0.5)
    return subset(recording, kept)


def without(recording, span, hidden):
    """Return a span of a recording of one period, less the readings that are `hidden`."""
    (frame,) = recording.window(*span)
    values = np.where(hidden, np.nan, frame.values)
    return StoredRecording(recording.layout, [replace(frame, values=values)])


def completed(model, recording, span, hide=None, causal=True):
    """Return the estimates of a whole span, for a recording of one period."""
    windows = play(Imputer(model), recording, [span], hide, causal)
    arrays = zip(*(vars(estimates).values() for _, _, estimates in windows), strict=True)
    return Estimates(*map(np.vstack, arrays))
