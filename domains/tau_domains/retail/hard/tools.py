"""The shop's tools. They record the amounts that the agent gives, so the handbook is the agent's job."""

from typing import Literal

from tau_domains import Database, Refusal, calculate, tool, transfer_to_human_agents
from tau_domains.database import Record
from tau_domains.generation.days import TODAY
from tau_domains.generation.handbook_tools import read_articles, search_handbook
from tau_domains.generation.households import get_case_notes
from tau_domains.generation.scenarios import total
from tau_domains.retail import tools as shared


@tool(writes=True)
def return_item(
    db: Database, order_id: str, item_id: str, opened: bool, refund: float, payment_method_id: str
) -> Record:
    """Take back one item of a delivered order, and refund it at once.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        item_id: The item to send back.
        opened: Whether the customer has opened it.
        refund: The dollars to refund, after all fees and deductions.
        payment_method_id: The method, from the customer's profile, that receives the refund.
    """
    order, item = _kept(db, order_id, item_id)
    item["returned"] = {"on": TODAY, "reason": "customer request", "opened": opened, "refund": _dollars(refund)}
    _refund(db, order, refund, payment_method_id)
    return order


@tool(writes=True)
def settle_warranty_claim(
    db: Database, order_id: str, item_id: str, remedy: Literal["replacement", "credit"], credit: float
) -> Record:
    """Replace a faulty item under warranty, or pay a credit for it to the customer's gift card.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        item_id: The faulty item.
        remedy: What the customer gets.
        credit: The dollars to credit, or 0 for a replacement.
    """
    order, item = _kept(db, order_id, item_id, without="warranty_claim")
    item["warranty_claim"] = {"on": TODAY, "remedy": remedy, "credit": _dollars(credit)}
    _top_up(gift_card(db, order), credit)
    return order


@tool(writes=True)
def adjust_price(db: Database, order_id: str, item_id: str, amount: float) -> Record:
    """Refund a drop in the price of one delivered item, to the customer's gift card.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        item_id: The item whose price has dropped.
        amount: The dollars to refund.
    """
    order, item = _kept(db, order_id, item_id, without="price_adjustment")
    item["price_adjustment"] = _dollars(amount)
    _refund(db, order, amount, gift_card(db, order)["id"])
    return order


@tool(writes=True)
def issue_credit(db: Database, order_id: str, amount: float) -> Record:
    """Pay any other credit that the handbook sets for an order, to the customer's gift card.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        amount: The dollars to credit.
    """
    order = _order(db, order_id, "delivered")
    order["credit_issued"] = total([order.get("credit_issued", 0), _dollars(amount)])
    _top_up(gift_card(db, order), amount)
    return order


@tool(writes=True)
def cancel_order(db: Database, order_id: str, fee: float, payment_method_id: str) -> Record:
    """Cancel a whole pending order, and refund what was paid less the fee.

    Args:
        order_id: Starts with '#', for example '#W1234567'.
        fee: The dollars to keep back, or 0.
        payment_method_id: The method, from the customer's profile, that receives the refund.
    """
    order = _order(db, order_id, "pending")
    order.update(status="cancelled", cancellation_fee=_dollars(fee))
    _refund(db, order, total([*shared.net_paid(order).values(), -fee]), payment_method_id)
    return order


def gift_card(db: Database, order: Record) -> Record:
    methods: list[Record] = list(db["users"][order["user_id"]]["payment_methods"].values())
    return next(method for method in methods if method["source"] == "gift_card")


def _order(db: Database, order_id: str, status: str) -> Record:
    if order_id not in db["orders"]:
        raise Refusal("Order not found")
    if (order := db["orders"][order_id])["status"] != status:
        raise Refusal(f"The order is not {status}")
    return order


def _kept(db: Database, order_id: str, item_id: str, without: str = "returned") -> tuple[Record, Record]:
    """Return a delivered order and an item of it that has not been returned, and lacks the field `without`."""
    order = _order(db, order_id, "delivered")
    item = next((item for item in order["items"] if item["item_id"] == item_id), None)
    if item is None:
        raise Refusal("Item not found in this order")
    if "returned" in item or without in item:
        raise Refusal("The item has been returned, or this has been done for it already")
    return order, item


def _dollars(amount: float) -> float:
    if not 0 <= amount < 1_000_000:
        raise Refusal("An amount must be from 0 to under 1,000,000 dollars")
    return round(float(amount), 2)


def _refund(db: Database, order: Record, amount: float, method_id: str) -> None:
    methods = db["users"][order["user_id"]]["payment_methods"]
    if method_id not in methods:
        raise Refusal("Payment method not found")
    entry = {"transaction_type": "refund", "amount": _dollars(amount), "payment_method_id": method_id}
    order["payment_history"].append(entry)
    _top_up(methods[method_id], amount)


def _top_up(method: Record, amount: float) -> None:
    if method["source"] == "gift_card":
        method["balance"] = total([method["balance"], amount])


TOOLS = (
    adjust_price,
    calculate,
    cancel_order,
    shared.find_user_id_by_email,
    shared.find_user_id_by_name_zip,
    get_case_notes,
    shared.get_item_details,
    shared.get_order_details,
    shared.get_product_details,
    shared.get_user_details,
    issue_credit,
    shared.modify_pending_order_address,
    shared.modify_pending_order_items,
    read_articles,
    return_item,
    search_handbook,
    settle_warranty_claim,
    transfer_to_human_agents,
)
