"""Fits one tile's scale, covariances and dynamics to its history."""

from dataclasses import dataclass, replace

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.city.times import DAY_S, HOUR_S, LocalTime
from thinsense.models.estimation.baseline import LEAST_SPREAD
from thinsense.models.estimation.calendar import bins_for, calendar_values, fit_calendar, spread_of
from thinsense.models.estimation.joint.dynamics import BACKWARDS, FORWARDS, Dynamics, fit_transition
from thinsense.models.estimation.joint.group import GroupModel
from thinsense.models.estimation.joint.shrunk_calendar import shrunk_calendar
from thinsense.models.estimation.joint.tiles import Tiles
from thinsense.models.estimation.joint.tracker import day_part_of
from thinsense.models.estimation.scales import Scale, transform
from thinsense.models.estimation.series import fill_from_peers, fill_from_series, members_of
from thinsense.models.estimation.spans import extended

_HALF_LIFE_S = 540 * DAY_S
"""A reading this much older counts half, since sensors and their surroundings change."""
_DAY_PARTS, _SLOTS_FOR_DAY_PARTS = 4, 4000
"""Stations relate differently by night and by day, so a long history has a covariance for each
quarter of the day."""

_MOST_EXACT_PLACES = 64
"""An hourly group with up to this many places gets the exact filter."""

_MOST_WIDTH_SPREADS = 4
"""A distance from the centre is clipped to this, so that one outlier does not widen its hour."""
_SD_PER_MEAN_DISTANCE = 1.25
"""A normal variable's standard deviation is this many times its mean absolute value."""
_MOST_OWN_WIDTH, _PRIOR_READINGS = 0.5, 30
"""An hour's own width has at most this weight beside the channel's overall spread, and half as
much with this many readings in the hour."""
_EXTREME_QUANTILES, _LEAST_EXTREME = (0.0002, 0.9998), 5
"""A channel's extremes are these quantiles of its history, and at least this many spreads out."""

_MOST_Z = 5.0
"""Standardised values are clipped to this, so that a few outliers do not make the covariance."""
_COMPLETENESS_POWER, _LEAST_COMPLETENESS = 4, 0.05
"""A slot weighs as its share of live channels to this power, since filled values say little."""
_CONTEXT_NOISE, _SENSOR_NOISE = 0.05, 0.03
"""This variance is added to each context series and channel. It keeps an estimate from leaning on
a fine difference between two of them, which drift would undo."""
_OWN_PART = 0.8
"""The weight of a part of the day's own covariance, beside that of the whole day."""
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 0.1, 0.95
_JITTER = 1e-3
"""This is added to the diagonal, so that every covariance can be inverted."""


@dataclass(frozen=True)
class TileHistory:
    """The history of one tile. Arrays over channels hold its own, in the order of their places."""

    values: Floats
    context: Floats
    local: LocalTime
    period_s: int
    power: Floats
    shift: Floats
    series: Ints
    station: Ints

    def rows(self, rows: slice | Ints | Bools) -> "TileHistory":
        """Return the history of only these slots."""
        return replace(
            self, values=self.values[rows], context=self.context[rows], local=self.local[rows]
        )


def day_parts_for(slots: int, period_s: int, tiles: int) -> int:
    """Return how many parts of the day get their own covariance. With several tiles it is one."""
    has_enough = slots >= _SLOTS_FOR_DAY_PARTS and period_s <= HOUR_S
    return _DAY_PARTS if has_enough and tiles == 1 else 1


def affords_exact_filter(tiles: Tiles, period_s: int) -> bool:
    """Say whether a group is small and slow enough for a solve in every slot."""
    count, places = tiles.column.shape
    return bool(count == 1 and places**3 / period_s <= _MOST_EXACT_PLACES**3 / HOUR_S)


def fit_tile(
    history: TileHistory, column: Ints, block: int, day_parts: int, exact: bool
) -> GroupModel:
    """Return a model of this one tile, whose channels are numbered in the order of their places.

    With `exact`, it has what the exact filter needs.
    """
    values = transform(history.values, history.power, history.shift)
    is_skewed, period_s = history.power < 1, history.period_s
    values = extended(values, history.series, is_skewed, history.local, period_s, _recency(history))
    scale = _fit_scale(history, values)
    sample = _Sample.of(history, values, scale)

    places = len(column)
    is_channel = column >= 0
    used = np.concatenate([np.arange(history.context.shape[1]), np.flatnonzero(is_channel)])
    row, place = np.ix_(used, used)
    covariance = np.tile(np.eye(places, dtype=np.float32), (day_parts, 1, 1, 1))
    covariance[:, 0, row, place] = _fit_covariance(history, sample, day_parts)
    all_day = covariance[:, 0].mean(0)[row, place]
    transition = np.zeros((2, 1, places, places), np.float32)
    noise = np.ones((2, 1, places), np.float32)
    correlation = np.tile(np.eye(places, dtype=np.float32), (2, 1, 1, 1))
    for direction, rows in ((FORWARDS, slice(None)), (BACKWARDS, slice(None, None, -1))):
        in_order = sample.z[rows], sample.seen[rows], sample.weights[rows]
        found = fit_transition(*in_order, sample.series, all_day, period_s)
        transition[direction, 0, row, place], noise[direction, 0, used] = found[:2]
        correlation[direction, 0, row, place] = found[2]

    tiles = Tiles(np.where(is_channel, np.cumsum(is_channel) - 1, -1)[None], block)
    dynamics = Dynamics(transition, noise, correlation if exact else None)
    return GroupModel(tiles, period_s, history.station, history.series, scale, covariance, dynamics)


@dataclass(frozen=True)
class _Sample:
    """A tile's standardised history, by slot and variable: the context and then the channels."""

    z: Floats
    """The values, with their gaps filled."""
    seen: Bools
    fill_error: Floats
    """By variable: the standard deviation of a filled value's error."""
    series: Ints
    weights: Floats
    """By slot."""

    @classmethod
    def of(cls, history: TileHistory, transformed: Floats, scale: Scale) -> "_Sample":
        centre, width = scale.at(history.local)
        z = ((transformed - centre) / width).clip(-_MOST_Z, _MOST_Z)
        filled, fill_error = fill_from_peers(z, history.series)
        live = (~np.isnan(z)).sum(1)
        completeness = np.maximum(live / max(live.max(), 1), _LEAST_COMPLETENESS)
        weights = _recency(history) * completeness**_COMPLETENESS_POWER
        contexts = history.context.shape[1]
        return cls(
            z=np.hstack([np.nan_to_num(history.context), filled]),
            seen=~np.isnan(np.hstack([history.context, z])),
            fill_error=np.concatenate([np.ones(contexts), fill_error]),
            series=np.concatenate([-1 - np.arange(contexts), history.series]),
            weights=weights.astype(np.float32),
        )


def _recency(history: TileHistory) -> Floats:
    """Return each slot's weight. Their mean is 1."""
    slots_ago = np.arange(len(history.values))[::-1]
    weights = 0.5 ** (slots_ago * history.period_s / _HALF_LIFE_S)
    return np.asarray(weights / weights.mean(), np.float32)


def _fit_scale(history: TileHistory, values: Floats) -> Scale:
    local, bins, weights = history.local, bins_for(history.period_s), _recency(history)
    centre = fit_calendar(values, local, bins, weights)
    fill_from_series(centre, history.series, 0)
    typical = calendar_values(centre, local)
    spread = spread_of(values - typical)
    fill_from_series(spread, history.series, 1)
    spread = np.maximum(spread, LEAST_SPREAD)
    # A channel's calendar would otherwise take in the weather of just the days that it saw.
    filled, _ = fill_from_peers((values - typical) / spread, history.series)
    filled[np.isnan(values).all(1)] = np.nan
    filled = filled * spread + typical
    centre = shrunk_calendar(filled, local, bins, weights, history.series, spread)
    typical = calendar_values(centre, local)
    width = _fit_width(history, values - typical, spread)

    scale = Scale(history.power, history.shift, centre, width, spread, extremes=np.empty(0))
    z = np.nan_to_num((values - typical) / scale.at(local)[1])
    least, greatest = np.quantile(z, _EXTREME_QUANTILES, axis=0)
    extremes = [least.clip(max=-_LEAST_EXTREME), greatest.clip(min=_LEAST_EXTREME)]
    return replace(scale, extremes=np.stack(extremes, dtype=np.float32))


def _fit_width(history: TileHistory, differences: Floats, spread: Floats) -> Floats:
    """Return the calendar of the differences' size, shrunk towards each channel's `spread`."""
    bins = bins_for(history.period_s)
    size = np.minimum(np.abs(differences), _MOST_WIDTH_SPREADS * spread) * _SD_PER_MEAN_DISTANCE
    by_time = shrunk_calendar(size, history.local, bins, _recency(history), history.series, spread)
    constant = np.zeros_like(by_time)
    constant[:, 0] = spread
    # Several readings in one bin of one day count as one.
    share_of_bin = min(history.period_s * bins / DAY_S, 1)
    readings = (~np.isnan(history.values)).sum(0) * share_of_bin / bins
    own = (_MOST_OWN_WIDTH * readings / (readings + _PRIOR_READINGS)).astype(np.float32)
    return np.asarray(own * np.nan_to_num(by_time) + (1 - own) * constant)


def _fit_covariance(history: TileHistory, sample: _Sample, day_parts: int) -> Floats:
    """Return the covariance of the context series and then the channels, by part of the day."""
    by_part = _sample_covariance(history, sample, day_parts)
    all_day = by_part.mean(0)
    mixed = _OWN_PART * by_part + (1 - _OWN_PART) * all_day
    # Slots under an hour are far from independent, so each counts for less than one.
    samples = len(history.values) * min(history.period_s / HOUR_S, 1) ** 0.5
    size = len(all_day)
    shrinkage = min(_LEAST_SHRINKAGE + size / (size + samples), _MOST_SHRINKAGE)
    shrunk = (1 - shrinkage) * mixed + shrinkage * _shrinkage_target(history, all_day)
    return np.asarray(shrunk + _JITTER * np.eye(size), np.float32)


def _sample_covariance(history: TileHistory, sample: _Sample, day_parts: int) -> Floats:
    """Return the weighted sample covariance of each part of the day, with gaps filled."""
    x, weights = sample.z, sample.weights
    part_of = day_part_of(history.local.hour, day_parts)
    by_part = []
    for part in range(day_parts):
        rows = part_of == part
        by_part.append((x[rows].T * weights[rows]) @ x[rows] / weights[rows].sum())

    # A filled value lacks the variance that its peers do not explain, so that is added back.
    unexplained = weights @ ~sample.seen / weights.sum() * sample.fill_error**2
    noise = np.where(sample.series < 0, _CONTEXT_NOISE, _SENSOR_NOISE)
    return np.asarray(np.stack(by_part).astype(np.float64) + np.diag(unexplained + noise))


def _shrinkage_target(history: TileHistory, covariance: Floats) -> Floats:
    """Return a factor model of a covariance, with the mean of each series as a factor.

    What the factors leave unexplained is kept only between the channels of one station.
    """
    contexts = history.context.shape[1]
    members = members_of(history.series)
    factors = np.vstack([np.zeros((contexts, members.shape[1])), members / members.sum(0)])
    loading = covariance @ factors
    common = loading @ np.linalg.solve(factors.T @ loading, loading.T)
    station = np.concatenate([-1 - np.arange(contexts), history.station])
    return np.asarray(common + (covariance - common) * (station[:, None] == station))
