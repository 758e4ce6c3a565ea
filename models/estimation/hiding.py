"""The ways in which a trial hides readings."""

from collections.abc import Callable

import numpy as np

from thinsense.base.arrays import Bools, Ints
from thinsense.base.seeds import stream
from thinsense.city.layout import Layout
from thinsense.models.estimation.timeline import Timeline

Hiding = Callable[[int, Timeline], Bools]
"""Says, for a group and some of its slots, which readings are hidden."""

OUTAGE_SHARE = 0.2
"""The chance that a station is silent on a day of a trial."""
_BLACKOUT_SHARE = 0.25
"""This share of the short gaps are at all stations at once."""
_SEED_RANGE = 1 << 32
"""Days and slots before 1970 are negative, and a seed must not be."""


def retired(layout: Layout, kept: Bools) -> Hiding:
    """Hide every channel that is not kept, at all times."""

    def hide(group: int, timeline: Timeline) -> Bools:
        return np.tile(~kept[layout.groups[group].channels], (len(timeline), 1))

    return hide


def closed_third(layout: Layout, third: int) -> Hiding:
    """Hide every third station at all times. `third` is the first of them: 0, 1 or 2."""
    return retired(layout, layout.station_of % 3 != third)


def outages(layout: Layout, seed: int = 0, share: float = OUTAGE_SHARE) -> Hiding:
    """Hide each station on each local day with the probability `share`."""

    def silent_stations(day: int) -> Bools:
        return stream(seed, "outages", day % _SEED_RANGE).random(len(layout.stations)) < share

    def hide(group: int, timeline: Timeline) -> Bools:
        days, day_of = np.unique(timeline.local.day, return_inverse=True)
        silent = np.array([silent_stations(day) for day in days.tolist()])
        return np.asarray(silent[:, _stations_of(layout, group)][day_of])

    return hide


def short_gaps(
    layout: Layout, seed: int = 0, blackouts: float = _BLACKOUT_SHARE, longest: int = 6
) -> Hiding:
    """Hide each station for up to `longest` slots at a time, with a share of `blackouts`.

    A station has one gap in each cycle. That is not a whole day, so that gaps fall at all hours.
    """
    cycle_slots = 4 * longest - 1

    def gaps(cycle: int) -> Ints:
        """Return the first slot of each station's gap within a cycle, and the first after it."""
        rng = stream(seed, "short gaps", cycle % _SEED_RANGE)
        count = 1 if rng.random() < blackouts else len(layout.stations)
        first = rng.integers(cycle_slots - longest, size=count)
        length = rng.integers(1, longest + 1, count)
        return np.broadcast_to([first, first + length], (2, len(layout.stations)))

    def hide(group: int, timeline: Timeline) -> Bools:
        cycle, position = np.divmod(np.asarray(timeline.slots), cycle_slots)
        cycles, cycle_of = np.unique(cycle, return_inverse=True)
        spans = np.stack([gaps(n) for n in cycles.tolist()], 1)
        first, stop = spans[..., _stations_of(layout, group)][:, cycle_of]
        return np.asarray((first <= position[:, None]) & (position[:, None] < stop))

    return hide


def _stations_of(layout: Layout, group: int) -> Ints:
    return layout.station_of[layout.groups[group].channels]
