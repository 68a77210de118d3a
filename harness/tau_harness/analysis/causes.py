"""Why an episode failed, from its log and its state difference. No model is asked."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tau_domains.database import Changes, Tables, identical
from tau_domains.domain import Domain
from tau_domains.shared_tools import HANDOFF
from tau_domains.suites.edition import Quirk
from tau_domains.task import Action, Task
from tau_domains.tools import Schema
from tau_domains.untidy import logs_changes
from tau_harness.analysis.unmet_checks import explanation, unmet_check
from tau_harness.grading.grader import Grader
from tau_harness.grading.state_diff import differences
from tau_harness.results.types import USER_SLIP, Difference, Episode, Finding
from tau_server.log import CALLS, NORMAL_ENDINGS, Event

_DECLINES = re.compile(r"\b(?:cannot|can.t|unable|not (?:be )?(?:able|possible|eligible|allowed|permitted))\b", re.I)
_ASKS_FIGURE = re.compile(r"\bhow (?:many|much)\b", re.I)


class _Write(NamedTuple):
    step: int
    action: Action
    fields: set[tuple[str, str, str]]
    """What it changed: table, key and top-level field."""


def cause(task: Task, episode: Episode, grader: Grader) -> Finding:
    """For a failed episode whose verdict and findings are filled in."""
    failure, log = _Failure(task, episode, grader), episode.log
    wrong = failure.wrong_write()
    if episode.ending not in (*NORMAL_ENDINGS, "wrong_write"):
        kind = "broke_down" if episode.ending == "agent_error" else "limit_reached"
        earlier = wrong or failure.refused_write()
        detail = episode.verdict.reasons[0] + (f" Before that: {earlier.detail}" if earlier else "")
        slips = sum(event.kind == "customer_call" and event.status != "ok" for event in log)
        if slips and episode.ending == "error_limit":
            detail += f" Of the failed calls, the customer made {slips}."
        detail = " ".join([detail, *(note.text for note in explanation(task, episode, grader))])
        return Finding(kind=kind, detail=detail, step=earlier.step if earlier else len(log) - 1)
    return (
        wrong
        or failure.refused_write()
        or failure.missing_write()
        or failure.other_state()
        or unmet_check(task, episode, grader)
        or failure.wrong_handoff()
        or Finding(kind="wrong_information", detail=" ".join(episode.verdict.reasons), step=_answer(log))
    )


class _Failure:
    """The agent's writes beside those of the nearest outcome that the task accepts."""

    def __init__(self, task: Task, episode: Episode, grader: Grader) -> None:
        self._task, self._episode, self._log, self._grader = task, episode, episode.log, grader
        self._differences = episode.verdict.differences if "state" in task.graded else []
        self._made: list[_Write] = []
        self._due: list[_Write] = []
        if self._differences:
            ran = [(step, e) for step, e in enumerate(self._log) if e.changes or (e.kind in CALLS and e.status == "ok")]
            self._made = _writes(grader.domain, grader.setup(task), [(step, e.action, e.changes) for step, e in ran])
            self._due = _writes(grader.domain, grader.setup(task), _reference_calls(grader, task, self._log))
        extra, missing = _unmatched(self._made, self._due), _unmatched(self._due, self._made)
        # A write that a later one put right, or that another route made needless, is not the cause.
        self._extra, self._missing = ([w for w in writes if self._matters(w)] for writes in (extra, missing))

    def wrong_write(self) -> Finding | None:
        if not self._extra:
            return None
        step, action, _ = self._extra[0]
        # Each call that was due is set against the call that comes closest to it.
        tries = [(write, _closest(write.action, [extra.action for extra in self._extra])) for write in self._missing]
        if due := _closest(action, [write.action for write, tried in tries if tried is action]):
            return Finding(kind="wrong_argument", detail=self._contrast(action, due), step=step)
        undone = self._undone([write for write, tried in tries if not tried])
        return Finding(kind="wrong_decision", detail=f"{self._named(action)} was not due. {undone}".strip(), step=step)

    def refused_write(self) -> Finding | None:
        """A call that was due was tried, and the backend turned it down."""
        for step, event in enumerate(self._log):
            if event.kind not in CALLS or self._grader.domain.worked(event.text, event.status):
                continue
            tried = _as_read(event.action, self._grader.domain)
            named = self._named(tried)
            fitting = [w.action for w in self._missing if named in (self._named(w.action), _whose(w.action))]
            if not (due := _closest(tried, fitting)):
                continue
            answer = f"The answer was: {_short(event.text)}"
            if event.arguments is None:
                return Finding(kind="wrong_argument", detail=f"{named} had no usable arguments. {answer}", step=step)
            if _differing(tried, due):
                return Finding(kind="wrong_argument", detail=f"{self._contrast(tried, due)} {answer}", step=step)
            blocker = max((write.step for write in self._made if write.step < step), default=step)
            return Finding(kind="wrong_decision", detail=f"{named} came in the wrong order. {answer}", step=blocker)
        return None

    def missing_write(self) -> Finding | None:
        if not self._missing:
            return None
        log, undone = self._log, self._undone(self._missing)
        if slip := next((finding for finding in self._episode.findings if finding.kind == USER_SLIP), None):
            return Finding(kind="left_early", detail=f"{slip.detail} {undone}", step=slip.step)
        if self._episode.ending == "agent_left":
            return Finding(kind="left_early", detail=f"The agent ended the conversation. {undone}", step=len(log) - 1)
        # An omission has no step of its own. The nearest thing is where the agent gave up, or said that it was done.
        since = self._made[-1].step if self._made else 0
        messages = [step for step, event in enumerate(log) if step > since and event.kind == "agent"]
        gave_up = _transfer(log) or next((step for step in reversed(messages) if _DECLINES.search(log[step].text)), 0)
        if self._made and (done := len(self._due) - len(self._missing)):
            detail = f"The agent made {done} of the {len(self._due)} changes that were due. {undone}"
            return Finding(kind="partly_resolved", detail=detail, step=gave_up or min(messages, default=len(log) - 1))
        if gave_up:
            did = "transferred the customer" if _transfer(log) else "declined"
            detail = f"The agent {did} while a change was due. {undone}"
            return Finding(kind="wrong_decision", detail=detail, step=gave_up)
        detail = f"The customer left before any change that was due had been made. {undone}"
        return Finding(kind="left_early", detail=detail, step=_last_message(log))

    def other_state(self) -> Finding | None:
        """The calls are those that were due, and yet the state is not the goal."""
        if not self._differences:
            return None
        suspects = [write for write in self._made if self._matters(write)]
        for step, action, _ in suspects:
            due = _closest(action, [write.action for write in self._due])
            if due and _differing(action, due, exact=True):
                return Finding(kind="wrong_argument", detail=self._contrast(action, due, exact=True), step=step)
        detail = f"The changes were made in an order that leaves {self._differences[0].place} wrong."
        return Finding(kind="wrong_decision", detail=detail, step=suspects[0].step if suspects else len(self._log) - 1)

    def wrong_handoff(self) -> Finding | None:
        if not (faults := self._grader.handoff_faults(self._task, self._log)):
            return None
        return Finding(kind="wrong_decision", detail=faults[0], step=_transfer(self._log) or _last_message(self._log))

    def _matters(self, write: _Write) -> bool:
        untidy = self._grader.untidy(self._task)

        def record(table: str, key: str) -> tuple[str, str | None]:  # a difference goes by the goal's generated id
            return table, None if table in untidy.generated and untidy.start.record(table, key) is None else key

        pairs = ((a, b) for a in map(_field, self._differences) for b in write.fields)
        return any(record(*a[:2]) == record(*b[:2]) and (a[2] == b[2] or not (a[2] and b[2])) for a, b in pairs)

    def _named(self, action: Action) -> str:
        """The tool, and the record that its arguments name."""
        db = self._grader.domain.open(self._grader.setup(self._task))
        keys = (v for v in action.arguments.values() if any(v in db[table] for table in self._grader.domain.tables))
        return f"{_whose(action)} on {key}" if (key := next(keys, None)) else _whose(action)

    def _undone(self, writes: Sequence[_Write]) -> str:
        return f"Left undone: {', '.join(self._named(write.action) for write in writes)}." if writes else ""

    def _contrast(self, given: Action, due: Action, exact: bool = False) -> str:
        names = _differing(given, due, exact)
        parts = [f"{name} {_against(given.arguments.get(name), due.arguments.get(name))}" for name in names[:2]]
        more = f" It differs in {', '.join(names[2:])} too." if names[2:] else ""
        return f"In {self._named(given)}, {'; '.join(parts)}.{more}"


def _whose(action: Action) -> str:
    return action.name if action.side == "agent" else f"the customer's {action.name}"


def _reference_calls(grader: Grader, task: Task, log: Sequence[Event]) -> list[tuple[int, Action, Changes | None]]:
    actions = grader.nearest_actions(task, log)
    if logs_changes(grader.domain, task):
        return [(i, step.action, step.changes) for i, step in enumerate(grader.domain.reference(task, actions))]
    return [(i, action, None) for i, action in enumerate(actions)]


def _writes(domain: Domain, setup: Tables, calls: Iterable[tuple[int, Action, Changes | None]]) -> list[_Write]:
    """Return those of the calls that change something. One is run again only if its changes are not known."""
    db, writes = domain.open(setup), []
    for step, action, changes in calls:
        if changes or (changes is None and domain.writes(action.name, action.side)):
            before = db.copy()
            if changes:
                db.apply(changes)
            else:
                domain.call(db, action.name, action.arguments, action.side)
            if changed := differences(before, db, exact=True):
                writes.append(_Write(step, _as_read(action, domain), set(map(_field, changed))))
    return writes


def _as_read(action: Action, domain: Domain) -> Action:
    """With the tool's defaults, and without the keys that it ignores, such as a price copied into a flight."""

    def declared(value: Any, schema: Schema) -> Any:
        if isinstance(value, list):
            return [declared(item, schema.get("items", {})) for item in value]
        if isinstance(value, dict) and (keys := schema.get("properties")) and keys.keys() <= value.keys():
            return {key: declared(item, keys[key]) for key, item in value.items() if key in keys}
        return value

    action = domain.unwrap(action)
    tool = domain.sides[action.side].get(action.name)
    if not tool or domain.edition.has(Quirk.EXTRA_KEYS_KEPT):
        return action
    schemas = tool.schema["properties"]
    arguments = {name: declared(value, schemas.get(name, {})) for name, value in action.arguments.items()}
    for name, default in tool.defaults.items():
        arguments.setdefault(name, default)
    return Action(name=action.name, arguments=arguments, side=action.side)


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

    alike = (other for other in others if (other.name, other.side) == (action.name, action.side))
    return min(alike, key=distance, default=None)


def _differing(a: Action, b: Action, exact: bool = False) -> list[str]:
    def same(one: Any, other: Any) -> bool:
        return identical(one, other) if exact else _loose(one) == _loose(other)

    return [name for name in {**b.arguments, **a.arguments} if not same(a.arguments.get(name), b.arguments.get(name))]


def _loose(value: Any) -> str:
    """The same for lists in any order, and for 250 and 250.0."""
    if isinstance(value, dict):
        return repr(sorted((key, _loose(item)) for key, item in value.items()))
    if isinstance(value, list):
        return repr(sorted(map(_loose, value)))
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _against(given: Any, due: Any) -> str:
    def shown(*values: Any) -> str:
        return _short(", ".join(json.dumps(value, ensure_ascii=False) for value in values))

    if not (isinstance(given, list) and isinstance(due, list)):
        return f"is {shown(given)}, not {shown(due)}"
    extra, lacking = ([x for x in a if _loose(x) not in map(_loose, b)] for a, b in ((given, due), (due, given)))
    if extra and lacking:
        return f"has {shown(*extra)} in place of {shown(*lacking)}"
    if extra or lacking:
        return f"should not have {shown(*extra)}" if extra else f"lacks {shown(*lacking)}"
    return f"is {shown(given)}, not {shown(due)}"


def _short(text: str) -> str:
    return text if len(text) <= 200 else text[:199] + "…"


def _transfer(log: Sequence[Event]) -> int | None:
    return next((step for step, event in enumerate(log) if event.name == HANDOFF and event.status == "ok"), None)


def _last_message(log: Sequence[Event]) -> int:
    return max((step for step, event in enumerate(log) if event.kind == "agent"), default=len(log) - 1)


def _answer(log: Sequence[Event]) -> int:
    """The first figure that the agent gave after the customer asked for one, or else its last message."""
    asked = next((step for step, e in enumerate(log) if e.kind == "customer" and _ASKS_FIGURE.search(e.text)), len(log))
    figures = (step for step, e in enumerate(log) if step > asked and e.kind == "agent" and re.search(r"\d", e.text))
    return next(figures, _last_message(log))
