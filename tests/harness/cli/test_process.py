"""What the command does with its standard output and with signals."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support.commands import HARNESS, KILLS, only_in_ci
from tau_harness import InputError, evaluate, open_run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals and /dev/full")


@only_in_ci
@pytest.mark.parametrize("command", ["show run.db --json", "export run.db --format jsonl", "--help"])
def test_a_closed_pipe_is_no_error_to_report(command):
    evaluate(agent="null", limit=1, out="run.db")
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run([*HARNESS, *command.split()], stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert (done.returncode, done.stderr) == (141, b"")


@only_in_ci
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_other_trouble_with_standard_output_gets_one_line(redirection):
    evaluate(agent="null", limit=1, out="run.db")
    done = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *HARNESS, "show", "run.db"], stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n"), b"tandard output" in done.stderr) == (2, 1, True)


@only_in_ci
@pytest.mark.parametrize("gap", [0, 0.01, 0.003, 0.03, 0.1][: max(KILLS // 10, 2)])
def test_a_repeated_ctrl_c_is_one_orderly_stop(gap):
    def has_begun():
        try:
            return open_run("run.db").summary.scored
        except InputError:
            return False

    heeds_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    command = [*HARNESS, "-k", "100", "--limit", "50", "--out", "run.db"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heeds_ctrl_c) as process:
        while not has_begun():
            time.sleep(0.2)
        for _ in range(3):
            process.send_signal(signal.SIGINT)
            time.sleep(gap)
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()
