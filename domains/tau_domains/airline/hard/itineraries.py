"""List the itineraries between two airports."""

from collections.abc import Iterator

from tau_domains.database import Database, Record


def minutes(clock: str) -> int:
    return int(clock[:2]) * 60 + int(clock[3:])


def layover(way: list[Record]) -> int:
    return minutes(way[1]["departs"]) - minutes(way[0]["arrives"])


def ways(db: Database, origin: str, destination: str) -> Iterator[list[Record]]:
    """Yield each non-stop flight, and each pair in which the second leaves after the first has landed."""
    flights = db["flights"].values()
    inbound = [flight for flight in flights if flight["destination"] == destination]
    for first in flights:
        if first["origin"] == origin:
            if first["destination"] == destination:
                yield [first]
            onward = (flight for flight in inbound if flight["origin"] == first["destination"])
            yield from ([first, second] for second in onward if second["departs"] > first["arrives"])
