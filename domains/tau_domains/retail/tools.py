"""The retail tools. They check only what a backend would: the rest of the policy is the agent's job."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from tau_domains import Database, Refusal, calculate, tool, transfer_to_human_agents
from tau_domains.database import Record
from tau_domains.shared_tools import think
from tau_domains.suites.edition import Quirk

CANCEL_REASONS = ("no longer needed", "ordered by mistake")
ITEMS_MODIFIED = "pending (item modified)"


@tool
def find_user_id_by_email(db: Database, email: str) -> str:
    """Look up a customer's user id from their email address.

    Args:
        email: The address on the account, for example 'ada@example.com'.
    """
    email = email.lower()
    for user_id, user in db["users"].items():
        if user["email"].lower() == email:
            return user_id
    raise Refusal("User not found")


@tool
def find_user_id_by_name_zip(db: Database, first_name: str, last_name: str, zip: str) -> str:
    """Look up a customer's user id from their name and zip code. Use it when their email is unknown or finds nobody.

    Args:
        first_name: Their given name, for example 'Ada'.
        last_name: Their family name, for example 'Byron'.
        zip: The zip code of their default address, for example '10001'.
    """
    wanted = (first_name.lower(), last_name.lower())
    for user_id, user in db["users"].items():
        name = user["name"]
        if user["address"]["zip"] == zip and (name["first_name"].lower(), name["last_name"].lower()) == wanted:
            return user_id
    raise Refusal("User not found")


@tool
def get_user_details(db: Database, user_id: str) -> Record:
    """Read a customer's profile, with their payment methods and the ids of their orders.

    Args:
        user_id: For example 'ada_byron_1815'.
    """
    return _find(db["users"], user_id, "User")


@tool
def get_order_details(db: Database, order_id: str) -> Record:
    """Read an order: its status, items, address and payments.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
    """
    return _find(db["orders"], order_id, "Order")


@tool
def get_product_details(db: Database, product_id: str) -> Record:
    """Read a product with all its variants: their options, prices and availability.

    Args:
        product_id: A product id, which is not the same as an item id.
    """
    return _find(db["products"], product_id, "Product")


@tool
def get_item_details(db: Database, item_id: str) -> Any:
    """Read one variant of a product: its options, price and availability.

    Args:
        item_id: An item id, which is not the same as a product id.
    """
    for product in db["products"].values():
        if item_id in product["variants"]:
            return product["variants"][item_id]
    raise Refusal("Item not found")


@tool
def list_all_product_types(db: Database) -> dict[str, str]:
    """List the name and product id of everything that the shop sells."""
    return dict(sorted((product["name"], product["product_id"]) for product in db["products"].values()))


@tool(writes=True)
def cancel_pending_order(db: Database, order_id: str, reason: str) -> Record:
    """Cancel a whole order that is still pending, and refund it: at once to a gift card, otherwise within 5 to 7
    business days. First explain the cancellation to the customer and get their explicit yes.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        reason: Either 'no longer needed' or 'ordered by mistake'.
    """
    order = _find(db["orders"], order_id, "Order")
    if order["status"] != "pending":
        raise Refusal("Non-pending order cannot be cancelled")
    if reason not in CANCEL_REASONS:
        raise Refusal("Invalid reason")
    history = order["payment_history"]
    if db.edition.has(Quirk.REFUND_EVERY_ENTRY):
        refunds = [(entry["payment_method_id"], entry["amount"]) for entry in history]
    else:
        refunds = [(method_id, amount) for method_id, amount in net_paid(order).items() if amount > 0]
    for method_id, amount in refunds:
        _record(order, "refund", amount, method_id)
        _credit(_method(db, order, method_id), amount)
    order.update(status="cancelled", cancel_reason=reason)
    return order


@tool(writes=True)
def modify_pending_order_address(
    db: Database, order_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
) -> Record:
    """Change where a pending order is shipped. First explain the change to the customer and get their explicit yes.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        address1: The street line, for example '12 Mill Road'.
        address2: The second line, for example 'Suite 4', or '' if there is none.
        city: For example 'Denver'.
        state: The two-letter code, for example 'CO'.
        country: For example 'USA'.
        zip: For example '80203'.
    """
    order = _open_order(db, order_id)
    order["address"] = _address(db, address1, address2, city, state, country, zip)
    return order


@tool(writes=True)
def modify_user_address(
    db: Database, user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
) -> Record:
    """Change the default address in a customer's profile. Orders keep the address that they have. First explain the
    change to the customer and get their explicit yes.

    Args:
        user_id: For example 'ada_byron_1815'.
        address1: The street line, for example '12 Mill Road'.
        address2: The second line, for example 'Suite 4', or '' if there is none.
        city: For example 'Denver'.
        state: The two-letter code, for example 'CO'.
        country: For example 'USA'.
        zip: For example '80203'.
    """
    user = _find(db["users"], user_id, "User")
    user["address"] = _address(db, address1, address2, city, state, country, zip)
    return user


@tool(writes=True)
def modify_pending_order_payment(db: Database, order_id: str, payment_method_id: str) -> Record:
    """Move the whole payment for a pending order to another method, refunding the old one. First explain the change
    to the customer and get their explicit yes.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        payment_method_id: The new method, from the customer's profile, for example 'credit_card_1234567'.
    """
    order = _open_order(db, order_id)
    method = _method(db, order, payment_method_id)
    history = order["payment_history"]
    if len(history) != 1 or history[0]["transaction_type"] != "payment":
        raise Refusal("There should be exactly one payment for a pending order")
    amount, old_id = history[0]["amount"], history[0]["payment_method_id"]
    if old_id == payment_method_id:
        raise Refusal("The new payment method should be different from the current one")
    _check_balance(method, amount, "the order")
    _record(order, "payment", amount, payment_method_id)
    _record(order, "refund", amount, old_id)
    _credit(method, -amount)
    _credit(_method(db, order, old_id), amount)
    return order


@tool(writes=True)
def modify_pending_order_items(
    db: Database, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> Record:
    """Swap items of a pending order for other variants of the same products. This works once per order, so include
    every item. First explain the change to the customer and get their explicit yes.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        item_ids: The items to replace. Repeat an id to replace several of that item.
        new_item_ids: Their replacements, in the same order.
        payment_method_id: The method, from the customer's profile, that pays or receives the price difference.
    """
    edition = db.edition
    order = _find(db["orders"], order_id, "Order")
    if order["status"] != "pending":
        raise Refusal("Non-pending order cannot be modified")
    if (missing := _overcount(order, item_ids)) is not None:
        raise Refusal("{id} not found", id=missing)
    if len(item_ids) != len(new_item_ids):
        raise Refusal("The number of items to be exchanged should match")
    variants, difference = _replacements(db, order, item_ids, new_item_ids, same_allowed=edition.same_item_allowed)
    if not edition.has(Quirk.UNROUNDED_DIFFERENCE):
        difference = round(difference, 2)
    method = _method(db, order, payment_method_id)
    _check_balance(method, difference, "the new item")

    amount = abs(difference) if edition.first_shapes else float(abs(difference))
    _record(order, "payment" if difference > 0 else "refund", amount, payment_method_id)
    _credit(method, -difference)
    candidates = list(order["items"])
    for old_id, variant in zip(item_ids, variants, strict=True):
        position = next(i for i, item in enumerate(candidates) if item["item_id"] == old_id)
        item = candidates[position] if edition.has(Quirk.RENAME_IN_TURN) else candidates.pop(position)
        source = variants[-1] if edition.has(Quirk.LAST_VARIANT) else variant
        item.update(item_id=variant["item_id"], price=source["price"], options=source["options"])
    order["status"] = ITEMS_MODIFIED
    return order


@tool(writes=True)
def exchange_delivered_order_items(
    db: Database, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> Record:
    """Exchange items of a delivered order for other variants of the same products. An order can have one exchange
    or one return, so include every item. First explain the exchange to the customer and get their explicit yes.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        item_ids: The items to send back. Repeat an id to exchange several of that item.
        new_item_ids: Their replacements, in the same order.
        payment_method_id: The method, from the customer's profile, that pays or receives the price difference.
    """
    order = _find(db["orders"], order_id, "Order")
    if order["status"] != "delivered":
        raise Refusal("Non-delivered order cannot be exchanged")
    if (missing := _overcount(order, item_ids)) is not None:
        raise Refusal("Number of {id} not found.", id=missing)
    if len(item_ids) != len(new_item_ids):
        raise Refusal("The number of items to be exchanged should match.")
    difference = round(_replacements(db, order, item_ids, new_item_ids, same_allowed=True)[1], 2)
    _check_balance(_method(db, order, payment_method_id), difference, "the price difference")
    order.update(
        status="exchange requested",
        exchange_items=sorted(item_ids),
        exchange_new_items=sorted(new_item_ids),
        exchange_payment_method_id=payment_method_id,
        exchange_price_difference=difference,
    )
    return order


@tool(writes=True)
def return_delivered_order_items(db: Database, order_id: str, item_ids: list[str], payment_method_id: str) -> Record:
    """Start the return of items from a delivered order. The customer is emailed instructions. An order can have one
    return or one exchange, so include every item. First explain the return and get the customer's explicit yes.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        item_ids: The items to send back. Repeat an id to return several of that item.
        payment_method_id: The method, from the customer's profile, that receives the refund.
    """
    order = _find(db["orders"], order_id, "Order")
    if order["status"] != "delivered":
        raise Refusal("Non-delivered order cannot be returned")
    method = _method(db, order, payment_method_id)
    if method["source"] != "gift_card" and payment_method_id != order["payment_history"][0]["payment_method_id"]:
        raise Refusal("Payment method should be the original payment method")
    if _overcount(order, item_ids) is not None:
        raise Refusal("Some item not found")
    order.update(status="return requested", return_items=sorted(item_ids), return_payment_method_id=payment_method_id)
    return order


def net_paid(order: Record) -> dict[str, float]:
    """What each payment method has paid for the order, less its refunds."""
    paid: dict[str, float] = {}
    for entry in order["payment_history"]:
        amount = entry["amount"] if entry["transaction_type"] == "payment" else -entry["amount"]
        paid[entry["payment_method_id"]] = round(paid.get(entry["payment_method_id"], 0) + amount, 2)
    return paid


def _find(records: Mapping[str, Record], key: str, what: str) -> Record:
    if key not in records:
        raise Refusal(f"{what} not found")
    return records[key]


def _open_order(db: Database, order_id: str) -> Record:
    order = _find(db["orders"], order_id, "Order")
    if order["status"] != "pending" and not (order["status"] == ITEMS_MODIFIED and db.edition.open_after_item_change):
        raise Refusal("Non-pending order cannot be modified")
    return order


def _method(db: Database, order: Record, method_id: str) -> Record:
    return _find(db["users"][order["user_id"]]["payment_methods"], method_id, "Payment method")


def _check_balance(method: Record, amount: float, purpose: str) -> None:
    if method["source"] == "gift_card" and method["balance"] < amount:
        raise Refusal(f"Insufficient gift card balance to pay for {purpose}")


def _credit(method: Record, amount: float) -> None:
    if method["source"] == "gift_card":
        method["balance"] = round(method["balance"] + amount, 2)


def _record(order: Record, kind: str, amount: float, method_id: str) -> None:
    order["payment_history"].append({"transaction_type": kind, "amount": amount, "payment_method_id": method_id})


def _address(db: Database, address1: str, address2: str, city: str, state: str, country: str, zip: str) -> Record:
    region = {"state": state, "country": country} if db.edition.first_shapes else {"country": country, "state": state}
    return {"address1": address1, "address2": address2, "city": city, **region, "zip": zip}


def _overcount(order: Record, item_ids: list[str]) -> str | None:
    """The first id that is asked for more often than the order holds it."""
    held, asked = Counter(item["item_id"] for item in order["items"]), Counter(item_ids)
    return next((item_id for item_id in item_ids if asked[item_id] > held[item_id]), None)


def _replacements(
    db: Database, order: Record, item_ids: list[str], new_item_ids: list[str], *, same_allowed: bool
) -> tuple[list[Record], float]:
    """The new variants, and how much more they cost than the items that they replace."""
    variants = []
    difference: float = 0
    for old_id, new_id in zip(item_ids, new_item_ids, strict=True):
        if old_id == new_id and not same_allowed:
            raise Refusal("The new item id should be different from the old item id")
        item = next(item for item in order["items"] if item["item_id"] == old_id)
        variant = (db["products"].peek(item["product_id"]) or {})["variants"].get(new_id)
        if variant is None:
            raise Refusal("Variant not found", new=new_id)
        if not variant["available"]:
            raise Refusal("New item {new} not found or available", new=new_id)
        variants.append(variant)
        difference += variant["price"] - item["price"]
    return variants, difference


TOOLS = (
    calculate,
    cancel_pending_order,
    exchange_delivered_order_items,
    find_user_id_by_email,
    find_user_id_by_name_zip,
    get_item_details,
    get_order_details,
    get_product_details,
    get_user_details,
    list_all_product_types,
    modify_pending_order_address,
    modify_pending_order_items,
    modify_pending_order_payment,
    modify_user_address,
    return_delivered_order_items,
    think,
    transfer_to_human_agents,
)
