"""A harness's hold on its sessions, the same for a server in its own process and for a remote one."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from tau_server.log import LOG, Ending, Event
from tau_server.mcp_servers import session_server
from tau_server.session import Session, SessionOptions
from tau_server.session_store import SessionStore

TOKEN_VARIABLE = "TAU_SERVER_TOKEN"
_PROTOCOL = "2026-07-28"


class ServerError(Exception):
    """A remote server did not do as asked."""


class SessionHandle(ABC):
    """One session. `log` is as fresh as the last `append`, `refresh` or `wait`."""

    log: list[Event]
    url: str
    """Where an agent reaches the session over HTTP."""

    @property
    def ending(self) -> Ending | None:
        return self.log[-1].ending if self.log else None

    @abstractmethod
    def client(self, info: types.Implementation) -> Client:
        """An MCP client of the session, not yet entered."""

    @abstractmethod
    async def append(self, event: Event) -> None: ...

    @abstractmethod
    async def refresh(self) -> None: ...

    @abstractmethod
    async def wait(self, count: int) -> None:
        """Until the log is longer than `count` events, or has ended."""

    @abstractmethod
    async def queue(self) -> None:
        """Offer the session to the next caller of `start_session`."""

    @abstractmethod
    async def close(self) -> None: ...


class LocalControl:
    def __init__(self, sessions: SessionStore, url: str = "") -> None:
        self.sessions, self.url = sessions, url

    async def open(self, options: SessionOptions) -> SessionHandle:
        return _LocalHandle(self, self.sessions.open(options))


class _LocalHandle(SessionHandle):
    def __init__(self, control: LocalControl, session: Session) -> None:
        self._sessions, self._session = control.sessions, session
        self.log, self.url = session.log, f"{control.url}/s/{session.id}/mcp"

    def client(self, info: types.Implementation) -> Client:
        session = self._session
        return _client(session_server(session.domain, lambda _ctx: session, policy=session.options.policy), info)

    async def append(self, event: Event) -> None:
        self._session.append(event)

    async def refresh(self) -> None:
        """The log is the session's own, so it is always fresh."""

    async def wait(self, count: int) -> None:
        await self._session.wait_past(count)

    async def queue(self) -> None:
        self._sessions.queue(self._session)

    async def close(self) -> None:
        self._sessions.close(self._session)


class RemoteControl:
    def __init__(self, http: httpx2.AsyncClient, url: str, token: str) -> None:
        self.http, self.url, self._token = http, url.rstrip("/").removesuffix("/mcp"), token

    async def open(self, options: SessionOptions) -> SessionHandle:
        return _RemoteHandle(self, (await self.request("POST", "/sessions", options.model_dump_json()))["id"])

    async def request(self, method: str, path: str, body: str | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            response = await self.http.request(method, self.url + path, content=body, headers=headers)
            answer = response.json()
            if response.is_error:
                raise ServerError(f"The server at {self.url} answered {response.status_code}: {answer['error']}")
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ServerError(f"Cannot reach the server at {self.url} ({type(error).__name__}).") from None
        except (ValueError, LookupError, TypeError):
            raise ServerError(f"What answers at {self.url} is not a tau-server.") from None
        return answer


class _RemoteHandle(SessionHandle):
    def __init__(self, control: RemoteControl, session_id: str) -> None:
        self._control, self._path = control, f"/sessions/{session_id}"
        self.log, self.url = [], f"{control.url}/s/{session_id}/mcp"

    def client(self, info: types.Implementation) -> Client:
        transport = streamable_http_client(self.url, http_client=self._control.http, keep_open_on_network_error=True)
        return _client(transport, info)

    async def append(self, event: Event) -> None:
        await self._events("POST", body=event.model_dump_json())

    async def refresh(self) -> None:
        await self._events("GET")

    async def wait(self, count: int) -> None:
        while len(self.log) <= count and not self.ending:
            await self._events("GET", "&wait")

    async def queue(self) -> None:
        await self._control.request("POST", f"{self._path}/queue")

    async def close(self) -> None:
        with anyio.move_on_after(1, shield=True), suppress(ServerError):  # one that we cannot end expires
            await self._control.request("DELETE", self._path)

    async def _events(self, method: str, query: str = "", body: str | None = None) -> None:
        after = len(self.log)
        answer = await self._control.request(method, f"{self._path}/events?after={after}{query}", body)
        self.log += LOG.validate_python(answer["events"])[len(self.log) - after :]  # another task may have been first


def http_client() -> httpx2.AsyncClient:
    """One pool for all sessions, without a cap: every live episode may hold a request open."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
    return httpx2.AsyncClient(timeout=httpx2.Timeout(60, connect=10), limits=limits)


def _client(server: Any, info: types.Implementation) -> Client:
    # We know what the server speaks, and that its results are plain text, so the client need not ask.
    return Client(server, client_info=info, mode=_PROTOCOL, validate_tool_results=False, cache=None)
