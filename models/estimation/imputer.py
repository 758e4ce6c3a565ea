"""Runs a trained model over consecutive windows. The live core and `fill` both use this."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np

from thinsense.base.array_files import Arrays
from thinsense.base.errors import InputError
from thinsense.base.records import unflatten
from thinsense.city.recording import Frame
from thinsense.models.estimation.bands import held_band, within
from thinsense.models.estimation.calendar import calendar_values
from thinsense.models.estimation.contract import checked_bands, storable
from thinsense.models.estimation.estimates import Estimates, Held
from thinsense.models.estimation.estimator import Band, Observed
from thinsense.models.estimation.flags import IMPLAUSIBLE
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.timeline import Timeline


class Imputer:
    """Completes consecutive windows of readings with a model's estimates.

    `advance` never looks ahead, so the windows may be of any length.
    """

    def __init__(self, model: Model, cold_start: bool = False) -> None:
        """With `cold_start`, it does without what the model remembers of each sensor's errors."""
        self.model = model
        self._cold_start = cold_start
        self._circular = np.asarray(model.layout.per_channel("circular"))
        self._identities = model.identities
        self._state = model.trained.new_state(cold_start)
        if not (self._state is None or dataclasses.is_dataclass(self._state)):
            raise InputError(
                f"the estimator {model.method} has a {type(self._state).__name__} as its state; "
                "it should be a dataclass of arrays"
            )

    def snapshot(self) -> Arrays:
        """Return a copy of the estimator's state, which is empty if it has none."""
        return copy.deepcopy(storable(self.model.method, "state", self._state))

    def restore(self, arrays: Arrays) -> None:
        """Go on from a snapshot of an imputer of the same model."""
        self._state = self.model.trained.new_state(self._cold_start)
        if arrays and self._state is not None:
            self._state = unflatten(type(self._state), copy.deepcopy(arrays))
            self.model.trained.repair(self._state)

    def copy(self) -> Self:
        """Return an imputer that goes on from here without changing this one."""
        other = copy.copy(self)
        other._state = copy.deepcopy(self._state)
        return other

    def advance(
        self, frames: Sequence[Frame], held: Sequence[Held | None] | None = None
    ) -> list[Estimates]:
        """Take the next frame of each group, and return its values as users get them.

        `held` has, for each group, what stands in for the readings of quiet send-on-delta sensors.
        """
        model = self.model
        held = held or [None] * len(frames)
        window = [self._observe(frame, quiet) for frame, quiet in zip(frames, held, strict=True)]
        return self._completed(frames, held, window, model.trained.estimate(window, self._state))

    def smooth(self, windows: Iterable[Sequence[Frame]]) -> Iterator[list[Estimates]]:
        """Take all the windows of a recording, and yield their values with later readings used."""
        taken = []

        def observed() -> Iterator[list[Observed]]:
            for frames in windows:
                taken.append((frames, [self._observe(frame, None) for frame in frames]))
                yield taken[-1][1]

        bands = self.model.trained.smooth(observed(), self._state)
        for (frames, window), found in zip(taken, bands, strict=True):
            yield self._completed(frames, [None] * len(frames), window, found)

    def _completed(
        self,
        frames: Sequence[Frame],
        held: Sequence[Held | None],
        window: Sequence[Observed],
        bands: list[Band],
    ) -> list[Estimates]:
        model = self.model
        if model.trained.check_output:
            bands = checked_bands(model.method, model.components.layout, window, bands)
        return [self._combine(*parts) for parts in zip(frames, held, window, bands, strict=True)]

    def _observe(self, frame: Frame, held: Held | None) -> Observed:
        """Return what the estimator may see of a frame. An implausible value never reaches it."""
        model, components, n = self.model, self.model.components, frame.group
        timeline = Timeline.of(model.layout, n, frame.slots)
        spread = model.baseline.spread[n]
        delta = np.zeros(len(spread), np.float32)
        if not frame.slots:  # as in most steps, for a slow group
            nothing = np.zeros((0, len(spread)), np.float32)
            return Observed(timeline, nothing, nothing, spread, nothing > 0, delta)
        values, missing = frame.values, np.isnan(frame.values)
        if held:
            values = np.where(missing, held.value, values)
            delta = components.expand_delta(n, held.delta)
        channels = model.layout.groups[n].channels
        values = model.layout.without_small_negatives(channels, values)
        plausible = model.plausible.holds(channels, values)
        is_held = (plausible & missing).take(components.source(n), 1)
        variables = components.expand(n, np.where(plausible, values, np.nan))
        calendar = calendar_values(model.baseline.calendar[n], timeline.local)
        calendar.flags.writeable = False  # the estimator is scored against it
        return Observed(timeline, variables, calendar, spread, is_held, delta)

    def _combine(self, frame: Frame, held: Held | None, seen: Observed, band: Band) -> Estimates:
        """Choose each value: a trusted reading, else a trusted held value, else the estimate."""
        model, components, n = self.model, self.model.components, frame.group
        readings = frame.values
        if not len(readings):
            nowhere = np.zeros(readings.shape, bool)
            no_flags = nowhere.view(np.int8)
            return Estimates(readings, readings, readings, readings, no_flags, readings, nowhere)
        channels = model.layout.groups[n].channels
        bounds = model.plausible.bounds[:, channels]
        by_channel = components.collapse_band(n, band.value, band.low, band.high)
        value, low, high = within(bounds, *by_channel)
        calendar = np.clip(components.collapse(n, seen.calendar), *bounds, dtype=np.float32)

        not_negative = model.layout.without_small_negatives(channels, readings)
        implausible = ~np.isnan(readings) & ~model.plausible.holds(channels, not_negative)
        own_flags = np.int8(0) if band.flags is None else components.first(n, band.flags)
        flags = np.where(implausible, np.int8(IMPLAUSIBLE), own_flags)
        trusted = flags == 0

        is_held = components.first(n, seen.held) & trusted
        if held:
            circular = self._circular[channels]
            held_low, held_high = held_band(held.value, held.delta, bounds, circular)
            np.copyto(value, held.value, where=is_held)
            np.copyto(low, held_low, where=is_held)
            np.copyto(high, held_high, where=is_held)
        no_reading = np.full_like(value, np.nan)
        estimates = Estimates(value, low, high, calendar, flags, no_reading, is_held)
        return self._identities[n].enforced(estimates.with_readings(readings, trusted))
