"""A stdio server that passes calls on to an HTTP one, for clients that only start commands.

It keeps no session and no connection. So it starts while the harness is down, outlives a restart, and can run twice.
"""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server

from tau_domains.domain import Domain, Result
from tau_server.client_info import BRIDGED_PROTOCOL, Context
from tau_server.http_client import http_client
from tau_server.lenient import DECODED
from tau_server.limits import limit_violation
from tau_server.mcp_servers import build
from tau_server.tool_lists import MESSAGE, START, tool_list

MAX_SECONDS = 50.0  # for a call at /mcp, where a server that is not stuck answers sooner
_SECONDS_TO_LIST = 10.0
_OTHER_TOOLS = (
    "Error: The harness serves another domain or suite than this connection was set up for, or words its tools "
    "differently. Ask your operator to run `tau-harness install claude-desktop`, or to put the entry that the harness "
    "printed into your configuration, and to restart you. Stop until they have."
)


def bridge_server(domain: Domain, url: str, *, words_known: bool = True) -> Server[Any]:
    """Make the bridge for one domain, which gives the tools to list while nothing answers at `url`.

    Without `words_known`, the files with the suite's words have gone, so the server's list is taken once it answers.
    """
    shared = _is_shared(url)
    own_tools = tool_list(domain, messaging=True, start=shared, by_id=shared)

    async def list_tools(ctx: Context) -> list[types.Tool]:
        nonlocal own_tools
        # A client lists tools once, perhaps long before a run starts, so for /mcp the list must not depend on one.
        if not (shared and words_known) and (served := await served_tools(ctx, url)) is not None:
            if not shared:
                return served
            messaging = [tool for tool in own_tools if tool.name == MESSAGE.name]
            own_tools = [tool for tool in served if tool.name != MESSAGE.name] + messaging
        return own_tools

    async def call(ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        began = anyio.current_time()
        if name == START.name and (served := await served_tools(ctx, url)) and _offered(served) != _offered(own_tools):
            return Result(_OTHER_TOOLS, "invalid")
        return await pass_on(ctx, url, name, arguments, spent=anyio.current_time() - began)

    return build(list_tools, call, policy=None)


async def served_tools(ctx: Context, url: str) -> list[types.Tool] | None:
    """Return the tools that are listed at `url`, or None if nothing answers."""
    # The SDK reports a dead address in several ways.
    with anyio.move_on_after(_SECONDS_TO_LIST if _is_shared(url) else None), suppress(Exception):
        async with _connect(ctx, url, {}) as client:
            return (await client.list_tools()).tools
    return None


async def pass_on(
    ctx: Context,
    url: str,
    name: str,
    arguments: dict[str, Any],
    headers: Mapping[str, str] | None = None,
    spent: float = 0,
) -> Result:
    """Make a call at `url`. `spent` is how many seconds the client has already waited for it."""
    try:
        with anyio.move_on_after(MAX_SECONDS - spent if _is_shared(url) else None):
            async with _connect(ctx, url, headers or {}) as client:
                meta: Any = {DECODED: True} if DECODED in (ctx.meta or {}) else None
                progress = ctx.session.report_progress
                result = await client.call_tool(name, arguments, progress_callback=progress, meta=meta)
            return Result(text_of(result), "invalid" if result.is_error else "ok")
    except Exception:
        if problem := limit_violation(arguments):  # too large for the server even to read
            return Result(f"Error: {problem}", "invalid")
    advice = "Ask your operator to start or resume the harness, and stop until they have."
    return Result(f"Error: No harness answers at {url}. {advice}", "invalid")


def text_of(result: types.CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, types.TextContent))


@asynccontextmanager
async def _connect(ctx: Context, url: str, more_headers: Mapping[str, str]) -> AsyncIterator[Client]:
    token, caller = os.environ.get("TAU_MCP_TOKEN"), ctx.session.client_params
    headers = {BRIDGED_PROTOCOL: ctx.protocol_version, **more_headers}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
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


def _is_shared(url: str) -> bool:
    return "/s/" not in url


def _offered(tools: list[types.Tool]) -> list[object]:
    """Describe the domain's tools. A server lists `message_customer` only while it has use for it."""
    own = (tool for tool in tools if tool.name != MESSAGE.name)
    return [(tool.name, tool.description, tool.input_schema) for tool in own]
