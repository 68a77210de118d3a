"""Refuse the settings that cannot work with a user's own MCP server."""

from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.external.domain import ServerDomain
from tau_harness.agents import Agent
from tau_harness.config.settings import Settings


def episodes_at_once(domain: Domain, settings: Settings, agent: Agent, wanted: int) -> int:
    """Return how many episodes may be played at once, or raise `InputError` if none can be."""
    if not isinstance(domain, ServerDomain):
        return wanted
    if settings.ray:
        raise InputError(f"--ray cannot go with {domain.name}, whose server runs only on this machine. Remove --ray.")
    clashing = [name for name, tool in domain.offered.items() if "session_id" in tool.schema["properties"]]
    if clashing and agent.address == "fixed":
        raise InputError(f"{clashing[0]} takes session_id, which --agent {settings.agent} needs. Hide that tool.")
    if domain.server.config.data:
        return wanted
    if (settings.concurrency or 1) > 1:
        raise InputError(f"{domain.name} has no data to copy, so its episodes run one at a time. Remove --concurrency.")
    return 1
