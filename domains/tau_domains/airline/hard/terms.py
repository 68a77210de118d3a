"""Draw the figures of the airline's handbook."""

from tau_domains.database import Tables
from tau_domains.generation.bulletins import Feature, Series
from tau_domains.generation.chance import Chance
from tau_domains.generation.days import WEEKDAYS
from tau_domains.generation.handbook import Topic, page, write_handbook
from tau_domains.generation.scenarios import listed

AIRPORTS = ("ATL", "BOS", "DEN", "DFW", "MIA", "ORD", "SEA")
CABINS = ("basic_economy", "economy", "business")
OPERATORS = ("Mainline", "Skylark", "Redwing")
CHANNELS = ("Website", "Callcenter", "Farefinder", "Tripnest")
PLANS = ("Essential", "Complete")
CERTIFICATES = ("Goodwill", "Promo", "Volunteer")
REASONS = {
    "illness": "I have fallen ill",
    "jury duty": "I have been called for jury duty",
    "job loss": "I have lost my job",
    "damage to the home": "a burst pipe has flooded my home",
    "other": "I just don't feel like going any more",
}
"""Each reason for cancelling, and how a customer gives it."""

CANCELLATION, CHANGE, DEDUCTIBLE = "Cancellation fee", "Change fee", "Insurance deductible"
CONNECTION_TIME, CONNECTION_FEE, VALIDITY = "Minimum connection time", "Connection fee", "Certificate validity period"
ALLOWANCE, BAG_FEE, WEIGHT = "Bag allowance", "Bag fee", "Weight limit"
THRESHOLD, COMPENSATION = "Delay threshold", "Compensation rate"

CANCELLATIONS, CONNECTIONS, BAGS, DELAYS = "cancellations", "connections", "bags", "delays"

_OF_A_TRIP = (
    Feature("cabin", "the cabin is {}", CABINS),
    Feature("channel", "it was booked through {}", CHANNELS),
    Feature("origin", "the trip starts at {}", AIRPORTS),
    Feature("destination", "the trip ends at {}", AIRPORTS),
    Feature("operator", "the operator of the first flight is {}", OPERATORS),
    Feature("weekday", "the trip is on a {}", WEEKDAYS),
    Feature("booking weekday", "it was booked on a {}", WEEKDAYS),
    Feature("notice", "from the day of booking to the trip there are {}", range(25, 50), "{} days"),
    Feature("party", "the party has {}", (3, 4), "{} passengers"),
    Feature("fares", "its fares come to {}", range(500, 1300, 50), "${}"),
)
_OF_A_CONNECTION = (
    Feature("airport", "it connects at {}", AIRPORTS),
    Feature("weekday", "it is on a {}", WEEKDAYS),
    Feature("first operator", "the operator of the first flight is {}", OPERATORS),
    Feature("second operator", "the operator of the second flight is {}", OPERATORS),
    Feature("layover", "the time between the flights is {}", range(120, 260, 10), "{} minutes"),
    Feature("duration", "the last landing is {} after the first departure", range(450, 620, 10), "{} minutes"),
    Feature("fare", "one passenger's fares for the two flights come to {}", range(250, 360, 10), "${}"),
)
SERIES = (
    Series(CANCELLATIONS, "what a cancelled reservation brings back for its fares, in all,", _OF_A_TRIP),
    Series(CONNECTIONS, "each passenger's connection fee for a new itinerary, except in business,", _OF_A_CONNECTION),
    Series(BAGS, "the whole charge for adding bags to an existing reservation, even one of zero,", _OF_A_TRIP),
    Series(DELAYS, "the whole sum of a compensation that is due", _OF_A_TRIP),
)


def handbook(chance: Chance) -> Tables:
    extras = chance.shuffled(list(REASONS)[1:-1])
    fixed = {
        "cooling_days": chance.between(2, 4),
        "agency": chance.pick(CHANNELS[2:]),
        "interline_minutes": chance.pick((15, 20, 25, 30)),
        "child_age": chance.between(11, 15),
        "child_minutes": chance.pick((10, 15, 20)),
        "schedule_minutes": chance.between(9, 15) * 10,
        "essential": listed(["illness", extras[0]]),
        "complete": listed(["illness", *extras[:2]]),
        "waiting_days": chance.between(7, 14),
        "waivers": chance.between(3, 4),
        "seat_channel": chance.pick(CHANNELS[1:]),
        "heavy_fee": chance.between(8, 15) * 5,
        "business_pounds": chance.between(8, 14),
        "most_pounds": chance.between(72, 80),
        "double_minutes": chance.between(22, 27) * 10,
        "claim_days": chance.between(18, 30),
        "restricted_certificate": chance.pick(CERTIFICATES),
    }

    def mixed() -> list[str]:
        return [*CABINS[1:], *chance.sample(CHANNELS, 2)]

    booked, flown = ("reservations booked", range(3, 60)), ("flights flown", range(3, 50))
    today, issued = ("requests made", range(-20, 60)), ("certificates issued", range(60, 300))
    usd, minutes, fees = "${}", "{} minutes", range(35, 100, 5)
    topics = [
        Topic(CANCELLATION, mixed(), "Cancelling a {scope} booking costs {value} a passenger.", usd, fees, *booked),
        Topic(CHANGE, mixed(), "Changing a {scope} booking costs {value} a passenger.", usd, fees, *booked),
        Topic(DEDUCTIBLE, PLANS, "The {scope} plan keeps back {value}.", usd, range(20, 80, 5), *booked),
        Topic(CONNECTION_TIME, AIRPORTS, "Connecting at {scope} takes {value}.", minutes, range(35, 95, 5), *today),
        Topic(CONNECTION_FEE, AIRPORTS, "Connecting at {scope} costs {value} a passenger.", usd, range(4, 45), *today),
        Topic(VALIDITY, CERTIFICATES, "{scope} certificates last {value}.", "{} days", range(120, 270, 15), *issued),
        Topic(ALLOWANCE, CABINS[:1], "The allowance in {scope} is {value}.", "{} a passenger", (0, 1), *booked),
        Topic(ALLOWANCE, CABINS[1:], "The allowance in {scope} is {value}.", "{} a passenger", (1, 2), *booked),
        Topic(BAG_FEE, OPERATORS, "{scope} charges {value} for an extra bag.", usd, range(25, 70), *today),
        Topic(WEIGHT, OPERATORS, "A bag on {scope} may weigh {value}.", "{} lb", range(42, 56), *today),
        Topic(THRESHOLD, OPERATORS, "A delay on {scope} counts from {value}.", minutes, range(90, 190, 10), *flown),
        Topic(COMPENSATION, CABINS, "A delay in {scope} earns {value} an adult.", usd, range(50, 160, 10), *flown),
    ]
    return write_handbook(chance, page(__package__, "handbook.md"), fixed, topics, SERIES)
