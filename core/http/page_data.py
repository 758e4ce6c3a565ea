"""The bodies of `/api/city` and `/api/state`, from which the control page draws its map."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from thinsense.base.arrays import Ints
from thinsense.city.layout import Layout
from thinsense.core.status import Status

_DECIMALS = 4
_NONE = -1
"""The area, and the level of congestion, of a node that is not a detector."""
_MOST_ROADS_A_DETECTOR = 2
"""With this many on average, the roads are taken to be a table of distances, and are thinned."""


class NodeAreas(NamedTuple):
    """The area whose forecast each node shows: a detector's own, or else its district's."""

    numbers: Ints
    names: list[str | None]

    @classmethod
    def of(cls, status: Status) -> Self:
        """Find the areas of a city's nodes."""
        layout = status.layout
        model = status.models.congestion
        numbers = np.full(len(layout.stations), _NONE)
        if not model:
            return cls(numbers, [None] * len(numbers))
        detectors = layout.station_ids.get_indexer(model.layout.channels["station"])
        numbers[detectors] = model.area_of_detectors()
        names = [None if area == _NONE else model.areas[area] for area in numbers.tolist()]
        return cls(numbers, names)


def rounded(values: Any) -> list[float]:
    """Return numbers with few enough decimals to keep an answer short."""
    numbers: list[float] = np.round(np.asarray(values, np.float64), _DECIMALS).tolist()
    return numbers


def describe_city(status: Status) -> dict[str, Any]:
    """Return the nodes as columns, the roads as pairs of nodes' positions, and the gateways."""
    layout = status.layout
    model = status.models.congestion
    units = layout.channels[["quantity", "unit"]].itertuples(index=False, name=None)
    return {
        "name": status.setup.city,
        "synthetic": status.is_synthetic,
        "timezone": layout.timezone,
        "simulated": status.hello is not None,
        "units": dict(units),
        "nodes": layout.stations.to_dict("list"),
        "roads": _roads(layout),
        "gateways": status.hello.gateways if status.hello else [],
        "horizons_min": [horizon_s // 60 for horizon_s in model.horizons_s] if model else [],
    }


def _roads(layout: Layout) -> list[list[int]]:
    by_length = layout.roads["length_m"].argsort()
    upstream = layout.station_ids.get_indexer(layout.roads["upstream"])[by_length]
    downstream = layout.station_ids.get_indexer(layout.roads["downstream"])[by_length]
    roads = pd.DataFrame({"upstream": upstream, "downstream": downstream})[upstream != downstream]
    # A table of distances joins every pair that is near, so each detector keeps its shortest.
    if len(roads) >= _MOST_ROADS_A_DETECTOR * roads["upstream"].nunique():
        roads = roads.drop_duplicates("upstream")
    pairs: list[list[int]] = roads.to_numpy().tolist()
    return pairs


def describe_state(status: Status, areas: NodeAreas, horizon_min: int) -> dict[str, Any]:
    """Return the simulator's controls, columns over the nodes, and the recent figures."""
    nodes = status.nodes()
    unknown = [None] * len(nodes)
    simulated = status.source.nodes
    controls = simulated.head if simulated else None
    node_levels, city_levels = _congestion_levels(status, areas, horizon_min)
    return {
        "simulated": status.hello is not None,
        "time": status.time_text(status.source.closed_s),
        "speed": controls.speed if controls else None,
        "budget": controls.budget if controls else None,
        "paused": bool(controls and controls.paused),
        "live": nodes["live"].tolist(),
        "state": nodes["state"].tolist() if "state" in nodes else unknown,
        "battery": rounded(simulated.rows["battery"]) if simulated else unknown,
        "level": node_levels.tolist(),
        "area": areas.names,
        "city_levels": city_levels,
        "gateways_down": controls.gateways_down if controls else [],
        "recent": _recent_figures(status),
    }


def _congestion_levels(
    status: Status, areas: NodeAreas, horizon_min: int
) -> tuple[Ints, dict[str, int] | None]:
    """Return each node's level at the nearest horizon, and the city's level at every horizon."""
    model = status.models.congestion
    forecasts = status.results.forecasts
    if not (model and forecasts):
        return np.full(len(areas.numbers), _NONE), None
    levels = forecasts.probabilities[-1].argmax(2)  # by horizon and area
    horizons_min = np.array(model.horizons_s) // 60
    nearest = np.abs(horizons_min - horizon_min).argmin()
    node_levels = np.where(areas.numbers == _NONE, _NONE, levels[nearest, areas.numbers])
    city_levels = dict(zip(map(str, horizons_min), levels[:, 0].tolist(), strict=True))
    return node_levels, {"now": int(forecasts.level_now[-1, 0]), **city_levels}


def _recent_figures(status: Status) -> dict[str, float]:
    rates = status.results.recent.rates
    error = status.recent_relative_error()
    return {
        "bandwidth_share": rates.link_bytes_per_s / (rates.all_on_link_bytes_per_s or np.nan),
        "energy_share": rates.power_w / (rates.all_on_power_w or np.nan),
        "link_bytes_per_s": rates.link_bytes_per_s,
        "power_w": rates.power_w,
        "relative_error": error,
        "overall_error": error,  # its earlier name
    }
