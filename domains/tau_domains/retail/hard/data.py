"""Generate the shop: products, households with long order histories, their case notes, and the handbook."""

from itertools import product as combinations

from tau_domains.database import Database, Record, Tables
from tau_domains.generation import households
from tau_domains.generation.chance import Chance
from tau_domains.generation.days import age, ago
from tau_domains.generation.handbook import figure, page
from tau_domains.generation.households import CaseNotes
from tau_domains.generation.scenarios import money, total
from tau_domains.retail.hard import terms

# How many days ago orders were placed, and how many a customer has. None is near the edge of the last 365 days.
_PENDING = range(2, 20), 4
_DELIVERED = ((range(22, 70), 5), (range(190, 355), 3), (range(375, 450), 1))


def generate(seed: int) -> Tables:
    chance = Chance("retail", "hard", seed)
    products, users = _products(chance), households.customers(chance)
    states = sorted({user["address"]["state"] for user in users.values()})
    handbook = terms.handbook(chance, [product["name"] for product in products.values()], states)
    shop = _Shop(chance, Database(handbook), users, list(products.values()))
    for user in users.values():
        shop.serve(user)
    return {"products": products, "users": users, "orders": shop.orders, "cases": shop.notes.table, **handbook}


def _products(chance: Chance) -> dict[str, Record]:
    lines = page("tau_domains.retail", "catalogue.txt").splitlines()
    departments = [name for name, count in terms.DEPARTMENTS.items() for _ in range(count)]
    products = {}
    for number, (line, department) in enumerate(zip(lines, departments, strict=True), 10):
        name, dollars, *columns = line.split(" | ")
        options = dict(column.split(": ") for column in columns)
        variants = [
            {
                "item_id": f"{chance.digits(6)}{number}{position:02}",
                "options": dict(zip(options, values, strict=True)),
                "available": chance.happens(0.8),
                "price": chance.between(int(dollars) * 85, int(dollars) * 115) / 100,
                "clearance": chance.happens(0.12),
                "warehouse": chance.pick(terms.WAREHOUSES),
            }
            for position, values in enumerate(combinations(*(values.split(", ") for values in options.values())))
        ]
        key = f"{chance.digits(8)}{number}"
        products[key] = {
            "name": name,
            "product_id": key,
            "brand": chance.pick(terms.BRANDS),
            "department": department,
            "variants": {variant["item_id"]: variant for variant in variants},
        }
    return products


class _Shop:
    """Gives each customer a history."""

    def __init__(self, chance: Chance, handbook: Database, users: dict[str, Record], shelf: list[Record]) -> None:
        self.chance, self.handbook, self.users, self.shelf = chance, handbook, users, shelf
        self.notes = CaseNotes(chance, users)
        self.orders: dict[str, Record] = {}

    def serve(self, user: Record) -> None:
        chance = self.chance
        cards = list(user["payment_methods"].values())
        gift = {"source": "gift_card", "id": f"gift_card_{chance.digits(7)}", "balance": float(chance.between(5, 90))}
        paypal = {"source": "paypal", "id": f"paypal_{chance.digits(7)}"}
        user["payment_methods"] = {method["id"]: method for method in (*cards, gift, paypal)}
        self._card_notes(user, chance.pick(cards))
        # No product comes twice, so that its name alone tells the customer's items apart.
        unbought = chance.shuffled(self.shelf)
        orders: list[Record] = []
        for days in chance.sample(*_PENDING):
            orders.append(order := self._order(user, days, [unbought.pop() for _ in range(3 if orders else 5)]))
            self._pending_notes(user, order)
        for days in (days for span in _DELIVERED for days in chance.sample(*span)):
            orders.append(order := self._order(user, days, [unbought.pop() for _ in range(chance.between(3, 4))]))
            self._deliver(user, order)
        user["orders"] = [order["order_id"] for order in chance.shuffled(orders)]

    def _order(self, user: Record, days: int, products: list[Record]) -> Record:
        chance = self.chance
        while (key := f"#W{chance.digits(7)}") in self.orders:
            pass
        items = [self._item(product) for product in products]
        paid = {"transaction_type": "payment", "amount": total(item["price"] for item in items)}
        self.orders[key] = {
            "order_id": key,
            "user_id": user["user_id"],
            "address": dict((self.users[user["household"][0]] if days > 20 and days % 3 == 0 else user)["address"]),
            "status": "pending",
            "placed_on": ago(days),
            "promised_on": ago(days - chance.between(21, 28)),
            "items": items,
            "payment_history": [{**paid, "payment_method_id": chance.pick(list(user["payment_methods"]))}],
        }
        return self.orders[key]

    def _item(self, product: Record) -> Record:
        variant = self.chance.pick(list(product["variants"].values()))
        return {
            **{key: product[key] for key in ("name", "product_id", "brand", "department")},
            "item_id": variant["item_id"],
            "price": round(variant["price"] * self.chance.between(100, 130)) / 100,
            "options": dict(variant["options"]),
        }

    def _deliver(self, user: Record, order: Record) -> None:
        chance, key, payment = self.chance, order["order_id"], order["payment_history"][0]
        promised = age(order["placed_on"]) - chance.between(3, 6)
        delivered = promised - chance.pick((-1, 0, 0, 2, 3, 4, 5, 6, 7, 8))
        order.update(status="delivered", promised_on=ago(promised), delivered_on=ago(delivered))
        order["carrier"] = chance.pick(terms.CARRIERS)
        code = chance.pick(terms.PROMOTIONS)
        if chance.happens(0.5) and payment["amount"] >= figure(
            self.handbook, terms.BASKET, code, on=order["placed_on"]
        ):
            order["promotion"] = {"code": code, "discount": chance.between(10, 18)}
            payment["amount"] = total([payment["amount"], -order["promotion"]["discount"]])
        if delivered < promised and chance.happens(0.4):
            if chance.happens(0.5):
                self.notes.add(user, delivered - 1, f"{key} came late. Paid the credit for it.", "late credit", key)
            else:
                self.notes.add(user, delivered - 1, f"{key} came late. Apologised; the call ended before any credit.")
        for item in order["items"]:
            item.update(batch=chance.between(1, terms.BATCHES), bought_on_clearance=chance.happens(0.12))
            if chance.happens(0.08) and not item["bought_on_clearance"] and not 360 < delivered < 375:
                reason = chance.pick(("faulty", "customer request", "customer request"))
                item["returned"] = {"on": ago(delivered - 3), "reason": reason, "refund": item["price"]}
                order["payment_history"].append({**payment, "transaction_type": "refund", "amount": item["price"]})
            else:
                self._item_notes(user, order, item)

    def _item_notes(self, user: Record, order: Record, item: Record) -> None:
        chance, add, delivered = self.chance, self.notes.add, age(order["delivered_on"])
        about, name = f"{order['order_id']} {item['item_id']}", f"the {item['name']} of {order['order_id']}"
        if chance.happens(0.14):
            amount = chance.between(3, 3 + int(item["price"]) // 10)
            text = f"Caller found a scuff on {name}. Offered {money(amount)} as goodwill,"
            if chance.happens(0.7):
                add(user, delivered - 1, f"{text} which was accepted and paid by check.", "goodwill", about, amount)
            else:
                add(user, delivered - 1, f"{text} which was turned down.")
        if chance.happens(0.1):
            came = max(2, delivered - chance.between(5, 20))
            text = f"Closed the case of {name}, damaged in transit. A replacement was delivered on {ago(came)}."
            add(user, came - 1, text, "replaced", about, ago(came))
        if delivered < 100:
            if chance.happens(0.12):
                self.notes.promise(user, about, f"the restocking fee on {name}", order["delivered_on"])
            return
        if chance.happens(0.3):
            day = delivered - chance.between(5, 50)
            text = f"The maker confirms that {name} was registered on {ago(day)}."
            add(user, day - chance.between(1, 30), text, "registered", about, ago(day))
        if chance.happens(0.14):
            shop, kind = chance.pick((("a local shop", "repaired"), ("the maker's own service centre", "")))
            add(user, delivered - 90, f"Caller mentioned that {name} had been repaired by {shop}.", kind, about)

    def _pending_notes(self, user: Record, order: Record) -> None:
        chance, key, placed = self.chance, order["order_id"], age(order["placed_on"])
        if chance.happens(0.3):
            self.notes.promise(user, key, f"the cancellation fee on {key}", order["placed_on"])
        if placed > 2 and chance.happens(0.4):
            ours = chance.happens(0.75)
            why = "Our supplier is behind" if ours else "Put back at the caller's wish"
            for days in (placed - 1, 1)[: chance.between(1, 2)]:
                estimate = ago(age(order["promised_on"]) - chance.between(2, 12))
                text = f"{why}: delivery of {key} is now expected on {estimate}."
                self.notes.add(user, days, text, "delayed" if ours else "", key, estimate)

    def _card_notes(self, user: Record, card: Record) -> None:
        name, draw = f"the {card['brand']} ending in {card['last_four']}", self.chance.fraction()
        if draw < 0.6:
            self.notes.add(user, 1 if draw < 0.4 else 9, f"The bank has closed {name}.", "closed", card["id"])
        if 0.4 <= draw < 0.6:
            self.notes.add(user, 7, f"The bank has reopened {name}.", "reopened", card["id"])
        elif 0.6 <= draw < 0.8:
            self.notes.add(user, 1, f"Caller mislaid {name}, and has frozen it for now.")
