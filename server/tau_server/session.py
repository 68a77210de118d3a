"""One private view of the database, with its log. It enforces an episode's limits, since it alone sees every call."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import anyio
from pydantic import BaseModel, ConfigDict, Field

from tau_domains.database import Tables
from tau_domains.domain import Domain, Result
from tau_server.limits import MAX_CALLS, encodable, limit_violation
from tau_server.log import Ending, Event, calls_run
from tau_server.prompts import ENDED


class SessionOptions(BaseModel):
    """How a session is opened. The defaults give a bare backend with no episode rules."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    setup: Tables = {}
    """Records to lay over the database first."""
    policy: bool = True
    """Whether the policy is offered."""
    messaging: bool = False
    """Whether the conversation runs through `message_customer`."""
    max_steps: int | None = Field(default=None, ge=1)
    """A step is a turn of the agent: a message, a call, or a batch of calls."""
    all_steps_count: bool = False
    """Customer messages and batches of results are steps too, and a limit overrides a stop on the same step."""
    max_errors: int | None = Field(default=None, ge=1)
    ending_tools: tuple[str, ...] = ()
    failed_calls_end: bool = False
    """An ending tool ends the episode even when its call fails."""


class Session:
    """Nothing here awaits between reading and writing the state, so calls run one at a time without a lock."""

    def __init__(
        self,
        session_id: str,
        domain: Domain,
        options: SessionOptions,
        record: Callable[[str, list[Event]], None] | None = None,
    ) -> None:
        self.id, self.domain, self.options = session_id, domain, options
        self.db = domain.open(options.setup)
        self.log: list[Event] = []
        self.connected = False
        self.waiting: dict[object, anyio.CancelScope] = {}  # calls of message_customer, by request id
        self._record = record
        self._opened = time.monotonic()
        self._changed: anyio.Event | None = None
        self._steps = self._errors = self._acts = self._calls_to_come = 0
        self._asked: int | None = None  # where the agent's latest message is in the log
        self._answered = True
        self._delivered: int | None = None  # how much of the log message_customer has passed on

    @property
    def ending(self) -> Ending | None:
        return self.log[-1].ending if self.log else None

    def call(self, name: str, arguments: Mapping[str, Any]) -> Result:
        if self.ending:
            return Result(f"Error: {ENDED}", "invalid")
        name = encodable(name[:200])
        if problem := limit_violation(arguments):
            return self.reject(name, problem)
        result = self.domain.call(self.db, name, arguments)
        self.append(Event(kind="call", name=name, arguments=dict(arguments), text=result.text, status=result.status))
        return result

    def reject(self, name: str, problem: str) -> Result:
        """Log a call whose arguments are not worth keeping. It still costs a step."""
        self.append(Event(kind="call", name=name, text=f"Error: {problem}", status="invalid"))
        return Result(f"Error: {problem}", "invalid")

    def append(self, event: Event) -> None:
        """Log an event, and the ending if it brings one about."""
        repeat = event.kind == "agent" and not self._answered and event.text == self._latest_message()
        if self.ending or (repeat and not event.last):
            return
        event.time = round(time.monotonic() - self._opened, 3)
        event.text = encodable(event.text)
        start = len(self.log)
        self._take(event)
        if event.kind != "end" and (ending := self._ending_after(event)):
            detail = event.text if event.status == "crashed" else ""
            self._take(Event(kind="end", ending=ending, text=detail, time=event.time))
        if self._record:
            try:
                self._record(self.id, self.log[start:])
            except Exception:
                self.restore(self.log[:start])  # what is not on disk must not have happened
                raise
        if self._changed:
            self._changed.set()
            self._changed = None

    def restore(self, log: list[Event]) -> None:
        """Take up from a log, as it was acknowledged."""
        self.log, self.connected, self._asked, self._answered = [], False, None, True
        self._steps = self._errors = self._acts = self._calls_to_come = 0
        for event in log:
            self._take(event)
        self._delivered = self._asked
        self._opened = time.monotonic() - (log[-1].time if log else 0)
        self.db = self.domain.after(calls_run(log), self.options.setup)

    async def wait_past(self, count: int) -> None:
        """Until the log is longer than `count` events, or has ended."""
        while len(self.log) <= count and not self.ending:
            self._changed = self._changed or anyio.Event()
            await self._changed.wait()

    async def message_customer(self, text: str) -> str:
        """Say something and return the customer's reply.

        A client that times out cancels this call and sends its message again. So a reply counts as delivered only
        when it is returned, and until then the same text is a repeat that advances nothing.
        """
        text = encodable(text)
        while not (self.ending or self._undelivered(text)):
            if self._answered:
                self.append(Event(kind="agent", text=text))
            else:
                await self.wait_past(len(self.log))
        asked = position = self._asked or 0
        while not self.ending and self.log[position].kind != "customer":
            position += 1
            await self.wait_past(position)
        if self.ending:
            return ENDED
        since = min(asked, self._delivered or asked)  # with any reply that an abandoned message got
        self._delivered = max(position, self._delivered or 0)
        return "\n\n".join(event.text for event in self.log[since + 1 : position + 1] if event.kind == "customer")

    def _latest_message(self) -> str | None:
        return None if self._asked is None else self.log[self._asked].text

    def _undelivered(self, text: str) -> bool:
        return text == self._latest_message() and (self._asked or 0) >= (self._delivered or 0)

    def _take(self, event: Event) -> None:
        every = self.options.all_steps_count
        match event.kind:
            case "client":
                self.connected = True
            case "customer":
                self._steps += every
                self._answered = True
            case "agent":
                self._steps += 1
                self._acts += 1
                self._asked, self._answered, self._calls_to_come = len(self.log), False, 0
                self._delivered = self._asked if self._delivered is None else self._delivered
            case "turn":
                self._steps += 1
                self._calls_to_come = event.calls
            case "call":
                self._steps += not self._calls_to_come  # a call outside a batch is a turn by itself
                self._calls_to_come = max(self._calls_to_come - 1, 0)
                self._steps += every and not self._calls_to_come
                self._errors += event.status != "ok"
                self._acts += 1
        self.log.append(event)

    def _ending_after(self, event: Event) -> Ending | None:
        options = self.options
        made = event.status == "ok" or (options.failed_calls_end and event.arguments is not None)  # not unreadable
        if event.name in options.ending_tools and made:
            return "handoff"
        if event.status == "crashed" and options.max_steps:
            return "aborted"  # a bug in a tool is not the agent's doing
        if self._acts >= MAX_CALLS:
            return "step_limit"
        if self._calls_to_come:
            return None
        if options.max_errors and self._errors >= options.max_errors:
            return "error_limit"
        out_of_steps = options.max_steps is not None and self._steps >= options.max_steps
        if out_of_steps and options.all_steps_count:
            return "step_limit"
        if event.last:
            return "customer_left" if event.kind == "customer" else "agent_left"
        # The customer may still answer the agent's last message, and end the episode normally.
        return "step_limit" if out_of_steps and event.kind in ("call", "customer") else None
