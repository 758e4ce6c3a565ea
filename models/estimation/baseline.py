"""Every channel's calendar and spread, which are fitted once and given to every estimator."""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.base.progress import ProgressCallback
from thinsense.city.times import LocalTime
from thinsense.models.estimation.calendar import bins_for, calendar_values, fit_calendar, spread_of
from thinsense.models.estimation.scales import inverse_transform, powers, transform
from thinsense.models.estimation.series import SeriesIndex, fill_from_series
from thinsense.models.estimation.spans import extended
from thinsense.models.estimation.timeline import History

LEAST_SPREAD = 1e-6
"""The spread of a channel that never varied, so that it can be divided by."""


@dataclass(frozen=True)
class Baseline:
    """What each channel typically reads, and how far it strays. Each list is by group."""

    calendar: list[Floats]
    """The calendar's coefficients by bin of the day, term and channel."""
    spread: list[Floats]
    """Each channel's root mean square distance from its calendar."""

    def residuals(
        self, group: int, values: Floats, local: LocalTime, columns: Ints | slice = slice(None)
    ) -> Floats:
        """Return values less their calendar, over their spread, by slot and channel.

        `values` may hold just some `columns` of the group.
        """
        typical = calendar_values(self.calendar[group][..., columns], local)
        return np.asarray((values - typical) / self.spread[group][columns])


def fit_baseline(history: History, on_progress: ProgressCallback) -> Baseline:
    """Fit each channel's calendar and spread. One with no readings gets those of its series."""
    layout = history.layout
    baseline = Baseline([], [])
    for n, (group, series) in enumerate(zip(layout.groups, SeriesIndex(layout).of, strict=True)):
        local, period_s = history.timelines[n].local, group.grid.period_s
        power, calendars, spreads = powers(layout, n), [], []
        for columns, values in history.chunks(n):
            whole = _extended(values, series[columns], power[columns], local, period_s)
            calendars.append(fit_calendar(whole, local, bins_for(period_s)))
            spreads.append(spread_of(values - calendar_values(calendars[-1], local)))
            done = group.channels.start + columns[-1] + 1
            on_progress("Fitting calendars", done / len(layout.channels))
        calendar, spread = np.concatenate(calendars, 2), np.concatenate(spreads)
        fill_from_series(calendar, series, 0)
        fill_from_series(spread, series, 1)
        baseline.calendar.append(calendar)
        baseline.spread.append(np.maximum(spread, LEAST_SPREAD))
    return baseline


def _extended(
    values: Floats, series: Ints, power: Floats, local: LocalTime, period_s: int
) -> Floats:
    """Give short channels the whole span, so that all calendars are of the same days."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    no_shift = np.zeros_like(power)
    whole = extended(transform(values, power, no_shift), series, power < 1, local, period_s)
    return np.where(is_missing, inverse_transform(whole, power, no_shift), values)
