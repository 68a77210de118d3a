"""No attempt is erased, and none is a second chance that the agent did not earn."""

import asyncio
import json
import random
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest

from support.commands import HARNESS, episodes, harness, only_in_ci
from support.scripted_model import Status, by_model, in_turn
from tau_harness import InputError, evaluate, evaluate_async, open_run
from tau_harness.results.runfile import read_run

RENEW = {"server": "desk", "tasks": "renew"}
OUTAGE = "Error code: 429 - rate limit reached"


@pytest.fixture(autouse=True)
def _desk(_apart):
    harness("new", "desk")


def call(url, name, **arguments):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return response.read()


def client(play):
    """An outside client whose first turn is `play(url)`."""

    def agent(url, instructions):
        turns = iter([play])
        return lambda message: next(turns, lambda url: None)(url) or "It has been renewed. Anything else?"

    return agent


class RateLimitError(Exception):
    status_code = 429


def renews(weeks, *, outage):
    def play(url):
        call(url, "renew_loan", loan_id="L1", weeks=weeks)
        if outage:
            raise RateLimitError(OUTAGE)

    return client(play)


def completed(**keywords):
    summary = evaluate(**RENEW, **keywords)
    again = {"agent": keywords["agent"]} if callable(keywords["agent"]) else {}
    while not summary.complete:
        summary = evaluate(resume=summary.run, **again)
    return summary


def test_an_outside_client_that_had_made_a_wrong_write_is_failed():
    summary = evaluate(**RENEW, agent=renews(3, outage=True))
    [episode] = episodes(summary.run)
    assert (summary.complete, summary.passed, summary.restarted) == (True, 0, 0)
    assert (episode.ending, episode.cause.kind) == ("wrong_write", "wrong_argument")
    assert "rate limit" in episode.log[-1].evidence
    assert harness("replay", summary.run, "--json").json["rewards_agree"] == 1


def test_one_on_a_right_path_starts_again_and_is_counted_and_its_attempt_is_kept():
    first = evaluate(**RENEW, agent=renews(2, outage=True))
    assert (first.scored, first.restarted) == (0, 0)
    summary = evaluate(resume=first.run, agent=renews(2, outage=False))
    assert (summary.passed, summary.restarted, len(summary.warnings)) == (1, 1, 1)
    with read_run(Path(summary.run)) as run:
        [attempt] = run.attempts("renew", 0)
    assert [event.name for event in attempt.episode.log if event.kind == "call"] == ["renew_loan"]
    shown = harness("show", summary.run).out
    assert shown.startswith("WARNING: 1 episode had to be played again")
    assert "task renew, trial 0: 1 earlier attempt" in shown
    assert "WARNING" not in harness("--server", "desk", "--agent", "oracle").out


@pytest.mark.parametrize("failing", ["agent", "user"])
def test_a_bare_model_is_continued_and_no_reply_is_asked_for_twice(provider, failing):
    scripts = {
        "agent": in_turn("Which loan?", [("renew_loan", {"loan_id": "L1", "weeks": 3})], "It is done."),
        "user": in_turn("Renew my loan.", "L1, please.", "###STOP###"),
    }
    down = [True]

    def respond(request):
        if down and request.model == failing and not request.is_check and request.turn == 2:
            return Status(503)
        return by_model(**scripts)(request)

    server = provider(respond)
    flags = ("--server", "desk", "--tasks", "renew", "--attempts", 1, "--out", "run.db", "--json")
    assert harness(*flags, *server.plays("agent", "user")).status == 3
    down.clear()
    summary = harness("--resume", "run.db", "--json").json
    [episode] = episodes("run.db")
    assert (summary["scored"], summary["passed"], summary["restarted"], episode.continued) == (1, 0, 0, 1)
    assert [event.kind for event in episode.log].count("call") == 1
    assert [request.turn for request in server.asked(failing)] == [0, 1, 2, 2]
    assert (episode.usage["agent"].calls, episode.usage["user"].calls, episode.replies) == (3, 3, None)
    checks = sum(request.is_check and request.model == "agent" for request in server.requests)
    assert summary["usage"]["agent"]["calls"] == 3 + checks


def test_a_user_that_broke_down_is_asked_again(provider):
    lines = iter(["", "", "Renew my loan.", "###STOP###"])
    server = provider(by_model(agent=in_turn("No."), user=lambda request: "OK" if request.is_check else next(lines)))
    assert harness("--server", "desk", "--limit", 1, "--out", "run.db", *server.plays("agent", "user")).status == 3
    assert harness("--resume", "run.db").status == 0


@only_in_ci
@pytest.mark.parametrize("kind", ["model", "client"])
def test_outages_that_follow_wrong_writes_never_raise_a_score(provider, kind):
    """The agent is right one time in three, so more than 30 of 60 would pass less than 1% of the time."""
    chance = random.Random(0)

    def struck(weeks):
        return chance.random() < (0.1 if weeks == 2 else 0.8)

    def play(url):
        call(url, "renew_loan", loan_id="L1", weeks=(weeks := chance.choice([1, 2, 3])))
        if struck(weeks):
            raise RateLimitError(OUTAGE)

    def respond(request):
        if request.is_check or request.turn > 1:
            return "It has been renewed. Anything else?"
        if request.turn == 0:
            return [("renew_loan", {"loan_id": "L1", "weeks": chance.choice([1, 2, 3])})]
        weeks = json.loads(request.messages[-2]["tool_calls"][0]["function"]["arguments"])["weeks"]
        return Status(503) if struck(weeks) else "It has been renewed. Anything else?"

    model = {"agent": "openai/agent", "agent_base_url": provider(respond).url, "attempts": 1}
    summary = completed(k=60, concurrency=1, **(model if kind == "model" else {"agent": client(play)}))
    assert 10 <= summary.passed <= 30
    assert any(e.continued if kind == "model" else e.ending == "wrong_write" for e in episodes(summary.run))


@only_in_ci
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("stop", "restarted"), [("kill", 1), ("terminate", 0)])
def test_a_kill_is_a_counted_restart_and_an_interrupt_is_continued(provider, stop, restarted):
    def respond(request):
        if not request.is_check and request.turn == 1 and not stopped:
            stopped.append(getattr(process, stop)())
            process.wait()
        return in_turn([("renew_loan", {"loan_id": "L1", "weeks": 2})], "It has been renewed.")(request)

    server, stopped = provider(respond), []
    command = [*HARNESS, "--server", "desk", "--tasks", "renew", "--out", "run.db", *server.plays("agent")]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        process.wait()
    summary = evaluate(resume="run.db")
    assert (summary.passed, summary.restarted) == (1, restarted)
    assert sum(request.turn == 0 for request in server.asked("agent")) == 1 + restarted


@only_in_ci
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_after_a_kill_a_lone_copy_warns_and_a_new_run_of_that_name_takes_nothing():
    def scored():
        try:
            return open_run("run.db").summary.scored
        except InputError:
            return 0

    with subprocess.Popen(
        [*HARNESS, "--server", "desk", "--agent", "oracle", "-k", "999", "--out", "run.db"]
    ) as process:
        while scored() < 20:
            time.sleep(0.2)
        process.kill()
    shutil.copy("run.db", "copy.db")
    shown = harness("show", "copy.db")
    assert "-wal" in shown.out + shown.err
    Path("run.db").unlink()
    fresh = evaluate(server="desk", agent="null", out="run.db")
    assert (fresh.agent, fresh.episodes, fresh.passed, fresh.warnings) == ("null", 4, 0, [])


@pytest.mark.anyio
async def test_an_interrupt_after_a_failed_ending_does_not_erase_it():
    def play(url):
        call(url, "find_member", email="ada@example.com")
        loop.call_soon_threadsafe(running.cancel)
        interrupted.wait()

    loop, interrupted = asyncio.get_running_loop(), threading.Event()
    running = asyncio.create_task(evaluate_async(**RENEW, agent=client(play), max_steps=1, out="run.db"))
    with pytest.raises(asyncio.CancelledError):
        await running
    interrupted.set()
    summary = await evaluate_async(resume="run.db", agent=renews(2, outage=False))
    assert (summary.passed, summary.restarted, episodes("run.db")[0].ending) == (0, 0, "step_limit")


def test_a_resume_after_the_tools_changed_is_warned_of_and_refused_if_the_goal_is_gone():
    run, tools = evaluate(**RENEW, agent="null").run, Path("desk/tools.py")
    tools.write_text(tools.read_text() + "# changed")
    assert "domain code" in evaluate(resume=run, k=2).warnings[0]
    tools.write_text(tools.read_text().replace("1 <= weeks <= 3", "False"))
    assert harness("--resume", run, "-k", 3).refused("doing nothing would pass task renew")


def test_a_run_in_which_no_call_was_made_gets_a_warning_first(provider):
    server = provider(in_turn("It has been renewed."))
    summary = harness("--server", "desk", "--out", "run.db", "--json", *server.plays("agent")).json
    assert (next(iter(summary)), len(summary["warnings"])) == ("warnings", 1)
    assert "no tool in any episode" in summary["warnings"][0]
    harness("report", "run.db")
    page = Path("run.html").read_text(encoding="utf-8")
    assert page.index("no tool in any episode") < page.index('aria-label="Scores"')


def slow(code):
    tools = Path("desk/tools.py")
    line = '    loan["renewals"] += 1\n'
    tools.write_text(tools.read_text().replace(line, f"{line}    import time\n    {code}\n"))


@only_in_ci
def test_a_slow_tool_is_on_no_agents_clock():
    slow("time.sleep(3 * __import__('os').path.exists('slow'))")

    def play(url):
        Path("slow").touch()
        call(url, "renew_loan", loan_id="L1", weeks=2)
        Path("slow").unlink()

    assert evaluate(**RENEW, agent=client(play), episode_timeout=2.5).passed == 1


def test_a_hung_tool_leaves_its_episode_unscored_and_a_hung_reference_is_refused():
    slow("time.sleep(1000 * (weeks == 3))")
    assert harness("--server", "desk", "--agent", "null", "--tool-timeout", 0.5).refused("renew_loan hung")
    Path("desk/tasks.yaml").write_text(Path("desk/tasks.yaml").read_text().replace("weeks: 3", "weeks: 1"))
    summary = evaluate(**RENEW, agent=renews(3, outage=False), tool_timeout=0.5)
    assert (summary.scored, "renew_loan" in next(iter(summary.unscored))) == (0, True)


def test_a_goal_is_worked_out_once_for_each_task():
    slow("open('calls', 'a').write(loan_id)")
    evaluate(**RENEW, agent="null", k=6)
    assert Path("calls").read_text().count("L1") == 1
