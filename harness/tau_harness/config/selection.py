"""Choose among a suite's tasks."""

import re
from collections.abc import Iterator, Mapping

from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.config.settings import Settings


def select(tasks: list[Task], settings: Settings) -> list[Task]:
    """Return the tasks that --tasks and --limit pick, in the suite's order."""
    if settings.tasks is not None:
        known, wanted = dict.fromkeys(task.id for task in tasks), set()
        for task_id in _ids(settings.tasks, known):
            if task_id not in known:
                some = ", ".join(known) if len(known) < 8 else f"{', '.join(list(known)[:3])}, ... {tasks[-1].id}"
                raise InputError(f"There is no task {task_id!r}. Give --tasks ids from: {some}.")
            wanted.add(task_id)
        tasks = [task for task in tasks if task.id in wanted]
    if not tasks:
        raise InputError("No tasks were chosen. Give --tasks as a list such as 0,3,10-20.")
    return tasks[: settings.limit]


def _ids(text: str, known: Mapping[str, None]) -> Iterator[str]:
    for part in filter(None, map(str.strip, text.split(","))):
        if part not in known and (span := re.fullmatch(r"(\d{1,9})\s*[-–]\s*(\d{1,9})", part)):
            if int(span[1]) > int(span[2]):
                raise InputError(f"The range {part} in --tasks runs backwards. Write {span[2]}-{span[1]}.")
            yield from map(str, range(int(span[1]), int(span[2]) + 1))
        else:
            yield part
