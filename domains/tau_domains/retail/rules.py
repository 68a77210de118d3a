"""The retail policy as code. It also judges conversations on Sierra's suites, so it forbids only what theirs does too.

A call that names something that does not exist breaks no rule: the backend turns it down.
"""

from collections.abc import Callable, Mapping
from typing import Any

from tau_domains import Action, Database
from tau_domains.database import Record
from tau_domains.retail.tools import CANCEL_REASONS

Arguments = Mapping[str, Any]


def owner(db: Database, action: Action) -> str | None:
    """The customer whose profile or order the call names."""
    if order := _named(db["orders"], action.arguments.get("order_id")):
        return str(order["user_id"])
    user_id = action.arguments.get("user_id")
    return user_id if _named(db["users"], user_id) else None


def rules(db: Database, action: Action) -> str | None:
    """Why the policy forbids this write in this state, or None."""
    order = _named(db["orders"], action.arguments.get("order_id"))
    if order is None or action.name not in _WRITES:
        return None
    what, status, rule = _WRITES[action.name]
    if order["status"] != status:
        return f"{what} needs an order that is {status}, and {order['order_id']} is {order['status']}"
    return rule(db, order, action.arguments) if rule else None


def _cancellation(db: Database, order: Record, arguments: Arguments) -> str | None:
    if arguments.get("reason") not in CANCEL_REASONS:
        return "the reason for a cancellation must be 'no longer needed' or 'ordered by mistake'"
    return None


def _payment_change(db: Database, order: Record, arguments: Arguments) -> str | None:
    payments = _payments(order)
    if len(payments) > 1:
        return "an order's payment method can be changed only once"
    if any(payment["payment_method_id"] == arguments.get("payment_method_id") for payment in payments):
        return "the new payment method must differ from the one that paid"
    return _shortfall(_method(db, order, arguments), payments[0]["amount"]) if payments else None


def _return(db: Database, order: Record, arguments: Arguments) -> str | None:
    method = _method(db, order, arguments)
    original = [payment["payment_method_id"] for payment in _payments(order)]
    if method and method["source"] != "gift_card" and method["id"] not in original:
        return "a refund must go to the method that paid or to a gift card"
    return None


def _replacement(db: Database, order: Record, arguments: Arguments) -> str | None:
    old_ids, new_ids = arguments.get("item_ids"), arguments.get("new_item_ids")
    if not (isinstance(old_ids, list) and isinstance(new_ids, list) and len(old_ids) == len(new_ids)):
        return None
    held = {item["item_id"]: item for item in order["items"]}
    difference = 0.0
    for old_id, new_id in zip(old_ids, new_ids, strict=True):
        item = _named(held, old_id)
        product = _named(db["products"], item["product_id"]) if item else None
        if item is None or product is None:
            return None
        variant = _named(product["variants"], new_id)
        if variant is None:
            elsewhere = any(_named(other["variants"], new_id) for other in db["products"].values())
            return f"item {old_id} can only be replaced by a variant of the same product" if elsewhere else None
        if new_id == old_id:
            return f"item {old_id} can only be replaced by a variant with different options"
        if not variant["available"]:
            return f"item {new_id} is not available"
        difference += variant["price"] - item["price"]
    return _shortfall(_method(db, order, arguments), round(difference, 2))


def _shortfall(method: Record | None, amount: float) -> str | None:
    if method and method["source"] == "gift_card" and method["balance"] < amount:
        return f"the gift card holds {method['balance']:.2f}, which does not cover {amount:.2f}"
    return None


def _payments(order: Record) -> list[Record]:
    return [entry for entry in order["payment_history"] if entry["transaction_type"] == "payment"]


def _method(db: Database, order: Record, arguments: Arguments) -> Record | None:
    user = _named(db["users"], order["user_id"])
    return _named(user["payment_methods"], arguments.get("payment_method_id")) if user else None


def _named(records: Mapping[str, Record], key: object) -> Record | None:
    return records.get(key) if isinstance(key, str) else None


# Each write to an order: what it is called, the status that it needs, and its further rule.
_WRITES: dict[str, tuple[str, str, Callable[[Database, Record, Arguments], str | None] | None]] = {
    "cancel_pending_order": ("a cancellation", "pending", _cancellation),
    "modify_pending_order_address": ("an address change", "pending", None),
    "modify_pending_order_payment": ("a payment change", "pending", _payment_change),
    "modify_pending_order_items": ("an item change", "pending", _replacement),
    "exchange_delivered_order_items": ("an exchange", "delivered", _replacement),
    "return_delivered_order_items": ("a return", "delivered", _return),
}
