"""The open sessions of one server."""

import secrets
import time
from collections import OrderedDict
from collections.abc import Iterator

from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_server.journal import Journal
from tau_server.limits import MAX_SESSIONS
from tau_server.log import Event
from tau_server.session import Session, SessionOptions


class FullError(Exception):
    """The server holds as many sessions as it may."""


class SessionStore:
    def __init__(
        self, domain: Domain, *, sandboxes: bool = True, idle: float | None = None, journal: Journal | None = None
    ) -> None:
        self.domain = domain
        self._sandboxes, self._idle, self._journal = sandboxes, idle, journal
        self._open: OrderedDict[str, tuple[Session, float]] = OrderedDict()  # least recently used first
        self._episodes: dict[str, SessionOptions] = {}  # the open sessions that a harness is running
        self._queue: dict[str, Session] = {}
        self._closed: OrderedDict[str, None] = OrderedDict()
        for session_id, options, log in journal.read() if journal else ():
            self._add(session_id, options).restore(log)

    @property
    def policy_offered(self) -> bool:
        return all(options.policy for options in self._episodes.values())

    @property
    def messaging(self) -> bool:
        return not self._sandboxes or any(options.messaging for options in self._episodes.values())

    def episodes(self) -> Iterator[Session]:
        return (self._open[session_id][0] for session_id in self._episodes)

    def open(self, options: SessionOptions) -> Session:
        self._expire()
        if len(self._open) >= MAX_SESSIONS:
            raise FullError(f"The server holds its limit of {MAX_SESSIONS} sessions. End some, or let them expire.")
        if strange := options.setup.keys() - self.domain.tables.keys():
            raise InputError(f"setup names the table {min(strange)!r}. Use one of: {', '.join(self.domain.tables)}.")
        session_id = secrets.token_hex(16)
        if self._journal:
            self._journal.open(session_id, options)
        return self._add(session_id, options)

    def get(self, session_id: str) -> Session | None:
        self._expire()
        if session_id not in self._open:
            return None
        session = self._open[session_id][0]
        self._open[session_id] = session, time.monotonic()
        self._open.move_to_end(session_id)
        return session

    def for_agent(self, session_id: str) -> Session | None:
        """As `get`, but a session that closed lately still answers, to tell its agent to stop."""
        if session_id not in self._closed:
            return self.get(session_id)
        shell = Session(session_id, self.domain, SessionOptions(policy=False))
        shell.append(Event(kind="end", ending="aborted"))
        return shell

    def close(self, session: Session) -> None:
        session.append(Event(kind="end", ending="aborted", text="The session was closed."))
        if self._open.pop(session.id, None) is None:
            return
        self._episodes.pop(session.id, None)
        self._queue.pop(session.id, None)
        self._closed[session.id] = None
        if len(self._closed) > 1_000:
            self._closed.popitem(last=False)
        if self._journal:
            self._journal.forget(session.id)

    def queue(self, session: Session) -> None:
        self._queue[session.id] = session

    def is_queued(self, session: Session) -> bool:
        return session.id in self._queue

    def start(self) -> Session | None:
        """What `start_session` hands out: the episode that has waited longest, or else a sandbox."""
        if self._queue:
            return self._queue.pop(next(iter(self._queue)))
        # An agent under test could rehearse in a sandbox, so there are none while an episode runs.
        return self.open(SessionOptions()) if self._sandboxes and not self._episodes else None

    def _add(self, session_id: str, options: SessionOptions) -> Session:
        session = Session(session_id, self.domain, options, self._journal.append if self._journal else None)
        self._open[session_id] = session, time.monotonic()
        if options.max_steps:
            self._episodes[session_id] = options
        return session

    def _expire(self) -> None:
        while self._idle and self._open:
            session, used = next(iter(self._open.values()))
            if time.monotonic() - used < self._idle:
                return
            self.close(session)
