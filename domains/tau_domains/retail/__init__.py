"""Retail: a shop's orders, returns and exchanges."""

from tau_domains import Domain
from tau_domains.retail import records, rules
from tau_domains.retail.tools import TOOLS

domain = Domain(
    name="retail",
    tools=TOOLS,
    records=records.RECORDS,
    unordered=("orders.payment_history", "orders.items"),
    rules=rules.rules,
    owner=rules.owner,
    quick=True,
    identified_by=("find_user_id_by_email", "find_user_id_by_name_zip"),
)
