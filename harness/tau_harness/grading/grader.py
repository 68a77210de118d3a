"""Grade a log against a task. It is pure, so a run can be graded again and anyone's transcript is graded alike."""

from collections.abc import Sequence
from dataclasses import replace

from tau_domains.database import Database
from tau_domains.domain import Domain
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Task
from tau_harness.grading.said import said_by_substring, said_by_value
from tau_harness.grading.state_diff import differences
from tau_harness.results.types import Difference, Judgement, Outcome, Verdict
from tau_harness.suites.base import RULES
from tau_server.log import NORMAL_ENDINGS, Ending, Event, calls_run

NEEDS_JUDGE = "This task has assertions that only a judge model can grade. Give --judge PROVIDER/MODEL."
ENDING_TEXTS: dict[Ending, str] = {
    "customer_left": "The customer left.",
    "handoff": "The agent transferred the customer.",
    "agent_left": "The agent ended the conversation.",
    "step_limit": "The step limit was reached.",
    "error_limit": "Too many calls failed.",
    "time_limit": "The agent ran out of time.",
    "agent_error": "The agent broke down.",
    "aborted": "The episode could not be played to its end.",
}


class Grader:
    """Upstream's verdict on Sierra's suites and ours on any other, or with `strict` ours on any suite."""

    def __init__(self, domain: Domain, *, strict: bool = False) -> None:
        rules = RULES[domain.edition.name]
        self.upstream = rules.upstream and not strict
        self.domain = domain if self.upstream else replace(domain, edition=domain.edition.mended())
        self._asides_count = self.upstream and rules.asides_count
        self._goals: dict[str, list[Database]] = {}

    def grade(self, task: Task, log: Sequence[Event], judgements: Sequence[Judgement] | None = None) -> Verdict:
        end = log[-1]
        assert end.ending, "a log is graded once it has ended"
        if end.ending == "aborted":
            return Verdict(outcome="unscored", reasons=[end.text or ENDING_TEXTS["aborted"]])
        reasons = [] if end.ending in NORMAL_ENDINGS else [f"{ENDING_TEXTS[end.ending]} {end.text}".strip()]

        state, unsound = self._state(task, log)
        found = self._nearest(task, state)[0]
        if "state" in task.graded:
            reasons += unsound
            if found:
                reasons.append(f"The database differs from the goal in {len(found)} field{'s' * (len(found) > 1)}.")

        said = said_by_substring if self.upstream else said_by_value
        messages = [e.text for e in log if e.kind == "agent" or (self._asides_count and e.kind in ("turn", "greeting"))]
        unsaid = [output for output in task.outputs if not said(output, messages)]
        if "outputs" in task.graded:
            reasons += [f"The agent never told the customer {output!r}." for output in unsaid]

        reasons += self.handoff_faults(task, log)

        if task.assertions and "assertions" in task.graded:
            reasons += [f"The judge found this untrue: {j.assertion}" for j in judgements or () if not j.met]
            if judgements is None and not reasons:  # a judge cannot save an episode that has failed already
                return Verdict(outcome="unscored", reasons=[NEEDS_JUDGE], differences=found, unsaid=unsaid)
        return Verdict(outcome="failed" if reasons else "passed", reasons=reasons, differences=found, unsaid=unsaid)

    def goals(self, task: Task) -> list[Database]:
        if task.id not in self._goals:
            outcomes = (task.actions, *task.alternatives)
            self._goals[task.id] = [self.domain.after(actions, task.setup) for actions in outcomes]
        return self._goals[task.id]

    def null_outcome(self, task: Task) -> Outcome:
        """How an agent that does nothing fares, which makes the floor. It is unscored if only a judge could fail it."""
        return self.grade(task, [Event(kind="end", ending="customer_left")]).outcome

    def handoff_faults(self, task: Task, log: Sequence[Event]) -> list[str]:
        transferred = any(event.name == HANDOFF and event.status == "ok" for event in log)
        if self.upstream or task.handoff in (None, transferred):
            return []
        return ["The transfer was not due." if transferred else "A transfer was due and not made."]

    def nearest_actions(self, task: Task, log: Sequence[Event]) -> list[Action]:
        """The reference actions of the outcome that a verdict's differences are against."""
        return self._nearest(task, self._state(task, log)[0])[1] if task.alternatives else task.actions

    def _nearest(self, task: Task, state: Database) -> tuple[list[Difference], list[Action]]:
        """Of the outcomes that the task accepts, the one that differs least."""
        found = (differences(g, state, exact=self.upstream, unordered=self.domain.unordered) for g in self.goals(task))
        return min(zip(found, (task.actions, *task.alternatives), strict=True), key=lambda pair: len(pair[0]))

    def _state(self, task: Task, log: Sequence[Event]) -> tuple[Database, list[str]]:
        """The final state, and any write that succeeded only through a quirk which this grader's tools lack."""
        if self.upstream:
            return self.domain.after(calls_run(log), task.setup), []
        state, unsound = self.domain.open(task.setup), []
        for event in log:
            if event.kind == "call" and event.status == "ok" and self.domain.writes(event.name):
                result = self.domain.call(state, event.name, event.arguments or {})
                if result.status != "ok":
                    unsound.append(f"Without the suite's quirks, {event.name} is refused. {result.text}")
        return state, unsound
