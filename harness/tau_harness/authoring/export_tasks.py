"""Write a suite's tasks as a task file."""

from pathlib import Path

from tau_domains.domain import Domain
from tau_domains.folder.task_file import failures, stored
from tau_domains.source import Source
from tau_domains.task import Task
from tau_domains.text_files import unused_path
from tau_harness.authoring.check.checker import tasks_as_written
from tau_harness.authoring.saving import Output
from tau_harness.config.selection import select
from tau_harness.config.settings import Settings
from tau_server.console import counted
from tau_server.shell import quote


def export(
    source: Source, split: str | None, ids: str | None, drop_failed: bool, out: Path | None, overwrite: bool
) -> str:
    """Write the chosen tasks to a file, and return the text to print."""
    domain = source.domain()
    output = task_output(domain, out, overwrite)
    tasks = select(tasks_as_written(source, domain, split), Settings(tasks=ids))
    if source.published:  # Sierra's own form of a task would not follow an edit
        tasks = [task.model_copy(update={"source": None}) for task in tasks]
    failing = ", ".join(task.id for task in tasks if next(failures(task, domain), None))
    lines, note = [f"Wrote {counted(len(tasks), 'task')} to {output.path}."], run_with(source)
    if failing and drop_failed:
        tasks = [_without_failures(task, domain) for task in tasks]
        lines.append(f"Reference actions that fail were left out of: {failing}. Doing nothing may pass those tasks.")
    elif failing:
        note += " To leave out the actions that fail, export again with --drop-failed."
        lines.append(f"A run refuses this file, because a reference action fails in: {failing}.")
        lines.append("Fix those tasks, or export again with --drop-failed, which keeps the goals as they are.")
    output.save(stored(tasks, note))
    return "\n".join([*lines, next_step(source, output.path, check=bool(failing) and not drop_failed)])


def task_output(domain: Domain, out: Path | None, overwrite: bool) -> Output:
    return Output(out or unused_path(Path(), f"{domain.name}-tasks", ".yaml"), overwrite)


def run_with(source: Source) -> str:
    """Return the sentence for a file's note on how to run it. It holds no path, because files are shared."""
    name = source.folder.name if source.folder else source.name
    return f"Run with --server {quote(name, *_flags(source))}."


def next_step(source: Source, task_file: Path, *, check: bool = False) -> str:
    data = ["--data", str(source.data)] if source.data else []
    words = quote(source.name, *_flags(source), *data, "--task-file", str(task_file))
    return f"Next: tau-harness check {words}" if check else f"Next: tau-harness --server {words} --agent oracle"


def _flags(source: Source) -> list[str]:
    """Return the flags that give a run the data for which the tasks were written."""
    if source.published:
        chosen = [(f"--{name}", value) for name, value in source.options.items() if value != source.choices[name][0]]
        return ["--suite", source.suite, *(word for pair in chosen for word in pair)]
    return ["--seed", str(source.seed)] if source.seed and not source.folder else []


def _without_failures(task: Task, domain: Domain) -> Task:
    """Remove the actions that fail. They change nothing, so the goal stays the same."""
    failed = {failure.place for failure in failures(task, domain)}
    actions = [action for i, action in enumerate(task.actions) if ("actions", i) not in failed]
    alternatives = [
        [action for j, action in enumerate(other) if ("alternatives", i, j) not in failed]
        for i, other in enumerate(task.alternatives)
    ]
    return task.model_copy(update={"actions": actions, "alternatives": alternatives})
