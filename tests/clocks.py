"""The `thinsense` command, on a wall clock that the test sets."""

import sys
from datetime import datetime

_PROGRAM = """
import pathlib, time
time.time = lambda: float(pathlib.Path({path!r}).read_text())
from thinsense.cli.main import main
main()
"""


class Clock:
    """Stands still at the time that it was last set to. `thinsense` is a command that reads it."""

    def __init__(self, path, now):
        self._path = path
        self.thinsense = [sys.executable, "-c", _PROGRAM.format(path=str(path))]
        self.set(now)

    def set(self, now):
        partial = self._path.with_suffix(".partial")
        partial.write_text(str(datetime.fromisoformat(now).timestamp()))
        partial.replace(self._path)
