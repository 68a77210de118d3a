"""Choose a model's transport: the direct one where it does all that litellm would do, and litellm otherwise."""

import os
import urllib.request
from functools import cache
from importlib.resources import files
from urllib.parse import urlsplit

from tau_domains.errors import InputError
from tau_harness.config.model import ModelConfig
from tau_harness.models import prices
from tau_harness.models.transport import Transport

DIRECT_PROVIDERS = ("openai", "hosted_vllm")


def transport_for(config: ModelConfig, timeout: float) -> Transport:
    """Each transport is imported only when it is used. litellm takes seconds."""
    chosen, reason = config.params.get("transport"), why_litellm(config)
    if chosen == "direct" and reason:
        raise InputError(f"The {config.name} model needs litellm for {reason}. Leave transport out of its parameters.")
    if chosen == "litellm" or reason:
        from tau_harness.models.via_litellm import LitellmTransport

        return LitellmTransport(config, timeout)
    from tau_harness.models.direct import DirectTransport

    return DirectTransport(config)


def why_litellm(config: ModelConfig) -> str | None:
    """Name what only litellm can do for this model, if anything."""
    provider, _, name = config.model.partition("/")
    host = urlsplit(config.base_url or "").hostname
    if provider not in DIRECT_PROVIDERS or not name or not host or f".{host}".endswith(".api.openai.com"):
        return "a hosted provider"
    entry = prices.listed(provider, name)
    if name.startswith("responses/") or entry.get("mode") not in (None, "embedding" if config.embeds else "chat"):
        return "an API other than Chat Completions"
    # For OpenAI's reasoning models, litellm renames the first of these and picks the API by the second.
    translated = {"max_tokens", "reasoning_effort"} if entry.get("supports_reasoning") else set()
    for parameter in config.request_params:
        if parameter in translated or parameter in litellm_parameters() or "_cost" in parameter:
            return f"the parameter {parameter}"
    proxies = urllib.request.getproxies()
    proxy = proxies.get(urlsplit(config.base_url or "").scheme) or proxies.get("all", "")
    if proxy.startswith("socks") and not urllib.request.proxy_bypass(host):
        return "a SOCKS proxy"
    return next((name for name in ("SSL_SECURITY_LEVEL", "SSL_ECDH_CURVE") if os.environ.get(name)), None)


@cache
def litellm_parameters() -> frozenset[str]:
    """Return the parameters that litellm acts on and does not pass on. A test compares the list with litellm's."""
    return frozenset(files(__package__).joinpath("litellm_parameters.txt").read_text(encoding="utf-8").split())
