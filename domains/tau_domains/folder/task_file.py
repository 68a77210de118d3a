"""Read and write task files, as YAML or JSON. What is stored in this form must open in every later release."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from tau_domains.documents.table import DOCUMENTS
from tau_domains.domain import Domain, Result
from tau_domains.errors import InputError, suggestion, warn
from tau_domains.external.domain import ServerDomain
from tau_domains.folder.task_reader import TaskReader, always_transfers, task_schema
from tau_domains.folder.validate import Shape
from tau_domains.folder.yaml_reader import Document, FieldError, check_version, is_json, read_document, within
from tau_domains.shared_tools import HANDOFF
from tau_domains.source import Source
from tau_domains.suites.sierra_tasks import convert_all, named_entries, some_of, tau3_entries
from tau_domains.suites.tau3 import convert_task
from tau_domains.task import Action, Task
from tau_domains.tools import Schema
from tau_domains.untidy import holds, named_values

VERSION = 2

_FILE: Schema = {
    "type": "object",
    "properties": {
        "$schema": {"type": "string"},
        "version": {"type": "integer", "description": f"The version of this format, up to {VERSION}."},
        "note": {"type": "string", "description": "What the tasks are for, and who wrote them."},
        "tasks": {"type": "array", "minItems": 1},
    },
    "required": ["tasks"],
    "additionalProperties": False,
}


class Failure(NamedTuple):
    place: tuple[str | int, ...]
    action: Action
    result: Result


_FIELDS_OF_VERSION_1 = {
    "Task": "id instruction actions alternatives outputs handoff setup script assertions graded kind customer source",
    "Action": "name arguments",
    "Script": "identity background requests",
    "Request": "say facts change pushback otherwise question",
    "Fact": "say cues",
}


def read_tasks(path: Path, domain: Domain, source: Source | None = None) -> list[Task]:
    """Read tasks for a run, which refuses a write that fails: the goal would be reached by doing nothing."""
    document = read_document(path)
    tasks = tasks_in(document, domain, lenient=False, source=source)
    if tau3_entries(document.value):
        _check_upstream_writes(tasks, domain, path)
        return tasks
    for position, task in enumerate(tasks):
        if fault := next(_faults(task, domain), None):
            place, cause = fault
            where = document.where([*_place_of_tasks(document), position, *place])
            note = _note(document)
            raise InputError(f"{where}: task {task.id} {cause} `tau-harness check` lists all such faults.{note}")
    return tasks


def tasks_in(document: Document, domain: Domain, *, lenient: bool, source: Source | None = None) -> list[Task]:
    """Return a file's tasks. `lenient` lets through actions that do not fit their tools, for `check` to report.

    `source` matters only for tau2's format, which some domains convert in their own way.
    """
    try:
        if entries := tau3_entries(document.value):
            plain = entries if is_json(document.path) else Shape({}).typed(entries)
            named = named_entries(plain)
            return convert_all(named, lambda _, raw: convert_task(source, domain, raw), domain, document.path.name)
        return _read_entries(document, TaskReader(domain, lenient=lenient))
    except FieldError as error:
        raise document.error(error) from None


def failures(task: Task, domain: Domain) -> Iterator[Failure]:
    """Yield the reference actions that fail. A read may be turned down, as when a customer gives a wrong email."""
    for place, actions in outcomes(task):
        for position, (action, result, _) in enumerate(domain.reference(task, actions)):
            if result.status != "ok" and (result.status != "refused" or domain.writes(action.name, action.side)):
                yield Failure((*place, position), action, result)


def make_goals(tasks: Iterable[Task], domain: Domain) -> dict[str, str]:
    """Run the reference calls of a server's tasks, and return their outcomes as texts for the run to store."""
    if not isinstance(domain, ServerDomain):
        return {}
    for task in tasks:
        domain.setup_of(task)
        if failure := next(failures(task, domain), None):
            raise InputError(f"Task {task.id} {_cause(failure)} `tau-harness check` lists all such faults.")
    return domain.goal_texts()


def outcomes(task: Task) -> list[tuple[tuple[str | int, ...], list[Action]]]:
    """Return each list of actions that the task accepts, with its place in the task."""
    return [(("actions",), task.actions), *((("alternatives", i), other) for i, other in enumerate(task.alternatives))]


def contradiction(task: Task, domain: Domain) -> tuple[str, str] | None:
    """Return a field that is at odds with the domain or with the reference, and why."""
    if task.handoff and HANDOFF not in domain.offered:
        return "handoff", f"needs a hand-off, but there is no tool for it. Add {HANDOFF} to the domain's tools."
    if task.handoff is False and any(action.name == HANDOFF for action in task.actions):
        return "handoff", "forbids a hand-off, but its actions make one. Remove one or the other."
    if task.customer and not any(task.customer in table for table in (*domain.tables.values(), *task.setup.values())):
        return "customer", f"is for {task.customer}, who is not in the data. Check the id, --suite and --seed."
    known = domain.tables.get(DOCUMENTS, {})
    if absent := [key for key in task.documents if key not in known]:
        fix = suggestion(absent[0], known) if known else "Put the documents in documents/."
        return "documents", f"requires {absent[0][:100]!r}, which is not the id of a document. {fix}"
    on_state = _state_contradiction if domain.replayable else _server_contradiction
    return _customer_contradiction(task) or _text_contradiction(task) or on_state(task, domain)


def stored(tasks: Sequence[Task], note: str) -> dict[str, Any]:
    """Return the content of a task file, with the lowest version that can hold these tasks."""
    entries = []
    for task in tasks:
        implied = {"instruction"} if task.script and task.instruction == task.script.prose() else None
        entries.append(task.model_dump(exclude_defaults=True, exclude=implied))
        if always_transfers(task):
            entries[-1]["handoff"] = task.handoff
    return {"version": 2 if any(map(_field_of_version_2, tasks)) else 1, "note": note, "tasks": entries}


def json_schema() -> Schema:
    """Return the schema for editors. They take an unquoted 12 or no for a number or a boolean, so it allows those."""
    task = _without_titles(task_schema())
    definitions = {**task.pop("$defs"), "Task": task}
    task["properties"]["id"]["type"] = ["string", "number"]
    task["properties"]["outputs"]["items"]["type"] = ["string", "number", "boolean"]
    tasks = {**_FILE["properties"]["tasks"], "items": {"$ref": "#/$defs/Task"}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Tasks for tau-harness",
        **_FILE,
        "type": ["object", "array"],
        "properties": {**_FILE["properties"], "tasks": tasks},
        "items": tasks["items"],
        "$defs": definitions,
    }


def _read_entries(document: Document, reader: TaskReader) -> list[Task]:
    version, entries = _version_and_entries(document)
    tasks: dict[str, Task] = {}
    for position, entry in enumerate(entries):
        with within(*_place_of_tasks(document), position):
            task = reader.read(entry)
            if task.id in tasks:
                raise FieldError(f"is {task.id!r}, as in an earlier task. Give each task its own id.", "id")
            if version < 2 and (place := _field_of_version_2(task)):
                raise FieldError("is not in version 1. Write `version: 2` at the top, above `tasks:`.", *place)
            tasks[task.id] = task
    return list(tasks.values())


def _version_and_entries(document: Document) -> tuple[int, list[Any]]:
    value = document.value
    if isinstance(value, dict):
        version = check_version(value.get("version", 1), VERSION, str(document.path))
        entries = value.get("tasks")
        Shape(_FILE).fit({**value, "tasks": [None]} if isinstance(entries, list) and entries else value)
        return version, value["tasks"]
    if not isinstance(value, list) or not value:
        raise FieldError("holds no tasks. Write `tasks:`, and under it a list of them.")
    return 1, value


def _field_of_version_2(value: Any) -> tuple[str | int, ...] | None:
    """Return the place of a field that an earlier release cannot read, if a task uses one."""
    parts: Iterable[tuple[str | int, Any]] = enumerate(value) if isinstance(value, list) else ()
    if isinstance(value, BaseModel):
        kind = type(value)
        used = {name: part for name, part in value if part != kind.model_fields[name].default}
        if added := [name for name in used if name not in _FIELDS_OF_VERSION_1[kind.__name__].split()]:
            return (added[0],)
        parts = used.items()
    return next(((key, *place) for key, part in parts if (place := _field_of_version_2(part))), None)


def _check_upstream_writes(tasks: list[Task], domain: Domain, path: Path) -> None:
    """Allow a few failing writes in tau2's format. Sierra's own files have some, and upstream skips them."""
    writing = [task for task in tasks if any(domain.writes(a.name, a.side) for a in task.actions)]
    failing = [task.id for task in writing if next(failures(task, domain), None)]
    if len(failing) > len(writing) / 2:
        raise InputError(
            f"{path}: the reference actions fail in {len(failing)} of {len(tasks)} tasks, which were likely written "
            "for other data. Add --suite tau3 for Sierra's data, or run `tau-harness check` to see each failure."
        )
    if failing:
        warn(
            f"In {path.name}, a reference action fails in task {some_of(failing)}. It is skipped, as upstream does, "
            "so doing nothing may pass. Run `tau-harness check` with this --task-file to see why."
        )


def _customer_contradiction(task: Task) -> tuple[str, str] | None:
    if task.customer_tools is None:
        return None
    actions = (action for _, actions in outcomes(task) for action in actions)
    used = [call.name for call in actions if call.side == "customer"]
    used += [call.name for call in task.required_calls if call.side == "customer"]
    if lacking := [name for name in used if name not in task.customer_tools]:
        return "customer_tools", f"needs the customer to call {lacking[0]}. Add it to customer_tools."
    return None


def _text_contradiction(task: Task) -> tuple[str, str] | None:
    if task.judged and "assertions" not in task.graded:
        return "judged", "has text for the judge, but does not grade assertions. Add them to graded."
    for name, words in task.loose.items():
        for _, actions in outcomes(task):
            written = " ".join(str(value) for action in actions for _, value in named_values(action.arguments, ""))
            if absent := [word for word in words if actions and not holds(written, word)]:
                return "loose", f"wants {absent[0]!r} in {name}, which its own actions do not write. Add it there."
    return None


def _server_contradiction(task: Task, domain: Domain) -> tuple[str, str] | None:
    assert isinstance(domain, ServerDomain)
    writes = any(domain.writes(action.name) for action in task.actions)
    if writes and not domain.server.config.readable and not task.required_calls:
        return "actions", "is graded on state that cannot be read. Add required_calls, or data or hooks to server.yaml."
    return None


def _state_contradiction(task: Task, domain: Domain) -> tuple[str, str] | None:
    if not (task.setup_actions or task.state_checks):
        return None
    start = domain.open(task.setup)
    for action in task.setup_actions:
        if (result := domain.call(start, action.name, action.arguments, action.side)).status != "ok":
            return "setup_actions", f"is set up by {action.name}, which fails: {_answer(result)}. Fix that call."
    # A task that has only checks gives no state to try them on.
    for actions in filter(None, (task.actions, *task.alternatives)):
        goal = domain.goal(task, actions, domain.setup_of(task))
        for check in task.state_checks:
            result = domain.call(goal, check.name, check.arguments, check.side)
            if result.status != "ok" or not _is_value(result.text, check.returns):
                found = f"gives {_answer(result)} after the reference actions, and not {json.dumps(check.returns)[:60]}"
                return "state_checks", f"checks {check.name}, which {found}. Fix the check or the actions."
    return None


def _is_value(text: str, value: Any) -> bool:
    """Tell whether a tool's result is this value. A tool's text comes as it is, and anything else as JSON."""
    try:
        return bool(text == value or json.loads(text) == value)
    except ValueError:
        return False


def _answer(result: Result) -> str:
    return " ".join(result.text.removeprefix("Error: ").split())[:200].rstrip(".")


def _place_of_tasks(document: Document) -> list[str]:
    return ["tasks"] if isinstance(document.value, dict) else []


def _note(document: Document) -> str:
    note = document.value.get("note") if isinstance(document.value, dict) else None
    return f" The file's note: {' '.join(note.split())[:300]}" if note else ""


def _faults(task: Task, domain: Domain) -> Iterator[tuple[Sequence[str | int], str]]:
    if found := contradiction(task, domain):
        yield found[:1], found[1]
    elif domain.replayable:  # a server is slow to start, so `make_goals` runs only the tasks that are chosen
        yield from ((failure.place, _cause(failure)) for failure in failures(task, domain))


def _cause(failure: Failure) -> str:
    return f"calls {failure.action.name}, which fails: {_answer(failure.result)}. Fix or remove that action."


def _without_titles(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_titles(item) for key, item in value.items() if key != "title"}
    return [_without_titles(item) for item in value] if isinstance(value, list) else value
