"""Turn kinds of scenario into tasks. A domain supplies the kinds, and this deals them out and proves each goal."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tau_domains.database import Database
from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.generation.chance import Chance
from tau_domains.generation.people import in_split
from tau_domains.script import Script
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Task

T = TypeVar("T")

MAX_TRIES = 2000
"""A kind that yields no new goal in this many tries is used up."""

# Cues for `Fact`: the words with which an agent asks for each sort of detail.
IDENTITY_CUES = ["identi", "verify", "authenticat", "your account", "who am i"]
PAYMENT_CUES = ["payment", "pay", "card", "refund", "method", "charge"]
REASON_CUES = ["reason", "why"]

TRANSFER = Action(name=HANDOFF, arguments={"summary": "The customer needs a human agent."})
"""End a scenario's actions with this where a hand-off is due."""


class Unfit(Exception):
    """This customer, or this draw, would not give a scenario with exactly one right outcome. Another is tried."""


@dataclass(frozen=True)
class Scenario:
    script: Script
    actions: list[Action]
    """The writes, and last of all `TRANSFER` if a hand-off is due."""
    outputs: list[str] = field(default_factory=list)


Kind = Callable[[Database, str, Chance], Scenario]
"""Given the untouched database and a user id, returns a scenario for that customer or raises `Unfit`."""


def generate_tasks(domain: Domain, kinds: Mapping[str, Kind], seed: int, split: str, count: int) -> list[Task]:
    """Tasks of each kind in turn, no two with the same goal. A larger `count` only adds tasks at the end."""
    db = domain.open()
    customers = in_split(list(domain.tables["users"]), split)
    turns = list(kinds)
    goals: set[str] = set()
    tasks: list[Task] = []
    while len(tasks) < count:
        if not turns:
            raise InputError(f"This seed gives only {len(tasks)} distinct {domain.name} tasks. Ask for fewer.")
        name = turns.pop(0)
        chance = Chance(domain.name, seed, split, len(tasks), name)
        if found := _draw(kinds[name], db, customers, chance, goals):
            tasks.append(_task(domain, str(len(tasks)), name, *found))
            turns.append(name)
    return tasks


def _draw(
    kind: Kind, db: Database, customers: list[str], chance: Chance, goals: set[str]
) -> tuple[str, Scenario] | None:
    for _ in range(MAX_TRIES):
        customer = chance.pick(customers)
        try:
            scenario = kind(db, customer, chance)
        except Unfit:
            continue
        if (goal := _goal(scenario)) not in goals:
            goals.add(goal)
            return customer, scenario
    return None


def _goal(scenario: Scenario) -> str:
    """The same for two scenarios that differ only in wording, or in the order of their writes and lists."""
    calls = [
        json.dumps([action.name, {name: _unordered(value) for name, value in sorted(action.arguments.items())}])
        for action in scenario.actions
    ]
    return json.dumps([sorted(calls), sorted(scenario.outputs)])


def _unordered(value: object) -> object:
    return sorted(map(repr, value)) if isinstance(value, list) else value


def _task(domain: Domain, task_id: str, kind: str, customer: str, scenario: Scenario) -> Task:
    # A fault here is a bug in the kind. Trying another customer would hide it.
    if fault := _fault(domain, scenario.actions):
        raise AssertionError(f"{domain.name} task {task_id} ({kind}, {customer}): {fault}")
    return Task(
        id=task_id,
        instruction=scenario.script.prose(),
        actions=scenario.actions,
        outputs=scenario.outputs,
        handoff=scenario.actions[-1].name == HANDOFF,
        script=scenario.script,
        kind=kind,
        customer=customer,
    )


def _fault(domain: Domain, actions: list[Action]) -> str | None:
    """What is wrong with these reference actions, going by the policy's rules and the real tools."""
    db = domain.open()
    for action in actions:
        if domain.rules and (broken := domain.rules(db, action)):
            return f"{action.name} breaks the policy: {broken}"
        result = domain.call(db, action.name, action.arguments)
        if result.status != "ok":
            return f"{action.name} failed: {result.text}"
    return None if db.changes() else "doing nothing reaches the goal"


def require(condition: object) -> None:
    if not condition:
        raise Unfit


def one_of(chance: Chance, options: Sequence[T]) -> T:
    """Like `Chance.pick`, but having no options makes the scenario unfit."""
    require(options)
    return chance.pick(options)


def total(amounts: Iterable[float]) -> float:
    """Adds whole cents, because `sum` rounds floats differently from Python 3.12 on."""
    return sum(round(amount * 100) for amount in amounts) / 100


def money(amount: float) -> str:
    """As a customer writes it: $1,234.50, or $200."""
    return f"${amount:,.2f}".removesuffix(".00")


def listed(words: Sequence[str], last: str = "and") -> str:
    """In the form "a, b and c"."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
