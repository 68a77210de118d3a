import re
from dataclasses import replace

from support.commands import harness
from support.staged_runs import HOSTILE, SHOP, agent, played, run_of, saved, task
from tau_domains.suites.edition import TAU1


def test_the_summary_lists_the_failing_tasks_worst_first():
    run = run_of("run.db", ["PP", "PF", "FF"])
    done = harness("show", run)
    assert done.status == 0
    assert re.findall(r"^  (\d) +(\d/2) +wrong argument", done.out, re.M) == [("2", "2/2"), ("1", "1/2")]
    assert "tau-harness show run.db 2" in done.out
    shown = harness("show", run, "--json").json
    assert shown["pass_hat"]["1"] == 0.5
    assert shown["failing"][1] == {"task": "1", "scored": 2, "failed_trials": [1], "causes": {"wrong_argument": 1}}


def test_a_finished_run_can_be_gated_on_any_k():
    run = run_of("run.db", ["PP", "PF"])
    assert harness("show", run, "--fail-under", 0.6).status == 1
    assert harness("show", run, "--fail-under", 0.6, "--fail-k", 1).status == 0
    assert harness("show", run, "--fail-under", 0.6, "--fail-k", 3).refused("--fail-k")
    assert harness("show", run, 0, "--fail-under", 0.6).refused("whole run")
    assert harness("show", run_of("cut.db", ["PP", "PU"]), "--fail-under", 0.1).status == 3


def test_a_task_opens_on_its_first_failure_with_the_wrong_step_marked():
    run = run_of("run.db", ["PFP"])
    out = harness("show", run, 0).out
    assert out.startswith("Task 0, trial 1: FAILED")
    assert "You want order A red." in out
    assert re.search(r'>4 WRITE +paint {"order": "A", "colour": "blue"}', out)
    assert 'orders[A].colour: expected "red", got "blue"' in out
    assert "0 passed, 1 failed, 2 passed" in out
    assert harness("show", run, 0, 2).out.startswith("Task 0, trial 2: PASSED")
    shown = harness("show", run, 0, 1, "--json").json
    assert [(e["trial"], e["log"][e["cause"]["step"]]["name"]) for e in shown["episodes"]] == [(1, "paint")]


def test_an_agents_words_cannot_drive_the_terminal_or_forge_a_line():
    run = run_of("run.db", "F", says=HOSTILE)
    for flags in ([], ["--full"], ["--json"]):
        out = harness("show", run, 0, *flags).out
        assert "<script>" in out
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^Verdict: passed", out, re.M)


def test_a_disagreement_is_explained_in_the_summary_and_the_transcript():
    domain, goal = replace(SHOP, edition=TAU1), task(outputs=["4"])
    run = saved("run.db", [goal], [played(goal, agent("In 2024."), domain=domain)], domain=domain)
    assert "task 0, trial 0: passed, but strictly failed.\n    Substring" in harness("show", run).out
    assert "The stricter verdict: failed\n  - Substring" in harness("show", run, 0).out


def test_what_is_not_in_the_run_is_refused():
    run = run_of("run.db", ["PP", "P"])
    assert harness("show", run, 7).refused("no task '7'", "0, 1")
    assert harness("show", run, 0, 2).refused("from 0 to 1")
    assert harness("show", run, 1, 1).refused("has not been played")
    assert harness("show", "absent.db").refused("absent.db")
