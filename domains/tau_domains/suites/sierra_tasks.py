"""Sierra's two forms of a task, turned into ours."""

import ast
import re
from textwrap import indent
from typing import Any

from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Part, Task

_PARTS: dict[str, Part] = {"DB": "state", "COMMUNICATE": "outputs", "NL_ASSERTION": "assertions"}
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


def from_tau1(task_id: int | str, raw: dict[str, Any]) -> Task:
    actions = [Action(name=action["name"], arguments=action["kwargs"]) for action in raw["actions"]]
    return Task(
        id=str(task_id),
        instruction=raw["instruction"],
        actions=actions,
        outputs=raw["outputs"],
        handoff=_handoff(actions, raw["instruction"]),
        customer=raw["user_id"],
    )


def from_tau3(raw: dict[str, Any]) -> Task:
    criteria = raw["evaluation_criteria"] or {}
    basis = criteria.get("reward_basis") or ["DB", "COMMUNICATE"]
    if unknown := [part for part in basis if part not in _PARTS]:
        raise ValueError(f"task {raw['id']} is graded on {unknown[0]}, which retail and airline do not use")
    if raw.get("initial_state"):
        raise ValueError(f"task {raw['id']} has an initial_state, which retail and airline do not use")
    actions = [Action(name=action["name"], arguments=action["arguments"]) for action in criteria.get("actions") or []]
    scenario = _scenario(raw["user_scenario"]["instructions"])
    return Task(
        id=str(raw["id"]),
        instruction=scenario,
        actions=actions,
        outputs=criteria.get("communicate_info") or [],
        handoff=_handoff(actions, scenario),
        assertions=criteria.get("nl_assertions") or [],
        graded=[_PARTS[part] for part in basis],
        source=raw,
    )


def parse_tau1_module(source: str) -> list[dict[str, Any]]:
    """The tasks in one of tau1's `tasks_<split>.py`. The file is read as data and never run."""
    lists = [node.value for node in ast.parse(source).body if isinstance(node, ast.Assign)]
    if len(lists) != 1 or not isinstance(lists[0], ast.List):
        raise ValueError("expected one list of tasks")
    return [_literal(element) for element in lists[0].elts]


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="Task" | "Action"), args=[], keywords=keywords):
            return {keyword.arg: _literal(keyword.value) for keyword in keywords}
        case ast.List(elts=elements):
            return [_literal(element) for element in elements]
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"line {node.lineno} holds code, not data") from None


def _handoff(actions: list[Action], scenario: str) -> bool | None:
    """Whether the stricter verdict requires a transfer. It never forbids one: many customers end up insisting.

    Upstream does not grade transfers, so its references hold some that the scenario rules out or gives no ground for.
    One counts where the customer is to ask for it, or where it is all that the task expects.
    """
    if not any(action.name == HANDOFF for action in actions) or _REFUSES_HANDOFF.search(scenario):
        return None
    only_reads = all(action.name.startswith(_READS) for action in actions)
    return True if only_reads or _WANTS_HANDOFF.search(scenario) else None


def _scenario(instructions: dict[str, Any] | str) -> str:
    if isinstance(instructions, dict):
        lines = [f"Domain: {instructions['domain']}"]
        for key, heading in _HEADINGS.items():
            if instructions.get(key) is not None:
                lines += [f"{heading}:", indent(instructions[key], "\t")]
        instructions = "\n".join(lines)
    return "Instructions:\n" + indent(instructions, "\t")
