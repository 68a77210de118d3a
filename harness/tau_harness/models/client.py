"""Model calls through litellm. Provider trouble is retried here, and can never become a score."""

import json
import logging
import os
import random
import re
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import anyio

from tau_domains.errors import InputError
from tau_harness.config.model import KEY_PREFIX, ModelConfig
from tau_harness.config.secrets import redacted, secret
from tau_harness.errors import Unscored
from tau_harness.results.types import Usage
from tau_server.console import notice
from tau_server.limits import encodable

Message = dict[str, Any]

FIRST_DELAY, LONGEST_DELAY, LONGEST_RETRY_AFTER = 0.25, 20.0, 300.0
_OVERFLOW = re.compile(
    r"context.(?:length|window|size)|maximum (?:context|prompt length|model length)|prompt is too long"
    r"|exceeds the maximum number of tokens|model token limit|reduce the length of the messages",
    re.I,
)
_GARBLED_CALL = re.compile(r"tool_use_failed|(?:failed to|error) pars\w+ tool.call|malformed.function.call", re.I)
_ACCOUNT_EMPTY = re.compile(r"insufficient_quota|credit balance", re.I)
_NO_KEY = re.compile(r"api.?key|credentials", re.I)
_OTHER_VARIABLES = {"BEDROCK": ("AWS_",), "SAGEMAKER": ("AWS_",), "GEMINI": ("GOOGLE_",), "VERTEX": ("GOOGLE_",)}
_CACHE_POINTS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]


class ModelFault(Exception):
    """The model's own doing, not its provider's: it filled its context, or wrote a call that cannot be parsed."""


class Overflow(ModelFault):
    pass


class ProviderError(Unscored):
    def __init__(self, model: str, status: int | None, cause: str) -> None:
        super().__init__(f"The provider of {model} failed: {cause}")
        self.status, self.cause = status, cause


class Model:
    def __init__(
        self, config: ModelConfig, attempts: int, timeout: float, pauses: dict[Any, float] | None = None
    ) -> None:
        role = config
        self.role, self._attempts, self._timeout = role, attempts, timeout
        self._paused_until = {} if pauses is None else pauses
        self._litellm = _litellm()
        self._endpoint = role.model, role.base_url
        self._options = self._fixed_options()

    async def complete(
        self,
        messages: Sequence[Message],
        usage: dict[str, Usage],
        tools: list[Message] | None = None,
        doubts: dict[str, str] | None = None,
    ) -> Message:
        """The assistant's message as the provider gave it. What it cost is added to `usage`."""
        response = await self._request(messages, tools)
        usage.setdefault(self.role.name, Usage()).add(self._usage(response))
        message: Message = response.choices[0].message.model_dump(exclude_none=True, warnings=False)
        if isinstance(message.get("content"), str):  # what cannot be encoded could never be sent back
            message["content"] = encodable(message["content"])
        # litellm files the fields that it does not know under one key, but an OpenAI-style server wants them back.
        extra = {key: value for key, value in message.pop("provider_specific_fields", {}).items() if value is not None}
        if extra:
            message.update({**extra, **message} if self._openai_style else {"provider_specific_fields": extra})
        return {"content": None, **message}

    async def check(self, tools: list[Message] | None = None, opening: Sequence[Message] | None = None) -> Usage:
        """One small call, which finds a bad name, key or parameter before the run has cost anything."""
        role = self.role
        try:
            return self._usage(await self._request([{"role": "user", "content": "Say OK."}], tools, checking=True))
        except ModelFault as fault:
            raise InputError(f"The {role.name} model {role.model} cannot answer even a greeting. {fault}") from None
        except ProviderError as error:
            if "temperature" in error.cause and "temperature" in role.sent and "temperature" not in role.params:
                notice(f"{role.model} refuses temperature {role.default_temperature:g}, so none is sent.")
                self.role = replace(role, default_temperature=None)
                return await self.check(tools, opening)
            advice = _advice(role, error, bool(tools))
            raise InputError(
                f"The {role.name} model {role.model} failed: {error.cause.rstrip('.')}. {advice}"
            ) from None

    def variables(self) -> list[str]:
        """The names of the environment variables that its calls may need, on another machine too."""
        named = re.findall(rf'"{re.escape(KEY_PREFIX)}(\w+)"', json.dumps(self.role.params))
        family = self._provider.upper().partition("_")[0]
        usual = [name for name in os.environ if name.startswith((family, *_OTHER_VARIABLES.get(family, ())))]
        return [*named, *([self.role.key_var] if self.role.key_var else [] if self.role.base_url else usual)]

    def versions(self) -> list[str]:
        """List the distributions whose version a run should record."""
        return ["litellm"]

    async def close(self) -> None:
        """Close the connections that this model holds. litellm keeps its own."""

    async def _request(self, messages: Sequence[Message], tools: list[Message] | None, checking: bool = False) -> Any:
        options = {**self._options, **_resolved(self.role.sent), **({"tools": tools} if tools else {})}
        attempt = 0
        while True:
            attempt += 1
            while (pause := self._paused_until.get(self._endpoint, 0) - time.monotonic()) > 0:
                await anyio.sleep(pause * random.uniform(1, 1.25))  # spread out, or all would hit the limit again
            try:
                with anyio.fail_after(self._timeout):
                    response = await self._litellm.acompletion(messages=list(messages), **options)
                _raise_if_broken_off(response)
                return response
            except Exception as error:
                failure = self._sorted(error)
                unreachable = checking and attempt >= 3 and "connect" in failure.cause.lower()
                if attempt >= self._attempts or unreachable or not _is_retryable(failure):
                    raise failure from None
                backoff = min(FIRST_DELAY * 2 ** (attempt - 1), LONGEST_DELAY) * random.uniform(0.5, 1)
                delay = max(backoff, min(_retry_after(error), LONGEST_RETRY_AFTER))
            if checking and attempt == 4:
                notice(f"{self.role.model} keeps failing ({failure.cause}). Trying up to {self._attempts} times.")
            if failure.status == 429:
                until = max(self._paused_until.get(self._endpoint, 0), time.monotonic() + delay)
                self._paused_until[self._endpoint] = until
            await anyio.sleep(delay)

    def _sorted(self, error: Exception) -> ProviderError:
        """Raises `ModelFault` for what the model brought on itself."""
        if isinstance(error, TimeoutError):
            return ProviderError(self.role.model, 408, f"no answer within {self._timeout:g} s")
        status = getattr(error, "status_code", None)
        cause = (
            re.sub(r"(?:litellm\.)?\b\w+(?:Error|Exception)(?::| -) ", "", str(error)).strip().partition("\nTrace")[0]
        )
        cause = " ".join(redacted(cause).split())[:300] or type(error).__name__
        rejected = status in (400, 413, 422)
        if isinstance(error, self._litellm.ContextWindowExceededError) or (rejected and _OVERFLOW.search(str(error))):
            raise Overflow(f"Its context overflowed: {cause}")
        if status != 429 and _GARBLED_CALL.search(str(error)):
            raise ModelFault(f"Its provider could not parse its tool call: {cause}")
        return ProviderError(self.role.model, status, cause)

    def _fixed_options(self) -> dict[str, Any]:
        role = self.role
        try:
            provider = self._litellm.get_llm_provider(role.model)[1]
        except Exception:
            raise InputError(
                f"litellm knows no provider for the {role.name} model {role.model!r}. Write PROVIDER/MODEL, such as "
                "openai/gpt-4o, or openai/NAME with a base URL for any OpenAI-compatible server."
            ) from None
        self._provider: str = provider
        self._openai_style = provider in ("openai", "azure", *self._litellm.openai_compatible_providers)
        # Retries are ours alone, and litellm's own deadline is only a backstop.
        options = {"model": role.model, "num_retries": 0, "max_retries": 0, "timeout": self._timeout + 5}
        if role.base_url:  # a key meant for a provider is sent to another address only if the operator names it
            options |= {"api_base": role.base_url, "api_key": "none"}
        if role.key_var:
            options["api_key"] = _resolved(KEY_PREFIX + role.key_var)
        _resolved(role.params)  # a missing variable is a fault of the set-up, to be found now
        if provider == "anthropic" or (provider in ("bedrock", "vertex_ai", "openrouter") and "claude" in role.model):
            options["cache_control_injection_points"] = _CACHE_POINTS
        return options

    def _usage(self, response: Any) -> Usage:
        tokens, cost = getattr(response, "usage", None), response._hidden_params.get("response_cost")
        return Usage(
            calls=1,
            input_tokens=getattr(tokens, "prompt_tokens", 0) or 0,
            output_tokens=getattr(tokens, "completion_tokens", 0) or 0,
            dollars=cost or (0.0 if self.role.params.get("input_cost_per_token") == 0 else None),
        )


@cache
def _litellm() -> Any:
    """It takes seconds to import, so a run without a model never does."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # else it fetches a price list
    for limit in ("AIOHTTP_CONNECTOR_LIMIT", "AIOHTTP_CONNECTOR_LIMIT_PER_HOST"):
        os.environ.setdefault(limit, "20000")  # --concurrency is the limit, but 0 here would mean 100
    # Its logging queue holds every finished call, and at the usual width falls ever further behind in a large run.
    os.environ.setdefault("LOGGING_WORKER_CONCURRENCY", "20000")
    import litellm

    litellm.suppress_debug_info = True  # else it prints to standard output
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|Items? .* `ReadOnly` qualifier")
    return litellm


def _resolved(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _resolved(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item) for item in value]
    if isinstance(value, str) and value.startswith(KEY_PREFIX):
        variable = value.removeprefix(KEY_PREFIX)
        if not (key := secret(variable)):
            raise InputError(f"The environment variable {variable} is not set. Export it, and run again.")
        return key
    return value


def _raise_if_broken_off(response: Any) -> None:
    """Some providers report their own failure in a response with status 200, where it would pass for an empty reply."""
    if not response.choices:
        raise ConnectionError("the response holds no choices")
    extra = getattr(response.choices[0], "provider_specific_fields", None) or {}
    reason = extra.get("native_finish_reason")
    if extra.get("error") or reason in ("error", "network_error", "insufficient_system_resource"):
        raise ConnectionError(f"the reply broke off: {extra.get('error') or reason}")


def _is_retryable(error: ProviderError) -> bool:
    if _ACCOUNT_EMPTY.search(error.cause) or (error.status != 429 and _NO_KEY.search(error.cause)):
        return False
    return error.status is None or error.status in (408, 409, 429) or error.status >= 500 or error.status < 400


def _retry_after(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    value = next((value for name, value in headers.items() if name.lower() == "retry-after"), "0")
    try:
        return (
            float(value) if re.fullmatch(r"[\d.]+", value) else parsedate_to_datetime(value).timestamp() - time.time()
        )
    except ValueError:
        return 0


def _advice(role: ModelConfig, error: ProviderError, with_tools: bool) -> str:
    cause = error.cause.lower()
    if error.status in (401, 403) or _NO_KEY.search(cause):
        usual = "" if role.base_url else "Set the provider's key variable, or name your own with "
        return f"{usual or 'Name the variable that holds its key with '}--{role.name}-key-var."
    if _is_retryable(error):
        return (
            f"Check {f'that a server answers at {role.base_url}' if role.base_url else 'the provider'}, and run again."
        )
    if with_tools and re.search(r"tool|function", cause):
        return "For a model without tool calling, use --agent-strategy react."
    if refused := [name for name in role.params if name in cause]:
        return f"Leave {refused[0]} out, or give a value that it takes."
    return f"Check the model's name, --{role.name}-base-url and --{role.name}-params."
