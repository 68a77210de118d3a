"""Requests to raise a credit card's limit, and their approval or denial."""

from tau_domains.banking.checks import Declined, find_credit_account, find_own_credit_account, need, number
from tau_domains.banking.records import TODAY, add, bullets, executed, hashed, money, where
from tau_domains.banking.texts import text
from tau_domains.database import Database
from tau_domains.tools import tool

_DENIAL_REASONS = (
    "insufficient_account_age",
    "cooldown_period_active",
    "pending_disputes",
    "pending_replacement_card",
    "past_due_balance",
    "high_utilization",
    "insufficient_payment_history",
    "requested_amount_exceeds_limit",
    "other",
)


@tool(writes=True)
def submit_credit_limit_increase_request_7392(
    db: Database, credit_card_account_id: str, user_id: str, requested_increase_amount: int
) -> str:
    """Record a request for a higher limit."""
    need(credit_card_account_id, user_id, requested_increase_amount is not None)
    amount = number(requested_increase_amount, "Invalid requested_increase_amount. Must be a whole number.")
    if not amount.is_integer():
        raise Declined("Invalid requested_increase_amount. Must be a whole number of dollars.")
    if (rise := int(amount)) <= 0:
        raise Declined("Requested increase amount must be positive.")
    find_own_credit_account(db, credit_card_account_id, user_id)
    key = _add_request(
        db, credit_card_account_id, user_id, rise, requested_increase_amount=rise, submitted_at=TODAY, status="PENDING"
    )
    if key is None:
        raise Declined("A similar request may already exist.")
    ran = executed(submit_credit_limit_increase_request_7392.name)
    return f"Credit limit increase request submitted successfully.\n\n{ran}" + bullets(
        f"Request ID: {key}", f"Account: {credit_card_account_id}", f"Requested Increase: ${rise:,}", "Status: PENDING"
    )


@tool(writes=True)
def approve_credit_limit_increase_5847(
    db: Database, credit_card_account_id: str, user_id: str, new_credit_limit: int
) -> str:
    """Set a new limit."""
    need(credit_card_account_id, user_id, new_credit_limit is not None)
    account = find_own_credit_account(db, credit_card_account_id, user_id)
    disputes = where(db, "transaction_disputes", user_id=user_id)
    orders = where(db, "credit_card_orders", credit_card_account_id=credit_card_account_id)
    disputed = any(dispute.get("status") in ("SUBMITTED", "UNDER_REVIEW", "PENDING") for dispute in disputes)
    if disputed or any(order.get("status") in ("PENDING", "PROCESSING", "SHIPPED") for order in orders):
        raise Declined("Credit limit increase request cannot be approved at this time.")
    old, new = money(account, "credit_limit"), float(new_credit_limit)
    account["credit_limit"] = f"${new:.2f}"
    # Approving exactly the rise that was asked for meets the request's own key, so the request stays PENDING.
    _add_request(
        db,
        credit_card_account_id,
        user_id,
        new - old,
        previous_limit=f"${old:.2f}",
        new_limit=f"${new:.2f}",
        increase_amount=f"${new - old:.2f}",
        decision_date=TODAY,
        status="APPROVED",
    )
    details = bullets(
        f"Account: {credit_card_account_id}",
        f"Previous Limit: ${old:.2f}",
        f"New Limit: ${new:.2f}",
        f"Increase: ${new - old:.2f}",
        f"Effective Date: {TODAY}",
    )
    return f"Credit limit increase approved!{details}\n{text(db, 'approved')}"


@tool(writes=True)
def deny_credit_limit_increase_5848(db: Database, credit_card_account_id: str, user_id: str, denial_reason: str) -> str:
    """Record that a higher limit was denied."""
    need(credit_card_account_id, user_id, denial_reason)
    if denial_reason not in _DENIAL_REASONS:
        raise Declined(f"Invalid denial_reason. Must be one of: {', '.join(_DENIAL_REASONS)}")
    find_credit_account(db, credit_card_account_id)
    _add_request(
        db, credit_card_account_id, user_id, 0, denial_reason=denial_reason, decision_date=TODAY, status="DENIED"
    )
    details = bullets(f"Account: {credit_card_account_id}", f"Denial Reason: {denial_reason}", f"Date: {TODAY}")
    return f"Credit limit increase request denied.{details}\n{text(db, 'denied')}"


def _add_request(db: Database, account_id: str, user_id: str, rise: float, **fields: object) -> str | None:
    """Store a request or a decision, and return its id unless that is taken."""
    key = "cli_" + hashed(12, f"cli_request:{account_id}:{user_id}:{rise:.2f}")
    record = {"request_id": key, "credit_card_account_id": account_id, "user_id": user_id, **fields}
    return key if add(db, "credit_limit_increase_requests", key, record) else None


DISCOVERABLE = (
    submit_credit_limit_increase_request_7392,
    approve_credit_limit_increase_5847,
    deny_credit_limit_increase_5848,
)
