"""The operator's own Python agent. docs/clients.md has the contract, which must hold for ever."""

import asyncio
import inspect
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, redirect_stdout, suppress
from typing import Any

import anyio

from tau_domains.errors import InputError
from tau_harness.agents import Agent, AgentContext, Reply
from tau_harness.agents.external.classify_error import blamed, kept
from tau_harness.config import imports
from tau_harness.config.secrets import redacted
from tau_harness.errors import BadReply
from tau_harness.results.types import Usage
from tau_server import prompts
from tau_server.console import first_cause


def python_agent(spec: str) -> Agent:
    with redirect_stdout(sys.stderr):
        factory = imports.load(spec, "--agent py:")
    try:
        inspect.signature(factory).bind("url", "instructions")
    except (TypeError, ValueError):
        raise InputError(f"{spec} must take (mcp_url, instructions), and return a function of a message.") from None

    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        context.episode.usage["agent"] = Usage(dollars=None)
        agent = None

        async def reply(words: str) -> str:
            async with anyio.create_task_group() as group:
                group.start_soon(context.session.wait, sys.maxsize)  # it raises if the server goes away meanwhile
                answer = await turn(words)
                group.cancel_scope.cancel()
            return answer

        async def turn(words: str) -> str:
            nonlocal agent
            if agent is None:  # here, so that a start that hangs is on the clock
                agent = await _call(
                    context, factory, context.session.url, prompts.briefing(context.policy, messaging=False)
                )
            answer = await _call(context, agent, words)
            if not isinstance(answer, str):
                raise BadReply(f"It returned {type(answer).__name__}, and not the text of its reply.")
            return redacted(answer)

        yield reply

    sent = {"agent": prompts.briefing("{policy}", messaging=False)}
    return Agent(start, address="per-episode", briefed=True, prompts=sent)


async def _call(context: AgentContext, function: Callable[..., Any], *arguments: str) -> Any:
    """In a thread, since our server shares this event loop. There, an async function only makes its coroutine."""
    try:
        result = (await _in_thread(function, arguments)).result()
        return await result if inspect.isawaitable(result) else result
    except BaseException as raised:
        task = asyncio.current_task()
        # A cancellation that nobody asked of this task has leaked from one of the agent's own.
        if isinstance(first_cause(raised), KeyboardInterrupt) or (
            task and task.cancelling() and not isinstance(raised, Exception | SystemExit)
        ):
            raise
        context.episode.output = kept("".join(traceback.format_exception(raised)))
        raise blamed("It raised", _causes(raised)) from None


async def _in_thread(function: Callable[..., Any], arguments: tuple[str, ...]) -> Future[Any]:
    """A daemon: one of anyio's threads, stuck in the agent's code, would keep the harness from exiting."""
    future: Future[Any] = Future()
    loop, done = asyncio.get_running_loop(), anyio.Event()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)
        with suppress(RuntimeError):  # the run has ended without it
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=work, daemon=True).start()
    await done.wait()
    return future


def _causes(raised: BaseException) -> str:
    """A line for each, the first cause first. A framework may wrap its provider's error in one of its own."""
    lines: list[str] = []
    error: BaseException | None = raised
    while error and len(lines) < 10:
        error = first_cause(error)
        status = getattr(error, "status_code", None)
        lines.append(f"{type(error).__name__}: {error}" + (f" (status {status})" if status else ""))
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return "\n".join(reversed(lines))
