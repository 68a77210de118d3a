"""Decides whose fault an error is, for bare models and outside clients alike. `signs` has the tables."""

from dataclasses import dataclass
from typing import Literal

from tau_harness.errors import signs
from tau_harness.errors.signs import Kind

_AGENTS_OWN: tuple[Kind, ...] = ("overflow", "garbled call", "output limit", "own error")
_PASSING: tuple[Kind, ...] = ("abort", "rate limit", "outage", "provider error", "unknown")
_MOST_TEXT = 4_000


@dataclass(frozen=True)
class Evidence:
    """What is known about the one error that ended a request or an episode."""

    status: int | None = None
    """The HTTP status."""
    finish_reason: str | None = None
    """As the provider spelled it, since litellm turns some errors into `stop`."""
    code: str | None = None
    """The error's code, type or class name. Several may be given, with spaces between them."""
    text: str = ""
    """The error's own message or body. Never a log, and never what the model said."""


@dataclass(frozen=True)
class Fault:
    who: Literal["agent", "nobody"]
    """`nobody` means nobody that is being tested, so the episode is unscored."""
    kind: Kind
    retry: bool
    """Whether sending the same request again soon can help."""
    evidence: str
    """What decided it, such as `rate limit: status 429`."""


def whose_fault(evidence: Evidence, *, outside_client: bool = False) -> Fault:
    """Decide by the finish reason, then the code, then the status, and last by the text.

    An ordinary finish reason with nothing else gives the kind `none`. An outside client writes its own requests
    and runs its own code, so it also answers for a rejected request and for an error that nothing explains.
    """
    kind, reason = _classify(evidence)
    wrong_address = kind == "not found" and "model" not in f"{evidence.code} {evidence.text}".lower()
    own = kind in _AGENTS_OWN or (outside_client and (kind in ("rejected request", "unknown") or wrong_address))
    return Fault("agent" if own else "nobody", kind, kind in _PASSING and not own, f"{kind}: {reason}")


def _classify(evidence: Evidence) -> tuple[Kind, str]:
    text = evidence.text
    if len(text) > _MOST_TEXT:
        text = f"{text[: _MOST_TEXT // 2]}\n{text[-_MOST_TEXT // 2 :]}"
    status = evidence.status if isinstance(evidence.status, int) and evidence.status >= 400 else None
    codes = str(evidence.code or "").split()
    finish = signs.FINISH_REASONS.get(str(evidence.finish_reason).lower())
    # A bare `error` says only that the reply broke off. What came with it may say why.
    if finish and finish != "outage":
        return finish, f"finish reason {evidence.finish_reason}"
    if not status and (bug := next((code for code in codes if code.rpartition(".")[2] in signs.BUGS), None)):
        return "own error", f"type {bug}"
    if found := _by_code(codes, signs.CODES):
        return _refined(*found, text) if found[0] == "rate limit" else found
    if status:
        return _refined(signs.kind_of_status(status), f"status {status}", text)
    if found := _by_code(codes, signs.BROAD_CODES):
        return _refined(*found, text)
    if found := _by_text(text, codes):
        return found
    if found := _by_code(codes, signs.VAGUE_CODES):
        return found
    if finish:
        return finish, f"finish reason {evidence.finish_reason}"
    if evidence.finish_reason and not codes and not text:
        return "none", f"finish reason {evidence.finish_reason}"
    return "unknown", f"code {codes[0][:60]}" if codes else "no known status, code or words"


def _by_code(codes: list[str], table: dict[str, Kind]) -> tuple[Kind, str] | None:
    found = [(kind, f"code {code}") for code in codes if (kind := table.get(signs.plain_code(code)))]
    # An empty account comes as a RateLimitError too.
    return min(found, key=lambda pair: pair[0] == "rate limit", default=None)


def _refined(kind: Kind, reason: str, text: str) -> tuple[Kind, str]:
    """Let the text choose among the kinds that share a status. It cannot turn a 429 into an overflow."""
    for narrower in signs.NARROWER.get(kind, ()):
        if words := signs.words_for(narrower, text, after_status=True):
            return narrower, f"{reason}, {words!r}"
    return kind, reason


def _by_text(text: str, codes: list[str]) -> tuple[Kind, str] | None:
    """Read a status or a code that was printed in the text, and failing that its words."""
    named = signs.LEADING_TYPE.match(text)
    if named and named[1] in signs.BUGS:
        return "own error", f"type {named[1]}"
    types = [*codes, named[1]] if named else codes
    if printed := signs.PRINTED_STATUS.search(text):
        status = int(printed[1] or printed[2])
        return _refined(signs.kind_of_status(status), f"status {status} in the message", text)
    in_own_words = any(name.rpartition(".")[2] in signs.IN_OWN_WORDS for name in types)
    names = [] if in_own_words else signs.PRINTED_CODE.findall(text)
    if found := _by_code(names, signs.CODES) or _by_code(names, signs.BROAD_CODES):
        return _refined(*found, text)
    if words := signs.NETWORK_FAILURE.search(text):
        return "outage", repr(words[0])
    for kind in signs.WORDS:
        if (kind in _AGENTS_OWN or not in_own_words) and (phrase := signs.words_for(kind, text)):
            return kind, repr(phrase)
    return None
