"""Sets keys such as `devices.0.link` in a scenario's document. A number picks from a list."""

from collections.abc import Mapping
from typing import Any

from thinsense.base.parts import Part
from thinsense.base.settings import Settings
from thinsense.edge.energy.supply import Supply

_KEYS_WITH_A_TYPE = {"model", "congestion", "publisher", "link", "policy", "payload", "supply"}
"""Each of these keys takes a name alone as short for `{type: NAME}`."""


def with_dotted_keys(
    scenario: Settings, document: dict[str, Any], values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a copy of the scenario's document, with these values set.

    The document has every default written out. So a part whose `type` is set first loses those of
    its old type, or else a Wi-Fi link would get the energy of the NB-IoT link that it replaces.
    """
    for dotted_key in values:
        *path, last_key = dotted_key.split(".")
        old = _setting_at(scenario, path)
        if last_key == "type" and isinstance(old, Part | Supply):
            document = _with_value(document, path, _without_defaults(old))
    for dotted_key, value in values.items():
        document = _with_value(document, dotted_key.split("."), value)
    return document


def _setting_at(holder: object, path: list[str]) -> object:
    """Return what some settings hold at this path of keys, or None if they hold nothing there."""
    for key in path:
        if isinstance(holder, tuple) and key.isdigit():
            holder = holder[int(key)] if int(key) < len(holder) else None
        else:
            holder = getattr(holder, key, None)
    return holder


def _without_defaults(part: Part | Supply) -> dict[str, Any]:
    """Return a part's `type`, and the keys in which it differs from that type's defaults."""
    # A supply's defaults follow from its type. A part may have keys with no default.
    plain = Supply(type=part.type) if isinstance(part, Supply) else type(part).model_construct()
    defaults = plain.model_dump(mode="json", exclude={"type"}, warnings=False)
    written = part.model_dump(mode="json")
    return {key: value for key, value in written.items() if (key, value) not in defaults.items()}


def _with_value(holder: Any, path: list[str], value: Any) -> Any:
    """Return a copy of a mapping or a list, with a value at this path of keys."""
    if not path:
        return value
    key, *rest = path
    if key.isdigit() and isinstance(holder, list | None):
        items, number = list(holder or []), int(key)
        member = items[number] if number < len(items) else None
        items[number : number + 1] = [_with_value(member, rest, value)]
        return items
    mapping = holder if isinstance(holder, dict) else {}
    member = mapping.get(key)
    if key in _KEYS_WITH_A_TYPE and isinstance(member, str):
        member = {"type": member}
    return {**mapping, key: _with_value(member, rest, value)}
