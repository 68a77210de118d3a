"""The folder for tau2's leaderboard. Four small tasks stand in for each of Sierra's domains."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.commands import harness
from support.staged_runs import run_of
from tau_domains.suites import download
from tau_domains.suites.tau3 import Tau3Source

AS_UPSTREAM = {"wording": "upstream", "agent": "a/model", "user": "a/user", "params": {"agent": {}, "user": {}}}


@pytest.fixture(autouse=True)
def _checkout(_apart, monkeypatch):
    monkeypatch.setattr(download, "checksums", lambda _suite: {})
    monkeypatch.setattr(Tau3Source, "texts", lambda _self: {})
    monkeypatch.setattr(Tau3Source, "domain", lambda self: self.restored("Be kind.", {"users": {"u": {}}}))
    for name in ("retail", "airline"):
        (folder := Path("data/tau2/domains", name)).mkdir(parents=True)
        criteria = [{"communicate_info": outputs} for outputs in ([], [], [], ["42"])]
        tasks = [
            {"id": n, "user_scenario": {"instructions": "Hi"}, "evaluation_criteria": c} for n, c in enumerate(criteria)
        ]
        (folder / "tasks.json").write_text(json.dumps(tasks))


def run(name="retail", *flags, **identity):
    """A run of `null`, which passes three tasks of the four, under another identity."""
    path = harness("--server", name, "--suite", "tau3", "--data", ".", "--agent", "null", "--json", *flags).json["run"]
    change(path, "UPDATE about SET value = json_patch(value, ?) WHERE key = 'identity'", json.dumps(identity))
    return path


def change(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement, values)


def submit(*runs):
    return harness("export", *runs, "--format", "submission", "--out", "entry")


def written():
    return json.loads(Path("entry/submission.json").read_text())


def test_a_submission_has_each_domains_figures_and_trajectories():
    runs = run("retail", "-k", 4, **AS_UPSTREAM), run("airline", "-k", 2, **AS_UPSTREAM)
    done = submit(*runs)
    assert (done.status, "FILL IN" in done.err, done.err.count("prefers 4")) == (0, True, 1)
    entry = written()
    assert (entry["model_name"], entry["submission_type"]) == ("a/model", "custom")
    assert entry["results"]["airline"] == {"pass_1": 75, "pass_2": 75, "pass_3": None, "pass_4": None, "cost": None}
    assert entry["results"]["retail"]["pass_4"] == 75
    assert entry["methodology"]["verification"]["modified_prompts"] is False
    for path, name in zip(runs, entry["trajectory_files"].values(), strict=True):
        assert Path("entry/trajectories", name).read_text() == harness("export", path, "--format", "tau3").out
    assert submit(*runs).refused("entry exists")


@pytest.mark.parametrize(
    ("identity", "words"),
    [
        ({"wording": "ours"}, "tau-harness's own"),
        ({"wording": None}, "tau-harness's own"),
        ({"agent_strategy": "react"}, "react method"),
        ({"agent_strategy": "few-shot"}, "few-shot method"),
        ({"user_strategy": "verify"}, "verify method"),
        ({"personas": ["terse"]}, "personas: terse"),
        ({"no_policy": True}, "not given the policy"),
        ({"agent": "claude-code", "params": {"user": {}}}, "The agent is claude-code"),
        ({"user": "human", "params": {"agent": {}}}, "The user is human"),
    ],
)
def test_each_change_to_what_a_model_read_is_declared(identity, words):
    assert submit(run(**AS_UPSTREAM | identity)).status == 0
    method = written()["methodology"]
    assert method["verification"]["modified_prompts"] is True
    assert words in method["notes"] and words in method["verification"]["details"]


def test_a_calibration_run_says_that_it_is_one():
    assert "Do not submit" in submit(run()).err
    assert "only tests the set-up" in written()["methodology"]["notes"]


def test_a_run_that_is_not_the_whole_benchmark_is_refused_and_leaves_no_folder():
    cut = run()
    change(cut, "DELETE FROM episodes WHERE task = '3'")
    assert submit(cut).refused("incomplete: 3 of 4", "--resume")
    assert submit(run("retail", "--limit", 3)).refused("lacks task 3")
    assert submit(run("retail", "--stop-on-fail")).refused("--stop-on-fail")
    assert submit(run_of("own.db", "P")).refused("--suite tau3")
    assert submit(harness("replay", run(), "--json").json["run"]).refused("a replay")
    Path("easy.json").write_text(json.dumps([{"id": n, "instruction": "Hi"} for n in range(4)]))
    assert submit(run("retail", "--task-file", "easy.json")).refused("other tasks")
    assert not Path("entry").exists()


def test_a_run_on_a_fork_is_refused(monkeypatch):
    path = run()
    monkeypatch.setattr(download, "checksums", lambda _suite: {"data/tau2/domains/retail/tasks.json": "0"})
    assert submit(path).refused("have been changed")


def test_runs_must_be_of_different_domains_and_the_same_models():
    first = run(**AS_UPSTREAM)
    assert submit(first, first).refused("both of retail")
    assert submit(first, run("airline", **AS_UPSTREAM | {"user": "b/user"})).refused("user is a/user", "b/user")
    hotter = {"params": {"agent": {"temperature": 1}, "user": {}}}
    assert submit(first, run("airline", **AS_UPSTREAM | hotter)).refused("temperature")
    assert harness("export", first, first, "--format", "csv").refused("takes one run")
    assert harness("export", "--format", "csv").refused("No run")
