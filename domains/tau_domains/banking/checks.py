"""The checks that the bank's tools share. Arguments of discoverable tools arrive unchecked, with any JSON type."""

from collections.abc import Sequence
from typing import Any

from tau_domains.database import Database, Record

MISSING = "Missing required parameters."


class Declined(Exception):
    """Turns a call down. Unlike a `Refusal`, it gives an ordinary result, which costs none of the allowed errors."""


def need(*values: object, message: str = MISSING) -> None:
    """Decline if any value is null, empty, 0 or false."""
    if not all(values):
        raise Declined(message)


def choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise Declined(f"Invalid {name}. Must be one of: {list(choices)}")


def number(value: Any, message: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise Declined(message) from None


def positive(value: Any, not_a_number: str, not_positive: str) -> float:
    amount = number(value, not_a_number)
    if amount <= 0:
        raise Declined(not_positive)
    return amount


def find(db: Database, table: str, key: str, what: str) -> Record:
    """Return the record with this key, or decline."""
    if db[table].peek(key) is None:  # a list or an object as the key raises a TypeError here, as upstream
        raise Declined(f"{what} '{key}' not found.")
    return db[table][key]


def find_account(db: Database, account_id: str) -> Record:
    return find(db, "accounts", account_id, "Account")


def find_card(db: Database, card_id: str) -> Record:
    return find(db, "debit_cards", card_id, "Debit card")


def find_credit_account(db: Database, account_id: str) -> Record:
    return find(db, "credit_card_accounts", account_id, "Credit card account")


def find_own_credit_account(db: Database, account_id: str, user_id: str) -> Record:
    account = find_credit_account(db, account_id)
    if account.get("user_id") != user_id:
        raise Declined(f"Credit card account '{account_id}' does not belong to user '{user_id}'.")
    return account


def check_digits(text: str, count: int, what: str) -> None:
    if not text.isdigit() or len(text) != count:
        raise Declined(f"{what} must be exactly {count} digits.")


def check_pin(pin: str) -> None:
    check_digits(pin, 4, "PIN")
    if pin in "0123456789" or pin in "9876543210":
        raise Declined("PIN cannot be sequential (e.g., 1234). Please choose a more secure PIN.")
    if len(set(pin)) == 1:
        raise Declined("PIN cannot be all the same digit (e.g., 1111). Please choose a more secure PIN.")


def check_last_digits(card: Record, last_4_digits: str) -> None:
    if card.get("last_4_digits") != last_4_digits:
        raise Declined("Card verification failed. The last 4 digits do not match our records.")


def check_account_still_open(db: Database, card: Record, action: str) -> None:
    if db["accounts"].get(card["account_id"], {}).get("status") != "OPEN":
        raise Declined(
            f"The linked checking account '{card['account_id']}' is no longer open. Card cannot be {action}."
        )
