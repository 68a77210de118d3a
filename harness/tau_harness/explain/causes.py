"""Why an episode failed, from its log and its state difference. No model is asked."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tau_domains.domain import Domain
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action, Task
from tau_harness.differences import differences
from tau_harness.grading import Grader, handoff_faults
from tau_harness.records import USER_SLIP, Difference, Episode, Finding
from tau_server.log import NORMAL_ENDINGS, Event

_DECLINES = re.compile(r"\b(?:cannot|can.t|unable|not (?:be )?(?:able|possible|eligible|allowed|permitted))\b", re.I)


class _Write(NamedTuple):
    step: int
    action: Action
    fields: set[tuple[str, str, str]]
    """What it changed: table, key and top-level field."""


def cause(task: Task, episode: Episode, grader: Grader) -> Finding:
    """For a failed episode whose verdict and findings are filled in."""
    failure, log = _Failure(task, episode, grader), episode.log
    wrong = failure.wrong_write()
    if episode.ending not in NORMAL_ENDINGS:
        kind = "broke_down" if episode.ending == "agent_error" else "limit_reached"
        earlier = wrong or failure.refused_write()
        detail = episode.verdict.reasons[0] + (f" Before that: {earlier.detail}" if earlier else "")
        return Finding(kind=kind, detail=detail, step=earlier.step if earlier else len(log) - 1)
    return (
        wrong
        or failure.refused_write()
        or failure.missing_write()
        or failure.other_state()
        or failure.wrong_handoff()
        or Finding(kind="wrong_information", detail=" ".join(episode.verdict.reasons), step=_last_message(log))
    )


class _Failure:
    """The agent's writes beside those of the nearest outcome that the task accepts."""

    def __init__(self, task: Task, episode: Episode, grader: Grader) -> None:
        self._task, self._episode, self._log, self._grader = task, episode, episode.log, grader
        self._differences = episode.verdict.differences if "state" in task.graded else []
        self._made: list[_Write] = []
        self._due: list[_Write] = []
        if self._differences:
            calls = [(step, e.action) for step, e in enumerate(self._log) if e.kind == "call" and e.status == "ok"]
            self._made = _writes(grader.domain, task, calls)
            self._due = _writes(grader.domain, task, enumerate(grader.nearest_actions(task, self._log)))
        extra, missing = _unmatched(self._made, self._due), _unmatched(self._due, self._made)
        # A write that a later one put right, or that another route made needless, is not the cause.
        self._extra, self._missing = ([w for w in writes if self._matters(w)] for writes in (extra, missing))

    def wrong_write(self) -> Finding | None:
        if not self._extra:
            return None
        step, action, _ = self._extra[0]
        # Each call that was due is set against the call that comes closest to it.
        meant = [w.action for w in self._missing if _closest(w.action, [e.action for e in self._extra]) is action]
        if due := _closest(action, meant):
            return Finding(kind="wrong_argument", detail=_contrast(action, due), step=step)
        instead = f" Left undone: {self._listed(self._missing)}." if self._missing else ""
        return Finding(kind="wrong_decision", detail=f"{self._named(action)} was not due.{instead}", step=step)

    def refused_write(self) -> Finding | None:
        """A call that was due was tried, and the backend turned it down."""
        for step, event in enumerate(self._log):
            if event.kind != "call" or event.status == "ok":
                continue
            named = self._named(event.action)
            fitting = [w.action for w in self._missing if named in (self._named(w.action), w.action.name)]
            if due := _closest(event.action, fitting):
                answer = f"It was answered: {_short(event.text)}"
                if event.arguments is not None and not _differing(event.action, due):
                    return Finding(
                        kind="wrong_decision", detail=f"{named} came in the wrong order. {answer}", step=step
                    )
                given = _contrast(event.action, due) if event.arguments else f"{named} had no usable arguments."
                return Finding(kind="wrong_argument", detail=f"{given} {answer}", step=step)
        return None

    def missing_write(self) -> Finding | None:
        if not self._missing:
            return None
        log, undone = self._log, f"Left undone: {self._listed(self._missing)}."
        if slip := next((finding for finding in self._episode.findings if finding.kind == USER_SLIP), None):
            return Finding(kind="left_early", detail=f"{slip.detail} {undone}", step=slip.step)
        if self._episode.ending == "agent_left":
            return Finding(kind="left_early", detail=f"The agent ended the conversation. {undone}", step=len(log) - 1)
        start = self._made[-1].step if self._made else 0
        declined = next(
            (i for i, e in enumerate(log) if i > start and e.kind == "agent" and _DECLINES.search(e.text)), 0
        )
        step = declined or _transfer(log) or _last_message(log)
        if done := len(self._due) - len(_unmatched(self._due, self._made)):
            detail = f"The agent made {done} of the {len(self._due)} changes that were due. {undone}"
            return Finding(kind="partly_resolved", detail=detail, step=step)
        if declined or _transfer(log):
            did = "transferred the customer" if _transfer(log) else "declined"
            return Finding(
                kind="wrong_decision", detail=f"The agent {did} when it should have acted. {undone}", step=step
            )
        return Finding(kind="left_early", detail=f"The customer left before anything was changed. {undone}", step=step)

    def other_state(self) -> Finding | None:
        """The calls are those that were due, and yet the state is not the goal."""
        if not self._differences:
            return None
        suspects = [write for write in self._made if self._matters(write)]
        for step, action, _ in suspects:
            due = _closest(action, [write.action for write in self._due])
            if due and _differing(action, due, exact=True):
                return Finding(kind="wrong_argument", detail=_contrast(action, due, exact=True), step=step)
        detail = f"The changes were made in an order that leaves {self._differences[0].place} wrong."
        return Finding(kind="wrong_decision", detail=detail, step=suspects[0].step if suspects else len(self._log) - 1)

    def wrong_handoff(self) -> Finding | None:
        if self._grader.upstream or not (faults := handoff_faults(self._task, self._log)):
            return None
        return Finding(kind="wrong_decision", detail=faults[0], step=_transfer(self._log) or _last_message(self._log))

    def _matters(self, write: _Write) -> bool:
        wrong = map(_field, self._differences)
        return any(a[:2] == b[:2] and (a[2] == b[2] or not (a[2] and b[2])) for a in wrong for b in write.fields)

    def _named(self, action: Action) -> str:
        """The tool, and the record that its arguments name."""
        db = self._grader.domain.open(self._task.setup)
        keys = (v for v in action.arguments.values() if any(v in db[table] for table in self._grader.domain.tables))
        return f"{action.name} on {key}" if (key := next(keys, None)) else action.name

    def _listed(self, writes: Sequence[_Write]) -> str:
        return ", ".join(self._named(write.action) for write in writes)


def _writes(domain: Domain, task: Task, calls: Iterable[tuple[int, Action]]) -> list[_Write]:
    """Those of the calls that change something."""
    db, writes = domain.open(task.setup), []
    for step, action in calls:
        if domain.writes(action.name):
            before = domain.open(db.changes())  # type: ignore[arg-type]
            domain.call(db, action.name, action.arguments)
            if changed := differences(before, db, exact=True):
                writes.append(_Write(step, action, set(map(_field, changed))))
    return writes


def _field(difference: Difference) -> tuple[str, str, str]:
    return difference.table, difference.key, re.split(r"[.\[]", difference.field)[0]


def _unmatched(writes: Sequence[_Write], others: Sequence[_Write]) -> list[_Write]:
    left, unmatched = [other.action for other in others], []
    for write in writes:
        twin = _closest(write.action, left)
        if twin and not _differing(write.action, twin):
            left.remove(twin)
        else:
            unmatched.append(write)
    return unmatched


def _closest(action: Action, others: Sequence[Action]) -> Action | None:
    """Of the calls to the same tool, the one most alike. The first argument names the record, so it weighs most."""

    def distance(other: Action) -> tuple[bool, int]:
        names = _differing(action, other)
        return next(iter(other.arguments), None) in names, len(names)

    return min((other for other in others if other.name == action.name), key=distance, default=None)


def _differing(a: Action, b: Action, exact: bool = False) -> list[str]:
    form = (lambda value: json.dumps(value, sort_keys=True)) if exact else _loose
    return [
        name for name in {**b.arguments, **a.arguments} if form(a.arguments.get(name)) != form(b.arguments.get(name))
    ]


def _loose(value: Any) -> str:
    """The same for lists in any order, and for 250 and 250.0."""
    if isinstance(value, dict):
        return repr(sorted((key, _loose(item)) for key, item in value.items()))
    if isinstance(value, list):
        return repr(sorted(map(_loose, value)))
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _contrast(given: Action, due: Action, exact: bool = False) -> str:
    names = _differing(given, due, exact)
    pairs = [[_short(json.dumps(a.arguments.get(name), ensure_ascii=False)) for a in (given, due)] for name in names]
    parts = [f"{name} {was}, not {wanted}" for name, (was, wanted) in zip(names, pairs, strict=True)]
    more = f" It differs in {', '.join(names[2:])} too." if names[2:] else ""
    return f"{given.name} was given {'; and '.join(parts[:2])}.{more}"


def _short(text: str) -> str:
    return text if len(text) <= 200 else text[:199] + "…"


def _transfer(log: Sequence[Event]) -> int | None:
    return next((step for step, event in enumerate(log) if event.name == HANDOFF and event.status == "ok"), None)


def _last_message(log: Sequence[Event]) -> int:
    return max((step for step, event in enumerate(log) if event.kind == "agent"), default=len(log) - 1)
