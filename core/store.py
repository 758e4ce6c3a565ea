"""A run's folder, as the core writes it. Only whole files ever appear in it."""

import json
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from thinsense.city.arrays import Floats, Ints
from thinsense.city.documents import replacing, write_text
from thinsense.city.errors import InputError
from thinsense.city.layout import Layout
from thinsense.city.recording import readings_table
from thinsense.city.times import DAY_S
from thinsense.core.dmf.model import Estimates
from thinsense.core.dmf.table import estimates_table
from thinsense.core.dmf.timeline import Timeline

FORMAT = 1
PART_ROWS = 1_000_000


def check_unused(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use, and a run never overwrites anything; give another --out")


class Store:
    """Gathers steps, and writes a Parquet part for each day or each million rows. A part is named for its end."""

    def __init__(self, folder: Path, layout: Layout, retention_s: int | None = None) -> None:
        self.folder, self._layout, self._retention_s = folder, layout, retention_s
        self._readings: list[tuple[int, Ints, Estimates]] = []
        self._forecasts: list[tuple[Ints, Floats]] = []
        self._rows = 0
        self._late: list[pd.DataFrame] = []
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def add_readings(self, group: int, timeline: Timeline, estimates: Estimates) -> None:
        self._readings.append((group, timeline.starts_s, estimates))
        self._rows += estimates.value.size

    def add_forecasts(self, times_s: Ints, probabilities: Floats) -> None:
        self._forecasts.append((times_s, probabilities))

    def replace(self, group: int, channel: Ints, time_s: Ints, value: Floats) -> None:
        """Late readings take the place of their estimates. Nothing else is recomputed."""
        stored = np.ones(len(channel), bool)
        first, times = self._layout.groups[group].channels.start, set(time_s.tolist())
        for n, times_s, estimates in self._readings:
            if n == group and int(times_s[0]) in times:
                mine = time_s == times_s[0]
                stored &= ~mine
                mine &= ~np.isnan(estimates.low[0, channel - first])
                column = channel[mine] - first
                estimates.value[0, column], estimates.low[0, column], estimates.high[0, column] = (
                    value[mine],
                    np.nan,
                    np.nan,
                )
        if stored.any():
            ends_s = self._layout.grids[group].starts(self._layout.grids[group].slots(time_s[stored]) + 1)
            self._late.append(
                readings_table(self._layout, time_s[stored], channel[stored], value[stored]).assign(end_s=ends_s)
            )

    def _amend_parts(self, late: pd.DataFrame) -> None:
        parts = sorted((self.folder / "readings").glob("part-*.parquet"))
        ends_s, end_of = np.unique(late.pop("end_s"), return_inverse=True)
        part_of = np.searchsorted([part.name for part in parts], [_part_name(end_s) for end_s in ends_s.tolist()])[
            end_of
        ]
        for n, readings in late[part_of < len(parts)].groupby(part_of[part_of < len(parts)]):
            table, keys = pd.read_parquet(parts[n]).copy(), ["time", "station", "quantity"]
            value = table[keys].merge(readings.drop_duplicates(keys, keep="last"), "left", keys)["value"]
            rows = value.notna() & (table["source"] == "estimated")
            table.loc[rows, "value"], table.loc[rows, "source"], table.loc[rows, ["low", "high"]] = (
                value[rows],
                "measured",
                np.nan,
            )
            self.write_table(f"readings/{parts[n].name}", table)

    def is_due(self, after_s: int, time_s: int) -> bool:
        return self._rows >= PART_ROWS or time_s // DAY_S > after_s // DAY_S

    def flush(self, time_s: int, forecast_table: Callable[[Ints, Floats], pd.DataFrame] | None) -> None:
        """Write what has gathered, in a thread, while the next steps go on. `settle` waits for it."""
        late, readings, forecasts = self._late, self._readings, self._forecasts
        self._late, self._readings, self._forecasts, self._rows = [], [], [], 0

        def write() -> None:
            if late:
                self._amend_parts(pd.concat(late))
            if readings:
                self._write_part("readings", time_s, estimates_table(self._layout, readings))
            if forecasts and forecast_table:
                self._write_part(
                    "forecasts", time_s, forecast_table(*map(np.concatenate, zip(*forecasts, strict=True)))
                )

        self.settle()
        self._writing = self._writer.submit(write)

    def settle(self) -> None:
        if self._writing:
            self._writing.result()

    def _write_part(self, name: str, time_s: int, table: pd.DataFrame) -> None:
        self.write_table(f"{name}/{_part_name(time_s)}", table)
        if self._retention_s:
            for part in (self.folder / name).glob("part-*.parquet"):
                if part.name <= _part_name(time_s - self._retention_s):
                    part.unlink()

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        with replacing(self.folder / name, self.folder) as partial:
            # Numbers rarely repeat, and only times are worth an index.
            repeating = [name for name, dtype in table.dtypes.items() if not pd.api.types.is_float_dtype(dtype)]
            arrow = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
            pyarrow.parquet.write_table(arrow, partial, use_dictionary=repeating, write_statistics=["time"])

    def forget_after(self, time_s: int) -> None:
        """Remove parts that were written after the point from which a run resumes. They will be written again."""
        self.settle()
        for part in self.folder.glob("*/part-*.parquet"):
            if part.name > _part_name(time_s):
                part.unlink()

    def write_rejected(self, messages: Collection[dict[str, Any]]) -> None:
        if messages:
            write_text(self.folder / "rejected.jsonl", "".join(json.dumps(message) + "\n" for message in messages))

    def write_scenario(self, text: str) -> None:
        write_text(self.folder / "scenario.yaml", text)

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_text(
            self.folder / "summary.json", json.dumps({"format": FORMAT, **summary}, indent=2, ensure_ascii=False)
        )


def _part_name(time_s: int) -> str:
    return f"part-{str(np.datetime64(time_s, 's')).replace('-', '').replace(':', '')}Z.parquet"
