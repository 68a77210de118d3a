"""Retail's `hard` suite: returns, warranties, price drops and pending orders, under a handbook of dated rules."""

from tau_domains import Domain
from tau_domains.retail.hard import rules
from tau_domains.retail.hard.tools import TOOLS

domain = Domain(
    name="retail",
    tools=TOOLS,
    unordered=("orders.payment_history", "orders.items"),
    rules=rules.rules,
    owner=rules.owner,
    identified_by=("find_user_id_by_email", "find_user_id_by_name_zip"),
)
