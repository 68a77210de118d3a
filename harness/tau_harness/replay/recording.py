"""Hold a recording in the form that all formats share, and help the formats' readers to build it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tau_domains.database import Tables
from tau_domains.domain import digest
from tau_domains.suites.sierra_tasks import UNREADABLE, cause_of
from tau_domains.task import Action, Task
from tau_harness.config.settings import Settings
from tau_harness.results.types import Episode
from tau_harness.suites import SUITES
from tau_server.limits import encodable
from tau_server.log import ENDINGS, Ending, Event

ENDING_KEY = "tau_harness_ending"
"""An export adds this key to each episode, since neither format can tell every way in which one ends."""
SUITE_KEY = "tau_harness_suite"
"""An export adds this key to each episode if the run's suite is not the format's."""


class Entry(NamedTuple):
    """One episode as a file holds it."""

    name: str
    """Where it is, for a message."""
    content: Any
    fault: str = ""
    """Why it cannot be read, if that is known before its format's reader sees it."""


@dataclass
class Recorded:
    episode: Episode
    """Its log has the results as they were recorded."""
    passed: bool | None
    """The recorded reward. It is only ever compared."""
    unanswered: set[int] = field(default_factory=set)
    """The positions of calls that have no recorded result."""
    graded_on: list[Action] = field(default_factory=list)
    """The reference actions that the recorded reward names, which show the task that was really played."""


@dataclass
class Recording:
    suite: str
    domain: str | None = None
    agent: str = "recorded"
    user: str = "recorded"
    policy: str | None = None
    tasks: dict[str, Task] = field(default_factory=dict)
    raw_tasks: dict[str, Any] = field(default_factory=dict)
    """Tasks that can be converted only once the domain is known, since they may change its records."""
    episodes: list[Recorded] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Each names an episode and the cause."""
    nameless: int = 0
    """How many of those do not even name their task."""
    planned: dict[str, int] = field(default_factory=dict)
    """The trials that each task was to have, where the file says."""
    announced: int = 0
    """How many episodes the file's header implies. Files often hold a part of a run on purpose."""
    repeats: int = 0
    """How many entries were left out as exact copies of earlier ones."""
    warnings: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    """What its header implies for the settings that only some domains take."""
    exported_from: str | None = None
    settings: Settings | None = None
    tables: Tables | None = None
    texts: dict[str, str] = field(default_factory=dict)

    def add_all(self, entries: Iterable[Entry], read: Callable[[Any], Recorded]) -> None:
        """Read each entry. One that cannot be read stays as unscored, so that its absence cannot raise the score."""
        seen = set()
        for name, content, fault in entries:
            try:
                if fault:
                    raise ValueError(fault)
                if (mark := digest(content)) in seen:  # counted twice, it would make the agent look steadier than it is
                    self.repeats += 1
                    continue
                self.episodes.append(read(content))
                seen.add(mark)
                if content.get(SUITE_KEY) in tuple(SUITES):
                    self.exported_from = content[SUITE_KEY]
            except UNREADABLE as error:
                if isinstance(content, dict) and isinstance(content.get("task_id"), int | str):
                    name += f" (task {content['task_id']}, trial {content.get('trial')})"
                    self.episodes.append(Recorded(new_episode(content, unreadable_log(cause_of(error))), None))
                else:
                    self.nameless += 1
                self.unreadable.append(encodable(f"{name} cannot be read: {cause_of(error)}."))

    def add_task(self, task: Task) -> None:
        task.model_dump_json()  # it raises if the task cannot be stored
        earlier = self.tasks.setdefault(task.id, task)
        if (earlier.actions, earlier.outputs) != (task.actions, task.outputs):
            raise ValueError("its task has another goal than an earlier episode's with the same id")

    def discard(self, task_id: str, cause: str) -> None:
        """Make a task's episodes unscored, and name the cause."""
        for recorded in self.episodes:
            if recorded.episode.task == task_id:
                recorded.episode.log = unreadable_log(cause)
        self.unreadable.append(encodable(f"The episodes of task {task_id} cannot be graded: {cause}."))


def new_episode(entry: dict[str, Any], log: list[Event]) -> Episode:
    trial = number(entry.get("trial")) or 0
    return Episode(task=encodable(str(entry["task_id"])), trial=int(trial) if 0 <= trial < 10**9 else 0, log=log)


def unreadable_log(cause: str) -> list[Event]:
    return [Event(kind="end", ending="aborted", text=encodable(f"The recording cannot be read: {cause}."))]


def with_ending(log: list[Event], entry: dict[str, Any], ending: Ending, detail: str) -> list[Event]:
    if entry.get(ENDING_KEY) in ENDINGS:
        ending = entry[ENDING_KEY]
    if log and log[-1].kind == "customer" and ending == "customer_left":
        log[-1].last = True
    return [*log, Event(kind="end", ending=ending, text=encodable(detail[:600]))]


def number(value: Any) -> float | None:
    """Return a number that may have been saved as text, or None if it is not one."""
    with suppress(ValueError, TypeError, OverflowError):
        if abs(found := float(value)) < 1e12:
            return found
    return None


def is_pass(reward: Any) -> bool | None:
    return None if (value := number(reward)) is None else abs(value - 1) < 1e-6
