"""Turn recorded chat messages into a log."""

import ast
import json
from collections.abc import Iterator
from typing import Any, Literal

from tau_domains.suites.sierra_tasks import UNREADABLE
from tau_server.limits import encodable, limit_violation
from tau_server.log import Event

Message = dict[str, Any]


def to_log(messages: list[Message]) -> tuple[list[Event], set[int]]:
    """Return the log, and the positions in it of the calls that have no result."""
    log: list[Event] = []
    waiting: list[int] = []  # results follow their calls in order; ids repeat in some files
    unanswered: set[int] = set()
    for message in _flat(messages):
        role, text = message["role"], text_of(message.get("content"))
        # tau1 drops the calls after a turn's first. But if that one never ran, the conversation cannot have gone on.
        if role in ("assistant", "user") and waiting and log[waiting[0] - 1].kind in ("turn", "customer_turn"):
            raise ValueError(f"its call of {log[waiting[0]].name} has no result, and yet it goes on")
        if role == "tool":
            if waiting:
                unanswered.remove(position := waiting.pop(0))
                log[position].text = text
        elif role in ("assistant", "user") and (calls := message.get("tool_calls")):
            log.append(Event(kind="turn" if role == "assistant" else "customer_turn", text=text, calls=len(calls)))
            unanswered.update(waiting := list(range(len(log), len(log) + len(calls))))
            log += (_call(call, "call" if role == "assistant" else "customer_call") for call in calls)
        elif role in ("assistant", "user"):
            log.append(Event(kind="agent" if role == "assistant" else "customer", text=text))
        elif role not in ("system", "developer"):
            raise ValueError(f"a message has the role {role!r}")
    return log, unanswered


def text_of(content: Any) -> str:
    """Return a message's content as text, whether it is a string, a list of blocks or any other JSON."""
    if isinstance(content, list):
        return "".join(text_of(block.get("text")) for block in content)
    return "" if content is None else encodable(content if isinstance(content, str) else json.dumps(content))


def _flat(messages: list[Message]) -> Iterator[Message]:
    for message in messages:
        yield from message.get("tool_messages") or [message]


def _call(call: dict[str, Any], kind: Literal["call", "customer_call"]) -> Event:
    function = call.get("function") or call
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        arguments = _arguments(arguments)
    if not isinstance(arguments, dict) or limit_violation(arguments):
        return Event(kind=kind, name=text_of(function["name"]), status="invalid")
    return Event(kind=kind, name=text_of(function["name"]), arguments=arguments)


def _arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except UNREADABLE:
        try:  # some forks save a Python literal
            return json.loads(json.dumps(ast.literal_eval(text)))
        except (*UNREADABLE, MemoryError):
            return None
