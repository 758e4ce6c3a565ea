"""What a real sensor sent is what is stored, once."""

from contextlib import closing

import pytest
from live import HOUR_S, START_S, City, metrics_of, weather_model
from rig import LiveRun, Mosquitto, eventually, small_city

import thinsense
from thinsense.broker.protocol.messages import Message
from thinsense.broker.transport.connection import Connection
from thinsense.city.times import DAY_S, format_time
from thinsense.cli.summary import show_summary
from thinsense.core.http.views import _latest_readings

NETWORKS = [
    {
        "type": "chirpstack",
        "stations": {"A84041000181C2E1": "weather-3"},
        "fields": {"air.TempC": "temperature"},
    },
    {"type": "things-stack"},
]
CHIRPSTACK = "application/1/device/a84041000181c2e1/event/up"


@pytest.fixture
def city(tmp_path, mosquitto):
    with City(tmp_path, mosquitto.address, live={"networks": NETWORKS}) as city:
        yield city


def chirpstack(
    fields, time="2026-03-02T09:00:01.123456789+00:00", device="a84041000181c2e1", name=None
):
    return {"time": time, "deviceInfo": {"devEui": device, "deviceName": name}, "object": fields}


def test_every_documented_form_is_taken(city):
    city.send("json/weather-1", {"temperature": 11, "battery": "ok"})
    city.send("senml/weather-2", [{"bn": "urn:dev:42:", "bu": "Cel", "n": "temperature", "v": 12}])
    city.send(CHIRPSTACK, chirpstack({"air": {"TempC": 13}}))
    stack = {
        "end_device_ids": {"device_id": "weather-4"},
        "received_at": "2026-03-02T09:00:01Z",
        "uplink_message": {"decoded_payload": {"temperature": 0}},
    }
    city.send("v3/app@ttn/devices/weather-4/up", stack)
    city.send("json/weather-5", {"readings": [{"time": START_S + 5, "temperature": 15}]})
    city.wait(61)
    assert city.measured() == {
        (10, f"weather-{n}"): value for n, value in enumerate([11, 12, 13, 0, 15], 1)
    }
    assert city.rejected == {}


def test_a_slot_closes_after_its_lateness_with_the_mean_of_its_readings_and_no_duplicate(city):
    for seq, value in ((2, 14), (1, 10), (2, 14)):
        city.send("json/weather-1", {"seq": seq, "temperature": value})
    city.wait(59.5)
    assert city.summary["steps"] == 0
    city.wait(1)
    (final,) = city.estimates("weather-2")
    assert (final["time"], final["source"], final["provisional"]) == (
        "2026-03-02T10:00:00+01:00",
        "estimated",
        False,
    )
    band = final["readings"]["temperature"]
    assert band["low"] < band["value"] < band["high"] and band["value"] == pytest.approx(12, abs=3)
    assert city.measured() == {(10, "weather-1"): 12} and city.rejected == {"duplicate": 1}


def test_late_and_wrongly_clocked_readings_follow_their_rules(city):
    city.wait(125)
    for time_s in (START_S + 60, START_S + 365 * DAY_S, 86_400):
        city.send("json/weather-1", {"time": format_time(time_s, "UTC"), "temperature": 9})
    assert city.measured() == {(10, "weather-1"): 9}
    assert city.rejected == {"future": 1, "too_old": 1}
    assert (city.summary["steps"], city.summary["late_readings"]) == (2, 1)


@pytest.mark.parametrize("is_written", [False, True])
def test_late_readings_join_those_of_their_slot(city, is_written):
    city.send("json/weather-1", {"time": START_S + 1, "precipitation": 1, "wind_direction": 350})
    city.wait(61)
    for n, (rain, degrees) in enumerate(((2, 10), (3, 20), (0, 30))):
        if is_written:
            city.readings()
        city.send(
            "json/weather-1",
            {"time": START_S + 2 + n, "precipitation": rain, "temperature": degrees},
        )
        city.wait(60)
    city.send("json/weather-1", {"time": START_S + 9, "wind_direction": 30})
    assert city.measured("precipitation") == {(10, "weather-1"): 6}
    assert city.measured("temperature") == {(10, "weather-1"): 20}
    assert city.measured("wind_direction") == {(10, "weather-1"): 10}
    late = city.readings().query("source == 'measured'")
    assert late[["low", "high"]].isna().all(axis=None)


def test_a_node_that_is_always_late_is_live_and_its_newest_reading_is_held(tmp_path, mosquitto):
    on_delta = {
        "select": "weather-2",
        "policy": {"type": "delta", "delta": {"temperature": 1}, "heartbeat": "24h"},
    }
    with City(tmp_path, mosquitto.address, devices=[on_delta]) as city:
        city.send("json/weather-2", {"temperature": 5})
        city.wait(181)
        city.send("json/weather-1", {"time": START_S, "temperature": 1})
        for hour, degrees in ((2, 9), (1, 7)):
            city.send("json/weather-2", {"time": START_S + hour * HOUR_S, "temperature": degrees})
        city.wait(60)
        assert city.summary["live_nodes"] == 2
        city.wait(60)
        assert city.summary["live_nodes"] == 1
        held = city.readings().query("source == 'held'")
        assert dict(zip(held["time"].dt.hour, held["value"], strict=True)) == {13: 9, 14: 9}


def test_a_stop_while_connecting_loses_nothing_that_was_queued(city):
    city.stop()
    for seq in range(100):
        city.publish("json/weather-1", {"seq": seq, "time": START_S + 70, "precipitation": 1})
    city.connect()
    city.stop()
    city.start()
    city.wait(61)
    assert city.measured("precipitation") == {(10, "weather-1"): 100}


def test_a_stop_loses_no_message_at_qos_0_that_is_on_its_way(city):
    city.stop()
    payload = (
        b'{"seq": %d, "time": %d, "precipitation": 0.015625, "padding": "' + b"x" * 400 + b'"}'
    )
    topic = city.topics.uplink("json", "weather-1")
    city.sensors.publish(
        Message(topic, payload % (seq, START_S + 70), 0) for seq in range(32_000)
    )  # more than one read
    city.publish("echo", b"")
    city.connect()
    city.stop()
    city.start()
    city.wait(61)
    assert city.measured("precipitation") == {(10, "weather-1"): 500}


def test_no_slot_closes_until_the_backlog_has_come(tmp_path):
    with (
        Mosquitto(tmp_path / "broker", settings="max_inflight_messages 1") as broker,
        City(tmp_path, broker.address) as city,
    ):
        city.kill()
        for seq in range(30):
            city.publish("json/weather-1", {"seq": seq, "time": START_S + 70, "precipitation": 1})
        city.now_s += 2 * HOUR_S
        city.connect()
        while city.summary["uplinks"]["real"] < 30:  # half a second for each message
            before = city.summary["uplinks"]["real"]
            city.service.turn(0.01)
            city.now_s += 0.5 * (city.summary["uplinks"]["real"] - before)
        city.settle()
        assert city.measured("precipitation") == {(10, "weather-1"): 30}
        assert city.summary["late_readings"] == 0


@pytest.mark.parametrize("timed", [{}, {"time": START_S + 30}])
def test_a_retained_reading_counts_once_and_keeps_no_sensor_alive(city, timed):
    city.send("json/weather-1", {"precipitation": 2, **timed}, retained=True)
    for _ in range(3):
        city.wait(61)
        city.kill()
        city.start()
    city.wait(61)
    assert city.summary["live_nodes"] == 0 and city.summary["uplinks"]["real"] == 1
    assert city.measured("precipitation") == {(10, "weather-1"): 2} and set(city.rejected) == {
        "duplicate"
    }


def test_a_reading_that_was_retained_before_the_run_has_no_slot(tmp_path, mosquitto):
    city = City(tmp_path, mosquitto.address)
    city.publish("json/weather-1", {"temperature": 2}, retained=True)
    with city:
        city.wait(61)
        assert city.measured() == {} and city.rejected["undated"] == 1
    assert city.set_aside()["earliest"].isna().tolist() == [True]


@pytest.mark.parametrize(
    "leave", [City.stop, City.kill, lambda city: None], ids=["stop", "kill", "stall"]
)
def test_a_queued_reading_with_no_time_is_dated_only_if_its_slot_is_certain(city, leave):
    def away(minutes, payload):
        city.wait(1)
        leave(city)
        city.publish("json/weather-1", payload)
        city.publish("senml/weather-2", [{"n": "humidity", "v": payload["temperature"], "t": -5}])
        city.now_s += minutes * 60
        city.settle() if city.service else city.start()

    away(10, {"temperature": 5})
    away(120, {"temperature": 7})
    city.send("json/weather-1", {"temperature": 9})
    city.wait(61)
    assert city.measured() == {(10, "weather-1"): 5, (12, "weather-1"): 9}
    assert city.measured("humidity") == {(10, "weather-2"): 5}
    assert city.rejected["undated"] == 2
    aside = city.set_aside().iloc[0]
    assert aside[["station", "quantity", "value", "cause"]].tolist() == [
        "weather-1",
        "temperature",
        7,
        "undated",
    ]
    assert (
        "10:11" <= f"{aside['earliest']:%H:%M}" <= "10:13" and f"{aside['latest']:%H:%M}" == "12:13"
    )


def test_a_broker_that_forbids_the_echo_is_caught_up_with_once_it_is_quiet(tmp_path, caplog):
    (tmp_path / "acl").write_text(
        "topic readwrite thinsense/+/in/json/#\ntopic readwrite thinsense/+/out/#\n"
    )
    with Mosquitto(
        tmp_path / "broker", access=f"allow_anonymous true\nacl_file {tmp_path / 'acl'}"
    ) as broker:
        city = City(tmp_path, broker.address)

        def turn():
            city.now_s += 0.5
            city.service.turn(0.05)
            return True

        city.connect()
        city.stop()
        city.publish("json/weather-1", {"temperature": 7})
        city.now_s += HOUR_S
        city.connect()
        eventually(lambda: turn() and "does not let the core publish" in caplog.text)
        city.publish("json/weather-1", {"temperature": 9})
        eventually(lambda: turn() and city.summary["uplinks"]["real"] and city.summary["steps"])
        assert city.rejected["undated"] == 1 and city.summary["problem"] is None
        city.__exit__()


def test_payloads_with_one_checksum_are_two_readings(city):
    # These two words have the same CRC32, and so has any text that differs only in them.
    for word in ("plumless", "buckeroo"):
        city.send("json/weather-1", {"precipitation": 1, "id": word})
    city.wait(61)
    assert city.measured("precipitation") == {(10, "weather-1"): 2}


def test_a_reading_that_is_sent_again_in_another_batch_or_slot_counts_once(city):
    tips = [{"time": START_S + n, "precipitation": 1} for n in range(3)]
    city.send("json/weather-1", {"readings": tips[:2]})
    city.send("json/weather-1", {"readings": tips[1:]})
    city.wait(58)
    city.send("json/weather-2", {"seq": 4, "precipitation": 1})
    city.wait(2)
    city.send("json/weather-2", {"seq": 4, "precipitation": 1})
    city.wait(61)
    assert city.measured("precipitation") == {(10, "weather-1"): 3, (10, "weather-2"): 1}


def test_a_redelivered_report_counts_once(city, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "acknowledge", Connection.flush)
        for n in range(5):
            city.send("report", {"text": f"Crash {n}"})
    city.kill()
    city.now_s += 2 * HOUR_S
    city.start()
    assert city.summary["text"]["reports"] == 5 and city.rejected == {"duplicate": 5}


def test_messages_at_qos_0_wait_for_a_core_that_is_away(city):
    city.stop()
    for n in range(
        2400
    ):  # enough to fill a bounded window, in which Mosquitto loses track of those at QoS 1
        uplink = chirpstack(
            {"precipitation": 0.25}, START_S + n, device="another", name="weather-1"
        )
        city.publish(CHIRPSTACK, uplink, qos=n % 2)
    city.publish("echo", b"")
    city.now_s += 2 * HOUR_S
    city.start()
    assert city.measured("precipitation") == {(10, "weather-1"): 600}


def test_a_bad_field_costs_only_that_field(city):
    city.send(
        CHIRPSTACK, chirpstack({"air": {"TempC": "-17.67"}, "humidity": "NULL", "wind_speed": 3})
    )
    city.send(CHIRPSTACK, chirpstack({"temperature": 4}, device="another", name="weather-4"))
    city.send("json/weather-1", {"temperature": 900, "humidity": 50})
    city.wait(61)
    assert city.measured() == {(10, "weather-3"): -17.67, (10, "weather-4"): 4}
    assert city.measured("humidity") == {(10, "weather-1"): 50}
    assert city.rejected == {"unreadable": 1, "impossible": 1}
    assert "a84041000181c2e1" in city.service.status.rejected.latest[0].payload


def test_what_is_malformed_is_set_aside_and_the_rest_go_on(city):
    for payload in (b"", b"\xff{", b"[" * 50_000, b"[1]", b'{"colour": 1}'):
        city.send("json/weather-1", payload)
    for payload in (b'{"temperature": "warm"}', b'{"temperature": 1, "time": "noon"}'):
        city.send("json/weather-1", payload)
    city.send("sim/mark", {"after_s": START_S, "time_s": START_S + DAY_S})
    city.send("json/weather-1", bytes(70_000))
    city.send("json/weather-99", {"temperature": 1})
    city.send("json/weather-2", {"temperature": 8})
    city.wait(61)
    assert city.measured() == {(10, "weather-2"): 8}
    assert city.rejected == {"malformed": 6, "unreadable": 2, "too_large": 1, "unknown_node": 1}
    assert len((city.folder / "run/rejected.jsonl").read_text().splitlines()) == 10


@pytest.mark.parametrize("value", [3.4e38, 4294967295, -1e300, "inf", 65535, -9999])
def test_an_absurd_value_of_a_quantity_with_no_range_spoils_no_estimate(tmp_path, mosquitto, value):
    with City(tmp_path, mosquitto.address, weather_model(method="joint")) as city:
        city.send("json/weather-1", {"pressure": value})
        city.send("json/weather-1", {"pressure": 1010})
        city.wait(125)
        city.send("json/weather-1", {"pressure": value, "time": START_S})
        assert city.measured("pressure") == {(10, "weather-1"): 1010}
        assert city.rejected == {"impossible": 2}
        readings = city.readings()
        assert readings["value"].notna().all()
        assert readings.query("quantity == 'pressure'")["value"].between(980, 1040).all()


def test_audit_sensors_are_scored_and_stored_but_never_estimated_from(tmp_path, mosquitto):
    estimates = []
    for audited in (30, -10):
        with City(tmp_path / str(audited), mosquitto.address, live={"audit": "weather-2"}) as city:
            city.send("json/weather-1", {"temperature": 10})
            city.send("json/weather-2", {"temperature": audited})
            city.wait(61)
            estimates.append(city.estimates("weather-3"))
            assert city.summary["error"]["temperature"]["mae"] == pytest.approx(20, abs=3)
            assert city.summary["bytes"]["link"] is None
            assert city.measured() == {(10, "weather-1"): 10, (10, "weather-2"): audited}
    assert estimates[0] == estimates[1] != []
    assert thinsense.report(city.folder / "run", tmp_path / "report.html")["live"].tolist() == [2]


def test_under_a_plan_retired_nodes_are_not_missing_and_an_id_may_hold_a_comma(tmp_path, mosquitto):
    plan = {"keep": ["weather-2"], "audit": ["Oslo, Kirkeveien"]}
    with City(
        tmp_path, mosquitto.address, weather_model(first="Oslo, Kirkeveien"), keep=plan
    ) as city:
        city.send("json/Oslo%2C%20Kirkeveien", {"temperature": 10})
        city.wait(61)
        assert city.summary["error"]["temperature"]["readings"] == 1
        metrics = metrics_of(city.service.status)
        assert [
            metrics[f"thinsense_nodes_{name}"][0].value for name in ("expected", "missing")
        ] == [2, 1]


def test_a_new_model_is_taken_without_a_restart_if_it_fits(city):
    def after_saving(model):
        model.save(city.folder / "model")
        city.service._refresh()
        city.service.turn(0)
        return city.summary

    assert after_saving(weather_model(method="calendar"))["model"] == "calendar"
    summary = after_saving(weather_model(6))
    assert summary["model"] == "calendar" and "other channels" in summary["model_problem"]


def test_a_refused_model_is_named_as_it_is_spelt(city, capsys):
    show_summary(city.summary | {"model_problem": "the new model is not in use: /srv/Oslo"})
    assert "The new model is not in use: /srv/Oslo" in capsys.readouterr().out


def test_a_share_picks_the_same_nodes_in_the_api_as_in_the_scenario(tmp_path, mosquitto):
    with City(tmp_path, mosquitto.address, seed=3, live={"audit": "40%"}) as city:
        city.wait(61)
        status = city.service.status
    audited = status.layout.channels["station"].iloc[status.setup.audited]
    assert set(_latest_readings(status, "40%")["station"]) == set(audited)


def test_a_real_node_mixes_with_simulated_ones_and_another_city_shares_the_broker(
    mosquitto, tmp_path
):
    for name, live in (("a", {"nodes": "weather-1"}), ("b", None)):
        (tmp_path / f"{name}.yaml").write_text(
            small_city(name=name, keep="all", speed=3600, live=live).to_yaml()
        )
    runs = [
        LiveRun("run", f"{name}.yaml", "--broker", mosquitto.address, "--port", 0, cwd=tmp_path)
        for name in "ab"
    ]
    with (
        runs[0] as a,
        runs[1] as b,
        closing(Connection(mosquitto.address, "device", ["x"])) as device,
    ):
        a.wait_hours(0)
        device.publish(
            [Message("thinsense/a/in/json/weather-1", b'{"seq": 1, "temperature": 33.5}')]
        )
        device.poll(0.1)
        eventually(lambda: 33.5 in a.api("history?station=weather-1")[0]["value"])
        b.wait_hours(1)
        assert 33.5 not in b.api("history?station=weather-1")[0]["value"]
        assert [run.api("status")["uplinks"]["real"] for run in runs] == [1, 0]
