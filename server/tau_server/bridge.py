"""A stdio server that passes calls on to an HTTP one, for clients that only start commands.

It keeps no session and no connection. So it starts while the harness is down, outlives a restart, and can run twice.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server

from tau_domains.domain import Domain, Result
from tau_server.client_info import BRIDGED_PROTOCOL, Context
from tau_server.http_client import http_client
from tau_server.lenient import DECODED
from tau_server.limits import limit_violation
from tau_server.mcp_servers import build, tool_list

_OTHER_TOOLS = (
    "Error: The harness serves another domain or suite than this connection was set up for, or words its tools "
    "differently. Ask your operator to "
    "put the entry that it printed into your configuration and to restart you, and stop until they have."
)


def bridge_server(domain: Domain, url: str, *, words_known: bool = True) -> Server[Any]:
    """Make the bridge. `domain` gives the tools to list while nothing answers at `url`.

    Without `words_known`, the files with the suite's words have gone, so the server's list is taken once it answers.
    """
    shared = "/s/" not in url
    own_tools = tool_list(domain, messaging=True, start=shared, by_id=shared)

    @asynccontextmanager
    async def connect(ctx: Context) -> AsyncIterator[Client]:
        token, caller = os.environ.get("TAU_MCP_TOKEN"), ctx.session.client_params
        headers = {BRIDGED_PROTOCOL: ctx.protocol_version} | ({"Authorization": f"Bearer {token}"} if token else {})
        async with (
            http_client(httpx2.Timeout(None, connect=5), headers) as http,
            Client(
                streamable_http_client(url, http_client=http),
                client_info=caller.client_info if caller else None,
                mode="2026-07-28",
                validate_tool_results=False,
            ) as client,
        ):
            yield client

    async def list_tools(ctx: Context) -> list[types.Tool]:
        nonlocal own_tools
        # A client lists tools once, perhaps long before a run starts, so for /mcp the list must not depend on one.
        if not (shared and words_known):
            try:
                async with connect(ctx) as client:
                    served = (await client.list_tools()).tools
                if not shared:
                    return served
                messaging = [tool for tool in own_tools if tool.name == "message_customer"]
                own_tools = [tool for tool in served if tool.name != "message_customer"] + messaging
            except Exception:  # the SDK reports a dead address in several ways
                pass
        return own_tools

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        try:
            async with connect(ctx) as client:
                if name == "start_session" and _offered((await client.list_tools()).tools) != _offered(own_tools):
                    return Result(_OTHER_TOOLS, "invalid")
                meta: Any = {DECODED: True} if DECODED in (ctx.meta or {}) else None
                progress = ctx.session.report_progress
                result = await client.call_tool(name, arguments, progress_callback=progress, meta=meta)
        except Exception:
            if problem := limit_violation(arguments):  # too large for the server even to read
                return Result(f"Error: {problem}", "invalid")
            advice = "Ask your operator to start or resume the harness, and stop until they have."
            return Result(f"Error: No harness answers at {url}. {advice}", "invalid")
        return Result(text_of(result), "invalid" if result.is_error else "ok")

    return build(list_tools, call, policy=None)


def _offered(tools: list[types.Tool]) -> list[object]:
    """Describe the tools, apart from `message_customer`, which a server lists only while it has use for it."""
    return [(tool.name, tool.description, tool.input_schema) for tool in tools if tool.name != "message_customer"]


def text_of(result: types.CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, types.TextContent))
