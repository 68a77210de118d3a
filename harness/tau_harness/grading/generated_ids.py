"""Pair the new records of a final state with those of a goal, where ids are generated and so cannot be compared."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, permutations, product
from typing import Any

from tau_domains.database import Record
from tau_domains.untidy import Untidy, named_values

MAX_PAIRINGS = 720  # enough for six new records that are alike but for what refers to them

Records = dict[tuple[str, str], Record | None]
"""By table and id."""
Ids = Mapping[str, Mapping[str, str]]
"""What each id is to become, by table."""
Distance = Callable[[str, Any, Any], int]
"""In how many fields two records of a table differ."""


def with_goal_ids(wanted: Records, found: Records, untidy: Untidy, distance: Distance) -> Iterator[Records]:
    """Yield `found` with the goal's ids in place of its own, for each likely pairing, the likeliest first."""
    ours, theirs = _new_ids(wanted, untidy), _new_ids(found, untidy)
    blank_wanted, blank_found = _blanked(wanted, ours, untidy), _blanked(found, theirs, untidy)
    groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for table in untidy.generated:
        tries = product(ours[table], theirs[table])
        ranked = sorted(
            (distance(table, blank_wanted[table, a], blank_found[table, b]), a != b, a, b) for a, b in tries
        )
        left_ours, left_theirs = set(ours[table]), set(theirs[table])
        for *_, a, b in ranked:
            if a in left_ours and b in left_theirs:
                left_ours.remove(a)
                left_theirs.remove(b)
                groups.setdefault((table, _core(blank_wanted[table, a], table, untidy)), []).append((a, b))
    # Records that are alike can be told apart only by what refers to them, so each order is tried.
    orders = [islice(permutations(b for _, b in pairs), MAX_PAIRINGS) for pairs in groups.values()]
    for choice in islice(product(*orders), MAX_PAIRINGS):
        ids: dict[str, dict[str, str]] = {table: {} for table in untidy.generated}
        for ((table, _), pairs), order in zip(groups.items(), choice, strict=True):
            ids[table].update(zip(order, (a for a, _ in pairs), strict=True))
        for paired in ids.values():  # an id that only happens to be the goal's must not pass for it
            paired.update({key: f"{key} (another)" for key in paired.values() if key not in paired})
        kept = {place: record for place, record in found.items() if record is not None}
        yield {(t, ids.get(t, {}).get(key, key)): _renamed(record, t, ids, untidy) for (t, key), record in kept.items()}


def _new_ids(records: Records, untidy: Untidy) -> dict[str, list[str]]:
    new = [place for place, record in records.items() if record is not None and untidy.start.record(*place) is None]
    return {name: [key for table, key in new if table == name] for name in untidy.generated}


def _blanked(records: Records, new: Mapping[str, list[str]], untidy: Untidy) -> Records:
    ids = {table: dict.fromkeys(keys, "new") for table, keys in new.items()}
    return {(table, key): _renamed(records[table, key], table, ids, untidy) for table in new for key in new[table]}


def _core(record: Any, table: str, untidy: Untidy) -> str:
    """Return a text that is the same for records which grading may not tell apart."""
    exact = (pair for pair in named_values(record, table) if not untidy.ignores(pair[0]))
    return json.dumps(sorted(repr(pair) for pair in exact if untidy.words(pair[0]) is None))


def _renamed(value: Any, name: str, ids: Ids, untidy: Untidy) -> Any:
    """Replace ids only in the fields that are declared to hold them: a quantity of 7 is not the id 7."""
    if isinstance(value, list):
        return [_renamed(item, name, ids, untidy) for item in value]
    tables = [ids[table] for table, fields in untidy.generated.items() if name in fields]

    def replaced(text: str) -> str:
        return next((table[text] for table in tables if text in table), text)

    if isinstance(value, dict):
        return {replaced(key): _renamed(item, f"{name}.{replaced(key)}", ids, untidy) for key, item in value.items()}
    if type(value) not in (str, int) or (text := replaced(str(value))) == str(value):
        return value
    return int(text) if type(value) is int and text.isdecimal() else text
