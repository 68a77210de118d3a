"""No process of a client outlives its episode or the harness."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.clients import CALCULATE, play, seen, stand_in
from support.commands import HARNESS, only_in_ci

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow a daemon")


def alive():
    states = []
    for pid in seen()["pids"]:
        try:
            states.append(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0])
        except OSError:
            continue
    return sum(state != "Z" for state in states)


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_a_client_that_exits_takes_its_descendants_along():
    assert play(stand_in("cmd", ["breed"], CALCULATE)).ending == "agent_left"
    assert not alive()


@only_in_ci
def test_a_timeout_leaves_no_process():
    assert play(stand_in("acp", ["breed"], CALCULATE, ["hang"]), "--episode-timeout", 2).ending == "time_limit"
    assert not alive()


@only_in_ci
def test_a_python_agent_that_hangs_does_not_keep_the_harness_from_exiting():
    Path("stuck.py").write_text("import time\ndef agent(url, instructions):\n    time.sleep(600)")
    command = [*HARNESS, "--limit", "1", "--agent", "py:stuck:agent", "--episode-timeout", "0.1"]
    assert subprocess.run(command, timeout=60).returncode == 3


@only_in_ci
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (9, -9)])  # Windows has no name for 9
def test_stopping_the_harness_leaves_no_process(number, status, tmp_path):
    command = [*HARNESS, "--limit", "1", "--agent", stand_in("cmd", ["breed"], ["hang"])]
    with subprocess.Popen(command, start_new_session=True, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        try:
            assert soon(lambda: Path("seen.json").exists() and "pids" in seen()) and alive() == 4
        finally:
            os.killpg(process.pid, number)  # to its whole group, as a terminal or a job runner does
    assert process.returncode == status
    assert soon(lambda: not alive())
