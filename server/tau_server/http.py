"""Streamable HTTP: the MCP addresses, and who may reach what."""

import hashlib
import ipaddress
import secrets
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

import anyio
import uvicorn
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tau_domains.errors import InputError
from tau_server.control_routes import control_app
from tau_server.lenient import with_any_accept
from tau_server.limits import MAX_BODY
from tau_server.live_server import live_server, session_of
from tau_server.mcp_servers import customer_server, session_server, shared_server
from tau_server.session_store import SessionStore

_NO_SESSION = "No session has this address. It has ended, or it never existed."


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = None
    """Opens the control routes. Without one there are none."""
    shared: bool = True
    """Whether `/mcp` is served."""
    policy: bool = True
    """Whether `/mcp` may offer the policy, even between episodes."""
    allowed_hosts: Sequence[str] = ()
    live: bool = True
    """Whether `/live/mcp` is served."""
    public_url: str | None = None
    """The base URL of a tunnel or a proxy that leads here. With one, no request counts as coming from this machine."""
    agent_token: str | None = None
    """Opens `/mcp` and `/live/mcp`, as the one that is derived from `token` does."""


def mcp_token(token: str) -> str:
    """Derive the token that opens `/mcp` and `/live/mcp` and nothing else, so that an agent may have it."""
    return hashlib.sha256(f"mcp {token}".encode()).hexdigest()[:32]


def is_loopback(host: str) -> bool:
    return host == "localhost" or ((address := _address(host)) is not None and address.is_loopback)


@asynccontextmanager
async def serve(sessions: SessionStore, access: Access, about: dict[str, Any] | None = None) -> AsyncIterator[str]:
    """Serve in the background, and yield the base URL."""
    app = _App(sessions, access, control_app(sessions, about or {}, access.public_url))
    expiring = anyio.CancelScope()

    async def expire() -> None:
        with expiring:
            await sessions.keep_expiring()

    with _listen(access) as listener:
        async with AsyncExitStack() as stack:
            for manager in (*app.per_session.values(), *app.shared.values(), *app.live.values(), app.customer):
                await stack.enter_async_context(manager.run())
            config = uvicorn.Config(
                app, lifespan="off", log_config=None, log_level="critical", access_log=False, timeout_keep_alive=75
            )
            config.timeout_graceful_shutdown = 0
            server = _Uvicorn(config)
            group = await stack.enter_async_context(anyio.create_task_group())
            group.start_soon(server.run_shielded, listener)
            group.start_soon(expire)
            host = f"[{access.host}]" if ":" in access.host else access.host
            try:
                yield f"http://{host}:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                expiring.cancel()


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl-C belongs to the program that we run in

    async def run_shielded(self, listener: socket.socket) -> None:
        with anyio.CancelScope(shield=True):  # it ends by should_exit, which closes its connections
            await self.serve([listener])


def _listen(access: Access) -> socket.socket:
    family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
    try:
        listener = socket.create_server((access.host, access.port), family=family, backlog=4096)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(f"Cannot listen on {access.host}:{access.port}: {cause}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it; it saves 40 ms a call
    return listener


class _App:
    def __init__(self, sessions: SessionStore, access: Access, control: Starlette) -> None:
        self._sessions, self._access, self._control = sessions, access, control
        self._local = is_loopback(access.host)
        self._names = {name.lower() for name in access.allowed_hosts}
        if not self._local:
            self._names |= {access.host.lower(), socket.gethostname().lower()}
        public = urlsplit(access.public_url or "")
        self._names |= {public.hostname} if public.hostname else set()
        self._prefix = f"{public.path}/"  # a proxy may or may not take it off
        self._agent_tokens = [access.agent_token] if access.agent_token else []
        self._agent_tokens += [access.token, mcp_token(access.token)] if access.token else []
        # A server has one text of instructions, so there is one with the policy and one without.
        offers = (True, False)
        self.per_session = {p: _manager(session_server(sessions.domain, session_of, policy=p)) for p in offers}
        self.shared = {p: _manager(shared_server(sessions, policy=p)) for p in offers}
        self.live = {p: _manager(live_server(sessions, policy=p)) for p in offers}
        self.customer = _manager(customer_server(sessions.domain, session_of))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._route(scope, Headers(scope=scope))(scope, receive, send)

    def _route(self, scope: Scope, headers: Headers) -> Any:
        host = _hostname(f"//{headers.get('host', '')}")
        # A page that rebinds its own DNS name to this machine sends that name. A bare address cannot be rebound.
        if not (self._trusts(host) or (not self._local and _address(host))):
            return _refusal(421, "This Host is not served here. Name it with --allow-host or --public-url.")
        if "origin" in headers and not self._trusts(_hostname(headers["origin"])):
            return _refusal(403, "Requests from this Origin are not allowed.")
        token = self._access.token
        match scope["path"].removeprefix(self._prefix).strip("/").split("/"):
            case ["s", session_id, "mcp"]:
                if not (session := self._sessions.for_agent(session_id)):
                    return _refusal(404, _NO_SESSION)
                scope["tau.session"] = session
                return _handler(self.per_session[session.options.policy])
            case ["c", customer_id, "mcp"]:
                if not (session := self._sessions.for_customer(customer_id)):
                    return _refusal(404, _NO_SESSION)
                scope["tau.session"] = session
                return _handler(self.customer)
            case ["mcp"] if self._access.shared:
                return self._at_fixed_address(self.shared, headers)
            case ["live", "mcp"] if self._access.live:
                return self._at_fixed_address(self.live, headers)
            case ["sessions" | "about", *_] if token:
                if not _bears(headers, token):
                    return _refusal(401, "Control routes need the header Authorization: Bearer $TAU_SERVER_TOKEN.")
                return self._control
        return _refusal(404, "No such route.")

    def _at_fixed_address(self, managers: dict[bool, StreamableHTTPSessionManager], headers: Headers) -> Any:
        # A tunnel connects from this machine and may rewrite the Host, so its requests look like any other.
        if (self._access.public_url or not self._local) and not _bears(headers, *self._agent_tokens):
            return _refusal(401, "Off loopback or with --public-url, send Authorization: Bearer $TAU_MCP_TOKEN.")
        return _handler(managers[self._access.policy and self._sessions.policy_offered])

    def _trusts(self, host: str) -> bool:
        return is_loopback(host) or host in self._names


def _manager(server: Server[Any]) -> StreamableHTTPSessionManager:
    return StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_BODY)


def _handler(manager: StreamableHTTPSessionManager) -> ASGIApp:
    return partial(with_any_accept, manager.handle_request)


@lru_cache(maxsize=64)
def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


@lru_cache(maxsize=64)
def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _bears(headers: Headers, *tokens: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and any(secrets.compare_digest(given.encode(), t.encode()) for t in tokens)


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
