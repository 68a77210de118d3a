"""/live/mcp, and a server that has a public URL."""

from contextlib import asynccontextmanager

import pytest

from support.commands import TOKEN, builtin
from tau_server import session_store
from tau_server.http import Access, mcp_token, serve
from tau_server.http_client import http_client
from tau_server.live import NOT_LIVE, Claim
from tau_server.log import Event
from tau_server.prompts import ENDED
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio
A, B = "a" * 32, "b" * 32
SUM = {"name": "calculate", "arguments": {"expression": "1 + 1"}}


@asynccontextmanager
async def served(**access):
    store = SessionStore(builtin()[0])
    async with serve(store, Access(**access)) as url, http_client(headers={"Accept": "application/json"}) as http:

        async def post(method, params=None, path="/live/mcp", **headers):
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
            return await http.post(url + path, json=body if method else {}, headers=headers)

        yield store, post


def text(response):
    return response.json()["result"]["content"][0]["text"]


async def opened(store, key, **claim):
    session = await store.open(SessionOptions(max_steps=9))
    return session, await store.go_live(session, Claim(key=key, **claim))


async def test_between_episodes_it_lists_the_tools_and_the_policy_and_refuses_calls():
    async with served() as (store, post):
        listed = (await post("tools/list")).json()["result"]["tools"]
        assert {tool["name"]: tool["inputSchema"] for tool in listed} == dict(store.domain.schemas_of("agent"))
        policy = (await post("resources/read", {"uri": "tau://policy"})).json()["result"]["contents"][0]["text"]
        assert policy == store.domain.policy
        assert text(await post("tools/call", SUM)) == f"Error: {NOT_LIVE}"
        assert not (await opened(store, A, quiet=60))[1]
        session, is_live = await opened(store, A)
        await post("tools/list")
        assert is_live and not session.log
        assert text(await post("tools/call", SUM, traceparent=f"00-{B}-{'1' * 16}-01")).startswith("2")
        assert [event.kind for event in session.log] == ["client", "call"]


async def test_an_episode_that_is_alone_keeps_others_out_unless_its_harness_has_gone(monkeypatch):
    store = SessionStore(builtin()[0])
    first, _ = await opened(store, A)
    assert not (await opened(store, B, alone=False))[1] and not first.ending
    monkeypatch.setattr(session_store, "ABANDONED_SECONDS", -1)
    second, _ = await opened(store, B)
    assert first.ending == "aborted" and await store.go_live(second, Claim(key=B))


@pytest.mark.parametrize(("ending", "spoils"), [("time_limit", False), ("customer_left", True)])
async def test_a_call_with_an_old_key_is_refused(ending, spoils):
    async with served() as (store, post):
        old, _ = await opened(store, A)
        await old.append(Event(kind="end", ending=ending))
        await store.close(old)
        new, _ = await opened(store, B)
        assert text(await post("tools/call", SUM, path=f"/live/mcp?episode={A}")) == f"Error: {ENDED}"
        assert [event.ending for event in new.log] == (["aborted"] if spoils else [])


async def test_with_a_public_url_no_route_is_open_without_a_token_or_an_id():
    async with served(public_url="https://tau.example", token=TOKEN) as (store, post):
        await opened(store, A)
        for host in ("tau.example", "localhost"):  # a tunnel may rewrite it
            for path in ("/mcp", "/live/mcp", "/sessions"):
                for given in ({}, {"authorization": f"Bearer {A}", "Tau-Episode": A}):
                    assert (await post("tools/list", path=path, host=host, **given)).status_code == 401
            assert (await post("tools/list", host=host, authorization=f"Bearer {mcp_token(TOKEN)}")).status_code == 200
        address = (await post(None, path="/sessions", authorization=f"Bearer {TOKEN}")).json()["mcp_url"]
        assert address.startswith("https://tau.example/s/")
        path = address.removeprefix("https://tau.example")
        assert (await post("tools/list", path=path, host="tau.example")).status_code == 200
        assert (await post("tools/list", path=path, host="other.example")).status_code == 421
