"""Define what a transport does: send one request, and return the response or raise `RequestError`."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]
Message = Json

# Gemini gives the delay in the body of its error.
_RETRY_DELAY = re.compile(r"retry_?delay\W{1,10}(\d{1,9}(?:\.\d{1,9})?)s", re.IGNORECASE)


class Response(NamedTuple):
    body: Json
    """In the shape of OpenAI's chat completion, and as close to what the server sent as the transport can give it."""
    dollars: float | None


@dataclass
class RequestError(Exception):
    """One request gave no usable reply. This holds the facts, and `errors.blame` decides whose fault it was."""

    text: str
    status: int | None = None
    code: str | None = None
    finish_reason: str | None = None
    details: str = ""
    """More of the error's body, which is evidence but too long to show."""
    retry_after: float = 0
    unreachable: bool = False
    """No connection could be made."""


class Transport(Protocol):
    library: str
    """The distribution that sends the requests."""

    async def send(self, request: Json) -> Response:
        """Make one attempt. `request` has the messages, the tools and the parameters, but not the model."""

    async def embed(self, request: Json) -> Response:
        """Make one attempt at the vectors of `request["input"]`. The body is in OpenAI's shape for embeddings."""

    def variables(self) -> list[str]:
        """List the environment variables in which it would look for a provider's credentials."""

    async def close(self) -> None: ...


def error_from(body: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> RequestError:
    """Read the body of an error, in any of the shapes that servers and gateways give it."""
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict):
        error = error.get("error") or error
    fields = error if isinstance(error, dict) else {}
    text = str(fields.get("message") or fields.get("detail") or fields.get("msg") or fields.get("status_msg") or error)
    if isinstance(more := fields.get("metadata"), dict) and more.get("raw"):  # OpenRouter quotes its provider here
        text += f": {more['raw']}"
    labels = [str(fields[key]) for key in ("code", "status", "status_code", "http_code", "type") if fields.get(key)]
    status = status or next((int(label) for label in labels if re.fullmatch(r"[45]\d\d", label)), None)
    code = " ".join(label for label in labels if not label.isdigit()) or None
    wait = retry_after(headers or {}, str(body))
    return RequestError(text, status, code, details=str(fields.get("details") or ""), retry_after=wait)


def retry_after(headers: Mapping[str, str], text: str) -> float:
    """Return how many seconds the server asks us to wait, or 0."""
    given = {name.lower(): value.strip() for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("x-ms-retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(?:\.\d+)?", given.get(name, "")):
            return float(given[name]) * unit
    try:
        return parsedate_to_datetime(given.get("retry-after", "")).timestamp() - time.time()
    except (ValueError, OverflowError):
        return float(match[1]) if (match := _RETRY_DELAY.search(text)) else 0


def objects_in(value: Any) -> list[Json]:
    """Return the JSON objects of a list. A single object counts as a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
