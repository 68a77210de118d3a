"""The agents under test. `registry.py` lists their kinds.

Every agent is an MCP client, ours included: there is no second way to reach a tool.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

from tau_harness.agents.external.chats import Chats
from tau_harness.config.settings import Settings
from tau_harness.errors import BadReply
from tau_harness.models.client import Model
from tau_harness.models.text import spoken
from tau_harness.models.tool_calls import OURSELVES
from tau_harness.models.tool_calls import Tools as Tools
from tau_harness.results.types import Episode, Usage
from tau_harness.suites.base import Suite
from tau_harness.suites.benchmark import Benchmark
from tau_server import prompts
from tau_server.control_client import SessionHandle
from tau_server.limits import MAX_TEXT
from tau_server.log import Event

Reply = Callable[[str], Awaitable[str]]
"""Given the customer's words, return yours. If the session ends meanwhile, what is returned is ignored."""


class OutOfTime(Exception):
    """The agent's turns have used up `AgentContext.seconds`."""


@dataclass(frozen=True)
class AgentSetup:
    """What an agent is built from, once for a run."""

    settings: Settings
    benchmark: Benchmark
    model: Model | None = None
    examples: str = ""
    """The few-shot part of a model's prompt."""
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Those that were passed to `evaluate`, by name."""
    token: str = ""
    """A remote server's."""

    @property
    def argument(self) -> str:
        """What follows the colon in the agent's name."""
        return self.settings.agent.partition(":")[2]


@dataclass(frozen=True)
class AgentContext:
    """What an agent has in one episode. The task is not part of it."""

    session: SessionHandle
    policy: str | None
    suite: Suite
    seconds: float
    """How long the agent's turns may take in all."""
    episode: Episode
    """The record being made, for the agent's `usage` and `output`."""
    tool_names: Collection[str] = ()
    """For an adapter that approves calls. Listing them over MCP would count as the agent connecting."""
    slow_tools: bool = False
    """The tools may take long enough that their time must come off the agent's clock."""
    told: Mapping[str, str] = field(default_factory=dict)
    """What the mode lets it know of the task: the `ticket`, or the reference's `steps`."""

    def briefing(self, *, messaging: bool) -> str:
        """Return the standing instructions for an agent that we did not write."""
        return prompts.briefing(
            self.policy, messaging=messaging, solo=self.suite.solo, steps=self.told.get("steps", "")
        )

    @asynccontextmanager
    async def tools(self) -> AsyncIterator[Tools]:
        async with self.session.client(OURSELVES) as client:
            yield Tools(client, self.session)


@dataclass(frozen=True)
class Agent:
    """How to start an agent for an episode, and what it needs from the harness."""

    start: Callable[[AgentContext], AbstractAsyncContextManager[Reply]]
    address: Literal["in-process", "per-episode", "fixed", "live"] = "in-process"
    """How it reaches its tools: directly, at `context.session.url`, or on `--port` at `/mcp` or at `/live/mcp`."""
    deployed: bool = False
    """It is a service that runs by itself, and gets the customer's words as requests."""
    messaging: bool = False
    """It has no chat channel, and speaks through `message_customer`."""
    briefed: bool = False
    """Its prompt holds the policy, so the server need not offer a second copy at the user's expense."""
    concurrency: int = 8
    seconds: float = 1800
    prompts: dict[str, str] = field(default_factory=dict)
    """What we tell it apart from the policy, for the run's record."""
    check: Callable[[], Awaitable[Usage]] | None = None
    """Makes one small request to its model before the run."""
    announce: Callable[[str], None] | None = None
    """Called with the server's base URL before the first episode."""
    running: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
    """Holds what its episodes share, from before the first until after the last."""
    chats: Chats | None = None
    """With this, an episode starts only when one of the client's chats asks for it."""

    @property
    def external(self) -> bool:
        """Whether it is a client that we did not write, whose history we do not hold."""
        return self.deployed or self.address != "in-process"

    @property
    def must_connect(self) -> bool:
        """Whether an episode counts only if it connected in it. A service may connect once, when it starts."""
        return self.external and not self.deployed

    @property
    def fails_by_time(self) -> bool:
        """Whether running out of time is its own failure.

        A bare model's time is its provider's. A chat that we cannot see may have stopped at its plan's usage limit.
        """
        return self.deployed or self.address == "per-episode"


def usable_reply(words: str) -> str:
    """Return an agent's reply as the customer gets it, or raise `BadReply`."""
    if len(words) > MAX_TEXT:
        raise BadReply(f"Its message was longer than {MAX_TEXT} characters.")
    if not (words := spoken(words)):
        raise BadReply("Its message was empty.")
    return words


def has_connected(log: list[Event]) -> bool:
    return any(event.kind == "client" for event in log)


def has_acted(log: list[Event]) -> bool:
    return any(event.kind in ("call", "agent") for event in log)
