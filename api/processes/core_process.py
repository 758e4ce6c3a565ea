"""The core as a process: what it needs to start, and its life from start to stop.

`thinsense run` starts this module as its child. `thinsense core` calls `serve` in its own process.
"""

import gc
import json
import os
import socket
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter
from threadpoolctl import threadpool_limits

from thinsense.base.documents import validated
from thinsense.base.errors import InputError
from thinsense.base.parts import AllowedParts, reporting_part_failures
from thinsense.broker.protocol.topics import Topics
from thinsense.broker.transport.address import BrokerAddress
from thinsense.broker.transport.connection import Connection
from thinsense.city.layout import Layout
from thinsense.core.frontier import FrontierWorker
from thinsense.core.http.access import Access
from thinsense.core.http.server import listen, serving
from thinsense.core.models import ModelFolders, Models
from thinsense.core.resume import recovery
from thinsense.core.service import RealCityService, Service
from thinsense.core.settings import Setup
from thinsense.core.storage.journal import Journal, RunName
from thinsense.models.estimation.model import Model
from thinsense.planning.costs import CostData


class CoreSettings(BaseModel):
    """All that a core needs to start. It goes to the core's process as JSON."""

    name: RunName
    setup: Setup
    models: ModelFolders
    broker: BrokerAddress
    host: str
    port: int
    out: Path
    scenario: dict[str, Any] | None = None
    """The scenario as a document. It is read only if the frontier is asked for."""
    parts: AllowedParts = Field(default_factory=AllowedParts.here)
    """The `module:Class` parts that the user has allowed."""


class Ready(BaseModel):
    """What a core says once it is connected and listening."""

    city: str
    nodes: int
    url: str
    token: str | None
    """The token that the core made up. One that the user supplied is never passed on."""
    token_supplied: bool = False
    text_problem: str | None
    """Why reports are not being read, if they should be."""
    resumed: bool


def serve(
    settings: CoreSettings,
    sock: socket.socket,
    stop: threading.Event,
    ready: Callable[[Ready], None],
) -> None:
    """Run a core, with its API on `sock`, until its run ends or `stop` is set."""
    access = Access.from_environment(settings.host)
    models = Models.load(settings.models)
    journal = Journal(settings.out, settings.name)
    service = None
    try:
        # A step's sums are small: more threads would only spin, and take the simulator's processor.
        with threadpool_limits(1), ExitStack() as stack:
            stack.enter_context(journal.writing(sqlite3.OperationalError))
            service = _start_service(settings, models, journal, stack)
            _start_api(settings, service, access, sock, stack)
            ready(
                Ready(
                    city=settings.setup.city,
                    nodes=len(models.dmf.layout.stations),
                    url=_url(settings.host, sock),
                    token=None if access.token_supplied else access.token,
                    token_supplied=access.token_supplied,
                    text_problem=models.text_problem,
                    resumed=journal.resumed,
                )
            )
            gc.freeze()  # what is loaded stays, and searching it for garbage would stall steps
            service.serve(stop)
    finally:
        _close_journal(settings, journal, service)


def _start_service(
    settings: CoreSettings, models: Models, journal: Journal, stack: ExitStack
) -> Service:
    """Resume or begin the run, and only then connect, since the broker hands over its backlog."""
    engine = stack.enter_context(closing(recovery.resume(models, settings.setup, journal)))
    if not journal.resumed:
        _end_session(settings, journal)
    service_class = Service
    if settings.setup.is_real_city:
        recovery.begin_real_city(engine, journal, time.time())
        service_class = RealCityService
    source = engine.source
    connection = Connection(
        settings.broker, journal.name.client, source.subscriptions, durable=True
    )
    stack.callback(connection.close)
    return service_class(engine, connection, journal)


def _start_api(
    settings: CoreSettings, service: Service, access: Access, sock: socket.socket, stack: ExitStack
) -> None:
    # Imported here, since the simulator's process loads this module too and serves nothing.
    from thinsense.core.http.app import create_app
    from thinsense.dashboards.control import mount

    app = create_app(lambda: service.status, service.publish, _frontier_worker(settings), access)
    mount(app)
    stack.enter_context(serving(app, sock))


def _frontier_worker(settings: CoreSettings) -> FrontierWorker:
    """Give the core what its frontier needs of the simulator's code, which it never imports."""
    if settings.setup.is_real_city:  # it has no history from which to train another model
        return FrontierWorker(real_city_costs=partial(_link_costs, settings.scenario or {}))
    if settings.scenario is None:
        return FrontierWorker()
    return FrontierWorker(train_joint_model=partial(_joint_model, settings.scenario))


def _joint_model(scenario: dict[str, Any]) -> Model:
    from thinsense.sim.training import load_joint_model

    return load_joint_model(scenario)


def _link_costs(scenario: dict[str, Any], layout: Layout) -> CostData:
    """Return what real nodes would send if they were the scenario's devices, or default ones."""
    from thinsense.sim.playback.player import link_costs
    from thinsense.sim.resolved import fleet_of
    from thinsense.sim.scenario import Scenario

    return link_costs(fleet_of(validated(Scenario, scenario, "the scenario"), layout))


def _url(host: str, sock: socket.socket) -> str:
    if host in ("0.0.0.0", "::"):
        host = "localhost"
    elif ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{sock.getsockname()[1]}"


def _close_journal(settings: CoreSettings, journal: Journal, service: Service | None) -> None:
    """Keep the journal, and the session at the broker, only if there is a run to resume."""
    has_started = bool(service and service.has_started)
    # A first start that failed once it had written a table can be resumed too.
    has_tables = any(path != journal.folder for path in settings.out.iterdir())
    has_begun = journal.resumed or has_started or has_tables
    is_over = bool(service and service.done) or not has_begun
    journal.close(discard=is_over)
    if is_over:
        with suppress(InputError):
            _end_session(settings, journal)


def _end_session(settings: CoreSettings, journal: Journal) -> None:
    """Make the broker forget the durable session and its messages, by connecting without one."""
    Connection(settings.broker, journal.name.client, [Topics(settings.setup.city).echo]).close()


def _read_settings(line: bytes) -> CoreSettings:
    # The parts come first, because the rest of the settings may name them.
    TypeAdapter(AllowedParts).validate_python(json.loads(line)["parts"]).adopt()
    return CoreSettings.model_validate_json(line)


def _run_as_child() -> None:
    """Read settings from the parent, answer with JSON, and stop when the parent's pipe closes."""
    answers = sys.stdout
    sys.stdout = sys.stderr  # so that nothing else is printed among the answers
    stop = threading.Event()

    def watch_parent() -> None:
        while os.read(0, 1024):
            pass
        stop.set()

    def answer(ready: Ready) -> None:
        print(ready.model_dump_json(), file=answers, flush=True)

    try:
        if line := sys.stdin.buffer.readline():
            settings = _read_settings(line)
            threading.Thread(target=watch_parent, daemon=True).start()
            with reporting_part_failures():
                serve(settings, listen(settings.host, settings.port), stop, answer)
    except InputError as error:
        print(json.dumps({"error": str(error)}), file=answers, flush=True)
        os._exit(1)
    os._exit(0)  # all is stored, and unloading torch takes most of a second


if __name__ == "__main__":
    _run_as_child()
