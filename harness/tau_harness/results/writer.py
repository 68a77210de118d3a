"""Write a run file. Each method is one transaction, which is on disk when it returns."""

import json
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from tau_domains.domain import Domain
from tau_domains.task import Task
from tau_harness.blocking import run_blocking
from tau_harness.config.settings import Settings
from tau_harness.results.runfile import ATTEMPTS, FORMAT, follow_run, new_run, stored_settings
from tau_harness.results.types import Episode, Outcome, unchecked_findings
from tau_server.log import LOG
from tau_server.sqlite import Statement, Writer, open_writer

_EPISODE = "task = ? AND trial = ?"


class RunWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    async def put(self, **about: Any) -> None:
        """Store JSON values in the table `about`."""
        await self._writer.commit(_about(about))

    async def change_settings(self, settings: Settings, **about: Any) -> None:
        more_trials = ("UPDATE tasks SET trials = max(trials, ?)", (settings.k,))
        await self._writer.commit([*_about({"settings": stored_settings(settings), **about}), more_trials])

    async def store_benchmark(
        self,
        domain: Domain,
        tasks: Sequence[Task],
        trials: Mapping[str, int],
        floor: Mapping[str, Outcome],
        **about: Any,
    ) -> None:
        """Store what is tested. `floor` is how doing nothing fares on each task."""
        insert = "INSERT INTO tasks (id, trials, nothing_passes, task) VALUES (?, ?, ?, ?)"
        rows = [
            (task.id, trials[task.id], floor.get(task.id) == "passed", task.model_dump_json(exclude_defaults=True))
            for task in tasks
        ]
        about["floor_if_judged"] = [task for task, outcome in floor.items() if outcome == "unscored"]
        if own := {task.id: text for task in tasks if (text := domain.policy_for(task.setup)) != domain.policy}:
            about["task_policies"] = own
        about["unchecked_findings"] = unchecked_findings(domain)
        about["tools"] = [
            {"name": name, "description": tool.description, "parameters": domain.schemas[name], "writes": tool.writes}
            for name, tool in domain.offered.items()
        ]
        data = ("INSERT INTO about VALUES ('database', ?)", (zlib.compress(json.dumps(domain.tables).encode(), 1),))
        await self._writer.commit([*((insert, row) for row in rows), data, *_about({"policy": domain.policy, **about})])

    async def set_aside(self, episode: Episode, number: int | None, made_of: Iterable[int] = ()) -> None:
        """Keep an unfinished episode as the attempt with this number, in place of those that it is made of."""
        key = episode.task, episode.trial
        statements = [(f"DELETE FROM episodes WHERE {_EPISODE}", key), *_forget(episode, made_of)]
        if number is not None:
            insert = "INSERT INTO attempts VALUES (?, ?, ?, ?, CAST(? AS TEXT))"
            statements.append((insert, (*key, number, *_json(episode))))
        await self._writer.commit(statements)

    async def begin(self, task: str, trial: int, number: int) -> None:
        """Note that an attempt begins, so that even a kill leaves a trace of it."""
        await self._writer.commit([("INSERT INTO attempts VALUES (?, ?, ?, NULL, NULL)", (task, trial, number))])

    async def save(self, episodes: Iterable[Episode], made_of: Iterable[int] = ()) -> None:
        """Store episodes. `made_of` numbers the attempts whose log and cost an episode now holds."""
        statements: list[Statement] = []
        for episode in episodes:
            key = episode.task, episode.trial
            insert = "INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, CAST(? AS TEXT))"
            statements.append((insert, (*key, episode.outcome, *_json(episode))))
            statements += _forget(episode, made_of)
        await self._writer.commit(statements)


@asynccontextmanager
async def write_run(path: Path) -> AsyncIterator[RunWriter]:
    """Open a run for writing, and bring it up to today's format. The caller holds its lock."""
    with follow_run(path) as run:
        warnings = run.warnings  # writing hides that the file was parted from its log
    async with open_writer(path) as writer:
        await writer.commit(
            [(ATTEMPTS, ()), (f"PRAGMA user_version = {FORMAT.version}", ()), *_about({"warnings": warnings})]
        )
        yield RunWriter(writer)


def save_whole_run(
    settings: Settings,
    name: str,
    domain: Domain,
    tasks: Sequence[Task],
    trials: Mapping[str, int],
    floor: Mapping[str, Outcome],
    episodes: Iterable[Episode],
    **about: Any,
) -> Path:
    """Create a run file from episodes that were not played here."""

    async def save(path: Path) -> None:
        async with write_run(path) as writer:
            await writer.store_benchmark(domain, tasks, trials, floor, **about)
            await writer.save(episodes)

    with new_run(settings, name) as path:
        run_blocking(save, path)
    return path


def _about(values: Mapping[str, Any]) -> list[Statement]:
    return [("INSERT OR REPLACE INTO about VALUES (?, ?)", (key, json.dumps(value))) for key, value in values.items()]


def _forget(episode: Episode, numbers: Iterable[int]) -> list[Statement]:
    return [
        (f"DELETE FROM attempts WHERE {_EPISODE} AND number = ?", (episode.task, episode.trial, n)) for n in numbers
    ]


def _json(episode: Episode) -> tuple[str, bytes]:
    return episode.model_dump_json(exclude={"log"}), LOG.dump_json(episode.log, exclude_defaults=True)
