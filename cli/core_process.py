"""The core as a process: what it needs to start, and its life. `run` starts this module as its child."""

import json
import os
import secrets
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from thinsense.broker.address import BrokerAddress
from thinsense.broker.connection import Connection
from thinsense.broker.topics import Topics
from thinsense.city.errors import InputError
from thinsense.core.server import listen, serving
from thinsense.core.silence import Reporting
from thinsense.sim.training import Trained


class CoreSettings(BaseModel):
    city: str
    models: Trained
    broker: BrokerAddress
    host: str
    port: int
    out: Path
    retention_s: int | None
    reporting: Reporting


class Ready(BaseModel):
    url: str
    token: str | None
    text_problem: str | None


def serve(settings: CoreSettings, sock: socket.socket, stop: threading.Event, ready: Callable[[Ready], None]) -> None:
    from threadpoolctl import threadpool_limits

    from thinsense.core.access import is_loopback
    from thinsense.core.api import create_app
    from thinsense.core.engine import Engine, Models
    from thinsense.core.service import Service
    from thinsense.core.store import Store
    from thinsense.dashboards.control import mount

    models = Models.load(settings.models.dmf, settings.models.congestion, settings.models.text_problem)
    topics = Topics(settings.city)
    engine = Engine(models, topics, Store(settings.out, models.dmf.layout, settings.retention_s), settings.reporting)
    token = None if is_loopback(settings.host) else os.environ.get("THINSENSE_TOKEN") or secrets.token_urlsafe(24)
    host = (
        "localhost"
        if settings.host in ("0.0.0.0", "::")
        else f"[{settings.host}]"
        if ":" in settings.host
        else settings.host
    )
    url = f"http://{host}:{sock.getsockname()[1]}"
    with closing(Connection(settings.broker, f"core-{secrets.token_hex(6)}", [f"{topics.inbound}#"])) as connection:
        service = Service(engine, connection)
        mount(app := create_app(service, token))
        # A step's sums are small: more threads would only spin, and take the simulator's processor.
        with serving(app, sock), threadpool_limits(1):
            ready(Ready(url=url, token=token, text_problem=models.text_problem))
            service.serve(stop)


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
