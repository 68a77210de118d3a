"""Picks out of a client's error stream the one error that matters. The rest is a log, and decides nothing."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from tau_harness.config.secrets import redacted

ERROR_LINE = re.compile(r'\W{0,9}(?:(?:[\w.]{0,99}(?:Error|Exception)|fatal|panic)\b\W{0,9}[:\]\d]|error"?:)', re.I)
EXCEPTION_LINE = re.compile(r"\W{0,9}(?:Uncaught )?((?:\w{1,40}\.){0,9}\w{0,60}[a-zIO](?:Error|Exception))(?::| \[|$)")
RETRYING = re.compile(r"\bretrying\b|\[Retry|will (?:try again|retry)|reconnecting", re.I)

_MOST_TEXT, _MOST_LINE = 40_000, 2_000
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_GROUP_MARGIN = re.compile(r"^ {1,20}[|+] ?")
_FRAME = re.compile(r'\s+(?:at |File ")')
_CHAINED = ("The above exception was the direct cause", "During handling of the above exception")
# Python reports these and carries on.
_SURVIVED = re.compile(r"Exception ignored|Exception in thread|exception was never retrieved|--- Logging error")
_LOW_LEVEL = re.compile(
    r"""\b(?:TRACE|DEBUG|INFO|WARN(?:ING)?|\w*Warning(?=:))\b|(?i:^\W?warn|level\W{1,4}(?:debug|info|warn))"""
)
_HIGH_LEVEL = re.compile(r"\b(?:ERROR|FATAL|CRITICAL)\b")
_TELEMETRY = re.compile(
    r"telemetry|\botlp\b|\btrac(?:es|ing)\b|\bspans?\b|langsmith|langfuse|sentry|posthog|statsig|analytics|non-fatal"
    r"|failed to export|check(?:ing)? for updates|update check",
    re.I,
)
_FATAL = re.compile(r"[Ff]atal|FATAL|panic|[Ee]rror:")
_SUMMARY = re.compile(r"\b(?:failed|exit(?:ed|ing)?|abort(?:ed|ing)?)\b", re.I)
_RECOVERED = re.compile(r"\b(?:retry|request|attempt \d+) succeeded|\b(?:recovered|reconnected)\b", re.I)
_ANSWERED = re.compile(r"\b200 OK\b")

_Form = Literal["exception", "error", "plain", "log", "telemetry"]


@dataclass(eq=False)
class _Entry:
    form: _Form
    lines: list[str]
    cause: "_Entry | None" = None
    has_stack: bool = False
    answered_since: bool = False
    """A later request got an answer. At shutdown that can happen even after a crash."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def final_error(stream: str) -> list[str]:
    """Return the error that ended a process, followed by the errors that it was raised from."""
    entries = [entry for entry in _entries(stream) if _may_be_final(entry)]
    # A few lines may follow an error: a hint, a link, the version of Node, a complaint from a library's shutdown.
    recent = entries[::-1][:12]
    last = next((entry for form in ("exception", "error") for entry in recent if entry.form == form), None)
    if last is None:
        return [entry.text for entry in entries[-1:]]
    later = recent[: recent.index(last)]
    if fatal := [entry.text for entry in later if _FATAL.match(entry.text) and not _SUMMARY.search(entry.text)]:
        return fatal[:1]  # so the exception was only logged
    chain = [later[0].text] if later and last.form == "error" else []
    while last and len(chain) < 10:
        chain.append(last.text)
        last = last.cause
    return chain


def latest_entries(stream: str) -> list[str]:
    """Return the last few entries of a process that is still running, warnings included, the latest first."""
    entries = [entry for entry in _entries(stream) if entry.form != "telemetry" and not entry.answered_since]
    return [entry.text for entry in reversed(entries[-3:])]


def _may_be_final(entry: _Entry) -> bool:
    if entry.form in ("log", "telemetry") or (entry.answered_since and not entry.has_stack):
        return False
    return entry.form == "exception" or not RETRYING.search(entry.lines[0])


def _entries(stream: str) -> list[_Entry]:
    """Split the stream, leaving out stack frames and the errors that the client got over."""
    entries: list[_Entry] = []
    heading, in_traceback, chained = "", False, False
    for whole in _COLOUR.sub("", redacted(stream)[-_MOST_TEXT:]).splitlines():
        line = _GROUP_MARGIN.sub("", whole[:_MOST_LINE])
        if not line.strip("-+ 0123456789"):
            continue
        if _FRAME.match(line):
            if entries and not in_traceback:
                entries[-1].has_stack = True
        elif "Traceback (most recent call last)" in line:
            in_traceback = True
        elif line.startswith(_CHAINED):
            chained = True
        elif line[0].isspace() or line[0] in "}]":
            if entries and not in_traceback:
                entries[-1].lines.append(line)
            elif not in_traceback:
                entries.append(_Entry(_form(line), [line]))
        elif in_traceback:
            cause = next((entry for entry in reversed(entries) if entry.has_stack), None) if chained else None
            survived = cause.form == "telemetry" if cause else _SURVIVED.search(heading)
            entries.append(_Entry("telemetry" if survived else "exception", [line], cause, has_stack=True))
            heading, in_traceback, chained = "", False, False
        elif _RECOVERED.search(line) and _form(line) in ("log", "plain"):
            entries, heading = [], ""
        elif _ANSWERED.search(line):
            if "/mcp" not in line and _form(line) != "telemetry":
                for entry in takewhile(lambda entry: not entry.answered_since, reversed(entries)):
                    entry.answered_since = True
        else:
            entries.append(_Entry(_form(line), [line]))
            heading = line
    return entries


def _form(line: str) -> _Form:
    if EXCEPTION_LINE.match(line):
        return "exception"
    if _TELEMETRY.search(line) or _SURVIVED.search(line):
        return "telemetry"
    if ERROR_LINE.match(line) or _HIGH_LEVEL.search(line[:80]):
        return "error"
    return "log" if _LOW_LEVEL.search(line[:80]) else "plain"
