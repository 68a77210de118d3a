"""The shapes of the airline's records."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from tau_domains.airline.tools import Cabin, Passenger, Payment
from tau_domains.generation.people import CreditCard, Name


class OpenDay(TypedDict):
    status: Literal["available"]
    available_seats: dict[Cabin, int]
    prices: dict[Cabin, int]


class ClosedDay(TypedDict):
    status: Literal["on time", "delayed", "flying", "landed", "cancelled"]
    estimated_departure_time_est: NotRequired[str]
    actual_departure_time_est: NotRequired[str]
    estimated_arrival_time_est: NotRequired[str]
    actual_arrival_time_est: NotRequired[str]


class Flight(TypedDict):
    flight_number: str
    origin: str
    destination: str
    scheduled_departure_time_est: str
    scheduled_arrival_time_est: str
    dates: dict[str, OpenDay | ClosedDay]


class Credit(TypedDict):
    source: Literal["gift_card", "certificate"]
    id: str
    amount: float


class User(TypedDict):
    user_id: NotRequired[str]
    name: Name
    address: dict[str, str]
    email: str
    dob: str
    payment_methods: dict[str, CreditCard | Credit]
    saved_passengers: list[Passenger]
    membership: Literal["regular", "silver", "gold"]
    reservations: list[str]


class BookedSegment(TypedDict):
    flight_number: str
    origin: str
    destination: str
    date: str
    price: int


class Reservation(TypedDict):
    reservation_id: str
    user_id: str
    origin: str
    destination: str
    flight_type: Literal["one_way", "round_trip"]
    cabin: Cabin
    flights: list[BookedSegment]
    passengers: list[Passenger]
    payment_history: list[Payment]
    created_at: str
    total_baggages: int
    nonfree_baggages: int
    insurance: Literal["yes", "no"]
    status: NotRequired[Literal["cancelled"] | None]


RECORDS = {"flights": Flight, "users": User, "reservations": Reservation}
