"""Run a user's code away from the caller's event loop, on threads that never keep the process alive."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id, since a fork leaves the thread behind
_starting = threading.Lock()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that may hang. Cancelling the caller abandons it at once."""
    return await asyncio.wrap_future(start_thread(function, *arguments))


def wait_for(work: Awaitable[T], timeout: float | None = None) -> T:
    """Block until an async tool has finished. Past `timeout` seconds, cancel it and raise `TimeoutError`.

    All async tools share one event loop, so a client that is bound to the loop of its first call keeps working.
    """

    async def run() -> T:
        try:
            return await work
        except SystemExit as error:  # it would stop the loop
            raise RuntimeError(f"it called exit({error.code!r})") from None

    future = asyncio.run_coroutine_threadsafe(run(), _tool_loop())
    try:
        return future.result(timeout)
    finally:
        future.cancel()


def _tool_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = loop = asyncio.new_event_loop()
            loop.set_default_executor(_DaemonExecutor())
            threading.Thread(target=loop.run_forever, name="async tools", daemon=True).start()
        return _loops[os.getpid()]


class _DaemonExecutor(ThreadPoolExecutor):
    """Serve `asyncio.to_thread` in tools. Python waits at exit for the threads of the usual executor."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return start_thread(lambda: fn(*args, **kwargs))


def start_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Start a thread for each call, since hung calls would use up a pool."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
