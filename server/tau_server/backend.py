"""What a session's calls run on: a private view of the domain's database."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from typing import Any

from tau_domains.database import Tables
from tau_domains.domain import Domain, Result
from tau_domains.task import Action, Side
from tau_domains.threads import in_thread


class Backend:
    """Run one call at a time. A call works on a copy, and changes `db` only when it is kept."""

    def __init__(self, domain: Domain, setup: Tables, timeout: float, done: Iterable[Action] = ()) -> None:
        self.db = self._next = domain.after(done, setup)
        self._domain, self._timeout = domain, timeout
        self._seconds = 0.0
        self._started: float | None = None
        self._running: asyncio.Task[Result] | None = None

    @property
    def seconds(self) -> float:
        """The time spent in tools so far, a running call included."""
        return self._seconds if self._started is None else self._seconds + time.monotonic() - self._started

    async def call(self, name: str, arguments: Mapping[str, Any], side: Side) -> Result:
        """Run a tool: inline if the domain is quick, and otherwise on a thread, with a deadline."""
        domain = self._domain
        db = self.db.copy() if domain.writes(name, side) else self.db
        self._started = time.monotonic()
        try:
            if domain.quick:
                result = domain.call(db, name, arguments, side)
            else:
                work = in_thread(domain.call, db, name, arguments, side, self._timeout)
                result = await self._in_time(name, asyncio.create_task(work))
        finally:
            self._seconds, self._started = self.seconds, None
        self._next = self.db if result.status == "crashed" else db
        return result

    def keep(self) -> None:
        """Make the last call's changes part of `db`."""
        self.db = self._next

    def abandon(self) -> None:
        """Stop waiting for the running call, which then counts as crashed."""
        if self._running:
            self._running.cancel()

    async def _in_time(self, name: str, task: asyncio.Task[Result]) -> Result:
        self._running = task
        try:
            await asyncio.wait([task], timeout=self._timeout)
            if task.done() and not task.cancelled():
                return task.result()
        finally:
            self._running = None
            task.cancel()
        return Result(f"Error: {name} gave no result within {self._timeout:g} s, and was abandoned.", "crashed")
