"""A small city of NO2 stations whose make-up is known, for tests of what a model should learn."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import thinsense
from thinsense.models.estimation.model import Model

START = pd.Timestamp("2025-01-06", tz="UTC")
LEVELS = {"a": 60, "b": 25, "c": 35, "d": 45, "e": 30, "f": 40}
DAY, WEEK = 24, 168


def wandering(rng, hours, count, persistence):
    """Return columns of unit variance, each of which keeps this share of itself for an hour."""
    steps = rng.normal(size=(hours, count)) * np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], steps, axis=0)


def no2(weeks, seed=0):
    """Return hours by stations: a level, times a daily cycle, the weather and local noise."""
    rng, hours = np.random.default_rng(seed), weeks * WEEK
    cycle = 1 + 0.3 * np.sin(np.arange(hours) * 2 * np.pi / DAY)[:, None]
    weather = 0.35 * wandering(rng, hours, 1, 0.95)
    local = 0.08 * wandering(rng, hours, len(LEVELS), 0.8)
    values = np.array([*LEVELS.values()]) * cycle * np.exp(weather + local)
    return pd.DataFrame(values, pd.date_range(START, periods=hours, freq="h"), list(LEVELS))


def long(wide):
    """Return the standard table of a frame's readings."""
    table = wide.rename_axis(index="time", columns="station").stack().dropna()
    return table.rename("value").reset_index().assign(quantity="no2")


def fitted(wide, **options):
    """Return a joint model of a frame's readings."""
    recording = thinsense.read(long(wide))
    return Model.fit(recording, recording.start_s, recording.end_s, **options)


def filled(model, wide, **options):
    """Return `fill`'s table, with a column for each of its own and each station."""
    table = thinsense.fill(model, long(wide), **options).drop(columns="quantity")
    return table.astype({"station": str}).pivot(index="time", columns="station")
