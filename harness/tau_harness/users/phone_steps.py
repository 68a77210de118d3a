"""Turn the verb and object of a request into steps on the phone, working out what "it" refers to."""

import re
from collections import deque
from typing import Literal, NamedTuple

from tau_harness.users import phone_words as words

Direction = Literal["on", "off"]

_REMEMBERED_SENTENCES = 4
_ASKS_IF_ON = re.compile(r"(?:is it|it is|it's) (?:\w{1,9} )?(?:on|off|enabled|connected)\b")
_CHECKS_IT = re.compile(r"(?:re-?)?(?:check|review|run)\w* (?:it|its|that|them|the status)\b(?! works)")
_TRIES_IT = re.compile(r"(?:re-?)?(?:test|send|try)\w*(?: it| one| that| again| now|$)")
_THE_PHONE = re.compile(r"phone|device|handset|^ (?:now|once|after|to|for)")


class Step(NamedTuple):
    topic: str
    """One of `phone_words.TOPIC`'s groups, `phone` for a restart, or `problem` for what the customer called about."""
    verb: Literal["look", "on", "off", "toggle", "do"] = "look"
    """`do` is the one change that the topic has: reseat, reset, restart, pay, grant or set the mode."""
    value: str = ""


def topics_in(text: str) -> list[str]:
    return list(dict.fromkeys(str(match.lastgroup) for match in words.TOPIC.finditer(text)))


class Steps:
    """Collects the steps of one message, and remembers what its last few sentences were about."""

    def __init__(self, text: str, subjects: tuple[str, ...]) -> None:
        self.found: list[Step] = []
        self.opened: list[str] = []
        """The screens that the customer was led to."""
        self._mentions = deque([list(subjects)], maxlen=_REMEMBERED_SENTENCES)
        self._permissions = list(dict.fromkeys(words.PERMISSION.findall(text)))
        self._wants_a_report = False

    def start_sentence(self) -> None:
        self._mentions.append([])

    def mention(self, text: str) -> None:
        self._mentions[-1] += [topic for topic in topics_in(text) if topic not in self._mentions[-1]]

    def recent(self) -> list[list[str]]:
        """Return the topics of each recent sentence that had any, the latest first."""
        return [list(named) for named in reversed(self._mentions) if named]

    def looks(self, clause: str) -> list[Step]:
        """Return the steps for a question, or for a request to check something."""
        if words.NOT_ABOUT_THE_PHONE.search(clause) or words.ON_THE_ACCOUNT.search(clause):
            return []
        topics = topics_in(clause.partition(" to make sure")[0]) or self._implied(clause)
        if "data" in topics and words.IN_USE.search(clause):
            topics[topics.index("data")] = "speed"
        if {"apn", "permissions"} & set(topics):  # "the MMSC URL for picture messages"
            topics = [topic for topic in topics if topic != "mms"]
        self._wants_a_report |= not topics and bool(words.WHAT_IT_SHOWS.search(clause))
        return [Step(topic) for topic in topics]

    def _implied(self, clause: str) -> list[str]:
        if words.PERMISSION.search(clause):
            return ["permissions"]
        if _ASKS_IF_ON.search(clause) and (switches := self._referred(None, plural=False)):
            return switches
        if _CHECKS_IT.match(clause) and (recent := self.recent()):
            return recent[0][-1:]
        return ["problem"] if words.OUTCOME.search(clause) or _TRIES_IT.match(clause) else []

    def changes(self, verb: str, rest: str, *, borrowed: bool) -> list[Step]:
        """Return the steps for one of `phone_words.VERBS` and the words after it, which may have borrowed the verb."""
        if verb == "turn" and re.search(r"permissions? to (?:allow|include)", rest):
            verb, rest = "grant", rest.replace(" to allow", "")
        rest = words.PURPOSE.split(rest)[0]
        topics = topics_in(rest)
        if words.ON_THE_ACCOUNT.search(rest) and verb != "pay":
            return []
        if verb == "open":
            self.opened += topics
            if "status" in rest:
                return [Step(topic) for topic in topics]
            return _do("apn", "reset" in rest and self._about("apn", rest, hint="reset"))
        if verb == "restart":
            return _do("phone", not borrowed and (_is_pronoun(rest) or _THE_PHONE.search(rest)))
        if verb == "reset":
            return _do("apn", self._about("apn", rest, hint="default"))
        if verb == "pay":
            names_it = not rest or "request" in rest or self._about("payment", rest, hint="$")
            return _do("payment", names_it and "method" not in rest)
        takes_it_out = rest.startswith(" it out") and self._latest() == ["sim"]
        if verb == "reseat" or (verb == "turn" and ("sim" in topics or takes_it_out)):
            return _do("sim", self._about("sim", rest, hint="card"))
        if verb == "turn" and words.HANDSET.match(rest) and not topics:
            return [Step("phone", "off")] if _direction(rest) or "down" in rest else []
        return self._mode(verb, rest, borrowed) or self._grants(verb, rest) or self._switches(verb, rest, borrowed)

    def _about(self, topic: str, rest: str, hint: str) -> bool:
        """Tell whether the words name the topic, or refer to it by a pronoun or the hint."""
        refers = _is_pronoun(rest) or hint in rest
        return topic in topics_in(rest) or (refers and any(topic in named for named in self.recent()))

    def _latest(self) -> list[str]:
        return [named[0] for named in self.recent()[:1]]

    def _mode(self, verb: str, rest: str, borrowed: bool) -> list[Step]:
        topics = topics_in(rest)
        if verb not in ("turn", "ensure", "on", "name") or set(topics) & {*words.SWITCHES, "permissions"}:
            return []
        mode = words.MODE.search(words.OLD_MODE.sub("", rest))
        if mode and not borrowed and (verb == "turn" or "set to" in rest or "mode" in (topics or self._latest())):
            return [Step("mode", "do", "4g_5g_preferred" if mode["best"] else f"{mode['only']}_only")]
        self.opened += [topic for topic in topics if topic == "mode"]
        return []

    def _grants(self, verb: str, rest: str) -> list[Step]:
        named = words.PERMISSION.findall(rest)
        topics = self._latest() if _is_pronoun(rest) else topics_in(rest)
        allows = verb in ("grant", "on", "ensure") or (verb in ("turn", "toggle") and _direction(rest) == "on")
        if not (allows and (named or "permissions" in topics)):
            return []
        self.opened.append("permissions")
        app = "browser" if "browser" in rest else "messaging"
        return [Step("permissions", "do", f"{app} {name}") for name in named or self._permissions]

    def _switches(self, verb: str, rest: str, borrowed: bool) -> list[Step]:
        topics, direction = topics_in(rest), _direction(rest)
        if verb == "grant":
            return [Step("roaming", "on")] if "roaming" in topics else []
        if verb in ("on", "off") and not (borrowed and direction):
            direction = "on" if verb == "on" else "off"
        if verb == "ensure" and re.search(r"(?:\bnot|n't) (?:turned |switched )?(?:on|enabled|connected)$", rest):
            direction, rest = "off", re.sub(r"\bnot\b|n't", "", rest)
        if verb in ("ensure", "name") and (not direction or re.search(r"\bnot\b|n't", rest)):
            return self.looks(rest)
        if not (direction or verb == "toggle"):
            return []
        switches = [topic for topic in topics if topic in words.SWITCHES][:1]
        if _is_pronoun(rest) or re.fullmatch(r"(?: (?:back|on|off|again))+", rest):
            switches = self._referred(direction, plural=bool(words.PLURAL.search(rest)))
        return [Step(topic, direction or "toggle") for topic in switches]

    def _referred(self, direction: Direction | None, *, plural: bool) -> list[str]:
        """Return the switches that "it" or "them" stands for."""
        sentences = [[topic for topic in named if topic in words.SWITCHES] for named in self.recent()]
        sentences = [named for named in sentences if named]
        if not sentences or self.found[-1:] == [Step("phone", "off")]:
            return []
        usual = words.USUALLY_TURNED.get(direction or "", ())
        if plural:
            return [topic for topic in sentences[0] if topic in usual]
        if self.found and self.found[-1].topic == sentences[0][-1]:
            return [self.found[-1].topic]
        return [next((topic for named in sentences for topic in named if topic in usual), sentences[0][0])]

    def in_order(self) -> list[Step]:
        """Return the steps without repeats. With none, return a look at the screen that the message was about."""
        steps = _without_repeats(self.found)
        if not steps:
            shown = self.opened[-1:] or (self._latest() or ["bar"] if self._wants_a_report else [])
            steps = [Step(topic) for topic in shown]
        return [step for step in steps if step.topic != "account"]


def _without_repeats(found: list[Step]) -> list[Step]:
    # Switching the phone off and on is a restart, unless it is only part of reseating the SIM card.
    reseats, directed = Step("sim", "do") in found, {step.topic for step in found if step.verb in ("on", "off")}
    steps = [
        Step("phone", "do") if step.topic == "phone" else step
        for step in found
        if not (reseats and step == Step("phone", "off"))
        and not (step.topic in directed and step.verb in ("look", "toggle"))
    ]
    # "Choose 4G/5G. Failing that, choose 4G" sets the first.
    mode = next((step for step in steps if step.topic == "mode" and step.verb == "do"), None)
    steps = [step for step in steps if step.topic != "mode" or step.verb == "look" or step == mode]
    last = {step: position for position, step in enumerate(steps)}
    opposites = {
        step._replace(verb="off" if step.verb == "on" else "on") for step in last if step.verb in ("on", "off")
    }
    # Where order matters, the last of each counts: a check or restart after the changes, and a switch's final state.
    return list(
        dict.fromkeys(
            step
            for position, step in enumerate(steps)
            if last[step] == position or not (step.verb == "look" or step.topic == "phone" or step in opposites)
        )
    )


def _do(topic: str, asked: object) -> list[Step]:
    return [Step(topic, "do")] if asked else []


def _is_pronoun(rest: str) -> bool:
    return bool(words.PRONOUN.match(rest)) and not topics_in(rest)


def _direction(rest: str) -> Direction | None:
    if not (match := words.DIRECTION.search(rest)):
        return None
    return "on" if match["on"] or match["first"] == "on" else "off"
