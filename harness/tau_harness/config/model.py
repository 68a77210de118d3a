"""How the model of one role is called: the agent's, the user's, the judge's or the writer's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tau_domains.errors import InputError
from tau_harness.config.settings import Settings

KEY_PREFIX = "os.environ/"  # litellm's way of naming a variable in place of its value


@dataclass(frozen=True)
class ModelConfig:
    """A model with its address and parameters. It names a key's variable and never holds the key."""

    name: str
    model: str
    base_url: str | None = None
    key_var: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    default_temperature: float | None = None
    """The suite's, which is sent unless the operator gave one or the provider refuses it."""

    @classmethod
    def of(cls, settings: Settings, name: str, default_temperature: float | None) -> "ModelConfig":
        params = params_of(settings, name)
        if (temperature := getattr(settings, f"{name}_temperature")) is not None:
            params["temperature"] = temperature
        url, key_var = getattr(settings, f"{name}_base_url"), getattr(settings, f"{name}_key_var")
        return cls(name, getattr(settings, name), url, key_var, params, default_temperature)

    @property
    def sent(self) -> dict[str, Any]:
        default = {} if self.default_temperature is None else {"temperature": self.default_temperature}
        return {**default, **self.params}


def params_of(settings: Settings, role: str) -> dict[str, Any]:
    text = getattr(settings, f"{role}_params") or "{}"
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(f"""--{role}-params is not a JSON object. Write it like '{{"max_tokens": 1000}}'.""")
    if ours := [key for key in ("model", "messages", "tools", "stream") if value.get(key)]:
        raise InputError(f"--{role}-params has {ours[0]}, which the harness sets itself. Leave it out.")
    return value
