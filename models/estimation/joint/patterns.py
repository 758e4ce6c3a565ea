"""The ways in which sensors fall silent in the outages that the networks are trained on.

Each pattern says which of a tile's channels are silent, by slot and channel.
"""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Bools, Ints
from thinsense.city.times import DAY_S

_OUTAGE_SLOTS = 24
_FAILED_SHARES = [0.05, 0.2, 0.2, 0.5]
"""In each outage of random stations, one of these shares of them is silent."""
_KEPT_SHARES = [0.06, 0.1, 0.15, 0.3, 0.6]
"""In each episode of a thinned network, one of these shares of the stations is kept."""
_MOST_EPISODES = 5
_QUANTITY_EPISODES = 12
_OFF_SHARES, _OFF_CHANCES = [0.2, 0.5, 0.8, 1], [0.35, 0.3, 0.25, 0.1]
"""In each of those episodes, one of these shares of the quantities is off, by these chances."""
_GAP_SLOTS = [1, 1, 2, 2, 3, 4, 6, 9, 16]
_SLOTS_BETWEEN_GAPS = [1, 2, 4, 8, 16]
_GAP_SHARES = [0.1, 0.3, 0.65, 0.65, 0.95, 1, 1]
"""A short gap has one of those lengths, and silences one of these shares of the stations."""
_VISIT_OUTAGES, _CYCLE_OUTAGES = 7, 30
"""A part-time station is on for the length of this many outages, in each cycle of this many."""
_PART_TIME_SHARE = 0.4


def outage_slots(period_s: int) -> int:
    """Return how long an outage lasts: a day of hourly readings, or one slot of daily ones."""
    return _OUTAGE_SLOTS if period_s < DAY_S else 1


@dataclass(frozen=True)
class Patterns:
    """Draws patterns of silence over some slots of one tile."""

    station_of: Ints
    """Each channel's station, counted within the tile."""
    series_of: Ints
    outage_of: Ints
    """Each slot's number, counted in the length of an outage."""
    rng: np.random.Generator

    def one_of_each(self) -> list[Bools]:
        """Return a pattern of each kind, and two of each common one."""
        return [
            self.outages(),
            self.outages(),
            self.short_gaps(),
            self.short_gaps(),
            self.few_kept(),
            self.few_kept(),
            self.part_time(),
            self.quantities_off(),
        ]

    @property
    def _stations(self) -> int:
        return int(self.station_of.max()) + 1

    @property
    def _outages(self) -> int:
        return int(self.outage_of[-1]) + 1

    def outages(self) -> Bools:
        """Silence other stations in each outage."""
        share = self.rng.choice(_FAILED_SHARES, (self._outages, 1))
        failed = self.rng.random((self._outages, self._stations)) < share
        return np.asarray(failed[:, self.station_of][self.outage_of])

    def short_gaps(self) -> Bools:
        """Silence some stations, or all, for a few slots at a time."""
        rng, slots = self.rng, len(self.outage_of)
        lengths = [rng.choice(_SLOTS_BETWEEN_GAPS, slots), rng.choice(_GAP_SLOTS, slots)]
        spell_of = np.cumsum(np.column_stack(lengths)).searchsorted(np.arange(slots), "right")
        spells = spell_of[-1] + 1
        share = rng.choice(_GAP_SHARES, spells) * (np.arange(spells) % 2)
        failed = rng.random((spells, self._stations)) < share[:, None]
        return np.asarray(failed[:, self.station_of][spell_of])

    def few_kept(self) -> Bools:
        """Silence most stations, for a few long episodes."""
        rng = self.rng
        episodes = int(rng.integers(1, _MOST_EPISODES + 1))
        # Stations keep about their order from one episode to the next, so most silences are long.
        rank = (rng.random(self._stations) + rng.random((episodes, 1)) * 0.5) % 1
        off = rank > rng.choice(_KEPT_SHARES, (episodes, 1))
        episode_of = np.sort(rng.integers(episodes, size=self._outages))
        return np.asarray(off[episode_of][:, self.station_of][self.outage_of])

    def part_time(self) -> Bools:
        """Hear some stations only on regular visits."""
        is_part_time = self.rng.random(self._stations) < _PART_TIME_SHARE
        phase = self.rng.integers(_CYCLE_OUTAGES, size=self._stations)
        is_away = (self.outage_of[:, None] + phase) % _CYCLE_OUTAGES >= _VISIT_OUTAGES
        return np.asarray((is_away & is_part_time)[:, self.station_of])

    def quantities_off(self) -> Bools:
        """Silence whole quantities, for episodes of equal length."""
        draws = self.rng.random((_QUANTITY_EPISODES, self.series_of.max() + 1))
        off = draws < self.rng.choice(_OFF_SHARES, (_QUANTITY_EPISODES, 1), p=_OFF_CHANCES)
        episode_of = self.outage_of * _QUANTITY_EPISODES // self._outages
        return np.asarray(off[:, self.series_of][episode_of])
