"""The core as a child process of `run`, seen from the parent."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from thinsense.base.children import child
from thinsense.base.errors import InputError
from thinsense.processes import core_process
from thinsense.processes.core_process import CoreSettings, Ready


class CoreChild:
    """Talks to a core over its standard input and output, one line of JSON each way."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process

    def configure(self, settings: CoreSettings) -> None:
        """Send the core its settings. It then loads its models and connects."""
        assert self._process.stdin
        self._process.stdin.write(settings.model_dump_json().encode() + b"\n")
        self._process.stdin.flush()

    def wait_until_ready(self) -> Ready:
        """Return once the core is listening, or raise the error that stopped it."""
        return Ready.model_validate(self._answer())

    def check(self) -> None:
        """Raise the error that stopped the core, if one has."""
        if self._process.poll():
            self._answer()

    def wait_until_done(self) -> None:
        """Return once the core has ended."""
        self._process.wait()

    def _answer(self) -> object:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise InputError(f"the core stopped with status {self._process.wait()}")
        answer = json.loads(line)
        if "error" in answer:
            raise InputError(answer["error"])
        return answer


@contextmanager
def core_child() -> Iterator[CoreChild]:
    """Start a core that waits for its settings, and end it with the block."""
    with child(core_process.__name__) as process:
        yield CoreChild(process)
