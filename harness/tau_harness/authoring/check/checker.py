"""Find bad tasks and tools before they cost money."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.folder.task_file import tasks_in
from tau_domains.folder.yaml_reader import read_document
from tau_domains.source import Source
from tau_domains.task import Task
from tau_harness.authoring.check.findings import Flaw, flaws_text
from tau_harness.authoring.check.run_rules import run_flaws
from tau_harness.authoring.check.task_rules import TaskRules
from tau_harness.authoring.check.tool_rules import tool_flaws
from tau_harness.results.runfile import read_run
from tau_harness.suites.benchmark import stored_benchmark
from tau_server.console import counted


@dataclass(frozen=True)
class Checked:
    domain: Domain
    tasks: int
    flaws: list[Flaw]

    @property
    def errors(self) -> int:
        return sum(flaw.level == "error" for flaw in self.flaws)

    def as_json(self) -> dict[str, Any]:
        return {
            "domain": self.domain.name,
            "suite": self.domain.edition.name,
            "tasks": self.tasks,
            "errors": self.errors,
            "warnings": len(self.flaws) - self.errors,
            "findings": [flaw.as_json() for flaw in self.flaws],
        }

    def text(self) -> str:
        tools = len(self.domain.offered) + len(self.domain.sides["customer"])
        looked_at = f"{counted(self.tasks, 'task')} and {counted(tools, 'tool')}"
        found = f"{counted(self.errors, 'error')}, {counted(len(self.flaws) - self.errors, 'warning')}"
        unruled = (
            "" if self.domain.rules else " The tasks were not checked against the policy, which needs rules as code."
        )
        return f"{flaws_text(self.flaws)}\n{self.domain.name}: checked {looked_at}. {found}.{unruled}".lstrip()


def check_tasks(domain: Domain, tasks: Sequence[Task], more: Sequence[Flaw] = ()) -> Checked:
    rules = TaskRules(domain)
    flaws = tool_flaws(domain, tasks, rules.givens.links) if domain.replayable else []  # a server gets no made-up calls
    if domain.ignore or domain.generated or any(task.ignore or task.generated for task in tasks):
        # The tools are known to vary, and `untidy_records` finds what is not yet allowed for.
        flaws = [flaw for flaw in flaws if flaw.rule not in ("not_deterministic", "clock_or_chance")]
    for task in tasks:
        flaws += rules.flaws(task)
        rules.remember(task)
    return Checked(domain, len(tasks), [*flaws, *more])


def check_run(path: Path) -> Checked:
    with read_run(path) as run:
        suite = stored_benchmark(run, run.settings)
        return check_tasks(suite.domain, list(suite.tasks.values()), list(run_flaws(run)))


def tasks_as_written(source: Source, domain: Domain, split: str | None, task_file: Path | None = None) -> list[Task]:
    """With the faults for which a run would refuse them."""
    if task_file and split:
        raise InputError("--split chooses among a suite's own tasks, which --task-file replaces. Leave one out.")
    if not split and (path := task_file or source.task_file):
        return tasks_in(read_document(path), domain, lenient=True, source=source)
    return source.tasks(domain, split)
