"""Plays episodes in this process, on its own server or on a remote one."""

import math
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout, suppress

import anyio

from tau_domains.task import Task
from tau_harness.agents import AgentContext, has_connected
from tau_harness.analysis.assess import Assessor
from tau_harness.episode.loop import NEVER_CONNECTED, play
from tau_harness.errors import describe
from tau_harness.results.types import Episode
from tau_harness.run.benchmark import is_remote
from tau_harness.run.plan import RunPlan
from tau_server.console import first_cause
from tau_server.control_client import TOKEN_VARIABLE, LocalControl, RemoteControl, ServerError, http_client
from tau_server.log import Event
from tau_server.session_store import SessionStore

Play = Callable[[Task, int], Awaitable[Episode]]
SECONDS_TO_LINGER = 1.5


@asynccontextmanager
async def open_player(plan: RunPlan) -> AsyncIterator[Play]:
    _allow_many_sockets()
    async with AsyncExitStack() as stack:
        # Out of the environment while agents run, so that none inherits it or, in our own process, reads it.
        if token := os.environ.pop(TOKEN_VARIABLE, None):
            stack.callback(os.environ.__setitem__, TOKEN_VARIABLE, token)
        if plan.agent.external:  # what an agent prints in our process must not spoil the summary
            stack.enter_context(redirect_stdout(sys.stderr))
        control: LocalControl | RemoteControl
        if is_remote(plan.settings):
            control = RemoteControl(await stack.enter_async_context(http_client()), plan.settings.server, token or "")
        else:
            control = LocalControl(SessionStore(plan.suite.domain, sandboxes=False))
            if plan.agent.external:
                from tau_server.http import Access, serve

                port = plan.settings.port if plan.agent.address == "fixed" else 0
                access = Access(port=port, shared=plan.agent.address == "fixed", policy=not plan.settings.no_policy)
                control.url = await stack.enter_async_context(serve(control.sessions, access))
        if plan.agent.announce:
            plan.agent.announce(control.url)
        yield _Player(plan, control).play
        if plan.agent.address == "fixed":  # the last client, which we cannot wait for, has yet to read that it is over
            await anyio.sleep(SECONDS_TO_LINGER)


class _Player:
    def __init__(self, plan: RunPlan, control: LocalControl | RemoteControl) -> None:
        self._plan, self._control, self._assessor = plan, control, Assessor(plan.suite.domain)

    async def play(self, task: Task, trial: int) -> Episode:
        episode, started = Episode(task=task.id, trial=trial), time.monotonic()
        try:
            await self._converse(task, episode)
        except* ServerError as errors:
            lost = Event(kind="end", ending="aborted", text=describe(first_cause(errors)))
            episode.log = [*(event for event in episode.log if event.kind != "end"), lost]
        end, played = episode.log[-1], any(event.kind == "agent" for event in episode.log)
        # Doing nothing passes many tasks, so a client that never reached its tools must not be graded.
        absent = self._plan.agent.external and not has_connected(episode.log)
        if absent and end.ending != "aborted" and (played or end.ending != "customer_left"):
            episode.log[-1] = Event(kind="end", ending="aborted", text=f"{NEVER_CONNECTED} {end.text}".strip())
        episode.seconds = round(time.monotonic() - started, 3)
        self._assessor.assess(task, episode)
        return episode

    async def _converse(self, task: Task, episode: Episode) -> None:
        plan, settings = self._plan, self._plan.settings
        session = await self._control.open(plan.options(task))
        episode.log = session.log
        seconds = settings.episode_timeout or plan.agent.seconds
        policy = None if settings.no_policy else plan.suite.domain.policy
        context = AgentContext(session, policy, plan.rules, seconds, episode, plan.suite.domain.offered)
        try:
            await play(plan.agent, context, plan.new_user(task, episode), math.inf if plan.user == "human" else seconds)
        finally:
            await session.close()


def _allow_many_sockets() -> None:
    """Every model call in flight is a socket, and the usual soft limit is 256 or 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
