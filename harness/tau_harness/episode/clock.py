"""The time that one side has for an episode."""

from collections.abc import Awaitable, Callable

import anyio


class Clock:
    """Runs only during one side's turns, so that a slow user cannot fail the agent."""

    def __init__(
        self, seconds: float, error: Exception, tool_seconds: Callable[[], Awaitable[float]] | None = None
    ) -> None:
        """`tool_seconds` gives the time that tools have taken so far, which is not counted."""
        self._left, self._error, self._tool_seconds = seconds, error, tool_seconds
        self._refunded = 0.0

    async def time(self, turn: Awaitable[str]) -> str:
        """Await one turn, or raise the clock's error once the time is up."""
        started = anyio.current_time()
        try:
            if self._tool_seconds is None:
                with anyio.move_on_after(self._left):
                    return await turn
            else:
                async with anyio.create_task_group() as group:
                    group.start_soon(self._cancel_when_due, started, group.cancel_scope)
                    words = await turn
                    group.cancel_scope.cancel()
                    return words
        finally:
            self._left -= anyio.current_time() - started
        raise self._error

    async def _cancel_when_due(self, started: float, scope: anyio.CancelScope) -> None:
        assert self._tool_seconds
        while True:
            await anyio.sleep(max(started + self._left - anyio.current_time(), 0.05))
            if (refund := await self._tool_seconds() - self._refunded) <= 0:
                scope.cancel()
                return
            self._left += refund
            self._refunded += refund
