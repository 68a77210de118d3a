"""Find the values of a script's facts in an agent's message, however it writes dates and amounts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from tau_domains.script import Fact

Tokens = tuple[str, ...]

_MONTHS = "january february march april may june july august september october november december"
_BY_NUMBER = dict(enumerate(_MONTHS.split(), 1))
_BY_PREFIX = {name[:3]: name for name in _BY_NUMBER.values()}
_MONTH = "|".join([*_BY_NUMBER.values(), *_BY_PREFIX])
_DAY = r"(\d\d?)(?:st|nd|rd|th)?\b(?![:.,]\d)"
_NUMERIC_DATE = re.compile(r"(?<!\d)(?:\d{4}-(\d\d)-(\d\d)|(\d\d?)/(\d\d?)/\d{4})(?!\d)")
_MONTH_FIRST = re.compile(rf"\b({_MONTH})\.? (?:the )?{_DAY}(?: ?(?:[-\u2013]|and|to) ?{_DAY})?")
_DAY_FIRST = re.compile(rf"(?<![\w:.$]){_DAY} (?:of )?({_MONTH})\b(?! \d\d?\b)")
_DOLLARS_AFTER = re.compile(r"(?<![\d.,])(\d[\d.,]{0,12}) ?(?:dollars|usd)\b")
_TOKEN = re.compile(r"[$*]|\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|[^\W\d_]+(?:'[a-z]+)?")
_LEGS_APART = 80  # in tokens: room for the times, airports and fare of one flight


@lru_cache(maxsize=4096)
def tokens(text: str) -> Tokens:
    """Split text into words and numbers. Dates become "may 20", and "$1,200.00" becomes "$ 1200"."""
    text = _NUMERIC_DATE.sub(_spell_date, text.lower().replace("business day", "day"))  # which names no cabin
    text = _DAY_FIRST.sub(r"\2 \1", text)
    text = _MONTH_FIRST.sub(lambda m: " ".join(f"{_BY_PREFIX[m[1][:3]]} {int(d)}" for d in m.groups()[1:] if d), text)
    return tuple(map(_plain, _TOKEN.findall(_DOLLARS_AFTER.sub(r"$\1", text))))


def _spell_date(match: re.Match[str]) -> str:
    month, day = (int(number) for number in match.groups() if number)
    return f" {_BY_NUMBER.get(month, '')} {day} "


def _plain(token: str) -> str:
    if not token[0].isdigit():
        return token.removesuffix("'s")
    token = token.replace(",", "")
    return token.rstrip("0").removesuffix(".") if "." in token else token


def named(text: str, right: Sequence[str], wrong: Sequence[str] = ()) -> tuple[bool, bool]:
    """Say whether the text names a right value, and a wrong one. The longest match at each place counts."""
    words, found, at = tokens(text), set(), 0
    starts, numbers = _index(tuple(right), tuple(wrong))
    while at < len(words):
        step = 1
        for value, is_right in starts.get(words[at], ()) + (starts.get("*", ()) if words[at][0].isdigit() else ()):
            there = words[at : at + len(value)]
            if len(there) == len(value) and all(
                word == wanted or (wanted == "*" and word[0].isdigit() and word not in numbers)
                for word, wanted in zip(there, value, strict=True)
            ):
                found.add(is_right)
                step = len(value)
                break
        at += step
    return True in found, False in found


@lru_cache(maxsize=2048)
def _index(right: Tokens, wrong: Tokens) -> tuple[dict[str, tuple[tuple[Tokens, bool], ...]], set[str]]:
    """Group values by their first token, longest first. Also return the right tokens, which * never stands for."""
    values = [(tokens(value), True) for value in right] + [(tokens(value), False) for value in wrong]
    starts: dict[str, tuple[tuple[Tokens, bool], ...]] = {}
    for entry in sorted(values, key=lambda entry: -len(entry[0])):
        if entry[0]:
            starts[entry[0][0]] = (*starts.get(entry[0][0], ()), entry)
    return starts, {token for value in right for token in tokens(value)}


def over_limit(text: str, fact: Fact) -> bool:
    """Say whether the text names amounts, and all of them are more than the customer will pay."""
    if fact.limit is None:
        return False
    amounts = [float(word) for sign, word in pairwise(tokens(text)) if sign == "$" and word[0].isdecimal()]
    return bool(amounts) and min(amounts) > fact.limit


def offered(text: str, fact: Fact) -> list[str]:
    """Return those of the fact's ranked options that the text lists, best first."""
    words = tokens(text)
    return [option for option in fact.ranked if _lists(words, [tokens(part) for part in option.split(" and ")])]


def _lists(words: Tokens, parts: list[Tokens]) -> bool:
    """Say whether the parts come in this order, each soon after the one before."""
    ends: set[int] | None = None
    for part in filter(None, parts):
        places = [at for at, word in enumerate(words) if word == part[0] and words[at : at + len(part)] == part]
        ends = {at for at in places if ends is None or not ends.isdisjoint(range(at - _LEGS_APART, at))}
    return bool(ends)
