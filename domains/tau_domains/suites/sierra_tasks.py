"""Convert tasks from the forms that Sierra's repositories and their forks have."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from textwrap import indent
from typing import Any

from pydantic import ValidationError

from tau_domains.database import Tables, thaw
from tau_domains.domain import Domain
from tau_domains.errors import InputError, warn
from tau_domains.shared_tools import HANDOFF
from tau_domains.suites import tau3_shapes
from tau_domains.task import Action, CallCheck, Part, Side, StateCheck, Task

UNREADABLE = (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError)
"""What code raises when it is given data of another shape than it expects."""

_PARTS: dict[str, Part] = {"DB": "state", "COMMUNICATE": "outputs", "NL_ASSERTION": "assertions"}
_SIDES: dict[str, Side] = {"assistant": "agent", "user": "customer"}
_HEADINGS = {
    "reason_for_call": "Reason for call",
    "known_info": "Known info",
    "unknown_info": "Unknown info",
    "task_instructions": "Task instructions",
}
_READS = ("get_", "find_", "list_", "search_", "calculate", "think", HANDOFF)
_REFUSES_HANDOFF = re.compile(
    r"\b(?:no circumstances?|never|not|don.t)\b[^.,]{0,20}\b(?:want|wish)\b[^.,]{0,20}\btransferred", re.IGNORECASE
)
_WANTS_HANDOFF = re.compile(r"\b(?:human|supervisor|representative|transferred)\b", re.IGNORECASE)
_NAMED = 20  # how many left-out tasks a warning names for each cause


def from_tau1(task_id: int | str, raw: dict[str, Any]) -> Task:
    """Convert a tau1 task. Those from before September 2024 have other keys, and may lack outputs."""
    actions = [
        Action(name=action["name"], arguments=action["arguments"] if "arguments" in action else action["kwargs"])
        for action in raw["actions"]
        if action["name"] != "respond"  # it is a message, which changes nothing
    ]
    instruction = raw.get("synthetic_instruction") if "instruction" not in raw else raw["instruction"]
    if instruction is None:
        raise KeyError("instruction")
    return Task(
        id=str(task_id),
        instruction=instruction,
        actions=actions,
        outputs=raw.get("outputs") or [],
        handoff=_handoff(actions, instruction),
        customer=raw["user_id"],
    )


def from_tau3(raw: dict[str, Any], domain: Domain | None = None) -> Task:
    """Convert a tau3 task, or raise `ValueError` if any part that counts would be lost.

    `domain` has the records that `initialization_data` changes, and tells whose tool a set-up call or a check is.
    """
    criteria, state = raw.get("evaluation_criteria") or {}, raw.get("initial_state") or {}
    basis = criteria.get("reward_basis") or ["DB", "COMMUNICATE"]
    if unknown := [part for part in basis if part not in (*_PARTS, "ACTION", "ENV_ASSERTION")]:
        raise ValueError(f"it is graded on {unknown[0]}, which tau-harness cannot check")
    if state.get("message_history"):
        raise ValueError("it has a message_history, and an episode cannot start in the middle of a conversation")
    listed = criteria.get("actions") or []
    actions = [
        Action(name=a["name"], arguments=a["arguments"], side=_SIDES[a.get("requestor") or "assistant"]) for a in listed
    ]
    required = [
        CallCheck(**dict(action), compare=entry.get("compare_args"))
        for action, entry in zip(actions, listed, strict=True)
    ]
    checks = [
        StateCheck(**_function_call(check, domain), returns=check.get("assert_value", True))
        for check in criteria.get("env_assertions") or []
        if "ENV_ASSERTION" in basis
    ]
    scenario = _scenario(raw["user_scenario"])
    return Task(
        id=str(raw["id"]),
        instruction=scenario,
        actions=actions,
        outputs=criteria.get("communicate_info") or [],
        handoff=_handoff(actions, scenario),
        setup=_initial_records(state.get("initialization_data") or {}, domain),
        setup_actions=[Action(**_function_call(call, domain)) for call in state.get("initialization_actions") or []],
        state_checks=checks,
        required_calls=required if "ACTION" in basis else [],
        customer_tools=raw.get("user_tools"),
        assertions=criteria.get("nl_assertions") or [],
        graded=[_PARTS[part] for part in basis if part in _PARTS],
        source=raw,
    )


def tau3_entries(content: Any) -> list[Any] | None:
    """Return the tasks in a file's content if they have tau3's form: a list, an object with `tasks`, or one task."""
    entries = content.get("tasks", [content]) if isinstance(content, dict) else content
    fits = isinstance(entries, list) and any(isinstance(raw, dict) and "user_scenario" in raw for raw in entries)
    return entries if fits else None


def named_entries(entries: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Pair each of tau3's entries with its id, or with its position if it has none."""
    for position, raw in enumerate(entries):
        yield str(raw["id"]) if isinstance(raw, dict) and "id" in raw else f"at position {position}", raw


def convert_all(
    entries: Iterable[tuple[str, Any]], convert: Callable[[str, Any], Task], domain: Domain, file: str
) -> list[Task]:
    """Convert each pair of an id and an entry. Tasks that cannot be read or run are left out, with a warning."""
    tasks: dict[str, Task] = {}
    left_out: dict[str, list[str]] = {}
    for name, raw in entries:
        try:
            task = convert(name, raw)
            check_runnable(task, domain)
            if task.id in tasks:
                raise ValueError("an earlier task has the same id")
            tasks[task.id] = task
        except (*UNREADABLE, InputError) as error:
            left_out.setdefault(cause_of(error), []).append(name)
    causes = " ".join(f"Task {some_of(names)}: {cause}." for cause, names in list(left_out.items())[:_NAMED])
    if left_out and not tasks:
        raise InputError(f"No task in {file} can be run on {domain.name}. {causes} Check the file, and --server.")
    if left_out:
        count = sum(map(len, left_out.values()))
        warn(
            f"Left out {count} of the {count + len(tasks)} tasks in {file}, so the score is not that of the whole "
            f"set. {causes} Fix or remove them."
        )
    return list(tasks.values())


def check_runnable(task: Task, domain: Domain) -> None:
    """Raise an error if a task needs a tool that the domain lacks, as when a fork has changed the tools.

    Otherwise the goal would lack that call's effect, and an agent could pass by doing nothing.
    """
    calls: list[Action | StateCheck] = [*task.actions, *task.setup_actions, *task.state_checks]
    for call in calls:
        if not (tool := domain.sides[call.side].get(call.name)):
            raise ValueError(f"it needs the tool {call.name}, which {domain.name} lacks")
        if tool.writes and (extra := sorted(call.arguments.keys() - tool.schema["properties"].keys())):
            raise ValueError(f"it calls {call.name} with {extra[0]}, which that tool does not take")
    domain.setup_of(task)


def cause_of(error: Exception) -> str:
    """Put one of the `UNREADABLE` errors into a few words."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200].rstrip(".")


def some_of(ids: list[str]) -> str:
    """List task ids for a message."""
    return ", ".join(ids[:_NAMED]) + (f" and {len(ids) - _NAMED} more" if len(ids) > _NAMED else "")


def tau1_nodes(source: str) -> list[ast.expr]:
    """Return the syntax of each task in one of tau1's Python files, which is parsed and never run."""
    values = [node.value for node in ast.parse(source).body if isinstance(node, ast.Assign | ast.AnnAssign)]
    lists = [value for value in values if isinstance(value, ast.List)]
    if len(lists) != 1:
        raise ValueError("expected one list of tasks")
    return lists[0].elts


def literal(node: ast.expr) -> Any:
    """Return the value of a literal, in which a call of `Task` or `Action` stands for its keywords."""
    match node:
        case ast.Call(func=ast.Name(id="Task" | "Action"), args=[], keywords=keywords):
            return {keyword.arg: literal(keyword.value) for keyword in keywords}
        case ast.List(elts=elements):
            return [literal(element) for element in elements]
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"line {node.lineno} holds code, not data") from None


def _function_call(call: dict[str, Any], domain: Domain | None) -> dict[str, Any]:
    """Convert a set-up call or an assertion. It names one of a side's tools, or a function that only tasks have."""
    name, side = call["func_name"], _SIDES[call["env_type"]]
    is_tool = domain is not None and name in domain.sides[side]
    return {"name": name, "arguments": call.get("arguments") or {}, "side": side if is_tool else "task"}


def _initial_records(data: dict[str, Any], domain: Domain | None) -> Tables:
    setup: Tables = {}
    for tables in (data.get("agent_data"), data.get("user_data")):
        for table, records in (tables or {}).items():
            if domain is None or table not in domain.tables:
                raise ValueError(f"its initialization_data has the table {table}, which the domain lacks")
            for key, fields in records.items():
                record = _merged(thaw(domain.tables[table].get(key)), fields)
                setup.setdefault(table, {})[key] = tau3_shapes.as_loaded(domain, table, key, record)
    return setup


def _merged(old: Any, new: Any) -> Any:
    """Merge objects key by key at every depth, as upstream does. Any other value replaces the old one."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def _handoff(actions: list[Action], scenario: str) -> bool | None:
    """Tell whether the stricter verdict requires a transfer. It never forbids one: many customers end up insisting.

    Upstream does not grade transfers, so its references hold some that the scenario rules out or gives no ground for.
    One counts where the customer is to ask for it, or where it is all that the task expects.
    """
    if not any(action.name == HANDOFF for action in actions) or _REFUSES_HANDOFF.search(scenario):
        return None
    only_reads = all(action.name.startswith(_READS) for action in actions)
    return True if only_reads or _WANTS_HANDOFF.search(scenario) else None


def _scenario(scenario: dict[str, Any]) -> str:
    instructions = scenario["instructions"]
    if isinstance(instructions, dict):
        lines = [f"Domain: {instructions['domain']}"]
        for key, heading in _HEADINGS.items():
            if instructions.get(key) is not None:
                lines += [f"{heading}:", indent(instructions[key], "\t")]
        instructions = "\n".join(lines)
    persona = [] if scenario.get("persona") is None else ["Persona:", indent(scenario["persona"], "\t")]
    return "\n".join([*persona, "Instructions:", indent(instructions, "\t")])
