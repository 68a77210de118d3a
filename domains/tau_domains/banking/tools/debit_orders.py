"""Getting a debit card: ordering it and activating it."""

from tau_domains.banking.checks import (
    Declined,
    check_account_still_open,
    check_digits,
    check_last_digits,
    check_pin,
    choice,
    find_account,
    find_card,
    need,
    number,
)
from tau_domains.banking.records import TODAY, add, hashed, hashed_digits, money, rows, titled, where
from tau_domains.banking.texts import text
from tau_domains.database import Database, Record
from tau_domains.tools import tool

_DELIVERY_DAYS = {"STANDARD": "7-10", "EXPEDITED": "3-5", "RUSH": "1-2"}
_REPLACED_FOR = {"lost": "lost", "stolen": "stolen", "fraud": "fraud", "fraud_suspected": "fraud"}
_ACTIVATED_BY = {
    **dict.fromkeys(("new_account", "first_card"), "activate_debit_card_8291"),
    **dict.fromkeys(("lost", "stolen", "fraud"), "activate_debit_card_8292"),
    **dict.fromkeys(("expired", "damaged", "upgrade", "bank_reissue"), "activate_debit_card_8293"),
}
_ACTIVATED = f"Status: ACTIVE\nActivation Date: {TODAY}"


@tool(writes=True)
def order_debit_card_5739(
    db: Database,
    account_id: str,
    user_id: str,
    delivery_option: str,
    delivery_fee: float,
    card_design: str,
    design_fee: float,
    shipping_address: str,
    excess_replacement_fee: float | None = None,
) -> str:
    """Order a debit card, and charge the fees that the agent names."""
    if delivery_fee is not None:
        delivery_fee = number(delivery_fee, "delivery_fee must be a number.")
    if design_fee is not None:
        design_fee = number(design_fee, "design_fee must be a number.")
    try:
        excess = float(excess_replacement_fee or 0)
    except (TypeError, ValueError):
        excess = 0  # an integer, which shows in the record
    message = (
        "Missing required parameters. Required: account_id, user_id, delivery_option, delivery_fee, card_design, "
        "design_fee, shipping_address."
    )
    need(account_id, user_id, delivery_option, card_design, shipping_address, message=message)
    need(delivery_fee is not None, design_fee is not None, message=message)
    delivery_option, card_design = delivery_option.upper(), card_design.upper()
    choice("delivery_option", delivery_option, list(_DELIVERY_DAYS))
    choice("card_design", card_design, ("CLASSIC", "PREMIUM", "CUSTOM"))
    total = delivery_fee + design_fee + excess
    balance = _check_order(db, account_id, user_id, total)

    key = "dcord_" + hashed(12, f"debit_card_order:{account_id}:{user_id}:{delivery_option}")
    delivery = f"{_DELIVERY_DAYS[delivery_option]} business days"
    order = {
        "order_id": key,
        "account_id": account_id,
        "user_id": user_id,
        "delivery_option": delivery_option,
        "card_design": card_design,
        "shipping_address": shipping_address,
        "delivery_fee": delivery_fee,
        "design_fee": design_fee,
        "excess_replacement_fee": excess,
        "total_fee": total,
        "order_date": TODAY,
        "expected_delivery": delivery,
        "status": "PENDING",
    }
    add(db, "debit_card_orders", key, order)
    charged = _charge(db, order, balance) if total > 0 else "Total Fees: $0 (No additional charges)"
    card_id = _issue(db, account_id, user_id, card_design)
    return (
        f"Debit Card Order Confirmed\nOrder ID: {key}\nCard ID: {card_id}\nLinked Account: {account_id}\n"
        f"Delivery Option: {delivery_option}\nCard Design: {card_design}\nShipping Address: {shipping_address}\n"
        f"Expected Delivery: {delivery}\n\n{text(db, 'debit_ordered')}\n{charged}"
    )


def _check_order(db: Database, account_id: str, user_id: str, total: float) -> float:
    """Decline unless the account can have a new card, and return its balance."""
    account = find_account(db, account_id)
    if account.get("class") != "checking":
        raise Declined(
            "Debit cards can only be ordered for checking accounts. "
            f"Account '{account_id}' is a {account.get('class')} account."
        )
    if account.get("status") != "OPEN":
        raise Declined(f"Account must be OPEN. Account '{account_id}' has status: {account.get('status')}")
    if account.get("user_id") != user_id:
        raise Declined(f"Account '{account_id}' does not belong to user '{user_id}'.")
    balance = 0.0 if "$" in str(account.get("current_holdings")) else money(account)  # upstream cannot read the sign
    if balance < 25:
        raise Declined(f"Account must have a minimum balance of $25. Current balance: ${balance:.2f}")
    if where(db, "debit_card_orders", account_id=account_id, status="PENDING"):
        raise Declined(f"There is already a pending debit card order for account '{account_id}'.")
    if where(db, "debit_cards", account_id=account_id, status="ACTIVE"):
        raise Declined(
            f"Account '{account_id}' already has an active debit card. Maximum 1 active card per checking account."
        )
    if total > balance:
        raise Declined(f"Insufficient funds for fees. Total fees: ${total:.2f}. Current balance: ${balance:.2f}")
    return balance


def _charge(db: Database, order: Record, balance: float) -> str:
    """Take an order's fees from its account, and return the lines that say so."""
    account_id, total = order["account_id"], order["total_fee"]
    forms = (
        ("Delivery", order["delivery_fee"], ""),
        ("Design", order["design_fee"], ""),
        ("Excess Replacement", order["excess_replacement_fee"], ".0f"),
    )
    fees = [(name, f"${fee:{form}}") for name, fee, form in forms if fee > 0]
    db["accounts"][account_id]["current_holdings"] = f"{balance - total:.2f}"
    key = "btxn_dcfee_" + order["order_id"][-8:]
    transaction = {
        "transaction_id": key,
        "account_id": account_id,
        "date": TODAY,
        "description": "DEBIT CARD ORDER FEE - " + ", ".join(f"{name} {fee}" for name, fee in fees),
        "amount": -total,
        "type": "debit_card_fee",
        "status": "posted",
    }
    add(db, "bank_account_transaction_history", key, transaction)
    listed = ", ".join(f"{name}: {fee}" for name, fee in fees)
    return (
        f"Total Fees: ${total:.2f} ({listed}) - CHARGED to account {account_id}\n"
        f"New Account Balance: ${balance - total:.2f}"
    )


def _issue(db: Database, account_id: str, user_id: str, design: str) -> str:
    key = "dbc_" + hashed(12, f"debit_card:{account_id}:{user_id}:{TODAY}")
    cards = where(db, "debit_cards", account_id=account_id)
    closed_for = next((card.get("closure_reason", "") for card in cards if card.get("status") == "CLOSED"), "")
    card = {
        "card_id": key,
        "account_id": account_id,
        "user_id": user_id,
        "cardholder_name": db["users"].get(user_id, {}).get("name", "CARDHOLDER").upper(),
        "last_4_digits": hashed_digits(4, 8, f"card_details:{key}:last4"),
        "cvv": hashed_digits(3, 6, f"card_details:{key}:cvv"),
        "status": "PENDING",
        "issue_date": TODAY,
        "expiration_date": "11/30/2029",
        "card_design": design,
        "issue_reason": _REPLACED_FOR.get(closed_for, "first_card" if cards else "new_account"),
    }
    add(db, "debit_cards", key, card)
    return key


@tool(writes=True)
def activate_debit_card_8291(
    db: Database, card_id: str, last_4_digits: str, expiration_date: str, cvv: str, pin: str
) -> str:
    """Activate an account's first card."""
    _activate(db, activate_debit_card_8291.name, card_id, last_4_digits, expiration_date, cvv, pin)
    others = _retire_others(
        db, card_id, status="DEACTIVATED", deactivated_date=TODAY, deactivation_reason="New card activated"
    )
    result = f"New Debit Card Activation Successful\nCard ID: {card_id}\n{_ACTIVATED}\n\n{text(db, 'new_card')}"
    if others:
        result += f"\n\nNote: Previous card(s) have been deactivated: {others}"
    return result


@tool(writes=True)
def activate_debit_card_8292(
    db: Database, card_id: str, last_4_digits: str, expiration_date: str, cvv: str, pin: str
) -> str:
    """Activate a card that replaces a lost, stolen or misused one."""
    why = _activate(db, activate_debit_card_8292.name, card_id, last_4_digits, expiration_date, cvv, pin)
    reason = f"Replacement card activated ({why})"
    others = _retire_others(db, card_id, status="DEACTIVATED", deactivated_date=TODAY, deactivation_reason=reason)
    result = (
        f"Replacement Debit Card Activation Successful\nCard ID: {card_id}\nReplacement Reason: {titled(why)}\n"
        f"{_ACTIVATED}\n\n{text(db, 'replaced_card')}"
    )
    if why == "fraud":
        result += f"\n{text(db, 'replaced_fraud')}"
    if others:
        result += f"\n\nPrevious card(s) have been deactivated for security: {others}"
    return result


@tool(writes=True)
def activate_debit_card_8293(
    db: Database, card_id: str, last_4_digits: str, expiration_date: str, cvv: str, pin: str
) -> str:
    """Activate a reissued card."""
    why = _activate(db, activate_debit_card_8293.name, card_id, last_4_digits, expiration_date, cvv, pin)
    reason = f"Reissued card activated ({why})"
    others = _retire_others(db, card_id, status="GRACE_PERIOD", grace_period_ends=TODAY, deactivation_reason=reason)
    result = (
        f"Reissued Debit Card Activation Successful\nCard ID: {card_id}\nReissue Reason: {titled(why)}\n"
        f"{_ACTIVATED}\n\n{text(db, 'reissued_card')}"
    )
    if others:
        result += f"\n\nNote: Your previous card(s) ({others}) will remain active for 24 hours as a grace period."
        result += f"\n{text(db, 'grace')}"
    if why in ("expired", "bank_reissue"):
        result += f"\n\n{text(db, 'reissued_reminder')}"
    return result


def _activate(db: Database, name: str, card_id: str, last_4_digits: str, expiry: str, cvv: str, pin: str) -> str:
    """Activate a card, and return why it was issued."""
    message = "Missing required parameters. Required: card_id, last_4_digits, expiration_date, cvv, pin."
    need(card_id, last_4_digits, expiry, cvv, pin, message=message)
    check_pin(pin)
    check_digits(cvv, 3, "CVV")
    check_digits(last_4_digits, 4, "Last 4 digits")
    card = find_card(db, card_id)
    why: str = card["issue_reason"]
    if (right := _ACTIVATED_BY.get(why, name)) != name:
        raise Declined(
            f"Wrong activation tool. This card has issue_reason='{why}'. Please use {right} instead of {name}."
        )
    if card["status"] == "ACTIVE":
        raise Declined(f"Debit card '{card_id}' is already active.")
    if card["status"] != "PENDING":
        raise Declined(
            f"Debit card '{card_id}' cannot be activated. Current status: {card['status']}. "
            "Only PENDING cards can be activated."
        )
    check_last_digits(card, last_4_digits)
    check_account_still_open(db, card, "activated")
    card.update(status="ACTIVE", activated_date=TODAY)
    return why


def _retire_others(db: Database, card_id: str, **fields: str) -> str:
    """Set these fields on the account's other active cards, and return their ids."""
    cards = db["debit_cards"]
    active = rows(db, "debit_cards", account_id=cards[card_id]["account_id"], status="ACTIVE")
    others = [key for key, _ in active if key != card_id]
    for key in others:
        cards[key].update(fields)
    return ", ".join(others)


DISCOVERABLE = (order_debit_card_5739, activate_debit_card_8291, activate_debit_card_8292, activate_debit_card_8293)
