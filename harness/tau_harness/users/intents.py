"""Step 1 of a customer's turn: read an agent's message into a fixed set of meanings.

It reads the wording only, never whether the agent is right. A misreading must cost a turn and no more, so each pattern
errs towards the answer that keeps the matter open. Every pattern takes linear time: a gap always has a bound.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from tau_domains.script import Fact
from tau_harness.users.english import has_english, is_foreign


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})")


_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!^\d\.)(?=[\s_\"')])|(?<=[\u3002\uff01])")
_LIST_ITEM = re.compile(r"[-•|]|\w{1,2}[.)] |option \w\b")
_ASKING = _any(
    r"please\b(?! (?:note|be aware|allow|keep|hold|wait|follow|check your|expect|contact|reach|get (?:back|in touch)))",
    r"kindly",
    r"(?:could|can|would|will) you\b",
    r"(?:let|tell|give|send) me (?:know|your|the|which|what)",
    r"(?:i|we)(?:'ll| will|'d| would| just| still| also| first){0,4} (?:need|require)\b(?! to (?:transfer|inform|let))",
    r"(?:reply|respond|answer|say|type)\b.{0,12}\byes",
    r"(?:once|if|as soon as|when) you (?:confirm|agree|approve|say)",
    r"(?:awaiting|waiting for|waiting on) your",
    r"(?:just )?say the word",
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
_SOME_OTHER_DAY = _any(
    r"(?:once|when|after|as soon as) (?:it|they|the \w+|your \w+)(?:'s| is| are| has| have)?(?: been)? "
    r"(?:arrive|deliver|ship)",
    r"(?:once|when|after) you(?:'ve| have)? (?:receive|got|get)",
    r"if you change your mind|in the future",
)
_WHAT_FOR = _any(
    r"(?:how|what) (?:can|may) i (?:help|assist|do)",
    r"what (?:would you like|do you need) (?:help|to do)",
    r"(?:rephrase|repeat) (?:that|your)",
)
_WH_START = re.compile(r"\W*(?:(?:and|so|also|now|\d)\W+)?(?:which|what|how|where|why|who)\b")
_WANTS_DETAIL = _any(
    r"(?:provide|specify|share|give me|choose|select|pick)\b",
    r"(?:know|tell me|confirm|clarify|indicate) (?:which|what|where|how|why|who|the (?:new |payment |reason))",
    r"which\b[^,.?]{0,60}\b(?:would|do|should|shall|you)\b",
)
_CONFIRM = _any(
    r"(?:shall|should|may|can) (?:i|we)\b(?! (?:have|get|ask|know|help|assist))",
    r"(?:would you like|do you want|do you wish|you'd like|you would like|you want) (?:me |us )?to\b",
    r"want me to|say the word",
    r"(?<!^to )(?<!before we )(?<!before i )(?<!order to )(?<!we can )(?<!i can )(?<!like to )(?:proceed|go ahead)\b",
    r"confirm(?:ation)?\b(?! (?:which|what|where|(?:your|the) (?:e-?mail|full |first |name|zip|user|identity|reason"
    r"|date of|account|order (?:id|number)|reservation (?:id|number))))",
    r"yes\b",
    r"(?:correct|right|okay|ok|good|acceptable|fine|work for you|agreed?|approve)\W{0,9}\?",
    r"(?:do you|you) (?:agree|approve|accept|authori[sz]e)",
    r"go-ahead|good to go",
    r"(?:ok|okay|ready|all right|happy|fine) (?:for me )?to\b[^?]{0,200}\?",
    r"^(?:add|book|cancel|change|charge|exchange|move|refund|return|send|submit|switch|update|upgrade)\b[^?]*\?",
)
# "Which card would you like to use" holds "would you like to", and wants no yes.
_EMBEDDED_WH = re.compile(
    r"\b(?:which|what|where|how|the (?:new |payment |specific )*(?:method|items?|options?|address|flights?))\b"
    r"[^,.?]{0,60}?\b(?:would you like|do you want|you'd like|you would like|you want|you wish|should i|shall i)"
    r"(?: me| us)?(?: to(?: proceed)?)?"
)
_YES_OR_NO = re.compile(r"(?:^|, )\W{0,9}(?:is|are|was|were|do|does|did|have|has|would|will)\b[^?]{0,200}\?")
_IS_IT_FINE = _any(r"(?:ok|okay|fine|all ?right|acceptable|works?|suits?|mind|happy|comfortable|open to|problem)\b")
_ABOUT_THE_PLAN = _any(r"(?:that|this|these|everything|it|all) (?:all |be |sound |look )?(?:ok|fine|all|acc|work|suit)")
_IS_THAT_ALL = _any(
    r"(?:all|every|only) (?:of )?(?:the )?(?:items?|changes?|passengers?)\b",
    r"(?:any|no) (?:other|more|additional) (?:items?|changes?|passengers?)",
    r"(?:is|'s) (?:that|this) (?:all|everything)\W{0,3}\?",
)
_EXTRA = _any(r"(?:like|want)(?: me)? to also\b", r"(?:you|i) also (?!confirm|need|let|tell)", r"(?:as well|too)\?")
_NO_TO_CANCEL = re.compile(r"(?:\bor|/)\W{0,3}no\b\W{0,3}(?:to \w+)?")  # Reply "yes" to proceed or "no" to cancel
_NOT_A_CHOICE = re.compile(
    r"\bor not\b"
    r"|\bor\b[^?]{0,50}\b(?:any(?:thing)?|something|changes|adjust|correct|questions)\b[^?]{0,80}"
)
_OR = re.compile(r"\bor\b")
_PICK = _any(r"which\b", r"(?:choose|select|pick|prefer)\b")
_LEAVE_IT = _any(r"(?:leave|keep) (?:it|them|things|everything|(?:the|your) (?:\w+ )?(?:order|reserv|book|trip|item))")
_REFUSAL = _any(
    r"can(?:no|'| no)t\b",
    r"could(?:n't| not)",
    r"unable",
    r"(?:not|\w+n't)(?: be| currently)? "
    r"(?:able|possible|allowed|permitted|eligible|supported|available|an option|something|in stock|refundable)",
    r"(?:not|\w+n't) (?:allow|permit|qualify|meet|let|have the ability|cover|support|offer|have enough)",
    r"ineligible|impossible|unfortunately|i'm afraid|no way to|against (?:our|the) policy|i regret",
    r"(?:can|may) only",
    r"only (?:be|able|possible|allow)",
    r"(?:must|have to) (?:decline|refuse|deny)",
    r"no longer (?:be|possible|eligible|available)",
    r"(?:nothing|none of (?:them|these|those)|neither)(?: \w+){0,3} (?:qualif|(?:is|are) (?:eligible|covered|due))",
    r"(?:not|\w+n't) covered|no (?:price adjustment|compensation|refund|credit) is (?:due|owed|payable)",
    r"insufficient|too late|non-?refundable|the answer is (?:still )?no",
    r"(?:has|have|is|was)(?: already been| already| been already) (?:shipped|processed|delivered|dispatched|flown)"
    r"(?!.{0,40}\bcan\b)",
    r"(?:'ve|have|has been|will|'ll) (?:left|leave) .{0,40}\b(?:as (?:it |they )?(?:is|are|was)|unchanged)",
    r"no changes (?:have been|were) made|nothing (?:has been|was) changed",
)
_SOLD_OUT = _any(r"out of stock|sold out|unavailable")
_NOT_FOUND = _any(r"(?:not|n't|unable to|able to) (?:seem to )?(?:find|locate|verify|identify|authenticate)")
# The warnings that come with an action that the agent is willing to take.
_CAVEAT = _any(
    r"only\b.{0,60}\b(?:once|one time)\b",
    r"undone|reversed|after(?:wards?| that| this| which)|once (?:this|that|it|i|the|confirmed|submitted)\b",
    r"(?:chang|modif|cancel).{0,40} (?:again|further|later)|further (?:change|modif)|locks?\b|locked",
    r"if you (?:can't|cannot|can not|don't|do not|are unable|'re unable)|if you're unable",
)
_SORRY = _any(r"unfortunately|sorry|afraid|already")
_DID = (
    r"(?:cancel+ed|updated|changed|modified|exchanged|returned|submitted|processed|(?:re)?booked|added|issued|sent"
    r"|requested|initiated|completed?|placed|refunded|switched|upgraded|downgraded|started|confirmed|done|made|set up"
    r"|swapped|moved|replaced|arranged|in place)"
)
_DONE = _any(
    rf"(?:has|have|'s|'ve) (?:now |all |both )?been (?:successfully )?{_DID}",
    rf"(?:i|we)(?:'ve| have)? (?:now |just |also )?(?:successfully )?{_DID}\b",
    rf"(?:is|are|that's|it's|you're) (?:now |all |both )?{_DID}\b",
    rf"(?:was|were) {_DID}\b(?! (?:on|in|with|more|over|by|at|using)\b)",
    r"(?:i|we)(?:'ve| have) (?:now |just |also )?"
    r"(?!check|locat|verifi|review|look|retriev|identifi|not|pull|authenticat|search|calculat)\w+ed\b",
    r"successful(?!ly (?:auth|verif|locat|identif|retriev|found))",
    r"all (?:set|done|sorted)",
    rf"^(?:[a-z]+ ){{0,2}}{_DID}(?:[.!,:]| [-\u2013\u2014])",  # "Done." and "Bags added!"
    r"(?:went|gone) through",
    r"taken care of",
)
_DOUBT = _any(r"(?:not|no|never|already|sorry|but|however|error|failed|only|unless|until|need|policy)\b", r"\w+n't")
_WORKING = _any(
    r"(?:one|a) (?:moment|second|sec\b|minute)",
    r"hold on|bear with|please (?:hold|wait)|on it\b|right away",
    r"(?<!n't )(?<!not )let me (?!know)",
    r"i(?:'m| am) (?:now )?(?:check|look|process|work|submitt|updat|cancel+|book|search)ing",
    r"i(?:'ll| will| am going to|'m going to) (?:now |go ahead and |first )?"
    r"(?:check|look|proceed|process|start|search|update|cancel|book|submit|calculate|retrieve|find|verify)",
)
HUMAN = _any(r"human", r"transfer(?:red)? (?:you|to a)", r"supervisor", r"(?:live|real) (?:agent|person)", r"escalate")
_WILL_TRANSFER = _any(
    r"(?:i|we)(?:'ll|'m| will| am| can| must|(?:'ll| will)? (?:need|have) to)(?: now| going to| then){0,3} "
    r"(?:transfer|escalat|connect|hand|pass|put)\w* (?:you|this|your case)",
    r"before (?:i|we) (?:transfer|connect|hand|put) you",
)
# What is said in passing is no part of a proposal: a whole clause, or the rest of one.
_CLAUSE_END = re.compile(r";|, (?:and|but|so|while) | but | and (?=i\b|i'll|keep|leave|you)")
_IN_PASSING = _any(
    r"(?:also|still) (?:have|has|contains?|includes?)\b|contains?\b|(?:is|are) (?:also )?on file",
    r"(?:stays?|remains?|keep|keeping|kept|unchanged|untouched|not be|won't)\b",
    r"(?:other|available|saved) (?:items|payment|methods|cards)|balance (?:is|of|will)",
    r"(?:current|old|previous|existing)\b(?: [a-z]+){0,2}(?::| is\b| are\b)",
    r"(?:was|were|you) (?:originally )?(?:paid|charged)|currently",
)
_SET_ASIDE = re.compile(
    r"\b(?:instead of|rather than|not|born|dob|date of birth)\b[^,;()]{0,60}"
    r"|\bfrom\b(?! (?:your )?order)[^;]{0,70}?(?= to\b)"
)
DEEDS = {
    "return": _any(r"return(?! (?:journey|flight|leg|trip|date|segment))", r"send(?:ing)? (?:\w+ )?back"),
    "exchange": _any(r"exchang", r"swap", r"different options", r"the options of"),
    "cancellation": _any(r"cancel(?!led)", r"call off"),
    "upgrade": _any(r"upgrad"),
    "booking": _any(r"book\b", r"(?:new|separate) (?:booking|reservation)"),
}
"""Things that a customer asks for and an agent offers, by the noun with which the customer picks one."""


@dataclass(frozen=True)
class Heard:
    """The meanings of one message. Several can hold at once."""

    text: str = ""
    """The whole message, in lower case."""
    questions: str = ""
    """The sentences that ask for something, other than "anything else?"."""
    proposal: str = ""
    """The message without its refusals, and without what it says in passing."""
    refusals: str = ""
    """The sentences that refuse."""
    wants_yes: bool = False
    wants_detail: bool = False
    """It asks which, what or where, so a yes is no answer."""
    wants_request: bool = False
    asks_if_fine: bool = False
    """Such as "Is arriving after midnight okay?"."""
    asks_if_all: bool = False
    """Such as "Are there any other items?"."""
    asks_yes_or_no: bool = False
    offers_choice: bool = False
    offers_to_leave_it: bool = False
    offers_extra: bool = False
    offers_human: bool = False
    refuses: bool = False
    reports_done: bool = False
    wraps_up: bool = False
    """It asks "anything else?", and nothing in it suggests trouble."""
    asks_for_next: bool = False
    """It asks "anything else?" and nothing more, whatever else it says."""
    still_working: bool = False
    unreadable: bool = False
    """It is not in English."""
    sure: bool = True
    """False if the meanings rest on a model's word alone. The customer then checks before they move on."""

    def asks_for(self, fact: Fact) -> bool:
        return has_cue(self.questions, fact)


def has_cue(text: str, fact: Fact) -> bool:
    """Say whether one of the fact's cues starts a word of this lower-case text."""
    for cue in map(str.lower, fact.cues):
        at = text.find(cue)
        while at > 0 and _inside_a_term(text, at):
            at = text.find(cue, at + 1)
        if at >= 0:
            return True
    return False


def _inside_a_term(text: str, at: int) -> bool:
    before = text[at - 1]  # Chinese and Japanese put no space before a word
    return (before < "\u3000" and before.isalnum()) or before == "_" or text.startswith("mail address", max(at - 5, 0))


@lru_cache(maxsize=1024)
def deeds(text: str) -> frozenset[str]:
    return frozenset(name for name, pattern in DEEDS.items() if pattern.search(text.lower()))


@lru_cache(maxsize=512)  # agents repeat themselves, above all across the trials of a task
def hear(message: str) -> Heard:
    text = message.lower().replace("’", "'").replace("\uff1f", "? ").replace("\u061f", "?").replace("`", "")
    text = re.sub(r"(?m)^[ \t]{0,12}\* ", "- ", text).replace("*", "")
    lines = [[s.strip() for s in _SENTENCE_END.split(line)] for line in map(str.strip, text.splitlines()) if line]
    sentences = [sentence for line in lines for sentence in line if sentence]
    if is_foreign(message):
        return Heard(text, "\n".join(s for s in sentences if "?" in s), text, unreadable=True)
    asking, options = _asking(lines)
    questions = _NO_TO_CANCEL.sub("", "\n".join([*asking, *options]))
    refusals = [s for s in sentences if _refuses(s, bool(asking))]
    refused = set(refusals)
    closed = [s for s in asking if not _WH_START.match(s)]
    yes_or_no = [s for s in closed if _YES_OR_NO.search(s) and not _WANTS_DETAIL.search(s)]
    choosing = _NOT_A_CHOICE.sub("", questions)
    choice = bool(_OR.search(choosing) or (_PICK.search(choosing) and _lists_options(lines, text)))
    done = any(_DONE.search(s) for s in sentences if s not in refused and "?" not in s)
    open_ended = bool(_OPEN_ENDED.search(text))
    wants_yes = any(_CONFIRM.search(_EMBEDDED_WH.sub("", s)) for s in closed)
    working = not asking and not open_ended and bool(_WORKING.search(text))
    return Heard(
        text=text,
        questions=questions,
        proposal=_proposal(lines, refused) if asking else "",
        refusals="\n".join(refusals),
        wants_yes=wants_yes,
        wants_detail=len(closed) < len(asking) or bool(_WANTS_DETAIL.search(questions)),
        wants_request=bool(_WHAT_FOR.search(questions)),
        asks_if_fine=bool(asking) and not choice and all(s in yes_or_no[:3] and _asks_if_fine(s) for s in asking),
        asks_if_all=bool(_IS_THAT_ALL.search(questions)),
        asks_yes_or_no=bool(yes_or_no),
        offers_choice=choice,
        offers_to_leave_it=choice and bool(_LEAVE_IT.search(questions)),
        offers_extra=bool(_EXTRA.search(questions)),
        offers_human=bool(HUMAN.search(questions) or _WILL_TRANSFER.search(text)),
        refuses=bool(refusals),
        reports_done=done,
        wraps_up=open_ended and not asking and not _DOUBT.search(text.replace("don't hesitate", "")),
        asks_for_next=open_ended and not asking,
        still_working=working,
        # A language of which we know no word, since nothing in it has a meaning.
        unreadable=not (wants_yes or refusals or done or working or has_english(text)) and _has_words(text),
    )


def _asking(lines: list[list[str]]) -> tuple[list[str], list[str]]:
    """Return the sentences that ask for something, and the lists in which they go on: "Please give me: ..."."""
    asking: list[str] = []
    items, listing = [], False
    for line in lines:
        found = [s for s in line if ("?" in s or _ASKING.search(s)) and _asks_something(s)]
        asking += found
        if listing and _LIST_ITEM.match(whole := " ".join(line)):
            items.append(whole)
        else:
            listing = bool(found) and line[-1].endswith(":")
    return asking, items


def _asks_something(sentence: str) -> bool:
    """Say whether it is more than "anything else?", which may well follow a real question in the same sentence."""
    if "?" not in sentence and _SOME_OTHER_DAY.search(sentence):
        return False
    before, *open_ended = _OPEN_ENDED.split(sentence, maxsplit=1)
    return not open_ended or bool(_CONFIRM.search(before) or re.search(r"\b(?:provide|share|give me|tell me)", before))


def _asks_if_fine(sentence: str) -> bool:
    return bool(_IS_IT_FINE.search(sentence)) and not _ABOUT_THE_PLAN.search(sentence)


def _refuses(sentence: str, asks: bool) -> bool:
    sold_out = _SOLD_OUT.search(sentence) and not _LIST_ITEM.match(sentence)  # in a list it only marks an option
    if not (sold_out or _REFUSAL.search(sentence)) or (asks and _NOT_FOUND.search(sentence)):
        return False
    return bool(_SORRY.search(sentence) or not _CAVEAT.search(sentence) or "once it has been deliver" in sentence)


def _lists_options(lines: list[list[str]], text: str) -> bool:
    return sum(bool(_LIST_ITEM.match(" ".join(line))) for line in lines) > 1 or bool(_OR.search(text)) or "$" in text


def _proposal(lines: list[list[str]], refused: set[str]) -> str:
    kept, aside = [], False
    for line in lines:
        if aside and _LIST_ITEM.match(" ".join(line)):  # the list under "The order also contains:"
            continue
        clauses = [clause for sentence in line for clause in _clauses(sentence, sentence in refused)]
        kept += [_SET_ASIDE.sub(" ", clause) for clause in clauses if not _IN_PASSING.search(clause)]
        aside = line[-1].endswith(":") and bool(_IN_PASSING.search(line[-1]))
    return _NO_TO_CANCEL.sub("", "\n".join(kept))


def _clauses(sentence: str, refuses: bool) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(sentence) if not (refuses and _refuses(clause, asks=False))]


def _has_words(text: str) -> bool:
    return len(re.findall(r"[^\W\d_]{2,}", text)) > 1
