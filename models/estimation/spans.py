"""Extends channels with a short history to the whole span, from the channels that have it.

A calendar or a covariance that is fitted to one January, or to the years before levels fell, does
not fit beside those of the other channels. So a short channel is first regressed on the longer
ones, over the slots that they share. Its missing slots then get what that regression gives, plus a
copy of its own errors, so that the extended channel is no easier to predict than the real one.
"""

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.times import DAY_S, WEEK_S, LocalTime
from thinsense.models.estimation.calendar import bins_for, calendar_values, fit_calendar
from thinsense.models.estimation.series import fill_from_peers

_MOST_PREDICTORS = 400
"""In a larger city, a channel is regressed on an even sample of the longer ones."""
_LEAST_SLOTS = 3
_PEER_RIDGE, _OTHER_RIDGE = 5, 30
"""The penalties, in readings, on all channels of the same quantity and on all of the others."""
_PRIOR_DAYS = 7
"""A channel's own daily cycle counts half once it has been seen for this long."""
_UNCERTAIN_DAYS = 10
"""The errors of a channel that was seen for this long have twice their variance on other days."""
_TINY = 1e-9


def extended(
    values: Floats,
    series: Ints,
    is_skewed: Bools,
    local: LocalTime,
    period_s: int,
    weights: Floats | None = None,
) -> Floats:
    """Return a history, by slot and channel, with the gaps of its short channels filled.

    A skewed channel is given as its square root. `weights` say how much each slot counts towards a
    channel's length. Slots in which no long channel has a reading are left as they are.
    """
    seen = ~np.isnan(values)
    length = seen.sum(0) if weights is None else weights @ seen
    is_usable = seen.sum(0) >= _LEAST_SLOTS
    # Each tier has about half the length of the one before, and is regressed on all earlier ones.
    tier = np.round(np.log2((length.max() + _TINY) / (length + _TINY)))
    later_tiers = np.unique(tier[is_usable & (tier > 0)])
    if not len(later_tiers):
        return values
    values = values.copy()
    is_covered = seen[:, tier == 0].any(1)
    for number in later_tiers:
        longer = np.flatnonzero(is_usable & (tier < number))
        longer = longer[:: -(-len(longer) // _MOST_PREDICTORS)]
        predictors = _Predictors(values[:, longer], series[longer], period_s)
        short = np.flatnonzero(is_usable & (tier == number))
        fits = [predictors.fit(values[:, n], series[n], is_skewed[n]) for n in short]
        fitted = np.column_stack(fits)
        days = seen[:, short].sum(0) * period_s / DAY_S
        cycles = fit_calendar(values[:, short] - fitted, local, bins_for(period_s))
        fitted += calendar_values(cycles, local) * (days / (days + _PRIOR_DAYS))
        errors = _repeated(values[:, short] - fitted, max(DAY_S // period_s, 1))
        guess = fitted + errors * np.sqrt(1 + _UNCERTAIN_DAYS / days)
        guess[~is_covered] = np.nan
        values[:, short] = np.where(seen[:, short], values[:, short], guess)
    return values


class _Predictors:
    """The longer channels, with no gaps, as what a short channel is regressed on."""

    def __init__(self, values: Floats, series: Ints, period_s: int) -> None:
        mean, sd = np.nanmean(values, 0), np.nanstd(values, 0) + _TINY
        z, _ = fill_from_peers((values - mean) / sd, series)
        self._values = z * sd + mean
        self._series = series
        self._week = max(WEEK_S // period_s, 1)
        self._changes = self._within_week(z)

    def fit(self, values: Floats, series: int, is_skewed: bool) -> Floats:
        """Return the regression of one channel at every slot."""
        seen = ~np.isnan(values)
        is_peer = self._series == series
        x = _scaled(self._changes[:, ~is_peer], _OTHER_RIDGE)
        prior = np.zeros(len(values), np.float32)
        if is_peer.any():
            peers = self._values[:, is_peer]
            city = peers.mean(1, keepdims=True)
            prior = city[:, 0] * _seasonal_share(values[seen], city[seen], is_skewed)
            differences = peers - city * _seasonal_share(peers, city, is_skewed)
            of_peers = np.hstack([differences, self._within_week(city)])
            x = np.hstack([x, _scaled(of_peers, _PEER_RIDGE)])
        x = x - x[seen].mean(0)
        rest = (values - prior)[seen]
        shared = x[seen]
        gram = (shared.T @ shared).astype(np.float64) + np.eye(x.shape[1])
        slopes = np.linalg.solve(gram, shared.T @ (rest - rest.mean()))
        return np.asarray(prior + rest.mean() + x @ slopes.astype(np.float32))

    def _within_week(self, values: Floats) -> Floats:
        """Remove the slow changes, whose effect a few weeks of readings cannot show."""
        slow = pd.DataFrame(values).rolling(self._week, min_periods=1, center=True).mean()
        return np.asarray(values - slow.to_numpy(np.float32))


def _seasonal_share(values: Floats, city: Floats, is_skewed: bool) -> Floats | float:
    """Return how much of the city's slow changes a channel is assumed to show.

    A busy site's square root has more of them than a quiet one's, but less than in proportion.
    """
    if not is_skewed:
        return 1
    return np.asarray(np.sqrt(np.abs(values.mean(0)) / (np.abs(city.mean()) + _TINY)))


def _scaled(x: Floats, ridge: float) -> Floats:
    """Scale predictors so that a penalty of 1 on each amounts to `ridge` on all together."""
    return np.asarray(x / ((x.std(0) + _TINY) * (ridge * x.shape[1]) ** 0.5))


def _repeated(errors: Floats, day_slots: int) -> Floats:
    """Fill the gaps with copies from whole days away, which keeps how errors move together."""
    days = len(errors) // day_slots
    while days := days // 2:
        for direction in (1, -1):
            shifted = np.roll(errors, direction * days * day_slots, 0)
            errors = np.where(np.isnan(errors), shifted, errors)
    return np.nan_to_num(errors)
