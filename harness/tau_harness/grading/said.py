"""Whether the agent said what a task requires."""

import calendar
import re
import unicodedata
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
_TYPOGRAPHY = str.maketrans("‘’“”\u2010\u2011\u2212", "''\"\"---", "*`")


def said_by_substring(output: str, messages: list[str]) -> bool:
    """Upstream's test, which finds "4" in "2024"."""
    return any(output.lower() in message.lower().replace(",", "") for message in messages)


def said_by_value(output: str, messages: list[str]) -> bool:
    """A number, date or time counts by its value, and other text as whole words in any letter case."""
    wanted, texts = _plain(output).strip(), [_plain(message) for message in messages]
    if number := re.fullmatch(rf"[-$€£]*({_NUMBER})", wanted):  # a sign is mostly put in words: "a refund of"
        return any(_value(number[1]) in _quantities(text) for text in texts)
    forms = _date(wanted) or _time(wanted) or _words(wanted)
    whole = rf"(?<!\w)(?!(?<=\d[.:])\d)(?:{forms})(?!\w|(?<=\d)[.:]\d)"  # "5 mg" is not in "2.5 mg"
    return any(re.search(whole, text.replace(",", "")) for text in texts)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().translate(_TYPOGRAPHY)


def _date(output: str) -> str | None:
    """The ways to write an ISO date. The year may be left out, but not be another. 6/3 could be either month."""
    if not (found := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)", output)):
        return None
    name = calendar.month_name[int(found[2])].lower()
    month, day = rf"(?:{name}|{name[:3]}t?)", rf"0?{int(found[3])}(?:st|nd|rd|th)?"
    spelled = rf"{month}\.?\s+(?:the\s+)?{day}|{day}\s+(?:of\s+)?{month}"
    return rf"{output}(?:t[\d:]+z?)?|(?:{spelled})(?!\.?\s+(?!{found[1]})\d{{4}})"


def _time(output: str) -> str | None:
    """The ways to write a time of day. 09:30 is in the morning, but 9:30 may be either."""
    if not (found := re.fullmatch(r"([01]?\d|2[0-3])(:[0-5]\d)", output)):
        return None
    hour, minutes = int(found[1]), f"(?:{found[2]})" + "?" * (found[2] == ":00")
    not_evening = r"(?!(?::00)?\s*p\.?m\b)" * output.startswith("0")
    twelve_hours = rf"0?{hour % 12 or 12}{minutes}\s*{'ap'[hour // 12]}\.?m"
    return rf"(?:[\d-]{{10}}t)?0?{hour}{found[2]}{not_evening}(?::00)?(?:\s*[ap]m)?|{twelve_hours}"


def _words(output: str) -> str:
    """The words, or their plural. A number among them may have more zeros, and touch its unit."""
    pattern = ""
    for word in output.replace(",", "").split():
        if number := re.fullmatch(r"([$€£]?\d+)(?:\.(\d*?)0*)?(%?)", word):
            fraction = rf"\.{number[2]}0*" if number[2] else r"(?:\.0+)?"
            gap, word = r"\s*(?!(?<=\d)\d)", re.escape(number[1]) + fraction + r"\s?%" * bool(number[3])
        else:
            gap, word = r"\s+", re.escape(word)
        pattern += word + gap
    return pattern.removesuffix(gap) + "(?:e?s)?" if pattern else ""


def _quantities(text: str) -> set[Decimal]:
    text = _NOT_QUANTITIES.sub(" ", text)
    words = set(re.findall(r"[a-z-]+", text))
    spelled = {Decimal(value) for value, word in enumerate(_WORDS.split(), 2) if word in words}
    return spelled | {_value(number) for number in _QUANTITY.findall(text)}


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))
