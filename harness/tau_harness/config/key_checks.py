"""Refuse settings that hold a key. Settings are stored, and people publish their run files."""

import re
from typing import Any
from urllib.parse import urlsplit

from tau_domains.errors import InputError
from tau_harness.config.model import KEY_PREFIX, params_of
from tau_harness.config.secrets import redacted
from tau_harness.config.settings import RULES, Settings

_SECRET = re.compile(
    r"api.?key|authorization|cookie|secret|password|credential|(?<!eos_)(?<!bos_)token$|(?:^|[-_])(?<!cache_)key$",
    re.IGNORECASE,
)
_KEY_ARGUMENT = re.compile(
    r"(?:api.?key|secret|password|[-_]token|bearer)[= ]+['\"]?(?!(?-i:[A-Z_]+)\b)\w[\w.-]{7}", re.I
)
_LOGIN = re.compile(r"://[^/\s]*@")


def refuse_keys(settings: Settings) -> None:
    for role in (name.removesuffix("_key_var") for name in RULES if name.endswith("_key_var")):
        _check_model(role, settings)
    if _LOGIN.search(settings.server):
        raise InputError("--server holds a login, which would be stored. Put the token in TAU_SERVER_TOKEN instead.")
    line = " ".join([settings.agent, *settings.agent_arg])
    if redacted(line) != line or _KEY_ARGUMENT.search(line) or _LOGIN.search(line):
        raise InputError(
            "The agent's command holds a key, which would be stored. Have the agent read it from the environment."
        )


def _check_model(role: str, settings: Settings) -> None:
    if url := getattr(settings, f"{role}_base_url"):
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise InputError(f"--{role}-base-url is not a URL. Write it like http://localhost:8000/v1.")
        if "@" in parts.netloc or any(_SECRET.search(pair.partition("=")[0]) for pair in parts.query.split("&")):
            raise InputError(f"--{role}-base-url holds a key, which would be stored. Use --{role}-key-var instead.")
    if not re.fullmatch(r"[A-Za-z_]\w*", getattr(settings, f"{role}_key_var") or "unset"):
        raise InputError(f"--{role}-key-var takes the name of an environment variable, not the key itself.")
    pending: list[tuple[str, Any]] = [("", params_of(settings, role))]
    for name, value in pending:
        if isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else [(name, item) for item in value]
        elif isinstance(value, str) and not value.startswith(KEY_PREFIX) and _is_key(name, value):
            raise InputError(
                f"--{role}-params holds {name}, which would be stored. Put it in an environment variable, "
                f'and give "{KEY_PREFIX}NAME" as the value.'
            )


def _is_key(name: str, value: str) -> bool:
    return bool(_SECRET.search(name) or _LOGIN.search(value)) or redacted(value) != value
