"""What a fleet would cost in a day, and whether it can work at all, found before it runs."""

import numpy as np
import pandas as pd

from thinsense.city.arrays import Floats, Ints
from thinsense.city.times import DAY_S
from thinsense.edge.fleet import Fleet
from thinsense.edge.meters import Meters
from thinsense.edge.policies import Reporter

_SOME_TIME_S = 1_700_000_000
_SOME_VALUE = 123.45

Parts = list[tuple[Ints, Floats]]
"""For each part of a cost, every channel's share of it and every share's price."""


def _fullest(fleet: Fleet, group: int, reporter: Reporter, first_only: bool = False) -> tuple[Ints, Ints, Ints]:
    """Each of a group's nodes, the size of its fullest payload, and the least time between two."""
    span, grid = fleet.layout.groups[group].channels, fleet.layout.grids[group]
    slot, owner = grid.slot(_SOME_TIME_S), fleet.layout.station_of[span]
    first = np.diff(owner, prepend=-1) != 0
    values = np.where(first | (not first_only), _SOME_VALUE, np.nan).astype(np.float32)
    uplinks = reporter.largest(slot, values, grid.start(slot + 1))
    return uplinks.node, fleet.formats.sizes(uplinks), reporter.slots_an_uplink[first] * grid.period_s


def check_setup(fleet: Fleet) -> None:
    if fleet.lorawan:
        columns = zip(*(_fullest(fleet, *pair) for pair in enumerate(fleet.reporters)), strict=True)
        node, sizes, period_s = map(np.concatenate, columns)
        mine = fleet.lorawan.nodes[node] & (np.bincount(fleet.layout.station_of, fleet.kept) > 0)[node]
        if mine.any():
            fleet.lorawan.check(node[mine], sizes[mine], period_s[mine])


def _daily(fleet: Fleet, meter: str, baseline: bool) -> Parts:
    """What a node pays for its uplinks, and what each channel adds. Send-on-delta is taken to send every time."""
    layout, uplink_cost, channel_cost = fleet.layout, [], []
    reporters = fleet.all_on_reporters if baseline else fleet.reporters
    for n, group in enumerate(layout.groups):
        costs = []
        for first_only in (True, False):
            meters, (node, sizes, period_s) = Meters(len(layout.stations)), _fullest(fleet, n, reporters[n], first_only)
            for link in fleet.links:
                link.charge(meters, node[link.nodes[node]], sizes[link.nodes[node]])
            costs.append(meters[meter][node] * DAY_S / period_s)
        channels = np.bincount(layout.station_of[group.channels])[node]
        each = (costs[1] - costs[0]) / np.maximum(channels - 1, 1)
        uplink_cost.append(costs[0] - each)
        channel_cost.append(each.repeat(channels))
    uplink_of = pd.factorize(layout.group_of * len(layout.stations) + layout.station_of)[0]
    return [(uplink_of, np.concatenate(uplink_cost)), (np.arange(len(uplink_of)), np.concatenate(channel_cost))]


def daily_bytes(fleet: Fleet, baseline: bool) -> Parts:
    return _daily(fleet, "link_bytes", baseline)


def daily_energy(fleet: Fleet, baseline: bool) -> Parts:
    every = fleet.devices.policy.each("every")[fleet.layout.station_of] ** (not baseline)
    return [
        *_daily(fleet, "radio_j", baseline),
        fleet.sensors.daily_j(every),
        (fleet.layout.station_of, fleet.idle_w * DAY_S),
    ]
