"""The simulated users, who play the customer. Given the agent's words, a user returns its own."""

from dataclasses import dataclass
from typing import Protocol

from tau_domains.task import Task
from tau_harness.config.settings import Settings
from tau_harness.models.client import Model
from tau_harness.models.recorded_replies import Replies
from tau_harness.models.tool_calls import Tools
from tau_harness.results.types import Episode
from tau_harness.suites.base import Suite
from tau_harness.suites.prompts import STOP
from tau_server.control_client import SessionHandle

__all__ = ["STOP", "User", "UserContext"]


class User(Protocol):
    async def reply(self, message: str) -> str: ...


@dataclass(frozen=True)
class UserContext:
    """What a user has in one episode."""

    task: Task
    episode: Episode
    session: SessionHandle
    settings: Settings
    suite: Suite
    model: Model | None
    replies: Replies
    """Where a user that is not deterministic records what it says."""
    tools: Tools | None = None
    """The customer's own tools, if they have any in this task."""
