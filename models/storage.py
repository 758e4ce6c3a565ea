"""A model on disk: `model.json` and `weights.safetensors`. Opening one runs no code."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.numpy

from thinsense.base.array_files import Arrays, save_arrays
from thinsense.base.errors import InputError
from thinsense.base.files import replacing
from thinsense.base.fingerprints import sha256_of
from thinsense.base.outputs import Kind, check_folder

_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"
ESTIMATION = "dmf"
"""The `kind` of a model from `train`, whichever its estimator is."""
CONGESTION = "congestion"
"""The `kind` of a model from `congestion train`."""
FORMATS = {ESTIMATION: 2, CONGESTION: 1}
"""The format in which each kind is written. All earlier ones open too."""
_KIND_NAMES = {ESTIMATION: "a model from `train`", CONGESTION: "a model from `congestion train`"}
_DAMAGE = OSError, ValueError, KeyError, TypeError, IndexError, safetensors.SafetensorError
"""What reading a damaged model can raise."""


def model_files(folder: Path) -> list[Path]:
    """Return the paths of the files that make up the model in `folder`."""
    return [folder / _DESCRIPTION, folder / _WEIGHTS]


def check_destination(
    folder: Path, kind: str, inputs: Iterable[Path] = (), force: bool = False
) -> None:
    """Raise InputError unless a model of this kind, `dmf` or `congestion`, may be saved here."""

    def holds_one(folder: Path) -> bool:
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        return isinstance(description, dict) and description.get("kind") == kind

    files = dict.fromkeys([_DESCRIPTION, _WEIGHTS])
    check_folder(folder, Kind(_KIND_NAMES[kind], holds_one), files, inputs, force)


def save_model(
    folder: Path, kind: str, description: dict[str, Any], arrays: Arrays, force: bool = False
) -> None:
    """Write a model. If this is killed, the folder opens as either the old model or the new."""
    check_destination(folder, kind, force=force)
    weights = folder / _WEIGHTS
    # The blocks end from the inside out, so model.json is replaced last. Until then it describes
    # the old weights, which wait under another name.
    with replacing(folder / _DESCRIPTION) as new_description, replacing(weights) as new_weights:
        save_arrays(new_weights, arrays)
        head = {"format": FORMATS[kind], "kind": kind, "sha256": sha256_of(new_weights)}
        new_description.write_text(json.dumps({**head, **description}, ensure_ascii=False), "utf-8")
        if weights.exists():
            weights.replace(folder / _set_aside(sha256_of(weights)))
    for old in folder.glob(_set_aside("*")):
        old.unlink()


def _set_aside(sha256: str) -> str:
    """Return the name that old weights have while a new model is taking their place."""
    return f".{_WEIGHTS}.{sha256[:16]}.old"


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a model into an InputError."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{folder} is not a model: it has no {Path(error.filename).name}; train one first"
        ) from None
    except _DAMAGE as error:
        raise InputError(
            f"the model {folder} is damaged ({type(error).__name__}: {error}); train it again"
        ) from None


def describe_model(folder: Path, kind: str) -> dict[str, Any]:
    """Return what `model.json` holds, if it describes a model of this kind in a known format."""
    with _reading(folder):
        description: dict[str, Any] = json.loads((folder / _DESCRIPTION).read_bytes())
        stored_format = description["format"]
        if stored_format not in range(1, FORMATS.get(description.get("kind", kind), 0) + 1):
            raise InputError(
                f"the model {folder} has format {stored_format}, which this release does not know; "
                "upgrade thinsense"
            )
        if description["kind"] != kind:
            raise InputError(
                f"{folder} is a {description['kind']} model; a {kind} model is needed here"
            )
        return description


@contextmanager
def open_model(folder: Path, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield a model's description and arrays.

    If the caller's block finds that they do not fit together, the model is reported as damaged.
    """
    description = describe_model(folder, kind)
    with _reading(folder):
        set_aside = folder / _set_aside(description["sha256"])
        weights = set_aside if set_aside.exists() else folder / _WEIGHTS
        if sha256_of(weights) != description["sha256"]:
            raise ValueError("the weights are not those that model.json describes")
        yield description, safetensors.numpy.load_file(weights)
