"""A lending library. Replace its records and tools with those of your own business."""

from datetime import date, timedelta
from typing import Literal

from typing_extensions import TypedDict

from tau_domains import Action, Database, Domain, Refusal, tool, transfer_to_human_agents

FORMAT_VERSION = 1  # of this folder's layout

TODAY = "2025-03-10"  # a tool never reads the clock: the same calls must always give the same result
MAX_RENEWALS = 2


class Member(TypedDict):
    member_id: str
    name: str
    email: str
    zip: str
    loan_ids: list[str]


class Loan(TypedDict):
    loan_id: str
    member_id: str
    title: str
    due: str
    renewals: int
    status: Literal["out", "lost"]
    replacement_fee: float


@tool
def find_member(db: Database, email: str) -> str:
    """Look up a member's id from their email address.

    Args:
        email: The address on the account.
    """
    for member_id, member in db["members"].items():
        if member["email"].lower() == email.lower():
            return member_id
    raise Refusal("Member not found")


@tool
def get_member(db: Database, member_id: str) -> dict[str, object]:
    """Read a member's profile, with their loans.

    Args:
        member_id: For example 'M100'.
    """
    if member_id not in db["members"]:
        raise Refusal("Member not found")
    member = db["members"][member_id]
    return {**member, "loans": [db["loans"][loan_id] for loan_id in member["loan_ids"]]}


@tool(writes=True)
def renew_loan(db: Database, loan_id: str, weeks: int) -> dict[str, object]:
    """Move a loan's due date back.

    Args:
        loan_id: For example 'L100'.
        weeks: How many weeks to add.
    """
    if loan_id not in db["loans"]:
        raise Refusal("Loan not found")
    if not 1 <= weeks <= 3:
        raise Refusal("A renewal adds 1 to 3 weeks")
    loan = db["loans"][loan_id]
    loan["due"] = str(date.fromisoformat(loan["due"]) + timedelta(weeks=weeks))
    loan["renewals"] += 1
    return loan


@tool(writes=True)
def report_lost(db: Database, loan_id: str) -> dict[str, object]:
    """Record that a borrowed book is lost. The member then owes its replacement fee.

    Args:
        loan_id: For example 'L100'.
    """
    if loan_id not in db["loans"]:
        raise Refusal("Loan not found")
    db["loans"][loan_id]["status"] = "lost"
    return db["loans"][loan_id]


def rules(db: Database, action: Action) -> str | None:
    """Why the policy forbids this write, or None. The tools leave the policy to the agent: that is what is tested."""
    loan = db["loans"].get(str(action.arguments.get("loan_id")))
    if loan is None or action.name != "renew_loan":
        return None
    if loan["status"] == "lost" or loan["due"] < TODAY:
        return "a loan that is lost or overdue cannot be renewed"
    if loan["renewals"] >= MAX_RENEWALS:
        return f"a loan can be renewed only {MAX_RENEWALS} times"
    return None


def owner(db: Database, action: Action) -> str | None:
    """The member whose records this call touches."""
    loan = db["loans"].get(str(action.arguments.get("loan_id")))
    member_id = str(loan["member_id"] if loan else action.arguments.get("member_id"))
    return member_id if member_id in db["members"] else None


domain = Domain(
    name="library",
    tools=[find_member, get_member, renew_loan, report_lost, transfer_to_human_agents],
    records={"members": Member, "loans": Loan},
    rules=rules,
    owner=owner,
    identified_by=["find_member"],
)
