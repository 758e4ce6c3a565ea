"""Speeds as the paper's models see them: gaps filled, standardised, split and made into levels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from thinsense.base.arrays import Floats, Ints
from thinsense.base.errors import InputError
from thinsense.city.recording import Recording
from thinsense.city.times import format_date
from thinsense.models.congestion.levels import hold_last, level_of, quartiles
from thinsense.models.congestion.model import speeds_only

MIN_SLOTS = 576
_STUCK_SD = 1e-3
"""A detector whose speed varied less than this in training counts as stuck."""


class Split(NamedTuple):
    """The slots from which forecasts are made, in the paper's 70/10/20 split by time.

    A slot belongs to the part that holds the slot after it, which is the one that is forecast.
    """

    training: Ints
    validation: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class PreparedSpeeds:
    """Speeds with no gaps, and their levels. All that is fitted comes from the training part."""

    z_scores: Floats
    """By slot and detector."""
    training_city_speed: Floats
    thresholds: Floats
    """The city's speeds at or under which traffic is moderate, high and severe."""
    levels: Ints
    """The city's level in each slot."""


@dataclass(frozen=True, eq=False)
class Speeds:
    """The study's speeds as they were measured, in consecutive slots."""

    times_s: Ints
    measured: Floats
    """By slot and detector. It is NaN where there is no reading."""
    unit: str
    timezone: str

    @classmethod
    def of(cls, recording: Recording) -> "Speeds":
        """Take the slots from the first speed to the last, and the detectors that ever read one."""
        loops = speeds_only(recording)
        layout = loops.layout
        (frame,) = loops.window(recording.start_s, recording.end_s)
        known = ~np.isnan(frame.values)
        with_speeds = np.flatnonzero(known.any(1))
        if len(with_speeds) < MIN_SLOTS:
            raise InputError(
                f"the data has speeds at only {len(with_speeds)} times; "
                f"give at least {MIN_SLOTS}, two days of 5 minutes"
            )
        rows = slice(with_speeds[0], with_speeds[-1] + 1)
        speeds = cls(
            times_s=layout.grids[0].starts(np.asarray(frame.slots))[rows],
            measured=frame.values[rows, known.any(0)],
            unit=layout.channels["unit"].iloc[0],
            timezone=layout.timezone,
        )
        for name, part in speeds.split._asdict().items():
            if np.isnan(speeds.measured[part + 1]).all():
                raise InputError(
                    f"the {name} part of the 70/10/20 split has no speeds; give one unbroken period"
                )
        return speeds

    @property
    def period_s(self) -> int:
        """The length of a slot."""
        return int(self.times_s[1] - self.times_s[0])

    @property
    def split(self) -> Split:
        """The slots of the training, validation and test parts."""
        count = len(self.times_s)
        return Split(*np.split(np.arange(count - 1), [count * 7 // 10 - 1, count * 8 // 10 - 1]))

    def dates(self, slots: Ints | slice = slice(None)) -> list[str]:
        """Return the dates of the first and the last of these slots."""
        ends_s = self.times_s[slots][[0, -1]]
        return [format_date(end_s, self.timezone) for end_s in ends_s.tolist()]

    def prepared(self, causal: bool) -> PreparedSpeeds:
        """Fill the gaps, standardise, and find the levels.

        The paper fills a gap by a line to the next reading, which is not yet known. With `causal`,
        the last reading is held instead.
        """
        training = slice(len(self.split.training) + 1)
        table = pd.DataFrame(self.measured)
        if causal:
            mean_speed = table[training].mean().fillna(np.nanmean(self.measured[training]))
            filled = hold_last(self.measured, mean_speed.to_numpy(np.float32))
        else:
            filled = table.interpolate(limit_direction="both").to_numpy()
        mean = filled[training].mean(0, np.float64)
        sd = filled[training].std(0, np.float64)
        # A stuck detector would be far out of scale once it moved, so its z-score stays 0.
        z_scores = (filled - mean) / np.where(sd > _STUCK_SD, sd, np.inf)
        city_speed = filled.mean(1, np.float64)
        thresholds = quartiles(city_speed[training])
        return PreparedSpeeds(
            z_scores=z_scores.astype(np.float32, "C"),
            training_city_speed=city_speed[training],
            thresholds=thresholds,
            levels=level_of(city_speed, thresholds),
        )
