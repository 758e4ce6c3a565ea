import subprocess
import sys
import threading

import pandas as pd
import pytest
from rig import assert_refused, eventually, listening, small_city
from rig import thinsense as command

import thinsense
from thinsense.broker.embedded import free_port
from thinsense.sim.direct import run_direct

CITY = small_city(duration="12h")
GRID = {"devices.0.payload": ["packed", "json"], "keep": ["30%", "70%"]}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return thinsense.sweep(CITY, GRID, folder), folder


def test_the_table_has_the_mean_and_the_student_interval_of_each_points_runs(local, tmp_path):
    values = {"keep": "30%", "devices": [{"payload": "json"}]}
    errors = pd.Series(
        [
            run_direct(CITY.with_values({**values, "seed": n}), tmp_path / str(n)).figures()["relative_error"]
            for n in range(3)
        ]
    )
    row = local[0].table.set_index(list(GRID)).loc["json", "30%"]
    assert (row["replications"], row["relative_error"]) == (3, pytest.approx(errors.mean()))
    assert row["relative_error_ci"] == pytest.approx(4.303 * errors.std() / 3**0.5, rel=1e-3)


def test_a_sweep_resumes_with_only_what_is_missing(local):
    lost, *kept = sorted(local[1].glob("cells/*.json"))
    lost.unlink()
    written = [path.stat().st_mtime_ns for path in kept]
    pd.testing.assert_frame_equal(thinsense.sweep(CITY, GRID, local[1]).table, local[0].table)
    assert lost.exists() and written == [path.stat().st_mtime_ns for path in kept]


def test_a_failed_cell_loses_no_other(tmp_path):
    (tmp_path / "city.yaml").write_text(CITY.to_yaml())
    result = command(
        "sweep", "city.yaml", "--set", 'keep=["air-1, air-2", air-999]', "--replications", 2, "--out", "s", cwd=tmp_path
    )
    assert_refused(result, "2 of 4 runs failed", "air-999")
    assert pd.read_csv(tmp_path / "s/table.csv")["replications"].tolist() == [2, 0]
    assert "air-999" in (tmp_path / "s/report.html").read_text()
    assert_refused(command("sweep", "city.yaml", "--set", "sed=1,2", "--out", "t", cwd=tmp_path), "did you mean seed")


def test_a_dask_cluster_gives_the_same_even_with_a_worker_killed(local, tmp_path):
    port = free_port()
    dask, address = [sys.executable, "-m", "dask"], f"tcp://127.0.0.1:{port}"
    quiet = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    scheduler = [
        *dask,
        "scheduler",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    worker = [
        *dask,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    processes = [subprocess.Popen(arguments, **quiet) for arguments in (scheduler, worker, worker)]
    try:
        from distributed import Client

        eventually(lambda: listening(port))
        with Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        killer = threading.Thread(
            target=lambda: eventually(lambda: list(tmp_path.glob("s/cells/*.json"))) and processes[1].kill()
        )
        killer.start()
        clustered = thinsense.sweep(CITY, GRID, tmp_path / "s", scheduler=address)
        killer.join()
        assert processes[1].wait(5) == -9
    finally:
        for process in processes:
            process.kill()
            process.wait()
    pd.testing.assert_frame_equal(clustered.table, local[0].table, check_exact=True)
