"""The models that a scenario needs, trained on the data before its start."""

from pathlib import Path
from typing import Any

from thinsense.base.documents import validated
from thinsense.base.errors import InputError
from thinsense.base.parts import Part
from thinsense.base.progress import ProgressCallback, no_progress
from thinsense.city.layout import Layout
from thinsense.core.models import ModelFolders
from thinsense.models.congestion.interface import CONGESTION_MODELS, CongestionMethod
from thinsense.models.congestion.model import CongestionModel, detectors
from thinsense.models.congestion.text import Encoder, EncoderUnavailable, encoder_files
from thinsense.models.estimation.estimator import ESTIMATORS, Estimator
from thinsense.models.estimation.model import Model
from thinsense.models.storage import ESTIMATION, describe_model, model_files
from thinsense.sim.model_cache import cached_model, contents_fingerprint
from thinsense.sim.model_choices import folder_of, part_of
from thinsense.sim.plugins import plugin_fingerprints
from thinsense.sim.resolved import ResolvedScenario, resolve_scenario
from thinsense.sim.scenario import Scenario


def resolve_for_model(scenario: Scenario) -> ResolvedScenario:
    """Read or make the scenario's city. If it names a trained model, it has that one's channels."""
    if scenario.is_real_city:
        raise InputError(
            "this scenario's sensors are all real; "
            "start it with `thinsense core`, or name some in live.nodes"
        )
    folder = folder_of(scenario.model)
    return resolve_scenario(scenario, stored_layout(folder) if folder else None)


def stored_layout(folder: Path) -> Layout:
    """Return the stations and channels of a trained model, without loading its weights."""
    return Layout.from_dict(describe_model(folder, ESTIMATION)["layout"])


def train_models(
    resolved: ResolvedScenario, on_progress: ProgressCallback = no_progress
) -> ModelFolders:
    """Return the folders of the scenario's models, and train those that are not yet cached.

    If the text encoder cannot be had, the forecaster is trained on speeds alone.
    """
    scenario = resolved.scenario
    congestion = _congestion(scenario)  # first, so that a wrong name costs no training
    estimation = folder_of(scenario.model) or _trained_estimator(
        resolved, part_of(scenario.model, ESTIMATORS), on_progress
    )
    if congestion is None or not detectors(resolved.layout).any():
        return ModelFolders(estimation)
    if isinstance(congestion, Path):
        return ModelFolders(estimation, congestion)
    encoder = None if scenario.encoder == "none" else scenario.encoder
    try:
        forecaster = _trained_forecaster(resolved, congestion, encoder, on_progress)
        return ModelFolders(estimation, forecaster)
    except EncoderUnavailable as error:
        forecaster = _trained_forecaster(resolved, congestion, None, on_progress)
        return ModelFolders(estimation, forecaster, str(error))


def joint_model(resolved: ResolvedScenario, on_progress: ProgressCallback = no_progress) -> Model:
    """Return the model that plans are made from: the scenario's own if that is a joint one."""
    folder = folder_of(resolved.scenario.model)
    if folder and (model := Model.load(folder)).has_covariances:
        return model
    return Model.load(_trained_estimator(resolved, ESTIMATORS.create("joint"), on_progress))


def load_joint_model(document: dict[str, Any]) -> Model:
    """Return the joint model of a scenario that is given as `Scenario.to_dict` writes it.

    A core whose own estimator is of another kind calls this when it is first asked for a frontier.
    """
    return joint_model(resolve_for_model(validated(Scenario, document, "the scenario")))


def _congestion(scenario: Scenario) -> CongestionMethod | Path | None:
    if scenario.congestion == "none":
        return None
    return folder_of(scenario.congestion) or part_of(scenario.congestion, CONGESTION_MODELS, "none")


def _trained_estimator(
    resolved: ResolvedScenario, estimator: Estimator, on_progress: ProgressCallback
) -> Path:
    def fit() -> Model:
        history = resolved.history_s, resolved.start_s
        seed = resolved.scenario.seed
        return Model.fit(resolved.recording, *history, estimator, seed, on_progress, live_only=True)

    return cached_model(("estimator", *_cache_key(resolved, estimator)), fit)


def _trained_forecaster(
    resolved: ResolvedScenario,
    method: CongestionMethod,
    encoder: str | None,
    on_progress: ProgressCallback,
) -> Path:
    scenario = resolved.scenario

    def fit() -> CongestionModel:
        on_progress("Loading the text encoder" if encoder else "Reading speeds", 0)
        return CongestionModel.fit(
            resolved.recording,
            resolved.history_s,
            resolved.start_s,
            method,
            Encoder(encoder) if encoder else None,
            scenario.seed,
            on_progress,
            scenario.detectors,
        )

    files = encoder_files(encoder) if encoder else []
    if folder := folder_of(scenario.model):
        description, *_ = model_files(folder)  # it gives the city its places and roads
        files = [description, *files]
    key = (*_cache_key(resolved, method), encoder, scenario.detectors, contents_fingerprint(files))
    return cached_model(("congestion", *key), fit)


def _cache_key(resolved: ResolvedScenario, part: object) -> tuple[object, ...]:
    """Return what decides any model: its history, its seed, and its part's settings and code."""
    assert isinstance(part, Part)
    history = resolved.recording.fingerprint, resolved.history_s, resolved.start_s
    return (
        *history,
        resolved.scenario.seed,
        part.model_dump_json(),
        plugin_fingerprints([type(part)]),
    )
