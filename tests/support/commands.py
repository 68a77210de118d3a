"""What tests share: running the commands, and reading what they leave."""

import io
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from tau_domains.catalog import find_source
from tau_harness.cli import main
from tau_harness.results.runfile import read_run

ROOT = Path(__file__).resolve().parents[2]
HARNESS = [sys.executable, "-m", "tau_harness"]
SERVER = [sys.executable, "-m", "tau_server"]
OFFLINE = [ROOT / "tests/support/offline.sh", "env", f"PYTHONPATH={ROOT / 'tests'}"]
TOKEN = "a-token-for-tests"
EVERYTHING = bool(os.environ.get("TAU_TEST_EVERYTHING"))
KILLS = 50 if EVERYTHING else 4
SEEDS = range(20 if EVERYTHING else 1)
only_in_ci = pytest.mark.skipif(not EVERYTHING, reason="takes over a second: set TAU_TEST_EVERYTHING")


def require(condition, reason):
    """Skip a test that this machine cannot run. In CI nothing may be skipped."""
    if not condition:
        (pytest.fail if EVERYTHING else pytest.skip)(reason)


def posix_only(reason):
    """Mark a test that cannot run on Windows."""
    return pytest.mark.skipif(sys.platform == "win32", reason=reason)


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *words):
        """Whether it ended with exit 2 and one line that holds these words."""
        return self.status == 2 and not self.out and self.err.count("\n") == 1 and all(w in self.err for w in words)


def harness(*arguments):
    """Run `tau-harness` in this process, which saves its start-up."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n", write_through=True) for _ in range(2))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if sys.platform == "win32" and (refusal := re.search(r".*[Uu]se WSL.*", err.buffer.getvalue().decode())):
        pytest.skip(refusal[0])
    return Done(stopped.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def episodes(path):
    with read_run(Path(path)) as run:
        return list(run.episodes())


@cache
def builtin(name="retail"):
    """The domain of seed 0, and its tasks."""
    domain = find_source(name).domain()
    return domain, find_source(name).tasks(domain)


@contextmanager
def http_server(*arguments, port=0):
    """`tau-server --http` in another process. Yields the process and its base URL."""
    command = [*SERVER, *map(str, arguments), "--http", "--port", str(port)]
    environment = {**os.environ, "TAU_SERVER_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = next((found[1] for line in process.stderr if (found := re.search(r" at (\S+)/mcp", line))), None)
            assert url, "the server did not start"
            yield process, url
        finally:
            process.kill()


def solving(task):
    """The replies of a model that solves a builtin task when its user speaks twice."""
    return [*([(action.name, action.arguments)] for action in task.actions), " ".join(["Done.", *task.outputs])]


def verdicts(path):
    return {(episode.task, episode.trial): episode.verdict for episode in episodes(path)}
