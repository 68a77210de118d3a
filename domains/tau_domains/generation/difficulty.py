"""The constants that set how hard the `hard` suite is. Raising any of them makes it harder."""

RETAIL_REQUESTS, AIRLINE_REQUESTS = 4, 7
"""Requests in a task, before its closing question. At most 9. A retail request covers more records."""
RECORDS_PER_REQUEST = 3
"""Items or trips in one return or claim, from 2 to 4. A cancellation or a check of prices covers one fewer."""
CANDIDATES = 4
"""Each record is the one, out of this many drawn, to which the most exceptions apply."""
NOTICES = 3
"""The most notices that amend one article."""
FOLLOW_UP_RATE = 0.4
"""The share of notices that a later one withdraws, moves or corrects, and of those that are withdrawn in turn."""
LATE_CHANGE_RATE = 0.6
"""The share of returns and bookings in which the customer changes a detail when first asked to confirm."""
LOOK_ALIKE_RATE = 0.4
"""The share of figures that also have an article that does not apply."""
BULLETINS = 120
"""Bulletins on each sort of amount."""
BULLETIN_NOTICE_RATE = 0.3
"""The share of bulletins that a notice amends or withdraws."""
BULLETIN_EXCEPTION_RATE = 0.5
"""The share of bulletins that have an exception."""
HOUSEHOLD_NOTE_RATE = 0.4
"""The share of case notes that are filed under the other member of the household."""
BUDGET_ITEMS = 5
"""Retail: items to be chosen together under one budget. At most 5."""
FLEXIBLE_DAYS = 4
"""Airline: days over which the cheapest itinerary must be found. At most 4."""
