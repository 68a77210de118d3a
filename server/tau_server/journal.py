"""Sessions on disk, for `tau-server --state`. Each event is committed before its call is answered."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tau_domains.errors import InputError
from tau_server.log import Event
from tau_server.session import SessionOptions
from tau_server.sqlite import Format, sole_writer, transaction, writing

FORMAT = Format(
    name="server journal",
    application_id=0x7461754A,  # "tauJ"
    version=1,
    schema="""
        CREATE TABLE sessions (id TEXT PRIMARY KEY, terms TEXT NOT NULL);
        CREATE TABLE events (position INTEGER PRIMARY KEY, session TEXT NOT NULL, event TEXT NOT NULL);
        CREATE INDEX events_by_session ON events (session)
    """,
)


class Journal:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def open(self, session_id: str, options: SessionOptions) -> None:
        with transaction(self._db):
            self._db.execute("INSERT INTO sessions VALUES (?, ?)", (session_id, options.model_dump_json()))

    def append(self, session_id: str, events: list[Event]) -> None:
        rows = [(session_id, event.model_dump_json(exclude_defaults=True)) for event in events]
        with transaction(self._db):
            self._db.executemany("INSERT INTO events (session, event) VALUES (?, ?)", rows)

    def forget(self, session_id: str) -> None:
        with transaction(self._db):
            self._db.execute("DELETE FROM events WHERE session = ?", (session_id,))
            self._db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))

    def read(self) -> Iterator[tuple[str, SessionOptions, list[Event]]]:
        for session_id, options in self._db.execute("SELECT id, terms FROM sessions").fetchall():
            rows = self._db.execute("SELECT event FROM events WHERE session = ? ORDER BY position", (session_id,))
            yield (
                session_id,
                SessionOptions.model_validate_json(options),
                [Event.model_validate_json(row[0]) for row in rows],
            )


@contextmanager
def open_journal(path: Path, data_digest: str) -> Iterator[Journal]:
    with sole_writer(path):
        if not path.exists():
            FORMAT.create(path, {"data": data_digest})
        with closing(FORMAT.connect(path)) as db:
            if db.execute("SELECT value FROM about WHERE key = 'data'").fetchone()[0] != data_digest:
                raise InputError(
                    f"{path} holds sessions on other data. Start with the same domain, --suite and --seed as before, "
                    "or give --state a new file."
                )
            with writing(db):
                yield Journal(db)
