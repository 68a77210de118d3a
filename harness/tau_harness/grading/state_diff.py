"""Compare a final state with a goal, field by field."""

import math
from collections.abc import Collection, Iterator
from typing import Any

from tau_domains.database import Database, identical
from tau_harness.results.types import Difference

_ABSENT = object()


def differences(goal: Database, state: Database, *, exact: bool, unordered: Collection[str] = ()) -> list[Difference]:
    """Only touched records can differ, since both views share their base.

    With `exact`, as upstream, 250 is not 250.0 and the last bit of a float counts. Otherwise numbers are compared by
    value, and the lists that `unordered` names as `table.field` are compared in any order.
    """
    comparison = _Comparison(exact, () if exact else unordered)
    return [
        Difference(table=table, key=key, field=field.lstrip("."), expected=_shown(expected), actual=_shown(actual))
        for table, key in sorted(goal.touched() | state.touched())
        if not identical(wanted := goal[table].get(key), found := state[table].get(key))
        for field, expected, actual in comparison.walk(wanted, found, table, "")
    ]


class _Comparison:
    def __init__(self, exact: bool, unordered: Collection[str]) -> None:
        self._exact, self._unordered = exact, unordered

    def walk(self, expected: Any, actual: Any, name: str, path: str) -> Iterator[tuple[str, Any, Any]]:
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
        elif not self._same(expected, actual):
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

    def _same(self, a: Any, b: Any) -> bool:
        if self._exact:
            return type(a) is type(b) and repr(a) == repr(b)
        if type(a) in (int, float) and type(b) in (int, float):
            return a == b or math.isclose(a, b, rel_tol=0, abs_tol=1e-9)  # sums of floats depend on their order
        return type(a) is type(b) and bool(a == b)


def _shown(value: Any) -> Any:
    return None if value is _ABSENT else value
