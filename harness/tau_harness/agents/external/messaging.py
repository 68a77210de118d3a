"""A client that has only MCP speaks through `message_customer`. This makes that look like a reply."""

from collections.abc import Callable

from tau_server.control_client import SessionHandle


async def next_message(session: SessionHandle, on_event: Callable[[], None] = lambda: None) -> str:
    """What the agent says after the customer's latest words, or nothing if the session ends first."""
    while not session.ending:
        latest = next(event for event in reversed(session.log) if event.kind in ("agent", "customer"))
        if latest.kind == "agent":
            return latest.text
        await session.wait(len(session.log))
        on_event()
    return ""
