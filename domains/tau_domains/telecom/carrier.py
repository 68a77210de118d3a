"""The agent's tools, over the carrier's records. They enforce little: the policy is the agent's job."""

from collections.abc import Iterator
from itertools import count
from typing import Annotated

from pydantic import WithJsonSchema

from tau_domains import Database, Refusal, tool, transfer_to_human_agents
from tau_domains.database import Record

TODAY = "2025-02-25"
CYCLE_END = "2025-02-28"

_TABLES = {"L": "lines", "D": "devices", "B": "bills", "C": "customers", "P": "plans"}


@tool
def get_customer_by_phone(db: Database, phone_number: str) -> Record:
    """Find a customer by their contact number or by the number of one of their lines.

    Args:
        phone_number: With its dashes, for example '555-010-0199'.
    """
    if customer := customer_with_number(db, phone_number):
        return customer
    raise Refusal(f"Customer with phone number {phone_number} not found")


@tool
def get_customer_by_id(db: Database, customer_id: str) -> Record:
    """Read a customer's account, with the ids of their lines and bills.

    Args:
        customer_id: For example 'C0042'.
    """
    return find(db, "customers", customer_id)


@tool
def get_customer_by_name(db: Database, full_name: str, dob: str) -> list[Record]:
    """List the customers who have this name and date of birth.

    Args:
        full_name: First and last name, in any letter case.
        dob: The date of birth, as YYYY-MM-DD.
    """
    customers = db["customers"].values()
    return [c for c in customers if c["full_name"].lower() == full_name.lower() and c["date_of_birth"] == dob]


@tool
def get_details_by_id(db: Database, id: str) -> Record:
    """Read one line, device, bill, customer or plan.

    Args:
        id: The record's id, which starts with L, D, B, C or P.
    """
    if id[:1] not in _TABLES:
        raise Refusal(f"Unknown ID format or type: {id}")
    return find(db, _TABLES[id[0]], id)


@tool(writes=True)
def suspend_line(db: Database, customer_id: str, line_id: str, reason: str) -> Record:
    """Suspend an active line.

    Args:
        customer_id: The customer who has the line.
        line_id: The line to suspend.
        reason: Why it is suspended.
    """
    line = own_line(db, customer_id, line_id)
    if line["status"] != "Active":
        raise Refusal("Line must be active to suspend")
    line.update(status="Suspended", suspension_start_date=TODAY)
    return {"message": "Line suspended successfully. $5/month holding fee will apply.", "line": line}


@tool(writes=True)
def resume_line(db: Database, customer_id: str, line_id: str) -> Record:
    """Make a line active that is suspended or awaits activation.

    Args:
        customer_id: The customer who has the line.
        line_id: The line to resume.
    """
    line = own_line(db, customer_id, line_id)
    if line["status"] not in ("Suspended", "Pending Activation"):
        raise Refusal("Line must be suspended to resume")
    line.update(status="Active", suspension_start_date=None)
    return {"message": "Line resumed successfully", "line": line}


@tool
def get_bills_for_customer(
    db: Database, customer_id: str, limit: Annotated[int, WithJsonSchema({"default": 12, "type": "integer"})] = 12
) -> list[Record]:
    """List a customer's bills, the latest first.

    Args:
        customer_id: Whose bills to list.
        limit: The most bills to return.
    """
    bills = bills_of(db, find(db, "customers", customer_id))
    return sorted(bills, key=lambda bill: bill["issue_date"], reverse=True)[: int(limit)]


@tool(writes=True)
def send_payment_request(db: Database, customer_id: str, bill_id: str) -> str:
    """Send a request to pay a bill to the customer's phone. It does not check that the bill is owed.

    Args:
        customer_id: Who is to pay. They can have one open request at a time.
        bill_id: The bill to pay.
    """
    customer = find(db, "customers", customer_id)
    if bills_of(db, customer, "Awaiting Payment"):
        raise Refusal("A bill is already awaiting payment for this customer")
    if bill_id not in customer["bill_ids"]:
        raise Refusal(f"Bill {bill_id} not found for customer {customer_id}")
    find(db, "bills", bill_id)["status"] = "Awaiting Payment"
    return f"Payment request sent to the customer for bill {bill_id}"


@tool
def get_data_usage(db: Database, customer_id: str, line_id: str) -> Record:
    """Read how much data a line has used in this cycle, its plan's limit and what has been added to it.

    Args:
        customer_id: The customer who has the line.
        line_id: The line to look at.
    """
    line = own_line(db, customer_id, line_id)
    return {
        "line_id": line_id,
        "data_used_gb": str(line["data_used_gb"]),
        "data_limit_gb": str(find(db, "plans", line["plan_id"])["data_limit_gb"]),
        "data_refueling_gb": str(line["data_refueling_gb"]),
        "cycle_end_date": CYCLE_END,
    }


@tool(writes=True)
def enable_roaming(db: Database, customer_id: str, line_id: str) -> str:
    """Allow a line to use data abroad. The phone has a roaming switch of its own.

    Args:
        customer_id: The customer who has the line.
        line_id: The line that may roam.
    """
    return _set_roaming(own_line(db, customer_id, line_id), enabled=True)


@tool(writes=True)
def disable_roaming(db: Database, customer_id: str, line_id: str) -> str:
    """Stop a line from using data abroad.

    Args:
        customer_id: The customer who has the line.
        line_id: The line that may not roam.
    """
    return _set_roaming(own_line(db, customer_id, line_id), enabled=False)


@tool(writes=True)
def refuel_data(db: Database, customer_id: str, line_id: str, gb_amount: float) -> Record:
    """Add data to a line for this cycle, and put the charge on the customer's next bill.

    Args:
        customer_id: The customer who has the line.
        line_id: The line that gets the data.
        gb_amount: How many gigabytes to add.
    """
    line = own_line(db, customer_id, line_id)
    if gb_amount <= 0:
        raise Refusal("Refuel amount must be positive")
    price = find(db, "plans", line["plan_id"])["data_refueling_price_per_gb"]
    charge = gb_amount * price
    line["data_refueling_gb"] += gb_amount
    customer = db["customers"][customer_id]
    drafts = bills_of(db, customer, "Draft")
    bill = drafts[0] if drafts else add_bill(db, customer, _unused_bill_id(db), "2025-03", "Draft")
    add_charge(bill, f"Data refueling: {gb_amount} GB at ${price}/GB", charge)
    return {
        "message": f"Successfully added {gb_amount} GB of data for line {line_id} for ${charge:.2f}",
        "new_data_refueling_gb": str(line["data_refueling_gb"]),
        "charge": str(charge),
    }


TOOLS = [
    get_customer_by_phone,
    get_customer_by_id,
    get_customer_by_name,
    get_details_by_id,
    suspend_line,
    resume_line,
    get_bills_for_customer,
    send_payment_request,
    get_data_usage,
    enable_roaming,
    disable_roaming,
    transfer_to_human_agents,
    refuel_data,
]


def sync(db: Database) -> None:
    """Carry the line's state to the phone's surroundings, and a payment to its bill.

    The phone itself is left alone: it notices a suspended or resumed line only at its next search.
    """
    around = db["user"]["surroundings"]
    if around["phone_number"] is None:
        return
    line = callers_line(db)
    around["line_active"] = line["status"] == "Active"
    around["roaming_allowed"] = line["roaming_enabled"]
    allowance = find(db, "plans", line["plan_id"])["data_limit_gb"] + line["data_refueling_gb"]
    around["mobile_data_usage_exceeded"] = line["data_used_gb"] >= allowance
    if (request := around["payment_request"]) and request["paid"]:
        find(db, "bills", request["bill_id"])["status"] = "Paid"
        around["payment_request"] = None
    if around["payment_request"] is None and (due := bills_of(db, caller(db), "Awaiting Payment")):
        around["payment_request"] = {"bill_id": due[0]["bill_id"], "amount_due": due[0]["total_due"], "paid": False}


def find(db: Database, table: str, key: str) -> Record:
    if key not in db[table]:
        raise Refusal(f"{table.removesuffix('s').capitalize()} with ID {key} not found")
    return db[table][key]


def own_line(db: Database, customer_id: str, line_id: str) -> Record:
    if line_id not in find(db, "customers", customer_id)["line_ids"]:
        raise Refusal(f"Line {line_id} not found for customer {customer_id}")
    return find(db, "lines", line_id)


def bills_of(db: Database, customer: Record, *statuses: str) -> list[Record]:
    """Return the customer's bills that have one of these statuses, or all of them."""
    bills = [find(db, "bills", key) for key in customer["bill_ids"]]
    return [bill for bill in bills if not statuses or bill["status"] in statuses]


def customer_with_number(db: Database, number: str) -> Record | None:
    lines = {line["line_id"] for line in _scan(db, "lines") if line["phone_number"] == number}
    customers = _scan(db, "customers")
    return next((c for c in customers if c["phone_number"] == number or not lines.isdisjoint(c["line_ids"])), None)


def caller(db: Database) -> Record:
    """Return the customer who holds the phone, read-only."""
    customer: Record = get_customer_by_phone(db, db["user"]["surroundings"]["phone_number"])
    return customer


def callers_line(db: Database) -> Record:
    """Return the phone's line, read-only."""
    number = db["user"]["surroundings"]["phone_number"]
    for line in _scan(db, "lines"):
        if line["phone_number"] == number:
            return line
    raise Refusal(f"Line with phone number {number} not found")


def contract_ended(line: Record) -> bool:
    return bool(line["contract_end_date"] and line["contract_end_date"] < TODAY)


def add_bill(db: Database, customer: Record, bill_id: str, month: str, status: str) -> Record:
    """Give the customer an empty bill for a month of 31 days."""
    db["bills"][bill_id] = {
        "bill_id": bill_id,
        "customer_id": customer["customer_id"],
        "period_start": f"{month}-01",
        "period_end": f"{month}-31",
        "issue_date": f"{month}-01",
        "total_due": 0.0,
        "due_date": f"{month}-15",
        "line_items": [],
        "status": status,
    }
    customer["bill_ids"].append(bill_id)
    return db["bills"][bill_id]


def add_charge(bill: Record, description: str, amount: float) -> None:
    bill["line_items"].append({"description": description, "amount": amount, "date": TODAY, "item_type": "Charge"})
    bill["total_due"] += amount


def _set_roaming(line: Record, *, enabled: bool) -> str:
    word = "enabled" if enabled else "disabled"
    if line["roaming_enabled"] == enabled:
        return f"Roaming was already {word}"
    line["roaming_enabled"] = enabled
    return f"Roaming {word} successfully"


def _unused_bill_id(db: Database) -> str:
    """Upstream draws one at random, so its episodes cannot always be replayed."""
    return next(key for number in count(1) if (key := f"B{number:08x}") not in db["bills"])


def _scan(db: Database, name: str) -> Iterator[Record]:
    """Yield a table's records read-only. In a write, `values()` would copy every one."""
    table = db[name]
    return filter(None, map(table.peek, table))
