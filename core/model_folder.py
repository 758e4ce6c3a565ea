"""A model on disk: `model.json` and `weights.safetensors`. Opening one runs no code."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from thinsense.city.documents import replacing, write_text
from thinsense.city.errors import InputError

FORMAT = 1

Arrays = dict[str, NDArray[Any]]
Watcher = Callable[[str, float], None]
"""Told what a long task is doing, and the share of that which is done."""


def unwatched(task: str, share: float) -> None:
    """The watcher of those who want no progress."""


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays named `prefix/...`, without the prefix."""
    return {name.removeprefix(f"{prefix}/"): a for name, a in arrays.items() if name.startswith(f"{prefix}/")}


def named(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def write_arrays(path: Path, arrays: Arrays) -> None:
    with replacing(path) as partial:
        try:
            safetensors.numpy.save_file(
                {name: np.array(a, order="C", copy=None) for name, a in arrays.items()}, partial
            )
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        partial.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes it private


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_files(folder: Path) -> list[Path]:
    """Return the paths of the files that make up the model in `folder`."""
    return [folder / "model.json", folder / "weights.safetensors"]


def check_destination(folder: Path) -> None:
    """A model may replace another model, but nothing else."""
    if folder.exists() and not (folder / "model.json").is_file() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a model; name a new folder for it")


def save_model(folder: Path, kind: str, description: dict[str, Any], arrays: Arrays) -> None:
    check_destination(folder)
    write_arrays(weights := folder / "weights.safetensors", arrays)
    head = {"format": FORMAT, "kind": kind, "sha256": _sha256(weights)}
    write_text(folder / "model.json", json.dumps({**head, **description}, ensure_ascii=False))


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{folder} is not a model: it has no {Path(error.filename).name}; train one first") from None
    except (OSError, ValueError, KeyError, TypeError, IndexError, safetensors.SafetensorError) as error:
        raise InputError(f"the model {folder} is damaged ({type(error).__name__}: {error}); train it again") from None


def describe_model(folder: Path, kind: str) -> dict[str, Any]:
    with _reading(folder):
        description: dict[str, Any] = json.loads((folder / "model.json").read_bytes())
        if description["format"] != FORMAT:
            raise InputError(f"the model {folder} has format {description['format']}, not {FORMAT}; upgrade thinsense")
        if description["kind"] != kind:
            raise InputError(f"{folder} is a {description['kind']} model; a {kind} model is needed here")
        return description


@contextmanager
def open_model(folder: Path, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """A model's description and arrays. If the block finds that they do not fit, the model is called damaged."""
    description = describe_model(folder, kind)
    with _reading(folder):
        if _sha256(weights := folder / "weights.safetensors") != description["sha256"]:
            raise ValueError("the weights are not those that model.json describes")
        yield description, safetensors.numpy.load_file(weights)
