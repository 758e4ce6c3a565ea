"""Nothing is lost, and nothing changes, when a part is killed."""

import resource
import signal
import subprocess

import pytest
from rig import THINSENSE, LiveRun, Mosquitto, assert_refused, assert_same_run, small_city, thinsense

from thinsense import Run, load_scenario
from thinsense.broker.messages import Message
from thinsense.core.journal import Journal, Record
from thinsense.sim.direct import run_direct

CITY = small_city(
    duration="2d",
    speed=25_000,
    model="joint",
    congestion="outlook",
    encoder="none",
    devices=[{"select": "kind=traffic", "link": "lorawan"}, {"select": "kind=air", "policy": "batch"}],
)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return run_direct(CITY, tmp_path_factory.mktemp("undisturbed"))


@pytest.fixture
def city(tmp_path):
    (tmp_path / "city.yaml").write_text(CITY.to_yaml())
    return tmp_path / "city.yaml"


def test_three_kills_of_the_core_and_one_of_the_broker_change_nothing(undisturbed, city, tmp_path):
    with Mosquitto(tmp_path / "broker", settings="") as broker:  # its defaults: 20 in flight, and no persistence
        core = "core", city, "--broker", broker.address, "--port", 0, "--out", tmp_path / "run"
        with subprocess.Popen([*THINSENSE, "sim", city, "--broker", str(broker.address)]) as simulator:
            try:
                for hours in (5, 22, 4):  # the second passes a checkpoint
                    with LiveRun(*core) as live:
                        live.wait_hours(hours)
                        assert live.interrupt(signal.SIGKILL) == -9
                with LiveRun(*core) as live:
                    live.wait_hours(1)
                    broker.__exit__()
                    broker.__enter__()
                    assert simulator.wait(90) == live.process.wait(30) == 0
            finally:
                simulator.kill()
    assert_same_run(Run(tmp_path / "run"), undisturbed)
    assert not (tmp_path / "run/journal").exists()


def test_a_killed_run_resumes_with_its_live_commands_and_another_is_refused(undisturbed, city, tmp_path):
    run = "run", city, "--port", 0, "--out", tmp_path / "run"
    with LiveRun(*run) as live:
        live.wait_hours(2)
        live.post("fail", {"selector": "kind=weather"})
        live.wait_hours(8)
        for child in live.children:
            child.kill()
        live.interrupt(signal.SIGKILL)
    assert_refused(thinsense(*run, "--keep", "50%"), "another run", "--out")
    assert "resuming" in thinsense(*run, "--speed", "max").stderr
    stored = load_scenario(tmp_path / "run/scenario.yaml")
    assert len(stored.changes) == 1
    assert_same_run(Run(tmp_path / "run"), run_direct(stored, tmp_path / "again"))
    assert_refused(thinsense(*run), "in use", "--out")


def test_a_disk_that_takes_no_more_is_a_clear_error_and_the_run_resumes(undisturbed, city, tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    run = "run", city, "--port", 0, "--speed", "max", "--out", tmp_path / "run"
    assert_refused(thinsense(*run, preexec_fn=small_files), "cannot write", "free some space")
    assert thinsense(*run).returncode == 0
    assert_same_run(Run(tmp_path / "run"), undisturbed)


def test_a_record_that_a_kill_cut_short_is_passed_over(tmp_path):
    journal = Journal(tmp_path, "city", "layout", on_wall_clock=True)
    records = [Record(n, 1000 + n, [Message("a/é", b"\x00" * n), Message("b", b"x")]) for n in range(3)]
    for record in records:
        journal.append(record)
    journal.close(discard=False)
    (segment,) = tmp_path.glob("journal/*.log")
    segment.write_bytes(segment.read_bytes()[:-1])
    assert list(Journal(tmp_path, "city", "layout", on_wall_clock=True).records(0, 99)) == records[:2]
