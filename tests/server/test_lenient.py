"""What outside clients send in place of what the protocol asks for, and reaching a server past a proxy."""

import asyncio
import json

import anyio
import httpx2
import pytest
from mcp import Client

from support.desk import TESTER, Desk, control
from tau_server.bridge import bridge_server, text_of
from tau_server.http import Access, serve
from tau_server.http_client import http_client, is_this_machine
from tau_server.log import Event
from tau_server.mcp_servers import stdio_server
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio
DOMAIN = Desk().domain
LINES = [{"item": "7", "count": 2}]


def call(name, arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


async def test_outside_clients_arguments_are_repaired_where_their_meaning_is_plain():
    cases = [  # what is sent, what is logged, whether it was decoded, and what was left out
        ({"lines": LINES, "code": "[1]", "most": None}, {"lines": LINES, "code": "[1]", "most": None}, False, ()),
        ({"lines": json.dumps(LINES), "code": "12"}, {"lines": LINES, "code": "12"}, True, ()),
        ({"lines": json.dumps(json.dumps(LINES))}, {"lines": LINES}, True, ()),
        ({"lines": [json.dumps(LINES[0])]}, {"lines": LINES}, True, ()),
        ({"lines": [{"item": "7", "count": "2"}]}, {"lines": LINES}, True, ()),
        ({"lines": [], "rush": "false", "most": "null"}, {"lines": [], "rush": False, "most": None}, True, ()),
        ({"lines": [], "toolCallId": "a", "rush": None}, {"lines": []}, False, ("toolCallId", "rush")),
        (json.dumps({"lines": LINES}), {"lines": LINES}, True, ()),
    ]
    wrong = [{"lines": "7"}, {"lines": "[7"}, {"lines": None}, {"lines": [], "rush": "1"}, {"lines": [], "most": "NaN"}]
    wrong += [{"lines": "[" * n + "]" * n} for n in (500, 5000)]
    async with control(DOMAIN, remote=True) as remote:
        session = await remote.open(SessionOptions())
        for sent in [*(case[0] for case in cases), *wrong]:
            assert "result" in (await remote.http.post(session.url, json=call("order", sent))).text
        await session.refresh()
    right, rest = session.log[1 : len(cases) + 1], session.log[len(cases) + 1 :]
    assert [(e.status, e.arguments, e.decoded, e.ignored) for e in right] == [("ok", *case[1:]) for case in cases]
    assert [event.status for event in rest] == ["invalid"] * len(wrong)


@pytest.mark.parametrize("remote", [False, True])
async def test_the_harnesss_own_client_gets_no_repairs(remote):
    async with control(DOMAIN, remote) as sessions, (await sessions.open(SessionOptions())).client(TESTER) as client:
        for arguments in ({"lines": "[]"}, {"lines": [], "extra": 1}):
            assert (await client.call_tool("order", arguments)).is_error


async def test_text_is_decoded_over_stdio_and_through_the_bridge_at_the_shared_address():
    async with Client(stdio_server(SessionStore(DOMAIN))) as client:
        assert json.loads(text_of(await client.call_tool("order", {"lines": json.dumps(LINES)})))[0] == LINES
    async with control(DOMAIN, remote=True) as remote, Client(bridge_server(DOMAIN, f"{remote.url}/mcp")) as client:
        session_id = text_of(await client.call_tool("start_session", {})).split()[1]
        assert not (await client.call_tool("order", {"lines": "[]", "session_id": session_id})).is_error
        assert (await remote.request("GET", f"/sessions/{session_id}"))["log"][-1]["decoded"]


async def test_any_accept_header_is_answered_in_a_form_that_it_takes():
    async with control(DOMAIN, remote=True) as remote:
        url = (await remote.open(SessionOptions())).url
        del remote.http.headers["accept"]
        for accept in (None, "", "application/json", "Application/JSON, application/mcp+json", "text/html"):
            headers = {"Content-Type": "Application/JSON; charset=UTF-8"} | (
                {} if accept is None else {"Accept": accept}
            )
            answer = await remote.http.post(url, json=call("status", {}), headers=headers)
            assert answer.headers["content-type"] == "application/json"
            assert answer.json()["result"]["content"][0]["text"] == "the agent's"
        for accept in ("text/event-stream", "*/*"):
            answer = await remote.http.post(url, json=call("status", {}), headers={"Accept": accept})
            assert answer.headers["content-type"].startswith("text/event-stream") and "the agent's" in answer.text
        assert (await remote.http.post(url, json={"jsonrpc": "2.0", "method": "notifications/initialized"})).is_success


async def test_a_json_client_that_hangs_up_gets_the_reply_when_it_asks_again():
    store = SessionStore(DOMAIN)
    session = await store.open(SessionOptions(messaging=True))
    async with serve(store, Access()) as base, http_client(headers={"Accept": "application/json"}) as http:
        with anyio.fail_after(20):
            url, body = f"{base}/s/{session.id}/mcp", call("message_customer", {"message": "Hello?"})
            first = asyncio.create_task(http.post(url, json=body))
            await session.wait_past(1)
            first.cancel()
            while session.waiting:
                await anyio.sleep(0.01)
            await session.append(Event(kind="customer", text="Yes."))
            assert (await http.post(url, json=body)).json()["result"]["content"][0]["text"] == "Yes."


@pytest.fixture
async def proxy(monkeypatch):
    """A proxy on loopback that answers everything itself. Gives the first line of each request."""
    seen = []

    async def answer(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[0])
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "")
        for name in ("HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        yield seen


@pytest.mark.parametrize("unusable", [False, True])
async def test_loopback_never_goes_through_a_proxy(proxy, monkeypatch, unusable):
    if unusable:
        monkeypatch.setenv("all_proxy", "nonsense://127.0.0.1")
    async with control(DOMAIN, remote=True) as remote:
        session = await remote.open(SessionOptions())
        async with Client(bridge_server(DOMAIN, session.url.replace("127.0.0.1", "localhost"))) as client:
            assert text_of(await client.call_tool("status", {})) == "the agent's"
        assert proxy == []
        if unusable:
            with pytest.raises(httpx2.ProxyError):
                await remote.http.get("http://server.invalid/about")
        else:
            assert (await remote.http.get("http://server.invalid/about")).text == "ok"
            assert proxy == ["GET http://server.invalid/about HTTP/1.1"]


def test_every_name_for_this_machine_is_known():
    assert all(map(is_this_machine, ["127.0.0.2", "::1", "localhost.", "a.localhost", "0.0.0.0", "::ffff:127.0.0.1"]))
    assert not any(map(is_this_machine, ["localhost.example", "127.0.0.1.example"]))
