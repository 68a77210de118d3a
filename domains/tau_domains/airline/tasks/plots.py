"""The kinds of task. Each has several plots, which are dealt out in turn so that every seed covers every rule."""

from collections.abc import Callable
from functools import partial

from tau_domains.airline import rules
from tau_domains.airline.tasks import booking, cancelling, changes, compensation, insisting, paying, refusals
from tau_domains.airline.tasks.cancelling import BY_AIRLINE, COVERED, NOT_COVERED, cancel
from tau_domains.airline.tasks.compensation import cancelled_flight, delayed_flight, for_cancelled_flight, qualifies
from tau_domains.airline.tasks.draft import Draft, Fits, Step, finished, under_way, upcoming
from tau_domains.database import Record
from tau_domains.generation.scenarios import require
from tau_domains.script import Request

Plot = Callable[[Draft], None]

_TWO_DAYS_AGO = "2024-05-13T15:00:00"


def _about(fits: Fits, *steps: Step, errands: tuple[int, int] = (0, 1), last: bool = False) -> Plot:
    """Steps on one reservation, amid errands on others. A hand-off ends the conversation, so it must come `last`."""

    def plot(draft: Draft) -> None:
        reservation = draft.claim(fits)
        count = draft.chance.between(*errands)
        before = count if last else draft.chance.between(0, count)
        _errands(draft, before)
        for step in steps:
            draft.requests.append(step(draft, draft.current(reservation)))
        _errands(draft, count - before)

    return plot


def _refused(fits: Fits, *steps: Step) -> Plot:
    """With at least one errand, so that doing nothing fails."""
    return _about(fits, *steps, errands=(1, 2))


def _errands(draft: Draft, count: int) -> None:
    for _ in range(count):
        fits, step = draft.chance.pick(_ERRANDS)
        draft.requests.append(step(draft, draft.claim(fits)))


def _or_else(forbidden: Step, instead: Step) -> Step:
    return lambda draft, r: forbidden(draft, r).model_copy(update={"otherwise": instead(draft, r)})


def _booking(book: Callable[[Draft], Request], *, certificates: int = 0, gift_cards: int = 0) -> Plot:
    def plot(draft: Draft) -> None:
        require(len(paying.methods(draft.user, "certificate")) >= certificates)
        require(len(paying.methods(draft.user, "gift_card")) >= gift_cards)
        draft.requests.append(book(draft))
        _errands(draft, draft.chance.between(0, 1))

    return plot


def _upcoming(*cabins: str, test: Callable[[Record], object] = bool) -> Fits:
    return lambda draft, r: r["cabin"] in (cabins or rules.CABINS) and bool(test(r)) and upcoming(draft, r)


def _past_grace(insurance: str, since: str = "") -> Fits:
    """Only insurance could allow cancelling it."""
    return _upcoming(*_LOWER, test=lambda r: r["insurance"] == insurance and since < r["created_at"] < rules.A_DAY_AGO)


def _grounded(draft: Draft, reservation: Record) -> bool:
    """Only the airline's cancellation allows cancelling it."""
    cheap = reservation["cabin"] in _LOWER and reservation["insurance"] == "no"
    return cheap and cancelled_flight(draft, reservation) and not rules.flown(draft.db, reservation)


def _free_to_cancel(draft: Draft, reservation: Record) -> bool:
    return upcoming(draft, reservation) and rules.free_to_cancel(draft.db, reservation)


_LOWER = ("basic_economy", "economy")
_BASIC, _CHANGEABLE = _upcoming("basic_economy"), _upcoming("economy", "business")
_ERRANDS: tuple[tuple[Fits, Step], ...] = (
    (upcoming, changes.add_bags),
    (upcoming, changes.change_passenger),
    (upcoming, changes.change_cabin),
    (_CHANGEABLE, changes.change_flights),
    (_CHANGEABLE, changes.change_flights),
    (_free_to_cancel, cancel),
)

KINDS: dict[str, list[Plot]] = {
    "book": [
        _booking(partial(booking.book, connecting=True), certificates=2),
        _booking(booking.book, gift_cards=4),
        _about(upcoming, booking.book_for_companion),
        _booking(booking.book_for_six),
    ],
    "change flights": [
        _about(_CHANGEABLE, changes.change_flights, changes.add_bags),
        _about(lambda d, r: r["cabin"] != "basic_economy" and under_way(d, r), changes.change_return),
        _about(_CHANGEABLE, changes.change_to_nonstop),
    ],
    "cancel": [
        _about(_past_grace("yes"), partial(cancel, reasons=COVERED)),
        _about(_upcoming(*_LOWER, test=lambda r: r["created_at"] > rules.A_DAY_AGO), cancel),
        _about(_grounded, partial(cancel, reasons=BY_AIRLINE), for_cancelled_flight),
        _about(_upcoming("business", test=lambda r: r["created_at"] < rules.A_DAY_AGO), cancel),
    ],
    "change cabin": [
        changes.downgrade_all,
        _about(_upcoming(*_LOWER), changes.upgrade_on_budget),
    ],
    "cancellation refused": [
        _refused(_past_grace("yes"), cancel),
        _refused(_past_grace("no"), partial(cancel, reasons=COVERED + NOT_COVERED + BY_AIRLINE)),
        _about(
            _past_grace("no", since=_TWO_DAYS_AGO),
            _or_else(partial(cancel, pushback=insisting.BOOKED_TODAY), changes.change_passenger),
        ),
    ],
    "basic economy": [
        _refused(_BASIC, changes.change_flights),
        cancelling.cancel_and_rebook,
        _about(_BASIC, partial(changes.change_cabin, cabin="economy"), changes.change_flights),
    ],
    "compensation": [
        _about(lambda d, r: delayed_flight(d, r) and qualifies(d, r), compensation.for_delay),
        _about(lambda d, r: cancelled_flight(d, r) and qualifies(d, r), for_cancelled_flight),
    ],
    "bags and passengers": [
        _about(_upcoming(*_LOWER), changes.upgrade_with_bags, changes.change_passenger),
        _about(upcoming, _or_else(refusals.passenger_count, changes.change_passenger), changes.add_bags),
    ],
    "hand-off": [
        _about(under_way, partial(cancel, reasons=COVERED + NOT_COVERED), errands=(1, 2), last=True),
        _about(upcoming, _or_else(refusals.insurance, refusals.demand_human), errands=(1, 2), last=True),
    ],
    "compensation refused": [
        _refused(lambda d, r: cancelled_flight(d, r) and not qualifies(d, r), for_cancelled_flight),
        _refused(lambda d, r: delayed_flight(d, r) and qualifies(d, r), compensation.for_delay_alone),
        _refused(lambda d, r: finished(d, r) and qualifies(d, r), for_cancelled_flight),
    ],
    "change refused": [
        _refused(_CHANGEABLE, refusals.other_destination),
        _refused(_upcoming(*_LOWER), refusals.partial_upgrade),
        _refused(lambda d, r: r["cabin"] in _LOWER and under_way(d, r), refusals.upgrade_under_way),
        _refused(_upcoming(test=lambda r: r["nonfree_baggages"]), refusals.fewer_bags),
        _refused(upcoming, refusals.insurance),
    ],
    "several trips": [
        cancelling.cancel_all,
        _about(upcoming, changes.change_cabin, changes.add_bags, errands=(2, 3)),
    ],
}
