"""Compare runs task by task. Pairing takes out the noise that comes from some tasks being harder than others."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.analysis import stats
from tau_harness.analysis.summary import Range, Summary, Trials, all_pass, first_k_pass, padded, summarise
from tau_harness.display.summary_text import dollar_text, how_to_complete, percent
from tau_harness.results.runfile import read_run
from tau_harness.results.types import Outcome
from tau_server.console import printable

Result = Literal["better", "worse", "no detectable difference", "incomplete"]

SHOWN = 12
_LABELS = {"domain_digest": "data, policy or tools"}
_OF_THE_AGENT = ("agent", "params.agent", "prompts.agent", "no_policy")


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


class Comparison(BaseModel):
    k: int
    level: float
    """Of each gap's interval. It rises with the number of gaps, so that all of them together hold at 95%."""
    runs: list[Summary]
    gaps: list[Gap]
    unlike: dict[str, list[Any]]
    """Each setting that is not the same in all runs, with its value in each."""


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


def compare(paths: Sequence[Path], k: int | None = None) -> Comparison:
    if len(paths) < 2:
        raise InputError("compare needs at least two runs. Give the one to measure against first.")
    summaries, outcomes, tasks = zip(*map(_read, paths), strict=True)
    for summary, own in zip(summaries[1:], tasks[1:], strict=True):
        _check_same_tasks(summaries[0], tasks[0], summary, own)
    shortest = min(summaries, key=lambda summary: summary.k)
    if k is None:  # a run that stops at a failure was made to measure its full k
        k = shortest.k if any(summary.stop_on_fail for summary in summaries) else 1
    if not 1 <= k <= shortest.k:
        raise InputError(f"-k is {k}, and {shortest.run} has k = {shortest.k}. Give a number from 1 to {shortest.k}.")
    level = 1 - (1 - stats.LEVEL) / (len(paths) - 1)
    gaps = [gap(outcomes[0], other, k, level) for other in outcomes[1:]]
    return Comparison(k=k, level=level, runs=list(summaries), gaps=gaps, unlike=_unlike(summaries))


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
    if odd := [task for task in (*tasks_a, *tasks_b) if task not in tasks_a or task not in tasks_b]:
        raise InputError(
            f"{both} have different tasks ({len(tasks_a)} and {len(tasks_b)}): task {odd[0]} is in only one. "
            "Run both with the same --tasks, --limit and --split."
        )
    for task, ours in tasks_a.items():
        graded = (name for name in Task.model_fields if name not in ("source", "kind"))
        if field := next((name for name in graded if getattr(ours, name) != getattr(tasks_b[task], name)), None):
            raise InputError(
                f"{both} have the same task ids but different tasks: task {task} differs in its {field}. "
                "Run both with the same --seed, --split and --task-file, and replay a recording with --fresh-tasks."
            )


def _unlike(summaries: Sequence[Summary]) -> dict[str, list[Any]]:
    settings = [dict(_flat({**s.identity, "k": s.k, "stop_on_fail": s.stop_on_fail})) for s in summaries]
    names = dict.fromkeys(name for own in settings for name in own if name != "tasks_digest")
    values = {name: [own.get(name) for own in settings] for name in names}
    return {name: seen for name, seen in values.items() if any(value != seen[0] for value in seen)}


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not False and value != []:  # as good as not set, which is all that a recording can say
            yield prefix + name, value


def comparison_text(comparison: Comparison) -> str:
    first, k = comparison.runs[0], comparison.k
    sections = [[f"{first.domain} ({first.suite}) · {first.tasks} tasks, paired"], _table(comparison.runs, k)]
    for one in comparison.gaps:
        low, high = map(_points, one.interval)
        size = "" if one.difference is None else f"{_points(one.difference)} points, "
        allowing = ", whatever the unscored episodes turn out to be" * (one.difference is None)
        sections.append(
            [
                f"{one.run} against {first.run}: {one.result}.",
                f"  pass^{k}: {size}{100 * comparison.level:.3g}% interval {low} to {high}{allowing}.",
                *_shifts("Gained", one.gained),
                *_shifts("Lost", one.lost),
            ]
        )
    own = {name: values for name, values in comparison.unlike.items() if name.startswith(_OF_THE_AGENT)}
    design = {name: values for name, values in comparison.unlike.items() if name in ("k", "stop_on_fail")}
    others = {name: values for name, values in comparison.unlike.items() if name not in own | design}
    sections += [
        _settings("The agents differ in:", {name: values for name, values in own.items() if name != "agent"}),
        _settings("The runs are unlike in more than the agent, so a gap may not be the agent's doing:", others),
        [f"{s.run} is incomplete. {how_to_complete(s)}" for s in comparison.runs if not s.complete],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def _table(runs: Sequence[Summary], k: int) -> list[str]:
    rows = [["run", "agent", "trials", f"pass^{k}", "95% interval", "cost"]]
    for run in runs:
        if (value := run.pass_hat[k]) is None:
            score = [" to ".join(map(percent, run.pass_hat_bounds[k])), f"{run.scored} of {run.episodes} scored"]
        else:
            score = [percent(value), " to ".join(map(percent, run.pass_hat_interval[k]))]
        trials = f"up to {run.k}" if run.stop_on_fail else str(run.k)
        rows.append([run.run, run.agent, trials, *score, dollar_text(run.dollars) if run.usage else "-"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _shifts(title: str, shifts: Sequence[Shift]) -> list[str]:
    items = ["{} ({}/{} → {}/{})".format(shift.task, *shift.before, *shift.after) for shift in shifts[:SHOWN]]
    more = f" The first {SHOWN} follow, and --json lists all." * (len(shifts) > SHOWN)
    rows = ["    " + "   ".join(items[start : start + 4]) for start in range(0, len(items), 4)]
    return [f"  {title} on {len(shifts)} task{'s' * (len(shifts) != 1)}.{more}", *rows]


def _settings(title: str, settings: Mapping[str, list[Any]]) -> list[str]:
    lines = []
    for name, values in settings.items():
        shown = [
            "not set" if value is None else value if isinstance(value, str) else json.dumps(value) for value in values
        ]
        long = name in _LABELS or any(len(text) > 60 or "\n" in text for text in shown)
        lines.append(f"  {_LABELS.get(name, name)}: {'not the same' if long else ' | '.join(shown)}")
    return [title, *lines] if lines else []


def _points(difference: float) -> str:
    return f"{round(100 * difference, 1) + 0.0:+.1f}"
