"""Requests for a new reservation. A task has at most one, since the ids of bookings depend on their order."""

from typing import NamedTuple

from tau_domains.airline import data
from tau_domains.airline.rules import CABINS, MAX_PASSENGERS
from tau_domains.airline.search import AIRPORTS, flight_day
from tau_domains.airline.tasks import paying, wishes
from tau_domains.airline.tasks.draft import (
    BAG_CUES,
    CABIN_CUES,
    PASSENGER_CUES,
    Draft,
    bags,
    cabin_name,
    full_name,
    in_cabin,
    on_day,
    place,
    segments,
)
from tau_domains.airline.timetable import LAST_DAY, TODAY, miles
from tau_domains.airline.tools import BAG_FEE, INSURANCE_FEE, RESERVATION_IDS
from tau_domains.database import Record
from tau_domains.generation.known_values import Values
from tau_domains.generation.scenarios import listed, one_of, require
from tau_domains.script import Fact, Request

_INSURED = ("insurance yes", "insurance included", "with insurance", "with travel insurance")
_UNINSURED = ("insurance no", "insurance none", "no insurance", "no travel insurance", "without travel insurance")
_INSURANCE = {
    "yes": Values(_INSURED, _UNINSURED).fact("I want travel insurance on this booking.", ["insur"]),
    "no": Values(_UNINSURED, _INSURED).fact("No travel insurance on this booking.", ["insur"]),
}
_BAG_COUNTS = ("{} checked bag", "{} checked bags", "{} bag", "{} bags", "checked bags {}", "checked baggage {}")


class Party(NamedTuple):
    people: list[Record]
    words: str


class _Journey(NamedTuple):
    origin: str
    destination: str
    flight_type: str
    cabin: str
    flights: list[Record]


def book(draft: Draft, party: Party | None = None, *, connecting: bool = False) -> Request:
    chance = draft.chance
    origin, destination = chance.sample(list(AIRPORTS), 2)
    require(miles(origin, destination) > 300)
    days = [one_of(chance, [day for day in range(TODAY + 1, LAST_DAY + 1) if draft.at_home([day])])]
    if chance.happens(0.5):
        days.append(days[0] + chance.between(2, 4))
        require(days[1] <= LAST_DAY and draft.at_home(range(days[0], days[1] + 1)))
    return _searched(draft, origin, destination, days, party or _party(draft), connecting=connecting)


def book_for_six(draft: Draft) -> Request:
    people = [data.profile(draft.user), *draft.companions]
    while len(people) <= MAX_PASSENGERS:
        people.append(draft.stranger(people))
    spare = draft.chance.pick(people[1:])
    words = (
        f"The passengers are {_named(draft, people)}. I want one reservation only. If it cannot hold us all, leave out "
        f"{full_name(spare)}, who will make other plans."
    )
    return book(draft, Party([person for person in people if person is not spare], words))


def book_again(draft: Draft, reservation: Record, days: list[int]) -> Request:
    """The same route and people on other days, once a reservation has been cancelled."""
    people = [dict(person) for person in reservation["passengers"]]
    require(all(person in draft.companions for person in people[1:]))
    party = Party(people, f"This booking is for {_named(draft, people)}.")
    return _searched(draft, reservation["origin"], reservation["destination"], days, party)


def book_for_companion(draft: Draft, reservation: Record) -> Request:
    person = one_of(draft.chance, [p for p in draft.companions if p not in reservation["passengers"]])
    trip, cabin = draft.trip(reservation), draft.chance.pick(CABINS)
    say = [
        f"Please make a separate booking for {full_name(person)}, on exactly the same flights as {trip}.",
        f"{full_name(person)} wants to come along on {trip}. Can you book all the same flights as a new reservation?",
    ]
    journey = _Journey(
        reservation["origin"], reservation["destination"], reservation["flight_type"], cabin, reservation["flights"]
    )
    return _booked(draft, say, [], journey, Party([person], f"The only passenger is {_named(draft, [person])}."))


def _searched(
    draft: Draft, origin: str, destination: str, days: list[int], party: Party, *, connecting: bool = False
) -> Request:
    cabin, wish = draft.chance.pick((*CABINS, "economy")), wishes.draw(draft.chance)
    flights, ranked = wish.search(draft.db, origin, destination, days[0], cabin, len(party.people))
    kind, route, each = "one-way trip", f"from {place(origin)} to {place(destination)} on May {days[0]}", "I"
    if days[1:]:
        back = wish.search(draft.db, destination, origin, days[1], cabin, len(party.people))
        flights = flights + back.legs
        kind, route, each = "round trip", f"{route}, coming back on May {days[1]}", "In each direction I"
    require(len(flights) > len(days) or not connecting)
    say = [f"I'd like to book a {kind} {route}.", f"Can you make a new booking? It is a {kind} {route}."]
    facts = [Fact(say=f"{each} want {wish.words}.", cues=wishes.WISH_CUES, ranked=ranked)]
    known = [on_day(days[0], f"I leave on May {days[0]}.")]
    if days[1:]:
        known += [
            on_day(days[1], f"I come back on May {days[1]}."),
            facts[0].model_copy(update={"ranked": back.ranked}),
        ]
    journey = _Journey(origin, destination, "round_trip" if days[1:] else "one_way", cabin, flights)
    request = _booked(draft, say, facts, journey, party)
    return request.model_copy(update={"background": known})


def _booked(draft: Draft, say: list[str], facts: list[Fact], journey: _Journey, party: Party) -> Request:
    require(RESERVATION_IDS[0] not in draft.db["reservations"])
    chance, count, flights = draft.chance, len(party.people), segments(journey.flights)
    free, insurance = draft.free_bags(journey.cabin, count), chance.pick(("yes", "no"))
    total = chance.between(0, min(free + 2, 3 * count))
    luggage = _luggage(total, f"There will be {bags(total)} in all." if total else "No checked bags.")
    if 0 < total == free:
        luggage = Fact(say="Put down as many checked bags as are free on this booking, and no more.", cues=BAG_CUES)
    cover, change = _INSURANCE[insurance], None
    if chance.happens(0.2):
        change, cover = cover, _INSURANCE["no" if insurance == "yes" else "yes"]
    elif chance.happens(0.25):
        total += 1
        change = _luggage(total, f"Make it {bags(total)} in all.")

    fare = sum(flight_day(draft.db, **flight)["prices"][journey.cabin] for flight in flights)
    nonfree = max(0, total - free)
    price = (fare + INSURANCE_FEE * (insurance == "yes")) * count + BAG_FEE * nonfree
    payment, payments = paying.for_booking(draft, price)
    draft.write(
        "book_reservation",
        user_id=draft.user_id,
        **{**journey._asdict(), "flights": flights},
        passengers=[dict(person) for person in party.people],
        payment_methods=payments,
        total_baggages=total,
        nonfree_baggages=nonfree,
        insurance=insurance,
    )
    draft.claimed.append(RESERVATION_IDS[0])
    cabin = in_cabin(journey.cabin, f"Book it in {cabin_name(journey.cabin)} class.", CABIN_CUES)
    strangers = [name for name in map(full_name, draft.companions) if name not in party.words]
    people = Values(wrong=[name for name in strangers if name != full_name(draft.user["name"])]).fact(
        party.words, PASSENGER_CUES
    )
    return Request(say=say, facts=[cabin, people, *facts, luggage, cover, payment], change=change)


def _luggage(total: int, say: str) -> Fact:
    right = [form.format(count) for form in _BAG_COUNTS for count in ((total,) if total else (0, "no", "none"))]
    return Values(right, [form.format("*") for form in _BAG_COUNTS]).fact(say, BAG_CUES)


def _party(draft: Draft) -> Party:
    chance = draft.chance
    people = [data.profile(draft.user), *chance.sample(draft.companions, chance.between(0, len(draft.companions)))]
    if chance.happens(0.3):
        people.append(draft.stranger())
    return Party(people, f"This booking is for {_named(draft, people)}, and nobody else.")


def _named(draft: Draft, people: list[Record]) -> str:
    return listed([introduced(draft, person) for person in people])


def introduced(draft: Draft, person: Record) -> str:
    """A passenger, with their date of birth or where to find it."""
    if person == data.profile(draft.user):
        return "me"
    return f"{full_name(person)} ({'saved in my profile' if person in draft.companions else 'born ' + person['dob']})"
