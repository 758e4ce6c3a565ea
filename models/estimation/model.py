"""A trained estimation model: fitting, saving and opening one."""

from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from thinsense.base.array_files import Arrays
from thinsense.base.errors import InputError
from thinsense.base.parts import Part
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.base.records import flatten, unflatten
from thinsense.city.layout import Layout
from thinsense.city.recording import Recording
from thinsense.city.times import DAY_S
from thinsense.models.estimation.angles import ComponentRecording, Components
from thinsense.models.estimation.baseline import Baseline, fit_baseline
from thinsense.models.estimation.contract import checked_weights, is_baseline
from thinsense.models.estimation.estimator import (
    DEFAULT_ESTIMATOR,
    ESTIMATORS,
    Estimator,
    EstimatorChoice,
    TrainedEstimator,
)
from thinsense.models.estimation.identities import Identities
from thinsense.models.estimation.joint.estimator import TrainedJoint
from thinsense.models.estimation.plausible import Plausible
from thinsense.models.estimation.timeline import History
from thinsense.models.storage import ESTIMATION, describe_model, open_model, save_model

LEAST_HISTORY_S = 5 * DAY_S
"""This is less than the week that `train` asks for, since its check trains on four fifths."""

_CHECKSUM_DIGITS = 12


class Model:
    """What one estimator has learnt from a city's history.

    `thinsense.train` makes one, `Model.load` opens one, and `thinsense.fill` uses it.
    """

    def __init__(self, layout: Layout, estimator: EstimatorChoice, arrays: Arrays) -> None:
        """Build a model from the arrays that `fit` made with this estimator."""
        self.layout = layout
        """The stations and channels that it knows."""
        self.estimator = ESTIMATORS.create(estimator)
        """The estimator that trained it, with its settings."""
        self.arrays = arrays
        """Its weights under their stored names, for writing it to a file."""
        self.checksum = ""
        """The start of the hash of its weights, once it has been loaded from a folder."""
        self.components = Components(layout)
        """The variables that the estimator sees in place of the channels."""
        self.baseline = unflatten(Baseline, arrays)
        """Each variable's calendar and spread."""
        own = {name: array for name, array in arrays.items() if not is_baseline(name)}
        self.trained = self.estimator.load(self.components.layout, self.baseline, own)
        """The estimator with its weights."""
        if not isinstance(self.trained, TrainedEstimator):
            raise InputError(
                f"the estimator {self.method} loaded a {type(self.trained).__name__}; "
                "return a subclass of TrainedEstimator"
            )

    @property
    def method(self) -> str:
        """The name of the estimator, such as `joint`."""
        return self.estimator.type

    @property
    def has_covariances(self) -> bool:
        """Whether plans can be made from this model, which needs the joint estimator."""
        return isinstance(self.trained, TrainedJoint)

    @cached_property
    def plausible(self) -> Plausible:
        """The values that can be taken as readings."""
        calendar_ranges, spreads = [], []
        for n, spread in enumerate(self.baseline.spread):
            levels = self.baseline.calendar[n][:, 0]  # each bin's constant term
            extremes = np.array([levels.min(0), levels.max(0)])
            calendar_ranges.append(self.components.first(n, extremes))
            spreads.append(self.components.first(n, spread[None])[0])
        return Plausible.of(self.layout, np.hstack(calendar_ranges), np.concatenate(spreads))

    @cached_property
    def identities(self) -> list[Identities]:
        """For each group, the channels that are parts of another, as NO2 is of NOx."""
        return [Identities(self.layout, n) for n in range(len(self.layout.groups))]

    def prepare(self) -> None:
        """Do now what would otherwise hold up the first estimate."""
        self.trained.prepare()

    @classmethod
    def fit(
        cls,
        recording: Recording,
        after_s: int,
        until_s: int,
        estimator: EstimatorChoice = DEFAULT_ESTIMATOR,
        seed: int = 0,
        on_progress: ProgressCallback = no_progress,
        *,
        live_only: bool = False,
    ) -> "Model":
        """Train on the readings that became known in `(after_s, until_s]`, in Unix seconds.

        `estimator` is a name, a mapping of `type` and settings, or an instance. A name of the
        form `module:Class` must have been allowed with `thinsense.allow_parts`. With `live_only`,
        training is quicker, and `fill` may then not be able to use later readings.
        """
        part = ESTIMATORS.create(estimator)
        if until_s - after_s < LEAST_HISTORY_S:
            raise InputError(
                f"too little history to train on: {(until_s - after_s) / DAY_S:.1f} days, where "
                f"{LEAST_HISTORY_S // DAY_S} are needed; give more data, or start later"
            )
        variables = ComponentRecording(recording, Components(recording.layout))
        history = History(variables, after_s, until_s, live_only=live_only)
        baseline = fit_baseline(history, on_progress)
        weights = checked_weights(part.type, part.fit(history, baseline, seed, on_progress))
        return cls(recording.layout, part, flatten(baseline) | weights)

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the model. A folder that holds anything but such a model needs `force`."""
        description: dict[str, Any] = {"method": self.method}
        if settings := cast(Part, self.estimator).model_dump(mode="json", exclude={"type"}):
            description["settings"] = settings
        description["layout"] = self.layout.to_dict()
        save_model(Path(folder), ESTIMATION, description, self.arrays, force)

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
        """Open the model in a folder.

        This imports no code but an installed estimator, or one that `thinsense.allow_parts` named.
        """
        with open_model(Path(folder), ESTIMATION) as (description, arrays):
            estimator = _estimator_of(description, Path(folder))
            model = cls(Layout.from_dict(description["layout"]), estimator, arrays)
        model.checksum = description["sha256"][:_CHECKSUM_DIGITS]
        return model


def stored_estimator(folder: Path) -> Estimator:
    """Return the estimator of the model in a folder, without reading its weights."""
    return _estimator_of(describe_model(folder, ESTIMATION), folder)


def _estimator_of(description: dict[str, Any], folder: Path) -> Estimator:
    settings = description.get("settings", {})
    try:
        if not isinstance(settings, dict):
            raise InputError("its settings are not keys and values; train it again")
        return ESTIMATORS.create({**settings, "type": description.get("method")})
    except InputError as error:
        raise InputError(f"cannot open the model {folder}: {error}") from None
