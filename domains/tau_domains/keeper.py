"""Runs a command, and ends it with all its descendants once it exits or the harness closes a pipe.

Usage: keeper.py LIFELINE COMMAND... The lifeline is a pipe that the harness holds open. It closes however the harness
ends, SIGKILL included, which is why this is a process of its own. It imports only the standard library, to start fast.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

SECONDS_TO_STOP = 2
_PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: int, command: list[str]) -> int:
    if sys.platform == "linux":  # descendants that leave the process group become our children when orphaned
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        print(f"Cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127

    def signal_group(number: int) -> None:
        with suppress(OSError):
            os.killpg(child.pid, number)

    def stop_when_pipe_closes() -> None:
        os.read(lifeline, 1)
        signal_group(signal.SIGTERM)
        threading.Event().wait(SECONDS_TO_STOP)
        signal_group(signal.SIGKILL)

    threading.Thread(target=stop_when_pipe_closes, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: signal_group(signal.SIGKILL))
    status = child.wait()
    signal_group(signal.SIGKILL)
    while orphans := _children():
        for pid in orphans:
            with suppress(PermissionError):
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return status if status >= 0 else 128 - status


def _children() -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(process.name))
    return found


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
