"""Which reports bear on which detector and when: by relevance to traffic, by time and by place."""

from dataclasses import dataclass

import numpy as np

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.ranges import expand_ranges
from thinsense.models.congestion.areas import Areas
from thinsense.models.congestion.outlook.relevance import TextProjection
from thinsense.models.congestion.reports import EmbeddedReports

# A report bears on the detectors within this radius, for this long. Both are assumptions about how
# far and how long an incident's queue reaches.
WINDOW_S = 90 * 60
RADIUS_M = 2000
REPORTS_PER_CASE = 6
"""A case keeps this many, the closest in time and place."""
_MAX_PAIRS = 4_000_000
"""Of a report and a detector. In a flood the oldest reports are dropped, to bound the memory."""

# The scales of a match's features.
_NEAR_AND_FAR_M = (200, 800)
_ALONG_ROAD_M = 300
_AGE_S = 600
_NO_PLACE_M = 1e6
"""A report with no place counts as this far away, where every closeness is 0."""
_CLOSENESS_FEATURE = 2
"""The position of the closeness on the longer of `_NEAR_AND_FAR_M`."""


@dataclass(frozen=True)
class Matches:
    """A row for each case that has a report."""

    case: Ints
    """Counted flat over slots and modelled detectors."""
    report: Ints
    """By row and rank. It is -1 where a case has fewer reports."""
    features: Floats
    """By row, rank and feature."""

    @property
    def present(self) -> Bools:
        """By row and rank, whether there is a report."""
        return self.report >= 0

    @property
    def closeness(self) -> Floats:
        """How close each case's nearest report is: 2 at the detector, and 0 with no place."""
        return np.asarray(self.features[:, :, _CLOSENESS_FEATURE].max(1))


class ReportMatcher:
    """Finds the reports that each modelled detector attends to, and describes each match."""

    def __init__(self, projection: TextProjection, areas: Areas, neighbours: Ints) -> None:
        """`neighbours` has a row for each modelled detector, as `find_neighbours` returns it."""
        self._projection = projection
        along_road = np.column_stack([areas.modelled, neighbours[:, [0, -1]]])
        self._positions_m = areas.layout.positions_m[areas.layout.station_of[along_road]]
        """By detector: its own position, that of the next downstream, and the next upstream."""

    def match(self, reports: EmbeddedReports, times_s: Ints) -> Matches:
        """Return the matches in the slots that start at these times."""
        first_slot = times_s.searchsorted(reports.time_s)
        stop_slot = times_s.searchsorted(reports.time_s + WINDOW_S, "right")
        is_relevant = self._projection.is_relevant(reports.embeddings)[reports.text]
        current = np.flatnonzero(is_relevant & (stop_slot > first_slot))
        report, detector, distance_m = self._pairs_in_reach(reports, current)

        # Each pair makes a candidate in every slot of its report's window.
        pair, slot = expand_ranges(first_slot[report], stop_slot[report])
        age_s = times_s[slot] - reports.time_s[report][pair]
        case = slot * len(self._positions_m) + detector[pair]
        remoteness = age_s / WINDOW_S + np.nan_to_num(distance_m[pair, 0] / RADIUS_M, nan=1)
        cases, kept, row, rank = _least_remote(case, remoteness)

        kept_report = report[pair[kept]]
        geometry = _geometry_features(distance_m[pair[kept]], age_s[kept])
        meaning = self._projection.features(reports.embeddings).take(reports.text[kept_report], 0)
        chosen = np.full((len(cases), REPORTS_PER_CASE), -1)
        chosen[row, rank] = kept_report
        features = np.zeros((*chosen.shape, geometry.shape[1] + meaning.shape[1]), np.float32)
        features[row, rank] = np.hstack([geometry, meaning])
        return Matches(cases, chosen, features)

    def _pairs_in_reach(self, reports: EmbeddedReports, current: Ints) -> tuple[Ints, Ints, Floats]:
        """Return the report and the detector of each pair, and the distances to its three places.

        Where either has no place the distance is NaN, and the report bears on the detector.
        """
        detector_count = len(self._positions_m)
        current = current[-max(_MAX_PAIRS // detector_count, 1) :]
        east_m = reports.position_m[current, 0, None] - self._positions_m[:, 0, 0]
        north_m = reports.position_m[current, 1, None] - self._positions_m[:, 0, 1]
        too_far = east_m * east_m + north_m * north_m > RADIUS_M**2
        row, detector = np.divmod(np.flatnonzero(~too_far), detector_count)
        report = current[row]
        apart_m = reports.position_m[report, None] - self._positions_m.take(detector, 0)
        apart_m = apart_m.astype(np.float32)
        return report, detector, np.hypot(apart_m[..., 0], apart_m[..., 1])


def _least_remote(case: Ints, remoteness: Floats) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the distinct cases, the candidates that they keep, and the row and rank of each."""
    # Remoteness is at most 2, so a quarter of it sorts within a case and never across cases.
    order = np.argsort(case + remoteness / 4, kind="stable")
    starts_case = np.diff(case[order], prepend=-1) > 0
    starts = np.flatnonzero(starts_case)
    row = np.cumsum(starts_case) - 1
    rank = np.arange(len(order)) - starts[row]
    kept = rank < REPORTS_PER_CASE
    return case[order[starts]], order[kept], row[kept], rank[kept]


def _geometry_features(distance_m: Floats, age_s: Ints) -> Floats:
    """Return, by match, where the report is along the road and how old it is.

    The factors bring each feature to a range of about 2.
    """
    no_place = np.isnan(distance_m)
    distance_m = np.where(no_place, _NO_PLACE_M, distance_m)
    to_detector_m = distance_m[:, :1]
    to_neighbours_m = distance_m[:, 1:]
    nearer_to_neighbour = np.tanh((to_detector_m - to_neighbours_m) / _ALONG_ROAD_M)
    age = (age_s / _AGE_S).astype(np.float32)
    features = [
        no_place[:, 0],
        *(np.exp(-distance_m[:, 0] / reach_m) * 2 for reach_m in _NEAR_AND_FAR_M),
        *(nearer_to_neighbour * ~no_place[:, 1:]).T,
        *np.exp(-to_neighbours_m / _ALONG_ROAD_M).T * 2,
        np.exp(-age) * 2,  # fades over 10 minutes
        np.exp(-age / 3) * 2,  # and over 30
        age / 4 - 1,  # rises evenly over the window
    ]
    return np.array(features, np.float32).T
