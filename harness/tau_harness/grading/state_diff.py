"""Compare a final state with a goal, field by field."""

import math
from collections.abc import Collection, Iterator
from typing import Any

from tau_domains.database import Database, identical
from tau_domains.untidy import Untidy, holds, named_values
from tau_harness.grading.generated_ids import Records, with_goal_ids
from tau_harness.results.types import Difference

_ABSENT = object()


def differences(
    goal: Database, state: Database, *, exact: bool, unordered: Collection[str] = (), untidy: Untidy | None = None
) -> list[Difference]:
    """Return the fields that differ. Only touched records can, since both views share their base.

    With `exact`, as upstream, 250 is not 250.0 and the last bit of a float counts. Otherwise numbers are compared by
    value, and the lists that `unordered` names as `table.field` are compared in any order.
    """
    comparison = _Comparison(exact, () if exact else unordered, untidy or None)
    places = goal.touched() | state.touched()
    wanted, found = ({place: db.record(*place) for place in places} for db in (goal, state))
    if not (untidy and untidy.generated):
        return comparison.of_records(wanted, found)
    nearest = None
    for renamed in with_goal_ids(wanted, found, untidy, comparison.distance):
        if not (each := comparison.of_records(wanted, renamed)):
            return []
        nearest = min(nearest or each, each, key=len)
    assert nearest, "there is always one pairing"
    return nearest


class _Comparison:
    def __init__(self, exact: bool, unordered: Collection[str], untidy: Untidy | None) -> None:
        self._exact, self._unordered, self._untidy = exact, unordered, untidy
        self._old: set[tuple[str, Any]] = set()  # what the record in hand held at the start, by field

    def of_records(self, wanted: Records, found: Records) -> list[Difference]:
        differing = []
        for table, key in sorted(wanted.keys() | found.keys()):
            if identical(a := wanted.get((table, key)), b := found.get((table, key))):
                continue
            if self._untidy and self._untidy.loose:
                self._old = set(named_values(self._untidy.start.record(table, key), table))
            differing += [
                Difference(table=table, key=key, field=path.lstrip("."), expected=_shown(due), actual=_shown(actual))
                for path, due, actual in self.walk(a, b, table, "")
            ]
        return differing

    def distance(self, table: str, expected: Any, actual: Any) -> int:
        """Count the fields in which two new records differ."""
        self._old = set()
        return sum(1 for _ in self.walk(expected, actual, table, ""))

    def walk(self, expected: Any, actual: Any, name: str, path: str) -> Iterator[tuple[str, Any, Any]]:
        if self._untidy and self._untidy.ignores(name):
            return
        if isinstance(expected, dict) and isinstance(actual, dict):
            for key in {**expected, **actual}:
                pair = expected.get(key, _ABSENT), actual.get(key, _ABSENT)
                yield from self.walk(*pair, f"{name}.{key}", f"{path}.{key}")
        elif isinstance(expected, list) and isinstance(actual, list):
            if name in self._unordered:
                actual = self._aligned(expected, actual, name)
            for i in range(max(len(expected), len(actual))):
                pair = expected[i] if i < len(expected) else _ABSENT, actual[i] if i < len(actual) else _ABSENT
                yield from self.walk(*pair, name, f"{path}[{i}]")
        elif not (self._same(expected, actual) or self._says_the_same(name, expected, actual)):
            yield path, expected, actual

    def _aligned(self, expected: list[Any], actual: list[Any], name: str) -> list[Any]:
        """`actual` reordered so that each entry with an equal in `expected` faces it."""
        rest, matches = list(actual), []
        for wanted in expected:
            equal = (i for i, entry in enumerate(rest) if next(self.walk(wanted, entry, name, ""), None) is None)
            position = next(equal, None)
            matches.append(_ABSENT if position is None else rest.pop(position))
        aligned = [rest.pop(0) if match is _ABSENT and rest else match for match in matches]
        return aligned + rest

    def _says_the_same(self, name: str, expected: Any, actual: Any) -> bool:
        """Grade free text by its words, but only where the goal has new text: any other must stay as it was."""
        if not (self._untidy and isinstance(expected, str) and isinstance(actual, str)):
            return False
        if (words := self._untidy.words(name)) is None or self._old & {(name, expected), (name, actual)}:
            return False
        return bool(expected.strip() and actual.strip()) and all(holds(actual, w) for w in words if holds(expected, w))

    def _same(self, a: Any, b: Any) -> bool:
        if self._exact:
            return type(a) is type(b) and repr(a) == repr(b)
        if type(a) in (int, float) and type(b) in (int, float):
            return a == b or math.isclose(a, b, rel_tol=0, abs_tol=1e-9)  # sums of floats depend on their order
        return type(a) is type(b) and bool(a == b)


def _shown(value: Any) -> Any:
    return None if value is _ABSENT else value
