"""The constants that set how hard the `hard` suite is. Raising any of them makes it harder."""

REQUESTS = 6
"""Requests in a task, before its closing question."""
RECORDS_PER_REQUEST = 3
"""Items in one return or warranty claim. A cancellation, or a check for price drops, covers one record fewer."""
CANDIDATES = 4
"""Each record is the one, out of this many drawn, to which the most exceptions apply."""
NOTICES = 3
"""The most notices that amend one article."""
FOLLOW_UP_RATE = 0.4
"""The share of notices that a later one withdraws, moves or corrects."""
LOOK_ALIKE_RATE = 0.4
"""The share of figures that also have an article that does not apply."""
HOUSEHOLD_NOTE_RATE = 0.4
"""The share of case notes that are filed under the other member of the household."""
BUDGET_ITEMS = 4
"""Retail: items to be chosen together under one budget. At most 5."""
FLEXIBLE_DAYS = 2
"""Airline: days over which the cheapest itinerary must be found. At most 4."""
