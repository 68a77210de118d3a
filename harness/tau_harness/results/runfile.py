"""The run file: one SQLite database with a run's settings, tasks, policy, base data and episodes.

Later commands read those and never regenerate them, so a better generator cannot change an old run.
"""

import itertools
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tau_domains.database import Tables
from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.config.settings import Settings
from tau_harness.config.validate import SETTINGS
from tau_harness.results.types import Episode, Outcome, Usage, add_usage
from tau_server.log import LOG
from tau_server.sqlite import Format, sole_writer, transaction, writing

FORMAT = Format(
    name="run file",
    application_id=0x74617552,  # "tauR"
    version=1,
    schema="""
        CREATE TABLE tasks (
            position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, trials INTEGER NOT NULL,
            nothing_passes INTEGER NOT NULL, task TEXT NOT NULL
        );
        CREATE TABLE episodes (
            task TEXT NOT NULL, trial INTEGER NOT NULL, outcome TEXT NOT NULL, episode TEXT NOT NULL,
            log TEXT NOT NULL, PRIMARY KEY (task, trial)
        )
    """,
)


class Run:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path, self._db = path, db

    def get(self, key: str, default: Any = None) -> Any:
        """A JSON value of the table `about`."""
        row = self._db.execute("SELECT value FROM about WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default

    def put(self, **values: Any) -> None:
        with transaction(self._db):
            self._put(values)

    @property
    def settings(self) -> Settings:
        return SETTINGS.validate_python(self.get("settings"))

    def change_settings(self, settings: Settings) -> None:
        with transaction(self._db):
            self._put({"settings": _stored(settings)})
            self._db.execute("UPDATE tasks SET trials = max(trials, ?)", (settings.k,))

    @property
    def identity(self) -> dict[str, Any]:
        """All that must be alike for two runs to be compared. It is empty until the suite has been stored."""
        identity: dict[str, Any] = self.get("identity", {})
        return identity

    @cached_property
    def tasks(self) -> dict[str, Task]:
        rows = self._db.execute("SELECT id, task FROM tasks ORDER BY position")
        return {task_id: Task.model_validate_json(task) for task_id, task in rows}

    @property
    def trials(self) -> dict[str, int]:
        """How many trials each task is to have. Only a replayed recording can be uneven."""
        return dict(self._db.execute("SELECT id, trials FROM tasks ORDER BY position"))

    @property
    def floor_tasks(self) -> set[str]:
        """The tasks that doing nothing passes."""
        return {row[0] for row in self._db.execute("SELECT id FROM tasks WHERE nothing_passes")}

    def tables(self) -> Tables:
        blob = self._db.execute("SELECT value FROM about WHERE key = 'database'").fetchone()[0]
        tables: Tables = json.loads(zlib.decompress(blob))
        return tables

    def store_suite(
        self,
        domain: Domain,
        tasks: Sequence[Task],
        trials: Mapping[str, int],
        floor: Mapping[str, Outcome],
        **about: Any,
    ) -> None:
        """`floor` is how doing nothing fares on each task."""
        rows = [
            (task.id, trials[task.id], floor.get(task.id) == "passed", task.model_dump_json(exclude_defaults=True))
            for task in tasks
        ]
        about["floor_if_judged"] = [task for task, outcome in floor.items() if outcome == "unscored"]
        tools = [
            {"name": name, "description": tool.description, "parameters": domain.schemas[name], "writes": tool.writes}
            for name, tool in domain.offered.items()
        ]
        with transaction(self._db):
            self._db.executemany("INSERT INTO tasks (id, trials, nothing_passes, task) VALUES (?, ?, ?, ?)", rows)
            blob = zlib.compress(json.dumps(domain.tables).encode(), 1)
            self._db.execute("INSERT INTO about VALUES ('database', ?)", (blob,))
            self._put({"policy": domain.policy, "tools": tools, **about})
        self.__dict__["tasks"] = {task.id: task for task in tasks}

    def save(self, episode: Episode, *, replaces: Episode | None = None) -> None:
        """Commit one episode. What an unscored one that it `replaces` cost still counts as spent."""
        record = episode.model_dump_json(exclude={"log"})
        row = episode.task, episode.trial, episode.outcome, record, LOG.dump_json(episode.log, exclude_defaults=True)
        with transaction(self._db):
            self._db.execute("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, CAST(? AS TEXT))", row)
            self._spend(replaces.usage if replaces else {})

    def spend(self, usage: Mapping[str, Usage]) -> None:
        with transaction(self._db):
            self._spend(usage)

    @property
    def other_usage(self) -> dict[str, Usage]:
        """What was spent outside the saved episodes: on the checks before a run, and on episodes played again."""
        return {role: Usage(**usage) for role, usage in self.get("other_usage", {}).items()}

    def episodes(self, *, logs: bool = True) -> Iterator[Episode]:
        """In the order of tasks, then trials. They are read one at a time, so a run of any size fits in memory."""
        columns = "episode, log" if logs else "episode, '[]'"
        query = f"SELECT {columns} FROM tasks CROSS JOIN episodes ON episodes.task = tasks.id ORDER BY position, trial"
        return itertools.starmap(_episode, self._db.execute(query))

    def episode(self, task: str, trial: int) -> Episode | None:
        query = "SELECT episode, log FROM episodes WHERE task = ? AND trial = ?"
        row = self._db.execute(query, (task, trial)).fetchone()
        return _episode(*row) if row else None

    def _spend(self, usage: Mapping[str, Usage]) -> None:
        if usage:
            add_usage(total := self.other_usage, usage)
            self._put({"other_usage": {role: spent.model_dump() for role, spent in total.items()}})

    def _put(self, values: Mapping[str, Any]) -> None:
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        self._db.executemany("INSERT OR REPLACE INTO about VALUES (?, ?)", rows)


def is_run_file(path: Path) -> bool:
    """For a flag that takes a run or a text file."""
    try:
        with path.open("rb") as file:
            return file.read(6) == b"SQLite"
    except OSError:
        return False  # reading it as text will say why


@contextmanager
def read_run(path: Path) -> Iterator[Run]:
    """A consistent view, even while the run goes on in another process."""
    with closing(FORMAT.connect(path)) as db, _undamaged(path):
        db.execute("BEGIN")
        run = Run(path, db)
        if not run.identity:
            raise InputError(f"{path} was stopped before its first episode. Run: tau-harness --resume {path}")
        yield run


@contextmanager
def edit_run(path: Path) -> Iterator[Run]:
    with closing(FORMAT.connect(path)) as db, sole_writer(path), _undamaged(path), writing(db):
        yield Run(path, db)


@contextmanager
def new_run(settings: Settings, name: str) -> Iterator[Run]:
    """At `settings.out`, or else under an unused name. If set-up fails before any episode, the file is removed."""
    path = _reserve(settings, name)
    started = False
    try:
        with edit_run(path) as run:
            try:
                yield run
            finally:
                started = next(run.episodes(logs=False), None) is not None
    except BaseException as error:
        if not started and _is_bad_input(error):
            path.unlink(missing_ok=True)
        raise


def _reserve(settings: Settings, name: str) -> Path:
    numbered = (Path("runs") / f"{name}-{number:03}.db" for number in itertools.count(1))
    for path in [settings.out] if settings.out else numbered:
        if not path.exists() and FORMAT.create(path, {"settings": json.dumps(_stored(settings))}):
            return path
    raise InputError(f"{settings.out} exists. Choose another --out, or go on with it by --resume {settings.out}.")


def _is_bad_input(error: BaseException) -> bool:
    return bool(error.subgroup(InputError)) if isinstance(error, BaseExceptionGroup) else isinstance(error, InputError)


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}. Use an intact copy.") from None


def _stored(settings: Settings) -> dict[str, Any]:
    stored: dict[str, Any] = SETTINGS.dump_python(settings, mode="json", exclude={"out", "resume"})
    return stored


def _episode(record: str, log: str) -> Episode:
    try:
        episode = Episode.model_validate_json(record)
        episode.log = LOG.validate_json(log)
    except ValidationError:
        raise sqlite3.DatabaseError("an episode cannot be read") from None
    return episode
