"""Runs an agent that speaks the Agent Client Protocol. Each of the customer's messages is a prompt of its own."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from acp import RequestError
from acp.connection import Connection
from anyio.streams.buffered import BufferedByteReceiveStream

from tau_harness.agents import Agent, AgentContext, OutOfTime, Reply, has_acted
from tau_harness.agents.external.acp_readers import session_failure, turn_usage
from tau_harness.agents.external.classify_error import blamed, fault_of, kept, logged_error, raise_if_retrying
from tau_harness.agents.external.connect import bridge_command
from tau_harness.agents.external.launch import Launch, Recipe, filled
from tau_harness.agents.external.process import MAX_BYTES, Program
from tau_harness.agents.external.readers import Json, error_in, printed_error, usage
from tau_harness.config.secrets import redacted
from tau_harness.config.settings import Settings
from tau_harness.errors import BadReply, Unscored
from tau_harness.errors.blame import Evidence
from tau_harness.results.types import Usage
from tau_server import prompts

PROTOCOL_VERSION = 1  # the one whose messages this module reads and writes
SECONDS_TO_FINISH = 20  # after an ending in the middle of its turn, for its report of usage
_RETRY_NOTICE = re.compile(r"\[Retry \d+/\d+\]")
# How agents name one of our tools: mcp__tau__x, mcp.tau.x, tau_x, "x (tau MCP Server)".
_OUR_TOOL = re.compile(r"(?:mcp[_.]+)?tau(?:[_./]+|: )(\w+)|(\w+) \(tau MCP Server\)")


def acp_agent(launch: Launch, settings: Settings) -> Agent:
    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        briefing = context.briefing(messaging=False)
        context.episode.usage["agent"] = Usage(dollars=None)
        async with launch.start(context, briefing, None) as (program, folder):
            chat = _Chat(
                context, program, folder, launch.recipe, briefing, bridge_command(settings, context.session.url)
            )
            try:
                yield chat.reply
            except OutOfTime:
                raise_if_retrying(chat.warning, chat.latest_log)
                raise
            finally:
                context.episode.output = kept(program.out.text(), program.err.text())
                with anyio.CancelScope(shield=True):
                    await chat.connection.close()

    sent = {"agent": prompts.briefing("{policy}", messaging=False)}
    return Agent(start, address="per-episode", briefed=True, concurrency=4, prompts=sent)


class _Chat:
    """Holds one ACP session. It reads plain JSON, because real agents send much that the package's models refuse."""

    def __init__(
        self, context: AgentContext, program: Program, folder: Path, recipe: Recipe, briefing: str, bridge: list[str]
    ) -> None:
        self._context, self._program, self._folder = context, program, folder
        self._recipe, self._briefing, self._bridge = recipe, briefing, bridge
        self.connection = Connection(self._handle, _Pipes(program))
        self._id: str | None = None
        self._calls: dict[str, Json] = {}
        self._said = self._refused = ""
        self.warning: Evidence | None = None  # what it has reported since it last spoke or acted
        # The presets' clients report errors in fields, so nothing that their model says is taken for one.
        self._reports_errors = recipe.output != "plain"
        self._past = 0  # how much it had written to standard error when it last spoke or acted

    @property
    def latest_log(self) -> str:
        """Its standard error since it last spoke or acted."""
        return self._program.err.text(self._past)

    async def reply(self, words: str) -> str:
        if words.lstrip().startswith("/"):  # it would be run as a command
            words = prompts.opening(words)
        if self._id is None:
            self._id = await self._open()
            opening = prompts.opening(words, solo=self._context.suite.solo)
            words = words if self._recipe.takes_briefing else f"{self._briefing}\n\n{opening}"
        self._said, session, response = "", self._context.session, {}
        async with anyio.create_task_group() as group:

            async def stop_after_ending() -> None:
                while not session.ending:
                    seen = len(session.log)
                    await session.wait(seen)
                    if has_acted(session.log[seen:]):  # not every agent announces its calls
                        self._note_progress()
                group.cancel_scope.deadline = anyio.current_time() + SECONDS_TO_FINISH

            group.start_soon(stop_after_ending)
            prompt = {"sessionId": self._id, "prompt": [{"type": "text", "text": words}]}
            response = await self._request("session/prompt", prompt)
            group.cancel_scope.cancel()
        self._count(response)
        await session.refresh()
        return "" if session.ending else self._answer(response)

    async def _open(self) -> str:
        # With notices, adapters keep their own warnings out of the model's words.
        capabilities = {"session": {"notices": {}}, **self._recipe.capabilities}
        hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": capabilities}
        match await self._request("initialize", hello):
            case {"protocolVersion": version} if str(version) != str(PROTOCOL_VERSION):
                raise Unscored(
                    f"It speaks version {str(version)[:20]} of ACP, and the harness speaks version {PROTOCOL_VERSION}. "
                    "Install a release of the agent that speaks it too.",
                    "protocolVersion in its answer to initialize",
                )
            case {"agentCapabilities": {"mcpCapabilities": {"http": True}}}:
                server: Json = {"type": "http", "name": "tau", "url": self._context.session.url, "headers": []}
            case _:
                server = {"name": "tau", "command": self._bridge[0], "args": self._bridge[1:], "env": []}
        wanted = {"cwd": str(self._folder), "mcpServers": [] if self._recipe.has_server else [server]}
        opened = await self._request("session/new", wanted | filled(self._recipe.session, {"briefing": self._briefing}))
        return str(opened.get("sessionId"))

    async def _request(self, method: str, params: Json) -> Json:
        try:
            response = await self.connection.send_request(method, params)
        except RequestError as error:
            detail = error_in({"code": error.code, "message": str(error), "data": error.data})
            raise blamed("It answered with an error.", detail) from None
        except ConnectionError:
            with anyio.move_on_after(5):
                await self._program.exited.wait()
            status = self._program.process.returncode
            raise blamed(f"It exited with status {status}.", self._latest_error()) from None
        return response if isinstance(response, dict) else {}

    def _answer(self, response: Json) -> str:
        if error := session_failure(response) or (None if self._reports_errors else printed_error(self._said)):
            raise blamed("It stopped with an error.", error)
        if self._refused and not any(event.kind == "call" for event in self._context.session.log):
            raise Unscored(f"It was refused {self._refused!r}, which may be its name for one of our tools.")
        reason, silent = response.get("stopReason"), not self._said.strip()
        if reason in ("max_tokens", "max_turn_requests"):
            raise BadReply(f"Its turn was cut short: {reason}.", f"stop reason {reason}")
        if reason not in ("end_turn", "refusal"):
            raise blamed(f"Its turn was cut short: {reason}.", self._latest_error(), BadReply)
        if silent and reason == "refusal" and self._reports_errors:  # how they pass on a provider's filter
            raise blamed("", Evidence(finish_reason="content_filter"))
        if silent and fault_of(latest := self._latest_error()).who == "nobody":
            raise blamed("", latest)
        return redacted(self._said)

    def _latest_error(self) -> Evidence:
        logged = logged_error(self.latest_log)
        return self.warning if self.warning and fault_of(logged).kind != "own error" else logged

    def _count(self, response: Json) -> None:
        turn, total = turn_usage(response), self._context.episode.usage["agent"]
        total.input_tokens += turn.input_tokens
        total.output_tokens += turn.output_tokens

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        match method, params:
            case "session/update", {"update": dict(update)}:
                self._take(update)
            case "session/request_permission", {"toolCall": dict(call), "options": list(options)}:
                wanted = "allow" if self._approves(call) else "reject"
                for kind in (f"{wanted}_once", f"{wanted}_always"):
                    if chosen := [option["optionId"] for option in options if option.get("kind") == kind]:
                        return {"outcome": {"outcome": "selected", "optionId": chosen[0]}}
                return {"outcome": {"outcome": "cancelled"}}
            case _ if not is_notification:
                raise RequestError.method_not_found(method)
        return None

    def _take(self, update: Json) -> None:
        kind = update.get("sessionUpdate")
        match update:
            # Gemini CLI reports another try as a thought, and then sends the whole reply again.
            case {"sessionUpdate": "agent_thought_chunk", "_meta": {"retry": True}}:
                self._said = ""
                return
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(text)}} if _RETRY_NOTICE.match(text):
                self.warning = Evidence(text=text)
                return
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._said += text
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(call)}:
                self._calls[call] = self._calls.get(call, {}) | update
                if kind == "tool_call":  # as with a bare model, the customer does not get text beside calls
                    self._said = ""
            case {"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": "USD"}}:
                self._context.episode.usage["agent"].dollars = usage({}, (), (), amount).dollars
        if kind in ("agent_message_chunk", "agent_thought_chunk", "tool_call"):
            self._note_progress()
        elif kind == "notice":
            self.warning = Evidence(text=f"{update.get('title')} {update.get('description') or ''}")
        else:
            self.warning = session_failure(update) or self.warning

    def _note_progress(self) -> None:
        self.warning, self._past = None, self._program.err.count

    def _approves(self, call: Json) -> bool:
        """Approve only our tools. A request may name no tool, and only refer to an earlier update that does."""
        earlier = self._calls.get(str(call.get("toolCallId")), {})
        labels = [str(known.get(key) or "") for known in (call, earlier) for key in ("name", "title")]
        ours = self._context.tool_names
        if any((found := _OUR_TOOL.fullmatch(label)) and (found[1] or found[2]) in ours for label in labels):
            return True
        self._refused = next((label for label in labels if any(_may_name(label, n) for n in ours)), self._refused)
        return False


def _may_name(label: str, tool: str) -> bool:
    """Tell whether the label as a whole stands for the tool, unlike a shell command that only mentions it."""
    form = rf"(?:(?:use|call|run|allow) )?(?:[\w.:/-]*(?:[_./:-]|: ))?{re.escape(tool)}(?:\?| ?[(:{{].*)?"
    return bool(re.fullmatch(form, label, re.I | re.S))


class _Pipes:
    """Carries the package's messages over the agent's standard input and output."""

    def __init__(self, program: Program) -> None:
        assert program.process.stdin and program.process.stdout
        self._stdin, self._lines = program.process.stdin, BufferedByteReceiveStream(program.process.stdout)
        self._out = program.out

    async def send(self, message: Json) -> None:
        try:
            await self._stdin.send(f"{json.dumps(message)}\n".encode())
        except (anyio.BrokenResourceError, anyio.ClosedResourceError) as error:
            raise ConnectionError from error

    async def receive(self) -> Json | None:
        with suppress(anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.ClosedResourceError):
            while True:
                self._out.add((line := await self._lines.receive_until(b"\n", MAX_BYTES)) + b"\n")
                with suppress(ValueError, RecursionError):
                    if isinstance(message := json.loads(line), dict):
                        return message
        return None

    async def close(self) -> None:
        """Do nothing: the pipes close with the process."""
