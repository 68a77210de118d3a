"""A stdio server that passes calls on to an HTTP one, for clients that only start commands.

It keeps no state and no connection. So it starts while the harness is down, outlives a restart, and can run twice.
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
from tau_server.protocol import Context, build, tool_list


def bridge_server(domain: Domain, url: str) -> Server[Any]:
    """`domain` gives the tools to list while nothing answers at `url`."""
    shared = "/s/" not in url

    @asynccontextmanager
    async def connect(ctx: Context) -> AsyncIterator[Client]:
        token, caller = os.environ.get("TAU_MCP_TOKEN"), ctx.session.client_params
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(None, connect=5)) as http,
            Client(
                streamable_http_client(url, http_client=http),
                client_info=caller.client_info if caller else None,
                mode="2026-07-28",
                validate_tool_results=False,
            ) as client,
        ):
            yield client

    async def list_tools(ctx: Context) -> list[types.Tool]:
        # A client lists tools once, perhaps long before a run starts, so for /mcp the list must not depend on one.
        if not shared:
            try:
                async with connect(ctx) as client:
                    return (await client.list_tools()).tools
            except Exception:  # the SDK reports a dead address in several ways
                pass
        return tool_list(domain, messaging=True, start=shared, by_id=shared)

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        try:
            async with connect(ctx) as client:
                result = await client.call_tool(name, arguments, progress_callback=ctx.session.report_progress)
        except Exception:
            advice = "Ask your operator to start or resume the harness, and stop until they have."
            return Result(f"Error: No harness answers at {url}. {advice}", "invalid")
        return Result(text_of(result), "invalid" if result.is_error else "ok")

    return build(list_tools, call, policy=None)


def text_of(result: types.CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, types.TextContent))
