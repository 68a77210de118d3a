"""How a domain's records refer to each other. No domain declares this, so it is read off the data."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tau_domains.database import Database, Record, Tables

Path = tuple[str, ...]
"""A table and then the keys down to a field. Positions in lists are left out, and ids are `ANY_ID`."""

ANY_ID = "*"


def leaves(value: Any) -> Iterator[Any]:
    """Every key and every plain value."""
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def holds_records(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(isinstance(item, dict) for item in value.values())


def fields(record: Record, path: Path, key: str) -> Iterator[tuple[Path, str, str]]:
    """Each text or numeric id in a record: its path, itself, and the id of the innermost record that it is in."""
    pending: list[tuple[Path, Any, str]] = [((*path, name), value, key) for name, value in record.items()]
    for where, value, inner in pending:
        if isinstance(value, str):
            yield where, value, inner
        elif type(value) is int and f"_{where[-1]}".endswith(("_id", "_ids")):
            yield where, str(value), inner
        elif holds_records(value):
            for name, item in value.items():
                yield (*where, ANY_ID), name, name
                pending.append(((*where, ANY_ID), item, name))
        elif isinstance(value, dict):
            pending += [((*where, name), item, inner) for name, item in value.items()]
        elif isinstance(value, list):
            pending += [(where, item, inner) for item in value]


class Links:
    def __init__(self, tables: Tables) -> None:
        self._tables = {table: dict(records) for table, records in tables.items()}
        self.values: dict[Path, set[str]] = defaultdict(set)
        """The texts that each field holds. The path of a table holds its ids."""
        self._foreign: set[Path] = set()  # fields that hold something other than their own record's id
        self._mentions: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self.add(tables)
        self._known, self._targets = set(self.values), self._find_targets()

    def add(self, tables: Tables) -> None:
        """More records. What refers to what stays as the first ones showed it."""
        for table, records in tables.items():
            self._tables[table].update(records)
            self.values[(table,)].update(records)
        ids = {key for records in self._tables.values() for key in records}
        for table, records in tables.items():
            for key, record in records.items():
                for path, text, inner in fields(record, (table,), key):
                    self.values[path].add(text)
                    if text != inner:
                        self._foreign.add(path)
                    if text in ids:
                        self._mentions[text].append((table, key))

    def _find_targets(self) -> dict[Path, Path]:
        pools = [path for path in self.values if len(path) == 1 or path[-1] == ANY_ID]
        targets = {}
        for path in self._foreign:
            fitting = [pool for pool in pools if self.values[path] <= self.values[pool]]
            if fitting:  # where tables share ids such as 1, 2, 3, only the name can tell
                targets[path] = self._named(path) or min(fitting, key=len)
        return targets

    def target(self, path: Path) -> Path | None:
        """Whose ids this field holds, if anyone's."""
        return self._targets.get(path) if path in self._known else self._named(path)

    def _named(self, path: Path) -> Path | None:
        stem = path[-1].removesuffix("s").removesuffix("_id")
        tables = (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies") if "_id" in path[-1] else ()
        return next(((table,) for table in tables if table in self._tables), None)

    def customers_table(self, customer: str) -> str | None:
        return next((table for table, records in self._tables.items() if customer in records), None)

    def shared_tables(self, table: str) -> list[str]:
        """The tables that belong to no record of `table`, such as a catalogue."""
        owned = {path[0] for path, target in self._targets.items() if target == (table,)}
        return [name for name in self._tables if name != table and name not in owned]

    def around(self, db: Database, key: str, setup: Tables | None = None) -> Tables:
        """The record with this id, the records that it names, and those that name it."""
        own = [(table, key) for table in self._tables if key in db[table]]
        places = [*own, *self._mentions.get(key, ())]
        places += [place for table, _ in own for place in self.named_by(db, db[table][key])]
        places += [(table, added) for table, records in (setup or {}).items() for added in records]
        found: Tables = {}
        for table, place in places:
            found.setdefault(table, {})[place] = db[table][place]
        return found

    def named_by(self, db: Database, value: Any) -> list[tuple[str, str]]:
        texts = dict.fromkeys(leaf for leaf in leaves(value) if isinstance(leaf, str))
        tables = {name: db[name] for name in self._tables}
        return [(name, text) for text in texts for name, table in tables.items() if text in table]

    def fault(self, added: Tables) -> str | None:
        """Why these new records cannot join the data."""
        found = [
            (path, text, inner, key)
            for table, records in added.items()
            for key, record in records.items()
            for path, text, inner in fields(record, (table,), key)
        ]
        known = {((table,), key) for table in added for key in added[table]} | {entry[:2] for entry in found}
        for path, text, inner, key in found:
            place, target = f"{path[0]}.{key}.{'.'.join(path[1:])} is {text!r}", self.target(path)
            if path in self._known and path not in self._foreign and text != inner:
                return f"{place}, but must be its record's id, {inner!r}."
            if "email" in path[-1] and text in self.values.get(path, ()):
                return f"{place}, as in a record that exists."
            if target and text not in self.values[target] and (target, text) not in known:
                return f"{place}, which is not an id in {'.'.join(target).removesuffix('.*')}."
            if target and len(target) == 1 and self._is_mutual(path, target[0]):
                other = added.get(target[0], {}).get(text) or self._tables[target[0]][text]
                if key not in leaves(other):
                    return f"{place}, which does not name {key} in turn. Write both as new records."
        return None

    def _is_mutual(self, path: Path, table: str) -> bool:
        """Whether each record that this field names has always named the field's own record too."""
        return path in self._targets and all(
            key in leaves(self._tables[table].get(text))
            for key, record in self._tables[path[0]].items()
            for where, text, _ in fields(record, path[:1], key)
            if where == path
        )
