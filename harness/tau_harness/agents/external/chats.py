"""Hand customers to the chats of a client such as Claude Desktop, and tell the person at the terminal what to do.

An episode starts only when a chat asks for one. Until then it costs nothing, is on no clock and is no attempt.
"""

import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import anyio

from tau_domains.domain import Domain
from tau_domains.task import Task
from tau_harness.results.types import Episode
from tau_harness.suites.benchmark import Benchmark
from tau_server import prompts
from tau_server.console import notice
from tau_server.control_client import SessionHandle
from tau_server.dispatch import NoCustomer

Trial = tuple[str, int]
"""A task's id, and which of its trials."""
SECONDS_OF_SILENCE = 90.0
_SESSION_ID = re.compile(r"[0-9a-f]{16,}")


class Backlog(NamedTuple):
    """The episodes that have yet to start."""

    waiting: Callable[[], Iterable[Trial]]
    start: Callable[[Trial], None]
    concurrency: int


@dataclass(eq=False)
class _Chat:
    number: int = 0
    served: int = 0
    tasks: set[str] = field(default_factory=set)
    customers: set[str] = field(default_factory=set)
    session: SessionHandle | None = None
    """That of its latest customer."""

    @property
    def busy(self) -> bool:
        return self.session is not None and not self.session.ending

    @property
    def progress(self) -> tuple[int, int]:
        return self.served, len(self.session.log) if self.session else 0


class Chats:
    """The server's `Dispatcher`. A chat gets up to `per_chat` customers, and no task or customer twice."""

    def __init__(self, benchmark: Benchmark, per_chat: int, sentence: str, *, resumed: bool) -> None:
        self._per_chat, self._sentence, self._resumed = per_chat, sentence, resumed
        self._tasks = benchmark.tasks
        self._customers_of = cache(lambda task: customers_of(benchmark.tasks[task], benchmark.domain))
        self._backlog: Backlog | None = None
        self._chats: list[_Chat] = []
        self._by_session: dict[str, _Chat] = {}
        self._starting: set[Trial] = set()  # asked for, and not yet handed out
        self._ready: dict[Trial, tuple[SessionHandle, Episode]] = {}  # their customers have spoken
        self._handed_out: dict[Trial, tuple[_Chat, int]] = {}
        self._changed: anyio.Event | None = None

    def take_from(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._wake()

    async def next_session(self, previous: str | None) -> str:
        chat = self._chat_after(previous)
        while not chat.busy:  # one that asks too early, or asks again, gets the customer that it has
            if chat.served >= self._per_chat:
                raise NoCustomer(prompts.CHAT_FINISHED)
            if trial := self._first_for(chat, self._ready):
                self._hand_out(chat, trial)
                break
            if self._backlog and not self._first_for(chat, self._starting):
                self._start_for(chat, self._backlog)
            self._changed = self._changed or anyio.Event()
            await self._changed.wait()
        assert chat.session
        return chat.session.id

    def after(self, session_id: str) -> str | None:
        if self._per_chat == 1 or not (chat := self._by_session.get(session_id)):
            return None
        if chat.busy and chat.session:  # it must not be told to stop for using an old id
            return prompts.EARLIER_CUSTOMER.format(id=chat.session.id)
        return prompts.NEXT_CUSTOMER.format(id=session_id) if self._has_more(chat) else prompts.LAST_CUSTOMER

    async def wait_for_chat(self, session: SessionHandle, episode: Episode) -> None:
        """Offer an episode whose customer has spoken, and wait until a chat has it."""
        trial, before = (episode.task, episode.trial), len(session.log)
        self._ready[trial] = session, episode
        self._wake()
        try:
            await session.wait(before)
        finally:
            self._ready.pop(trial, None)
        if trial in self._handed_out:
            who = self._tasks[episode.task].customer
            notice(f"{self._place(trial)}: serving task {episode.task}{f' ({who})' if who else ''}.")

    def finished(self, episode: Episode, left: int) -> None:
        """Note that an episode is saved, and say what comes next."""
        trial = episode.task, episode.trial
        self._starting.discard(trial)
        self._wake()
        if trial not in self._handed_out:
            return
        later = ", and --resume will play it again" if episode.ending == "aborted" else ""
        notice(f"{self._place(trial)}: task {episode.task} {episode.outcome}{later}. {left} left.")
        chat, place = self._handed_out.pop(trial)
        if place == chat.served and not self._has_more(chat) and self._has_more(_Chat()):
            notice(f"Chat {chat.number} is done. Open a new chat, and paste:\n\n{self._sentence}\n")

    @asynccontextmanager
    async def reminding(self) -> AsyncIterator[None]:
        """Meanwhile, say what to do about a chat that has stopped."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._remind)
            yield
            group.cancel_scope.cancel()

    async def _remind(self) -> None:
        reminded: dict[_Chat, tuple[int, int]] = {}
        while True:
            before = {chat: chat.progress for chat in self._chats}
            await anyio.sleep(SECONDS_OF_SILENCE)
            for chat, progress in before.items():
                if chat.progress == progress != reminded.get(chat) and self._is_awaited(chat):
                    reminded[chat] = progress
                    notice(
                        f'Chat {chat.number} is silent. If it has paused, tell it "Continue". At a usage limit, '
                        "press Ctrl-C, and later use --resume with a new chat."
                    )

    def _chat_after(self, previous: str | None) -> _Chat:
        if named := _SESSION_ID.search(previous or ""):
            if named[0] not in self._by_session:  # we cannot know which tasks it has seen
                raise NoCustomer(prompts.UNKNOWN_CHAT)
            return self._by_session[named[0]]
        if not previous and self._per_chat > 1 and (self._chats or self._resumed):
            raise NoCustomer(prompts.WHICH_CHAT)
        return _Chat()

    def _start_for(self, chat: _Chat, backlog: Backlog) -> None:
        if not (trial := self._first_for(chat, backlog.waiting())):
            raise NoCustomer(prompts.CHAT_FINISHED if chat.served else prompts.NO_EPISODE)
        if len(self._starting) + sum(other.busy for other in self._chats) >= backlog.concurrency:
            raise NoCustomer(prompts.TOO_MANY_CHATS.format(count=backlog.concurrency))
        self._starting.add(trial)
        backlog.start(trial)

    def _hand_out(self, chat: _Chat, trial: Trial) -> None:
        if not chat.number:
            self._chats.append(chat)
            chat.number = len(self._chats)
        chat.session, episode = self._ready.pop(trial)
        chat.served += 1
        chat.tasks.add(episode.task)
        chat.customers |= self._customers_of(episode.task)
        episode.place_in_chat = chat.served
        self._by_session[chat.session.id] = chat
        self._handed_out[trial] = chat, chat.served
        self._starting.discard(trial)
        self._wake()  # another chat may have been waiting for the same one

    def _first_for(self, chat: _Chat, trials: Iterable[Trial]) -> Trial | None:
        unseen = (trial for trial in trials if trial[0] not in chat.tasks)
        return next((trial for trial in unseen if chat.customers.isdisjoint(self._customers_of(trial[0]))), None)

    def _has_more(self, chat: _Chat) -> bool:
        lists = self._ready, self._starting, self._backlog.waiting() if self._backlog else ()
        return chat.served < self._per_chat and any(map(partial(self._first_for, chat), lists))

    def _is_awaited(self, chat: _Chat) -> bool:
        if not (chat.busy and chat.session):
            return self._has_more(chat)
        return [event.kind for event in chat.session.log if event.kind in ("agent", "customer")][-1] == "customer"

    def _place(self, trial: Trial) -> str:
        chat, place = self._handed_out[trial]
        return f"Chat {chat.number}" + (f", customer {place} of {self._per_chat}" if self._per_chat > 1 else "")

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None


def customers_of(task: Task, domain: Domain) -> set[str]:
    """Return the ids by which a task's customer is known. Some suites name none, so they are worked out."""
    if task.customer:
        return {task.customer}
    owners: set[str] = set()
    if domain.owner:
        db = domain.open(task.setup)
        for action in task.actions:
            with suppress(Exception):  # a user's own function, whose faults the findings report
                owners |= {owner} if (owner := domain.owner(db, action)) else set()
    words = {word.rstrip(".") for word in re.findall(r"[\w#.-]+", task.instruction)}
    records = {word for word in words if not word.isdigit() and any(word in table for table in domain.tables.values())}
    return owners or records
