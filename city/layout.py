"""What a city has, without its values: stations, channels, roads and its clock."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.grid import Grid
from thinsense.city.quantities import Quantity, quantity
from thinsense.city.times import LocalTime

EARTH_RADIUS_M = 6_371_000


@dataclass(frozen=True)
class Group:
    """The channels that share a grid. They are consecutive in the layout."""

    grid: Grid
    channels: slice

    @property
    def size(self) -> int:
        """The number of its channels."""
        return int(self.channels.stop - self.channels.start)


@dataclass(frozen=True, eq=False)
class Layout:
    """A city's stations, channels, roads and clock. A channel is one quantity at one station.

    Everywhere in thinsense, an array over stations or channels follows the rows of these tables.
    """

    stations: pd.DataFrame
    """`station`, `kind`, `latitude`, `longitude` and `district`. The unknown is NaN or empty.

    It also has `name` and `type`, such as `traffic` or `background`, if any station has one.
    """
    channels: pd.DataFrame
    """`station`, `quantity`, `unit` and `group`, sorted by group and then like `stations`."""
    grids: tuple[Grid, ...]
    """The grid of each group, shortest period first."""
    roads: pd.DataFrame
    """`upstream` and `downstream` station ids, and `length_m`."""
    timezone: str
    """The zone of the city's clock."""
    holidays: str | None = None
    """The region whose holidays count as Sundays, such as `ES-MD`."""

    @classmethod
    def build(
        cls,
        channels: pd.DataFrame,
        timezone: str,
        holidays: str | None = None,
        stations: pd.DataFrame | None = None,
        roads: pd.DataFrame | None = None,
    ) -> tuple["Layout", Ints]:
        """Return a layout, and for each of its channels the row of `channels` that it came from.

        `channels` has `station`, `quantity`, `grid` and optionally `unit`. `stations` has `station`
        and any of the other columns. Stations and roads that no channel refers to are left out.
        """
        table = channels.reset_index(drop=True)
        grids = tuple(sorted(set(table["grid"])))
        group = table["grid"].map({grid: n for n, grid in enumerate(grids)}).to_numpy("int64")
        station, ids = pd.factorize(table["station"])
        order = np.lexsort((station, group))
        units = {name: quantity(name).unit for name in table["quantity"].unique()}
        default_unit = table["quantity"].map(units)
        table = table.assign(group=group, unit=table.get("unit", default_unit).fillna(default_unit))

        if roads is None:
            roads = pd.DataFrame(columns=list(_ROADS))
        roads = roads[roads["upstream"].isin(ids) & roads["downstream"].isin(ids)]
        layout = cls(
            stations=_station_table(table, stations),
            channels=_typed(table.iloc[order], _CHANNELS),
            grids=grids,
            roads=_typed(roads, _ROADS),
            timezone=timezone,
            holidays=holidays,
        )
        return layout, order

    def subset(self, channels: Bools) -> tuple["Layout", Ints]:
        """Return a layout of only these channels, and for each of them its number in this one."""
        grids = [self.grids[n] for n in self.group_of[channels]]
        table = self.channels[channels].assign(grid=grids)
        smaller, order = Layout.build(
            table, self.timezone, self.holidays, self.stations, self.roads
        )
        return smaller, np.flatnonzero(channels)[order]

    def channel_name(self, channel: int) -> str:
        """Return a channel's name for a message, such as `no2 at air-8`."""
        station, quantity = self.channels.iloc[channel][["station", "quantity"]]
        return f"{quantity} at {self.labels[station]}"

    @cached_property
    def labels(self) -> pd.Series:
        """By id, each station as people are shown it: `air-49 [Retiro]`, or the id alone."""
        ids = self.stations["station"]
        names = self.stations.get("name", ids)
        labels = ids.where((names == "") | (names == ids), ids + " [" + names + "]")
        return labels.set_axis(ids)

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        """The channels of each grid."""
        edges = np.searchsorted(self.channels["group"], np.arange(len(self.grids) + 1)).tolist()
        return tuple(
            Group(grid, slice(edges[n], edges[n + 1])) for n, grid in enumerate(self.grids)
        )

    @cached_property
    def station_ids(self) -> pd.Index:
        """The id of each station."""
        return pd.Index(self.stations["station"])

    @cached_property
    def station_of(self) -> Ints:
        """The station of each channel, as a row of `stations`."""
        return np.asarray(self.station_ids.get_indexer(self.channels["station"]))

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        """The quantities that are measured, in the order of their first channels."""
        return tuple(quantity(name) for name in self.channels["quantity"].unique())

    @cached_property
    def quantity_of(self) -> Ints:
        """The quantity of each channel, as a position in `quantities`."""
        return np.asarray(pd.factorize(self.channels["quantity"])[0])

    @cached_property
    def group_of(self) -> Ints:
        """The group of each channel, as a position in `groups`."""
        return np.asarray(self.channels["group"])

    @cached_property
    def period_s(self) -> Ints:
        """The length of each channel's slots."""
        return np.array([grid.period_s for grid in self.grids])[self.group_of]

    def stations_with(self, channels: Bools) -> Bools:
        """Return which stations have any of the flagged channels."""
        return np.asarray(np.bincount(self.station_of, channels) > 0)

    def per_channel(self, field: str) -> Any:
        """Return one field of `Quantity`, such as `low`, as an array over the channels."""
        return np.array([getattr(q, field) for q in self.quantities])[self.quantity_of]

    @cached_property
    def bounds(self) -> Floats:
        """Each channel's least and greatest possible value, in the precision of a reading."""
        return np.array([self.per_channel("low"), self.per_channel("high")], np.float32)

    def is_possible(self, channels: Ints, values: Floats) -> Bools:
        """Say whether each value lies within the bounds of its channel."""
        low, high = self.bounds
        is_in_range = (low[channels] <= values) & (values <= high[channels])
        return np.asarray(np.isfinite(values) & is_in_range)

    def without_small_negatives(self, channels: Ints | slice, values: Floats) -> Floats:
        """Return values with 0 for each concentration that noise has taken just under zero.

        Such a reading is kept as it was measured, but a model cannot take its square root.
        `channels` names the channels of the last axis.
        """
        is_small = (values < 0) & (values >= self._least_valid[channels])
        return np.where(is_small, np.float32(0), values) if is_small.any() else values

    @cached_property
    def _least_valid(self) -> Floats:
        return -np.array(self.per_channel("below_zero"), np.float32)

    def find(self, stations: Any, quantities: Any) -> Ints:
        """Return the channel of each pair of a station id and a quantity name, or -1."""
        pairs = pd.MultiIndex.from_arrays([stations, quantities])
        return np.asarray(self._channel_index.get_indexer(pairs))

    @cached_property
    def _channel_index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self.channels[["station", "quantity"]])

    def slot_at(self, channels: Ints, times_s: Ints) -> Ints:
        """Return, for each channel, the slot of its own grid that holds the time."""
        return self._by_grid(Grid.slots, channels, times_s)

    def start_of(self, channels: Ints, slots: Ints) -> Ints:
        """Return, for each channel, the time at which that slot of its own grid starts."""
        return self._by_grid(Grid.starts, channels, slots)

    def _by_grid(self, convert: Callable[[Grid, Ints], Ints], channels: Ints, given: Ints) -> Ints:
        converted = np.empty_like(given)
        group = self.group_of[channels]
        for n in np.flatnonzero(np.bincount(group)):
            rows = group == n
            converted[rows] = convert(self.grids[n], given[rows])
        return converted

    def local(self, times_s: Ints) -> LocalTime:
        """Return where these times fall in the city's day, week and year."""
        return LocalTime.of(times_s, self.timezone, self.holidays)

    def project_m(self, latitude: Any, longitude: Any) -> Floats:
        """Return places as metres east and north of the city's middle, on a flat map."""
        middle_latitude, middle_longitude = self._middle
        east = (np.asarray(longitude) - middle_longitude) * np.cos(np.radians(middle_latitude))
        north = np.asarray(latitude) - middle_latitude
        return np.asarray(np.radians(np.stack([east, north], axis=-1)) * EARTH_RADIUS_M)

    @cached_property
    def _middle(self) -> tuple[float, float]:
        return self.stations["latitude"].median(), self.stations["longitude"].median()

    @cached_property
    def positions_m(self) -> Floats:
        """Each station's place by `project_m`, NaN where unknown."""
        return self.project_m(self.stations["latitude"], self.stations["longitude"])

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for layouts whose channel numbers mean the same."""
        channels = self.channels[["station", "quantity", "group"]].to_dict("list")
        return hashlib.sha256(json.dumps([channels, repr(self.grids)]).encode()).hexdigest()[:16]

    def to_dict(self) -> dict[str, Any]:
        """Return the layout as plain values, which JSON can hold."""
        return {
            "stations": _plain(self.stations),
            "channels": _plain(self.channels),
            "roads": _plain(self.roads),
            "grids": [asdict(grid) for grid in self.grids],
            "timezone": self.timezone,
            "holidays": self.holidays,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Layout":
        """Return the layout that `to_dict` gave."""
        return cls(
            _typed_stations(pd.DataFrame(data["stations"])),
            _typed(pd.DataFrame(data["channels"]), _CHANNELS),
            tuple(Grid(**grid) for grid in data["grids"]),
            _typed(pd.DataFrame(data["roads"]), _ROADS),
            data["timezone"],
            data["holidays"],
        )


def channel_names(channels: pd.DataFrame, other_stations: Any) -> list[str]:
    """Return names for a message: `no2 at ash` if ash is among `other_stations`, or else `ash`."""
    stations = channels["station"]
    full_names = channels["quantity"] + " at " + stations
    names: list[str] = full_names.where(stations.isin(other_stations), stations).unique().tolist()
    return names


_STATIONS = {
    "station": "str",
    "kind": "str",
    "latitude": "float64",
    "longitude": "float64",
    "district": "str",
}
_DESCRIPTIONS = ["name", "type"]
_CHANNELS = {"station": "str", "quantity": "str", "unit": "str", "group": "int64"}
_ROADS = {"upstream": "str", "downstream": "str", "length_m": "float64"}


def _station_table(channels: pd.DataFrame, details: pd.DataFrame | None) -> pd.DataFrame:
    """Return a row for each station. By default its kind is that of its first quantity."""
    first_channels = channels.drop_duplicates("station").reset_index(drop=True)
    stations = first_channels[["station"]]
    if details is not None:
        stations = stations.merge(details.drop_duplicates("station"), how="left", on="station")
    stations = stations.reindex(columns=[*_STATIONS, *_DESCRIPTIONS])
    kinds = {name: quantity(name).kind for name in first_channels["quantity"].unique()}
    stations["kind"] = stations["kind"].astype(object).fillna(first_channels["quantity"].map(kinds))
    stations["district"] = stations["district"].astype(object).fillna("")
    return _typed_stations(stations)


def _typed_stations(stations: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that every layout has, and each description that some station has."""
    described = stations.reindex(columns=_DESCRIPTIONS).astype(object).fillna("").astype("str")
    described = described.loc[:, (described != "").any()].reset_index(drop=True)
    return _typed(stations, _STATIONS).join(described)


def _plain(table: pd.DataFrame) -> Any:
    return table.astype(object).where(table.notna(), None).to_dict("list")


def _typed(table: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    return table[list(columns)].astype(columns).reset_index(drop=True)
