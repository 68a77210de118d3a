"""Runs the baseline's conversation: identify, ask for what is missing, get a yes, act, and ask what else.

Each turn, the current request is planned again from all that was said about it, so a correction needs no special case.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from tau_harness.agents import Tools
from tau_harness.agents.baseline.payments import Method
from tau_harness.agents.baseline.wording import agrees, money, refuses, requests, says
from tau_server.flaky import TIMED_OUT

T = TypeVar("T")

_LONGEST_MESSAGE = 2000
_REMEMBERED_MESSAGES = 12
_TIMES_TO_ASK = 3
_HUMAN = r"human|supervisor|manager|representative|(real|live) (person|agent)|transfer me"
_NEW_SUBJECT = r"something else|another (matter|thing|request|question)|one more thing"
_QUESTION = r"how (much|many)|what('s| is| are| do| have| was)|(tell|give) me"


class Ask(Exception):
    """The plan needs the customer's answer to this."""


class Answer(Exception):
    """The request ends with these words, and with nothing changed."""


class Decline(Answer):
    def __init__(self, reason: str) -> None:
        super().__init__(f"I'm sorry, I can't do that: {reason}.")


@dataclass(frozen=True)
class Change:
    """A write that awaits the customer's yes."""

    description: str
    """It completes "I will ..."."""
    report: str
    tool: str
    arguments: dict[str, Any]
    refund: float = 0


Plan = Callable[[], Awaitable[list[Change]]]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@lru_cache(maxsize=1024)
def _parsed(shape: Any, result: str) -> Any:
    """Records are shared between turns and episodes, so nothing may change one."""
    return _adapter(shape).validate_json(result)


class Clerk(ABC):
    """Serves one customer. A domain says how to identify them, and how to plan each topic."""

    services: ClassVar[str]
    emergencies: ClassVar[tuple[str, ...]] = ()
    """Patterns for what needs a transfer, besides a request for a person."""

    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self.user_id = ""
        self.said: list[str] = []
        """The customer's messages about the current request."""
        self.made: list[Change] = []
        self.transfer_reason = ""
        self._results: dict[tuple[str, ...], str] = {}
        self._todo: list[Plan] = []
        self._declined: list[Plan] = []
        self._offered: list[Change] = []
        self._questions: list[str] = []
        self._reports: list[str] = []
        self._transfer_announced = False

    @abstractmethod
    async def identify(self) -> str:
        """Find the user id. It raises `Ask` until the customer has said enough."""

    @abstractmethod
    def topics(self) -> dict[Plan, str]:
        """List each kind of request with its keywords, in the order in which they are best done."""

    @abstractmethod
    async def answer(self) -> str:
        """Answer a question about the records."""

    @property
    def text(self) -> str:
        return "\n".join(self.said)

    async def reply(self, words: str) -> str:
        words = " ".join(words[:_LONGEST_MESSAGE].replace("’", "'").split())
        self._hear(words)
        newcomer = not self.user_id
        try:
            self.user_id = self.user_id or await self.identify()
        except Ask as question:
            if self.transfer_reason and len(self.said) > 1:
                return await self._transfer()
            return str(question)
        if self._offered and refuses(words) and not requests(words):
            self._todo, self._offered = [], []
            return f"Understood, I have left it as it is. {self._what_else()}"
        if self._todo:
            return await self._work(agreed=agrees(words))
        if self._transfer_announced and refuses(words):
            self.transfer_reason, self._transfer_announced = "", False
        if self._transfer_announced:
            return await self._transfer()
        if self.transfer_reason:
            return self._what_else()
        if newcomer:
            return "Thank you, I have found your account. How can I help?"
        if says(r"thank|bye|that('s| is) (all|it)|nothing else|^no\b", words) and not requests(words):
            return f"You're welcome. {self._what_else()}"
        if self._reports:
            return " ".join([*self._reports, self._what_else()])
        return f"I'm sorry, I can only help with {self.services}. Is there anything else I can do for you?"

    def _hear(self, words: str) -> None:
        asked = requests(words)
        if says(_HUMAN, "\n".join(asked)) or any(says(keywords, words) for keywords in self.emergencies):
            self.transfer_reason = "The customer asked for a person, or reported something that needs one."
        questions = [part for part in asked if says(_QUESTION, part)]
        wishes = "\n".join(part for part in asked if part not in questions)
        plans = [plan for plan, keywords in self.topics().items() if says(keywords, wishes)]
        if questions and not plans:
            plans = [self._inform]
        if not self.user_id:
            self._todo = self._todo or plans
        elif says(_NEW_SUBJECT, words) or (plans and not set(plans) & set(self._todo) and not self._accepts(words)):
            self._todo = plans
            self.said, self._offered, self._questions, self._reports = [], [], [], []
        elif not (self._todo or self.transfer_reason or (says("thank|bye", words) and not asked)):
            self._todo = self._declined  # they may have brought a fact that changes the answer
        self._declined = []
        self.said = [*self.said[:1], *self.said[1:][-_REMEMBERED_MESSAGES:], words]

    def _accepts(self, words: str) -> bool:
        return bool(self._offered) and agrees(words)

    async def _work(self, agreed: bool) -> str:
        """Go through the open topics until one needs the customer."""
        told: list[str] = []
        while self._todo:
            offered, self._offered = self._offered, []
            try:
                changes = await self._todo[0]()
                if not (agreed and changes == offered):
                    self._offered = changes
                    steps = "; and ".join(change.description for change in changes)
                    raise Ask(f"I will {steps}. Shall I go ahead? (yes/no)")
                told += [await self._make(change) for change in changes]
            except Ask as question:
                self._questions.append(str(question))
                if self._questions.count(str(question)) <= _TIMES_TO_ASK:
                    return " ".join([*told, str(question)])
                self._offered = []
                told.append("I'm sorry, I can't do that with the details that I have.")
            except Answer as answer:
                told.append(str(answer))
                if isinstance(answer, Decline):
                    self._declined.append(self._todo[0])
            self._todo.pop(0)
        return " ".join([*dict.fromkeys(told), self._what_else()])

    def _what_else(self) -> str:
        if not self.transfer_reason:
            return "Is there anything else I can help with?"
        self._transfer_announced = True
        return "A human agent will have to take it from here. Shall I go ahead and transfer you now?"

    async def _transfer(self) -> str:
        if self.transfer_reason:
            await self.tools.call("transfer_to_human_agents", {"summary": self.transfer_reason})
            self.transfer_reason = ""
        return "I have transferred you to a human agent. Please hold on."

    async def _inform(self) -> list[Change]:
        refunded = sum(change.refund for change in self.made)
        if refunded and says("total|altogether|in all|how much", self.text) and says("refund|back", self.text):
            raise Answer(f"Your refunds from this conversation come to {money(refunded)}.")
        raise Answer(await self.answer())

    async def _make(self, change: Change) -> str:
        result = await self.tools.call(change.tool, change.arguments)
        # The profile holds the balances of gift cards.
        touched = [*change.arguments.values(), *([self.user_id] if "gift_card" in result else [])]
        self._results = {call: text for call, text in self._results.items() if call[-1] not in touched}
        if failed(result):
            return f"I'm sorry, I could not {change.description}. Our system says: {result[:200].rstrip('.')}."
        self.made.append(change)
        self._reports.append(change.report)
        return change.report

    async def look_up(self, tool: str, **arguments: str) -> str:
        call = (tool, *arguments.values())
        while self._results.get(call, TIMED_OUT.text) == TIMED_OUT.text:  # a read is safe to repeat
            self._results[call] = await self.tools.call(tool, dict(arguments))
        return self._results[call]

    async def read(self, shape: type[T], tool: str, **arguments: str) -> T:
        try:
            return cast(T, _parsed(cast(Any, shape), await self.look_up(tool, **arguments)))
        except ValidationError:
            raise Decline("I could not find the record for it") from None


def failed(result: str) -> bool:
    return not result or result.startswith(("Error", "Unknown"))


def payer(choices: Sequence[Method], charge: float) -> Method:
    """Pick the first of the customer's choices that can pay or receive a price difference."""
    if not choices:
        raise Ask("Which payment method should I use for any price difference?")
    for method in choices:
        if method.source != "certificate" and method.covers(charge):
            return method
    raise Decline(f"{choices[0]} cannot be used to pay {money(charge)}")
