"""Bank accounts: opening, closing, transfers, credits and interest reports.

Some tools write a balance with `$` and some without. Upstream grades that text, so each keeps its own form.
"""

from tau_domains.banking.checks import Declined, choice, find, find_account, need, number, positive
from tau_domains.banking.records import TODAY, add, age, bullets, hashed, is_open, money, where
from tau_domains.banking.texts import text
from tau_domains.database import Database, Record
from tau_domains.tools import tool

_NEEDED_FIRST = {
    "savings": ("checking", 14),
    "business_checking": ("checking", None),
    "business_savings": ("business_checking", 30),
}
"""The kind of open account that a customer must have to open another, and its least age in days."""
_CLOSURE_FEES = {
    "Light Blue Account": (15, 30),
    "Light Green Account": (15, 30),
    "Green Fee-Free Account": (15, 30),
    "Blue Account": (25, 60),
    "Green Account": (25, 60),
    "Evergreen Account": (50, 90),
    "Bluest Account": (100, 180),
}
"""The fee for closing a checking account early, and the age in days from which it is free."""


@tool(writes=True)
def open_bank_account_4821(db: Database, user_id: str, account_type: str, account_class: str) -> str:
    """Open a bank account."""
    need(user_id, account_type, account_class)
    choice("account_type", account_type, ("checking", "savings", "business_checking", "business_savings"))
    if not _may_open(account_type, where(db, "accounts", user_id=user_id)):
        raise Declined("Account eligibility requirements not met.")
    key = hashed(16, f"account:{user_id}:{account_type}:{account_class}")
    account = {
        "account_id": key,
        "user_id": user_id,
        "account_type": account_type,  # older accounts have `class` and `level`, which other tools look for
        "account_class": account_class,
        "current_holdings": "0.00",
        "status": "OPEN",
        "date_opened": TODAY,
    }
    if not add(db, "accounts", key, account):
        return f"Failed to open account: Account ID '{key}' may already exist."
    return "Bank account opened successfully!" + bullets(
        f"Account ID: {key}",
        f"User ID: {user_id}",
        f"Account Type: {account_type}",
        f"Account Class: {account_class}",
        "Status: OPEN",
        "Initial Balance: $0.00",
        f"Date Opened: {TODAY}",
    )


def _may_open(account_type: str, accounts: list[Record]) -> bool:
    if account_type not in _NEEDED_FIRST:
        return True
    if account_type == "business_checking" and any(account.get("status") == "CLOSED" for account in accounts):
        return False
    kind, days = _NEEDED_FIRST[account_type]
    return any(
        is_open(account)
        and account.get("account_type", account.get("class")) == kind
        and (days is None or age(account) >= days)
        for account in accounts
    )


@tool(writes=True)
def close_bank_account_7392(
    db: Database, account_id: str, reason: str = "Customer requested closure", waive_early_closure_fee: bool = False
) -> str:
    """Close a bank account that holds nothing but its early closure fee."""
    need(account_id, message="Missing required parameter (account_id).")
    account = find_account(db, account_id)
    if account.get("status") == "CLOSED":
        raise Declined(f"Account '{account_id}' is already closed.")
    balance, fee = money(account), 0 if waive_early_closure_fee else _closure_fee(account)
    if fee and balance < fee:
        raise Declined("Account unable to be closed.")
    if balance != fee:
        raise Declined(f"Account balance must be $0.00 before closing. Current balance: ${balance:.2f}")
    account.update(
        status="CLOSED", date_closed=TODAY, closure_reason=reason, early_closure_fee_waived=waive_early_closure_fee
    )
    return "Bank account closed successfully!" + bullets(
        f"Account ID: {account_id}",
        f"Account Type: {account.get('account_type', 'N/A')}",
        f"Account Class: {account.get('account_class', 'N/A')}",
        "Status: CLOSED",
        f"Date Closed: {TODAY}",
        f"Reason: {reason}",
        f"Early Closure Fee Waived: {'Yes' if waive_early_closure_fee else 'No'}",
    )


def _closure_fee(account: Record) -> int:
    if account.get("class") != "checking" or account.get("level") not in _CLOSURE_FEES:
        return 0
    fee, free_from = _CLOSURE_FEES[account["level"]]
    return fee if age(account) < free_from else 0


@tool(writes=True)
def transfer_funds_between_bank_accounts_7291(
    db: Database, source_account_id: str, destination_account_id: str, amount: float
) -> str:
    """Move money between two bank accounts."""
    message = "Missing required parameters (source_account_id, destination_account_id, amount)."
    need(source_account_id, destination_account_id, amount is not None, message=message)
    amount = positive(amount, f"Invalid amount '{amount}'. Must be a number.", "Transfer amount must be positive.")
    if source_account_id == destination_account_id:
        raise Declined("Source and destination accounts cannot be the same.")
    source = find(db, "accounts", source_account_id, "Source account")
    destination = find(db, "accounts", destination_account_id, "Destination account")
    if not is_open(source):
        raise Declined(f"Source account '{source_account_id}' is not active.")
    if not is_open(destination):
        raise Declined(f"Destination account '{destination_account_id}' is not active.")
    if (balance := money(source)) < amount:
        raise Declined(
            f"Insufficient funds. Source account balance is ${balance:.2f}, but transfer amount is ${amount:.2f}."
        )
    source["current_holdings"] = f"${balance - amount:.2f}"
    destination["current_holdings"] = f"${money(destination) + amount:.2f}"
    return "Transfer completed successfully!" + bullets(
        f"Amount: ${amount:.2f}",
        f"From: {source_account_id} (new balance: {source['current_holdings']})",
        f"To: {destination_account_id} (new balance: {destination['current_holdings']})",
    )


@tool(writes=True)
def apply_checking_account_credit_5829(db: Database, account_id: str, amount: float, credit_type: str) -> str:
    """Credit a checking account."""
    amount = _credit_amount(account_id, amount, credit_type, ("rebate_credit", "fee_refund"))
    if find_account(db, account_id).get("class") != "checking":
        raise Declined(
            f"Account '{account_id}' is not a checking account. Credits can only be applied to checking accounts."
        )
    return _credit(db, "checking", account_id, amount, credit_type, sign="$")


@tool(writes=True)
def apply_savings_account_credit_6831(db: Database, account_id: str, amount: float, credit_type: str) -> str:
    """Credit a savings account."""
    amount = _credit_amount(account_id, amount, credit_type, ("interest_correction", "fee_refund", "goodwill_credit"))
    if find_account(db, account_id).get("class") not in ("saving", "savings"):
        raise Declined(f"Account '{account_id}' is not a savings account. This tool only applies to savings accounts.")
    return _credit(db, "savings", account_id, amount, credit_type, sign="")


def _credit_amount(account_id: str, amount: float, credit_type: str, credit_types: tuple[str, ...]) -> float:
    need(account_id, amount is not None, credit_type)
    amount = positive(amount, "Invalid credit amount. Must be a number.", "Credit amount must be positive.")
    choice("credit_type", credit_type, credit_types)
    return amount


def _credit(db: Database, kind: str, account_id: str, amount: float, credit_type: str, sign: str) -> str:
    account = db["accounts"][account_id]
    if not is_open(account):
        raise Declined(f"Account '{account_id}' is not active.")
    balance = money(account)
    account["current_holdings"] = f"{sign}{balance + amount:.2f}"
    key = "txn_" + hashed(16, f"{kind}_credit:{account_id}:{credit_type}:{amount}:{TODAY}")
    transaction = {
        "transaction_id": key,
        "account_id": account_id,
        "date": TODAY,
        "description": f"{credit_type.replace('_', ' ').upper()} - CUSTOMER SERVICE",
        "amount": amount,
        "type": credit_type,
        "status": "posted",
    }
    add(db, "bank_account_transaction_history", key, transaction)
    return "\nCredit applied successfully!" + bullets(
        f"Transaction ID: {key}",
        f"Account: {account_id}",
        f"Credit Type: {credit_type}",
        f"Amount: ${amount:.2f}",
        f"Previous Balance: ${balance:.2f}",
        f"New Balance: ${balance + amount:.2f}",
    )


@tool(writes=True)
def submit_interest_discrepancy_report_7294(
    db: Database, account_id: str, user_id: str, expected_apy: float, actual_apy: float, amount_difference: float
) -> str:
    """Report that an account earned the wrong interest. As upstream, nothing is stored."""
    figures = (expected_apy, actual_apy, amount_difference)
    need(account_id, user_id, None not in figures)
    message = "expected_apy, actual_apy, and amount_difference must be numbers."
    expected, actual, difference = (number(figure, message) for figure in figures)
    account, user = find_account(db, account_id), find(db, "users", user_id, "User")
    details = bullets(
        "Report ID: IDR_" + hashed(16, f"interest_report:{account_id}:{user_id}:{expected}:{actual}:{TODAY}"),
        f"Account: {account_id} ({account.get('level', 'Unknown')})",
        f"Customer: {user['name']}",
        f"Expected APY: {expected}%",
        f"Actual APY: {actual}%",
        f"APY Difference: {round(expected - actual, 4)}%",
        f"Amount Difference: ${difference:.2f}",
        "Status: PENDING_REVIEW",
    )
    return f"\nInterest Discrepancy Report Submitted Successfully!{details}\n\n{text(db, 'interest')}"


DISCOVERABLE = (
    open_bank_account_4821,
    close_bank_account_7392,
    transfer_funds_between_bank_accounts_7291,
    apply_checking_account_credit_5829,
    apply_savings_account_credit_6831,
    submit_interest_discrepancy_report_7294,
)
