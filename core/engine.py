"""Closes steps: estimates, forecasts, scores and stores. It touches no socket."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from thinsense.broker.messages import Hello, Mark, SimulatedReport
from thinsense.broker.topics import Topics
from thinsense.city.arrays import Bools, Floats, Ints
from thinsense.city.recording import REPORT_COLUMNS, Frame
from thinsense.core.congestion.model import CongestionModel, Forecaster, Forecasts
from thinsense.core.congestion.text import Encoder, EncoderUnavailable
from thinsense.core.dmf.distrust import Distrust
from thinsense.core.dmf.model import Estimates, Estimator, Model
from thinsense.core.dmf.timeline import Timeline
from thinsense.core.ingest import Ingest, Step
from thinsense.core.latest import Latest
from thinsense.core.recent import Recent
from thinsense.core.scoring import CongestionScores, ErrorScores
from thinsense.core.silence import Reporting, Silence
from thinsense.core.store import Store


@dataclass(frozen=True)
class Models:
    dmf: Model
    congestion: CongestionModel | None = None
    encoder: Encoder | None = None
    text_problem: str | None = None
    """Why reports are not being read, where they should be."""

    @classmethod
    def load(cls, dmf: Path, congestion: Path | None, text_problem: str | None = None) -> "Models":
        forecasting = CongestionModel.load(congestion) if congestion else None
        encoder = None
        if forecasting and forecasting.encoder:
            try:
                encoder = Encoder(forecasting.encoder)
            except EncoderUnavailable as error:
                text_problem = str(error)
        return cls(Model.load(dmf), forecasting, encoder, text_problem)


class Engine:
    def __init__(self, models: Models, topics: Topics, store: Store, reporting: Reporting) -> None:
        self.models, self.topics, self.store = models, topics, store
        self.layout = layout = models.dmf.layout
        self.ingest = Ingest(layout, topics)
        self.errors = ErrorScores(layout)
        self.recent = Recent(len(layout.quantities))
        self.latest = Latest(layout)
        self.silence = Silence(layout, reporting)
        self.distrust = Distrust(layout)
        self.mark: Mark | None = None
        self.forecasts: Forecasts | None = None
        self.delivered = np.zeros(len(layout.stations), np.int64)
        self.steps = self.reports = self.late = self.lost_in_broker = 0
        self._estimator = Estimator(models.dmf)
        self._low, self._high = (layout.per_channel(bound).astype(np.float32) for bound in ("low", "high"))
        self._stored_hello: Hello | None = None
        self.forecaster = self.congestion = None
        if models.congestion:
            self.forecaster = Forecaster(models.congestion, models.encoder)
            self.congestion = CongestionScores(models.congestion)
            self._speed_group, self._speed_columns = models.congestion.find(layout)

    def advance(self) -> bool:
        """Close the next step if it is whole."""
        if self.ingest.hello and self.ingest.hello is not self._stored_hello:
            self._stored_hello = self.ingest.hello
            self.store.write_scenario(self.ingest.hello.scenario)
        step = self.ingest.next_step()
        if step:
            self._close(step)
        return step is not None

    def _close(self, step: Step) -> None:
        mark = step.mark
        self._hear(step.reports)
        frames = self._frames(step)
        implied = [self.silence.observe(frame, mark.time_s) if frame.slots else (frame, None) for frame in frames]
        all_estimates = self._estimator.advance([frame for frame, _ in implied])
        for frame, (_, quiet), estimates in zip(frames, implied, all_estimates, strict=True):
            if quiet is not None:
                self.silence.mark(frame.group, estimates, quiet)
                self._record(frame, estimates, self._truth(frame, step.reference))
        self.delivered += np.bincount(step.uplinks.node, minlength=len(self.delivered))
        self.lost_in_broker += max(mark.uplinks - len(step.uplinks), 0)
        self.mark, self.steps = mark, self.steps + 1
        costs = [self.total(f"{case}link_bytes") for case in ("", "all_on_")]
        costs += [sum(self.total(f"{case}{use}_j") for use in ENERGY_USES) for case in ("", "all_on_")]
        self.recent.add(mark.after_s, mark.time_s, np.array(costs), self.errors.sums)
        if self.store.is_due(mark.after_s, mark.time_s):
            self.flush()

    def _hear(self, reports: list[SimulatedReport]) -> None:
        self.reports += len(reports)
        if self.forecaster and reports:
            columns = {name: np.array([getattr(r, name) for r in reports], object) for name in REPORT_COLUMNS}
            self.forecaster.hear(pd.DataFrame(columns).astype(REPORT_COLUMNS))

    def _frames(self, step: Step) -> list[Frame]:
        channel, slot, value = step.uplinks.channel, step.uplinks.slot, step.uplinks.value
        possible = np.isfinite(value) & (self._low[channel] <= value) & (value <= self._high[channel])
        self.ingest.rejected["impossible"] += int((~possible).sum())
        group_of = self.layout.group_of[channel]
        frames = []
        for n, group in enumerate(self.layout.groups):
            slots = group.grid.ending(step.mark.after_s, step.mark.time_s)
            values = np.full((len(slots), group.size), np.nan, np.float32)
            if slots:
                mine = possible & (group_of == n) & (slots.start <= slot) & (slot < slots.stop)
                values[slot[mine] - slots.start, channel[mine] - group.channels.start] = value[mine]
            frames.append(Frame(n, slots, values))
            if (late := possible & (group_of == n) & (slot < slots.start)).any():
                self.store.replace(n, channel[late], group.grid.starts(slot[late]), value[late])
                self.late += int(late.sum())
        return frames

    def _truth(self, frame: Frame, reference: tuple[Ints, Floats] | None) -> Floats:
        truth = frame.values.copy()
        if reference:
            span = self.layout.groups[frame.group].channels
            mine = (span.start <= reference[0]) & (reference[0] < span.stop)
            truth[-1, reference[0][mine] - span.start] = reference[1][mine]
        return truth

    def _record(self, frame: Frame, estimates: Estimates, truth: Floats) -> None:
        timeline = Timeline.of(self.layout, frame.group, frame.slots)
        self.errors.add(frame.group, estimates, truth)
        self.distrust.add(frame.group, timeline.starts_s, estimates.flags)
        self.store.add_readings(frame.group, timeline, estimates)
        self.latest.add(frame.group, int(timeline.starts_s[-1]), estimates, truth)
        if self.forecaster and self.congestion and frame.group == self._speed_group:
            self.forecasts = self.forecaster.advance(frame.slots, estimates.mean[:, self._speed_columns])
            self.store.add_forecasts(self.forecasts.times_s, self.forecasts.probabilities)
            self.congestion.add(self.forecasts, truth[:, self._speed_columns])

    def flush(self) -> None:
        if self.mark:
            self.store.flush(self.mark.time_s, self.models.congestion.table if self.models.congestion else None)

    def total(self, meter: str) -> float:
        """One of the simulator's meters, over all nodes."""
        return sum(self.mark.meters.get(meter, {}).values()) if self.mark else 0

    @property
    def seed(self) -> int:
        return self.ingest.hello.seed if self.ingest.hello else 0

    def overall_error(self) -> float:
        """The recent error in all readings, of which the measured have none, over the calendar's: a mean over quantities."""
        quantity, recent = self.layout.quantity_of, self.recent
        estimated = np.bincount(quantity, ~np.isnan(self.latest.low)) / np.bincount(quantity)
        ratio = np.where(estimated > 0, recent.mae / np.where(recent.calendar_mae > 0, recent.calendar_mae, np.nan), 0)
        known = ~np.isnan(ratio) & (np.bincount(quantity, self.latest.time_s) > 0)
        return float((ratio * estimated)[known].mean()) if known.any() else np.nan

    def live_nodes(self) -> Bools:
        """A node is live if any of its channels was heard when it was last due."""
        return np.bincount(self.layout.station_of, self.silence.alive) > 0

    def nodes(self) -> pd.DataFrame:
        """A row for each node: where it is, whether it is heard, and the simulator's meters."""
        table = self.layout.stations.assign(live=self.live_nodes(), delivered=self.delivered)
        return table.join(self.ingest.nodes[1]) if self.ingest.nodes else table


ENERGY_USES = ("sensing", "radio", "idle")
