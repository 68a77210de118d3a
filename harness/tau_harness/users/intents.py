"""What the scripted user makes of an agent's message. It reads the wording only, never whether the agent is right.

A misreading must cost a turn and no more, so each pattern errs towards the answer that keeps the matter open.
"""

import re
from dataclasses import dataclass

from tau_domains.script import Fact


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})")


# Every pattern takes linear time: a gap between two phrases always has a bound.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=[\s_\"')])|\n")
_ASKING = _any(
    r"please\b(?! (?:note|be aware|allow|keep|hold|wait|follow|check your|expect))",
    r"kindly",
    r"(?:could|can|would|will) you\b",
    r"(?:let|tell|give|send) me (?:know|your|the|which|what)",
    r"(?:i|we)(?:'ll| will|'d| would| just| still| also| first)* (?:need|require)\b",
    r"(?:reply|respond|answer|say|type)\b.{0,12}\byes",
    r"(?:once|if|as soon as|when) you (?:confirm|agree|approve|say)",
    r"(?:awaiting|waiting for|waiting on) your",
)
_OPEN_ENDED = _any(
    r"(?:anything|something) (?:else|more|further)",
    r"(?:any )?(?:other|further|more|additional) (?:questions?|assistance|help|requests?|concerns?|needs?|issues?)",
    r"(?:assist|help) (?:you )?(?:further|with anything)",
    r"(?:what|how) else",
    r"feel free",
    r"don't hesitate",
    r"any questions",
)
_WHAT_FOR = _any(
    r"(?:how|what) (?:can|may) i (?:help|assist|do)", r"what (?:would you like|do you need) (?:help|to do)"
)
_CONFIRM = _any(
    r"(?:shall|should|may|can) (?:i|we)\b(?! (?:have|get|ask|know|help|assist))",
    r"(?:would you like|do you want|do you wish|you'd like|you would like|you want) (?:me |us )?to\b",
    r"want me to",
    r"(?<!^to )(?<!before we )(?<!before i )(?<!order to )(?:proceed|go ahead)\b",
    r"confirm(?:ation)?\b(?! (?:your|the) (?:e-?mail|full |first |name|zip|user|identity|reason|date of|account))",
    r"yes\b",
    r"(?:correct|right|okay|ok|good|acceptable|fine|work for you|agreed?|approve)\W*\?",
    r"(?:do you|you) (?:agree|approve|accept|authori[sz]e)",
    r"go-ahead|good to go",
    r"(?:ok|okay|ready|all right|happy|fine) (?:for me )?to\b[^?]{0,200}\?",
    r"^(?:add|book|cancel|change|charge|exchange|move|refund|return|send|submit|switch|update|upgrade)\b[^?]*\?",
)
_REFUSAL = _any(
    r"can(?:no|'| no)t\b",
    r"could(?:n't| not)",
    r"unable",
    r"(?:not|\w+n't)(?: be)? (?:able|possible|allowed|permitted|eligible|supported|available|an option|something)",
    r"(?:not|\w+n't) (?:allow|permit|qualify|meet|let|have the ability|cover)",
    r"ineligible|impossible|unfortunately|i'm afraid|no way to|against (?:our|the) policy",
    r"(?:can|may) only",
    r"only (?:be|able|possible|allow)",
    r"(?:must|have to) (?:decline|refuse|deny)",
    r"no longer (?:be|possible)",
)
# The warnings that come with an action that the agent is willing to take.
_CAVEAT = _any(
    r"only\b.{0,60}\bonce\b",
    r"undone|reversed|after(?:wards?| that| this| which)|once (?:this|that|it|i|the)\b",
    r"(?:chang|modif|cancel).{0,40} (?:again|further|later)|further (?:change|modif)",
)
_SORRY = _any(r"unfortunately|sorry|afraid|already")
_DID = (
    r"(?:cancel+ed|updated|changed|modified|exchanged|returned|submitted|processed|booked|added|issued|sent"
    r"|requested|initiated|completed?|placed|refunded|switched|upgraded|downgraded|started|confirmed|done|made|set up"
    r"|swapped|moved|replaced|arranged|in place)"
)
_DONE = _any(
    rf"(?:has|have|'s|'ve) (?:now |all |both )?been (?:successfully )?{_DID}",
    rf"(?:i|we)(?:'ve| have)? (?:now |just |also )?(?:successfully )?{_DID}\b",
    rf"(?:is|are|was|were|that's|it's) (?:now |all |both )?{_DID}\b",
    r"(?:i|we)(?:'ve| have) (?:now |just |also )?(?!check|locat|verifi|review|look|retriev|identifi|not|pull)\w+ed\b",
    r"successful",
    r"all (?:set|done|sorted)",
    rf"(?:^|(?<=[.!] ))(?:[a-z]+ ){{0,2}}{_DID}[.!,:]",  # "Done." and "Bags added!"
    r"(?:went|gone) through",
    r"taken care of",
)
_WORKING = _any(
    r"(?:one|a) (?:moment|second|minute)",
    r"hold on|bear with|please (?:hold|wait)",
    r"(?<!n't )(?<!not )let me (?!know)",
    r"i(?:'ll| will| am going to|'m going to) (?:now |go ahead and |first )?"
    r"(?:check|look|proceed|process|start|search|update|cancel|book|submit|calculate|retrieve|find|verify)",
)
HUMAN = _any(r"human", r"transfer(?:red)? (?:you|to a)", r"supervisor", r"(?:live|real) (?:agent|person)", r"escalate")
_WILL_TRANSFER = _any(
    r"(?:i|we)(?:'ll|'m| will| am| can| must|(?:'ll| will)? (?:need|have) to)(?: now| going to| then)* "
    r"(?:transfer|escalat|connect|hand|pass|put)\w* (?:you|this|your case)"
)


@dataclass(frozen=True)
class Heard:
    questions: str
    """The sentences that ask for something, other than "anything else?"."""
    wants_yes: bool
    wants_request: bool
    offers_human: bool
    refuses: bool
    reports_done: bool
    still_working: bool

    def asks_for(self, fact: Fact) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(cue.lower())}", self.questions) for cue in fact.cues)


def hear(message: str) -> Heard:
    text = re.sub(r"[*`]", "", message.lower().replace("’", "'"))
    asking, listing = [], False
    for line in filter(None, map(str.strip, text.splitlines())):
        if listing and re.match(r"[-•]|\d+[.)]", line):  # "Please give me:" goes on in its list
            asking.append(line)
            continue
        sentences = [s.strip() for s in _SENTENCE_END.split(line) if "?" in s or _ASKING.search(s)]
        asking += [s for s in sentences if _asks_something(s)]
        listing = bool(sentences) and line.endswith(":")
    return Heard(
        questions="\n".join(asking),
        wants_yes=any(_CONFIRM.search(s) and not re.match(r"\W*(?:which|what|how|where|why)\b", s) for s in asking),
        wants_request=any(_WHAT_FOR.search(s) for s in asking),
        offers_human=any(HUMAN.search(s) for s in asking) or bool(_WILL_TRANSFER.search(text)),
        refuses=any(
            _REFUSAL.search(s) and (_SORRY.search(s) or not _CAVEAT.search(s)) for s in _SENTENCE_END.split(text)
        ),
        reports_done=bool(_DONE.search(text)),
        still_working=not asking and bool(_WORKING.search(text)) and not _OPEN_ENDED.search(text),
    )


def _asks_something(sentence: str) -> bool:
    """Whether it is more than "anything else?", which may well follow a real question in the same sentence."""
    before, *open_ended = _OPEN_ENDED.split(sentence)
    return not open_ended or bool(_CONFIRM.search(before) or re.search(r"\b(?:provide|share|give me|tell me)", before))
