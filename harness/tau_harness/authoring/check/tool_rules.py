"""The rules that `check` holds the tools to. Each tool is tried on values from the data, even if no task calls it."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tau_domains.database import ReadOnlyError, Tables
from tau_domains.domain import Domain, Result
from tau_domains.errors import InputError
from tau_domains.folder.task_file import outcomes
from tau_domains.task import Action, Task
from tau_domains.tools import Schema, Tool
from tau_harness.authoring.check.findings import Flaw
from tau_harness.authoring.check.links import Links

TRIES = 12
_UNSTEADY = {"now", "today", "utcnow", "time_ns", "random", "randint", "uuid1", "uuid4", "urandom", "token_hex"}
_STAND_INS = {"integer": 1, "number": 1, "boolean": True, "null": None}


def tool_flaws(domain: Domain, tasks: Sequence[Task], links: Links) -> list[Flaw]:
    plays: list[tuple[Tables, list[Action]]] = []
    searches = domain.search.retrieval.tools if domain.search else ()  # they are ours, and print how long they took
    for task in tasks:
        with suppress(InputError):  # the task's own rules report a set-up call that fails
            setup = domain.setup_of(task)
            plays += [(setup, [a for a in actions if a.name not in searches]) for _, actions in outcomes(task)]
    tools = [t for t in (*domain.offered.values(), *domain.sides["customer"].values()) if t.name not in searches]
    for tool in tools:
        samples = (_sample(tool.schema, "", links, turn) for turn in range(TRIES))
        plays += [({}, [Action(name=tool.name, arguments=sample, side=tool.side)]) for sample in samples]
    found: dict[str, Flaw] = {}
    crashes: dict[str, Flaw] = {}
    for setup, actions in plays:
        first, second = _play(domain, setup, actions), _play(domain, setup, actions)
        for action, (result, changes), again in zip(actions, first, second, strict=True):
            if result.status == "crashed" and ReadOnlyError.__name__ in result.text:
                found.setdefault(action.name, Flaw("read_tool_writes", _call(action)))
            elif (result, changes) != again:
                found.setdefault(action.name, Flaw("not_deterministic", _call(action)))
                break  # the calls after it start from different states
            elif result.status == "crashed":
                cause = result.text.partition(" failed with ")[2][:200]
                crashes.setdefault(action.name, Flaw("tool_crashes", f"{_call(action)}: {cause}"))
    flaws = [*found.values(), *crashes.values()]
    for tool in tools:
        name = tool.name
        if name not in found and (used := _unsteady(tool)):
            flaws.append(Flaw("clock_or_chance", f"{name} uses {used}."))
        if not tool.description:
            flaws.append(Flaw("undescribed_tool", name))
    return flaws


def _play(domain: Domain, setup: Tables, actions: list[Action]) -> list[tuple[Result, Any]]:
    db = domain.open(setup)
    return [(domain.call(db, action.name, action.arguments, action.side), db.changes()) for action in actions]


def _call(action: Action) -> str:
    return f"{action.name}({', '.join(f'{name}={value!r}' for name, value in action.arguments.items())[:200]})"


def _unsteady(tool: Tool) -> str | None:
    """Two calls in a row do not show that a tool reads today's date."""
    return min(_UNSTEADY.intersection(inspect.unwrap(tool.function).__code__.co_names), default=None)


def _sample(schema: Schema, name: str, links: Links, turn: int) -> Any:
    """A value that may well be accepted: one that a field of this name holds, or else some record's id."""
    schema = schema["anyOf"][0] if "anyOf" in schema else schema
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return choices[turn % len(choices)]
    kind = schema.get("type")
    if kind == "object":
        return {key: _sample(schema["properties"][key], key, links, turn) for key in schema.get("required", ())}
    if kind == "array":
        return [_sample(schema.get("items", {}), name.removesuffix("s"), links, turn)]
    if kind in _STAND_INS:
        return _STAND_INS[kind]
    target = links.target(("", name))
    pools = [path for path in links.values if path[-1] == name or path == target]
    pools = [path for path in pools or [path for path in links.values if len(path) == 1] if links.values[path]]
    if not pools:
        return "text"
    values = sorted(links.values[pools[turn % len(pools)]])
    return values[turn // len(pools) % len(values)]
