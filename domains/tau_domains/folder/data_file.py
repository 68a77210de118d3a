"""Read data files, and check each record against its table's type or else against the table's other records."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tau_domains.database import Record, Tables
from tau_domains.errors import suggestion
from tau_domains.folder.validate import Shape, fields_like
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
        """Return the record as it was written, without its type's defaults, or raise `FieldError`."""
        record: Record = self._declared(value, self._adapter) if self._adapter else self._shape.fit(value)
        for key in self._dates:
            if isinstance(text := record.get(key), str) and text and not _DATE.match(text):
                raise FieldError(
                    f"is {text[:40]!r}, but the other records have a date as YYYY-MM-DD. Write it so.", key
                )
        return record

    def _declared(self, value: Any, adapter: TypeAdapter[Any]) -> Any:
        record = self._shape.typed(value)
        try:
            self._shape.parse(record, adapter)
        except FieldError:
            raise
        except Exception as error:  # pydantic passes on all but a validator's ValueError and AssertionError
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise FieldError(f"makes a validator of its type crash with {cause}. Fix one or the other.") from None
        return record


def read_tables(paths: Iterable[Path], types: Mapping[str, Any]) -> Tables:
    """Merge the tables of several data files. The first names them all, so that a typo makes no new table."""
    tables: Tables = {}
    for number, path in enumerate(paths):
        document = read_document(path)
        try:
            _add(tables, document.value, types, first=not number)
        except FieldError as error:
            raise document.error(error) from None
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
            fix = f'Correct the name, or add "{name[:60]}": {{}} to data.json. {suggestion(name, tables)}'
            raise FieldError(f"is not a table of data.json. {fix}", name)
        table, record_type = tables.setdefault(name, {}), RecordType(types.get(name))
        for key, record in records.items():
            with within(name, key):
                if key in table:
                    raise FieldError("is in an earlier data file too. Give it another id, or remove one.")
                table[key] = record_type.fit(record)


def _date_fields(records: list[Record]) -> list[str]:
    """Return the fields that always hold a date. No type shows this, since a date is text to all of them."""
    first = records[0] if records else {}
    return [key for key in first if all(_DATE.match(str(record.get(key))) for record in records)]


def _schema_of(records: list[Record]) -> Schema:
    fields = fields_like(records)
    required = [key for key in fields if all(key in record for record in records)]
    return {"type": "object", "properties": fields, "required": required}
