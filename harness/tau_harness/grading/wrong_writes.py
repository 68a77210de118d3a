"""Tell whether an unfinished attempt has made a wrong write, so that playing it again would be a second chance.

An attempt is on a right path if the task's remaining reference writes would bring it to an accepted outcome, and each
of its own writes is one of the reference's, counts towards that outcome, or holds only values that the customer gave.
Where a task is graded by checks, only the domain's hooks can tell what is past repair.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations
from typing import Any

from tau_domains.database import Database
from tau_domains.task import Action, Task
from tau_harness.grading import hooks
from tau_harness.grading.call_rules import broken_call_rules
from tau_harness.grading.grader import Grader
from tau_harness.grading.logged_changes import strays_from_reference
from tau_harness.grading.state_diff import differences
from tau_server.log import Event, calls_run, is_recorded

MAX_TRIES = 300  # ways to finish, for each outcome. Those that replace the fewest writes come first


def has_wrong_write(grader: Grader, task: Task, log: Sequence[Event]) -> bool:
    if _is_past_repair(grader, task, log) or broken_call_rules(task, log):
        return True
    if "state" not in task.graded:
        return False
    if is_recorded(log) or not grader.domain.replayable:
        return strays_from_reference(grader.domain, task, grader.untidy(task), log)
    paths = _Paths(grader, task, " ".join(event.text for event in log if event.kind == "customer").lower())
    done = paths.effective(calls_run(log))
    outcomes = zip((task.actions, *task.alternatives), grader.goals(task), strict=True)
    return bool(done) and not any(paths.can_finish(done, paths.effective(actions), goal) for actions, goal in outcomes)


def _is_past_repair(grader: Grader, task: Task, log: Sequence[Event]) -> bool:
    """Tell whether the domain objects to a call that was made, or knows that a check can no longer be met."""
    if any(note.call is not None for note in grader.objections(task, log)):
        return True
    lost = hooks.ask(grader.domain.unreachable, grader.domain, task, log)
    return any(check not in grader.excused(task, log) for check in lost)


class _Paths:
    def __init__(self, grader: Grader, task: Task, asked: str) -> None:
        self._domain, self._setup, self._asked = grader.domain, grader.setup(task), asked
        self._start = self._setup
        self._untidy = grader.untidy(task)

    def effective(self, actions: Sequence[Action]) -> list[Action]:
        """Return the calls that change something that is graded.

        What they write to ungraded tables, such as unlocking a tool, is there from the start of every path.
        """
        db, kept = self._domain.open(self._setup), []
        for action in actions:
            if self._domain.writes(action.name, action.side):
                before = self._graded(db)
                self._domain.call(db, action.name, action.arguments, action.side)
                if self._graded(db) != before:
                    kept.append(action)
        for table in db.changes().keys() & self._domain.ungraded:
            self._start = {**self._start, table: {**self._start.get(table, {}), **db[table]}}
        return kept

    def can_finish(self, done: list[Action], reference: list[Action], goal: Database) -> bool:
        remaining, own, unwrap = list(reference), [], self._domain.unwrap
        for position, action in enumerate(done):
            if same := next((wanted for wanted in remaining if unwrap(wanted) == unwrap(action)), None):
                remaining.remove(same)
            else:
                own.append(position)
        doubtful = [position for position in own if not self._was_asked_for(done[position], reference)]
        # Only a write that names the same record as one of the agent's can have been replaced by it.
        records = [self._records(action) for action in done]
        rivals = [
            i for i, wanted in enumerate(remaining) if any(_overlap(self._records(wanted), ids) for ids in records)
        ]
        ways = islice(_ways_to_finish(remaining, rivals, [done[position] for position in own]), MAX_TRIES)
        return any(
            self._reaches([*done, *rest], goal)
            and not any(self._reaches([*done[:i], *done[i + 1 :], *rest], goal) for i in doubtful)
            for rest in ways
        )

    def _records(self, action: Action) -> set[str]:
        """Return the ids of the records that a call names."""
        tables, named = (
            [*self._domain.tables.values(), *self._setup.values()],
            _leaves(self._domain.unwrap(action).arguments),
        )
        return {value for value in map(str, named) if any(value in table for table in tables)}

    def _graded(self, db: Database) -> dict[str, Any]:
        return {table: records for table, records in db.changes().items() if table not in self._domain.ungraded}

    def _reaches(self, actions: list[Action], goal: Database) -> bool:
        state = self._domain.after(actions, self._start)
        return not differences(goal, state, exact=False, unordered=self._domain.unordered, untidy=self._untidy)

    def _was_asked_for(self, action: Action, reference: list[Action]) -> bool:
        """Tell whether it differs from a reference write only in values that the customer gave."""
        action = self._domain.unwrap(action)
        return any(
            all(
                value == wanted.arguments.get(key) or all(map(self._was_said, _leaves(value)))
                for key, value in action.arguments.items()
            )
            for wanted in map(self._domain.unwrap, reference)
            if wanted.name == action.name
        )

    def _was_said(self, value: Any) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(str(value).lower())}(?!\w)", self._asked))


def _ways_to_finish(remaining: list[Action], rivals: list[int], own: list[Action]) -> Iterator[Sequence[Action]]:
    """Yield the remaining writes, less any that the agent's have replaced in whole or in part."""
    yield ()
    rest = list(remaining)
    for action in own:
        rest = [_remainder(wanted, action) for wanted in rest]
    yield rest
    if len(remaining) <= 5:  # the agent's order may call for another order of the rest
        yield from permutations(remaining)
    for count in range(len(rivals) + 1):
        for replaced in combinations(rivals, count):
            yield [action for position, action in enumerate(remaining) if position not in replaced]


def _overlap(some: set[str], others: set[str]) -> bool:
    """Tell whether two calls may concern the same record. One that names none may concern any."""
    return not (some and others) or bool(some & others)


def _remainder(wanted: Action, part: Action) -> Action:
    """Return what is left of a write after one that did part of it: a smaller amount, or some of its items."""
    if wanted.name != part.name:
        return wanted
    left = {}
    for key, value in wanted.arguments.items():
        given = part.arguments.get(key)
        if given == value:
            left[key] = value
        elif isinstance(value, int | float) and isinstance(given, int | float) and 0 < given < value:
            left[key] = value - given
        elif isinstance(value, list) and isinstance(given, list) and all(item in value for item in given):
            left[key] = [item for item in value if item not in given]
        else:
            return wanted
    return wanted.model_copy(update={"arguments": left})


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
