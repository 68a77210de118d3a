"""The SQLite files that we keep: run files and server journals."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from tau_domains.errors import InputError


class StorageError(Exception):
    """A write failed. What was saved before it is intact."""


@dataclass(frozen=True)
class Format:
    name: str
    application_id: int
    version: int
    schema: str

    def create(self, path: Path, about: dict[str, str]) -> bool:
        """Make the file whole or not at all, so that whenever we are killed it opens. False if the name is taken."""
        draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(draft)) as db, db:
                db.executescript(
                    f"PRAGMA application_id = {self.application_id}; PRAGMA user_version = {self.version};"
                    f"BEGIN; CREATE TABLE about (key TEXT PRIMARY KEY, value); {self.schema}; COMMIT"
                )
                db.executemany("INSERT INTO about VALUES (?, ?)", about.items())
            with suppress(OSError):  # a link never replaces a file, but not every file system has links
                path.hardlink_to(draft)
            if not path.exists():
                draft.rename(path)
            return not draft.exists() or draft.samefile(path)
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"Cannot create {path}: {cause}. Choose another place.") from None
        finally:
            with suppress(OSError):
                draft.unlink()

    def connect(self, path: Path) -> sqlite3.Connection:
        if not path.is_file():
            raise InputError(f"There is no {self.name} at {path}. Check the path.")
        try:
            db = sqlite3.connect(path, check_same_thread=False)
        except sqlite3.Error as error:
            raise InputError(f"Cannot open {path}: {error}. Check its permissions.") from None
        try:
            if db.execute("PRAGMA application_id").fetchone()[0] != self.application_id:
                raise sqlite3.DatabaseError("it was written by another program")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > self.version:
                raise InputError(f"{path} has format {version}, and this release reads {self.version}. Upgrade it.")
            db.execute("SELECT count(*) FROM about")
        except BaseException as error:
            db.close()
            if isinstance(error, sqlite3.Error):
                raise InputError(f"{path} cannot be read as a {self.name}: {error}. Check the path.") from None
            raise
        return db


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep other processes from writing the file. The system drops the lock when we die."""
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"), timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing {path}. Wait for it to end, or stop it.") from None
    except OSError as error:
        raise InputError(f"Cannot write beside {path}: {error.strerror}. Choose another place.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    """Write-ahead logging while we write: a commit is cheap and survives a kill. Afterwards it is one file again."""
    try:
        with transaction(db):
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        yield
    finally:
        with suppress(sqlite3.Error):  # a reader or a full disk can prevent it, and the file is whole either way
            db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        db.close()


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    try:
        with db:
            yield
    except sqlite3.OperationalError as error:
        path = db.execute("PRAGMA database_list").fetchone()[2]
        raise StorageError(f"Cannot write {path}: {error}. Free some space on its disk.") from None
