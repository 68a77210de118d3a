"""The telecom policy as code. It also judges conversations on Sierra's suite, so it forbids only what theirs does too.

A call that names something that does not exist breaks no rule: the backend turns it down.
"""

from tau_domains import Action, Database
from tau_domains.database import Record
from tau_domains.telecom.carrier import bills_of, contract_ended

MOST_REFUEL_GB = 2


def owner(db: Database, action: Action) -> str | None:
    """Return the customer whose account, line or bill the call names."""
    key = action.arguments.get("customer_id", action.arguments.get("id"))
    for customer in db["customers"].values():
        if key in (customer["customer_id"], *customer["line_ids"], *customer["bill_ids"]):
            return str(customer["customer_id"])
    return None


def rules(db: Database, action: Action) -> str | None:
    """Return why the policy forbids this write in this state, or None."""
    customer, line, bill = (_named(db, action, kind) for kind in ("customer", "line", "bill"))
    if action.name == "send_payment_request" and bill and bill["status"] != "Overdue":
        return f"a payment request needs an overdue bill, and {bill['bill_id']} is {bill['status']}"
    if action.name == "resume_line" and customer and line:
        if contract_ended(line):
            return f"the contract of {line['line_id']} has ended, so it cannot be resumed"
        if unpaid := bills_of(db, customer, "Overdue", "Awaiting Payment"):
            return f"a line cannot be resumed until {unpaid[0]['bill_id']} is paid"
    if action.name == "refuel_data" and line:
        amount = action.arguments.get("gb_amount")
        if isinstance(amount, int | float) and amount > MOST_REFUEL_GB - line["data_refueling_gb"] + 1e-6:
            return f"at most {MOST_REFUEL_GB} GB can be added to a line"
    return None


def _named(db: Database, action: Action, kind: str) -> Record | None:
    key = action.arguments.get(f"{kind}_id")
    return db[f"{kind}s"].get(key) if isinstance(key, str) else None
