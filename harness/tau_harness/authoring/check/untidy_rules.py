"""Run a task's reference calls twice, find what would fail a right agent, and give the lines that put it right."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from tau_domains.database import Database
from tau_domains.domain import Domain, Step
from tau_domains.task import Task
from tau_domains.untidy import Untidy, named_values
from tau_harness.authoring.check.findings import Flaw
from tau_harness.authoring.check.givens import scenarios, words
from tau_harness.grading.state_diff import differences

_WORDS_IN_FREE_TEXT = 4
_NOTE = re.compile(r"(?:notes?|comments?|remarks?|memo)$", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"\w[\w./-]*")


def untidy_flaws(domain: Domain, task: Task) -> Iterator[Flaw]:
    if "state" not in task.graded:
        return
    untidy = Untidy.of(domain, task, domain.open(domain.setup_of(task)))
    for actions in filter(None, (task.actions, *task.alternatives)):
        runs = domain.reference(task, actions), domain.reference(task, actions, again=True)
        first, second = (_state(untidy.start, steps) for steps in runs)
        generated = _generated(first, second, untidy)
        found = differences(
            first, second, exact=False, unordered=domain.unordered, untidy=replace(untidy, generated=generated)
        )
        varying = [".".join(filter(None, (d.table, re.sub(r"\[\d+\]", "", d.field)))) for d in found]
        given = json.dumps([action.arguments for action in actions], ensure_ascii=False)
        new = [value for value in _new_values(first, untidy.start) if not _is_covered(value[1], untidy)]
        varying += [name for _, name, value in new if _is_now(value) and str(value) not in given]
        lines = [_line("generated", generated)] if generated != untidy.generated else []
        lines += [_line("ignore", list(dict.fromkeys(varying)))] if varying else []
        if lines:
            replaces = ", in place of the present `generated`" if untidy.generated not in ({}, generated) else ""
            yield Flaw("untidy_records", f"Add {' and '.join(lines)}{replaces}", task.id)
        free = [(key, name, value) for key, name, value in new if _is_free_text(name, value, given, task)]
        if free:
            lines = [_line("loose", {name: ["WORD"] for _, name, _ in free})]
            # A record with no id goes by its content, so other words make it another record.
            keyless = {table: () for (table, key), _, value in free if value[:20] in key and table not in generated}
            yield Flaw(
                "free_text", " and ".join([f"Add {lines[0]}", *filter(None, [_line("generated", keyless)])]), task.id
            )


def _state(start: Database, steps: Sequence[Step]) -> Database:
    db = start.copy()
    for step in steps:
        db.apply(step.changes)
    return db


def _generated(first: Database, second: Database, untidy: Untidy) -> dict[str, Sequence[str]]:
    """Return the rule for generated ids, with the tables whose new ids differ and the fields that hold those."""
    generated = dict(untidy.generated)
    for table, key in sorted(first.touched()):
        is_new = first.record(table, key) is not None and untidy.start.record(table, key) is None
        if is_new and second.record(table, key) is None and not untidy.ignores(table):
            holders = [name for _, name, value in _new_values(first, untidy.start) if str(value) == key]
            generated[table] = list(dict.fromkeys([*generated.get(table, ()), *holders]))
    return generated


def _new_values(state: Database, start: Database) -> Iterator[tuple[tuple[str, str], str, Any]]:
    """Yield each value that the calls stored, with its record's table and id and its field's name."""
    for place in sorted(state.touched()):
        old = set(named_values(start.record(*place), place[0]))
        yield from ((place, *pair) for pair in named_values(state.record(*place), place[0]) if pair not in old)


def _is_covered(name: str, untidy: Untidy) -> bool:
    steps = name.split(".")
    ignored = any(untidy.ignores(".".join(steps[:length])) for length in range(1, len(steps) + 1))
    return ignored or untidy.words(name) is not None


def _is_now(value: Any) -> bool:
    """Tell whether a value is today's date or the present time, which two runs in a row may not show to vary."""
    if type(value) in (int, float):
        return any(abs(value / unit - time.time()) < 600 for unit in (1, 1000))
    days = (datetime.now(UTC) + timedelta(hours=hours) for hours in (-12, 0, 14))  # in any time zone
    return isinstance(value, str) and any(value.startswith(day.date().isoformat()) for day in days)


def _is_free_text(name: str, value: Any, given: str, task: Task) -> bool:
    """Tell whether the reference wrote it, and it is a note, or a sentence that the customer does not dictate."""
    if not isinstance(value, str) or not (text := " ".join(words(value))) or text not in " ".join(words(given)):
        return False
    dictated = all(text in " ".join(words(told)) for told in scenarios(task))
    return bool(_NOTE.search(name)) or (len(value.split()) >= _WORDS_IN_FREE_TEXT and not dictated)


def _line(key: str, value: Any) -> str:
    return f"`{key}: {_flow(value)}`" if value else ""


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        return value if _PLAIN_NAME.fullmatch(value) else json.dumps(value, ensure_ascii=False)
    return f"[{', '.join(map(_flow, value))}]"
