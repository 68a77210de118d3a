"""Sessions on disk, for `tau-server --state`. Each event is committed before its call is answered."""

import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from pydantic import ValidationError

from tau_domains.errors import InputError
from tau_server.log import Event
from tau_server.session import SessionOptions
from tau_server.sqlite import Format, Writer, open_writer, sole_writer

FORMAT = Format(
    name="server journal",
    application_id=0x7461754A,  # "tauJ"
    version=2,
    schema="""
        CREATE TABLE sessions (id TEXT PRIMARY KEY, terms TEXT NOT NULL, customer TEXT);
        CREATE TABLE events (position INTEGER PRIMARY KEY, session TEXT NOT NULL, event TEXT NOT NULL);
        CREATE INDEX events_by_session ON events (session)
    """,
)
_FROM_VERSION_1 = [("ALTER TABLE sessions ADD COLUMN customer TEXT", ()), ("PRAGMA user_version = 2", ())]


class Journal:
    def __init__(self, path: Path, reader: sqlite3.Connection, writer: Writer) -> None:
        self._path, self._reader, self._writer = path, reader, writer

    async def open(self, session_id: str, options: SessionOptions, customer_id: str | None) -> None:
        row = session_id, options.model_dump_json(), customer_id
        await self._writer.commit([("INSERT INTO sessions VALUES (?, ?, ?)", row)])

    async def append(self, session_id: str, events: list[Event]) -> None:
        rows = [(session_id, event.model_dump_json(exclude_defaults=True)) for event in events]
        await self._writer.commit(("INSERT INTO events (session, event) VALUES (?, ?)", row) for row in rows)

    async def forget(self, session_id: str) -> None:
        deletions = "DELETE FROM events WHERE session = ?", "DELETE FROM sessions WHERE id = ?"
        await self._writer.commit((sql, (session_id,)) for sql in deletions)

    def read(self) -> Iterator[tuple[str, SessionOptions, list[Event], str | None]]:
        """Yield each session's id, options, log and customer's id."""
        query = "SELECT event FROM events WHERE session = ? ORDER BY position"
        try:
            for session_id, options, customer_id in self._reader.execute(
                "SELECT id, terms, customer FROM sessions"
            ).fetchall():
                log = [Event.model_validate_json(row[0]) for row in self._reader.execute(query, (session_id,))]
                yield session_id, SessionOptions.model_validate_json(options), log, customer_id
        except (sqlite3.DatabaseError, ValidationError):
            raise InputError(f"{self._path} is damaged. Use an intact copy, or give --state a new file.") from None


@asynccontextmanager
async def open_journal(path: Path, data_digest: str) -> AsyncIterator[Journal]:
    """Open a journal, which is created or brought up to today's version first if need be."""
    with sole_writer(path):
        if not path.exists():
            FORMAT.create(path, {"data": data_digest})
        with closing(FORMAT.connect(path)) as reader:
            if reader.execute("SELECT value FROM about WHERE key = 'data'").fetchone() != (data_digest,):
                raise InputError(
                    f"{path} holds sessions on other data. Start with the same domain, --suite and --seed as before, "
                    "or give --state a new file."
                )
            async with open_writer(path) as writer:
                if reader.execute("PRAGMA user_version").fetchone()[0] == 1:
                    await writer.commit(_FROM_VERSION_1)
                yield Journal(path, reader, writer)
