"""The faults that are active, and what they do to readings."""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.base.seeds import stream
from thinsense.broker.protocol.fault_types import FaultType
from thinsense.city.layout import Layout
from thinsense.city.times import DAY_S


@dataclass(frozen=True)
class Target:
    """The channels and gateways that a fault affects."""

    channels: Bools
    gateways: Bools


@dataclass
class _ActiveFault:
    """One fault. Its arrays have an entry for each channel."""

    type: FaultType
    target: Target
    size: Floats
    since_s: Floats
    stuck_at: Floats
    """The first reading since the fault began, or NaN before there is one."""


class Faults:
    """The active faults of a fleet, each known by a number that the caller gives it."""

    dead: Bools
    """The channels that read nothing."""
    distorted: Bools
    """The channels that read wrong values."""
    cut_off: Bools
    """The nodes that cannot send."""
    gateways_down: Bools

    def __init__(self, layout: Layout, gateways: int, seed: int) -> None:
        self._layout = layout
        self._seed = seed
        self._active: dict[int, _ActiveFault] = {}
        self._no_target = Target(np.zeros(len(layout.channels), bool), np.zeros(gateways, bool))
        self._update_masks()

    def set(self, number: int, fault: FaultType, target: Target, size: Floats, time_s: int) -> None:
        """Start a fault, or change its target. Channels that it already affects go on as before."""
        if number not in self._active:
            since_s = np.zeros(len(target.channels))
            stuck_at = np.zeros(len(target.channels), np.float32)
            self._active[number] = _ActiveFault(fault, self._no_target, size, since_s, stuck_at)
        active = self._active[number]
        added = target.channels & ~active.target.channels
        active.since_s[added] = time_s
        active.stuck_at[added] = np.nan
        active.target = target
        self._update_masks()

    def target(self, number: int) -> Target:
        """Return what a fault affects now, which is nothing if it is not active."""
        return self._active[number].target if number in self._active else self._no_target

    def repair(self, number: int) -> None:
        """End one fault, wherever it is active."""
        self._active.pop(number, None)
        self._update_masks()

    def restore(self, target: Target) -> None:
        """End every fault on these channels and gateways."""
        for active in self._active.values():
            active.target = Target(
                active.target.channels & ~target.channels,
                active.target.gateways & ~target.gateways,
            )
        self._update_masks()

    def distort(self, span: slice, truth: Floats, time_s: int) -> Floats:
        """Return what the channels in `span` read in place of their true values."""
        values = truth
        for active in self._active.values():
            affected = active.target.channels[span]
            size = active.size[span]
            if active.type == "stuck":
                stuck_at = active.stuck_at[span]
                np.copyto(stuck_at, truth, where=np.isnan(stuck_at))
                values = np.where(affected, stuck_at, values)
            elif active.type == "drifting":
                values = values + affected * size * (time_s - active.since_s[span]) / DAY_S
            elif active.type == "noisy":
                noise = stream(self._seed, "noisy", time_s, span.start).normal(size=len(truth))
                values = values + affected * size * noise
        return values

    def _update_masks(self) -> None:
        self._active = {
            number: active
            for number, active in self._active.items()
            if active.target.channels.any() or active.target.gateways.any()
        }
        self.dead = self._channels_with("dead")
        self.distorted = self._channels_with("stuck", "drifting", "noisy")
        self.cut_off = self._layout.stations_with(self._channels_with("blackout"))
        gateways = [active.target.gateways for active in self._active.values()]
        self.gateways_down = np.logical_or.reduce([self._no_target.gateways, *gateways])

    def _channels_with(self, *types: FaultType) -> Bools:
        masks = [active.target.channels for active in self._active.values() if active.type in types]
        return np.asarray(np.logical_or.reduce([self._no_target.channels, *masks]))
