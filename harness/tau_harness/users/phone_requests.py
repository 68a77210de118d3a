"""Work out what an agent's message asks the customer to do with their phone.

A message is cut into clauses. One is a request if it starts with a verb, after words such as "please" or "could you",
or if it is a question. So an action that is only mentioned, or that the agent means to take, is not one. In doubt
nothing is changed: asking again costs a turn, but a wrong toggle can cost the task.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tau_harness.users import phone_words as words
from tau_harness.users.phone_steps import Step, Steps, topics_in

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) ")
_BULLET = re.compile(r"(?:[-•+]|\d{1,2}[.)]) ?")
_SUBORDINATING = ("before", "while", "because", "since")
_LONGEST_AIM = 200
_SHORT = 6  # words, in a clause that borrows the verb before it


@dataclass
class Requests:
    text: str
    """The message in lower case, without its formatting."""
    steps: list[Step] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    """The sentences that ask for anything at all."""
    conditional: bool = False
    """Some change was asked for under a condition, and is not among the steps."""


def read(message: str, subjects: tuple[str, ...] = ()) -> Requests:
    """Read one message. `subjects` are what the customer last dealt with, which "it" may refer to."""
    text = re.sub(r"[*`#\"“”]", "", message.lower().replace("’", "'").replace("‑", "-").replace("_", " "))
    text = re.sub(r"\b(?:4g(?: lte)? ?(?:or|and|[/&+-])? ?5g|5g ?(?:or|and|[/&+]) ?4g)", "4g/5g", text)
    text = re.sub(r"\b(sms|storage) and (sms|storage)\b", r"\1/\2", text)
    lines = [" ".join(line.split()) for line in re.sub(r"wi[- ]?fi", "wifi", text).splitlines()]
    found = Requests("\n".join(filter(None, lines)))
    steps = Steps(found.text, subjects)
    reader = _Reader(found, steps)
    for line in filter(None, lines):
        reader.line(line)
    found.steps = steps.in_order()
    return found


def _without_leads(clause: str) -> str:
    start = 0
    while lead := words.LEAD.match(clause, start):
        start = lead.end()
    return clause[start:]


def _inline(brackets: re.Match[str]) -> str:
    """Fold a gloss in brackets into its clause, so that a list in it is not taken for commands."""
    inside = brackets[1]
    if words.LEAD.match(inside) or words.FORBIDS.match(inside) or re.search(r"\bif\b", inside):
        return brackets[0]
    return re.sub(r"[,;:]|\b(?:and|or)\b", " /", inside)


def _clauses(sentence: str) -> list[tuple[str, str]]:
    """Return each clause with the word or mark that joins it to the one before."""
    clauses, joint, start = [], "", 0
    for boundary in (*words.BOUNDARY.finditer(sentence), None):
        if clause := sentence[start : boundary.start() if boundary else None].strip(" .!?"):
            clauses.append((joint, clause))
            joint = ""
        if boundary:
            mark, start = boundary.group().strip(), boundary.end()
            joint = mark if mark in _SUBORDINATING else joint or mark
    return clauses


class _Heading(NamedTuple):
    """What a line that ends in a colon passes on to the items of its list."""

    verb: str | None = None
    muted: bool = False
    asks: bool = False


class _Reader:
    def __init__(self, found: Requests, steps: Steps) -> None:
        self._found, self._steps = found, steps
        self._verb: str | None = None  # of the request that a clause may continue
        self._heading = _Heading()

    def line(self, line: str) -> None:
        """Read a line. A list's items take their verb from its heading, and are no requests if it rules that out."""
        bullet = _BULLET.match(line)
        verb, muted, asking = self._heading if bullet else _Heading()
        conditional = False
        for sentence in _SENTENCE_END.split(line[bullet.end() :] if bullet else line):
            asks = asking or "?" in sentence or bool(words.ASKS.search(sentence))
            if asks:
                self._found.questions.append(sentence)
            self._verb, verb = verb, None
            # "If that fails, reset it. Then restart" keeps the second step under the condition.
            ends_muted = self._sentence(sentence, muted or (conditional and sentence.startswith("then")))
            conditional = ends_muted and sentence.startswith(("if ", "then"))
        if not bullet:
            ruled_out = ends_muted or bool(words.RECAP.search(sentence.rpartition(",")[2]))
            self._heading = _Heading(self._verb, ruled_out, asks) if line.endswith(":") else _Heading()

    def _sentence(self, sentence: str, muted: bool) -> bool:
        """Read a sentence, and return whether it ends under a condition, a negation or the agent's own plans."""
        self._steps.start_sentence()
        question = "?" in sentence
        if len(sentence.split()) <= _SHORT and sentence.rstrip(".!?").endswith("please"):
            self._verb = self._verb or "name"  # "Airplane mode off, please."
        sentence = words.INDIRECT_IF.sub(r"\1 whether", words.COURTESY.sub("", sentence))
        sentence = re.sub(r"\(([^()]{0,120})\)", _inline, sentence)
        clauses = _clauses(re.sub(r"[,(] ?(?:but )?(?:only )?(if [^,(]*)$", r" \1", sentence))
        muted = muted or bool(words.NOT_NOW.search(sentence))
        # In "you enabled data, reset the APN and restarted", the verb that has no past form is past too.
        recounts = any(re.match(r"(?!need|proceed|speed)\w{2,20}ed (?:your|the|o[nf]|it)", text) for _, text in clauses)
        muted = muted or bool(words.CONSEQUENCE.match(sentence) and not (self._steps.found or self._steps.opened))
        aside = False  # a negation, or the agent's own plans, last until a clause plainly starts afresh
        advised = False
        guard: list[str] | None = None  # under "if it is on", the topics that may still be changed
        for position, (joint, clause) in enumerate(clauses):
            body = _without_leads(clause)
            polite = bool(words.POLITE.match(clause))
            if body.startswith(("if ", "only if ")):
                guard, body = self._condition(body)
                muted, joint = muted or guard is None, ","
            remark = not words.VERB.match(body) and joint not in _SUBORDINATING
            if words.FORBIDS.match(body) or (remark and _is_aside(body)):
                aside, self._verb = True, None
            elif polite or clause.startswith(("just", "instead")) or joint in (";", "but", "—", "so"):
                aside = False
            # A verb after "and" is a request only if the one before it was: not in "I checked and reset it".
            led = advised or polite or bool(words.ADVICE.match(clause))
            chained = joint in ("and", "or", "then", "to") and position > 0
            commands = led or (self._verb is not None if chained else joint not in _SUBORDINATING)
            commands = commands and not (recounts and not led and body.startswith(("reset", "set", "run")))
            advised = led and not body  # "could you" | "please" | "go ahead" | "and restart"
            if body and not aside and commands:
                self._request(body, joint, guard, muted=muted, question=question, bare=body == clause and not led)
            elif body:
                self._verb = None
            self._steps.mention(body)
        return muted or aside

    def _condition(self, clause: str) -> tuple[list[str] | None, str]:
        """Return the topics whose own state a condition is about, or None for any other, and the words after it."""
        if not (match := words.ON_ITS_STATE.match(clause)):
            self._steps.mention(clause)
            return None, ""
        subject = match["subject"] or "it"
        topics = topics_in(subject)
        self._steps.mention(subject)
        if not topics and re.match(r"(?:it|that|they|either|any|one)\b", subject):
            recent = self._steps.recent()
            topics = [topic for named in (recent if match["state"] else recent[:1]) for topic in named]
        return topics or None, _without_leads(clause[match.end() :])

    def _request(
        self, body: str, joint: str, guard: list[str] | None, *, muted: bool, question: bool, bare: bool
    ) -> None:
        """Add the steps of a clause that stands where a request can. It is `bare` if no lead came before it."""
        body, *condition = body.split(" if ", 1)
        match = words.VERB.match(body)
        # On its own, "Resetting the APN often helps" is a remark.
        if match and bare and body.split()[0].endswith("ing") and not (self._verb and joint in ("and", "then")):
            self._verb = None
            return
        if match and match.lastgroup == "open" and (aim := _aim(body)):
            self._steps.mention(body)
            match, body = aim, aim.string
        if not match and (needed := words.NEEDS_DOING.search(body)) and not question and topics_in(body):
            verb, rest = needed[2], f" {body[: needed.start()]}"
        elif match:
            verb, rest = str(match.lastgroup), body[match.end() :]
        elif words.QUESTION.match(body) and (question or self._verb == "look"):
            verb, rest = "look", body
        elif self._verb and self._continues(body, joint):
            verb, rest = self._verb, f" {body}"
        else:
            self._verb = self._verb if joint == "(" or body.startswith("wait") or len(body.split()) < 3 else None
            self._verb = self._verb or ("open" if body.startswith(("wait", "swipe", "scroll")) else None)
            return
        steps = self._steps.looks(body) if verb == "look" else self._steps.changes(verb, rest, borrowed=not match)
        # In "turn off Data Saver and the VPN", the second clause needs the direction too.
        self._verb = steps[-1].verb if verb == "turn" and steps and steps[-1].verb in ("on", "off") else verb
        if condition:
            guard = self._condition(f"if {condition[0]}")[0]
            if words.ON_ITS_STATE.match(f"if {condition[0]}") and condition[0].startswith(("it", "they")):
                guard = [step.topic for step in steps]
            muted = muted or guard is None
        for step in steps:
            checks_itself = step.topic in (guard or ()) and step.topic in (*words.SWITCHES, "permissions")
            if not muted and (guard is None or checks_itself or step.verb == "look"):
                self._steps.found.append(step)
            elif step.verb != "look":
                self._found.conditional = True

    def _continues(self, body: str, joint: str) -> bool:
        """Tell whether a clause with no verb lists another object for the verb before it."""
        if self._verb == "look":
            return joint in ("", ",", "and", "or", ":") and not re.match(r"as |which (?:can|will|is)|this |it ", body)
        is_statement = re.search(r"\b(?:is|it's|are|was|should|will|can|stays?|leave|keep|which|not)\b", body)
        return joint in ("", ",", "and", "then", ":") and len(body.split()) <= _SHORT and not is_statement


def _aim(clause: str) -> re.Match[str] | None:
    """Match the verb that a tap is for, as in "tap the icon to turn it off"."""
    aims = (words.VERB.match(clause[to.end() :][:_LONGEST_AIM]) for to in re.finditer(r" to ", clause[:_LONGEST_AIM]))
    return next((aim for aim in aims if aim and aim.lastgroup != "open"), None)


def _is_aside(clause: str) -> bool:
    """Tell whether what follows in the sentence is the agent's own to do, or is ruled out."""
    return bool(words.AGENTS_OWN.search(clause) or words.NEGATED.search(clause))
