"""Find out whether a recording's episodes carry the ids of the tasks that they played."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tau_domains.task import Action, Task
from tau_harness.replay.recording import Recorded

_ID = re.compile(r"(?![\d.-]+$)(?=\D*\d)[\w#@.-]{5,60}")  # one word with a digit, but no number or date
_CAUSE = (
    "The file's task ids were likely shuffled or renumbered, or are those of another split or release, so do not "
    "trust this score. Check the ids, --split and --fresh-tasks."
)


def misfit_warning(episodes: Sequence[Recorded], tasks: Mapping[str, Task]) -> str | None:
    """Return a warning if episodes fit other tasks than the ones whose ids they carry."""
    if found := list(_graded_on_other_tasks(episodes, tasks)):
        return (
            f"{len(found)} of {len(episodes)} episodes were recorded with the reference actions of another task: "
            f"one labelled task {found[0][0]} has those of task {found[0][1]}. {_CAUSE}"
        )
    ids = {key: _ids(action.arguments for action in task.actions) for key, task in tasks.items()}
    all_ids = set().union(*ids.values())
    used = [(ids[r.episode.task], _ids(event.arguments for event in r.episode.log) & all_ids) for r in episodes]
    fits = [bool(expected & found) for expected, found in used if expected and found]
    if fits.count(False) > len(fits) / 2:
        return f"{fits.count(False)} of {len(episodes)} episodes use only the records of another task. {_CAUSE}"
    return None


def _graded_on_other_tasks(episodes: Sequence[Recorded], tasks: Mapping[str, Task]) -> Iterator[tuple[str, str]]:
    """Yield an episode's task id and that of the task which it played. Actions that fit no task were just revised."""
    references = {key: _reference(task.actions) for key, task in tasks.items()}
    by_reference = {reference: key for key, reference in references.items()}
    for recorded in episodes:
        label, reference = recorded.episode.task, _reference(recorded.graded_on)
        if recorded.graded_on and reference != references[label] and reference in by_reference:
            yield label, by_reference[reference]


def _reference(actions: list[Action]) -> str:
    return json.dumps([[action.name, action.arguments] for action in actions], sort_keys=True)


def _ids(calls: Iterable[Mapping[str, Any] | None]) -> set[str]:
    values = (value for arguments in calls for value in (arguments or {}).values())
    return {value for value in values if isinstance(value, str) and _ID.fullmatch(value)}
