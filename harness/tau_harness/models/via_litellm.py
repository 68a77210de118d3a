"""Send requests through litellm, which speaks to the hosted providers."""

import logging
import os
import re
import sys
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

import anyio

from tau_domains.errors import InputError
from tau_harness.config.model import ModelConfig
from tau_harness.models import prices
from tau_harness.models.reply import unwrapped
from tau_harness.models.stream import completion_in
from tau_harness.models.text import parsed
from tau_harness.models.transport import Json, RequestError, Response, error_from, objects_in, retry_after

_OTHER_VARIABLES = {"BEDROCK": ("AWS_",), "SAGEMAKER": ("AWS_",), "GEMINI": ("GOOGLE_",), "VERTEX": ("GOOGLE_",)}
_CACHE_POINTS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
_EXCEPTION_NAME = re.compile(r"(?:litellm\.)?\b\w{1,60}(?:Error|Exception)(?::| -) ")
_WHILE_IMPORTING = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # else it fetches these two lists from GitHub
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "AIOHTTP_CONNECTOR_LIMIT": "20000",  # --concurrency is the limit, but 0 here would mean 100
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "20000",
    # Its logging queue holds every finished call, and at the usual width falls ever further behind in a large run.
    "LOGGING_WORKER_CONCURRENCY": "20000",
}


class LitellmTransport:
    library = "litellm"

    def __init__(self, config: ModelConfig, timeout: float) -> None:
        self._litellm, self._model = import_litellm(), config.model
        try:
            self._provider: str = self._litellm.get_llm_provider(config.model)[1]
        except Exception:
            raise InputError(
                f"litellm knows no provider for the {config.name} model {config.model!r}. Write PROVIDER/MODEL, such "
                "as openai/gpt-4o, or openai/NAME with a base URL for any OpenAI-compatible server."
            ) from None
        # The client above does the retries, and litellm's deadline is only a backstop.
        self._options: Json = {"model": config.model, "num_retries": 0, "max_retries": 0, "timeout": timeout + 5}
        if config.base_url:  # a key meant for a provider is sent to another address only if the user names it
            self._options |= {"api_base": config.base_url, "api_key": "none"}
        if config.key_var:
            self._options["api_key"] = config.key
        serves_claude = self._provider in ("bedrock", "vertex_ai", "openrouter") and "claude" in config.model
        if self._provider == "anthropic" or serves_claude:
            self._options["cache_control_injection_points"] = _CACHE_POINTS

    async def send(self, request: Json) -> Response:
        # litellm adds fields to a reply, renames finish reasons and fails on odd shapes. So where the provider
        # answers in OpenAI's format, its own body is read, which litellm shows to a logger.
        shown: list[Any] = []
        options = {**self._options, **request, "logger_fn": lambda call: shown.append(call.get("original_response"))}
        try:
            response = await self._litellm.acompletion(**options)
            if request.get("stream"):
                body = await self._streamed(response)
                return Response(body, self._price(body))
        except RequestError:
            raise
        except Exception as error:
            # To an error that came with status 200 and has no status of its own, litellm gives 422.
            if original := _chat_body(shown, or_error=getattr(error, "status_code", None) == 422):
                return Response(original, self._price(original))
            raise self._translated(error) from None
        body = _chat_body(shown) or response.model_dump(exclude_none=True, warnings=False)
        return Response(body, response._hidden_params.get("response_cost") or None)

    async def embed(self, request: Json) -> Response:
        try:
            response = await self._litellm.aembedding(**{**self._options, **request})
        except Exception as error:
            raise self._translated(error) from None
        return Response(response.model_dump(warnings=False), response._hidden_params.get("response_cost") or None)

    def variables(self) -> list[str]:
        family = self._provider.upper().partition("_")[0]
        return [name for name in os.environ if name.startswith((family, *_OTHER_VARIABLES.get(family, ())))]

    async def close(self) -> None:
        """litellm's connections are shared by the whole process, so they stay open."""

    async def _streamed(self, stream: Any) -> Json:
        from litellm.llms.openai.chat.gpt_transformation import OpenAIChatCompletionStreamingHandler
        from openai import AsyncStream

        source = stream.completion_stream
        try:
            if isinstance(source, AsyncStream):
                return completion_in((await source.response.aread()).decode(errors="replace"))
            if isinstance(source, OpenAIChatCompletionStreamingHandler):
                return completion_in("\n".join([line async for line in source.streaming_response]))
            chunks = [chunk async for chunk in stream]
        finally:
            with anyio.move_on_after(1, shield=True), suppress(Exception):
                await stream.aclose()
        # litellm ends every stream with "stop", also one that was cut off.
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            raise RequestError("the stream broke off before its end")
        body: Json = self._litellm.stream_chunk_builder(chunks).model_dump(exclude_none=True, warnings=False)
        for choice in (choice for chunk in chunks for choice in chunk.choices):
            if details := getattr(choice, "provider_specific_fields", None):  # such as the provider's finish reason
                body["choices"][0].setdefault("provider_specific_fields", {}).update(details)
        return body

    def _price(self, body: Json) -> float | None:
        body = unwrapped(body)
        if not prices.tokens_in(body):
            return None
        try:
            response = self._litellm.ModelResponse(model=self._model, usage=self._litellm.Usage(**body["usage"]))
            return float(self._litellm.completion_cost(response, self._model)) or None
        except Exception:  # what it raises for a model that it cannot price
            return None

    def _translated(self, error: Exception) -> RequestError:
        headers = getattr(error, "litellm_response_headers", None)
        headers = headers or getattr(getattr(error, "response", None), "headers", None) or {}
        text = _EXCEPTION_NAME.sub("", str(error)).strip().partition("\nTrace")[0] or type(error).__name__
        status = getattr(error, "status_code", None)
        # The provider's body is an attribute of this error or of one that led to it, or is quoted in the text.
        body = _body_of(error) or parsed(text[text.find("{") : text.rfind("}") + 1])
        failure = error_from(body or text, status if isinstance(status, int) else None)
        failure.retry_after = retry_after(headers, f"{error} {body}")
        failure.unreachable = not body and "connect" in text.lower()
        if isinstance(error, self._litellm.ContextWindowExceededError):
            failure.code = f"{failure.code or ''} context_length_exceeded"
        elif isinstance(error, self._litellm.ContentPolicyViolationError):
            failure.code = f"{failure.code or ''} content_filter"
        return failure


def _body_of(error: BaseException | None, depth: int = 5) -> Any:
    if error is None or not depth:
        return None
    return _body_of(error.__context__, depth - 1) or getattr(error, "body", None)


def _chat_body(shown: list[Any], or_error: bool = False) -> Json | None:
    """Find the provider's own body among what litellm logged, if it is in OpenAI's chat format."""
    for text in reversed(shown):
        for body in objects_in(parsed(text) if isinstance(text, str) else None):
            choices = objects_in(unwrapped(body).get("choices"))
            if any("message" in choice or "delta" in choice for choice in choices) or (or_error and "error" in body):
                return body
    return None


@cache
def import_litellm() -> Any:
    """Import litellm with settings that suit a large run, and leave the environment as it was."""
    imported_before = "litellm" in sys.modules
    added = {name: value for name, value in _WHILE_IMPORTING.items() if name not in os.environ}
    os.environ.update(added)
    try:
        import litellm

        with suppress(ImportError):
            from litellm.anthropic_beta_headers_manager import _load_beta_headers_config

            _load_beta_headers_config()  # it would otherwise be loaded at the first call, without the variable
    finally:
        for name in added:
            os.environ.pop(name, None)
    # litellm has no setting for one call that keeps it from printing.
    litellm.suppress_debug_info = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|Items? .* `ReadOnly` qualifier")
    if not imported_before:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
