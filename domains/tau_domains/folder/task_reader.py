"""Turn one entry of a task file into a task. Its calls are typed by their tools, and its records by their tables."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from tau_domains.domain import Domain
from tau_domains.errors import suggestion
from tau_domains.folder.data_file import RecordType
from tau_domains.folder.validate import Shape
from tau_domains.folder.yaml_reader import FieldError, within
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, CallCheck, CallOrder, Side, StateCheck, Task
from tau_domains.tools import Schema

_CALL_LISTS = ("actions", "setup_actions", "state_checks", "required_calls", "forbidden_calls")


class TaskReader:
    """Reads entries for one domain. If `lenient`, it lets through reference actions that do not fit their tools."""

    def __init__(self, domain: Domain, *, lenient: bool = False) -> None:
        self._domain, self._lenient = domain, lenient
        self._shape, self._adapter = Shape(task_schema()), TypeAdapter(Task)
        self._argument_shapes: dict[tuple[Side, str, bool], Shape] = {}
        self._record_types: dict[str, RecordType] = {}

    def read(self, entry: Any) -> Task:
        """Return the task, or raise `FieldError`."""
        fields = self._shape.typed(_numbers_as_text(entry))
        task: Task = self._shape.parse(
            {"instruction": "", **fields} if isinstance(fields, dict) else fields, self._adapter
        )
        _refuse_blanks(task)
        self._check_customer_tools(task)
        self._check_replayable(task)
        # These parts are taken from the entry again, because only the tools and the tables know their types.
        changes: dict[str, Any] = {key: self._calls(getattr(task, key), entry.get(key, ()), key) for key in _CALL_LISTS}
        changes["alternatives"] = [
            self._calls(actions, entry["alternatives"][i], "alternatives", i)
            for i, actions in enumerate(task.alternatives)
        ]
        changes["call_order"] = [self._order(rule, entry["call_order"][i], i) for i, rule in enumerate(task.call_order)]
        about_texts = (f"About the text stored in {name}: {statement}" for name, statement in task.judged.items())
        changes["assertions"] = (
            list(dict.fromkeys([*task.assertions, *about_texts])) if task.judged else task.assertions
        )
        changes["setup"] = {name: self._records(name, records) for name, records in entry.get("setup", {}).items()}
        if "handoff" not in entry and always_transfers(task):
            changes["handoff"] = True  # a transfer changes no record, so nothing else would grade it
        if "instruction" not in entry and task.script:
            changes["instruction"] = task.script.prose()
        elif not task.instruction.strip():
            raise FieldError("does not say what the customer wants. Add an instruction or a script.")
        return task.model_copy(update=changes)

    def _calls(self, calls: list[Any], entries: list[Any], field: str, *place: int) -> list[Any]:
        is_reference = field in ("actions", "alternatives")
        typed = []
        for position, (call, entry) in enumerate(zip(calls, entries, strict=True)):
            arguments = entry.get("arguments", {})
            with within(field, *place, position):
                if call.side == "task" and (is_reference or isinstance(call, CallCheck)):
                    raise FieldError("is task, whose tools no episode can call. Use agent or customer.", "side")
                if is_reference and self._lenient:
                    known = call.name in self._domain.sides[call.side]
                    arguments = self._arguments(call).typed(arguments) if known else call.arguments
                else:
                    self._check_tool(call)
                    with within("arguments"):
                        arguments = self._arguments(call).fit(arguments)
            typed.append(call.model_copy(update={"arguments": arguments}))
        return typed

    def _order(self, rule: CallOrder, entry: Any, position: int) -> CallOrder:
        calls = {}
        for key, call in rule:
            with within("call_order", position, key):
                self._check_tool(call)
                with within("arguments"):
                    arguments = self._arguments(call).fit(entry[key].get("arguments", {}))
            calls[key] = call.model_copy(update={"arguments": arguments})
        return CallOrder(**calls)

    def _check_replayable(self, task: Task) -> None:
        if task.setup and not self._domain.replayable:
            raise FieldError("cannot lay records over a server's data. Make them with setup_actions.", "setup")
        if task.state_checks and not self._domain.replayable:
            raise FieldError(
                "cannot ask a server once its episode is over. Use actions or required_calls.", "state_checks"
            )

    def _check_tool(self, call: Action | StateCheck | CallCheck) -> None:
        tools = self._domain.sides[call.side]
        if call.name not in tools:
            if side := next((side for side, others in self._domain.sides.items() if call.name in others), None):
                raise FieldError(f"is {call.name!r}, which is the {side}'s tool. Write `side: {side}`.", "name")
            fix = suggestion(call.name, tools)
            fix += " A new tool must be listed in Domain(tools=...)." if self._domain.replayable else ""
            raise FieldError(f"is {call.name[:60]!r}, which is not a tool of {self._domain.name}. {fix}", "name")
        if isinstance(call, StateCheck) and tools[call.name].writes:
            raise FieldError(f"is {call.name!r}, which writes. Check the state with a tool that only reads.", "name")
        if isinstance(call, CallCheck) and (absent := [key for key in call.compare or () if key not in call.arguments]):
            fix = suggestion(absent[0], call.arguments)
            raise FieldError(f"names {absent[0][:60]!r}, which is not among the arguments. {fix}", "compare")

    def _arguments(self, call: Action | StateCheck | CallCheck) -> Shape:
        partial = isinstance(call, CallCheck)  # it gives only the arguments that matter
        if (key := (call.side, call.name, partial)) not in self._argument_shapes:
            schema = self._domain.sides[call.side][call.name].schema
            schema = {**schema, "additionalProperties": False, "required": [] if partial else schema["required"]}
            self._argument_shapes[key] = Shape(schema, closed=False)
        return self._argument_shapes[key]

    def _check_customer_tools(self, task: Task) -> None:
        tools = self._domain.sides["customer"]
        for position, name in enumerate(task.customer_tools or ()):
            if name not in tools:
                message = f"is {name[:60]!r}, which is not one of the customer's tools. {suggestion(name, tools)}"
                raise FieldError(message, "customer_tools", position)

    def _records(self, name: str, records: dict[str, Any]) -> dict[str, Any]:
        """Return a table's records for `setup`. One that exists keeps the fields that the task does not give."""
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


def always_transfers(task: Task) -> bool:
    return all(any(action.name == HANDOFF for action in actions) for actions in (task.actions, *task.alternatives))


@cache
def task_schema() -> Schema:
    """Return the JSON Schema of an entry."""
    schema = Task.model_json_schema()
    schema["required"].remove("instruction")
    schema["$defs"]["Script"]["properties"]["requests"]["minItems"] = 1
    schema["$defs"]["Request"]["properties"]["say"]["minItems"] = 1
    return schema


def _refuse_blanks(task: Task) -> None:
    if not task.id.strip():
        raise FieldError("is blank. Fill it in.", "id")
    for position, output in enumerate(task.outputs):
        if not output.strip():
            raise FieldError("is blank. Fill it in.", "outputs", position)
    if task.script:
        _refuse_empty_lists(task.script.model_dump(), "script")


def _refuse_empty_lists(value: Any, *place: str | int) -> None:
    if value == [] and place[-1] in ("requests", "say"):
        raise FieldError("has no entries. Give at least 1.", *place)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _refuse_empty_lists(item, *place, key)


def _numbers_as_text(entry: Any) -> Any:
    """Allow "id": 1 and "outputs": [12.5], which people write in JSON although it has no unquoted text."""
    if not isinstance(entry, dict):
        return entry
    entry = {**entry, "id": str(entry["id"])} if type(entry.get("id")) is int else entry
    if isinstance(outputs := entry.get("outputs"), list):
        return {**entry, "outputs": [str(output) if type(output) in (int, float) else output for output in outputs]}
    return entry
