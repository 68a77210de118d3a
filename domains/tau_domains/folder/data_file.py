"""Records that people or models wrote, checked against the domain's types or else against the records it has."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tau_domains.database import Record, Tables
from tau_domains.folder.validate import Shape, fields_like, suggestion
from tau_domains.folder.yaml_reader import FieldError, read_document, within
from tau_domains.tools import Schema

MARK = "$source"
"""The one key of a data file that is not a table. It says who wrote the file."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class RecordType:
    def __init__(self, declared: Any, existing: Iterable[Record] = ()) -> None:
        records = list(existing)
        self._dates = _date_fields(records)
        self._adapter = TypeAdapter(declared) if declared else None
        self.schema = self._adapter.json_schema() if self._adapter else _schema_of(records)
        self._shape = Shape(self.schema)

    def fit(self, value: Any) -> Record:
        """Raises `FieldError`. The record is kept as it was written: a type's defaults are not filled in."""
        record: Record = self._shape.fit(value)
        for key in self._dates:
            if isinstance(text := record.get(key), str) and text and not _DATE.match(text):
                raise FieldError(
                    f"is {text[:40]!r}, but the other records have a date as YYYY-MM-DD. Write it so.", key
                )
        try:
            if self._adapter:
                self._adapter.validate_json(json.dumps(record))
        except ValidationError as error:
            first = error.errors()[0]
            raise FieldError(f"does not fit its type: {first['msg']}. Change it.", *first["loc"]) from None
        except Exception as error:  # pydantic passes on all but a validator's ValueError and AssertionError
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise FieldError(f"makes a validator of its type crash with {cause}. Mend one or the other.") from None
        return record


def read_tables(paths: Iterable[Path], types: Mapping[str, Any]) -> Tables:
    """The tables of several data files together. The first names them all, so that a typo makes no new table."""
    tables: Tables = {}
    for number, path in enumerate(paths):
        document = read_document(path)
        try:
            _add(tables, document.value, types, first=not number)
        except FieldError as misfit:
            raise document.error(misfit) from None
    return tables


def _add(tables: Tables, value: Any, types: Mapping[str, Any], *, first: bool) -> None:
    if not isinstance(value, dict):
        raise FieldError('is not a set of tables. Write {"table": {"id": {"field": "value"}}}.')
    for name, records in value.items():
        if name == MARK:
            continue
        if not isinstance(records, dict):
            raise FieldError('does not hold records by their ids. Write {"id": {"field": "value"}}.', name)
        if not first and name not in tables:
            fix = f'Mend the name, or add "{name[:60]}": {{}} to data.json. {suggestion(name, tables)}'
            raise FieldError(f"is not a table of data.json. {fix}", name)
        table, record_type = tables.setdefault(name, {}), RecordType(types.get(name))
        for key, record in records.items():
            with within(name, key):
                if key in table:
                    raise FieldError("is in an earlier data file too. Give it another id, or remove one.")
                table[key] = record_type.fit(record)


def _date_fields(records: list[Record]) -> list[str]:
    """A date is text to any type, so only the records can show that 01/02/2024 is not one."""
    first = records[0] if records else {}
    return [key for key in first if all(_DATE.match(str(record.get(key))) for record in records)]


def _schema_of(records: list[Record]) -> Schema:
    fields = fields_like(records)
    required = [key for key in fields if all(key in record for record in records)]
    return {"type": "object", "properties": fields, "required": required}
