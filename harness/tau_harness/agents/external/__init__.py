"""The agents that we did not write. Each way in is imported only when it is used."""

import shlex
from difflib import get_close_matches
from importlib.util import find_spec

from tau_domains.errors import InputError
from tau_harness.agents import Agent
from tau_harness.agents.external import presets
from tau_harness.agents.external.launch import Launch, Recipe
from tau_harness.config.settings import Settings, flag

_FOR_PRESETS = ("agent_model", "agent_base_url", "agent_key_var")
_CMD = Recipe(env={"TAU_MCP_URL": "{mcp_url}", "TAU_MCP_CONFIG": "{mcp_config}", "TAU_PROMPT_FILE": "{prompt_file}"})


def client_agent(settings: Settings) -> Agent | None:
    """The kind that `--agent` names, or None if it names a model."""
    way, _, rest = settings.agent.partition(":")
    known = presets.names()
    if way == "py":
        from tau_harness.agents.external.python import python_agent

        _refuse(settings, *_FOR_PRESETS, "agent_arg")
        return python_agent(rest)
    if settings.agent == "connect":
        from tau_harness.agents.external.connect import connect_agent

        _refuse(settings, *_FOR_PRESETS, "agent_arg")
        return connect_agent(settings)
    if way == "acp":
        if not find_spec("acp"):
            raise InputError("--agent acp: needs an extra. Install it with: pip install '.[acp]'")
        from tau_harness.agents.external.acp import acp_agent

        return acp_agent(presets.launch(rest, "acp", settings) if rest in known else _own(settings, Recipe()), settings)
    if way == "cmd" or settings.agent in known:
        from tau_harness.agents.external.command import command_agent

        if way == "cmd":  # one that takes only the address can still read the policy from the server
            return command_agent(_own(settings, _CMD), briefed=False)
        return command_agent(presets.launch(way, "cli", settings), briefed=True)
    if "/" not in settings.agent:
        names = ["baseline", "oracle", "null", *known, "connect"]
        close = get_close_matches(settings.agent.lower(), names, n=1)
        raise InputError(
            f"Unknown agent {settings.agent!r}.{f' Did you mean {close[0]!r}?' if close else ''} Choose from: "
            f"{', '.join(names)}, cmd:COMMAND, acp:COMMAND, py:MODULE:NAME, or PROVIDER/MODEL such as openai/gpt-4o."
        )
    return None


def _own(settings: Settings, recipe: Recipe) -> Launch:
    """The operator's own command."""
    _refuse(settings, *_FOR_PRESETS)
    way, _, line = settings.agent.partition(":")
    if not line.strip():
        raise InputError(f"--agent {way}: names no command. Write it like '{way}:python agent.py'.")
    return Launch(recipe.model_copy(update={"command": [*shlex.split(line), *settings.agent_arg]}))


def _refuse(settings: Settings, *options: str) -> None:
    """An option that does nothing would make a run claim a model that it never used."""
    for name in options:
        if getattr(settings, name):
            raise InputError(
                f"{flag(name)} is for {', '.join(presets.names())}. Set that in the agent itself, and leave it out."
            )
