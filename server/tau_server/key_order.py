"""Send each tool's schema with its keys in their own order.

The SDK writes a result through a model for each protocol version, which moves `type` and other keys. A client passes
the schema on to its model as text, so the order is part of the prompt.
"""

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from typing import Any

from mcp import types

from tau_server.client_info import Context

_schemas: ContextVar[dict[str, Any]] = ContextVar("schemas")


def remember_schemas(tools: Iterable[types.Tool]) -> None:
    """Note the schemas that this request is answered with."""
    _schemas.get({}).update((tool.name, tool.input_schema) for tool in tools)


async def restore_schemas(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
    """Put the noted schemas in place of the SDK's copies. This is middleware."""
    if ctx.method != "tools/list":
        return await call_next(ctx)
    schemas: dict[str, Any] = {}
    token = _schemas.set(schemas)
    try:
        result = await call_next(ctx)
    finally:
        _schemas.reset(token)
    return {**result, "tools": [{**tool, "inputSchema": schemas[tool["name"]]} for tool in result["tools"]]}
