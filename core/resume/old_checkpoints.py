"""Reads checkpoints of formats 1 and 2, which kept some components' state in one JSON head."""

from collections.abc import Iterator

import numpy as np

from thinsense.base.array_files import Arrays, named, under
from thinsense.base.records import flatten
from thinsense.broker.payloads.uplinks import Reading
from thinsense.city.layout import Layout
from thinsense.core.counts import Counts
from thinsense.core.ingest.real_sensors import RealSensorsState
from thinsense.core.ingest.rejects import Rejected
from thinsense.core.ingest.reports import QueuedReports
from thinsense.core.ingest.simulator_steps import SimulatorState
from thinsense.core.ingest.wall_clock_steps import WallClockState
from thinsense.core.models import Models
from thinsense.core.settings import Setup
from thinsense.core.snapshots import Prefix, json_snapshot
from thinsense.core.storage.journal import Checkpoint
from thinsense.models.congestion.model import Forecaster

_FIRST_FORMAT_OF_SNAPSHOTS = 3


def current_arrays(checkpoint: Checkpoint, models: Models, setup: Setup) -> Arrays:
    """Return a checkpoint's state as `Engine.snapshot` would give it, whatever its format."""
    if checkpoint.format >= _FIRST_FORMAT_OF_SNAPSHOTS:
        return checkpoint.arrays
    head = checkpoint.head
    old = checkpoint.arrays
    rejected = Rejected(counts=head["rejected"], latest=head["set_aside"])
    changes = np.array(head["distrust"], np.int64).reshape(-1, 3)
    silence = under(Prefix.SILENCE, old)
    silence.setdefault("read_until_s", silence["heard_s"].copy())
    return {
        **old,  # the scores, the estimator and the redeliveries have kept their names
        **named(Prefix.SOURCE, _source(checkpoint, setup)),
        **named(Prefix.COUNTS, json_snapshot(Counts.model_validate(head))),
        **named(Prefix.REJECTS, json_snapshot(rejected)),
        **named(Prefix.REPORTS, json_snapshot(QueuedReports(reports=head["filed"]))),
        **named(Prefix.REAL_SENSORS, flatten(RealSensorsState(old["real/delivered"]))),
        **named(Prefix.DISTRUST, {"flags": old["flags"], "changes": changes}),
        **named(Prefix.SILENCE, silence),
        **_forecaster(checkpoint, models),
    }


def _source(checkpoint: Checkpoint, setup: Setup) -> Arrays:
    head = checkpoint.head
    if setup.is_real_city:
        return json_snapshot(WallClockState.model_validate(head))
    state = SimulatorState.model_validate(head)
    return {**json_snapshot(state), "uplinks": checkpoint.arrays["simulated"]}


def _forecaster(checkpoint: Checkpoint, models: Models) -> Arrays:
    """Return the forecaster's state with the reports that it had heard, which were in the head."""
    if not (models.congestion and checkpoint.head["heard"]):
        return {}
    prefix = Prefix.FORECASTER.of_model(models.congestion.checksum)
    forecaster = Forecaster(models.congestion, models.encoder)
    forecaster.restore(under(prefix, checkpoint.arrays))
    forecaster.add_reports(map(tuple, checkpoint.head["heard"]))
    return named(prefix, forecaster.snapshot())


def unstored_readings_of_format_1(checkpoint: Checkpoint, layout: Layout) -> Iterator[Reading]:
    """Yield the real readings that format 1 kept in its checkpoint, for want of a ledger.

    It has each late reading, but only sums for an open slot. So the readings of that slot are given
    as their mean, once for each.
    """

    def reading(channel: int, slot: int, value: float) -> Reading:
        return Reading(channel, value, layout.grids[layout.group_of[channel]].start(slot))

    arrays = under(Prefix.REAL_SENSORS, checkpoint.arrays)
    for channel, slot, value in arrays["late"].tolist():
        yield reading(int(channel), int(slot), value)

    is_circular = layout.per_channel("circular")
    for name in (name for name in arrays if "/" in name):
        group, slot = map(int, name.split("/"))
        first_channel = layout.groups[group].channels.start
        for channel, (count, total, cosines) in enumerate(arrays[name].T.tolist(), first_channel):
            mean = total / max(count, 1)
            if is_circular[channel]:  # its total is that of the sines
                mean = float(np.degrees(np.arctan2(total, cosines)) % 360)
            yield from [reading(channel, slot, mean)] * int(count)
