"""Sum up a run. With `--json`, this is what is printed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from pydantic import BaseModel

from tau_domains.task import Task
from tau_harness.agents.registry import agent_kind
from tau_harness.analysis import stats
from tau_harness.analysis.score_warnings import Doubts
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Identity, Outcome, Usage, add_usage, dollars
from tau_harness.suites import SUITES

Trials = Sequence[Outcome]
"""One task's outcomes in trial order. A trial that has not been played is unscored."""
Range = tuple[float, float]
Estimator = Callable[[Trials, int], float]


class Curve(BaseModel):
    """One estimate for every k. While episodes are unscored there are only bounds."""

    values: dict[int, float | None] = {}
    intervals: dict[int, Range] = {}
    bounds: dict[int, Range] = {}
    """The value if every unscored episode failed, and if every one passed."""


class KindScore(BaseModel):
    """The score on the tasks of one kind."""

    tasks: int
    pass_1: float | None
    """None while any of their episodes is unscored."""
    interval: Range | None


class Summary(BaseModel):
    warnings: list[str]
    """Every reason to doubt the score, each with a next step. A healthy run has none."""
    run: str
    domain: str
    suite: str
    agent: str
    user: str
    calibration: bool
    """The agent is `oracle` or `null`, whose scores test the harness and nothing else."""
    tasks: int
    k: int
    episodes: int
    """How many the run is to have. Trials that --stop-on-fail skips are not among them."""
    scored: int
    passed: int
    complete: bool
    restarted: int
    """How many episodes were played again from their start."""
    pass_hat: dict[int, float | None]
    pass_at: dict[int, float | None]
    pass_hat_interval: dict[int, Range]
    pass_at_interval: dict[int, Range]
    pass_hat_bounds: dict[int, Range]
    kinds: dict[str, KindScore]
    """By the tasks' `kind`, the lowest score first."""
    floor: float
    floor_at_most: float
    """With the tasks on which only a judge could fail an agent that does nothing."""
    strict_pass_hat: dict[int, float | None] | None
    """By the stricter verdict, on Sierra's suites."""
    strict_disagreements: dict[str, int]
    unscored: dict[str, int]
    """How many episodes are unscored, by reason."""
    causes: dict[str, int]
    findings: dict[str, int]
    """How many episodes have each kind of finding."""
    unchecked_findings: dict[str, str]
    """The kinds that were not looked for, each with what the domain would have to declare."""
    metrics: dict[str, float]
    """The mean of each of the operator's own metrics."""
    metric_episodes: dict[str, int]
    """How many episodes each of those means is over."""
    usage: dict[str, Usage]
    dollars: float | None
    stop_on_fail: bool
    replayed: bool
    identity: Identity


def summarise(run: RunReader) -> Summary:
    identity, stopping = run.identity, run.settings.stop_on_fail
    usage, measured = run.other_usage, defaultdict(list)
    unscored, causes, findings, disagreements = (Counter[str]() for _ in range(4))
    doubts = Doubts()
    played: dict[str, list[Outcome]] = defaultdict(list)
    strictly: dict[str, list[Outcome]] = defaultdict(list)
    for episode in run.episodes(logs=False):
        add_usage(usage, episode.usage)
        doubts.add(episode)
        played[episode.task].append(episode.outcome)
        strictly[episode.task].append((episode.strict or episode.verdict).outcome)
        if episode.outcome == "unscored":
            unscored[episode.verdict.reasons[0]] += 1
            continue
        causes.update([episode.cause.kind] if episode.cause else [])
        findings.update({finding.kind for finding in episode.findings})
        if episode.strict and episode.strict.outcome not in (episode.outcome, "unscored"):
            disagreements[f"{episode.outcome}_but_strictly_{episode.strict.outcome}"] += 1
        for name, value in episode.metrics.items():
            measured[name].append(value)

    by_task = padded(played, run.trials, stopping)
    tasks = list(by_task.values())
    counts, k = Counter(outcome for trials in tasks for outcome in trials), min(run.trials.values())
    unplayed = counts["unscored"] - unscored.total()
    # Entries of a replayed file that name no task could have gone either way, so each widens the bounds.
    task_count, lost = len(tasks), run.replay.get("lost", 0)
    if lost:
        counts["unscored"] += lost
        unscored["The recorded episode cannot be read, nor matched to a task."] = lost
        tasks += [tuple("unscored" for _ in range(k))] * lost
    hat = curve(tasks, k, first_k_pass if stopping else all_pass)
    # Stopping at a failure hides whether later trials would have passed, strictly or at all.
    at = Curve(values=dict.fromkeys(range(1, k + 1))) if stopping else curve(tasks, k, any_passes)
    has_strict = SUITES[identity["suite"]].upstream and not (stopping or lost)
    strict = curve(list(padded(strictly, run.trials).values()), k, all_pass).values if has_strict else None
    return Summary(
        run=str(run.path),
        warnings=doubts.warnings(run),
        restarted=doubts.restarted,
        domain=identity["domain"],
        suite=identity["suite"],
        agent=identity["agent"],
        user=identity["user"],
        calibration=agent_kind(identity["agent"]).calibration,
        tasks=task_count,
        k=k,
        episodes=counts.total(),
        scored=counts.total() - counts["unscored"],
        passed=counts["passed"],
        complete=not counts["unscored"],
        pass_hat=hat.values,
        pass_at=at.values,
        pass_hat_interval=hat.intervals,
        pass_at_interval=at.intervals,
        pass_hat_bounds=hat.bounds,
        kinds=_by_kind(by_task, run.tasks, first_k_pass if stopping else all_pass),
        floor=len(run.floor_tasks) / task_count,
        floor_at_most=(len(run.floor_tasks) + len(run.floor_if_judged)) / task_count,
        strict_pass_hat=strict,
        strict_disagreements=disagreements,
        unscored=dict(unscored.most_common()) | ({"Not played yet.": unplayed} if unplayed else {}),
        causes=dict(causes.most_common()),
        findings=dict(findings.most_common()),
        unchecked_findings=run.unchecked_findings,
        metrics={} if stopping else {name: stats.mean(values) for name, values in measured.items()},
        metric_episodes={} if stopping else {name: len(values) for name, values in measured.items()},
        usage=usage,
        dollars=dollars(usage.values()),
        stop_on_fail=stopping,
        replayed=bool(run.replay),
        identity=identity,
    )


def _by_kind(by_task: Mapping[str, Trials], tasks: Mapping[str, Task], estimator: Estimator) -> dict[str, KindScore]:
    groups: dict[str, list[Trials]] = defaultdict(list)
    for task, trials in by_task.items():
        if kind := tasks[task].kind:
            groups[kind].append(trials)
    scores = {}
    for kind, group in groups.items():
        first = curve(group, 1, estimator)
        scores[kind] = KindScore(tasks=len(group), pass_1=first.values[1], interval=first.intervals.get(1))
    return dict(sorted(scores.items(), key=lambda item: (item[1].pass_1 or 0, item[0])))


def padded(played: Mapping[str, Trials], planned: Mapping[str, int], stopping: bool = False) -> dict[str, Trials]:
    """Every task's trials, the unplayed ones included, unless a failure has stopped it."""
    tasks: dict[str, Trials] = {}
    for task, count in planned.items():
        trials = list(played.get(task, ()))
        if not (stopping and "failed" in trials):
            trials += ["unscored" for _ in range(count - len(trials))]
        tasks[task] = tuple(trials)
    return tasks


def curve(tasks: Sequence[Trials], k: int, estimator: Estimator) -> Curve:
    def assuming(outcome: Outcome) -> list[Trials]:
        return [tuple(outcome if trial == "unscored" else trial for trial in trials) for trials in tasks]

    worst, best, estimate, result = assuming("failed"), assuming("passed"), cache(estimator), Curve()
    for j in range(1, k + 1):
        values = [estimate(trials, j) for trials in worst]
        if worst == best:
            result.values[j], result.intervals[j] = stats.mean(values), stats.interval(values)
        else:
            result.values[j] = None
            result.bounds[j] = stats.mean(values), stats.mean([estimate(trials, j) for trials in best])
    return result


def all_pass(trials: Trials, k: int) -> float:
    return stats.pass_hat(len(trials), trials.count("passed"), k)


def any_passes(trials: Trials, k: int) -> float:
    return stats.pass_at(len(trials), trials.count("passed"), k)


def first_k_pass(trials: Trials, k: int) -> float:
    """pass^k from the first k trials alone. It is noisier than `all_pass`, but stopping at a failure cannot bias it."""
    return float("failed" not in trials[:k])
