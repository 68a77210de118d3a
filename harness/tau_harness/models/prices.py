"""Price a call, by the rates that the user gave or by the list that ships with litellm, which is not imported."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tau_harness.models.text import parsed
from tau_harness.models.transport import Json, objects_in

_ABOVE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Tokens(NamedTuple):
    input: int
    """The cached ones included."""
    output: int
    cached: int


def tokens_in(body: Json) -> Tokens | None:
    """Read the token counts of a chat completion, if it has any."""
    usage = body.get("usage")
    if not isinstance(usage, dict):
        return None
    prompt, output = _count(usage, "prompt_tokens", "input_tokens"), _count(usage, "completion_tokens", "output_tokens")
    details = next(iter(objects_in(usage.get("prompt_tokens_details"))), {})
    cached = _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens", "cache_read_input_tokens")
    if cached > prompt:  # a gateway that counts as Anthropic does, apart from the cache
        prompt += cached
    return Tokens(prompt, output, cached) if prompt or output else None


def _count(usage: Json, *names: str) -> int:
    for name in names:
        count = usage.get(name)
        count = parsed(count) if isinstance(count, str) else count
        if isinstance(count, int | float) and 0 < count < 1e12:
            return int(count)
    return 0


def dollars(rates: Mapping[str, Any], tokens: Tokens | None, tier: Any = None) -> float | None:
    """Return what the tokens cost, or None if that is unknown. `rates` has litellm's keys."""
    if "input_cost_per_token" not in rates:
        return None
    if tokens is None:
        return None if rates["input_cost_per_token"] or rates.get("output_cost_per_token") else 0.0
    steps = [(int(m[2]), m[1]) for key in rates if (m := _ABOVE.fullmatch(key)) and tokens.input > int(m[2]) * 1000]
    step = max(steps)[1] if steps else ""

    def rate(name: str, default: float) -> float:
        keys = f"{name}{step}_{tier}", name + step, f"{name}_{tier}", name
        return next((float(rates[key]) for key in keys if rates.get(key) is not None), default)

    fresh = rate("input_cost_per_token", 0)
    cached = tokens.cached * rate("cache_read_input_token_cost", fresh)
    return (tokens.input - tokens.cached) * fresh + cached + tokens.output * rate("output_cost_per_token", 0)


@lru_cache(maxsize=64)
def listed(provider: str, name: str) -> Json:
    """Return a model's entry in litellm's list, or an empty one. To parse all 5 MB would slow every start."""
    spec = find_spec("litellm")
    try:
        data = Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()  # type: ignore[union-attr, arg-type]
    except (AttributeError, OSError):
        return {}
    for key in (f"{provider}/{name}", name):
        for match in re.finditer(re.escape(json.dumps(key).encode()) + rb"\s*:\s*(?=\{)", data):
            entry: Json = json.JSONDecoder().raw_decode(data[match.end() :][:50_000].decode(errors="replace"))[0]
            if entry.get("litellm_provider") == provider:
                return entry
    return {}
