"""A server's data is read as tables, and a copy's changes are found."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.shop import make_database
from tau_domains.errors import InputError
from tau_domains.external.sqlite_tables import numbered_tables
from tau_domains.external.state import checksum, read_state, state_changes, table_changes

TABLES = """
    CREATE TABLE orders (id INTEGER PRIMARY KEY, "the ""name" TEXT COLLATE NOCASE, photo BLOB);
    CREATE TABLE lines (order_id INTEGER, n INTEGER, price REAL, PRIMARY KEY (order_id, n)) WITHOUT ROWID;
    CREATE TABLE profiles (id INTEGER PRIMARY KEY REFERENCES orders);
    CREATE TABLE log (text);
    CREATE TABLE codes (code TEXT PRIMARY KEY);
    INSERT INTO codes VALUES ('a'), ('b');
    INSERT INTO orders VALUES (1, 'ada', x'00ff'), (2, NULL, NULL);
    INSERT INTO lines VALUES (1, 1, 2.5), (1, 2, 9e999);
    INSERT INTO log VALUES ('a'), ('a');
"""


@pytest.mark.parametrize(
    ("statement", "changed"),
    [
        ('UPDATE orders SET "the ""name" = \'ADA\' WHERE id = 1', {"orders": ["1"]}),
        ("UPDATE orders SET photo = x'01' WHERE id = 2", {"orders": ["2"]}),
        ("UPDATE lines SET n = 3 WHERE n = 2", {"lines": ["1|2", "1|3"]}),
        ("DELETE FROM log WHERE rowid = 1", {"log": ["1"]}),
        ("DELETE FROM orders WHERE id = 1; INSERT INTO orders (id) VALUES (3)", {"orders": ["1", "3"]}),
        ("REPLACE INTO codes VALUES ('a'); UPDATE codes SET code = 'c' WHERE code = 'b'", {"codes": ["b", "c"]}),
        ("DROP TABLE profiles", {"sqlite_schema": ["profiles"]}),
        ("ALTER TABLE log ADD level", {"sqlite_schema": ["log"], "log": ["1", "2"]}),
        ("CREATE TABLE new (a); INSERT INTO new VALUES (1)", {"sqlite_schema": ["new"], "new": ["1"]}),
        ("UPDATE orders SET id = id", {}),
    ],
)
def test_sqlite_finds_the_same_changes_as_reading_it_all(statement, changed):
    original = make_database("a.db", TABLES)
    copy, base = Path(shutil.copy(original, "b.db")), read_state(original, {})
    before = checksum(copy)
    with closing(sqlite3.connect(copy)) as server:  # it stays open, so that the change is only in its log
        server.executescript(f"PRAGMA journal_mode = WAL; {statement}")
        found = state_changes(copy, original, base, {})
        assert found == table_changes(base, read_state(copy, {}, original=False))
        assert checksum(copy) != before
    assert {table: list(records) for table, records in found.items()} == changed
    assert json.dumps(base, allow_nan=False)


def test_only_ids_that_sqlite_makes_up_count_as_generated():
    numbered = numbered_tables(make_database("a.db", TABLES))
    assert numbered == {"orders": ["orders.id", "lines.order_id", "profiles.id"], "log": []}


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        ('{"users": [{"user_id": 7}], "count": 3}', {"users": {"7": {"user_id": 7}}, "db": {"count": {"value": 3}}}),
        ('\ufeff{"users": {"u": {"a": 1}}, "none": []}', {"users": {"u": {"a": 1}}, "none": {}}),
        (
            '{"b": 2, "a": 1}\r\n\r\n{"b": 2, "a": 1}\r\n',
            {"db": {"1|2": {"b": 2, "a": 1}, "1|2 (2)": {"b": 2, "a": 1}}},
        ),
        ("", {"db": {}}),
    ],
)
def test_json_is_read_as_tables(text, tables):
    Path("db.json").write_text(text, encoding="utf-8")
    assert read_state(Path("db.json"), {}) == tables


def test_keys_name_a_records_id_and_an_error_names_its_line():
    Path("db.jsonl").write_text('{"name": "Ada", "email": "a@x"}\n')
    assert list(read_state(Path("db.jsonl"), {"db": ["email"]})["db"]) == ["a@x"]
    Path("db.jsonl").write_text('{"a": 1}\n\n{"a": }\n')
    with pytest.raises(InputError, match=r"db\.jsonl, line 3"):
        read_state(Path("db.jsonl"), {})


def test_a_folder_gives_a_record_for_each_file_or_its_tables():
    Path("a/notes").mkdir(parents=True)
    Path("a/notes/todo.md").write_text("buy milk")
    Path("a/users.json").write_text('[{"id": "u1", "age": 3}]')
    make_database("a/shop.db")
    base = read_state(Path("a"), {})
    assert base["shop/orders"]["A1"]["status"] == "open"
    shutil.copytree("a", "b")
    assert checksum(Path("a")) == checksum(Path("b"))
    Path("b/notes/todo.md").rename("b/notes/done.md")
    assert checksum(Path("a")) != checksum(Path("b"))
    Path("b/users.json").write_text('[{"id": "u1", "age": 4}]')
    assert state_changes(Path("b"), Path("a"), base, {}) == {
        "files": {"notes/todo.md": None, "notes/done.md": {"text": "buy milk"}},
        "users": {"u1": {"id": "u1", "age": 4}},
    }
