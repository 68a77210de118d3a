"""Read how a service is addressed: its URL, its headers and the rest of `--agent-params`."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tau_domains.errors import InputError
from tau_harness.config.model import KEY_PREFIX, params_of, resolved
from tau_harness.config.settings import Settings

_KEY_NAME = re.compile(r"key$|token$|secret|password|^(?:code|sig|auth\w*)$", re.IGNORECASE)
_HEADER_NAME, _HEADER_VALUE = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[ -~]*")


def service_url(url: str) -> str:
    """Return the URL as a run file stores it, or refuse it."""
    try:
        parts = urlsplit(url := url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and len(url.split()) == 1
    except ValueError:
        usable = False
    if not usable:
        raise InputError("--agent has no usable URL after its colon. Write it like chat:http://localhost:8000/v1.")
    if any(_KEY_NAME.search(name) for name, _ in parse_qsl(parts.query)):
        raise InputError("The agent's URL holds a key, which would be stored. Use --agent-key-var instead.")
    return url


@dataclass(frozen=True)
class Options:
    url: str
    headers: dict[str, str]
    """With the values of the variables that they name, so they are never stored."""
    params: dict[str, Any]

    @classmethod
    def of(cls, url: str, settings: Settings) -> "Options":
        if settings.agent_base_url:
            raise InputError("--agent-base-url is for a model. A deployed agent's URL is in --agent, so leave it out.")
        params = params_of(settings, "agent")
        headers = {}
        if settings.agent_key_var:
            headers["authorization"] = f"Bearer {resolved(KEY_PREFIX + settings.agent_key_var).strip()}"
        for name, value in resolved(params.pop("extra_headers", None) or {}).items():
            headers[name.lower()] = str(value).strip()
        for name, value in headers.items():
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
                raise InputError(f"The agent's header {name!r} has a character that HTTP cannot carry. Take it out.")
        return cls(url, headers, resolved(params))
