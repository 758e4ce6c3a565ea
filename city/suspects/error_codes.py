"""Finds error codes, such as 4294967295, among the readings of a quantity with no stated range."""

import numpy as np

from thinsense.base.arrays import Bools, Floats

_NINES = (999, 999.9, 9999, 9999.9, 99_999, 999_999)
_INTEGER_LIMITS = (2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**32 - 1)
ERROR_CODES = np.array([*_NINES, *_INTEGER_LIMITS], np.float32)
"""What loggers commonly write for an error, with either sign."""
_CODE_WIDTHS = 10
"""Such a code is no reading if it lies this many widths of the channel's range outside it."""
TIMES_LEVEL = 1_000
"""Any other value is no reading if it is this many times the channel's larger readings.

2^31 is 21,000 times a pressure in pascals.
"""
LEAST_LIMIT = 1e6
"""A channel that reads about zero says nothing of how large its readings can be."""
_GREATEST_LIMIT = 1e30
"""Only the limits of a 32-bit float come near this."""


def error_code_readings(values: Floats) -> Bools:
    """Say which readings are error codes. `values` is slots by the channels of one quantity."""
    size = np.abs(values)
    is_code = np.isin(size, ERROR_CODES)
    found = size >= _GREATEST_LIMIT
    if not is_code.any() and not (size > LEAST_LIMIT).any():
        return found
    ordinary = ~np.isnan(values) & ~is_code & ~found
    # Each distinct value counts once, so a code stands out however often it is repeated.
    distinct = [np.unique(column[kept]) for column, kept in zip(values.T, ordinary.T, strict=True)]
    levels = [_level(own) for own in distinct if len(own)]
    typical_level = float(np.quantile(levels, 0.5, method="lower")) if levels else 0
    of_all_channels = np.unique(np.concatenate(distinct))
    for column, own in enumerate(distinct):
        # One value shows no level of its own: it may be the code.
        level = max(_level(own), typical_level) if len(own) > 1 else typical_level
        limit = max(TIMES_LEVEL * level, LEAST_LIMIT)
        found[:, column] |= size[:, column] > min(limit, _GREATEST_LIMIT)
        usual = own if len(own) else of_all_channels
        is_far = _is_far(values[:, column], usual[np.abs(usual) <= limit])
        found[:, column] |= is_code[:, column] & is_far
    return found


def _level(distinct: Floats) -> float:
    """Return the size of a channel's larger readings: their upper quartile."""
    return float(np.quantile(np.abs(distinct), 0.75, method="lower"))


def _is_far(values: Floats, usual: Floats) -> Bools:
    """Say which values lie far outside the range of the usual ones, which are sorted."""
    if not len(usual):
        return np.zeros(len(values), bool)
    low, high = float(usual[0]), float(usual[-1])
    half_size = max(abs(low), abs(high)) / 2  # this keeps 999 hPa beside a steady 1,000
    margin = max(_CODE_WIDTHS * (high - low), half_size)
    return (values < low - margin) | (values > high + margin)
