"""Plays a simulation to a core, at the scenario's speed."""

import threading
from collections.abc import Callable
from contextlib import suppress

from thinsense.broker.connection import Transport
from thinsense.broker.messages import Hello, Mark, Message, NodeMeters, encode_nodes
from thinsense.city.errors import InputError
from thinsense.sim.courier import Courier
from thinsense.sim.pace import Pace
from thinsense.sim.simulation import Simulation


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

    def play(self) -> None:
        """Return once the core has stored the last step."""
        simulation, courier = self._simulation, self._courier
        courier.greet(self._hello())
        pace = Pace(simulation.scenario.speed)
        while (time_s := simulation.next_s) is not None and not self._stop.is_set():
            self._obey()
            step_s = time_s - simulation.time_s
            if (wait_s := pace.wait_s(step_s)) > 0:
                courier.listen(min(wait_s, 0.05))
            else:
                pace.stepped(step_s)
                self._step()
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

    def _obey(self) -> None:
        while self._courier.commands:
            with suppress(InputError):  # the core's API has checked it, so this one came from elsewhere
                self._simulation.obey(self._courier.commands.popleft())
                self._courier.introduce(self._hello())

    def _hello(self) -> Hello:
        stage, scenario = self._simulation.stage, self._simulation.scenario
        return Hello(
            run=stage.run_id,
            layout=stage.layout.fingerprint,
            start_s=stage.start_s,
            end_s=stage.end_s,
            seed=scenario.seed,
            synthetic=stage.recording.synthetic,
            gateways=self._simulation.fleet.gateways.to_dict("records"),
            scenario=scenario.to_yaml(),
        )

    def _nodes(self, final: bool) -> Message:
        sent = self._courier.transport.bytes_sent
        head = NodeMeters(time_s=self._simulation.time_s, final=final, mqtt_bytes_sent=sent)
        return Message(self._simulation.topics.sim("nodes"), encode_nodes(head, self._simulation.fleet.table()))
