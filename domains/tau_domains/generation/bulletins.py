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

_DOLLARS = (-9, -7, -6, -4, -3, -2, 2, 3, 5, 8)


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


def adjustments(db: Database, series: str, facts: Mapping[str, Any]) -> dict[str, int]:
    """Return the dollars that each bulletin adds for a record with these facts, by the bulletin's number."""
    found = {}
    for number, bulletin in (db["figures"].peek(f"bulletins/{series}") or {}).items():
        for test in bulletin["if"]:
            if not _holds(test, facts):
                break
        else:
            if not (bulletin["unless"] and _holds(bulletin["unless"], facts)):
                found[number] = bulletin["dollars"]
    return found


def twists(found: Mapping[str, int]) -> list[str]:
    return [f"bulletin {number}: {dollars:+}" for number, dollars in found.items()]


def _condition(chance: Chance, feature: Feature) -> tuple[list[Any], str]:
    if not feature.unit:
        chosen = set(chance.sample(feature.values, max(1, (len(feature.values) + 1) * 2 // 5)))
        values = [value for value in feature.values if value in chosen]
        return [feature.name, "in", values], feature.text.format(listed(values, "or"))
    relation, threshold = chance.pick(("at least", "less than")), chance.pick(feature.values)
    return [feature.name, relation, threshold], feature.text.format(f"{relation} {feature.unit.format(threshold)}")


def _holds(test: Sequence[Any], facts: Mapping[str, Any]) -> bool:
    name, relation, wanted = test
    return bool(facts[name] in wanted if relation == "in" else (facts[name] >= wanted) == (relation == "at least"))
