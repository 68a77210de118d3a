"""Build what the page's script reads: an index of episodes, and compressed chunks that it unpacks on demand."""

import base64
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from tau_domains.task import Action, Task
from tau_harness.display.summary_text import dollar_text
from tau_harness.grading import checks
from tau_harness.report.figures import Figures, duration, shortened, shown_id, words
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import ENDING_TEXTS, Episode, Finding, Verdict, dollars
from tau_server.console import printable
from tau_server.log import CALLS, Event

CHUNK_CHARACTERS = 500_000
Json = dict[str, Any]
# An escaped backslash, a surrogate pair, or one character beyond ASCII that is not half of a pair.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u(?!00[0-7]|d[89a-f])\w{4}", re.IGNORECASE)


class Chunks:
    """Entries of one kind are packed together, so that a search unpacks only the kind that it reads."""

    def __init__(self) -> None:
        self._packed: dict[str, str] = {}
        self._entries: dict[str, list[str]] = defaultdict(list)
        self._sizes: dict[str, int] = defaultdict(int)
        self._numbers: dict[str, int] = defaultdict(int)

    def add(self, kind: str, entry: Json) -> tuple[str, int]:
        """Store an entry, and return the name of its chunk and its position there."""
        if self._sizes[kind] > CHUNK_CHARACTERS:
            self._pack(kind)
        entries = self._entries[kind]
        entries.append(json.dumps(as_text(entry), separators=(",", ":")))
        self._sizes[kind] += len(entries[-1])
        return self._name(kind), len(entries) - 1

    def packed(self) -> dict[str, str]:
        """Return every chunk by its name."""
        for kind in list(self._entries):
            self._pack(kind)
        return self._packed

    def _name(self, kind: str) -> str:
        return f"chunk-{kind}-{self._numbers[kind]}"

    def _pack(self, kind: str) -> None:
        text = f"[{','.join(self._entries.pop(kind))}]"
        self._packed[self._name(kind)] = base64.b64encode(zlib.compress(text.encode())).decode()
        self._numbers[kind] += 1
        self._sizes[kind] = 0


def task_index(run: RunReader, figures: Figures, chunks: Chunks) -> list[Json]:
    """List the run's tasks and episodes, and store their details in the chunks."""
    ranks = {row.task.id: rank for rank, row in enumerate(figures.worst_first)}
    attempts = {(restart.task, restart.trial): restart.earlier for restart in figures.summary.restarts}
    tasks, policies = [], run.task_policies
    for row in figures.rows:
        episodes: list[Json | None] = [None] * row.trials
        for listed in row.episodes:
            episode = run.episode(listed.task, listed.trial)
            assert episode, "the run is read in one transaction"
            earlier = attempts.get((episode.task, episode.trial), [])
            results = {str(step): _unescaped(e.text) for step, e in enumerate(episode.log) if _has_result(e)}
            episodes[episode.trial] = {
                **_cell(episode, earlier, figures),
                "at": chunks.add("episodes", _episode(row.task, episode, earlier, figures.write_tools)),
                "results": chunks.add("results", results),
            }
        tasks.append(
            {
                "id": shown_id(row.task),
                "fullId": row.task.id,
                "kind": row.task.kind,
                "writes": row.writes,
                "floor": row.nothing_passes,
                "rank": ranks[row.task.id],
                "stopped": figures.summary.stop_on_fail and bool(row.failures),
                "episodes": episodes,
                "at": chunks.add("tasks", _task(row.task, policies.get(row.task.id), figures.write_tools)),
            }
        )
    return tasks


def _cell(episode: Episode, earlier: list[str], figures: Figures) -> Json:
    """`notes` has a caption for each value of the grid's filters that matches the episode."""
    notes: dict[str, Json] = {}

    def note(tag: str, title: str, detail: str) -> None:
        notes.setdefault(tag, {"title": title, "detail": shortened(detail)})

    scored = episode.outcome != "unscored"
    cause = episode.cause if scored else None
    findings = episode.findings if scored and figures.findings else []
    for finding in [cause, *findings] if cause else findings:
        note(finding.kind, words(finding.kind), finding.detail)
    if not scored:
        note("unscored", "Unscored", " ".join(episode.verdict.reasons))
    if episode.disagreement:
        note("strict", "Stricter verdict differs", " ".join(episode.disagreement))
    if (diagnosis := episode.diagnosis) and diagnosis.fault:
        note(f"fault_{diagnosis.fault}", f"The {diagnosis.fault}’s fault, model-labelled", diagnosis.reasoning)
    if earlier:
        note("restarted", f"Attempt {len(earlier) + 1}", earlier[-1])
    if episode.doubts:
        note("doubted", "In doubt", " ".join(episode.doubts.values()))
    if injected := [event.name for event in episode.log if event.injected]:
        note("injected", "Injected failure", ", ".join(injected))
    if episode.documents and episode.documents.unseen:
        note("unseen", "Never saw", ", ".join(episode.documents.unseen))
    return {
        "outcome": episode.outcome,
        "cause": cause.kind if cause else None,
        "notes": notes,
        "flagged": bool(findings or episode.disagreement or earlier or episode.doubts),
        "persona": episode.persona,
    }


def _task(task: Task, policy: str | None, write_tools: Collection[str]) -> Json:
    due = [f"At the end: {checks.as_text(c)} gives {_json(c.returns)}." for c in task.state_checks]
    due += [f"The {check.side} must call {check.name}." for check in task.required_calls]
    return {
        "instruction": task.instruction,
        "ticket": task.ticket,
        "documents": task.documents,
        "policy": policy,
        "outcomes": [[_call(a, write_tools) for a in actions] for actions in (task.actions, *task.alternatives)],
        "checks": due,
        "outputs": task.outputs if "outputs" in task.graded else [],
        "handoff": task.handoff,
        "assertions": task.assertions if "assertions" in task.graded else [],
    }


def _episode(task: Task, episode: Episode, earlier: list[str], write_tools: Collection[str]) -> Json:
    facts = {
        "Full id": task.id != shown_id(task) and task.id,
        "Agent’s messages and calls": str(episode.steps),
        "Time": episode.seconds is not None and duration(episode.seconds),
        "Cost": bool(episode.usage) and dollar_text(dollars(episode.usage.values())),
        "Persona": episode.persona,
        "Client": " ".join(episode.client.get(key, "") for key in ("name", "version")).strip(),
        "Times cut short and continued": episode.continued and str(episode.continued),
    }
    return {
        "verdict": _verdict(episode.verdict),
        "strict": _verdict(episode.strict) if episode.strict and episode.disagreement else None,
        "disagreement": episode.disagreement,
        "cause": _finding(episode.cause) if episode.cause else None,
        "findings": [_finding(finding) for finding in episode.findings],
        "doubts": list(episode.doubts.values()),
        "attempts": earlier,
        "documents": episode.documents.model_dump() if episode.documents else None,
        "diagnosis": episode.diagnosis.model_dump(exclude={"rubric"}) if episode.diagnosis else None,
        "judgements": [judgement.model_dump() for judgement in episode.judgements or ()],
        "facts": [[name, value] for name, value in facts.items() if value]
        + [[name, f"{value:.4g}"] for name, value in episode.metrics.items()],
        "log": [_event(event, write_tools) for event in episode.log],
        "output": episode.output,
    }


def _verdict(verdict: Verdict) -> Json:
    differences = [
        {
            "record": f"{d.table} {d.key}",
            "field": d.field,
            "expected": None if d.expected is None else _json(d.expected),
            "actual": None if d.actual is None else _json(d.actual),
        }
        for d in verdict.differences
    ]
    return {**verdict.model_dump(exclude={"differences"}), "differences": differences}


def _finding(finding: Finding) -> Json:
    return {"kind": finding.kind, "title": words(finding.kind), "detail": finding.detail, "step": finding.step}


def _event(event: Event, write_tools: Collection[str]) -> Json:
    if event.kind in CALLS:
        shown = {**_call(event.action, write_tools), "status": event.status, "injected": event.injected}
        shown["text"] = "" if _has_result(event) else _unescaped(event.text)
    elif event.ending:
        shown = {"text": f"{ENDING_TEXTS[event.ending]} {event.text}".strip(), "evidence": event.evidence}
    else:
        shown = {"text": event.text, "calls": event.calls}
    return {"kind": event.kind} | {name: value for name, value in shown.items() if value or name == "arguments"}


def _has_result(event: Event) -> bool:
    """Tell a call's result from its error, which is short and stays with the conversation for search to find."""
    return event.kind in CALLS and event.status == "ok" and not event.injected


def _call(action: Action, write_tools: Collection[str]) -> Json:
    return {
        "name": action.name,
        "arguments": [[name, _json(value)] for name, value in action.arguments.items()],
        "writes": action.side == "agent" and action.name in write_tools,
        "customers": action.side == "customer",
    }


def _unescaped(text: str) -> str:
    """Write the letters that a JSON result has as escapes. It works on the text, so that no number is changed."""
    if "\\u" not in text:
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _ESCAPE.sub(lambda match: match[0] if match[0] == "\\\\" else json.loads(f'"{match[0]}"'), text)


def _json(value: Any) -> str:
    """Write a value as text: JavaScript would show 250.0 as 250, and that can be the whole difference."""
    return json.dumps(value, ensure_ascii=False)


def as_text(value: Any) -> Any:
    """Spell out control characters, so that none can hide or reorder what the reader sees."""
    if type(value) is str:  # the page's own markup is a subclass
        return printable(value.replace("\r\n", "\n"))
    if isinstance(value, dict):
        return {printable(key): as_text(entry) for key, entry in value.items()}
    return [as_text(entry) for entry in value] if isinstance(value, list) else value
