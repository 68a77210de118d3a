"""Calls a function of a `py:` agent, and turns what it raises into an ending."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import anyio

from tau_harness.agents import AgentContext
from tau_harness.agents.external.classify_error import blamed, kept
from tau_server.console import first_cause


async def call_agent(context: AgentContext, function: Callable[..., Any], *arguments: str) -> Any:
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
