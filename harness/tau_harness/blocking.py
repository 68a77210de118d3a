"""Run async code from blocking code, so that Ctrl-C stops it in good order."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from typing import Any, TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

from tau_harness.signals import on_interrupt

T = TypeVar("T")


def run_blocking(function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    """Run an async function to its end. Ctrl-C cancels it, and is raised once it has cleaned up."""
    if in_event_loop():  # as in a notebook, whose loop we may not enter
        with start_blocking_portal() as portal:  # leaving it by an exception cancels the function
            future = portal.start_task_soon(function, *arguments)
            while not wait([future], 0.1).done:  # not every platform interrupts an endless wait
                pass
            return future.result()

    async def cancellable() -> T:
        with anyio.CancelScope() as scope:
            loop = asyncio.get_running_loop()
            on_interrupt.append(cancel := lambda: loop.call_soon_threadsafe(scope.cancel))
            try:
                return await function(*arguments)
            finally:
                on_interrupt.remove(cancel)
        raise KeyboardInterrupt

    return anyio.run(cancellable)


def in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
