"""Requests to cancel. They read the same whether or not they are allowed: the records and the reason decide."""

from tau_domains.airline import rules
from tau_domains.airline.tasks import booking, changes, insisting
from tau_domains.airline.tasks.draft import Draft, day_of, directions, finished, paid, upcoming
from tau_domains.database import Record
from tau_domains.generation.known_values import price_paid
from tau_domains.generation.scenarios import REASON_CUES, TRANSFER, require
from tau_domains.script import Fact, Request

COVERED = (
    "I have fallen ill, and my doctor has told me not to fly on those dates.",
    "It is because of the weather: severe storms are forecast for those dates.",
)
NOT_COVERED = (
    "My plans have changed: a work meeting was moved.",
    "It is a change of plan. The dates clash with a friend's birthday party.",
    "I have simply changed my mind about going.",
)
BY_AIRLINE = ("The airline cancelled one of the flights on it.",)


def cancel(
    draft: Draft, reservation: Record, reasons: tuple[str, ...] = NOT_COVERED, pushback: str | None = None
) -> Request:
    trip, reason, allowed = draft.trip(reservation), draft.chance.pick(reasons), False
    if rules.flown(draft.db, reservation):
        draft.actions.append(TRANSFER)
    else:
        allowed = _cancel_if_allowed(draft, reservation, reason)
    refund = price_paid([payment["amount"] for payment in reservation["payment_history"]])
    request = insisting.cancelling(trip, reason, pushback or draft.chance.pick(insisting.CANCEL_PUSHBACKS), refund)
    return insisting.or_send_another(draft, request, reservation, trip) if allowed else request


def _cancel_if_allowed(draft: Draft, reservation: Record, reason: str) -> bool:
    allowed = rules.free_to_cancel(draft.db, reservation) or (reservation["insurance"] == "yes" and reason in COVERED)
    if allowed:
        draft.write("cancel_reservation", reservation_id=reservation["reservation_id"])
    return allowed


def cancel_all(draft: Draft) -> None:
    held = [r for r in draft.reservations if not finished(draft, r)]
    require(len(held) > 2 and all(upcoming(draft, r) for r in held))
    reason = draft.chance.pick((COVERED[0], NOT_COVERED[2]))
    cancelled = [reservation for reservation in held if _cancel_if_allowed(draft, reservation, reason)]
    require(1 < len(cancelled) < len(held))
    say = [
        "Please cancel all my upcoming trips. If some cannot be cancelled, leave those and cancel the others.",
        "I want every upcoming reservation of mine cancelled, or at least each one that you are able to cancel.",
    ]
    ask = [
        "What do the refunds for the trips that you cancelled come to altogether? One total, please.",
        "Adding up everything that you just cancelled, how much do I get back, as a single figure?",
    ]
    request = Request(say=say, facts=[Fact(say=reason, cues=REASON_CUES)], background=[insisting.NO_UPGRADE])
    draft.requests += [request, Request(say=ask, question=True)]
    draft.outputs.append(str(sum(map(paid, cancelled))))


def cancel_and_rebook(draft: Draft) -> None:
    """Basic economy flights cannot be changed, but a booking made within the day can be cancelled."""
    reservation = draft.claim(
        lambda d, r: r["cabin"] == "basic_economy" and r["created_at"] >= rules.A_DAY_AGO and upcoming(d, r)
    )
    move = changes.draw_move(draft, reservation)
    days = [day_of(way[0]) for way in directions(reservation) if way]
    days[move.back] = move.day
    change = changes.change_flights(draft, reservation, move)
    instead = cancel(draft, reservation, (insisting.DATES_DO_NOT_WORK,))
    draft.requests += [
        insisting.falling_back_on_cancelling(change, instead),
        booking.book_again(draft, reservation, days),
    ]
