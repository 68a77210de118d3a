"""The agent's discoverable tools that only read."""

import json
from itertools import takewhile

from tau_domains.banking.checks import Declined, find, find_account, need
from tau_domains.banking.records import executed, listing, listing_by, moment, rows, where
from tau_domains.banking.texts import text
from tau_domains.database import Database
from tau_domains.tools import tool

_CREDIT_ACCOUNT = "credit_card_account_id"


@tool
def get_debit_dispute_status_7483(db: Database, user_id: str) -> str:
    """List a customer's debit card disputes."""
    found = _history(db, "debit_card_disputes", "user_id", user_id, "No debit card disputes found for this user.")
    return (
        f"Debit card dispute history retrieved successfully.\n\n{executed(get_debit_dispute_status_7483.name)}\n"
        f"Debit card dispute history for user {user_id}:\n{found}"
    )


@tool
def get_user_dispute_history_7291(db: Database, user_id: str) -> str:
    """List a customer's credit card disputes."""
    found = _history(db, "transaction_disputes", "user_id", user_id, "No transaction disputes found for this user.")
    return (
        f"User transaction dispute history retrieved successfully.\n\n{executed(get_user_dispute_history_7291.name)}\n"
        f"Transaction dispute history for user {user_id}:\n{found}"
    )


@tool
def get_pending_replacement_orders_5765(db: Database, credit_card_account_id: str) -> str:
    """List the replacement orders of a credit card, whatever their status."""
    none = "No pending replacement orders found for this credit card account."
    found = _history(db, "credit_card_orders", _CREDIT_ACCOUNT, credit_card_account_id, none)
    return (
        f"Pending replacement orders check completed.\n\n{executed(get_pending_replacement_orders_5765.name)}\n"
        f"Replacement orders for credit card account {credit_card_account_id}:\n{found}"
    )


@tool
def get_closure_reason_history_8293(db: Database, credit_card_account_id: str) -> str:
    """List the reasons given so far for closing a credit card."""
    none = "No closure reason records found for this credit card account."
    found = _history(db, "credit_card_closure_reasons", _CREDIT_ACCOUNT, credit_card_account_id, none)
    return (
        f"Closure reason history retrieved successfully.\n\n{executed(get_closure_reason_history_8293.name)}\n"
        f"Closure reason history for credit card account {credit_card_account_id}:\n{found}"
    )


@tool
def get_credit_limit_increase_history_4829(db: Database, credit_card_account_id: str) -> str:
    """List the requests to raise a credit card's limit."""
    none = "No credit limit increase requests found for this account."
    found = _history(db, "credit_limit_increase_requests", _CREDIT_ACCOUNT, credit_card_account_id, none)
    return (
        f"Credit limit increase history retrieved.\n\n{executed(get_credit_limit_increase_history_4829.name)}\n"
        f"Credit limit increase history for account {credit_card_account_id}:\n{found}"
    )


@tool
def get_bank_account_transactions_9173(db: Database, account_id: str) -> str:
    """List a bank account's transactions, latest first."""
    need(account_id, message="Missing required parameter: account_id")
    find_account(db, account_id)
    table = "bank_account_transaction_history"
    latest = sorted(rows(db, table, account_id=account_id), key=lambda row: moment(row[1]["date"]), reverse=True)
    found = listing(table, latest) if latest else "\nNo transactions found for this account."
    return (
        f"Bank account transactions retrieved successfully.\n\n{executed(get_bank_account_transactions_9173.name)}\n"
        f"Transactions for account {account_id}:\n{found}"
    )


@tool
def get_all_user_accounts_by_user_id_3847(db: Database, user_id: str) -> str:
    """List a customer's bank and credit card accounts."""
    need(user_id, message="Missing required parameter: user_id")
    bank = listing_by(db, "accounts", "user_id", user_id, "  No bank accounts found.")
    credit = listing_by(db, "credit_card_accounts", "user_id", user_id, "  No credit card accounts found.")
    return (
        f"User accounts retrieved successfully.\n\n{executed(get_all_user_accounts_by_user_id_3847.name)}\n"
        f"Accounts for user {user_id}:\n\nBank Accounts:\n{bank}\n\nCredit Card Accounts:\n{credit}"
    )


@tool
def get_payment_history_6183(db: Database, credit_card_account_id: str, months: int) -> str:
    """List a credit card's latest payments."""
    message = "Missing required parameters (credit_card_account_id, months)."
    need(credit_card_account_id, months is not None, message=message)
    try:
        months = int(months)
    except (TypeError, ValueError):
        raise Declined("Invalid months value. Must be a positive integer.") from None
    if months <= 0:
        raise Declined("months must be a positive integer.")
    payments = where(db, "payment_history", credit_card_account_id=credit_card_account_id)
    if not payments:
        return f"No payment history found for account '{credit_card_account_id}'."
    payments = sorted(payments, key=lambda payment: payment["payment_date"], reverse=True)[:months]  # as text
    on_time = len(list(takewhile(lambda payment: payment["status"] == "ON_TIME", payments)))
    return (
        f"Payment history for account '{credit_card_account_id}' (last {months} months):\n"
        f"Consecutive on-time payments: {on_time}"
    ) + "".join(
        f"\n\n  - Payment Date: {p['payment_date']}\n    Amount: {p['amount']}\n    Status: {p['status']}"
        for p in payments
    )


@tool
def get_debit_cards_by_account_id_7823(db: Database, account_id: str) -> str:
    """List a checking account's debit cards."""
    need(account_id, message="Missing required parameter 'account_id'.")
    if find_account(db, account_id).get("class") not in ("checking", "business_checking"):
        raise Declined(
            f"Account '{account_id}' is not a checking account. Debit cards are only available for checking accounts."
        )
    cards = [dict(card) for card in where(db, "debit_cards", account_id=account_id)]
    if not cards:
        return f"No debit cards found for account '{account_id}'."
    for card in cards:
        card["card_number_last_4"] = card.pop("last_4_digits")
        card["date_issued"] = card.pop("issue_date")
    return json.dumps(sorted(cards, key=lambda card: card["date_issued"], reverse=True), indent=2)  # as text


@tool
def get_atm_deposit_images_8473(db: Database, transaction_id: str) -> str:
    """Ask for the scans of an ATM deposit. No deposit has any."""
    need(transaction_id, message="Missing required parameter: transaction_id")
    deposit = find(db, "bank_account_transaction_history", transaction_id, "Transaction")
    if deposit.get("type") != "atm_deposit":
        raise Declined(
            f"Transaction '{transaction_id}' is not an ATM deposit. This tool only works for ATM deposit transactions."
        )
    return (
        f"ATM Deposit Image Retrieval Results\n{'=' * 37}\nTransaction ID: {transaction_id}\n"
        f"ATM: {deposit['description']}\nDeposit Date: {deposit['date']}\n"
        f"Amount Recorded: ${abs(deposit['amount']):.2f}\n\n"
        f"--- IMAGE STATUS ---\nStatus: IMAGES NOT AVAILABLE\n{text(db, 'no_images')}\n"
    )


def _history(db: Database, table: str, parameter: str, value: str, none: str) -> str:
    need(value, message=f"Missing required parameter: {parameter}")
    return listing_by(db, table, parameter, value, f"\n{none}")


HISTORIES = (
    get_debit_dispute_status_7483,
    get_user_dispute_history_7291,
    get_pending_replacement_orders_5765,
    get_closure_reason_history_8293,
    get_credit_limit_increase_history_4829,
    get_payment_history_6183,
)
"""The reads by which an agent checks that a request is allowed."""
LOOKUPS = (
    get_bank_account_transactions_9173,
    get_all_user_accounts_by_user_id_3847,
    get_debit_cards_by_account_id_7823,
    get_atm_deposit_images_8473,
)
"""The reads by which an agent finds the accounts, cards and transactions that a request is about."""
DISCOVERABLE = (*HISTORIES, *LOOKUPS)
