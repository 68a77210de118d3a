"""Play episodes in this process, on its own server or on a remote one."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import anyio

from tau_domains.task import Task
from tau_harness.episode.endings import ending_for
from tau_harness.episode.loop import play
from tau_harness.errors import Unscored
from tau_harness.results.types import Episode
from tau_harness.run.plan import RunPlan
from tau_server.console import first_cause
from tau_server.control_client import LocalControl, RemoteControl, ServerError, http_client
from tau_server.session_store import SessionStore

Play = Callable[[Task, Episode], Awaitable[Episode]]
"""Plays and grades an episode. If it is cancelled, the episode that it was given holds what is known."""
SECONDS_TO_LINGER = 1.5


@asynccontextmanager
async def open_player(plan: RunPlan) -> AsyncIterator[Play]:
    settings, fixed = plan.settings, plan.agent.address == "fixed"
    async with AsyncExitStack() as stack:
        control: LocalControl | RemoteControl
        if settings.remote:
            control = RemoteControl(await stack.enter_async_context(http_client()), settings.server, plan.request.token)
        else:
            control = LocalControl(SessionStore(plan.benchmark.domain, sandboxes=False))
            if plan.agent.external:
                from tau_server.http import Access, serve

                access = Access(port=settings.port if fixed else 0, shared=fixed, policy=not settings.no_policy)
                control.url = await stack.enter_async_context(serve(control.sessions, access))
        if plan.agent.announce:
            plan.agent.announce(control.url)
        yield partial(_play, plan, control)
        if fixed:  # the last client, which we cannot wait for, has yet to read that it is over
            await anyio.sleep(SECONDS_TO_LINGER)


async def _play(plan: RunPlan, control: LocalControl | RemoteControl, task: Task, episode: Episode) -> Episode:
    started, error = time.monotonic(), None
    try:
        session = await control.open(await plan.session_options(task, episode.trial))
        try:
            await play(plan.agent, plan.agent_context(session, episode), plan.conversation(session, task, episode))
        finally:
            episode.log = list(session.log)
            await session.close()
    except* (ServerError, Unscored) as errors:
        error = first_cause(errors)
    end = ending_for(error, plan.agent, episode.log, plan.seconds)
    episode.log = [*(event for event in episode.log if event.kind != "end"), end]
    episode.seconds = round((episode.seconds or 0) + time.monotonic() - started, 3)
    await plan.assess(task, episode)
    return episode
