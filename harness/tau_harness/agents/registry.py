"""The kinds of agent that `--agent` can name. A new kind is one module and one entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

from tau_domains.errors import InputError, unknown
from tau_harness.agents import Agent, AgentSetup
from tau_harness.agents.external import presets
from tau_harness.agents.external.deployed.options import service_url
from tau_harness.config.settings import Need
from tau_harness.config.validate import command_in_full, function_in_full


@dataclass(frozen=True)
class AgentKind:
    builder: str
    """A function of an `AgentSetup`, as `module:name` within this package. It is imported only when it is used."""
    argument: str = ""
    """What follows the colon, for a kind whose name ends in one."""
    normalise: Callable[[str], str] = str
    """Puts that argument in the form that a run file stores."""
    meets: tuple[Need, ...] = ()
    """Which settings it takes."""
    should_pass: bool = False
    """A failure of this agent is a fault of the task."""
    calibration: bool = False
    """Its score tests the harness. It does not listen, so it needs no real user."""
    demo: bool = False
    """It stands in until the user names an agent of their own."""
    imports: bool = False
    """It imports the user's code, so a resumed run must search the same folder."""
    runs_on_ray: bool = True
    deployed: bool = False
    """It is a service that must be configured with the address of its tools."""

    def build(self, setup: AgentSetup) -> Agent:
        agent: Agent = resolve_name(f"{__package__}.{self.builder}")(setup)
        return agent


_COMMAND = (Need.COMMAND, Need.ADDRESS)
_PRESET = (Need.PRESET, Need.ENDPOINT, *_COMMAND)
_SERVICE = (Need.REQUESTS, Need.ENDPOINT, Need.ADDRESS)
_deployed = partial(AgentKind, argument="URL", normalise=service_url, runs_on_ray=False, deployed=True)

MODEL = AgentKind("model:model_agent", meets=(Need.MODEL_AGENT, Need.REQUESTS, Need.ENDPOINT))
KINDS = {
    "baseline": AgentKind("baseline:baseline", demo=True),
    "oracle": AgentKind("calibration:oracle", calibration=True, should_pass=True),
    "null": AgentKind("calibration:null", calibration=True),
    **dict.fromkeys(presets.names(), AgentKind("external.programs:preset", meets=_PRESET)),
    "connect": AgentKind("external.connect:connect_agent", meets=(Need.ADDRESS, Need.CHATS), runs_on_ray=False),
    "cmd:": AgentKind("external.programs:own_command", "COMMAND", command_in_full, _COMMAND),
    "acp:": AgentKind("external.programs:own_acp", "COMMAND", command_in_full, _COMMAND),
    **{f"acp:{name}": AgentKind("external.programs:acp_preset", meets=_PRESET) for name in presets.names()},
    "py:": AgentKind("external.python:python_agent", "MODULE:NAME", function_in_full, (Need.ADDRESS,), imports=True),
    "chat:": _deployed("external.deployed.chat:chat_agent", meets=(*_SERVICE, Need.PRESET)),
    "a2a:": _deployed("external.deployed.a2a:a2a_agent", meets=_SERVICE),
}


def agent_kind(name: str) -> AgentKind:
    """Return the kind that a name stands for. Any name that is not listed is a model's."""
    prefix, colon, _ = name.partition(":")
    return KINDS.get(name) or KINDS.get(prefix + colon) or MODEL


def normalised(name: str) -> str:
    """Return an agent's name as a run file stores it, or refuse it."""
    prefix, colon, argument = name.partition(":")
    if (kind := KINDS.get(prefix + colon)) and colon:
        if not argument.strip():
            raise InputError(f"--agent {prefix}: names no {kind.argument.lower()}. Write {prefix}:{kind.argument}.")
        return f"{prefix}:{kind.normalise(argument)}"
    if name.lower() in KINDS:
        return name.lower()
    if "/" not in name:
        choices = [known + kind.argument for known, kind in KINDS.items() if kind.argument or ":" not in known]
        raise unknown("agent", name, [*choices, "or PROVIDER/MODEL such as openai/gpt-4o"])
    return name
