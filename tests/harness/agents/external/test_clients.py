"""cmd:, acp: and py: agents, played by stand-ins. The real clients are in test_clients_real.py."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.clients import CALCULATE, CONNECT, first_task, play, said, seen, solving, stand_in
from support.commands import ROOT, TOKEN, builtin, episodes, harness, http_server, only_in_ci
from tau_domains.suites.builtin import GeneratedSource
from tau_harness.agents.external import classify_error, readers

PYTHON_AGENTS = f"""
import asyncio, sys
sys.path.append({str(ROOT / "tests")!r})
from anyio import to_thread
from support.clients import first_task, solving
from support.scripted_client import Client
print("noise at import")

class Blocking:
    def __init__(self, url, instructions):
        self.client, (self.steps, self.words) = Client(".", url), solving(first_task())
        self.client.note(prompts=[instructions])
        self.client.connect()

    def __call__(self, message):
        print("noise in a turn")
        while self.steps:
            self.client.call(*self.steps.pop(0)[1:])
        return self.words

async def asynchronous(url, instructions):
    agent = await to_thread.run_sync(Blocking, url, instructions)
    async def reply(message):
        return await to_thread.run_sync(agent, message)
    return reply

def absent(url, instructions):
    return lambda message: "Sorry, I cannot help with that."

def replying(url, instructions):
    Client(".", url).connect()
    return lambda message: eval(open("reply.txt").read())

def leaking(url, instructions):
    Client(".", url).call("calculate", dict(expression="1"))
    async def reply(message):
        task = asyncio.ensure_future(asyncio.sleep(9))
        task.cancel()
        await task
    return reply

def stuck(url, instructions):
    Client(".", url).call("calculate", dict(expression="1"))
    return lambda message: asyncio.sleep(99)

def breaking(url, instructions):
    def reply(message):
        Client(".", url).call("calculate", dict(expression="1"))
        exec(open("break.txt").read())
    return reply
"""


RECOVERED = [CONNECT, ["complain", "429 rate limit, retrying"], CALCULATE, CALCULATE]
_GENERATED = {}


@pytest.fixture(autouse=True)
def _generate_once(monkeypatch):
    """Generating the suite would be most of each test's time."""

    def once(method):
        def remembered(source, *arguments, **named):
            key = (method.__name__, repr(source), repr(arguments[1:]), repr(named))
            if key not in _GENERATED:
                _GENERATED[key] = method(source, *arguments, **named)
            return _GENERATED[key]

        return remembered

    for name in ("domain", "tasks"):
        monkeypatch.setattr(GeneratedSource, name, once(getattr(GeneratedSource, name)))


def python(name):
    Path("mine.py").write_text(PYTHON_AGENTS)
    return f"py:mine.py:{name}"


def solver(way):
    calls, words = solving(first_task())
    if way == "cmd":
        return stand_in(way, CONNECT, *calls, ["converse", words])
    return stand_in(way, CONNECT, *calls, ["answer", words]) if way.startswith("acp") else python(way)


@only_in_ci
@pytest.mark.parametrize("way", ["cmd", "acp", "acp-stdio", "Blocking", "asynchronous"])
def test_each_way_in_passes_with_the_whole_policy(way):
    episode = play(solver(way))
    assert (episode.outcome, episode.ending) == ("passed", "customer_left")
    assert builtin()[0].policy in seen()["prompts"][0] and "overrides any other date" in seen()["prompts"][0]
    assert episode.client["name"] == "stand-in" and episode.usage["agent"].dollars is None


@pytest.mark.parametrize("way", ["cmd", "acp", "Blocking"])
def test_no_policy_withholds_it_from_the_prompt_and_the_server(way):
    play(solver(way), "--no-policy")
    assert "policy" not in seen()["prompts"][0]
    assert seen()["offered"] == [None, {"resources": []}, {"prompts": []}]


@only_in_ci
def test_external_agents_play_on_a_remote_server_without_its_token(monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    with http_server("retail") as (_, url):
        for way in ("acp", "cmd"):
            assert play(solver(way), "--server", url).outcome == "passed"
            assert TOKEN not in json.dumps(seen())
    assert seen()["env"]["TAU_MCP_URL"].startswith(url)


def test_a_command_starts_in_an_empty_folder_and_no_shell_sees_its_arguments(tmp_path):
    agent = stand_in("cmd") + " {mcp_url} --config={mcp_config} {prompt_file} '$(touch x); {other}'"
    episode = play(agent, "--agent-arg", "--more")
    given, env = seen(), seen()["env"]
    filled = [env["TAU_MCP_URL"], f"--config={env['TAU_MCP_CONFIG']}", env["TAU_PROMPT_FILE"]]
    assert given["arguments"] == [*filled, "$(touch x); {other}", "--more"]
    assert given["config"] == {"mcpServers": {"tau": {"type": "http", "url": env["TAU_MCP_URL"]}}}
    assert given["stdin"] == given["prompts"][0] and given["stdin"].endswith(episode.log[0].text)
    assert given["files"] == [] and not Path(given["folder"]).parent.exists()
    assert env["PWD"] == given["folder"] and "TAU_CACHE" not in env
    assert first_task().instruction not in given["stdin"]


def test_a_plain_answer_is_the_last_message_and_the_state_is_graded():
    calls, words = solving(first_task())
    episode = play(stand_in("cmd", CONNECT, *calls, ["print", f"<think>secret</think>{words}"]))
    assert (episode.outcome, episode.ending, said(episode)) == ("passed", "agent_left", [words])


@pytest.mark.parametrize(
    ("plan", "ending", "reason"),
    [
        ([["print", "Sorry, no."]], "aborted", "never connected"),
        ([CONNECT], "aborted", "without a call or an answer"),
        ([CONNECT, ["complain", "bad flag"], ["exit", 1]], "aborted", "status 1. bad flag"),
        ([CONNECT, ["print", "API Error: 529 Overloaded"]], "aborted", "provider failed"),
        ([CALCULATE, ["complain", "Error code: 429"], ["exit", 1]], "aborted", "provider failed"),
        ([CALCULATE, ["complain", "KeyError: 'x'"], ["exit", 1]], "agent_error", "KeyError"),
        ([CALCULATE, ["print", "API Error: 400 prompt is too long"]], "agent_error", "too long"),
        ([CALCULATE, ["print", "x" * 50_001]], "agent_error", "longer than"),
        ([CONNECT, ["print", "x" * 50_001]], "agent_error", "longer than"),
        ([CONNECT, ["print", "Error: model gpt-x not found (404)"]], "aborted", "provider failed"),
        ([CONNECT, ["print", "error: no settings file"]], "aborted", "no settings file"),
        ([CALCULATE, ["print", "Error: context_length_exceeded"]], "agent_error", "context_length"),
        ([CALCULATE, ["complain", "Error: context_length_exceeded"]], "agent_error", "context_length"),
        ([CALCULATE, ["print", "KeyError: 'x'"]], "agent_error", "KeyError"),
        ([*RECOVERED, ["complain", "KeyError: 'x'"], ["exit", 1]], "agent_error", "KeyError"),
        ([["print", "API Error: 529"], CALCULATE, CALCULATE, ["exit", 1]], "agent_error", "status 1"),
        ([CALCULATE, ["print", "Sorry, the service is overloaded."], ["exit", 1]], "agent_error", "status 1"),
        ([CALCULATE, ["print", "You've hit your weekly limit"], ["exit", 1]], "aborted", "weekly limit"),
        ([CALCULATE], "agent_left", "differs from the goal"),
    ],
)
def test_a_command_that_stops_early_is_blamed_only_for_its_own_doing(plan, ending, reason):
    episode = play(stand_in("cmd", *plan))
    assert (episode.ending, episode.outcome) == (ending, "unscored" if ending == "aborted" else "failed")
    assert reason in episode.verdict.reasons[0]
    assert ending == "aborted" or not said(episode)


@only_in_ci
@pytest.mark.parametrize(
    ("plan", "ending"),
    [
        ([CONNECT], "aborted"),
        ([CALCULATE], "time_limit"),
        ([CALCULATE, ["complain", "status 503, will try again"]], "aborted"),
        ([CALCULATE, ["complain", "model gave invalid JSON, retrying"]], "time_limit"),
    ],
)
def test_running_out_of_time_fails_only_a_client_that_acted_and_had_a_provider(plan, ending):
    assert play(stand_in("cmd", *plan, ["hang"]), "--episode-timeout", 1.5).ending == ending


@pytest.mark.parametrize(
    ("plan", "ending"),
    [
        ([["exit", 1]], "aborted"),
        ([CONNECT, ["exit", 1]], "aborted"),
        ([CONNECT, ["answer", ""]], "agent_error"),
        ([CONNECT, ["answer", "Half a", "max_tokens"]], "agent_error"),
        ([*RECOVERED, ["complain", "KeyError: 'x'"], ["exit", 1]], "agent_error"),
        ([CONNECT, ["may_i", {"title": "Use calculate?"}]], "aborted"),
        ([CALCULATE, ["fail", "Rate limit reached"]], "aborted"),
        ([CALCULATE, ["answer", "API Error: 500 Internal server error"]], "aborted"),
        ([CALCULATE, ["answer", "Half a", "max_tokens"]], "agent_error"),
        ([CALCULATE, ["exit", 1]], "agent_error"),
        ([CALCULATE, ["complain", "Error: status 429"], ["answer", "Half a", "max_tokens"]], "agent_error"),
        ([CALCULATE, ["fail", "Odd words", 503]], "aborted"),
        ([CALCULATE, ["fail", "Internal error", -32603, {"errorKind": "billing_error"}]], "aborted"),
        ([CALCULATE, ["fail", "Internal error", -32603, {"details": "KeyError: 'rate_limit'"}]], "agent_error"),
    ],
)
def test_an_acp_agent_that_stops_early_is_blamed_only_for_its_own_doing(plan, ending):
    episode = play(stand_in("acp", *plan))
    assert (episode.ending, said(episode)) == (ending, [])


def test_an_acp_agent_is_graded_after_a_refused_command_and_words_that_sound_like_an_error():
    words = "Exception: gold members have no loan quota."
    episode = play(stand_in("acp", CONNECT, ["may_i", {"title": "grep -r calculate ."}], ["answer", words]))
    assert (episode.outcome, said(episode)[0]) == ("failed", words)


def test_an_acp_agent_that_speaks_another_version_is_not_played(monkeypatch):
    monkeypatch.setenv("STAND_IN_ACP_VERSION", "2")
    episode = play(stand_in("acp", CONNECT))
    assert episode.outcome == "unscored" and "version 2 of ACP" in episode.verdict.reasons[0]


def test_acp_approves_only_our_tools_and_relays_only_the_final_words():
    ours = ["mcp__tau__calculate", "tau_calculate", "tau: calculate", "calculate (tau MCP Server)"]
    others = ["cat tasks.json", "tau_calculate; cat tasks.json", "mcp__other__calculate", "tau_shell", ""]
    episode = play(
        stand_in(
            "acp",
            CALCULATE,
            ["say", "An aside."],
            ["update", {"sessionUpdate": "tool_call", "toolCallId": "7", "title": "mcp.tau.calculate"}],
            ["may_i", {"toolCallId": "7"}],
            *(["may_i", {"toolCallId": "8", "title": title}] for title in ours + others),
            ["update", {"sessionUpdate": "notice", "title": "A warning."}],
            ["update", {"sessionUpdate": "usage_update", "cost": {"amount": 0.25, "currency": "USD"}}],
            ["say", "Hello, "],
            ["answer", "who is this?"],
        )
    )
    assert seen()["permissions"] == ["allow_once"] * 5 + ["reject_once"] * 5
    assert said(episode)[0] == "Hello, who is this?"
    assert seen()["prompts"][1] == [event.text for event in episode.log if event.kind == "customer"][1]
    assert (episode.usage["agent"].input_tokens, episode.usage["agent"].dollars) == (7 * len(said(episode)), 0.25)


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        ("raise RuntimeError('the run failed') from ConnectionRefusedError()", "aborted"),
        ("try: raise ConnectionRefusedError()\nexcept OSError: raise RuntimeError('the run failed')", "aborted"),
        ("raise SystemExit('bye')", "agent_error"),
        ("pass", "agent_error"),
    ],
)
def test_a_python_agent_that_breaks_is_blamed_only_for_its_own_doing(code, ending):
    Path("break.txt").write_text(code)
    assert play(python("breaking")).ending == ending


def test_a_python_file_is_loaded_like_a_module():
    Path("planner.py").write_text(
        "from __future__ import annotations\nfrom pydantic import BaseModel\n"
        "class Plan(BaseModel):\n    steps: list[Step]\n"
        "class Step(BaseModel):\n    words: str\n"
        "def agent(url, instructions):\n    return lambda _: Plan(steps=[{'words': 'No.'}]).steps[0].words\n"
    )
    assert said(play("py:planner.py:agent", "--max-steps", 1)) == ["No."]


@only_in_ci
def test_a_resumed_run_finds_the_module_that_it_began_with():
    for folder in ("first", "second"):
        Path(folder).mkdir()
        Path(folder, "mine.py").write_text(f"def agent(url, instructions):\n    return lambda _: '{folder}'")
    command = [sys.executable, "-P", "-m", "tau_harness"]
    flags = ["--agent", "py:mine:agent", "--limit", "1", "--max-steps", "1", "--out", "../run.db"]
    subprocess.run([*command, *flags], cwd="first")
    subprocess.run([*command, "--resume", "../run.db", "-k", "2"], cwd="second")
    assert [said(episode) for episode in episodes("run.db")] == [["first"], ["first"]]


@pytest.mark.parametrize("reply", ["''", "None", "'x' * 50_001"])
def test_a_bad_first_reply_fails_a_python_agent(reply):
    Path("reply.txt").write_text(reply)
    assert play(python("replying")).ending == "agent_error"


@only_in_ci
def test_a_python_agent_s_own_cancellation_fails_it_and_ours_still_stops_it():
    assert "CancelledError" in play(python("leaking")).verdict.reasons[0]
    assert play(python("stuck"), "--episode-timeout", 1.5).ending == "time_limit"


@pytest.mark.parametrize("way", ["cmd", "acp", "py"])
def test_a_key_in_a_reply_is_not_stored(way, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "not-a-real-key")
    Path("reply.txt").write_text("'Using not-a-real-key'")
    speak = ["print" if way == "cmd" else "answer", "Using not-a-real-key"]
    episode = play(python("replying") if way == "py" else stand_in(way, CONNECT, speak))
    assert said(episode)[0] == "Using $MY_API_KEY" and "not-a-real-key" not in episode.model_dump_json()


def test_a_python_agent_that_never_connects_is_unscored():
    assert "never connected" in play(python("absent")).verdict.reasons[0]


def test_output_is_kept_bounded_and_without_keys(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "not-a-real-key")
    episode = play(stand_in("cmd", ["complain", "y" * 99_000 + " refused not-a-real-key"], ["exit", 1]))
    assert episode.output.endswith("refused $MY_API_KEY") and len(episode.output) <= classify_error.MAX_OUTPUT
    assert "not-a-real-key" not in episode.model_dump_json()


def test_a_dead_client_scores_nothing_where_doing_nothing_would_pass(reference, provider):
    user = provider(lambda _request: "Hello, I need help.")
    suite = ("--server", "airline", "--suite", "tau3", "--data", reference / "tau3")
    done = harness(*suite, "--agent", "cmd:true", *user.plays("user"), "--json")
    assert (done.status, done.json["scored"], done.json["pass_hat"]) == (3, 0, {"1": None})
    assert done.json["floor"] == pytest.approx(0.46)
    assert "Stopped early" in done.err and len(episodes(done.json["run"])) < 10
    assert any("never connected" in reason for reason in done.json["unscored"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["claude"], "Did you mean 'claude-code'?"),
        (["codex"], "npm install -g @openai/codex"),
        (["acp:claude-code"], "npm install -g @agentclientprotocol/claude-agent-acp"),
        (["opencode", "--agent-base-url", "http://127.0.0.1:1"], "--agent-model"),
        (["gemini", "--agent-key-var", "UNSET"], "UNSET is not set"),
        (["cmd:"], "names no command"),
        (["cmd:a 'b"], "quotes"),
        (["cmd:nothing-here"], "no program 'nothing-here'"),
        (["connect", "--agent-model", "m"], "--agent-model is for"),
        (["py:os:getcwd"], "(mcp_url, instructions)"),
    ],
)
def test_a_bad_choice_of_client_gets_one_line(flags, words, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert harness("--limit", 1, "--agent", *flags).refused(words)


@pytest.mark.parametrize(
    ("error", "providers"),
    [
        ("openai.RateLimitError: slow down", True),
        ("HTTP/1.1 502", True),
        ('{"statusCode": 401}', True),
        ("TypeError: fetch failed", True),
        ("[API Error: something]", True),
        ("httpx.ReadTimeout", True),
        ("ReadError: ", True),
        ("RemoteProtocolError: Server disconnected without sending a response.", True),
        ("An error occurred (ThrottlingException) when calling Converse: Too many tokens", True),
        ("ValueError: the service said: Error code: 503", True),
        ("You've hit your usage limit.", True),
        ("You exceeded your current quota", True),
        ("Error: Unauthorized", True),
        ("UsageLimitExceeded: The next request would exceed the request_limit of 50", False),
        ("KeyError: 'quotation_id'", False),
        ('POST http://m/v1 "HTTP/1.1 429 Too Many Requests"\nPOST http://m/v1 "HTTP/1.1 200 OK"\nKeyError: 1', False),
        ('POST http://m/v1 "HTTP/1.1 429 Too Many Requests"\nPOST http://s/mcp "HTTP/1.1 200 OK"\nKeyError: 1', False),
        ('POST http://m/v1 "HTTP/1.1 429 Too Many Requests"', True),
        ("ValueError: unauthorized refund", False),
        ("ValueError: loan quota exceeded", False),
        ("RuntimeError: unauthorized refund", False),
        ("API Error: 400 bad request", False),
        ("Error code: 429\nmaximum context length is 8192 tokens", False),
        ("ValueError: 503.25 is not the price of order 429", False),
        ('Traceback:\n  File "a.py", line 503, in f\n    rate_limit(x)\nKeyError: 1', False),
    ],
)
def test_provider_trouble_is_told_from_a_client_s_own(error, providers):
    assert (classify_error.fault_of(classify_error.logged_error(error)).who == "nobody") == providers


@pytest.mark.parametrize(
    "answer",
    [
        "Error: Order not found",
        "The overloaded bag costs $500.",
        "Your quota is 2 bags.",
        "Exception: gold members have no loan quota.",
        "Error: order not found.\nI am unable to connect this order to you. Was there a network error?",
    ],
)
def test_an_answer_that_only_sounds_like_an_outage_is_an_answer(answer):
    assert readers.plain(answer).answer == answer
