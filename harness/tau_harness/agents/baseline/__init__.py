"""A rule-based agent that needs no model. It has the customer's words and the tools' results, like any client."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tau_domains.errors import InputError
from tau_harness.agents import Agent, AgentContext, AgentSetup, Reply
from tau_harness.agents.baseline.airline import Airline
from tau_harness.agents.baseline.clerk import Clerk
from tau_harness.agents.baseline.retail import Retail
from tau_harness.agents.baseline.telecom import Telecom

CLERKS: dict[str, type[Clerk | Telecom]] = {"retail": Retail, "airline": Airline, "telecom": Telecom}


def baseline(setup: AgentSetup) -> Agent:
    domain = setup.benchmark.domain.name
    if domain not in CLERKS:
        raise InputError(
            f"The baseline agent knows only {', '.join(CLERKS)}, not {domain!r}. "
            "Use --agent oracle to check the tasks, or --agent PROVIDER/MODEL to test a model."
        )
    if setup.benchmark.suite.solo:
        raise InputError("The baseline agent needs a customer to talk to. With --mode solo, give another --agent.")

    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        async with context.tools() as tools:
            yield CLERKS[domain](tools).reply

    return Agent(start)
