"""Disputes of credit card charges, debit card charges and cash back. None looks the transaction up."""

from tau_domains.banking.checks import Declined, choice, need
from tau_domains.banking.records import TODAY, add, executed, hashed, titled
from tau_domains.banking.texts import text
from tau_domains.database import Database, Record
from tau_domains.tools import tool

_CREDIT_REASONS = (
    "unauthorized_fraudulent_charge",
    "duplicate_charge",
    "incorrect_amount",
    "goods_services_not_received",
    "goods_services_not_as_described",
    "canceled_subscription_still_charging",
    "refund_never_processed",
)
_DEBIT_CATEGORIES = (
    "unauthorized_transaction",
    "atm_cash_discrepancy",
    "atm_deposit_not_credited",
    "duplicate_charge",
    "incorrect_amount",
    "goods_services_not_received",
    "recurring_charge_after_cancellation",
    "card_present_fraud",
    "card_not_present_fraud",
)
_FRAUD = ("unauthorized_transaction", "card_present_fraud", "card_not_present_fraud")
_TRANSACTION_TYPES = (
    "pin_purchase",
    "signature_purchase",
    "online_purchase",
    "atm_withdrawal",
    "atm_deposit",
    "recurring_payment",
    "person_to_person",
)


@tool(writes=True)
def file_credit_card_transaction_dispute_4829(
    db: Database,
    transaction_id: str,
    card_action: str,
    card_last_4_digits: str,
    full_name: str,
    user_id: str,
    phone: str,
    email: str,
    address: str,
    contacted_merchant: bool,
    purchase_date: str,
    issue_noticed_date: str,
    dispute_reason: str,
    resolution_requested: str,
    eligible_for_provisional_credit: bool,
    partial_refund_amount: float | None = None,
) -> str:
    """Dispute a credit card charge."""
    need(transaction_id, user_id)
    choice("card_action", card_action, ("keep_active", "cancel_and_reissue"))
    choice("dispute_reason", dispute_reason, _CREDIT_REASONS)
    choice("resolution_requested", resolution_requested, ("full_refund", "partial_refund"))
    if resolution_requested == "partial_refund" and partial_refund_amount is None:
        raise Declined("partial_refund_amount is required when resolution_requested is 'partial_refund'.")
    dispute = {
        "transaction_id": transaction_id,
        "user_id": user_id,
        "card_action": card_action,
        "card_last_4_digits": card_last_4_digits,
        "full_name": full_name,
        "phone": phone,
        "email": email,
        "address": address,
        "contacted_merchant": contacted_merchant,
        "purchase_date": purchase_date,
        "issue_noticed_date": issue_noticed_date,
        "dispute_reason": dispute_reason,
        "resolution_requested": resolution_requested,
        "partial_refund_amount": partial_refund_amount,
        "eligible_for_provisional_credit": eligible_for_provisional_credit,
        "provisional_credit_given": eligible_for_provisional_credit,
        "submitted_at": TODAY,
        "status": "SUBMITTED",
    }
    key = _file(db, "transaction_disputes", dispute)
    lines = [
        f"{text(db, 'credit_dispute')}\n",
        executed(file_credit_card_transaction_dispute_4829.name),
        f"Dispute ID: {key}",
        f"Transaction: {transaction_id}",
        f"Reason: {titled(dispute_reason)}",
        f"Resolution Requested: {titled(resolution_requested)}",
    ]
    if partial_refund_amount:
        lines.append(f"Partial Refund Amount: ${partial_refund_amount:.2f}")
    if eligible_for_provisional_credit:
        lines.append("Provisional Credit: ELIGIBLE - Credit will be applied within 2 business days.")
    else:
        lines.append("Provisional Credit: Not eligible at this time.")
    return "\n".join(lines)


@tool(writes=True)
def file_debit_card_transaction_dispute_6281(
    db: Database,
    transaction_id: str,
    account_id: str,
    card_id: str,
    user_id: str,
    dispute_category: str,
    transaction_date: str,
    discovery_date: str,
    disputed_amount: float,
    transaction_type: str,
    card_in_possession: bool,
    pin_compromised: str,
    contacted_merchant: bool,
    police_report_filed: bool,
    written_statement_provided: bool,
    provisional_credit_eligible: bool,
    customer_max_liability_amount: float,
    card_action: str,
) -> str:
    """Dispute a debit card charge."""
    need(transaction_id, account_id, card_id, user_id, dispute_category, transaction_date, discovery_date)
    need(disputed_amount, transaction_type, pin_compromised, card_action)
    need(customer_max_liability_amount is not None, message="customer_max_liability_amount is required.")
    if None in (card_in_possession, contacted_merchant, police_report_filed, written_statement_provided):
        raise Declined(
            "card_in_possession, contacted_merchant, police_report_filed, and written_statement_provided are required "
            "boolean fields."
        )
    choice("dispute_category", dispute_category, _DEBIT_CATEGORIES)
    choice("transaction_type", transaction_type, _TRANSACTION_TYPES)
    choice("pin_compromised", pin_compromised, ("yes_shared", "yes_observed", "no", "unknown"))
    choice("card_action", card_action, ("keep_active", "freeze_pending_investigation", "close_and_reissue"))
    if disputed_amount <= 0:
        raise Declined("disputed_amount must be a positive number.")
    dispute = {
        "transaction_id": transaction_id,
        "account_id": account_id,
        "card_id": card_id,
        "user_id": user_id,
        "dispute_category": dispute_category,
        "transaction_date": transaction_date,
        "discovery_date": discovery_date,
        "disputed_amount": disputed_amount,
        "transaction_type": transaction_type,
        "card_in_possession": card_in_possession,
        "pin_compromised": pin_compromised,
        "contacted_merchant": contacted_merchant,
        "police_report_filed": police_report_filed,
        "written_statement_provided": written_statement_provided,
        "provisional_credit_eligible": provisional_credit_eligible,
        "provisional_credit_issued": provisional_credit_eligible,
        "provisional_credit_amount": disputed_amount if provisional_credit_eligible else None,
        "customer_max_liability_amount": customer_max_liability_amount,
        "card_action": card_action,
        "is_fraud_category": dispute_category in _FRAUD,
        "pin_shared_voluntarily": pin_compromised == "yes_shared",
        "submitted_at": TODAY,
        "status": "OPEN",
    }
    key = _file(db, "debit_card_disputes", dispute)
    issued = f"Provisional Credit: ISSUED - ${disputed_amount:.2f} credited within 10 business days per Regulation E."
    lines = [
        f"Dispute ID: {key}",
        f"Transaction: {transaction_id}",
        f"Account: {account_id}",
        f"Category: {titled(dispute_category)}",
        f"Disputed Amount: ${disputed_amount:.2f}",
        f"Card Action: {titled(card_action)}",
        issued if provisional_credit_eligible else text(db, "debit_no_credit"),
    ]
    if pin_compromised == "yes_shared":
        lines.append(text(db, "debit_pin"))
    if dispute_category in _FRAUD and disputed_amount > 500 and not police_report_filed:
        lines.append(text(db, "debit_police"))
    return "\n".join(lines)


@tool(writes=True, side="customer")
def submit_cash_back_dispute_0589(db: Database, user_id: str, transaction_id: str) -> str:
    """Dispute the cash back of a transaction."""
    key = _dispute_id(user_id, transaction_id)
    resolved = db["task_config"].get("dispute_settings", {}).get("auto_resolve_disputes")
    record = {"dispute_id": key, "user_id": user_id, "transaction_id": transaction_id, "submitted_at": TODAY}
    record |= {"status": "RESOLVED", "resolution": "APPROVED"} if resolved else {"status": "SUBMITTED"}
    ran = executed(submit_cash_back_dispute_0589.name, user_id=user_id, transaction_id=transaction_id)
    head = f"{text(db, 'cash_back')}\n\n{ran}\n"
    if not add(db, "cash_back_disputes", key, record):
        return head + "Note: Dispute may have already been submitted for this transaction."
    return head + f"Dispute ID: {key}\n{text(db, 'cash_back_resolved' if resolved else 'cash_back_queued')}"


def _dispute_id(user_id: str, transaction_id: str) -> str:
    return "dsp_" + hashed(12, f"dispute:{user_id}:{transaction_id}")


def _file(db: Database, table: str, dispute: Record) -> str:
    key = _dispute_id(dispute["user_id"], dispute["transaction_id"])
    if not add(db, table, key, {"dispute_id": key, **dispute}):
        raise Declined("Dispute may have already been filed for this transaction.")
    return key


DISCOVERABLE = (
    file_credit_card_transaction_dispute_4829,
    file_debit_card_transaction_dispute_6281,
    submit_cash_back_dispute_0589,
)
