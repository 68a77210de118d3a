"""Provider trouble cannot change a score, and money is not wasted."""

import itertools
import json
import random
import threading
from pathlib import Path

import anyio
import pytest

from support.commands import builtin, episodes, harness, only_in_ci, solving
from support.scripted_model import Status, by_model, in_turn
from tau_harness.models import client

BRIEF = in_turn("Please help me.", "###STOP###")
PRICED = json.dumps({"input_cost_per_token": 0.001, "output_cost_per_token": 0.002})  # two cents a call


on_both_transports = pytest.mark.usefixtures("transport")


@pytest.fixture
def trials(transport):
    return 20 if transport == "direct" else 4  # litellm is slow


def good(request):
    return by_model(agent=in_turn(*solving(builtin()[1][0])), user=BRIEF)(request)


def spoiled(role, fault, rate=1.0):
    """The good models, with `fault(reply)` in place of some of one role's replies after the first check."""
    chance, lock = random.Random(0), threading.Lock()

    def respond(request):
        with lock:
            hit = request.model in role and not request.is_check and chance.random() < rate
        return fault(good(request)) if hit else good(request)

    return respond


def run(server, *flags):
    return harness("--tasks", 0, "--json", *server.plays("agent", "user"), *flags)


@only_in_ci
@on_both_transports
def test_a_third_of_calls_failing_changes_nothing(provider, trials):
    codes = itertools.cycle([429, 500])
    server = provider(
        spoiled("agent user", lambda _: Status(next(codes), "check your plan and billing details"), rate=0.3)
    )
    done = run(server, "-k", trials)
    assert (done.status, done.json["passed"]) == (0, trials)
    assert len(server.requests) > sum(usage["calls"] for usage in done.json["usage"].values())


@only_in_ci
@on_both_transports
def test_when_every_call_fails_the_check_stops_the_run_after_ten_attempts(provider):
    server = provider(lambda _: Status(500, "overloaded"))
    done = run(server, "-k", 20)
    assert (done.status, done.out, len(server.requests)) == (2, "", 10)
    assert "overloaded" in done.err


@only_in_ci
@on_both_transports
def test_an_outage_after_the_check_scores_nothing_stops_early_and_can_be_resumed(provider, trials):
    down = [True]
    server = provider(lambda r: Status(503) if down and not r.is_check and r.model == "agent" else good(r))
    done = run(server, "-k", trials, "--concurrency", 1, "--attempts", 2)
    assert (done.status, done.json["scored"], done.json["pass_hat"]["1"]) == (3, 0, None)
    assert len(server.asked("agent")) == 3 * 2
    down.clear()
    resumed = harness("--resume", done.json["run"], "--json")
    assert (resumed.status, resumed.json["passed"]) == (0, trials)
    assert resumed.json["usage"]["user"]["calls"] == sum(request.model == "user" for request in server.requests)


def test_one_pass_among_three_unscored_is_never_a_hundred_percent(provider):
    openings = itertools.count()
    server = provider(
        lambda r: Status(500) if r.model == "user" and not r.is_check and not r.turn and next(openings) else good(r)
    )
    done = harness("--tasks", "0,1", "-k", 2, "--concurrency", 1, "--attempts", 1, *server.plays("agent", "user"))
    summary = harness("--resume", "runs/retail-001.db", "--json").json
    assert done.status == 3
    assert "INCOMPLETE: 1 of 4" in done.out
    assert "between 25.0% and 100.0%" in done.out
    assert (summary["pass_hat"], summary["pass_hat_bounds"]["1"]) == ({"1": None, "2": None}, [0.25, 1.0])


@pytest.mark.parametrize(
    "fault",
    [
        lambda reply: reply if isinstance(reply, str) else [(reply[0][0], '{"order_id": ')],
        lambda reply: reply if isinstance(reply, str) else [(reply[0][0], '{"a": NaN, "b": "\\ud800"}')],
        lambda reply: reply if isinstance(reply, str) else [("", "[1]")],
        lambda reply: reply if isinstance(reply, str) else [("get order<|channel|>", "")],
        lambda reply: "",
    ],
    ids=["cut", "unsendable", "nameless", "garbled", "empty"],
)
@on_both_transports
def test_an_agents_malformed_and_empty_replies_are_all_scored(provider, fault, trials):
    server = provider(spoiled("agent", fault, rate=0.7))
    done = run(server, "-k", trials, "--concurrency", 1)
    assert (done.status, done.json["scored"]) == (0, trials)
    assert done.json["passed"] < trials
    for message in (message for request in server.asked("agent") for message in request.messages):
        assert message["role"] != "assistant" or message.get("content") or message["tool_calls"]
        for call in message.get("tool_calls") or []:
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            assert call["function"]["name"].isidentifier()


@on_both_transports
def test_malformed_arguments_come_back_as_an_error_that_costs_a_step(provider):
    server = provider(by_model(agent=in_turn([("calculate", "{oops")], *solving(builtin()[1][0])), user=BRIEF))
    [episode] = episodes(run(server).json["run"])
    assert (episode.outcome, episode.steps) == ("passed", len(builtin()[1][0].actions) + 2)
    assert server.asked("agent")[1].messages[-1]["content"] == "Error: The arguments are not a JSON object: {oops"


@pytest.mark.parametrize(
    ("role", "message", "outcome"),
    [
        ("agent", "This model's maximum context length is 8192 tokens", "failed"),
        ("user", "This model's maximum context length is 8192 tokens", "unscored"),
        ("agent", "Please reduce the length of the messages or completion.", "failed"),
        ("agent", "tool_use_failed: could not read the call", "failed"),
        ("agent", "something that we have never seen", "unscored"),
    ],
)
@on_both_transports
def test_a_rejected_request_is_not_retried_and_fails_only_an_agent_that_caused_it(provider, role, message, outcome):
    server = provider(lambda request: Status(400, message) if request.model == role and request.turn else good(request))
    assert episodes(run(server).json["run"])[0].outcome == outcome
    assert len(server.asked(role)) == 2


@on_both_transports
def test_a_context_too_small_for_the_first_prompt_is_a_fault_of_the_set_up(provider):
    done = run(provider(spoiled("agent", lambda _: Status(400, "maximum prompt length is 512"))))
    assert (done.status, "even its first prompt" in done.err) == (3, True)


@pytest.mark.parametrize(
    "broken", [{"finish_reason": "error", "error": {"code": 502}}, {"finish_reason": "insufficient_system_resource"}]
)
@on_both_transports
def test_a_providers_failure_with_status_200_is_no_empty_reply(provider, broken):
    reply = {"choices": [{"index": 0, "message": {"role": "assistant", "content": ""}, **broken}]}
    done = run(provider(spoiled("agent", lambda _: reply)), "--attempts", 2)
    assert (done.json["scored"], "broke off" in done.err) == (0, True)


def test_episodes_that_can_never_be_played_do_not_hold_up_a_resumed_run(provider):
    cursed = [task.instruction for task in builtin()[1][:3]]
    server = provider(lambda r: Status(400) if any(text in r.messages[0]["content"] for text in cursed) else BRIEF(r))
    done = harness("--agent", "null", "--limit", 6, "--concurrency", 1, "--json", *server.plays("user"))
    assert (done.json["scored"], harness("--resume", done.json["run"], "--json").json["scored"]) == (0, 3)


def test_a_first_episode_that_costs_nothing_does_not_lift_max_cost(provider):
    first = [Status(400)]
    server = provider(lambda request: first.pop() if first and not request.is_check else good(request))
    done = run(
        server, "-k", 20, "--concurrency", 20, "--agent-params", PRICED, "--user-params", PRICED, "--max-cost", 0.2
    )
    assert done.json["dollars"] < 0.2 + 0.02 * (len(solving(builtin()[1][0])) + 2)


@only_in_ci
@pytest.mark.parametrize("flags", [("--request-timeout", 1, "--attempts", 2), ("--episode-timeout", 1)])
@on_both_transports
def test_a_hung_call_ends_at_its_deadline_unscored(provider, flags):
    server = provider(spoiled("agent", lambda reply: server.stopped.wait() and reply))
    done = run(server, *flags)
    assert (done.status, done.json["scored"]) == (3, 0)
    assert "within 1 s" in done.err


@pytest.mark.anyio
@on_both_transports
async def test_a_rate_limit_is_waited_out_by_every_caller(provider, monkeypatch):
    replies = iter([Status(429, "slow down", (("Retry-After", "7"),))])
    server = provider(lambda _: next(replies, "OK"))
    pauses = {}
    first, second = (
        client.Model(client.ModelConfig(name, "openai/m", server.url), 3, 30, pauses) for name in ("agent", "user")
    )
    slept, limited, release = [], anyio.Event(), anyio.Event()

    async def sleep(seconds):
        slept.append(seconds)
        limited.set()
        if len(slept) == 2:
            pauses.clear()
            release.set()
        await release.wait()

    monkeypatch.setattr(client, "anyio", type("Patched", (), {"sleep": sleep, "fail_after": anyio.fail_after}))
    async with anyio.create_task_group() as group:
        group.start_soon(first.check)
        await limited.wait()
        group.start_soon(second.check)
    assert slept[0] == 7
    assert slept[1] > 1
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("reply", "flags", "words"),
    [
        (Status(401, "bad token"), (), "--agent-key-var"),
        (Status(404, "no model called agent"), (), "model's name"),
        (Status(400, "top_k is not supported"), ("--agent-params", '{"top_k": 1}'), "Leave top_k out"),
        (Status(400, "temperature is not supported"), ("--agent-temperature", 0.5), "Leave temperature out"),
        ("OK", ("--agent-key-var", "NOT_SET_ANYWHERE"), "NOT_SET_ANYWHERE"),
        ("OK", ("--agent-key-var", "sk-live-123"), "not the key itself"),
        ("OK", ("--agent-params", '{"api_key": "sk-1"}'), "would be stored"),
        ("OK", ("--agent-params", '{"fallbacks": [{"accessToken": "sk-1"}]}'), "would be stored"),
        ("OK", ("--agent-params", '{"api_base": "http://me:sk-1@127.0.0.1"}'), "would be stored"),
        ("OK", ("--agent-params", "[1]"), "JSON object"),
        ("OK", ("--agent-params", '{"stream": "yes"}'), "true or false"),
        ("OK", ("--agent-params", '{"transport": "curl"}'), '"direct" or "litellm"'),
        ("OK", ("--agent-params", '{"input_cost_per_token": "1"}'), "number of dollars"),
        ("OK", ("--max-cost", 1), "no known price"),
    ],
)
@on_both_transports
def test_the_check_finds_a_bad_set_up_in_one_call_at_most(provider, reply, flags, words):
    server = provider(lambda _: reply)
    assert run(server, *flags).refused(words)
    assert len(server.requests) <= 1
    assert not list(Path().rglob("*.db"))


def test_a_missing_key_is_found_without_a_request(provider, monkeypatch):
    server = provider(good)
    monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
    assert harness("--agent", "anthropic/claude-sonnet-4-5").refused("API Key", "--agent-key-var")
    assert not server.requests


@only_in_ci
@on_both_transports
def test_the_connection_pool_does_not_cap_concurrency(provider):
    everyone = threading.Barrier(110, timeout=60)
    server = provider(lambda request: "OK" if request.is_check else f"Call {everyone.wait()} arrived.")
    flags = ("--tasks", 0, "-k", 110, "--concurrency", 110, "--max-steps", 1, "--attempts", 1, "--json")
    assert harness(*flags, *server.plays("agent")).json["scored"] == 110


def test_an_unknown_provider_is_named():
    assert harness("--agent", "nobody/some-model").refused("nobody/some-model", "PROVIDER/MODEL")


@on_both_transports
def test_a_refused_default_temperature_is_dropped_and_what_was_sent_is_recorded(provider):
    server = provider(lambda r: Status(400, "bad temperature") if r.body.get("temperature") == 0 else good(r))
    done = run(server, "--user-params", '{"top_p": 0.5}')
    assert done.json["passed"] == 1
    assert "refuses temperature 0" in done.err
    assert done.json["identity"]["params"] == {"agent": {}, "user": {"temperature": 1, "top_p": 0.5}}


@on_both_transports
def test_each_role_has_its_own_server_and_key_and_no_key_is_recorded(provider, monkeypatch):
    monkeypatch.setenv("MINE", "sk-the-agents-own")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-openai")
    agent, user = provider(spoiled("agent", lambda _: Status(403, "sk-the-agents-own is blocked"))), provider(good)
    done = harness("--tasks", 0, *agent.plays("agent"), *user.plays("user"), "--agent-key-var", "MINE")
    assert {request.headers["authorization"] for request in agent.requests} == {"Bearer sk-the-agents-own"}
    assert {request.headers["authorization"] for request in user.requests} == {"Bearer none"}
    assert "$MINE is blocked" in done.out
    assert b"sk-the" not in Path("runs/retail-001.db").read_bytes()


@on_both_transports
def test_cost_is_counted_by_role_and_unknown_where_unpriced(provider):
    server = provider(good)
    summary = run(server, "--agent-params", PRICED).json
    calls = len(server.asked("agent")) + 1
    expected = {"calls": calls, "input_tokens": 10 * calls, "output_tokens": 5 * calls}
    assert summary["usage"]["agent"] == {**expected, "dollars": pytest.approx(0.02 * calls)}
    assert (summary["usage"]["user"]["input_tokens"], summary["usage"]["user"]["dollars"]) == (30, None)
    assert summary["dollars"] is None


def test_max_cost_stops_within_an_episode_of_the_limit_and_resumes(provider):
    server = provider(good)
    done = run(server, "-k", 20, "--agent-params", PRICED, "--user-params", PRICED, "--max-cost", 0.5)
    each = 0.02 * (len(solving(builtin()[1][0])) + 2)
    assert done.status == 3
    assert 0.5 <= done.json["dollars"] + 1e-9 < 0.5 + each
    assert done.json["scored"] == done.json["passed"] < 20
    assert harness("--resume", done.json["run"], "--max-cost", 10, "--json").json["passed"] == 20


@only_in_ci
def test_stop_on_fail_gives_the_same_pass_hat_k_for_fewer_episodes_and_nothing_biased():
    flags = ("--limit", 40, "-k", 4, "--json")
    full, short = harness(*flags).json, harness(*flags, "--stop-on-fail").json
    assert short["complete"]
    assert short["pass_hat"]["4"] == full["pass_hat"]["4"]
    assert short["episodes"] < full["episodes"]
    assert set(short["pass_at"].values()) == {None}
    outcomes = {(e.task, e.trial): e.outcome for e in episodes(short["run"])}
    assert all(not trial or outcomes[task, trial - 1] == "passed" for task, trial in outcomes)
    first_trials = [episode.outcome for episode in episodes(full["run"]) if episode.trial == 0]
    assert short["pass_hat"]["1"] == first_trials.count("passed") / 40
