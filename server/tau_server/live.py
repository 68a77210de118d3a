"""Decide which episode a call at `/live/mcp` belongs to: the only live one, or the one whose key it carries."""

import math
import re
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, ConfigDict, Field

from tau_server.limits import MAX_SESSIONS
from tau_server.log import Ending, Event
from tau_server.prompts import ENDED
from tau_server.session import Session

KEY_HEADER, KEY_IN_META, KEY_IN_BAGGAGE, KEY_IN_QUERY = "Tau-Episode", "tau/episode", "tau-episode", "episode"
KEY = re.compile(r"[0-9a-f]{32}")
"""A key has the form of a W3C trace id, so that it can travel as one."""

NOT_LIVE = "No conversation is under way, so this call was not made."
NO_KEY = f"This call has no episode's key, so it was not made. Pass on the header {KEY_HEADER} of the chat request."
_WITHOUT_KEY = (
    f"The service called a tool with no episode's key. Have it pass on the header {KEY_HEADER}, or use --concurrency 1."
)
_WITH_OLD_KEY = "The service called a tool with the key of a finished episode. Have it take the key from each request."


class Claim(BaseModel):
    """Asks that a session get the calls at `/live/mcp`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    key: str = Field(pattern=f"^{KEY.pattern}$")
    alone: bool = True
    """It is the only live episode, and gets the calls that have no key."""
    quiet: float = Field(default=0, ge=0)
    """If it is to be alone: for how many seconds no call must have come outside an episode."""


class LiveEpisodes:
    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}  # by key
        self._keys: dict[str, str] = {}  # by session id
        self._endings: OrderedDict[str, Ending | None] = OrderedDict()  # of closed sessions, by key
        self._alone = False
        self._last_late_call = -math.inf

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._sessions.values()))

    def add(self, session: Session, claim: Claim) -> bool:
        """Make a session live, unless it could then get another conversation's calls."""
        if session.id in self._keys:
            return self._keys[session.id] == claim.key
        if self._sessions and (claim.alone or self._alone or claim.key in self._sessions):
            return False
        if claim.alone and time.monotonic() - self._last_late_call < claim.quiet:
            return False
        self._sessions[claim.key], self._keys[session.id], self._alone = session, claim.key, claim.alone
        return True

    def remove(self, session: Session) -> None:
        if key := self._keys.pop(session.id, None):
            del self._sessions[key]
            self._endings[key] = session.ending
            if len(self._endings) > MAX_SESSIONS:
                self._endings.popitem(last=False)

    async def route(self, key: str | None, trace_ids: Sequence[str]) -> Session | str:
        """Return the session that a call belongs to, or the reason to refuse it."""
        if not (key or self._alone):  # a service may have traces of its own, so an unknown id is no key
            key = next((each for each in trace_ids if each in self._sessions or each in self._endings), None)
        session = self._sessions.get(key) if key else next(iter(self), None) if self._alone else None
        if session and not session.ending:
            return session
        self._last_late_call = time.monotonic()
        if session:
            return ENDED
        if not self._sessions:
            return NOT_LIVE
        if not key:
            await self._abort_all(_WITHOUT_KEY, "a call with no key")
            return NO_KEY
        # An episode that was cut short may have late calls. One whose last message was answered has none.
        ending = self._endings.get(key)
        if ending == "customer_left" or (self._alone and ending == "handoff"):
            await self._abort_all(_WITH_OLD_KEY, "a call with an old key")
        return ENDED

    async def _abort_all(self, text: str, evidence: str) -> None:
        """Leave every live episode unscored, since any of them may be the one that lost a call."""
        for session in self:
            await session.append(Event(kind="end", ending="aborted", text=text, evidence=evidence))
