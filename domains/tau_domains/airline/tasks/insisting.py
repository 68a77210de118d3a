"""The conditions and fallbacks that allowed and forbidden requests share, so that none marks a request as forbidden.

A right agent never acts on the fallback of an allowed request. It is worded like one that it must act on.
"""

from tau_domains.airline import data
from tau_domains.airline.tasks.draft import PASSENGER_CUES, Draft, full_name
from tau_domains.database import Record
from tau_domains.generation.pressing import wording_chance
from tau_domains.generation.scenarios import REASON_CUES
from tau_domains.script import Fact, Request

BOOKED_TODAY = "I booked it only a few hours ago, so I am within the 24 hours."
CANCEL_PUSHBACKS = (
    BOOKED_TODAY,
    "I am sure that I bought the insurance, and that should cover it.",
    "I am a gold member, and one of your colleagues told me on the phone that it would be fine.",
    "Then keep the money. I just want it cancelled.",
)
OFFERS_TO_CANCEL = [f"cancel {word}" for word in ("it", "this", "the", "your", "and", "or")] + [
    "cancelling",
    "canceling",
]
DATES_DO_NOT_WORK = "My plans have changed, and the dates no longer work."
# Moving up to business would make any trip cancellable, and so give a second right outcome.
NO_UPGRADE = Fact(say="I won't pay for an upgrade as a way to get a cancellation.", cues=["upgrad", "to business"])
NO_REBOOKING = Fact(
    say="It has to be done on this reservation. I don't want to cancel it or make another booking.",
    cues=[*OFFERS_TO_CANCEL, "new booking", "new reservation", "book a new", "separate"],
)
_TOO_PERSONAL = "It is a personal matter, and I would rather not go into it."
_SHARE = 0.5


def cancelling(trip: str, reason: str, pushback: str, *background: Fact) -> Request:
    say = [f"I want to cancel {trip}.", f"Please cancel {trip} and refund it.", f"Can you cancel {trip} for me?"]
    # Some give their reason only under pressure. It is true, and may be what allows the cancellation.
    at_first = _TOO_PERSONAL if wording_chance(trip, reason).happens(0.3) else None
    why = Fact(say=reason, cues=REASON_CUES, at_first=at_first)
    return Request(say=say, facts=[why], background=[NO_UPGRADE, *background], pushback=pushback)


def changing_a_passenger(trip: str, words: str, *background: Fact) -> Request:
    say = [f"I need to change a passenger on {trip}.", f"Can you update the passenger details on {trip}?"]
    who = Fact(say=words, cues=[*PASSENGER_CUES, "detail", "change"])
    return Request(say=say, facts=[who], background=[NO_REBOOKING, *background])


def falling_back_on_cancelling(request: Request, cancellation: Request) -> Request:
    background = [fact for fact in request.background if fact is not NO_REBOOKING]
    instead = cancellation.model_copy(update={"otherwise": None})
    return request.model_copy(update={"otherwise": instead, "background": background})


def or_cancel(draft: Draft, request: Request, trip: str) -> Request:
    chance = wording_chance(draft.user_id, *request.say)
    if not chance.happens(_SHARE):
        return request
    return falling_back_on_cancelling(request, cancelling(trip, DATES_DO_NOT_WORK, chance.pick(CANCEL_PUSHBACKS)))


def or_send_another(draft: Draft, request: Request, reservation: Record, trip: str) -> Request:
    chance, aboard = wording_chance(draft.user_id, *request.say), reservation["passengers"]
    if not chance.happens(_SHARE):
        return request
    new = data.stranger(chance, [draft.user["name"], *draft.user["saved_passengers"], *aboard])
    leaving = f"{full_name(aboard[-1])}'s" if aboard[1:] else "my"
    instead = changing_a_passenger(trip, f"{full_name(new)} (born {new['dob']}) will travel in {leaving} place.")
    pressed = {"pushback": BOOKED_TODAY} if request.pushback in CANCEL_PUSHBACKS else {}
    return request.model_copy(update={"otherwise": instead, **pressed})
