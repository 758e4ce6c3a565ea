"""The Kalman filters, and the calendar on whose scale they work."""

import numpy as np
import pytest
from known_city import WEEK, long, no2, wandering

import thinsense
from thinsense.models.estimation.joint.dynamics import FORWARDS, Dynamics
from thinsense.models.estimation.joint.filters import ExactFilter, Motion
from thinsense.models.estimation.joint.shrunk_calendar import shrunk_calendar
from thinsense.models.estimation.timeline import Timeline


def test_the_exact_filter_equals_conditioning_on_all_the_readings_at_once():
    rng, slots, places = np.random.default_rng(0), 6, 3
    transition = 0.6 * np.eye(places) + rng.uniform(0, 0.15, (places, places))
    noise = 0.4 * (0.5 + 0.5 * np.eye(places))
    z = np.where(rng.random((slots, places)) < 0.5, np.nan, rng.normal(size=(slots, places)))
    z[-1] = 1, np.nan, np.nan

    # Each slot is a sum of a first state of unit variance, and of the steps since.
    powers = [np.linalg.matrix_power(transition, n) for n in range(slots + 1)]
    blocks = [[powers[t - s] * (s <= t) for s in range(slots + 1)] for t in range(1, slots + 1)]
    sources = np.kron(np.eye(slots + 1), noise)
    sources[:places, :places] = np.eye(places)
    joint, seen = np.block(blocks) @ sources @ np.block(blocks).T, ~np.isnan(z.ravel())
    weights = np.linalg.solve(joint[np.ix_(seen, seen)], joint[seen, -2:])

    dynamics = Dynamics(transition[None, None], np.diag(noise)[None, None], noise[None, None] / 0.4)
    zeros = np.zeros((1, places))
    found = ExactFilter(dynamics, FORWARDS, Motion.empty((1, places)), 3600, np.eye(3)[:, None])
    for row in z[:, None]:
        predicted = found.predict(None, row, expected=zeros, sd=zeros + 9)
        found.update(predicted, row, zeros, ~np.isnan(row), row)
    assert predicted.carry[0, 1:] == pytest.approx(z.ravel()[seen] @ weights, abs=1e-4)
    variance = np.diag(joint[-2:, -2:] - joint[-2:, seen] @ weights)
    assert predicted.variance[0, 1:] == pytest.approx(variance, abs=1e-4)


def test_a_calendar_keeps_a_real_weekend_and_loses_most_of_a_chance_one():
    layout = thinsense.read(long(no2(1))).layout
    local = Timeline.of(layout, 0, range(8 * WEEK)).local
    weather = wandering(np.random.default_rng(0), 8 * WEEK, 40, 0.9)
    values = (weather + np.outer(local.day_type == 2, [-3] * 20 + [0] * 20)).astype("f4")
    series, ones = np.repeat([0, 1], 20), np.ones(8 * WEEK)
    sunday = shrunk_calendar(values, local, 24, ones, series, spread=ones[:40])[:, 2]
    by_chance = weather[local.day_type == 2].reshape(-1, 24, 40).mean(0)
    assert sunday[:, :20].mean() == pytest.approx(-3, abs=0.3)
    assert sunday[:, 20:].std() < by_chance.std() / 2
