"""The files that a scenario's result depends on, and a fingerprint of what they hold."""

import hashlib
from contextlib import suppress
from pathlib import Path

from thinsense.city.errors import InputError
from thinsense.city.readers import files_read
from thinsense.core.congestion.text import encoder_files
from thinsense.core.model_folder import describe_model, model_files
from thinsense.sim.scenario import Scenario


def input_files(scenario: Scenario) -> dict[str, Path]:
    """Return each file that the scenario names, under its key and its name within any folder."""
    files: dict[str, Path] = {}
    for part in ("data" if scenario.data else "synthetic", "lorawan"):
        for key, path in getattr(scenario, part):
            if isinstance(path, Path):
                files |= _labelled(f"{part}.{key}", path.expanduser(), files_read(path))
    for key in ("model", "congestion"):
        if _is_folder(name := getattr(scenario, key)):
            files |= _labelled(key, Path(name), model_files(Path(name)))
    if _is_folder(encoder := _encoder(scenario)):
        files |= _labelled("encoder", Path(encoder), encoder_files(encoder))
    return files


def inputs_fingerprint(scenario: Scenario) -> str:
    """Return a hash of the contents of the scenario's input files, or "" if it has none.

    It changes when a file is edited, added or removed, and not when one is only touched or copied.
    """
    files = input_files(scenario)
    digests = [(label, _digest(path)) for label, path in files.items()]
    return hashlib.sha256(repr(digests).encode()).hexdigest()[:16] if files else ""


def _is_folder(name: str) -> bool:
    """A bare name, such as `joint`, is a method's, whatever the working folder holds."""
    return Path(name).name != name and Path(name).is_dir()


def _encoder(scenario: Scenario) -> str:
    """A trained forecaster brings the name of its own encoder."""
    if scenario.congestion == "none":
        return "none"
    if _is_folder(scenario.congestion):
        with suppress(InputError):  # loading the forecaster reports this
            return describe_model(Path(scenario.congestion), "congestion").get("encoder") or "none"
    return scenario.encoder


def _labelled(key: str, given: Path, files: list[Path]) -> dict[str, Path]:
    return {f"{key}/{file.relative_to(given).as_posix()}": file for file in files}


def _digest(path: Path) -> str | None:
    """None for a file that cannot be read, which its reader reports."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
