"""The builtin database: products from `catalogue.txt`, invented customers, and their orders."""

import itertools
from collections.abc import Container
from importlib.resources import files

from tau_domains.database import Record, Tables
from tau_domains.generation import people
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import total
from tau_domains.retail.tools import CANCEL_REASONS

USERS = 500
_ORDER_COUNTS = (0, 1, 1, 1, 1, 2, 2, 3, 4, 5)  # two a head, with enough regulars for tasks of several writes
_STATUSES = {"pending": 8, "delivered": 8, "processed": 2, "cancelled": 2}
_UNSET = (
    "exchange_items",
    "exchange_new_items",
    "exchange_payment_method_id",
    "exchange_price_difference",
    "return_items",
    "return_payment_method_id",
)


def generate(seed: int) -> Tables:
    chance = Chance("retail", "data", seed)
    products = _products(chance)
    shelf = list(products.values())
    users: dict[str, Record] = {}
    orders: dict[str, Record] = {}
    counts = chance.shuffled(_ORDER_COUNTS * (USERS // len(_ORDER_COUNTS)))
    for person, count in zip(people.customers(chance, USERS), counts, strict=True):
        user = users[person["user_id"]] = {**person, "payment_methods": _payment_methods(chance), "orders": []}
        elsewhere = people.address(chance)
        bought: list[Record] = []
        for _ in range(count):
            order_id = _new_id(chance, "#W", 7, orders)
            address = elsewhere if chance.happens(0.3) else user["address"]
            orders[order_id] = _order(chance, order_id, user, address, _items(chance, shelf, bought))
            user["orders"].append(order_id)
    return {"products": products, "users": users, "orders": orders}


def _new_id(chance: Chance, prefix: str, digits: int, taken: Container[str]) -> str:
    while (key := prefix + chance.digits(digits)) in taken:
        pass
    return key


def _products(chance: Chance) -> dict[str, Record]:
    """A line of the catalogue is `name | usual price | option: value, value | ...`."""
    products: dict[str, Record] = {}
    ids: set[str] = set()

    def new_id() -> str:
        ids.add(key := _new_id(chance, "", 10, ids))
        return key

    for line in files(__package__).joinpath("catalogue.txt").read_text(encoding="utf-8").splitlines():
        name, dollars, *columns = line.split(" | ")
        options = dict(column.split(": ") for column in columns)
        combinations = list(itertools.product(*(values.split(", ") for values in options.values())))
        count = chance.between(9, 16)
        # No two variants cost the same, so "the cheapest" is never a tie.
        prices = chance.sample(range(int(dollars) * 88, int(dollars) * 112, 1 + int(dollars) // 10 * 2), count)
        variants = [
            {
                "item_id": new_id(),
                "options": dict(zip(options, values, strict=True)),
                "available": chance.happens(0.68),
                "price": cents / 100,
            }
            for values, cents in zip(chance.sample(combinations, count), prices, strict=True)
        ]
        product_id = new_id()
        products[product_id] = {"name": name, "product_id": product_id, "variants": {v["item_id"]: v for v in variants}}
    return products


def _payment_methods(chance: Chance) -> dict[str, Record]:
    """At most one of each sort, so "my gift card" and "my Visa" each name one method."""
    methods: list[Record] = []
    sorts = ("gift_card", "paypal", "visa", "mastercard")
    for sort in chance.sample(sorts, chance.weighted({1: 2, 2: 4, 3: 3, 4: 1})):
        if sort == "gift_card":
            balance = float(chance.between(5, 100) if chance.happens(0.6) else chance.between(100, 900))
            methods.append({"source": sort, "id": f"{sort}_{chance.digits(7)}", "balance": balance})
        elif sort == "paypal":
            methods.append({"source": sort, "id": f"{sort}_{chance.digits(7)}"})
        else:
            methods.append(people.credit_card(chance, sort))
    return {method["id"]: method for method in methods}


def _items(chance: Chance, shelf: list[Record], bought: list[Record]) -> list[Record]:
    """The items of one order. Customers come back to products in `bought`, so a name alone may not settle an item."""
    items: dict[str, Record] = {}
    for _ in range(chance.weighted({1: 3, 2: 4, 3: 4, 4: 2, 5: 1})):
        product = chance.pick(bought if bought and chance.happens(0.12) else shelf)
        bought.append(product)
        variant = chance.pick(list(product["variants"].values()))
        discount = chance.between(3, 10) if chance.happens(0.15) else 0
        items[variant["item_id"]] = {
            "name": product["name"],
            "product_id": product["product_id"],
            "item_id": variant["item_id"],
            "price": round(variant["price"] * 100) * (100 - discount) // 100 / 100,
            "options": dict(variant["options"]),
        }
    return list(items.values())


def _order(chance: Chance, order_id: str, user: Record, address: Record, items: list[Record]) -> Record:
    status = chance.weighted(_STATUSES)
    paid = {
        "amount": total(item["price"] for item in items),
        "payment_method_id": chance.pick(list(user["payment_methods"])),
    }
    transactions = ("payment", "refund") if status == "cancelled" else ("payment",)
    parcel = {"tracking_id": [chance.digits(12)], "item_ids": [item["item_id"] for item in items]}
    return {
        "order_id": order_id,
        "user_id": user["user_id"],
        "address": dict(address),
        "items": items,
        "status": status,
        "fulfillments": [parcel] if status in ("processed", "delivered") else [],
        "payment_history": [{"transaction_type": transaction, **paid} for transaction in transactions],
        "cancel_reason": chance.pick(CANCEL_REASONS) if status == "cancelled" else None,
        **dict.fromkeys(_UNSET),
    }
