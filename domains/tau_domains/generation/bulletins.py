"""Draw bulletins, and work out what they add to an amount.

A bulletin applies if several things are true of a record. No keyword leads from a record to the few that apply, so an
agent has to hold each of them against it, and most are near misses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tau_domains.database import Database, Record
from tau_domains.generation import difficulty
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import listed

_DOLLARS = (-6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5)
_ORDINALS = ("first", "second", "third")
_MAX_INDEXES = 16


@dataclass(frozen=True)
class Feature:
    """Something about a record that a bulletin can test."""

    name: str
    text: str
    """A clause with `{}` for the values."""
    values: Sequence[Any]
    """Its possible values, or for a number the thresholds to draw from."""
    unit: str = ""
    """How a number is written, such as "${}". Empty if it is not one."""


@dataclass(frozen=True)
class Series:
    """The bulletins on one sort of amount."""

    name: str
    amount: str
    """What they change, such as "the refund for a returned item"."""
    features: Sequence[Feature]


def draw(chance: Chance, series: Series) -> tuple[Record, str]:
    """Return one bulletin as data and as text."""
    *needed, excluded = (_condition(chance, feature) for feature in chance.sample(series.features, 4))
    dollars, has_exception = chance.pick(_DOLLARS), chance.happens(difficulty.BULLETIN_EXCEPTION_RATE)
    change = f"Add ${dollars} to" if dollars > 0 else f"Take ${-dollars} off"
    text = f"{change} {series.amount} if {'; and '.join(words for _, words in needed)}."
    if has_exception:
        text += f" This does not apply if {excluded[1]}."
    tests = {"if": [test for test, _ in needed], "unless": excluded[0] if has_exception else None}
    return {**tests, "dollars": dollars}, text


def amend(chance: Chance, series: Series, number: str, bulletin: Record) -> tuple[Record | None, str]:
    """Return a bulletin as a notice leaves it, or None if that withdraws it, and the notice's text."""
    if chance.happens(0.3):
        return None, f"{number} is withdrawn. Treat it as never issued."
    position = chance.between(0, 2)
    others = [test[0] for i, test in enumerate([*bulletin["if"], bulletin["unless"]]) if test and i != position]
    test, words = _condition(chance, chance.pick([one for one in series.features if one.name not in others]))
    tests = [test if i == position else old for i, old in enumerate(bulletin["if"])]
    return {**bulletin, "if": tests}, f"In {number}, the {_ORDINALS[position]} condition now reads: {words}."


def adjustments(db: Database, series: str, facts: Mapping[str, Any]) -> dict[str, int]:
    """Return the dollars that each bulletin adds for a record with these facts, by the bulletin's number."""
    if not (standing := db["figures"].peek(f"bulletins/{series}")):
        return {}
    if id(standing) not in _indexes:
        if len(_indexes) > _MAX_INDEXES:
            _indexes.clear()
        _indexes[id(standing)] = _Index(standing)
    return _indexes[id(standing)].find(facts)


class _Index:
    """Remembers which bulletins each fact rules out. Generating a task holds them against hundreds of records."""

    def __init__(self, standing: Record) -> None:
        self._standing = standing  # kept, so that no other object can take its id
        tests = (test for bulletin in standing.values() for test in (*bulletin["if"], bulletin["unless"]) if test)
        self._allowed: dict[str, dict[Any, set[str]]] = {name: {} for name, _, _ in tests}

    def find(self, facts: Mapping[str, Any]) -> dict[str, int]:
        numbers = set.intersection(*(self._allows(name, facts[name]) for name in self._allowed))
        return {number: self._standing[number]["dollars"] for number in sorted(numbers)}

    def _allows(self, name: str, value: Any) -> set[str]:
        if value not in self._allowed[name]:
            self._allowed[name][value] = {
                number
                for number, bulletin in self._standing.items()
                if all(_holds(test, value) for test in bulletin["if"] if test[0] == name)
                and not ((unless := bulletin["unless"]) and unless[0] == name and _holds(unless, value))
            }
        return self._allowed[name][value]


_indexes: dict[int, _Index] = {}


def twists(found: Mapping[str, int]) -> list[str]:
    return [f"bulletin {number}: {dollars:+}" for number, dollars in found.items()]


def _condition(chance: Chance, feature: Feature) -> tuple[list[Any], str]:
    if not feature.unit:
        chosen = set(chance.sample(feature.values, max(1, (len(feature.values) + 1) * 2 // 5)))
        values = [value for value in feature.values if value in chosen]
        return [feature.name, "in", values], feature.text.format(listed(values, "or"))
    relation, threshold = chance.pick(("at least", "less than")), chance.pick(feature.values)
    return [feature.name, relation, threshold], feature.text.format(f"{relation} {feature.unit.format(threshold)}")


def _holds(test: Sequence[Any], value: Any) -> bool:
    _, relation, wanted = test
    return bool(value in wanted if relation == "in" else (value >= wanted) == (relation == "at least"))
