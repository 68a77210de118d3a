"""One episode as a person reads it. Whatever a speaker wrote is indented, so that it cannot pose as a line of ours."""

import json
import textwrap
from collections.abc import Collection, Iterator
from typing import Any

from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Task
from tau_harness.grading.checks import as_text
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import ENDING_TEXTS, Difference, Episode, Verdict
from tau_server.console import printable
from tau_server.log import Event

SHORT = 160
SHOWN_DIFFERENCES = 12
_INJECTED = {
    "before": "Injected: it timed out, and was never run.",
    "after": "Injected: it was run, and the answer was lost.",
}
_SPEAKERS = {"greeting": "agent", "agent": "agent", "customer": "customer", "turn": "aside"}


class Transcript:
    """`writes` names the tools that write. Unless `full`, long results and long lists of differences are cut."""

    def __init__(self, writes: Collection[str], *, width: int = 120, full: bool = False) -> None:
        self._writes, self._width, self._full = writes, max(width, 40), full

    def text(self, task: Task, episode: Episode) -> str:
        """Write an episode in full. The verdict comes last, where a terminal leaves it in view."""
        strict = episode.strict if episode.disagreement else None
        facts = [
            f"{episode.steps} messages and calls by the agent",
            task.kind,
            episode.persona and f"{episode.persona} customer",
        ]
        facts += [
            f"attempt {episode.restarts + 1}" if episode.restarts else "",
            "continued" if episode.continued else "",
        ]
        title = " · ".join(
            filter(None, [f"Task {task.short_id or task.id}, trial {episode.trial}: {episode.outcome.upper()}", *facts])
        )
        sections = {
            "Full id": self._wrapped("  ", task.id) if task.short_id else [],
            **self._case(task, episode, marks=True),
            "Cause": self._cause(episode),
            "Searches": self._searches(task, episode),
            "Required documents": self._documents(task, episode),
            f"The stricter verdict: {strict.outcome if strict else ''}": self._items(episode.disagreement),
            "Difference by the stricter verdict": self._differences(strict) if strict else [],
            "Findings, not scored": self._items(
                [f"{words(f.kind)}, step {f.step}: {f.detail}" for f in episode.findings]
            ),
            "Doubts": self._items(list(episode.doubts.values())),
            "Metrics": self._items([f"{name}: {value:.4g}" for name, value in episode.metrics.items()]),
            "Diagnosis, model-labelled": self._diagnosis(episode),
        }
        return printable(f"{title}\n\n{_joined(sections)}")

    def evidence(self, task: Task, episode: Episode) -> str:
        """What happened and how it was graded, without our own reading of it or what a process printed."""
        return _joined(self._case(task, episode.model_copy(update={"output": ""}), marks=False))

    def _case(self, task: Task, episode: Episode, marks: bool) -> dict[str, list[str]]:
        verdict = episode.verdict
        judged = [f"Judge: {j.assertion} {j.reasoning}" for j in episode.judgements or () if not j.met]
        return {
            "Scenario, hidden from the agent": self._wrapped("  ", task.instruction),
            "Conversation": list(self._conversation(task, episode, marks)),
            "What the agent's process printed": self._wrapped("  ", self._tail(episode)),
            "Expected": self._items(list(self._expected(task))),
            "Difference": self._differences(verdict),
            f"Verdict: {verdict.outcome}": self._items([*verdict.reasons, *judged] or ["The goal was met."]),
        }

    def _conversation(self, task: Task, episode: Episode, marks: bool) -> Iterator[str]:
        wrong = episode.cause.step if episode.cause and marks else None
        for step, event in enumerate(episode.log):
            is_ticket = (step, event.kind, event.text) == (0, "customer", task.ticket)
            for number, (label, text) in enumerate([("ticket", event.text)] if is_ticket else self._parts(event)):
                place = "" if number else f"{'>' * (step == wrong)}{step}"
                lines = self._wrapped(f"{place:>5} {label:<9}", text or "(empty)")
                yield from (f"{line[:8]}|{line[9:]}" for line in lines) if event.side == "customer" else lines

    def _parts(self, event: Event) -> list[tuple[str, str]]:
        if event.kind == "call":
            call = _call(event.action) if event.arguments is not None else f"{event.name} (unreadable arguments)"
            result = "result" if event.status == "ok" else event.status
            if event.injected:
                return [("WRITE" if event.name in self._writes else "call", call), ("flaky", _INJECTED[event.injected])]
            return [("WRITE" if event.name in self._writes else "call", call), (result, self._cut(event.text))]
        if event.side == "customer":
            return self._customers_part(event)
        if event.ending:
            evidence = f" (Decided by: {event.evidence}.)" if event.evidence else ""
            return [("end", f"{ENDING_TEXTS[event.ending]} {event.text}{evidence}")]
        return [(_SPEAKERS[event.kind], event.text)] if event.kind in _SPEAKERS and event.text else []

    def _customers_part(self, event: Event) -> list[tuple[str, str]]:
        """Word the customer's own calls. They get a bar in the margin, since the agent saw nothing of them."""
        if event.kind == "customer_turn":
            return [("", f"customer thinks: {event.text}")] if event.text else []
        call = _call(event.action) if event.arguments is not None else f"{event.name} (unreadable arguments)"
        result = "sees" if event.status == "ok" else f"sees ({event.status})"
        return [("", f"customer does: {call}"), ("", f"customer {result}: {self._cut(event.text)}")]

    def _expected(self, task: Task) -> Iterator[str]:
        for number, actions in enumerate((task.actions, *task.alternatives)):
            calls = [
                _call(action) if action.side == "agent" else f"The customer: {_call(action)}"
                for action in actions
                if action.side != "agent" or action.name in self._writes
            ] or ["No change."]
            yield "Or else: " * bool(number) + "\n".join(calls)
        yield from (f"At the end: {as_text(check)} gives {_value(check.returns)}." for check in task.state_checks)
        yield from (f"The {check.side} must call {check.name}." for check in task.required_calls)
        if task.handoff is not None:
            yield f"The reference calls {HANDOFF}." if task.handoff else "No transfer."
        if "outputs" in task.graded:
            yield from (f"Tell the customer {output!r}." for output in task.outputs)
        if "assertions" in task.graded:
            yield from (f"For the judge: {assertion}" for assertion in task.assertions)

    def _differences(self, verdict: Verdict) -> list[str]:
        shown = verdict.differences if self._full else verdict.differences[:SHOWN_DIFFERENCES]
        lines = [line for difference in shown for line in self._difference(difference)]
        if more := len(verdict.differences) - len(shown):
            lines.append(f"  ... and {more} more, which --full shows.")
        return lines

    def _difference(self, difference: Difference) -> list[str]:
        expected, actual = (self._cut(_value(side)) for side in (difference.expected, difference.actual))
        if len(line := f"{difference.place}: expected {expected}, got {actual}") <= self._width - 2:
            return self._wrapped("  ", line)
        sides = [*self._wrapped("    expected ", expected), *self._wrapped("    got      ", actual)]
        return [*self._wrapped("  ", difference.place), *sides]

    def _cause(self, episode: Episode) -> list[str]:
        cause = episode.cause
        return self._items([f"{words(cause.kind)}, step {cause.step}: {cause.detail}"] if cause else [])

    def _searches(self, task: Task, episode: Episode) -> list[str]:
        if not episode.documents:
            return []
        lines = []
        for search in episode.documents.searches:
            required = f", {len(set(search.shown) & set(task.documents))} required" if task.documents else ""
            query = self._cut(json.dumps(search.query, ensure_ascii=False))
            lines.append(f"step {search.step}: {search.tool} {query}: {len(search.shown)} shown{required}")
        return self._items(lines or ["The agent made none."])

    def _documents(self, task: Task, episode: Episode) -> list[str]:
        if not (task.documents and (seen := episode.documents)):
            return []
        whole = sum(key not in (*seen.unseen, *seen.partly_seen) for key in task.documents)
        missed = [*(f"Never seen: {key}" for key in seen.unseen), *(f"Partly seen: {key}" for key in seen.partly_seen)]
        return self._items([f"The agent was shown {whole} of the {len(task.documents)} in full.", *missed])

    def _diagnosis(self, episode: Episode) -> list[str]:
        if not (view := episode.diagnosis):
            return []
        ratings = ", ".join(f"{name} {rating}/5" for name, rating in view.ratings.items())
        fault = f"At fault: the {view.fault}. " if view.fault else ""
        return self._items([f"{fault}{view.reasoning}".strip() or "No remark.", f"{ratings} (by {view.model})"])

    def _tail(self, episode: Episode) -> str:
        if self._full:
            return episode.output
        return "\n".join(episode.output.splitlines()[-10:]) if episode.ending in ("aborted", "agent_error") else ""

    def _cut(self, text: str) -> str:
        return text if self._full or len(text) <= SHORT else f"{text[:SHORT]}…"

    def _items(self, texts: list[str]) -> list[str]:
        return [line for text in texts for line in self._wrapped("  - ", text)]

    def _wrapped(self, label: str, text: str) -> list[str]:
        paragraphs = [line for line in printable(text).expandtabs(2).split("\n") if line.strip()]
        room = self._width - len(label)
        lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, room, break_on_hyphens=False)]
        return [(" " * len(label) if number else label) + line for number, line in enumerate(lines)]


def write_tools(run: RunReader) -> set[str]:
    return {tool["name"] for tool in run.tools if tool["writes"]}


def words(kind: str) -> str:
    return kind.replace("_", " ")


def _joined(sections: dict[str, list[str]]) -> str:
    return "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items() if lines)


def _call(action: Action) -> str:
    return f"{action.name} {json.dumps(action.arguments, ensure_ascii=False)}"


def _value(value: Any) -> str:
    return "nothing" if value is None else json.dumps(value, ensure_ascii=False)
