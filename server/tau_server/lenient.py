"""Accept what outside clients are known to send in place of what the protocol asks for."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tau_domains.arguments import with_text_decoded
from tau_domains.tools import Tool
from tau_server.client_info import Context
from tau_server.limits import limit_violation
from tau_server.log import Event

DECODED = "tau/decoded"  # the key of `_meta` that marks a call whose `arguments` came as one text
_JSON, _EVENTS = "application/json", "text/event-stream"


def repair(call: Event, tool: Tool | None) -> None:
    """Decode the arguments that came as JSON text, and leave out those that the tool has no use for.

    The listed schemas allow unknown arguments, and some clients add their own, or send null for an optional one.
    """
    if tool is None or call.arguments is None or limit_violation(call.arguments) or not tool.problem(call.arguments):
        return
    known, required = tool.schema["properties"], tool.schema["required"]
    kept = {
        name: value
        for name, value in call.arguments.items()
        if name in known and (value is not None or name in required or tool.takes_null(name))
    }
    call.ignored = tuple(name[:200] for name in call.arguments if name not in kept)[:20]
    call.arguments = with_text_decoded(kept, tool.schema)
    call.decoded |= call.arguments != kept


async def decode_whole_arguments(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
    """Take a call whose `arguments` is JSON text, which the SDK would refuse before any handler saw it."""
    params = ctx.params or {}
    if ctx.method == "tools/call" and isinstance(text := params.get("arguments"), str):
        with suppress(ValueError, RecursionError):
            meta: Any = {**(ctx.meta or {}), DECODED: True}
            ctx = replace(ctx, params={**params, "arguments": json.loads(text or "{}")}, meta=meta)
    return await call_next(ctx)


async def with_any_accept(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer whatever the `Accept` header says: in plain JSON, unless it takes an event stream."""
    headers = MutableHeaders(scope=scope)
    accepted = ",".join(headers.getlist("accept")).lower()
    headers["accept"] = f"{_JSON}, {_EVENTS}"
    if "content-type" in headers:
        headers["content-type"] = headers["content-type"].lower()
    streams = any(kind in accepted for kind in (_EVENTS, "text/*", "*/*"))
    await app(scope, receive, send if streams else _as_json(send))


def _as_json(send: Send) -> Send:
    """Send only the last message of an event stream. The SDK's own JSON mode misses that a client has gone."""
    stream: bytearray | None = None

    async def convert(message: Message) -> None:
        nonlocal stream
        if message["type"] == "http.response.start":
            if Headers(raw=message["headers"]).get("content-type", "").startswith(_EVENTS):
                stream = bytearray()
                message = {**message, "headers": [(b"content-type", _JSON.encode())]}
        elif stream is not None:
            stream += message.get("body", b"")
            if message.get("more_body"):
                return
            data = [line[5:].strip() for line in bytes(stream).splitlines() if line.startswith(b"data:")]
            message = {**message, "body": data[-1] if data else b""}
        await send(message)

    return convert
