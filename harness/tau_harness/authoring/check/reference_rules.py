"""The rules for a task that need only one run of its reference calls, and so suit a user's own server too."""

from collections.abc import Iterator

from tau_domains.domain import Domain
from tau_domains.folder.task_file import failures, outcomes
from tau_domains.task import Task
from tau_harness.authoring.check.findings import Flaw
from tau_harness.grading.call_rules import broken_call_rules
from tau_harness.grading.checks import missing_calls
from tau_server.log import Event


def failed_actions(domain: Domain, task: Task) -> Iterator[Flaw]:
    for _, action, result in failures(task, domain):
        yield Flaw("failed_action", f"{action.name} fails: {result.text.removeprefix('Error: ')[:300]}", task.id)


def call_flaws(domain: Domain, task: Task) -> Iterator[Flaw]:
    """Find reference calls that break the task's own checks on calls."""
    for _, actions in outcomes(task):
        log = [
            Event(
                kind="call" if action.side == "agent" else "customer_call", name=action.name, arguments=action.arguments
            )
            for action in actions
        ]
        missing = [] if domain.replayable else missing_calls(task, log, upstream=False)
        for fault in (*broken_call_rules(task, log), *missing):
            yield Flaw("contradiction", f"Its own actions would fail it. {fault}", task.id)
