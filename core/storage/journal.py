"""The journal: every message, on disk before it is acknowledged, and a checkpoint to replay from.

It is the `journal/` folder of an unfinished run. `run.json` names the run and the format, and the
messages are in numbered segments. Each checkpoint starts a new segment.
"""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from thinsense.base.array_files import Arrays, write_arrays
from thinsense.base.errors import InputError
from thinsense.base.files import write_text
from thinsense.city.layout import Layout
from thinsense.core.storage.journal_records import JournalRecord, encode_record, read_segment
from thinsense.core.storage.store import check_unused, read_table

FORMAT = 3
_BEFORE_A_RUN = {"journal", "journal/lock", "journal/.run.json.partial"}
"""What a first start leaves if it is killed before it has named its run."""
_LOCK_WAIT_S = 3
"""A core that was just told to stop gets this long to release the folder."""


class RunName(BaseModel):
    """What `run.json` holds: enough to tell whether a start is of the same run."""

    format: int = FORMAT
    city: str
    layout: str
    """The fingerprint of the city's channels."""
    on_wall_clock: bool
    """Whether all the sensors are real, so that there is no simulator."""
    run: str | None = None
    """The simulator's id for the run, once one has joined."""
    scenario: str | None = None
    """The id that a simulator would give to the scenario that the core was started with."""
    inputs: str | None = None
    """The fingerprint of that scenario's files."""
    client: str = ""
    """The MQTT client id, under which the broker keeps the run's messages."""
    stations: frozenset[str] = Field(default=frozenset(), exclude=True)
    """The stations of a real city's model. The folder has its own in `nodes.parquet`."""

    @classmethod
    def of_real_city(cls, city: str, layout: Layout) -> Self:
        """Return the name of a run on real sensors."""
        stations = frozenset(layout.station_ids)
        return cls(city=city, layout=layout.fingerprint, on_wall_clock=True, stations=stations)

    def check_same(self, other: "RunName", folder: Path) -> None:
        """Raise unless `other` may go on with this run. A real city may change some stations."""
        layout_fits = self.layout == other.layout
        if self.on_wall_clock and not layout_fits:
            layout_fits = _shares_a_station(folder, other.stations)
        if (self.city, self.on_wall_clock) != (other.city, other.on_wall_clock) or not layout_fits:
            raise InputError(
                f"{folder} holds a run of another city, and a run never overwrites anything; "
                "give another --out"
            )
        if self.inputs is not None and self.inputs != other.inputs:
            raise InputError(
                f"the scenario's data, models or parts have changed since the run in {folder} "
                "began; put them back, or give another --out"
            )


def _shares_a_station(folder: Path, stations: frozenset[str]) -> bool:
    path = folder / "nodes.parquet"
    return not path.exists() or not stations.isdisjoint(read_table(path)["station"])


def unfinished_run(folder: Path) -> RunName | None:
    """Return the run that a folder holds to be resumed, or None if the folder is unused.

    A folder that holds anything else raises InputError.
    """
    path = folder / "journal/run.json"
    if not path.is_file():
        contents = (found.relative_to(folder).as_posix() for found in folder.rglob("*"))
        if folder.is_file() or not all(name in _BEFORE_A_RUN for name in contents):
            check_unused(folder)
        return None
    try:
        about = json.loads(path.read_bytes())
        if about["format"] > FORMAT:
            raise InputError(
                f"the journal in {folder} has format {about['format']}, not {FORMAT}; "
                "upgrade thinsense"
            )
        return RunName.model_validate(about)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} cannot be read, so the run cannot be resumed; "
            "restore it, or give another --out"
        ) from None


def is_being_written(folder: Path) -> bool:
    """Say whether a core is running on this folder now."""
    try:
        with FileLock(folder / "journal/lock", timeout=0):
            return False
    except Timeout:
        return True


@dataclass(frozen=True)
class Checkpoint:
    """The state of a core at the start of one segment of its journal."""

    format: int
    segment: int
    layout: str
    """The fingerprint of the channels that the arrays are for."""
    arrays: Arrays
    head: dict[str, Any]
    """The file's JSON. Formats 1 and 2 kept some of the state there."""


class Journal:
    """The `journal/` of a run's folder, which one core at a time may hold."""

    def __init__(self, run_folder: Path, name: RunName) -> None:
        """Lock the folder, and start a journal in it or open the one of the same run."""
        self.run_folder = run_folder
        self.folder = run_folder / "journal"
        self.size_bytes = 0
        """How much has been appended since the last checkpoint."""
        self._file: int | None = None
        unfinished_run(run_folder)  # refuses someone else's folder before anything is written
        self._lock = self._take_lock()
        stored = unfinished_run(run_folder)
        self.resumed = stored is not None
        try:
            if stored:
                stored.check_same(name, run_folder)
            self.name = stored or name.model_copy(update={"client": _new_client(name)})
            self._update_name(format=FORMAT, inputs=name.inputs)
        except InputError:
            self.close(discard=not self.resumed)
            raise
        self.segment = max(self._segments(), default=0) + 1
        """The number of the segment that is being written."""

    def _take_lock(self) -> FileLock:
        lock = FileLock(self.folder / "lock")
        with self.writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=_LOCK_WAIT_S)
            except Timeout:
                raise InputError(
                    f"another core is writing to {self.run_folder}; stop it, or give another --out"
                ) from None
        return lock

    def _update_name(self, **changes: Any) -> None:
        self.name = self.name.model_copy(update=changes)
        write_text(self.folder / "run.json", self.name.model_dump_json())

    def name_run(self, run: str) -> None:
        """Remember which simulator's run this is."""
        if self.name.run != run:
            self._update_name(run=run)

    def _segments(self) -> dict[int, Path]:
        return {int(path.stem): path for path in sorted(self.folder.glob("[0-9]" * 10 + ".log"))}

    @property
    def is_whole(self) -> bool:
        """Whether the journal still goes back to the start of the run."""
        return min(self._segments(), default=1) == 1

    def skip_to(self, segment: int) -> None:
        """Write to no earlier segment than this, from which the next replay will start.

        A segment that got no message has no file, so the files alone may give too low a number.
        """
        self.segment = max(self.segment, segment)

    def append(self, record: JournalRecord) -> None:
        """Write a record. It is sure to be on disk only after `sync`."""
        unwritten = memoryview(encode_record(record))
        self.size_bytes += len(unwritten)
        with self.writing():
            if self._file is None:
                mode = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
                self._file = os.open(self.folder / f"{self.segment:010}.log", mode, 0o666)
            while unwritten:
                unwritten = unwritten[os.write(self._file, unwritten) :]

    def sync(self) -> None:
        """Return once all that was appended is on disk."""
        if self._file is not None:
            with self.writing():
                os.fsync(self._file)

    @contextmanager
    def writing(self, failure: type[Exception] = OSError) -> Iterator[None]:
        """Turn a failure of the disk into a message for the user."""
        try:
            yield
        except failure as error:
            cause = getattr(error, "strerror", error)
            raise InputError(
                f"cannot write the journal in {self.run_folder}: {cause}; "
                "free some space, and start again with the same --out to resume"
            ) from None

    def records(self, first: int, stop: int) -> Iterator[JournalRecord]:
        """Yield the records of the segments from `first` up to, but not including, `stop`."""
        for number, path in self._segments().items():
            if first <= number < stop:
                yield from read_segment(path)

    def save(self, arrays: Arrays, layout: str, commit_ledger: Callable[[int], None]) -> None:
        """Write a checkpoint, and start a new segment, whose number `commit_ledger` is given.

        The last segment stays, since it holds what has come for the steps that are still open.
        """
        self.sync()
        self._close_segment()
        self.segment += 1
        self.size_bytes = 0
        commit_ledger(self.segment)  # first: a ledger can go back to a checkpoint, but not forward
        head = json.dumps({"format": FORMAT, "segment": self.segment, "layout": layout})
        head_bytes = np.frombuffer(head.encode(), np.uint8)
        write_arrays(self.folder / "checkpoint.safetensors", {**arrays, "head": head_bytes})
        for path in list(self._segments().values())[:-1]:
            path.unlink()

    def load(self) -> Checkpoint | None:
        """Return the checkpoint, or None if it is missing or damaged."""
        try:
            stored = safetensors.numpy.load_file(self.folder / "checkpoint.safetensors")
            arrays = {name: array.copy() for name, array in stored.items()}
            head = json.loads(arrays.pop("head").tobytes())
            # The head of format 1 names neither its format nor its layout.
            layout = head.get("layout", self.name.layout)
            return Checkpoint(head.get("format", 1), head["segment"], layout, arrays, head)
        except (FileNotFoundError, safetensors.SafetensorError, KeyError, ValueError):
            return None

    def _close_segment(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def close(self, discard: bool) -> None:
        """Release the folder. `discard` removes the journal of a run that ended or never began."""
        self._close_segment()
        self._lock.release()
        if discard:
            shutil.rmtree(self.folder)


def _new_client(name: RunName) -> str:
    """Return the MQTT client id of a new run.

    A broker has one simulated run of a city at a time, so those share a session, and do not each
    leave one behind.
    """
    return f"core-{secrets.token_hex(6)}" if name.on_wall_clock else f"core-of-{name.city}"
