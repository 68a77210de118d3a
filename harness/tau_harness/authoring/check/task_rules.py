"""The rules that `check` holds each task to. They run its reference actions on the real tools."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from re import IGNORECASE, search
from typing import Any

from tau_domains.database import Database, thaw
from tau_domains.domain import Domain, digest
from tau_domains.errors import InputError, suggestion
from tau_domains.folder.task_file import contradiction, outcomes
from tau_domains.new_ids import names_new_ids
from tau_domains.task import Action, Task
from tau_harness.authoring.check.findings import Flaw
from tau_harness.authoring.check.givens import Givens, Knowledge, Place, scenarios, words
from tau_harness.authoring.check.links import leaves
from tau_harness.authoring.check.reference_rules import call_flaws, failed_actions
from tau_harness.authoring.check.script_rules import script_flaws
from tau_harness.authoring.check.untidy_rules import untidy_flaws
from tau_harness.errors import Unscored
from tau_harness.grading import hooks
from tau_harness.grading.grader import Grader
from tau_server.log import Event

# An argument's description may tell the agent the order, which is then no accident. "In the order" alone is a shop's.
_ORDER_IS_TOLD = r"\bin (?:\w+al order|order of|the order (?:of|in which|they|flown|\w+ed))\b|\bsorted\b|order matters"


class TaskRules:
    def __init__(self, domain: Domain) -> None:
        self.domain, self.givens = domain, Givens(domain)
        self._scenarios: dict[str, str] = {}
        self._goals: dict[str, str] = {}

    def flaws(self, task: Task) -> list[Flaw]:
        """Duplicates are looked for among the tasks that have been remembered."""
        try:
            task = with_setup_made(self.domain, task)
        except InputError as error:
            return [Flaw("contradiction", str(error), task.id)]
        case = _Case(self.domain, task)
        # Most rules try other calls than the reference's, which takes tools that give the same result each time.
        can_vary = self.domain.replayable and not any(names_new_ids(a) for _, each in outcomes(task) for a in each)
        found = [*case.replay_flaws(), *case.customer_flaws(self.givens)] if can_vary else []
        found += [] if can_vary else failed_actions(self.domain, task)
        found += [*self._repeats(task), *script_flaws(task), *call_flaws(self.domain, task)]
        found += [] if self.domain.quick else untidy_flaws(self.domain, task)
        if fault := contradiction(task, self.domain):
            found.append(Flaw("contradiction", f"It {fault[1]}", task.id))
        try:
            if (idle := case.grader.null_outcome(task)) != "failed":
                found.append(Flaw("nothing_passes" if idle == "passed" else "nothing_may_pass", task=task.id))
            found += case.objection_flaws()
        except Unscored as error:  # a check or a hook broke
            found.append(Flaw("contradiction", str(error), task.id))
        if "state" in task.graded and can_vary:
            found += [*case.argument_flaws(self.givens), *case.order_flaws()]
        return list(dict.fromkeys(found))

    def remember(self, task: Task) -> None:
        try:
            task = with_setup_made(self.domain, task)
        except InputError:
            return
        self._scenarios.setdefault(_scenario(task), task.id)
        if goal := self._goal(task):
            self._goals.setdefault(goal, task.id)

    def _repeats(self, task: Task) -> Iterator[Flaw]:
        if earlier := self._scenarios.get(_scenario(task)):
            yield Flaw("duplicate", f"It repeats the scenario of task {earlier}.", task.id)
        elif earlier := self._goals.get(self._goal(task) or ""):
            yield Flaw("same_goal", f"It has the goal of task {earlier}.", task.id)

    def _goal(self, task: Task) -> str | None:
        """None where nothing is to change, which any number of different refusals have in common."""
        if task.state_checks and "state" not in task.graded:  # different faults, once fixed, leave the same state
            return None
        changes = self.domain.goal(task, task.actions, task.setup).changes()
        if changes == self.domain.open(task.setup).changes():
            return None
        return digest([_orderless(changes), sorted(task.outputs), bool(task.handoff)])


def with_setup_made(domain: Domain, task: Task) -> Task:
    """Return the task with its set-up calls replaced by the records that they leave."""
    left = [] if domain.replayable else task.setup_actions  # a server's copy is set up only by calls
    return (
        task.model_copy(update={"setup": domain.setup_of(task), "setup_actions": left}) if task.setup_actions else task
    )


class _Case:
    """One task under examination."""

    def __init__(self, domain: Domain, task: Task) -> None:
        self._domain, self._task, self.grader = domain, task, Grader(domain)
        self._writes: list[Action] = []  # those of the reference that succeed
        self._results: list[str] = []
        self._forbidden = False
        self._customer = task.customer

    def replay_flaws(self) -> Iterator[Flaw]:
        """This comes first. It finds the writes and the customer, which the other rules go by."""
        domain, task = self._domain, self._task
        for place, actions in outcomes(task):
            db = domain.open(task.setup)
            for action in actions:
                call = action.name if place == ("actions",) else f"{action.name}, in alternatives,"
                writes = domain.writes(action.name, action.side)
                owner = _ask(domain.owner, db, action) if writes else None
                broken = _ask(domain.rules, db, action) if writes else None
                result = domain.call(db, action.name, action.arguments, action.side)
                answer = result.text.removeprefix("Error: ")[:300].rstrip(".")
                if action.name not in domain.sides[action.side]:
                    guess = suggestion(action.name, domain.sides[action.side])
                    yield Flaw("failed_action", f"{call} is not listed in Domain(tools=...). {guess}", task.id)
                elif result.status != "ok":
                    rule = "refused_read" if result.status == "refused" and not writes else "failed_action"
                    yield Flaw(rule, f"{call} fails: {answer}.", task.id)
                elif writes:
                    yield from self._write_flaws(call, broken, owner)
                    if place == ("actions",):
                        self._writes.append(action)
                        self._results.append(result.text)

    def objection_flaws(self) -> Iterator[Flaw]:
        """Hold each accepted outcome to the domain's own objections, and try its other hooks on it."""
        domain, task = self._domain, self._task
        for _, actions in outcomes(task):
            log = [
                Event(
                    kind="call" if call.side == "agent" else "customer_call", name=call.name, arguments=call.arguments
                )
                for call in (*task.diagnosis, *actions)
            ]
            for hook in (domain.excused, domain.unreachable, domain.explain):
                hooks.ask(hook, domain, task, log)
            for note in self.grader.objections(task, log):
                yield Flaw("breaks_policy", f"The domain objects to the reference: {note.text}", task.id)

    def _write_flaws(self, call: str, broken: str | Exception | None, owner: str | Exception | None) -> Iterator[Flaw]:
        for name, answer in (("rules", broken), ("owner", owner)):
            if isinstance(answer, Exception):
                yield Flaw("contradiction", f"{call} makes the domain's {name} crash: {answer!r}.", self._task.id)
        if broken and not isinstance(broken, Exception):
            self._forbidden = True
            yield Flaw("breaks_policy", f"{call} is forbidden: {str(broken).rstrip('.')}.", self._task.id)
        if isinstance(owner, str):
            self._customer = self._customer or owner
            if owner != self._customer:
                yield Flaw("other_customer", f"{call} is for {owner}, not {self._customer}.", self._task.id)

    def customer_flaws(self, givens: Givens) -> Iterator[Flaw]:
        """Where the task does not say whose it is, the scenario may."""
        if self._customer and not self._task.customer:
            named = givens.named_in(self._task, self._customer)
            if named and self._customer not in named:
                detail = f"The writes are for {self._customer}, but the scenario names {named[0]}."
                yield Flaw("other_customer", detail, self._task.id)

    def argument_flaws(self, givens: Givens) -> Iterator[Flaw]:
        knowledge = Knowledge(givens, self._task, self._customer, self._domain.open(self._task.setup))
        values = set(leaves([action.arguments for action in self._writes]))
        for position, action in enumerate(self._writes):
            if action.side == "agent":
                yield from knowledge.flaws(action, values, partial(self._differs, position))
            knowledge.learn(self._results[position])

    def _differs(self, position: int, place: Place, value: Any) -> bool | None:
        arguments = parent = thaw(self._writes[position].arguments)
        for step in place[:-1]:
            parent = parent[step]
        parent[place[-1]] = value
        state = self._state(self._with(position, arguments))
        return None if state is None else self._miss(state) is not None

    def order_flaws(self) -> Iterator[Flaw]:
        writes, task = self._writes, self._task
        for position, action in enumerate(writes):
            schemas = self._domain.sides[action.side][action.name].schema["properties"]
            lists = {
                name: value
                for name, value in action.arguments.items()
                if isinstance(value, list)
                and not search(_ORDER_IS_TOLD, schemas[name].get("description", ""), IGNORECASE)
            }
            # Lists of one length turn together, since their entries may go in pairs.
            for length in sorted({len(value) for value in lists.values()} - {0, 1}):
                turned = {name: value[::-1] for name, value in lists.items() if len(value) == length}
                state = self._state(self._with(position, {**action.arguments, **turned}))
                if state and (place := self._miss(state)):
                    detail = f"{action.name} with {' and '.join(turned)} reversed changes {place}."
                    yield Flaw("list_order", detail, task.id)
        for i in range(len(writes) - 1):
            state = self._state([*writes[:i], writes[i + 1], writes[i], *writes[i + 2 :]])
            if state and (place := self._miss(state)):
                detail = f"{writes[i + 1].name} before {writes[i].name} changes {place}."
                if _orderless(state.changes()) == _orderless(self.grader.goals(task)[0].changes()):
                    yield Flaw("list_order", detail, task.id)
                elif self._created(writes[:i], writes[i]) & self._created(writes[:i], writes[i + 1]):
                    yield Flaw("new_ids", detail, task.id)

    def _created(self, earlier: Sequence[Action], write: Action) -> set[tuple[str, str]]:
        before, after = (self._domain.after(actions, self._task.setup) for actions in (earlier, [*earlier, write]))
        return {(table, key) for table, key in after.touched() if key in after[table] and key not in before[table]}

    def _with(self, position: int, arguments: dict[str, Any]) -> list[Action]:
        changed = self._writes[position].model_copy(update={"arguments": arguments})
        return [*self._writes[:position], changed, *self._writes[position + 1 :]]

    def _state(self, writes: Sequence[Action]) -> Database | None:
        """None if the tools refuse one of them, or the rules do and yet allow the reference."""
        db = self._domain.open(self._task.setup)
        for action in writes:
            if not self._forbidden and _ask(self._domain.rules, db, action):
                return None
            if self._domain.call(db, action.name, action.arguments, action.side).status != "ok":
                return None
        return db

    def _miss(self, state: Database) -> str | None:
        """A place in which the grader would find this state wrong."""
        found = min(
            (self.grader.differences(self._task, goal, state) for goal in self.grader.goals(self._task)), key=len
        )
        return found[0].place if found else None


def _ask(function: Any, db: Database, action: Action) -> str | Exception | None:
    """Ask `rules` or `owner`, which are only about the agent's calls."""
    try:
        return function(db, action) if function and action.side == "agent" else None
    except Exception as error:
        return error


def _scenario(task: Task) -> str:
    return digest([sorted(words(text) for text in scenarios(task)), json.dumps(task.setup, sort_keys=True)])


def _orderless(value: Any) -> Any:
    if isinstance(value, dict):
        return sorted((key, _orderless(item)) for key, item in value.items())
    if isinstance(value, list):
        return sorted((_orderless(item) for item in value), key=repr)
    return round(float(value), 6) if type(value) in (int, float) else value
