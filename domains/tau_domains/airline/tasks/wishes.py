"""How a customer picks flights without naming them: a criterion that exactly one search result meets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tau_domains import Database
from tau_domains.airline.search import ARRIVES, DEPARTS, search_direct_flight, search_onestop_flight
from tau_domains.airline.timetable import DAY, MIN_LAYOVER, date
from tau_domains.database import Record
from tau_domains.generation.chance import Chance
from tau_domains.generation.scenarios import require

WISH_CUES = ["which", "prefer", "option", "choose", "select", "time", "non-stop", "nonstop", "direct"]

_LONGEST_LAYOVER = 8 * 60


class Way(NamedTuple):
    """One search result. Times are in minutes from the start of its first day."""

    legs: list[Record]
    fare: int
    leaves: int
    lands: int


class Found(NamedTuple):
    legs: list[Record]
    ranked: list[str]
    """The flight numbers of every option that meets the wish, best first."""


@dataclass(frozen=True)
class Wish:
    words: str
    score: Callable[[Way], tuple[int, ...]]
    """The lowest is the best."""
    accepts: Callable[[Way], bool] = lambda way: True
    rank: int = 0

    def choose(self, db: Database, origin: str, destination: str, day: int, cabin: str, seats: int) -> list[Record]:
        return self.search(db, origin, destination, day, cabin, seats).legs

    def search(self, db: Database, origin: str, destination: str, day: int, cabin: str, seats: int) -> Found:
        ways = sorted(filter(self.accepts, _ways(db, origin, destination, day, cabin, seats)), key=self.score)
        require(len(ways) > max(self.rank, 1))
        scores = [self.score(way) for way in ways[: self.rank + 2]]
        require(len(set(scores)) == len(scores))
        # An agent could fairly pass over a connection that is too tight or too long, so none may decide the goal.
        require(all(_comfortable(way) for way in ways[: self.rank + 1]))
        # The second cheapest of a part of the options is no guide to anything, so that customer makes no pick.
        ranked = [] if self.rank else [" and ".join(leg["flight_number"] for leg in way.legs) for way in ways]
        return Found(ways[self.rank].legs, ranked)


NONSTOP = Wish("the cheapest non-stop flight", lambda way: (way.fare,), lambda way: len(way.legs) == 1)


def draw(chance: Chance) -> Wish:
    hour = chance.between(8, 14)
    either = "non-stop or with one stop"
    return chance.pick(
        (
            Wish(f"the cheapest option, {either}", lambda way: (way.fare,)),
            Wish(
                f"the second cheapest of all the options with enough seats, {either}",
                lambda way: (way.fare,),
                rank=1,
            ),
            Wish(
                f"the cheapest option that leaves at {hour}:00 EST or later, {either}",
                lambda way: (way.fare,),
                lambda way: way.leaves >= hour * 60,
            ),
            Wish(
                "the cheapest non-stop flight or, if no non-stop has enough seats, the cheapest option with one stop",
                lambda way: (len(way.legs), way.fare),
            ),
            Wish(
                "the quickest option from first take-off to last landing, and the cheaper one if there is a tie",
                lambda way: (way.lands - way.leaves, way.fare),
            ),
            Wish(f"the option that arrives earliest, {either}, whatever it costs", lambda way: (way.lands,)),
        )
    )


def _ways(db: Database, origin: str, destination: str, day: int, cabin: str, seats: int) -> list[Way]:
    asked = (db, origin, destination, date(day))
    found = [[{**offer, "date": date(day)}] for offer in search_direct_flight.function(*asked)]
    found += search_onestop_flight.function(*asked)
    return [
        Way(
            legs,
            fare=sum(leg["prices"][cabin] for leg in legs),
            leaves=_minutes(legs[0][DEPARTS]),
            lands=_minutes(legs[-1][ARRIVES]) + DAY * (legs[-1]["date"] != date(day)),
        )
        for legs in found
        if all(leg["available_seats"][cabin] >= seats for leg in legs)
    ]


def _comfortable(way: Way) -> bool:
    layover = _minutes(way.legs[-1][DEPARTS]) - _minutes(way.legs[0][ARRIVES])
    return len(way.legs) == 1 or MIN_LAYOVER <= layover <= _LONGEST_LAYOVER


def _minutes(clock: str) -> int:
    return int(clock[:2]) * 60 + int(clock[3:5]) + DAY * clock.endswith("+1")
