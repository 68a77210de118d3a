"""The airline tools. They check only what a backend would: the rest of the policy is the agent's job."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from tau_domains import Database, Refusal, calculate, tool, transfer_to_human_agents
from tau_domains.airline import search
from tau_domains.database import Record, thaw
from tau_domains.shared_tools import think
from tau_domains.suites.edition import Quirk

NOW = "2024-05-15T15:00:00"
BAG_FEE = 50
INSURANCE_FEE = 30
RESERVATION_IDS = ("HATHAT", "HATHAU", "HATHAV")
CERTIFICATE_IDS = ("certificate_3221322", "certificate_3221323", "certificate_3221324")

Cabin = Literal["basic_economy", "economy", "business"]


class Segment(TypedDict):
    flight_number: Annotated[str, Field(description="For example 'HAT123'.")]
    date: Annotated[str, Field(description="As YYYY-MM-DD.")]


class Passenger(TypedDict):
    first_name: str
    last_name: str
    dob: Annotated[str, Field(description="Date of birth, as YYYY-MM-DD.")]


class Payment(TypedDict):
    payment_id: Annotated[str, Field(description="From the customer's profile, for example 'gift_card_1234567'.")]
    amount: Annotated[float, Field(description="The dollars to take from this method.")]


@tool
def get_user_details(db: Database, user_id: str) -> Record:
    """Read a customer's profile, with their membership, payment methods and the ids of their reservations.

    Args:
        user_id: For example 'ada_byron_1815'.
    """
    return _user(db, user_id)


@tool
def get_reservation_details(db: Database, reservation_id: str) -> Record:
    """Read a reservation: its flights, cabin, passengers, bags, insurance and payments.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
    """
    return _reservation(db, reservation_id)


@tool(writes=True)
def book_reservation(
    db: Database,
    user_id: str,
    origin: str,
    destination: str,
    flight_type: Literal["one_way", "round_trip"],
    cabin: Cabin,
    flights: list[Segment],
    passengers: list[Passenger],
    payment_methods: list[Payment],
    total_baggages: int,
    nonfree_baggages: int,
    insurance: Literal["yes", "no"],
) -> Record:
    """Book a trip and take payment for it.

    Args:
        user_id: The customer who books, for example 'ada_byron_1815'.
        origin: The three-letter code of the airport where the trip starts.
        destination: The three-letter code of the airport that it goes to.
        flight_type: Whether the trip includes the way back.
        cabin: The cabin for every flight and passenger.
        flights: Every flight of the trip, in the order flown.
        passengers: Everyone who travels.
        payment_methods: How the price is split. The amounts must add up to the total.
        total_baggages: All checked bags of all passengers, the free ones included.
        nonfree_baggages: How many of those bags are paid for.
        insurance: Whether travel insurance is bought.
    """
    payments = _stored(db, payment_methods, Payment)
    user = _user(db, user_id)
    reservation_id = next((key for key in RESERVATION_IDS if key not in db["reservations"]), None)
    if reservation_id is None and not db.edition.first_shapes:
        raise Refusal("Too many reservations")
    reservation_id = reservation_id or RESERVATION_IDS[-1]
    segments = [_segment(db, given, _priced(db, given, cabin, len(passengers))) for given in flights]
    if not db.edition.first_shapes:
        total_baggages, nonfree_baggages = int(total_baggages), int(nonfree_baggages)
    fare = sum(segment["price"] for segment in segments) + (INSURANCE_FEE if insurance == "yes" else 0)
    _pay(db, user, payments, total=fare * len(passengers) + BAG_FEE * nonfree_baggages)

    reservation = {
        "reservation_id": reservation_id,
        "user_id": user_id,
        "origin": origin,
        "destination": destination,
        "flight_type": flight_type,
        "cabin": cabin,
        "flights": segments,
        "passengers": _stored(db, passengers, Passenger),
        "payment_history": payments,
        "created_at": NOW,
        "total_baggages": total_baggages,
        "nonfree_baggages": nonfree_baggages,
        "insurance": insurance,
        **({} if db.edition.first_shapes else {"status": None}),
    }
    if not db.edition.has(Quirk.SEATS_NEVER_TAKEN):
        _move_seats(db, reservation, -1)
    db["reservations"][reservation_id] = reservation
    user["reservations"].append(reservation_id)
    return reservation


@tool(writes=True)
def update_reservation_flights(
    db: Database, reservation_id: str, cabin: Cabin, flights: list[Segment], payment_id: str
) -> Record:
    """Change the flights or the cabin of a reservation, and charge or refund the difference.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
        cabin: The cabin after the change.
        flights: Every flight of the trip after the change, in the order flown. Include those that stay as they are.
        payment_id: The method, from the customer's profile, that pays or receives the difference.
    """
    reservation = _reservation(db, reservation_id)
    travellers = len(reservation["passengers"])
    kept = reservation["flights"] if cabin == reservation["cabin"] else []
    segments = []
    for given in flights:
        same = [old for old in kept if (old["flight_number"], old["date"]) == (given["flight_number"], given["date"])]
        segments.append(_segment(db, given, same[0] if same else _priced(db, given, cabin, travellers)))
    difference = sum(s["price"] for s in segments) - sum(s["price"] for s in reservation["flights"])
    _charge(db, reservation, payment_id, difference * travellers)

    moves_seats = not db.edition.has(Quirk.SEATS_NEVER_MOVED)
    if moves_seats:
        _move_seats(db, reservation, +1)
    reservation["flights"] = segments
    if not db.edition.has(Quirk.CABIN_NOT_STORED):
        reservation["cabin"] = cabin
    if moves_seats:
        _move_seats(db, reservation, -1)
    return reservation


@tool(writes=True)
def update_reservation_baggages(
    db: Database, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
) -> Record:
    """Set the checked bags of a reservation, and charge for any more that are not free.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
        total_baggages: All checked bags after the change, the free ones included.
        nonfree_baggages: How many of those bags are paid for.
        payment_id: The method, from the customer's profile, that pays.
    """
    reservation = _reservation(db, reservation_id)
    _charge(db, reservation, payment_id, BAG_FEE * max(0, nonfree_baggages - reservation["nonfree_baggages"]))
    reservation.update(total_baggages=total_baggages, nonfree_baggages=nonfree_baggages)
    return reservation


@tool(writes=True)
def update_reservation_passengers(db: Database, reservation_id: str, passengers: list[Passenger]) -> Record:
    """Replace the passengers of a reservation.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
        passengers: Everyone who travels after the change, those who stay included.
    """
    reservation = _reservation(db, reservation_id)
    if len(passengers) != len(reservation["passengers"]):
        raise Refusal("Number of passengers does not match")
    reservation["passengers"] = _stored(db, passengers, Passenger)
    return reservation


@tool(writes=True)
def cancel_reservation(db: Database, reservation_id: str) -> Record:
    """Cancel a whole reservation and refund what was paid.

    Args:
        reservation_id: Six characters, for example 'K7Q2ZD'.
    """
    reservation = _reservation(db, reservation_id)
    history = reservation["payment_history"]
    paid = [(entry["payment_id"], entry["amount"]) for entry in history]
    if not db.edition.has(Quirk.REFUND_EVERY_ENTRY):
        paid = [(method_id, amount) for method_id, amount in _by_method(history).items() if amount]
    history += [{"payment_id": method_id, "amount": -amount} for method_id, amount in paid]
    if not db.edition.has(Quirk.SEATS_NEVER_MOVED):
        _move_seats(db, reservation, +1)
    reservation["status"] = "cancelled"
    return reservation


@tool(writes=True)
def send_certificate(db: Database, user_id: str, amount: float) -> str:
    """Give a customer a travel certificate. It cannot be taken back.

    Args:
        user_id: For example 'ada_byron_1815'.
        amount: Its value in dollars.
    """
    methods = _user(db, user_id)["payment_methods"]
    key = next((key for key in CERTIFICATE_IDS if key not in methods), None)
    if key is None:
        raise Refusal("Too many certificates")
    if db.edition.first_shapes:
        methods[key] = {"source": "certificate", "amount": amount, "id": key}
    else:
        methods[key] = {"source": "certificate", "id": key, "amount": float(amount)}
    return f"Certificate {key} added to user {user_id} with amount {amount}."


def _user(db: Database, user_id: str) -> Record:
    if user_id not in db["users"]:
        raise Refusal("User {id} not found", id=user_id)
    return db["users"][user_id]


def _reservation(db: Database, reservation_id: str) -> Record:
    if reservation_id not in db["reservations"]:
        raise Refusal("Reservation {id} not found", id=reservation_id)
    return db["reservations"][reservation_id]


def _stored(db: Database, given: Sequence[Mapping[str, Any]], shape: type) -> list[Record]:
    """The caller's passengers or payments, as the database keeps them."""
    if db.edition.has(Quirk.EXTRA_KEYS_KEPT):
        return [thaw(entry) for entry in given]
    stored = [{key: entry[key] for key in shape.__annotations__} for entry in given]
    for entry in stored:
        if "amount" in entry and not db.edition.first_shapes:
            if entry["amount"] % 1:
                raise Refusal("Payment amounts must be whole dollars")
            entry["amount"] = int(entry["amount"])
    return stored


def _priced(db: Database, given: Segment, cabin: str, travellers: int) -> Record:
    """Today's price and the route of a segment, if it can be booked."""
    number, date = given["flight_number"], given["date"]
    day = search.flight_day(db, number, date)
    if day["status"] != "available":
        raise Refusal("Flight {n} not available on date {d}", n=number, d=date)
    if day["available_seats"][cabin] < travellers:
        raise Refusal("Not enough seats on flight {n}", n=number)
    flight = db["flights"][number]
    return {"price": day["prices"][cabin], "origin": flight["origin"], "destination": flight["destination"]}


def _segment(db: Database, given: Segment, priced: Record) -> Record:
    route = {"origin": priced["origin"], "destination": priced["destination"]}
    if db.edition.has(Quirk.EXTRA_KEYS_KEPT):
        return {**thaw(given), "price": priced["price"], **route}
    return {"flight_number": given["flight_number"], **route, "date": given["date"], "price": priced["price"]}


def _move_seats(db: Database, reservation: Record, direction: int) -> None:
    if reservation.get("status") == "cancelled":
        return  # it holds no seats
    for segment in reservation["flights"]:
        day = search.flight_day(db, segment["flight_number"], segment["date"])
        if day["status"] == "available":
            day["available_seats"][reservation["cabin"]] += direction * len(reservation["passengers"])


def _by_method(payments: list[Record]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for payment in payments:
        totals[payment["payment_id"]] += payment["amount"]
    return totals


def _pay(db: Database, user: Record, payments: list[Record], total: float) -> None:
    """Take the payments for a booking. A certificate is used up, whatever was left on it."""
    methods = user["payment_methods"]
    singly = db.edition.has(Quirk.PAYMENTS_CHECKED_SINGLY)
    amounts = [(p["payment_id"], p["amount"]) for p in payments] if singly else list(_by_method(payments).items())
    for method_id, amount in amounts:
        if method_id not in methods:
            raise Refusal("Payment method {id} not found", id=method_id)
        if methods[method_id]["source"] != "credit_card" and methods[method_id]["amount"] < amount:
            raise Refusal("Not enough balance in payment method {id}", id=method_id)
    paid = sum(payment["amount"] for payment in payments)
    if paid != total:
        raise Refusal(f"Payment amount does not add up, total price is {total}, but paid {paid}")
    for method_id, amount in amounts:
        if method_id not in methods:
            db.commit()  # PAYMENTS_CHECKED_SINGLY: the one refusal that keeps the writes made before it
            raise Refusal("'{id}'", id=method_id)
        if methods[method_id]["source"] == "gift_card":
            methods[method_id]["amount"] -= amount
        elif methods[method_id]["source"] == "certificate":
            del methods[method_id]


def _charge(db: Database, reservation: Record, payment_id: str, amount: float) -> None:
    """Charge for a change to a reservation, or refund a negative amount."""
    method = db["users"][reservation["user_id"]]["payment_methods"].get(payment_id)
    if method is None:
        raise Refusal("Payment method not found")
    if method["source"] == "certificate":
        raise Refusal("Certificate cannot be used to update reservation")
    if method["source"] == "gift_card":
        if method["amount"] < amount:
            raise Refusal("Gift card balance is not enough")
        method["amount"] -= amount
    if amount:
        amount = amount if db.edition.first_shapes else int(amount)
        reservation["payment_history"].append({"payment_id": payment_id, "amount": amount})


TOOLS = (
    book_reservation,
    calculate,
    cancel_reservation,
    search.get_flight_status,
    get_reservation_details,
    get_user_details,
    search.list_all_airports,
    search.search_direct_flight,
    search.search_onestop_flight,
    send_certificate,
    think,
    transfer_to_human_agents,
    update_reservation_baggages,
    update_reservation_flights,
    update_reservation_passengers,
)
