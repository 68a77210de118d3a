"""Read a SQLite file as tables, and find the rows in which a copy differs from it."""

import hashlib
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tau_domains.database import Changes, Record, Tables
from tau_domains.errors import InputError

SCHEMA = "sqlite_schema"
"""The table that describes the others, so that dropping or altering one is a change too."""
_LONG_BLOB = 64
_INNER_TABLES = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat", "node", "parent", "rowid")


class _Layout(NamedTuple):
    types: dict[str, str]
    key: list[str]
    """The primary key's columns, or the row id."""


def is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(16)
    return start == b"SQLite format 3\0" or (not start and path.suffix.lower() in (".db", ".sqlite", ".sqlite3"))


def read_sqlite(path: Path, *, original: bool) -> Tables:
    """Return every table. With `original` nothing is locked, and no file appears beside it."""
    with _open(path, original=original) as db:
        layouts = _layouts(db, "main")
        tables = {name: _rows(db, "main", name, layout) for name, layout in layouts.items()}
        return {**tables, SCHEMA: _described(db, layouts)}


def sqlite_changes(copy: Path, original: Path, base: Tables) -> Changes:
    """Return the records that differ. SQLite compares the rows, many times faster than Python could read them."""
    with _open(copy, original=False) as db:
        db.execute("ATTACH ? AS base", (_address(original, original=True),))
        db.execute("BEGIN")
        now, before = _layouts(db, "main"), _layouts(db, "base")
        changes = {SCHEMA: changed_records(base[SCHEMA], _described(db, now))}
        for name in {**before, **now}:
            if (layout := now.get(name)) and layout == before.get(name):
                changes[name] = _changed_rows(db, name, layout, base[name])
            else:
                changes[name] = changed_records(base.get(name, {}), _rows(db, "main", name, layout) if layout else {})
        return {name: records for name, records in changes.items() if records}


def changed_records(before: dict[str, Record], after: dict[str, Record]) -> dict[str, Record | None]:
    changed = {key: record for key, record in after.items() if record != before.get(key)}
    return {**dict.fromkeys(sorted(before.keys() - after.keys())), **changed}


def numbered_tables(path: Path) -> dict[str, list[str]]:
    """Return the tables whose rows SQLite numbers, each with the fields that hold those numbers."""
    with _open(path, original=True) as db:
        layouts = _layouts(db, "main")
        query = 'SELECT "from", "table" FROM pragma_foreign_key_list(?)'
        links = {(name, field): to.lower() for name in layouts for field, to in db.execute(query, (name,))}
    numbered: dict[str, list[str]] = {}
    places = [(table, field) for table in layouts for field in layouts[table].types]
    for name, (types, key) in layouts.items():
        usual = f"{name.lower().removesuffix('s')}_id"
        if key == ["rowid"]:
            numbered[name] = []
        elif [types[f] for f in key] == ["INTEGER"] and key[0].lower() in ("id", usual) and (name, key[0]) not in links:
            holders = [place for place in places if links.get(place) == name.lower() or place[1].lower() == usual]
            numbered[name] = list(dict.fromkeys(map(".".join, [(name, key[0]), *holders])))
    return numbered


@contextmanager
def _open(path: Path, *, original: bool) -> Iterator[sqlite3.Connection]:
    log = Path(f"{path}-wal")
    if original and log.exists() and log.stat().st_size:
        raise InputError(f"{path} has changes that are still in {log.name}. Close the program that has it open.")
    try:
        with closing(sqlite3.connect(_address(path, original=original), uri=True, isolation_level=None)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            yield db
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {path.name} as SQLite: {error}. Check the file.") from None


def _address(path: Path, *, original: bool) -> str:
    return f"{path.absolute().as_uri()}?{'immutable=1' if original else 'mode=ro'}"


def _layouts(db: sqlite3.Connection, schema: str) -> dict[str, _Layout]:
    query = f"SELECT name, rootpage FROM {schema}.sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    listed = db.execute(query).fetchall()
    # A search index keeps its inner state in tables of its own, which depends on the order of writes.
    inner = {f"{name}_{part}" for name, page in listed if not page for part in _INNER_TABLES}
    layouts = {}
    for name, page in listed:
        try:
            columns = db.execute("SELECT name, type, pk FROM pragma_table_info(?, ?)", (name, schema)).fetchall()
        except sqlite3.OperationalError:
            if page:
                raise
            continue  # a virtual table of an extension that only the server loads
        if name not in inner:
            key = [column for column, _, place in sorted(columns, key=lambda column: column[2]) if place]
            layouts[name] = _Layout({column: kind.upper() for column, kind, _ in columns}, key or ["rowid"])
    return layouts


def _described(db: sqlite3.Connection, layouts: dict[str, _Layout]) -> dict[str, Record]:
    others = db.execute("SELECT name, type, tbl_name FROM main.sqlite_master WHERE type != 'table' AND sql NOT NULL")
    tables: dict[str, Record] = {name: {"columns": layout.types} for name, layout in layouts.items()}
    return tables | {name: {"type": kind, "on": table} for name, kind, table in others}


def _changed_rows(db: sqlite3.Connection, name: str, layout: _Layout, base: dict[str, Record]) -> dict[str, Any]:
    try:  # by row id, both files are read in order. A row that has only moved is found too, and dropped below
        moved = _rows(db, "main", name, layout, "base", ["_rowid_"])
    except sqlite3.OperationalError:  # the table has no row ids
        moved = _rows(db, "main", name, layout, "base", layout.key)
    [count] = db.execute(f"SELECT count(*) FROM main.{_quoted(name)}").fetchone()
    none_gone = count == len(base) + sum(key not in base for key in moved)
    gone = {} if none_gone else _rows(db, "base", name, layout, "main", layout.key)
    changed = {key: record for key, record in moved.items() if record != base.get(key)}
    return {key: None for key in gone if key not in moved} | changed


def _rows(
    db: sqlite3.Connection, schema: str, name: str, layout: _Layout, not_in: str = "", by: Sequence[str] = ()
) -> dict[str, Record]:
    """Return a table's rows, or only those with no equal in the schema `not_in`, looked up `by` these columns."""
    key, columns = [_quoted(column) for column in layout.key], [_quoted(column) for column in layout.types]
    query = f"SELECT {', '.join(f'a.{column}' for column in (*key, *columns))} FROM {schema}.{_quoted(name)} a"
    if not_in:
        same = [f"b.{column} IS a.{column}" for column in map(_quoted, by)]
        same += [f"+b.{column} IS a.{column} COLLATE BINARY" for column in columns]  # + keeps it on the key's index
        query += f" WHERE NOT EXISTS (SELECT 1 FROM {not_in}.{_quoted(name)} b WHERE {' AND '.join(same)})"
    rows = ([_plain(value) for value in row] for row in db.execute(query))
    width = len(key)
    return {"|".join(map(str, row[:width])): dict(zip(layout.types, row[width:], strict=True)) for row in rows}


def _plain(value: Any) -> Any:
    if type(value) is bytes:
        return value.hex() if len(value) <= _LONG_BLOB else f"sha256:{hashlib.sha256(value).hexdigest()}"
    return str(value) if type(value) is float and not math.isfinite(value) else value


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
