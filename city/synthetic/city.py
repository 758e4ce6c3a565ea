"""The synthetic city as a recording."""

import hashlib
import math
from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files
from typing import Any, Protocol

import numpy as np
import pandas as pd

from thinsense.base.arrays import Floats, Ints
from thinsense.base.errors import InputError
from thinsense.city.grid import Grid
from thinsense.city.layout import Layout
from thinsense.city.quantities import KINDS
from thinsense.city.recording import Recording
from thinsense.city.synthetic.air import AirStations
from thinsense.city.synthetic.climate import HOLIDAYS, TIMEZONE, Climate
from thinsense.city.synthetic.conditions import Conditions
from thinsense.city.synthetic.incidents import Incidents
from thinsense.city.synthetic.reports import ReportGenerator
from thinsense.city.synthetic.sensors import Instruments
from thinsense.city.synthetic.sites import DEFAULT_MIX, check_kind, generated_map, given_map
from thinsense.city.synthetic.speeds import LoopDetectors
from thinsense.city.synthetic.traffic import NoiseMeters, TrafficCounters
from thinsense.city.synthetic.weather import WeatherStations
from thinsense.city.times import DAY_S, HOUR_S, parse_time

DEFAULT_PERIODS = {"loop": 300, "traffic": 900, "air": HOUR_S, "weather": HOUR_S, "noise": DAY_S}

# A window is made in blocks that fit the processor's cache.
_BLOCK_MOMENTS = 1024
_BLOCK_VALUES = 1 << 17


class _StationKind(Protocol):
    """The true values at the stations of one kind."""

    def read(self, now: Conditions, rows: Ints) -> dict[str, Floats]:
        """Return each quantity as readings by these stations."""


class SyntheticCity(Recording):
    """A made-up city with Madrid's clock and climate, whose readings are computed on demand.

    It has `nodes` stations, and one `seed` gives the same values however a window is cut. `mix` is
    the share of each kind of node, `width_m` the side of the area, and `periods` the seconds
    between a kind's readings. A table of `stations` (`station`, `kind`, `latitude`, `longitude`
    and optionally `district`) takes the place of `nodes` and `mix`.
    """

    synthetic = True
    start_s = parse_time("1990-01-01", TIMEZONE)
    end_s = parse_time("2101-01-01", TIMEZONE)

    def __init__(
        self,
        nodes: int,
        seed: int = 0,
        mix: Mapping[str, float] | None = None,
        width_m: float | None = None,
        periods: Mapping[str, int] | None = None,
        stations: pd.DataFrame | None = None,
    ) -> None:
        if seed < 0:
            raise InputError(f"the seed {seed} is negative; use 0 or more")
        if width_m is not None and not 10 <= width_m <= 1e6:
            raise InputError(
                f"a synthetic city cannot be {width_m:g} m wide; use from 10m to 1000km"
            )
        grids = _grids({**DEFAULT_PERIODS, **(periods or {})})
        self._arguments = nodes, seed, mix, width_m, periods, stations
        if stations is None:
            city = generated_map(seed, nodes, DEFAULT_MIX if mix is None else mix, width_m)
        else:
            city = given_map(stations, width_m)
        self.seed = seed
        """The seed of every random draw."""
        self.width_m = city.width_m
        """The side of the city's area."""

        channels = city.channels(seed)
        station_row = channels["row"].to_numpy()
        kind = pd.Index(KINDS).get_indexer(city.stations["kind"])[station_row]
        channels["station"] = city.stations["station"].array[station_row]
        channels["grid"] = np.array(grids)[kind]
        channels["unit"] = channels["quantity"].map({"speed": "km/h"})
        self.layout, order = Layout.build(channels, TIMEZONE, HOLIDAYS, city.stations, city.roads())
        # For each channel: its position in KINDS, and its station's among those of that kind.
        self._kind = kind[order]
        self._member = channels["member"].to_numpy()[order]

        self._climate = Climate(seed)
        self._incidents = Incidents(seed, city.network)
        detectors = city.stations.iloc[city.rows("loop")]
        self._detectors = detectors[["station", "latitude", "longitude"]]
        self._reports = ReportGenerator(seed, city, self._incidents)
        self._instruments = Instruments(seed, self.layout.channels["quantity"])
        self._stations_by_kind: dict[str, _StationKind] = {
            "air": AirStations(seed, city.sites("air")),
            "weather": WeatherStations(seed, city.sites("weather")),
            "noise": NoiseMeters(seed, city.sites("noise")),
            "traffic": TrafficCounters(seed, city.sites("traffic")),
            "loop": LoopDetectors(seed, city.sites("loop"), city.network, self._incidents),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Let another process build the city again, which costs less than sending it."""
        return type(self), self._arguments

    def values(self, group: int, slots: range, columns: Ints | None = None) -> Floats:
        """Return a new float32 array of slots by channels. No reading is missing."""
        grid = self.layout.grids[group]
        in_group = self.layout.groups[group]
        positions = np.arange(in_group.size) if columns is None else columns
        channels = in_group.channels.start + np.asarray(positions, np.int64)
        values = np.empty((len(slots), len(channels)), np.float32)
        if not values.size:
            return values

        samples = math.ceil(grid.period_s / HOUR_S)  # a long reading is a mean of hourly moments
        height = min(len(slots), max(1, _BLOCK_MOMENTS // samples))
        blocks = self._column_blocks(channels, max(1, _BLOCK_VALUES // (height * samples)))
        for top in range(0, len(slots), height):
            some_slots = slots[top : top + height]
            slot_numbers = np.arange(some_slots.start, some_slots.stop)
            times_s = _sample_times(grid, some_slots, samples)
            now = Conditions(self._climate, times_s, samples, grid.period_s)
            for stations, block in blocks:
                truth = self._truth(stations, now, channels[block])
                measured = self._instruments.measure(truth, slot_numbers, channels[block])
                values[top : top + height, block] = measured
        return values

    def _column_blocks(self, channels: Ints, width: int) -> list[tuple[_StationKind, Ints | slice]]:
        """Split positions in `channels` into blocks of one kind, and of at most this width."""
        kind = self._kind[channels]
        blocks: list[tuple[_StationKind, Ints | slice]] = []
        for n in np.flatnonzero(np.bincount(kind)):
            stations = self._stations_by_kind[KINDS[n]]
            positions = np.flatnonzero(kind == n)
            for first in range(0, len(positions), width):
                block = positions[first : first + width]
                is_contiguous = block[-1] - block[0] + 1 == len(block)  # a slice is faster to fill
                blocks.append(
                    (stations, slice(block[0], block[-1] + 1) if is_contiguous else block)
                )
        return blocks

    def _truth(self, stations: _StationKind, now: Conditions, channels: Ints) -> Floats:
        """Return the true values as readings by these channels, which are of one kind."""
        if not isinstance(stations, AirStations | WeatherStations):
            (values,) = stations.read(now, self._member[channels]).values()
            return values
        # Each station is computed once for all its quantities, which are then laid side by side.
        members, member_column = np.unique(self._member[channels], return_inverse=True)
        by_quantity = stations.read(now, members)
        first_column = {name: n * len(members) for n, name in enumerate(by_quantity)}
        offsets = np.array([first_column.get(one.name, 0) for one in self.layout.quantities])
        column = member_column + offsets[self.layout.quantity_of[channels]]
        side_by_side = np.concatenate(list(by_quantity.values()), axis=1)
        return np.asarray(side_by_side.take(column, axis=1))

    def reports(self, after_s: int, until_s: int) -> pd.DataFrame:
        """Return the reports that became known in `(after_s, until_s]`, oldest first."""
        return self._reports.between(after_s, until_s)

    def incidents(self, after_s: int, until_s: int) -> pd.DataFrame:
        """Return the incidents that start in `(after_s, until_s]`, oldest first.

        They are the truth to score by, and no model's input. The columns are `start_s`, `end_s`
        (when the road reopens), `station`, `latitude`, `longitude` and `severity`, the share of
        the speed that is lost at that detector once the queue has built.
        """
        found = self._incidents.between(after_s, until_s)
        times = pd.DataFrame({"start_s": found["start_s"], "end_s": found["end_s"]})
        places = self._detectors.iloc[found["detector"]].reset_index(drop=True)
        return times.join(places).assign(severity=found["severity"])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the seed, the layout and the formulas."""
        digest = hashlib.sha256(repr((self.seed, float(self.width_m), self.layout.grids)).encode())
        for table in (self.layout.stations, self.layout.channels, self.layout.roads):
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().data)
        # A model that was cached under other formulas must not be used.
        for file in sorted(files(__package__).iterdir(), key=lambda file: file.name):
            if file.name.endswith(".py"):
                digest.update(file.read_bytes())
        return digest.hexdigest()[:16]


def _sample_times(grid: Grid, slots: range, samples: int) -> Ints:
    """Return the middles of `samples` equal parts of each slot, in one rising array."""
    edges_s = grid.starts(np.arange(slots.start, slots.stop + 1))[:, None]
    length_s = np.diff(edges_s, axis=0)
    odd_numbers = 2 * np.arange(samples) + 1
    return np.asarray(edges_s[:-1] + length_s * odd_numbers // (2 * samples)).ravel()


def _grids(periods: Mapping[str, int]) -> list[Grid]:
    """Return the grid of each of `KINDS`. A period over an hour follows the local clock."""
    for kind, period_s in periods.items():
        check_kind(kind, "the periods")
        if not 1 <= period_s <= 366 * DAY_S or period_s % 1:
            raise InputError(
                f"{kind} nodes cannot read every {period_s} s; use whole seconds, from 1s to 366d"
            )
    return [
        Grid(int(periods[kind]), 0, TIMEZONE if periods[kind] > HOUR_S else "UTC") for kind in KINDS
    ]
