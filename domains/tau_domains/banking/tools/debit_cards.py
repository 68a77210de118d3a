"""Debit cards in use: closing, freezing, blocks, alerts, PINs and limits."""

from tau_domains.banking.checks import (
    Declined,
    check_account_still_open,
    check_digits,
    check_last_digits,
    check_pin,
    choice,
    find_card,
    need,
    number,
)
from tau_domains.banking.records import TODAY, age, titled
from tau_domains.banking.texts import text
from tau_domains.database import Database, Record
from tau_domains.tools import tool

_URGENT_REASONS = ("lost", "stolen", "fraud_suspected")
_ATM_LIMITS = {
    "Dark Green Account": 300,
    "Light Blue Account": 400,
    "Blue Account": 500,
    "Green Fee-Free Account": 500,
    "Green Account": 600,
    "Gold Years Account": 600,
    "Evergreen Account": 750,
    "Purple Account": 1000,
    "Bluest Account": 1500,
}


@tool(writes=True)
def close_debit_card_4721(db: Database, card_id: str, reason: str) -> str:
    """Close a debit card for good."""
    need(card_id, reason, message="Missing required parameters. Required: card_id, reason.")
    reason = reason.lower()
    choice("reason", reason, (*_URGENT_REASONS, "damaged", "no_longer_needed", "account_closing"))
    card = find_card(db, card_id)
    if (status := card["status"]) not in ("ACTIVE", "PENDING"):
        raise Declined(
            f"Debit card '{card_id}' cannot be closed. Current status: {status}. "
            "Only ACTIVE or PENDING cards can be closed."
        )
    card.update(status="CLOSED", closed_date=TODAY, closure_reason=reason)
    result = (
        f"Debit Card Closed Successfully\nCard ID: {card_id}\nPrevious Status: {status}\nNew Status: CLOSED\n"
        f"Closure Reason: {titled(reason)}\nClosure Date: {TODAY}\n"
    )
    if reason in _URGENT_REASONS:
        result += f"\n{text(db, 'closed_security')}"
    if reason == "fraud_suspected":
        result += f"\n{text(db, 'closed_fraud')}"
    return f"{result}\n\n{text(db, 'closed_card')}"


@tool(writes=True)
def freeze_debit_card_3892(db: Database, card_id: str) -> str:
    """Freeze a debit card."""
    need(card_id, message="Missing required parameter: card_id.")
    card = find_card(db, card_id)
    if card["status"] == "FROZEN":
        raise Declined(f"Debit card '{card_id}' is already frozen.")
    if card["status"] != "ACTIVE":
        raise Declined(
            f"Debit card '{card_id}' cannot be frozen. Current status: {card['status']}. "
            "Only ACTIVE cards can be frozen."
        )
    card.update(status="FROZEN", frozen_date=TODAY)
    return (
        f"Debit Card Frozen Successfully\nCard ID: {card_id}\nStatus: FROZEN\nFrozen Date: {TODAY}\n\n"
        f"{text(db, 'frozen')}"
    )


@tool(writes=True)
def unfreeze_debit_card_3893(db: Database, card_id: str) -> str:
    """Unfreeze a debit card."""
    need(card_id, message="Missing required parameter: card_id.")
    card = find_card(db, card_id)
    if card["status"] == "ACTIVE":
        raise Declined(f"Debit card '{card_id}' is already active.")
    if card["status"] != "FROZEN":
        raise Declined(
            f"Debit card '{card_id}' cannot be unfrozen. Current status: {card['status']}. "
            "Only FROZEN cards can be unfrozen."
        )
    check_account_still_open(db, card, "unfrozen")
    card.update(status="ACTIVE", unfrozen_date=TODAY)
    return (
        f"Debit Card Unfrozen Successfully\nCard ID: {card_id}\nStatus: ACTIVE\nUnfrozen Date: {TODAY}\n\n"
        f"{text(db, 'unfrozen')}"
    )


@tool(writes=True)
def set_debit_card_recurring_block_7382(db: Database, card_id: str, block_recurring: bool) -> str:
    """Block or allow recurring charges."""
    need(card_id, message="Missing required parameter: card_id")
    card = find_card(db, card_id)
    if card["status"] != "ACTIVE":
        raise Declined(
            f"Cannot update recurring block settings for a card with status '{card['status']}'. Card must be ACTIVE."
        )
    card["recurring_blocked"] = block_recurring
    state = "blocked" if block_recurring else "unblocked"
    return f"Recurring payments {state.upper()} for debit card {card_id}.\n{text(db, state)}"


@tool(writes=True)
def clear_debit_card_fraud_alert_4892(db: Database, card_id: str, reason: str) -> str:
    """Clear a fraud alert or a velocity block."""
    need(card_id, message="Missing required parameter: card_id.")
    need(reason, message="Missing required parameter: reason.")
    if reason not in ("customer_verified", "velocity_clear"):
        raise Declined(f"Invalid reason '{reason}'. Must be one of: customer_verified, velocity_clear")
    card = find_card(db, card_id)
    cleared = f"Cleared Successfully\nCard ID: {card_id}\nCleared Date: {TODAY}"
    if reason == "velocity_clear":
        if not card.get("velocity_blocked"):
            raise Declined(f"Debit card '{card_id}' does not have an active velocity block.")
        card.update(velocity_blocked=False, velocity_cleared_date=TODAY)
        return f"Velocity Block {cleared}\n\n{text(db, 'velocity')}"
    if not card.get("fraud_alert_active"):
        raise Declined(f"Debit card '{card_id}' does not have an active fraud alert.")
    if card.get("alert_source") == "bank_initiated":
        raise Declined(text(db, "bank_alert").removeprefix("Error: "))
    card.update(fraud_alert_active=False, alert_source=None, fraud_alert_cleared_date=TODAY)
    return f"Fraud Alert {cleared}\n\n{text(db, 'alert')}"


@tool(writes=True)
def reset_debit_card_pin_6284(db: Database, card_id: str, last_4_digits: str, new_pin: str) -> str:
    """Set a new PIN and unlock the card. PINs are never stored."""
    message = "Missing required parameters. Required: card_id, last_4_digits, new_pin."
    need(card_id, last_4_digits, new_pin, message=message)
    check_digits(last_4_digits, 4, "Last 4 digits")
    check_pin(new_pin)
    card = find_card(db, card_id)
    check_last_digits(card, last_4_digits)
    if card["status"] != "ACTIVE":
        raise Declined(
            f"Cannot reset PIN. Card status is {card['status']}. Only ACTIVE cards can have their PIN reset."
        )
    card.update(pin_last_changed=TODAY, pin_locked=False, pin_attempts_remaining=3)
    return f"Debit Card PIN Reset Successfully\nCard ID: {card_id}\nPIN Changed: {TODAY}\n\n{text(db, 'pin_reset')}"


@tool(writes=True)
def change_debit_card_pin_6285(db: Database, card_id: str, current_pin: str, new_pin: str) -> str:
    """Change a PIN that the customer knows."""
    need(card_id, current_pin, new_pin, message="Missing required parameters. Required: card_id, current_pin, new_pin.")
    check_digits(current_pin, 4, "Current PIN")
    check_pin(new_pin)
    if new_pin == current_pin:
        raise Declined("New PIN must be different from current PIN.")
    card = find_card(db, card_id)
    if card["status"] != "ACTIVE":
        raise Declined(
            f"Cannot change PIN. Card status is {card['status']}. Only ACTIVE cards can have their PIN changed."
        )
    card["pin_last_changed"] = TODAY
    return f"Debit Card PIN Changed Successfully\nCard ID: {card_id}\nPIN Changed: {TODAY}\n\n{text(db, 'pin_changed')}"


@tool(writes=True)
def request_temporary_debit_card_limit_increase_8374(
    db: Database, card_id: str, limit_type: str, new_limit: int
) -> str:
    """Raise a card's daily ATM or purchase limit by up to a half."""
    need(card_id, message="Missing required parameter: card_id.")
    need(limit_type, message="Missing required parameter: limit_type.")
    if limit_type not in ("atm", "purchase"):
        raise Declined(f"Invalid limit_type '{limit_type}'. Must be 'atm' or 'purchase'.")
    need(new_limit is not None, message="Missing required parameter: new_limit.")
    not_whole = f"new_limit must be an integer, got '{new_limit}'."
    if not (amount := number(new_limit, not_whole)).is_integer():
        raise Declined(not_whole)
    if (new := int(amount)) <= 0:
        raise Declined("new_limit must be a positive amount.")
    card = find_card(db, card_id)
    old = _limit_to_raise(db, card, limit_type)
    if new > (most := int(old * 1.5)):
        raise Declined(
            f"Requested limit ${new} exceeds the maximum allowed temporary increase. "
            f"Maximum temporary limit is ${most} (150% of current ${old} limit)."
        )
    if new <= old:
        raise Declined(f"Requested limit ${new} is not higher than the current limit of ${old}.")
    card[f"daily_{limit_type}_limit"] = new
    card[f"temporary_{limit_type}_limit_increase"] = True
    card[f"original_{limit_type}_limit"] = old
    card[f"temporary_{limit_type}_limit_expires"] = TODAY
    what = "ATM Withdrawal" if limit_type == "atm" else "Purchase"
    return (
        f"Temporary Daily {what} Limit Increase Granted Successfully\nCard ID: {card_id}\nPrevious Limit: ${old}\n"
        f"New Temporary Limit: ${new}\nIncrease Amount: ${new - old}\n\n{text(db, 'limit_before')}\n"
        f"- After expiration, the limit will revert to ${old}\n{text(db, 'limit_after')}"
    )


def _limit_to_raise(db: Database, card: Record, limit_type: str) -> int:
    """Decline unless the card's limit may be raised, and return it."""
    if card["status"] != "ACTIVE":
        raise Declined(
            f"Debit card '{card['card_id']}' is not active. Current status: {card['status']}. "
            "Only ACTIVE cards can have limit increases."
        )
    account = db["accounts"][card["account_id"]]
    if account["status"] != "OPEN":
        raise Declined(
            f"The linked account '{card['account_id']}' is not in good standing. Account status: {account['status']}."
        )
    if (days := age(account)) < 60:
        raise Declined(
            f"Account must be at least 60 days old for a temporary limit increase. Account age: {days} days."
        )
    limit: int | None = card.get(f"daily_{limit_type}_limit")
    if limit is not None:
        return limit
    if limit_type == "atm" and account["level"] == "Light Green Account":
        raise Declined(text(db, "teen").removeprefix("Error: "))
    if limit_type == "atm" and account["level"] in _ATM_LIMITS:
        return _ATM_LIMITS[account["level"]]
    raise Declined(f"The card does not have a daily {limit_type} limit{text(db, 'no_limit')}")


DISCOVERABLE = (
    close_debit_card_4721,
    freeze_debit_card_3892,
    unfreeze_debit_card_3893,
    set_debit_card_recurring_block_7382,
    clear_debit_card_fraud_alert_4892,
    reset_debit_card_pin_6284,
    change_debit_card_pin_6285,
    request_temporary_debit_card_limit_increase_8374,
)
