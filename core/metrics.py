"""Prometheus metrics, read from the engine's arrays at scrape time. No series is per node."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from thinsense.core.dmf.baseline import FAULTS
from thinsense.core.engine import ENERGY_USES, Engine
from thinsense.core.summary import losses

_MOST_AREAS = 50

Series = Mapping[Any, float] | float
"""One value, or values by their label or tuple of labels."""


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily], name: str, about: str, labels: str, series: Series
) -> Metric:
    family = kind(f"thinsense_{name}", about, labels=labels.split())
    for key, value in series.items() if isinstance(series, Mapping) else [((), series)]:
        if not math.isnan(value):  # what is not measured has no series
            family.add_metric([str(part) for part in (key if isinstance(key, tuple) else [key])], value)
    return family


def gauge(name: str, about: str, series: Series, labels: str = "") -> Metric:
    return _family(GaugeMetricFamily, name, about, labels, series)


def counter(name: str, about: str, series: Series, labels: str = "") -> Metric:
    return _family(CounterMetricFamily, name, about, labels, series)


class EngineCollector(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kind_of, self._kinds = pd.factorize(engine.layout.stations["kind"])

    def collect(self) -> Iterable[Metric]:
        return [*self._run(), *self._costs(), *self._errors(), *self._congestion()]

    def _by_kind(self, values: Any) -> dict[str, float]:
        return dict(zip(self._kinds, np.bincount(self._kind_of, values).tolist(), strict=True))

    def _run(self) -> Iterator[Metric]:
        engine, hello = self._engine, self._engine.ingest.hello
        about = engine.topics.city, engine.models.dmf.method, "synthetic" if hello and hello.synthetic else "real"
        yield gauge("run_info", "The city, its model and its data.", {about: 1} if hello else {}, "city model data")
        yield gauge("time_seconds", "The data's time at the last closed step.", engine.ingest.closed_s or math.nan)
        yield counter("steps", "Steps closed.", engine.steps)
        live, lost = engine.live_nodes(), losses(engine)
        buffered = lost.pop("buffered", math.nan)
        nodes = {
            (kind, state): count
            for state, mask in (("live", live), ("silent", ~live))
            for kind, count in self._by_kind(mask).items()
        }
        yield gauge("nodes", "Nodes, by whether the core heard them when last due.", nodes, "kind state")
        flagged = dict(zip(FAULTS[1:], np.bincount(engine.distrust.flags, minlength=len(FAULTS))[1:], strict=True))
        yield gauge("distrusted_channels", "Channels that estimates do not lean on.", flagged, "fault")
        yield counter("uplinks_delivered", "Uplinks that reached the core.", self._by_kind(engine.delivered), "kind")
        yield counter("uplinks_lost", "Uplinks that never reached the core.", lost, "cause")
        yield gauge("uplinks_buffered", "Uplinks that wait in nodes, or are under way.", buffered)
        yield counter("rejected", "Messages and readings that the core set aside.", engine.ingest.rejected, "cause")

    def _costs(self) -> Iterator[Metric]:
        meters, recent = self._engine.mark.meters if self._engine.mark else {}, self._engine.recent
        cases = {"actual": "", "all_on": "all_on_"}

        def metered(name: str) -> dict[tuple[str, str], float]:
            return {
                (case, kind): n for case, prefix in cases.items() for kind, n in meters.get(prefix + name, {}).items()
            }

        yield counter("uplinks_sent", "Uplinks made by nodes.", metered("uplinks"), "deployment kind")
        yield counter("link_bytes", "Bytes that nodes put on their own link.", metered("link_bytes"), "deployment kind")
        yield counter(
            "mqtt_bytes", "Bytes of uplinks that the broker received.", metered("mqtt_bytes"), "deployment kind"
        )
        yield counter(
            "airtime_seconds", "Time that LoRaWAN nodes spent on air.", metered("airtime_s"), "deployment kind"
        )
        yield counter("retries", "Transmissions beyond an uplink's first.", meters.get("retries", {}), "kind")
        states = {"all": "batteries", "low": "batteries_low", "flat": "batteries_flat"}
        batteries = {state: self._engine.total(meter) for state, meter in states.items() if meters}
        yield gauge(
            "batteries", "Nodes on a battery, those under 20 %, and those that have run out.", batteries, "state"
        )
        shares = {kind: meters["battery_share"][kind] / n for kind, n in meters.get("batteries", {}).items() if n}
        yield gauge("battery_charge_ratio", "The mean charge of the batteries.", shares, "kind")
        energy = {(*key, use): joules for use in ENERGY_USES for key, joules in metered(f"{use}_j").items()}
        yield counter("energy_joules", "Energy that nodes drew.", energy, "deployment kind use")
        bandwidth = {"actual": recent.link_bytes_per_s, "all_on": recent.all_on_link_bytes_per_s}
        yield gauge(
            "bandwidth_bytes_per_second", "Link bytes a simulated second, over 3 hours.", bandwidth, "deployment"
        )
        power = {"actual": recent.power_w, "all_on": recent.all_on_power_w}
        yield gauge("power_watts", "What the nodes drew, over 3 simulated hours.", power, "deployment")

    def _errors(self) -> Iterator[Metric]:
        names, recent = [q.name for q in self._engine.layout.quantities], self._engine.recent
        count, error, calendar, covered = self._engine.errors.sums

        def paired(model: Any, baseline: Any) -> dict[tuple[str, str], float]:
            methods = {"model": model, "calendar": baseline}
            return {(name, method): row[n] for method, row in methods.items() for n, name in enumerate(names)}

        yield counter(
            "scored_readings", "Estimates with a reference.", dict(zip(names, count, strict=True)), "quantity"
        )
        yield counter(
            "covered_readings", "Those within their 90 % band.", dict(zip(names, covered, strict=True)), "quantity"
        )
        yield counter(
            "absolute_error", "Their summed error, in their unit.", paired(error, calendar), "quantity method"
        )
        yield gauge(
            "error_mae",
            "Mean absolute error over 3 simulated hours.",
            paired(recent.mae, recent.calendar_mae),
            "quantity method",
        )
        yield gauge("relative_error", "MAE over the calendar's, averaged over quantities.", recent.relative_error)

    def _congestion(self) -> Iterator[Metric]:
        engine, model = self._engine, self._engine.models.congestion
        yield gauge(
            "text_encoder_up",
            "1 if reports are being read, 0 if forecasts use sensors alone.",
            engine.models.encoder is not None,
        )
        yield counter("reports", "Text reports received.", engine.reports)
        if not (model and engine.congestion and (forecasts := engine.forecasts)):
            return
        levels = np.vstack([forecasts.level_now[-1], forecasts.probabilities[-1].argmax(2)])
        horizons = ["now", *(f"{horizon_s // 60}min" for horizon_s in model.horizons_s)]
        wide = model.areas[: min(len(model.geography.members), _MOST_AREAS)]
        by_area = {(area, h): levels[row, n] for row, h in enumerate(horizons) for n, area in enumerate(wide)}
        yield gauge("congestion_level", "From 0, low, to 3, severe.", by_area, "area horizon")
        scores = {
            (horizon, method): score[key]
            for horizon, score in engine.congestion.summary().items()
            for method, key in (("model", "macro_f1"), ("persistence", "persistence_macro_f1"))
        }
        yield gauge("congestion_macro_f1", "Of the city's level, since the start.", scores, "horizon method")
