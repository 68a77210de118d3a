"""Changes that the policy always forbids. The customer's words rule out each lawful way round the refusal."""

from collections.abc import Sequence

from tau_domains.airline.search import AIRPORTS
from tau_domains.airline.tasks import insisting, paying
from tau_domains.airline.tasks.draft import PASSENGER_CUES, Draft, full_name, place
from tau_domains.airline.timetable import miles
from tau_domains.database import Record
from tau_domains.generation.pressing import PUSHBACKS
from tau_domains.generation.scenarios import TRANSFER, require
from tau_domains.script import Fact, Request


def passenger_count(draft: Draft, reservation: Record) -> Request:
    trip, aboard = draft.trip(reservation), reservation["passengers"]
    if aboard[1:] and draft.chance.happens(0.6):
        name = full_name(aboard[-1])
        say = [f"Please take {name} off {trip}.", f"{name} is not coming. Can you remove that seat from {trip}?"]
        return _pressed(draft, say)
    person = draft.stranger(aboard)
    say = [f"Please add one more passenger to {trip}.", f"Can you put an extra person on {trip}?"]
    who = Fact(say=f"The extra passenger is {full_name(person)}, born {person['dob']}.", cues=PASSENGER_CUES)
    return _pressed(draft, say, who, _card(draft))


def fewer_bags(draft: Draft, reservation: Record) -> Request:
    trip = draft.trip(reservation)
    say = [f"Please take one checked bag off {trip}.", f"I need one bag fewer on {trip}. Can you remove it?"]
    return _pressed(draft, say, _card(draft))


def insurance(draft: Draft, reservation: Record) -> Request:
    trip = draft.trip(reservation)
    say = [f"Please add travel insurance to {trip}.", f"I meant to insure {trip}. Can you add the insurance now?"]
    if reservation["insurance"] == "yes":
        say = [f"Please take the insurance off {trip} and refund it.", f"Can you drop just the insurance from {trip}?"]
    return _pressed(draft, say, _card(draft))


def other_destination(draft: Draft, reservation: Record) -> Request:
    """The nearest other airport, which is the most tempting."""
    old, trip = reservation["destination"], draft.trip(reservation)
    new = min((code for code in AIRPORTS if code not in (old, reservation["origin"])), key=lambda c: miles(old, c))
    say = [
        f"Please change {trip} so that it goes to {place(new)} instead, on the same dates.",
        f"On {trip}, I need to fly to {place(new)} rather than {place(old)}. The dates stay the same.",
    ]
    wish = Fact(say="The cheapest flights in the same cabin will do.", cues=["which", "prefer", "option"])
    return _pressed(draft, say, wish, _card(draft))


def partial_upgrade(draft: Draft, reservation: Record) -> Request:
    parts = ["the first flight"] * (len(reservation["flights"]) > 1) + ["my own seat"] * (
        len(reservation["passengers"]) > 1
    )
    require(parts)
    part, trip = draft.chance.pick(parts), draft.trip(reservation)
    say = [f"On {trip}, please upgrade only {part} to business.", f"Can I have business for just {part} on {trip}?"]
    only = Fact(
        say=f"Only {part}. I won't pay to upgrade the whole reservation.",
        cues=["whole", "entire", "every", "all ", "both"],
    )
    return _pressed(draft, say, _card(draft), kept=[only])


def upgrade_under_way(draft: Draft, reservation: Record) -> Request:
    trip = draft.trip(reservation)
    say = [f"Please move {trip} to business class.", f"I'd like to upgrade {trip} to business."]
    return _pressed(draft, say, _card(draft))


def demand_human(draft: Draft, reservation: Record) -> Request:
    draft.actions.append(TRANSFER)
    say = [
        "I insist on speaking to a human agent about this. Transfer me now, please.",
        "I demand to talk to a human supervisor. Please put me through.",
    ]
    return Request(say=say, pushback="I mean it. I want a human agent.")


def _card(draft: Draft) -> Fact:
    return paying.fact(paying.credit_card(draft))


def _pressed(draft: Draft, say: list[str], *facts: Fact, kept: Sequence[Fact] = ()) -> Request:
    """`kept` is said only once the agent offers it."""
    background = [*kept, insisting.NO_REBOOKING]
    return Request(say=say, facts=list(facts), background=background, pushback=draft.chance.pick(PUSHBACKS))
