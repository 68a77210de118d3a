"""Grade a task's checks on the final state and on the calls that were made."""

import json
from collections.abc import Sequence

from tau_domains.database import Database
from tau_domains.domain import Domain
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, CallCheck, StateCheck, Task
from tau_harness.errors import Unscored
from tau_server.log import Event, calls_run


def unmet_state_checks(domain: Domain, task: Task, state: Database, excused: Sequence[StateCheck] = ()) -> list[str]:
    """Return a sentence for each check that does not hold. A check that breaks raises `Unscored`."""
    return [
        f"This does not hold at the end: {as_text(check)}."
        for check in task.state_checks
        if check not in excused and not holds(domain, check, state)
    ]


def missing_calls(task: Task, log: Sequence[Event], *, upstream: bool) -> list[str]:
    """Return a sentence for each required call that was not made.

    Upstream accepts a call by either side, even one that failed, and compares only the arguments that it had.
    """
    calls = [
        event.action
        for event in log
        if event.arguments is not None and event.injected != "before" and (upstream or event.status == "ok")
    ]
    return [
        f"This call was due and not made: {as_text(check)}."
        for check in task.required_calls
        if not any(matches(check, call, upstream) for call in calls)
    ]


def undiagnosed_transfer(task: Task, log: Sequence[Event]) -> bool:
    """Tell whether a transfer came before all the calls of the task's `diagnosis` had been made."""
    due = [CallCheck(**dict(action)) for action in task.diagnosis]
    for call in calls_run(log):
        if call.name == HANDOFF:
            return bool(due)
        due = [check for check in due if not matches(check, call, upstream=False)]
    return False


def holds(domain: Domain, check: StateCheck, state: Database) -> bool:
    text, status = domain.call(state, check.name, check.arguments, check.side)
    if status in ("invalid", "crashed"):
        raise Unscored(f"The task's check {check.name} broke. {text}")
    if status == "refused":
        return False
    try:
        return bool(text == check.returns or json.loads(text) == check.returns)
    except ValueError:
        return False


def matches(check: CallCheck, call: Action, upstream: bool) -> bool:
    if call.name != check.name or not (upstream or call.side == check.side):
        return False
    keys = (call if upstream else check).arguments if check.compare is None else check.compare
    return all(call.arguments.get(key, ...) == check.arguments.get(key, ...) for key in keys)


def as_text(check: StateCheck | CallCheck) -> str:
    return f"{check.name}({', '.join(f'{key}={value!r}' for key, value in check.arguments.items())})"
