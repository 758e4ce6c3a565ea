"""YAML files that users write, read into settings with one clear line for each mistake."""

import os
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from thinsense.city.errors import InputError
from thinsense.city.selector import suggest

MAX_DOCUMENT_BYTES = 8 << 20

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for its field to read: in YAML 1.1, `no` is false and `08:30` a number."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="aliases are not read; put a leading * in quotes", problem_mark=mark)
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB; is it the right file?")
        document = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text; save it as UTF-8") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} should hold keys and values, one `key: value` a line")
    return document


def to_yaml(document: Any) -> str:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120)


def validated(model: type[Model], document: dict[str, Any], source: str) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as errors:
        error = min(errors.errors(), key=lambda e: e["type"] != "extra_forbidden")
        where = ".".join(str(part) for part in error["loc"] if not str(part).startswith("("))  # a union's tag
        if error["type"] == "extra_forbidden":
            key = str(error["loc"][-1])
            cure = suggest(key, _keys(model, error["loc"][:-1]))
            raise InputError(f"{source}: unknown key {where!r}; {cure}") from None
        problem = error["msg"].removeprefix("Value error, ")
        if error["type"] not in ("value_error", "missing"):
            problem += f", not {str(error['input'])[:40]!r}"
        raise InputError(f"{source}: {where + ': ' if where else ''}{problem}") from None


def _keys(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    models = [model]
    for part in map(str, path):
        fields = [model.model_fields[part] for model in models if part in model.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return [key for model in models for key in model.model_fields]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


@contextmanager
def replacing(path: Path, workplace: Path | None = None) -> Iterator[Path]:
    """A hidden path to write to, in `workplace` or beside `path`. It replaces `path` once it is whole and on disk."""
    partial = (workplace or path.parent) / f".{path.name}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write {path}: {cause}; free some space or choose another place") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
