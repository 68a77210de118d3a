"""What the recorded calls do not reach: odd arguments, rare states, and a session through MCP."""

import json

import pytest
from mcp import types

from support.banking import discovered, load
from support.commands import EVERYTHING
from tau_domains.task import Action
from tau_server.bridge import text_of
from tau_server.control_client import LocalControl
from tau_server.rules import SessionOptions
from tau_server.session_store import SessionStore

ODD = [None, True, 0, -1, 1.5, 1e308, float("inf"), float("nan"), "", "nan", "²²²²", "\ud800", "{x}", [], [1], {"a": 1}]
CARD = "dbc_lj82d4f1a9_bluest"


def last_result(domain, calls, setup=None):
    db = domain.open(setup)
    return [domain.call(db, call.name, call.arguments, call.side) for call in calls][-1], db


def test_no_argument_crashes_a_discoverable_tool(checkout):
    """A crash leaves an episode unscored, which would let an agent's slip raise its score."""
    domain, tasks = load(checkout)
    tried = set()
    for task in tasks.values():
        db = domain.open(task.setup)
        for action in task.actions:
            name = action.arguments.get("agent_tool_name") or action.arguments.get("discoverable_tool_name")
            if "arguments" in action.arguments and (action.name, name) not in tried:
                tried.add((action.name, name))
                given = json.loads(action.arguments["arguments"])
                spoiled = [{**given, key: odd} for key in (*given, "db") for odd in ODD[:: 1 if EVERYTHING else 3]]
                for inner in (*spoiled, *ODD, list(given)):
                    arguments = {**action.arguments, "arguments": json.dumps(inner)}
                    assert domain.call(db.copy(), action.name, arguments, action.side).status != "crashed", arguments
                for inner in spoiled:
                    assert domain.call(db.copy(), name, inner, action.side).status != "crashed", (name, inner)
            domain.call(db, action.name, action.arguments, action.side)
    assert len(tried) > 35


def test_a_banks_own_alert_cannot_be_cleared(checkout):
    domain, _ = load(checkout)
    card = {**domain.tables["debit_cards"][CARD], "fraud_alert_active": True, "alert_source": "bank_initiated"}
    calls = discovered("clear_debit_card_fraud_alert_4892", card_id=CARD, reason="customer_verified")
    result, db = last_result(domain, calls, {"debit_cards": {CARD: card}})
    assert result == (domain.tables["_texts"]["bank_alert"]["text"], "ok")
    assert db["debit_cards"][CARD] == card


def test_a_late_payment_ends_the_run_of_payments_on_time(checkout):
    payments = {
        status + month: {"credit_card_account_id": "c", "payment_date": month, "amount": "$1", "status": status}
        for month, status in (("08", "ON_TIME"), ("09", "LATE"), ("10", "ON_TIME"))
    }
    calls = discovered("get_payment_history_6183", credit_card_account_id="c", months=3)
    assert "on-time payments: 1\n" in last_result(load(checkout)[0], calls, {"payment_history": payments})[0].text


def test_an_unknown_reason_for_a_transfer_gets_an_ordinary_result(checkout):
    call = Action(name="transfer_to_human_agents", arguments={"summary": "", "reason": "bored"})
    result, _ = last_result(load(checkout)[0], [call])
    assert result.status == "ok"
    assert result.text.startswith("Error: Invalid transfer reason 'bored'. Must be one of: fraud_or_security_concern, ")


@pytest.mark.anyio
async def test_a_client_sees_only_the_listed_tools_and_gets_a_whole_search_result(checkout):
    domain, _ = load(checkout)
    session = await LocalControl(SessionStore(domain)).open(SessionOptions())
    async with session.client(types.Implementation(name="test", version="1")) as client:
        listed = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        found = text_of(await client.call_tool("grep", {"pattern": "dispute"}))
        frozen = text_of(await client.call_tool("freeze_debit_card_3892", {"card_id": CARD}))
    assert listed == domain.schemas
    assert len(listed) == 16
    assert len(found) > 20_000
    assert found == domain.call(domain.open(), "grep", {"pattern": "dispute"}).text
    assert frozen.startswith("Debit Card Frozen")  # upstream runs a discoverable tool under its own name too
