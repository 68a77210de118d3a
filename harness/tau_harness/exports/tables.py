"""Write one entry for each episode: CSV for a spreadsheet, and JUnit XML for a CI server."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from tau_harness.display.transcript import Transcript, write_tools
from tau_harness.exports.source import planned_episodes
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode, dollars
from tau_server.console import printable

Cell = str | float | None

# Where commas are decimal points, a spreadsheet starts a cell after each semicolon.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@＝＋－＠])')
_NOT_XML = re.compile(r"[\ud800-\udfff\ufffe\uffff]")


def spreadsheet(run: RunReader) -> Iterator[str]:
    metrics, ratings = set[str](), set[str]()
    for episode in run.episodes(logs=False):
        metrics.update(episode.metrics)
        ratings.update(episode.diagnosis.ratings if episode.diagnosis else ())
    for number, episode in enumerate(planned_episodes(run)):
        rated = episode.diagnosis.ratings if episode.diagnosis else {}
        row = _row(episode, run.tasks[episode.task].kind)
        row |= {f"metric_{name}": episode.metrics.get(name) for name in sorted(metrics)}
        row |= {f"model_labelled_rating_{name}": rated.get(name) for name in sorted(ratings)}
        lines = io.StringIO()
        writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        if not number:
            writer.writerow(map(_inert, row))
        writer.writerow(map(_inert, row.values()))
        yield lines.getvalue()


def junit(run: RunReader) -> Iterator[str]:
    name, transcript = f"{run.identity['domain']}.{run.identity['suite']}", Transcript(write_tools(run))
    root, counts = ElementTree.Element("testsuites"), Counter[str]()
    suite = ElementTree.SubElement(root, "testsuite", name=_xml(name), errors="0")
    for episode in planned_episodes(run):
        counts[episode.outcome] += 1
        names = {"classname": _xml(name), "name": _xml(f"task {episode.task}, trial {episode.trial}")}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{episode.seconds or 0:.3f}")
        reasons = " ".join(episode.verdict.reasons)
        if episode.outcome == "unscored":
            ElementTree.SubElement(case, "skipped", message=_xml(f"Unscored: {reasons}"))
        elif episode.outcome == "failed":
            kind, detail = (episode.cause.kind, episode.cause.detail) if episode.cause else ("failed", reasons)
            failure = ElementTree.SubElement(case, "failure", type=kind, message=_xml(detail))
            failure.text = _xml(transcript.text(run.tasks[episode.task], episode))
    suite.attrib |= {
        "tests": str(counts.total()),
        "failures": str(counts["failed"]),
        "skipped": str(counts["unscored"]),
    }
    ElementTree.indent(root)
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _row(episode: Episode, kind: str) -> dict[str, Cell]:
    cause, usage = episode.cause, episode.usage.values()
    return {
        "task": episode.task,
        "trial": episode.trial,
        "kind": kind,
        "persona": episode.persona,
        "outcome": episode.outcome,
        "strict_outcome": episode.strict.outcome if episode.strict else None,
        "ending": episode.ending,
        "reasons": " ".join(episode.verdict.reasons),
        "cause": cause.kind if cause else None,
        "cause_step": cause.step if cause else None,
        "cause_detail": cause.detail if cause else None,
        "findings": " ".join(finding.kind for finding in episode.findings),
        "steps": episode.steps,
        "seconds": episode.seconds,
        "tokens": sum(used.input_tokens + used.output_tokens for used in usage) or None,
        "dollars": dollars(usage) if usage else None,
        "last_message": next((event.text for event in reversed(episode.log) if event.kind == "agent"), None),
        "model_labelled_fault": episode.diagnosis.fault if episode.diagnosis else None,
    }


def _inert(cell: Cell) -> Cell:
    """Return text on one line, in a form that no spreadsheet takes for a formula."""
    return _FORMULA.sub(r"\1'", printable(" ".join(cell.split()))) if isinstance(cell, str) else cell


def _xml(text: str) -> str:
    """Replace the characters that XML has no way to write."""
    return _NOT_XML.sub("\ufffd", printable(text))
