"""Make the files of a Python domain from a user's CSV, SQLite and JSON files, with record types and read tools."""

import json
import keyword
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tau_domains.database import Record
from tau_domains.errors import InputError
from tau_domains.external import state
from tau_domains.external.sqlite_tables import SCHEMA, is_sqlite, read_sqlite
from tau_domains.folder.csv_file import read_csv
from tau_domains.folder.yaml_reader import MAX_SIZE
from tau_domains.text_files import MEGABYTE
from tau_harness.authoring.from_mcp import fold_in_log

FILES = {
    "tools.py": "the types of the records and the tools that read them: add those that write",
    "policy.md": "what the agent is told: fill it in",
    "data.json": "your data, as the database",
    "tasks.yaml": "what customers want, and the right outcomes: replace the example",
}
_TYPES = {bool: "bool", int: "int", float: "float", str: "str", list: "list[Any]", dict: "dict[str, Any]"}


class _Table(NamedTuple):
    name: str
    """Fit to be part of a Python name."""
    records: dict[str, Record]

    @property
    def one(self) -> str:
        """The name in the singular."""
        return re.sub(r"(?<=ss)es$|(?<=[^su])s$", "", re.sub(r"ies$", "y", self.name))


def write_data_domain(folder: Path, name: str, paths: Sequence[Path]) -> dict[str, str]:
    """Write the domain into an empty folder, and return what each file is for."""
    tables: dict[str, _Table] = {}
    for path in paths:
        for title, records in _read(path):
            table = _Table(_identifier(title), records)
            if any(table.one == other.one for other in tables.values()):
                raise InputError(f"{path} gives a second table named {table.name}. Rename one.")
            tables[table.name] = table
    if not any(table.records for table in tables.values()):
        raise InputError(f"{paths[0]} holds no records. Give a file with some.")
    data = json.dumps({table.name: table.records for table in tables.values()}, indent=1, ensure_ascii=False)
    if len(content := data.encode(errors="replace")) > MAX_SIZE:
        raise InputError(f"As JSON the data passes {MAX_SIZE // MEGABYTE} MB, the limit. Use a sample of it.")
    (folder / "data.json").write_bytes(content + b"\n")
    (folder / "tools.py").write_text(_code(name, list(tables.values())), encoding="utf-8")
    example = next(table for table in tables.values() if table.records)
    (folder / "tasks.yaml").write_text(_example_tasks(example), encoding="utf-8")
    return FILES


def _read(path: Path) -> Iterator[tuple[str, dict[str, Record]]]:
    if not path.is_file():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Name each data file.")
    state.check_size(path)
    if is_sqlite(path):
        with tempfile.TemporaryDirectory() as scratch:  # reading its log in place would write beside the original
            copy = Path(shutil.copyfile(path, Path(scratch, path.name)))
            if Path(f"{path}-wal").exists():
                shutil.copyfile(f"{path}-wal", f"{copy}-wal")
                fold_in_log(copy)
            yield from ((name, rows) for name, rows in read_sqlite(copy, original=True).items() if name != SCHEMA)
    elif path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        yield from _json_tables(path)
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        yield path.stem, _by_id(read_csv(path), path.stem, path)
    else:
        raise InputError(f"{path} is not CSV, SQLite, JSON or JSONL. Save it as one of those.")


def _json_tables(path: Path) -> Iterator[tuple[str, dict[str, Record]]]:
    value = state.parse_json(path.read_bytes(), path.name)
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        yield path.stem, _by_id(value, path.stem, path)
    elif isinstance(value, dict):
        for name, records in state.json_tables(value, path.stem, {}).items():
            yield name, _by_id(value[name], name, path) if state.is_list_of_records(value.get(name)) else records
    else:
        raise InputError(f'{path} holds no records. Write a list of objects, or {{"table": [objects]}}.')


def _by_id(records: list[Record], title: str, path: Path) -> dict[str, Record]:
    """Key records by their own id, or else by the first field if it tells them apart, or else by their number."""
    fields = list(records[0]) if records else []
    own = ("id", f"{_Table(_identifier(title), {}).one}_id", "uuid")
    named = next((field for field in fields if _identifier(field) in own), None)
    keys = [
        "" if record.get(named or fields[0]) is None else str(record[named or fields[0]])
        for record in records
        if fields
    ]
    seen: dict[str, int] = {}
    for number, key in enumerate(keys, 1):
        if named and (not key or key in seen):
            cause = f"has the {named} {key[:60]!r} of record {seen[key]}" if key else f"has no {named}"
            raise InputError(f"{path}: record {number} of {title} {cause}. Give each record its own.")
        seen[key] = number
    if len(seen) < len(records) or "" in seen:
        keys = [str(number) for number in range(1, len(records) + 1)]
    return dict(zip(keys, records, strict=True))


def _identifier(title: str) -> str:
    plain = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", title)).encode("ascii", "ignore")
    name = re.sub(r"[^a-z0-9]+", "_", plain.decode().lower()).strip("_")[:40] or "records"
    return f"table_{name}" if name[0].isdigit() or keyword.iskeyword(name) else name


def _annotation(field: str, records: Sequence[Record]) -> str:
    kinds = {type(record[field]) for record in records if field in record}
    kinds -= {int} if float in kinds else set()
    names = [name for kind, name in _TYPES.items() if kind in kinds] or ["str"]
    hint = " | ".join([*names, "None"] if type(None) in kinds else names)
    return hint if all(field in record for record in records) else f"NotRequired[{hint}]"


def _code(name: str, tables: list[_Table]) -> str:
    types, tools, names = [], [], {}
    for table in tables:
        records = list(table.records.values())
        fields = list(dict.fromkeys(field for record in records for field in record))
        if fields:
            names[table.name] = kind = f"{table.one.title().replace('_', '')}Record"
            lines = "".join(f"        {_literal(field)}: {_annotation(field, records)},\n" for field in fields)
            types.append(f'{kind} = TypedDict(\n    "{kind}",\n    {{\n{lines}    }},\n)\n')
        choices = f"Literal[{', '.join(map(_literal, fields))}]" if fields else "str"
        tools.append(_TOOLS.format(table=table.name, one=table.one, choices=choices))
    listed = "".join(f"        get_{table.one},\n        find_{table.name},\n" for table in tables)
    records_by_table = ", ".join(f'"{table}": {kind}' for table, kind in names.items())
    return _MODULE.format(
        types="\n".join(types), tools="".join(tools), name=name, listed=listed, kinds=records_by_table
    )


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _example_tasks(table: _Table) -> str:
    key = next(iter(table.records))
    return f"""\
# yaml-language-server: $schema=tasks.schema.json
version: 2
tasks:
  # The script is what the customer says. The actions are what a perfect agent does.
  - id: example
    script:
      requests:
        - say:
            - {_literal(f"Please look up the {table.one.replace('_', ' ')} {key} for me.")}
          question: true
    actions:
      - name: get_{table.one}
        arguments: {{record_id: {_literal(key)}}}
    required_calls:
      - name: get_{table.one}
        arguments: {{record_id: {_literal(key)}}}
"""


_TOOLS = '''

@tool
def get_{one}(db: Database, record_id: str) -> dict[str, Any]:
    """Read one record of {table} by its id."""
    if record_id not in db["{table}"]:
        raise Refusal("Record not found")
    return db["{table}"][record_id]


@tool
def find_{table}(db: Database, field: {choices}, value: str) -> dict[str, Any]:
    """Find the records of {table} in which a field has a value. Returns a count, and the first 20 by id."""
    return matching(db, "{table}", field, value)
'''
_MODULE = '''"""Record types and read tools, made from your data. Mark a tool that writes with @tool(writes=True)."""

from typing import Any, Literal

from typing_extensions import NotRequired, TypedDict

from tau_domains import Database, Domain, Refusal, tool, transfer_to_human_agents

FORMAT_VERSION = 1  # of this folder's layout

{types}

def matching(db: Database, table: str, field: str, value: str) -> dict[str, Any]:
    def same(stored: Any) -> bool:
        if type(stored) in (int, float):
            try:
                return stored == float(value)
            except ValueError:
                return False
        return str(stored).casefold() == value.strip().casefold()

    found = [(key, record) for key, record in db[table].items() if same(record.get(field))]
    return {{"count": len(found), "records": dict(found[:20])}}
{tools}

domain = Domain(
    name="{name}",
    tools=[
{listed}        transfer_to_human_agents,
    ],
    records={{{kinds}}},
)
'''
