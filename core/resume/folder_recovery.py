"""Restores a real city's core from its run's folder, when no checkpoint fits.

The folder's tables name their stations, so they also suit a model with other channels. The
estimator's memory and the scores start afresh.
"""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from thinsense.base.array_files import Arrays, named, under
from thinsense.base.errors import InputError
from thinsense.base.notes import note
from thinsense.base.records import flatten, unflatten
from thinsense.city.layout import Layout
from thinsense.city.times import to_seconds
from thinsense.core.counts import Counts
from thinsense.core.engine import Engine
from thinsense.core.ingest.ledger import Ledger
from thinsense.core.ingest.real_sensors import OLDEST_S, RealSensorsState
from thinsense.core.ingest.rejects import Rejected
from thinsense.core.ingest.reports import QueuedReports
from thinsense.core.ingest.wall_clock_steps import WallClockState
from thinsense.core.snapshots import Prefix, json_snapshot
from thinsense.core.storage.journal import Journal
from thinsense.core.storage.store import end_of, parts_in, read_table
from thinsense.models.estimation.flags import FAULTS

_TRUSTED = 0
"""The flag of a channel that has no fault."""


@dataclass(frozen=True)
class _StoredFigures:
    start_s: int
    end_s: int
    counts: Counts
    rejected: Rejected


def restore_from_folder(
    engine: Engine, journal: Journal, ledger: Ledger, first_uncounted: int
) -> None:
    """Bring a new engine, which uses this ledger, to where the folder was last brought up to date.

    `first_uncounted` is the first segment that the folder does not cover, or zero if not known.
    """
    folder = journal.run_folder
    if not ((folder / "summary.json").exists() or parts_in(folder / "readings") or ledger.segment):
        return  # the run never began
    note(
        "the checkpoint is lost, or of other channels, "
        "so the run goes on from its stored readings and its journal"
    )
    layout = engine.status().layout
    stored = _read_figures(folder)
    times = WallClockState(start_s=stored.start_s, closed_s=stored.end_s)
    engine.restore(named(Prefix.SOURCE, json_snapshot(times)))
    if not ledger.segment:
        seal_stored_values(folder, layout, ledger, stored.end_s)
        _refill_open_slots(engine, journal, ledger, first_uncounted)

    counts = dict(stored.rejected.counts)
    unknown = ledger.set_aside_unknown_channels(stored.end_s)
    counts["unknown_node"] = counts.get("unknown_node", 0) + unknown
    rejected = Rejected(counts=counts, latest=stored.rejected.latest)
    engine.restore(
        named(Prefix.COUNTS, json_snapshot(stored.counts))
        | named(Prefix.REJECTS, json_snapshot(rejected))
        | named(Prefix.REPORTS, json_snapshot(QueuedReports()))  # the summary has counted them
        | named(Prefix.REAL_SENSORS, _with_stored_uplinks(engine.snapshot(), folder, layout))
        | named(Prefix.DISTRUST, _stored_distrust(folder, layout, stored.end_s))
    )


def seal_stored_values(folder: Path, layout: Layout, ledger: Ledger, closed_s: int) -> None:
    """Enter the stored readings in a new ledger, as values that take no more readings.

    Nobody knows how many readings made a stored value, so a late one cannot be averaged with it.
    """
    for part in parts_in(folder / "readings"):
        if not closed_s - OLDEST_S < end_of(part) <= closed_s:
            continue
        table = read_table(part)
        table = table[table["source"].isin(["measured", "distrusted"])]
        sent = table["reading"].fillna(table["value"]) if "reading" in table else table["value"]
        channel = layout.find(table["station"], table["quantity"])
        columns = channel, to_seconds(table["time"]), sent.to_numpy()
        ledger.seal(zip(*(column[channel >= 0].tolist() for column in columns), strict=True))


def _read_figures(folder: Path) -> _StoredFigures:
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        rejected_path = folder / "rejected.jsonl"
        lines = rejected_path.read_bytes().splitlines() if rejected_path.exists() else []
        return _StoredFigures(
            start_s=int(datetime.fromisoformat(summary["start"]).timestamp()),
            end_s=int(datetime.fromisoformat(summary["end"]).timestamp()),
            counts=Counts(
                steps=summary["steps"],
                reports=summary["text"]["reports"],
                late=summary["late_readings"],
            ),
            rejected=Rejected(counts=summary["rejected"], latest=tuple(map(json.loads, lines))),
        )
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} has neither a checkpoint nor a readable summary.json; "
            "restore one, or give another --out"
        ) from None


def _refill_open_slots(
    engine: Engine, journal: Journal, ledger: Ledger, first_uncounted: int
) -> None:
    """Fill a new ledger's open slots from as much as the journal still holds."""
    for record in journal.records(0, first_uncounted):
        engine.receive(record.messages, record.arrival)
    path = journal.run_folder / "set_aside.parquet"
    ledger.restore_set_aside(read_table(path) if path.exists() else None)
    ledger.rewind(first_uncounted)


def _with_stored_uplinks(snapshot: Arrays, folder: Path, layout: Layout) -> Arrays:
    """Return the real sensors' state, with each node's count of uplinks from the folder."""
    state = unflatten(RealSensorsState, under(Prefix.REAL_SENSORS, snapshot))
    nodes = read_table(folder / "nodes.parquet").set_index("station")
    delivered = nodes["delivered"].reindex(layout.station_ids, fill_value=0)
    return flatten(replace(state, delivered=delivered.to_numpy(copy=True)))


def _stored_distrust(folder: Path, layout: Layout, closed_s: int) -> Arrays:
    """Return the spells of distrust so far. An open one ends now, since its evidence is lost."""
    spells = read_table(folder / "distrusted.parquet")
    channels = layout.find(spells["station"], spells["quantity"]).tolist()
    starts_s = to_seconds(spells["time"]).tolist()
    ends_s = np.where(spells["until"].isna(), closed_s, to_seconds(spells["until"])).tolist()
    changes = []
    for channel, fault, start_s, end_s in zip(
        channels, spells["fault"], starts_s, ends_s, strict=True
    ):
        if channel >= 0:
            changes += [(start_s, channel, FAULTS.index(fault)), (end_s, channel, _TRUSTED)]
    return {
        "flags": np.full(len(layout.channels), _TRUSTED, np.int8),
        "changes": np.array(changes, np.int64).reshape(-1, 3),
    }
