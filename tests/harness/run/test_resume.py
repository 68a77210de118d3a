"""Nothing that finished is lost, whatever stops the harness."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.commands import HARNESS, KILLS, episodes, harness, only_in_ci, verdicts
from tau_domains.errors import InputError
from tau_domains.suites.builtin import GeneratedSource
from tau_harness import evaluate
from tau_harness.results.runfile import FORMAT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@contextmanager
def started(*flags, **options):
    command = [*HARNESS, *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def saved(path):
    try:
        return episodes(path)
    except InputError:
        return []


def wait_for(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.02)


@only_in_ci
def test_kills_at_random_moments_change_no_verdict():
    flags, chance, run = ("--limit", 40, "-k", 4, "--seed", 1), random.Random(0), Path("run.db")
    harness(*flags, "--out", "calm.db")
    kills, before = 0, []
    while kills < KILLS:
        with started(*(("--resume", run) if run.exists() else (*flags, "--out", run))) as process:
            if chance.random() < 0.6:  # among the episodes, and otherwise anywhere from start-up on
                wait_for(lambda earlier=before: len(saved(run)) > len(earlier), process)
            time.sleep(chance.uniform(0, 0.6))
            kills += process.poll() is None
        if run.exists():
            FORMAT.connect(run).close()
        now = saved(run)
        assert all(episode in now for episode in before)
        before = now
        if len(now) == 160:
            assert verdicts(run) == verdicts("calm.db")
            for leftover in Path().glob("run.db*"):
                leftover.unlink()
            before = []
    assert harness(*(("--resume", run) if run.exists() else (*flags, "--out", run))).status == 0
    assert verdicts(run) == verdicts("calm.db")


@only_in_ci
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_others_out_and_then_says_how_to_go_on(stop):
    heeds_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with started("-k", 500, "--out", "my run.db", preexec_fn=heeds_ctrl_c) as process:
        wait_for(lambda: saved("my run.db"), process)
        Path("latest.db").symlink_to("my run.db")
        assert all(harness("--resume", name).refused("Another process") for name in ("my run.db", "latest.db"))
        process.send_signal(stop)
        assert process.wait(30) == 130
        assert process.stderr.read().strip().endswith("tau-harness --resume 'my run.db'")
    assert {episode.outcome for episode in episodes("my run.db")} <= {"passed", "failed"}


def test_a_run_stopped_before_its_suite_was_loaded_resumes_from_its_settings(monkeypatch):
    def interrupt(_source):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(GeneratedSource, "domain", interrupt)
        assert harness("--agent", "oracle", "--limit", 2, "-k", 2, "--out", "run.db").status == 130
    assert harness("--resume", "run.db", "--json").json["passed"] == 4


def test_resuming_a_complete_run_prints_its_summary_and_raising_k_adds_only_trials(monkeypatch):
    first = harness("--limit", 3, "--out", "run.db", "--json").json
    kept = episodes("run.db")
    assert harness("--resume", "run.db", "--json").json == first
    for regenerating in ("domain", "tasks"):
        monkeypatch.setattr(GeneratedSource, regenerating, None)
    assert harness("--resume", "run.db", "-k", 3, "--concurrency", 2, "--json").json["scored"] == 9
    assert [episode for episode in episodes("run.db") if episode.trial == 0] == kept


@pytest.mark.parametrize(
    "flags", ["--agent baseline", "--seed 1", "--server airline", "--no-policy", "-k 1", "--out b"]
)
def test_a_changed_setting_is_refused_by_name_and_the_run_is_kept(flags):
    run = evaluate(agent="null", limit=1, k=2).run
    assert harness("--resume", run, *flags.split()).refused(flags.split()[0])
    assert harness("--resume", run, "--agent", "null", "--server", "retail").status == 0


@only_in_ci
def test_a_full_disk_is_a_clear_error_and_loses_nothing():
    def small_disk():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    flags = ("--agent", "oracle", "-k", 3, "--out", "run.db")
    with started(*flags, preexec_fn=small_disk, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}) as process:
        [line] = process.stderr.read().splitlines()
        assert process.wait() == 3
    assert "Free some space" in line
    assert line.endswith("--resume run.db")
    assert 0 < len(episodes("run.db")) < 360
    assert harness("--resume", "run.db", "--json").json["passed"] == 360
