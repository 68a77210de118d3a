"""A settings file, and the sweeps that it makes."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.commands import HARNESS, episodes, harness, only_in_ci, verdicts
from support.scripted_model import Status, in_turn
from tau_harness import InputError, evaluate, open_run

THREE_LINES = 'server = ["retail", "airline"]\nagent = ["oracle", "null"]\nlimit = 2\n'
PRICED = "agent_params = {input_cost_per_token = 0.01, output_cost_per_token = 0}\n"


def config(text, name="sweep.toml", encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return "--config", name


@only_in_ci
def test_lists_make_a_sweep_that_ends_with_one_table_and_is_never_taken_for_a_new_one():
    result = harness(*config(THREE_LINES), "--json").json
    scores = [(run["domain"], run["agent"], run["passed"]) for run in result["runs"]]
    assert scores == [("retail", "oracle", 2), ("retail", "null", 0), ("airline", "oracle", 2), ("airline", "null", 0)]
    again = harness(*config(THREE_LINES), "--server", "airline", "--fail-under", 0.5)
    assert (again.status, again.out.count("airline (builtin)"), "runs/sweep-002" in again.out) == (1, 2, True)
    assert harness("compare", "runs/sweep-002", "--json").json["gaps"][0]["difference"] == -1
    assert harness(*config(THREE_LINES), "--server", "airline", "--json").json["folder"] == "runs/sweep-003"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_paths_are_relative_to_the_file_however_it_was_saved(encoding, newline):
    harness("new", "ci/desk")
    Path("ci/mine.py").write_text("def one(episode):\n    return 1")
    lines = [
        'server = "desk"',
        'agent = "oracle"',
        'metric = ["mine.py:one"]',
        'out = "a.db"',
        "trials = 3",
        "json = true",
    ]
    summary = harness(*config(newline.join(lines), "ci/run.toml", encoding), "-k", 2).json
    assert (summary["domain"], summary["k"], summary["metrics"]) == ("desk", 2, {"one": 1})
    assert Path("ci/a.db").exists()


@pytest.mark.parametrize("heading", ["", "variants."])
def test_tables_name_variants(heading):
    harness("new", "desk")
    text = (
        f'server = "desk"\n[{heading}best]\nagent = "oracle"\nk = [1, 2]\n[{heading}worst]\nagent = "null"\nlimit = 1'
    )
    result = harness(*config(text), "--json").json
    assert result["labels"] == ["best k 1", "best k 2", "worst"]
    assert [(run["episodes"], run["passed"]) for run in result["runs"]] == [(4, 4), (8, 8), (1, 0)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('k = 2\nagnet = "null"', ["line 2", "Did you mean 'agent'"]),
        ("max-cost = 5", ["line 1", "Did you mean 'max_cost'"]),
        ("[a]\nk = 1\n[b]\n\nsead = 1", ["line 5", "'seed'"]),
        ("agent_parms = {top_p = 1}", ["line 1", "'agent_params'"]),
        ("\nk = [1, 0]", ["line 2", "k is 0"]),
        ("agent = []", ["line 1", "empty"]),
        ("agent = oracle", ["not TOML", "line 1"]),
        ('fail_under = "most"', ["line 1", "number"]),
        ("[a]\njson = true", ["line 2", "above the first table"]),
        ('api_key = "sk-0123456789"', ["line 1", "agent_key_var"]),
        ('agent_params = {api_key = "sk-0123456789"}', ["line 1", "environment variable"]),
        (f"seed = {list(range(201))}", ["more than 200"]),
        ('limit = 1\nagent = "null"\nserver = ["retail", "retial"]', ["retial: ", "Did you mean 'retail'"]),
        ('limit = 1\nagent = ["null", "openai/a"]\nagent_strategy = "act"', ["null: ", "--agent PROVIDER/MODEL"]),
    ],
)
def test_a_bad_file_is_refused_before_any_run_starts(text, words):
    done = harness(*config(text))
    assert done.refused(*words), done.err
    assert "sk-0123" not in done.err
    assert not list(Path().glob("runs/*"))


def test_a_folder_is_completed_only_with_the_settings_that_it_was_made_with():
    text = 'agent = ["oracle", "null"]\nlimit = 1\nout = "kept"\nkind = ["address"]\n'
    harness(*config(text + "max_steps = 1"))
    assert harness(*config(text)).refused("other settings")
    assert harness(*config(text + "max_steps = 1\nk = 2"), "--json").json["runs"][0]["scored"] == 2


def test_every_model_is_checked_before_any_episode(provider):
    server = provider(lambda request: "OK" if request.model == "a" else Status(404, "no such model"))
    text = f'limit = 1\nagent = ["openai/a", "openai/b"]\nagent_base_url = "{server.url}"'
    assert harness(*config(text)).refused("openai/b: ", "no such model")
    assert (server.asked("a"), list(Path().glob("runs/*"))) == ([], [])


def test_the_runs_share_one_limit_on_cost(provider):
    server = provider(in_turn("Sorry, I cannot do that."))
    harness("new", "desk")
    text = f'server = "desk"\nagent = ["openai/a", "openai/b"]\nagent_base_url = "{server.url}"\n{PRICED}'
    first = harness(*config(text), "--max-cost", 0.5, "--json")
    assert (first.status, first.json["runs"][1]["scored"], server.asked("b")) == (3, 0, [])
    second = harness(*config(text), "--max-cost", 50, "--json")
    assert (second.status, second.json["folder"]) == (0, first.json["folder"])


@only_in_ci
@pytest.mark.skipif(sys.platform == "win32", reason="kills a process")
def test_the_same_command_completes_a_sweep_after_a_kill():
    def scored():
        try:
            return open_run("runs/sweep-001/2-retail-null.db").summary.scored
        except InputError:
            return 0

    flags = (*config(THREE_LINES), "-k", "40")
    with subprocess.Popen([*HARNESS, *flags], stdout=subprocess.DEVNULL) as process:
        while not scored():
            time.sleep(0.05)
        process.kill()
    before = episodes("runs/sweep-001/1-retail-oracle.db")
    result = harness(*flags, "--json").json
    assert [(run["scored"], run["passed"]) for run in result["runs"]] == [(80, 80), (80, 0)] * 2
    assert episodes("runs/sweep-001/1-retail-oracle.db") == before


@only_in_ci
def test_tasks_are_chosen_by_kind_and_by_failure():
    earlier = evaluate(server="airline", seed=3, limit=12)
    failed = [task for (task, _), verdict in verdicts(earlier.run).items() if verdict.outcome == "failed"]
    again = harness("--failed-in", earlier.run, "--agent", "oracle", "--json").json
    assert (list(open_run(again["run"]).tasks), again["domain"], again["identity"]["seed"]) == (failed, "airline", 3)
    assert "chosen for having failed" in again["warnings"][0]
    assert harness("--failed-in", earlier.run, "--seed", 4).refused("not among today's")
    assert harness("--failed-in", again["run"]).refused("No task failed")

    kind = next(iter(earlier.kinds))
    assert list(evaluate(server="airline", agent="null", kind=kind.upper(), limit=3).kinds) == [kind]
    assert harness("--server", "airline", "--kind", kind[:-1]).refused(f"Did you mean {kind!r}")
