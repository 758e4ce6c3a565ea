"""What a reporting policy is, and what it is given. See docs/extending/policies.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Protocol

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.errors import InputError, suggest
from thinsense.base.parts import Registry
from thinsense.city.layout import Layout


class Channels:
    """The channels that follow one policy. A channel is one quantity at one node.

    Every array that a policy is given, or returns, has an entry for each of them.
    """

    def __init__(self, layout: Layout, numbers: Ints) -> None:
        self.layout = layout
        self.numbers = numbers
        """Each channel's row in `layout.channels`."""
        self.node: Ints = layout.station_of[numbers]
        """Each channel's node, as a row in `layout.stations`."""

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def period_s(self) -> Ints:
        """The length of each channel's slots."""
        return self.layout.period_s[self.numbers]

    @property
    def is_angle(self) -> Bools:
        """Which channels hold a direction in degrees, so that 359 is close to 0."""
        return np.asarray(self.layout.per_channel("circular")[self.numbers])

    def by_quantity(self, values: Mapping[str, float], default: float) -> Floats:
        """Return the value that is given for each channel's quantity, or else `default`.

        A quantity that the city lacks is refused, since it is most likely misspelt.
        """
        names = [quantity.name for quantity in self.layout.quantities]
        for name in values:
            if name not in names:
                cure = suggest(name, names)
                raise InputError(f"a policy names {name!r}, which this city lacks; {cure}")
        table = np.array([values.get(name, default) for name in names], np.float32)
        return table[self.layout.quantity_of[self.numbers]]

    def any_on_node(self, flags: Bools) -> Bools:
        """Return, for each channel, whether any channel of its node is flagged."""
        return np.asarray(np.bincount(self.node, flags)[self.node] > 0)

    def has_turn(self, slot: int, every: int | Ints) -> Bools:
        """Return which channels' nodes have their turn in this slot, given one in `every` slots.

        Nodes take turns, so that they do not all wake at once.
        """
        return np.asarray((slot + self.node) % every == 0)


@dataclass(frozen=True)
class SlotReadings:
    """What the channels read in the slot that has just ended."""

    values: Floats
    """NaN where nothing was read."""
    slot: int
    """The slot's number, which grows by one from each slot to the next."""
    time_s: int
    """When the slot ended, in seconds since 1970."""
    awake: Bools
    """False where the node is retired, dead or flat, and so would lose what it remembers."""


Reporter = Callable[[SlotReadings], Floats]
"""Is called once a slot, and returns the values to send now, with NaN for those not sent.

To send older readings too, it returns a row for each recent slot, with this slot's last.
"""


@dataclass(frozen=True)
class Profile:
    """What is known of a policy before it runs. Plans and the core both rely on it."""

    read_every: int = 1
    """A node reads one slot in this many. In the others, its values are NaN."""
    slots_per_uplink: int = 1
    """A node gathers the readings of this many slots into an uplink."""
    heartbeat_s: int | None = None
    """The longest that a working node stays silent, if it does not send all that it reads."""
    tolerance: Floats | None = None
    """How far each channel of a silent node can be from its last reported value.

    With it, the core holds that value. Without it, the core estimates what is not sent.
    """

    def __post_init__(self) -> None:
        for name in ("read_every", "slots_per_uplink", "heartbeat_s"):
            value = getattr(self, name)
            if not isinstance(value or 0, Integral):
                raise InputError(f"a policy's {name} must be a whole number, not {value!r}")
        if self.read_every < 1 or self.slots_per_uplink < 1:
            raise InputError("a policy's read_every and slots_per_uplink must be at least 1")
        if self.tolerance is not None and self.heartbeat_s is None:
            raise InputError("a policy with a tolerance needs heartbeat_s, for how long it holds")


class ReportingPolicy(Protocol):
    """Decides when nodes read, and which of their readings they send."""

    @property
    def type(self) -> str:
        """The name by which the policy was chosen."""

    def profile(self, channels: Channels) -> Profile:
        """Return what plans and the core may assume of all the channels with this policy."""

    def reporter(self, channels: Channels) -> Reporter:
        """Return a new reporter for channels that share a period. It may keep state."""


POLICIES = Registry[ReportingPolicy](
    "reporting policy", "thinsense.policies", ReportingPolicy, default="periodic"
)
