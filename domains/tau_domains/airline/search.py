"""The airline's read tools for flights."""

from typing import Any

from tau_domains import Database, Refusal, tool
from tau_domains.database import Record
from tau_domains.suites.edition import Quirk

AIRPORTS = {
    "SFO": "San Francisco",
    "JFK": "New York",
    "LAX": "Los Angeles",
    "ORD": "Chicago",
    "DFW": "Dallas",
    "DEN": "Denver",
    "SEA": "Seattle",
    "ATL": "Atlanta",
    "MIA": "Miami",
    "BOS": "Boston",
    "PHX": "Phoenix",
    "IAH": "Houston",
    "LAS": "Las Vegas",
    "MCO": "Orlando",
    "EWR": "Newark",
    "CLT": "Charlotte",
    "MSP": "Minneapolis",
    "DTW": "Detroit",
    "PHL": "Philadelphia",
    "LGA": "LaGuardia",
}
DEPARTS, ARRIVES = "scheduled_departure_time_est", "scheduled_arrival_time_est"


@tool
def list_all_airports(db: Database) -> Any:
    """List every airport that the airline serves, with its three-letter code and its city."""
    if db.edition.first_shapes:
        return AIRPORTS
    return [{"iata": code, "city": city} for code, city in AIRPORTS.items()]


@tool
def get_flight_status(db: Database, flight_number: str, date: str) -> Any:
    """Read the status of a flight on one day, such as available, delayed, landed or cancelled.

    Args:
        flight_number: For example 'HAT123'.
        date: As YYYY-MM-DD.
    """
    return flight_day(db, flight_number, date)["status"]


@tool
def search_direct_flight(db: Database, origin: str, destination: str, date: str) -> list[Record]:
    """Find the non-stop flights between two airports on one day, with seats and prices for each cabin.

    Args:
        origin: A three-letter airport code, for example 'BOS'.
        destination: A three-letter airport code, for example 'DEN'.
        date: As YYYY-MM-DD.
    """
    return [
        _offer(db, flight, date, label=None)
        for flight in db["flights"].values()
        if flight["origin"] == origin and flight["destination"] == destination and _available(flight, date)
    ]


@tool
def search_onestop_flight(db: Database, origin: str, destination: str, date: str) -> list[list[Record]]:
    """Find the pairs of connecting flights between two airports, with seats and prices for each cabin.

    Args:
        origin: A three-letter airport code, for example 'BOS'.
        destination: A three-letter airport code, for example 'DEN'.
        date: The day of the first flight, as YYYY-MM-DD.
    """
    wrong_day = db.edition.has(Quirk.OVERNIGHT_WRONG_DAY)
    flights = db["flights"].values()
    inbound = [flight for flight in flights if flight["destination"] == destination]
    pairs = []
    for first in flights:
        if first["origin"] != origin or not (wrong_day or _available(first, date)):
            continue
        for second in inbound:
            if second["origin"] != first["destination"]:
                continue
            onward = _next_day(date) if "+1" in first[ARRIVES] else date
            if second[DEPARTS] >= first[ARRIVES] and _available(first, date) and _available(second, onward):
                shown = date if wrong_day else onward
                pairs.append([_offer(db, first, date, label=date), _offer(db, second, shown, label=onward)])
    return pairs


def flight_day(db: Database, flight_number: str, date: str) -> Record:
    if flight_number not in db["flights"]:
        raise Refusal("Flight {n} not found", n=flight_number)
    day: Record | None = db["flights"][flight_number]["dates"].get(date)
    if day is None:
        raise Refusal("Flight {n} not found on date {d}", n=flight_number, d=date)
    return day


def _available(flight: Record, date: str) -> bool:
    return date in flight["dates"] and flight["dates"][date]["status"] == "available"


def _next_day(date: str) -> str:
    try:
        return f"2024-05-{int(date[-2:]) + 1}"  # every suite's timetable is May 2024
    except ValueError:
        raise Refusal("The date must be written as YYYY-MM-DD") from None


def _offer(db: Database, flight: Record, date: str, label: str | None) -> Record:
    day = flight["dates"][date]
    route = {key: flight[key] for key in ("flight_number", "origin", "destination")}
    times = {DEPARTS: flight[DEPARTS], ARRIVES: flight[ARRIVES]}
    if db.edition.first_shapes:
        listed = {key: value for key, value in flight.items() if key != "dates"}
        return {**listed, **day, **({"date": label} if label else {})}
    seats = {key: day[key] for key in ("available_seats", "prices")}
    return {**route, "status": day["status"], **times, "date": label, **seats}
