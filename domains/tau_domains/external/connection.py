"""A blocking MCP client of a user's server. Whatever goes wrong with the server is raised as a `ServerFault`."""

import asyncio
import json
import math
import subprocess
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import asynccontextmanager, suppress
from os.path import expandvars
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage
from pydantic import TypeAdapter

from tau_domains.domain import Result
from tau_domains.external.config import ServerConfig
from tau_domains.external.processes import HandshakeRefused, Program, ServerFault
from tau_domains.threads import in_thread, start_thread, wait_for

T = TypeVar("T")
MAX_PAGES = 100
_MESSAGE: TypeAdapter[Any] = TypeAdapter(types.JSONRPCMessage)


class Connection:
    """Talks to `program` over its pipes, or else to the configured URL. Any thread may close it."""

    def __init__(self, config: ServerConfig, program: Program | None, *, handshake: bool) -> None:
        self._config, self._program = config, program
        self._client: Future[Client] = Future()
        self._ended: Future[str] = Future()  # what went wrong, as the rest of a sentence
        self._refused = False
        self._serving = start_thread(wait_for, self._serve(handshake))

    def tools(self) -> list[dict[str, Any]]:
        """Return the server's tools as it lists them."""
        seconds = self._config.start_timeout
        client = self._result(self._client, "as it started", seconds, "start_timeout in server.yaml")
        listing: Future[list[dict[str, Any]]] = start_thread(wait_for, _list_tools(client))
        return self._result(listing, "while listing its tools", seconds, "start_timeout in server.yaml")

    def call(self, name: str, arguments: Mapping[str, Any], seconds: float) -> Result:
        calling: Future[Result] = start_thread(wait_for, _call(self._client.result(), name, arguments))
        return self._result(calling, f"in {name}", seconds, "--tool-timeout")

    def close(self) -> None:
        self._end("was stopped")
        wait([self._serving], 5)

    def _result(self, work: Future[T], when: str, seconds: float, setting: str) -> T:
        either: list[Future[Any]] = [work, self._ended]
        wait(either, seconds, FIRST_COMPLETED)
        if work.done() and (error := work.exception()):
            wait([self._ended], 1)  # an exit explains more than the broken connection does
            self._end(f"failed with {_cause(error)}")
        if work.done() and not self._ended.done():
            return work.result()
        advice = "Fix that." if self._ended.done() else f"Fix that, or raise {setting}."
        self._end(f"gave no answer within {seconds:g} s")
        errors = self._program.last_errors() if self._program else ""
        kind = HandshakeRefused if self._refused else ServerFault
        raise kind(f"The server {self._ended.result()} {when}. {advice} {errors}".strip())

    def _end(self, reason: str) -> None:
        with suppress(InvalidStateError):  # the first reason stands
            self._ended.set_result(reason)

    async def _serve(self, handshake: bool) -> None:
        async def hold() -> None:
            transport = self._pipes(self._program) if self._program else self._http()
            mode = "legacy" if handshake else "auto"
            async with Client(transport, mode=mode, cache=None, validate_tool_results=False) as client:
                self._client.set_result(client)
                await anyio.sleep_forever()

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(hold)
                await asyncio.shield(asyncio.wrap_future(self._ended))
                group.cancel_scope.cancel()
        except Exception as error:
            self._refused = not self._ended.done() and isinstance(_first(error), MCPError)
            self._end(f"failed with {_cause(error)}")

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        headers = {name: expandvars(value) for name, value in self._config.headers.items()}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=None) as http,
            streamable_http_client(self._config.url, http_client=http) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _pipes(self, program: Program) -> AsyncIterator[Any]:
        """Carry messages over a program's pipes. The SDK's own transport cannot end a server after a kill."""
        received, incoming = anyio.create_memory_object_stream[SessionMessage](math.inf)
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](math.inf)
        loop, stdin, stdout = asyncio.get_running_loop(), program.process.stdin, program.process.stdout
        assert stdin
        assert stdout

        def deliver(message: SessionMessage) -> None:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                received.send_nowait(message)

        def read() -> None:
            with stdout:
                for line in filter(bytes.strip, stdout):
                    try:
                        loop.call_soon_threadsafe(deliver, SessionMessage(_MESSAGE.validate_json(line)))
                    except ValueError:
                        text = line.decode(errors="replace").strip()[:80]
                        self._end(f"printed {text!r} to standard output, which is only for MCP messages,")
            with suppress(subprocess.TimeoutExpired):
                self._end(f"exited with status {program.process.wait(5)}")
            self._end("closed its standard output")

        def write(line: str) -> None:
            with suppress(OSError, ValueError):  # it has exited, which `read` reports
                stdin.write(f"{line}\n".encode())
                stdin.flush()

        async def send() -> None:
            async for each in to_send:
                await in_thread(write, each.message.model_dump_json(by_alias=True, exclude_unset=True))

        start_thread(read)
        with received, incoming, outgoing, to_send:
            async with anyio.create_task_group() as group:
                group.start_soon(send)
                yield incoming, outgoing
                group.cancel_scope.cancel()


async def _list_tools(client: Client) -> list[dict[str, Any]]:
    tools: list[dict[str, Any]] = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError(f"its list has more than {MAX_PAGES} pages")


async def _call(client: Client, name: str, arguments: Mapping[str, Any]) -> Result:
    try:
        result = await client.call_tool(name, dict(arguments))
    except ConnectionClosedError:
        raise
    except MCPError as error:  # many servers turn a call down in this way
        return Result(f"Error: {error.message}", "invalid" if error.code == types.INVALID_PARAMS else "refused")
    parts = [_text_of(block) for block in result.content]
    if not parts and result.structured_content is not None:
        parts = [json.dumps(result.structured_content, ensure_ascii=False)]
    return Result("\n".join(parts), "refused" if result.is_error else "ok")


def _text_of(block: Any) -> str:
    inner = getattr(block, "resource", block)
    return str(getattr(inner, "text", None) or getattr(inner, "uri", "" if block.type == "text" else f"[{block.type}]"))


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _cause(error: BaseException) -> str:
    error = _first(error)
    return " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(".: ")
