"""Sort several runs into groups that can be compared, and work out what their page shows."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import floor, log10
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from tau_domains.errors import InputError
from tau_harness.analysis.comparison import Comparison, Gap, compare
from tau_harness.analysis.summary import Summary
from tau_harness.display import comparison_text
from tau_harness.display.summary_text import agent_label
from tau_harness.report.figures import Figures, Point, Row
from tau_harness.suites.labels import suite_label


@dataclass(frozen=True)
class Run:
    letter: str
    path: Path
    figures: Figures

    @property
    def summary(self) -> Summary:
        return self.figures.summary

    @property
    def label(self) -> str:
        return f"{agent_label(self.summary)} · {self.path.name}"

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {row.task.id: row for row in self.figures.rows}

    @property
    def cost(self) -> float | None:
        """The agent's dollars for an episode. The simulated user and the judge are no part of what it would cost."""
        usage = self.summary.usage.get("agent")
        if usage is None or usage.dollars is None or not self.summary.complete:
            return None
        return usage.dollars / self.summary.episodes

    def kind_score(self, kind: str) -> Point | None:
        score = self.summary.kinds.get(kind)
        return Point(1, score.pass_1, *score.interval) if score and score.interval else None


class Change(NamedTuple):
    """A run against the first of its group."""

    run: Run
    gap: Gap
    answers: list[tuple[str, str]]

    @property
    def result(self) -> str:
        return "worse on these tasks" if self.gap.regression and self.gap.result != "worse" else self.gap.result


@dataclass
class Group:
    """Runs on the same tasks."""

    runs: list[Run]
    comparison: Comparison | None = None
    apart: str = ""
    """Why it cannot be compared with an earlier group of the same domain and suite."""

    @property
    def suite(self) -> str:
        """The suite, with the seed and options that all the runs share."""
        first, *others = (suite_label(run.summary.identity).split(", ") for run in self.runs)
        return ", ".join(part for part in first if all(part in other for other in others))

    @property
    def changes(self) -> list[Change]:
        if not (found := self.comparison):
            return []
        pairs = zip(self.runs[1:], found.gaps, strict=True)
        return [Change(run, gap, comparison_text.answers(found, gap)) for run, gap in pairs]

    @property
    def cautions(self) -> list[str]:
        """What makes the comparison less than like for like."""
        if not self.comparison:
            return []
        title, *settings = comparison_text.unlike_text(self.comparison) or [""]
        unlike = [f"{title} {'; '.join(line.strip() for line in settings)}."] if settings else []
        return [*unlike, *comparison_text.left_out(self.comparison)]

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(kind for run in self.runs for kind in run.summary.kinds))

    @property
    def priced(self) -> list[Run]:
        return [run for run in self.runs if run.cost is not None]

    @property
    def cost_axis(self) -> float:
        """A round number of dollars with some room above the dearest run."""
        least = 1.1 * max(run.cost or 0 for run in self.runs) or 0.01
        unit = 10.0 ** floor(log10(least))
        return next(unit * times for times in (1, 2, 4, 6, 8, 10) if unit * times >= least)

    @property
    def shared(self) -> list[str]:
        """The ids of the tasks that every run has."""
        return [task for task in self.runs[0].rows if all(task in run.rows for run in self.runs)]


def grouped(runs: Sequence[Run]) -> list[Group]:
    """Put each run with the first ones that `compare` accepts it with."""
    by_suite = defaultdict(list)
    for run in runs:
        by_suite[run.summary.domain, run.summary.suite].append(run)
    return [group for alike in by_suite.values() for group in _split(alike)]


def letter(position: int) -> str:
    """Name a run as a spreadsheet names its columns."""
    earlier, last = divmod(position, len(ascii_uppercase))
    return (letter(earlier - 1) if earlier else "") + ascii_uppercase[last]


def _split(runs: list[Run]) -> list[Group]:
    with suppress(InputError):  # the usual case takes one comparison
        return [Group(runs, compare([run.path for run in runs]))]
    groups: list[Group] = []
    for run in runs:
        refusal = ""
        for group in groups:
            try:
                group.comparison = compare([member.path for member in (*group.runs, run)])
            except InputError as error:
                refusal = refusal or str(error)
            else:
                group.runs.append(run)
                break
        else:
            groups.append(Group([run], apart=refusal))
    return groups
