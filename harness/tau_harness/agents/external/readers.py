"""What each client prints, read as its final answer, its error and its usage."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from tau_harness.agents.external.classify_error import last_words, own_trouble, provider_trouble
from tau_harness.results.types import Usage

_ERROR_LINE = re.compile(r'\W*(?:(?:[\w.]*(?:Error|Exception)|fatal)\b\W*[:\]\d]|error"?:)', re.I)
# Nobody says these to a customer, whatever follows.
_MACHINE_LINE = re.compile(
    r'\W*(?:(?i:API Error)|[\w.]*[a-zI](?:Error|Exception):|Traceback \(most recent)|\{.*"is_error": ?true'
)


@dataclass
class Report:
    answer: str = ""
    error: str = ""
    """The latest one, unless the client went on after it."""
    usage: Usage = field(default_factory=lambda: Usage(dollars=None))


def plain(out: str) -> Report:
    """All that a command prints is its answer, unless it ends with an error that is plainly a program's."""
    error = printed_error(out)
    return Report(error=error) if error else Report(answer=out)


def printed_error(text: str) -> str:
    """An agent may well tell a customer "Error: no such order", so the sign must be in the error's own lines."""
    lines = text.strip().splitlines()[-20:]
    for n, line in enumerate(lines):
        own_lines = "\n".join([line, *takewhile(lambda below: below[:1].isspace(), lines[n + 1 :])])
        known = _ERROR_LINE.match(line) and (provider_trouble(own_lines) or own_trouble(own_lines))
        if known or _MACHINE_LINE.match(line):
            return last_words("\n".join(lines[n:]))
    return ""


def ends_in_error(text: str) -> bool:
    """Whether its last line has the form of an error, known or not."""
    return bool(_ERROR_LINE.match(text.strip().rpartition("\n")[2]))


def claude(out: str) -> Report:
    report = Report()
    for event in _events(out):
        match event:
            case {"subtype": "api_retry"}:
                report.error = f"API error {event.get('error_status') or 'connection error'}: {event.get('error')}"
            case {"type": "assistant"}:
                report.error = ""
            case {"type": "result"}:
                text = str(event.get("result") or "")
                if event.get("is_error"):
                    report.error = text or str(event.get("errors") or event.get("subtype"))
                else:
                    report.answer, report.error = text, ""
                tokens = event.get("usage") or {}
                read = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
                report.usage = usage(tokens, read, ("output_tokens",), event.get("total_cost_usd"))
    return report


def codex(out: str) -> Report:
    report = Report()
    for event in _events(out):
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                report.answer, report.error = text, ""
            case {"type": "item.started", "item": {"type": "mcp_tool_call"}}:
                report.answer = report.error = ""
            case {"type": "error", "message": message} | {"type": "turn.failed", "error": {"message": message}}:
                report.error = str(message)
            case {"type": "turn.completed", "usage": dict(tokens)}:
                report.error, report.usage = "", usage(tokens, ("input_tokens",), ("output_tokens",))
    return report


def gemini(out: str) -> Report:
    report = Report()
    for event in _events(out):
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                report.answer, report.error = report.answer + text, ""
            case {"type": "tool_use"}:
                report.answer = report.error = ""
            case {"type": "error", "message": message} | {"type": "result", "error": {"message": message}}:
                report.error = str(message)
        if isinstance(tokens := event.get("stats"), dict):
            report.usage = usage(tokens, ("input_tokens",), ("output_tokens",))
    return report


def opencode(out: str) -> Report:
    report, steps = Report(), []
    for event in _events(out):
        match event:
            case {"type": "step_start"}:
                report.answer = report.error = ""
            case {"type": "text", "part": {"text": str(text)}}:
                report.answer += text
            case {"type": "error", "error": error}:
                report.error = json.dumps(error)
            case {"type": "step_finish", "part": {"tokens": dict(tokens)} as part}:
                tokens = {**tokens, **(tokens.get("cache") or {})}
                steps.append(usage(tokens, ("input", "read", "write"), ("output", "reasoning"), part.get("cost")))
    if steps:
        report.usage = Usage()
        for step in steps:
            report.usage.add(step)
    return report


READERS: dict[str, Callable[[str], Report]] = {read.__name__: read for read in (plain, claude, codex, gemini, opencode)}


def usage(tokens: dict[str, Any], read: tuple[str, ...], written: tuple[str, ...], dollars: object = None) -> Usage:
    """A client gives 0 for a model that it has no price for, so that is unknown too."""
    counts = [sum(n for key in keys if isinstance(n := tokens.get(key), int)) for keys in (read, written)]
    priced = dollars if isinstance(dollars, int | float) and dollars > 0 else None
    return Usage(input_tokens=counts[0], output_tokens=counts[1], dollars=priced)


def _events(out: str) -> Iterator[dict[str, Any]]:
    for line in out.split("\n"):
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(event, dict):
            yield event
