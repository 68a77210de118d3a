"""Finds the numbers and dates in a message that `notation.plain` has rewritten."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from tau_harness.grading.notation import CURRENCY_CODES, WORD, is_continental

# English, German, French, Spanish, Italian, Portuguese, Dutch, Polish, Russian, Turkish, Arabic and Hindi.
_MONTH_NAMES = (
    "january jan januar jänner janvier janv enero gennaio janeiro januari stycznia января ocak",
    "february feb februar février févr febrero febbraio fevereiro februari lutego февраля şubat",
    "march mar märz mars marzo março maart marca марта mart",
    "april apr avril abril aprile kwietnia апреля nisan",
    "may mai mayo maggio maio mei maja мая mayıs",
    "june jun juni juin junio giugno junho czerwca июня haziran",
    "july jul juli juillet juil julio luglio julho lipca июля temmuz",
    "august aug août agosto augustus sierpnia августа ağustos",
    "september sep sept septembre septiembre settembre setembro września сентября eylül",
    "october oct oktober okt octobre octubre ottobre outubro października октября ekim",
    "november nov novembre noviembre novembro listopada ноября kasım",
    "december dec dezember dez décembre déc diciembre dicembre dezembro grudnia декабря aralık",
)
_MORE_MONTHS = (
    "يناير فبراير مارس أبريل مايو يونيو يوليو أغسطس سبتمبر أكتوبر نوفمبر ديسمبر",
    "जनवरी फरवरी मार्च अप्रैल मई जून जुलाई अगस्त सितंबर अक्टूबर नवंबर दिसंबर",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTHS |= {name: number for year in _MORE_MONTHS for number, name in enumerate(year.split(), 1)}
# "One" is left out: it is mostly a pronoun or an article. So is Italian "sei", which also means "you are".
_ENGLISH_NUMBERS = "two three four five six seven eight nine ten eleven twelve"
_OTHER_NUMBERS = (
    "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "deux trois quatre cinq six sept huit neuf dix onze douze",
    "dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "due tre quattro cinque - sette otto nove dieci undici dodici",
    "dois três quatro cinco seis sete oito nove dez onze doze",
)
_SPELLED = {
    word: value
    for words in (_ENGLISH_NUMBERS, *_OTHER_NUMBERS)
    for value, word in enumerate(words.split(), 2)
    if word != "-"
}

_START = rf"(?<!{WORD})(?<!\d\.)"
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?!{WORD})"
_ORDINAL = r"(?:st|nd|rd|th|er|\.?[º°])"
_YEAR = r"(?:\.?,?\s{1,3}(?:del?\s)?(?P<year>(?:19|20)\d\d)(?!\d|\.\d))?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"{_START}(?P<year>\d{{4}})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?:t[\d:]+z?)?(?!{WORD})",
        rf"{_START}(?P<day>\d\d?)\.\s?(?P<month>\d\d?)\.\s?(?P<year>\d{{4}})(?!\d)",
        rf"{_START}(?P<either>\d\d?)(?:/|-(?=\d\d?-\d{{4}}))(?P<other>\d\d?)(?:[/-](?P<year>\d{{4}}|\d\d))?(?!{WORD})",
        rf"{_START}(?P<day>\d\d?) tháng (?P<month>\d\d?)(?!\d)(?: năm (?P<year>\d{{4}}))?",
        r"(?<!\d)(?:(?P<year>\d{4})\s?[年년]\s?)?(?P<month>\d\d?)\s?[月월]\s?(?P<day>\d\d?)\s?[日号號일]",
        rf"{_START}(?P<month>{_MONTH})\.?\s{{1,3}}(?:the\s)?(?P<day>\d\d?){_ORDINAL}?(?!{WORD}|[.:]\d){_YEAR}",
        rf"{_START}(?<!\$)(?P<day>\d\d?)(?:{_ORDINAL}|\.)?[\s-]{{1,3}}(?:of\s|de\s)?"
        rf"(?!may (?:be|not|have|apply|take)\b)(?P<month>{_MONTH}){_YEAR}",
    )
]
_AFTER_CODE = "|".join(rf"(?<=(?<![a-z]){code})" for code in CURRENCY_CODES)
_FIGURE = re.compile(
    r"^[ \t#]*+\d\d?[.)][ \t]++(?=\S)"  # the numbering of a list
    rf"|{_START}(?P<other>\d\d?(?::\d\d)++|\d++{_ORDINAL}(?!{WORD})(?<!°))"  # a time, or an ordinal
    rf"|(?=\d)(?:{_START}|{_AFTER_CODE}|(?<=rs\.))(?P<number>\d++(?:\.\d++)?+)(?![a-z]++\d)"  # not within an id
    rf"|(?<![^\W\d]|-)(?<!ty )(?P<word>{'|'.join(_SPELLED)})(?![^\W\d]|-)",
    re.MULTILINE,
)


class Date(NamedTuple):
    year: int | None
    month: int
    day: int


Value = Decimal | Date | str


class Figure(NamedTuple):
    start: int
    end: int
    value: Value
    """Text for what is neither, such as a time of day or 6/3, which could be in either month."""


def figures(text: str) -> list[Figure]:
    """List the figures in order. The digits of a date, a time or an id are no numbers."""
    found: list[Figure] = []
    continental = is_continental(text)

    def take_date(date: re.Match[str]) -> str:
        found.append(Figure(*date.span(), _date(date, continental)))
        return "~" * len(date[0])

    for pattern in _DATES:
        text = pattern.sub(take_date, text)
    return sorted([*found, *_numbers(text, continental)], key=lambda figure: figure.start)


def _numbers(text: str, continental: bool) -> Iterator[Figure]:
    for found in _FIGURE.finditer(text):
        if found["number"]:
            yield Figure(*found.span(), Decimal(found["number"]))
        elif found["other"]:
            yield Figure(*found.span(), found["other"])
        elif found["word"] and (continental or found["word"] in _ENGLISH_NUMBERS.split()):
            yield Figure(*found.span(), Decimal(_SPELLED[found["word"]]))


def _date(found: re.Match[str], day_first: bool) -> Date | str:
    parts = found.groupdict()
    year = 2000 + int(parts["year"]) if len(parts["year"] or "") == 2 else int(parts["year"] or 0) or None
    if "either" not in parts:
        return Date(year, _MONTHS.get(parts["month"]) or int(parts["month"]), int(parts["day"]))
    first, second = int(parts["either"]), int(parts["other"])
    if day_first and second <= 12:
        return Date(year, second, first)
    month, day = sorted((first, second))
    return Date(year, month, day) if day > 12 or day == month else found[0]
