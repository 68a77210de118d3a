"""Open sessions and read their logs, in this process or over HTTP."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from tau_server.http_client import http_client as http_client
from tau_server.live import Claim
from tau_server.log import LOG, Ending, Event
from tau_server.mcp_servers import EXACT, customer_server, session_server
from tau_server.session import Session, SessionOptions
from tau_server.session_store import SessionStore

TOKEN_VARIABLE = "TAU_SERVER_TOKEN"
_PROTOCOL = "2026-07-28"


class ServerError(Exception):
    """A remote server did not do as asked."""


class SessionHandle(ABC):
    """One session. `log` is as fresh as the last `append`, `refresh` or `wait`."""

    id: str
    log: list[Event]
    url: str
    """Where an agent reaches the session over HTTP."""
    scratch: dict[str, Any] | None = None
    """The `Database.scratch` of a session in this process."""

    @property
    def ending(self) -> Ending | None:
        return self.log[-1].ending if self.log else None

    @abstractmethod
    def client(self, info: types.Implementation) -> Client:
        """Return an MCP client of the agent's tools, not yet entered."""

    @abstractmethod
    def customer_client(self, info: types.Implementation) -> Client:
        """Return an MCP client of the customer's tools, not yet entered. The session must have `customer_tools`."""

    @abstractmethod
    async def tool_seconds(self) -> float:
        """Return the time spent in both sides' tools so far, a running call included."""

    @abstractmethod
    async def append(self, event: Event) -> None: ...

    @abstractmethod
    async def refresh(self) -> None: ...

    @abstractmethod
    async def wait(self, count: int) -> None:
        """Wait until the log is longer than `count` events, or has ended."""

    @abstractmethod
    async def queue(self) -> None:
        """Offer the session to the next caller of `start_session`."""

    @abstractmethod
    async def go_live(self, claim: Claim) -> bool:
        """Take the calls at `/live/mcp` until the session is closed. Return False if it has to wait for them."""

    @abstractmethod
    async def close(self) -> None: ...


class LocalControl:
    def __init__(self, sessions: SessionStore, url: str = "") -> None:
        self.sessions, self.url = sessions, url

    async def open(self, options: SessionOptions) -> SessionHandle:
        return _LocalHandle(self, await self.sessions.open(options))


class _LocalHandle(SessionHandle):
    def __init__(self, control: LocalControl, session: Session) -> None:
        self._sessions, self._session, self.id = control.sessions, session, session.id
        self.log, self.url = session.log, f"{control.url}/s/{session.id}/mcp"
        self.scratch = session.db.scratch

    def client(self, info: types.Implementation) -> Client:
        session = self._session
        return _client(session_server(session.domain, lambda _ctx: session, policy=session.options.policy), info)

    def customer_client(self, info: types.Implementation) -> Client:
        return _client(customer_server(self._session.domain, lambda _ctx: self._session), info)

    async def tool_seconds(self) -> float:
        return self._session.backend.seconds

    async def append(self, event: Event) -> None:
        await self._session.append(event)

    async def refresh(self) -> None:
        """The log is the session's own, so it is always fresh."""

    async def wait(self, count: int) -> None:
        await self._session.wait_past(count)

    async def queue(self) -> None:
        self._sessions.queue(self._session)

    async def go_live(self, claim: Claim) -> bool:
        return await self._sessions.go_live(self._session, claim)

    async def close(self) -> None:
        await self._sessions.close(self._session)


class RemoteControl:
    def __init__(self, http: httpx2.AsyncClient, url: str, token: str, public_url: str | None = None) -> None:
        self.http, self.url, self._token = http, url.rstrip("/").removesuffix("/mcp"), token
        self.public_url = public_url or self.url
        """The base of the addresses that agents are given."""

    async def open(self, options: SessionOptions) -> SessionHandle:
        body = options.model_dump_json(exclude_defaults=True)  # an older server refuses the fields that it lacks
        return _RemoteHandle(self, await self.request("POST", "/sessions", body), options.tool_timeout)

    async def request(self, method: str, path: str, body: str | None = None, extra_seconds: float = 0) -> Any:
        """Return a control route's answer. `extra_seconds` is how long the server may have to wait for a tool."""
        timeout = self.http.timeout.as_dict()
        timeout["read"] = timeout["read"] and timeout["read"] + extra_seconds
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            response = await self.http.request(
                method, self.url + path, content=body, headers=headers, timeout=httpx2.Timeout(**timeout)
            )
            answer = response.json()
            if response.is_error:
                raise ServerError(f"The server at {self.url} answered {response.status_code}: {answer['error']}")
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ServerError(f"Cannot reach the server at {self.url} ({type(error).__name__}).") from None
        except (ValueError, LookupError, TypeError):
            raise ServerError(f"What answers at {self.url} is not a tau-server.") from None
        return answer


class _RemoteHandle(SessionHandle):
    def __init__(self, control: RemoteControl, opened: dict[str, str], tool_timeout: float) -> None:
        self._control, self._path, self._tool_timeout = control, f"/sessions/{opened['id']}", tool_timeout
        self.id, self.log, self.url = opened["id"], [], f"{control.public_url}/s/{opened['id']}/mcp"
        self._own_url = f"{control.url}/s/{opened['id']}/mcp"
        self._customer_url = f"{control.url}/c/{opened.get('customer_id')}/mcp"

    def client(self, info: types.Implementation) -> Client:
        return self._client(self._own_url, info)

    def customer_client(self, info: types.Implementation) -> Client:
        return self._client(self._customer_url, info)

    async def tool_seconds(self) -> float:
        return float((await self._events("GET")).get("tool_seconds", 0))

    async def append(self, event: Event) -> None:
        await self._events("POST", body=event.model_dump_json())

    async def refresh(self) -> None:
        await self._events("GET")

    async def wait(self, count: int) -> None:
        while len(self.log) <= count and not self.ending:
            await self._events("GET", "&wait")

    async def queue(self) -> None:
        await self._control.request("POST", f"{self._path}/queue")

    async def go_live(self, claim: Claim) -> bool:
        return bool((await self._control.request("POST", f"{self._path}/live", claim.model_dump_json()))["live"])

    async def close(self) -> None:
        with anyio.move_on_after(1, shield=True), suppress(ServerError):  # one that we cannot end expires
            await self._control.request("DELETE", self._path)

    def _client(self, url: str, info: types.Implementation) -> Client:
        http = self._control.http
        return _client(
            streamable_http_client(f"{url}?{EXACT}", http_client=http, keep_open_on_network_error=True), info
        )

    async def _events(self, method: str, query: str = "", body: str | None = None) -> Any:
        after = len(self.log)
        path = f"{self._path}/events?after={after}{query}"
        answer = await self._control.request(method, path, body, self._tool_timeout if body else 0)
        self.log += LOG.validate_python(answer["events"])[len(self.log) - after :]  # another task may have been first
        return answer


def _client(server: Any, info: types.Implementation) -> Client:
    # We know what the server speaks, and that its results are plain text, so the client need not ask.
    return Client(server, client_info=info, mode=_PROTOCOL, validate_tool_results=False, cache=None)
