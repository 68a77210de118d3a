"""Run the user's own Python agent. docs/clients.md has the contract, which must hold for ever."""

import inspect
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from tau_domains.errors import InputError
from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply
from tau_harness.agents.external.python_call import call_agent
from tau_harness.config import imports
from tau_harness.config.secrets import redacted
from tau_harness.errors import BadReply
from tau_harness.results.types import Usage
from tau_server import prompts


def python_agent(setup: AgentSetup) -> Agent:
    spec = setup.argument
    factory = setup.functions.get(setup.settings.agent) or imports.load(spec, "--agent py:")
    try:
        inspect.signature(factory).bind("url", "instructions")
    except (TypeError, ValueError):
        raise InputError(f"{spec} must take (mcp_url, instructions), and return a function of a message.") from None

    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        context.episode.usage["agent"] = Usage(dollars=None)
        agent = None

        async def reply(words: str) -> str:
            async with anyio.create_task_group() as group:
                group.start_soon(context.session.wait, sys.maxsize)  # it raises if the server goes away meanwhile
                answer = await turn(words)
                group.cancel_scope.cancel()
            return answer

        async def turn(words: str) -> str:
            nonlocal agent
            if agent is None:  # here, so that a start that hangs is on the clock
                agent = await call_agent(context, factory, context.session.url, context.briefing(messaging=False))
            answer = await call_agent(context, agent, words)
            if not isinstance(answer, str):
                raise BadReply(f"It returned {type(answer).__name__}, and not the text of its reply.")
            return redacted(answer)

        yield reply

    sent = {"agent": prompts.briefing("{policy}", messaging=False)}
    return Agent(start, address="per-episode", briefed=True, prompts=sent)
