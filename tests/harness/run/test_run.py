"""The main job, as a user runs it."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support.commands import SEEDS, episodes, harness, only_in_ci, verdicts
from tau_harness import InputError, evaluate
from tau_harness.results.runfile import read_run


def test_the_default_run_needs_no_key_and_says_what_ran():
    done = harness("--server", "retail", "-k", 2, "--limit", 6)
    assert done.status == 0
    for words in ("6 tasks × 2 trials", "agent baseline", "user scripted", "pass^k", "Doing nothing", "--agent openai"):
        assert words in done.out
    assert len(episodes("runs/retail-001.db")) == 12


def test_json_is_one_object_with_a_figure_for_every_k():
    summary = harness("run", "--agent", "oracle", "-k", 3, "--tasks", "0, 3,10-12", "--json").json
    expected = {"run": str(Path("runs/retail-001.db")), "tasks": 5, "k": 3, "episodes": 15, "scored": 15, "passed": 15}
    expected |= {"complete": True, "floor": 0.0, "calibration": True}
    assert summary | expected == summary
    assert summary["pass_hat"] == summary["pass_at"] == {"1": 1.0, "2": 1.0, "3": 1.0}
    assert summary["pass_hat_interval"]["3"][0] < 0.5


@pytest.mark.parametrize("server", ["retail", "airline"])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_oracle_passes_everything_and_doing_nothing_nothing(server, seed):
    assert evaluate(server=server, seed=seed, agent="oracle").pass_hat == {1: 1.0}
    nothing = evaluate(server=server, seed=seed, agent="null")
    assert (nothing.pass_hat, nothing.floor) == ({1: 0.0}, 0.0)


def test_each_run_gets_a_new_name_and_is_one_file():
    assert [evaluate(agent="null", limit=1).run for _ in range(2)] == [str(Path(f"runs/retail-00{n}.db")) for n in "12"]
    assert sorted(path.name for path in Path("runs").iterdir()) == ["retail-001.db", "retail-002.db"]


def test_a_seeded_run_does_not_depend_on_concurrency():
    one, many = (evaluate(limit=15, k=2, concurrency=n, seed=1).run for n in (1, 30))
    assert verdicts(one) == verdicts(many)


def test_the_run_file_holds_all_that_later_commands_need():
    path = Path(evaluate(agent="oracle", tasks=[4], seed=2).run)
    with read_run(path) as run:
        assert (run.settings.seed, list(run.tasks), len(run.tables()["orders"])) == (2, ["4"], 1000)
        assert "cancel" in run.policy
        assert {"domain_digest", "tasks_digest", "max_steps", "versions"} <= run.identity.keys()
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        assert json.loads(db.execute("SELECT log FROM episodes").fetchone()[0])[-1]["kind"] == "end"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--server retial", "Did you mean 'retail'"),
        ("--suite tau2", "builtin, hard, tau1, tau3"),
        ("--tasks 5,120", "no task '120'"),
        ("--tasks 0-999999999", "no task '120'"),
        ("--tasks 9-3", "3-9"),
        ("--tasks ,", "No tasks"),
        ("-k 0", "-k is 0"),
        ("-k many", "many"),
        ("--limit 0", "--limit"),
        ("--concurrency -1", "--concurrency"),
        ("--max-cost nan", "--max-cost"),
        ("--split dev", "test, train"),
        ("--data .", "--suite tau1"),
        ("--agent cmd:run --agent-arg --api-key=sk-0123456789", "holds a key"),
        ('--agent openai/a --agent-params {"model":"openai/b"}', "has model"),
        ("--colour", "--colour"),
        ("--persona terse", "--user PROVIDER/MODEL"),
        ("--agent-strategy react", "--agent PROVIDER/MODEL"),
        ("--fail-under 60", "from 0 to 1"),
        ("--fail-under 0.5 --fail-k 2", "--fail-k"),
        ("--resume nowhere.db", "nowhere.db"),
        ("--metric nowhere:score", "nowhere"),
        ("--server http://127.0.0.1:1", "TAU_SERVER_TOKEN"),
    ],
)
def test_bad_usage_gets_one_line_and_leaves_no_run(flags, words):
    assert harness(*flags.split()).refused(words)
    assert not list(Path().rglob("*.db"))


def test_an_existing_file_is_never_touched():
    Path("mine.db").write_text("precious")
    assert harness("--out", "mine.db").refused("mine.db exists")
    assert harness("--resume", "mine.db").refused("cannot be read as a run file")
    assert harness("--out", "mine.db/run.db").refused("Cannot create")
    assert Path("mine.db").read_text() == "precious"


def test_a_run_of_a_later_format_is_refused():
    path = evaluate(agent="null", limit=1).run
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert harness("--resume", path).refused("format 99", "Upgrade")


def test_names_are_read_in_any_letter_case():
    assert harness("--server", "Retail", "--suite", "BUILTIN", "--agent", "Oracle", "--limit", 1).status == 0


@pytest.mark.parametrize(("agent", "status"), [("oracle", 0), ("null", 1)])
def test_fail_under_gates_on_the_score(agent, status):
    assert harness("--agent", agent, "--limit", 2, "-k", 2, "--fail-under", 1).status == status


def test_a_mean_over_some_episodes_says_how_many():
    Path("mine.py").write_text("def first(episode):\n    return 1 / (episode.task == '0')")
    assert (
        "Mean first: 1, over 1 of 2 scored" in harness("--agent", "null", "--limit", 2, "--metric", "mine.py:first").out
    )


def test_own_metrics_are_averaged_and_cannot_change_a_verdict():
    Path("mine.py").write_text(
        "def length(episode):\n    episode.verdict.outcome = 'passed'\n    return 3\n"
        "def broken(episode):\n    return 1 / 0\n"
    )
    done = harness(
        "--agent", "null", "--limit", 2, "--metric", "mine.py:length", "--metric", "mine.py:broken", "--json"
    )
    assert (done.json["metrics"], done.json["passed"], done.err.count("broken")) == ({"length": 3}, 0, 1)


def test_evaluate_raises_for_bad_settings():
    with pytest.raises(InputError, match="Did you mean 'agent'"):
        evaluate(agnet="oracle")


@pytest.mark.anyio
async def test_evaluate_works_inside_an_event_loop():
    assert evaluate(agent="oracle", limit=1).passed == 1


@only_in_ci
@pytest.mark.parametrize(
    ("arguments", "absent"),
    [(["--help"], "mcp pydantic litellm"), (["--limit", "1"], "litellm ray matplotlib acp")],
)
def test_slow_libraries_are_imported_only_when_used(arguments, absent):
    program = (
        "import atexit, sys\n"
        f"atexit.register(lambda: print('imported:', *[m for m in {absent.split()} if m in sys.modules]))\n"
        f"from tau_harness.cli import main\nmain({arguments})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], encoding="utf-8").endswith("imported:\n")
