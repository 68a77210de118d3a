"""Describe how the model of one role is called, such as the agent's, the user's, the judge's or the embedder's."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tau_domains.errors import InputError
from tau_harness.config.secrets import secret
from tau_harness.config.settings import Settings
from tau_server.shell import quote

KEY_PREFIX = "os.environ/"  # litellm's way of naming a variable in place of its value
TRANSPORTS = ("direct", "litellm")
RATES = ("input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost")


@dataclass(frozen=True)
class ModelConfig:
    """A model with its address and parameters. It names a key's variable and never holds the key."""

    name: str
    model: str
    base_url: str | None = None
    key_var: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    default_temperature: float | None = None
    """The suite's, which is sent unless the user gave one or the provider refuses it."""

    @classmethod
    def of(cls, settings: Settings, name: str, default_temperature: float | None) -> "ModelConfig":
        params = params_of(settings, name)
        if (temperature := getattr(settings, f"{name}_temperature", None)) is not None:
            params["temperature"] = temperature
        url, key_var = getattr(settings, f"{name}_base_url"), getattr(settings, f"{name}_key_var")
        return cls(name, getattr(settings, name), url, key_var, params, default_temperature)

    @property
    def embeds(self) -> bool:
        """Whether it gives vectors, and not messages."""
        return self.name == "embedder"

    @property
    def sent(self) -> dict[str, Any]:
        """Return the parameters that a run records, with the harness's own switches and without any key."""
        default = {} if self.default_temperature is None else {"temperature": self.default_temperature}
        return {**default, **self.params}

    @property
    def request_params(self) -> dict[str, Any]:
        """Return the parameters that go into a request. A null leaves a parameter out."""
        params = {"stream_options": {"include_usage": True}, **self.sent}
        unsent = [
            "transport",
            "user_first",
            *self.rates,
            *([] if params.get("stream") else ["stream", "stream_options"]),
        ]
        return {name: value for name, value in params.items() if name not in unsent and value is not None}

    @property
    def rates(self) -> dict[str, float]:
        """Return the prices that the user gave. Any other kind of price leaves all the pricing to litellm."""
        given = {name: value for name, value in self.params.items() if "_cost" in name and value is not None}
        return given if RATES[0] in given and given.keys() <= set(RATES) else {}

    @property
    def key(self) -> str | None:
        return resolved(KEY_PREFIX + self.key_var) if self.key_var else None

    @property
    def named_variables(self) -> list[str]:
        """List the environment variables that the parameters name."""
        return re.findall(rf'"{re.escape(KEY_PREFIX)}(\w+)"', json.dumps(self.params))


def resolved(value: Any) -> Any:
    """Put the value of each named environment variable in place of its name."""
    if isinstance(value, Mapping):
        return {key: resolved(item) for key, item in value.items()}
    if isinstance(value, list):
        return [resolved(item) for item in value]
    if isinstance(value, str) and value.startswith(KEY_PREFIX):
        variable = value.removeprefix(KEY_PREFIX)
        if not (key := secret(variable)):
            raise InputError(f"The environment variable {variable} is not set. Export it, and run again.")
        return key
    return value


def params_of(settings: Settings, role: str) -> dict[str, Any]:
    text = getattr(settings, f"{role}_params") or "{}"
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(f"""--{role}-params is not a JSON object. Write it like {quote('{"max_tokens": 1000}')}.""")
    if reserved := [key for key in ("model", "messages", "tools", "input") if value.get(key)]:
        raise InputError(f"--{role}-params has {reserved[0]}, which the harness sets itself. Leave it out.")
    for name, given in value.items():
        if given is not None and (wanted := _wanted(name, given)):
            raise InputError(f"--{role}-params has a value for {name} that cannot be used. Give {wanted}.")
    return value


def _wanted(name: str, given: Any) -> str | None:
    """Say what a parameter that the harness reads should be, unless it is that."""
    if name in ("stream", "user_first") and not isinstance(given, bool):
        return "true or false"
    if name == "transport" and given not in TRANSPORTS:
        return " or ".join(map(json.dumps, TRANSPORTS))
    if name in ("extra_body", "extra_headers") and not isinstance(given, dict):
        return "a JSON object"
    if name in RATES and not (type(given) in (int, float) and 0 <= given < float("inf")):
        return "a number of dollars, such as 1e-6"
    return None
