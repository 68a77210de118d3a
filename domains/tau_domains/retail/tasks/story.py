"""One customer's scenario while it is being written: what they have asked so far, and how they name things."""

from collections.abc import Callable, Sequence
from typing import Any

from tau_domains.database import Database, Record
from tau_domains.generation.chance import Chance
from tau_domains.generation.pressing import with_pushback
from tau_domains.generation.scenarios import IDENTITY_CUES, Scenario, listed, one_of, require
from tau_domains.script import Fact, Request, Script
from tau_domains.task import Action

_EMAIL_CUES = ["email", "e-mail"]
_NAME_CUES = ["name", "zip", "postal"]
_ID_CUES = ["order id", "order number", "order #", "which order", "item id", "item number", "product id", "user id"]


class Story:
    """Requests are written against the untouched database, so no two may share anything that one of them changes.

    Each takes its orders for itself, and only one may involve the gift card or the default address.
    """

    def __init__(self, db: Database, user_id: str, chance: Chance) -> None:
        self.db, self.chance = db, chance
        self.user = db["users"][user_id]
        self.orders = [db["orders"][order_id] for order_id in self.user["orders"]]
        self.methods: list[Record] = list(self.user["payment_methods"].values())
        self.requests: list[Request] = []
        self.actions: list[Action] = []
        self.outputs: list[str] = []
        self.refunds: list[float] = []  # of each cancellation and return
        self.differences: list[float] = []  # of each item change and exchange
        self.altered: list[str] = []  # the products of replaced items, whose options no longer tell them apart
        self._knows_ids = chance.happens(0.2)
        self._holders: dict[str, int] = {}

    def ask(self, say: Sequence[str], *facts: Fact, **more: Any) -> None:
        """Close the request in hand. What is claimed after this belongs to the next."""
        self.requests.append(Request(say=self.chance.shuffled(say), facts=list(facts), **more))

    def do(self, name: str, **arguments: Any) -> None:
        self.actions.append(Action(name=name, arguments=arguments))

    def scenario(self) -> Scenario:
        lookup = Fact(say="I have no numbers or ids beyond what I have told you. Please look it up.", cues=_ID_CUES)
        requests = [with_pushback(request) for request in self.requests]
        script = Script(identity=self._identity(), background=[lookup], requests=requests)
        return Scenario(script, self.actions, self.outputs)

    def claim(self, key: str) -> None:
        require(self._holders.setdefault(key, len(self.requests)) == len(self.requests))

    def free(self, *statuses: str) -> list[Record]:
        """The orders that no request has taken."""
        return [
            order for order in self.orders if order["status"] in statuses and order["order_id"] not in self._holders
        ]

    def take(self, *statuses: str, fits: Callable[[Record], object] = bool) -> Record:
        order = one_of(self.chance, [order for order in self.free(*statuses) if fits(order)])
        self.claim(order["order_id"])
        return order

    def take_all(self, status: str) -> list[Record]:
        orders = [order for order in self.orders if order["status"] == status]
        for order in orders:
            self.claim(order["order_id"])
        return orders

    def some_items(self, order: Record, most: int) -> list[Record]:
        return self.chance.sample(order["items"], self.chance.between(1, min(most, len(order["items"]))))

    def paid_with(self, order: Record) -> Record:
        method: Record = self.user["payment_methods"][order["payment_history"][0]["payment_method_id"]]
        return method

    def gift_card(self) -> Record:
        return self.use(one_of(self.chance, [method for method in self.methods if is_gift_card(method)]))

    def card_or_paypal(self, *but: Record) -> Record:
        """A method with no balance to run out."""
        return one_of(self.chance, [m for m in self.methods if not is_gift_card(m) and m not in but])

    def use(self, method: Record) -> Record:
        """Note that money goes to or from this method."""
        if is_gift_card(method):
            self.claim(method["id"])
        return method

    def name_item(self, item: Record) -> str:
        """Words that fit this item and no other in any of the customer's orders."""
        require(item["product_id"] not in self.altered)
        name = f"the {item['name'].lower()}"
        held = [other for order in self.orders for other in order["items"]]
        rivals = [other for other in held if other["product_id"] == item["product_id"] and other is not item]
        if not rivals:
            return name
        marks = [key for key, value in item["options"].items() if all(r["options"][key] != value for r in rivals)]
        require(marks)
        return f"{name} ({marks[0]}: {item['options'][marks[0]]})"

    def name_items(self, order: Record, items: list[Record]) -> str:
        names = listed([self.name_item(item) for item in items])
        return f"{names} from {self.name_order(order)}" if self._knows_ids else names

    def name_order(self, order: Record) -> str:
        if self._knows_ids:
            return f"order {order['order_id']}"
        return f"my order with {self.name_item(self.chance.pick(order['items']))}"

    def _identity(self) -> list[Fact]:
        first, last = self.user["name"]["first_name"], self.user["name"]["last_name"]
        by_name = f"My name is {first} {last}, and the zip code on my account is {self.user['address']['zip']}."
        cues = [*_EMAIL_CUES, *_NAME_CUES, *IDENTITY_CUES]
        way = self.chance.weighted({"email": 4, "name": 5, "wrong email": 1})
        if way == "email":
            return [Fact(say=f"My email address is {self.user['email']}.", cues=cues)]
        if way == "name":
            return [Fact(say=f"{by_name} I don't remember which email I used.", cues=cues)]
        guess = f"{first}.{last}@example.org".lower()
        return [
            Fact(say=f"I think I signed up as {guess}, but I may be wrong.", cues=[*_EMAIL_CUES, *IDENTITY_CUES]),
            Fact(say=by_name, cues=_NAME_CUES),
        ]


def is_gift_card(method: Record) -> bool:
    return bool(method["source"] == "gift_card")


def name_method(method: Record) -> str:
    if method["source"] == "credit_card":
        return f"my {method['brand'].title()} ending in {method['last_four']}"
    return "my gift card" if is_gift_card(method) else "my PayPal account"


def order_total(order: Record) -> float:
    return float(order["payment_history"][0]["amount"])
