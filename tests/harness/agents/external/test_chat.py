"""`--agent chat:URL`, against scripted services that call /live/mcp."""

import json
import threading
import time
from pathlib import Path

import pytest

from support.clients import first_task, said
from support.commands import ROOT, TOKEN, builtin, harness, http_server, only_in_ci
from support.scripted_model import Raw, Status
from support.services import SUM, Live, done, free_port, rpc
from tau_harness.agents.external.deployed import service as service_module
from tau_harness.agents.external.deployed import transport
from tau_server.live import NO_KEY

CHUNK = 'data: {"choices": [{"delta": {"content": "One moment"}}]}\n\n'


@pytest.fixture
def live(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_DELAY", 0.001)
    monkeypatch.setattr(service_module, "SECONDS_TO_FINISH", 0.05)
    return Live()


def solver(live, key=lambda request: {}):
    def respond(request):
        if len(request.messages) == 1:
            live.solve(**key(request))
        return done()

    return respond


def calls(episode):
    return [event for event in episode.log if event.kind == "call"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_service_gets_only_the_conversation_and_passes(provider, live, monkeypatch, stream):
    monkeypatch.setenv("MINE", "a-key-of-the-service")
    monkeypatch.setenv("TENANT", "a-secret-tenant")
    service = provider(solver(live))
    params = {"stream": stream, "user": "{episode}", "extra_headers": {"X-Tenant": "os.environ/TENANT"}}
    flags = "--agent-model", "support", "--agent-key-var", "MINE", "--agent-params", json.dumps(params), "-k", 2
    summary, played = live.run(f"chat:{service.url}/v1/", *flags)
    assert (summary["passed"], summary["warnings"], summary["dollars"]) == (2, [], None)
    first, second = service.requests[:2]
    opening = next(event.text for event in played[0].log if event.kind == "customer")
    assert first.path == "/v1/chat/completions"
    assert first.body == {
        "model": "support",
        "stream": stream,
        "user": first.headers["tau-episode"],
        "messages": [{"role": "user", "content": opening}],
    }
    assert second.messages[:2] == [*first.messages, {"role": "assistant", "content": done()}]
    assert (first.headers["authorization"], first.headers["x-tenant"]) == (
        "Bearer a-key-of-the-service",
        "a-secret-tenant",
    )
    assert len({request.headers["tau-episode"] for request in service.requests}) == 2
    stored = Path(summary["run"]).read_bytes()
    assert b"a-key-of-the-service" not in stored and b"a-secret-tenant" not in stored


def test_a_service_with_its_own_json_keeps_its_conversation_and_its_cookies(provider, live):
    def respond(request):
        if "thread" not in request.body:
            live.solve()
        answer = {"data": {"parts": [{"text": "Thinking"}, {"text": done()}]}, "id": len(service.requests)}
        return Raw(json.dumps(answer), headers=(("set-cookie", "node=7"),))

    service = provider(respond)
    template = {"input": {"text": "{message}"}, "thread": "{conversation}", "channel": None}
    params = {"template": template, "reply_path": "data.parts[-1].text", "conversation_path": "id"}
    summary, _ = live.run(f"chat:{service.url}/ask", "--agent-params", json.dumps(params), "-k", 2)
    assert summary["passed"] == 2
    assert (service.requests[0].path, service.requests[1].body["thread"]) == ("/ask", 1)
    assert service.requests[0].body.keys() == {"input", "channel"}
    assert all(("cookie" in request.headers) == ("thread" in request.body) for request in service.requests)


@pytest.mark.parametrize("paths", [{"reply_path": "wrong"}, {"conversation_path": "wrong"}])
def test_a_wrong_path_is_not_the_agents_failure(provider, live, paths):
    service = provider(lambda _: live.call(*SUM) and {"text": "Hello", "id": 1})
    params = {"template": ["{message}", "{conversation}"], "reply_path": "text", "conversation_path": "id", **paths}
    _, [episode] = live.run(f"chat:{service.url}", "--agent-params", json.dumps(params))
    assert episode.outcome == "unscored"
    assert f"{next(iter(paths))} wrong" in episode.log[-1].text


def test_a_service_that_calls_nothing_is_graded_and_the_run_gives_the_address(provider, live):
    summary, [episode] = live.run(f"chat:{provider(lambda _: done()).url}")
    assert (episode.ending, episode.outcome) == ("customer_left", "failed")
    assert [live.url in warning for warning in summary["warnings"]] == [True]


def test_a_stream_may_end_with_done_alone(provider, live):
    _, [episode] = live.run(f"chat:{provider(lambda _: Raw(CHUNK + 'data: [DONE]')).url}", "--max-steps", 1)
    assert said(episode) == ["One moment"]


@only_in_ci
def test_fifty_episodes_run_at_once_and_no_call_crosses(provider, live):
    ways = [
        lambda headers: {"headers": {"Tau-Episode": headers["tau-episode"]}},
        lambda headers: {"meta": {"tau/episode": headers["tau-episode"]}},
        lambda headers: {"headers": {"traceparent": headers["traceparent"][:36] + "00f067aa0ba902b7-01"}},
        lambda headers: {"meta": {"traceparent": headers["traceparent"]}},
        lambda headers: {"meta": {"baggage": f"team=a, {headers['baggage']}", "traceparent": f"00-{'1' * 32}-1-01"}},
    ]
    everyone = threading.Barrier(50, timeout=60)

    def respond(request):
        if len(request.messages) > 1:
            return done()
        number = everyone.wait()
        key = ways[number % len(ways)](request.headers)
        live.call("calculate", {"expression": f"{number} + 0"}, **key)
        live.solve(**key)
        return f"{done()} ({number})"

    summary, played = live.run(f"chat:{provider(respond).url}", "-k", 50, "--concurrency", 50)
    assert summary["passed"] == 50
    for episode in played:
        marked, *others = calls(episode)
        assert said(episode)[0].endswith(f"({marked.arguments['expression'].split()[0]})")
        assert len(others) == len(first_task().actions)


def test_among_many_episodes_a_call_with_no_key_is_refused_and_nothing_is_scored(provider, live, monkeypatch):
    monkeypatch.setattr(service_module, "SECONDS_TO_FINISH", 30)
    answers = []
    _, [episode] = live.run(
        f"chat:{provider(lambda _: answers.append(live.call(*SUM)) or done()).url}", "--concurrency", 2
    )
    assert answers == [f"Error: {NO_KEY}"]
    assert (episode.outcome, calls(episode)) == ("unscored", [])
    assert "--concurrency 1" in episode.log[-1].text


@pytest.mark.parametrize(
    ("acts", "failure", "ending", "sent"),
    [
        (False, Status(429), "aborted", 3),
        (True, Status(429), "aborted", 1),
        (False, Status(429, "insufficient quota"), "aborted", 1),
        (False, Status(503), "aborted", 1),
        (False, Status(401), "aborted", 1),
        (False, Status(422), "aborted", 1),
        (True, Status(422), "agent_error", 1),
        (True, Status(400, "maximum context length exceeded"), "agent_error", 1),
        (True, Raw(CHUNK), "aborted", 1),
        (True, Raw(CHUNK, missing=50), "aborted", 1),
        (True, Raw(CHUNK + 'data: {"error": {"code": 429}}\n\n'), "aborted", 1),
        (True, Raw(CHUNK + 'data: {"error": {"message": "KeyError: 1"}}\n\n'), "agent_error", 1),
        (True, Raw("<html>"), "aborted", 1),
        (False, Raw("", 307, (("location", "/elsewhere"),)), "aborted", 1),
        (False, " ", "agent_error", 1),
    ],
)
def test_an_error_ends_the_episode_by_the_table_and_only_a_refused_message_is_sent_again(
    provider, live, acts, failure, ending, sent
):
    service = provider(lambda _: (acts and live.call(*SUM), failure)[1])
    _, [episode] = live.run(f"chat:{service.url}", "--attempts", 3)
    assert (episode.ending, len(service.requests)) == (ending, sent)


def test_a_rate_limit_that_passes_costs_nothing(provider, live):
    solve = solver(live)
    service = provider(lambda request: Status(429) if len(service.requests) < 3 else solve(request))
    assert live.run(f"chat:{service.url}")[0]["passed"] == 1


@only_in_ci
def test_time_that_runs_out_in_a_rate_limit_is_not_the_agents(provider, live):
    limited = Status(429, headers=(("retry-after", "100"),))
    service = provider(lambda request: limited if request.turn else "What is your email?")
    _, [episode] = live.run(f"chat:{service.url}", "--episode-timeout", 1)
    assert (episode.ending, len(said(episode))) == ("aborted", 1)


def test_a_service_that_is_down_leaves_the_run_to_be_resumed(live):
    summary, played = live.run(f"chat:http://127.0.0.1:{free_port()}", "--attempts", 2, "-k", 5)
    assert (summary["scored"], len(played)) == (0, 3)
    assert "no connection could be made" in played[0].log[-1].text


def test_an_outage_after_a_wrong_write_fails_the_episode(provider, live):
    orders = builtin()[0].tables["orders"]
    mine = json.dumps([action.arguments for action in first_task().actions])
    other = next(key for key, order in orders.items() if order["status"] == "pending" and key not in mine)
    cancel = "cancel_pending_order", {"order_id": other, "reason": "no longer needed"}
    _, [episode] = live.run(f"chat:{provider(lambda _: live.call(*cancel) and Status(500)).url}")
    assert (episode.ending, episode.outcome) == ("wrong_write", "failed")


@only_in_ci
@pytest.mark.parametrize("hangs_up", [False, True])
def test_the_late_calls_of_a_slow_or_broken_turn_stay_out_of_the_next_episode(provider, live, monkeypatch, hangs_up):
    monkeypatch.setattr(service_module, "QUIET_SECONDS", 0.8)
    late, solve = [], solver(live)

    def go_on_calling():
        while len(late) < 5:
            time.sleep(0.25)
            if (answer := live.call(*SUM)).startswith("Error"):
                late.append(answer)

    def respond(request):
        if len(service.requests) > 1:
            return solve(request)
        live.call(*SUM)
        if hangs_up:
            threading.Thread(target=go_on_calling).start()
            return Raw(CHUNK, missing=50)
        go_on_calling()
        return done()

    service = provider(respond)
    _, [first, second] = live.run(f"chat:{service.url}", "-k", 2, "--episode-timeout", 1)
    assert (first.ending, len(late)) == ("aborted" if hangs_up else "time_limit", 5)
    assert (second.outcome, len(calls(second))) == ("passed", len(first_task().actions))


@only_in_ci
def test_a_running_server_has_the_address_between_runs(provider, monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    with http_server("retail") as (_, url):
        live = Live()
        live.url = f"{url}/live/mcp"
        assert len(rpc(live.url, "tools/list")["tools"]) == len(builtin()[0].offered)
        summary, _ = live.run(f"chat:{provider(solver(live)).url}", "--server", url, "-k", 2)
    assert summary["passed"] == 2


def test_behind_a_public_url_a_service_needs_the_token(provider, live, monkeypatch):
    headers = {"Host": "tau.example", "Authorization": "Bearer sixteen-characters-or-more"}
    agent, flags = (
        f"chat:{provider(solver(live, lambda _: {'headers': headers})).url}",
        ("--public-url", "https://tau.example"),
    )
    assert harness("--agent", agent, *flags).refused("TAU_MCP_TOKEN")
    monkeypatch.setenv("TAU_MCP_TOKEN", "sixteen-characters-or-more")
    assert live.run(agent, *flags)[0]["passed"] == 1


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_the_hosted_connectors_example_gives_its_provider_the_public_address(provider, live, monkeypatch, name):
    def respond(request):
        body = request.body
        url = body["tools"][0]["server_url"] if name == "openai" else body["mcp_servers"][0]["url"]
        live.url = url.replace("https://tau.example", f"http://127.0.0.1:{live.port}")  # as the tunnel would
        assert url.startswith("https://tau.example/tau/s/")
        if len(hosted.requests) == 1:
            live.solve(headers={"Host": "tau.example"})
        return done()

    hosted = provider(respond)
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", hosted.url)
    monkeypatch.setenv(f"{name.upper()}_API_KEY", "none")
    agent = f"py:{ROOT}/examples/agents/with_hosted_connectors.py:{name}_agent"
    assert live.run(agent, "--public-url", "https://tau.example/tau/")[0]["passed"] == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--agent", "chat:"], "names no url"),
        (["--agent", "chat:localhost:8000"], "no usable URL"),
        (["--agent", "chat:http://127.0.0.1:1/?key=abc"], "holds a key"),
        (["--agent", "a2a:http://me:pw@127.0.0.1:1"], "holds a key"),
        (["--agent-params", '{"extra_headers": {"Authorization": "Bearer abc"}}'], "would be stored"),
        (["--agent-params", '{"extra_headers": {"X Y": "z"}}'], "cannot carry"),
        (["--agent-key-var", "NOT_SET_ANYWHERE"], "is not set"),
        (["--agent-params", '{"template": {"a": "b"}, "reply_path": "c"}'], "{message}"),
        (["--agent-params", '{"template": {"a": "{message}"}}'], "needs reply_path"),
        (["--agent-params", '{"template": ["{message}{conversation}"], "reply_path": "c"}'], "conversation_path"),
        (["--agent-base-url", "http://127.0.0.1:1"], "is for a model"),
        (["--agent-temperature", "1"], "is for"),
        (["--ray", "local"], "--ray cannot"),
        (["--public-url", "tau.example"], "takes a base URL"),
        (["--agent", "null", "--public-url", "https://tau.example"], "is for"),
    ],
)
def test_bad_settings_get_one_clear_line(flags, words):
    agent = [] if "--agent" in flags else ["--agent", "chat:http://127.0.0.1:1"]
    assert harness(*agent, *flags, "--limit", 1).refused(words)
