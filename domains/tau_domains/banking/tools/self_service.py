"""What customers do themselves: apply, refer, spend, deposit and look up their card's digits."""

from tau_domains.banking.checks import Declined, find_account, find_credit_account, positive
from tau_domains.banking.records import TODAY, add, bullets, executed, hashed, hashed_digits, is_open, money
from tau_domains.banking.texts import text
from tau_domains.database import Database
from tau_domains.tools import tool

_RATES: dict[str, tuple[float, dict[str, float]]] = {
    "Bronze Rewards Card": (1.0, {}),
    "Silver Rewards Card": (1.0, {"Travel": 4.0, "Software": 4.0}),
    "Gold Rewards Card": (2.5, {}),
    "Platinum Rewards Card": (10.0, {}),
    "Business Bronze Rewards Card": (1.0, {}),
    "Business Silver Rewards Card": (1.0, {"Travel": 10.0, "Software": 10.0}),
    "Green Rewards Card": (1.0, {"Sustainable": 3.0}),
    "Business Gold Rewards Card": (1.0, {"Operations": 2.5}),
    "Business Platinum Rewards Card": (1.5, {"Travel": 4.0, "Software": 4.0, "Media": 4.0}),
    "Silver Zoom Card": (1.0, {"Transportation": 3.0}),
    "Diamond Elite Card": (5.0, {}),
    "EcoCard": (1.0, {"Green": 5.0}),
    "Crypto-Cash Back": (2.0, {}),
}
"""Each card's usual reward rate, and the categories that earn another."""


@tool(writes=True, side="customer")
def apply_for_credit_card(
    db: Database, card_type: str, customer_name: str, annual_income: float, rho_bank_subscription: bool = False
) -> str:
    """Apply for a credit card."""
    if card_type not in _RATES:
        return f"Error: Invalid card_type '{card_type}'. Must be one of: {sorted(_RATES)}"
    income = float(annual_income)
    key = hashed(16, f"credit_card:{card_type}:{customer_name}:{income}:{rho_bank_subscription}")
    record = {
        "application_id": key,
        "card_type": card_type,
        "customer_name": customer_name,
        "annual_income": income,
        "rho_bank_subscription": rho_bank_subscription,
        "status": "PENDING",
        "date": TODAY,
    }
    if not add(db, "credit_card_applications", key, record):
        return f"Failed to submit application: Record ID '{key}' may already exist."
    return f"Credit card application submitted:\n{text(db, 'applied')}"


@tool(writes=True, side="customer")
def submit_referral(db: Database, user_id: str, account_type: str) -> str:
    """Refer someone for an account."""
    key = hashed(16, f"referral:{user_id}:{account_type}")
    if not _add_referral(db, key, user_id, account_type):
        return f"Failed to submit referral: Record ID '{key}' may already exist."
    details = bullets(
        f"Referral ID: {key}",
        f"Referrer ID: {user_id}",
        f"Account Type: {account_type}",
        "Status: NO_PROGRESS",
        f"Date: {TODAY}",
    )
    return f"Referral request submitted successfully!{details}\n\n{text(db, 'referred')}"


@tool(writes=True, side="customer")
def submit_transaction(
    db: Database, user_id: str, credit_card_type: str, merchant_name: str, amount: float, category: str
) -> str:
    """Pay a merchant by credit card."""
    if credit_card_type not in _RATES:
        return f"Error: Unknown credit card type '{credit_card_type}'. Available types: {list(_RATES)}"
    usual, others = _RATES[credit_card_type]
    rate = others.get(category, usual)
    points = int(amount * rate)
    key = "txn_" + hashed(12, f"transaction:{user_id}:{credit_card_type}:{merchant_name}:{amount:.2f}:{category}")
    record = {
        "transaction_id": key,
        "user_id": user_id,
        "credit_card_type": credit_card_type,
        "merchant_name": merchant_name,
        "transaction_amount": f"${amount:.2f}",
        "transaction_date": TODAY,
        "category": category,
        "status": "COMPLETED",
        "rewards_earned": f"{points} points",
    }
    if not add(db, "credit_card_transaction_history", key, record):
        return f"Failed to submit transaction: Record ID '{key}' may already exist."
    return "Transaction submitted successfully!" + bullets(
        f"Transaction ID: {key}",
        f"User ID: {user_id}",
        f"Card Type: {credit_card_type}",
        f"Merchant: {merchant_name}",
        f"Amount: ${amount:.2f}",
        f"Category: {category}",
        f"Date: {TODAY}",
        f"Rewards Earned: {points} points ({rate}% cashback rate)\n",
    )


@tool(writes=True, side="customer")
def get_referral_link(db: Database, user_id: str, card_name: str) -> str:
    """Make a link that refers someone for a card."""
    key = hashed(16, f"referral_link:{user_id}:{card_name}")
    head = f"{text(db, 'link')}\n\n{executed(get_referral_link.name, user_id=user_id, card_name=card_name)}\n"
    if not _add_referral(db, key, user_id, card_name):
        return head + "Note: A referral link for this card may have already been generated."
    return head + f"Referral ID: {key}\nReferral link: https://rhobank.com/refer/{key}"


@tool(side="customer")
def get_card_last_4_digits(db: Database, credit_card_account_id: str) -> str:
    """Look up the last four digits of a credit card."""
    find_credit_account(db, str(credit_card_account_id))
    digits = hashed_digits(4, 64, f"card_last4:{credit_card_account_id}")  # upstream ignores any stored digits
    ran = executed(get_card_last_4_digits.name, credit_card_account_id=credit_card_account_id)
    return f"Card information retrieved successfully.\n\n{ran}\nLast 4 digits of card: {digits}"


@tool(writes=True, side="customer")
def deposit_check_3847(db: Database, account_id: str, check_amount: float) -> str:
    """Deposit a check."""
    amount = positive(
        check_amount, f"Invalid check amount '{check_amount}'. Must be a number.", "Check amount must be positive."
    )
    account = find_account(db, account_id)
    if not is_open(account):
        raise Declined(f"Account '{account_id}' is not active.")
    balance = money(account)
    account["current_holdings"] = f"${balance + amount:.2f}"
    ran = executed(deposit_check_3847.name, account_id=account_id, check_amount=check_amount)
    return f"{text(db, 'deposited')}\n\n{ran}\nCheck deposit processed!" + bullets(
        f"Account: {account_id}",
        f"Check Amount: ${amount:.2f}",
        f"Previous Balance: ${balance:.2f}",
        f"New Balance: ${balance + amount:.2f}",
    )


def _add_referral(db: Database, key: str, user_id: str, account_type: str) -> bool:
    record = {
        "referral_id": key,
        "referrer_id": user_id,
        "referred_account_type": account_type,
        "referral_status": "NO_PROGRESS",
        "date": TODAY,
    }
    return add(db, "referrals", key, record)


DISCOVERABLE = (get_referral_link, get_card_last_4_digits, deposit_check_3847)
