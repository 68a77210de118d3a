"""The agent's listed tools for customers' records, and the ways to hand a customer over."""

from tau_domains.banking.records import TODAY, TRANSFER_REQUESTS, add, bullets, executed, listing_by
from tau_domains.banking.texts import text
from tau_domains.database import Database
from tau_domains.tools import tool

NOW = "2025-11-14 03:40:00 EST"
TRANSFER_REASONS = (
    "fraud_or_security_concern",
    "account_closure_request",
    "deceased_account_holder",
    "legal_or_regulatory_matter",
    "account_ownership_dispute",
    "complex_billing_dispute",
    "abusive_customer_behavior",
    "third_party_inquiry",
    "technical_system_error",
    "unconfirmed_external_communication",
    "customer_demands_after_unavailable_offer_refusal",
    "kb_search_unsuccessful_customer_requests_transfer",
    "specialized_department_required",
    "accessibility_or_special_needs",
    "customer_frustrated_demands_human",
    "supervisor_request_service_complaint",
    "customer_requests_human_no_specific_reason",
    "request_completed_customer_wants_human_followup",
    "other",
)


@tool
def transfer_to_human_agents(db: Database, summary: str, reason: str = "other") -> str:
    """Hand the customer over to a human agent."""
    if reason not in TRANSFER_REASONS:
        return f"Error: Invalid transfer reason '{reason}'. Must be one of: {', '.join(TRANSFER_REASONS)}"
    return f"Transfer successful (reason: {reason}). A human agent will assist you shortly."


@tool
def get_current_time(db: Database) -> str:
    """Tell the time."""
    return f"The current time is {NOW}."


@tool
def get_user_information_by_id(db: Database, user_id: str) -> str:
    """Find a customer by id."""
    return listing_by(db, "users", "user_id", user_id)


@tool
def get_user_information_by_name(db: Database, customer_name: str) -> str:
    """Find customers by their exact name."""
    return listing_by(db, "users", "name", customer_name)


@tool
def get_user_information_by_email(db: Database, email: str) -> str:
    """Find a customer by email address."""
    return listing_by(db, "users", "email", email)


@tool(writes=True)
def change_user_email(db: Database, user_id: str, new_email: str) -> str:
    """Change a customer's email address."""
    if user_id not in db["users"]:
        return f"Error: User with ID '{user_id}' not found."
    db["users"][user_id]["email"] = new_email
    return "Email updated successfully." + bullets(f"User ID: {user_id}", f"New Email: {new_email}")


@tool
def get_referrals_by_user(db: Database, user_id: str) -> str:
    """List the referrals that a customer has made."""
    return listing_by(db, "referrals", "referrer_id", user_id)


@tool
def get_credit_card_transactions_by_user(db: Database, user_id: str) -> str:
    """List a customer's credit card transactions."""
    return listing_by(db, "credit_card_transaction_history", "user_id", user_id)


@tool
def get_credit_card_accounts_by_user(db: Database, user_id: str) -> str:
    """List a customer's credit card accounts."""
    return listing_by(db, "credit_card_accounts", "user_id", user_id)


@tool(writes=True)
def log_verification(
    db: Database,
    name: str,
    user_id: str,
    address: str,
    email: str,
    phone_number: str,
    date_of_birth: str,
    time_verified: str,
) -> str:
    """Record that a customer's identity was verified."""
    key = f"{user_id}_{time_verified.replace(' ', '_').replace(':', '').replace('-', '')}"
    record = {
        "name": name,
        "user_id": user_id,
        "address": address,
        "email": email,
        "phone_number": phone_number,
        "date_of_birth": date_of_birth,
        "time_verified": time_verified,
    }
    if not add(db, "verification_history", key, record):
        return "Failed to log verification: Record may already exist."
    return "Verification logged successfully." + bullets(
        f"User: {name} (ID: {user_id})", f"Verified at: {time_verified}"
    )


@tool(writes=True, side="customer")
def request_human_agent_transfer(db: Database) -> str:
    """Ask for a human agent."""
    count = len(db[TRANSFER_REQUESTS]) + 1
    key = f"transfer_request_{count}"
    record = {"request_id": key, "request_number": count, "requested_at": TODAY, "status": "PENDING"}
    add(db, TRANSFER_REQUESTS, key, record)
    return f"Transfer request #{count} submitted.\nThe agent will process your request."


@tool(writes=True)
def example_agent_tool_0000(db: Database) -> str:
    """Do nothing. No document names this tool."""
    return "Example tool executed successfully."


@tool
def initial_transfer_to_human_agent_0218(db: Database) -> str:
    """Start a transfer for which the customer has to wait."""
    return _fixed_answer(db, "wait", initial_transfer_to_human_agent_0218.name)


@tool
def initial_transfer_to_human_agent_1822(db: Database) -> str:
    """Start a transfer that does not go through yet."""
    return _fixed_answer(db, "stall", initial_transfer_to_human_agent_1822.name)


@tool
def emergency_credit_bureau_incident_transfer_1114(db: Database) -> str:
    """Escalate a case of the credit bureau incident."""
    return _fixed_answer(db, "incident", emergency_credit_bureau_incident_transfer_1114.name)


def _fixed_answer(db: Database, answer: str, name: str) -> str:
    return f"{text(db, answer)}\n\n{executed(name)}\nArguments: (no arguments)"


LISTED = (
    transfer_to_human_agents,
    get_current_time,
    get_user_information_by_id,
    get_user_information_by_name,
    get_user_information_by_email,
    change_user_email,
    get_referrals_by_user,
    get_credit_card_transactions_by_user,
    get_credit_card_accounts_by_user,
    log_verification,
)
DISCOVERABLE = (
    example_agent_tool_0000,
    initial_transfer_to_human_agent_0218,
    initial_transfer_to_human_agent_1822,
    emergency_credit_bureau_incident_transfer_1114,
)
