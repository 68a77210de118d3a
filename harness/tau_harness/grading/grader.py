"""Grade a log against a task. It is pure, so a run can be graded again and anyone's transcript is graded alike."""

from collections.abc import Sequence
from dataclasses import replace

from tau_domains.database import Database, Tables
from tau_domains.domain import Domain
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Note, StateCheck, Task
from tau_domains.untidy import Untidy
from tau_harness.grading import hooks
from tau_harness.grading.call_rules import broken_call_rules
from tau_harness.grading.checks import missing_calls, undiagnosed_transfer, unmet_state_checks
from tau_harness.grading.said import said_by_substring, said_by_value
from tau_harness.grading.state_diff import differences
from tau_harness.results.types import ENDING_TEXTS, NEEDS_JUDGE, Difference, Judgement, Outcome, Verdict
from tau_harness.suites import SUITES
from tau_server.log import CALLS, NORMAL_ENDINGS, Event, calls_run, is_recorded, with_changes


class Grader:
    """Upstream's verdict on Sierra's suites and ours on any other, or with `strict` ours on any suite."""

    def __init__(self, domain: Domain, *, strict: bool = False) -> None:
        suite = SUITES[domain.edition.name]
        self.upstream = suite.upstream and not strict
        self.domain = domain if self.upstream else replace(domain, edition=domain.edition.mended())
        self.by_objections = domain.objections_decide and not self.upstream
        """The domain's objections take the place of comparing states and required calls."""
        self._asides_count = self.upstream and suite.asides_count
        self._setups: dict[str, Tables] = {}
        self._goals: dict[str, list[Database]] = {}

    def grade(self, task: Task, log: Sequence[Event], judgements: Sequence[Judgement] | None = None) -> Verdict:
        end = log[-1]
        assert end.ending, "a log is graded once it has ended"
        if end.ending == "aborted":
            return Verdict(outcome="unscored", reasons=[end.text or ENDING_TEXTS["aborted"]])
        faults = {"ending": [] if end.ending in NORMAL_ENDINGS else [f"{ENDING_TEXTS[end.ending]} {end.text}".strip()]}

        state, unsound = self._state(task, log)
        # Where checks stand in for one goal, many final states are right, and a difference would mislead.
        by_checks = bool(task.state_checks) and "state" not in task.graded
        found = [] if by_checks or self.by_objections else self._nearest(task, state)[0]
        if "state" in task.graded and not self.by_objections:
            fields = "1 field" if len(found) == 1 else f"{len(found)} fields"
            faults["state"] = [*unsound, f"The database differs from the goal in {fields}."] if found else unsound
        if task.state_checks:
            faults["state_checks"] = unmet_state_checks(self.domain, task, state, self.excused(task, log))
        if task.required_calls and not self.by_objections:
            faults["calls"] = missing_calls(task, log, upstream=self.upstream)
        if task.forbidden_calls or task.call_order:
            faults["calls"] = [*faults.get("calls", ()), *broken_call_rules(task, log)]

        said = said_by_substring if self.upstream else said_by_value
        messages = [e.text for e in log if e.kind == "agent" or (self._asides_count and e.kind in ("turn", "greeting"))]
        unsaid = [output for output in task.outputs if not said(output, messages)]
        if task.outputs and "outputs" in task.graded:
            faults["outputs"] = [f"The agent never told the customer {output!r}." for output in unsaid]
        if (task.handoff is not None or task.diagnosis) and not self.upstream:
            faults["handoff"] = self.handoff_faults(task, log)
        if self.domain.objections and not self.upstream:
            faults["objections"] = [note.text for note in self.objections(task, log)]

        judged = task.assertions and "assertions" in task.graded
        if judged and judgements is not None:
            faults["assertions"] = [f"The judge found this untrue: {j.assertion}" for j in judgements if not j.met]
        reasons = list(dict.fromkeys(reason for part in faults.values() for reason in part))
        parts = {name: not part for name, part in faults.items()}
        if judged and judgements is None and not reasons:  # a judge cannot save an episode that has failed already
            return Verdict(outcome="unscored", reasons=[NEEDS_JUDGE], differences=found, unsaid=unsaid, parts=parts)
        outcome: Outcome = "failed" if reasons else "passed"
        return Verdict(outcome=outcome, reasons=reasons, differences=found, unsaid=unsaid, parts=parts)

    def setup(self, task: Task) -> Tables:
        """Return the records that a task lays over the database, worked out once."""
        if task.id not in self._setups:
            self._setups[task.id] = self.domain.setup_of(task)
        return self._setups[task.id]

    def goals(self, task: Task) -> list[Database]:
        """Return the final state of each outcome that a task accepts, worked out once."""
        if task.id not in self._goals:
            outcomes = (task.actions, *task.alternatives)
            self._goals[task.id] = [self.domain.goal(task, actions, self.setup(task)) for actions in outcomes]
        return self._goals[task.id]

    def untidy(self, task: Task) -> Untidy:
        """Return what the comparison with a task's goal overlooks."""
        return Untidy.of(self.domain, task, self.domain.open(self.setup(task)))

    def differences(self, task: Task, goal: Database, state: Database) -> list[Difference]:
        return differences(goal, state, exact=self.upstream, unordered=self.domain.unordered, untidy=self.untidy(task))

    def null_outcome(self, task: Task) -> Outcome:
        """Grade doing nothing, which makes the floor. It is unscored if only a judge could fail it."""
        return self.grade(task, [Event(kind="end", ending="customer_left")]).outcome

    def handoff_faults(self, task: Task, log: Sequence[Event]) -> list[str]:
        transferred = any(e.kind == "call" and e.name == HANDOFF and self.domain.worked(e.text, e.status) for e in log)
        if self.upstream:
            return []
        if task.handoff in (None, transferred):
            # A domain with objections of its own may know more ways to see the reason than the task lists.
            early = not self.domain.objections and undiagnosed_transfer(task, log)
            return ["The transfer came before the calls that show why it was due."] if early else []
        return ["The transfer was not due." if transferred else "A transfer was due and not made."]

    def objections(self, task: Task, log: Sequence[Event]) -> list[Note]:
        """Return what the domain holds against an episode. Upstream's verdict asks for none."""
        return [] if self.upstream else hooks.notes(self.domain.objections, self.domain, task, log)

    def excused(self, task: Task, log: Sequence[Event]) -> list[StateCheck]:
        """Return the state checks that this verdict skips."""
        return [] if self.upstream else hooks.ask(self.domain.excused, self.domain, task, log)

    def nearest_actions(self, task: Task, log: Sequence[Event]) -> list[Action]:
        """Return the reference actions of the outcome that a verdict's differences are against."""
        return self._nearest(task, self._state(task, log)[0])[1] if task.alternatives else task.actions

    def _nearest(self, task: Task, state: Database) -> tuple[list[Difference], list[Action]]:
        """Find the accepted outcome that differs least from a state."""
        found = (self.differences(task, goal, state) for goal in self.goals(task))
        return min(zip(found, (task.actions, *task.alternatives), strict=True), key=lambda pair: len(pair[0]))

    def _state(self, task: Task, log: Sequence[Event]) -> tuple[Database, list[str]]:
        """Return the final state, and any write that succeeded only through a quirk which this grader's tools lack."""
        if is_recorded(log):
            return with_changes(self.domain.open(self.setup(task)), log), []
        if self.upstream:
            return self.domain.after(calls_run(log), self.setup(task)), []
        state, unsound = self.domain.open(self.setup(task)), []
        for event in log:
            if event.kind in CALLS and event.status == "ok" and self.domain.writes(event.name, event.side):
                result = self.domain.call(state, event.name, event.arguments or {}, event.side)
                if result.status != "ok":
                    unsound.append(f"Without the suite's quirks, {event.name} is refused. {result.text}")
        return state, unsound
