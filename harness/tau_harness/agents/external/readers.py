"""Reads what each client prints as its final answer, its error and its usage."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tau_harness.agents.external.classify_error import fault_of, logged_error
from tau_harness.agents.external.error_log import ERROR_LINE
from tau_harness.errors.blame import Evidence
from tau_harness.errors.signs import NETWORK_FAILURE, PRINTED_STATUS
from tau_harness.results.types import Usage

Json = dict[str, Any]
FROM_PROVIDER = "api_error"
"""The code for an error that the client puts down to its provider, in words that we may not know."""

# Nobody says these to a customer, whatever follows.
_MACHINE_LINE = re.compile(
    r'\W{0,9}(?:(?i:API Error)|[\w.]{0,99}[a-zI](?:Error|Exception):|Traceback \(most recent)|\{.*"is_error": ?true'
)


@dataclass
class Report:
    answer: str = ""
    error: Evidence | None = None
    """The latest one, unless the client went on after it."""
    usage: Usage = field(default_factory=lambda: Usage(dollars=None))
    recovered: bool = False
    """It finished well after an error, so its exit status means nothing."""


def plain(out: str) -> Report:
    """Take all that a command prints as its answer, unless it is plainly a program's error."""
    error = printed_error(out)
    return Report(error=error) if error else Report(answer=out)


def printed_error(text: str) -> Evidence | None:
    """Find a program's error in text that a model may have written.

    An agent may well tell a customer "Error: no such order", and must not escape by speaking of an outage. So the
    provider is blamed only for a traceback, or when the whole text is an error with a status or a type.
    """
    lines = text.strip().splitlines()
    for n in range(max(len(lines) - 20, 0), len(lines)):
        line = lines[n]
        machine = _MACHINE_LINE.match(line)
        if not machine and not ERROR_LINE.match(line):
            continue
        error = logged_error("\n".join(lines[n:])) if machine else Evidence(text=line)
        fault = fault_of(error)
        if fault.who == "agent" and (machine or fault.kind != "unknown"):
            return error
        has_proof = machine or PRINTED_STATUS.search(line) or NETWORK_FAILURE.search(line)
        if fault.who == "nobody" and has_proof and (n == 0 or "Traceback (most recent" in text):
            return error
    return None


def ends_in_error(text: str) -> bool:
    """Tell whether the last line has the form of an error, known or not."""
    return bool(ERROR_LINE.match(text.strip().rpartition("\n")[2]))


def claude(out: str) -> Report:
    report, limited = Report(), False
    for event in _events(out):
        match event:
            case {"subtype": "api_retry"}:
                status, code = status_in(event.get("error_status")), codes(event.get("error"), FROM_PROVIDER)
                report.error = Evidence(status, code=code, text=f"API error {status or ''}: {event.get('error')}")
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                paid = limit.get("isUsingOverage") or str(limit.get("overageStatus")).startswith("allowed")
                limited = limit.get("status") == "rejected" and not paid
            case {"type": "assistant", "error": str(code)}:
                status, text = status_in(event.get("api_error_status")), _claude_text(event)
                report.error = Evidence(status, code=codes(event.get("api_error"), code, FROM_PROVIDER), text=text)
            case {"type": "assistant"}:
                report.error, limited = None, False
            case {"type": "result"}:
                _claude_result(report, event)
                limited = limited and bool(report.error)
    if limited:
        error = report.error or Evidence(text="Its plan's limit is reached.")
        report.error = replace(error, code=codes(error.code, "usage_limit_reached"))
    return report


def _claude_result(report: Report, event: Json) -> None:
    text, before = str(event.get("result") or ""), report.error or Evidence()
    if event.get("is_error") or (text and text == before.text):
        report.error = Evidence(
            status=status_in(event.get("api_error_status")) or before.status,
            finish_reason="content_filter" if event.get("stop_reason") == "refusal" else None,
            code=codes(event.get("api_error"), event.get("terminal_reason"), event.get("subtype"), before.code),
            text=text or str(event.get("errors") or before.text or event.get("subtype")),
        )
    else:
        report.answer, report.error = text, None
    read = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    report.usage = usage(event.get("usage") or {}, read, ("output_tokens",), event.get("total_cost_usd"))


def _claude_text(event: Json) -> str:
    match event:
        case {"message": {"content": [{"text": str(text)}, *_]}}:
            return text
    return ""


def codex(out: str) -> Report:
    report = Report()
    for event in _events(out):
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                report.answer, report.error = text, None
            case {"type": "item.started", "item": {"type": "mcp_tool_call"}}:
                report.answer, report.error = "", None
            case {"type": "error", "message": message} | {"type": "turn.failed", "error": {"message": message}}:
                # Its events hold only words. All but a few of its errors come from a request to its provider.
                report.error = Evidence(code=FROM_PROVIDER, text=str(message))
            case {"type": "turn.completed", "usage": dict(tokens)}:
                report.error, report.usage = None, usage(tokens, ("input_tokens",), ("output_tokens",))
    return report


def gemini(out: str) -> Report:
    report = Report()
    for event in _events(out):
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                report.answer, report.error = report.answer + text, None
            case {"type": "tool_use"}:
                report.answer, report.error = "", None
            case {"type": "error", "message": message}:
                report.error = Evidence(text=str(message))
            case {"type": "result", "error": {"message": message} as error}:
                report.error = Evidence(code=codes(error.get("type")), text=str(message))
        if isinstance(tokens := event.get("stats"), dict):
            report.usage = usage(tokens, ("input_tokens",), ("output_tokens",))
            total = usage(tokens, ("total_tokens",), ()).input_tokens  # only this includes its thinking
            report.usage.output_tokens = max(report.usage.output_tokens, total - report.usage.input_tokens)
    return report


def opencode(out: str) -> Report:
    report, steps, had_error = Report(), [], False
    for event in _events(out):
        match event:
            case {"type": "step_start"}:
                report.answer, report.recovered = "", False
            case {"type": "text", "part": {"text": str(text)}}:
                report.answer, report.error = report.answer + text, None
            case {"type": "tool_use"}:
                report.error = None
            case {"type": "error", "error": error}:
                report.error, report.recovered, had_error = error_in(error), False, True
            case {"type": "step_finish", "part": {"tokens": dict(tokens)} as part}:
                reason = part.get("reason")
                broke_off = reason == "error" or (reason in ("other", "unknown") and not report.answer)
                finish = "content_filter" if reason == "content-filter" else "error" if broke_off else None
                report.error = Evidence(finish_reason=finish) if finish else None
                report.recovered = had_error and reason == "stop"
                tokens = {**tokens, **(tokens.get("cache") or {})}
                steps.append(usage(tokens, ("input", "read", "write"), ("output", "reasoning"), part.get("cost")))
    if steps:
        report.usage = Usage()
        for step in steps:
            report.usage.add(step)
    return report


READERS: dict[str, Callable[[str], Report]] = {read.__name__: read for read in (plain, claude, codex, gemini, opencode)}


def error_in(error: object) -> Evidence:
    """Read the status, codes and message of an error object, whose details may be under `data`."""
    if not isinstance(error, dict):
        return Evidence(text=str(error))
    data = error.get("data")
    fields = {**error, **data} if isinstance(data, dict) else error
    statuses = (error.get("code"), *(fields.get(key) for key in ("statusCode", "status", "httpStatusCode", "code")))
    names = (fields.get(key) for key in ("errorKind", "errorName", "codexErrorInfo", "name", "type", "code"))
    details = fields.get("details") or fields.get("responseBody") or (data if isinstance(data, str) else None)
    parts = (error.get("message"), fields.get("message"), details)
    texts = dict.fromkeys(str(part) for part in parts if part and not (details and part == "Internal error"))
    if data and not details and not (isinstance(data, dict) and "message" in data):
        texts[json.dumps(data)] = None
    return Evidence(next(filter(None, map(status_in, statuses)), None), code=codes(*names), text=" ".join(texts))


def status_in(value: object) -> int | None:
    return value if isinstance(value, int) and 400 <= value < 600 else None


def codes(*names: object) -> str:
    return " ".join(name for name in names if isinstance(name, str))


def usage(tokens: Json, read: tuple[str, ...], written: tuple[str, ...], dollars: object = None) -> Usage:
    """Add up a client's counts. It gives a cost of 0 for a model that it has no price for, so that is unknown."""
    counts = [sum(n for key in keys if isinstance(n := tokens.get(key), int)) for keys in (read, written)]
    priced = dollars if isinstance(dollars, int | float) and dollars > 0 else None
    return Usage(input_tokens=counts[0], output_tokens=counts[1], dollars=priced)


def _events(out: str) -> Iterator[Json]:
    for line in out.split("\n"):
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(event, dict):
            yield event
