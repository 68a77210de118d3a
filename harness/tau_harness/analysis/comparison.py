"""Compare runs task by task. Pairing takes out the noise that comes from some tasks being harder than others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.analysis import stats
from tau_harness.analysis.regression import Tally, detectable_fall, p_value
from tau_harness.analysis.summary import Range, Summary, Trials, all_pass, first_k_pass, padded, summarise
from tau_harness.results.runfile import read_run
from tau_harness.results.types import Outcome
from tau_harness.suites import SUITES
from tau_harness.suites.labels import is_own_domain

Result = Literal["better", "worse", "no detectable difference", "incomplete"]


class Shift(BaseModel):
    task: str
    before: tuple[int, int]
    """Passed trials, and trials."""
    after: tuple[int, int]


class Gap(BaseModel):
    """One run against the first."""

    run: str
    result: Result
    difference: float | None
    """In pass^k. None while episodes are unscored."""
    interval: Range
    """With unscored episodes, it holds whatever they turn out to be."""
    gained: list[Shift]
    lost: list[Shift]
    regression: bool | None = None
    """Whether it is worse on these very tasks, by an exact test. None while episodes are unscored."""
    p_value: float | None = None
    detectable_fall: float | None = None
    """The least fall that the test would usually find. None if it could miss any."""


class Comparison(BaseModel):
    k: int
    level: float
    """Of each gap's interval. It rises with the number of gaps, so that all of them together hold at 95%."""
    runs: list[Summary]
    gaps: list[Gap]
    unlike: dict[str, list[Any]]
    """Each setting that is not the same in all runs, with its value in each."""
    tasks: int
    """How many all the runs share. The gaps are over these."""
    left_out: dict[str, list[str]]
    """The other tasks, by run."""
    short_ids: dict[str, str] = Field(default={}, exclude=True)


@dataclass(frozen=True)
class Outcomes:
    """Every task's trials in one run."""

    name: str
    tasks: Mapping[str, Trials]
    stop_on_fail: bool = False

    def score(self, task: str, k: int, unscored_as: Outcome) -> float:
        trials = [unscored_as if trial == "unscored" else trial for trial in self.tasks[task]]
        return (first_k_pass if self.stop_on_fail else all_pass)(trials, k)

    def first(self, k: int) -> "Outcomes":
        return Outcomes(self.name, {task: trials[:k] for task, trials in self.tasks.items()}, stop_on_fail=True)

    def tally(self, task: str) -> tuple[int, int]:
        return self.tasks[task].count("passed"), len(self.tasks[task])


def compare(paths: Sequence[Path], k: int | None = None, comparisons: int | None = None) -> Comparison:
    """Compare each run with the first. `comparisons` is how many are made in all, if these are only some."""
    if len(paths) < 2:
        raise InputError("compare needs at least two runs. Give the one to measure against first.")
    summaries, outcomes, tasks = zip(*map(_read, paths), strict=True)
    for summary, own in zip(summaries[1:], tasks[1:], strict=True):
        _check_same_tasks(summaries[0], tasks[0], summary, own)
    if not (shared := [task for task in tasks[0] if all(task in own for own in tasks)]):
        raise InputError("The runs have different tasks, and none in common. Give them the same --tasks and --split.")
    common = set(shared)
    left_out = {
        s.run: rest for s, own in zip(summaries, tasks, strict=True) if (rest := [t for t in own if t not in common])
    }
    outcomes = tuple(replace(one, tasks={task: one.tasks[task] for task in shared}) for one in outcomes)
    shortest = min(summaries, key=lambda summary: summary.k)
    if k is None:  # a run that stops at a failure was made to measure its full k
        k = shortest.k if any(summary.stop_on_fail for summary in summaries) else 1
    if not 1 <= k <= shortest.k:
        raise InputError(f"-k is {k}, and {shortest.run} has k = {shortest.k}. Give a number from 1 to {shortest.k}.")
    level = 1 - (1 - stats.LEVEL) / (comparisons or len(paths) - 1)
    gaps = [_tested(gap(outcomes[0], other, k, level), outcomes[0], other, k, 1 - level) for other in outcomes[1:]]
    return Comparison(
        k=k,
        level=level,
        runs=list(summaries),
        gaps=gaps,
        unlike=_unlike(summaries),
        tasks=len(shared),
        left_out=left_out,
        short_ids={task.id: task.short_id for own in tasks for task in own.values() if task.short_id},
    )


def gap(before: Outcomes, after: Outcomes, k: int, level: float = stats.LEVEL) -> Gap:
    least = list(_least_gains(before, after, k).values())
    most = [-loss for loss in _least_gains(after, before, k).values()]
    low, high = stats.difference_interval(least, level)
    if not (known := sorted(least) == sorted(most)):
        high = stats.difference_interval(most, level)[1]
    open_result: Result = "no detectable difference" if known else "incomplete"
    if before.stop_on_fail or after.stop_on_fail:  # the same trials on both sides, or equal tasks would seem to move
        before, after = before.first(k), after.first(k)

    def shifts(gains: Mapping[str, float]) -> list[Shift]:
        moved = sorted((task for task, gain in gains.items() if gain > 1e-12), key=lambda task: -gains[task])
        return [Shift(task=task, before=before.tally(task), after=after.tally(task)) for task in moved]

    return Gap(
        run=after.name,
        result="better" if low > 0 else "worse" if high < 0 else open_result,
        difference=stats.mean(least) if known else None,
        interval=(low, high),
        gained=shifts(_least_gains(before, after, k)),
        lost=shifts(_least_gains(after, before, k)),
    )


def _tested(one: Gap, before: Outcomes, after: Outcomes, k: int, alpha: float) -> Gap:
    """Add the test within tasks."""
    if any("unscored" in trials for run in (before, after) for trials in run.tasks.values()):
        return one
    if before.stop_on_fail or after.stop_on_fail:  # its trials are not interchangeable, so a task counts as one
        pairs = (
            ("failed" not in before.tasks[task][:k], "failed" not in after.tasks[task][:k]) for task in before.tasks
        )
        tallies = [Tally(int(then), 1, int(now), 1) for then, now in pairs]
    else:
        tallies = [Tally(*before.tally(task), *after.tally(task)) for task in before.tasks]
    p = p_value(tallies)
    return one.model_copy(
        update={"regression": p <= alpha + 1e-12, "p_value": p, "detectable_fall": detectable_fall(tallies, alpha)}
    )


def _least_gains(before: Outcomes, after: Outcomes, k: int) -> dict[str, float]:
    """By task, if every unscored episode went against `after`."""
    return {task: after.score(task, k, "failed") - before.score(task, k, "passed") for task in before.tasks}


def _read(path: Path) -> tuple[Summary, Outcomes, dict[str, Task]]:
    with read_run(path) as run:
        summary, played = summarise(run), defaultdict(list)
        for episode in run.episodes(logs=False):
            played[episode.task].append(episode.outcome)
        stopping = summary.stop_on_fail
        return summary, Outcomes(summary.run, padded(played, run.trials, stopping), stopping), run.tasks


def _check_same_tasks(a: Summary, tasks_a: dict[str, Task], b: Summary, tasks_b: dict[str, Task]) -> None:
    both = f"{a.run} and {b.run}"
    for name, flag in (("domain", "--server"), ("suite", "--suite")):
        if (ours := getattr(a, name)) != (theirs := getattr(b, name)):
            raise InputError(f"{both} differ in their {name}: {ours} and {theirs}. Run both with the same {flag}.")
    ignored = ["source", "kind"]
    releases = {summary.identity.get("versions", {}).get("tau-harness") for summary in (a, b)}
    if len(releases) > 1 and not (SUITES[a.suite].upstream or is_own_domain(a.identity)):
        ignored += ["script", "instruction"]  # a later release may word a generated task differently
    options_a, options_b = (summary.identity.get("options", {}) for summary in (a, b))
    options_differ = any(options_b.get(name, value) != value for name, value in options_a.items())
    for task, ours in tasks_a.items():
        if task not in tasks_b or (options_differ and ours.source and ours.source == tasks_b[task].source):
            continue  # a mode or a retrieval may convert the same task in its own way
        graded = (name for name in Task.model_fields if name not in ignored)
        if field := next((name for name in graded if getattr(ours, name) != getattr(tasks_b[task], name)), None):
            raise InputError(
                f"{both} have the same task ids but different tasks: task {task} differs in its {field}. "
                "Run both with the same --seed, --split and --task-file, and replay a recording with --fresh-tasks."
            )


def _unlike(summaries: Sequence[Summary]) -> dict[str, list[Any]]:
    settings = [dict(_flat({**_with_wording(s), "k": s.k, "stop_on_fail": s.stop_on_fail})) for s in summaries]
    names = dict.fromkeys(name for own in settings for name in own if name != "tasks_digest")
    values = {name: [own.get(name) for own in settings] for name in names}
    return {name: seen for name, seen in values.items() if any(value != seen[0] for value in seen)}


def _with_wording(summary: Summary) -> dict[str, Any]:
    """Return a run's identity. A live run from before there was a choice of wording had ours."""
    identity = dict(summary.identity)
    if SUITES[summary.identity["suite"]].upstream and "prompts" in identity:  # a replay has no prompts
        identity.setdefault("wording", "ours")
    return identity


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif (
            value is not False and value != [] and (name, value) != ("flaky", 0)
        ):  # as good as not set, which is all that a recording can say
            yield prefix + name, value
