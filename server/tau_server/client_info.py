"""Who is calling. Over stateless HTTP, a client of the handshake era says so only in its first request."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp.server import ServerRequestContext

from tau_server.limits import MAX_SESSIONS, encodable

Context = ServerRequestContext[Any, Any]
BRIDGED_PROTOCOL = "Tau-Bridged-Protocol"  # the header in which the bridge says what its own client speaks
TOOLS_AS_TEXT = "Tau-Tools-As-Text"  # its header for a client whose list of tools is out of date
# By path and User-Agent. At /mcp, two clients with the same User-Agent are both taken for the later one.
_introduced: dict[tuple[str, str], dict[str, str]] = {}


def caller(ctx: Context) -> dict[str, str]:
    """Return its name, version and protocol version, as far as they are known."""
    if ctx.method == "initialize":
        params = ctx.params or {}
        info = params.get("clientInfo")
        info = info if isinstance(info, dict) else {}
        return _described(info.get("name"), info.get("version"), params.get("protocolVersion"))
    if known := ctx.session.client_params:
        return _described(known.client_info.name, known.client_info.version, ctx.protocol_version)
    return _introduced.get(_origin(ctx)) or _described(None, None, ctx.protocol_version)


def client_of(ctx: Context) -> dict[str, str]:
    """Return the caller as the log records it: for a bridge, with what it says of the client behind it."""
    headers = ctx.request.headers if ctx.request else {}
    tools = {"tools": "as text"} if TOOLS_AS_TEXT in headers else {}
    return caller(ctx) | _described(None, None, headers.get(BRIDGED_PROTOCOL)) | tools


async def remember_caller(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
    if ctx.method == "initialize" and ctx.request:
        _introduced[_origin(ctx)] = caller(ctx)
        if len(_introduced) > MAX_SESSIONS:
            del _introduced[next(iter(_introduced))]
    return await call_next(ctx)


def _origin(ctx: Context) -> tuple[str, str]:
    if not ctx.request:
        return "", ""
    return ctx.request.scope["path"][:200], ctx.request.headers.get("user-agent", "")[:200]  # its `url` is slow


def _described(name: object, version: object, protocol: object) -> dict[str, str]:
    given = {"name": name, "version": version, "protocol": protocol}
    return {key: encodable(str(value)[:200]) for key, value in given.items() if value}
