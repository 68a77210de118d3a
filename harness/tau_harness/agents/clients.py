"""The agents that we did not write."""

from tau_harness.agents import AgentKind
from tau_harness.settings import Settings


def client_agent(settings: Settings) -> AgentKind | None:
    """The kind that `--agent` names, or None if it names a model."""
    return None
