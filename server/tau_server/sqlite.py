"""Create, read and write the SQLite files: run files and server journals.

While a file is written it has a write-ahead log (`NAME-wal`), so that commits are cheap and readers block nothing.
The log is copied into the file soon after each commit, and the last connection to close removes it.
"""

import asyncio
import secrets
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite
import anyio
from filelock import FileLock, Timeout

from tau_domains.errors import InputError

T = TypeVar("T")
Statement = tuple[str, Sequence[Any] | Mapping[str, Any]]
CHECKPOINT_DELAY = 3  # seconds. A checkpoint waits for the disk, so one serves all the commits of this time
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Close the other program that has it open.",
    sqlite3.SQLITE_READONLY: "Check the permissions of the file and its folder.",
    sqlite3.SQLITE_CANTOPEN: "Check the permissions of the file and its folder.",
}


class StorageError(Exception):
    """A write failed. What was saved before it is intact."""


@dataclass(frozen=True)
class Format:
    name: str
    application_id: int
    version: int
    schema: str

    def create(self, path: Path, about: dict[str, str]) -> bool:
        """Make the file whole or not at all, so that it opens after a kill. Return False if the name is taken."""
        draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(draft)) as db, db:
                db.executescript(
                    f"PRAGMA application_id = {self.application_id}; PRAGMA user_version = {self.version};"
                    f"BEGIN; CREATE TABLE about (key TEXT PRIMARY KEY, value); {self.schema}; COMMIT"
                )
                db.executemany("INSERT INTO about VALUES (?, ?)", about.items())
            with _locked(path, "new", timeout=10):
                if path.exists():
                    return False
                for suffix in ("-wal", "-shm", "-journal"):  # SQLite would apply a deleted file's log to the new one
                    _beside(path, suffix).unlink(missing_ok=True)
                draft.rename(path)
            return True
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"Cannot create {path}: {cause}. Choose another place.") from None
        finally:
            with suppress(OSError):
                draft.unlink()

    def connect(self, path: Path) -> sqlite3.Connection:
        """Open the file for reading. It may be written meanwhile, by this process or another."""
        if not path.is_file():
            raise InputError(f"There is no {self.name} at {path}. Check the path.")
        try:
            db = _Connection(path)
        except sqlite3.Error as error:
            raise InputError(f"Cannot open {path}: {error}. Check its permissions.") from None
        try:
            if db.execute("PRAGMA application_id").fetchone()[0] != self.application_id:
                raise sqlite3.DatabaseError("it was written by another program")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > self.version:
                raise InputError(f"{path} has format {version}, and this release reads {self.version}. Upgrade it.")
            db.execute("SELECT count(*) FROM about")
            if lacks(path) and db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it is damaged")
        except BaseException as error:
            db.close()
            if isinstance(error, sqlite3.Error):
                advice = lacks(path) or "Check the path."
                raise InputError(f"{path} cannot be read as a {self.name}: {error}. {advice}") from None
            raise
        return db


def lacks(path: Path) -> str | None:
    """Return a warning if the file was parted from its write-ahead log. Ask before opening a writer on it."""
    if _has_log(path):
        return None  # reading the header here would drop the locks of a writer in this process
    try:
        with path.open("rb") as file:
            header = file.read(20)
    except OSError:
        return None
    if not (header.startswith(b"SQLite") and header.endswith(b"\2\2")):  # the mark of write-ahead logging
        return None
    return (
        f"{path} was still being written when it was copied or its writer was killed, and its -wal file is missing, "
        "so it may lack what was saved last. Copy the original again, together with its -wal file."
    )


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Refuse every other writer of the file, in this process too. The system drops the lock after a kill."""
    with _locked(path, "lock", timeout=0):
        yield


class Writer:
    """Commit transactions on aiosqlite's thread, in the order in which they were asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = aiosqlite.Connection(self._connect, iter_chunk_size=1)
        self._db._thread.daemon = True  # a writer that was never closed must not keep the process alive
        self._checkpoints: asyncio.Task[None] | None = None
        self._behind = False  # whether the log holds commits that the file lacks

    async def commit(self, statements: Iterable[Statement]) -> None:
        """Run the statements as one transaction. A cancellation takes effect only after it has ended."""
        # aiosqlite's public methods take a trip to the thread for each statement, and let transactions interleave.
        await shielded(self._db._execute(self._commit, list(statements)))  # type: ignore[no-untyped-call]
        if not self._checkpoints or self._checkpoints.done():
            self._checkpoints = asyncio.create_task(self._catch_up())

    async def _open(self) -> None:
        await self._db

    async def _close(self) -> None:
        if self._checkpoints:
            self._checkpoints.cancel()
        await self._db.close()

    async def _catch_up(self) -> None:
        with suppress(ValueError):  # the writer was closed meanwhile
            while self._behind:
                await asyncio.sleep(CHECKPOINT_DELAY)
                await self._db._execute(self._checkpoint)  # type: ignore[no-untyped-call]

    # The methods below run on the thread.

    def _connect(self) -> sqlite3.Connection:
        with _storage_errors(self._path):
            self._raw = db = _Connection(self._path)
            try:
                db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                # A write that changes nothing, since an empty log would read as a missing one.
                db.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]}")
            except BaseException:
                db.close()
                raise
        return db

    def _commit(self, statements: list[Statement]) -> None:
        with _storage_errors(self._path), self._raw as db:
            db.execute("BEGIN IMMEDIATE")
            for sql, parameters in statements:
                db.execute(sql, parameters)
        self._behind = True

    def _checkpoint(self) -> None:
        with suppress(sqlite3.Error):  # a reader or a full disk can prevent it, and then it is tried again
            busy, written, copied = self._raw.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            self._behind = busy or copied < written


@asynccontextmanager
async def open_writer(path: Path) -> AsyncIterator[Writer]:
    """Open a file for writing. The caller holds `sole_writer(path)` and has checked the file by `Format.connect`."""
    writer = Writer(path)
    try:
        await shielded(writer._open())
        yield writer
    finally:
        await shielded(writer._close())


async def shielded(work: Awaitable[T]) -> T:
    """Await `work` to its end, even if the caller is cancelled meanwhile through anyio or through asyncio."""
    task = asyncio.ensure_future(work)
    cancelled = None
    with anyio.CancelScope(shield=True):
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancelled = error
    if cancelled:
        raise cancelled from None if task.cancelled() else task.exception()
    return task.result()


class _Connection(sqlite3.Connection):
    """Leave one whole file behind, if this is the last connection to close."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, check_same_thread=False)
        self._path = path.resolve()

    def close(self) -> None:
        if _has_log(self._path):
            with suppress(sqlite3.Error):  # another connection or a full disk prevents it, and nothing is lost
                self.rollback()
                self.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        super().close()


def _beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}{suffix}")


def _has_log(path: Path) -> bool:
    try:
        return _beside(path, "-wal").stat().st_size > 0  # merely reading a copy makes an empty one
    except OSError:
        return False


@contextmanager
def _locked(path: Path, purpose: str, timeout: float) -> Iterator[None]:
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.{purpose}"), timeout=timeout, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing {path} (or this one is). Wait for it, or stop it.") from None
    except OSError as error:
        raise InputError(f"Cannot write beside {path}: {error.strerror}. Choose another place.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def _storage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        advice = _ADVICE.get(error.sqlite_errorcode & 0xFF, "Free some space on its disk.")
        raise StorageError(f"Cannot write {path}: {error}. {advice}") from None
