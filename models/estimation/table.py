"""Estimates as the table that users get, from `fill` and in a run's folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from thinsense.base.arrays import Floats, Ints
from thinsense.city.layout import Layout
from thinsense.city.recording import readings_table
from thinsense.models.estimation.distribution import chance_over
from thinsense.models.estimation.estimates import SOURCES, Estimates
from thinsense.models.estimation.model import Model


def estimates_table(layout: Layout, filled: Sequence[tuple[int, Ints, Estimates]]) -> pd.DataFrame:
    """Return the standard table with `source`, `low`, `high` and `reading`.

    Each entry of `filled` is a group, the times of its slots and its estimates.
    """
    groups, times_s, parts = zip(*filled, strict=True)
    group_of_slot = np.repeat(groups, [len(slots) for slots in times_s])
    channels = [np.arange(group.channels.start, group.channels.stop) for group in layout.groups]
    sizes = np.array([group.size for group in layout.groups])
    time_s = np.concatenate(times_s).repeat(sizes[group_of_slot])
    channel = np.concatenate([np.zeros(0, np.int64), *(channels[n] for n in group_of_slot)])

    value = np.concatenate([part.value for part in parts], axis=None)
    codes = np.concatenate([part.source for part in parts], axis=None)
    columns = {
        **readings_table(layout, time_s, channel, value),
        "source": pd.Categorical.from_codes(codes, list(SOURCES), validate=False),
        "low": np.concatenate([part.low for part in parts], axis=None),
        "high": np.concatenate([part.high for part in parts], axis=None),
        "reading": np.concatenate([part.reading for part in parts], axis=None),
    }
    return pd.DataFrame(columns, copy=False)


def means(model: Model, filled: Sequence[tuple[int, Ints, Estimates]]) -> Floats:
    """Return the mean of each row of `estimates_table`. An angle keeps its value."""
    layout, parts = model.layout, []
    circular = layout.per_channel("circular")
    for group, _, estimates in filled:
        is_angle = circular[layout.groups[group].channels]
        as_means = replace(estimates, value=np.where(is_angle, estimates.value, estimates.mean))
        parts.append(model.identities[group].enforced(as_means).value)
    return np.concatenate(parts, axis=None)


def chances(table: pd.DataFrame, levels: Mapping[str, float]) -> Floats:
    """Return each row's chance of being over its quantity's level, or NaN if that has none."""
    level = table["quantity"].map(dict(levels)).to_numpy(np.float32)
    return chance_over(level, *table[["value", "low", "high"]].to_numpy(np.float32).T)
