"""All that the engine remembers, as JSON and arrays, and the way back from that and the journal."""

from typing import Any

from thinsense.broker.messages import Hello, Mark, SimulatedReport
from thinsense.core.engine import Engine
from thinsense.core.journal import Journal
from thinsense.core.model_folder import Arrays, named, under

_COUNTS = ("steps", "reports", "late", "lost_in_broker")


def _keepers(engine: Engine) -> dict[str, Any]:
    """Each has a `state` of arrays. A model's is kept under that model's name, so that another starts afresh."""
    keepers = {"errors": engine.errors, "silence": engine.silence, "real": engine.ingest.real}
    keepers[f"estimator-{engine.models.dmf.checksum}"] = engine.estimator
    if model := engine.models.congestion:
        keepers |= {
            f"forecaster-{model.checksum}": engine.forecaster,
            f"congestion-{model.checksum}": engine.congestion,
        }
    return keepers


def save(engine: Engine, journal: Journal) -> None:
    """Call this only when the store holds no step that it has not written."""
    ingest = engine.ingest
    head = {
        **{name: getattr(engine, name) for name in _COUNTS},
        **{name: getattr(ingest, name) for name in ("start_s", "closed_s", "probe")},
        "hello": ingest.hello and ingest.hello.model_dump(),
        "mark": engine.mark and engine.mark.model_dump(),
        "filed": [report.model_dump() for report in ingest.filed],
        "heard": engine.forecaster.reports if engine.forecaster else None,
        "rejected": ingest.rejects.counts,
        "set_aside": list(ingest.rejects.latest),
        "distrust": list(engine.distrust.changes),
    }
    arrays: Arrays = {"simulated": engine.simulated, "flags": engine.distrust.flags}
    for name, keeper in _keepers(engine).items():
        arrays |= named(name, keeper.state)
    journal.save(head, arrays)


def resume(engine: Engine, journal: Journal) -> None:
    """Bring a new engine to where the last one was when it stopped."""
    ingest, first = engine.ingest, 0
    if saved := journal.load():
        head, arrays = saved
        first = head["segment"]
        ingest.start_s, ingest.closed_s, ingest.probe = head["start_s"], head["closed_s"], head["probe"]
        ingest.hello = head["hello"] and Hello.model_validate(head["hello"])
        # Of what came before the checkpoint, only the open steps are wanted. All else is overwritten below.
        for record in journal.records(0, first) if ingest.hello else ():
            ingest.receive(record.messages, record.now_s)
        for name in _COUNTS:
            setattr(engine, name, head[name])
        engine.mark = head["mark"] and Mark.model_validate(head["mark"])
        ingest.filed = [SimulatedReport.model_validate(report) for report in head["filed"]]
        if engine.forecaster and head["heard"]:
            engine.forecaster.reports = list(map(tuple, head["heard"]))
        for cause in ingest.rejects.counts:
            ingest.rejects.counts[cause] = head["rejected"].get(cause, 0)
        ingest.rejects.latest.clear()
        ingest.rejects.latest.extend(head["set_aside"])
        engine.distrust.changes.extend(map(tuple, head["distrust"]))
        engine.simulated, engine.distrust.flags = arrays["simulated"], arrays["flags"]
        for name, keeper in _keepers(engine).items():
            keeper.state = under(name, arrays) or keeper.state
    for record in journal.records(first, journal.segment):
        while (ingest.closed_s or 0) < record.closed_s and engine.advance(record.now_s, overdue=True):
            if engine.flush_is_due:
                engine.flush()
        ingest.receive(record.messages, record.now_s)
    engine.store.forget_after(engine.flushed_s or (saved and saved[0]["closed_s"]) or 0)
