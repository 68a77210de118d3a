"""A copy-on-write view of a shared database: it holds only the records that it wrote."""

import json
from collections.abc import Iterator, MutableMapping, Sequence, ValuesView
from typing import Any, NoReturn

from tau_domains.suites.edition import PLAIN, Edition

Record = dict[str, Any]
Tables = dict[str, dict[str, Record]]
Changes = dict[str, dict[str, Record | None]]  # None marks a deleted record


class ReadOnlyError(TypeError):
    """Something other than a write tool tried to change the database."""


def _refuse_write(*_args: object, **_kwargs: object) -> NoReturn:
    raise ReadOnlyError("only a tool marked @tool(writes=True) can change the database")


class _FrozenDict(dict[str, Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse_write

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # a copy is the caller's to change


class _FrozenList(list[Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_write
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_write

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def freeze(value: Any) -> Any:
    """Return a read-only copy. Sessions share records, so a stray write would leak from one episode into all."""
    if type(value) is dict:
        return _FrozenDict({key: freeze(item) for key, item in value.items()})
    if type(value) is list:
        return _FrozenList([freeze(item) for item in value])
    return value


def thaw(value: Any) -> Any:
    """Return a copy that may be changed."""
    if isinstance(value, dict):
        return {key: thaw(item) for key, item in value.items()}
    if isinstance(value, list):
        return [thaw(item) for item in value]
    return value


def identical(a: Any, b: Any) -> bool:
    """Compare apart from key order. Unlike `==`, this tells 250 from 250.0."""
    return a is b or (a == b and json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True))


class Database:
    """Tables of records by id: `db["orders"]["#W1"]`.

    In a write tool, change records in place, or assign and delete them. The call commits whole or not at all.
    Anywhere else they are read-only.
    """

    __slots__ = ("_base", "_drafts", "_read_only", "_ungraded", "_written", "edition", "scratch")

    def __init__(
        self, base: Tables, setup: Tables | None = None, edition: Edition = PLAIN, ungraded: Sequence[str] = ()
    ) -> None:
        self.edition = edition
        self._base = base
        self._ungraded = ungraded
        self._written: Changes = {table: dict(freeze(records)) for table, records in (setup or {}).items()}
        self._drafts: Changes | None = None
        self._read_only = False
        self.scratch: dict[str, Any] = {}
        """What a session's tools keep outside the tables. It is never graded, and a restart loses it."""

    def __getitem__(self, table: str) -> "Table":
        if table not in self._base:
            raise KeyError(f"no table {table!r}; there are {', '.join(self._base)}")
        drafts = None if self._drafts is None else self._drafts.setdefault(table, {})
        return Table(self._base[table], self._written.get(table, {}), drafts)

    @property
    def in_call(self) -> bool:
        """Whether a write tool is running."""
        return self._drafts is not None

    def copy(self) -> "Database":
        """Return a view with the same records, whose later changes are its own."""
        copy = Database(self._base, None, self.edition, self._ungraded)
        copy.adopt(self)
        copy.scratch = self.scratch
        return copy

    def adopt(self, other: "Database") -> None:
        """Take on the records of another view of the same base."""
        self._written = {table: dict(records) for table, records in other._written.items()}

    def read_only(self) -> "Database":
        """Return a view for a read tool, which cannot write even by calling a write tool."""
        view = Database(self._base, None, self.edition, self._ungraded)
        view._written, view._drafts, view._read_only = self._written, self._drafts, True
        view.scratch = self.scratch
        return view

    def begin(self) -> None:
        if self._read_only:
            _refuse_write()
        self._drafts = {}

    def rollback(self) -> None:
        self._drafts = None

    def commit(self) -> None:
        drafts, self._drafts = self._drafts or {}, None
        # Serialise everything before keeping anything: a record that is not JSON must not leave half a call behind.
        texts = [(table, key, json.dumps(record)) for table in drafts for key, record in drafts[table].items()]
        for table, key, text in texts:
            if text != json.dumps(self[table].get(key)):
                self._written.setdefault(table, {})[key] = freeze(json.loads(text))

    def record(self, table: str, key: str) -> Record | None:
        """Return a committed record or None, even of a table that the base lacks, as one that a server has created."""
        written = self._written.get(table, {})
        return written[key] if key in written else self._base.get(table, {}).get(key)

    def apply(self, changes: Changes) -> None:
        """Take on the records that a call changed when it was run elsewhere."""
        for table, records in changes.items():
            self._written.setdefault(table, {}).update(freeze(records))

    def since(self, earlier: "Database") -> Changes:
        """Return the records that differ from those of a view which this one was copied from."""
        changes: Changes = {}
        for table, records in self._written.items():
            for key, record in records.items():
                if not identical(record, earlier.record(table, key)):
                    changes.setdefault(table, {})[key] = record
        return changes

    def newest(self, table: str) -> str | None:
        """Return the id of the record that was last added to a table."""
        written, base = self._written.get(table, {}), self._base.get(table, {})
        return next((key for key in reversed(written) if key not in base and written[key] is not None), None)

    def touched(self) -> set[tuple[str, str]]:
        """Return the table and id of every record that may differ from the base, apart from ungraded tables."""
        return {(table, key) for table in self._written.keys() - self._ungraded for key in self._written[table]}

    def changes(self) -> Changes:
        """Return the records that do differ from the base, sorted by table and id. Ungraded ones are included."""
        changes: Changes = {}
        for table, key in sorted((table, key) for table, records in self._written.items() for key in records):
            record = self._written[table][key]
            if not identical(record, self._base.get(table, {}).get(key)):
                changes.setdefault(table, {})[key] = record
        return changes


class Table(MutableMapping[str, Record]):
    """One table, as the base, overlaid by what was committed, overlaid by the running call's drafts."""

    __slots__ = ("_base", "_drafts", "_written")

    def __init__(
        self, base: dict[str, Record], written: dict[str, Record | None], drafts: dict[str, Record | None] | None
    ) -> None:
        self._base, self._written, self._drafts = base, written, drafts

    def peek(self, key: str) -> Record | None:
        """Like `get`, but read-only even in a write tool, which spares it a copy of a large record."""
        if self._drafts and key in self._drafts:
            return self._drafts[key]
        return self._written[key] if key in self._written else self._base.get(key)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.peek(key) is not None

    def __getitem__(self, key: str) -> Record:
        record = self.peek(key)
        if record is None:
            raise KeyError(key)
        if self._drafts is not None and key not in self._drafts:
            draft: Record = thaw(record)
            self._drafts[key] = draft
            return draft
        return record

    def __setitem__(self, key: str, record: Record) -> None:
        if self._drafts is None:
            _refuse_write()
        if not isinstance(key, str):
            raise TypeError(f"a record's id must be text, so write str({key!r})")
        # As in a dict, it stays the caller's own object, so that what they change in it next is kept too.
        self._drafts[key] = thaw(record) if isinstance(record, _FrozenDict) else record

    def __delitem__(self, key: str) -> None:
        if self._drafts is None:
            _refuse_write()
        if key not in self:
            raise KeyError(key)
        self._drafts[key] = None

    def __iter__(self) -> Iterator[str]:
        merged = {**self._base, **self._written, **(self._drafts or {})}
        return (key for key, record in merged.items() if record is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def values(self) -> ValuesView[Record]:
        if self._drafts is not None:
            return super().values()
        if not self._written:
            return self._base.values()  # searches scan whole tables, so the common case is worth a short cut
        return {key: record for key, record in {**self._base, **self._written}.items() if record is not None}.values()
