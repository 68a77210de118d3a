"""The generated flights: a network around a few hubs, and each flight's days in May 2024.

Times are counted in minutes from the start of 1 May.
"""

from dataclasses import dataclass
from itertools import combinations
from math import isqrt

from tau_domains.airline.search import AIRPORTS, ARRIVES, DEPARTS
from tau_domains.database import Record
from tau_domains.generation.chance import Chance

DAY = 24 * 60
TODAY, LAST_DAY = 15, 30
NOW = (TODAY - 1) * DAY + 15 * 60
MIN_LAYOVER = 40

_ROUTES = 60  # half with two flights each way and half with three, which makes 300
_HUBS = ("ATL", "ORD", "DFW", "DEN", "CLT")
_MILES = {  # east and north of a point in the Pacific
    "SFO": (140, 870),
    "JFK": (2710, 1080),
    "LAX": (350, 620),
    "ORD": (1970, 1170),
    "DFW": (1480, 550),
    "DEN": (1080, 1030),
    "SEA": (140, 1550),
    "ATL": (2150, 600),
    "MIA": (2370, 60),
    "BOS": (2860, 1200),
    "PHX": (690, 580),
    "IAH": (1570, 340),
    "LAS": (520, 760),
    "MCO": (2320, 240),
    "EWR": (2690, 1080),
    "CLT": (2330, 700),
    "MSP": (1680, 1370),
    "DTW": (2210, 1190),
    "PHL": (2640, 1030),
    "LGA": (2710, 1090),
}
# As percentages of a route's usual fare. The bands do not overlap, so a higher cabin always costs more.
_FARES = {"basic_economy": (55, 85), "economy": (100, 160), "business": (240, 400)}


@dataclass(frozen=True)
class Service:
    """A flight as the timetable lists it."""

    number: str
    origin: str
    destination: str
    departs: int
    arrives: int
    usual_fare: int

    def fare(self, chance: Chance, cabin: str) -> int:
        return self.usual_fare * chance.between(*_FARES[cabin]) // 100


def miles(origin: str, destination: str) -> int:
    (x, y), (to_x, to_y) = _MILES[origin], _MILES[destination]
    return isqrt((x - to_x) ** 2 + (y - to_y) ** 2)


def date(day: int) -> str:
    return f"2024-05-{day:02}" if day > 0 else f"2024-04-{30 + day:02}"


def timestamp(minute: int, second: int = 0) -> str:
    return f"{date(minute // DAY + 1)}T{_clock(minute, second)}"


def _clock(minute: int, second: int = 0) -> str:
    return f"{minute % DAY // 60:02}:{minute % 60:02}:{second:02}"


def services(chance: Chance) -> list[Service]:
    routes = list(combinations(_HUBS, 2))
    for airport in AIRPORTS:
        if airport not in _HUBS:
            routes += [(airport, hub) for hub in chance.sample(_HUBS, 2)]
    others = [(a, b) for a, b in combinations(AIRPORTS, 2) if miles(a, b) > 300 and not {(a, b), (b, a)} & set(routes)]
    routes = chance.shuffled(routes + chance.sample(others, _ROUTES - len(routes)))
    slots = [
        (origin, destination, hour * 60 + chance.pick((0, 15, 30, 45)))
        for index, (a, b) in enumerate(routes)
        for origin, destination in ((a, b), (b, a))
        for hour in chance.sample(range(6, 22), 2 + index % 2)
    ]
    listed = []
    for number, (origin, destination, departs) in enumerate(chance.shuffled(slots), 1):
        distance = miles(origin, destination)
        arrives = departs + 5 * (distance // 42 + chance.between(7, 11))
        listed.append(Service(f"HAT{number:03}", origin, destination, departs, arrives, 85 + distance // 16))
    return listed


def flight(chance: Chance, service: Service) -> Record:
    past = {date(day): _closed_day(chance, service, day) for day in range(1, TODAY + 1)}
    coming = {date(day): _open_day(chance, service) for day in range(TODAY + 1, LAST_DAY + 1)}
    return {
        "flight_number": service.number,
        "origin": service.origin,
        "destination": service.destination,
        DEPARTS: _clock(service.departs),
        ARRIVES: _clock(service.arrives) + ("+1" if service.arrives >= DAY else ""),
        "dates": past | coming,
    }


def _open_day(chance: Chance, service: Service) -> Record:
    return {
        "status": "available",
        "available_seats": {cabin: chance.between(0, 18) for cabin in _FARES},
        "prices": {cabin: service.fare(chance, cabin) for cabin in _FARES},
    }


def _closed_day(chance: Chance, service: Service, day: int) -> Record:
    if chance.happens(0.06):
        return {"status": "cancelled"}
    midnight = (day - 1) * DAY
    waiting = midnight + service.departs > NOW - 20
    delayed = waiting and chance.happens(0.3)
    late = chance.between(60, 200) if delayed else 0 if waiting else chance.between(-5, 15)
    leaves, lands = midnight + service.departs + late, midnight + service.arrives + late
    departure, arrival = "actual" if leaves <= NOW else "estimated", "actual" if lands <= NOW else "estimated"
    status = "delayed" if delayed else "on time" if leaves > NOW else "flying" if lands > NOW else "landed"
    return {
        "status": status,
        f"{departure}_departure_time_est": timestamp(leaves),
        f"{arrival}_arrival_time_est": timestamp(lands),
    }
