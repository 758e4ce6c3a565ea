"""A trained DMF model, and the estimator that runs it. The live core and `fill` both use this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thinsense.city.arrays import Floats
from thinsense.city.errors import InputError
from thinsense.city.layout import Layout
from thinsense.city.recording import Frame, Recording
from thinsense.city.times import DAY_S
from thinsense.core.dmf.angles import ComponentRecording, Components
from thinsense.core.dmf.baseline import Flags, Method, Observed, fit_baseline
from thinsense.core.dmf.calendar import calendar_values
from thinsense.core.dmf.joint.method import Joint
from thinsense.core.dmf.paper import Itr, Utr
from thinsense.core.dmf.peers import CalendarOnly, Peers
from thinsense.core.dmf.timeline import History, Timeline
from thinsense.core.model_folder import Arrays, Watcher, open_model, save_model, unwatched

METHODS: dict[str, type[Method]] = {"joint": Joint, "itr": Itr, "utr": Utr, "peers": Peers, "calendar": CalendarOnly}
DEFAULT_METHOD = "joint"
LEAST_HISTORY_S = 5 * DAY_S


@dataclass(frozen=True)
class Estimates:
    """Slots by channels. Where a reading is missing, `value` is its estimate, with a 90 % band."""

    value: Floats
    low: Floats
    high: Floats
    calendar: Floats
    flags: Flags

    @property
    def mean(self) -> Floats:
        """An estimate is a median. This is about its mean (Pearson and Tukey's rule), for sums over skewed channels."""
        return np.where(np.isnan(self.low), self.value, 0.63 * self.value + 0.185 * (self.low + self.high))


class Model:
    def __init__(self, layout: Layout, method: str, arrays: Arrays) -> None:
        self.layout, self.method, self.arrays = layout, method, arrays
        self.checksum = ""
        """Of its weights, once it has been loaded from a folder."""
        self.components = Components(layout)
        self.reconstructor = METHODS[method](self.components.layout, arrays)

    @classmethod
    def fit(
        cls, recording: Recording, after_s: int, until_s: int, method: str, seed: int = 0, watch: Watcher = unwatched
    ) -> "Model":
        """Train on what became known in `(after_s, until_s]`."""
        if method not in METHODS:
            raise InputError(
                f"there is no model {method!r}; give a trained model's folder or one of {', '.join(METHODS)}"
            )
        if until_s - after_s < LEAST_HISTORY_S:
            raise InputError(
                f"too little history to train on: {(until_s - after_s) / DAY_S:.1f} days, where "
                f"{LEAST_HISTORY_S // DAY_S} are needed; give more data, or start later"
            )
        history = History(ComponentRecording(recording, Components(recording.layout)), after_s, until_s)
        baseline = fit_baseline(history, watch)
        return cls(recording.layout, method, baseline | METHODS[method].fit(history, baseline, seed, watch))

    def save(self, folder: str | Path) -> None:
        save_model(Path(folder), "dmf", {"method": self.method, "layout": self.layout.to_dict()}, self.arrays)

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
        with open_model(Path(folder), "dmf") as (description, arrays):
            model = cls(Layout.from_dict(description["layout"]), description["method"], arrays)
        model.checksum = description["sha256"][:12]
        return model


class Estimator:
    """Takes consecutive windows of any length. It never looks ahead, so how they are cut changes nothing."""

    def __init__(self, model: Model, forgetful: bool = False) -> None:
        """A `forgetful` one starts without what the model remembers of each channel's last errors."""
        self.model = model
        self.state: Arrays = {"forgetful": np.array([forgetful])}
        self._low, self._high = model.layout.bounds

    def advance(self, frames: Sequence[Frame]) -> list[Estimates]:
        model, components = self.model, self.model.components
        window = []
        for n, frame in enumerate(frames):
            timeline = Timeline.of(model.layout, n, frame.slots)
            values = components.expand(n, frame.values)
            usual = calendar_values(model.arrays[f"calendar/{n}"], timeline.local) if frame.slots else values
            window.append(Observed(timeline, values, usual))
        estimates = []
        for n, band in enumerate(model.reconstructor.advance(self.state, window)):
            measured = frames[n].values
            if not len(measured):
                estimates.append(Estimates(measured, measured, measured, measured, band.flags[:, :0]))
                continue
            channels = model.layout.groups[n].channels
            value, low, high, usual = (
                np.clip(part, self._low[channels], self._high[channels], dtype=np.float32)
                for part in (*components.collapse_band(n, *band[:3]), components.collapse(n, window[n].calendar))
            )
            missing = np.isnan(measured)
            low, high = np.where(missing, low, np.nan), np.where(missing, high, np.nan)
            estimates.append(
                Estimates(np.where(missing, value, measured), low, high, usual, components.first(n, band.flags))
            )
        return estimates
