"""Read and create the run file: one SQLite database with a run's settings, tasks, policy, base data and episodes.

Later commands read those and never regenerate them, so a better generator cannot change an old run.
"""

import itertools
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from tau_domains.database import Tables
from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_domains.text_files import numbered_paths
from tau_harness.config.settings import Settings
from tau_harness.config.validate import SETTINGS
from tau_harness.results.types import Episode, Identity, Usage, add_usage
from tau_server.log import LOG
from tau_server.sqlite import Format, lacks, sole_writer

# Version 2 added this table. A row has no record while its attempt is played, or if a kill ended that.
ATTEMPTS = """
    CREATE TABLE IF NOT EXISTS attempts (
        task TEXT NOT NULL, trial INTEGER NOT NULL, number INTEGER NOT NULL, episode TEXT, log TEXT,
        PRIMARY KEY (task, trial, number)
    ) WITHOUT ROWID
"""
FORMAT = Format(
    name="run file",
    application_id=0x74617552,  # "tauR"
    version=2,
    schema=f"""
        CREATE TABLE tasks (
            position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, trials INTEGER NOT NULL,
            nothing_passes INTEGER NOT NULL, task TEXT NOT NULL
        );
        CREATE TABLE episodes (
            task TEXT NOT NULL, trial INTEGER NOT NULL, outcome TEXT NOT NULL, episode TEXT NOT NULL,
            log TEXT NOT NULL, PRIMARY KEY (task, trial)
        );
        {ATTEMPTS}
    """,
)


class Attempt(NamedTuple):
    """An earlier try at an episode."""

    number: int
    episode: Episode | None
    """None if it was lost to a kill."""


class RunReader:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path, self._db = path, db

    @property
    def settings(self) -> Settings:
        return SETTINGS.validate_python(self._about("settings"))

    @property
    def identity(self) -> Identity:
        """It is empty until the benchmark has been stored."""
        identity: Identity = self._about("identity", {})
        return identity

    @property
    def policy(self) -> str:
        return str(self._about("policy"))

    @property
    def task_policies(self) -> dict[str, str]:
        """The policy of each task that has its own."""
        return dict(self._about("task_policies", {}))

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The agent's tools, each with its name, description, parameters and whether it writes."""
        return list(self._about("tools"))

    @property
    def texts(self) -> dict[str, str]:
        """The prompts that came with the suite's data."""
        guidelines = self._about("user_guidelines")  # version 1 had only this one
        return dict(self._about("texts", {"user_guidelines": guidelines} if guidelines else {}))

    @property
    def examples(self) -> str | None:
        """The few-shot part of the agent's prompt."""
        examples: str | None = self._about("examples")
        return examples

    @property
    def folder(self) -> str | None:
        """Where the run began, if it imports the user's modules."""
        folder: str | None = self._about("folder")
        return folder

    @property
    def replay(self) -> dict[str, Any]:
        """What is known of the recording, if the run is a replay."""
        return dict(self._about("replay", {}))

    @property
    def warnings(self) -> list[str]:
        """The reasons to doubt the score that were found when the run was set up, or that concern the file."""
        return list(dict.fromkeys(filter(None, [*self._about("warnings", []), lacks(self.path)])))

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

    @property
    def floor_if_judged(self) -> list[str]:
        """The tasks on which only a judge could fail an agent that does nothing."""
        return list(self._about("floor_if_judged", []))

    @property
    def unchecked_findings(self) -> dict[str, str]:
        return dict(self._about("unchecked_findings", {}))

    @property
    def check_usage(self) -> dict[str, Usage]:
        """What the checks before the run have cost. Version 1 added the episodes that it played again."""
        return {role: Usage(**usage) for role, usage in self._about("other_usage", {}).items()}

    @property
    def other_usage(self) -> dict[str, Usage]:
        """What was spent outside the saved episodes: on checks, and on earlier attempts."""
        total = self.check_usage
        for (record,) in self._attempts("episode", "episode IS NOT NULL"):
            add_usage(total, _episode(record, "[]").usage)
        return total

    @property
    def usage(self) -> dict[str, Usage]:
        """All that was spent."""
        total = self.other_usage
        for episode in self.episodes(logs=False):
            add_usage(total, episode.usage)
        return total

    @property
    def has_calls(self) -> bool:
        """Whether the agent called a tool in any episode."""
        return bool(self._db.execute("""SELECT 1 FROM episodes WHERE instr(log, '"kind":"call"')""").fetchone())

    def tables(self) -> Tables:
        blob = self._db.execute("SELECT value FROM about WHERE key = 'database'").fetchone()[0]
        tables: Tables = json.loads(zlib.decompress(blob))
        return tables

    def episodes(self, *, logs: bool = True) -> Iterator[Episode]:
        """Yield them by task and then trial, one at a time, so that a run of any size fits in memory."""
        columns = "episode, log" if logs else "episode, '[]'"
        query = f"SELECT {columns} FROM tasks CROSS JOIN episodes ON episodes.task = tasks.id ORDER BY position, trial"
        return itertools.starmap(_episode, self._db.execute(query))

    def episode(self, task: str, trial: int) -> Episode | None:
        query = "SELECT episode, log FROM episodes WHERE task = ? AND trial = ?"
        row = self._db.execute(query, (task, trial)).fetchone()
        return _episode(*row) if row else None

    def attempts(self, task: str, trial: int) -> list[Attempt]:
        """Return an episode's earlier attempts, oldest first."""
        rows = self._attempts("number, episode, log", "task = ? AND trial = ? ORDER BY number", task, trial)
        return [Attempt(number, _episode(record, log) if record else None) for number, record, log in rows]

    def attempted(self) -> set[tuple[str, int]]:
        """Return the task and trial of every episode that has an earlier attempt."""
        return set(self._attempts("task, trial", "1"))

    def _attempts(self, columns: str, condition: str, *values: object) -> list[Any]:
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'attempts'").fetchone():
            return []  # version 1
        return self._db.execute(f"SELECT {columns} FROM attempts WHERE {condition}", values).fetchall()

    def _about(self, key: str, default: Any = None) -> Any:
        row = self._db.execute("SELECT value FROM about WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default


def run_files(paths: Iterable[Path]) -> list[Path]:
    """Replace each sweep's folder by the runs in it."""
    return [file for path in paths for file in (path.is_dir() and sorted(path.glob("*.db"))) or [path]]


def is_run_file(path: Path) -> bool:
    """Tell a run from a text file, for a flag that takes either."""
    try:
        with path.open("rb") as file:
            return file.read(6) == b"SQLite"
    except OSError:
        return False  # reading it as text will say why


@contextmanager
def read_run(path: Path) -> Iterator[RunReader]:
    """Open a consistent view of a run, even while it goes on in another process."""
    with closing(FORMAT.connect(path)) as db, _undamaged(path):
        db.execute("BEGIN")
        run = RunReader(path, db)
        if not run.identity:
            raise InputError(
                lacks(path) or f"{path} was stopped before its first episode. Run: tau-harness --resume {path}"
            )
        yield run


@contextmanager
def follow_run(path: Path) -> Iterator[RunReader]:
    """Open a view that sees each new commit, for the holder of the file's lock. The run may not have begun."""
    with closing(FORMAT.connect(path)) as db, _undamaged(path):
        yield RunReader(path, db)


@contextmanager
def locked_run(path: Path) -> Iterator[Path]:
    """Keep other writers out of an existing run."""
    FORMAT.connect(path).close()
    with sole_writer(path):
        yield path


@contextmanager
def new_run(settings: Settings, name: str) -> Iterator[Path]:
    """Create and lock a run file, at `settings.out` or a new name. Bad input before any episode removes it."""
    path = _reserve(settings, name)
    with sole_writer(path):
        try:
            yield path
        except BaseException as error:
            if _is_bad_input(error):
                with follow_run(path) as run:
                    started = bool(run.attempted()) or any(run.episodes(logs=False))
                if not started:
                    path.unlink()
            raise


def stored_settings(settings: Settings) -> dict[str, Any]:
    stored: dict[str, Any] = SETTINGS.dump_python(settings, mode="json", exclude={"out", "resume"})
    return stored


def _reserve(settings: Settings, name: str) -> Path:
    numbered = numbered_paths(Path("runs"), name, ".db")
    for path in [settings.out] if settings.out else numbered:
        if not path.exists() and FORMAT.create(path, {"settings": json.dumps(stored_settings(settings))}):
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


def _episode(record: str, log: str) -> Episode:
    try:
        episode = Episode.model_validate_json(record)
        episode.log = LOG.validate_json(log)
    except ValidationError:
        raise sqlite3.DatabaseError("an episode cannot be read") from None
    return episode
