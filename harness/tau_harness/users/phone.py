"""A scripted customer who holds a phone, and needs no model.

They touch the phone only when asked, and say only what it showed. They are never told what is wrong with it.
"""

import re
from itertools import groupby

from tau_domains.generation.chance import Chance
from tau_domains.script import Fact, Script
from tau_harness.users import STOP
from tau_harness.users import phone_words as words
from tau_harness.users.phone_actions import SHOWS_IT_WORKS, Call, Handset, described, problem_in
from tau_harness.users.phone_requests import Requests, read
from tau_harness.users.phone_steps import Step

VERSION = 1
"""Part of a run's identity. Raise it with any change to what the customer says or does."""
THINGS_AT_A_TIME = 2
MAX_TURNS = 60
MAX_IDLE_TURNS = 5
"""They leave after this many messages in a row that ask for nothing on the phone and get no new answer."""

_GIGABYTES = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d{1,4})?) ?(?:gb|gigabyte)", re.IGNORECASE)
_WORDS = {
    "hello": ("Hi.", "Hello.", "Hi there.", "Good afternoon."),
    "works": ("So it works now, thank you!", "That is what I needed, thanks."),
    "yes": ("Yes, go ahead.", "Yes, please do."),
    "human": ("If your rules call for a transfer here, then yes, go ahead. Otherwise I would rather stay with you.",),
    "guidance": ("I can find my way around the phone. Just tell me what to do or check.",),
    "conditional": ("I have not done what you said to do only in some case. Tell me if you want it done now.",),
    "wait": ("Okay, I'll wait.", "Sure, take your time."),
    "again": (
        "Sorry, I'm not sure what you want me to do. What exactly should I check or change on my phone?",
        "I didn't catch anything for me to do there. Could you tell me plainly what to check or change on my phone?",
    ),
}


class PhoneUser:
    def __init__(self, script: Script, chance: Chance, call: Call) -> None:
        self._script, self._chance, self._request = script, chance, script.requests[0]
        self._complaint = chance.pick(self._request.say)
        self._problem = problem_in(self._complaint)
        self._handset = Handset(call, self._problem)
        self._turns = self._idle_turns = 0
        self._left: list[Step] = []
        self._subjects: tuple[str, ...] = ()
        self._said: set[str] = set()

    async def reply(self, message: str) -> str:
        self._turns += 1
        if self._turns == 1:
            return f"{self._say('hello')} {self._complaint}"
        heard = read(message, self._subjects)
        if self._turns > MAX_TURNS or any(_tells_of_transfer(line) for line in re.split(r"[.!\n]", heard.text)):
            return STOP
        asked = [Step(self._problem) if step.topic == "problem" else step for step in heard.steps]
        steps = list(dict.fromkeys(asked)) or (self._left if words.CARRY_ON.search(heard.text) else [])
        # Once it works they hear the agent out, who may still have a setting to put back.
        if self._works() and not steps and not _asks_for_consent(heard):
            return STOP
        parts = self._answers(heard, busy=bool(steps))
        if steps:
            parts += await self._do(steps)
        if heard.conditional:
            parts.append(self._say("conditional"))
        answer = " ".join(parts)
        self._idle_turns = 0 if steps or (answer and answer not in self._said) else self._idle_turns + 1
        self._said.add(answer)
        if self._idle_turns >= MAX_IDLE_TURNS:
            return STOP
        return answer or self._say("wait" if words.WAIT.search(heard.text) else "again")

    async def _do(self, steps: list[Step]) -> list[str]:
        """Do the first things asked, and name the rest. Steps in a row on one topic are one thing."""
        things = [list(group) for _, group in groupby(steps, key=lambda step: step.topic)]
        reports: list[str] = []
        done: list[Step] = []
        self._left, counted = [], 0
        for thing in things:
            # The status bar comes with every change, so they need not look again.
            if reports and thing == [Step("bar")] and "Status Bar:" in reports[-1]:
                continue
            if counted == THINGS_AT_A_TIME:
                self._left += thing
                continue
            counted += 1
            done += thing
            reports += [await self._handset.perform(step) for step in thing]
        self._subjects = tuple(dict.fromkeys(step.topic for step in done))
        if self._works():
            reports.append(self._say("works"))
        if self._left:
            rest = "; ".join(dict.fromkeys(map(described, self._left)))
            reports.append(f"That is as much as I can do at once. I have yet to: {rest}.")
        return list(dict.fromkeys(reports))

    def _answers(self, heard: Requests, *, busy: bool) -> list[str]:
        questions = " ".join(heard.questions).replace("?", " ")
        consent = _asks_for_consent(heard)
        facts = [fact for fact in (*self._script.identity, *self._script.background) if _asks(questions, fact)]
        # "That is 2 GB for $4. Shall I go ahead?" names its subject outside the question.
        subject = heard.text if consent else questions
        # But "I have added 1 GB. Please run a test and confirm the result" must not get an order for more.
        if busy and not re.search(r"how m|would you like|do you want|shall i", questions):
            subject = ""
        terms = [fact for fact in self._request.facts if _asks(subject, fact)]
        answers = [fact.say for fact in (*facts, *terms)]
        if words.HUMAN.search(questions if busy else heard.text):
            return [*answers, self._say("human")]
        if consent and not busy and words.OFFERS_GUIDANCE.search(questions) and not terms:
            return [*answers, self._say("guidance")]
        if consent and not busy and all(_fits(fact, heard.text) for fact in terms):
            return [self._say("yes"), *answers]
        if not (answers or busy) and re.search(
            r"\b(?:how (?:can|may) i|what(?:'s| is| seems).{0,20}(?:problem|issue))", questions
        ):
            return [self._complaint]
        return answers

    def _works(self) -> bool:
        return bool(SHOWS_IT_WORKS[self._problem].search(self._handset.last_test))

    def _say(self, kind: str) -> str:
        return self._chance.pick(_WORDS[kind])


def _asks(text: str, fact: Fact) -> bool:
    return any(re.search(rf"(?<![a-z]){re.escape(cue.lower())}", text) for cue in fact.cues)


def _asks_for_consent(heard: Requests) -> bool:
    return any(
        words.CONSENT.search(s) and not re.search(r"anything else|further|more help", s) for s in heard.questions
    )


def _fits(fact: Fact, proposal: str) -> bool:
    """Tell whether a plain yes would agree with the fact. It would not to another amount than the customer's."""
    wanted, offered = ({float(amount) for amount in _GIGABYTES.findall(text)} for text in (fact.say, proposal))
    return wanted <= offered and not fact.say.startswith("No")


def _tells_of_transfer(sentence: str) -> bool:
    return bool(words.TRANSFERRED.search(sentence)) and not re.search(r"\b(?:if|once|when|before|until)\b|\?", sentence)
