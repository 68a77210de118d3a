"""The one episode loop. To it, an agent and a user are both "given the other's words, return yours"."""

import math
from collections.abc import Awaitable

import anyio

from tau_harness.agents import Agent, AgentContext, OutOfTime, has_acted, has_connected, usable_reply
from tau_harness.errors import AgentError, BadReply, Ended, Unscored, describe
from tau_harness.models.text import without_markers
from tau_harness.suites.base import GREETING, Rules
from tau_harness.users import User
from tau_server.console import first_cause
from tau_server.control_client import SessionHandle
from tau_server.limits import MAX_TEXT
from tau_server.log import Ending, Event

NEVER_CONNECTED = "The client never connected to the server."


class Conversation:
    """The customer's side of an episode, under a suite's rules for opening and stopping."""

    def __init__(self, session: SessionHandle, user: User, rules: Rules, seconds: float = math.inf) -> None:
        self._session, self._user, self._rules = session, user, rules
        self._clock = _Clock(seconds, Unscored(f"The simulated user took more than {seconds:g} s."))
        self._leaving = False

    async def open(self) -> str:
        if self._rules.greeting_seen:
            await self._session.append(Event(kind="greeting", text=GREETING))
        return await self._customer_turn(GREETING, opening=True)

    async def answer(self, words: str) -> str:
        """Log the agent's words and return the customer's, which mean nothing if the session has now ended."""
        if self._session.ending:
            return ""
        # An agent that has only MCP has logged its words already, and the session knows them for a repeat.
        await self._session.append(Event(kind="agent", text=words))
        if self._leaving:
            await self._session.append(Event(kind="end", ending="customer_left"))
        # A user might echo a marker, which would let the agent end the episode.
        return "" if self._session.ending else await self._customer_turn(without_markers(words) or "...")

    async def _customer_turn(self, heard: str, opening: bool = False) -> str:
        rules = self._rules
        words = await self._clock.time(self._user.reply(heard))
        if len(words) > MAX_TEXT:
            raise Unscored(f"The simulated user wrote more than {MAX_TEXT} characters.")
        stops = any(marker in words for marker in rules.stop_markers) and (rules.opening_can_stop or not opening)
        if stops and rules.last_words_heard:
            if last_words := without_markers(words):
                words, stops, self._leaving = last_words, False, True
            elif opening:
                raise Unscored("The simulated user left without asking for anything.")
        await self._session.append(Event(kind="customer", text=words, last=stops))
        return words


async def play(kind: Agent, context: AgentContext, user: User, user_seconds: float) -> None:
    """Play until the session has ended, however that comes about."""
    session = context.session
    conversation = Conversation(session, user, context.rules, user_seconds)
    clock = _Clock(math.inf if kind.keeps_time else context.seconds, OutOfTime())
    try:
        words = await conversation.open()
        if not session.ending:
            async with kind.start(context) as reply:
                while not session.ending:
                    answer = await clock.time(reply(words))
                    await session.refresh()
                    if not session.ending:
                        words = await conversation.answer(answer if kind.messaging else usable_reply(answer))
    except Exception as raised:
        await end_for(first_cause(raised), kind, context)


async def end_for(error: BaseException, kind: Agent, context: AgentContext) -> None:
    """End the session with what the agent caused as its failure, and with anything else as no one's."""
    if isinstance(error, Ended):
        return
    await context.session.refresh()
    took_part = has_acted(context.session.log) or isinstance(error, BadReply)
    ending: Ending = "aborted"
    if isinstance(error, AgentError):
        ending, text = "agent_error" if took_part or not kind.external else "aborted", str(error)
    elif isinstance(error, OutOfTime) and kind.external and took_part:
        ending, text = "time_limit", f"It took more than {context.seconds:g} s."
    elif isinstance(error, OutOfTime):  # a bare model's time is its provider's doing
        text = f"The agent gave no answer within {context.seconds:g} s. Raise --episode-timeout if it is only slow."
    else:
        text = describe(error)
    if kind.external and isinstance(error, AgentError | OutOfTime) and not has_connected(context.session.log):
        ending, text = "aborted", f"{NEVER_CONNECTED} {text}"
    await context.session.append(Event(kind="end", ending=ending, text=text))


class _Clock:
    """Runs only during one side's turns, so that a slow user cannot fail the agent."""

    def __init__(self, seconds: float, error: Exception) -> None:
        self._left, self._error = seconds, error

    async def time(self, turn: Awaitable[str]) -> str:
        started = anyio.current_time()
        with anyio.move_on_after(self._left):
            words = await turn
            self._left -= anyio.current_time() - started
            return words
        raise self._error
