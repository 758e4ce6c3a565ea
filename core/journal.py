"""The journal: every message, on disk before it is acknowledged, and a checkpoint to replay it from.

`journal/run.json` names the run and the format. A segment is a row of records, little-endian:

    length u32 | crc32 u32 | last closed step i64 | wall time i64 | count u32
    topic sizes u32... | payload sizes u32... | topics | payloads
"""

import json
import os
import secrets
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout

from thinsense.broker.messages import Message
from thinsense.broker.uplinks import Payloads
from thinsense.city.documents import write_text
from thinsense.city.errors import InputError
from thinsense.core.model_folder import Arrays, write_arrays
from thinsense.core.store import check_unused

FORMAT = 1
_FRAME = struct.Struct("<II")
_HEAD = struct.Struct("<qqI")


@dataclass(frozen=True)
class Record:
    closed_s: int
    now_s: int
    messages: list[Message]


def unfinished_run(folder: Path) -> dict[str, Any] | None:
    """What `run.json` says, if the folder holds a run that can be resumed. Any other content is refused."""
    try:
        about: dict[str, Any] = json.loads((folder / "journal/run.json").read_bytes())
    except (OSError, ValueError):
        check_unused(folder)
        return None
    if about.get("format") != FORMAT:
        raise InputError(f"the journal in {folder} has format {about.get('format')}, not {FORMAT}; upgrade thinsense")
    return about


class Journal:
    def __init__(self, folder: Path, city: str, layout: str, on_wall_clock: bool) -> None:
        self._folder = folder / "journal"
        identity = {"format": FORMAT, "city": city, "layout": layout, "on_wall_clock": on_wall_clock}
        about = unfinished_run(folder)
        if about and not identity.items() <= about.items():
            raise InputError(
                f"{folder} holds a run of another city, and a run never overwrites anything; give another --out"
            )
        self._about = about or {**identity, "client": f"core-{secrets.token_hex(6)}"}
        self.client: str = self._about["client"]
        self.resumed = about is not None
        if not about:
            write_text(self._folder / "run.json", json.dumps(self._about))
        try:
            self._lock = FileLock(self._folder / "lock").acquire(timeout=3).lock
        except Timeout:
            raise InputError(f"another core is writing to {folder}; stop it, or give another --out") from None
        self.segment = max(self._segments(), default=0) + 1
        self.size_bytes = 0
        """Since the last checkpoint."""
        self._file: int | None = None

    def name_run(self, run: str) -> None:
        if self._about.get("run") != run:
            self._about["run"] = run
            write_text(self._folder / "run.json", json.dumps(self._about))

    def _segments(self) -> dict[int, Path]:
        return {int(path.stem): path for path in sorted(self._folder.glob("*.log"))}

    def append(self, record: Record) -> None:
        parts = [m.topic.encode() for m in record.messages] + [m.payload for m in record.messages]
        sizes = np.fromiter(map(len, parts), "<u4", len(parts)).tobytes()
        body = b"".join([_HEAD.pack(record.closed_s, record.now_s, len(record.messages)), sizes, *parts])
        unwritten = memoryview(_FRAME.pack(len(body), zlib.crc32(body)) + body)
        with self._writing():
            if self._file is None:
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
                self._file = os.open(self._folder / f"{self.segment:010}.log", flags, 0o666)
            while unwritten:
                unwritten = unwritten[os.write(self._file, unwritten) :]
        self.size_bytes += len(body)

    def sync(self) -> None:
        """Return once all that was appended is on disk."""
        if self._file is not None:
            with self._writing():
                os.fsync(self._file)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot write the journal in {self._folder.parent}: {error.strerror}; free some space, and start "
                "again with the same --out to resume"
            ) from None

    def records(self, first: int, stop: int) -> Iterator[Record]:
        """Of these segments. One that a kill cut short was never acknowledged, and ends its segment."""
        for path in (path for number, path in self._segments().items() if first <= number < stop):
            with path.open("rb") as file:
                while len(frame := file.read(_FRAME.size)) == _FRAME.size:
                    length, checksum = _FRAME.unpack(frame)
                    if length < _HEAD.size or zlib.crc32(body := file.read(length)) != checksum:
                        break
                    closed_s, now_s, count = _HEAD.unpack_from(body)
                    sizes = np.frombuffer(body, "<u4", 2 * count, _HEAD.size).astype(np.int64)
                    parts = Payloads(body[_HEAD.size + 8 * count :], sizes).split()
                    yield Record(closed_s, now_s, list(map(Message, map(bytes.decode, parts[:count]), parts[count:])))

    def save(self, head: dict[str, Any], arrays: Arrays) -> None:
        """Write a checkpoint. The segment before it stays, since it holds what has come for steps that are still open."""
        self.sync()
        self._close_segment()
        self.segment, self.size_bytes = self.segment + 1, 0
        text = json.dumps({**head, "segment": self.segment}).encode()
        write_arrays(self._folder / "checkpoint.safetensors", {**arrays, "head": np.frombuffer(text, np.uint8)})
        for path in list(self._segments().values())[:-1]:
            path.unlink()

    def load(self) -> tuple[dict[str, Any], Arrays] | None:
        path = self._folder / "checkpoint.safetensors"
        if not path.exists():
            return None
        try:
            arrays = {name: array.copy() for name, array in safetensors.numpy.load_file(path).items()}
            return json.loads(arrays.pop("head").tobytes()), arrays
        except (safetensors.SafetensorError, KeyError, ValueError):
            raise InputError(f"{path} is damaged, so the run cannot be resumed; give another --out") from None

    def _close_segment(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def close(self, discard: bool) -> None:
        self._close_segment()
        self._lock.release()
        if discard:
            shutil.rmtree(self._folder)
            if not any(self._folder.parent.iterdir()):
                self._folder.parent.rmdir()
