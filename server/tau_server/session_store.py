"""The open sessions of one server."""

import secrets
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import anyio

from tau_domains.domain import Domain
from tau_domains.errors import InputError, unknown
from tau_server.dispatch import Dispatcher
from tau_server.journal import Journal
from tau_server.limits import MAX_SESSIONS
from tau_server.live import Claim, LiveEpisodes
from tau_server.log import Event
from tau_server.session import Session, SessionOptions
from tau_server.sqlite import StorageError, shielded

ABANDONED_SECONDS = 60.0  # a harness that waits for a service asks about its session three times as often


class FullError(Exception):
    """The server holds as many sessions as it may."""


class SessionStore:
    def __init__(
        self,
        domain: Domain,
        *,
        sandboxes: bool = True,
        idle: float | None = None,
        journal: Journal | None = None,
        dispatcher: Dispatcher | None = None,
    ) -> None:
        self.domain, self.dispatcher = domain, dispatcher
        self.live = LiveEpisodes()
        self._sandboxes, self._idle, self._journal = sandboxes, idle, journal
        self._open: OrderedDict[str, tuple[Session, float]] = OrderedDict()  # least recently used first
        self._episodes: dict[str, SessionOptions] = {}  # the open sessions that a harness is running
        self._queue: dict[str, Session] = {}
        self._closed: OrderedDict[str, None] = OrderedDict()
        self._by_customer: dict[str, str] = {}
        for saved in journal.read() if journal else ():
            self._add(*saved)

    @property
    def policy_offered(self) -> bool:
        return all(options.policy for options in self._episodes.values())

    @property
    def messaging(self) -> bool:
        return not self._sandboxes or any(options.messaging for options in self._episodes.values())

    def episodes(self) -> Iterator[Session]:
        return (self._open[session_id][0] for session_id in self._episodes)

    async def open(self, options: SessionOptions) -> Session:
        if len(self._open) >= MAX_SESSIONS:
            raise FullError(f"The server holds its limit of {MAX_SESSIONS} sessions. End some, or let them expire.")
        if strange := options.setup.keys() - self.domain.tables.keys():
            raise InputError(f"setup names the table {min(strange)!r}. Use one of: {', '.join(self.domain.tables)}.")
        if strange := set(options.customer_tools) - self.domain.sides["customer"].keys():
            raise unknown("customer tool", min(strange), self.domain.sides["customer"])
        session = self._add(
            secrets.token_hex(16), options, (), secrets.token_hex(16) if options.customer_tools else None
        )
        if self._journal:
            try:
                await self._journal.open(session.id, options, session.customer_id)
            except StorageError:
                self._remove(session)
                raise
        return session

    def get(self, session_id: str) -> Session | None:
        """Return an open session, and note that it was used."""
        if session_id not in self._open:
            return None
        session = self._open[session_id][0]
        self._open[session_id] = session, time.monotonic()
        self._open.move_to_end(session_id)
        return session

    def for_agent(self, session_id: str) -> Session | None:
        """Work as `get` does, but a session that closed lately still answers, to tell its agent to stop."""
        if session_id not in self._closed:
            return self.get(session_id)
        return Session(session_id, self.domain, SessionOptions(policy=False), log=[Event(kind="end", ending="aborted")])

    def for_customer(self, customer_id: str) -> Session | None:
        return self.get(self._by_customer.get(customer_id, ""))

    async def close(self, session: Session) -> None:
        """End a session and forget it, even if the caller is cancelled. A running call is abandoned."""
        self._queue.pop(session.id, None)
        await shielded(self._close(session))

    async def expire(self) -> None:
        """Close the sessions that have been unused for too long."""
        while self._idle and self._open:
            session, used = next(iter(self._open.values()))
            if time.monotonic() - used < self._idle:
                return
            await self.close(session)

    async def keep_expiring(self) -> None:
        while self._idle:
            await anyio.sleep(min(self._idle, 1))
            with suppress(StorageError):  # it is tried again, and clients hear of the full disk from their own calls
                await self.expire()

    def queue(self, session: Session) -> None:
        self._queue[session.id] = session

    def is_queued(self, session: Session) -> bool:
        return session.id in self._queue

    async def go_live(self, session: Session, claim: Claim) -> bool:
        """Give a session the calls at `/live/mcp` until it is closed. Return False if it has to wait for them."""
        if self.live.add(session, claim):
            return True
        for other in self.live:  # that of a harness which was killed would hold the address until it expired
            if other.id in self._open and time.monotonic() - self._open[other.id][1] > ABANDONED_SECONDS:
                await self.close(other)
        return False

    async def start(self, previous: str | None = None) -> Session | None:
        """Return what `start_session` hands out: the dispatcher's choice, the oldest queued episode or a sandbox."""
        if self.dispatcher:
            return self.get(await self.dispatcher.next_session(previous))
        if self._queue:
            return self._queue.pop(next(iter(self._queue)))
        # An agent under test could rehearse in a sandbox, so there are none while an episode runs.
        return await self.open(SessionOptions()) if self._sandboxes and not self._episodes else None

    def _add(self, session_id: str, options: SessionOptions, log: Sequence[Event], customer_id: str | None) -> Session:
        record = self._journal.append if self._journal else None
        session = Session(session_id, self.domain, options, record, log, customer_id)
        self._open[session_id] = session, time.monotonic()
        if options.max_steps:
            self._episodes[session_id] = options
        if customer_id:
            self._by_customer[customer_id] = session_id
        return session

    def _remove(self, session: Session) -> None:
        self._open.pop(session.id, None)
        self._episodes.pop(session.id, None)
        self.live.remove(session)
        self._queue.pop(session.id, None)
        self._by_customer.pop(session.customer_id or "", None)

    async def _close(self, session: Session) -> None:
        await session.append(Event(kind="end", ending="aborted", text="The session was closed."))
        if self._journal:
            await self._journal.forget(session.id)
        self._remove(session)
        self._closed[session.id] = None
        if len(self._closed) > 1_000:
            self._closed.popitem(last=False)
