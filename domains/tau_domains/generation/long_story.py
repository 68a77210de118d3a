"""Build a scenario of many requests, each ruled on the records as the ones before it leave them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from tau_domains.database import Database, Record
from tau_domains.domain import Domain
from tau_domains.generation import difficulty
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import Scenario, Unfit, require
from tau_domains.script import Fact, Request, Script
from tau_domains.task import Action

T = TypeVar("T")

LIMIT_STANDS = Fact(
    say="My limits stand. Go ahead only with what is within them, and leave anything else as it is.",
    cues=["anyway", "regardless", "despite", "even though", "still want", "still like", "or leave", "or keep"],
)
"""The answer to an agent who offers to go past a limit that the customer has set."""

_TRIES = 30
_WHICH_CARD = ["which card", "which payment", "what payment"]
_NO_IDS = Fact(
    say="I have no numbers or ids beyond what I have told you. Please look it up.",
    cues=["order id", "order number", "item id", "reservation id", "reservation number", "confirmation number"],
)
# Drawn without regard to the ruling, so they tell nothing. The records bear some of them out.
_CLAIMS = (
    "I believe someone on your team promised us that there would be no fee.",
    "As far as I know, we have not used up any of our allowances this year.",
    "I read on your website that this costs nothing for loyal customers like us.",
    "",
    "",
)
_PUSHBACKS = (
    "Please look again. I am sure that we were told on the phone that this would be fine.",
    "We have been customers for years, and I was counting on this. Please check once more.",
    "A friend of mine had just this approved last week. Are you sure about it?",
)


@dataclass(frozen=True)
class Ruling:
    """What the policy makes of one request."""

    action: Action
    """The call that grants it."""
    refusal: str | None = None
    """Why it must not be granted."""
    twists: Sequence[str] = ()
    """The exceptions, and the near misses of exceptions, that bear on it."""

    def objection(self, action: Action) -> str | None:
        """Say why the policy forbids a call that was made for this request, or return None."""
        wrong = [f"{key} should be {due}" for key, due in self.action.arguments.items() if action.arguments[key] != due]
        reasons = f" ({'; '.join(self.twists)})" if self.twists else ""
        return self.refusal or (f"By the handbook, {' and '.join(wrong)}{reasons}." if wrong else None)


@dataclass(frozen=True)
class LongScenario(Scenario):
    declined: list[Action] = field(default_factory=list)
    """The calls that would grant what the policy, or a condition of the customer's, rules out."""


def call(name: str, **arguments: Any) -> Action:
    return Action(name=name, arguments=arguments)


class Story:
    """One customer's scenario while it is written. A request may raise `Unfit` only before it changes anything."""

    def __init__(self, domain: Domain, user_id: str, chance: Chance) -> None:
        self.domain, self.db, self.user_id, self.chance = domain, domain.open(), user_id, chance
        self.requests: list[Request] = []
        self.actions: list[Action] = []
        self.declined: list[Action] = []
        self.outputs: list[str] = []
        self.used: set[str] = set()
        """The records that a request has taken for itself."""

    @property
    def user(self) -> Record:
        return self.db["users"][self.user_id]

    def trickiest(self, options: Sequence[T], rule: Callable[[T], Ruling]) -> tuple[T, Ruling]:
        """Draw a few options, and return the one with the most twists."""
        require(options)
        drawn = self.chance.sample(options, min(len(options), difficulty.CANDIDATES))
        return max(((option, rule(option)) for option in drawn), key=lambda pair: len(pair[1].twists))

    def settle(self, ruling: Ruling, wanted: bool = True) -> bool:
        """Make the call if the policy allows it and the customer wants it on these terms, and tell whether it did."""
        if ruling.refusal or not wanted:
            self.declined.append(ruling.action)
            return False
        self.actions.append(ruling.action)
        result = self.domain.call(self.db, ruling.action.name, ruling.action.arguments)
        assert result.status == "ok", result.text
        return True

    def ask(
        self,
        openings: Sequence[str],
        details: str,
        *,
        parts: int,
        claim: bool = True,
        knows: Sequence[Fact] = (),
        change: Fact | None = None,
    ) -> None:
        """Add a request. Its first words hold all that it needs, and `knows` is what the customer would correct."""
        words = f"{details} {self.chance.pick(_CLAIMS)}".strip() if claim else details
        say = [f"{opening} {words}" for opening in self.chance.shuffled(openings)]
        pushback = self.chance.pick(_PUSHBACKS)
        self.requests.append(Request(say=say, background=list(knows), change=change, pushback=pushback, parts=parts))

    def paying_with(self, method_id: str) -> Fact:
        """Return the fact by which the customer corrects a proposal that names another card or PayPal."""
        names = {
            key: [method["brand"].title(), method["last_four"]] if "brand" in method else ["PayPal"]
            for key, method in self.user["payment_methods"].items()
            if method["source"] in ("credit_card", "paypal")
        }
        right = names.pop(method_id)
        wrong = [name for others in names.values() for name in others]
        return Fact(say=f"It is my {right[0]} that I want to use.", cues=_WHICH_CARD, right=right, wrong=wrong)

    def question(self, words: str, answer: float) -> None:
        self.requests.append(Request(say=[words], question=True))
        self.outputs.append(f"{answer:.2f}".removesuffix(".00"))


Step = Callable[[Story], None]


@dataclass(frozen=True)
class Plot:
    """A domain's sorts of request. Each is also a kind of task, in which it is sure to come up."""

    steps: Mapping[str, Step]
    closing: Step
    identity: Callable[[Record], list[Fact]]
    requests: int

    def kinds(self, domain: Domain) -> dict[str, Callable[[Database, str, Chance], LongScenario]]:
        return {name: partial(self._scenario, domain, step) for name, step in self.steps.items()}

    def _scenario(self, domain: Domain, lead: Step, _db: Database, user_id: str, chance: Chance) -> LongScenario:
        story, steps = Story(domain, user_id, chance), list(self.steps.values())
        others = [step for step in steps if step is not lead]
        # The task's own sort comes twice where the records allow, and the customer has not every other sort.
        plan = chance.shuffled([lead, lead, *chance.sample(others, min(len(others), self.requests - 2))])
        done: list[Step] = []
        for step in [*plan, *(chance.pick(steps) for _ in range(_TRIES))]:
            if len(done) < self.requests:
                with suppress(Unfit):
                    step(story)
                    done.append(step)
        require(lead in done and len(done) == self.requests and story.actions)
        self.closing(story)
        script = Script(identity=self.identity(story.user), background=[_NO_IDS], requests=story.requests)
        return LongScenario(script, story.actions, story.outputs, story.declined)
