"""Build the agent `a2a:URL`. The SDK is an extra, and is imported only here."""

from functools import partial
from importlib.util import find_spec

from tau_domains.errors import InputError
from tau_harness.agents import Agent, AgentSetup
from tau_harness.agents.external.deployed.options import Options
from tau_harness.agents.external.deployed.service import deployed_agent


def a2a_agent(setup: AgentSetup) -> Agent:
    if not find_spec("a2a"):
        raise InputError("--agent a2a: needs an extra. Install it with: pip install '.[a2a]'")
    from tau_harness.agents.external.deployed.a2a_client import Conversation

    options = Options.of(setup.argument, setup.settings)
    if strange := options.params.keys() - {"metadata"}:
        raise InputError(f"--agent-params has {min(strange)}, but a2a: takes only extra_headers and metadata.")
    if not isinstance(options.params.get("metadata", {}), dict):
        raise InputError("--agent-params has a value for metadata that cannot be used. Give a JSON object.")
    return deployed_agent(setup, options, partial(Conversation, options))
