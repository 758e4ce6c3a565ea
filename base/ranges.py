"""Many ranges of integers at once, as arrays."""

import numpy as np

from thinsense.base.arrays import Ints


def expand_ranges(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Return every number in each `range(first, stop)`, as its range's position and itself."""
    count = np.maximum(stop - first, 0)
    position = np.arange(len(count)).repeat(count)
    numbers_before = np.cumsum(count) - count
    return position, np.arange(len(position)) + (first - numbers_before)[position]
