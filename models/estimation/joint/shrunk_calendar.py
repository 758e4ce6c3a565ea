"""A calendar with less chance in it, for the scale on which slots are related to each other.

A few smoggy Sundays put a step into a plain calendar at each Sunday's midnight, and an estimate
that carries on from the last reading would take that step too. So the calendar is also fitted to
the odd and to the even weeks, and each part of it is kept only as far as those two agree.
"""

import numpy as np

from thinsense.base.arrays import Floats, Ints
from thinsense.city.times import LocalTime
from thinsense.models.estimation.calendar import fit_calendar
from thinsense.models.estimation.series import members_of

_LEAST_DAYS = 14
_TINY = 1e-12


def shrunk_calendar(
    values: Floats, local: LocalTime, bins: int, weights: Floats, series: Ints, spread: Floats
) -> Floats:
    """Return coefficients by bin, term and channel, as `fit_calendar` does."""
    whole = fit_calendar(values, local, bins, weights)
    days, day_of = np.unique(local.day, return_inverse=True)
    if len(days) < _LEAST_DAYS:
        return whole
    halves = []
    for week in (0, 1):
        # All slots are given, so that both halves have the same terms as the whole.
        half = fit_calendar(values, local, bins, weights * (day_of // 7 % 2 == week))
        halves.append(np.nan_to_num(half) / spread)

    members = members_of(series)
    to_shared = members / members.sum(0) @ members.T
    chance = np.zeros_like(whole)
    calendars = np.nan_to_num(whole) / spread, *halves
    for part, odd, even in zip(*(_parts(each, to_shared) for each in calendars), strict=True):
        noise, size = (np.square(x).mean(0) @ to_shared for x in ((odd - even) / 2, part))
        chance += part * np.minimum(noise / (size + _TINY), 1)
    return np.asarray(whole - chance * spread, np.float32)


def _parts(calendar: Floats, to_shared: Floats) -> list[Floats]:
    """Split all but each channel's mean into what holds all day or not, and is shared or not."""
    all_day = calendar.mean(0, keepdims=True)
    by_hour = calendar - all_day
    all_day[:, 0] = 0
    shared = [part @ to_shared for part in (all_day, by_hour)]
    return [*shared, all_day - shared[0], by_hour - shared[1]]
