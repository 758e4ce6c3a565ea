"""`sweep`: a scenario run over a grid of its keys, several times each, here or on a Dask cluster."""

import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thinsense.city.documents import write_text
from thinsense.city.errors import InputError
from thinsense.core.model_folder import Watcher, unwatched
from thinsense.core.store import check_unused
from thinsense.sim.scenario import Scenario, load_scenario

FORMAT = 1
MAX_CELLS = 100_000


@dataclass(frozen=True)
class Sweep:
    table: pd.DataFrame
    """A row for each point of the grid: its values, `replications`, and each figure's mean and `_ci`, half its 95 % interval."""
    cells: pd.DataFrame
    """A row for each run. One that failed has its `problem`."""
    keys: list[str]
    synthetic: bool


def sweep(
    scenario: str | Path | Scenario,
    grid: Mapping[str, Sequence[Any]],
    out: str | Path,
    *,
    replications: int = 3,
    workers: int | None = None,
    scheduler: str | None = None,
    watch: Watcher = unwatched,
) -> Sweep:
    """Run every combination of the `grid`, whose keys are a scenario's, such as `keep` or `synthetic.nodes`.

    Replications take the seeds from the scenario's on. Each result is stored in `out` as it comes, and is
    not run again. `scheduler` is a Dask scheduler's address; without one, `workers` local processes are used.
    """
    base, folder = load_scenario(scenario), Path(out)
    if not 0 < replications * np.prod([len(values) for values in grid.values()], dtype=float) <= MAX_CELLS:
        raise InputError(
            f"a sweep has from 1 to {MAX_CELLS:,} runs; give each key a value, and at least one replication"
        )
    cells = []
    for values, n in itertools.product(itertools.product(*grid.values()), range(replications)):
        point = base.with_values(dict(zip(grid, values, strict=True)))
        point = load_scenario(point.with_values({"seed": point.seed + n, "speed": "max"}))
        if not point.duration and not point.data:
            raise InputError(f"the scenario {base.name} never ends; give the sweep --days")
        labels = {
            key: value if isinstance(value, str | int | float) else json.dumps(value)
            for key, value in zip(grid, values, strict=True)
        }
        cells.append(({**labels, "replication": n}, point.to_dict()))
    paths = [
        folder / "cells" / f"{hashlib.sha256(json.dumps(cell).encode()).hexdigest()[:16]}.json" for _, cell in cells
    ]
    if not (folder / "sweep.json").exists():
        check_unused(folder)
    write_text(
        folder / "sweep.json",
        json.dumps({"format": FORMAT, "scenario": base.to_dict(), "grid": dict(grid)}, default=str),
    )

    problems: dict[Path, str] = {}
    done = sum(path.exists() for path in paths)
    # A worker that dies takes its neighbours' runs with it, so what failed gets a second try by itself.
    for alone in (False, True):
        pending = {path: cell for path, (_, cell) in zip(paths, cells, strict=True) if not path.exists()}
        for batch in ([[path] for path in pending] if alone else [list(pending)]) if pending else ():
            with _executor(scheduler, min(workers or os.cpu_count() or 1, len(batch))) as executor:
                futures = {executor.submit(_run_cell, pending[path]): path for path in batch}
                for future in as_completed(futures):
                    if error := future.exception():
                        problems[futures[future]] = str(error).partition("\n")[0] or type(error).__name__
                    else:
                        write_text(futures[future], json.dumps(future.result()))
                        done += 1
                        watch("Running the sweep", done / len(paths))
    rows = [
        {**labels, **(json.loads(path.read_bytes()) if path.exists() else {"problem": problems[path]})}
        for (labels, _), path in zip(cells, paths, strict=True)
    ]
    every = pd.DataFrame(rows).pipe(lambda table: table.assign(problem=table.get("problem")))
    return Sweep(_summarised(every, list(grid)), every, list(grid), not base.data)


@contextmanager
def _executor(scheduler: str | None, workers: int) -> Iterator[Executor]:
    if not scheduler:
        import loky

        pool = loky.ProcessPoolExecutor(workers)
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)
        return
    try:
        import distributed

        client = distributed.Client(scheduler, timeout=10)  # type: ignore[no-untyped-call]
    except ImportError:
        raise InputError(
            "a cluster needs Dask; install thinsense with its extra, as in pip install '.[cluster]'"
        ) from None
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {scheduler}; start one, or correct --scheduler") from None
    with client:
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]


def _run_cell(document: dict[str, Any]) -> dict[str, float]:
    from threadpoolctl import threadpool_limits

    from thinsense.sim.direct import run_direct

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        # Only the summary is wanted, so the readings need not pile up.
        return run_direct(Scenario.model_validate({**document, "retention": "1s"}), folder).figures()


def _summarised(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    from scipy.special import stdtrit

    figures = cells.drop(columns=[*keys, "replication", "problem"]).astype(float)
    points = figures.groupby([cells[key] for key in keys] or np.zeros(len(cells)), sort=False)
    mean, count = points.mean(), points.count()
    half = (points.std() * stdtrit(count - 1, 0.975) / np.sqrt(count)).add_suffix("_ci")
    table = mean.join(half)[[name for figure in figures for name in (figure, f"{figure}_ci")]]
    table.insert(0, "replications", count.max(axis=1).fillna(0).astype(int))
    return table.reset_index(drop=not keys)
