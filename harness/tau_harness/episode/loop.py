"""The one episode loop. The agent and the user each take the other's words and return their own."""

import math

from tau_harness.agents import Agent, AgentContext, OutOfTime, usable_reply
from tau_harness.episode.clock import Clock
from tau_harness.episode.endings import ending_for
from tau_harness.errors import Ended, Unscored
from tau_harness.models.recorded_replies import Replies
from tau_harness.models.text import without_markers
from tau_harness.suites.base import Suite
from tau_harness.users import User
from tau_server.console import first_cause
from tau_server.control_client import SessionHandle
from tau_server.limits import MAX_TEXT
from tau_server.log import Event


class Conversation:
    """The customer's side of an episode, under a suite's rules for opening and stopping."""

    def __init__(
        self,
        session: SessionHandle,
        user: User,
        suite: Suite,
        seconds: float = math.inf,
        replies: Replies | None = None,
    ) -> None:
        self._session, self._user, self._suite, self._replies = session, user, suite, replies
        self._clock = Clock(seconds, Unscored(f"The simulated user took more than {seconds:g} s."))
        self._leaving = False

    async def open(self) -> str:
        """Greet the customer, and return their first words."""
        if self._suite.greeting_seen:
            await self._session.append(Event(kind="greeting", text=self._suite.prompts.greeting))
        return await self._customer_turn(self._suite.prompts.greeting, opening=True)

    async def answer(self, words: str) -> str:
        """Log the agent's words and return the customer's, which mean nothing if the session has now ended."""
        if self._session.ending:
            return ""
        # An agent that has only MCP has logged its words already, and the session knows them for a repeat.
        await self._session.append(Event(kind="agent", text=words, last=self._suite.solo))
        if self._leaving:
            await self._session.append(Event(kind="end", ending="customer_left"))
        # A user might echo a marker, which would let the agent end the episode.
        if (heard := without_markers(words)) and self._suite.verbatim and heard == words.strip():
            heard = words
        return "" if self._session.ending else await self._customer_turn(heard or "...")

    def usable(self, reply: str) -> str:
        """Return an agent's reply as the customer gets it, or raise `BadReply`."""
        usable_reply(reply)
        return self._suite.passed_on(reply)

    async def _customer_turn(self, heard: str, opening: bool = False) -> str:
        try:
            event = self._as_event(await self._clock.time(self._user.reply(heard)), opening)
        except (Unscored, Ended):  # one of the customer's own calls may end the session
            if self._replies:
                self._replies.forget_unsettled()
            raise
        if self._replies:
            self._replies.settle()
        await self._session.append(event)
        return event.text

    def _as_event(self, words: str, opening: bool) -> Event:
        suite = self._suite
        if len(words) > MAX_TEXT:
            raise Unscored(f"The simulated user wrote more than {MAX_TEXT} characters.")
        stops = any(marker in words for marker in suite.stop_markers) and (suite.opening_can_stop or not opening)
        if stops and suite.last_words_heard:
            if last_words := without_markers(words):
                words, stops, self._leaving = last_words, False, True
            elif opening:
                raise Unscored("The simulated user left without asking for anything.")
        return Event(kind="customer", text=words, last=stops)


async def play(agent: Agent, context: AgentContext, conversation: Conversation) -> None:
    """Play until the session has ended, however that comes about."""
    session = context.session
    clock = Clock(context.seconds, OutOfTime(), session.tool_seconds if context.slow_tools else None)
    try:
        words = await conversation.open()
        if not session.ending:
            async with agent.start(context) as reply:
                while not session.ending:
                    answer = await clock.time(reply(words))
                    await session.refresh()
                    if not session.ending:
                        words = await conversation.answer(answer if agent.messaging else conversation.usable(answer))
    except Exception as raised:
        await end_early(raised, agent, context)


async def end_early(raised: Exception, agent: Agent, context: AgentContext) -> None:
    """End the session: failed if the agent caused the error, and otherwise unscored."""
    if not isinstance(error := first_cause(raised), Ended):
        await context.session.refresh()
        await context.session.append(ending_for(error, agent, context.session.log, context.seconds))
