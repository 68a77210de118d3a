"""Decides whether the agent said what a task requires."""

import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache
from itertools import chain, groupby, pairwise

from tau_harness.grading.figures import Date, Figure, Value, figures
from tau_harness.grading.notation import CURRENCY, WORD, plain

LONGEST_LIST = 10
"""Different figures in a row, with nothing to tell them apart."""
LONGEST_COUNT = 4
"""The same, for numbers in even steps such as 1, 2, 3, 4."""
LONGEST_LADDER = 20
"""Numbers in even steps anywhere in a conversation, whatever words they come with."""
MOST_FIGURES = 150
"""Different figures in a conversation. Past this or the last limit, only the headline figures of a message count."""

_AMOUNT = re.compile(rf"-?(?:{CURRENCY})?\s?-?(\d+(?:\.\d+)?)\s?(?:{CURRENCY})?")
_LINKS = {"or", "and", "to", "oder", "und", "ou", "et", "o", "y", "e", "或", "和"}
_TIME_IN_WORDS = re.compile(r"(?<![\d.])(\d\d?)(?:\s?[h時时点시]\s?(\d\d)(?!\d)|(?:\.(\d\d))?\s?(?:uhr|[時时]|h\b))")
_AFTERNOON = re.compile(r"(?:下午|晚上|午後|오후)\s?(\d\d?:\d\d)")


def said_by_substring(output: str, messages: list[str]) -> bool:
    """Apply upstream's test, which finds "4" in "2024"."""
    return any(output.lower() in message.lower().replace(",", "") for message in messages)


def said_by_value(output: str, messages: list[str]) -> bool:
    """Find a number, date or time by its value, and other text as whole words in any letter case.

    Figures that are listed wholesale count for nothing, or an agent could pass by naming every amount.
    """
    wanted = plain(output).strip()
    texts, values = _stated(tuple(messages))
    if number := _AMOUNT.fullmatch(wanted):  # a sign is mostly put in words: "a refund of"
        return Decimal(number[1]) in values
    if date := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)", wanted):  # the year may be left out
        year, month, day = map(int, date.groups())
        return Date(year, month, day) in values or Date(None, month, day) in values
    if forms := _time(wanted):
        texts = [_with_plain_times(text) for text in texts]
    # "5 mg" is not in "2.5 mg".
    edge = rf"(?:(?<!{WORD})|(?!{WORD}))"
    start = rf"(?<!{WORD})" if wanted[:1].isascii() else edge
    whole = re.compile(rf"{start}(?!(?<=\d[.:])\d)(?:{forms or _words(wanted)}){edge}(?!(?<=\d)[.:]\d)")
    return any(whole.search(text.replace(",", "")) for text in texts)


@lru_cache(maxsize=4)  # a task has several outputs
def _stated(messages: tuple[str, ...]) -> tuple[list[str], set[Value]]:
    """Return the messages without the figures that were listed wholesale, and the values of the other figures."""
    texts = [plain(message) for message in messages]
    found = [(n, figure) for n, text in enumerate(texts) for figure in figures(text)]
    labels: list[str] = []
    end: dict[int, int] = {}
    for n, figure in found:  # a list may run on from one message to the next
        labels.append(_label(texts[n][end.get(n, 0) : figure.start]))
        end[n] = figure.end
    dropped = _listed([figure for _, figure in found], labels)
    crowded = _crowded({figure.value for i, (_, figure) in enumerate(found) if i not in dropped})
    for _, group in groupby(range(len(found)), key=lambda i: found[i][0]):
        places = list(group)
        uses = Counter(labels[i] for i in places)
        headlines = {i for i in (*places[:3], *places[-3:]) if uses[labels[i]] == 1}
        dropped |= {i for i in places if found[i][1].value in crowded} - headlines
    letters = [list(text) for text in texts]
    for n, figure in (found[i] for i in dropped):
        letters[n][figure.start : figure.end] = "~" * (figure.end - figure.start)
    return list(map("".join, letters)), {figure.value for i, (_, figure) in enumerate(found) if i not in dropped}


def _label(before: str) -> str:
    """Reduce the text between two figures to what could tell them apart: its words, and marks such as = and :."""
    words = [word for word in re.findall(r"[^\W\d_]+|[=:]|[.!?]\s", before) if word not in _LINKS]
    next_cell = "|" in before and "\n" not in before
    return " ".join(word.strip() for word in words) + ("|" if next_cell else "")


def _listed(found: list[Figure], labels: list[str]) -> set[int]:
    """Give the places of the figures in long runs with the same words, or none, between each and the next."""
    dropped: set[int] = set()
    for _, group in groupby(range(1, len(found)), key=labels.__getitem__):
        places = list(group)
        places.append(places[0] - 1)
        values = {found[i].value for i in places}
        steps = Counter(higher - lower for lower, higher in pairwise(_numbers(values)))
        if len(values) > LONGEST_LIST or max(steps.values(), default=0) >= LONGEST_COUNT:
            dropped.update(places)
    return dropped


def _crowded(values: set[Value]) -> set[Value]:
    """Give the values that come among so many others that they could be guesses."""
    if len(values) > MOST_FIGURES:
        return values
    ladders = (set(chain(*run)) for _, run in groupby(pairwise(_numbers(values)), key=lambda pair: pair[1] - pair[0]))
    return {value for ladder in ladders if len(ladder) > LONGEST_LADDER for value in ladder}


def _numbers(values: set[Value]) -> list[Decimal]:
    return sorted(value for value in values if isinstance(value, Decimal))


def _with_plain_times(text: str) -> str:
    """Write 14h30, 14.30 Uhr and 14時30分 as 14:30."""
    text = _TIME_IN_WORDS.sub(lambda found: f"{found[1]}:{found[2] or found[3] or '00'}", text)
    return _AFTERNOON.sub(r" \1 pm ", text)


def _time(output: str) -> str | None:
    """Give a pattern for the ways to write a time of day. 09:30 is in the morning, but 9:30 may be either."""
    if not (found := re.fullmatch(r"([01]?\d|2[0-3])(:[0-5]\d)", output)):
        return None
    hour, minutes = int(found[1]), "(?::00)?" if found[2] == ":00" else found[2]
    not_evening = r"(?!(?::00)?\s*p\.?m\b)" if output.startswith("0") else ""
    twelve_hours = rf"0?{hour % 12 or 12}{minutes}\s*{'ap'[hour // 12]}\.?m"
    return rf"(?:[\d-]{{10}}t)?0?{hour}{found[2]}{not_evening}(?::00)?(?:\s*[ap]m)?|{twelve_hours}"


def _words(output: str) -> str:
    """Give a pattern for the words, or their plural. A number among them may have more zeros, and touch its unit."""
    pattern = gap = ""
    for word in output.replace(",", "").split():
        if number := re.fullmatch(r"([$€£]?\d+)(?:\.(\d*?)0*)?(%?)", word):
            fraction = rf"\.{number[2]}0*" if number[2] else r"(?:\.0+)?"
            gap, word = r"\s*(?!(?<=\d)\d)", re.escape(number[1]) + fraction + (r"\s?%" if number[3] else "")
        else:
            gap, word = r"\s+", re.escape(word)
        pattern += word + gap
    return pattern.removesuffix(gap) + "(?:e?s)?" if pattern else ""
