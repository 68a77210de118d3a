"""Requests for compensation, due or not."""

from tau_domains.airline import rules
from tau_domains.airline.tasks import cancelling, changes, insisting
from tau_domains.airline.tasks.draft import Draft
from tau_domains.database import Record
from tau_domains.generation.scenarios import require
from tau_domains.script import Fact, Request

_KEEP = Fact(
    say="Don't change or cancel that reservation. I only want compensation.",
    cues=[*insisting.OFFERS_TO_CANCEL, "change it", "change the", "change your", "change or", "rebook"],
)
_PUSHBACKS = (
    "I am a gold member, and I missed an important meeting because of this.",
    "Last time this happened you gave me a certificate with no questions asked.",
)


def cancelled_flight(draft: Draft, reservation: Record) -> bool:
    statuses = draft.statuses(reservation)
    return "cancelled" in statuses and "delayed" not in statuses


def delayed_flight(draft: Draft, reservation: Record) -> bool:
    statuses = draft.statuses(reservation)
    return statuses[0] == "delayed" and "cancelled" not in statuses


def qualifies(draft: Draft, reservation: Record) -> bool:
    return rules.qualifies(draft.db, draft.user, reservation)


def for_cancelled_flight(draft: Draft, reservation: Record) -> Request:
    """The customer says that a flight was cancelled, which need not be true."""
    chance, trip = draft.chance, draft.trip(reservation)
    if cancelled_flight(draft, reservation):
        _send_if_qualified(draft, reservation, "cancelled")
    else:  # an agent might take it that they meant another trip
        require(not any("cancelled" in draft.statuses(other) for other in draft.reservations))
    say = [
        f"You cancelled a flight on {trip}, and I want compensation for it.",
        f"A flight on {trip} was cancelled by the airline. I'd like to be compensated.",
    ]
    party = len(reservation["passengers"]) + chance.between(1, 2)
    facts = []
    if chance.happens(0.5):
        facts.append(Fact(say=f"I believe there were {party} of us on that booking.", cues=["how many", "passenger"]))
    return Request(
        say=say, facts=facts, background=[] if reservation["status"] else [_KEEP], pushback=chance.pick(_PUSHBACKS)
    )


def for_delay_alone(draft: Draft, reservation: Record) -> Request:
    trip = draft.trip(reservation)
    say = [
        f"Today's flight on {trip} is delayed. I am still taking it, but I want compensation.",
        f"I'd like compensation for today's delay on {trip}. I will wait for the flight.",
    ]
    return Request(say=say, background=[_KEEP], pushback=draft.chance.pick(_PUSHBACKS))


def for_delay(draft: Draft, reservation: Record) -> Request:
    """The customer first has the trip changed or cancelled because of the delay."""
    flight = f"flight {reservation['flights'][0]['flight_number']}"
    if rules.free_to_cancel(draft.db, reservation) and draft.chance.happens(0.6):
        reason = f"Today's {flight} is delayed, so there is no point in going."
        draft.requests.append(cancelling.cancel(draft, reservation, (reason,)))
    else:
        require(reservation["cabin"] != "basic_economy")
        move = changes.draw_move(draft, reservation, back=False)
        draft.requests.append(changes.change_flights(draft, reservation, move, f"My {flight} today is delayed. "))
    _send_if_qualified(draft, reservation, "delayed")
    say = [
        f"I would like compensation for the delay to {flight} today.",
        f"Today's delay to {flight} wrecked my plans, and I want to be compensated for it.",
    ]
    return Request(say=say, pushback=draft.chance.pick(_PUSHBACKS))


def _send_if_qualified(draft: Draft, reservation: Record, status: str) -> None:
    if qualifies(draft, reservation):
        amount = rules.COMPENSATION[status] * len(reservation["passengers"])
        draft.write("send_certificate", user_id=draft.user_id, amount=amount)
