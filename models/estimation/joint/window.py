"""A group's slots as the joint model holds them, and where its estimates belong in them."""

from dataclasses import dataclass

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.times import LocalTime
from thinsense.models.estimation.scales import Scale, inverse_transform


@dataclass(frozen=True)
class Slots:
    """Consecutive slots of a group, in either order. Arrays are by slot, tile and place."""

    local: LocalTime
    z: Floats
    """The standardised values, as the Gaussian may use them."""
    transformed: Floats
    """The same before the centre is subtracted and the result divided by the width."""
    measured: Bools
    """Only these are learnt from."""
    wanted: Bools
    """These are to be estimated."""

    def rows(self, rows: slice) -> "Slots":
        """Return only these slots."""
        return Slots(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Window:
    """Some slots of a group, with the scale by slot and channel on which they are standardised."""

    slots: Slots
    centre: Floats
    width: Floats

    def rows(self, rows: slice) -> "Window":
        """Return only these slots."""
        return Window(self.slots.rows(rows), self.centre[rows], self.width[rows])


@dataclass(frozen=True)
class Cells:
    """Where estimates belong. Each array has an entry for each estimate."""

    row: Ints
    column: Ints
    """The channel, counted within the group."""
    centre: Floats
    width: Floats
    scale: Scale

    def in_own_unit(self, z: Floats) -> Floats:
        """Return the values that these standardised ones stand for."""
        power, shift = self.scale.power[self.column], self.scale.shift[self.column]
        return inverse_transform(self.centre + self.width * z, power, shift)
