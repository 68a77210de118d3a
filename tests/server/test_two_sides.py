"""The customer's tools: who can reach them, how they are logged and what they cost."""

from dataclasses import replace

import pytest
from mcp import Client

from support.desk import TESTER, Desk, control
from tau_domains.domain import digest
from tau_domains.errors import InputError
from tau_server import rules
from tau_server.bridge import text_of
from tau_server.control_client import ServerError
from tau_server.log import Event, calls_run
from tau_server.session import Session, SessionOptions

pytestmark = pytest.mark.anyio
DOMAIN = Desk().domain
PHONE = ("status", "reboot")


@pytest.mark.parametrize("remote", [False, True])
async def test_each_side_reaches_only_its_own_tools_and_the_log_holds_both(remote):
    async with control(DOMAIN, remote) as sessions:
        session = await sessions.open(SessionOptions(customer_tools=PHONE, ending_tools=("reboot",)))
        async with session.customer_client(TESTER) as customer:
            assert [tool.name for tool in (await customer.list_tools()).tools] == list(PHONE)
            assert not (await customer.list_resources()).resources
            said = [text_of(await customer.call_tool(name, {})) for name in ("status", "reboot", "held")]
            assert said == ["the customer's", "rebooted", "Error: Tool 'held' not found."]
        async with session.client(TESTER) as agent:
            assert "reboot" not in [tool.name for tool in (await agent.list_tools()).tools]
            said = [text_of(await agent.call_tool(name, {})) for name in ("status", "reboot")]
            assert said == ["the agent's", "Error: Tool 'reboot' not found."]
        await session.refresh()
    assert [event.kind for event in session.log] == [*["customer_call"] * 3, "client", "call", "call"]
    assert [action.side for action in calls_run(session.log)] == ["customer", "customer", "agent"]
    assert DOMAIN.after(calls_run(session.log)).changes() == {"phone": {"1": {"boots": 1}}}


async def test_the_customer_has_only_the_tools_that_were_named():
    async with control(DOMAIN) as sessions:
        async with (await sessions.open(SessionOptions(customer_tools=("status",)))).customer_client(TESTER) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["status"]
            assert text_of(await client.call_tool("reboot", {})) == "Error: Tool 'reboot' not found."
        with pytest.raises(InputError, match="Did you mean 'reboot'"):
            await sessions.open(SessionOptions(customer_tools=("rebot",)))


async def test_nothing_that_the_agent_has_leads_to_the_customers_side():
    async with control(DOMAIN, remote=True) as remote:
        assert "customer_id" not in await remote.request("POST", "/sessions", "{}")
        options = SessionOptions(customer_tools=PHONE, max_steps=9, messaging=True)
        opened = await remote.request("POST", "/sessions", options.model_dump_json())
        async with Client(opened["customer_mcp_url"]) as customer:
            assert not customer.instructions
            await customer.call_tool("reboot", {})
        await remote.request("POST", f"/sessions/{opened['id']}/queue")
        async with Client(f"{remote.url}/mcp") as agent:
            seen = [await agent.call_tool("start_session", {}), await agent.list_tools()]
            assert opened["id"] in str(seen)
            assert "reboot" not in str(seen) and opened["customer_id"] not in str(seen)
            assert (await agent.call_tool("status", {"session_id": opened["customer_id"]})).is_error
        for path in (f"/c/{opened['id']}/mcp", f"/s/{opened['customer_id']}/mcp", "/c/None/mcp", "/c//mcp"):
            assert (await remote.http.post(remote.url + path, json={})).status_code == 404
        with pytest.raises(ServerError, match="through MCP"):
            await remote.request("POST", f"/sessions/{opened['id']}/events", '{"kind": "customer_call"}')
        await remote.request("DELETE", f"/sessions/{opened['id']}")
        assert (await remote.http.post(opened["customer_mcp_url"], json={})).status_code == 404


async def played(moves, **options):
    """The ending after each move: a `t`urn of two calls, a `c`all, an `f`ailed call, a `m`essage, the `a`gent's `x`."""
    session, endings = Session("s", DOMAIN, SessionOptions(customer_tools=PHONE, **options)), []
    for move in moves:
        if move in "cf":
            await session.run(Event(kind="customer_call", name="reboot" if move == "c" else "nothing", arguments={}))
        elif move == "x":
            await session.call("nothing", {})
        else:
            kind = {"t": "customer_turn", "m": "customer", "a": "agent"}[move]
            await session.append(Event(kind=kind, calls=2 if move == "t" else 0, last=move == "t"))
        endings.append(session.ending)
    return endings


@pytest.mark.parametrize(
    ("moves", "limit", "ending"),
    [
        ("cc", {"max_steps": 4}, "step_limit"),  # a turn and its result, twice
        ("tccma", {"max_steps": 4}, "step_limit"),
        ("matcc", {"max_steps": 3}, "step_limit"),  # not tested between a turn and its results
        ("fmx", {"max_errors": 2}, "error_limit"),  # both sides' failures
        ("tfc", {"max_errors": 1, "max_steps": 2}, "error_limit"),
    ],
)
async def test_upstream_counts_the_customers_steps_and_errors(moves, limit, ending):
    assert await played(moves, all_steps_count=True, **limit) == [*[None] * (len(moves) - 1), ending]


async def test_under_our_rules_the_customers_calls_cost_the_agent_nothing():
    assert await played("tffcmatffcm", max_steps=1, max_errors=1) == [*[None] * 10, "step_limit"]


async def test_a_customer_who_never_stops_calling_leaves_the_episode_unscored(monkeypatch):
    monkeypatch.setattr(rules, "MAX_CALLS", 3)
    assert await played("accc", max_steps=9) == [None, None, None, "aborted"]


def test_the_digest_covers_the_customers_tools_only_where_there_are_some():
    one_sided = replace(DOMAIN, tools=list(DOMAIN.offered.values()))
    descriptions = [tool.description for tool in one_sided.tools]
    assert one_sided.digest == digest([DOMAIN.data_digest, DOMAIN.policy, DOMAIN.schemas, descriptions])
    assert one_sided.digest != DOMAIN.digest
