"""The right and wrong values by which a customer can tell that a proposal is not theirs, in either domain."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tau_domains.database import Record
from tau_domains.generation.scenarios import money, total
from tau_domains.script import Fact


class Values(NamedTuple):
    right: Sequence[str] = ()
    wrong: Sequence[str] = ()

    def fact(self, say: str, cues: Sequence[str] = ()) -> Fact:
        return Fact(say=say, cues=list(cues), right=list(self.right), wrong=list(self.wrong))


ORIGINAL_METHOD = Values(right=("original payment", "original method", "original form", "method that paid"))
"""Which method paid is for the records to say, so no method is known to be wrong."""


def method_values(method: Record, held: Iterable[Record]) -> Values:
    """Name the one payment method that the customer wants, and the others that they hold."""
    others = [other for other in held if other["id"] != method["id"]]
    right, wrong = _names(method), [name for other in others for name in _names(other)]
    if method["source"] != "credit_card":
        return Values(right, [*dict.fromkeys([*wrong, "credit card"])])
    if not any(other["source"] == "credit_card" for other in others):
        right.append("credit card")
    return Values(right, [*dict.fromkeys([*wrong, *(f"{name} ending in *" for name in right[1:]), "ending in *"])])


def any_method_of(methods: Sequence[Record], held: Iterable[Record]) -> Values:
    """Name only the wrong methods, where the records or the policy decide among several right ones."""
    possible = {name for method in methods for name in _names(method)}
    return Values(wrong=[*dict.fromkeys(name for other in held for name in _names(other) if name not in possible)])


def _names(method: Record) -> list[str]:
    if method["source"] == "credit_card":
        return [method["last_four"], method["brand"].title()]
    return [method["source"].replace("_", " ")]


def price_paid(amounts: Sequence[float]) -> Fact:
    """Let the customer notice a refund that is neither what they paid nor one of its parts."""
    whole = money(total(amounts))
    return Values([*dict.fromkeys([whole, *map(money, amounts)])], ["$*"]).fact(f"I paid {whole} for that.")
