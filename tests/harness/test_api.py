"""The Python API, as a program uses it."""

import asyncio
import gc
import inspect
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import fields
from pathlib import Path

import pytest

import tau_harness
from support.commands import EVERYTHING, TOKEN, builtin, harness, http_server, only_in_ci, require
from support.scripted_model import in_turn
from tau_domains import Database, Refusal, tool
from tau_harness import InputError, compare, evaluate, evaluate_async, open_run
from tau_harness.config.settings import Settings


def test_a_run_is_read_back_as_typed_objects():
    summary = evaluate(agent="oracle", trials=2, tasks=[0, 3])
    run = open_run(summary.run)
    assert run.summary == summary
    assert [task.id for task in run.tasks.values()] == ["0", "3"]
    assert [(e.task, e.trial, e.log[-1].kind) for e in run.episodes(3)] == [("3", 0, "end"), ("3", 1, "end")]
    assert all(isinstance(episode.verdict, tau_harness.Verdict) for episode in run.episodes())


def test_compare_takes_paths_runs_and_summaries():
    null, oracle = (evaluate(agent=agent, limit=12) for agent in ("null", "oracle"))
    assert compare(null, open_run(oracle.run), Path(null.run)).gaps[0].result == "better"
    with pytest.raises(InputError, match=r"^k is 5"):
        compare(null, oracle, k=5)


def test_every_setting_is_a_keyword_and_every_export_is_listed():
    for function in (evaluate, evaluate_async):
        assert {field.name for field in fields(Settings)} <= inspect.signature(function).parameters.keys()
    assert all(getattr(tau_harness, name) for name in dir(tau_harness))
    assert {"evaluate", "Environment", "Episode", "InputError", "Summary"} <= set(dir(tau_harness))


def test_a_type_checker_knows_the_keywords():
    require(EVERYTHING, "runs mypy: set TAU_TEST_EVERYTHING")
    Path("use.py").write_text(
        "from tau_harness import evaluate\nevaluate(k=2, out='a.db', metric=len).passed + 1\nevaluate(k='2')\n"
        "evaluate(agnet='null')\n"
    )
    out = subprocess.run([sys.executable, "-m", "mypy", "use.py"], capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in out.splitlines() if ": error:" in line] == ["3", "4"]


@only_in_ci
def test_an_agent_and_a_metric_may_be_functions():
    heard = []

    def agent(url, instructions):
        return lambda message: heard.append(message) or "No."

    def steps(episode):
        return episode.steps

    assert evaluate(agent=agent, limit=1).agent.endswith("<locals>.agent")
    assert heard
    assert evaluate(agent=lambda url, instructions: str, metric=lambda episode: 1, limit=1).episodes == 1
    summary = evaluate(agent="oracle", limit=1, metric=[steps, lambda episode: 7])
    assert (summary.metrics["steps"] > 0, summary.metrics["<lambda>"]) == (True, 7)
    assert harness("--resume", summary.run, "-k", 2).refused("evaluate")
    assert evaluate(resume=summary.run, k=2, metric=[steps, lambda episode: 7]).scored == 2


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"k": 0}, "k is 0"),
        ({"max_cost": -1}, "max_cost is -1"),
        ({"persona": "terse"}, 'persona is for user="PROVIDER/MODEL"'),
        ({"data": "."}, 'Add suite="tau1" or suite="tau3", or remove data.'),
    ],
)
def test_errors_name_keywords(keywords, words):
    with pytest.raises(InputError) as raised:
        evaluate(**keywords)
    assert words in str(raised.value)
    assert " -" not in f" {raised.value}".replace(" -1", "")


def test_the_library_is_silent_unless_asked_and_leaves_the_process_alone(capfd, monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    gc.freeze()
    before = gc.get_threshold(), signal.getsignal(signal.SIGINT), sys.stdout, TOKEN
    during = []

    def broken(episode):
        during.append((gc.get_threshold(), before[1], sys.stdout, os.environ.get("TAU_SERVER_TOKEN")))
        return 1 / 0

    evaluate(agent="null", limit=1, metric=broken)
    assert (during, signal.getsignal(signal.SIGINT), gc.get_freeze_count() > 0) == ([before], before[1], True)
    gc.unfreeze()
    assert capfd.readouterr() == ("", "")
    evaluate(agent="null", limit=1, metric=broken, verbose=True)
    assert "broken" in capfd.readouterr().err


@only_in_ci
@pytest.mark.anyio
async def test_two_runs_go_on_at_once_in_one_loop_and_against_one_server(monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    both = asyncio.Barrier(2)

    def agent(url, instructions):
        async def reply(message):
            await asyncio.wait_for(both.wait(), 60)
            raise RuntimeError("met")

        return reply

    with http_server("retail") as (_, url):
        met = await asyncio.gather(*(evaluate_async(server=url, agent=agent, limit=1) for _ in range(2)))
        scored = await asyncio.gather(*(evaluate_async(server=url, agent=a, limit=3) for a in ("oracle", "null")))
    assert all("met" in next(iter(summary.unscored)) for summary in met)
    assert [(summary.scored, summary.passed) for summary in scored] == [(3, 3), (3, 0)]


def stalling(provider, stalled):
    """A model that declines until the second episode begins, and then keeps that waiting."""

    def respond(request):
        if not request.is_check and request.turn == 0 and len(server.asked("agent")) > 1:
            stalled()
            server.stopped.wait()
        return in_turn("Sorry, I cannot do that.")(request)

    server = provider(respond)
    return server, {"agent": "openai/agent", "agent_base_url": server.url, "limit": 5, "concurrency": 1, "out": "a.db"}


@pytest.mark.anyio
async def test_cancelling_a_run_stops_its_calls_and_keeps_what_had_finished(provider):
    loop = asyncio.get_running_loop()
    server, keywords = stalling(provider, lambda: loop.call_soon_threadsafe(running.cancel))
    running = asyncio.create_task(evaluate_async(**keywords))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (open_run("a.db").summary.scored, sum(r.turn == 0 for r in server.asked("agent"))) == (1, 2)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_interrupting_a_notebook_stops_the_run(provider):
    server, keywords = stalling(provider, lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))

    async def cell():
        evaluate(**keywords)

    handler, loop = signal.signal(signal.SIGINT, signal.default_int_handler), asyncio.new_event_loop()
    with pytest.raises(KeyboardInterrupt):
        loop.run_until_complete(cell())
    loop.close()
    signal.signal(signal.SIGINT, handler)
    asked = len(server.requests)
    server.stopped.set()
    time.sleep(0.2)
    assert (open_run("a.db").summary.scored, len(server.requests)) == (1, asked)


def test_a_tool_can_be_called_in_a_unit_test():
    @tool(writes=True)
    def rename(db: Database, user: str, email: str) -> str:
        db["users"][user]["email"] = email
        if "@" not in email:
            raise Refusal("Not an address")
        return "Done"

    tables = {"users": {"ada": {"email": "old@example.com"}}}
    assert (rename(tables, "ada", email="a@b"), tables["users"]["ada"]) == ("Done", {"email": "a@b"})
    db = builtin()[0].open()
    user = next(iter(db["users"]))
    rename(db, user, "new@example.com")
    with pytest.raises(Refusal):
        rename(db, user, "nonsense")
    assert db["users"][user]["email"] == "new@example.com"
