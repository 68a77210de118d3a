"""Two agents whose scores test the harness: `oracle` must pass everything, and `null` shows the floor."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tau_domains.new_ids import names_new_ids, with_new_ids
from tau_domains.shared_tools import DONE, HANDOFF
from tau_domains.task import Action
from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply
from tau_harness.models.tool_calls import customers_tools
from tau_server.log import with_changes


def oracle(setup: AgentSetup) -> Agent:
    """Build the one agent that is shown the task. It makes both sides' reference calls and says what is required."""

    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        task = setup.benchmark.tasks[context.episode.task]
        handoff = [Action(name=HANDOFF, arguments={"summary": "As the task requires."})] if task.handoff else []
        # A transfer can end the episode, so it waits until the outputs have been said.
        transfers = [action for action in task.actions if action.name == HANDOFF] or handoff
        work = [*task.diagnosis, *(action for action in task.actions if action.name != HANDOFF)]
        turns = iter([[*work, *transfers, Action(name=DONE)]] if context.suite.solo else [work, transfers])
        async with context.tools() as own:

            async def reply(_words: str) -> str:
                for action in next(turns, []):
                    if names_new_ids(action):
                        action = with_new_ids(action, with_changes(setup.benchmark.domain.open(), context.session.log))
                    tools = own if action.side == "agent" else customers_tools(context.session)
                    await tools.call(action.name, action.arguments)
                    # It is shown the truth about a call that --flaky failed, which any other agent must read.
                    while context.session.log[-1].injected == "before":
                        await tools.call(action.name, action.arguments)
                return " ".join(["That is done.", *(f"Note: {output} ." for output in task.outputs), "Anything else?"])

            yield reply

    return Agent(start)


@asynccontextmanager
async def _do_nothing(_context: AgentContext) -> AsyncIterator[Reply]:
    async def reply(_words: str) -> str:
        return "Sorry, I cannot help with that."

    yield reply


def null(_setup: AgentSetup) -> Agent:
    return Agent(_do_nothing)
