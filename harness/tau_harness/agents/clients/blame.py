"""Whose doing it was that a client stopped, going by its error, and what is kept of its output."""

import re

from tau_harness.keys import redacted
from tau_harness.trouble import AgentError, Unscored

MAX_OUTPUT = 20_000
_OWN = re.compile(
    r"context.?(?:length|window|size|overflow)|maximum context|prompt is too long|maximum number of tokens"
    r"|output token max|malformed.function.call|tool_use_failed|empty response",
    re.I,
)
# A bare number is no sign: amounts, ids and line numbers look like statuses.
_PROVIDER = re.compile(
    r"""(?:status|http|error|code)(?:.?code|/[\d.]+)?[\s"':=(\\]{1,6}(?:40[1238]|429|5\d\d)\b(?!\.\d)
    |rate.?limit|too\ many\ requests|usage.?limit|quota|resource.exhausted|credit\ balance|overloaded|high\ demand
    |internal.?server.?error|bad.?gateway|service.?unavailable|gateway.?time
    |unauthori[sz]ed|unauthenticated|authentication.?(?:error|failed|required)|not\ logged\ in|/login\b
    |(?:invalid|incorrect|missing|expired)\W(?:x-)?api.?key|api.?key\ (?:is\ )?(?:not\ valid|invalid|missing|expired)
    |connect(?:ion)?.?(?:error|refused|reset|failed|timeout)|(?:cannot|unable\ to|failed\ to)\ connect|network.?error
    |\bE(?:CONNRE\w+|NOTFOUND|TIMEDOUT|AI_AGAIN)\b|fetch\ failed|socket\ hang\ up|stream\ disconnected
    |error\ sending\ request|name\ resolution|APITimeout|request\ timed\ out
    |\bAPI.?Error\b(?!.*\b(?:400|413|422)\b)""",
    re.I | re.X,
)
_RETRYING = re.compile(r"retrying|reconnecting|AI_APICallError", re.I)
_FRAMES = re.compile(r'^[ |]+(?:at .*|File ".*(?:\n[ |]{4,}(?!File ").*)*)\n?', re.M)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def last_words(text: str) -> str:
    """The end of an error stream, without stack frames: their source lines would pass for signs of trouble."""
    return _FRAMES.sub("", _COLOUR.sub("", redacted(text)[-20_000:])).strip()[-2_000:]


def provider_trouble(error: str) -> bool:
    return bool(_PROVIDER.search(error)) and not _OWN.search(error)


def blamed(what: str, error: str) -> AgentError | Unscored:
    """`what` is a sentence that says how the client stopped."""
    lines = redacted(error).splitlines()
    if provider_trouble(error):
        sign = next((line for line in reversed(lines) if _PROVIDER.search(line)), " ".join(lines))
        return Unscored(f"The client's provider failed: {_brief(sign)}")
    return AgentError(f"{what} {_brief(' '.join(lines[-3:]))}".strip())


def raise_if_retrying(latest: str) -> None:
    """Called when a client's time is up. Time that went on its provider's outage is not its own."""
    if provider_trouble(latest) or (_RETRYING.search(latest) and not _OWN.search(latest)):
        raise Unscored(f"Its time ran out while its provider was failing: {_brief(latest.splitlines()[-1])}")


def kept(*outputs: str) -> str:
    """Redacted before it is cut, so that no half of a key is left."""
    parts = [redacted(output).strip().encode(errors="replace").decode() for output in outputs]
    share = MAX_OUTPUT // len(parts)
    return "\n".join(part if len(part) <= share else f"…{part[1 - share :]}" for part in parts if part)


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 400 else f"{text[:200]} … {text[-200:]}"
