"""Turns the `message_customer` calls of a client that has only MCP into replies."""

from collections.abc import Callable

from tau_server.control_client import SessionHandle


async def next_message(session: SessionHandle, on_event: Callable[[], None] = lambda: None) -> str:
    """Wait for what the agent says after the customer's latest words, or nothing if the session ends first."""
    while not session.ending:
        latest = next(event for event in reversed(session.log) if event.kind in ("agent", "customer"))
        if latest.kind == "agent":
            return latest.text
        await session.wait(len(session.log))
        on_event()
    return ""
