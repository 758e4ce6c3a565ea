"""Child processes that end with their parent, however it ends."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A step's arrays are small and short-lived. More threads would only spin, and glibc should keep
# the memory between steps, not hand it back and fault it in again. Each saves about a tenth.
_TUNING = {
    "OMP_NUM_THREADS": "1",
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
}


@contextmanager
def child(module: str, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module as a child process, for as long as the block runs.

    The module must end when its standard input closes, so that it ends if this process is killed.
    It has its own session: Ctrl-C reaches only this process, which then ends the run in order.
    """
    command = [sys.executable, "-P", "-m", module, *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, start_new_session=True, env=_TUNING | dict(os.environ)
    ) as process:
        try:
            yield process
        finally:
            process.kill()
