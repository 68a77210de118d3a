"""Unlock, give and call the 48 tools that no tool list shows. Their names are found in the documents."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any

from tau_domains.banking.checks import Declined
from tau_domains.banking.records import (
    CALLED,
    CUSTOMER_CALLS,
    GIVEN,
    LOGGED_READS,
    TODAY,
    UNLOCKED,
    add,
    hashed,
    listing,
    rows,
)
from tau_domains.banking.texts import described
from tau_domains.banking.tools import (
    accounts,
    credit_cards,
    credit_limits,
    customers,
    debit_cards,
    debit_orders,
    disputes,
    lookups,
    self_service,
)
from tau_domains.database import Database
from tau_domains.errors import Refusal
from tau_domains.task import Action
from tau_domains.tools import Tool, tool

_SUBJECTS = (
    accounts,
    credit_cards,
    credit_limits,
    customers,
    debit_cards,
    debit_orders,
    disputes,
    lookups,
    self_service,
)
_ALL: list[Tool] = [found for subject in _SUBJECTS for found in subject.DISCOVERABLE]
AGENT_TOOLS = {found.name: found for found in _ALL if found.side == "agent"}
CUSTOMER_TOOLS = {found.name: found for found in _ALL if found.side == "customer"}


def _answering(function: Callable[..., str]) -> Callable[..., str]:
    """Answer for a tool that is declined or that raises, as upstream does."""

    @wraps(function)
    def answer(db: Database, /, **arguments: Any) -> str:
        try:
            return function(db, **arguments)
        except Declined as declined:
            return f"Error: {declined}"
        except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            # These come from a value of the wrong type, which is the caller's fault. What was written so far stays.
            db.commit()
            raise Refusal(str(error)) from None

    return answer


@tool(writes=True)
@_answering
def unlock_discoverable_agent_tool(db: Database, agent_tool_name: str) -> str:
    """Unlock a tool that a document names, and learn its parameters."""
    _agent_tool(agent_tool_name)
    add(db, UNLOCKED, agent_tool_name, {})
    description, parameters = described(db, agent_tool_name)
    return (
        f"Tool unlocked: {agent_tool_name}\nDescription: {description}\n\n"
        f"Tool: {agent_tool_name}\nDescription: {description}\nParameters:{parameters}\n\n"
        "You can now use this tool by calling `call_discoverable_agent_tool` with "
        f"agent_tool_name='{agent_tool_name}' and the required arguments."
    )


@tool(writes=True)
@_answering
def call_discoverable_agent_tool(db: Database, agent_tool_name: str, arguments: str = "{}") -> str:
    """Call an unlocked tool, with its arguments as a JSON object in a string."""
    found = _agent_tool(agent_tool_name)
    if agent_tool_name not in db[UNLOCKED]:
        raise Declined(
            f"Tool '{agent_tool_name}' has not been unlocked. You must first use `unlock_discoverable_agent_tool` to "
            "unlock this tool before calling it."
        )
    parsed = _parse(arguments, float)
    try:
        result: str = found.function(db, **parsed)
    except Declined as declined:
        result = f"Error: {declined}"  # upstream logs this call too
    except TypeError as error:
        raise Declined(f"Invalid arguments: {error}") from None
    if found.writes or agent_tool_name in db[LOGGED_READS]:
        key = hashed(16, f"agent_discoverable_tool:{agent_tool_name}")
        add(db, CALLED, key, {"tool_name": agent_tool_name, "status": "CALLED"})
    return result


@tool
def list_discoverable_agent_tools(db: Database) -> str:
    """List the discoverable tools whose use was logged."""
    return f"Your called agent tools:\n{listing(CALLED, rows(db, CALLED))}"


@tool(writes=True)
@_answering
def give_discoverable_user_tool(db: Database, discoverable_tool_name: str, arguments: str = "{}") -> str:
    """Let the customer use a tool that a document names."""
    name = discoverable_tool_name
    known = ["self", *_parameters(_customer_tool(name))]
    parsed = _parse(arguments, int)
    _check_known(parsed, known)
    add(db, GIVEN, _given_key(name), {"tool_name": name, "status": "GIVEN"})
    shown = json.dumps(parsed, indent=2) if parsed else "(no arguments)"
    return (
        f"Tool given to user: {name}\nDescription: {described(db, name)[0]}\nArguments: {shown}\n\n"
        "The user can now execute this action by calling `call_discoverable_user_tool` with "
        f"discoverable_tool_name='{name}' and the same arguments."
    )


@tool(writes=True, side="customer")
@_answering
def call_discoverable_user_tool(db: Database, discoverable_tool_name: str, arguments: str = "{}") -> str:
    """Call a tool that the agent gave, with its arguments as a JSON object in a string."""
    found = _customer_tool(discoverable_tool_name)
    parsed = _parse(arguments, float)
    for parameter in _parameters(found):
        if parameter not in parsed:
            raise Declined(f"Missing required parameter: {parameter}")
    _check_known(parsed, _parameters(found))
    try:
        return _run_given(db, found, parsed)
    except TypeError as error:
        raise Declined(f"Invalid arguments for tool '{found.name}': {error}") from None


@tool(side="customer")
def list_discoverable_user_tools(db: Database) -> str:
    """List the tools that the agent gave."""
    return f"Tools given to you by the agent:\n{listing(GIVEN, rows(db, GIVEN))}"


PREPARATIONS = (unlock_discoverable_agent_tool.name, give_discoverable_user_tool.name)
_WRAPPERS = {
    call_discoverable_agent_tool.name: "agent_tool_name",
    call_discoverable_user_tool.name: "discoverable_tool_name",
}


def unwrap(call: Action) -> Action:
    """Return the call of a discoverable tool that a call makes. Any other call, or an unreadable one, is kept."""
    if call.name in _WRAPPERS:
        with suppress(KeyError, TypeError, ValueError, RecursionError):
            arguments = json.loads(call.arguments.get("arguments", "{}"))
            return Action(name=call.arguments[_WRAPPERS[call.name]], arguments=arguments or {}, side=call.side)
    return call


def under_own_name(found: Tool) -> Tool:
    """Return a discoverable tool as upstream runs it when it is called directly: with no unlock and no agent's log."""
    if found.side == "agent":
        return replace(found, function=_answering(found.function))

    @wraps(found.function)
    def given(db: Database, /, **arguments: Any) -> str:
        inspect.signature(found.function).bind(db, **arguments)
        return _run_given(db, found, arguments)

    return replace(found, function=_answering(given), writes=True)  # even a read is logged


def _run_given(db: Database, found: Tool, arguments: dict[str, Any]) -> str:
    if _given_key(found.name) not in db[GIVEN]:
        raise Declined(
            f"Tool '{found.name}' has not been given to you by the agent. The agent must first use "
            "`give_discoverable_user_tool` to give this tool to you."
        )
    ordered = {parameter: arguments[parameter] for parameter in _parameters(found)}
    key = hashed(16, f"user_discoverable_tool_call:{found.name}:{json.dumps(ordered, sort_keys=True)}")
    add(
        db, CUSTOMER_CALLS, key, {"tool_name": found.name, "arguments": ordered, "called_at": TODAY, "status": "CALLED"}
    )
    result: str = found.function(db, **ordered)
    return result


def _agent_tool(name: str) -> Tool:
    if name not in AGENT_TOOLS:
        raise Declined(f"Unknown agent tool '{name}'. This tool is not available.")
    return AGENT_TOOLS[name]


def _customer_tool(name: str) -> Tool:
    if name not in CUSTOMER_TOOLS:
        raise Declined(f"Unknown discoverable tool '{name}'.")
    return CUSTOMER_TOOLS[name]


def _parse(arguments: str, integers_as: type) -> Any:
    try:
        return json.loads(arguments, parse_int=integers_as)
    except json.JSONDecodeError as error:
        raise Declined(f"Invalid JSON in arguments: {error}") from None


def _parameters(found: Tool) -> list[str]:
    return list(inspect.signature(found.function).parameters)[1:]


def _check_known(arguments: dict[str, Any], known: list[str]) -> None:
    for key in arguments:
        if key not in known:
            raise Declined(f"Unexpected parameter: {key}")


def _given_key(name: str) -> str:
    return hashed(16, f"user_discoverable_tool:{name}")
