"""One private view of the database, with its log. It enforces an episode's limits, since it alone sees every call."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

import anyio

from tau_domains.database import Database
from tau_domains.domain import Domain, Result
from tau_domains.external.domain import ServerDomain
from tau_server import flaky
from tau_server.backend import Backend
from tau_server.limits import encodable, limit_violation
from tau_server.log import Ending, Event
from tau_server.prompts import ENDED
from tau_server.rules import SessionOptions as SessionOptions
from tau_server.rules import Tally
from tau_server.server_backend import ServerBackend

T = TypeVar("T")
_TOO_LATE = Result(f"Error: {ENDED}", "invalid")


def _backend(domain: Domain, options: SessionOptions, log: Sequence[Event]) -> Backend:
    return ServerBackend(domain, options, log) if isinstance(domain, ServerDomain) else Backend(domain, options, log)


class Session:
    """Take calls and events one at a time, in the order of their arrival.

    `log` and `db` change together, and only after `record` has stored the event.
    """

    def __init__(
        self,
        session_id: str,
        domain: Domain,
        options: SessionOptions,
        record: Callable[[str, list[Event]], Awaitable[None]] | None = None,
        log: Sequence[Event] = (),
        customer_id: str | None = None,
    ) -> None:
        """Open a session, or take it up from its `log`. `customer_id` is the secret in the customer's address."""
        self.id, self.customer_id, self.domain, self.options = session_id, customer_id, domain, options
        self.backend = _backend(domain, options, log)
        self.log: list[Event] = []
        self.connected = False
        self.waiting: dict[object, anyio.CancelScope] = {}  # calls of message_customer, by request id
        self._record = record
        self._tally = Tally(options, log)
        self._opened = time.monotonic() - (log[-1].time if log else 0)
        self._lock = asyncio.Lock()
        self._pending: set[asyncio.Task[Any]] = set()  # the work that holds the lock or waits for it
        self._aborting = False
        self._changed: anyio.Event | None = None
        self._asked: int | None = None  # where the agent's latest message is in the log
        self._answered = True
        self._delivered: int | None = None  # how much of the log message_customer has passed on
        for event in log:
            self._show(event)
        self._delivered = self._asked

    @property
    def db(self) -> Database:
        return self.backend.db

    @property
    def ending(self) -> Ending | None:
        return self.log[-1].ending if self.log else None

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Result:
        """Run and log a call of the agent."""
        return await self.run(Event(kind="call", name=encodable(name[:200]), arguments=dict(arguments)))

    async def run(self, call: Event) -> Result:
        """Run a call of either side, and log it with its result."""
        result = await self._in_order(self._run, call, slow=not self.domain.quick)
        if self.ending:
            await self.backend.close()
        return result

    async def reject(self, name: str, problem: str) -> Result:
        """Log a call whose arguments are not worth keeping. It still costs a step."""
        await self.append(Event(kind="call", name=name, text=f"Error: {problem}", status="invalid"))
        return Result(f"Error: {problem}", "invalid")

    async def append(self, event: Event) -> None:
        """Log an event, and the ending if it brings one about.

        It waits for the calls that came before it, since a verdict must include them. An abort does not wait.
        """
        if event.ending == "aborted":
            self._aborting = True
            self.backend.abandon()
        await self._in_order(self._append, event)
        if self.ending:
            await self.backend.close()

    async def wait_past(self, count: int) -> None:
        """Wait until the log is longer than `count` events, or has ended."""
        while len(self.log) <= count and not self.ending:
            self._changed = self._changed or anyio.Event()
            await self._changed.wait()

    async def message_customer(self, text: str) -> str:
        """Say something and return the customer's reply.

        A client that times out cancels this call and sends its message again. So a reply counts as delivered only
        when it is returned, and until then the same text is a repeat that advances nothing.
        """
        message = Event(kind="agent", text=encodable(text))
        while (asked := await self._in_order(self._ask, message)) is None:
            if self.ending:
                return ENDED
            if not self._answered:
                await self.wait_past(len(self.log))
        position = asked
        while not self.ending and self.log[position].kind != "customer":
            position += 1
            await self.wait_past(position)
        if self.ending:
            return ENDED
        since = min(asked, self._delivered or asked)  # with any reply that an abandoned message got
        self._delivered = max(position, self._delivered or 0)
        return "\n\n".join(event.text for event in self.log[since + 1 : position + 1] if event.kind == "customer")

    async def _in_order(self, work: Callable[[Event], Awaitable[T]], event: Event, slow: bool = False) -> T:
        """Do work after all that came before it. It goes on if its caller is cancelled, as a real backend's would."""
        if not (slow or self._record or self._pending):
            return await work(event)  # it never suspends, so it needs no lock

        async def locked() -> T:
            async with self._lock:
                return await work(event)

        task = asyncio.create_task(locked())
        self._pending.add(task)
        task.add_done_callback(self._pending.discard)
        return await asyncio.shield(task)

    async def _run(self, call: Event) -> Result:
        if self.ending or self._aborting:
            return _TOO_LATE
        ran = False
        if problem := limit_violation(call.arguments):
            call.arguments, result = None, Result(f"Error: {problem}", "invalid")
        elif call.side == "customer" and call.name not in self.options.customer_tools:
            result = Result(self.domain.edition.unknown_tool.format(name=call.name), "invalid")
        elif (fault := flaky.injected(self.options, self.log, call)) == "before":
            call.injected, result = fault, Result("", "invalid")
        else:
            ran, result = True, await self.backend.call(call.name, call.arguments or {}, call.side)
            if self._aborting:
                return _TOO_LATE
            call.changes = self.backend.changes
            call.injected = None if result.status == "crashed" else fault
        call.text, call.status = result
        if call.injected:
            call.text, result = flaky.TIMED_OUT.text, flaky.TIMED_OUT
        await self._append(call)
        if ran:
            self.backend.keep()
        return result

    async def _ask(self, message: Event) -> int | None:
        """Log a message unless it is a repeat, and return its place. Return None while another awaits its reply."""
        if self.ending or self._aborting:
            return None
        if message.text != self._latest_message() or (self._asked or 0) < (self._delivered or 0):
            if not self._answered:
                return None
            await self._append(message)
        return self._asked

    async def _append(self, event: Event) -> None:
        if self._aborting and event.ending != "aborted":
            return  # a call before it may have been abandoned, so it must not end the episode with a score
        repeat = event.kind == "agent" and not self._answered and event.text == self._latest_message()
        if self.ending or (repeat and not event.last) or (event.kind == "client" and self.connected):
            return
        event.time = round(time.monotonic() - self._opened, 3)
        event.text = encodable(event.text)
        self._tally.count(event)
        end = None if event.kind == "end" else self._tally.end_after(event)
        events = [event, end] if end else [event]
        if self._record:
            try:
                await self._record(self.id, events)
            except Exception:  # what is not on disk has not happened
                self._tally, self._aborting = Tally(self.options, self.log), False
                raise
        for each in events:
            self._show(each)
        if self._changed:
            self._changed.set()
            self._changed = None

    def _show(self, event: Event) -> None:
        match event.kind:
            case "client":
                self.connected = True
            case "customer":
                self._answered = True
            case "agent":
                self._asked, self._answered = len(self.log), False
                self._delivered = self._asked if self._delivered is None else self._delivered
        self.log.append(event)

    def _latest_message(self) -> str | None:
        return None if self._asked is None else self.log[self._asked].text
