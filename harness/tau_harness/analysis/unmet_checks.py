"""Explain a failure that no difference from a goal database shows: an unmet check, or the domain's objection."""

from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Note, Task
from tau_harness.errors import Unscored
from tau_harness.grading import hooks
from tau_harness.grading.call_rules import broken_call_rules
from tau_harness.grading.grader import Grader
from tau_harness.results.types import Episode, Finding

_PARTS = ("state_checks", "calls", "objections")


def explanation(task: Task, episode: Episode, grader: Grader) -> list[Note]:
    """Return the domain's own account of a failure, if it gives one."""
    try:
        return hooks.notes(grader.domain.explain, grader.domain, task, episode.log)
    except Unscored as error:  # the verdict does not depend on it
        return [Note(str(error))]


def unmet_check(task: Task, episode: Episode, grader: Grader) -> Finding | None:
    if all(episode.verdict.parts.get(part, True) for part in _PARTS):
        return None
    log, domain = episode.log, grader.domain
    objections, account = grader.objections(task, log), explanation(task, episode, grader)
    reasons = episode.verdict.reasons[0 if episode.verdict.parts["ending"] else 1 :]
    detail = " ".join(dict.fromkeys([*(note.text for note in (*objections, *account)), *reasons]))
    made = {
        step: event.action for step, event in enumerate(log) if event.arguments is not None and event.status == "ok"
    }
    last = max((step for step, event in enumerate(log) if event.kind == "agent"), default=len(log) - 1)
    transfer = next((step for step, action in made.items() if action.name == HANDOFF), None)
    if broken_call_rules(task, log):
        step = next(step for step in range(len(log)) if broken_call_rules(task, log[: step + 1]))
        return Finding(kind="wrong_decision", detail=detail, step=step)
    if objections:
        return Finding(kind="wrong_decision", detail=detail, step=objections[0].call or last)
    if transfer is not None or task.handoff:
        return Finding(kind="wrong_decision", detail=detail, step=transfer or last)
    due = [action for action in task.actions if domain.writes(action.name, action.side)]
    undone = {action.name for action in due if action not in made.values()}
    for step, action in made.items():
        if action.name in undone and action not in due:
            return Finding(kind="wrong_argument", detail=detail, step=step)
    if account and (step := account[0].call or 0) and made.get(step) not in due:
        return Finding(kind="wrong_decision", detail=detail, step=step)
    kind = "partly_resolved" if any(action in made.values() for action in due) else "left_early"
    return Finding(kind=kind, detail=detail, step=last)
