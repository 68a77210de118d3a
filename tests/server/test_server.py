import json
import sys
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters, types

from support.commands import TOKEN, builtin, http_server, only_in_ci
from tau_server import limits, session_store
from tau_server.bridge import text_of
from tau_server.control_client import LocalControl
from tau_server.control_routes import control_app
from tau_server.http import Access, _App, mcp_token, serve
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio
ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])
TESTER = types.Implementation(name="test", version="1")


@asynccontextmanager
async def server(**options):
    """Yields an HTTP client of a server in this process, with the token."""
    async with (
        serve(SessionStore(builtin()[0], **options), Access(token=TOKEN)) as url,
        httpx2.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}) as http,
    ):
        yield http


async def opened(http, **options):
    return (await http.post("/sessions", json=options)).json()


def pending_order():
    return next(order for order in builtin()[0].tables["orders"].values() if order["status"] == "pending")


def move_to(city):
    return {"order_id": pending_order()["order_id"], **pending_order()["address"], "city": city}


def cancellation():
    return {"order_id": pending_order()["order_id"], "reason": "no longer needed"}


@ERAS
async def test_sessions_are_private_and_their_logs_can_be_read(mode):
    async with server() as http:
        mine, yours = await opened(http), await opened(http)
        async with Client(mine["mcp_url"], mode=mode) as me, Client(yours["mcp_url"], mode=mode) as you:
            assert not (await me.call_tool("cancel_pending_order", cancellation())).is_error
            seen = await you.call_tool("get_order_details", {"order_id": pending_order()["order_id"]})
        assert json.loads(text_of(seen))["status"] == "pending"
        assert seen.structured_content is None
        record = (await http.get(f"/sessions/{mine['id']}")).json()
        assert [event["kind"] for event in record["log"]] == ["client", "call"]
        assert (record["log"][0]["client"]["protocol"] == "2026-07-28") == (mode == "auto")
        assert record["changes"]["orders"][pending_order()["order_id"]]["status"] == "cancelled"


@ERAS
async def test_the_policy_is_offered_three_ways_unless_it_is_withheld(mode):
    policy = builtin()[0].policy
    async with server() as http:
        async with Client((await opened(http))["mcp_url"], mode=mode) as client:
            assert client.instructions == policy
            assert (await client.read_resource("tau://policy")).contents[0].text == policy
            assert (await client.get_prompt("policy")).messages[0].content.text == policy
        async with Client((await opened(http, policy=False))["mcp_url"], mode=mode) as client:
            assert not client.instructions
            assert not (await client.list_resources()).resources
            assert not (await client.list_prompts()).prompts


async def test_tools_say_whether_they_write():
    async with server() as http, Client((await opened(http))["mcp_url"]) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert hints["get_order_details"].read_only_hint
    assert hints["cancel_pending_order"].destructive_hint
    assert not hints["transfer_to_human_agents"].read_only_hint
    assert "message_customer" not in hints


async def test_only_a_call_that_cannot_run_is_an_error_and_none_changes_anything():
    async with server() as http:
        session = await opened(http)
        async with Client(f"{session['mcp_url']}?exact") as client:
            refused = await client.call_tool("get_order_details", {"order_id": "#W0"})
            unknown = await client.call_tool("drop_tables", {})
            wrong = await client.call_tool("cancel_pending_order", {**cancellation(), "force": True})
            assert (await http.delete(f"/sessions/{session['id']}")).json()["changes"] == {}
            late = await client.call_tool("cancel_pending_order", cancellation())
        assert (await http.get(f"/sessions/{session['id']}")).status_code == 404
    assert (text_of(refused), refused.is_error) == ("Error: Order not found", False)
    for result, words in [(unknown, "'drop_tables' not found"), (wrong, "'force'"), (late, "over")]:
        assert result.is_error
        assert words in text_of(result)


@pytest.mark.parametrize("path", ["/sessions", "/about", "/mcp", "/s/anything/mcp", "/nowhere"])
async def test_host_and_origin_are_checked_on_every_route(path):
    async with server() as http:
        assert (await http.post(path, headers={"Host": "rebound.example"})).status_code == 421
        assert (await http.post(path, headers={"Host": "localhost.rebound.example:80"})).status_code == 421
        assert (await http.post(path, headers={"Origin": "https://page.example"})).status_code == 403
        assert (await http.post(path, headers={"Origin": "null"})).status_code == 403
        assert (await http.post(path, headers={"Origin": "http://localhost:6274"})).status_code not in (403, 421)


async def test_control_routes_need_the_token_and_explain_a_bad_request():
    async with server() as http:
        session = await opened(http)
        for token in ("", "Bearer wrong", f"Bearer {session['id']}", f"Bearer {mcp_token(TOKEN)}"):
            assert (await http.get(f"/sessions/{session['id']}", headers={"Authorization": token})).status_code == 401
        assert "goal" in (await opened(http, goal={}))["error"]
        assert "products" in (await opened(http, setup={"order": {}}))["error"]
        assert (await http.post("/sessions", content=b"{")).status_code == 400
        forged = {"kind": "call", "name": "cancel_pending_order"}
        assert (await http.post(f"/sessions/{session['id']}/events", json=forged)).status_code == 400


async def test_a_queued_episode_goes_when_the_harness_that_waits_on_it_does():
    async with server() as http:
        path = f"/sessions/{(await opened(http, max_steps=9))['id']}"
        await http.post(f"{path}/queue")
        with pytest.raises(httpx2.ReadTimeout):
            await http.get(f"{path}/events?wait", timeout=0.5)
        with anyio.fail_after(10):
            while (await http.get(path)).status_code != 404:
                await anyio.sleep(0.01)


async def test_off_loopback_the_shared_address_needs_a_token():
    store = SessionStore(builtin()[0])
    app = _App(store, Access(host="0.0.0.0", token=TOKEN), control_app(store, {}))  # never bound: called directly
    transport = httpx2.ASGITransport(app)
    async with app.shared[True].run(), httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        assert (await http.get("/mcp")).status_code == 401
        assert (await http.get("/mcp", headers={"Authorization": f"Bearer {mcp_token(TOKEN)}"})).status_code == 405


@ERAS
async def test_each_chat_at_the_shared_address_gets_its_own_sandbox(mode):
    async with server() as http, Client(f"{http.base_url}/mcp", mode=mode) as client:
        welcomes = [text_of(await client.call_tool("start_session", {})) for _ in range(2)]
        assert builtin()[0].policy in welcomes[0]
        for welcome in welcomes:
            result = await client.call_tool(
                "cancel_pending_order", {**cancellation(), "session_id": welcome.split()[1]}
            )
            assert json.loads(text_of(result))["status"] == "cancelled"
        assert (await client.call_tool("cancel_pending_order", cancellation())).is_error


@only_in_ci
@ERAS
async def test_over_stdio_start_session_replaces_the_sandbox(mode):
    command = StdioServerParameters(command=sys.executable, args=["-m", "tau_server", "retail"])
    async with Client(command, mode=mode) as client:
        first, again = [text_of(await client.call_tool("cancel_pending_order", cancellation())) for _ in range(2)]
        assert builtin()[0].policy in text_of(await client.call_tool("start_session", {}))
        assert text_of(await client.call_tool("cancel_pending_order", cancellation())) == first != again


@only_in_ci
async def test_a_thousand_sessions_writing_one_order_never_see_each_other():
    control, seen = LocalControl(SessionStore(builtin()[0])), {}
    order, written, everyone = pending_order()["order_id"], set(), anyio.Event()

    async def one(city):
        async with (await control.open(SessionOptions())).client(TESTER) as client:
            await client.call_tool("modify_pending_order_address", move_to(city))
            written.add(city)
            if len(written) == 1000:
                everyone.set()
            await everyone.wait()
            result = await client.call_tool("get_order_details", {"order_id": order})
            seen[city] = json.loads(text_of(result))["address"]["city"]

    async with anyio.create_task_group() as group:
        for number in range(1000):
            group.start_soon(one, f"City {number}")
    assert len(seen) == 1000
    assert all(city == found for city, found in seen.items())


async def test_parallel_calls_in_one_session_equal_the_serial_order_of_its_log():
    domain = builtin()[0]
    calls = [("modify_pending_order_address", move_to(f"City {number}")) for number in range(20)]
    calls[10:10] = [("cancel_pending_order", cancellation())] * 3
    async with server() as http:
        session = await opened(http)
        async with Client(session["mcp_url"]) as client, anyio.create_task_group() as group:
            for call in calls:
                group.start_soon(client.call_tool, *call)
        record = (await http.get(f"/sessions/{session['id']}")).json()
    db, log = domain.open(), record["log"][1:]
    assert len(log) == len(calls)
    assert [domain.call(db, event["name"], event["arguments"]).text for event in log] == [e["text"] for e in log]
    assert db.changes() == record["changes"]


def nested(depth):
    return [nested(depth - 1)] if depth else "x"


@pytest.mark.parametrize(
    ("value", "words"),
    [("x" * 60_000, "longer"), ([0] * 60_000, "longer"), (nested(40), "nested"), (10**30, "smaller")],
    ids=["text", "list", "depth", "number"],
)
async def test_arguments_past_a_limit_are_refused_and_not_kept(value, words):
    async with server() as http:
        session = await opened(http)
        async with Client(session["mcp_url"]) as client:
            assert words in text_of(await client.call_tool("calculate", {"expression": value}))
            assert text_of(await client.call_tool("calculate", {"expression": "1+1"})) == "2.0"
        assert len((await http.get(f"/sessions/{session['id']}")).content) < 1000


async def test_a_body_past_the_limit_is_refused():
    async with server() as http:
        for path in ("/sessions", (await opened(http))["mcp_url"]):
            assert (await http.post(path, json={"x": "x" * limits.MAX_BODY})).status_code == 413


async def test_a_session_that_uses_up_its_calls_ends_alone():
    store = SessionStore(builtin()[0])
    greedy, modest = await store.open(SessionOptions()), await store.open(SessionOptions())
    results = [(await greedy.call("calculate", {"expression": "1"})).status for _ in range(limits.MAX_CALLS + 1)]
    assert (results[-2:], greedy.ending) == (["ok", "invalid"], "step_limit")
    assert (await modest.call("calculate", {"expression": "1"})).status == "ok"


async def test_a_full_server_refuses_new_sessions_until_one_ends(monkeypatch):
    monkeypatch.setattr(session_store, "MAX_SESSIONS", 2)
    async with server() as http:
        first, _ = await opened(http), await opened(http)
        assert (await http.post("/sessions", json={})).status_code == 503
        await http.delete(f"/sessions/{first['id']}")
        assert "id" in await opened(http)


async def test_an_idle_session_expires_and_a_used_one_does_not(monkeypatch):
    now = [0]
    monkeypatch.setattr(session_store, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    store = SessionStore(builtin()[0], idle=60)
    idle, used = await store.open(SessionOptions()), await store.open(SessionOptions())
    for now[0] in (40, 80):
        await store.expire()
        assert store.get(used.id) is used
    assert store.get(idle.id) is None
    assert "over" in (await store.for_agent(idle.id).call("calculate", {"expression": "1"})).text


@only_in_ci
async def test_the_command_serves_http_on_loopback_and_says_what_it_serves():
    with http_server("airline", "--seed", 3) as (_, url):
        about = httpx2.get(f"{url}/about", headers={"Authorization": f"Bearer {TOKEN}"}).json()
    assert url.startswith("http://127.0.0.1:")
    assert (about["domain"], about["suite"], about["seed"]) == ("airline", "builtin", 3)
