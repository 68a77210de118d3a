"""How a customer says to pay, in words that leave one method for a change and one split for a booking."""

from typing import NamedTuple

from tau_domains.airline.rules import MAX_METHODS
from tau_domains.airline.tasks.draft import Draft
from tau_domains.database import Record
from tau_domains.generation.known_values import ORIGINAL_METHOD, Values, any_method_of, method_values
from tau_domains.generation.scenarios import PAYMENT_CUES, require
from tau_domains.script import Fact

_BRANDS = {"visa": "Visa", "mastercard": "Mastercard", "amex": "Amex"}


class Method(NamedTuple):
    id: str
    words: str
    values: Values


def methods(user: Record, source: str) -> list[Record]:
    """The largest balance first."""
    held = [method for method in user["payment_methods"].values() if method["source"] == source]
    return sorted(held, key=lambda method: -method.get("amount", 0))


def credit_card(draft: Draft) -> Method:
    card = draft.chance.pick(methods(draft.user, "credit_card"))
    return Method(
        card["id"], f"my {_BRANDS[card['brand']]} ending in {card['last_four']}", method_values(card, _held(draft))
    )


def _held(draft: Draft) -> list[Record]:
    return list(draft.user["payment_methods"].values())


def _among(draft: Draft, card: Method | None, *sources: str) -> Values:
    """Leave the choice among this card and these sorts of method to the records and the policy."""
    possible = [m for m in _held(draft) if m["source"] in sources or (card and m["id"] == card.id)]
    return any_method_of(possible, _held(draft))


def for_change(draft: Draft, reservation: Record, cost: int) -> Method:
    """A method that can take this cost, which is negative for a refund."""
    card = credit_card(draft)
    options = [card]
    if [payment["payment_id"] for payment in reservation["payment_history"]] == [card.id]:
        options.append(Method(card.id, "the card that paid for this reservation", ORIGINAL_METHOD))
    if methods(draft.user, "certificate") and cost >= 0:
        words = f"one of my certificates if that is allowed, and otherwise {card.words}"
        options.append(Method(card.id, words, _among(draft, card, "certificate")))
    gifts = methods(draft.user, "gift_card")
    if len(gifts) > 1 and _balances_untouched(draft):
        enough = [gift["id"] for gift in gifts if gift["amount"] >= cost]
        if enough:
            options.append(Method(enough[0], "my gift card with the largest balance", _among(draft, None, "gift_card")))
        if cost > 0:
            words = f"the gift card with the smallest balance that covers it all or, if none does, {card.words}"
            options += [Method(enough[-1] if enough else card.id, words, _among(draft, card, "gift_card"))] * 2
    return draft.chance.pick(options)


def fact(method: Method) -> Fact:
    return method.values.fact(f"For any charge or refund on this, use {method.words}.", PAYMENT_CUES)


def told(draft: Draft, method: Method) -> tuple[Fact, Fact | None]:
    """The fact that names a method, and now and then the change of mind that leads to this one."""
    first = credit_card(draft)
    if first.id == method.id or first.words in method.words or not draft.chance.happens(0.35):
        return fact(method), None
    return fact(first), method.values.fact(f"Forget what I said about payment. Use {method.words}.", PAYMENT_CUES)


def for_booking(draft: Draft, price: int) -> tuple[Fact, list[Record]]:
    """Credit is used up first, as far as the limits allow, and one card pays the rest."""
    card, chance = credit_card(draft), draft.chance
    certificates, gifts = methods(draft.user, "certificate"), methods(draft.user, "gift_card")
    words, used = [], []
    if _balances_untouched(draft):
        if len(certificates) > 1:
            words.append("Use all my certificates or, if there is a limit, as many as you may, the largest first.")
        elif certificates:
            words.append("Use my certificate in full.")
        used += certificates[: MAX_METHODS["certificate"]]
        if len(gifts) > MAX_METHODS["gift_card"] or (gifts and chance.happens(0.7)):
            words.append("Use up my gift cards, as many as you may, taking the largest balances first.")
            used += gifts[: MAX_METHODS["gift_card"]]
    payments = [{"payment_id": method["id"], "amount": int(method["amount"])} for method in used]
    rest = price - sum(payment["amount"] for payment in payments)
    require(rest > 0)
    share = "the rest" if used else "all of it"
    if len(methods(draft.user, "credit_card")) > 1 and chance.happens(0.3):
        words.append(f"Split {share} evenly over my two credit cards or, if only one is allowed, use {card.words}.")
        values = Values()
    else:
        values = _among(draft, card, "certificate", "gift_card") if used else card.values
        words.append(f"Put {share} on {card.words}.")
    cues = [*PAYMENT_CUES, "certificate"]
    return values.fact(" ".join(words), cues), [*payments, {"payment_id": card.id, "amount": rest}]


def _balances_untouched(draft: Draft) -> bool:
    """Once a balance has moved, "the largest" could mean before or after."""
    return bool(draft.user["payment_methods"] == draft.domain.tables["users"][draft.user_id]["payment_methods"])
