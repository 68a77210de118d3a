"""Play episodes against a deployed service, whatever protocol it speaks."""

import math
import secrets
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
import httpx2
from anyio.abc import TaskGroup

from tau_domains.errors import InputError
from tau_harness.agents import Agent, AgentContext, AgentSetup, OutOfTime, Reply
from tau_harness.agents.external.classify_error import fault_of
from tau_harness.agents.external.deployed.options import Options
from tau_harness.agents.external.deployed.tools_as_text import with_tools_as_text
from tau_harness.agents.external.deployed.transport import Answered, CarefulTransport, Unreadable
from tau_harness.config.secrets import redacted
from tau_harness.config.settings import Settings
from tau_harness.errors import AgentError, Ended, Unscored
from tau_harness.errors.blame import Evidence
from tau_harness.models.transport import RequestError
from tau_harness.results.types import Usage
from tau_server import live
from tau_server.console import first_cause, notice
from tau_server.control_client import SessionHandle, http_client
from tau_server.limits import encodable

Protocol = Callable[[httpx2.AsyncClient, str], Reply]
"""Starts a conversation, given a client of its own and the episode's key. Its replies raise `RequestError`."""

QUIET_SECONDS = 30.0  # with no call for so long, a service that gave no answer is taken to have stopped
SECONDS_TO_FINISH = 2.0  # at the end of the run, for a turn that an ending cut short
_POLL_SECONDS = 0.1


def deployed_agent(setup: AgentSetup, options: Options, protocol: Protocol) -> Agent:
    settings = setup.settings
    if settings.agent_strategy == "few-shot":
        raise InputError("--agent-strategy few-shot is for a model. A deployed agent takes act or react, or none.")
    if settings.mode not in (None, "default"):
        raise InputError(f"--mode {settings.mode} cannot change a deployed agent's own instructions. Leave it out.")
    has_own_tools = settings.agent_strategy == "tool-calling"
    if has_own_tools and settings.no_policy and settings.remote:
        raise InputError("A running tau-server offers its policy at /live/mcp, so --no-policy needs --server NAME.")
    domain = setup.benchmark.domain
    if has_own_tools and domain.policy_for(None) != domain.policy:
        raise InputError(
            "With this --retrieval each task has a policy of its own, which /live/mcp cannot give a deployed agent. "
            "Choose another, or add --agent-strategy react."
        )
    service = _Service(settings, options, protocol, has_own_tools)
    if not has_own_tools:
        return with_tools_as_text(setup, Agent(service.start, deployed=True, running=service.running))

    def announce(base: str) -> None:
        notice(f"The service's tools are at {base}/live/mcp")

    return Agent(
        service.start, address="live", deployed=True, concurrency=1, announce=announce, running=service.running
    )


class _Turn:
    """One message and its reply. It can outlive its episode, since only the reply proves that the service stopped."""

    def __init__(self) -> None:
        self.scope, self.done = anyio.CancelScope(), anyio.Event()
        self.result: str | Exception = ""
        self.stopped_at: float | None = None
        """When the service was known to have stopped working on the message."""

    async def run(self, send: Reply, words: str) -> None:
        with self.scope:
            try:
                self.result, self.stopped_at = await send(words), anyio.current_time()
            except Exception as error:
                self.result = error
                if isinstance(error, Answered | Unscored) or (isinstance(error, RequestError) and error.unreachable):
                    self.stopped_at = anyio.current_time()
        self.done.set()


class _Service:
    _http: httpx2.AsyncClient
    _turns: TaskGroup

    def __init__(self, settings: Settings, options: Options, protocol: Protocol, has_own_tools: bool) -> None:
        self._settings, self._options, self._protocol, self._has_own_tools = settings, options, protocol, has_own_tools
        self._alone = (settings.concurrency or 1) == 1
        self._latest: _Turn | None = None
        self._has_replied = self._told_unreachable = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with http_client() as self._http, anyio.create_task_group() as self._turns:
            yield
            self._turns.cancel_scope.deadline = anyio.current_time() + SECONDS_TO_FINISH

    @asynccontextmanager
    async def start(self, context: AgentContext) -> AsyncIterator[Reply]:
        session, key = context.session, secrets.token_hex(16)
        context.episode.usage["agent"] = Usage(dollars=None)
        if self._has_own_tools:
            await self._go_live(session, key)

        async def count_calls() -> int:
            await session.refresh()
            return sum(event.kind == "call" for event in session.log)

        transport = CarefulTransport(self._http, self._settings.attempts, count_calls, self._tell_unreachable)
        # A client for each episode, so that no cookie passes from one conversation to another.
        http = httpx2.AsyncClient(
            transport=transport, headers=self._headers(key), timeout=httpx2.Timeout(None, connect=10)
        )
        send = self._protocol(http, key)
        try:
            yield lambda words: self._reply(session, send, words)
        except OutOfTime:
            if transport.waiting_after or transport.waited > context.seconds / 2:
                problem = "Its time ran out while the service was down or was limiting its rate."
                raise Unscored(problem, "outage: a request was being retried") from None
            raise
        finally:
            transport.stopped = True

    async def _reply(self, session: SessionHandle, send: Reply, words: str) -> str:
        if session.ending:
            raise Ended
        turn = self._latest = _Turn()
        self._turns.start_soon(turn.run, send, words)
        try:
            await _until_done_or_ended(turn, session)
        finally:
            turn.scope.deadline = anyio.current_time() + self._settings.request_timeout
        if not turn.done.is_set():
            raise Ended
        if isinstance(turn.result, RequestError):
            raise self._blamed(turn.result)
        if isinstance(turn.result, Exception):
            raise turn.result
        self._has_replied = True
        return encodable(redacted(turn.result))

    async def _go_live(self, session: SessionHandle, key: str) -> None:
        """Wait until no call of an earlier conversation can land in this one, and then take the service's calls."""
        patience = self._settings.request_timeout
        quiet, stopped_at = min(QUIET_SECONDS, patience), -math.inf
        if self._alone and (turn := self._latest):
            with anyio.move_on_after(SECONDS_TO_FINISH):
                await turn.done.wait()
            if turn.stopped_at is None:
                notice("The service may still be working on its last message. Waiting until it is quiet.")
                await turn.done.wait()
            if turn.stopped_at is None:
                await anyio.sleep(quiet)
            stopped_at = turn.stopped_at or stopped_at
        with anyio.move_on_after(patience + quiet):
            while True:
                # Calls that came before the service's last answer belong to a turn that is over.
                since = min(quiet, anyio.current_time() - stopped_at)
                if await session.go_live(live.Claim(key=key, alone=self._alone, quiet=since)):
                    return
                await anyio.sleep(_POLL_SECONDS)
        problem = "/live/mcp never fell quiet. The service keeps calling between episodes, or another run is using it."
        raise Unscored(problem, "calls between episodes")

    def _headers(self, key: str) -> dict[str, str]:
        headers = {"user-agent": "tau-harness", live.KEY_HEADER.lower(): key}
        if self._has_own_tools and not self._alone:  # only where it is needed, since it affects the service's tracing
            headers |= {"traceparent": f"00-{key}-{secrets.token_hex(8)}-01", "baggage": f"{live.KEY_IN_BAGGAGE}={key}"}
        return headers | {name: value.replace("{episode}", key) for name, value in self._options.headers.items()}

    def _blamed(self, error: RequestError) -> AgentError | Unscored:
        fault = fault_of(Evidence(error.status, error.finish_reason, error.code, f"{error.text} {error.details}"))
        cause = encodable(" ".join(redacted(error.text).split())[:400].rstrip("."))
        step = " Check --agent-key-var and the headers." if fault.kind == "key" else ""
        # Until one reply has been read, a response that cannot be read says more about the settings than the agent.
        is_own = fault.who == "agent" and (self._has_replied or not isinstance(error, Unreadable))
        text = f"The service at {self._options.url} failed: {cause}.{step}"
        return (AgentError if is_own else Unscored)(text, redacted(fault.evidence))

    def _tell_unreachable(self) -> None:
        if not self._told_unreachable:
            self._told_unreachable = True
            notice(f"Nothing answers at {self._options.url}. Trying up to {self._settings.attempts} times.")


async def _until_done_or_ended(turn: _Turn, session: SessionHandle) -> None:
    async def watch_session() -> None:
        await session.wait(sys.maxsize)
        group.cancel_scope.cancel()

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(watch_session)
            await turn.done.wait()
            group.cancel_scope.cancel()
    except ExceptionGroup as errors:  # a remote server went away
        raise first_cause(errors) from None
