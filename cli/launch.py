"""Runs: the broker, the core and the simulator started together, or each half by itself."""

import json
import secrets
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from threadpoolctl import threadpool_limits

from thinsense.broker.address import BrokerAddress
from thinsense.broker.connection import Connection
from thinsense.broker.embedded import child, embedded_broker
from thinsense.broker.topics import Topics
from thinsense.city.errors import InputError
from thinsense.city.notes import note
from thinsense.cli import core_process
from thinsense.cli.core_process import CoreSettings, Ready
from thinsense.cli.remote import DEFAULT_PORT, LOOPBACK
from thinsense.core.journal import unfinished_run
from thinsense.core.run_folder import Run
from thinsense.core.server import listen
from thinsense.sim.courier import Abandoned
from thinsense.sim.player import Player
from thinsense.sim.scenario import Scenario, load_scenario
from thinsense.sim.simulation import Simulation
from thinsense.sim.stage import Stage, setup_of
from thinsense.sim.training import ready_models, staged, train_models


class Onlooker:
    """Is told how a run goes. This one shows nothing."""

    def task(self, name: str, share: float) -> None:
        """What is being prepared, and the share of it that is done."""

    def ready(self, core: Ready, data: str) -> None:
        """The core is listening. `data` says what it will hear."""

    def playing(self, simulation: Simulation) -> None:
        """Called often while the simulator runs."""


def run(
    scenario: str | Path | Scenario = "demo",
    *,
    broker: str | None = None,
    host: str = LOOPBACK,
    port: int = DEFAULT_PORT,
    out: str | Path | None = None,
    onlooker: Onlooker | None = None,
) -> Run:
    """Play a scenario over MQTT to a core in a process of its own, until it ends or Ctrl-C.

    With no `broker`, the embedded one is used. Port 0 takes a free port.
    """
    onlooker, scenario = onlooker or Onlooker(), load_scenario(scenario)
    folder = _folder(scenario, out)
    listen(host, port).close()
    with ExitStack() as stack:
        core = stack.enter_context(child(core_process.__name__))  # first, so that it imports while we read
        address = BrokerAddress.parse(broker) if broker else stack.enter_context(embedded_broker())
        _connect(address, scenario).close()  # a wrong address is found before any training
        stage = _stage(scenario, onlooker)
        simulation = Simulation(stage)
        if (unfinished_run(folder) or {}).get("run", stage.run_id) != stage.run_id:
            raise InputError(f"{folder} holds another run, and a run never overwrites anything; give another --out")
        setup, models = setup_of(stage.scenario, stage.layout), train_models(stage, onlooker.task)
        settings = CoreSettings(setup=setup, models=models, broker=address, host=host, port=port, out=folder)
        onlooker.task("Starting the core", 0)
        assert core.stdin
        core.stdin.write(settings.model_dump_json().encode() + b"\n")
        core.stdin.flush()
        simulation.follow_budget(onlooker.task)
        ready = Ready.model_validate(_answer(core))

        def watch() -> None:
            onlooker.playing(simulation)
            if core.poll():
                _answer(core)

        with _stopping() as stop:
            onlooker.ready(ready, _data(scenario))
            _play(simulation, address, stop, watch)
            core.wait()
    return Run(folder)


def run_sim(scenario: str | Path | Scenario, *, broker: str, onlooker: Onlooker | None = None) -> None:
    """The simulator alone. It waits for a core on the broker, and returns once the last step is stored."""
    seeing, scenario, address = onlooker or Onlooker(), load_scenario(scenario), BrokerAddress.parse(broker)
    _connect(address, scenario).close()
    simulation = Simulation(_stage(scenario, seeing))
    simulation.follow_budget(seeing.task)
    note(f"waiting for a core on {address}")
    with _stopping() as stop:
        _play(simulation, address, stop, lambda: seeing.playing(simulation))


def run_core(
    scenario: str | Path | Scenario = "demo",
    *,
    broker: str,
    host: str = LOOPBACK,
    port: int = DEFAULT_PORT,
    out: str | Path | None = None,
    onlooker: Onlooker | None = None,
) -> Run:
    """The core alone, in this process, for a simulator or for the scenario's `live` sensors.

    It returns when the run ends, or at Ctrl-C. Started again on the same `out`, it resumes.
    """
    seeing, scenario, address = onlooker or Onlooker(), load_scenario(scenario), BrokerAddress.parse(broker)
    folder = _folder(scenario, out)
    listen(host, port).close()
    if scenario.live and not scenario.live.nodes:
        models, layout = ready_models(scenario)
    else:
        stage = _stage(scenario, seeing)
        models, layout = train_models(stage, seeing.task), stage.layout
    settings = CoreSettings(
        setup=setup_of(scenario, layout), models=models, broker=address, host=host, port=port, out=folder
    )
    with listen(host, port) as sock, _stopping() as stop:
        core_process.serve(settings, sock, stop, lambda ready: seeing.ready(ready, _data(scenario)))
    return Run(folder)


def _folder(scenario: Scenario, out: str | Path | None) -> Path:
    folder = Path(out or f"runs/{scenario.name}-{datetime.now():%Y%m%d-%H%M%S}")
    unfinished_run(folder)
    return folder


def _connect(address: BrokerAddress, scenario: Scenario) -> Connection:
    topics = Topics(scenario.name)
    return Connection(address, f"sim-{secrets.token_hex(6)}", [topics.progress, topics.control])


def _stage(scenario: Scenario, onlooker: Onlooker) -> Stage:
    onlooker.task("Reading the data" if scenario.data else "Making the city", 0)
    return staged(scenario)


def _data(scenario: Scenario) -> str:
    if scenario.live and not scenario.live.nodes:
        return "real sensors"
    return "real data" if scenario.data else "synthetic data"


def _answer(core: "subprocess.Popen[bytes]") -> object:
    assert core.stdout
    answer = json.loads(core.stdout.readline() or "null") or {"error": f"the core stopped with status {core.wait()}"}
    if "error" in answer:
        raise InputError(answer["error"])
    return answer


def _play(simulation: Simulation, address: BrokerAddress, stop: threading.Event, watch: Callable[[], None]) -> None:
    with closing(_connect(address, simulation.scenario)) as connection, threadpool_limits(1):
        try:
            Player(simulation, connection, stop, watch).play()
        except Abandoned:
            raise InputError("stopped while the core was not answering, so the last steps are not stored") from None


@contextmanager
def _stopping() -> Iterator[threading.Event]:
    """An event that Ctrl-C or SIGTERM sets. A second one interrupts at once."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread gets signals
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield stop
