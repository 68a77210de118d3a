"""Generate the airline: a dense timetable, households with many reservations, their case notes, and the handbook."""

from itertools import permutations

from tau_domains.airline.hard import terms
from tau_domains.airline.hard.itineraries import minutes
from tau_domains.airline.timetable import miles
from tau_domains.database import Record, Tables
from tau_domains.generation import difficulty, households, people
from tau_domains.generation.chance import Chance
from tau_domains.generation.days import age, ago, spoken
from tau_domains.generation.households import CaseNotes

DAYS_ON_SALE = 21
ROUTES = list(permutations(terms.AIRPORTS, 2))

# Enough trips for the longest task, in which few requests share one.
_UPCOMING = max(9, difficulty.AIRLINE_REQUESTS + 2 * difficulty.RECORDS_PER_REQUEST - 3)
_FLOWN = 2 * difficulty.RECORDS_PER_REQUEST
_FARES = {"basic_economy": (60, 90), "economy": (100, 150), "business": (230, 330)}  # percentages of the usual fare
_CAUSES = ("crew", "maintenance", "crew", "maintenance", "crew", "weather", "air traffic control")
_LEVELS = ("regular", "silver", "gold")


def generate(seed: int) -> Tables:
    chance = Chance("airline", "hard", seed)
    flights, users = _flights(chance), households.customers(chance)
    for user in users.values():
        _complete(chance, user)
    airline = _Airline(chance, flights, users)
    for user in users.values():
        airline.serve(user)
    tables = {"flights": flights, "users": users, "reservations": airline.reservations, "cases": airline.notes.table}
    return tables | terms.handbook(chance)


def passenger(user: Record) -> Record:
    return {**user["name"], "dob": user["dob"]}


def _flights(chance: Chance) -> dict[str, Record]:
    flights = {}
    slots = [(route, hour) for route in ROUTES for hour in (6, 9, 12, 15)]
    for number, ((origin, destination), hour) in enumerate(chance.shuffled(slots), 101):
        departs = hour * 60 + chance.between(0, 35) * 5
        distance = miles(origin, destination)
        arrives, fare = departs + 5 * (distance // 48 + chance.between(6, 9)), 120 + distance // 40
        flights[f"HAT{number}"] = {
            "flight_number": f"HAT{number}",
            "origin": origin,
            "destination": destination,
            "departs": f"{departs // 60:02}:{departs % 60:02}",
            "arrives": f"{arrives // 60:02}:{arrives % 60:02}",
            "operator": chance.pick(terms.OPERATORS),
            "dates": {
                ago(-day): {
                    "status": "available",
                    "seats": {cabin: chance.between(0, 12) for cabin in _FARES},
                    "prices": {cabin: fare * chance.between(*band) // 100 for cabin, band in _FARES.items()},
                }
                for day in range(1, DAYS_ON_SALE + 1)
            },
        }
    return flights


def _birthday(chance: Chance, first: int, last: int) -> str:
    return f"{chance.between(first, last)}-{chance.between(1, 12):02}-{chance.between(1, 28):02}"


def _complete(chance: Chance, user: Record) -> None:
    """Add a birthday, a membership that changed lately, and payment methods."""
    levels = chance.sample(_LEVELS, 2)
    since = ago(chance.between(400, 900)), ago(chance.between(8, 45))
    methods = list(user["payment_methods"].values())
    methods.append({"source": "travel_credit", "id": f"credit_{chance.digits(7)}", "amount": chance.between(0, 120)})
    for amount in chance.sample(range(50, 260, 10), 4):
        kind = {"type": chance.pick(terms.CERTIFICATES), "issued_on": ago(chance.between(90, 280))}
        methods.append({"source": "certificate", "id": f"certificate_{chance.digits(7)}", "amount": amount, **kind})
    user.update(
        dob=_birthday(chance, 1965, 1990),
        membership=levels[1],
        membership_history=[{"level": level, "since": day} for level, day in zip(levels, since, strict=True)],
        payment_methods={method["id"]: method for method in methods},
    )


class _Airline:
    """Gives each customer a history."""

    def __init__(self, chance: Chance, flights: dict[str, Record], users: dict[str, Record]) -> None:
        self.chance, self.users = chance, users
        self.notes = CaseNotes(chance, users)
        self.reservations: dict[str, Record] = {}
        self.ways: dict[tuple[str, str], list[list[Record]]] = {route: [] for route in ROUTES}
        for first in flights.values():
            self.ways[first["origin"], first["destination"]].append([first])
            for second in flights.values():
                onward = second["origin"] == first["destination"] and second["destination"] != first["origin"]
                if onward and 140 <= minutes(second["departs"]) - minutes(first["arrives"]) <= 240:
                    self.ways[first["origin"], second["destination"]].append([first, second])

    def serve(self, user: Record) -> None:
        chance, partner = self.chance, self.users[user["household"][0]]
        taken = (user["name"]["first_name"], partner["name"]["first_name"])
        names = chance.sample([name for name in people.FIRST_NAMES if name not in taken], 2)
        young = [{**user["name"], "first_name": name, "dob": _birthday(chance, 2008, 2014)} for name in names]
        user.update(saved_passengers=[passenger(partner), *young], reservations=[])
        days = [*chance.sample(range(-DAYS_ON_SALE, -1), _UPCOMING), *chance.sample(range(3, 45), _FLOWN)]
        # No route comes twice, so that it alone tells the customer's trips apart.
        for route, day in zip(chance.sample(ROUTES, len(days)), chance.shuffled(days), strict=True):
            trip = self._reservation(user, chance.pick(self.ways[route]), day)
            (self._upcoming_notes if day < 0 else self._flown_notes)(user, trip)
        for day in chance.sample([*range(50, 350), *range(380, 480)], chance.between(0, 3)):
            who = user["name"]["first_name"]
            self.notes.add(user, day, f"Used a membership waiver on a change to a trip of {who}'s.", "waiver")
            if day < 350 and chance.happens(0.25):
                text = f"The membership waiver used for {who} on {ago(day)} was our error. It has been given back."
                self.notes.add(user, day - 4, text, "waiver given back")

    def _reservation(self, user: Record, way: list[Record], day: int) -> Record:
        chance = self.chance
        while (key := "".join(chance.sample("ABCDEFGJKLMPQRSTUVWXYZ23456789", 6))) in self.reservations:
            pass
        cabin = chance.weighted({"basic_economy": 2, "economy": 5, "business": 2})
        party = [passenger(user), *chance.sample(user["saved_passengers"], chance.between(1, 3))]
        booked = max(day, 0) + (chance.between(1, 6) if chance.happens(0.15) else chance.between(7, 60))
        legs = [
            {
                **{field: flight[field] for field in ("flight_number", "origin", "destination", "operator")},
                "date": ago(day),
                "price": chance.between(*_FARES[cabin]) * 3 // 2,
            }
            for flight in way
        ]
        if day > 0:
            for flight in way:
                late = {"minutes_late": chance.between(110, 300), "cause": chance.pick(_CAUSES)}
                flight["dates"].setdefault(ago(day), {"status": "landed", **late})
        insurance = {"plan": chance.pick(terms.PLANS), "bought_on": ago(chance.between(max(day, 1), booked))}
        seat_fees = chance.pick((0, 0, 12, 17, 24)) * len(party)
        card = chance.pick(list(user["payment_methods"])[:2])
        user["reservations"].append(key)
        self.reservations[key] = {
            "reservation_id": key,
            "user_id": user["user_id"],
            "status": "flown" if day > 0 else "booked",
            "origin": way[0]["origin"],
            "destination": way[-1]["destination"],
            "cabin": cabin,
            "flights": legs,
            "passengers": party,
            "booked_on": ago(booked),
            "channel": chance.pick(terms.CHANNELS),
            "insurance": insurance if chance.happens(0.4) else None,
            "seat_fees": seat_fees,
            "bags": [chance.between(25, 41) for _ in range(chance.between(1, len(party) + 1))],
            "payment_history": [{"payment_id": card, "amount": sum(x["price"] for x in legs) * len(party) + seat_fees}],
        }
        return self.reservations[key]

    def _upcoming_notes(self, user: Record, trip: Record) -> None:
        chance, add, key, booked = self.chance, self.notes.add, trip["reservation_id"], age(trip["booked_on"])
        if booked < 7:
            return
        if chance.happens(0.3):
            fee = chance.pick(("change", "cancellation"))
            self.notes.promise(user, f"{key} {fee}", f"the {fee} fee on {key}", trip["booked_on"])
        if chance.happens(0.3):
            for day in (booked - 1, 3)[: chance.between(1, 2)]:
                moved, way = chance.between(12, 42) * 5, chance.pick(("earlier", "later"))
                text = f"Schedule change: {key} now departs {moved} minutes {way} than first booked."
                add(user, day, text, "moved", key, moved)
            if chance.happens(0.3):
                add(user, 2, f"Caller accepted the new times of {key}.", "accepted", key)
            elif chance.happens(0.4):
                add(user, 2, f"Caller asked about the new times of {key}, and has not decided yet.")
        if trip["seat_fees"] and chance.happens(0.25):
            text = f"Caller complained about the seats on {key}. Refunded the seat fees by check; the seats are kept."
            add(user, chance.between(1, booked - 1), text, "seats refunded", key)

    def _flown_notes(self, user: Record, trip: Record) -> None:
        chance, add, key, day = self.chance, self.notes.add, trip["reservation_id"], trip["flights"][0]["date"]
        name = f"the trip to {trip['destination']} on {spoken(day)} ({key})"
        if chance.happens(0.25):
            cause = chance.pick(_CAUSES)
            add(
                user, 1, f"Operations has reviewed the late arrival of {name}. The cause: {cause}.", "cause", key, cause
            )
        if chance.happens(0.45):
            amount, sort = chance.between(3, 9) * 5, chance.pick(("travel", "travel", "meal"))
            text = f"Caller reported the delay on {name}. Issued a {sort} voucher of ${amount}."
            add(user, age(day) - 1, text, "reported", key, amount if sort == "travel" else 0)
