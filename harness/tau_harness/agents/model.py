"""Run a bare model as the agent, by each of the paper's methods."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, Protocol

from tau_domains.domain import digest
from tau_domains.generation.chance import Chance
from tau_domains.shared_tools import DONE
from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply, Tools
from tau_harness.agents.example_pool import draw, is_pool
from tau_harness.errors import AgentError, BadReply, Unscored
from tau_harness.models.client import Message, ModelFault, Overflow
from tau_harness.models.recorded_replies import EpisodeModel
from tau_harness.models.reply import ONLY_REASONING, REPLY_CUT
from tau_harness.models.text import json_in, parsed, spoken
from tau_harness.models.tool_calls import tool_specs
from tau_harness.results.types import Usage
from tau_harness.suites.prompts import fill
from tau_server.limits import encodable
from tau_server.mcp_servers import tool_list

TRIES_FOR_A_REPLY = 3


def model_agent(setup: AgentSetup) -> Agent:
    model = setup.model
    assert model
    domain, suite = setup.benchmark.domain, setup.benchmark.suite
    specs = tool_specs(tool_list(domain, messaging=False))
    method = suite.prompts.in_text.get(setup.settings.agent_strategy, "")
    pool: list[str] = json.loads(setup.examples) if is_pool(setup.examples) else []
    fixed_examples = "" if pool else setup.examples
    policy, rest = setup.benchmark.policy(setup.settings), fixed_examples
    if method:
        lines = [specs] if suite.prompts.upstream_in_text else [spec["function"] for spec in specs]
        rest += fill(method, tools="\n".join(map(json.dumps, lines)))

    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        async with context.tools() as tools:
            asked = EpisodeModel(model, context.episode)
            own = suite.system_prompt(context.policy, context.told) + rest
            if pool:
                own += draw(pool, Chance("examples", setup.settings.seed, context.episode.task, context.episode.trial))
            yield (
                InText(asked, context, tools, own) if method else _ToolCalling(asked, context, tools, own, specs)
            ).reply

    async def check() -> Usage:
        return await model.check(None if method else specs, suite.opening_messages(suite.system_prompt(policy) + rest))

    examples = f"\n\n(examples drawn from {len(pool)}, with the digest {digest(pool)[:12]})" if pool else fixed_examples
    return Agent(start, briefed=True, prompts={"agent": suite.prompts.agent + examples + method}, check=check)


async def run_calls(message: Message, context: AgentContext, tools: Tools) -> list[Message]:
    """Run the tool calls of an assistant message, and return what goes into the history: it, then the results."""
    suite = context.suite
    calls = message["tool_calls"][: 1 if suite.first_call_only else None]
    # As upstream, a turn that finishes runs none of its other calls.
    if suite.solo and (last := next((call for call in calls if call["function"].get("name") == DONE), None)):
        calls = [{**last, "function": {**last["function"], "arguments": "{}"}}]
    return await tools.run(message, calls, suite.passed_on(message.get("content") or ""))


def to_customer(words: str, context: AgentContext) -> str:
    """Return a model's words, or raise `BadReply` where it has nobody to say them to."""
    if context.suite.solo:
        raise BadReply(f"It wrote a message where every turn must be a tool call, and the last one {DONE}.")
    return words


class Completes(Protocol):
    """Gives the next message of a history: a model, or a deployed agent that gets its tools as text."""

    async def complete(self, messages: Sequence[Message], tools: list[Message] | None = None) -> Message: ...


class _ModelAgent:
    def __init__(
        self, model: Completes, context: AgentContext, tools: Tools, prompt: str, specs: list[Message] | None = None
    ) -> None:
        self._model, self._context, self._tools, self._specs = model, context, tools, specs
        self._history = context.suite.opening_messages(prompt)
        self._opening = len(self._history) + len(context.suite.customers_message(""))  # with the customer's first words

    async def _next(self) -> Message:
        """Return the model's next message that holds anything. An empty one never enters the history."""
        for _ in range(TRIES_FOR_A_REPLY):
            try:
                message = await self._model.complete(self._history, self._specs)
            except ModelFault as fault:
                if isinstance(fault, Overflow) and len(self._history) == self._opening:
                    advice = "Give it a longer context, or a smaller max_tokens."
                    problem = f"The agent's model cannot hold even its first prompt. {advice} {fault}"
                    raise Unscored(problem, fault.evidence) from None
                raise AgentError(str(fault), fault.evidence) from None
            if message.get("tool_calls") or spoken(message.get("content") or ""):
                return message
        doubts = self._context.episode.doubts
        reasons = [doubts[kind] for kind in (REPLY_CUT, ONLY_REASONING) if kind in doubts]
        problem = " ".join([f"Its reply was empty {TRIES_FOR_A_REPLY} times in a row.", *reasons])
        raise AgentError(problem, f"{TRIES_FOR_A_REPLY} empty replies")


class _ToolCalling(_ModelAgent):
    async def reply(self, words: str) -> str:
        self._history += self._context.suite.customers_message(words)
        while (message := await self._next()).get("tool_calls"):
            self._history += await run_calls(message, self._context, self._tools)
        self._history.append(message)
        return to_customer(str(message["content"]), self._context)


class InText(_ModelAgent):
    """Plays ReAct and Act, for models without tool calling."""

    async def reply(self, words: str) -> str:
        prompts = self._context.suite.prompts
        while True:
            self._history.append({"role": "user", "content": words})
            self._history.append(message := _call_as_action(await self._next()))
            text = spoken(message["content"])
            match _tau1_action(text) if prompts.upstream_in_text else json_in(text.partition("Action:")[2] or text):
                case {"name": "respond", "arguments": {"content": str(content)}} if content.strip():
                    return to_customer(encodable(content), self._context)
                case {"name": str(name), "arguments": dict(arguments)} if name != "respond":
                    result = await self._tools.call(name, arguments)
                case _:
                    result = await self._tools.reject("", prompts.no_action)
            words = fill(prompts.result_in_text, result=result)


def _call_as_action(message: Message) -> Message:
    """Put an action back into the text, if the server's tool parser took it out although no tools were offered."""
    if not message.get("tool_calls"):
        return message
    text, function = message["content"] or "", message["tool_calls"][0]["function"]
    if json_in(text) is None:
        action = {"name": function["name"], "arguments": parsed(function["arguments"])}
        text = f"{spoken(text).removesuffix('Action:')}\nAction: {json.dumps(action)}".strip()
    return {key: value for key, value in message.items() if key != "tool_calls"} | {"content": text}


def _tau1_action(text: str) -> Any:
    """Read an action as tau1 does: whatever follows the last label and is not JSON is said to the customer."""
    written = text.rpartition("Action:")[2].strip()
    try:
        return json.loads(written)
    except (ValueError, RecursionError):
        return {"name": "respond", "arguments": {"content": written}}
