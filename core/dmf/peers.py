"""The peer estimate: a channel's calendar, plus the city's anomaly in its quantity."""

from collections.abc import Sequence

import numpy as np

from thinsense.city.arrays import Floats
from thinsense.city.layout import Layout
from thinsense.core.dmf.anomalies import Series, mean
from thinsense.core.dmf.baseline import Band, Observed, borrow, standard_residuals
from thinsense.core.dmf.calendar import spread_of
from thinsense.core.dmf.timeline import History
from thinsense.core.model_folder import Arrays, Watcher

Z_90 = 1.645


def history_sums(
    history: History, baseline: Arrays, limit: float = np.inf
) -> tuple[list[tuple[Floats, Floats]], Arrays]:
    """Each group's `Series.sums` over the history, and each channel's scatter about its series."""
    series = Series(history.layout)
    found, scatter = [], {}
    for n, timeline in enumerate(history.timelines):
        total, count = np.zeros((2, len(timeline), len(series.quantities[n])), np.float32)
        scatters = []
        for columns, values in history.chunks(n):
            residuals = standard_residuals(baseline, n, columns, values, timeline.local).clip(-limit, limit)
            sums, counts = series.sums(n, residuals, columns)
            total += sums
            count += counts
            others = mean(sums[:, series.of[n][columns]] - residuals, counts[:, series.of[n][columns]] - 1)
            scatters.append(spread_of(residuals - others))
        found.append((total, count))
        scatter[f"scatter/{n}"] = np.concatenate(scatters)
        borrow(scatter[f"scatter/{n}"], series.of[n], 0.5)
    return found, scatter


class Peers:
    def __init__(self, layout: Layout, arrays: Arrays) -> None:
        self.layout, self.arrays, self.series = layout, arrays, Series(layout)

    @classmethod
    def fit(cls, history: History, baseline: Arrays, seed: int, watch: Watcher) -> Arrays:
        return history_sums(history, baseline)[1]

    def prepare(self) -> None:
        """Nothing takes long."""

    def advance(self, state: Arrays, window: Sequence[Observed]) -> list[Band]:
        anomalies = [
            mean(*self.series.sums(n, (seen.values - seen.calendar) / self.arrays[f"spread/{n}"]))
            for n, seen in enumerate(window)
        ]
        bands = []
        for n, (seen, anomaly, doubt) in enumerate(zip(window, *self._infer(state, window, anomalies), strict=True)):
            anomaly, doubt = anomaly[:, self.series.of[n]], doubt[:, self.series.of[n]]
            spread = self.arrays[f"spread/{n}"]
            value = seen.calendar + np.nan_to_num(anomaly) * spread
            reach = Z_90 * spread * np.where(np.isnan(anomaly), 1, np.hypot(self.arrays[f"scatter/{n}"], doubt))
            bands.append(Band(value, value - reach, value + reach, np.zeros(value.shape, np.int8)))
        return bands

    def _infer(
        self, state: Arrays, window: Sequence[Observed], measured: list[Floats]
    ) -> tuple[list[Floats], list[Floats]]:
        """The anomalies to use, and the standard error of each."""
        return measured, [np.zeros_like(anomaly) for anomaly in measured]


class CalendarOnly(Peers):
    def _infer(
        self, state: Arrays, window: Sequence[Observed], measured: list[Floats]
    ) -> tuple[list[Floats], list[Floats]]:
        return super()._infer(state, window, [np.full_like(anomaly, np.nan) for anomaly in measured])
