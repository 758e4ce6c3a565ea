"""What sensing costs. docs/edge.md gives each figure's source, or calls it an assumption."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.settings import Joules, Settings, Watts
from thinsense.city.layout import Layout
from thinsense.city.times import DAY_S


class Sensor(Settings):
    """A model of sensor, which draws energy while any of its quantities is switched on."""

    quantities: tuple[str, ...]
    """The quantities that it measures. They share its cost."""
    reading: Joules = 0
    """The energy of one reading, which a node saves in a slot that it skips."""
    power: Watts = 0
    """Its steady draw, whether or not it is read."""


SENSORS = {
    name: Sensor.model_validate(settings)
    for name, settings in {
        "particulates": {"quantities": ["pm25", "pm10"], "reading": "9J"},
        "nitrogen": {"quantities": ["no", "no2", "nox"], "power": "726µW"},
        "so2": {"quantities": ["so2"], "power": "363µW"},
        "co": {"quantities": ["co"], "power": "363µW"},
        "o3": {"quantities": ["o3"], "power": "363µW"},
        "voc": {"quantities": ["toluene", "benzene", "ethylbenzene"], "power": "100mW"},
        "thermohygrometer": {"quantities": ["temperature", "humidity"], "reading": "1.3µJ"},
        "anemometer": {"quantities": ["wind_speed", "wind_direction"], "power": "24mW"},
        "sound": {"quantities": ["noise"], "power": "14.19mW"},
        "magnetometer": {"quantities": ["traffic"], "power": "0.5mW"},
        "loop": {"quantities": ["speed"], "power": "2W"},
    }.items()
}


class SensorEnergy:
    """What the sensors of a city draw. A quantity that no sensor names costs nothing to read."""

    def __init__(self, layout: Layout, overrides: Mapping[str, Sensor]) -> None:
        models = [*{**SENSORS, **overrides}.values(), Sensor(quantities=())]
        free_model = len(models) - 1
        model_by_name = {name: n for n, sensor in enumerate(models) for name in sensor.quantities}
        model_by_quantity = [model_by_name.get(q.name, free_model) for q in layout.quantities]
        model_of = np.array(model_by_quantity)[layout.quantity_of]

        # A node has one sensor of each model for each of its periods.
        node_and_period = layout.station_of * len(layout.grids) + layout.group_of
        self._sensor_of: Ints = pd.factorize(node_and_period * len(models) + model_of)[0]
        self._period_s = layout.period_s
        self._reading_j = np.array([sensor.reading for sensor in models])[model_of]
        self._running_j = np.array([sensor.power for sensor in models])[model_of] * self._period_s

    def daily_j(self, read_every: Ints) -> tuple[Ints, Floats]:
        """Return each channel's sensor, and each sensor's energy in a day.

        Each channel is read in one slot out of its `read_every`.
        """
        slot_j = self._reading_j / read_every + self._running_j
        day_j = slot_j * DAY_S / self._period_s
        first_channel = np.unique(self._sensor_of, return_index=True)[1]
        return self._sensor_of, day_j[first_channel]

    def channel_j(self, on: Bools) -> tuple[Floats, Floats]:
        """Return each channel's energy for one reading, and for being on for one slot.

        The channels that are on share the cost of their sensor equally.
        """
        sharing = np.bincount(self._sensor_of, on)[self._sensor_of]
        share = on / np.maximum(sharing, 1)
        return self._reading_j * share, self._running_j * share
