"""Run a bare model as the agent, by each of the paper's methods."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import types

from tau_domains.domain import digest
from tau_domains.generation.chance import Chance
from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply, Tools
from tau_harness.agents.example_pool import draw, is_pool
from tau_harness.errors import AgentError, Ended, Unscored
from tau_harness.models.client import Message, ModelFault, Overflow
from tau_harness.models.for_episode import EpisodeModel
from tau_harness.models.reply import ONLY_REASONING, REPLY_CUT
from tau_harness.models.text import json_in, parsed, spoken
from tau_harness.results.types import Usage
from tau_harness.suites.prompts import fill
from tau_server.limits import MAX_TEXT, encodable, limit_violation
from tau_server.log import Event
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
    prompt = suite.system_prompt(setup.benchmark.policy(setup.settings)) + fixed_examples
    if method:
        lines = [specs] if suite.prompts.upstream_in_text else [spec["function"] for spec in specs]
        prompt += fill(method, tools="\n".join(map(json.dumps, lines)))

    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        async with context.tools() as tools:
            asked = EpisodeModel(model, context.episode)
            own = prompt
            if pool:
                own += draw(pool, Chance("examples", setup.settings.seed, context.episode.task, context.episode.trial))
            yield (
                _InText(asked, context, tools, own) if method else _ToolCalling(asked, context, tools, own, specs)
            ).reply

    async def check() -> Usage:
        return await model.check(None if method else specs, suite.opening_messages(prompt))

    examples = f"\n\n(examples drawn from {len(pool)}, with the digest {digest(pool)[:12]})" if pool else fixed_examples
    return Agent(start, briefed=True, prompts={"agent": suite.prompts.agent + examples + method}, check=check)


def tool_specs(tools: list[types.Tool]) -> list[Message]:
    return [
        {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.input_schema}}
        for t in tools
    ]


async def run_calls(message: Message, context: AgentContext, tools: Tools) -> list[Message]:
    """Run the tool calls of an assistant message, and return what goes into the history: it, then the results."""
    calls = message["tool_calls"][: 1 if context.suite.first_call_only else None]
    aside = context.suite.passed_on(message.get("content") or "")[:MAX_TEXT]
    await context.session.append(Event(kind="turn", text=encodable(aside), calls=len(calls)))
    kept, results = [], []
    for call in calls:
        name, written = call["function"].get("name") or "", call["function"].get("arguments") or "{}"
        arguments = parsed(written) if isinstance(written, str) else written  # a trainer may give an object
        if isinstance(arguments, dict):
            text = await _call(context, tools, name, arguments)
        else:
            text = await _reject(context, name, f"The arguments are not a JSON object: {written!s:.500}")
            written = "{}"
        # Providers refuse a history with broken JSON or an impossible name, which would pass for their outage.
        name = re.sub(r"[^\w-]", "_", name[:64], flags=re.ASCII) or "unnamed"
        kept.append({**call, "function": {**call["function"], "name": name, "arguments": written}})
        results.append({"role": "tool", "tool_call_id": call.get("id"), "name": name, "content": text})
    return [{**message, "tool_calls": kept}, *results]


class _ModelAgent:
    def __init__(
        self, model: EpisodeModel, context: AgentContext, tools: Tools, prompt: str, specs: list[Message] | None = None
    ) -> None:
        self._model, self._context, self._tools, self._specs = model, context, tools, specs
        self._history = context.suite.opening_messages(prompt)
        self._opening = len(self._history) + 1  # with the customer's first words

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
        self._history.append({"role": "user", "content": words})
        while (message := await self._next()).get("tool_calls"):
            self._history += await run_calls(message, self._context, self._tools)
        self._history.append(message)
        return str(message["content"])


class _InText(_ModelAgent):
    """Plays ReAct and Act, for models without tool calling."""

    async def reply(self, words: str) -> str:
        prompts = self._context.suite.prompts
        while True:
            self._history.append({"role": "user", "content": words})
            self._history.append(message := _call_as_action(await self._next()))
            text = spoken(message["content"])
            match _tau1_action(text) if prompts.upstream_in_text else json_in(text.partition("Action:")[2] or text):
                case {"name": "respond", "arguments": {"content": str(content)}} if content.strip():
                    return encodable(content)
                case {"name": str(name), "arguments": dict(arguments)} if name != "respond":
                    result = await _call(self._context, self._tools, name, arguments)
                case _:
                    result = await _reject(self._context, "", prompts.no_action)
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


async def _call(context: AgentContext, tools: Tools, name: str, arguments: dict[str, Any]) -> str:
    # What the server would refuse may not even get there, and a transport's error would leave the episode unscored.
    if problem := limit_violation([name, arguments]):
        return await _reject(context, name, problem)
    return await tools.call(name, arguments)


async def _reject(context: AgentContext, name: str, problem: str) -> str:
    """A call that cannot be sent is an error that the agent reads, and it costs a step."""
    text = encodable(f"Error: {problem}")
    await context.session.append(Event(kind="call", name=encodable(name[:200]), text=text, status="invalid"))
    if context.session.ending:
        raise Ended
    return text
