"""Read recorded conversations: tau1's results, tau3's in either form, or one of our runs."""

import ast
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tau_domains.database import Tables
from tau_domains.domain import digest
from tau_domains.errors import InputError
from tau_domains.shared_tools import HANDOFF
from tau_domains.suites.sierra_tasks import from_tau1, from_tau3
from tau_domains.task import Task
from tau_domains.text_files import MEGABYTE, read_text
from tau_harness.config.settings import Settings
from tau_harness.results.runfile import is_run_file, read_run
from tau_harness.results.types import Episode, Judgement, Usage
from tau_harness.suites import SUITES
from tau_harness.users import STOP
from tau_server.limits import encodable, limit_violation
from tau_server.log import ENDINGS, Ending, Event

MAX_BYTES = 2_000 * MEGABYTE
ENDING_KEY = "tau_harness_ending"
"""Our exports add this to an episode, since neither format can tell every way in which one ends."""
SUITE_KEY = "tau_harness_suite"
"""And this, where the run's suite is not the format's."""

_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError)
_TAU3_ENDINGS: dict[str, Ending] = {
    "user_stop": "customer_left",
    "agent_stop": "agent_left",
    "max_steps": "step_limit",
    "too_many_errors": "error_limit",
    "timeout": "time_limit",
    "agent_error": "agent_error",
    "context_window_exceeded": "agent_error",
    "user_error": "aborted",
    "infrastructure_error": "aborted",
    "unexpected_error": "aborted",
}


@dataclass
class Recorded:
    episode: Episode
    """Its log has the results as they were recorded."""
    passed: bool | None
    """The recorded reward. It is only ever compared."""
    unanswered: set[int] = field(default_factory=set)
    """The positions of calls that have no recorded result."""


@dataclass
class Recording:
    suite: str
    domain: str | None = None
    agent: str = "recorded"
    user: str = "recorded"
    policy: str | None = None
    tasks: dict[str, Task] = field(default_factory=dict)
    episodes: list[Recorded] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Each names an episode and the cause."""
    nameless: int = 0
    """How many of those do not even name their task."""
    planned: dict[str, int] = field(default_factory=dict)
    """The trials that each task was to have, where the file says."""
    announced: int = 0
    """How many episodes tau3's header implies. Its files often hold a part of a run on purpose, so this only warns."""
    repeats: int = 0
    """How many entries were left out as exact copies of earlier ones."""
    exported_from: str | None = None
    settings: Settings | None = None
    tables: Tables | None = None


class _Missing(dict[str, Any]):
    """An entry of tau3's index that has no file."""


def read_recording(path: Path) -> Recording:
    if path.is_dir():
        path = path / "results.json"
    if is_run_file(path):
        return _from_run(path)
    content = _json(path)
    if isinstance(content, list):
        recording, entries = Recording("tau1"), content
        _read_each(recording, entries, lambda entry: _tau1_episode(entry, recording))
    elif isinstance(content, dict) and "tasks" in content:
        recording, tasks = _tau3_header(path, content)
        entries = content.get("simulations") or _files(path.parent / "simulations", content.get("simulation_index"))
        _read_each(recording, entries, lambda entry: _tau3_episode(entry, recording, tasks))
    else:
        raise InputError(f"{path} is not a results file. Give tau1's list of episodes, tau3's results, or a run file.")
    if all(not recorded.episode.log[:-1] for recorded in recording.episodes):
        first = f" {recording.unreadable[0]}" if recording.unreadable else ""
        raise InputError(f"{path} holds no conversation that can be read.{first} Check that it is a results file.")
    return recording


def _files(folder: Path, index: Any) -> list[Any]:
    """The episodes' files, and the index's entries for those that are missing."""
    files = sorted(folder.glob("*.json"))
    present = {file.stem for file in files}
    listed = [entry for entry in index if isinstance(entry, dict)] if isinstance(index, list) else []
    return [*files, *(_Missing(entry) for entry in listed if str(entry.get("id")) not in present)]


def _json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. If it was cut short, use an intact copy.") from None


def _from_run(path: Path) -> Recording:
    with read_run(path) as run:
        passed = {"passed": True, "failed": False, "unscored": None}
        return Recording(
            suite=run.identity["suite"],
            domain=run.identity["domain"],
            agent=run.identity["agent"],
            user=run.identity["user"],
            policy=run.policy,
            tasks=run.tasks,
            episodes=[Recorded(episode, passed[episode.outcome]) for episode in run.episodes()],
            planned=run.trials,
            settings=run.settings,
            tables=run.tables(),
        )


def _read_each(recording: Recording, entries: Any, read: Callable[[Any], Recorded]) -> None:
    """An episode that cannot be read stays in the run as unscored, so that it cannot raise the score by its absence."""
    seen = set()
    for position, entry in enumerate(entries if isinstance(entries, list) else []):
        name = entry.name if isinstance(entry, Path) else f"Episode {position}"
        try:
            entry = _json(entry) if isinstance(entry, Path) else entry
            if isinstance(entry, _Missing):
                raise ValueError(f"the index lists it, but simulations/{entry.get('id')}.json is missing")
            if (mark := digest(entry)) in seen:  # counted twice, it would make the agent look steadier than it is
                recording.repeats += 1
                continue
            recording.episodes.append(read(entry))
            seen.add(mark)
            if entry.get(SUITE_KEY) in tuple(SUITES):
                recording.exported_from = entry[SUITE_KEY]
        except (*_UNREADABLE, InputError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
            if isinstance(entry, dict) and isinstance(entry.get("task_id"), int | str):
                name += f" (task {entry['task_id']}, trial {entry.get('trial')})"
                log = [Event(kind="end", ending="aborted", text=encodable(f"The recording cannot be read: {cause}."))]
                recording.episodes.append(Recorded(_episode(entry, log), None))
            else:
                recording.nameless += 1
            recording.unreadable.append(encodable(f"{name} cannot be read: {cause}."))


def _tau1_episode(entry: dict[str, Any], recording: Recording) -> Recorded:
    info, messages = entry.get("info") or {}, entry["traj"]
    log, unanswered = _log(messages)
    if ENDING_KEY not in entry and any(event.text.startswith("API output:") for event in log):
        raise ValueError("its calls are written as text, by the ReAct or Act method, which replay does not read")
    if info.get("task"):
        _embed(recording, from_tau1(entry["task_id"], info["task"]))
    if messages and messages[0]["role"] == "system" and not recording.policy:
        recording.policy = _text(messages[0]["content"])
    ending: Ending = "step_limit"  # the format stores no reason, and upstream gives 0 to whatever is cut off
    if "error" in info or not log:
        ending = "aborted"
    elif log[-1].kind == "customer" and STOP in log[-1].text:
        ending = "customer_left"
    elif log[-1].name == HANDOFF:
        ending = "handoff"
    # Its user_cost is only that of the last call, so the cost of both sides is unknown.
    detail = f"The recorded episode crashed: {info.get('error', 'it has no messages')}" if ending == "aborted" else ""
    return Recorded(_episode(entry, _ended(log, entry, ending, detail)), _passed(entry.get("reward")), unanswered)


def _tau3_header(path: Path, content: dict[str, Any]) -> tuple[Recording, dict[str, Any]]:
    try:
        info = content.get("info") or {}
        environment, agent, user = (info.get(f"{part}_info") or {} for part in ("environment", "agent", "user"))
        names = [encodable(str(side.get("llm") or side.get("implementation") or "recorded")) for side in (agent, user)]
        recording = Recording("tau3", _text(environment.get("domain_name")) or None, names[0], names[1])
        recording.policy = _text(environment.get("policy"))
        tasks = {encodable(str(task["id"])): task for task in content["tasks"]}
        if isinstance(trials := info.get("num_trials"), int):
            recording.announced = trials * len(tasks)
        return recording, tasks
    except _UNREADABLE as error:
        raise InputError(f"The info or tasks of {path} cannot be read ({error!r}). Use an intact copy.") from None


def _tau3_episode(entry: dict[str, Any], recording: Recording, tasks: dict[str, Any]) -> Recorded:
    if (task_id := str(entry["task_id"])) in tasks and task_id not in recording.tasks:
        _embed(recording, from_tau3(tasks[task_id]))
    log, unanswered = _log(entry.get("messages") or [])
    if log and log[0].kind == "agent":
        log[0].kind = "greeting"
    if (reason := entry["termination_reason"]) not in _TAU3_ENDINGS:
        raise ValueError(f"its termination_reason {reason!r} is unknown")
    detail = f"The recorded episode ended with {reason}." if _TAU3_ENDINGS[reason] == "aborted" else ""
    episode = _episode(entry, _ended(log, entry, _TAU3_ENDINGS[reason], detail))
    reward = entry.get("reward_info") or {}
    episode.seconds = _number(entry.get("duration"))
    # Upstream writes 0 where it has no price.
    episode.usage = {role: Usage(dollars=_number(entry.get(f"{role}_cost")) or None) for role in ("agent", "user")}
    episode.judgements = [
        Judgement(assertion=check["nl_assertion"], met=check["met"], reasoning=_text(check.get("justification")))
        for check in reward.get("nl_assertions") or []
    ]
    return Recorded(episode, _passed(reward.get("reward")), unanswered)


def _embed(recording: Recording, task: Task) -> None:
    task.model_dump_json()  # it raises if the task cannot be stored
    earlier = recording.tasks.setdefault(task.id, task)
    if (earlier.actions, earlier.outputs) != (task.actions, task.outputs):
        raise ValueError("its task has another goal than an earlier episode's with the same id")


def _episode(entry: dict[str, Any], log: list[Event]) -> Episode:
    trial = entry.get("trial")
    trial = trial if isinstance(trial, int) and 0 <= trial < 10**9 else 0
    return Episode(task=encodable(str(entry["task_id"])), trial=trial, log=log)


def _ended(log: list[Event], entry: dict[str, Any], ending: Ending, detail: str) -> list[Event]:
    if entry.get(ENDING_KEY) in ENDINGS:
        ending = entry[ENDING_KEY]
    if log and log[-1].kind == "customer" and ending == "customer_left":
        log[-1].last = True
    return [*log, Event(kind="end", ending=ending, text=encodable(detail[:600]))]


def _log(messages: list[dict[str, Any]]) -> tuple[list[Event], set[int]]:
    log: list[Event] = []
    waiting: list[int] = []  # results follow their calls in order; ids repeat in some files
    unanswered: set[int] = set()
    for message in _flat(messages):
        role, text = message["role"], _text(message.get("content"))
        # tau1 drops the calls after a turn's first. But if that one never ran, the conversation cannot have gone on.
        if role in ("assistant", "user") and waiting and log[waiting[0] - 1].kind == "turn":
            raise ValueError(f"its call of {log[waiting[0]].name} has no result, and yet it goes on")
        if role == "tool":
            if waiting:
                unanswered.remove(position := waiting.pop(0))
                log[position].text = text
        elif role == "assistant" and (calls := message.get("tool_calls")):
            log.append(Event(kind="turn", text=text, calls=len(calls)))
            unanswered.update(waiting := list(range(len(log), len(log) + len(calls))))
            log += map(_call, calls)
        elif role in ("assistant", "user"):
            log.append(Event(kind="agent" if role == "assistant" else "customer", text=text))
        elif role not in ("system", "developer"):
            raise ValueError(f"a message has the role {role!r}")
    return log, unanswered


def _flat(messages: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for message in messages:
        yield from message.get("tool_messages") or [message]


def _call(call: dict[str, Any]) -> Event:
    function = call.get("function") or call
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        arguments = _arguments(arguments)
    if not isinstance(arguments, dict) or limit_violation(arguments):
        return Event(kind="call", name=_text(function["name"]), status="invalid")
    return Event(kind="call", name=_text(function["name"]), arguments=arguments)


def _arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except _UNREADABLE:
        try:  # some forks save a Python literal
            return json.loads(json.dumps(ast.literal_eval(text)))
        except (*_UNREADABLE, SyntaxError, MemoryError):
            return None


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(block.get("text")) for block in content)
    return "" if content is None else encodable(content if isinstance(content, str) else json.dumps(content))


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e12 else None


def _passed(reward: Any) -> bool | None:
    return None if (number := _number(reward)) is None else abs(number - 1) < 1e-6
