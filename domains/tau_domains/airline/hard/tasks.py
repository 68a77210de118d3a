"""Write the requests of the airline's hard tasks."""

from collections.abc import Callable
from dataclasses import dataclass

from tau_domains.airline.hard import rules, terms
from tau_domains.airline.hard.data import DAYS_ON_SALE, ROUTES, passenger
from tau_domains.airline.hard.itineraries import ways
from tau_domains.airline.hard.tools import fares, travel_credit
from tau_domains.airline.search import AIRPORTS
from tau_domains.database import Record
from tau_domains.domain import Domain
from tau_domains.generation import difficulty
from tau_domains.generation.days import ago, spoken
from tau_domains.generation.long_story import LIMIT_STANDS, Plot, Ruling, Story, call
from tau_domains.generation.scenarios import IDENTITY_CUES, Unfit, generate_tasks, listed, money, one_of, require
from tau_domains.script import Fact
from tau_domains.task import Task

COUNT = 100

_SEARCHES = 12


@dataclass(frozen=True)
class _Find:
    """The one cheapest itinerary, and the words that ask for it."""

    date: str
    way: list[Record]
    fares: int
    words: str


def cancellations(story: Story) -> None:
    """Cancel trips, each only if it brings back an amount that some grounds for cancelling reach and others miss."""
    chance, db, told = story.chance, story.db, []
    require(len(_untouched(story)) >= difficulty.RECORDS_PER_REQUEST)
    for _ in range(difficulty.RECORDS_PER_REQUEST - 1):
        reason = chance.pick(list(terms.REASONS))
        options = [(trip, reason) for trip in _untouched(story)]
        (trip, _), ruling = story.trickiest(options, lambda option: rules.cancellation(db, *option))
        story.used.add(trip["reservation_id"])
        least = max(20, (fares(trip) - chance.between(30, 220)) // 5 * 5)
        if story.settle(ruling, wanted=ruling.action.arguments["refund"] >= least):
            _give_back_seat_fees(story, trip)
        told.append(
            f"Cancel {_name(trip)}, because {terms.REASONS[reason]}, but only if I get at least {money(least)} back "
            "for its fares."
        )
    story.ask(
        ["I have trips to call off.", "Some of my plans have fallen through."],
        f"{' '.join(told)} If a trip would bring less, leave it as it is. Travel credit counts towards those sums.",
        knows=[LIMIT_STANDS],
        parts=len(told),
    )


def rebooking(story: Story) -> None:
    """Move a trip to the cheapest itinerary, if the whole cost is within a limit that lies close to it."""
    chance, db = story.chance, story.db
    card, card_name = _card(story)
    trip, _ = story.trickiest(_untouched(story), lambda trip: rules.change(db, trip, "", [{"flight_number": ""}], card))
    found = _cheapest(
        story, trip, lambda date, way: rules.connection_fee(db, trip, date, way), avoid=trip["flights"][0]["date"]
    )
    ruling = rules.change(db, trip, found.date, found.way, card)
    cost = found.fares - fares(trip) + ruling.action.arguments["fees"]
    limit = max(25, (cost + chance.between(-20, 60)) // 5 * 5)
    story.used.add(trip["reservation_id"])
    if story.settle(ruling, wanted=cost <= limit):
        _give_back_seat_fees(story, trip)
    story.ask(
        [f"I need to move {_name(trip)}.", f"Please change the flights of {_name(trip)}."],
        f"Keep the cabin. {found.words} Do it only if the change costs me {money(limit)} or less in all, and otherwise "
        f"leave the trip as it is. Use my {card_name} for any charge or refund.",
        parts=1,
        knows=[story.paying_with(card), LIMIT_STANDS],
    )


def booking(story: Story) -> None:
    """Book the cheapest itinerary, bags included, with a certificate and the credit that earlier requests left."""
    chance, db, user = story.chance, story.db, story.user
    require("booking" not in story.used)
    taken = [(trip["origin"], trip["destination"]) for trip in _trips(story, "booked", "flown", "cancelled")]
    origin, destination = chance.pick([route for route in ROUTES if route not in taken])
    party = [passenger(user), *chance.sample(user["saved_passengers"], chance.between(1, 3))]
    cabin = chance.pick(("basic_economy", "economy", "economy"))
    bags = [chance.between(36, 60) for _ in range(len(party) + chance.between(1, 3))]
    trip = rules.new_trip(story.user_id, cabin, party) | {"origin": origin, "destination": destination}
    found = _cheapest(story, trip, lambda date, way: rules.booking_fees(db, trip, date, way, bags))
    fees, (card, card_name) = rules.booking_fees(db, trip, found.date, found.way, bags), _card(story)
    largest = sorted(rules.usable_certificates(db, trip), key=lambda method: method["amount"])[-1:]
    left, payments = found.fares + fees, []
    require(all(method["amount"] < left for method in largest))
    for method in (*largest, travel_credit(user), {"id": card, "amount": left}):
        if amount := min(left, method["amount"]):
            payments.append({"payment_id": method["id"], "amount": amount})
            left -= amount
    flights = {"date": found.date, "flight_numbers": [flight["flight_number"] for flight in found.way]}
    details = {"passengers": party, "bags": bags, "fees": fees, "payments": payments}
    story.used |= {"booking", "N00001"}
    story.settle(Ruling(call("book_reservation", user_id=story.user_id, cabin=cabin, **flights, **details)))
    names, change = ["me", *(person["first_name"] for person in party[1:])], None
    if len(names) > 2 and chance.happens(difficulty.LATE_CHANGE_RATE):
        change = Fact(
            say=f"{names.pop()}, also in my profile, is coming too, with no more bags. Find the cheapest for all of us."
        )
    route = f"from {AIRPORTS[origin]} to {AIRPORTS[destination]}"
    story.ask(
        [f"I want to book a new one-way trip {route}.", f"Please book me a one-way trip {route}."],
        f"It is in {cabin.replace('_', ' ')}, for {listed(names)}. Everyone is saved in my profile. "
        f"We will check {_weights(bags)}. {found.words} Pay with the largest certificate "
        f"that I can use, if any, then with as much of my travel credit as possible, and put any rest on my "
        f"{card_name}.",
        change=change,
        parts=1,
        knows=[story.paying_with(card)],
        claim=False,
    )


def baggage(story: Story) -> None:
    """Add bags to a trip, by preference one whose operator an earlier request may have changed."""
    chance = story.chance
    free = [trip for trip in _trips(story, "booked") if f"{trip['reservation_id']} bags" not in story.used]
    trip = one_of(chance, [trip for trip in free if "waivers_used_today" in trip] or _untouched(story))
    bags, (card, card_name) = chance.sample(range(38, 68), chance.between(3, 5)), _card(story)
    if chance.happens(0.5):
        bags.append(chance.between(70, 84))
    story.used |= {trip["reservation_id"], f"{trip['reservation_id']} bags"}
    if not story.settle(rules.adding_bags(story.db, trip, bags, card)):
        story.settle(rules.adding_bags(story.db, trip, bags[:-1], card))
    story.ask(
        [f"I need more luggage on {_name(trip)}.", f"We are taking more on {_name(trip)}."],
        f"Please add {_weights(chance.shuffled(bags))}, on top of those already booked. Leave out any that you do not "
        f"accept and add the rest. Put any charge on my {card_name}.",
        parts=1,
        knows=[story.paying_with(card)],
    )


def delays(story: Story) -> None:
    flown = [trip for trip in _trips(story, "flown") if trip["reservation_id"] not in story.used]
    require(len(flown) >= difficulty.RECORDS_PER_REQUEST)
    trips = story.chance.sample(flown, difficulty.RECORDS_PER_REQUEST)
    rulings = [rules.compensation(story.db, trip) for trip in trips]
    require(all(ruling.refusal or ruling.action.arguments["amount"] for ruling in rulings))  # nothing to pay is no call
    for trip, ruling in zip(trips, rulings, strict=True):
        story.used.add(trip["reservation_id"])
        story.settle(ruling)
    story.ask(
        ["I want compensation for some delays.", "I am claiming compensation for late flights."],
        f"They were on {listed([_name(trip) for trip in trips])}. As I remember it, each was over "
        f"{story.chance.between(2, 4)} hours late, and never because of the weather. Please pay whatever is due for "
        "each, as travel credit.",
        parts=len(trips),
        claim=False,
    )


def refund_question(story: Story) -> None:
    reason = story.chance.pick([reason for reason in terms.REASONS if reason != "other"])
    allowed = [trip for trip in _untouched(story) if not rules.cancellation(story.db, trip, reason).refusal]
    trip, ruling = story.trickiest(allowed, lambda trip: rules.cancellation(story.db, trip, reason))
    story.question(
        f"This is only a question, so please do not cancel it. If I cancelled {_name(trip)} today because of {reason}, "
        "exactly how many dollars would I get back for its fares, as money or as credit, leaving seat fees aside?",
        ruling.action.arguments["refund"],
    )


def identity(user: Record) -> list[Fact]:
    return [Fact(say=f"My user id is {user['user_id']}.", cues=[*IDENTITY_CUES, "user id", "user_id", "your id"])]


PLOT = Plot(
    {f.__name__: f for f in (cancellations, rebooking, booking, baggage, delays)},
    refund_question,
    identity,
    difficulty.AIRLINE_REQUESTS,
)


def generate(domain: Domain, seed: int, split: str, count: int) -> list[Task]:
    return generate_tasks(domain, PLOT.kinds(domain), seed, split, count)


def _cheapest(story: Story, trip: Record, fees: Callable[[str, list[Record]], int], avoid: str = "") -> _Find:
    """Draw days and hours under which one itinerary is cheapest, and is not the one with the lowest fares."""
    chance, cabin, party = story.chance, trip["cabin"], len(trip["passengers"])
    timetable = list(ways(story.db, trip["origin"], trip["destination"]))
    for _ in range(_SEARCHES):
        first = chance.between(2, DAYS_ON_SALE - difficulty.FLEXIBLE_DAYS)
        dates = [ago(-first - day) for day in range(difficulty.FLEXIBLE_DAYS)]
        earliest, latest = f"{chance.between(6, 9):02}:00", f"{chance.between(18, 22)}:00"
        offers = [
            (sum(flight["dates"][date]["prices"][cabin] for flight in way) * party, date, way)
            for way in timetable
            if len(way) == 2 and way[0]["departs"] >= earliest and way[1]["arrives"] <= latest
            for date in dates
            if all(flight["dates"][date]["seats"][cabin] >= party for flight in way)
        ]
        allowed = [offer for offer in offers if not rules.too_tight(story.db, trip, offer[2])]
        costs = [price + fees(date, way) for price, date, way in allowed]
        if avoid in dates or len(costs) < 4 or costs.count(min(costs)) > 1:
            continue
        price, date, way = allowed[costs.index(min(costs))]
        if price > min(offer[0] for offer in offers):
            words = (
                f"We can fly on {listed([spoken(day) for day in dates], 'or')}, leaving at {earliest} or later and "
                f"landing by {latest}. It must have one connection, anywhere, since I can't sit through a non-stop. "
                "Of those, I want the one that costs least in all, counting the fares and every fee."
            )
            return _Find(date, way, price, words)
    raise Unfit


def _give_back_seat_fees(story: Story, trip: Record) -> None:
    if not (ruling := rules.seat_credit(story.db, trip)).refusal:
        story.settle(ruling)


def _trips(story: Story, *statuses: str) -> list[Record]:
    trips = (story.db["reservations"][key] for key in story.user["reservations"])
    return [trip for trip in trips if trip["status"] in statuses]


def _untouched(story: Story) -> list[Record]:
    return [trip for trip in _trips(story, "booked") if trip["reservation_id"] not in story.used]


def _card(story: Story) -> tuple[str, str]:
    card = story.chance.pick([m for m in story.user["payment_methods"].values() if m["source"] == "credit_card"])
    return card["id"], card["brand"].title()


def _name(trip: Record) -> str:
    return f"my trip from {AIRPORTS[trip['origin']]} to {AIRPORTS[trip['destination']]}"


def _weights(bags: list[int]) -> str:
    return f"{len(bags)} bags, of {listed([str(pounds) for pounds in bags])} lb"
