"""The state of a run at one moment, which is all that HTTP and metrics threads may read.

A status never changes. It is cheap to make, because it shares the arrays of closed slots, and
tables and scores are worked out only when a reader asks for them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from thinsense.base.array_files import Arrays
from thinsense.base.arrays import Bools, Ints
from thinsense.broker.protocol.messages import Hello
from thinsense.city.layout import Layout
from thinsense.city.times import format_time
from thinsense.core.counts import Counts
from thinsense.core.ingest.rejects import Rejected
from thinsense.core.ingest.source import SourceStatus
from thinsense.core.latest import Latest
from thinsense.core.models import Models
from thinsense.core.recent import Recent
from thinsense.core.settings import Setup
from thinsense.core.silence import Liveness
from thinsense.models.congestion.model import Forecasts
from thinsense.models.congestion.scoring import CongestionScores
from thinsense.models.estimation.distrust import Distrust
from thinsense.models.estimation.relative_error import relative_error
from thinsense.models.estimation.scoring import ErrorScores, ErrorSums


@dataclass(frozen=True)
class ServiceStatus:
    """The health of the core's loop, and what it has spent."""

    problem: str | None = None
    """What keeps the core from its work, if anything does."""
    is_connected: bool = True
    mqtt_bytes_sent: int = 0
    wall_s: float = 0
    """The wall-clock time since this process first knew of the run's start."""


@dataclass(frozen=True)
class StepResults:
    """What the closed steps have given. It is made once a step, and shared until the next."""

    counts: Counts
    liveness: Liveness
    latest: Latest
    recent: Recent
    forecasts: Forecasts | None
    errors: Arrays
    """A snapshot of the `ErrorScores`. The next two are snapshots too."""
    distrust: Arrays
    congestion_scores: Arrays | None


@dataclass(frozen=True)
class Status:
    """Everything that can be shown of a run, all from the same moment."""

    setup: Setup
    models: Models
    service: ServiceStatus
    source: SourceStatus
    rejected: Rejected
    real_uplinks: Ints
    """For each node, the uplinks from a real device of which a reading was kept."""
    results: StepResults

    @property
    def layout(self) -> Layout:
        """The city's stations and channels."""
        return self.models.dmf.layout

    @property
    def hello(self) -> Hello | None:
        """The simulator's description of the run, once a simulator has joined."""
        return self.source.hello

    @property
    def is_synthetic(self) -> bool:
        """Whether the readings are made up."""
        return bool(self.hello and self.hello.synthetic)

    @property
    def seed(self) -> int:
        """The seed with which a selector such as `30%` picks the same nodes as in the scenario."""
        return self.hello.seed if self.hello else self.setup.seed

    def time_text(self, time_s: int | None) -> str | None:
        """Return a time as ISO 8601 in the city's zone, or None if it is not known yet."""
        return format_time(time_s, self.layout.timezone) if time_s else None

    def delivered(self) -> Ints:
        """Return, for each node, the uplinks that have reached the core."""
        return self.source.simulated_uplinks + self.real_uplinks

    def live_nodes(self) -> Bools:
        """Return which nodes had any of their channels heard when it was last due."""
        return np.bincount(self.layout.station_of, self.results.liveness.alive) > 0

    def nodes(self) -> pd.DataFrame:
        """Return a row for each node: its place, whether it is heard, and the simulator's view."""
        table = self.layout.stations.assign(live=self.live_nodes(), delivered=self.delivered())
        if self.setup.retired:
            table["state"] = np.where(table.index.isin(self.setup.retired), "retired", "on")
        return table.join(self.source.nodes.rows) if self.source.nodes else table

    def losses(self) -> dict[str, int]:
        """Return how many simulated uplinks have not reached the core, by cause."""
        meters = self.source.meters
        causes = meters.design.lost.by_cause() if meters else {}
        losses = {cause: int(count.total) for cause, count in causes.items()}
        return {**losses, "broker": self.source.lost_in_broker}

    def error_scores(self) -> ErrorScores:
        """Return a copy of the errors since the start of the run."""
        scores = ErrorScores(self.layout)
        scores.restore(self.results.errors)
        return scores

    def distrust(self) -> Distrust:
        """Return a copy of the record of which sensors were distrusted, and when."""
        distrust = Distrust(self.layout)
        distrust.restore(self.results.distrust)
        return distrust

    def congestion_scores(self) -> dict[str, dict[str, Any]]:
        """Return the forecasts' scores at each horizon, as the summary has them."""
        if not self.models.congestion or self.results.congestion_scores is None:
            return {}
        scores = CongestionScores(self.models.congestion)
        scores.restore(self.results.congestion_scores)
        return scores.summary()

    def relative_error(self, sums: ErrorSums) -> float:
        """Return the headline error over the span that `sums` cover, or NaN if it is unknown."""
        # A simulator's reference lacks only what its recording lacks, and those are no readings.
        has_reference = self.hello and self.hello.reference
        mae, calendar_mae = sums.maes if has_reference else sums.audited_maes
        return relative_error(mae, calendar_mae, self.models.dmf)

    def recent_relative_error(self) -> float:
        """Return the headline error over the last few hours, or NaN if it is unknown."""
        return self.relative_error(self.results.recent.error_sums)
