"""Finds the payment methods that a customer means."""

import re
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from tau_harness.agents.baseline.wording import money, says, sentences

_ORIGINAL = r"original|same (card|method|payment)|(what\w*|card|method|way) (that )?(i )?(paid|used)"


class Method(BaseModel):
    id: str
    source: str
    brand: str = ""
    last_four: str = ""
    balance: float | None = None
    amount: float | None = None
    """The airline's word for a balance."""

    @property
    def funds(self) -> float:
        return self.balance or self.amount or 0

    @property
    def kind(self) -> str:
        return self.source.replace("_", " ").replace("paypal", "PayPal account")

    def covers(self, charge: float) -> bool:
        return self.source != "gift_card" or self.funds >= charge

    def settles(self, charge: float) -> str:
        if not charge:
            return "at no extra cost"
        return f"with {money(charge)} {'charged' if charge > 0 else 'refunded'} to {self}"

    def __str__(self) -> str:
        return f"your {self.brand.title()} ending in {self.last_four}" if self.last_four else f"your {self.kind}"


def named(messages: Sequence[str], methods: Iterable[Method], original: str) -> list[Method]:
    """List the methods in the customer's latest sentence that names any, first choice first."""
    for sentence in reversed(sentences("\n".join(messages))):
        ranked = sorted(methods, key=lambda method: method.funds, reverse=not says("smallest|lowest", sentence))
        places = {method.id: _places(method, sentence.lower(), original) for method in ranked}
        if found := [method for method in ranked if places[method.id]]:
            return sorted(found, key=lambda method: min(places[method.id]))
    return []


def _places(method: Method, sentence: str, original: str) -> list[int]:
    names = [method.id, method.last_four]
    if not (method.last_four and says(r"\d{4}\b", sentence)):  # digits tell two cards of one brand apart
        names += [method.source.replace("_", " "), method.brand]
    spaced = re.sub(r"\W", " ", f" {sentence} ")
    places = [at for name in names if name and (at := spaced.find(f" {name} ")) >= 0]
    if method.id == original and not says(r"other\b|different", sentence):
        places += [match.start() for match in re.finditer(_ORIGINAL, sentence)]
    return places
