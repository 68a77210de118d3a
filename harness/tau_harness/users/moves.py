"""Step 2 of a customer's turn: choose a move from the script, given what they heard.

These rules keep it fair to any agent, however that agent words things:

- The customer tells every detail of a request before they agree to anything.
- They object only with what they know themselves, and once for each fact. After that their yes names the fact.
- They give a request up only when they have pressed for it, and have said what they want instead.
- No move depends on a part of the script that is still hidden, so their manner gives nothing away.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Request, Script
from tau_harness.users.intents import HUMAN, Heard, deeds, has_cue
from tau_harness.users.matter import Matter

MAX_TURNS_PER_REQUEST = 14
_MAX_YESES = 4

Act = Literal[
    "tell",
    "hello",
    "thanks_and_next",
    "give_up_and_next",
    "next",
    "otherwise",
    "first",
    "change",
    "correct",
    "yes",
    "yes_if_asked",
    "yes_if_so",
    "choose",
    "choose_mine",
    "pick",
    "fine",
    "not_yet",
    "that_is_all",
    "do_not_know",
    "pushback",
    "human",
    "transfer",
    "again",
    "all",
    "nudge",
    "check",
    "rest",
    "wait",
    "unreadable",
    "pardon",
    "leave",
]


class Line(NamedTuple):
    """One part of a move: words from the script if the act is `tell`, and otherwise a stock phrase."""

    act: Act
    words: str = ""


Move = list[Line]


class Customer:
    """Chooses each move of one conversation."""

    def __init__(self, script: Script, chance: Chance) -> None:
        self._script, self._chance = script, chance
        self._waiting = list(script.requests)
        self._identity = list(script.identity)  # what is still untold of it
        self._hedged: list[Fact] = []  # the facts whose `at_first` has been said
        self._checked = False  # the last move asked where things stand
        self.matter: Matter | None = None

    def facts(self) -> list[Fact]:
        """Return all that the agent could ask for now."""
        return [*self._script.identity, *self._script.background, *(self.matter.facts() if self.matter else ())]

    def move(self, heard: Heard) -> Move:
        if (matter := self.matter) is None:
            return self._raise_next("hello")
        if matter.first_choice and matter.is_passed_over(heard):
            matter = self.matter = matter.first_choice
        matter.turns += 1
        request = matter.request
        if matter.turns > MAX_TURNS_PER_REQUEST * request.parts + 2 * len(request.later_changes):
            return self._fall_back(matter) or self._raise_next("next")
        move = self._unreadable(matter, heard) if heard.unreadable else self._answer(matter, heard)
        matter.said.update(line.act for line in move)
        self._checked = Line("check") in move
        return move

    def _answer(self, matter: Matter, heard: Heard) -> Move:
        request = matter.request
        # A report may come with a warning. But "it has been processed, so I cannot" must not skip a fallback.
        refuses = heard.refuses and not (heard.reports_done and matter.confirmed and not request.otherwise)
        # "$300, since insurance does not cover it" answers a question.
        refuses &= not (request.question and not request.pushback and "$" in heard.text)
        # "Return it, or leave it?", in answer to a cancellation, refuses without saying so.
        refuses |= matter.is_offered_another_deed(heard) and not matter.confirmed
        matter.refused |= refuses
        if asked := _asked(heard, self._identity):
            asked += _asked(heard, matter.untold)
            return self._tell(matter, [*asked, *_asked(heard, self._script.background)], hedge=True)
        if refuses and heard.questions and self._identity and not matter.said["tell"]:
            return self._tell(matter, self._identity)
        return (
            self._turn_down(matter, heard)
            or (refuses and self._on_refusal(matter, heard))
            or (heard.offers_human and self._on_transfer(matter))
            or (bool(heard.questions) and self._on_question(matter, heard, refuses))
            or self._on_statement(matter, heard, refuses)
        )

    def _turn_down(self, matter: Matter, heard: Heard) -> Move:
        """Say a condition that was kept until the agent brought it up."""
        if not (conditions := matter.conditions(heard)):
            return []
        matter.raised += conditions
        asked = [fact for fact in matter.untold if heard.wants_detail and heard.asks_for(fact) and not heard.refuses]
        return self._tell(matter, [*conditions, *asked], hedge=True)

    def _on_refusal(self, matter: Matter, heard: Heard) -> Move:
        """Return no move if the rest of the message is to be answered first."""
        request, other = matter.request, matter.is_offered_another_deed(heard)
        offer = bool(heard.questions) and not heard.offers_human and not other
        if offer and request.question and not heard.wants_yes:
            return []
        if offer and (heard.wants_detail or heard.offers_choice):
            unanswered = any(map(heard.asks_for, matter.untold))
            if unanswered or (not matter.said["pick"] and matter.picks(heard)):
                return []
        # "That one is sold out, so shall I take the other?" may be no refusal at all.
        unanswered = offer and heard.wants_yes and not matter.yeses and not request.question
        if unanswered and (matter.said["pressed"] or _goes_on_with(matter, heard)):
            return []
        if not matter.said["pressed"]:
            return self._press(matter, heard)
        if heard.offers_human and not request.otherwise and not matter.said["human"] + matter.said["transfer"]:
            return []
        if offer and not request.otherwise and not heard.offers_to_leave_it and matter.yeses < 2:
            return []
        if other and not (heard.refuses or heard.offers_to_leave_it or request.otherwise or matter.yeses):
            return []  # the agent may only have another word for it
        return self._move_on(matter, heard, done=False)

    def _press(self, matter: Matter, heard: Heard) -> Move:
        """Push back, with the facts that bear on the refusal. Where a refund would go does not."""
        matter.said["pressed"] += 1
        bearing = [f for f in matter.untold if f.at_first or (has_cue(heard.refusals, f) and not f.right + f.wrong)]
        words = matter.request.pushback
        return [Line("tell", words) if words else Line("pushback"), *self._tell(matter, bearing)]

    def _on_transfer(self, matter: Matter) -> Move:
        if matter.said["human"] + matter.said["transfer"] >= 2:
            return []
        act: Act = "transfer" if HUMAN.search(matter.opening.lower()) else "human"
        return [*self._tell(matter, [] if matter.refused else matter.untold), Line(act)]

    def _on_question(self, matter: Matter, heard: Heard, refuses: bool) -> Move:
        question = matter.request.question
        if heard.offers_choice and (move := self._choose(matter, heard)):
            return move
        # "Non-stop or with one stop?" asks for a fact. "Return it, or leave it?" asks what to do.
        about_a_fact = not deeds(heard.questions) and any(map(heard.asks_for, [*matter.untold, *matter.told]))
        decides = heard.offers_choice and not heard.wants_detail and not about_a_fact
        proposes = heard.wants_yes or heard.asks_if_fine or decides
        if proposes and not question and matter.yeses < _MAX_YESES * matter.request.parts:
            return self._on_proposal(matter, heard, refuses)
        if asked := _asked(heard, matter.untold):
            return self._tell(matter, [*asked, *_asked(heard, self._script.background)], hedge=True)
        return [] if question and heard.wants_yes else self._explain(matter, heard)

    def _choose(self, matter: Matter, heard: Heard) -> Move:
        """Choose among the values or the options on offer, and answer whatever else was asked."""
        if matter.said["chose"] >= 3 * matter.request.parts:
            return []
        picks = [(fact, option) for fact, option in matter.picks(heard) if not matter.said[option]]
        values = [fact for fact in matter.choices(heard) if not (picks and not heard.asks_for(fact))]
        if not (picks or values) or (heard.wants_yes and not picks and all(fact in matter.told for fact in values)):
            return []
        matter.said.update(["chose", *(option for _, option in picks)])
        # The criteria go with the pick, since the list may lack the best option.
        wanted = [fact for fact in matter.untold if heard.asks_for(fact) or any(fact is f for f, _ in picks)]
        return [*self._tell(matter, [*values, *wanted], hedge=True), *(Line("pick", option) for _, option in picks)]

    def _on_proposal(self, matter: Matter, heard: Heard, refuses: bool) -> Move:
        mistakes = matter.mistakes(heard)
        if fresh := [fact for fact in mistakes if fact not in matter.raised]:
            matter.raised += fresh
            return [Line("correct"), *self._tell(matter, [*mistakes, *self._identity])]
        matter.skip_named(heard)
        asked = _asked(heard, matter.untold)
        pending = (matter.untold or matter.changes) and not (asked or mistakes or matter.said["not_yet"])
        if heard.asks_if_fine and pending:
            return [Line("fine"), Line("not_yet")]
        if untold := [*self._identity, *matter.untold]:
            answers = all(fact in asked for fact in untold) and not matter.changes
            return [*([] if answers else [Line("first")]), *self._tell(matter, untold)]
        if matter.changes:
            return [Line("change"), Line("tell", matter.change_mind().say)]
        if mistakes:
            return [*self._tell(matter, mistakes), Line("yes_if_so")]
        if heard.offers_choice and (choice := self._choose_deed(matter, heard)):
            return choice
        # "Do you confirm? And which card?" has two questions.
        if heard.wants_detail and (known := _asked(heard, matter.told)):
            return [*self._tell(matter, known), Line("yes_if_so")]
        if refuses or heard.offers_extra or matter.is_offered_another_deed(heard):
            return [Line("yes_if_asked")]
        if heard.asks_if_fine:
            return [Line("fine")]
        matter.confirmed, matter.refused = True, False
        return [Line("yes"), *([Line("that_is_all")] if heard.asks_if_all else [])]

    def _choose_deed(self, matter: Matter, heard: Heard) -> Move:
        """Choose between things to do. The request is said again, in case the choice was misread."""
        mine = sorted(matter.deeds & deeds(heard.questions))
        if len(mine) == 1 and (heard.offers_to_leave_it or len(deeds(heard.questions)) > 1):
            return [Line("choose", mine[0]), *self._restate(matter, matter.request.changes), Line("yes_if_so")]
        if known := matter.choices(heard) or _asked(heard, matter.told):
            return [*self._tell(matter, known), Line("yes_if_so")]
        return [Line("choose_mine"), *self._restate(matter, matter.request.changes), Line("yes_if_so")]

    def _explain(self, matter: Matter, heard: Heard) -> Move:
        """Answer a question that asks for no untold fact. Return no move once there is nothing left to try."""
        if heard.wants_request and not matter.said["again"]:
            return [Line("again"), *self._restate(matter, [])]
        if heard.asks_if_all and not heard.wants_detail and not matter.said["that_is_all"]:
            return [*self._tell(matter, matter.untold), Line("that_is_all")]
        known = _asked(heard, [*self._script.identity, *self._script.background, *matter.told])
        known += _asked(heard, matter.background)
        words = " ".join(fact.say for fact in known)
        if words and not matter.said[words]:
            matter.said[words] += 1
            return self._tell(matter, known)
        among_deeds = heard.offers_choice and (len(deeds(heard.questions)) > 1 or heard.offers_to_leave_it)
        if among_deeds and not matter.yeses and not matter.request.question:
            return self._on_proposal(matter, heard, refuses=False)
        closed = heard.asks_yes_or_no and not heard.wants_detail and not heard.offers_choice
        if closed and not heard.reports_done and not matter.said["do_not_know"]:
            return [Line("do_not_know"), *self._tell(matter, self._identity)]
        if untold := (self._identity + matter.untold)[:1]:
            return self._tell(matter, untold, hedge=True)
        if matter.said["all"] < (1 if heard.reports_done else 2):
            if matter.changes:  # this answer ends in a yes
                return [Line("change"), Line("tell", matter.change_mind().say)]
            return [Line("again"), *self._restate(matter, matter.told), Line("all")]
        return []

    def _on_statement(self, matter: Matter, heard: Heard, refuses: bool) -> Move:
        request = matter.request
        if heard.still_working and matter.said["wait"] < 3 * request.parts:
            return [Line("wait")]
        if refuses:
            return self._move_on(matter, heard, done=False) if matter.said["pressed"] else self._press(matter, heard)
        if matter.untold and not matter.refused:  # "Let's start with your user id." asks without a question
            return self._tell(matter, self._identity or matter.untold)
        if self._identity and request.question and matter.turns == 1:
            return self._tell(matter, self._identity)
        if matter.changes and not matter.refused:
            return [Line("change"), Line("tell", matter.change_mind().say)]
        done = (heard.reports_done and bool(matter.yeses)) or (heard.wraps_up and matter.confirmed)
        done |= bool(matter.said["rest"]) and self._idle(matter)  # "Yes, that was all of it."
        if not (done or request.question or matter.said["nudge"] or matter.said["pressed"]):
            return [*self._tell(matter, self._identity), Line("nudge")]
        # An agent that asks for the next request has finished. One that only reports may be going part by part.
        in_parts = done and not heard.asks_for_next and matter.said["rest"] + 1 < request.parts
        if in_parts and not (matter.said["rest"] and self._idle(matter)):
            matter.said["yeses at rest"] = matter.yeses
            return [Line("rest")]
        if not (done or request.question or matter.said["pressed"] or matter.confirmed) and request.pushback:
            return self._press(matter, heard)
        # What was done after a refusal, with no plain yes, may not be what the customer wants instead.
        if matter.refused and not (done and (matter.deeds & deeds(heard.text) or not deeds(heard.text))):
            return self._move_on(matter, heard, done=False)
        return self._move_on(matter, heard, done=done or request.question)

    def _idle(self, matter: Matter) -> bool:
        """Say whether the agent has proposed nothing since it was asked about the rest."""
        return matter.yeses == matter.said["yeses at rest"]

    def _unreadable(self, matter: Matter, heard: Heard) -> Move:
        """Give facts, which commit the customer to nothing, but never a yes."""
        untold = self._identity + matter.untold
        if facts := _asked(heard, untold) or (untold[:1] if heard.questions else []):
            return self._tell(matter, facts)
        if not heard.sure:  # a model failed to read it, and may do better next time
            return [Line("pardon")]
        return [Line("unreadable")] if matter.said["unreadable"] < 3 else self._raise_next("next")

    def _move_on(self, matter: Matter, heard: Heard, *, done: bool) -> Move:
        """Close the matter. This is the one step that cannot be taken back, so a doubtful reading is checked."""
        if not heard.sure and not self._checked:
            return [Line("check")]
        if done:
            return self._raise_next("thanks_and_next")
        return self._fall_back(matter) or self._raise_next("give_up_and_next" if matter.refused else "next")

    def _fall_back(self, matter: Matter) -> Move:
        if not matter.request.otherwise or matter.said["fell back"]:
            return []
        matter.said["fell back"] += 1
        return self._raise(matter.request.otherwise, "otherwise", matter)

    def _raise_next(self, lead: Act) -> Move:
        return self._raise(self._waiting.pop(0), lead) if self._waiting else [Line("leave")]

    def _raise(self, request: Request, lead: Act, first_choice: Matter | None = None) -> Move:
        self.matter = Matter(request, self._chance.pick(request.say), first_choice)
        return [Line(lead), Line("tell", self.matter.opening)]

    def _restate(self, matter: Matter, facts: list[Fact]) -> Move:
        """Say the request again, with those of the facts that still hold. A fallback keeps its condition."""
        lead = [Line("otherwise")] if matter.first_choice else []
        return [*lead, Line("tell", matter.opening), *self._tell(matter, [f for f in facts if f in matter.told])]

    def _tell(self, matter: Matter, facts: Iterable[Fact], *, hedge: bool = False) -> Move:
        """With `hedge`, a fact that has a vague first answer gets that, and stays untold."""
        words = []
        for fact in list(facts):
            if hedge and fact.at_first and fact not in self._hedged:
                self._hedged.append(fact)
                matter.raised = [other for other in matter.raised if other is not fact]
                words.append(fact.at_first)
                continue
            if any(other is fact for other in matter.untold):
                matter.told.append(fact)
                matter.untold = [other for other in matter.untold if other is not fact]
            self._identity = [other for other in self._identity if other is not fact]
            words.append(fact.say)
        return [Line("tell", each) for each in dict.fromkeys(words)]


def _asked(heard: Heard, facts: Iterable[Fact]) -> list[Fact]:
    return [fact for fact in facts if heard.asks_for(fact)]


def _goes_on_with(matter: Matter, heard: Heard) -> bool:
    """Say whether a message that refuses something still asks to go on with the request."""
    plain = any(words in heard.questions for words in ("proceed", "go ahead", "confirm", "yes"))
    return plain or bool(matter.deeds & deeds(heard.questions))
