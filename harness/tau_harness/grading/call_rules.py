"""Grade the calls that a task forbids, and those that must come in an order."""

from collections.abc import Sequence

from tau_domains.task import CallCheck, Task
from tau_harness.grading.checks import as_text, matches
from tau_server.log import CALLS, Event


def broken_call_rules(task: Task, log: Sequence[Event]) -> list[str]:
    """Return a sentence for each rule that was broken. An attempt breaks one even if the backend turns it down."""
    calls = [event for event in log if event.kind in CALLS and event.status in ("ok", "refused")]
    faults = [
        f"This call is forbidden: {as_text(check)}."
        for check in task.forbidden_calls
        if any(_matches(check, call) for call in calls)
    ]
    for rule in task.call_order:
        then = next((place for place, call in enumerate(calls) if _matches(rule.then, call)), None)
        earlier = (call for call in calls[:then] if call.status == "ok")
        if then is not None and not any(_matches(rule.first, call) for call in earlier):
            faults.append(f"{as_text(rule.then)} was called without {as_text(rule.first)} before it.")
    return faults


def _matches(check: CallCheck, call: Event) -> bool:
    return matches(check, call.action, upstream=False)
