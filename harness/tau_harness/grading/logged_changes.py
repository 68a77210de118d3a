"""Read what grading needs from a log whose calls hold their changes, and cannot be run again."""

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from tau_domains.domain import Domain
from tau_domains.task import Task
from tau_domains.untidy import Untidy, named_values
from tau_harness.grading.state_diff import differences
from tau_server.log import Event, with_changes


def strays_from_reference(domain: Domain, task: Task, untidy: Untidy, log: Sequence[Event]) -> bool:
    """Tell whether an unfinished attempt has changed what no right path touches.

    That is a record which was there and which no reference call changes, or a new one in a table which none changes.
    A wrong value in a record that is due to change gets the benefit of the doubt, since nothing can try the rest.
    """
    start = untidy.start
    steps = [step for actions in (task.actions, *task.alternatives) for step in domain.reference(task, actions)]
    due = {(table, key) for step in steps for table, records in step.changes.items() for key in records}
    tables = {table for table, _ in due}
    made = differences(start, with_changes(start.copy(), log), exact=False, unordered=domain.unordered, untidy=untidy)
    return any(
        change.table not in tables or (start.record(change.table, change.key) and (change.table, change.key) not in due)
        for change in made
    )


def stored_texts(task: Task, log: Sequence[Event]) -> Iterator[str]:
    """Yield a line for each text that the episode left in a field which the judge grades."""
    final = {(table, key): new for e in log for table, each in (e.changes or {}).items() for key, new in each.items()}
    for (table, key), record in final.items():
        for name, value in named_values(record, table):
            if any(fnmatchcase(name, pattern) for pattern in task.judged):
                yield f"stored in {name} of {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
