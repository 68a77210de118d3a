"""Telecom: a carrier's support line. The agent has the account, and the customer has the phone."""

from tau_domains import Domain
from tau_domains.telecom import carrier, phone_tools, records, review, rules, task_tools

domain = Domain(
    name="telecom",
    tools=[*carrier.TOOLS, *phone_tools.TOOLS, *task_tools.TOOLS],
    records=records.RECORDS,
    rules=rules.rules,
    owner=rules.owner,
    identified_by=("get_customer_by_phone", "get_customer_by_id", "get_customer_by_name"),
    needs_no_consent=("resume_line", "enable_roaming"),
    sync=carrier.sync,
    objections=review.objections,
    excused=review.excused,
    unreachable=review.unreachable,
    explain=review.explain,
    quick=True,
)
