"""Choose among a suite's tasks."""

import re
from collections.abc import Collection, Iterator, Mapping

from tau_domains.errors import InputError, unknown
from tau_domains.task import Task
from tau_harness.config.settings import Settings


def select(tasks: list[Task], settings: Settings, failed: Collection[str] | None = None) -> list[Task]:
    """Return the tasks that --tasks, --kind, --failed-in and --limit pick, in the suite's order."""
    kinds = _kinds(tasks, settings)
    if settings.tasks is not None:
        known = {task.short_id: task.id for task in tasks if task.short_id} | {task.id: task.id for task in tasks}
        wanted = set()
        for task_id in _ids(settings.tasks, known):
            if task_id not in known:
                ids = [task.short_id or task.id for task in tasks]
                some = ", ".join(ids) if len(ids) < 8 else f"{', '.join(ids[:3])}, ... {ids[-1]}"
                raise InputError(f"There is no task {task_id!r}. Give --tasks ids from: {some}.")
            wanted.add(known[task_id])
        tasks = [task for task in tasks if task.id in wanted]
    if not tasks:
        raise InputError("No tasks were chosen. Give --tasks as a list such as 0,3,10-20.")
    tasks = [task for task in tasks if (not kinds or task.kind in kinds) and (failed is None or task.id in failed)]
    if not tasks:
        raise InputError("No task meets all of --tasks, --kind and --failed-in. Leave one out.")
    return tasks[: settings.limit]


def _kinds(tasks: list[Task], settings: Settings) -> set[str]:
    known = {task.kind.lower(): task.kind for task in tasks if task.kind}
    wanted = [
        part.strip() for given in settings.kind for part in ([given] if given.lower() in known else given.split(","))
    ]
    if wanted and not known:
        raise InputError("These tasks have no kinds. Choose them with --tasks in place of --kind.")
    if strange := [name for name in wanted if name.lower() not in known]:
        raise unknown("kind", strange[0], sorted(known.values()))
    return {known[name.lower()] for name in wanted}


def _ids(text: str, known: Mapping[str, str]) -> Iterator[str]:
    for part in filter(None, map(str.strip, text.split(","))):
        if part not in known and (span := re.fullmatch(r"(\d{1,9})\s*[-–]\s*(\d{1,9})", part)):
            if int(span[1]) > int(span[2]):
                raise InputError(f"The range {part} in --tasks runs backwards. Write {span[2]}-{span[1]}.")
            yield from map(str, range(int(span[1]), int(span[2]) + 1))
        else:
            yield part
