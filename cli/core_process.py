"""The core as a process: what it needs to start, and its life. `run` starts this module as its child."""

import gc
import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from pydantic import BaseModel

from thinsense.broker.address import BrokerAddress
from thinsense.broker.connection import Connection
from thinsense.broker.topics import Topics
from thinsense.city.errors import InputError
from thinsense.core import checkpoints
from thinsense.core.access import Access
from thinsense.core.engine import Engine, Setup
from thinsense.core.journal import Journal
from thinsense.core.models import ModelFolders, Models
from thinsense.core.server import listen, serving
from thinsense.core.service import Service


class CoreSettings(BaseModel):
    setup: Setup
    models: ModelFolders
    broker: BrokerAddress
    host: str
    port: int
    out: Path


class Ready(BaseModel):
    city: str
    nodes: int
    url: str
    token: str | None
    """The token that the core made up. One that the user supplied is never passed on."""
    token_supplied: bool = False
    text_problem: str | None
    resumed: bool


def serve(settings: CoreSettings, sock: socket.socket, stop: threading.Event, ready: Callable[[Ready], None]) -> None:
    from threadpoolctl import threadpool_limits

    from thinsense.core.api import create_app
    from thinsense.dashboards.control import mount

    access = Access.from_environment(settings.host)
    engine = Engine(Models.load(settings.models), settings.setup, settings.out)
    ingest, city = engine.ingest, settings.setup.city
    host = {"0.0.0.0": "localhost", "::": "localhost"}.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{sock.getsockname()[1]}"
    journal = Journal(settings.out, city, engine.layout.fingerprint, ingest.on_wall_clock)
    service = None
    try:
        # A step's sums are small: more threads would only spin, and take the simulator's processor.
        with threadpool_limits(1):
            checkpoints.resume(engine, journal)
            with closing(Connection(settings.broker, journal.client, ingest.subscriptions, durable=True)) as connection:
                service = Service(engine, connection, journal)
                mount(app := create_app(service, access))
                with serving(app, sock):
                    ready(
                        Ready(
                            city=city,
                            nodes=len(engine.layout.stations),
                            url=url,
                            token=None if access.token_supplied else access.token,
                            token_supplied=access.token_supplied,
                            text_problem=engine.models.text_problem,
                            resumed=journal.resumed,
                        )
                    )
                    gc.freeze()  # what is loaded stays, and searching it for garbage would stall steps
                    service.serve(stop)
    finally:
        over = bool(service and service.done) if ingest.start_s else not journal.resumed
        journal.close(discard=over)
    if over:
        with suppress(InputError):  # a clean session makes the broker forget the durable one
            Connection(settings.broker, journal.client, [Topics(city).control]).close()


def _child() -> None:
    """Reads its settings from the parent, answers with a line of JSON, and stops when the parent's pipe closes."""
    answers, sys.stdout = sys.stdout, sys.stderr
    stop = threading.Event()

    def watch_parent() -> None:
        while os.read(0, 1024):
            pass
        stop.set()

    try:
        if line := sys.stdin.buffer.readline():
            settings = CoreSettings.model_validate_json(line)
            threading.Thread(target=watch_parent, daemon=True).start()
            sock = listen(settings.host, settings.port)
            serve(settings, sock, stop, lambda ready: print(ready.model_dump_json(), file=answers, flush=True))
    except InputError as error:
        print(json.dumps({"error": str(error)}), file=answers, flush=True)
        os._exit(1)
    os._exit(0)  # all is stored, and unloading torch takes most of a second


if __name__ == "__main__":
    _child()
