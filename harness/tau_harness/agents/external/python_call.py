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
from tau_harness.agents.external.classify_error import blamed, deciding, kept
from tau_harness.agents.external.readers import codes, status_in
from tau_harness.errors.blame import Evidence
from tau_server.console import first_cause


async def call_agent(context: AgentContext, function: Callable[..., Any], *arguments: str) -> Any:
    """Call it in a thread, since our server shares this event loop. An async function is then awaited here."""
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
        raise blamed("It raised", deciding(_causes(raised))) from None


async def _in_thread(function: Callable[..., Any], arguments: tuple[str, ...]) -> Future[Any]:
    """Run it in a daemon thread. One of anyio's, stuck in the agent's code, would keep the harness from exiting."""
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


def _causes(raised: BaseException) -> list[Evidence]:
    """List an exception and its causes. A framework may wrap its provider's error in one of its own."""
    chain: list[Evidence] = []
    error: BaseException | None = raised
    while error is not None and len(chain) < 10:
        error = first_cause(error)
        chain.append(_evidence(error))
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return chain


def _evidence(error: BaseException) -> Evidence:
    """Read the status and the code from where the providers' SDKs and the usual HTTP clients keep them."""
    response, code = getattr(error, "response", None), getattr(error, "code", None)
    statuses = [getattr(holder, name, None) for holder in (error, response) for name in ("status_code", "status")]
    if isinstance(error, SystemExit):  # its `code` is an exit status or a message
        code = None
    match response:
        case {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}:
            statuses.append(status)
    types = [kind.__name__ for kind in type(error).__mro__]
    return Evidence(
        status=next(filter(None, map(status_in, [*statuses, code])), None),
        code=codes(code, *types),
        text=f"{types[0]}: {error}",
    )
