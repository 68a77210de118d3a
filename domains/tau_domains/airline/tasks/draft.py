"""A scenario in the making. Each write runs as it is added, so every request is worded against the state it meets."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tau_domains import Action, Domain
from tau_domains.airline import data, rules
from tau_domains.airline.search import AIRPORTS
from tau_domains.airline.timetable import TODAY
from tau_domains.database import Record
from tau_domains.generation.chance import Chance
from tau_domains.generation.known_values import Values
from tau_domains.generation.pressing import with_pushback
from tau_domains.generation.scenarios import IDENTITY_CUES, Scenario, one_of, require
from tau_domains.script import Fact, Request, Script

CABIN_CUES = ["cabin", "class", "upgrad", "economy", "business"]
PASSENGER_CUES = ["passenger", "travel", "who", "name", "birth", "dob"]
BAG_CUES = ["bag", "luggage", "suitcase"]


class Draft:
    def __init__(self, domain: Domain, user_id: str, chance: Chance) -> None:
        self.domain, self.user_id, self.chance = domain, user_id, chance
        self.db = domain.open()
        self.requests: list[Request] = []
        self.actions: list[Action] = []
        self.outputs: list[str] = []
        self.claimed: list[str] = []  # the reservations that some request is about
        self.companions: list[Record] = list(self.user["saved_passengers"])  # those whose saved details still hold
        self._named: dict[str, Record] = {}  # the reservations, by the words that `trip` gave them

    @property
    def user(self) -> Record:
        return self.db["users"][self.user_id]

    @property
    def reservations(self) -> list[Record]:
        return [self.db["reservations"][key] for key in self.user["reservations"]]

    def claim(self, fits: "Fits") -> Record:
        """A reservation that no other request is about."""
        free = [r for r in self.reservations if r["reservation_id"] not in self.claimed]
        reservation = one_of(self.chance, [r for r in free if fits(self, r)])
        self.claimed.append(reservation["reservation_id"])
        return reservation

    def current(self, reservation: Record) -> Record:
        return self.db["reservations"][reservation["reservation_id"]]

    def write(self, name: str, **arguments: Any) -> None:
        """A draw that the backend refuses, say for want of seats, is unfit."""
        require(self.domain.call(self.db, name, arguments).status != "refused")
        self.actions.append(Action(name=name, arguments=arguments))

    def statuses(self, reservation: Record) -> list[str | None]:
        return rules.statuses(self.db, reservation)

    def free_bags(self, cabin: str, passengers: int) -> int:
        return rules.free_bags(self.user["membership"], cabin, passengers)

    def at_home(self, days: Iterable[int], but: Record | None = None) -> bool:
        """Whether no other trip falls on these days."""
        trips = [r["flights"] for r in self.reservations if r is not but and r["status"] is None]
        return not any(day_of(trip[0]) <= day <= day_of(trip[-1]) for day in days for trip in trips)

    def stranger(self, beside: Iterable[Record] = ()) -> Record:
        return data.stranger(self.chance, [self.user["name"], *self.user["saved_passengers"], *beside])

    def trip(self, reservation: Record) -> str:
        """Words that fit this reservation and no other of the customer's, past and cancelled ones included."""
        others = [r["flights"] for r in self.reservations if r["reservation_id"] != reservation["reservation_id"]]
        origin, destination, first = reservation["origin"], reservation["destination"], reservation["flights"][0]
        names = [f"reservation {reservation['reservation_id']}"]
        if not any({origin, destination} <= _airports(flights) for flights in others):
            names += [f"my trip from {place(origin)} to {place(destination)}"] * 2
        if not any(segment["date"] == first["date"] for flights in others for segment in flights):
            names.append(
                f"my trip that {'starts' if day_of(first) > TODAY else 'was due to start'} on May {day_of(first)}"
            )
        name = self.chance.pick(names)
        self._named[name] = reservation
        return name

    def _knowing_the_trip(self, request: Request) -> Request:
        """Let the customer notice a proposal for another of their trips than the one that the request names."""
        name = next((name for name in self._named if name in request.say[0]), None)
        if not name or request.question:
            return request
        reservation = self._named[name]
        key, end = reservation["reservation_id"], reservation["destination"]
        if key in name:
            values = Values([key], [other for other in self.user["reservations"] if other != key])
        else:
            ends = {other["destination"] for other in self.reservations} - _airports(reservation["flights"])
            values = Values([end, AIRPORTS[end]], sorted(ends))
        return request.model_copy(update={"background": [*request.background, values.fact(f"I mean {name}.")]})

    def scenario(self) -> Scenario:
        identity = Fact(
            say=f"My user id is {self.user_id}.", cues=["user id", "user_id", "customer id", *IDENTITY_CUES]
        )
        background = [
            Fact(
                say="I don't have any reservation id beyond what I have told you. Please look in my profile.",
                cues=["reservation id", "reservation number", "reservation code", "confirmation number", "booking ref"],
            ),
            Fact(say="Any date of birth that I have not given you is in my profile.", cues=["birth", "dob"]),
        ]
        requests = [with_pushback(self._knowing_the_trip(request)) for request in self.requests]
        script = Script(identity=[identity], background=background, requests=requests)
        return Scenario(script, self.actions, self.outputs)


Fits = Callable[[Draft, Record], bool]
"""Whether a reservation suits a step."""
Step = Callable[[Draft, Record], Request]
"""Words one request about a reservation, and adds the writes that it calls for."""


def upcoming(draft: Draft, reservation: Record) -> bool:
    """Every flight is still on sale."""
    return all(status == "available" for status in draft.statuses(reservation))


def finished(draft: Draft, reservation: Record) -> bool:
    return all(status == "landed" for status in draft.statuses(reservation))


def under_way(draft: Draft, reservation: Record) -> bool:
    """The way out has been flown, and the way back is still on sale."""
    out, back = directions(reservation)
    return bool(back) and draft.statuses(reservation) == ["landed"] * len(out) + ["available"] * len(back)


def directions(reservation: Record) -> tuple[list[Record], list[Record]]:
    flights = reservation["flights"]
    turn = [segment["destination"] for segment in flights].index(reservation["destination"]) + 1
    return flights[:turn], flights[turn:]


def segments(flights: Iterable[Record]) -> list[Record]:
    """As the tools take them."""
    return [{"flight_number": flight["flight_number"], "date": flight["date"]} for flight in flights]


def paid(reservation: Record) -> int:
    return sum(int(payment["amount"]) for payment in reservation["payment_history"])


def day_of(segment: Record) -> int:
    return int(segment["date"][-2:])


def place(airport: str) -> str:
    return f"{AIRPORTS[airport]} ({airport})"


def cabin_name(cabin: str) -> str:
    return cabin.replace("_", " ")


def in_cabin(cabin: str, say: str, cues: Sequence[str] = ()) -> Fact:
    return Values([cabin_name(cabin)], [cabin_name(other) for other in rules.CABINS if other != cabin]).fact(say, cues)


def on_day(day: int, say: str) -> Fact:
    return Values([f"May {day}"], ["May *", "June *"]).fact(say)


def full_name(person: Record) -> str:
    return f"{person['first_name']} {person['last_name']}"


def bags(count: int, more: str = "") -> str:
    return f"{count} {more}checked bag{'' if count == 1 else 's'}"


def _airports(flights: list[Record]) -> set[str]:
    return {segment[end] for segment in flights for end in ("origin", "destination")}
