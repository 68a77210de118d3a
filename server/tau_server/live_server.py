"""Serve `/live/mcp`: one fixed address, with the domain's schemas unchanged, for a service that connects once."""

import re
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

from mcp.server import Server

from tau_domains.domain import Domain, Result
from tau_server import live
from tau_server.client_info import Context
from tau_server.log import Event
from tau_server.mcp_servers import session_server
from tau_server.session import Session, SessionOptions
from tau_server.session_store import SessionStore

_IN_BAGGAGE = re.compile(rf"(?:^|,)\s*{live.KEY_IN_BAGGAGE}\s*=\s*(\w+)")


class _NoEpisode(Session):
    """Stands in for a session outside any episode. It lists the tools, refuses every call and logs nothing."""

    def __init__(self, domain: Domain, reason: str) -> None:
        super().__init__("", domain, SessionOptions())
        self.connected, self._reason = True, reason

    async def run(self, call: Event) -> Result:
        return Result(f"Error: {self._reason}", "invalid")


def live_server(sessions: SessionStore, *, policy: bool) -> Server[Any]:
    refusing = cache(partial(_NoEpisode, sessions.domain))

    async def route(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
        assert ctx.request
        found = await sessions.live.route(*_keys_of(ctx)) if ctx.method == "tools/call" else live.NOT_LIVE
        ctx.request.scope["tau.session"] = refusing(found) if isinstance(found, str) else found
        return await call_next(ctx)

    server = session_server(sessions.domain, session_of, policy=policy)
    server.middleware.insert(0, route)
    return server


def session_of(ctx: Context) -> Session:
    """Return the session to which a request over HTTP was routed."""
    assert ctx.request
    session: Session = ctx.request.scope["tau.session"]
    return session


def _keys_of(ctx: Context) -> tuple[str | None, list[str]]:
    """Return the key that a call names, and what its trace context could be a key by.

    `_meta` comes first, since it is set for each call, and a connection's headers may date from an earlier episode.
    """
    assert ctx.request
    headers, meta = ctx.request.headers, (ctx.params or {}).get("_meta")
    meta = meta if isinstance(meta, dict) else {}
    named = meta.get(live.KEY_IN_META), headers.get(live.KEY_HEADER), ctx.request.query_params.get(live.KEY_IN_QUERY)
    traced: list[str] = []
    for carrier in (meta, headers):
        traced += str(carrier.get("traceparent", "")).split("-")[1:2]
        traced += _IN_BAGGAGE.findall(str(carrier.get("baggage", "")))
    return next((key for key in named if isinstance(key, str) and live.KEY.fullmatch(key)), None), traced
