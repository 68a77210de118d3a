"""Read a server's state as tables: a SQLite, JSON or JSONL file, a folder of files, or what a hook prints."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tau_domains.database import Changes, Record, Tables
from tau_domains.errors import InputError
from tau_domains.external.sqlite_tables import changed_records, is_sqlite, read_sqlite, sqlite_changes
from tau_domains.text_files import MEGABYTE

MAX_SIZE = 200 * MEGABYTE
FILES = "files"
"""The table of a folder's other files, by path."""
_SIDE_FILES = ("-wal", "-shm", "-journal")
_LONG_KEY = 80

Keys = Mapping[str, Sequence[str]]
"""The fields that identify a record in a list, by table, where the usual names do not."""


def check_size(path: Path) -> None:
    """Refuse data that is missing or too large, before any of it is read."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path. For a server that starts empty, make an empty file.")
    size = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        if (size := size + (file.stat().st_size if file.is_file() else 0)) > MAX_SIZE:
            raise InputError(f"{path} has more than {MAX_SIZE // MEGABYTE} MB, the limit. Use a sample of it.")


def checksum(path: Path) -> int:
    """Tell cheaply whether data has changed. A file's time would miss a second write within one tick."""
    total = 0
    for file in sorted(path.rglob("*")) if path.is_dir() else [path, Path(f"{path}-wal")]:
        total = zlib.crc32(bytes(file.relative_to(path)), total) if path.is_dir() else total
        if file.is_file():
            with file.open("rb") as stream:
                while chunk := stream.read(MEGABYTE):
                    total = zlib.crc32(chunk, total)
    return total


def read_state(path: Path, keys: Keys, *, original: bool = True) -> Tables:
    try:
        if path.is_dir():
            return _folder(path, keys, original)
        if is_sqlite(path):
            return read_sqlite(path, original=original)
        return json_tables(parse_json(path.read_bytes(), path.name), path.stem, keys)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from None


def state_changes(copy: Path, original: Path, base: Tables, keys: Keys) -> Changes:
    """Return the records in which a copy differs from the original, whose tables are `base`."""
    if not copy.exists():
        return table_changes(base, {})
    if original.is_file() and is_sqlite(original):
        return sqlite_changes(copy, original, base)
    return table_changes(base, read_state(copy, keys, original=False))


def table_changes(before: Tables, after: Tables) -> Changes:
    found = {name: changed_records(before.get(name, {}), after.get(name, {})) for name in {**before, **after}}
    return {name: records for name, records in found.items() if records}


def parse_json(data: bytes, name: str) -> Any:
    """Return one JSON value, or the list of those on the lines of a JSONL file."""
    try:
        text = data.decode(json.detect_encoding(data))
        if text.strip() and not name.lower().endswith((".jsonl", ".ndjson")):
            try:
                return json.loads(text, parse_constant=str)
            except json.JSONDecodeError as error:
                if error.msg != "Extra data":  # some servers keep JSONL in a file named .json
                    raise
        return json.loads("[" + "\n".join(_with_commas(text.split("\n"))) + "]", parse_constant=str)
    except (ValueError, RecursionError) as error:
        place = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        cause = getattr(error, "msg", type(error).__name__)
        raise InputError(f"{name}{place}: this is not SQLite, JSON or JSONL ({cause}). Correct it.") from None


def json_tables(value: Any, name: str, keys: Keys, prefix: str = "") -> Tables:
    """Make a table of each list or set of records. Whatever else the value holds goes into the table `name`."""
    if not isinstance(value, dict):
        return {name: _by_key(value if isinstance(value, list) else [value], name, keys)}
    tables: Tables = {}
    for key, item in value.items():
        if not _is_table(item):
            tables.setdefault(name, {})[key] = _record(item)
        else:
            table = prefix + key
            tables.setdefault(table, {}).update(_by_key(item, table, keys) if isinstance(item, list) else item)
    return tables


def is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and _is_table(value)


def _with_commas(lines: list[str]) -> Iterable[str]:
    """Join lines into one array, which parses faster, and keep their numbers for an error."""
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    return ("," + line if number > first and line.strip() else line for number, line in enumerate(lines))


def _is_table(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list) and all(isinstance(item, dict) for item in items)


def _record(value: Any) -> Record:
    return value if isinstance(value, dict) else {"value": value}


def _by_key(items: list[Any], table: str, keys: Keys) -> dict[str, Record]:
    """Give each record its id, or else its content as one. Its place in the list would shift with every deletion."""
    one = table.rpartition("/")[2].removesuffix("s")
    usual, named = ("id", "_id", "uuid", f"{one}_id", f"{one}Id", "key", "name"), keys.get(table)
    records: dict[str, Record] = {}
    repeats: dict[str, int] = {}
    for record in map(_record, items):
        if named and any(field in record for field in named):
            key = "|".join(str(record[field]) for field in named if field in record)
        else:
            key = next((str(record[field]) for field in usual if field in record), "") or _content_key(record)
        if key in records:
            repeats[key] = repeats.get(key, 1) + 1
            key = f"{key} ({repeats[key]})"
        records[key] = record
    return records


def _content_key(record: Record) -> str:
    text = "|".join(str(record[field]) for field in sorted(record))
    return text if len(text) <= _LONG_KEY else f"{text[:60]}#{zlib.crc32(text.encode(errors='replace')):08x}"


def _folder(folder: Path, keys: Keys, original: bool) -> Tables:
    tables: Tables = {FILES: {}}
    for path in sorted(folder.rglob("*")):
        place = path.relative_to(folder)
        name, suffix = place.with_suffix("").as_posix(), path.suffix.lower()
        if not path.is_file():
            tables[FILES][f"{place.as_posix()}/"] = {"folder": True}
        elif is_sqlite(path):
            tables |= {f"{name}/{table}": rows for table, rows in read_sqlite(path, original=original).items()}
        elif not path.name.endswith(_SIDE_FILES):
            value = _content(path, as_json=suffix in (".json", ".jsonl", ".ndjson"))
            if isinstance(value, list) or (value and all(map(_is_table, value.values()))):
                for table, records in json_tables(value, name, keys, f"{name}/").items():
                    tables.setdefault(table, {}).update(records)
            else:
                tables[FILES][place.as_posix()] = value
    return tables


def _content(path: Path, *, as_json: bool) -> Record | list[Any]:
    data = path.read_bytes()
    try:
        value = parse_json(data, path.name) if as_json else {"text": data.decode()}
    except (InputError, UnicodeDecodeError):
        return {"sha256": hashlib.sha256(data).hexdigest()}
    return value if isinstance(value, list) else _record(value)
