"""A core on the wall clock, which these tests turn by hand."""

import json
from contextlib import closing

import pytest
from rig import LiveRun, eventually, small_city

import thinsense
from thinsense.broker.connection import Connection
from thinsense.broker.messages import Message
from thinsense.city.synthetic import SyntheticCity
from thinsense.city.times import DAY_S, format_time, parse_time
from thinsense.core import checkpoints
from thinsense.core.dmf.model import Model
from thinsense.core.engine import Engine, Setup
from thinsense.core.journal import Journal
from thinsense.core.models import ModelFolders, Models
from thinsense.core.service import Service
from thinsense.sim.direct import Pipe

CITY = SyntheticCity(5, mix={"weather": 1})
START_S = parse_time("2026-03-02T10:00", "Europe/Madrid")
NETWORKS = [
    {"type": "chirpstack", "stations": {"A84041000181C2E1": "weather-3"}, "fields": {"air.TempC": "temperature"}},
    {"type": "things-stack"},
]


class Core:
    def __init__(self, folder, now_s=START_S + 1, **live):
        self.folder, self.now_s, self.incoming, self.published = folder, now_s, [], []
        if not (folder / "model").exists():
            Model.fit(CITY, START_S - 14 * DAY_S, START_S, "peers").save(folder / "model")
        self.engine = Engine(Models.load(ModelFolders(folder / "model")), Setup(city="c", live=live), folder / "run")
        self.journal = Journal(folder / "run", "c", "layout", on_wall_clock=True)
        checkpoints.resume(self.engine, self.journal)
        self.service = Service(self.engine, Pipe(self.incoming, self.published), self.journal, lambda: self.now_s)
        self.service._has_heard_all = lambda: True

    def send(self, topic, payload):
        topic = topic if topic.count("/") > 1 else f"thinsense/c/in/{topic}"
        self.incoming.append(Message(topic, payload if isinstance(payload, bytes) else json.dumps(payload).encode()))
        self.service.turn(0)

    def wait(self, minutes):
        self.now_s += minutes * 60
        while self.service.turn(0):
            pass

    def measured(self):
        """`{(hour, station): temperature}` in the folder."""
        self.service._store()
        rows = thinsense.Run(self.folder / "run").readings().query("source == 'measured' and quantity == 'temperature'")
        return {(row.time.hour, row.station): round(row.value, 2) for row in rows.itertuples()}

    @property
    def rejected(self):
        return {cause: count for cause, count in self.engine.ingest.rejected.items() if count}


@pytest.fixture
def core(tmp_path):
    return Core(tmp_path, networks=NETWORKS)


def test_every_documented_form_is_taken(core):
    core.send("json/weather-1", {"temperature": 11, "battery": "ok"})
    core.send("senml/weather-2", [{"bn": "urn:dev:42:", "bu": "Cel", "n": "temperature", "v": 12}])
    chirp = {
        "time": "2026-03-02T09:00:01.123456789+00:00",
        "deviceInfo": {"devEui": "a84041000181c2e1"},
        "object": {"air": {"TempC": 13}},
    }
    core.send("application/1/device/a84041000181c2e1/event/up", chirp)
    stack = {
        "end_device_ids": {"device_id": "weather-4"},
        "received_at": "2026-03-02T09:00:01Z",
        "uplink_message": {"decoded_payload": {"temperature": 0}},
    }
    core.send("v3/app@ttn/devices/weather-4/up", stack)
    core.send("json/weather-5", {"readings": [{"time": START_S + 5, "temperature": 15}]})
    core.wait(61)
    assert core.measured() == {(10, f"weather-{n}"): value for n, value in enumerate([11, 12, 13, 0, 15], 1)}
    assert core.rejected == {}


def test_a_slot_closes_after_its_lateness_with_the_mean_of_its_readings_and_no_duplicate(core):
    for seq, value in ((2, 14), (1, 10), (2, 14)):
        core.send("json/weather-1", {"seq": seq, "temperature": value})
    core.wait(60)
    assert core.engine.steps == 0
    core.wait(1)
    assert core.measured() == {(10, "weather-1"): 12} and core.rejected == {"duplicate": 1}
    finals = [json.loads(m.payload) for m in core.published if m.topic.endswith("estimate/weather-2") and m.qos]
    assert [(m["time"], m["source"], m["provisional"]) for m in finals] == [
        ("2026-03-02T10:00:00+01:00", "estimated", False)
    ]
    band = finals[0]["readings"]["temperature"]
    assert band["low"] < band["value"] < band["high"] and band["value"] == pytest.approx(12, abs=3)


def test_late_and_wrongly_clocked_readings_follow_their_rules(core):
    core.wait(125)
    for time_s in (START_S + 60, START_S + 365 * DAY_S, 86_400):
        core.send("json/weather-1", {"time": format_time(time_s, "UTC"), "temperature": 9})
    core.wait(60)
    assert core.measured() == {(10, "weather-1"): 9}
    assert core.rejected == {"future": 1, "too_old": 1} and core.engine.steps == 3


def test_what_is_malformed_is_set_aside_and_the_rest_go_on(core):
    junk = [
        b"",
        b"\xff{",
        b"[" * 50_000,
        b'{"temperature": "warm"}',
        b'{"temperature": 1, "time": "noon"}',
        b'{"colour": 1}',
    ]
    for payload in junk:
        core.send("json/weather-1", payload)
    core.send("sim/mark", {"after_s": START_S, "time_s": START_S + DAY_S})
    core.send("json/weather-1", bytes(70_000))
    core.send("json/weather-99", {"temperature": 1})
    core.send("json/weather-1", {"temperature": 900, "humidity": 50})
    core.send("json/weather-2", {"temperature": 8})
    core.wait(61)
    assert core.measured() == {(10, "weather-2"): 8}
    assert core.rejected == {"malformed": 7, "too_large": 1, "unknown_node": 1, "impossible": 1}
    assert len((core.folder / "run/rejected.jsonl").read_text().splitlines()) == 10


@pytest.mark.parametrize("checkpoint", [False, True])
def test_what_was_acknowledged_survives_a_kill(core, checkpoint):
    core.send("json/weather-1", {"temperature": 10})
    core.wait(61)
    core.send("json/weather-1", {"temperature": 20})
    if checkpoint:
        core.service._store()
    core.journal.close(discard=False)
    again = Core(core.folder, core.now_s + 60)
    again.send("json/weather-1", {"temperature": 20})  # the broker's repeat
    again.send("json/weather-1", {"temperature": 22})
    again.wait(60)
    assert again.measured() == {(10, "weather-1"): 10, (11, "weather-1"): 21}


def test_audit_sensors_are_scored_and_stored_but_never_estimated_from(tmp_path):
    estimates = []
    for audited in (30, -10):
        core = Core(tmp_path / str(audited), audit="weather-2")
        core.send("json/weather-1", {"temperature": 10})
        core.send("json/weather-2", {"temperature": audited})
        core.wait(61)
        assert core.measured() == {(10, "weather-1"): 10, (10, "weather-2"): audited}
        summary = core.service.summary()
        assert summary["error"]["temperature"]["mae"] == pytest.approx(20, abs=3) and summary["bytes"]["link"] is None
        estimates.append([m.payload for m in core.published if m.topic.endswith("weather-3") and m.qos])
    assert estimates[0] == estimates[1] != []
    assert thinsense.report(core.folder / "run", tmp_path / "report.html")["live"].tolist() == [2]


def test_a_new_model_is_taken_without_a_restart_if_it_fits(core):
    def after_saving(city, method):
        Model.fit(city, START_S - 14 * DAY_S, START_S, method).save(core.folder / "model")
        core.service._look_around()
        return core.service.summary()

    assert after_saving(CITY, "calendar")["model"] == "calendar"
    summary = after_saving(SyntheticCity(6, mix={"weather": 1}), "peers")
    assert summary["model"] == "calendar" and "other channels" in summary["model_problem"]


def test_a_real_node_mixes_with_simulated_ones_and_another_city_shares_the_broker(mosquitto, tmp_path):
    for name, live in (("a", {"nodes": "weather-1"}), ("b", None)):
        (tmp_path / f"{name}.yaml").write_text(small_city(name=name, keep="all", speed=3600, live=live).to_yaml())
    runs = [LiveRun("run", f"{name}.yaml", "--broker", mosquitto.address, "--port", 0, cwd=tmp_path) for name in "ab"]
    with runs[0] as a, runs[1] as b, closing(Connection(mosquitto.address, "device", ["x"])) as device:
        a.wait_hours(0)
        device.publish([Message("thinsense/a/in/json/weather-1", b'{"seq": 1, "temperature": 33.5}')])
        device.poll(0.1)
        eventually(lambda: 33.5 in a.api("history?station=weather-1")[0]["value"])
        b.wait_hours(1)
        assert 33.5 not in b.api("history?station=weather-1")[0]["value"]
        assert [run.api("status")["uplinks"]["real"] for run in runs] == [1, 0]
