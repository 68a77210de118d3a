"""What a session's calls run on: a private view of the domain's database."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from tau_domains.database import Changes, Database
from tau_domains.domain import Domain, Result
from tau_domains.task import Side
from tau_domains.threads import in_thread
from tau_server.log import Event, calls_run, is_recorded, with_changes
from tau_server.rules import SessionOptions

T = TypeVar("T")


class Backend:
    """Run one call at a time. A call works on a copy, and changes `db` only when it is kept."""

    def __init__(self, domain: Domain, options: SessionOptions, log: Sequence[Event] = ()) -> None:
        setup = options.setup
        self.db = with_changes(domain.open(setup), log) if is_recorded(log) else domain.after(calls_run(log), setup)
        self.changes: Changes | None = None
        """The records that the last call changed, if they are to be logged."""
        self._domain, self._timeout = domain, options.tool_timeout
        self._records = options.record_changes or bool(domain.generated)
        self._next = self.db
        self._seconds = 0.0
        self._started: float | None = None
        self._running: asyncio.Task[Any] | None = None

    @property
    def seconds(self) -> float:
        """The time spent in tools so far, a running call included."""
        return self._seconds if self._started is None else self._seconds + time.monotonic() - self._started

    async def call(self, name: str, arguments: Mapping[str, Any], side: Side) -> Result:
        self._started = time.monotonic()
        try:
            result, self._next = await self._run(name, arguments, side)
        finally:
            self._seconds, self._started = self.seconds, None
        return result

    def keep(self) -> None:
        """Make the last call's changes part of `db`."""
        self.db = self._next

    def abandon(self) -> None:
        """Stop waiting for the running call, which then counts as crashed."""
        if self._running:
            self._running.cancel()

    async def close(self) -> None:
        """Free what the session holds outside this process. It may be called more than once."""

    async def _run(self, name: str, arguments: Mapping[str, Any], side: Side) -> tuple[Result, Database]:
        """Run a tool: inline if the domain is quick, and otherwise on a thread, with a deadline."""
        domain = self._domain
        db = self.db.copy() if domain.writes(name, side) else self.db
        if domain.quick:
            result = domain.call(db, name, arguments, side)
        else:
            work = asyncio.create_task(in_thread(domain.call, db, name, arguments, side, self._timeout))
            late = Result(f"Error: {name} gave no result within {self._timeout:g} s, and was abandoned.", "crashed")
            result = await self._unless_abandoned(work, self._timeout) or late
        db = self.db if result.status == "crashed" else db
        self.changes = db.since(self.db) if self._records else None
        return result, db

    async def _unless_abandoned(self, task: asyncio.Task[T], timeout: float | None) -> T | None:
        self._running = task
        try:
            await asyncio.wait([task], timeout=timeout)
            return task.result() if task.done() and not task.cancelled() else None
        finally:
            self._running = None
            task.cancel()
