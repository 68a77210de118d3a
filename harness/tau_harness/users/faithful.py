"""Check in code that a model's wording of a line neither loses nor adds a fact.

Names, ids and numbers are placeholders, which the model never sees filled in. Every other word must stay, in its
place, unless it is on one of the short lists here. What is not known to be harmless is rejected.
"""

import re
import unicodedata
from typing import NamedTuple

from tau_harness.users.english import ENGLISH_WORDS

ASIDES = (
    *("hi", "hi there", "hey", "hello", "good afternoon", "good day", "thanks", "thank you", "thanks a lot", "cheers"),
    *("many thanks", "thank you very much", "sorry", "i am sorry", "sorry to bother you", "excuse me", "well", "so"),
    *("look", "listen", "anyway", "you know", "honestly", "um", "uh", "oh", "ugh", "lol", "tbh", "dude", "man"),
    *("if you would be so kind", "if you do not mind", "i would be most grateful", "i appreciate your help"),
    *("i am in a hurry", "i do not have all day", "quickly", "come on", "this is taking forever"),
    *("i am a bit worried", "i am a little nervous", "i hope that is not a problem", "i hope nothing goes wrong"),
    *("it has been a long day", "what a week it has been", "i do go on", "bear with me", "my english is not so good"),
)
"""Small talk that may be added or dropped as a clause of its own. None of it agrees, refuses, asks or informs."""
_SAME_AS = {
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "dont": "do not",
    "let's": "let us",
    "i'd": "i would",
    "yeah": "yes",
    "yep": "yes",
    "yup": "yes",
    "ok": "okay",
    "u": "you",
    "ur": "your",
    "thx": "thanks",
    "pls": "please",
    "plz": "please",
    "wanna": "want to",
    "need": "want",
    "wish": "want",
}
_SHORT_FORMS = {"n't": " not", "'m": " am", "'re": " are", "'ve": " have", "'ll": " will", "t's": "t is"}
_ASKING = re.compile(r"\b(?:i want (?:you )?to|(?:can|could|would) you(?! be so))\b")
_OPTIONAL = frozenset(("please", "kindly", "really", "actually", "the", "a", "an", "i"))
_NEGATIONS = frozenset(("no", "not", "never", "nothing", "nobody", "none", "without"))

_VALUE = re.compile(
    r'"[^"\n]{1,80}"'  # a quotation
    r"|(?<![^\s(])[^\s(]*[\d@_#{}](?:[^\s)]*[^\s.,;:!?)])?"  # anything with a digit or the mark of an id
    r"|(?<=[^.!?:] )(?!I\b)[A-Z][\w'-]*|(?<=\()[A-Z]\w*|(?<![\w'-])[A-Z][a-z]+(?= (?!I\b)[A-Z])"  # a name
)
_PLACEHOLDER = re.compile(r"\{(\d{1,3})\}")
_JOINED = re.compile(r"\}\S?\{|\}[a-z]|-\{", re.IGNORECASE)  # it would make a new value of the old ones
_TOKEN = re.compile(r"\{\d{1,3}\}|[^\W_]+(?:['-][^\W_]+)*|\S")
_CLAUSE_END = re.compile(r"([.!?,;:\u2026\u2014]+)")
_SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f\u061f]+")
_PLAIN_MARKS = frozenset(" .,;:!?'\"()-\u2019\u00a0\u202f¿¡«»\u3001\u3002\uff01\uff0c\uff1a\uff1f\u060c\u061f\u0964")

# The words for yes, and the negations, in the languages for which code can check them too.
_POLARITY = {
    "spanish": (r"\bsí\b", r"\b(?:no|nada|nunca|ni|sin|nadie|ning[uú]n\w*)\b"),
    "french": (r"\boui\b", r"\b(?:non|pas|rien|jamais|sans|aucune?|personne)\b"),
    "german": (r"\bja\b", r"\b(?:nein|nichts?|nie|niemand|ohne|kein\w*)\b"),
    "italian": (r"\bsì\b", r"\b(?:no|non|niente|nulla|nient'altro|mai|senza|nessun\w*)\b"),
    "portuguese": (r"\bsim\b", r"\b(?:não|nada|nunca|nem|sem|ninguém|nenhum\w*)\b"),
    "dutch": (r"\bja\b", r"\b(?:nee|niets?|nooit|niemand|zonder|geen)\b"),
    "russian": (r"\bда\b", r"\b(?:нет|не|ничего|никогда|без)\b"),
    "chinese": (r"是的|好的|对|可以", r"不|没|别|无|勿"),
}


class Masked(NamedTuple):
    text: str
    """The line, with {1}, {2} and so on in place of its values."""
    values: list[str]

    def fill(self, draft: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self.values[int(match[1]) - 1], draft)


def mask(line: str) -> Masked:
    values: list[str] = []

    def hide(match: re.Match[str]) -> str:
        values.append(match[0])
        return f"{{{len(values)}}}"

    return Masked(_VALUE.sub(hide, line), values)


class _Gist(NamedTuple):
    """The words that matter, and after how many of them each mark comes."""

    words: list[str]
    pauses: set[int]
    stops: set[int]
    questions: set[int]


def says_the_same(line: str, draft: str) -> bool:
    """Say whether a draft has the line's words in the line's order, apart from small talk and politeness.

    Marks count too: "No, insurance" is not "No insurance", and "Yes?" is not "Yes."
    """
    if not draft.strip() or len(draft) > 2 * len(line) + 200 or _joins_values(line, draft):
        return False
    ours, theirs = _gist(line), _gist(draft)
    ends = {0, len(ours.words)}
    same_marks = theirs.pauses <= ours.pauses | ends and ours.stops <= theirs.pauses | ends
    return ours.words == theirs.words and same_marks and theirs.questions <= ours.questions


def _gist(text: str) -> _Gist:
    text = text.lower().replace("\u2019", "'").replace("\n", ". ")
    text = " ".join(re.sub(r"[a-z']+", lambda word: _SAME_AS.get(word[0], word[0]), text).split())
    for short, long in _SHORT_FORMS.items():
        text = text.replace(short, long)
    gist, parts = _Gist([], set(), set(), set()), _CLAUSE_END.split(text)
    for clause, mark in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if clause.strip() not in ASIDES:
            words = _TOKEN.findall(_ASKING.sub("", clause.replace("i would like", "i want")))
            gist.words.extend(word for word in words if word not in _OPTIONAL)
            if words and words[-1] in _NEGATIONS:
                gist.words.append("(full stop)")  # it negates nothing that follows
            if "?" in mark and not _ASKING.search(clause):
                gist.questions.add(len(gist.words))
        gist.pauses.add(len(gist.words))
        if set(mark) & set(".!?"):
            gist.stops.add(len(gist.words))
    return gist


def could_translate(line: str, draft: str, language: str) -> bool:
    """Check what code can check of a translation. Its meaning is checked on its way back to English."""
    words = _PLACEHOLDER.sub(" ", draft).lower()
    if sorted(_PLACEHOLDER.findall(draft)) != sorted(_PLACEHOLDER.findall(line)) or len(draft) > 1.6 * len(line) + 15:
        return False
    if _joins_values(line, draft):
        return False
    if not words.strip() or not all(_is_letter(char) or char in _PLAIN_MARKS for char in words):
        return False
    if len(_SENTENCE_END.findall(draft)) > max(len(_SENTENCE_END.findall(line)), 1):
        return False
    if sum(word in ENGLISH_WORDS for word in words.split()) > 1:  # an agent would read those as they stand
        return False
    if language.lower() not in _POLARITY:
        return True
    yes, no = _POLARITY[language.lower()]
    ours = _gist(line).words
    adds_no = len(re.findall(no, words)) > 2 * sum(word in _NEGATIONS for word in ours)  # "no ... nada" is one
    loses_no = not re.search(no, words) and not _NEGATIONS.isdisjoint(ours)
    return not (adds_no or loses_no) and bool(re.search(yes, words)) == ("yes" in ours)


def _joins_values(line: str, draft: str) -> bool:
    return len(_JOINED.findall(draft)) > len(_JOINED.findall(line))


def _is_letter(char: str) -> bool:
    return unicodedata.category(char)[0] in "LM"
