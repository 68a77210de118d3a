"""The shop's handbook as code. Each ruling gives the call that is due, from the records as they stand."""

from tau_domains.database import Database, Record
from tau_domains.generation import bulletins
from tau_domains.generation.days import YEAR, age, weekday
from tau_domains.generation.handbook import figure, fixed_figures
from tau_domains.generation.households import household, notes, promised
from tau_domains.generation.long_story import Ruling, call
from tau_domains.generation.scenarios import total
from tau_domains.retail.hard import terms
from tau_domains.retail.hard.tools import gift_card
from tau_domains.task import Action


def returning(db: Database, order: Record, item: Record, opened: bool) -> Ruling:
    fixed, found = fixed_figures(db), _notes(db, order, item)
    twists, deductions = list(found), [_given_back(item, found)]
    method, refusal = _refund_method(db, order), None
    if recalled(db, item):
        twists.append("recalled")
    else:
        plus = qualifying_spend(db, order["user_id"]) >= fixed["plus_spend"]
        window = _by_brand(db, terms.WINDOW, order, item) + (fixed["plus_days"] if plus else 0)
        over = age(found["replaced"]["value"] if "replaced" in found else order["delivered_on"]) - window
        if over > (0 if opened else fixed["grace_days"]):
            refusal, twists = "The item is past its return window.", twists if over < 10 else []
        elif over > 0:
            method = gift_card(db, order)["id"]
            twists.append("just outside the window")
        if item["bought_on_clearance"]:
            excused = order["address"]["state"] in fixed["clearance_states"].split(", ")
            twists.append("clearance")
            if not excused or item["department"] == fixed["clearance_excluded"]:
                refusal = "The item was bought on clearance."
        fees = {
            "restocking fee": _restocking_fee(db, order, item, plus) if opened and not promised(found) else 0,
            "label fee": _label_fee(db, order),
            "lost discount": _lost_discount(db, order, item),
        }
        deductions += fees.values()
        twists += [f"{name} ${fee}" for name, fee in fees.items() if fee and not refusal]
    extra = {} if refusal else _bulletins(db, terms.RETURNS, order, item)
    refund = max(0, total([item["price"], *(-amount for amount in deductions)]))
    refund, twists = max(0, total([refund, *extra.values()])), [*twists, *bulletins.twists(extra)]
    action = call("return_item", **_ids(order, item), opened=opened, refund=refund, payment_method_id=method)
    return Ruling(action, refusal, twists)


def late_credit(db: Database, order: Record) -> Ruling:
    late = age(order["promised_on"]) - age(order["delivered_on"])
    paid = "credit_issued" in order or "late credit" in notes(db, order["user_id"], order["order_id"])
    due = not paid and late > figure(db, terms.TOLERANCE, order["carrier"], on=order["placed_on"])
    action = call("issue_credit", order_id=order["order_id"], amount=late * fixed_figures(db)["late_rate"])
    return Ruling(action, None if due else "No credit for lateness is due on this order.")


def warranty_claim(db: Database, order: Record, item: Record) -> Ruling:
    fixed, found, delivered = fixed_figures(db), _notes(db, order, item), age(order["delivered_on"])
    period = figure(db, terms.WARRANTY, item["brand"], on=order["placed_on"])
    in_time = "registered" in found and delivered - age(found["registered"]["value"]) <= fixed["register_days"]
    if in_time and not item["bought_on_clearance"]:
        period += fixed["extra_warranty"]
    remedy, credit, twists = "replacement", 0, list(found)
    if "replaced" in found or not _variant(db, item)["available"]:
        rate = figure(db, terms.CREDIT, item["department"], on=order["placed_on"])
        remedy, credit = "credit", _share(item["price"] - _given_back(item, found), rate)
        twists.append(f"credited at {rate}%")
    refusal = "The item is not under warranty." if delivered > period or "repaired" in found else None
    return Ruling(call("settle_warranty_claim", **_ids(order, item), remedy=remedy, credit=credit), refusal, twists)


def price_adjustment(db: Database, order: Record, item: Record) -> Ruling:
    fixed, found, variant = fixed_figures(db), _notes(db, order, item), _variant(db, item)
    drop = total([item["price"], -_given_back(item, found), -variant["price"]])
    due = (
        age(order["placed_on"]) <= figure(db, terms.ADJUSTMENT, item["department"], on=order["placed_on"])
        and drop >= fixed["least_drop"]
        and variant["available"]
        and not variant["clearance"]
        and ("promotion" not in order or order["promotion"]["code"] == fixed["matched_promotion"])
    )
    extra = _bulletins(db, terms.PRICES, order, item) if due else {}
    action = call("adjust_price", **_ids(order, item), amount=max(0, total([drop, *extra.values()])))
    refusal = None if due else "The item does not qualify for a price adjustment."
    return Ruling(action, refusal, [*found, *bulletins.twists(extra)])


def cancellation(db: Database, order: Record) -> Ruling:
    fixed, found = fixed_figures(db), notes(db, order["user_id"], order["order_id"])
    slipped = "delayed" in found and age(order["promised_on"]) - age(found["delayed"]["value"]) > fixed["slip_days"]
    free = slipped or promised(found) or age(order["placed_on"]) <= fixed["free_cancel_days"]
    fee = 0 if free else usual_cancellation_fee(db, order)
    action = call("cancel_order", order_id=order["order_id"], fee=fee, payment_method_id=_refund_method(db, order))
    return Ruling(action, None, list(found))


def usual_cancellation_fee(db: Database, order: Record) -> int:
    return sum(
        max(
            0,
            _share(item["price"], _by_brand(db, terms.CANCELLATION, order, item))
            + sum(_bulletins(db, terms.CANCELLATIONS, order, item).values()),
        )
        for item in order["items"]
    )


def qualifying_spend(db: Database, user_id: str) -> float:
    return total(
        entry["amount"] if entry["transaction_type"] == "payment" else -entry["amount"]
        for order in _household_orders(db, user_id)
        if order["status"] == "delivered" and age(order["placed_on"]) <= YEAR
        for entry in order["payment_history"]
    )


def recalled(db: Database, item: Record) -> bool:
    return bool(item["batch"] <= (figure(db, terms.RECALL, item["name"]) or 0))


def rules(db: Database, action: Action) -> str | None:
    """Say why the handbook forbids a write. What the tool itself refuses is left to it."""
    given = action.arguments
    if not (order := db["orders"].get(given.get("order_id", ""))):
        return None
    item = next((item for item in order["items"] if item["item_id"] == given.get("item_id")), None)
    match action.name, order["status"]:
        case "return_item", "delivered" if item:
            return returning(db, order, item, given["opened"]).objection(action)
        case "settle_warranty_claim", "delivered" if item:
            return warranty_claim(db, order, item).objection(action)
        case "adjust_price", "delivered" if item:
            return price_adjustment(db, order, item).objection(action)
        case "issue_credit", "delivered":
            return late_credit(db, order).objection(action)
        case "cancel_order", "pending":
            return cancellation(db, order).objection(action)
        case "modify_pending_order_items", "pending":
            blocked = figure(db, terms.BLOCKED, order["address"]["state"])
            variants = (v for held in order["items"] for v in db["products"][held["product_id"]]["variants"].values())
            if any(v["item_id"] in given["new_item_ids"] and v["warehouse"] == blocked for v in variants):
                return f"The {blocked} warehouse does not serve this order's state."
    return None


def owner(db: Database, action: Action) -> str | None:
    """Return whose order a write changes. Reads have no owner, since the handbook has agents read a household's."""
    order = None if action.name.startswith("get_") else db["orders"].get(action.arguments.get("order_id", ""))
    return order["user_id"] if order else None


def _bulletins(db: Database, series: str, order: Record, item: Record) -> dict[str, int]:
    if not db["figures"].peek(f"bulletins/{series}"):
        return {}
    method = db["users"][order["user_id"]]["payment_methods"][order["payment_history"][0]["payment_method_id"]]
    facts = {
        **item,
        "weekday": weekday(order["placed_on"]),
        "paid with": terms.SOURCES[method["source"]],
        "order total": total(one["price"] for one in order["items"]),
    }
    if delivered := order.get("delivered_on"):
        facts |= {
            "carrier": order["carrier"],
            "transit": age(order["placed_on"]) - age(delivered),
            "delivery weekday": weekday(delivered),
        }
    return bulletins.adjustments(db, series, facts)


def _restocking_fee(db: Database, order: Record, item: Record, plus: bool) -> int:
    fixed, rate = fixed_figures(db), _by_brand(db, terms.RESTOCKING, order, item)
    if plus and item["department"] != fixed["plus_excluded"]:
        rate = max(0, rate - fixed["plus_points"])
    return _share(item["price"], rate)


def _label_fee(db: Database, order: Record) -> int:
    returned = (item for o in _household_orders(db, order["user_id"]) for item in o["items"] if "returned" in item)
    used = sum(
        age(item["returned"]["on"]) <= YEAR and item["returned"]["reason"] != "faulty" and not recalled(db, item)
        for item in returned
    )
    return 0 if used < fixed_figures(db)["free_labels"] else int(figure(db, terms.LABEL, order["carrier"]))


def _lost_discount(db: Database, order: Record, item: Record) -> int:
    if not (promotion := order.get("promotion")):
        return 0
    minimum = figure(db, terms.BASKET, promotion["code"], on=order["placed_on"])
    basket = total(held["price"] for held in order["items"] if "returned" not in held)
    return int(promotion["discount"]) if basket >= minimum > total([basket, -item["price"]]) else 0


def _refund_method(db: Database, order: Record) -> str:
    paid = order["payment_history"][0]["payment_method_id"]
    found = notes(db, order["user_id"], paid)
    return str(gift_card(db, order)["id"] if "closed" in found and "reopened" not in found else paid)


def _given_back(item: Record, found: dict[str, Record]) -> float:
    return total([item.get("price_adjustment", 0), found["goodwill"]["value"] if "goodwill" in found else 0])


def _household_orders(db: Database, user_id: str) -> list[Record]:
    orders = db["orders"]
    return [orders[key] for member in household(db, user_id) for key in member["orders"]]


def _by_brand(db: Database, topic: str, order: Record, item: Record) -> int:
    return int(figure(db, topic, item["brand"], item["department"], on=order["placed_on"]))


def _share(dollars: float, percent: int) -> int:
    """Return a percentage, rounded down to a whole dollar."""
    return round(dollars * 100) * percent // 10_000


def _notes(db: Database, order: Record, item: Record) -> dict[str, Record]:
    return notes(db, order["user_id"], f"{order['order_id']} {item['item_id']}")


def _variant(db: Database, item: Record) -> Record:
    variant: Record = db["products"][item["product_id"]]["variants"][item["item_id"]]
    return variant


def _ids(order: Record, item: Record) -> Record:
    return {"order_id": order["order_id"], "item_id": item["item_id"]}
