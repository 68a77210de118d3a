"""Run a server until it is stopped."""

import os
import secrets
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import anyio
from mcp.server import stdio

from tau_domains.source import Source
from tau_server.bridge import bridge_server
from tau_server.console import notice
from tau_server.control_client import TOKEN_VARIABLE
from tau_server.http import Access, is_loopback, mcp_token, serve
from tau_server.journal import open_journal
from tau_server.mcp_servers import stdio_server
from tau_server.session_store import SessionStore


async def over_stdio(source: Source, bridge: str | None) -> None:
    server = bridge_server(source.declaration(), bridge) if bridge else stdio_server(SessionStore(source.domain()))
    async with stdio.stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


async def over_http(source: Source, access: Access, state: Path | None, idle: float) -> None:
    domain = source.domain()
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_hex(16)
    about = {"domain": domain.name, "suite": source.suite, "seed": source.seed, "digest": domain.digest}
    with open_journal(state, domain.data_digest) if state else nullcontext() as journal:
        async with serve(SessionStore(domain, idle=idle, journal=journal), replace(access, token=token), about) as url:
            if not os.environ.get(TOKEN_VARIABLE):
                notice(f"For the control routes: {TOKEN_VARIABLE}={token}")
            if not is_loopback(access.host):
                notice(f"For /mcp, as a bearer token: TAU_MCP_TOKEN={mcp_token(token)}")
            notice(f"Serving {domain.name} ({source.suite}) at {url}/mcp")
            await anyio.sleep_forever()
