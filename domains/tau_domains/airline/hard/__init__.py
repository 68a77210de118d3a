"""Airline's `hard` suite: bookings, changes, cancellations, bags and delays, under a handbook of dated rules."""

from tau_domains import Domain
from tau_domains.airline.hard import rules
from tau_domains.airline.hard.tools import TOOLS

domain = Domain(
    name="airline",
    tools=TOOLS,
    unordered=("reservations.payment_history", "reservations.passengers", "reservations.bags", "users.reservations"),
    rules=rules.rules,
    owner=rules.owner,
)
