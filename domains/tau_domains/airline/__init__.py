"""Airline: booking, changing and cancelling flights."""

from tau_domains import Domain
from tau_domains.airline import rules
from tau_domains.airline.records import RECORDS
from tau_domains.airline.tools import TOOLS

domain = Domain(
    name="airline",
    tools=TOOLS,
    records=RECORDS,
    unordered=("reservations.payment_history", "reservations.passengers", "users.reservations"),
    rules=rules.rules,
    owner=rules.owner,
    quick=True,
)
