"""What each node has sent, lost and spent."""

import numpy as np

from thinsense.city.arrays import Floats

LOSS_CAUSES = (
    "link",
    "collision",
    "out_of_range",
    "gateway_down",
    "gateway_busy",
    "duty_cycle",
    "buffer_full",
    "buffered",
)


class Meters:
    """Running totals, an array over the nodes for each."""

    COSTS = ("uplinks", "readings", "link_bytes", "mqtt_bytes", "sensing_j", "radio_j", "idle_j")

    def __init__(self, nodes: int) -> None:
        self.uplinks, self.readings, self.link_bytes, self.mqtt_bytes = np.zeros((4, nodes))
        self.sensing_j, self.radio_j, self.idle_j = np.zeros((3, nodes))
        self.lost = {cause: np.zeros(nodes) for cause in LOSS_CAUSES}

    def costs(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in self.COSTS}
