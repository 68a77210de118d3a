"""What the page's script reads: an index for the grid, and compressed chunks that it unpacks when an episode opens."""

import base64
import json
import zlib
from collections.abc import Collection
from typing import Any

from tau_domains.task import Action
from tau_harness.display.summary_text import dollar_text
from tau_harness.report.figures import Figures, Row, duration, words
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import ENDING_TEXTS, Episode, Finding, Verdict, dollars
from tau_server.console import printable
from tau_server.log import Event

CHUNK_CHARACTERS = 500_000
Json = dict[str, Any]


def payload(run: RunReader, figures: Figures) -> tuple[list[Json], list[str]]:
    chunks, tasks = _Chunks(), []
    ranks = {row.task.id: rank for rank, row in enumerate(figures.worst_first)}
    for row in figures.rows:
        episodes: list[Json | None] = [None] * row.trials
        for listed in row.episodes:
            episode = run.episode(listed.task, listed.trial)
            assert episode, "the run is read in one transaction"
            episodes[episode.trial] = {**_cell(episode), "at": chunks.add(_episode(episode, figures.write_tools))}
        tasks.append(
            {
                "id": row.task.id,
                "kind": row.task.kind,
                "writes": row.writes,
                "floor": row.nothing_passes,
                "rank": ranks[row.task.id],
                "stopped": figures.summary.stop_on_fail and bool(row.failures),
                "note": _note(row) if row.failures else None,
                "episodes": episodes,
                "at": chunks.add(_task(row, figures.write_tools)),
            }
        )
    return as_text(tasks), chunks.packed()


class _Chunks:
    def __init__(self) -> None:
        self._packed: list[str] = []
        self._entries: list[str] = []
        self._size = 0

    def add(self, entry: Json) -> list[int]:
        """Returns the entry's chunk and its position there."""
        if self._size > CHUNK_CHARACTERS:
            self.packed()
        self._entries.append(json.dumps(as_text(entry), separators=(",", ":")))
        self._size += len(self._entries[-1])
        return [len(self._packed), len(self._entries) - 1]

    def packed(self) -> list[str]:
        self._packed.append(base64.b64encode(zlib.compress(f"[{','.join(self._entries)}]".encode())).decode())
        self._entries, self._size = [], 0
        return self._packed


def _cell(episode: Episode) -> Json:
    """`tags` are the values of the grid's Show filter that match the episode."""
    tags = [episode.outcome, *dict.fromkeys(finding.kind for finding in episode.findings)]
    tags += [episode.cause.kind] if episode.cause else []
    tags += ["strict"] if episode.disagreement else []
    tags += [f"fault_{episode.diagnosis.fault}"] if episode.diagnosis and episode.diagnosis.fault else []
    return {
        "outcome": episode.outcome,
        "tags": tags,
        "cause": words(episode.cause.kind) if episode.cause else "",
        "flagged": bool(episode.findings or episode.disagreement),
        "persona": episode.persona,
    }


def _note(row: Row) -> Json:
    cause = row.example.cause
    return {"title": words(cause.kind) if cause else "", "detail": row.reason}


def _task(row: Row, write_tools: Collection[str]) -> Json:
    def call(action: Action) -> Json:
        return {"name": action.name, "arguments": _arguments(action), "writes": action.name in write_tools}

    task = row.task
    return {
        "instruction": task.instruction,
        "outcomes": [[call(action) for action in actions] for actions in (task.actions, *task.alternatives)],
        "outputs": task.outputs,
        "handoff": task.handoff,
        "assertions": task.assertions,
    }


def _episode(episode: Episode, write_tools: Collection[str]) -> Json:
    facts = {
        "Steps": str(episode.steps),
        "Time": episode.seconds is not None and duration(episode.seconds),
        "Cost": bool(episode.usage) and dollar_text(dollars(episode.usage.values())),
        "Persona": episode.persona,
        "Client": " ".join(episode.client.get(key, "") for key in ("name", "version")).strip(),
    }
    return {
        "verdict": _verdict(episode.verdict),
        "strict": _verdict(episode.strict) if episode.strict and episode.disagreement else None,
        "disagreement": episode.disagreement,
        "cause": _finding(episode.cause) if episode.cause else None,
        "findings": [_finding(finding) for finding in episode.findings],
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
    return {"title": words(finding.kind), "detail": finding.detail, "step": finding.step}


def _event(event: Event, write_tools: Collection[str]) -> Json:
    if event.kind == "call":
        call = {"name": event.name, "arguments": _arguments(event.action), "writes": event.name in write_tools}
        return {"kind": "call", "text": event.text, "status": event.status, **call}
    ending = ENDING_TEXTS[event.ending] if event.ending else ""
    return {"kind": event.kind, "text": f"{ending} {event.text}".strip() if ending else event.text}


def _arguments(action: Action) -> list[list[str]]:
    return [[name, _json(value)] for name, value in action.arguments.items()]


def _json(value: Any) -> str:
    """Values reach the page as text: JavaScript would show 250.0 as 250, and that can be the whole difference."""
    return json.dumps(value, ensure_ascii=False)


def as_text(value: Any) -> Any:
    """Control characters spelled out, so that none can hide or reorder what the reader sees."""
    if type(value) is str:  # the page's own markup is a subclass
        return printable(value.replace("\r\n", "\n"))
    if isinstance(value, dict):
        return {printable(key): as_text(entry) for key, entry in value.items()}
    return [as_text(entry) for entry in value] if isinstance(value, list) else value
