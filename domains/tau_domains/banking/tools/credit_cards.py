"""Credit cards: rewards, replacements, credits, flags, payments and closing."""

from tau_domains.banking.checks import (
    Declined,
    choice,
    find,
    find_credit_account,
    find_own_credit_account,
    need,
    positive,
)
from tau_domains.banking.records import TODAY, add, bullets, executed, hashed, money, titled
from tau_domains.banking.texts import text
from tau_domains.database import Database
from tau_domains.tools import tool

_CLOSURE_REASONS = (
    "annual_fee",
    "not_using_card",
    "found_better_card",
    "unhappy_with_rewards",
    "simplifying_finances",
    "negative_experience",
    "other",
)
_CREDIT_REASONS = (
    "goodwill_adjustment",
    "promotional_credit",
    "annual_fee_reversal",
    "late_fee_reversal",
    "interest_charge_reversal",
    "dispute_resolution",
    "price_match",
    "retention_offer",
    "error_correction",
    "other",
)


@tool(writes=True)
def update_transaction_rewards_3847(db: Database, transaction_id: str, new_rewards_earned: str) -> str:
    """Correct the rewards of a transaction."""
    need(transaction_id, new_rewards_earned)
    find(db, "credit_card_transaction_history", transaction_id, "Transaction")["rewards_earned"] = new_rewards_earned
    ran = executed(
        update_transaction_rewards_3847.name, transaction_id=transaction_id, new_rewards_earned=new_rewards_earned
    )
    return f"Transaction rewards updated successfully.\n\n{ran}\nTransaction updated:" + bullets(
        f"Transaction ID: {transaction_id}", f"New Rewards: {new_rewards_earned}"
    )


@tool(writes=True)
def order_replacement_credit_card_7291(
    db: Database,
    credit_card_account_id: str,
    user_id: str,
    shipping_address: str,
    reason: str,
    expedited_shipping: bool = False,
) -> str:
    """Order a new credit card, which closes the old one's account."""
    message = "Missing required parameters (credit_card_account_id, user_id, shipping_address, reason)."
    need(credit_card_account_id, user_id, shipping_address, reason, message=message)
    choice("reason", reason, ("fraud_suspected", "lost", "stolen", "damaged", "expired", "other"))
    account = find_credit_account(db, str(credit_card_account_id))
    key = "ccord_" + hashed(12, f"credit_card_order:{credit_card_account_id}:{user_id}:{reason}")
    order = {
        "order_id": key,
        "credit_card_account_id": credit_card_account_id,
        "user_id": user_id,
        "shipping_address": shipping_address,
        "reason": reason,
        "expedited_shipping": expedited_shipping,
        "order_date": TODAY,
        "status": "ORDERED",
        "old_card_cancelled": True,
    }
    if not add(db, "credit_card_orders", key, order):
        raise Declined("Order may have already been placed for this card replacement.")
    account.update(status="CLOSED", closed_date=TODAY)
    method, days = ("Expedited", "2-3") if expedited_shipping else ("Standard", "7-10")
    return (
        f"Order ID: {key}\nCard Account: {credit_card_account_id}\nReason: {titled(reason)}\n"
        f"Shipping Address: {shipping_address}\nShipping Method: {method}\n"
        f"Expected Delivery: {days} business days\n\n{text(db, 'replacement')}"
    )


@tool(writes=True)
def log_credit_card_closure_reason_4521(
    db: Database, credit_card_account_id: str, user_id: str, closure_reason: str
) -> str:
    """Record why a customer wants to close a credit card."""
    need(credit_card_account_id, user_id, closure_reason)
    choice("closure_reason", closure_reason, _CLOSURE_REASONS)
    key = "clsr_" + hashed(12, f"closure_reason:{credit_card_account_id}:{user_id}")
    given = {"credit_card_account_id": credit_card_account_id, "user_id": user_id, "closure_reason": closure_reason}
    add(db, "credit_card_closure_reasons", key, {"record_id": key, **given, "logged_at": TODAY, "status": "LOGGED"})
    return (
        f"Closure reason logged successfully.\n\n{executed(log_credit_card_closure_reason_4521.name, **given)}\n"
        f"Closure reason '{closure_reason}' logged for account {credit_card_account_id}."
    )


@tool(writes=True)
def apply_statement_credit_8472(
    db: Database, user_id: str, credit_card_account_id: str, amount: float, reason: str
) -> str:
    """Record a credit on a card's statement. The balance stays as it is."""
    message = "Missing required parameters (user_id, credit_card_account_id, amount, reason)."
    need(user_id, credit_card_account_id, amount is not None, reason, message=message)
    if amount <= 0:
        raise Declined("Credit amount must be positive.")
    choice("reason", reason, _CREDIT_REASONS)
    find_credit_account(db, str(credit_card_account_id))
    key = "txn_" + hashed(12, f"transaction:{user_id}:STATEMENT_CREDIT:{reason}:{amount:.2f}:Statement Credit")
    credit = {
        "transaction_id": key,
        "user_id": user_id,
        "credit_card_account_id": credit_card_account_id,
        "credit_card_type": "N/A",
        "merchant_name": "Rho-Bank Statement Credit",
        "transaction_amount": f"-${amount:.2f}",
        "transaction_date": TODAY,
        "category": "Statement Credit",
        "status": "COMPLETED",
        "rewards_earned": "0 points",
        "credit_reason": reason,
    }
    if not add(db, "credit_card_transaction_history", key, credit):
        raise Declined(f"Failed to apply statement credit. Transaction ID '{key}' may already exist.")
    return f"Statement credit applied successfully.\n\n{executed(apply_statement_credit_8472.name)}" + bullets(
        f"Transaction ID: {key}",
        f"User ID: {user_id}",
        f"Account: {credit_card_account_id}",
        f"Credit Amount: ${amount:.2f}",
        f"Reason: {titled(reason)}",
        f"Date: {TODAY}",
    )


@tool(writes=True)
def apply_credit_card_account_flag_6147(
    db: Database, credit_card_account_id: str, user_id: str, flag_type: str, expiration_date: str, reason: str
) -> str:
    """Flag a credit card account, as for a waived fee."""
    message = "Missing required parameters (credit_card_account_id, user_id, flag_type, expiration_date, reason)."
    need(credit_card_account_id, user_id, flag_type, expiration_date, reason, message=message)
    choice("flag_type", flag_type, ("annual_fee_waived", "promotional_apr", "rewards_bonus", "other"))
    choice("reason", reason, ("retention_offer", "loyalty_benefit", "promotional", "error_correction", "other"))
    find_credit_account(db, str(credit_card_account_id))
    key = "ccflag_" + hashed(12, f"account_flag:{credit_card_account_id}:{flag_type}:{expiration_date}")
    flag = {
        "flag_id": key,
        "credit_card_account_id": credit_card_account_id,
        "user_id": user_id,
        "flag_type": flag_type,
        "effective_date": TODAY,
        "expiration_date": expiration_date,
        "reason": reason,
        "applied_at": TODAY,
        "status": "ACTIVE",
    }
    if not add(db, "credit_card_account_flags", key, flag):
        raise Declined(f"Failed to apply account flag. Flag ID '{key}' may already exist.")
    return "Account flag applied successfully!" + bullets(
        f"Flag ID: {key}",
        f"Account: {credit_card_account_id}",
        f"User ID: {user_id}",
        f"Flag Type: {titled(flag_type)}",
        f"Effective Date: {TODAY}",
        f"Expiration Date: {expiration_date}",
        f"Reason: {titled(reason)}",
    )


@tool(writes=True)
def close_credit_card_account_7834(db: Database, credit_card_account_id: str, user_id: str) -> str:
    """Close a credit card account."""
    need(credit_card_account_id, user_id, message="Missing required parameters (credit_card_account_id, user_id).")
    find_credit_account(db, str(credit_card_account_id)).update(status="CLOSED", closed_date=TODAY, closed_by=user_id)
    ran = executed(close_credit_card_account_7834.name, credit_card_account_id=credit_card_account_id, user_id=user_id)
    return f"Credit card account closed successfully.\n\n{ran}\nAccount {credit_card_account_id} has been closed."


@tool(writes=True)
def pay_credit_card_from_checking_9182(
    db: Database, user_id: str, checking_account_id: str, credit_card_account_id: str, amount: float
) -> str:
    """Pay off a credit card from a checking account."""
    message = "Missing required parameters (user_id, checking_account_id, credit_card_account_id, amount)."
    need(user_id, checking_account_id, credit_card_account_id, amount is not None, message=message)
    amount = positive(
        amount, "Invalid payment amount. Must be a positive number.", "Payment amount must be a positive number."
    )
    checking = find(db, "accounts", checking_account_id, "Checking account")
    if checking.get("user_id") != user_id:
        raise Declined(f"Checking account '{checking_account_id}' does not belong to user '{user_id}'.")
    if checking.get("class") != "checking":
        raise Declined(f"Account '{checking_account_id}' is not a checking account.")
    if amount > (balance := money(checking)):
        raise Declined(
            f"Insufficient funds in checking account. Available balance: ${balance:.2f}, "
            f"requested payment: ${amount:.2f}."
        )
    credit = find_own_credit_account(db, credit_card_account_id, user_id)
    if amount > (owed := money(credit, "current_balance")):
        raise Declined(
            f"Payment amount (${amount:.2f}) exceeds credit card balance (${owed:.2f}). "
            "Please specify an amount up to the outstanding balance."
        )
    checking["current_holdings"] = f"{balance - amount:.2f}"
    credit["current_balance"] = f"${owed - amount:.2f}"
    details = bullets(
        f"Payment Amount: ${amount:.2f}",
        f"From Checking Account: {checking_account_id}",
        f"To Credit Card Account: {credit_card_account_id}",
        f"New Checking Balance: ${balance - amount:.2f}",
        f"New Credit Card Balance: ${owed - amount:.2f}",
    )
    return f"Payment processed successfully!{details}\n{text(db, 'paid')}"


DISCOVERABLE = (
    update_transaction_rewards_3847,
    order_replacement_credit_card_7291,
    log_credit_card_closure_reason_4521,
    apply_statement_credit_8472,
    apply_credit_card_account_flag_6147,
    close_credit_card_account_7834,
    pay_credit_card_from_checking_9182,
)
