"""Metrics of the run as a whole: its progress, what it has lost, and the core's health."""

import math
from collections.abc import Iterator

import numpy as np
from prometheus_client.core import Metric

from thinsense.core.metrics.families import counter, gauge
from thinsense.core.status import Status
from thinsense.models.estimation.flags import FAULTS


def run_metrics(status: Status) -> Iterator[Metric]:
    """Yield how far the run has come, and what has not reached its estimates."""
    source = status.source
    data = "synthetic" if status.is_synthetic else "real"
    info = {(status.setup.city, status.models.dmf.method, data): 1} if source.start_s else {}
    yield gauge("run_info", "The city, its model and its data.", info, "city model data")

    closed_s = source.closed_s or math.nan
    played_s = closed_s - (source.start_s or 0)
    yield gauge("time_seconds", "The data's time at the last closed step.", closed_s)
    yield counter("steps", "Steps closed.", status.results.counts.steps)
    about = "The data's time that has passed. Divide a rate by its rate."
    yield counter("played_seconds", about, played_s)
    about = "Steps that have ended, and are not closed."
    yield gauge("core_lag_steps", about, source.waiting_steps)

    channels_by_flag = np.bincount(status.distrust().flags, minlength=len(FAULTS))
    distrusted = dict(zip(FAULTS[1:], channels_by_flag[1:], strict=True))  # flag 0 is no fault
    about = "Channels that estimates do not rely on."
    yield gauge("distrusted_channels", about, distrusted, "fault")

    lost = status.losses()
    buffered = lost.pop("buffered", math.nan)  # it can fall, so it is no counter
    yield counter("uplinks_lost", "Uplinks that never reached the core.", lost, "cause")
    yield gauge("uplinks_buffered", "Uplinks that wait in nodes, or are under way.", buffered)
    about = "Messages and readings that the core set aside."
    yield counter("rejected", about, status.rejected.counts, "cause")


def health_metrics(status: Status) -> Iterator[Metric]:
    """Yield whether the core can do its work."""
    about = "1 while the core is connected to its broker."
    yield gauge("broker_connected", about, status.service.is_connected)
    about = "0 while the core has lost its broker or simulator, or is behind."
    yield gauge("healthy", about, not status.service.problem)
