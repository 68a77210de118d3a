"""The bridge of an installed entry, which serves whatever domain and suite the harness is running.

A client may list its tools only once, long before a run starts. So the bridge lists those of the latest run, and
announces a change when another run starts. A client that does not list again gets the new tools as text from
`start_session`, and calls them through one general tool.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from pydantic import TypeAdapter

from tau_domains.domain import Domain, Result
from tau_domains.errors import InputError
from tau_domains.text_files import write_file
from tau_server.bridge import pass_on, served_tools
from tau_server.client_info import TOOLS_AS_TEXT, Context
from tau_server.mcp_servers import build
from tau_server.prompts import ID_LABEL
from tau_server.tool_lists import MESSAGE, START, tool_list

SECONDS_BETWEEN_LOOKS = 1.0
_TOOLS = TypeAdapter(list[types.Tool])
_CALL_OTHER = types.Tool(
    name="call_other_tool",
    description="Call a tool that is not in your list. Use it only if the result of start_session tells you to.",
    input_schema={
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The tool's name."},
            "arguments": {"type": "object", "description": "All of its arguments.", "additionalProperties": True},
        },
        "required": ["name", "arguments"],
    },
    annotations=types.ToolAnnotations(read_only_hint=False, open_world_hint=False),
)
_AS_TEXT = (
    "Your list of this server's tools is out of date. These are the tools that you have now, and there are no others. "
    f"Call each through {_CALL_OTHER.name}, unless your list has it with the same arguments.\n\n<tools>\n{{}}\n</tools>"
)


def remember_tools(domain: Domain) -> None:
    """Note a run's tools for the bridges on this machine. Without the note, they find out at `start_session`."""
    with suppress(InputError):
        write_file(_note(), _TOOLS.dump_json(_tools_of(domain), by_alias=True, exclude_none=True))


class GeneralBridge:
    def __init__(self, url: str, default: Domain) -> None:
        """`default` gives the tools to list before the first run on this machine."""
        self._url, self._default = url, default
        self._served: list[types.Tool] | None = None  # the run's tools, when we last reached it
        self._listed: list[types.Tool] | None = None  # what the client has
        self._ever_listed: set[str] = set()
        self._client: ServerSession | None = None
        self._listeners = InMemorySubscriptionBus()
        self.server = build(self._list_tools, self._call, policy=None)
        listen = ListenHandler(self._listeners)
        self.server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, listen)

    async def watch(self) -> None:
        """Tell the client when a run with other tools starts. It reads a file, since the port may be anyone's."""
        seen = _note_time()
        while True:
            await anyio.sleep(SECONDS_BETWEEN_LOOKS)
            if seen != (seen := _note_time()) and (tools := _remembered()):
                await self._announce_if_changed(tools)

    async def _list_tools(self, ctx: Context) -> list[types.Tool]:
        tools = await self._ask_harness(ctx) or _remembered() or _tools_of(self._default)
        self._listed, self._client = [tool for tool in tools if tool.name != _CALL_OTHER.name], ctx.session
        self._ever_listed |= {tool.name for tool in self._listed}
        return [*self._listed, _CALL_OTHER]

    async def _call(self, ctx: Context, name: str, arguments: dict[str, Any]) -> Result:
        if name == _CALL_OTHER.name:
            if not (call := _unwrapped(arguments)):
                return Result(f"Error: {name} takes name, a text, and arguments, an object.", "invalid")
            name, arguments = call
        if name == START.name:
            return await self._start(ctx, arguments)
        if self._served and name in self._ever_listed and all(tool.name != name for tool in self._served):
            # We listed it, so the call must not count against the agent.
            return Result(f"{name} was not called. {_as_text(self._served)}")
        return await pass_on(ctx, self._url, name, arguments)

    async def _start(self, ctx: Context, arguments: dict[str, Any]) -> Result:
        began = anyio.current_time()
        served = await self._ask_harness(ctx)
        outdated = served is not None and await self._announce_if_changed(served)
        headers = {TOOLS_AS_TEXT: "1"} if outdated else {}
        result = await pass_on(ctx, self._url, START.name, arguments, headers, anyio.current_time() - began)
        if served and outdated and result.text.startswith(ID_LABEL):
            first_lines, _, rest = result.text.partition("\n\n")
            return Result(f"{first_lines}\n\n{_as_text(served)}\n\n{rest}")
        return result

    async def _ask_harness(self, ctx: Context) -> list[types.Tool] | None:
        if (tools := await served_tools(ctx, self._url)) is None:
            return None
        if all(tool.name != MESSAGE.name for tool in tools):  # a tau-server lists it only during an episode
            tools += [tool for tool in _remembered() or _tools_of(self._default) if tool.name == MESSAGE.name]
        self._served = tools
        return tools

    async def _announce_if_changed(self, tools: list[types.Tool]) -> bool:
        if self._client is None or self._listed is None or _described(tools) == _described(self._listed):
            return False
        await self._client.send_tool_list_changed()  # for a client of the handshake era
        await self._listeners.publish(ToolsListChanged())
        return True


def _unwrapped(given: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
    """Return the call within a call of the general tool. Models put arguments beside `arguments`, or send text."""
    name, arguments = given.pop("name", None), given.pop("arguments", None) or {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return (name, given | arguments) if isinstance(name, str) and isinstance(arguments, dict) else None


def _described(tools: list[types.Tool]) -> list[dict[str, Any]]:
    return [{"name": tool.name, "description": tool.description, "parameters": tool.input_schema} for tool in tools]


def _as_text(tools: list[types.Tool]) -> str:
    return _AS_TEXT.format("\n".join(json.dumps(tool, ensure_ascii=False) for tool in _described(tools)))


def _tools_of(domain: Domain) -> list[types.Tool]:
    return tool_list(domain, messaging=True, start=True, by_id=True)


def _remembered() -> list[types.Tool] | None:
    with suppress(OSError, ValueError):
        return _TOOLS.validate_json(_note().read_bytes())
    return None


def _note_time() -> int | None:
    with suppress(OSError):
        return _note().stat().st_mtime_ns
    return None


def _note() -> Path:
    import pooch  # slow to import

    return Path(os.environ.get("TAU_CACHE") or pooch.os_cache("tau-harness"), "latest-tools.json")
