"""The task file: tasks as YAML or JSON. What is stored in this form must open in every later release."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tau_domains.domain import Domain, Result
from tau_domains.errors import InputError
from tau_domains.folder.data_file import RecordType
from tau_domains.folder.validate import Shape, suggestion
from tau_domains.folder.yaml_reader import Document, FieldError, check_version, read_document, uncollected, within
from tau_domains.script import Script
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Task
from tau_domains.tools import Schema

VERSION = 1

_ANYTHING = Shape({})
_FILE: Schema = {
    "type": "object",
    "properties": {
        "$schema": {"type": "string"},
        "version": {"type": "integer", "description": f"The version of this format, which is {VERSION}."},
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


@uncollected()
def read_tasks(path: Path, domain: Domain) -> list[Task]:
    """Tasks that are fit to run. A goal built on a write that fails would be reached by doing nothing."""
    document = read_document(path)
    tasks = tasks_in(document, domain, lenient=False)
    for position, task in enumerate(tasks):
        if fault := next(_faults(task, domain), None):
            place, cause = fault
            where = document.where([*_place_of_tasks(document), position, *place])
            note = _note(document)
            raise InputError(f"{where}: task {task.id} {cause} `tau-harness check` lists all such faults.{note}")
    return tasks


def tasks_in(document: Document, domain: Domain, *, lenient: bool) -> list[Task]:
    """`lenient` lets through reference actions that do not fit their tools, for a caller that reports them all."""
    place, reader = _place_of_tasks(document), TaskReader(domain, lenient=lenient)
    tasks: dict[str, Task] = {}
    try:
        with uncollected():
            for position, entry in enumerate(_entries(document)):
                with within(*place, position):
                    task = reader.read(entry)
                    if task.id in tasks:
                        raise FieldError(f"is {task.id!r}, as in an earlier task. Give each task its own id.", "id")
                    tasks[task.id] = task
    except FieldError as misfit:
        raise document.error(misfit) from None
    return list(tasks.values())


def failures(task: Task, domain: Domain) -> Iterator[Failure]:
    """The reference actions that cannot stand. A read may be turned down, as when a customer gives a wrong email."""
    for place, actions in outcomes(task):
        db = domain.open(task.setup)
        for position, action in enumerate(actions):
            result = domain.call(db, action.name, action.arguments)
            if result.status != "ok" and (result.status != "refused" or domain.writes(action.name)):
                yield Failure((*place, position), action, result)


def outcomes(task: Task) -> list[tuple[tuple[str | int, ...], list[Action]]]:
    """Each list of actions that the task accepts, with its place in the task."""
    return [(("actions",), task.actions), *((("alternatives", i), other) for i, other in enumerate(task.alternatives))]


def contradiction(task: Task, domain: Domain) -> tuple[str, str] | None:
    """A field that is at odds with the domain or with the reference, and why."""
    if task.handoff and HANDOFF not in domain.offered:
        return "handoff", f"needs a hand-off, but there is no tool for it. Add {HANDOFF} to the domain's tools."
    if task.handoff is False and any(action.name == HANDOFF for action in task.actions):
        return "handoff", "forbids a hand-off, but its actions make one. Remove one or the other."
    if task.customer and not any(task.customer in table for table in (*domain.tables.values(), *task.setup.values())):
        return "customer", f"is for {task.customer}, who is not in the data. Check the id, --suite and --seed."
    return None


def stored(tasks: Sequence[Task], note: str) -> dict[str, Any]:
    """The content of a task file."""
    entries = []
    with uncollected():
        for task in tasks:
            implied = {"instruction"} if task.script and task.instruction == task.script.prose() else None
            entries.append(task.model_dump(exclude_defaults=True, exclude=implied))
            if _always_transfers([task.actions, *task.alternatives]):
                entries[-1]["handoff"] = task.handoff
    return {"version": VERSION, "note": note, "tasks": entries}


def json_schema() -> Schema:
    """For editors. They take an unquoted 12 or no for a number or a boolean, which we read as the text."""
    task = _without_titles(_task_schema())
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


class TaskReader:
    """Turns one entry of a task file into a task, or raises `FieldError`."""

    def __init__(self, domain: Domain, *, lenient: bool = False) -> None:
        self._domain, self._lenient = domain, lenient
        self._shape = Shape(_task_schema())
        self._arguments = {
            name: Shape({**tool.schema, "additionalProperties": False}, closed=False)
            for name, tool in domain.offered.items()
        }
        self._record_types: dict[str, RecordType] = {}

    def read(self, entry: Any) -> Task:
        fields = self._shape.fit(_numbers_as_text(entry))
        for key, text in [
            (("id",), fields["id"]),
            *((("outputs", i), o) for i, o in enumerate(fields.get("outputs", ()))),
        ]:
            if not text.strip():
                raise FieldError("is blank. Fill it in.", *key)
        # The entry is gone through again, because only the tools and the tables know the types of these parts.
        fields["actions"] = self._actions(entry.get("actions", ()), "actions")
        others = enumerate(entry.get("alternatives", ()))
        fields["alternatives"] = [self._actions(actions, "alternatives", i) for i, actions in others]
        fields["setup"] = {name: self._records(name, records) for name, records in entry.get("setup", {}).items()}
        if _always_transfers([fields["actions"], *fields["alternatives"]]):
            fields.setdefault("handoff", True)  # a transfer changes no record, so nothing else would grade it
        if fields.get("script"):
            fields["script"] = Script.model_validate(fields["script"])
            fields.setdefault("instruction", fields["script"].prose())
        if not fields.get("instruction", "").strip():
            raise FieldError("does not say what the customer wants. Add an instruction or a script.")
        return Task.model_validate(fields)

    def _actions(self, entries: Any, *place: str | int) -> list[Action]:
        actions = []
        for position, entry in enumerate(entries):
            name, arguments = str(entry["name"]), entry.get("arguments", {})
            try:
                if name not in self._arguments:
                    fix = f"{suggestion(name, self._arguments)} A new tool must be listed in Domain(tools=...)."
                    raise FieldError(f"is {name[:60]!r}, which is not a tool of {self._domain.name}. {fix}", "name")
                with within("arguments"):
                    arguments = self._arguments[name].fit(arguments)
            except FieldError as misfit:
                misfit.place[:0] = [*place, position]
                if not self._lenient:
                    raise
                arguments = self._as_far_as_possible(name, arguments)
            actions.append(Action(name=name, arguments=arguments))
        return actions

    def _as_far_as_possible(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """So that the call fails for the argument that is wrong, and not for an unquoted one beside it."""
        schemas = self._domain.offered[name].schema["properties"] if name in self._arguments else {}
        fitted = {}
        for key, value in arguments.items():
            try:
                fitted[key] = Shape(schemas.get(key, {}), closed=False).fit(value)
            except FieldError:
                fitted[key] = _ANYTHING.fit(value)
        return fitted

    def _records(self, name: str, records: dict[str, Any]) -> dict[str, Any]:
        """A record that exists keeps the fields that the task does not give."""
        tables = self._domain.tables
        if name not in tables:
            raise FieldError(f"is not a table. {suggestion(name, tables)}", "setup", name)
        if name not in self._record_types:
            self._record_types[name] = RecordType(self._domain.records.get(name), tables[name].values())
        fitted = {}
        for key, fields in records.items():
            with within("setup", name, key):
                fitted[key] = self._record_types[name].fit({**tables[name].get(key, {}), **fields})
        return fitted


def _always_transfers(lists: list[list[Action]]) -> bool:
    return all(any(action.name == HANDOFF for action in actions) for actions in lists)


def _entries(document: Document) -> list[Any]:
    value = document.value
    if isinstance(value, dict):
        check_version(value.get("version", 1), VERSION, str(document.path))
        entries = value.get("tasks")
        Shape(_FILE).fit({**value, "tasks": [None]} if isinstance(entries, list) and entries else value)
        return list(value["tasks"])
    if not isinstance(value, list) or not value:
        raise FieldError("holds no tasks. Write `tasks:`, and under it a list of them.")
    return value


def _place_of_tasks(document: Document) -> list[str]:
    return ["tasks"] if isinstance(document.value, dict) else []


def _note(document: Document) -> str:
    note = document.value.get("note") if isinstance(document.value, dict) else None
    return f" The file's note: {' '.join(note.split())[:300]}" if note else ""


def _faults(task: Task, domain: Domain) -> Iterator[tuple[Sequence[str | int], str]]:
    if found := contradiction(task, domain):
        yield found[:1], found[1]
    for place, action, result in failures(task, domain):
        answer = " ".join(result.text.removeprefix("Error: ").split())[:200].rstrip(".")
        yield place, f"calls {action.name}, which fails: {answer}. Mend or remove that action."


def _numbers_as_text(entry: Any) -> Any:
    """JSON has no unquoted text, but people write "id": 1 and "outputs": [12.5] in it all the same."""
    if not isinstance(entry, dict):
        return entry
    entry = {**entry, "id": str(entry["id"])} if type(entry.get("id")) is int else entry
    if isinstance(outputs := entry.get("outputs"), list):
        return {**entry, "outputs": [str(output) if type(output) in (int, float) else output for output in outputs]}
    return entry


@cache
def _task_schema() -> Schema:
    schema = Task.model_json_schema()
    schema["required"].remove("instruction")
    schema["$defs"]["Script"]["properties"]["requests"]["minItems"] = 1
    schema["$defs"]["Request"]["properties"]["say"]["minItems"] = 1
    return schema


def _without_titles(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_titles(item) for key, item in value.items() if key != "title"}
    return [_without_titles(item) for item in value] if isinstance(value, list) else value
