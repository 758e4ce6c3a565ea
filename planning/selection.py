"""Finds the channels that tell most about the rest for their cost, by greedy variance reduction."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.models.estimation.covariances import Covariances
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.relative_error import relative_error, usual_spreads
from thinsense.models.means import mean_of
from thinsense.planning.costs import Costs
from thinsense.planning.tiles import TileUncertainty

_ROUNDING_ALLOWANCE = 1 + 1e-9
"""A budget is stretched by this factor, so that rounding never refuses a cost that equals it."""

_CONTEXT_NOISE = 0.4
"""The variance with which one kept channel tells its quantity's citywide anomaly. Assumed."""
_CONTEXT_COUNTS = np.array([1, 4, 16])
"""That variance falls only at these numbers of channels, since each fall changes all gains."""
_SPARE_SHARE = 0.75
"""With a spare, this much of a unit's gain is what it adds after the worst loss. Assumed."""
_WORKING_PRESENCE = 1e-3
"""A unit with less presence than this has stopped working, and is never chosen."""
_EXCHANGE_ROUNDS = 3
_MOST_EXCHANGED_UNITS = 40
_MOST_EXCHANGED_TILES = 8
"""Each exchange repeats the greedy choice, so only a small plan in a small city gets any."""
_NORMAL_MAE = (2 / np.pi) ** 0.5
"""The mean absolute value of a normal error, in standard deviations."""
_TINY = 1e-12
"""Stands in for a divisor of zero."""


class ChannelRanker:
    """Chooses channels from a joint model's covariances alone, with no trial on any data.

    It switches whole units on: stations, or else single channels. A choice is a mask over the
    channels, named `kept`, and `weight` says how much each channel's error matters.
    """

    def __init__(
        self, model: Model, costs: Costs, by_station: bool = True, spare: bool = False
    ) -> None:
        """With `spare`, a unit is valued mostly by what it adds once the best station is lost."""
        layout = model.layout
        self._model = model
        self._layout = layout
        self._costs = costs
        self._spare = spare
        self._covariances = Covariances.of(model)
        self.presence = self._covariances.presence
        """About the share of recent history in which each channel had readings."""
        self._unit_of = layout.station_of if by_station else np.arange(len(layout.channels))
        self._unit_count = int(self._unit_of.max()) + 1
        self._tiles = [
            TileUncertainty(tile, self._unit_of, layout.station_of, self.presence)
            for tile in self._covariances.tiles
        ]
        self._tiles_of_unit: list[list[int]] = [[] for _ in range(self._unit_count)]
        for number, tile in enumerate(self._tiles):
            for unit in tile.units.tolist():
                self._tiles_of_unit[unit].append(number)

    def weights(self, targets: Bools) -> Floats:
        """Return weights by which each target quantity counts the same, shared out by spread."""
        quantity_of = self._layout.quantity_of
        size = self._covariances.spread * self.presence * targets
        totals = np.maximum(np.bincount(quantity_of, size), _TINY)
        return np.asarray(size / totals[quantity_of])

    def prices(self, kept: Bools) -> Floats:
        """Return what each unit would add to the cost of `kept`."""
        return self._costs.extra(kept, np.arange(len(kept)), self._unit_of)

    def picks(
        self, kept: Bools, weight: Floats, budget: float = np.inf, among: Bools | bool = True
    ) -> Iterator[Ints]:
        """Yield the channels of each unit to add, best for its price first.

        Only units with a channel `among` those given are added, and the total stays in `budget`.
        """
        kept = kept.copy()
        spent = self._costs.total(kept)
        price = self.prices(kept)
        presence = np.bincount(self._unit_of, self.presence * (among & ~kept), self._unit_count)
        ruled_out = presence < _WORKING_PRESENCE
        gain = np.zeros(self._unit_count)
        gains_by_tile = [np.zeros(len(tile.units)) for tile in self._tiles]
        noise = self._context_noise(kept)
        every_tile = range(len(self._tiles))
        stale_tiles = set(every_tile)
        while True:
            for number in stale_tiles:
                tile = self._tiles[number]
                fresh = self._gains(tile, kept, noise, weight)
                gain[tile.units] += fresh - gains_by_tile[number]
                gains_by_tile[number][:] = fresh
            ruled_out |= spent + price > budget * _ROUNDING_ALLOWANCE
            if ruled_out.all():
                return
            unit = int(np.where(ruled_out, -np.inf, gain / np.maximum(price, _TINY)).argmax())
            channels = np.flatnonzero((self._unit_of == unit) & ~kept)
            kept[channels] = True
            ruled_out[unit] = True
            spent += price[unit]
            yield channels
            self._reprice_station(price, kept, channels[0])
            noise_before, noise = noise, self._context_noise(kept)
            is_local = (noise == noise_before).all()
            stale_tiles = set(self._tiles_of_unit[unit] if is_local else every_tile)

    def random_picks(self, kept: Bools, rng: np.random.Generator) -> Iterator[Ints]:
        """Yield the channels of each working unit that is not yet kept, in a random order."""
        candidates = (self.presence > _WORKING_PRESENCE) & ~kept
        for unit in rng.permutation(np.unique(self._unit_of[candidates])):
            yield np.flatnonzero(self._unit_of == unit)

    def affordable(self, kept: Bools, picks: Iterable[Ints], budgets: Floats) -> list[Bools]:
        """Return, for each budget, `kept` with as many of the first picks as it pays for.

        Empty and repeated choices are left out.
        """
        never = len(kept) + 1
        rank = np.where(kept, 0, never)
        for number, channels in enumerate(picks, 1):
            rank[channels] = np.minimum(rank[channels], number)
        ranks = range(int(rank[rank < never].max(initial=0)) + 1)

        def cost_up_to(last: int) -> float:
            return self._costs.total(rank <= last)

        limits = budgets * _ROUNDING_ALLOWANCE
        counts = {bisect.bisect_right(ranks, limit, key=cost_up_to) for limit in limits}
        choices = (rank < count for count in sorted(counts))
        return [choice for choice in choices if choice.any()]

    def within(
        self, budget: float, required: Bools, weight: Floats, among: Bools | bool = True
    ) -> Bools:
        """Return the greedy choice for a budget.

        A small one is then improved by exchanges: each unit in turn is taken out, and what that
        saves is spent again on others.
        """

        def filled(kept: Bools, barred_unit: int = -1) -> Bools:
            kept = kept.copy()
            allowed = among & (self._unit_of != barred_unit)
            for channels in self.picks(kept, weight, budget, allowed):
                kept[channels] = True
            return kept

        best = filled(required)
        least_error = self._expected_error(best, weight)
        for _ in range(_EXCHANGE_ROUNDS):
            error_before = least_error
            for unit in self._exchangeable_units(best & ~required):
                other = filled(best & (self._unit_of != unit) | required, unit)
                if (error := self._expected_error(other, weight)) < least_error:
                    best, least_error = other, error
            if least_error == error_before:
                break
        return best

    def most_needed(self, kept: Bools, count: int) -> list[int]:
        """Return the kept stations whose loss is expected to matter most."""
        noise = self._context_noise(kept)
        weight = self.weights(np.ones_like(kept))
        harms = Counter[int]()
        for tile in self._tiles:
            harms.update(tile.harms(kept[tile.channels], noise, weight[tile.channels]))
        return [station for station, _ in harms.most_common(count)]

    def expected_relative_error(self, kept: Bools) -> float:
        """Return the headline error that the covariances expect of a choice."""
        quantity_of = self._layout.quantity_of
        weight = self.weights(np.ones_like(kept))
        with_no_sensors = self._deviations(np.zeros_like(kept), weight)
        share_left = self._deviations(kept, weight) * ~kept / np.maximum(with_no_sensors, _TINY)
        calendar_errors = _NORMAL_MAE * usual_spreads(self._model) * self.presence
        readings = np.bincount(quantity_of, self.presence)
        mae = mean_of(np.bincount(quantity_of, calendar_errors * share_left), readings)
        calendar_mae = mean_of(np.bincount(quantity_of, calendar_errors), readings)
        return relative_error(mae, calendar_mae, self._model)

    def _expected_error(self, kept: Bools, weight: Floats) -> float:
        """Return the sum, over the quantities, of the mean deviation left in what is not kept."""
        quantity_of = self._layout.quantity_of
        estimated_weight = weight * ~kept
        left = np.bincount(quantity_of, estimated_weight * self._deviations(kept, weight))
        totals = np.maximum(np.bincount(quantity_of, estimated_weight), _TINY)
        return float((left / totals).sum())

    def _deviations(self, kept: Bools, weight: Floats) -> Floats:
        """Return each channel's standard deviation, given the kept ones."""
        noise = self._context_noise(kept)
        deviations = np.zeros(len(kept))
        for tile in self._tiles:
            live = kept[tile.channels]
            if self._spare:
                live = tile.after_worst_loss(live, noise, weight[tile.channels])
            deviations[tile.channels] = np.sqrt(np.diag(tile.posterior(live, noise)).clip(0))
        return deviations

    def _context_noise(self, kept: Bools) -> Floats:
        """Return the variance with which the kept channels tell each series' citywide anomaly."""
        count = np.bincount(self._covariances.series_of, kept[self._covariances.channel_of])
        level = np.searchsorted(_CONTEXT_COUNTS, count, "right")
        return np.where(level > 0, _CONTEXT_NOISE / _CONTEXT_COUNTS[level - 1], np.inf)

    def _gains(self, tile: TileUncertainty, kept: Bools, noise: Floats, weight: Floats) -> Floats:
        live = kept[tile.channels]
        weight = weight[tile.channels]
        gains = tile.gains(live, noise, weight)
        if not self._spare:
            return gains
        gains_after_loss = tile.gains(tile.after_worst_loss(live, noise, weight), noise, weight)
        return (1 - _SPARE_SHARE) * gains + _SPARE_SHARE * gains_after_loss

    def _reprice_station(self, price: Floats, kept: Bools, channel: int) -> None:
        """Update the prices at a channel's station, whose shared costs are now paid for."""
        station_of = self._layout.station_of
        channels = np.flatnonzero(station_of == station_of[channel])
        units, unit_of = np.unique(self._unit_of[channels], return_inverse=True)
        price[units] = self._costs.extra(kept, channels, unit_of)

    def _exchangeable_units(self, chosen: Bools) -> list[int]:
        units: list[int] = np.unique(self._unit_of[chosen]).tolist()
        is_small = len(units) <= _MOST_EXCHANGED_UNITS and len(self._tiles) <= _MOST_EXCHANGED_TILES
        return units if is_small else []
