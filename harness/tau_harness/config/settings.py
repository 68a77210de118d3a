"""A run's settings. Each field is a flag of `tau-harness` and a keyword of `evaluate`, and the run file stores it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from cyclopts import Group, Parameter


class Need(Enum):
    """What a setting is for. A kind of agent or user lists those that it meets."""

    MODEL_AGENT = "--agent PROVIDER/MODEL"
    REQUESTS = "--agent PROVIDER/MODEL, or a deployed agent such as --agent chat:URL"
    ENDPOINT = "--agent PROVIDER/MODEL, a deployed agent, or a client such as --agent claude-code"
    PRESET = "a client such as --agent claude-code or --agent chat:URL"
    COMMAND = "a client such as --agent claude-code or --agent cmd:COMMAND"
    ADDRESS = "an agent that reaches its tools over HTTP, such as --agent connect or --agent chat:URL"
    CHATS = "--agent connect"
    MODEL_USER = "--user PROVIDER/MODEL"
    EMBEDDER = "a --retrieval with dense search, and an agent that searches"
    RERANKER = "a --retrieval with a reranker, and an agent that searches"
    GUIDED_USER = "--user PROVIDER/MODEL with --user-strategy guided"


@dataclass(frozen=True)
class Rule:
    """What is checked about a setting, apart from its type."""

    low: float | None = None
    high: float = math.inf
    needs: Need | None = None
    """It is refused without this, since a run must not claim a method that it never used."""
    free: bool = False
    """It says how a run is carried out, not what it measures, so it may change on resume."""
    for_runs: bool = False
    """An `Environment` has no use for it."""
    of_domain: bool = False
    """Only some domains take it, as one of their source's `options`."""


FIRST = Parameter(group=Group("To begin with", sort_key=0))
_TESTED = Parameter(group=Group("What is tested", sort_key=1))
_AGENT = Parameter(group=Group("Agent", sort_key=2))
_USER = Parameter(group=Group("Simulated user", sort_key=3))
_JUDGE = Parameter(group=Group("Judge", sort_key=4))
_SEARCH = Parameter(group=Group("Document search", sort_key=5))
_RUN = Parameter(group=Group("The run", sort_key=6))
MANY = Parameter(show_default=False, allow_leading_hyphen=True, json_list=False)
_FREE, _FOR_RUNS = Rule(free=True), Rule(for_runs=True)
_OF_REQUESTS = Rule(needs=Need.REQUESTS, for_runs=True)
_OF_ENDPOINT = Rule(needs=Need.ENDPOINT, free=True, for_runs=True)


@dataclass(frozen=True, kw_only=True)
class Settings:
    server: Annotated[str, FIRST] = "retail"
    """retail, airline, telecom, banking, an installed domain, a domain's folder, or the URL of a running tau-server."""
    suite: Annotated[str | None, FIRST] = None
    """builtin (the default) or hard, which are generated, or Sierra's tau1 or tau3."""
    data: Annotated[Path | None, _TESTED, _FREE] = None
    """A checkout of Sierra's repository. Without it, tau1 and tau3 download their files."""
    wording: Annotated[Literal["upstream", "ours"] | None, _TESTED] = None
    """Whose prompts and tool descriptions the models read on tau1 and tau3. The default is upstream's."""
    split: Annotated[str | None, _TESTED] = None
    """Which of the suite's task lists, such as test or train."""
    mode: Annotated[Literal["default", "solo", "plan"] | None, _TESTED, Rule(of_domain=True)] = None
    """On tau3's telecom. In solo the agent has a ticket and the phone, and in plan it is given the answers."""
    policy: Annotated[Literal["manual", "workflow"] | None, _TESTED, Rule(of_domain=True)] = None
    """On tau3's telecom, the form of the support policy. The default is manual."""
    task_file: Annotated[Path | None, _TESTED] = None
    """Your own tasks, as YAML or JSON, in place of the suite's."""
    tasks: Annotated[str | None, _TESTED] = None
    """Only these task ids, such as 0,3,10-20. Short ids will do."""
    kind: Annotated[Sequence[str], _TESTED, MANY] = ()
    """Only the tasks of this kind. May be repeated."""
    failed_in: Annotated[Path | None, _TESTED] = None
    """Only the tasks that failed in this run, whose domain and suite are then the defaults."""
    limit: Annotated[int | None, FIRST, Rule(low=1)] = None
    """Only the first N tasks."""
    seed: Annotated[int, _TESTED] = 0
    """Which suite to generate, and how the scripted user words things."""
    flaky: Annotated[float, _TESTED, Rule(0, 0.9)] = 0
    """The share of tool calls that time out by chance, before or after they take effect."""
    k: Annotated[int, FIRST, Parameter(name=("-k", "--trials")), Rule(1, 1_000, for_runs=True)] = 1
    """Trials of each task."""
    domain: Annotated[str | None, _TESTED, _FREE] = None
    """The same as --server. With --server URL, the folder of the domain that it serves."""

    agent: Annotated[str, FIRST, _FOR_RUNS] = "baseline"
    """PROVIDER/MODEL, claude-code, codex, gemini, opencode, connect, cmd:, acp:, py:, chat:, a2a:, oracle or null."""
    agent_strategy: Annotated[Literal["tool-calling", "react", "act", "few-shot"], _AGENT, _OF_REQUESTS] = (
        "tool-calling"
    )
    """How a model calls tools. With act, a deployed agent gets them as text."""
    examples: Annotated[Path | None, _AGENT, _FOR_RUNS] = None
    """For few-shot: an earlier run, or a JSONL file of conversations."""
    no_policy: Annotated[bool, _AGENT] = False
    """Withhold the policy from the agent."""
    max_steps: Annotated[int | None, _AGENT, Rule(1, 2_000)] = None
    """Replace the suite's step limit."""
    per_chat: Annotated[int, _AGENT, Rule(1, 1_000, Need.CHATS, for_runs=True)] = 1
    """How many customers one chat serves, one after another, with --agent connect."""
    agent_model: Annotated[str | None, _AGENT, Rule(needs=Need.PRESET, for_runs=True)] = None
    """The model that a client such as claude-code should use, or that chat:URL is asked for."""
    agent_arg: Annotated[Sequence[str], _AGENT, MANY, Rule(needs=Need.COMMAND, for_runs=True)] = ()
    """One more argument for that client. May be repeated."""
    agent_base_url: Annotated[str | None, _AGENT, _OF_ENDPOINT] = None
    """The model's address. With one, no key is needed."""
    agent_key_var: Annotated[str | None, _AGENT, _OF_ENDPOINT] = None
    """The environment variable that holds its key."""
    agent_temperature: Annotated[float | None, _AGENT, Rule(0, 2, Need.MODEL_AGENT, for_runs=True)] = None
    """The default is the suite's published one."""
    agent_params: Annotated[str | None, _AGENT, _OF_REQUESTS] = None
    """More request parameters, as a JSON object. For a deployed agent, also its headers and its template."""

    user: Annotated[str | None, FIRST] = None
    """scripted (the default), human or PROVIDER/MODEL."""
    user_strategy: Annotated[
        Literal["llm", "react", "verify", "reflection", "guided"], _USER, Rule(needs=Need.MODEL_USER)
    ] = "llm"
    """How a model comes to its reply."""
    persona: Annotated[str | None, _USER, Rule(needs=Need.MODEL_USER)] = None
    """terse, impatient, rambling, slang, non-native, formal or anxious. Several with commas, or mixed for all."""
    language: Annotated[str | None, _USER, Rule(needs=Need.GUIDED_USER)] = None
    """The language in which a guided user speaks, by its English name, such as Spanish."""
    user_base_url: Annotated[str | None, _USER, Rule(needs=Need.MODEL_USER, free=True)] = None
    user_key_var: Annotated[str | None, _USER, Rule(needs=Need.MODEL_USER, free=True)] = None
    user_temperature: Annotated[float | None, _USER, Rule(0, 2, Need.MODEL_USER)] = None
    user_params: Annotated[str | None, _USER, Rule(needs=Need.MODEL_USER)] = None

    judge: Annotated[str | None, _JUDGE] = None
    """PROVIDER/MODEL, for tasks with assertions. The default is the user's model."""
    judge_base_url: Annotated[str | None, _JUDGE, _FREE] = None
    judge_key_var: Annotated[str | None, _JUDGE, _FREE] = None
    judge_temperature: Annotated[float | None, _JUDGE, Rule(0, 2)] = None
    judge_params: Annotated[str | None, _JUDGE] = None

    retrieval: Annotated[str | None, _SEARCH, Rule(of_domain=True)] = None
    """The search tools, such as bm25_grep. The default is alltools on banking, and bm25_grep on your own documents."""
    embedder: Annotated[str | None, _SEARCH, Rule(needs=Need.EMBEDDER)] = None
    """PROVIDER/MODEL, for dense search."""
    embedder_base_url: Annotated[str | None, _SEARCH, Rule(needs=Need.EMBEDDER, free=True)] = None
    embedder_key_var: Annotated[str | None, _SEARCH, Rule(needs=Need.EMBEDDER, free=True)] = None
    embedder_params: Annotated[str | None, _SEARCH, Rule(needs=Need.EMBEDDER)] = None
    reranker: Annotated[str | None, _SEARCH, Rule(needs=Need.RERANKER)] = None
    """PROVIDER/MODEL, to rate what a search has found."""
    reranker_base_url: Annotated[str | None, _SEARCH, Rule(needs=Need.RERANKER, free=True)] = None
    reranker_key_var: Annotated[str | None, _SEARCH, Rule(needs=Need.RERANKER, free=True)] = None
    reranker_temperature: Annotated[float | None, _SEARCH, Rule(0, 2, Need.RERANKER)] = None
    reranker_params: Annotated[str | None, _SEARCH, Rule(needs=Need.RERANKER)] = None

    out: Annotated[Path | None, _RUN, _FOR_RUNS] = None
    """The run file to create. The default is a new name under runs/. For a sweep, its folder."""
    resume: Annotated[Path | None, _RUN, Rule(free=True, for_runs=True)] = None
    """Complete this run, with its own settings."""
    concurrency: Annotated[int | None, _RUN, Rule(1, 10_000, free=True, for_runs=True)] = None
    """Episodes at once. The default suits the agent."""
    stop_on_fail: Annotated[bool, _RUN, _FOR_RUNS] = False
    """Skip a task's remaining trials once one fails. pass^k for the full k stays the same."""
    max_cost: Annotated[float | None, _RUN, Rule(low=0, free=True, for_runs=True)] = None
    """Stop once the run has cost this many dollars."""
    attempts: Annotated[int, _RUN, Rule(1, 100, free=True)] = 10
    """Tries for each model request."""
    request_timeout: Annotated[float, _RUN, Rule(low=0.01, free=True)] = 300
    """Seconds for each try."""
    episode_timeout: Annotated[float | None, _RUN, Rule(low=0.01, free=True, for_runs=True)] = None
    """Seconds that each side may take in one episode. The default suits the agent."""
    tool_timeout: Annotated[float, _RUN, Rule(low=0.01, free=True)] = 60
    """Seconds that one call of your own tool, or one search, may take."""
    metric: Annotated[Sequence[str], _RUN, MANY, _FOR_RUNS] = ()
    """MODULE:FUNCTION or FILE.py:FUNCTION, which gives a number for an episode. May be repeated."""
    port: Annotated[int, _RUN, Rule(0, 65_535, Need.ADDRESS, free=True, for_runs=True)] = 8765
    """Where --agent connect waits, a deployed agent finds /live/mcp, and --public-url leads."""
    public_url: Annotated[str | None, _RUN, Rule(needs=Need.ADDRESS, free=True, for_runs=True)] = None
    """The address by which agents reach that port, through a tunnel or a proxy."""
    ray: Annotated[str | None, _RUN, Rule(free=True, for_runs=True)] = None
    """Run the episodes on the Ray cluster at this address, or on this machine's cores with local."""

    @property
    def remote(self) -> bool:
        """Whether the sessions are on a running tau-server."""
        return "://" in self.server

    @property
    def domain_options(self) -> dict[str, str]:
        """The settings that were given for the domain's source."""
        return {name: value for name, rule in RULES.items() if rule.of_domain and (value := getattr(self, name))}

    def is_default(self, name: str) -> bool:
        return getattr(self, name) in (getattr(Settings, name), [])


def _rule(annotation: Any) -> Rule:
    return next((part for part in get_args(annotation) if isinstance(part, Rule)), Rule())


RULES = {field.name: _rule(field.type) for field in fields(Settings)}


def flag(name: str) -> str:
    return "-k" if name == "k" else "--" + name.replace("_", "-")
