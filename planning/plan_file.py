"""A plan as it is stored: which stations stay, and which of their channels are switched off."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from thinsense.base.arrays import Bools
from thinsense.base.documents import read_yaml, to_yaml, validated
from thinsense.base.errors import InputError
from thinsense.base.files import write_text
from thinsense.base.notes import some
from thinsense.base.outputs import Kind, check_file
from thinsense.base.settings import Format1, Settings
from thinsense.city.layout import Layout


class Plan(Settings):
    """Which stations and channels stay on. The rest are retired, and their readings estimated."""

    format: Format1 = 1
    """The version of the plan's format."""
    keep: tuple[str, ...]
    """The ids of the stations that stay on."""
    drop: dict[str, tuple[str, ...]] = {}
    """For a station that is kept, its quantities to switch off."""
    audit: tuple[str, ...] = ()
    """Stations that stay on in a real city only so that the estimates can be scored."""
    about: dict[str, Any] = {}
    """How it was chosen and what it scored. This is for the reader, and has no effect."""

    @classmethod
    def of(
        cls,
        layout: Layout,
        kept: Bools,
        about: dict[str, Any] | None = None,
        audit: tuple[str, ...] = (),
    ) -> Self:
        """Return the plan that keeps these of a city's channels."""
        is_on = layout.stations_with(kept)
        dropped = layout.channels[is_on[layout.station_of] & ~kept]
        drop = dropped.groupby("station", sort=False)["quantity"].agg(tuple).to_dict()
        return cls(keep=tuple(layout.station_ids[is_on]), drop=drop, audit=audit, about=about or {})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a plan from its YAML file."""
        return validated(cls, read_yaml(Path(path)), str(path))

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the plan as YAML. Replacing any file but a plan from thinsense needs `force`."""
        check_file(Path(path), PLAN, force=force)
        document = self.model_dump(mode="json")
        stated = {
            key: value for key, value in document.items() if value not in ({}, []) or key == "keep"
        }
        write_text(Path(path), to_yaml(stated))

    def channels(self, layout: Layout) -> Bools:
        """Return which of a city's channels stay on. A name that the city lacks is an error."""
        stations = layout.station_ids.get_indexer(self.keep)
        pairs = [(station, name) for station, names in self.drop.items() for name in names]
        dropped = layout.find([station for station, _ in pairs], [name for _, name in pairs])
        names = [*self.keep, *(f"{name} at {station}" for station, name in pairs)]
        numbers = [*stations, *dropped]
        if unknown := [name for name, number in zip(names, numbers, strict=True) if number < 0]:
            raise InputError(
                f"the plan names what this city does not have: {some(unknown)}; "
                "plan again for this city"
            )
        kept = np.isin(layout.station_of, stations)
        kept[dropped] = False
        return kept


def _was_saved(path: Path) -> bool:
    """Say whether `save` wrote a plan: it starts with its format, and has one station a line."""
    Plan.load(path)
    return path.read_text("utf-8").startswith(("format: 1\nkeep:\n- ", "format: 1\nkeep: []\n"))


PLAN = Kind("a plan that thinsense wrote", _was_saved)
