"""Whose doing it was that a client stopped, going by its error, and what is kept of its output."""

import re

from tau_harness.config.secrets import redacted
from tau_harness.errors import AgentError, Unscored

MAX_OUTPUT = 20_000
_OWN = re.compile(
    r"context.?(?:length|window|size|overflow)|maximum context|prompt is too long|maximum number of tokens"
    r"|output token max|malformed.function.call|tool_use_failed|empty response|UsageLimitExceeded|MaxTurnsExceeded",
    re.I,
)
# Statuses and names that only a machine writes. A bare number is no sign: amounts and ids look like statuses.
_PROVIDER_CODES = re.compile(
    r"""(?:status|http|(?<!key)error|code)(?:.?code|/[\d.]+)?[\s"':=(\\]{1,6}(?:40[1238]|429|5\d\d)\b(?!\.\d)
    |\b(?:401\W+unauthori[sz]ed|429\W+(?:rate|too\ many))
    |model_not_found|\bmodel\b.{0,99}\b404\b|\b404\b.{0,99}\bmodel\b
    |(?:RateLimit|Throttling|Overloaded|Authentication|InternalServer|ServiceUnavailable|ModelTimeout|RemoteProtocol
       |ServerDisconnected|Connect(?:ion)?(?:Refused|Reset|Aborted)?)(?:Error|Exception)
    |\b(?:Read|Write|Connect|Pool|API)Timeout|\b(?:Read|Write|Proxy)Error|IncompleteRead
    |(?:rate_limit|overloaded|authentication)_(?:error|exceeded)|usage_limit_reached|insufficient_quota|resource_exhausted
    |\bE(?:CONNRE\w+|NOTFOUND|TIMEDOUT|AI_AGAIN)\b|fetch\ failed|socket\ hang\ up
    |\bAPI.?Error\b(?!.*\b(?:400|413|422)\b)""",
    re.I | re.X,
)
# Whole phrases, since an agent has quotas and unauthorized refunds of its own to speak of.
_PROVIDER_WORDS = re.compile(
    r"""\brate.?limit|too\ many\ requests|usage\ limit\b|resource.?exhausted|credit\ balance|high\ demand
    |quota\ (?:exceeded|exhausted)|(?:exceeded|exhausted)\ your\ [\w\ ]{0,20}quota|QuotaE(?:rror|xceeded)
    |\b(?:overloaded|unauthori[sz]ed|unauthenticated|throttled)\b(?!\ \w)
    |internal.?server.?error|bad.?gateway|service.?unavailable|gateway.?time
    |authentication.?(?:error|failed|required)|not\ logged\ in|/login\b
    |(?:invalid|incorrect|missing|expired)\W(?:x-)?api.?key|api.?key\ (?:is\ )?(?:not\ valid|invalid|missing|expired)
    |connect(?:ion)?.?(?:error|refused|reset|failed|timeout)|(?:cannot|unable\ to|failed\ to)\ connect\b(?!\ (?!to\b)\w)
    |network.?error|(?:stream|server)\ disconnected|error\ sending\ request|name\ resolution|request\ timed\ out""",
    re.I | re.X,
)
# What these say is in the words of the agent's own code.
_BUG = re.compile(r"\W*(?:Key|Value|Type|Index|Attribute|Name|Assertion|Lookup|Permission|Reference|Validation)Error\b")
# How clients and SDKs announce another try at a request. An agent also retries for reasons of its own.
_RETRYING = re.compile(r"^\[Retry|retrying (?:request|with backoff|claude)|reconnecting|AI_APICallError", re.I | re.M)
_FRAMES = re.compile(r'^[ |]+(?:at .*|File ".*(?:\n[ |]{4,}(?!File ").*)*)\n?', re.M)
_LOGGED_REQUEST = re.compile(r'(https?://\S+) "HTTP/[\d.]+ (\d)\d\d.*')
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def last_words(text: str) -> str:
    """The end of an error stream, without stack frames: their source lines would pass for signs of trouble."""
    return _since_recovery(_FRAMES.sub("", _COLOUR.sub("", redacted(text)[-20_000:]))).strip()[-2_000:]


def _since_recovery(text: str) -> str:
    """Where requests are logged, an address that failed and then answered is no excuse for what follows."""
    failed, start = set(), 0
    for request in _LOGGED_REQUEST.finditer(text):
        if request[2] != "2":
            failed.add(request[1])
        elif request[1] in failed and not request[1].endswith("/mcp"):
            start = request.end()
    return text[start:]


def provider_trouble(error: str) -> bool:
    return any(map(_names_provider, error.splitlines())) and not own_trouble(error)


def own_trouble(error: str) -> bool:
    return bool(_OWN.search(error))


def blamed(what: str, error: str, own: type[AgentError] = AgentError) -> AgentError | Unscored:
    """`what` is a sentence that says how the client stopped."""
    lines = redacted(error).splitlines()
    if provider_trouble(error):
        sign = next(filter(_names_provider, reversed(lines)), " ".join(lines))
        return Unscored(f"The client's provider failed: {_brief(sign)}")
    return own(f"{what} {_brief(' '.join(lines[-3:]))}".strip())


def raise_if_retrying(latest: str) -> None:
    """Called when a client's time is up. Time that went on its provider's outage is not its own."""
    if provider_trouble(latest) or (_RETRYING.search(latest) and not own_trouble(latest)):
        raise Unscored(f"Its time ran out while its provider was failing: {_brief(latest.splitlines()[-1])}")


def kept(*outputs: str) -> str:
    """Redacted before it is cut, so that no half of a key is left."""
    parts = [redacted(output).strip().encode(errors="replace").decode() for output in outputs]
    share = MAX_OUTPUT // len(parts)
    return "\n".join(part if len(part) <= share else f"…{part[1 - share :]}" for part in parts if part)


def _names_provider(line: str) -> bool:
    return bool(_PROVIDER_CODES.search(line) or (_PROVIDER_WORDS.search(line) and not _BUG.match(line)))


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 400 else f"{text[:200]} … {text[-200:]}"
