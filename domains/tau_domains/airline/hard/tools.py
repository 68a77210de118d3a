"""The airline's tools. They record the fees and refunds that the agent gives, so the handbook is the agent's job."""

from typing import Literal

from tau_domains import Database, Refusal, calculate, tool, transfer_to_human_agents
from tau_domains.airline import search
from tau_domains.airline.hard import terms
from tau_domains.airline.tools import Cabin, Passenger, Payment, get_reservation_details, get_user_details
from tau_domains.database import Record
from tau_domains.generation.days import TODAY
from tau_domains.generation.handbook_tools import read_articles, search_handbook
from tau_domains.generation.households import get_case_notes


@tool
def list_all_airports(db: Database) -> dict[str, str]:
    """List the three-letter code and the city of every airport that the airline serves."""
    return {code: search.AIRPORTS[code] for code in terms.AIRPORTS}


@tool
def search_flights(db: Database, date: str, cabin: Cabin, origin: str = "", destination: str = "") -> list[Record]:
    """List the single flights on sale on one day, with the fare a passenger and the seats left in one cabin. Give an
    origin, a destination or both.

    Args:
        date: As YYYY-MM-DD.
        cabin: The cabin to price.
        origin: A three-letter airport code, for example 'BOS'.
        destination: A three-letter airport code, for example 'DEN'.
    """
    if not (origin or destination):
        raise Refusal("Give an origin, a destination or both")
    return [
        {key: value for key, value in flight.items() if key != "dates"}
        | {"fare": day["prices"][cabin], "seats": day["seats"][cabin]}
        for flight in db["flights"].values()
        if origin.upper() in ("", flight["origin"]) and destination.upper() in ("", flight["destination"])
        if "prices" in (day := flight["dates"].get(date, {}))
    ]


@tool
def get_flight_status(db: Database, flight_number: str, date: str) -> Record:
    """Read the status of a flight on one day. For one that has landed, it gives how late it was and why.

    Args:
        flight_number: For example 'HAT123'.
        date: As YYYY-MM-DD.
    """
    return search.flight_day(db, flight_number, date)


@tool(writes=True)
def book_reservation(
    db: Database,
    user_id: str,
    cabin: Cabin,
    date: str,
    flight_numbers: list[str],
    passengers: list[Passenger],
    bags: list[int],
    fees: int,
    payments: list[Payment],
) -> Record:
    """Book a one-way trip and take payment for it.

    Args:
        user_id: The customer who books, for example 'ada_byron_1815'.
        cabin: The cabin for every flight and passenger.
        date: The day of travel, as YYYY-MM-DD.
        flight_numbers: The flights, in the order flown.
        passengers: Everyone who travels.
        bags: The weight of each checked bag, in pounds.
        fees: All that is due besides the fares, in dollars, for the whole party.
        payments: How the fares and fees are split. The amounts must add up to their total.
    """
    user = get_user_details(db, user_id)
    legs = _legs(db, date, flight_numbers, cabin, len(passengers))
    number = next(n for n in range(1, len(db["reservations"]) + 2) if f"N{n:05}" not in db["reservations"])
    trip = db["reservations"][f"N{number:05}"] = {
        "reservation_id": f"N{number:05}",
        "user_id": user_id,
        "status": "booked",
        "origin": legs[0]["origin"],
        "destination": legs[-1]["destination"],
        "cabin": cabin,
        "flights": legs,
        "passengers": [{key: dict(person)[key] for key in Passenger.__annotations__} for person in passengers],
        "booked_on": TODAY,
        "channel": "Callcenter",
        "insurance": None,
        "seat_fees": 0,
        "bags": bags,
        "payment_history": [],
    }
    if (due := fares(trip) + _dollars(fees)) != (paid := sum(_dollars(payment["amount"]) for payment in payments)):
        raise Refusal(f"The fares and fees come to {due}, but the payments to {paid}")
    for payment in payments:
        _charge(db, trip, payment["payment_id"], int(payment["amount"]), certificate=True)
    user["reservations"].append(trip["reservation_id"])
    return trip


@tool(writes=True)
def change_flights(
    db: Database,
    reservation_id: str,
    date: str,
    flight_numbers: list[str],
    fees: int,
    membership_waiver: bool,
    payment_id: str,
) -> Record:
    """Move a reservation to other flights in its cabin. The tool works out the difference in fares, adds the fees that
    you give, and charges or refunds the result.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
        date: The new day of travel, as YYYY-MM-DD.
        flight_numbers: The new flights, in the order flown.
        fees: All that is due besides the difference in fares, in dollars, for the whole party.
        membership_waiver: Whether this uses up a membership waiver.
        payment_id: The card or travel credit, from the customer's profile, that pays or receives the result.
    """
    trip = _booked(db, reservation_id)
    before, legs = fares(trip), _legs(db, date, flight_numbers, trip["cabin"], len(trip["passengers"]))
    if (legs[0]["origin"], legs[-1]["destination"]) != (trip["origin"], trip["destination"]):
        raise Refusal("The new flights must be between the same airports")
    trip.update(flights=legs, waivers_used_today=trip.get("waivers_used_today", 0) + membership_waiver)
    _charge(db, trip, payment_id, fares(trip) - before + _dollars(fees))
    return trip


@tool(writes=True)
def cancel_reservation(
    db: Database,
    reservation_id: str,
    refund: int,
    refund_to: Literal["original_payment", "travel_credit"],
    membership_waiver: bool,
) -> Record:
    """Cancel a whole reservation, and give back the amount that you name.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
        refund: The dollars to give back for the fares, after any fee or deductible.
        refund_to: Where they go.
        membership_waiver: Whether this uses up a membership waiver.
    """
    trip = _booked(db, reservation_id)
    trip.update(status="cancelled", waivers_used_today=trip.get("waivers_used_today", 0) + membership_waiver)
    original = trip["payment_history"][0]["payment_id"] if trip["payment_history"] else ""
    credit = travel_credit(db["users"][trip["user_id"]])["id"]
    _charge(db, trip, credit if refund_to == "travel_credit" else original, -_dollars(refund))
    return trip


@tool(writes=True)
def add_bags(db: Database, reservation_id: str, bags: list[int], charge: int, payment_id: str) -> Record:
    """Add checked bags to a reservation. Name them all in one call.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
        bags: The weight of each new bag, in pounds.
        charge: The dollars due for all of them, or 0.
        payment_id: The card or travel credit, from the customer's profile, that pays.
    """
    trip = _booked(db, reservation_id)
    trip["bags"] += bags
    _charge(db, trip, payment_id, _dollars(charge))
    return trip


@tool(writes=True)
def issue_credit(db: Database, reservation_id: str, amount: int) -> Record:
    """Add to the customer's travel credit, on account of one reservation.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
        amount: The dollars to credit.
    """
    trip: Record = get_reservation_details(db, reservation_id)
    trip["credit_issued"] = trip.get("credit_issued", 0) + _dollars(amount)
    travel_credit(db["users"][trip["user_id"]])["amount"] += _dollars(amount)
    return trip


def fares(trip: Record) -> int:
    return int(sum(leg["price"] for leg in trip["flights"])) * len(trip["passengers"])


def travel_credit(user: Record) -> Record:
    methods: list[Record] = list(user["payment_methods"].values())
    return next(method for method in methods if method["source"] == "travel_credit")


def _booked(db: Database, reservation_id: str) -> Record:
    trip: Record = get_reservation_details(db, reservation_id)
    if trip["status"] != "booked":
        raise Refusal(f"The reservation has been {trip['status']}")
    return trip


def _dollars(amount: float) -> int:
    if amount < 0 or amount % 1:
        raise Refusal("An amount must be whole dollars, and not negative")
    return int(amount)


def _legs(db: Database, date: str, numbers: list[str], cabin: str, party: int) -> list[Record]:
    if not (numbers and party):
        raise Refusal("A trip needs a flight and a passenger")
    legs: list[Record] = []
    for number in numbers:
        flight = db["flights"].peek(number) or {"dates": {}}
        day = flight["dates"].get(date, {})
        if "seats" not in day or day["seats"][cabin] < party:
            raise Refusal(f"Flight {number} is not on sale on {date} with enough seats")
        if legs and legs[-1]["destination"] != flight["origin"]:
            raise Refusal("The flights do not connect")
        route = {key: flight[key] for key in ("flight_number", "origin", "destination", "operator")}
        legs.append({**route, "date": date, "price": day["prices"][cabin]})
    return legs


def _charge(db: Database, trip: Record, payment_id: str, amount: int, *, certificate: bool = False) -> None:
    """Take an amount from a payment method, or give back a negative one."""
    methods = db["users"][trip["user_id"]]["payment_methods"]
    if (method := methods.get(payment_id)) is None:
        raise Refusal("Payment method not found")
    if method["source"] == "certificate" and not certificate:
        raise Refusal("A certificate can pay only for a new booking")
    if not amount:
        return
    if method["source"] != "credit_card":
        if method["amount"] < amount:
            raise Refusal(f"Not enough balance in {payment_id}")
        method["amount"] -= amount
    if method["source"] == "certificate":
        del methods[payment_id]
    trip["payment_history"].append({"payment_id": payment_id, "amount": amount})


TOOLS = (
    add_bags,
    book_reservation,
    calculate,
    cancel_reservation,
    change_flights,
    get_case_notes,
    get_flight_status,
    get_reservation_details,
    get_user_details,
    issue_credit,
    list_all_airports,
    read_articles,
    search_flights,
    search_handbook,
    transfer_to_human_agents,
)
