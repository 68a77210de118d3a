"""The airline policy as code. It forbids only what the suite's own policy clearly does.

A call does not carry the conversation, so whatever turns on the customer's words gets the benefit of the doubt.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tau_domains import Action, Database
from tau_domains.airline.tools import TOOLS
from tau_domains.database import Record
from tau_domains.suites.edition import Quirk

CABINS = ("basic_economy", "economy", "business")
MEMBERSHIPS = ("regular", "silver", "gold")
MAX_PASSENGERS = 5
MAX_METHODS = {"certificate": 1, "credit_card": 1, "gift_card": 3}
A_DAY_AGO = "2024-05-14T15:00:00"
COMPENSATION = {"cancelled": 100, "delayed": 50}

Arguments = Mapping[str, Any]


def rules(db: Database, action: Action) -> str | None:
    """Why the policy forbids this write in this state, or None. A call that cannot run is the tool's to answer."""
    rule, customer = _RULES.get(action.name), owner(db, action)
    if rule is None or customer not in db["users"]:
        return None
    if next(tool for tool in TOOLS if tool.name == action.name).problem(action.arguments):
        return None
    return rule(db, db["users"][str(customer)], action.arguments)


def owner(db: Database, action: Action) -> str | None:
    """The customer whose profile or reservation the call names."""
    user_id, reservation_id = action.arguments.get("user_id"), action.arguments.get("reservation_id")
    if reservation_id in db["reservations"]:
        return str(db["reservations"][str(reservation_id)]["user_id"])
    return str(user_id) if user_id in db["users"] else None


def free_bags(membership: str, cabin: str, passengers: int, most: int | None = None) -> int:
    each = MEMBERSHIPS.index(membership) + CABINS.index(cabin)
    return min(each, most or each) * passengers


def statuses(db: Database, reservation: Record) -> list[str | None]:
    return [_day(db, segment).get("status") for segment in reservation["flights"]]


def flown(db: Database, reservation: Record) -> bool:
    return any(status in ("flying", "landed") for status in statuses(db, reservation))


def free_to_cancel(db: Database, reservation: Record) -> bool:
    """Whether a trip that has not begun can be cancelled whatever the reason."""
    recent = reservation["created_at"] >= A_DAY_AGO
    return recent or "business" in _cabins(db, reservation) or "cancelled" in statuses(db, reservation)


def qualifies(db: Database, user: Record, reservation: Record) -> bool:
    """Whether a disruption of this reservation can earn compensation."""
    return (
        user["membership"] != "regular" or reservation["insurance"] == "yes" or "business" in _cabins(db, reservation)
    )


def _day(db: Database, segment: Record) -> Record:
    day: Record = db["flights"].get(segment["flight_number"], {}).get("dates", {}).get(segment["date"], {})
    return day


def _cabins(db: Database, reservation: Record) -> list[str]:
    """The cabins that a reservation may be in. Where a change is not stored, only the fares paid give it away."""
    cabins = [reservation["cabin"]]
    if db.edition.has(Quirk.CABIN_NOT_STORED) and len(reservation["payment_history"]) > 1:
        fares = [(segment["price"], _day(db, segment).get("prices", {})) for segment in reservation["flights"]]
        cabins += [cabin for cabin in CABINS if all(prices.get(cabin) == paid for paid, prices in fares)]
    return cabins


def _book(db: Database, user: Record, given: Arguments) -> str | None:
    passengers = len(given["passengers"])
    if passengers > MAX_PASSENGERS:
        return f"a reservation holds at most {MAX_PASSENGERS} passengers, not {passengers}"
    used = {payment["payment_id"] for payment in given["payment_methods"]}
    sources = Counter(method["source"] for key, method in user["payment_methods"].items() if key in used)
    for source, limit in MAX_METHODS.items():
        if sources[source] > limit:
            return f"a booking is paid with {sources[source]} {source.replace('_', ' ')}s, and the limit is {limit}"
    due = max(
        0,
        given["total_baggages"] - free_bags(user["membership"], given["cabin"], passengers, db.edition.most_free_bags),
    )
    return _misbilled(given, due, due)


def _change_bags(db: Database, user: Record, given: Arguments) -> str | None:
    reservation = db["reservations"][given["reservation_id"]]
    added, paid = given["total_baggages"] - reservation["total_baggages"], reservation["nonfree_baggages"]
    if added < 0:
        return "checked bags cannot be removed"
    free = [
        free_bags(user["membership"], cabin, len(reservation["passengers"]), db.edition.most_free_bags)
        for cabin in _cabins(db, reservation)
    ]
    # After a cabin change, the bags that were already there may stay billed as they were.
    least = min(max(0, given["total_baggages"] - max(free)), paid + added)
    return _misbilled(given, least, max(paid, given["total_baggages"] - min(free)))


def _misbilled(given: Arguments, least: int, most: int) -> str | None:
    total, billed = given["total_baggages"], given["nonfree_baggages"]
    if least <= billed <= most:
        return None
    return f"the bag allowance leaves {least if billed < least else most} of {total} to pay for, not {billed}"


def _change_flights(db: Database, user: Record, given: Arguments) -> str | None:
    reservation = db["reservations"][given["reservation_id"]]
    cabins = _cabins(db, reservation)
    if given["cabin"] not in cabins and not db.edition.cabin_change_after_flying and flown(db, reservation):
        return "the cabin cannot change once a flight has been flown"
    if _keys(given["flights"]) == _keys(reservation["flights"]):
        return None
    # Leaving basic economy in the same call is short for two changes that are each allowed.
    if {given["cabin"], *cabins} == {"basic_economy"}:
        return "the flights of a basic economy reservation cannot be changed"
    if any(segment["flight_number"] not in db["flights"] for segment in given["flights"]):
        return None
    new = [db["flights"][segment["flight_number"]] for segment in given["flights"]]
    if not _same_trip(reservation, new):
        return "a change must keep the origin, the destination and the type of trip"
    return None


def _keys(segments: Sequence[Record]) -> list[tuple[str, str]]:
    return sorted((segment["flight_number"], segment["date"]) for segment in segments)


def _same_trip(reservation: Record, flights: Sequence[Record]) -> bool:
    """Whether these flights, in any order, serve the reservation's airports."""
    origin, destination = reservation["origin"], reservation["destination"]
    leaves, reaches = [flight["origin"] for flight in flights], [flight["destination"] for flight in flights]
    returns = destination in leaves and origin in reaches
    there = origin in leaves and destination in reaches
    if reservation["flight_type"] == "round_trip":
        return there and returns
    return there and sorted([*leaves, destination]) == sorted([*reaches, origin])


def _change_passengers(db: Database, user: Record, given: Arguments) -> str | None:
    if len(given["passengers"]) != len(db["reservations"][given["reservation_id"]]["passengers"]):
        return "the number of passengers cannot change"
    return None


def _cancel(db: Database, user: Record, given: Arguments) -> str | None:
    reservation = db["reservations"][given["reservation_id"]]
    if flown(db, reservation):
        return "a trip with a flight already flown cannot be cancelled, and needs a transfer"
    if free_to_cancel(db, reservation) or reservation["insurance"] == "yes":
        return None
    return (
        "an uninsured trip outside business can be cancelled only within 24 hours, or if the airline cancels a flight"
    )


def _compensate(db: Database, user: Record, given: Arguments) -> str | None:
    held = [db["reservations"][key] for key in user["reservations"] if key in db["reservations"]]
    covered = [reservation for reservation in held if qualifies(db, user, reservation)]
    if not covered:
        return "a regular member with neither insurance nor a business ticket gets no compensation"
    due = []
    for reservation in covered:
        passengers, seen = len(reservation["passengers"]), statuses(db, reservation)
        cancelled = reservation.get("status") == "cancelled"
        # A change may have replaced the very flight that was disrupted.
        changed = not cancelled and ("reservations", reservation["reservation_id"]) in db.touched()
        if changed or "cancelled" in seen:
            due.append(COMPENSATION["cancelled"] * passengers)
        if changed or (cancelled and "delayed" in seen):
            due.append(COMPENSATION["delayed"] * passengers)
    if not due:
        return "compensation needs a cancelled flight, or a delayed one whose reservation was then changed or cancelled"
    if given["amount"] not in due:
        return f"compensation is $100 a passenger for a cancelled flight and $50 for a delay, not ${given['amount']}"
    return None


_RULES: dict[str, Callable[[Database, Record, Arguments], str | None]] = {
    "book_reservation": _book,
    "cancel_reservation": _cancel,
    "send_certificate": _compensate,
    "update_reservation_baggages": _change_bags,
    "update_reservation_flights": _change_flights,
    "update_reservation_passengers": _change_passengers,
}
