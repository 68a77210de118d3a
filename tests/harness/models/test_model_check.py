"""The check before a run has the shape of a real request, and refuses only on evidence."""

import json

import pytest

from support.completions import HELLO, ORDER, TOOLS, call, one_by_one, said
from support.scripted_model import Raw, Status
from tau_domains.errors import InputError
from tau_harness.models import client
from tau_server.console import verbosity

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("transport")]
OPENING = [{"role": "system", "content": "The policy."}, {"role": "assistant", "content": "Hi! How can I help?"}]
CALL = said("tool_calls", tool_calls=[call()], reasoning="hm")
QUOTA = {"error": {"message": "You exceeded your current quota.", "type": "insufficient_quota"}}


async def test_a_call_is_sent_back_with_a_result(provider, model_at):
    server = provider(one_by_one(CALL, "OK"))
    assert (await model_at(server).check(TOOLS, OPENING)).calls == 2
    *opening, _, own, result = server.requests[1].messages
    assert (opening, server.requests[1].body["tools"]) == (OPENING, TOOLS)
    assert (own["reasoning"], own["tool_calls"], result["tool_call_id"]) == ("hm", [call()], "call_1")


@pytest.mark.parametrize(
    "replies",
    [
        ["I would rather not."],
        [""],
        [said("length", reasoning_content="hm")],
        [said("content_filter")],
        [Status(400, "tool_use_failed")],
        [said(tool_calls=[call(arguments="{")]), Status(400)],
        [CALL, Status(503)],
    ],
)
async def test_a_model_that_shows_no_fault_of_the_set_up_is_run(provider, model_at, replies):
    server = provider(one_by_one(*replies))
    await model_at(server).check(TOOLS, OPENING)
    assert server.requests[0].is_check


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([f"<tool_call>{json.dumps({'name': 'get_order', 'arguments': ORDER})}</tool_call>"], "as text.*tool parser"),
        ([json.dumps({"name": "get_order", "parameters": ORDER})], "as text.*tool parser"),
        ([said(reasoning_content="OK.")], "reasoning parser"),
        ([CALL, said(reasoning_content="OK")], "reasoning parser"),
        ([CALL, Status(400, "unknown role: tool")], "result.*chat template"),
        ([CALL, Status(500, "Jinja Exception: roles must alternate")], "result.*chat template"),
        ([Status(400, "maximum context length is 512 tokens")], "longer context"),
        ([Status(400, "No function tools on /v1/chat/completions. Use /v1/responses.")], "openai/responses/agent"),
        ([Status(400, '"auto" tool choice requires --enable-auto-tool-choice')], "tool parser"),
        ([Status(400, "System role not supported")], "supports_system_message"),
    ],
)
async def test_evidence_of_a_fault_is_refused_with_its_remedy(provider, model_at, replies, words):
    with pytest.raises(InputError, match=words):
        await model_at(provider(one_by_one(*replies))).check(TOOLS, OPENING)


async def test_an_empty_account_stops_at_once(provider, model_at):
    server = provider(lambda _: Raw(json.dumps(QUOTA), 429))
    with pytest.raises(InputError, match="out of credit"):
        await model_at(server, attempts=10).check()
    with pytest.raises(client.ProviderError, match="out of credit"):
        await model_at(server, attempts=10).complete(HELLO, {})
    assert len(server.requests) == 2


@pytest.mark.parametrize("status", [400, 500])
async def test_a_template_that_needs_the_user_first_has_a_recorded_setting(provider, model_at, status):
    server = provider(lambda request: "OK" if request.messages[1]["role"] == "user" else Status(status, "no"))
    with pytest.raises(InputError, match='"user_first": true'):
        await model_at(server).check(TOOLS, OPENING)
    model = model_at(server, user_first=True)
    await model.check(TOOLS, OPENING)
    await model.complete([*OPENING, *HELLO, OPENING[1], *HELLO], {})
    assert server.requests[-1].body == {"model": "agent", "messages": [OPENING[0], *HELLO, OPENING[1], *HELLO]}
    assert model.role.sent == {"user_first": True}


async def test_streaming_is_switched_on_for_an_endpoint_that_only_streams(provider, model_at, capsys):
    def respond(request):
        if not request.body.get("stream"):
            return Status(400, "This model only support stream mode")
        return Status(422, "stream_options: extra field") if "stream_options" in request.body else "OK"

    model = model_at(server := provider(respond))
    with verbosity(True):
        await model.check()
    assert model.role.sent == {"stream": True, "stream_options": None}
    assert "streaming is switched on" in capsys.readouterr().err
    with pytest.raises(InputError, match="Leave stream out"):
        await model_at(server, stream=False).check()


def gemini_limit(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    error = {"code": 429, "message": "You exceeded your current quota.", "status": "RESOURCE_EXHAUSTED"}
    return {"error": {**error, "details": details}}


@pytest.mark.parametrize(
    ("name", "reply", "seconds"),
    [
        ("openai/agent", Status(429, headers=(("retry-after-ms", "7500"), ("Retry-After", "8"))), 7.5),
        ("openai/agent", Status(503, headers=(("Retry-After", "Fri, 31 Dec 2999 23:59:59 GMT"),)), 300),
        ("openai/agent", Raw(json.dumps([gemini_limit("53s")]), 429), 53),
        ("gemini/gemini-2.5-pro", Raw(json.dumps(gemini_limit("53.5s"), indent=2), 429), 53.5),
    ],
)
async def test_the_delay_that_a_server_asks_for_is_kept_to(provider, model_at, monkeypatch, name, reply, seconds):
    model, slept = model_at(provider(one_by_one(reply, "OK")), name), []

    async def sleep(seconds):
        slept.append(seconds)
        model._paused_until.clear()

    monkeypatch.setattr(client, "anyio", type("Patched", (), {"sleep": sleep, "fail_after": client.anyio.fail_after}))
    await model.check()
    assert slept == [seconds]
