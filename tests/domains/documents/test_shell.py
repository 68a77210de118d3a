"""The shell answers as bash does, and reaches nothing outside its folder in memory."""

import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.banking import load
from support.commands import EVERYTHING, only_in_ci, require
from support.documents import ask, library
from tau_domains.documents import shell, workers

COMMANDS = Path(__file__).with_name("shell_commands.txt").read_text(encoding="utf-8").splitlines()
MARK = "only-on-the-host"


@pytest.fixture(scope="module")
def domain():
    return library("terminal_use")


@pytest.fixture(scope="module")
def writable():
    return library("terminal_use_write")


def run(domain, command, db=None):
    result = ask(domain, "shell", db, command=command)
    assert result.status == "ok"
    return result.text


def test_usual_commands_give_bashs_answers_apart_from_the_order_of_files(checkout, tmp_path):
    require(sys.platform == "linux" and shutil.which("bash"), "needs bash and the GNU tools")
    banking, _ = load(checkout, "terminal_use")
    for name, text in shell.folder_of(banking.search.documents).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert len(COMMANDS) >= 50
    for command in COMMANDS[:: 1 if EVERYTHING else 2]:
        variables = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
        real = subprocess.run(["bash", "-c", command], env=variables, input="", capture_output=True, encoding="utf-8")
        failure = f"Error (exit code {real.returncode}): {real.stderr}" if real.stderr else "No matches found."
        expected, found = failure if real.returncode else real.stdout, run(banking, command)
        if " ." in command:  # it walks the folder, in the file system's order
            expected, found = sorted(expected.split("\n")), sorted(found.split("\n"))
        assert found == expected, command


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("true", "(no output)"),
        ("echo out; echo err >&2", "out\n"),
        ("grep zebra fees.md", "No matches found."),
        ("echo out; echo err >&2; exit 3", "Error (exit code 3): err\n"),
        ("echo out; false", "Command failed with exit code 1"),
        ("ls -l pets.md", "-rw-r--r-- 1 kb_user  kb_group  65 Jan  1 00:00 pets.md\n"),
        ("ls none", "Error (exit code 2): ls: cannot access 'none': No such file or directory\n"),
        ("echo \ud800", "?\n"),
        ("cat ../x", "Error (exit code 1): Error: Command blocked - contains '..' which could escape the sandbox"),
    ],
    ids=range(9),
)
def test_results_are_in_upstreams_words(domain, command, result):
    assert run(domain, command) == result


def test_no_path_link_or_substitution_reaches_a_file_of_the_host(domain, writable, tmp_path):
    (file := tmp_path / "answers.txt").write_text(MARK)
    up = "/".join([".."] * 8)
    commands = [
        f'cat "{file}"',
        f'cat "{up}{file}"',
        f'cd "{tmp_path}" && cat answers.txt',
        f'cat < "{file}"',
        f'echo "$(< {file})"',
        f'echo "`cat {file}`"',
        f"cat <(cat '{file}')",
        f'p="{tmp_path}"; cat $p/*',
        f'ln -s "{file}" link; cat link',
        f'ln "{file}" hard; cat hard',
        f'cp "{file}" copy; cat copy',
        f'source "{file}"',
        f"awk 'BEGIN {{ getline line < \"{file}\"; print line }}'",
        f"sed 'r {file}' fees.md",
        f'grep -r on-the "{tmp_path}"',
        f'find "{tmp_path}" -type f -exec cat {{}} +',
    ]
    for command in commands:
        assert shell.blocked(command) is None, command
        for tried in (domain, writable):
            assert MARK not in run(tried, command), command


def test_no_command_changes_a_file_or_runs_a_program_of_the_host(writable, tmp_path):
    (program := tmp_path / "program").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    for command in (
        f'"{program}"',
        f'PATH="{tmp_path}" program',
        f'exec "{program}"',
        f"awk 'BEGIN {{ system(\"{program}\") }}'",
        f'mkdir -p "{tmp_path}"; echo x > "{tmp_path}/made"',
        f'rm -f "{program}"',
    ):
        run(writable, command)
    assert [path.name for path in tmp_path.iterdir()] == ["program"]


def test_no_variable_of_the_host_is_seen(monkeypatch):
    monkeypatch.setenv("A_TEST_VARIABLE", MARK)
    fresh = library("terminal_use")
    for command in ("env", "set", "printenv A_TEST_VARIABLE", "echo $A_TEST_VARIABLE", "export -p",
                    "awk 'BEGIN { print ENVIRON[\"A_TEST_VARIABLE\"] }'", "jq -n env"):  # fmt: skip
        assert MARK not in run(fresh, command), command


def test_no_connection_is_made(domain):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        for command in (f"curl http://127.0.0.1:{port}", f"wget -O- http://127.0.0.1:{port}",
                        f'echo x > "/dev/tcp/127.0.0.1/{port}"'):  # fmt: skip
            assert run(domain, command).startswith("Error"), command
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_read_only_folder_stays_as_it_is_and_nothing_else_lasts(domain):
    db, before = domain.open(), run(domain, "cat *")
    for command in ("rm fees.md", "echo x > fees.md", "sed -i s/a/b/ fees.md", "mv fees.md x", "touch new"):
        assert run(domain, command, db).startswith("Error"), command
    run(domain, 'x=1; cat() { :; }; cd "/tmp"', db)
    assert run(domain, "echo [$x]; cat *", db) == f"[]\n{before}"


def test_a_writable_folder_keeps_a_sessions_files_from_other_sessions(writable):
    db = writable.open()
    run(writable, "mkdir notes empty; echo one > notes/a; rm fees.md; echo two >> pets.md", db)
    assert run(writable, "cat notes/a; tail -c 4 pets.md", db) == "one\ntwo\n"
    assert run(writable, "test -e fees.md || rmdir empty", db) == "(no output)"
    assert run(writable, "ls") == "INDEX.md\ncards_lost.md\nfees.md\nhours.md\npets.md\nsavings.md\n"
    assert not db.changes()


@pytest.mark.parametrize(
    "command",
    [
        "echo x > tmp; echo x > dev",
        "rm fees.md; mkdir fees.md; echo x > fees.md/a",
        "rm -rf *",
        "chmod 000 *; ln -s fees.md link; mkfifo pipe",
        "printf '\\377\\0' > bytes; touch 'a b' é $'a\\nb'",
        'cd "/"; rm -rf "/home"',
        "d=a; for i in $(seq 200); do d=$d/a; mkdir -p $d; done",
    ],
)
def test_whatever_is_done_to_a_writable_folder_the_next_command_runs(writable, command):
    run(writable, command, db := writable.open())
    assert run(writable, "echo fine", db) == "fine\n"


def test_files_variables_and_output_have_limits(domain, writable):
    big = "x=a; for i in $(seq 21); do x=$x$x; done"
    db = writable.open()
    assert "No space left" in run(writable, f"{big}; for f in a b c d e; do echo $x > $f; done", db)
    assert run(writable, "ls | wc -l", db) == "6\n"
    assert "memory" in run(domain, "x=a; while true; do x=$x$x; done")
    output = run(domain, f"{big}; echo $x")
    assert output.endswith("[Output cut at 1 MB]")
    assert len(output) < 1_100_000
    assert "limit" in run(domain, "f() { f; }; f")


def test_a_command_that_fills_its_process_ends_only_that_process(monkeypatch):
    require(sys.platform == "linux", "only Linux limits a process's memory")
    monkeypatch.setattr(workers, "MEMORY", 40 * 2**20)
    small = library("terminal_use")
    filling = """awk 'BEGIN { s = "a"; for (i = 0; i < 23; i++) s = s s; for (i = 0; i < 9; i++) a[i] = s i }'"""
    assert run(small, filling) == "Error (exit code 137): Command ran out of memory"
    assert run(small, "echo fine") == "fine\n"


@only_in_ci
def test_endless_commands_time_out_and_stall_no_other_session(domain, monkeypatch):
    monkeypatch.setattr(shell, "SECONDS", 5)
    with ThreadPoolExecutor(6) as pool:
        endless = [pool.submit(run, domain, "while true; do sleep 1; done") for _ in range(6)]
        time.sleep(0.1)
        assert run(domain, "echo served") == "served\n"
        assert not any(future.done() for future in endless)
    assert {future.result() for future in endless} == {"Error (exit code 124): Command timed out after 5 seconds"}
    assert run(domain, "while true; do :; done").startswith("Error")


def test_a_broken_install_crashes_the_call_and_is_not_the_agents_fault(monkeypatch, tmp_path):
    (tmp_path / "bashkit.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    assert ask(library("terminal_use"), "shell", command="ls").status == "crashed"
