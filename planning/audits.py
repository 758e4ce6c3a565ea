"""Chooses the retired stations that stay on so that a real city's estimates can be scored."""

import math

from thinsense.base.arrays import Bools, Floats
from thinsense.base.notes import note, some
from thinsense.base.seeds import stream
from thinsense.city.layout import Layout

_WORKING_PRESENCE = 0.5
"""A channel that lacked more than half of its recent readings would score too little."""


def audit_stations(
    layout: Layout, kept: Bools, presence: Floats, share: float, seed: int
) -> tuple[str, ...]:
    """Draw a share of each kind's retired stations that still work, rounded up.

    The relative error needs an audit of every estimated quantity, so a station with one that has
    none yet is drawn first.
    """
    if not share:
        return ()
    is_on = layout.stations_with(kept)
    working = layout.channels[(presence > _WORKING_PRESENCE) & ~is_on[layout.station_of]]
    quantities_of = working.groupby("station")["quantity"].agg(set).to_dict()
    candidates = layout.stations[layout.station_ids.isin(quantities_of)]
    shuffled = candidates.sample(frac=1, random_state=stream(seed, "audit"))

    unaudited = set(layout.channels["quantity"][~kept])
    chosen: list[str] = []
    for _, stations in shuffled.groupby("kind")["station"]:
        left = stations.tolist()
        count = math.ceil(len(stations) * share)
        while count:
            best = max(left, key=lambda station: len(quantities_of[station] & unaudited))
            if not quantities_of[best] & unaudited:
                break
            unaudited -= quantities_of[best]
            chosen.append(best)
            left.remove(best)
            count -= 1
        chosen += left[:count]
    if unaudited:
        note(
            f"no audit sensor measures {some(sorted(unaudited))}, so real sensors will give no "
            "relative error; raise --audit, or keep those channels with --require"
        )
    return tuple(layout.station_ids[layout.station_ids.isin(chosen)])
