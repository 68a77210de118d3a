"""Airline: booking, changing and cancelling flights."""

from tau_domains import Domain
from tau_domains.airline.tools import TOOLS

domain = Domain(
    name="airline",
    tools=TOOLS,
    unordered=("reservations.payment_history", "reservations.passengers", "users.reservations"),
)
