"""Reads GeoJSON points as a sheet of stations."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from thinsense.base.errors import InputError
from thinsense.city.readers.formats import frame_sheet
from thinsense.city.readers.names import ROLES, key
from thinsense.city.readers.sheet import Sheet

_CODE_KEYS = [name for name in ROLES["station"] if not name.endswith("name") and name != "location"]
"""Properties that hold a station's code. One of those is a better id than its name."""


def geojson_sheet(path: Path) -> Sheet:
    """Return a row for each point in a FeatureCollection. One with no id or name is numbered."""
    try:
        features = json.loads(path.expanduser().read_bytes())["features"]
        points = [_point(feature, number, path) for number, feature in enumerate(features, 1)]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        points = []
    if not points:
        raise InputError(
            f"{path} is not GeoJSON with a list of point features; export it as a FeatureCollection"
        )
    return frame_sheet(path.name, pd.DataFrame(points, dtype=object))


def _point(feature: Any, number: int, path: Path) -> dict[str, Any]:
    shape = feature["geometry"] or {"type": "Point", "coordinates": [None, None]}
    positions = shape["coordinates"] if shape["type"] == "MultiPoint" else [shape["coordinates"]]
    if shape["type"] not in ("Point", "MultiPoint") or len(positions) != 1:
        raise InputError(
            f"feature {number} of {path} is a {shape['type']}; give single points only"
        )
    longitude, latitude = positions[0][:2]
    properties = {key(name): value for name, value in (feature.get("properties") or {}).items()}
    codes = map(properties.get, (*_CODE_KEYS, "id"))
    names = map(properties.get, (*ROLES["station"], "name"))
    station = next(one for one in (*codes, feature.get("id"), *names, number) if one is not None)
    return properties | {"station": station, "latitude": latitude, "longitude": longitude}
