"""Call one side's tools over MCP, and run the calls that a model wrote."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from mcp import Client, types

from tau_domains.task import Side
from tau_harness.errors import Ended
from tau_harness.models.text import parsed
from tau_server.bridge import text_of
from tau_server.control_client import SessionHandle
from tau_server.limits import MAX_TEXT, encodable, limit_violation
from tau_server.log import Event

Json = dict[str, Any]
OURSELVES = types.Implementation(name="tau-harness", version="")


class Tools:
    """One side's tools, for the agents and customers that run in our own process."""

    def __init__(self, client: Client | None, session: SessionHandle) -> None:
        """`client` is the agent's. Without one these are the customer's tools, and each request connects anew."""
        self._client, self._session = client, session
        self.side: Side = "agent" if client else "customer"

    async def listed(self) -> list[types.Tool]:
        async with self._connected() as client:
            return (await client.list_tools()).tools

    async def call(self, name: str, arguments: Json) -> str:
        """Return the result's text, or raise `Ended` if the call ended the episode."""
        # What the server would refuse may not even get there, and a transport's error would leave the episode unscored.
        if problem := limit_violation([name, arguments]):
            return await self.reject(name, problem)
        async with self._connected() as client:
            result = await client.call_tool(name, arguments)
        await self._session.refresh()
        if self._session.ending:
            raise Ended
        return text_of(result)

    async def reject(self, name: str, problem: str) -> str:
        """Log a call that cannot be sent. It costs a step, and its caller reads the error."""
        text = encodable(f"Error: {problem}")
        event = Event(kind="call", name=encodable(name[:200]), text=text, status="invalid")
        await self._append(event)
        if self._session.ending:
            raise Ended
        return text

    async def run(self, message: Json, calls: Sequence[Json], aside: str) -> list[Json]:
        """Run calls of a model's message as one turn, and return what goes into its history: it, then the results."""
        await self._append(Event(kind="turn", text=encodable(aside[:MAX_TEXT]), calls=len(calls)))
        kept, results = [], []
        for call in calls:
            name, written = call["function"].get("name") or "", call["function"].get("arguments") or "{}"
            arguments = parsed(written) if isinstance(written, str) else written  # a trainer may give an object
            if isinstance(arguments, dict):
                text = await self.call(name, arguments)
            else:
                text = await self.reject(name, f"The arguments are not a JSON object: {written!s:.500}")
                written = "{}"
            # Providers refuse a history with broken JSON or an impossible name, which would pass for their outage.
            name = re.sub(r"[^\w-]", "_", name[:64], flags=re.ASCII) or "unnamed"
            kept.append({**call, "function": {**call["function"], "name": name, "arguments": written}})
            results.append({"role": "tool", "tool_call_id": call.get("id"), "name": name, "content": text})
        return [{**message, "tool_calls": kept}, *results]

    async def _append(self, event: Event) -> None:
        if self.side == "customer":
            event.kind = "customer_turn" if event.kind == "turn" else "customer_call"
        await self._session.append(event)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        if self._client:
            yield self._client
        else:
            async with self._session.customer_client(OURSELVES) as client:
                yield client


def customers_tools(session: SessionHandle) -> Tools:
    return Tools(None, session)


def tool_specs(tools: list[types.Tool]) -> list[Json]:
    """Return tools in OpenAI's format."""
    return [
        {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.input_schema}}
        for t in tools
    ]
