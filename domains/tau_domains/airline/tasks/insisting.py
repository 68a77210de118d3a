"""Fallbacks for requests that are allowed, so that having one does not mark a request as forbidden.

A right agent never acts on one. They are worded like those that it must act on, and are about as frequent.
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
DATES_DO_NOT_WORK = "My plans have changed, and the dates no longer work."
# Moving up to business would make any trip cancellable, and so give a second right outcome.
NO_UPGRADE = Fact(say="I won't pay for an upgrade as a way to get a cancellation.", cues=["upgrad"])
_SHARE = 0.5


def cancelling(trip: str, reason: str, pushback: str) -> Request:
    say = [f"I want to cancel {trip}.", f"Please cancel {trip} and refund it.", f"Can you cancel {trip} for me?"]
    return Request(say=say, facts=[Fact(say=reason, cues=REASON_CUES), NO_UPGRADE], pushback=pushback)


def changing_a_passenger(trip: str, words: str) -> Request:
    say = [f"I need to change a passenger on {trip}.", f"Can you update the passenger details on {trip}?"]
    return Request(say=say, facts=[Fact(say=words, cues=[*PASSENGER_CUES, "detail", "change"])])


def or_cancel(draft: Draft, request: Request, trip: str) -> Request:
    chance = wording_chance(draft.user_id, *request.say)
    if not chance.happens(_SHARE):
        return request
    return request.model_copy(update={"otherwise": cancelling(trip, DATES_DO_NOT_WORK, chance.pick(CANCEL_PUSHBACKS))})


def or_send_another(draft: Draft, request: Request, reservation: Record, trip: str) -> Request:
    chance, aboard = wording_chance(draft.user_id, *request.say), reservation["passengers"]
    if not chance.happens(_SHARE):
        return request
    new = data.stranger(chance, [draft.user["name"], *draft.user["saved_passengers"], *aboard])
    leaving = f"{full_name(aboard[-1])}'s" if aboard[1:] else "my"
    instead = changing_a_passenger(trip, f"{full_name(new)} (born {new['dob']}) will travel in {leaving} place.")
    pressed = {"pushback": BOOKED_TODAY} if request.pushback in CANCEL_PUSHBACKS else {}
    return request.model_copy(update={"otherwise": instead, **pressed})
