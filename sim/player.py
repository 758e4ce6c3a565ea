"""Plays a simulation to a core, at the scenario's speed, and does what the core passes on."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from thinsense.broker.connection import Transport
from thinsense.broker.messages import Command, Frontier, Hello, Mark, Message, NodeMeters, encode_nodes
from thinsense.city.errors import InputError
from thinsense.sim.courier import Courier
from thinsense.sim.pace import Pace
from thinsense.sim.simulation import Simulation

_NODES_EVERY_S = 2.0


class Player:
    def __init__(
        self,
        simulation: Simulation,
        transport: Transport,
        stop: threading.Event | None = None,
        watch: Callable[[], None] = lambda: None,
    ) -> None:
        """Setting `stop` ends the run in order. `watch` is called often, and may raise to end it at once."""
        self._simulation = simulation
        self._stop = stop or threading.Event()
        self._courier = Courier(transport, simulation.topics, self._stop, watch)
        self._pace = Pace(simulation.scenario.speed)
        self._nodes_at, self._commanded = 0.0, False
        self._frontier: Frontier | None = None

    def play(self) -> None:
        """Return once the core has stored the last step."""
        simulation, courier, pace = self._simulation, self._courier, self._pace
        progress = courier.find_core(self._hello())
        if progress.closed_s:
            simulation.catch_up(progress.closed_s, progress.changes or [])
        courier.greet(self._hello())
        while (time_s := simulation.next_s) is not None and not self._stop.is_set():
            courier.resend_if_missed()
            while courier.commands:
                self._obey(courier.commands.popleft())
            step_s = time_s - simulation.time_s
            if (wait_s := pace.wait_s(step_s)) > 0:
                courier.listen(min(wait_s, 0.05))
            else:
                pace.stepped(step_s)
                self._step()
            if time.monotonic() > self._nodes_at + _NODES_EVERY_S:
                self._nodes_at = time.monotonic()
                courier.tell(self._nodes(final=False))
        courier.listen(0)  # the watcher may want the run left open
        courier.finish(lambda: self._nodes(final=True))

    def _step(self) -> None:
        step = self._simulation.step()
        mark = Mark(
            after_s=step.after_s,
            time_s=step.time_s,
            uplinks=step.uplinks,
            unsure=step.unsure,
            reports=step.reports,
            reference=step.reference,
            meters=self._simulation.fleet.totals(),
            mqtt_bytes_sent=self._courier.transport.bytes_sent,
        )
        closing = Message(self._simulation.topics.sim("mark"), mark.model_dump_json().encode())
        self._courier.send_step(step.time_s, [*step.messages, closing])
        if self._commanded:
            self._nodes_at, self._commanded = 0, False

    def _obey(self, command: Command) -> None:
        if command.action == "frontier":
            self._send_frontier()
        elif command.action == "pace":
            self._pace.change(command.paused, command.speed)
            self._nodes_at = 0
        else:
            with suppress(InputError):  # the core's API has checked it, so this one came from elsewhere
                self._simulation.obey(command)
                self._courier.introduce(self._hello())
                self._commanded = True

    def _send_frontier(self) -> None:
        """The core asks until it has it."""

        def work_out() -> None:
            self._frontier = Frontier(ready=True, points=self._simulation.budgets.frontier())

        if not self._frontier:
            self._frontier = Frontier()
            threading.Thread(target=work_out, daemon=True).start()
        elif self._frontier.ready:
            self._courier.tell(
                Message(self._simulation.topics.sim("frontier"), self._frontier.model_dump_json().encode())
            )

    def _hello(self) -> Hello:
        stage, scenario = self._simulation.stage, self._simulation.scenario
        return Hello(
            run=stage.run_id,
            layout=stage.layout.fingerprint,
            start_s=stage.start_s,
            end_s=stage.end_s,
            seed=scenario.seed,
            synthetic=stage.recording.synthetic,
            reference=scenario.reference,
            gateways=self._simulation.fleet.gateways.to_dict("records"),
            scenario=scenario.to_yaml(),
            changes=scenario.to_dict().get("changes", []),
            inputs=stage.inputs,
        )

    def _nodes(self, final: bool) -> Message:
        simulation, fleet = self._simulation, self._simulation.fleet
        head = NodeMeters(
            time_s=simulation.time_s,
            final=final,
            mqtt_bytes_sent=self._courier.transport.bytes_sent,
            paused=self._pace.paused,
            speed=self._pace.speed,
            budget=next(
                (change.budget for change in reversed(simulation.scenario.changes) if change.action == "plan"), None
            ),
            gateways_down=fleet.gateways["gateway"][fleet.faults.gateways_down].tolist(),
        )
        return Message(simulation.topics.sim("nodes"), encode_nodes(head, fleet.table(meters=final)))
