"""Rewrites a message in one notation, so that a number looks the same in any script, language or markup."""

import re
import unicodedata
from decimal import Decimal

# What a word is made of. Chinese, Japanese, Korean and Thai set a figure right against a word, so they are left out.
WORD = r"[^\W\u0640\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af]"
CURRENCY_CODES = [
    "usd",
    "eur",
    "gbp",
    "jpy",
    "cny",
    "rmb",
    "chf",
    "cad",
    "aud",
    "nzd",
    "inr",
    "krw",
    "brl",
    "mxn",
    "ars",
    "clp",
    "cop",
    "sek",
    "nok",
    "dkk",
    "pln",
    "czk",
    "huf",
    "ron",
    "rub",
    "uah",
    "try",
    "ils",
    "aed",
    "sar",
    "egp",
    "zar",
    "ngn",
    "kes",
    "sgd",
    "hkd",
    "twd",
    "thb",
    "idr",
    "myr",
    "php",
    "vnd",
    "rs",
    "rp",
    "rm",
    "kr",
]
CURRENCY = rf"[$€£¥₹₩₽₺₪₫฿]|{'|'.join(CURRENCY_CODES)}"

_CHARACTERS = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width forms
    **str.maketrans("‘’“”\u2010\u2011\u2212\u066b\u066c\u066a\u202f\u2009", "''\"\"---.,%\xa0\xa0"),
    **dict.fromkeys(map(ord, "`\xad\u061c\u200b\u200e\u200f\u2060\u2066\u2067\u2068\u2069")),
}
_PAUSE = re.compile(r"，(?!\d{3}(?!\d))")  # between two figures it is no decimal comma
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# Emphasis, struck-out text, escapes and LaTeX's braces. The stars of 3*4 and the underscore of card_12 stay.
_MARKUP = re.compile(
    r"(?<![\d*])\*++|(?<!\*)\*++(?!\d)|(?<![a-z\d_])_++|(?<!_)_++(?![a-z\d])|~~[^~\n]{1,80}~~"
    r"|\\(?=[$.,%_*#-])|\{(?=[.,]\})|(?<=\{[.,])\}"
)
_DIGITS = re.compile(r"\d++(?:[.,']\d++|\xa0\d{3}(?!\d))*+")
_SPACED = re.compile(r"(?<![\w.,:/-])(?<!\d )\d{1,3}(?: \d{3}){1,3}(?! ?\d)")
_GROUPED = re.compile(r"([1-9]\d{0,2}([.,'\xa0])(?:\d{3}\2)*\d{3}|\d\d?(?:,\d\d)+,\d{3})(?:(?!\2)[.,](\d+))?")
_EURO_AFTER = re.compile(r"(?:,\d\d?)?\s?(?:€|eur|kr\b|zł|kč|₽|₺|₫)|,\d\d(?!\d)|,-")
_EUROS_AND_CENTS = re.compile(r"(?<=\d)(?:€(\d\d)(?![.,]?\d|€)| (?:dollars?|euros?) and (\d\d) cents)")
_NO_LEADING_ZERO = re.compile(r"(?<=[$€£])(?=\.\d)")
# Common words of the languages that write 1.250 or 1 250 for 1,250.
_CONTINENTAL = re.compile(
    r"\b(?:der|das|ist|sind|sie|ihre?|und|beträgt|el|es|una|tiene|le|les|est|vous|votre|sont|è|sono|é|são|você|het|uw"
    r"|är|jest|wynosi|adalah)\b|[\u0430-\u044f]{3}"
)
_ENGLISH = re.compile(r"\b(?:the|your?|and|with|this|that)\b")
_HAN_DIGITS = "〇零一二两三四五六七八九"
_HAN_NUMBER = re.compile(
    rf"(?<![\d.第{_HAN_DIGITS}十百千万])(?!一[个件])([{_HAN_DIGITS}十百千万]{{1,15}}|\d{{1,4}}万(?:\d{{1,4}}|\d千)?)"
    rf"(?:点([{_HAN_DIGITS}]{{1,4}}))?(?=[元円块个個件]|美元|欧元|ドル)"
)


def plain(text: str) -> str:
    """Return the text in lower case without markup, with ASCII digits, a decimal point and no grouping."""
    text = _PAUSE.sub(", ", unicodedata.normalize("NFC", text).lower()).translate(_CHARACTERS)
    text = _MARKUP.sub("", _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text))
    text = _EUROS_AND_CENTS.sub(r".\1\2", _NO_LEADING_ZERO.sub("0", text))
    continental = is_continental(text)

    def groups_otherwise(found: re.Match[str]) -> bool:
        before = found.string[max(found.start() - 4, 0) : found.start()].rstrip()
        return continental or before.endswith(("€", "r$", "rp")) or bool(_EURO_AFTER.match(found.string, found.end()))

    text = _SPACED.sub(lambda found: found[0].replace(" ", "\xa0") if groups_otherwise(found) else found[0], text)
    text = _DIGITS.sub(lambda found: _number(found[0], groups_otherwise(found)), text)
    return _HAN_NUMBER.sub(_han_number, text)


def is_continental(text: str) -> bool:
    """Guess whether lower-case text is in a European language other than English."""
    return len(_CONTINENTAL.findall(text)) > len(_ENGLISH.findall(text))


def _number(digits: str, dot_groups: bool) -> str:
    grouped = _GROUPED.fullmatch(digits)
    if grouped and (dot_groups or not re.fullmatch(r"\d+\.\d+", digits)):
        return re.sub(r"\D", "", grouped[1]) + (f".{grouped[3]}" if grouped[3] else "")
    if re.fullmatch(r"\d+,\d\d?|0,\d+", digits):
        return digits.replace(",", ".")
    return digits.replace(",", ", ")


def _han_number(found: re.Match[str]) -> str:
    total = group = digits = 0
    for character in found[1]:
        value = 2 if character == "两" else int(unicodedata.numeric(character))
        if value < 10:
            digits = digits * 10 + value
        elif value < 10_000:
            group, digits = group + (digits or 1) * value, 0
        else:
            total, group, digits = total + (group + digits or 1) * value, 0, 0
    fraction = "".join(str(int(unicodedata.numeric(character, 2))) for character in found[2] or "")
    return str(Decimal(f"{total + group + digits}.{fraction}"))
