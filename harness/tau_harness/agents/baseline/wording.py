"""Reads and writes plain English for the baseline agent, in either domain."""

import re
from collections.abc import Iterable
from functools import lru_cache

_REQUEST = (
    r"please|want|need|like|wish|hoping|looking to|trying to|demand|(can|could|would|will) (you|i|we)|help me"
    r"|let's|arrange|(^|(?<=: ))(cancel|return|exchange|swap|change|add|update|move|switch|upgrade|book)\b"
)
_NEGATION = r"(don't|do not|won't|will not|never|not) (want|need|wish|like|pay|change|cancel)|want no"
OTHERWISE = (
    r"\b(?:otherwise|or else|failing that|if not|if [^,.]{0,200}(?:none|not|n't|\bno|out of stock|unavailable)\b)"
)


@lru_cache(maxsize=4096)  # each turn reads all messages about the request again
def says(pattern: str, text: str) -> bool:
    """Tell whether the pattern matches from the start of some word."""
    return re.search(rf"\b(?:{pattern})", text, re.IGNORECASE) is not None


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.?!])\s+|\n", text)


def requests(text: str) -> list[str]:
    """List the sentences that ask for something, as opposed to telling a story or ruling something out."""
    asking = [part for part in sentences(text) if "?" in part or says(_REQUEST, part)]
    return [part for part in asking if not says(_NEGATION, part)]


def refuses(text: str) -> bool:
    return says(
        r"^no\b(?! problem)|^nope|never mind|(don't|do not) (do (it|that)|go ahead|proceed)|rather not\W*$", text
    )


def agrees(text: str) -> bool:
    yes = r"yes|yeah|yep|sure|ok|okay|(that's |that is )?correct|(I )?confirm(ed)?|go ahead|proceed|do it|sounds good"
    said_yes = any(says(rf"^(please )?({yes})\b", clause) for clause in re.split(r"[.,!?] ", text))
    return said_yes and not refuses(text) and not says(r"(wait|hold on|but|not yet)\b", text)


def listing(parts: Iterable[str]) -> str:
    *most, last = list(parts) or ["nothing"]
    return f"{', '.join(most)} and {last}" if most else last


def money(amount: float) -> str:
    return f"${abs(amount):.2f}"
