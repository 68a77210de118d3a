"""Give a service that has no tools of its own the policy and the tools as text, and run the calls that it writes."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply, usable_reply
from tau_harness.agents.model import InText
from tau_harness.models.tool_calls import tool_specs
from tau_harness.models.transport import Message
from tau_harness.suites.prompts import Prompts, fill
from tau_server.mcp_servers import tool_list

_OPENING = "{instructions}\n\nThe customer says:\n\n{message}"


def with_tools_as_text(setup: AgentSetup, agent: Agent) -> Agent:
    # The project's own words on every suite, since upstream's are written for a system prompt.
    benchmark, prompts = setup.benchmark, Prompts()
    method = prompts.in_text[setup.settings.agent_strategy]
    tools = "\n".join(json.dumps(spec["function"]) for spec in tool_specs(tool_list(benchmark.domain)))
    how_to_call = fill(method, tools=tools)

    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        instructions = (context.policy or prompts.agent_without_policy) + how_to_call
        own = replace(context, suite=replace(context.suite, prompts=prompts))
        async with context.tools() as tools, agent.start(context) as send:
            yield InText(_AsModel(send, instructions), own, tools, instructions).reply

    sent = fill(_OPENING, instructions=prompts.agent + method)
    return replace(agent, start=start, briefed=True, prompts={"agent": sent})


class _AsModel:
    """Sends only the latest message of a history, since the service has the rest. The first has the instructions."""

    def __init__(self, send: Reply, instructions: str) -> None:
        self._send, self._instructions = send, instructions

    async def complete(self, messages: Sequence[Message], tools: list[Message] | None = None) -> Message:
        words = messages[-1]["content"]
        if self._instructions:
            words, self._instructions = fill(_OPENING, instructions=self._instructions, message=words), ""
        # An empty reply fails it here. A model would be asked again, but a service must not get a message twice.
        return {"role": "assistant", "content": usable_reply(await self._send(words))}
