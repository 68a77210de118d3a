"""What a customer remembers about the request in hand, and what they make of a proposal for it."""

from collections import Counter
from dataclasses import dataclass, field

from tau_domains.script import Fact, Request
from tau_harness.users import mentions
from tau_harness.users.intents import Heard, deeds, has_cue


@dataclass
class Matter:
    """One request, and how far it has got."""

    request: Request
    opening: str
    first_choice: "Matter | None" = None
    """The matter of which this one is the fallback."""
    untold: list[Fact] = field(init=False)
    changes: list[Fact] = field(init=False)
    """The changes of mind that are still to come."""
    told: list[Fact] = field(default_factory=list)
    background: list[Fact] = field(init=False)
    raised: list[Fact] = field(default_factory=list)
    """The facts with which the customer has objected."""
    said: Counter[str] = field(default_factory=Counter)
    turns: int = 0
    confirmed: bool = False
    """The customer has given a plain yes to a proposal."""
    refused: bool = False
    """The agent has refused, and has not been given a plain yes since."""

    def __post_init__(self) -> None:
        self.untold, self.changes = list(self.request.facts), self.request.changes
        self.background = list(self.request.background)

    @property
    def deeds(self) -> frozenset[str]:
        return deeds(self.opening)

    @property
    def yeses(self) -> int:
        """Count the answers that let the agent go ahead, with or without a condition."""
        return sum(self.said[act] for act in ("yes", "yes_if_asked", "yes_if_so", "fine", "all", "nudge"))

    def change_mind(self) -> Fact:
        change = self.changes.pop(0)
        for facts in (self.untold, self.told, self.background):
            facts[:] = [fact for fact in facts if not change.cues or fact.cues != change.cues]
        self.told.append(change)
        self.confirmed = False
        return change

    def mistakes(self, heard: Heard) -> list[Fact]:
        """Return the facts that the proposal gets wrong. Whatever the first choice allows is no mistake."""
        first = self.first_choice
        found = []
        for fact in self.facts():
            if fact.wrong or fact.limit is not None:
                also = [v for f in first.facts() if f.cues == fact.cues for v in f.right] if first and fact.cues else []
                right, wrong = mentions.named(heard.proposal, [*fact.right, *also], fact.wrong)
                if not right and (wrong or mentions.over_limit(heard.proposal, fact)):
                    found.append(fact)
        return found

    def is_offered_another_deed(self, heard: Heard) -> bool:
        """Say whether the agent offers, say, a return to a customer who asked for a cancellation."""
        if not self.deeds or not (heard.wants_yes or heard.offers_choice):
            return False
        proposed = deeds(heard.proposal)
        if not (heard.refuses or heard.offers_to_leave_it) and proposed & self.deeds:
            return False
        offered = deeds(heard.questions) or (proposed if heard.refuses else frozenset())
        return bool(offered) and not offered & self.deeds

    def is_passed_over(self, heard: Heard) -> bool:
        """Say whether the agent proposes the first choice after all, as it will if its refusal was misheard."""
        first, offered = self.first_choice, deeds(heard.proposal)
        if not first or not heard.wants_yes or heard.refuses or offered & self.deeds:
            return False
        return bool(offered & first.deeds) or bool(self.deeds and first.shows_in(heard) and not self.shows_in(heard))

    def shows_in(self, heard: Heard) -> bool:
        """Say whether the proposal names a value that the customer has told."""
        return any(mentions.named(heard.proposal, fact.right)[0] for fact in self.told)

    def facts(self) -> list[Fact]:
        return [*self.untold, *self.told, *self.background]

    def skip_named(self, heard: Heard) -> None:
        """Count as told the facts that the proposal has right already."""
        if heard.offers_choice:
            return
        for fact in [fact for fact in self.untold if fact.right]:
            still_asked = heard.wants_detail and heard.asks_for(fact)
            if not still_asked and mentions.named(heard.proposal, fact.right, fact.wrong) == (True, False):
                self.untold.remove(fact)
                self.told.append(fact)

    def conditions(self, heard: Heard) -> list[Fact]:
        """Return the background facts, not yet said, that an offer or a question calls for."""
        text = f"{heard.questions}\n{heard.proposal}" if heard.wants_yes or heard.refuses else heard.questions
        return [fact for fact in self.background if _is_plain(fact) and fact not in self.raised and has_cue(text, fact)]

    def choices(self, heard: Heard) -> list[Fact]:
        """Return the facts whose right value is on offer beside a wrong one."""
        valued = [fact for fact in self.facts() if fact.right and fact.wrong]
        both = [fact for fact in valued if all(mentions.named(heard.questions, fact.right, fact.wrong))]
        if both or not heard.wants_detail:
            return both
        # The options may stand above the question. What it asks for by name is then the whole answer.
        asked = [fact for fact in valued if heard.asks_for(fact)]
        return [fact for fact in asked or valued if all(mentions.named(heard.proposal, fact.right, fact.wrong))]

    def picks(self, heard: Heard) -> list[tuple[Fact, str]]:
        """Return the best of the listed options for each fact. Without prices, a list shows too little to choose."""
        if "$" not in heard.text:
            return []
        listed = [(fact, mentions.offered(heard.text, fact)) for fact in self.facts() if fact.ranked]
        on_topic = not any(
            heard.asks_for(fact)
            for fact in self.facts()
            if fact.cues and (fact.right or fact.wrong) and not fact.ranked and fact in (*self.untold, *self.told)
        )
        return [(fact, options[0]) for fact, options in listed if options[1:] or (options and on_topic)]


def _is_plain(fact: Fact) -> bool:
    """Say whether a fact is only words, with no value for the customer to check."""
    return not (fact.right or fact.wrong or fact.ranked or fact.limit is not None)
