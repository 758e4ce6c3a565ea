"""The data sets that can be downloaded, by name."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from thinsense.base.errors import InputError, suggest
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.city.downloads import madrid, nyc
from thinsense.city.downloads.transfer import Transfer, check_filled_table

_SPEEDS = "https://zenodo.org/records/5146275/files/{}.csv?download=1"
_GRAPH = "https://raw.githubusercontent.com/liyaguang/DCRNN/602afd9/data/sensor_graph/{}.csv"
_FREEWAYS = {
    "metr-la": ("METR-LA", "graph_sensor_locations", "distances_la_2012"),
    "pems-bay": ("PEMS-BAY", "graph_sensor_locations_bay", "distances_bay_2017"),
}
"""The files of each freeway benchmark: its speeds, its coordinates and its road distances."""
NAMES = ("madrid", *_FREEWAYS, "nyc-311")


def download(
    name: str,
    folder: Path | str | None = None,
    *,
    start: date | str | None = None,
    end: date | str | None = None,
    parts: Sequence[str] = (),
    mirror: str | None = None,
    force: bool = False,
    on_progress: ProgressCallback = no_progress,
) -> Path:
    """Fetch a public data set into a folder, and return that folder.

    `name` is `madrid`, `metr-la`, `pems-bay` or `nyc-311`, and `folder` is `data/NAME` by default.
    `start` and `end` are the first and the last day, for Madrid and 311. `parts` are any of
    Madrid's `air`, `weather`, `noise` and `traffic`. `mirror` replaces each publisher's host.
    `on_progress` is called with the task at hand and the share of it that is done.

    Files that are already there are kept, except those of recent days. Replacing one of those
    needs `force` if it is not the publisher's.
    """
    if name not in NAMES:
        raise InputError(f"there is no data set {name!r}; {suggest(name, NAMES)}")
    if parts and name != "madrid":
        raise InputError(f"{name} has no parts; leave out --part")
    if unknown := sorted(set(parts) - set(madrid.PARTS)):
        raise InputError(
            f"Madrid has no part {unknown[0]!r}; choose among {', '.join(madrid.PARTS)}"
        )
    transfer = Transfer(Path(folder or Path("data", name)).expanduser(), mirror, on_progress, force)
    with transfer.session:
        if name == "madrid":
            _fetch_madrid(transfer, start, end, parts)
        elif name == "nyc-311":
            nyc.fetch(transfer, *_span(start, end))
        elif start or end:
            raise InputError(f"{name} comes whole; leave out --start and --end")
        else:
            _fetch_freeways(transfer, name)
    return transfer.folder


def _fetch_madrid(
    transfer: Transfer, start: date | str | None, end: date | str | None, parts: Sequence[str]
) -> None:
    if "traffic" in parts and not (start or end):
        raise InputError(
            "Madrid's traffic is about 750 MB a month, unpacked; give --start and --end"
        )
    span = _span(start, end) if start or end else madrid.DEFAULT_SPAN
    madrid.fetch(transfer, *span, parts or madrid.DEFAULT_PARTS)


def _fetch_freeways(transfer: Transfer, name: str) -> None:
    for address, stem in zip((_SPEEDS, _GRAPH, _GRAPH), _FREEWAYS[name], strict=True):
        if transfer.lacks(f"{stem}.csv"):
            transfer.save(address.format(stem), f"{stem}.csv", check_filled_table)


def _span(start: date | str | None, end: date | str | None) -> tuple[date, date]:
    try:
        first, last = (date.fromisoformat(str(day)) for day in (start, end))
    except ValueError:
        raise InputError(
            "give the first and the last day, as in --start 2023-03-01 --end 2023-03-31"
        ) from None
    if first > last:
        raise InputError(f"--start {first} is after --end {last}; swap them")
    return first, last
