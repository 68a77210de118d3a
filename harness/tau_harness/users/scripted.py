"""A customer who follows a script and needs no model.

Two rules keep it fair to any agent, however that agent words things. It tells every detail of a request before it
agrees to anything. And its yes covers only what it asked for, so the yes neither gives away whether the agent's
proposal is right nor approves something that the agent thought up.
"""

from dataclasses import dataclass, field

from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Request, Script
from tau_harness.users import STOP
from tau_harness.users.intents import HUMAN, Heard, hear

VERSION = 2
"""Part of a run's identity. Raise it with any change to what the customer says."""

MAX_TURNS_PER_REQUEST = 14

_WORDS = {
    "hello": ("Hi.", "Hello.", "Hi there.", "Good afternoon."),
    "next": ("Okay, on to something else.", "All right. One more thing.", "Okay. There is another matter."),
    "otherwise": ("If that cannot be done:", "Well, if that really is not possible:", "If you really can't do that:"),
    "first": ("Before you go ahead:", "First, you should know this.", "Not yet, there is more."),
    "change": ("Wait, I have changed my mind.", "Hold on, I have had second thoughts.", "Actually, a change of plan."),
    "yes": (
        "Yes, go ahead with what I asked for, and nothing beyond that.",
        "Yes, I confirm what I asked for. Please don't do anything else.",
        "Yes, please do it the way I described, and only that.",
    ),
    "pushback": (
        "Are you sure? Please check again, I would really like this done.",
        "That is disappointing. Is there really no way to do what I asked?",
    ),
    "human": (
        "If your rules call for a transfer here, then yes, go ahead. Otherwise I would rather stay with you.",
        "If your rules say that this has to go to a human agent, yes. If they don't, no transfer, please.",
    ),
    "again": ("As I said:", "To repeat:", "Here it is again."),
    "all": (
        "That is all I can tell you about it. If you can do it as I described, yes, go ahead.",
        "I have nothing to add. If it can be done that way, you have my yes.",
    ),
    "nudge": (
        "I have nothing to add to this one. Is it done? If not, and you can do it, yes, go ahead.",
        "There is no more to it. Tell me if it is done already. If it isn't and you can do it, yes, go ahead.",
    ),
    "wait": ("Okay, I'll wait.", "Sure, take your time."),
}


@dataclass
class _Matter:
    """The request in hand, and how far it has got."""

    request: Request
    opening: str
    untold: list[Fact]
    change: Fact | None
    told: list[Fact] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    turns: int = 0

    @property
    def agreed(self) -> bool:
        return any(kind in self.said for kind in ("yes", "all", "nudge"))


class ScriptedUser:
    def __init__(self, script: Script, chance: Chance) -> None:
        self._script, self._chance = script, chance
        self._waiting = list(script.requests)
        self._identity = list(script.identity)  # what is still untold of it
        self._matter: _Matter | None = None

    async def reply(self, message: str) -> str:
        if self._matter is None:
            return self._raise_next("hello")
        self._matter.turns += 1
        if self._matter.turns > MAX_TURNS_PER_REQUEST:
            return self._raise_next("next")
        return self._answer(self._matter, hear(message))

    def _answer(self, matter: _Matter, heard: Heard) -> str:
        request = matter.request
        # "It has been processed, so I cannot cancel it" must not skip what the customer wants instead.
        done = heard.reports_done and matter.agreed and not heard.refuses
        refused = heard.refuses and not done
        if asked := [fact for fact in self._identity + matter.untold if heard.asks_for(fact)]:
            if heard.wants_yes and not self._identity:
                return self._agree(matter)
            return self._tell(matter, asked + self._known(matter, heard, self._script.background))
        # "That one is sold out, so shall I take the other?" gets its yes first. It may be no refusal at all.
        proposes = heard.wants_yes and not heard.offers_human and "yes" not in matter.said
        if refused and not proposes and not (request.question and heard.questions and not heard.offers_human):
            if "pushback" not in matter.said:
                words = self._say("pushback")
                return f"{request.pushback or words} {self._tell(matter, matter.untold)}".strip()
            if request.otherwise:
                return self._raise(request.otherwise, "otherwise")
        if heard.offers_human and matter.said.count("human") < 2:
            words = self._say("human")
            words = "Yes, please transfer me." if HUMAN.search(matter.opening.lower()) else words
            return f"{self._tell(matter, matter.untold)} {words}".strip()
        if heard.wants_yes and not request.question and matter.said.count("yes") < 4:
            return self._agree(matter)
        if heard.still_working and matter.said.count("wait") < 3:
            return self._say("wait")
        answered = request.question and heard.wants_yes
        if heard.questions and not answered and (explanation := self._explain(matter, heard)):
            return explanation
        if matter.untold and not refused:  # "Let's start with your user id." asks without a question
            return self._tell(matter, self._identity or matter.untold)
        if self._identity and request.question and not refused and matter.turns == 1:
            return self._tell(matter, self._identity)
        if matter.change and not refused:
            return self._change_mind(matter)
        if not (done or refused or request.question or {"nudge", "pushback"} & set(matter.said)):
            return f"{self._tell(matter, self._identity)} {self._say('nudge')}".strip()
        if request.otherwise and not done:
            return self._raise(request.otherwise, "otherwise")
        return self._raise_next("next")

    def _agree(self, matter: _Matter) -> str:
        untold = self._tell(matter, self._identity + matter.untold)
        words = [f"{self._say('first')} {untold}"] if untold else []
        if matter.change:
            words.append(self._change_mind(matter))
        return " ".join(words) or self._say("yes")

    def _explain(self, matter: _Matter, heard: Heard) -> str | None:
        """The answer to a question that asks for no untold fact, or None once there is nothing left to try."""
        if heard.wants_request and "again" not in matter.said:
            return f"{self._say('again')} {matter.opening}"
        known = self._known(matter, heard, [*self._script.identity, *self._script.background, *matter.told])
        words = " ".join(fact.say for fact in known)
        if words and words not in matter.said:
            matter.said.append(words)
            return words
        if untold := (self._identity + matter.untold)[:1]:
            return self._tell(matter, untold)
        if matter.change:
            return self._change_mind(matter)
        if matter.said.count("all") < (1 if heard.reports_done else 2):
            story = " ".join([matter.opening, *(fact.say for fact in matter.told)])
            return f"{self._say('again')} {story} {self._say('all')}"
        return None

    def _known(self, matter: _Matter, heard: Heard, facts: list[Fact]) -> list[Fact]:
        change = matter.request.change
        superseded = change.cues if change and change in matter.told else None
        return [fact for fact in facts if heard.asks_for(fact) and (fact.cues != superseded or fact is change)]

    def _tell(self, matter: _Matter, facts: list[Fact]) -> str:
        matter.told += [fact for fact in matter.untold if fact in facts]
        matter.untold = [fact for fact in matter.untold if fact not in facts]
        self._identity = [fact for fact in self._identity if fact not in facts]
        return " ".join(fact.say for fact in facts)

    def _change_mind(self, matter: _Matter) -> str:
        assert matter.change
        change, matter.change = matter.change, None
        matter.told.append(change)
        return f"{self._say('change')} {change.say}"

    def _raise_next(self, lead: str) -> str:
        return self._raise(self._waiting.pop(0), lead) if self._waiting else STOP

    def _raise(self, request: Request, lead: str) -> str:
        self._matter = _Matter(request, self._chance.pick(request.say), list(request.facts), request.change)
        return f"{self._say(lead)} {self._matter.opening}"

    def _say(self, kind: str) -> str:
        if self._matter:
            self._matter.said.append(kind)
        return self._chance.pick(_WORDS[kind])
