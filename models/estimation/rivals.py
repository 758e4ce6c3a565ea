"""Simple ways to fill gaps, which anyone could write in an hour, to score a model beside.

Each takes what was heard, by slot and channel, and returns a value for every slot.
"""

import numpy as np
import pandas as pd

from thinsense.base.arrays import Floats, Ints
from thinsense.models.estimation.series import fill_from_peers

_MOST_STATIONS = 60
"""In a larger city, least squares works within sets of this many stations."""
_RIDGE = 1.0
"""One reading's worth, so that two identical channels can still be solved for."""


def last_value(heard: Floats) -> Floats:
    """Repeat each channel's last reading. Before its first, the result is NaN."""
    return np.asarray(pd.DataFrame(heard).ffill())


def interpolation(heard: Floats) -> Floats:
    """Draw a straight line across each gap. At either end, repeat the nearest reading."""
    return np.asarray(pd.DataFrame(heard).interpolate(limit_direction="both"))


def least_squares(history: Floats, heard: Floats, series: Ints) -> Floats:
    """Regress each channel, with an intercept, on its series at the stations that are still heard.

    The weights come from `history`. A gap at one of those stations is filled from the others.
    """
    known = pd.DataFrame(history)
    mean, sd = known.mean().to_numpy(), known.std().replace([0, np.nan], 1).to_numpy()
    history, heard = (history - mean) / sd, (heard - mean) / sd
    z = np.empty_like(heard)
    for n in np.unique(series):
        members = np.flatnonzero(series == n)
        for some in np.array_split(members, -(-len(members) // _MOST_STATIONS)):
            z[:, some] = _regressed(history[:, some], heard[:, some])
    return np.asarray(z * sd + mean)


def _regressed(history: Floats, heard: Floats) -> Floats:
    """Regress each standardised channel of one series on the others that are heard."""
    stays = np.flatnonzero(~np.isnan(heard).all(0))
    fitted, given = _predictors(history[:, stays]), _predictors(heard[:, stays])
    z = np.empty_like(heard)
    for channel, values in enumerate(history.T):
        seen, others = ~np.isnan(values), np.append(stays != channel, True)
        x = fitted[seen][:, others]
        weights = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T @ values[seen])
        z[:, channel] = given[:, others] @ weights
    return z


def _predictors(z: Floats) -> Floats:
    """Return the channels with their gaps filled, and a last column of ones."""
    if z.shape[1]:
        z, _ = fill_from_peers(z, np.zeros(z.shape[1], np.int64))
    return np.column_stack([z, np.ones(len(z))])
