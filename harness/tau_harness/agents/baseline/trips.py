"""Models the airline's records, and finds the trips, days and people that a customer names."""

import re
from collections.abc import Sequence
from datetime import date

from pydantic import BaseModel, Field, NaiveDatetime

from tau_harness.agents.baseline.payments import Method

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class Name(BaseModel):
    first_name: str
    last_name: str

    def __str__(self) -> str:
        return f"{self.first_name} {self.last_name}"


class Passenger(Name):
    dob: str


class Profile(BaseModel):
    name: Name
    membership: str
    payment_methods: dict[str, Method]
    saved_passengers: list[Passenger] = []
    reservations: list[str]


class Leg(BaseModel):
    flight_number: str
    origin: str
    destination: str
    date: date
    price: float

    @property
    def key(self) -> dict[str, str]:
        return {"flight_number": self.flight_number, "date": self.date.isoformat()}


class Payment(BaseModel):
    payment_id: str
    amount: float


class Reservation(BaseModel):
    reservation_id: str
    origin: str
    destination: str
    cabin: str
    flights: list[Leg] = Field(min_length=1)
    passengers: list[Passenger]
    payment_history: list[Payment] = Field(min_length=1)
    created_at: NaiveDatetime
    total_baggages: int = Field(ge=0, lt=1000)
    nonfree_baggages: int = Field(ge=0, lt=1000)
    insurance: str
    status: str | None = None

    @property
    def paid(self) -> float:
        return sum(payment.amount for payment in self.payment_history)

    def fit(self, words: str) -> int:
        """Score how surely these words mean this trip."""
        route = airports(words)
        clues = [
            route[:2] == [self.origin, self.destination],
            self.origin in route,
            self.destination in route,
            days(words, self.flights[0].date.year)[:1] == [self.flights[0].date],
            any(leg.flight_number in words for leg in self.flights),
        ]
        return sum(clues)

    def __str__(self) -> str:
        return f"reservation {self.reservation_id} ({self.origin} to {self.destination})"


class Flight(BaseModel):
    """A search result."""

    flight_number: str
    departure: str = Field(alias="scheduled_departure_time_est")
    available_seats: dict[str, int]
    prices: dict[str, float]


def airports(words: str) -> list[str]:
    return re.findall(r"\b(?!EST)[A-Z]{3}\b", words)


def days(words: str, year: int) -> list[date]:
    """List the dates written as "May 21", "May 21st, 2024" or "2024-05-21", in order."""
    found = []
    pattern = rf"\b(\d{{4}})-(\d\d)-(\d\d)|\b({'|'.join(_MONTHS)})[a-z]* (\d\d?)(?:st|nd|rd|th)?\b(?:,? (\d{{4}}))?"
    for iso_year, iso_month, iso_day, month, day, own_year in re.findall(pattern, words.lower()):
        try:
            number = int(iso_month or _MONTHS.index(month) + 1)
            found.append(date(int(iso_year or own_year or year), number, int(iso_day or day)))
        except ValueError:
            continue
    return found


def cabins(words: str) -> list[str]:
    return [name.replace(" ", "_") for name in re.findall(r"basic economy|economy|business(?! trip)", words.lower())]


def bag_count(words: str) -> int | None:
    numbers = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
    found = re.findall(rf"\b([0-9]{{1,2}}|an?|{'|'.join(numbers)}) (?:\w+ ){{0,2}}?(?:bag|suitcase)", words.lower())
    if not found:
        return None
    return int(found[-1]) if found[-1].isdigit() else numbers.index(found[-1]) if found[-1] in numbers else 1


def newcomer(words: str, present: Sequence[Passenger], saved: Sequence[Passenger]) -> Passenger | None:
    """Find someone who is not on the reservation, named with a date of birth or saved in the profile."""
    taken = [str(person) for person in present]
    for match in re.finditer(r"\b([A-Z][\w'-]{1,40}) ([A-Z][\w'-]{1,40})\W+(?:born|DOB|date of birth)(.{0,25})", words):
        if f"{match[1]} {match[2]}" not in taken and (born := days(match[3], year=0)):
            return Passenger(first_name=match[1], last_name=match[2], dob=born[0].isoformat())
    return next((person for person in saved if str(person) in words and str(person) not in taken), None)
