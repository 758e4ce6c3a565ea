"""The HTTP interface: `/metrics`, `/healthz` and `/api`, described at `/openapi.json`."""

import uuid
from typing import Any, Literal

import numpy as np
import pandas as pd
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import BaseModel, Field

from thinsense.broker.messages import Command, FaultType, Message, Report
from thinsense.city.errors import InputError
from thinsense.city.recording import readings_table
from thinsense.city.selector import select, select_with_gateways, suggest
from thinsense.core.access import Guard
from thinsense.core.metrics import EngineCollector
from thinsense.core.service import Service


class Selection(BaseModel):
    selector: str = Field(max_length=100_000, examples=["kind=weather"])
    type: FaultType = Field("dead", description="How to fail.")


class Accepted(BaseModel):
    nodes: int
    channels: int
    gateways: int


def records(table: pd.DataFrame) -> Response:
    return Response(
        table.to_json(orient="records", date_format="iso", date_unit="s", double_precision=6),
        media_type="application/json",
    )


def create_app(service: Service, token: str | None = None) -> FastAPI:
    engine, layout = service.engine, service.engine.layout
    # The interactive docs are off because they load their scripts from another host.
    app = FastAPI(title="thinsense", docs_url=None, redoc_url=None, dependencies=[Depends(Guard(token))])
    registry = CollectorRegistry()
    registry.register(EngineCollector(engine))

    def seed() -> int:
        return engine.ingest.hello.seed if engine.ingest.hello else 0

    @app.exception_handler(InputError)
    def explain(request: Request, error: InputError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.get("/healthz")
    def health() -> dict[str, str]:
        """200 once the models are loaded and the broker is connected."""
        if not service.transport.connected:
            raise HTTPException(503, "not connected to the broker")
        return {"status": "ready"}

    @app.get("/metrics")
    def metrics() -> Response:
        """Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    @app.get("/api/status")
    def status() -> dict[str, Any]:
        """The run's figures so far, as in `summary.json`."""
        return service.summary()

    @app.get("/api/nodes")
    def nodes() -> Response:
        """Every node: its place, and whether it is heard."""
        return records(engine.nodes())

    @app.get("/api/readings")
    def readings(selector: str = "all") -> Response:
        """The latest reading or estimate of each selected channel, with its reference where there is one."""
        latest = engine.latest
        channel = np.flatnonzero(select(layout, selector, seed()) & (latest.time_s > 0))
        table = readings_table(layout, latest.time_s[channel], channel, latest.value[channel])
        source = np.where(latest.heard[channel], "measured", "estimated")
        return records(
            table.assign(source=source, low=latest.low[channel], high=latest.high[channel], truth=latest.truth[channel])
        )

    @app.get("/api/distrusted")
    def distrusted() -> Response:
        """The spells in which a sensor was stuck, drifting or spiking. One that has not ended has no `until`."""
        return records(engine.distrust.table())

    @app.get("/api/forecast")
    def forecast() -> Response:
        """The latest congestion forecast."""
        model, forecasts = engine.models.congestion, engine.forecasts
        return records(
            model.table(forecasts.times_s[-1:], forecasts.probabilities[-1:]) if model and forecasts else pd.DataFrame()
        )

    @app.get("/api/reasons")
    def reasons(area: str = "city") -> Response:
        """The reports behind an area's latest forecast, with the attention that each was paid."""
        model, forecasts = engine.models.congestion, engine.forecasts
        if model and area not in model.areas:
            raise InputError(f"there is no forecast for {area!r}; {suggest(area, model.areas)}")
        table = model.reasons(forecasts) if model and forecasts else pd.DataFrame({"area": []})
        return records(table[table["area"] == area])

    @app.post("/api/reports", status_code=202)
    def file_report(report: Report) -> Report:
        """File a text report. It is known from the next step on."""
        service.outbox.put(Message(engine.topics.report, report.model_dump_json().encode()))
        return report

    def command(action: Literal["fail", "restore"], selection: Selection) -> Accepted:
        if not engine.ingest.hello:
            raise HTTPException(409, "no simulator has joined this core yet; start one, then try again")
        names = [str(gateway["gateway"]) for gateway in engine.ingest.hello.gateways]
        channels, gateways = select_with_gateways(layout, names, selection.selector, seed())
        order = Command(id=uuid.uuid4().hex, action=action, selector=selection.selector, type=selection.type)
        service.outbox.put(Message(engine.topics.control, order.model_dump_json().encode()))
        return Accepted(
            nodes=len(np.unique(layout.station_of[channels])),
            channels=int(channels.sum()),
            gateways=int(gateways.sum()),
        )

    @app.post("/api/fail", status_code=202)
    def fail(selection: Selection) -> Accepted:
        """Break the selected nodes or channels, from the simulator's next step on."""
        return command("fail", selection)

    @app.post("/api/restore", status_code=202)
    def restore(selection: Selection) -> Accepted:
        """End every fault on the selected nodes or channels. Retired ones stay off."""
        return command("restore", selection)

    return app
