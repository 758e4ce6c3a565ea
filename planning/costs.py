"""What keeping a channel costs, by each measure that a budget can be given in."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from pydantic import BaseModel

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.errors import InputError
from thinsense.base.notes import some
from thinsense.city.layout import Layout
from thinsense.city.times import DAY_S

Measure = Literal["bytes", "energy", "readings", "nodes", "money"]

UNITS = {
    "bytes": "link bytes a day",
    "energy": "joules a day",
    "readings": "readings a day",
    "nodes": "nodes",
    "money": "money",
}
_BUDGET_SUFFIXES = {
    "bytes": {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9},
    "energy": {"J": 1, "kJ": 1e3, "MJ": 1e6, "Wh": 3600, "kWh": 3.6e6},
}


@dataclass(frozen=True)
class Costs:
    """The cost of any choice of channels, as a sum of terms.

    A term is a pair of arrays: the item that each channel needs, such as its node's uplink, and
    each item's price. An item is paid for once, if any of its channels is on. The channels of an
    item all belong to one station.
    """

    terms: Sequence[tuple[Ints, Floats]]

    def total(self, kept: Bools) -> float:
        """Return the cost of keeping these channels on."""
        return float(sum(price[np.unique(item_of[kept])].sum() for item_of, price in self.terms))

    def extra(self, kept: Bools, channels: Ints, unit_of: Ints) -> Floats:
        """Return what switching on each unit would add to the cost of `kept`.

        `channels` are those of whole stations, and `unit_of` numbers their units from zero.
        """
        added = np.zeros(unit_of.max() + 1)
        for item_of, price in self.terms:
            items = item_of[channels]
            _, once = np.unique(unit_of * len(price) + items, return_index=True)
            unpaid = ~np.isin(items[once], items[kept[channels]])
            added += np.bincount(unit_of[once], price[items[once]] * unpaid, len(added))
        return added


class CostData(BaseModel):
    """`Costs` and the baseline's cost as plain numbers, which can go to another process as JSON."""

    terms: list[tuple[list[int], list[float]]]
    baseline_cost: float
    """The cost with every node on and reporting every slot."""

    @classmethod
    def of(cls, costs: Costs, baseline_cost: float) -> Self:
        """Return these costs as plain numbers."""
        terms = [(item_of.tolist(), price.tolist()) for item_of, price in costs.terms]
        return cls(terms=terms, baseline_cost=baseline_cost)

    def to_costs(self) -> Costs:
        """Return the costs as arrays again."""
        return Costs([(np.array(item_of), np.array(price)) for item_of, price in self.terms])


def check_measure(measure: str, prices: Mapping[str, float]) -> None:
    """Raise InputError for an unknown measure, or for prices that the measure would ignore."""
    if measure not in get_args(Measure):
        choices = ", ".join(get_args(Measure))
        raise InputError(f"there is no cost {measure!r}; choose from {choices}")
    if prices and measure != "money":
        raise InputError("prices count only where the cost is money; add --cost money")


def reading_costs(layout: Layout, slots_a_reading: Ints) -> Costs:
    """Return costs in readings a day, where each station reads one slot in `slots_a_reading`."""
    slots_a_day = DAY_S / layout.period_s
    readings_a_day = slots_a_day / slots_a_reading[layout.station_of]
    return Costs([(np.arange(len(layout.channels)), readings_a_day)])


def node_costs(layout: Layout) -> Costs:
    """Return costs that count each station once."""
    return Costs([(layout.station_of, np.ones(len(layout.stations)))])


def money_costs(layout: Layout, prices: Mapping[str, float]) -> Costs:
    """Return costs in money.

    A kind, an id or a glob prices a station, and a later price overrides an earlier one. A
    quantity prices each of its channels.
    """
    station_price = np.full(len(layout.stations), np.nan)
    channel_price = np.zeros(len(layout.channels))
    for name, price in prices.items():
        matching_ids = fnmatch.filter(layout.station_ids, name)
        stations = (layout.stations["kind"] == name) | layout.station_ids.isin(matching_ids)
        channels = layout.channels["quantity"] == name
        if not 0 <= price < np.inf or not (stations.any() or channels.any()):
            raise InputError(
                f"the price {name}={price:g} is negative, or names no kind, station or quantity; "
                "correct it"
            )
        if stations.any():
            station_price[stations] = price
        else:
            channel_price[channels] = price
    unpriced = np.isnan(station_price) & (np.bincount(layout.station_of, channel_price) == 0)
    if unpriced.any():
        kinds = layout.stations["kind"][unpriced].unique().tolist()
        raise InputError(
            f"some nodes have no price: {some(kinds)}; give one with --price {kinds[0]}=AMOUNT"
        )
    by_station = layout.station_of, np.nan_to_num(station_price)
    by_channel = np.arange(len(layout.channels)), channel_price
    return Costs([by_station, by_channel])


def parse_budget(text: str, measure: str, baseline_cost: float) -> float:
    """Return the amount that a budget means: a share of the baseline's cost, or such as `2MB`."""
    factors = {"": 1, "%": baseline_cost / 100, **_BUDGET_SUFFIXES.get(measure, {})}
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(\S*)", text.strip())
    if not match or match[2] not in factors or (match[2] == "%" and float(match[1]) > 100):
        raise InputError(
            f"{text!r} is not a budget; write a share up to 100%, or an amount in {UNITS[measure]}"
        )
    return float(match[1]) * factors[match[2]]
