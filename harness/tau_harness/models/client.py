"""Call a model, with retries, a shared pause after a rate limit, a count of usage and the check before a run."""

import random
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import anyio

from tau_domains.errors import InputError
from tau_harness.config.model import ModelConfig, resolved
from tau_harness.config.secrets import redacted
from tau_harness.errors import EpisodeError, Unscored
from tau_harness.errors.blame import Evidence, Fault, whose_fault
from tau_harness.models import advice, prices
from tau_harness.models.reply import CALLS_AS_TEXT, Reply, as_it_came, read_reply, reasoning_of, unwrapped
from tau_harness.models.routing import transport_for
from tau_harness.models.text import parsed, spoken
from tau_harness.models.transport import Json, RequestError, Response, error_from
from tau_harness.models.transport import Message as Message
from tau_harness.models.truncation import TruncationWatch
from tau_harness.results.types import Usage
from tau_server.console import notice
from tau_server.limits import encodable

T = TypeVar("T")

FIRST_DELAY, LONGEST_DELAY, LONGEST_RETRY_AFTER = 0.25, 20.0, 300.0
FEW_ATTEMPTS = 3  # for a check that is unlikely to go better
CHECK = "Say OK."
CHECK_SYSTEM = {"role": "system", "content": "Answer briefly."}
CHECK_WITH_TOOLS = (
    f"This is a test of your tools. Call any one of them now, with made-up arguments. Afterwards: {CHECK}"
)


class ModelFault(EpisodeError):
    """The model caused this, and not its provider: it filled its context, or wrote a call that cannot be parsed."""


class Overflow(ModelFault):
    """The conversation no longer fits into the model's context."""


class ProviderError(Unscored):
    """A request failed for good, through no fault of the model."""

    def __init__(self, model: str, status: int | None, cause: str, fault: Fault) -> None:
        step = f". {advice.EMPTY_ACCOUNT}" if fault.kind == "account limit" else ""
        super().__init__(
            f"The provider of {model} failed: {cause.rstrip('.') if step else cause}{step}", fault.evidence
        )
        self.status, self.cause, self.fault = status, cause, fault


class Model:
    """One role's model. The models of a run share `pauses`, so that a rate limit holds up every caller."""

    def __init__(
        self, config: ModelConfig, attempts: int, timeout: float, pauses: dict[Any, float] | None = None
    ) -> None:
        self._attempts, self._timeout = attempts, timeout
        self._paused_until = {} if pauses is None else pauses
        self._endpoint = config.model, config.base_url
        self._transport = transport_for(config, timeout)
        self._truncation, self._told_of_truncation = TruncationWatch(), False
        self._configure(config)

    async def complete(
        self,
        messages: Sequence[Message],
        usage: dict[str, Usage],
        tools: list[Json] | None = None,
        doubts: dict[str, str] | None = None,
    ) -> Message:
        """Return the model's next message. Add its cost to `usage`, and each reason to doubt a score to `doubts`."""
        reply = await self._ask(messages, tools, usage, self._attempts)
        if doubts is not None:
            doubts.update(advice.doubt(kind, self.role.name) for kind in reply.doubts)
        return reply.message

    async def embed(
        self, texts: list[str], usage: dict[str, Usage], timeout: float | None = None, *, checking: bool = False
    ) -> list[Any]:
        """Return the texts' vectors, and add their cost to `usage`. `timeout` replaces the usual one for each try."""
        from tau_domains.documents.dense import vectors_in  # numpy is slow to import

        async def attempt() -> list[Any]:
            response = await self._send(self._transport.embed, {"input": texts}, timeout or self._timeout)
            if not (vectors := vectors_in(response.body)):
                raise error_from(response.body) if response.body.get("error") else RequestError("it sent no vectors")
            self._count(response, prices.tokens_in(response.body), usage)
            return vectors

        return await self._retried(attempt, self._attempts, checking)

    async def check(self, tools: list[Json] | None = None, opening: Sequence[Message] | None = None) -> Usage:
        """Send a request of the shape that the run will send, and raise `InputError` on evidence of a bad set-up.

        A model that calls a tool is also sent a result. One that answers without a call has shown no fault.
        """
        usage = {self.role.name: Usage()}
        messages = [*(opening or [CHECK_SYSTEM]), {"role": "user", "content": CHECK_WITH_TOOLS if tools else CHECK}]
        reply = await self._check_opening(messages, tools, usage)
        if reply is None:
            return usage[self.role.name]
        message = reply.message
        if CALLS_AS_TEXT in reply.doubts and not (message.get("tool_calls") and reasoning_of(message)):
            raise self._refusal("wrote a tool call as text, which its server did not parse", advice.TOOL_PARSER)
        if message.get("tool_calls"):
            message = await self._check_result(messages, message, tools, usage) or message
        is_empty = not (message.get("tool_calls") or spoken(message["content"] or ""))
        if is_empty and re.fullmatch(r"\W*OK\W*", reasoning_of(message)):
            raise self._refusal("gave its answer in the field for reasoning", advice.REASONING_PARSER)
        return usage[self.role.name]

    def variables(self) -> list[str]:
        """List the environment variables that its calls may need, on another machine too."""
        role = self.role
        usual = [] if role.base_url else self._transport.variables()
        return [*role.named_variables, *([role.key_var] if role.key_var else usual)]

    def versions(self) -> list[str]:
        """List the distributions whose version a run should record."""
        return [self._transport.library]

    async def close(self) -> None:
        """Close the model's connections. A later call opens new ones."""
        await self._transport.close()

    def _configure(self, config: ModelConfig) -> None:
        self.role, self._rates = config, config.rates
        self._parameters = resolved(config.request_params)  # a missing variable is found now, before the run

    async def _ask(
        self,
        messages: Sequence[Message],
        tools: list[Json] | None,
        usage: dict[str, Usage],
        attempts: int,
        checking: bool = False,
    ) -> Reply:
        return await self._retried(lambda: self._attempt(messages, tools, usage), attempts, checking)

    async def _retried(self, once: Callable[[], Awaitable[T]], attempts: int, checking: bool) -> T:
        attempt = 0
        while True:
            attempt += 1
            while (pause := self._paused_until.get(self._endpoint, 0) - time.monotonic()) > 0:
                await anyio.sleep(pause * random.uniform(1, 1.25))  # spread out, or all would hit the limit again
            try:
                return await once()
            except RequestError as error:
                failure = self._blamed(error)
                hopeless = checking and (error.unreachable or advice.ABOUT_TEMPLATE.search(failure.cause))
                if attempt >= (min(attempts, FEW_ATTEMPTS) if hopeless else attempts) or not failure.fault.retry:
                    raise failure from None
                backoff = min(FIRST_DELAY * 2 ** min(attempt - 1, 30), LONGEST_DELAY) * random.uniform(0.5, 1)
                delay = max(backoff, min(error.retry_after, LONGEST_RETRY_AFTER))
            if checking and attempt == FEW_ATTEMPTS + 1:
                notice(f"{self.role.model} keeps failing ({failure.cause}). Trying up to {attempts} times.")
            if failure.fault.kind == "rate limit":
                until = max(self._paused_until.get(self._endpoint, 0), time.monotonic() + delay)
                self._paused_until[self._endpoint] = until
            await anyio.sleep(delay)

    async def _attempt(self, messages: Sequence[Message], tools: list[Json] | None, usage: dict[str, Usage]) -> Reply:
        sent = _without_greeting(messages) if self.role.params.get("user_first") else messages
        request = {"messages": [as_it_came(message) for message in sent], **({"tools": tools} if tools else {})}
        response = await self._send(self._transport.send, request, self._timeout)
        body = unwrapped(response.body)
        tokens = prices.tokens_in(body)
        if tokens or body.get("choices"):  # a reply that broke off is paid for too
            self._count(response, tokens, usage)
        offered = {tool["function"]["name"] for tool in tools or []}
        reply = read_reply(body, offered, alternatives=self._parameters.get("n", 1) != 1)
        if tokens and self._truncation.was_cut(sent, tools, tokens.input, str(body.get("provider"))):
            reply.doubts.append(advice.PROMPT_CUT)
            if not self._told_of_truncation:  # at once, since the whole run may be wasted
                self._told_of_truncation = True
                notice(advice.doubt(advice.PROMPT_CUT, self.role.name)[1])
        return reply

    async def _send(self, send: Callable[[Json], Awaitable[Response]], request: Json, timeout: float) -> Response:
        try:
            with anyio.fail_after(timeout):
                return await send(request | self._parameters)
        except TimeoutError:
            raise RequestError(f"no answer within {timeout:g} s", code="DeadlineExceeded") from None

    def _count(self, response: Response, tokens: prices.Tokens | None, usage: dict[str, Usage]) -> None:
        dollars = prices.dollars(self._rates, tokens) if self._rates else response.dollars
        prompt, output = tokens[:2] if tokens else (0, 0)
        spent = Usage(calls=1, input_tokens=prompt, output_tokens=output, dollars=dollars)
        if (total := usage.setdefault(self.role.name, spent)) is not spent:
            total.add(spent)

    def _blamed(self, error: RequestError) -> ProviderError:
        """Return the error for the provider's fault, or raise `ModelFault` for the model's own."""
        fault = whose_fault(Evidence(error.status, error.finish_reason, error.code, f"{error.text} {error.details}"))
        cause = encodable(" ".join(redacted(error.text).split())[:300])
        if fault.kind == "overflow":
            raise Overflow(f"Its context overflowed: {cause}", fault.evidence)
        if fault.kind == "garbled call":
            raise ModelFault(f"Its provider could not parse its tool call: {cause}", fault.evidence)
        if fault.kind == "output limit":
            raise ModelFault(f"Its reply was cut off at the limit on its length: {cause}", fault.evidence)
        return ProviderError(self.role.model, error.status, cause, fault)

    async def _check_opening(
        self, messages: list[Message], tools: list[Json] | None, usage: dict[str, Usage]
    ) -> Reply | None:
        """Return the first reply, or None if the model or a filter spoiled it, which an episode may not repeat."""
        try:
            return await self._ask(messages, tools, usage, self._attempts, checking=True)
        except Overflow as fault:
            step = "Give it a longer context, or a smaller max_tokens."
            raise self._refusal(f"cannot hold even its first prompt. {fault}", step) from None
        except ModelFault:
            return None
        except ProviderError as error:
            if error.fault.kind == "filter":
                return None
            if self._adapt(error):
                return await self._check_opening(messages, tools, usage)
            step = advice.after_failed_check(self.role, error.fault, error.cause, bool(tools))
            if await self._needs_user_first(error, messages, tools):
                step = advice.user_first(self.role.name)
            raise self._refusal(f"failed: {error.cause}", step) from None

    def _adapt(self, error: ProviderError) -> bool:
        """Change what the error names, if the user did not choose it. The run records the change in `role.sent`."""
        role, cause = self.role, error.cause.lower()
        if "temperature" in cause and "temperature" in role.sent and "temperature" not in role.params:
            notice(f"{role.model} refuses temperature {role.default_temperature:g}, so none is sent.")
            self._configure(replace(role, default_temperature=None))
        elif "stream_options" in cause and role.params.get("stream") and "stream_options" not in role.params:
            notice(f"{role.model} refuses stream_options, so its tokens may go uncounted.")
            self._configure(replace(role, params={**role.params, "stream_options": None}))
        elif "stream" not in role.params and _only_streams(error):
            notice(f"{role.model} seems to answer only as a stream, so streaming is switched on.")
            self._configure(replace(role, params={**role.params, "stream": True}))
        else:
            return False
        return True

    async def _needs_user_first(self, error: ProviderError, messages: list[Message], tools: list[Json] | None) -> bool:
        """Try once without the greeting, since each server words this error in its own way."""
        shorter = _without_greeting(messages)
        about_request = error.status and error.fault.kind in ("rejected request", "outage")
        if len(shorter) == len(messages) or self.role.params.get("user_first") or not about_request:
            return False
        try:
            await self._ask(shorter, tools, {}, attempts=1)
        except (ModelFault, ProviderError):
            return False
        return True

    async def _check_result(
        self, opening: list[Message], call: Message, tools: list[Json] | None, usage: dict[str, Usage]
    ) -> Message | None:
        """Send the model's own call back with a result, which finds a template or a provider that refuses either."""
        functions = [each["function"] for each in call["tool_calls"]]
        offered = {tool["function"]["name"] for tool in tools or []}
        if not all(each["name"] in offered and isinstance(parsed(each["arguments"]), dict) for each in functions):
            return None  # a provider may rightly refuse that, and an episode would repair it first
        results = [
            {
                "role": "tool",
                "tool_call_id": each["id"],
                "name": each["function"]["name"],
                "content": "The test passed.",
            }
            for each in call["tool_calls"]
        ]
        attempts = min(self._attempts, FEW_ATTEMPTS)
        try:
            return (await self._ask([*opening, call, *results], tools, usage, attempts, checking=True)).message
        except ModelFault:
            return None
        except ProviderError as error:
            if error.fault.kind == "rejected request" or advice.ABOUT_TEMPLATE.search(error.cause):
                step = "Check the server's chat template, or use --agent-strategy react."
                raise self._refusal(f"failed when it was sent its call's result: {error.cause}", step) from None
            return None

    def _refusal(self, problem: str, step: str) -> InputError:
        return InputError(f"The {self.role.name} model {self.role.model} {problem.rstrip('.')}. {step}")


def _only_streams(error: ProviderError) -> bool:
    """Say whether the endpoint asks for a stream, or sent one that litellm could not read."""
    asks = re.search(r"\bstream(?:ing)?\b", error.cause, re.IGNORECASE) and not error.fault.retry
    return bool(asks) or "data: {" in error.cause


def _without_greeting(messages: Sequence[Message]) -> list[Message]:
    """Leave out what the assistant says before the user's first message."""
    first = next((index for index, message in enumerate(messages) if message["role"] == "user"), 0)
    return [message for index, message in enumerate(messages) if index >= first or message["role"] != "assistant"]
