"""Play episodes in this process, on its own server or on a remote one."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import anyio

from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.config.secrets import secret
from tau_harness.episode.endings import ending_for
from tau_harness.episode.loop import play
from tau_harness.errors import Unscored
from tau_harness.results.types import Episode
from tau_harness.run.plan import RunPlan
from tau_server.console import first_cause, notice
from tau_server.control_client import LocalControl, RemoteControl, ServerError, http_client
from tau_server.public_url import MCP_TOKEN_VARIABLE
from tau_server.session_store import SessionStore

Play = Callable[[Task, Episode], Awaitable[Episode]]
"""Plays and grades an episode. If it is cancelled, the episode that it was given holds what is known."""
SECONDS_TO_LINGER = 1.5
SHORTEST_TOKEN = 16


@asynccontextmanager
async def open_player(plan: RunPlan, vectors: Any = None) -> AsyncIterator[Play]:
    """`vectors` are the documents', if another process has embedded them."""
    await plan.connect_search(vectors)
    settings, agent = plan.settings, plan.agent
    async with AsyncExitStack() as stack:
        control: LocalControl | RemoteControl
        if settings.remote:
            http = await stack.enter_async_context(http_client())
            control = RemoteControl(http, settings.server, plan.request.token, settings.public_url)
        else:
            control = LocalControl(SessionStore(plan.benchmark.domain, sandboxes=False, dispatcher=agent.chats))
            if agent.address != "in-process":
                url = await stack.enter_async_context(_serve(plan, control.sessions))
                control.url = settings.public_url or url
        if agent.announce:
            agent.announce(settings.public_url or control.url)
        await stack.enter_async_context(agent.running())
        yield partial(_play, plan, control)
        if agent.address == "fixed":  # the last client, which we cannot wait for, has yet to read that it is over
            await anyio.sleep(SECONDS_TO_LINGER)


def _serve(plan: RunPlan, sessions: SessionStore) -> AbstractAsyncContextManager[str]:
    from tau_server.http import Access, serve

    settings, address, token = plan.settings, plan.agent.address, None
    guessable = address != "per-episode"
    if guessable and settings.public_url:
        if len(token := (secret(MCP_TOKEN_VARIABLE) or "").strip()) < SHORTEST_TOKEN:
            raise InputError(
                f"With --public-url, the agent's fixed address needs a token. Set {MCP_TOKEN_VARIABLE} to a secret of "
                f"{SHORTEST_TOKEN} characters or more, and have the agent send it as a bearer token."
            )
        notice(f"The agent must send the header Authorization: Bearer ${MCP_TOKEN_VARIABLE}.")
    access = Access(
        port=settings.port if guessable or settings.public_url or not settings.is_default("port") else 0,
        shared=address == "fixed",
        live=address == "live",
        policy=not settings.no_policy,
        public_url=settings.public_url,
        agent_token=token,
    )
    return serve(sessions, access)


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
