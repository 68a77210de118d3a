"""Whether the agent said what a task requires."""

import re
from decimal import Decimal

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_NOT_QUANTITIES = re.compile(
    r"\d{4}-\d\d-\d\d(?:t[\d:]+)?|\b\d\d?/\d\d?(?:/\d+)?\b|\b\d\d?(?::\d\d)+"  # dates and times
    rf"|\b{_MONTH}\.? \d\d?\b(?![.,]\d)|\b\d+(?:st|nd|rd|th)\b"
    r"|^[ \t#]*\d\d?[.)][ \t]+(?=\S)",  # the numbering of a list
    re.MULTILINE,
)
_QUANTITY = re.compile(rf"(?:(?<![^\W_])(?<!\w_)(?<!\d\.)|(?<=usd))(?>{_NUMBER})(?![a-z]+\d)")  # not within an id
# "One" is left out: it is mostly a pronoun.
_WORDS = "two three four five six seven eight nine ten eleven twelve"


def said_by_substring(output: str, messages: list[str]) -> bool:
    """Upstream's test, which finds "4" in "2024"."""
    return any(output.lower() in message.lower().replace(",", "") for message in messages)


def said_by_value(output: str, messages: list[str]) -> bool:
    """A number counts by its value, and other text as whole words in any letter case."""
    texts = [re.sub(r"[*`]", "", message.lower()) for message in messages]
    if number := re.fullmatch(rf"[-$€£]*({_NUMBER})", output.strip()):
        return any(_value(number[1]) in _quantities(text) for text in texts)
    words = r"\s+".join(map(re.escape, output.lower().replace(",", "").split()))
    return any(re.search(rf"(?<!\w){words}(?:e?s)?(?!\w)", text.replace(",", "")) for text in texts)


def _quantities(text: str) -> set[Decimal]:
    text = _NOT_QUANTITIES.sub(" ", text)
    words = set(re.findall(r"[a-z-]+", text))
    spelled = {Decimal(value) for value, word in enumerate(_WORDS.split(), 2) if word in words}
    return spelled | {_value(number) for number in _QUANTITY.findall(text)}


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))
