"""Reads presets.toml."""

import json
import tomllib
from functools import cache, reduce
from importlib.resources import files
from typing import Any, Literal

from tau_domains.errors import InputError
from tau_harness.agents.external.launch import Launch, Recipe
from tau_harness.config.secrets import secret
from tau_harness.config.settings import Settings


def names() -> list[str]:
    return list(_presets())


def launch(name: str, way: Literal["cli", "acp"], settings: Settings) -> Launch:
    preset, model, url, variable = (
        _presets()[name],
        settings.agent_model,
        settings.agent_base_url,
        settings.agent_key_var,
    )
    # A key meant for a provider is sent to another address only if the operator names it.
    key = secret(variable) if variable else "none" if url else None
    if variable and not key:
        raise InputError(f"The environment variable {variable} is not set. Export it, and run again.")
    given = {option: value for option, value in {"model": model, "key": key, "base_url": url}.items() if value}
    layers = [preset.get(layer, {}) for layer in ("always", way, *given)]
    merged = reduce(_merged, [*layers, {"command": list(settings.agent_arg)}])
    if not model and ("{model}" in json.dumps(layers) or "{provider}" in json.dumps(layers)):
        raise InputError(f"With an address or a key of your own, {name} needs a model. Give --agent-model.")
    return Launch(Recipe.model_validate(merged), {**given, "provider": (model or "").partition("/")[0]})


@cache
def _presets() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return {**under, **{key: _merged(under.get(key), value) for key, value in over.items()}}
    return under + over if isinstance(under, list) else over
