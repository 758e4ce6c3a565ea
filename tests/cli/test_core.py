"""`thinsense core` on real sensors, and the folders that runs take."""

import json
import resource
import signal
import subprocess
import time
from contextlib import closing

import pytest
from live import weather_model
from rig import HTTP, LiveRun, Mosquitto, assert_refused, eventually, program, small_city, thinsense

import thinsense as library
from thinsense.broker.protocol.messages import Message
from thinsense.broker.transport.connection import Connection
from thinsense.broker.transport.embedded import free_port
from thinsense.processes.run_folders import run_folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weather_model().save("model")


def test_with_no_out_a_restart_takes_what_was_queued(mosquitto, tmp_path):
    command = "core", "--model", "model", "--broker", mosquitto.address, "--port", 0
    with LiveRun(*command) as core:
        assert core.interrupt(signal.SIGTERM) == 0
    with closing(Connection(mosquitto.address, "node", ["x"])) as node:
        node.publish(
            [
                Message(
                    "thinsense/city/in/json/weather-1",
                    json.dumps({"time": time.time(), "humidity": 5}),
                )
            ]
        )
    with LiveRun(*command) as core:
        eventually(lambda: core.api("status")["uplinks"]["real"] == 1, 20)
        assert "resuming" in core.output and len(list(tmp_path.glob("runs/*"))) == 1
        with LiveRun(*command):  # a second core beside the first takes a folder of its own
            assert len(list(tmp_path.glob("runs/*"))) == 2


def test_a_broker_that_refuses_a_reconnect_shows_in_the_log_the_metrics_and_status(
    tmp_path, monkeypatch
):
    def set_password(password):
        subprocess.run(
            [program("mosquitto_passwd"), "-c", "-b", "passwords", "core", password], check=True
        )

    set_password("first")
    monkeypatch.setenv("THINSENSE_MQTT_PASSWORD", "first")
    with Mosquitto(tmp_path / "broker", access=f"password_file {tmp_path / 'passwords'}") as broker:
        address = f"mqtt://core@127.0.0.1:{broker.address.port}"
        with LiveRun("core", "--model", "model", "--broker", address, "--port", 0) as core:
            assert core.metric("broker_connected") == core.metric("healthy") == 1
            set_password("second")
            broker.__exit__()
            broker.__enter__()
            eventually(lambda: "refused" in (core.api("status")["problem"] or ""))
            assert core.metric("broker_connected") == core.metric("healthy") == 0
            assert HTTP.get(core.url + "/healthz").status_code == 503
            assert_refused(
                thinsense("status", "--port", core.port), "refused", "THINSENSE_MQTT_PASSWORD"
            )
            set_password("first")
            broker.process.send_signal(signal.SIGHUP)
            eventually(lambda: core.metric("healthy") == 1)
            assert core.interrupt() == 0
    assert (
        core.output.count("refused the connection") == 1 and "forgotten our session" in core.output
    )


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"congestion": "forecastr"}, "'forecastr' is no model's folder"),
        ({"keep": "nosuch"}, "no node 'nosuch'"),
        ({"keep": {"budget": "10%"}}, "make a plan"),
        (
            {"live.networks": [{"type": "chirpstack", "stations": {"a": "wether-1"}}]},
            "'wether-1'.*weather-1",
        ),
        (
            {"live.networks": [{"type": "chirpstack", "fields": {"t": "tempature"}}]},
            "'tempature'.*temperature",
        ),
    ],
)
def test_a_name_that_a_real_city_lacks_is_refused_before_anything_connects(values, words, tmp_path):
    scenario = library.Scenario(model="model", live={}).with_values(values)
    with pytest.raises(library.InputError, match=words):
        library.run_core(scenario, broker=f"127.0.0.1:{free_port()}", port=0)
    assert not (tmp_path / "runs").exists()


def test_a_real_city_is_not_simulated_and_no_synthetic_one_is_made_for_it(caplog):
    with pytest.raises(library.InputError, match="all real; start it with `thinsense core`"):
        library.run(library.Scenario(model="model", live={}), port=0)
    assert not caplog.messages


def test_runs_in_one_second_have_a_folder_each():
    with (
        run_folder(None, "a") as first,
        run_folder(None, "a") as second,
        run_folder(None, "a") as third,
    ):
        assert len({first, second, third}) == 3


def test_a_first_start_that_fails_leaves_the_users_empty_folder_and_makes_no_other(tmp_path):
    (tmp_path / "mine").mkdir()
    scenario = library.Scenario(model="model", live={})
    for out in ("mine", "new", None):
        with pytest.raises(library.InputError, match="no broker answers"):
            library.run_core(scenario, broker=f"127.0.0.1:{free_port()}", port=0, out=out)
    assert {path.name for path in tmp_path.iterdir()} == {"mine", "model"} and not any(
        tmp_path.glob("mine/*")
    )


@pytest.mark.parametrize("most_bytes", [0, 1000, 50_000])
def test_a_first_start_on_a_full_disk_does_not_block_the_next(mosquitto, most_bytes):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    command = (
        "core",
        "--model",
        "model",
        "--broker",
        mosquitto.address,
        "--port",
        0,
        "--out",
        "live",
    )
    assert_refused(thinsense(*command, preexec_fn=small_files), "cannot write", "free some space")
    with LiveRun(*command) as core:
        assert core.interrupt() == 0


def test_a_closed_terminal_ends_a_run_in_order(tmp_path):
    (tmp_path / "city.yaml").write_text(small_city(speed=20_000, duration="30d").to_yaml())
    with LiveRun("run", "city.yaml", "--port", 0, "--out", "run") as run:
        run.wait_hours(1)
        run.process.send_signal(signal.SIGHUP)
        assert run.interrupt(signal.SIGHUP) == 0 and "Traceback" not in run.output
    assert library.Run("run").summary["complete"]
