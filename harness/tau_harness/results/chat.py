"""A log as chat messages in OpenAI's format, from the agent's side."""

import json
from collections.abc import Sequence
from typing import Any

from tau_server.log import Event

_ROLES = {"greeting": "assistant", "agent": "assistant", "customer": "user"}


def chat_messages(log: Sequence[Event]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    calls: list[dict[str, Any]] = []
    aside, to_come = "", 0
    for position, event in enumerate(log):
        if event.kind in _ROLES:
            messages.append({"role": _ROLES[event.kind], "content": event.text})
            aside, to_come, calls = "", 0, []
        elif event.kind == "turn":
            aside, to_come, calls = event.text, event.calls, []
        elif event.kind == "call":
            if not (to_come and calls):  # the first call of a batch, or a call by itself
                calls = []
                messages.append({"role": "assistant", "content": aside or None, "tool_calls": calls})
            aside, to_come = "", max(to_come - 1, 0)
            function = {"name": event.name, "arguments": json.dumps(event.arguments or {})}
            calls.append({"id": f"call_{position}", "type": "function", "function": function})
            messages.append(
                {"role": "tool", "tool_call_id": calls[-1]["id"], "name": event.name, "content": event.text}
            )
    return messages


def calls_by_id(log: Sequence[Event]) -> dict[str, Event]:
    """The event behind each call of `chat_messages`."""
    return {f"call_{position}": event for position, event in enumerate(log) if event.kind == "call"}
