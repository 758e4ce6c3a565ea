"""Lets `periodic`, `delta` and `batch` be written with one another's keys.

A sweep over a policy's `type` relies on each type to pass over the keys of the others, and a stored
scenario may give each of them every key.
"""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from pydantic.functional_validators import ModelWrapValidatorHandler

from thinsense.base.parts import Part
from thinsense.base.settings import Duration, Settings
from thinsense.city.times import HOUR_S

Every = Annotated[int, Field(ge=1, le=1000)]
BatchSize = Annotated[int, Field(ge=2, le=48)]
Deltas = dict[str, Annotated[float, Field(gt=0)]]

DEFAULT_HEARTBEAT_S = 6 * HOUR_S
DEFAULT_BATCH_SIZE = 4


class _SharedKeys(Settings):
    every: Every = 1
    delta: Deltas = {}
    heartbeat: Duration = DEFAULT_HEARTBEAT_S
    size: BatchSize = DEFAULT_BATCH_SIZE


class PolicyWithSharedKeys(Part):
    """A policy that accepts the shared keys that are not its own, and is not affected by them."""

    _unused: dict[str, Any] = PrivateAttr(default_factory=dict)
    """Those that are not at their defaults. They are written out again, for a change of `type`."""

    @model_validator(mode="wrap")
    @classmethod
    def _set_aside(cls, document: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(document, dict):
            return validate(document)
        own = dict(document)
        foreign = (own.keys() & _SharedKeys.model_fields.keys()) - cls.model_fields.keys()
        unused = _SharedKeys.model_validate({key: own.pop(key) for key in foreign})
        if unused.every > 1:
            raise ValueError("only a periodic policy takes `every`")
        if unused.delta:
            raise ValueError("only a policy of type delta takes `delta`")
        policy = validate(own)
        policy._unused = unused.model_dump(exclude_defaults=True)
        return policy

    @model_serializer(mode="wrap")
    def _write(self, serialise: SerializerFunctionWrapHandler) -> Any:
        document = serialise(self) | self._unused
        if document.get("every") == 1:  # which says nothing
            del document["every"]
        return document
