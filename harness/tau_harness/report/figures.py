"""The figures that the page and the plots show beyond the summary."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isfinite
from statistics import median
from typing import NamedTuple

from tau_domains.task import Task
from tau_harness.analysis import stats
from tau_harness.analysis.summary import Range, Summary, Trials, all_pass, curve, padded
from tau_harness.display.overview import overview
from tau_harness.display.summary_text import dollar_text
from tau_harness.display.transcript import write_tools
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode, dollars

MOST_GROUPS, BINS = 16, 20


class Point(NamedTuple):
    """An estimate with its interval. While episodes are unscored there is no value, and the range is its bounds."""

    k: int
    value: float | None
    low: float
    high: float


class Group(NamedTuple):
    label: str
    tasks: int
    success: Point


@dataclass(frozen=True)
class Spread:
    """How a quantity is distributed over the episodes that have it."""

    title: str
    text: Callable[[float], str]
    passed: list[float]
    failed: list[float]

    @cached_property
    def values(self) -> list[float]:
        return sorted(self.passed + self.failed)

    @property
    def facts(self) -> dict[str, float]:
        tail = self.values[ceil(len(self.values) * 0.9) - 1]
        return {"mean": stats.mean(self.values), "median": median(self.values), "90th percentile": tail}

    @property
    def bins(self) -> list[tuple[int, int]]:
        """How many passed and failed episodes fall in each of equal ranges."""
        low, span = self.values[0], self.values[-1] - self.values[0]
        if all(value == int(value) for value in self.values):  # or some bins would hold more whole numbers than others
            width: float = ceil((span + 1) / BINS)
            count = min(int(span // width) + 1, BINS)
        else:
            width, count = span / BINS or 1, BINS if span else 1
        passed, failed = (
            Counter(min(int((value - low) / width), count - 1) for value in values)
            for values in (self.passed, self.failed)
        )
        return [(passed[position], failed[position]) for position in range(count)]


class Row(NamedTuple):
    """A task in the grid."""

    task: Task
    writes: int
    trials: int
    nothing_passes: bool
    episodes: list[Episode]

    @property
    def failures(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.outcome == "failed"]

    @property
    def scored(self) -> int:
        return sum(episode.outcome != "unscored" for episode in self.episodes)

    @property
    def example(self) -> Episode:
        """A failure with the task's most frequent cause."""
        kinds = Counter(episode.cause.kind for episode in self.failures if episode.cause)
        return max(self.failures, key=lambda e: kinds[e.cause.kind] if e.cause else 0)

    @property
    def reason(self) -> str:
        example = self.example
        return shortened(example.cause.detail if example.cause else " ".join(example.verdict.reasons))


class Figures:
    def __init__(self, run: RunReader) -> None:
        self.summary = overview(run)
        self.write_tools = write_tools(run)
        played: dict[str, list[Episode]] = defaultdict(list)
        for episode in run.episodes(logs=False):
            played[episode.task].append(episode.model_copy(update={"output": ""}))
        planned, floor = run.trials, run.floor_tasks
        self.rows = [
            Row(task, sum(a.name in self.write_tools for a in task.actions), planned[key], key in floor, played[key])
            for key, task in run.tasks.items()
        ]
        ranks = {entry.task: rank for rank, entry in enumerate(self.summary.failing)}
        self.worst_first = sorted(self.rows, key=lambda row: ranks.get(row.task.id, len(ranks)))
        # With --stop-on-fail only tasks that passed have later trials, which would flatter any average.
        self._planned = dict.fromkeys(planned, 1) if self.summary.stop_on_fail else planned
        self._counted = [e for row in self.rows for e in row.episodes if e.trial < self._planned[e.task]]
        self.scored = [episode for episode in self._counted if episode.outcome != "unscored"]
        self.curves = curves(self.summary)
        # As in `show`. A calibration agent does not converse, so its causes and findings mean nothing.
        self.causes = {} if self.summary.calibration else self.summary.causes
        self.findings = {} if self.summary.calibration else self.summary.findings
        self.disagreements = [episode for row in self.rows for episode in row.episodes if episode.disagreement]
        self.doubted = any(episode.doubts for row in self.rows for episode in row.episodes)
        self.unseen = any(e.documents and e.documents.unseen for row in self.rows for e in row.episodes)
        self.diagnoses = [episode.diagnosis for row in self.rows for episode in row.episodes if episode.diagnosis]
        self.faults = _tally(diagnosis.fault for diagnosis in self.diagnoses if diagnosis.fault)

    @property
    def worst(self) -> list[Row]:
        return [row for row in self.worst_first[:5] if row.failures]

    @cached_property
    def breakdowns(self) -> dict[str, list[Group]]:
        """pass^1 by what the run knows about its tasks and users."""
        trials = padded(_outcomes(self._counted), self._planned)
        by_writes, by_kind = defaultdict(list), defaultdict(list)
        for row in sorted(self.rows, key=lambda row: row.writes):
            by_writes[_writes_label(row.writes)].append(trials[row.task.id])
            by_kind[row.task.kind or "n/a"].append(trials[row.task.id])
        found = {"number of writes": [self._group(label, tasks) for label, tasks in by_writes.items()]}
        if any(row.task.kind for row in self.rows):
            found["kind of task"] = self._weakest_first(by_kind)
        # An episode that is still to be played has no persona yet, so there would be no true bounds.
        if len(self._counted) == sum(self._planned.values()) and any(e.persona for e in self._counted):
            by_persona = defaultdict(list)
            for episode in self._counted:
                by_persona[episode.persona or "n/a"].append(episode)
            met = {name: list(_outcomes(episodes).values()) for name, episodes in by_persona.items()}
            found["persona"] = self._weakest_first(met)
        return found

    @property
    def effort(self) -> list[Spread]:
        spreads = self._spread("Agent’s messages and calls", _number, lambda episode: episode.steps)
        spreads += self._spread("Time", duration, lambda episode: episode.seconds)
        if self.summary.dollars is not None:
            spreads += self._spread("Cost", dollar_text, lambda e: dollars(e.usage.values()) if e.usage else None)
        return spreads

    @property
    def own_metrics(self) -> list[Spread]:
        return self._named(lambda episode: episode.metrics)

    @property
    def ratings(self) -> list[Spread]:
        return self._named(lambda episode: episode.diagnosis.ratings if episode.diagnosis else {})

    def _group(self, label: str, tasks: Sequence[Trials]) -> Group:
        found = curve(tasks, 1, all_pass)
        if self.summary.complete:
            return Group(label, len(tasks), _points(found.values, found.intervals)[0])
        return Group(label, len(tasks), _bounds(found.values, found.bounds)[0])

    def _weakest_first(self, tasks: Mapping[str, Sequence[Trials]]) -> list[Group]:
        labels = sorted(tasks, key=lambda label: -len(tasks[label]))
        kept = labels if len(labels) <= MOST_GROUPS else labels[: MOST_GROUPS - 1]
        groups = [self._group(label, tasks[label]) for label in kept]
        groups.sort(key=lambda group: group.success.low if group.success.value is None else group.success.value)
        if rest := labels[len(kept) :]:
            groups.append(self._group(f"{len(rest):,} others", [trials for label in rest for trials in tasks[label]]))
        return groups

    def _named(self, values: Callable[[Episode], Mapping[str, float]]) -> list[Spread]:
        def spread(name: str) -> list[Spread]:
            return self._spread(name, _number, lambda episode: values(episode).get(name))

        names = dict.fromkeys(name for episode in self.scored for name in values(episode))
        return [found for name in names for found in spread(name)]

    def _spread(self, title: str, text: Callable[[float], str], of: Callable[[Episode], float | None]) -> list[Spread]:
        """Empty if no episode has the quantity: absent is not zero."""
        values: dict[str, list[float]] = {"passed": [], "failed": []}
        for episode in self.scored:
            if (value := of(episode)) is not None and isfinite(value):
                values[episode.outcome].append(value)
        return [Spread(title, text, values["passed"], values["failed"])] if any(values.values()) else []


def curves(summary: Summary) -> dict[str, list[Point]]:
    """By name. Only what the run can estimate without bias is there."""
    if not summary.complete:
        return {"pass^k": _bounds(summary.pass_hat, summary.pass_hat_bounds)}
    found = {"pass^k": _points(summary.pass_hat, summary.pass_hat_interval)}
    if not summary.stop_on_fail:
        found["pass@k"] = _points(summary.pass_at, summary.pass_at_interval)
    return found


def shown_id(task: Task) -> str:
    return task.short_id or task.id


def shortened(text: str) -> str:
    return text if len(text) <= 240 else f"{text[:239]}…"


def words(kind: str) -> str:
    return kind.replace("_", " ").replace("customers ", "customer’s ").capitalize()


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _points(values: Mapping[int, float | None], ranges: Mapping[int, Range]) -> list[Point]:
    return [Point(k, values.get(k), low, high) for k, (low, high) in ranges.items()]


def _bounds(values: Mapping[int, float | None], bounds: Mapping[int, Range]) -> list[Point]:
    """A value that no unscored episode can change is both of its bounds."""
    return _points({}, {k: bounds[k] if value is None else (value, value) for k, value in values.items()})


def _tally(kinds: Iterable[str]) -> dict[str, int]:
    return dict(Counter(kinds).most_common())


def _outcomes(episodes: Iterable[Episode]) -> dict[str, Trials]:
    tasks = defaultdict(list)
    for episode in episodes:
        tasks[episode.task].append(episode.outcome)
    return dict(tasks)


def _writes_label(writes: int) -> str:
    if writes >= 4:  # ranges that double, so that a suite of long tasks has several too
        least = 1 << (writes.bit_length() - 1)
        return f"{least} to {2 * least - 1} writes"
    return {0: "no write", 1: "1 write"}.get(writes, f"{writes} writes")
