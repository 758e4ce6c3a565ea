"""Breakdowns, crashes and closures, and the queues behind them. Each day draws its own."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.base.ranges import expand_ranges
from thinsense.base.seeds import stream
from thinsense.city.synthetic.climate import HOLIDAYS, TIMEZONE
from thinsense.city.synthetic.demand import MEAN_DEMAND, usual_demand
from thinsense.city.synthetic.randomness import smoothstep
from thinsense.city.synthetic.streets import RoadNetwork
from thinsense.city.times import DAY_S, HOUR_S, LocalTime


@dataclass(frozen=True)
class IncidentType:
    """A cause of incidents, with its share of them all and the ranges that each is drawn from."""

    name: str
    share: float
    severity: tuple[float, float]
    """The least and the greatest share of the speed that is lost."""
    minutes: tuple[float, float]
    """The least and the greatest time until the road reopens."""


INCIDENT_TYPES = (
    IncidentType("breakdown", 0.2, (0.22, 0.32), (35, 50)),
    IncidentType("collision", 0.3, (0.48, 0.58), (45, 60)),
    IncidentType("crash", 0.18, (0.78, 0.9), (65, 100)),
    IncidentType("closure", 0.32, (0.68, 0.82), (45, 75)),
)

_BUILD_S = 20 * 60, 30 * 60
"""The least and the greatest time in which a queue reaches its full severity."""
_LONGEST_QUEUE_M = 2800
"""The length of the queue at a severity of 1."""
_FADES_OVER_M = 6 * _LONGEST_QUEUE_M
"""Upstream, the severity falls as if it would be gone after this far."""
_TAIL_M_S = 3.0
"""How fast a queue's tail moves upstream."""
_DRAIN_S = 600
"""A queue is gone this long after the road reopens."""
_MOST_QUEUED_DETECTORS = 16
AFTERMATH_S = 3 * HOUR_S
"""No queue or report outlasts the start of its incident by this much."""

_INCIDENT = np.dtype(
    [
        ("start_s", "i8"),
        ("end_s", "i8"),
        ("build_s", "i8"),
        ("detector", "i8"),
        ("type", "i8"),
        ("severity", "f8"),
    ]
)
Records = np.ndarray[tuple[int, ...], np.dtype[np.void]]


def days_between(after_s: int, until_s: int) -> range:
    """Return the days of UTC, counted from 1970, that hold any of these times."""
    return range(after_s // DAY_S, until_s // DAY_S + 1)


def day_stream(seed: int, name: str, day: int) -> np.random.Generator:
    """Return the random numbers of one day, which may lie before 1970."""
    return stream(seed, name, day % (1 << 32))


def busy_times(rng: np.random.Generator, day: int, usual_count: float) -> Ints:
    """Return rising random times in a day of UTC, more of them when there is more traffic."""
    starts_s = day * DAY_S + HOUR_S * np.arange(24)
    rate = usual_demand(LocalTime.of(starts_s + HOUR_S // 2, TIMEZONE, HOLIDAYS)) / MEAN_DEMAND
    hours_s = starts_s.repeat(rng.poisson(rate * usual_count / 24))
    return np.sort(hours_s + rng.integers(HOUR_S, size=len(hours_s)))


class Incidents:
    """The incidents on a road network, and the share of the speed that they take."""

    def __init__(self, seed: int, network: RoadNetwork) -> None:
        self._seed = seed
        self._gap_m = network.gap_m
        self._possible_detectors = np.flatnonzero(network.can_jam)
        detectors = len(network.road)
        self.per_day = min(detectors / 9, 11 * (detectors / 100) ** 0.75)
        """About one for every nine detectors, and fewer for each in a city of over 100."""

        # The detectors that lead to detector `n` start at `_first_feeder[n]` in `_feeders`.
        feeders = np.flatnonzero(network.can_jam & (network.downstream >= 0))
        self._feeders = feeders[np.argsort(network.downstream[feeders], kind="stable")]
        fed = network.downstream[self._feeders]
        self._first_feeder = np.searchsorted(fed, np.arange(detectors + 1))
        self._queues_of_day = lru_cache(maxsize=64)(self._queues)

    def of_day(self, day: int) -> Records:
        """Return the incidents that start on a day of UTC, oldest first."""
        rng = day_stream(self._seed, "incidents", day)
        start_s = busy_times(rng, day, self.per_day)
        count = len(start_s)
        types = rng.choice(len(INCIDENT_TYPES), count, p=[one.share for one in INCIDENT_TYPES])
        minutes_range = np.array([one.minutes for one in INCIDENT_TYPES])[types].T
        severity_range = np.array([one.severity for one in INCIDENT_TYPES])[types].T
        incidents = np.empty(count, _INCIDENT)
        incidents["type"] = types
        incidents["start_s"] = start_s
        incidents["end_s"] = start_s + 60 * rng.uniform(*minutes_range)
        incidents["severity"] = rng.uniform(*severity_range).round(2)
        incidents["build_s"] = rng.integers(*_BUILD_S, count)
        incidents["detector"] = rng.choice(self._possible_detectors, count)
        return incidents

    def between(self, after_s: int, until_s: int) -> Records:
        """Return the incidents that start in `(after_s, until_s]`, oldest first."""
        by_day = map(self.of_day, days_between(after_s, until_s))
        incidents = np.concatenate([np.empty(0, _INCIDENT), *by_day])
        return incidents[(incidents["start_s"] > after_s) & (incidents["start_s"] <= until_s)]

    def _queues(self, day: int) -> Records:
        """Return a day's incidents at each detector that they reach: later and weaker upstream."""
        tails = self.of_day(day)
        parts = [tails]
        remaining_m = tails["severity"] * _LONGEST_QUEUE_M
        for _ in range(_MOST_QUEUED_DETECTORS):
            first_feeder = self._first_feeder[tails["detector"]]
            queue, feeder = expand_ranges(first_feeder, self._first_feeder[tails["detector"] + 1])
            tails = tails[queue]
            tails["detector"] = self._feeders[feeder]
            gap_m = self._gap_m[tails["detector"]]
            tails["start_s"] += (gap_m / _TAIL_M_S).astype(np.int64)
            tails["severity"] *= 1 - gap_m / _FADES_OVER_M
            remaining_m = remaining_m[queue] - gap_m
            tails = tails[remaining_m > 0]
            remaining_m = remaining_m[remaining_m > 0]
            if not len(tails):
                break
            parts.append(tails)
        return np.concatenate(parts, dtype=_INCIDENT)

    def add_losses(self, lost: Floats, times_s: Ints, detectors: Ints) -> None:
        """Raise `lost`, a share of the speed as times by detectors, to what incidents take."""
        order = np.argsort(detectors, kind="stable")
        sorted_detectors = detectors[order]
        for day in days_between(int(times_s[0]) - AFTERMATH_S, int(times_s[-1])):
            queues = self._queues_of_day(day)
            overlaps = (queues["start_s"] < times_s[-1]) & (queues["end_s"] + _DRAIN_S > times_s[0])
            queues = queues[overlaps]

            # Pair each queue with its detector's columns, and then with the rows while it lasts.
            queue, position = expand_ranges(
                sorted_detectors.searchsorted(queues["detector"], "left"),
                sorted_detectors.searchsorted(queues["detector"], "right"),
            )
            queues = queues[queue]
            column = order[position]
            queue, row = expand_ranges(
                times_s.searchsorted(queues["start_s"]),
                times_s.searchsorted(queues["end_s"] + _DRAIN_S),
            )

            since_start_s = times_s[row] - queues["start_s"][queue]
            since_end_s = times_s[row] - queues["end_s"][queue]
            built = smoothstep(since_start_s / queues["build_s"][queue])
            undrained = smoothstep(1 - since_end_s / _DRAIN_S)
            taken = queues["severity"][queue] * built * built * undrained
            np.maximum.at(lost, (row, column[queue]), taken.astype(np.float32))
