"""Estimate a run's calls, tokens and dollars before it starts. docs/everyday.md has the method."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from math import sqrt
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.analysis.stats import mean
from tau_harness.config.model import ModelConfig
from tau_harness.grading.judge import is_judged
from tau_harness.models import prices
from tau_harness.results.runfile import follow_run, read_run
from tau_harness.results.types import Episode, Usage
from tau_harness.run.plan import RunPlan
from tau_harness.run.prepare import prepare
from tau_harness.run.request import Request
from tau_harness.run.schedule import missing_episodes
from tau_harness.run.search_models import ROLES
from tau_server.mcp_servers import tool_list

CHARACTERS_PER_TOKEN = 4
CACHED_AT_MOST = 0.9
# By what factor the truth may be off: with no earlier run, with its conversations, and with its counts of tokens.
SPREAD_OF_TYPICAL, SPREAD_OF_CONVERSATIONS, SPREAD_OF_COUNTS = 1.8, 1.6, 1.3
_SIDES = {"agent": ("agent", "turn", "call"), "user": ("customer", "customer_turn", "customer_call")}


class RoleEstimate(BaseModel):
    """Each is a range, or None if it is unknown."""

    calls: tuple[int, int] | None = None
    input_tokens: tuple[int, int] | None = None
    output_tokens: tuple[int, int] | None = None
    dollars: tuple[float, float] | None = None


class Estimate(BaseModel):
    label: str
    episodes: int
    """At most, with --stop-on-fail."""
    roles: dict[str, RoleEstimate]
    dollars: tuple[float, float] | None
    based_on: str | None
    """The earlier run."""


class _Shape(NamedTuple):
    """What one role does in the average episode."""

    calls: float
    read: float
    """Characters of conversation, summed over its calls."""
    written: float


def estimate(request: Request, earlier: Path | None) -> Estimate:
    resume = request.settings.resume
    if not (plan := prepare(resume, request).plan):
        return Estimate(label=request.label, episodes=0, roles={}, dollars=(0, 0), based_on=None)
    with follow_run(resume) if resume else nullcontext() as run:
        missing = (
            Counter(task for task, _ in missing_episodes(run, plan.settings).episodes) if run and run.identity else None
        )
        own = resume if run and any(episode.outcome != "unscored" for episode in run.episodes(logs=False)) else None
    trials = missing or dict.fromkeys(plan.benchmark.tasks, plan.settings.k)
    tasks = [plan.benchmark.tasks[task] for task, count in trials.items() for _ in range(count)]
    earlier = earlier or own or plan.settings.failed_in
    episodes, alike = _read_earlier(earlier, plan) if earlier else ([], set())
    roles = {
        role: _for_role(role, plan, [task for task in tasks if role != "judge" or is_judged(task)], episodes, alike)
        for role in dict.fromkeys([*(["agent"] if plan.agent.external else []), *plan.models])
    }
    if plan.settings.stop_on_fail:  # every task might fail at once
        roles = {role: _lowered(one, len(trials) / len(tasks)) for role, one in roles.items()}
    dollars = total([one.dollars for one in roles.values()])
    return Estimate(
        label=request.label,
        episodes=len(tasks),
        roles=roles,
        dollars=dollars,
        based_on=str(earlier) if earlier else None,
    )


def total(ranges: list[tuple[float, float] | None]) -> tuple[float, float] | None:
    known = [one for one in ranges if one]
    return (sum(low for low, _ in known), sum(high for _, high in known)) if len(known) == len(ranges) else None


def _read_earlier(path: Path, plan: RunPlan) -> tuple[list[Episode], set[str]]:
    """Return an earlier run's scored episodes, and the roles that were played by the same model on the same domain."""
    with read_run(path) as run:
        then, now = run.identity, plan.identity
        if not (episodes := [episode for episode in run.episodes() if episode.outcome != "unscored"]):
            raise InputError(f"{path} has no scored episode to estimate from. Choose another run.")
    same: dict[str, tuple[str, ...]]
    same = {"agent": ("agent", "agent_model", "agent_strategy"), "user": ("user", "user_strategy"), "judge": ("judge",)}
    same |= {role: (role, "options") for role in ROLES}
    return episodes, {
        role for role, keys in same.items() if all(then.get(k) == now.get(k) for k in ("domain", "suite", *keys))
    }


def _for_role(role: str, plan: RunPlan, tasks: list[Task], earlier: list[Episode], alike: set[str]) -> RoleEstimate:
    counted = [episode.usage[role] for episode in earlier if role in episode.usage and episode.usage[role].input_tokens]
    if not tasks:
        return RoleEstimate(calls=(0, 0), input_tokens=(0, 0), output_tokens=(0, 0), dollars=(0, 0))
    if counted and role in alike:
        each = [
            mean([getattr(usage, name) for usage in counted]) for name in ("calls", "input_tokens", "output_tokens")
        ]
        spread = SPREAD_OF_COUNTS
    elif role in plan.models and role not in ROLES:
        shape, spread = _shape(role, plan, tasks, earlier)
        read = shape.calls * _prompt_size(role, plan, tasks) + shape.read
        each = [shape.calls, read / CHARACTERS_PER_TOKEN, shape.written / CHARACTERS_PER_TOKEN]
    else:
        return RoleEstimate()  # a client's own prompts and tools are unknown to us, and so is how often agents search
    spread *= 1 + 0.5 / sqrt(min(len(tasks), len(earlier) or len(tasks)))  # few episodes vary more
    calls, read_tokens, written_tokens = (_range(value * len(tasks), spread) for value in each)
    if role in plan.models:
        dollars = _dollars(plan.models[role].role, read_tokens, written_tokens)
    else:
        dollars = _paid_before(counted, len(tasks), spread)
    return RoleEstimate(
        calls=calls if each[0] else None, input_tokens=read_tokens, output_tokens=written_tokens, dollars=dollars
    )


def _shape(role: str, plan: RunPlan, tasks: list[Task], earlier: list[Episode]) -> tuple[_Shape, float]:
    if role == "judge":
        agent, spread = _shape("agent", plan, tasks, earlier)
        return _Shape(1, 2 * agent.read / agent.calls, 400 * mean([len(task.assertions) for task in tasks])), spread
    measured = (
        _Shape(*map(mean, zip(*(_measured(role, episode) for episode in earlier), strict=True))) if earlier else None
    )
    if measured and measured.calls:
        shape, spread = measured, SPREAD_OF_CONVERSATIONS
    else:  # fitted to recorded conversations of retail and airline
        calls = 8 + 1.3 * mean([len(task.actions) for task in tasks])
        if role == "user":
            calls *= 1.6 if plan.benchmark.domain.sides["customer"] else 0.55
        grows, writes = (350, 210) if role == "agent" else (220, 100)
        shape, spread = _Shape(calls, grows * calls**2, writes * calls), SPREAD_OF_TYPICAL
    if role == "user" and plan.settings.user_strategy not in ("llm", "react"):  # each reply takes a second call
        shape = _Shape(*(2 * value for value in shape))
    return shape, spread


def _measured(role: str, episode: Episode) -> _Shape:
    message, turn, call = _SIDES[role]
    calls = read = written = history = to_come = 0
    for event in episode.log:
        size = len(event.name) + len(json.dumps(event.arguments)) if event.kind == call else len(event.text)
        if event.kind in (message, turn) or (event.kind == call and not to_come):
            calls, read = calls + 1, read + history
        to_come = event.calls if event.kind == turn else max(to_come - 1, 0)
        if event.kind in _SIDES[role]:
            written += size
        if event.kind in ("agent", "customer", turn, call):
            history += size + len(event.text) if event.kind == call else size
    return _Shape(calls, read, written)


def _prompt_size(role: str, plan: RunPlan, tasks: list[Task]) -> float:
    domain, prompts = plan.benchmark.domain, plan.suite.prompts
    if role == "judge":
        return len(prompts.judge)
    tools = tool_list(domain, messaging=False, side="agent" if role == "agent" else "customer")
    size = sum(len(json.dumps([tool.name, tool.description, tool.input_schema])) for tool in tools)
    if role == "agent":
        return size + len(plan.agent.prompts["agent"]) + len(plan.benchmark.policy(plan.settings) or "")
    return size + len(prompts.user) + mean([len(task.instruction) for task in tasks])


def _dollars(config: ModelConfig, read: tuple[int, int], written: tuple[int, int]) -> tuple[float, float] | None:
    provider, _, name = config.model.partition("/")
    rates = config.rates or (prices.listed(provider, name) if name else prices.listed("openai", provider))
    if "input_cost_per_token" not in rates:
        return None
    fresh, output = rates["input_cost_per_token"], rates.get("output_cost_per_token", 0)
    cheapest = CACHED_AT_MOST * (rates.get("cache_read_input_token_cost") or fresh) + (1 - CACHED_AT_MOST) * fresh
    return read[0] * cheapest + written[0] * output, read[1] * fresh + written[1] * output


def _paid_before(counted: Iterable[Usage], episodes: int, spread: float) -> tuple[float, float] | None:
    paid = [usage.dollars for usage in counted]
    if None in paid:
        return None
    likely = episodes * mean([amount or 0 for amount in paid])
    return likely / spread, likely * spread


def _range(likely: float, spread: float) -> tuple[int, int]:
    return int(likely / spread), int(likely * spread) + 1


def _lowered(one: RoleEstimate, share: float) -> RoleEstimate:
    lowered = {name: span and (type(span[0])(span[0] * share), span[1]) for name, span in one}
    return one.model_copy(update=lowered)
