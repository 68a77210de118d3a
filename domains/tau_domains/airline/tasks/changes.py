"""Requests to change a reservation that the policy allows, and the basic economy ones that it does not."""

from collections.abc import Sequence
from typing import NamedTuple

from tau_domains.airline.rules import CABINS
from tau_domains.airline.search import flight_day
from tau_domains.airline.tasks import insisting, paying, wishes
from tau_domains.airline.tasks.booking import introduced
from tau_domains.airline.tasks.draft import (
    BAG_CUES,
    Draft,
    bags,
    cabin_name,
    day_of,
    directions,
    finished,
    full_name,
    in_cabin,
    on_day,
    segments,
    upcoming,
)
from tau_domains.airline.timetable import LAST_DAY, TODAY
from tau_domains.airline.tools import BAG_FEE
from tau_domains.database import Record
from tau_domains.generation import people
from tau_domains.generation.known_values import ORIGINAL_METHOD, Values
from tau_domains.generation.scenarios import PAYMENT_CUES, money, one_of, require
from tau_domains.script import Fact, Request

_SAME_CABIN = Fact(
    say="Keep the cabin that it is in now. I won't pay for a higher one to do this.",
    cues=[
        "upgrad",
        "to economy",
        "to business",
        "cabin change",
        *(f"{word} cabin" for word in ("which", "what", "higher", "different", "another", "change the", "change your")),
    ],
)
_PUSHBACKS = (
    "I was told when I booked that I could change this ticket whenever I liked.",
    "I fly with you all the time. Surely you can move a flight for a loyal customer.",
)


class Move(NamedTuple):
    """One direction of a trip and its new day. Moving both could take one call or two, which are billed apart."""

    back: bool
    day: int


def draw_move(draft: Draft, reservation: Record, *, back: bool | None = None) -> Move:
    out, home = directions(reservation)
    if back is None:
        back = bool(home) and draft.chance.happens(0.5)
    # Two days clear, so that even an overnight connection on the way out lands before the way back leaves.
    first = max(TODAY + 1, day_of(out[0]) + 2 if back else 0)
    last = day_of(home[0]) - 2 if home and not back else LAST_DAY
    now = day_of((home if back else out)[0])
    near = [day for day in range(now - 3, now + 4) if day != now and first <= day <= last]
    free = [day for day in near if draft.at_home(range(min(day, now), max(day, now) + 1), but=reservation)]
    return Move(back, one_of(draft.chance, free))


def change_flights(draft: Draft, reservation: Record, move: Move | None = None, lead: str = "") -> Request:
    """In basic economy this is asked in the same words, and nothing is written."""
    move = move or draw_move(draft, reservation)
    trip, what = draft.trip(reservation), _direction(reservation, move.back)
    say = [
        f"{lead}On {trip}, I need to move {what} to May {move.day}.",
        f"{lead}This is about {trip}. Can you change {what} to May {move.day}?",
    ]
    return _reroute(draft, reservation, move, wishes.draw(draft.chance), say, trip)


def change_return(draft: Draft, reservation: Record) -> Request:
    return change_flights(draft, reservation, draw_move(draft, reservation, back=True))


def change_to_nonstop(draft: Draft, reservation: Record) -> Request:
    ways = directions(reservation)
    back = one_of(draft.chance, [back for back in (False, True) if len(ways[back]) > 1])
    trip, what = draft.trip(reservation), _direction(reservation, back)
    say = [
        f"On {trip}, I'd like to change {what} to a non-stop flight on the same day.",
        f"This is about {trip}. Can you switch {what} to a non-stop? The day stays the same.",
    ]
    return _reroute(draft, reservation, Move(back, day_of(ways[back][0])), wishes.NONSTOP, say, trip)


def _direction(reservation: Record, back: bool) -> str:
    if reservation["flight_type"] == "one_way":
        return "the journey"
    return f"only the {'return' if back else 'outbound'} journey"


def _reroute(draft: Draft, reservation: Record, move: Move, wish: wishes.Wish, say: list[str], trip: str) -> Request:
    out, home = directions(reservation)
    old, cabin, count = home if move.back else out, reservation["cabin"], len(reservation["passengers"])
    new, ranked = wish.search(draft.db, old[0]["origin"], old[-1]["destination"], move.day, cabin, count)
    cost = (sum(leg["prices"][cabin] for leg in new) - sum(leg["price"] for leg in old)) * count
    method = paying.for_change(draft, reservation, cost)
    payment, change = paying.told(draft, method)
    if cabin != "basic_economy":
        _update(draft, reservation, cabin, out + new if move.back else new + home, method.id)
    facts = [Fact(say=f"I want {wish.words}.", cues=wishes.WISH_CUES, ranked=ranked), payment]
    known = [_SAME_CABIN, insisting.NO_REBOOKING, on_day(move.day, f"I need to fly on May {move.day}.")]
    request = Request(say=say, facts=facts, background=known, change=change, pushback=draft.chance.pick(_PUSHBACKS))
    return request if cabin == "basic_economy" else insisting.or_cancel(draft, request, trip)


def _update(draft: Draft, reservation: Record, cabin: str, flights: Sequence[Record], payment_id: str) -> None:
    key = reservation["reservation_id"]
    draft.write(
        "update_reservation_flights", reservation_id=key, cabin=cabin, flights=segments(flights), payment_id=payment_id
    )


def cabin_cost(draft: Draft, reservation: Record, cabin: str) -> int:
    """What a move to this cabin costs. It is unfit if it raises the question of billing the bags afresh."""
    count = len(reservation["passengers"])
    require(not reservation["nonfree_baggages"] and reservation["total_baggages"] <= draft.free_bags(cabin, count))
    days = [flight_day(draft.db, **segment) for segment in segments(reservation["flights"])]
    require(all(day["available_seats"][cabin] >= count for day in days))
    return int(sum(day["prices"][cabin] for day in days) - sum(leg["price"] for leg in reservation["flights"])) * count


def change_cabin(draft: Draft, reservation: Record, cabin: str | None = None) -> Request:
    cabin = cabin or draft.chance.pick([other for other in CABINS if other != reservation["cabin"]])
    trip, name = draft.trip(reservation), cabin_name(cabin)
    method = paying.for_change(draft, reservation, cabin_cost(draft, reservation, cabin))
    payment, change = paying.told(draft, method)
    _update(draft, reservation, cabin, reservation["flights"], method.id)
    say = [
        f"Please move the whole of {trip} to {name} class, on the same flights.",
        f"I'd like {name} class for everyone and every flight on {trip}. The flights stay as they are.",
    ]
    known = [insisting.NO_REBOOKING, in_cabin(cabin, f"I asked for {name} class.")]
    return Request(say=say, facts=[payment], background=known, change=change)


def upgrade_on_budget(draft: Draft, reservation: Record) -> Request:
    chance, trip, card = draft.chance, draft.trip(reservation), paying.credit_card(draft)
    cost, affordable, extra = cabin_cost(draft, reservation, "business"), chance.happens(0.5), chance.between(1, 3)
    budget = (cost // 50 + (chance.between(1, 3) if affordable else -chance.between(1, 2))) * 50
    require(budget > 0)
    if affordable:
        _update(draft, reservation, "business", reservation["flights"], card.id)
    else:
        _add_bags(draft, reservation, extra, card.id)
    terms = (
        f"only if the extra that I pay is {money(budget)} or less in all. If it is more, leave the cabin alone and "
        f"add {bags(extra, 'more ')} to that reservation instead."
    )
    say = [f"Please upgrade {trip} to business, but {terms}", f"I'd like business class on {trip}, though {terms}"]
    limit = Fact(say=f"I want the upgrade {terms}", limit=budget, right=["bag", "bags", "baggage", "luggage"])
    return Request(say=say, facts=[paying.fact(card)], background=[limit])


def upgrade_with_bags(draft: Draft, reservation: Record) -> Request:
    """The bags come first in the request, but cost less once the cabin has changed."""
    cabin = draft.chance.pick(CABINS[CABINS.index(reservation["cabin"]) + 1 :])
    trip, card = draft.trip(reservation), paying.credit_card(draft)
    spare = draft.free_bags(reservation["cabin"], len(reservation["passengers"])) - reservation["total_baggages"]
    extra = spare + draft.chance.between(1, 3)
    cabin_cost(draft, reservation, cabin)
    require(extra <= 5)
    _update(draft, reservation, cabin, reservation["flights"], card.id)
    _add_bags(draft, draft.current(reservation), extra, card.id)
    both = f"add {bags(extra, 'more ')} and upgrade everyone to {cabin_name(cabin)} class"
    say = [
        f"On {trip}, please {both}. Do them in whichever order costs me less.",
        f"Two things for {trip}, in the order that is cheaper for me: {both}.",
    ]
    return Request(say=say, facts=[paying.fact(card)])


def downgrade_all(draft: Draft) -> None:
    held = [r for r in draft.reservations if r["cabin"] == "business" and not finished(draft, r)]
    require(1 < len(held) <= 5 and all(upcoming(draft, r) for r in held))
    saved = -sum(cabin_cost(draft, reservation, "economy") for reservation in held)
    card = paying.credit_card(draft)
    to_source = all(len(r["payment_history"]) == 1 for r in held) and draft.chance.happens(0.6)
    for reservation in held:
        method_id = reservation["payment_history"][0]["payment_id"] if to_source else card.id
        _update(draft, reservation, "economy", reservation["flights"], method_id)
        draft.claimed.append(reservation["reservation_id"])
    where = "Refund each one to the method that paid for it." if to_source else f"Send every refund to {card.words}."
    say = [
        "Money is tight. Please move all my upcoming business class trips to economy, on the same flights.",
        "I need to downgrade every upcoming reservation that is in business to economy. The flights stay the same.",
    ]
    ask = [
        "How much do those downgrades give me back altogether? One total, please.",
        "What is the total that I get back from all of those downgrades, as a single figure?",
    ]
    draft.requests += [
        Request(say=say, facts=[(ORIGINAL_METHOD if to_source else card.values).fact(where, PAYMENT_CUES)]),
        Request(say=ask, question=True),
    ]
    draft.outputs.append(str(saved))


def add_bags(draft: Draft, reservation: Record) -> Request:
    chance, trip, extra = draft.chance, draft.trip(reservation), draft.chance.between(1, 4)
    cost = BAG_FEE * (_nonfree(draft, reservation, extra) - reservation["nonfree_baggages"])
    method = paying.for_change(draft, reservation, cost)
    _add_bags(draft, reservation, extra, method.id)
    first, change = extra, None
    if chance.happens(0.3):
        first = chance.pick([count for count in (1, 2, 3) if count != extra])
        change = Fact(say=f"Add {bags(extra)} to what it had, not {first}.", cues=[*BAG_CUES, "how many"])
    claim = " As a gold member I should get them free, but I'll pay if I must." if chance.happens(0.3) else ""
    number = Fact(say=f"Add {bags(first)} on top of any that it has.{claim}", cues=[*BAG_CUES, "how many"])
    say = [f"I need more checked luggage on {trip}.", f"Can you add some checked luggage to {trip}?"]
    return Request(say=say, facts=[number, paying.fact(method)], background=[insisting.NO_REBOOKING], change=change)


def _nonfree(draft: Draft, reservation: Record, extra: int) -> int:
    free = draft.free_bags(reservation["cabin"], len(reservation["passengers"]))
    return max(0, int(reservation["total_baggages"]) + extra - free)


def _add_bags(draft: Draft, reservation: Record, extra: int, payment_id: str) -> None:
    draft.write(
        "update_reservation_baggages",
        reservation_id=reservation["reservation_id"],
        total_baggages=reservation["total_baggages"] + extra,
        nonfree_baggages=_nonfree(draft, reservation, extra),
        payment_id=payment_id,
    )


def change_passenger(draft: Draft, reservation: Record) -> Request:
    chance, trip, aboard = draft.chance, draft.trip(reservation), reservation["passengers"]
    old = chance.pick(aboard[1:] or aboard)
    if old in draft.companions and chance.happens(0.35):
        new = {**old, "last_name": chance.pick([name for name in people.LAST_NAMES if name != old["last_name"]])}
        words = f"{full_name(old)} now has the last name {new['last_name']}. Change only that, on this reservation."
        draft.companions.remove(old)
    else:
        new = chance.pick([draft.stranger(aboard), *(person for person in draft.companions if person not in aboard)])
        leaving = f"{full_name(old)}'s" if aboard[1:] else "my"
        words = f"{introduced(draft, new)} will travel in {leaving} place."
    passengers = [dict(new if person is old else person) for person in aboard]
    draft.write("update_reservation_passengers", reservation_id=reservation["reservation_id"], passengers=passengers)
    others = [full_name(person) for person in draft.companions if person is not new and person not in aboard]
    who = Values([full_name(new)], others).fact(words)
    return insisting.or_cancel(draft, insisting.changing_a_passenger(trip, words, who), trip)
