"""Build the agents that are programs: a preset or the user's own command, run once or over ACP."""

import shlex
from importlib.util import find_spec

from tau_domains.errors import InputError
from tau_harness.agents import Agent, AgentSetup
from tau_harness.agents.external import presets
from tau_harness.agents.external.command import command_agent
from tau_harness.agents.external.launch import Launch, Recipe

_ENVIRONMENT = {"TAU_MCP_URL": "{mcp_url}", "TAU_MCP_CONFIG": "{mcp_config}", "TAU_PROMPT_FILE": "{prompt_file}"}


def preset(setup: AgentSetup) -> Agent:
    return command_agent(presets.launch(setup.settings.agent, "cli", setup.settings), briefed=True)


def own_command(setup: AgentSetup) -> Agent:
    # Not briefed, because one that takes only the address must be able to read the policy from the server.
    return command_agent(Launch(Recipe(command=_command(setup), env=_ENVIRONMENT)), briefed=False)


def acp_preset(setup: AgentSetup) -> Agent:
    return _acp(presets.launch(setup.argument, "acp", setup.settings), setup)


def own_acp(setup: AgentSetup) -> Agent:
    return _acp(Launch(Recipe(command=_command(setup))), setup)


def _command(setup: AgentSetup) -> list[str]:
    return [*shlex.split(setup.argument), *setup.settings.agent_arg]


def _acp(launch: Launch, setup: AgentSetup) -> Agent:
    if not find_spec("acp"):
        raise InputError("--agent acp: needs an extra. Install it with: pip install '.[acp]'")
    from tau_harness.agents.external.acp import acp_agent

    return acp_agent(launch, setup.settings)
