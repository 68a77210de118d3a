"""A run's settings. Each is a flag of `tau-harness` and a keyword of `evaluate`, and the run file stores them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

_TESTED = Parameter(group=Group("What is tested", sort_key=1))
_AGENT = Parameter(group=Group("Agent", sort_key=2))
_USER = Parameter(group=Group("Simulated user", sort_key=3))
_JUDGE = Parameter(group=Group("Judge", sort_key=4))
_RUN = Parameter(group=Group("The run", sort_key=5))
_MANY = Parameter(show_default=False, allow_leading_hyphen=True, json_list=False)


@dataclass(frozen=True, kw_only=True)
class Settings:
    server: Annotated[str, _TESTED] = "retail"
    """retail, airline, an installed domain, a domain's folder, or the URL of a running tau-server."""
    suite: Annotated[str, _TESTED] = "builtin"
    """builtin (ours, generated), or Sierra's tau1 or tau3."""
    data: Annotated[Path | None, _TESTED] = None
    """A checkout of Sierra's repository. Without it, tau1 and tau3 download their files."""
    split: Annotated[str | None, _TESTED] = None
    """Which of the suite's task lists, such as test or train."""
    task_file: Annotated[Path | None, _TESTED] = None
    """Your own tasks, as YAML or JSON, in place of the suite's."""
    tasks: Annotated[str | None, _TESTED] = None
    """Only these task ids, such as 0,3,10-20."""
    limit: Annotated[int | None, _TESTED] = None
    """Only the first N tasks."""
    seed: Annotated[int, _TESTED] = 0
    """Which builtin suite to generate, and how the scripted user words things."""
    k: Annotated[int, _TESTED, Parameter(name=("-k", "--trials"))] = 1
    """Trials of each task."""
    domain: Annotated[str | None, _TESTED] = None
    """With --server URL, the folder of the domain that it serves, unless that is built in or installed."""

    agent: Annotated[str, _AGENT] = "baseline"
    """baseline, oracle, null, PROVIDER/MODEL, claude-code, codex, gemini, opencode, connect, cmd:COMMAND,
    acp:COMMAND or py:MODULE:NAME."""
    agent_strategy: Annotated[Literal["tool-calling", "react", "act", "few-shot"], _AGENT] = "tool-calling"
    """How a model calls tools."""
    examples: Annotated[Path | None, _AGENT] = None
    """For few-shot: an earlier run, or a JSONL file of conversations."""
    no_policy: Annotated[bool, _AGENT] = False
    """Withhold the policy from the agent."""
    max_steps: Annotated[int | None, _AGENT] = None
    """Replace the suite's step limit."""
    agent_model: Annotated[str | None, _AGENT] = None
    """The model that a client such as claude-code should use."""
    agent_arg: Annotated[Sequence[str], _AGENT, _MANY] = ()
    """One more argument for that client. May be repeated."""
    agent_base_url: Annotated[str | None, _AGENT] = None
    """The model's address. With one, no key is needed."""
    agent_key_var: Annotated[str | None, _AGENT] = None
    """The environment variable that holds its key."""
    agent_temperature: Annotated[float | None, _AGENT] = None
    """The default is the suite's published one."""
    agent_params: Annotated[str | None, _AGENT] = None
    """More request parameters, as a JSON object."""

    user: Annotated[str | None, _USER] = None
    """scripted (the default), human or PROVIDER/MODEL."""
    user_strategy: Annotated[Literal["llm", "react", "verify", "reflection"], _USER] = "llm"
    """How a model comes to its reply."""
    persona: Annotated[str | None, _USER] = None
    """terse, impatient, rambling, slang, non-native, formal or anxious. Several with commas, or mixed for all."""
    user_base_url: Annotated[str | None, _USER] = None
    user_key_var: Annotated[str | None, _USER] = None
    user_temperature: Annotated[float | None, _USER] = None
    user_params: Annotated[str | None, _USER] = None

    judge: Annotated[str | None, _JUDGE] = None
    """PROVIDER/MODEL, for tasks with assertions. The default is the user's model."""
    judge_base_url: Annotated[str | None, _JUDGE] = None
    judge_key_var: Annotated[str | None, _JUDGE] = None
    judge_temperature: Annotated[float | None, _JUDGE] = None
    judge_params: Annotated[str | None, _JUDGE] = None

    out: Annotated[Path | None, _RUN] = None
    """The run file to create. The default is a new name under runs/."""
    resume: Annotated[Path | None, _RUN] = None
    """Complete this run, with its own settings."""
    concurrency: Annotated[int | None, _RUN] = None
    """Episodes at once. The default suits the agent."""
    stop_on_fail: Annotated[bool, _RUN] = False
    """Skip a task's remaining trials once one fails. pass^k for the full k stays the same."""
    max_cost: Annotated[float | None, _RUN] = None
    """Stop once the run has cost this many dollars."""
    attempts: Annotated[int, _RUN] = 10
    """Tries for each model request."""
    request_timeout: Annotated[float, _RUN] = 300
    """Seconds for each try."""
    episode_timeout: Annotated[float | None, _RUN] = None
    """Seconds that each side may take in one episode. The default suits the agent."""
    metric: Annotated[Sequence[str], _RUN, _MANY] = ()
    """MODULE:FUNCTION or FILE.py:FUNCTION, which gives a number for an episode. May be repeated."""
    port: Annotated[int, _RUN] = 8765
    """Where --agent connect waits."""
    ray: Annotated[str | None, _RUN] = None
    """Run the episodes on the Ray cluster at this address, or on this machine's cores with local."""


def flag(name: str) -> str:
    return "-k" if name == "k" else "--" + name.replace("_", "-")
