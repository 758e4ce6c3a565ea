"""A run's figures so far: `summary.json`, and the body of `/api/status`."""

from typing import Any

from thinsense.city.times import format_time
from thinsense.core.engine import ENERGY_USES, Engine


def losses(engine: Engine) -> dict[str, int]:
    meters = engine.mark.meters if engine.mark else {}
    lost = {name.removeprefix("lost_"): int(engine.total(name)) for name in meters if name.startswith("lost_")}
    return {**lost, "broker": engine.lost_in_broker}


def _costs(engine: Engine, case: str) -> dict[str, Any]:
    return {
        "uplinks": {"sent": int(engine.total(f"{case}uplinks"))},
        "readings": int(engine.total(f"{case}readings")),
        "bytes": {name: int(engine.total(f"{case}{name}_bytes")) for name in ("link", "mqtt")},
        "airtime_s": engine.total(f"{case}airtime_s"),
        "energy_j": {use: engine.total(f"{case}{use}_j") for use in ENERGY_USES},
    }


def summarise(engine: Engine, mqtt_total: int, wall_s: float) -> dict[str, Any]:
    hello, models, timezone = engine.ingest.hello, engine.models, engine.layout.timezone
    costs = _costs(engine, "")
    costs["uplinks"] |= {
        "delivered": int(engine.delivered.sum()),
        "lost": losses(engine),
        "retries": int(engine.total("retries")),
    }
    costs["bytes"]["mqtt_total"] = mqtt_total
    return {
        "run": hello.run if hello else None,
        "name": engine.topics.city,
        "synthetic": hello.synthetic if hello else None,
        "start": format_time(hello.start_s, timezone) if hello else None,
        "end": format_time(engine.ingest.closed_s, timezone) if engine.ingest.closed_s else None,
        "steps": engine.steps,
        "nodes": len(engine.layout.stations),
        "live_nodes": int(engine.live_nodes().sum()),
        **costs,
        "late_readings": engine.late,
        "mean_latency_s": engine.total("latency_s") / max(int(engine.delivered.sum()), 1),
        "batteries": {
            "all": int(engine.total("batteries")),
            **{state: int(engine.total(f"batteries_{state}")) for state in ("low", "flat")},
        },
        "all_on": _costs(engine, "all_on_"),
        "rejected": dict(engine.ingest.rejected),
        "model": models.dmf.method,
        "error": engine.errors.summary(),
        "congestion_model": models.congestion.method if models.congestion else None,
        "congestion": engine.congestion.summary() if engine.congestion else {},
        "text": {
            "encoder": models.encoder.name if models.encoder else None,
            "problem": models.text_problem,
            "reports": engine.reports,
        },
        "wall_s": {"run": round(wall_s, 3)},
    }
