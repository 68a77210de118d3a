"""Run what an agent wrote in other processes, where it cannot hold the server's GIL, fill its memory or crash it."""

import json
import os
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

MEMORY = 512 * 2**20
"""The bytes that one process may allocate."""
_SLOTS = 4
_SLOW = 0.5  # seconds after which a request gives up its slot


class Workers:
    """A few processes that all sessions share.

    Quick requests take turns, so that a burst of them starts few processes. A slow request keeps its process but gives
    up its turn, so that endless loops stall nobody.
    """

    def __init__(self, library: str, contents: list[str], files: dict[str, str]) -> None:
        self._start = {"library": library, "memory": MEMORY, "contents": contents, "files": files}
        self._turns = threading.Semaphore(_SLOTS)
        self._idle: list[subprocess.Popen[bytes]] = []
        weakref.finalize(self, _stop_all, self._idle)

    def ask(self, action: str, seconds: float, **arguments: Any) -> dict[str, Any]:
        """Call a method of `worker.Worker`. If it passes a limit, the answer's `limit` names which."""
        self._turns.acquire()
        once = threading.Lock()

        def give_up_turn() -> None:
            if once.acquire(blocking=False):
                self._turns.release()

        timer = threading.Timer(_SLOW, give_up_turn)
        timer.daemon = True
        try:
            process = self._take()
            timer.start()
            started = time.monotonic()
            answer = _exchange(process, {"action": action, "seconds": seconds, **arguments})
            elapsed = time.monotonic() - started
            # A slow request may have left its process large.
            if answer is not None and elapsed < 4 * _SLOW and len(self._idle) < _SLOTS:
                self._idle.append(process)
            else:
                _stop(process)
        finally:
            timer.cancel()
            give_up_turn()
        if answer is None:
            return {"limit": "time" if elapsed >= seconds else "memory"}
        if "bug" in answer:
            raise RuntimeError(answer["bug"])
        return answer

    def _take(self) -> subprocess.Popen[bytes]:
        with suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                _stop(process)
            return process
        # The process gets none of the server's variables, so no key. Python needs these two on some systems.
        kept = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**kept, "MALLOC_ARENA_MAX": "1", "TOKIO_WORKER_THREADS": "1"},
            start_new_session=True,  # or Ctrl-C would end it, which would read as the agent's fault
        )
        if _exchange(process, {**self._start, "path": sys.path}) is None:
            _stop(process)
            raise RuntimeError(f"the process for {self._start['library']} did not start")
        return process


def _exchange(process: subprocess.Popen[bytes], request: dict[str, Any]) -> dict[str, Any] | None:
    """Send a request and return the answer, or None if the process ends first."""
    assert process.stdin and process.stdout
    try:
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        answer: dict[str, Any] = json.loads(process.stdout.readline())
    except (OSError, ValueError):
        return None
    return answer


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _stop_all(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        _stop(process)
