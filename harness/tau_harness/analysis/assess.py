"""Fill in everything about an episode that follows from its log."""

from tau_domains.documents.seen import what_was_seen
from tau_domains.domain import Domain
from tau_domains.task import Task
from tau_harness.analysis.causes import cause
from tau_harness.analysis.conduct import Conduct
from tau_harness.analysis.disagreement import disagreement
from tau_harness.analysis.score_warnings import doubts_in
from tau_harness.grading.grader import Grader
from tau_harness.results.types import DocumentsSeen, Episode, SearchMade
from tau_server.log import Event


class Assessor:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.grader = Grader(domain)
        self.strict_grader = Grader(domain, strict=True) if self.grader.upstream else None
        self._conduct = Conduct(domain, self.grader.setup)

    def assess(self, task: Task, episode: Episode) -> None:
        log, strict = episode.log, self.strict_grader
        assert log[-1].ending
        episode.ending = log[-1].ending
        episode.steps = sum(event.kind in ("agent", "call") for event in log)
        episode.client = next((event.client for event in log if event.client), episode.client)
        earlier, episode.verdict = episode.outcome, self.grader.grade(task, log, episode.judgements)
        if episode.outcome != earlier:
            episode.diagnosis = None  # it explained another verdict
        episode.strict = strict.grade(task, log, episode.judgements) if strict else None
        episode.doubts |= doubts_in(log)
        episode.findings = self._conduct.findings(task, log)
        episode.documents = self._documents_seen(task, log)
        episode.disagreement = disagreement(task, episode, self.domain, strict) if strict else []
        episode.cause = cause(task, episode, self.grader) if episode.outcome == "failed" else None

    def _documents_seen(self, task: Task, log: list[Event]) -> DocumentsSeen | None:
        tools = self.domain.search.retrieval.tools if self.domain.search else ()
        calls = {step: event for step, event in enumerate(log) if event.kind == "call" and event.name in tools}
        if not (seen := what_was_seen(self.domain, task, ((e.name, e.arguments, e.text) for e in calls.values()))):
            return None
        searches = [SearchMade(step=step, **made._asdict()) for step, made in zip(calls, seen.searches, strict=True)]
        return DocumentsSeen(searches=searches, unseen=seen.unseen, partly_seen=seen.partly_seen)
