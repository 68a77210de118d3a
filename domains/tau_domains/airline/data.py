"""The `builtin` airline database, generated from a seed."""

from tau_domains.airline import timetable
from tau_domains.airline.rules import free_bags
from tau_domains.airline.search import AIRPORTS
from tau_domains.airline.timetable import DAY, LAST_DAY, MIN_LAYOVER, NOW, TODAY, Service, date, miles
from tau_domains.airline.tools import BAG_FEE, CERTIFICATE_IDS, INSURANCE_FEE
from tau_domains.database import Record, Tables
from tau_domains.generation import people
from tau_domains.generation.chance import Chance

USERS, RESERVATIONS = 500, 2000

_MOST_RESERVATIONS = 6
_ID_CHARACTERS = "ABCDEFGJKLMNPQRSTUVWXYZ23456789"  # without H, no id is one that a new booking gets

Leg = tuple[Service, int]  # a flight and its day of the month


def generate(seed: int) -> Tables:
    chance = Chance("airline", "data", seed)
    services = timetable.services(chance)
    flights = {service.number: timetable.flight(chance, service) for service in services}
    users = {customer["user_id"]: _user(chance, customer) for customer in people.customers(chance, USERS)}
    planner = _Planner(chance, services, flights)
    away: dict[str, set[int]] = {user_id: set() for user_id in users}
    reservations: dict[str, Record] = {}
    holders = list(users.values())
    while len(reservations) < RESERVATIONS:
        user = holders[len(reservations)] if len(reservations) < USERS else chance.pick(holders)
        if len(user["reservations"]) == _MOST_RESERVATIONS or (trip := planner.trip()) is None:
            continue
        out, back = trip
        days = range(out[0][1], (back or out)[-1][1] + 1)
        key = "".join(chance.pick(_ID_CHARACTERS) for _ in range(6))
        if away[user["user_id"]].isdisjoint(days) and key not in reservations:
            away[user["user_id"]].update(days)
            reservations[key] = _reservation(chance, key, user, out, back)
            user["reservations"].append(key)
    return {"flights": flights, "users": users, "reservations": reservations}


def profile(user: Record) -> Record:
    """The customer as a passenger."""
    return {**user["name"], "dob": user["dob"]}


def stranger(chance: Chance, known: list[Record]) -> Record:
    """A new passenger. Their first name tells them apart from the known ones."""
    taken = [person["first_name"] for person in known]
    while (first := chance.pick(people.FIRST_NAMES)) in taken:
        pass
    return {"first_name": first, "last_name": chance.pick(people.LAST_NAMES), "dob": _birthday(chance)}


def _birthday(chance: Chance) -> str:
    return f"{chance.between(1950, 2004)}-{chance.between(1, 12):02}-{chance.between(1, 28):02}"


def _user(chance: Chance, customer: Record) -> Record:
    brands = chance.sample(("visa", "mastercard", "amex"), chance.between(1, 2))
    methods = [people.credit_card(chance, brand) for brand in brands]
    for source, amounts in (
        ("gift_card", chance.sample(range(20, 400), chance.pick((0, 1, 1, 2, 2, 3, 4, 4)))),
        ("certificate", chance.sample((100, 150, 200, 250, 500), chance.pick((0, 0, 1, 2, 2, 3)))),
    ):
        methods += [{"source": source, "id": f"{source}_{chance.digits(7)}", "amount": float(n)} for n in amounts]
    party = [customer["name"]]
    for _ in range(chance.between(1, 3)):
        party.append(stranger(chance, party))
    return {
        **customer,
        "dob": _birthday(chance),
        "payment_methods": {m["id"]: m for m in chance.shuffled(methods) if m["id"] not in CERTIFICATE_IDS},
        "saved_passengers": party[1:],
        "membership": chance.pick(("regular", "regular", "silver", "gold")),
        "reservations": [],
    }


class _Planner:
    """Draws trips that a person could have booked."""

    def __init__(self, chance: Chance, services: list[Service], flights: dict[str, Record]) -> None:
        self._chance, self._services, self._flights = chance, services, flights
        self._onward: dict[str, list[Service]] = {}
        self._ways: dict[tuple[str, str], list[list[Service]]] = {}
        leaving = {airport: [service for service in services if service.origin == airport] for airport in AIRPORTS}
        for first in services:
            onward = self._onward[first.number] = [s for s in leaving[first.destination] if _connects(first, s)]
            for way in ([first], *([first, second] for second in onward)):
                self._ways.setdefault((first.origin, way[-1].destination), []).append(way)
        recent = [(service, day) for service in services for day in range(TODAY - 2, TODAY + 1)]
        self._disrupted = [[leg for leg in recent if self._status(leg) == s] for s in ("cancelled", "delayed")]

    def trip(self) -> tuple[list[Leg], list[Leg]] | None:
        """The way out and the way back, which may be empty. None if this draw makes no sense."""
        chance = self._chance
        if chance.happens(0.1):  # people with a disrupted trip are the ones who get in touch
            first, day = chance.pick(chance.pick(self._disrupted))
        else:
            first = chance.pick(self._services)
            day = chance.between(1, TODAY) if chance.happens(0.22) else chance.between(TODAY + 1, LAST_DAY)
        out, back = [(first, day)], []
        if self._onward[first.number] and chance.happens(0.4):
            out.append((chance.pick(self._onward[first.number]), day))
        if chance.happens(0.6):
            ways, home = self._ways.get((out[-1][0].destination, first.origin)), day + chance.between(2, 5)
            if not ways or home > LAST_DAY:
                return None
            nonstop = [way for way in ways if len(way) == 1]
            back = [(service, home) for service in chance.pick(nonstop if nonstop and chance.happens(0.7) else ways)]
        # Nobody takes a later flight of a trip after missing an earlier one.
        gone = [self._status(leg) in ("flying", "landed") for leg in out + back]
        return (out, back) if gone == sorted(gone, reverse=True) else None

    def _status(self, leg: Leg) -> str:
        return str(self._flights[leg[0].number]["dates"][date(leg[1])]["status"])


def _connects(first: Service, second: Service) -> bool:
    if not MIN_LAYOVER <= second.departs - first.arrives <= 6 * 60:
        return False
    flown = miles(first.origin, first.destination) + miles(second.origin, second.destination)
    return flown < 2 * miles(first.origin, second.destination)


def _reservation(chance: Chance, key: str, user: Record, out: list[Leg], back: list[Leg]) -> Record:
    cabin = chance.pick(("basic_economy", "basic_economy", "economy", "economy", "economy", "business", "business"))
    segments: list[Record] = [
        {
            "flight_number": service.number,
            "origin": service.origin,
            "destination": service.destination,
            "date": date(day),
            "price": service.fare(chance, cabin),
        }
        for service, day in out + back
    ]
    companions = chance.sample(user["saved_passengers"], chance.between(0, len(user["saved_passengers"])))
    passengers = [profile(user), *map(dict, companions)]
    free, insured = free_bags(user["membership"], cabin, len(passengers)), chance.happens(0.4)
    bags = chance.between(0, len(passengers) + 1)
    nonfree = max(0, bags - free)
    fare = sum(segment["price"] for segment in segments) + INSURANCE_FEE * insured
    return {
        "reservation_id": key,
        "user_id": user["user_id"],
        "origin": out[0][0].origin,
        "destination": out[-1][0].destination,
        "flight_type": "round_trip" if back else "one_way",
        "cabin": cabin,
        "flights": segments,
        "passengers": passengers,
        "payment_history": _payments(chance, user, fare * len(passengers) + BAG_FEE * nonfree),
        "created_at": _booked_at(chance, first_day=out[0][1]),
        "total_baggages": bags,
        "nonfree_baggages": nonfree,
        "insurance": "yes" if insured else "no",
        "status": None,
    }


def _payments(chance: Chance, user: Record, total: int) -> list[Record]:
    methods = user["payment_methods"]
    card = chance.pick([key for key in methods if methods[key]["source"] == "credit_card"])
    gifts = [key for key in methods if methods[key]["source"] == "gift_card"]
    shares = {card: total}
    if gifts and chance.happens(0.25):
        part = min(total, chance.between(25, 400))
        shares = {chance.pick(gifts): part, card: total - part}
    return [{"payment_id": key, "amount": amount} for key, amount in shares.items() if amount]


def _booked_at(chance: Chance, first_day: int) -> str:
    """Many bookings fall on either side of the 24 hours for free cancellation, but none within an hour of the line."""
    if first_day > TODAY and chance.happens(0.2):
        minute = NOW - DAY + chance.pick((chance.between(60, DAY - 30), -chance.between(60, 12 * 60)))
    else:
        minute = (min(first_day, TODAY) - 2) * DAY - chance.between(0, 20 * DAY)
    return timetable.timestamp(minute, chance.between(0, 59))
