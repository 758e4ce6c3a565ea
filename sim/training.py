"""The models that a scenario needs, trained on the data before its start, and cached."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from thinsense.city.documents import write_text
from thinsense.city.errors import InputError
from thinsense.city.fingerprints import code_fingerprint, files_fingerprint
from thinsense.city.layout import Layout
from thinsense.core.congestion.model import METHODS, CongestionModel, detectors
from thinsense.core.congestion.text import Encoder, EncoderUnavailable, encoder_files
from thinsense.core.dmf.model import Model
from thinsense.core.model_folder import Watcher, describe_model, model_files, unwatched
from thinsense.core.models import ModelFolders
from thinsense.sim.scenario import Scenario, is_folder
from thinsense.sim.stage import Stage, open_stage

# The code that makes models, so that an upgrade never meets a stale one.
_CODE = ("city/*.py", "core/networks.py", "core/dmf/**/*.py", "core/congestion/**/*.py")


def cache_folder() -> Path:
    return Path(os.environ.get("THINSENSE_CACHE") or platformdirs.user_cache_dir("thinsense"))


def staged(scenario: Scenario) -> Stage:
    """The scenario's stage. If it names a trained model, the city has that model's channels."""
    known = describe_model(Path(scenario.model), "dmf")["layout"] if is_folder(scenario.model) else None
    return open_stage(scenario, Layout.from_dict(known) if known else None)


def train_models(stage: Stage, watch: Watcher = unwatched) -> ModelFolders:
    scenario, recording, span = stage.scenario, stage.recording, (stage.history_s, stage.start_s)
    if not is_folder(scenario.congestion) and scenario.congestion not in (*METHODS, "none"):
        raise InputError(
            f"there is no congestion model {scenario.congestion!r}; choose from {', '.join(METHODS)}, none"
        )

    dmf = Path(scenario.model) if is_folder(scenario.model) else _dmf(stage, scenario.model, watch)
    if scenario.congestion == "none" or not detectors(stage.layout).any():
        return ModelFolders(dmf, None, None)
    if is_folder(scenario.congestion):
        return ModelFolders(dmf, Path(scenario.congestion), None)

    def congestion(encoder: str | None) -> Path:
        def fit() -> CongestionModel:
            watch("Loading the text encoder" if encoder else "Reading speeds", 0)
            reader = Encoder(encoder) if encoder else None
            return CongestionModel.fit(
                recording, *span, scenario.congestion, reader, scenario.seed, watch, scenario.detectors
            )

        # A trained model gives the city its places and roads.
        files = model_files(dmf)[:1] if is_folder(scenario.model) else []
        files += encoder_files(encoder) if encoder else []
        return _cached(stage, (scenario.congestion, encoder, scenario.detectors, _fingerprint(files)), fit)

    try:
        return ModelFolders(dmf, congestion(None if scenario.encoder == "none" else scenario.encoder), None)
    except EncoderUnavailable as error:
        return ModelFolders(dmf, congestion(None), str(error))


def joint_model(stage: Stage, watch: Watcher = unwatched) -> Model:
    """The scenario's own model if that is a joint one. Plans are made from no other."""
    name = stage.scenario.model
    is_own = is_folder(name) and describe_model(Path(name), "dmf")["method"] == "joint"
    return Model.load(name if is_own else _dmf(stage, "joint", watch))


def _dmf(stage: Stage, method: str, watch: Watcher) -> Path:
    span = stage.history_s, stage.start_s
    return _cached(stage, method, lambda: Model.fit(stage.recording, *span, method, stage.scenario.seed, watch))


def _cached(stage: Stage, what: object, fit: Callable[[], Model | CongestionModel]) -> Path:
    history = stage.recording.fingerprint, stage.history_s, stage.start_s
    key = code_fingerprint(*_CODE), *history, stage.scenario.seed, what
    folder = cache_folder() / "models" / hashlib.sha256(repr(key).encode()).hexdigest()[:20]
    if _is_whole(folder):
        return folder
    with _writing_cache():
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock")).acquire()
    with lock:
        if not _is_whole(folder):  # another process may have trained it meanwhile
            with _writing_cache():
                _remove(folder)
            fit().save(folder)
            write_text(folder / "fingerprint", _fingerprint(model_files(folder)))
    return folder


def _is_whole(entry: Path) -> bool:
    """Whether a cache entry's files are all there, and as they were written."""
    try:
        return (entry / "fingerprint").read_bytes() == _fingerprint(model_files(entry)).encode()
    except OSError:
        return False


def _fingerprint(files: list[Path]) -> str:
    return files_fingerprint({path.name: path for path in files})


def _remove(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)


@contextmanager
def _writing_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the cache {cache_folder()} ({error.strerror}); set THINSENSE_CACHE") from None
