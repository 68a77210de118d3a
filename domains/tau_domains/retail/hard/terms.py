"""Draw the figures of the shop's handbook."""

from collections.abc import Sequence

from tau_domains.database import Tables
from tau_domains.generation.bulletins import Feature, Series
from tau_domains.generation.chance import Chance
from tau_domains.generation.days import WEEKDAYS
from tau_domains.generation.handbook import Topic, page, write_handbook

DEPARTMENTS = {"Apparel": 7, "Outdoors": 11, "Kitchen": 8, "Home": 11, "Workshop": 4, "Electronics": 5, "Hobbies": 4}
"""How many lines of the catalogue each has, in turn."""
BRANDS = ("Ashgrove", "Brightline", "Corvane", "Dunmore", "Elkhorn", "Fenwick", "Galloway", "Hartwell")
CARRIERS = ("Parcelway", "Swiftpost", "Bluehaul")
PROMOTIONS = ("BASKET", "WELCOME", "WEEKEND")
WAREHOUSES = ("Reno", "Joliet", "Macon", "Tulsa")
BATCHES = 60

WINDOW, RESTOCKING, LABEL, RECALL = "Return window", "Restocking rate", "Label fee", "Recall"
BASKET, TOLERANCE, WARRANTY, CREDIT = "Minimum basket", "Delay tolerance", "Warranty period", "Warranty credit rate"
ADJUSTMENT, CANCELLATION, BLOCKED = "Adjustment period", "Cancellation rate", "Blocked warehouse"

RETURNS, PRICES, CANCELLATIONS = "returns", "price adjustments", "cancellations"
SOURCES = {"credit_card": "a credit card", "gift_card": "a gift card", "paypal": "PayPal"}

_OF_ANY_ITEM = (
    Feature("department", "its department is {}", list(DEPARTMENTS)),
    Feature("brand", "its brand is {}", BRANDS),
    Feature("price", "its price on the order is {}", range(60, 200, 10), "${}"),
    Feature("weekday", "the order was placed on a {}", WEEKDAYS),
    Feature("paid with", "the order was paid for with {}", list(SOURCES.values())),
    Feature(
        "order total",
        "the prices of all the items on its order, returned or not, add up to {}",
        range(350, 900, 25),
        "${}",
    ),
)
_OF_A_DELIVERED_ITEM = (
    *_OF_ANY_ITEM,
    Feature("carrier", "the carrier was {}", CARRIERS),
    Feature("batch", "its batch is {}", range(20, 41), "{}"),
    Feature("transit", "the order took {} from being placed to being delivered", range(6, 11), "{} days"),
    Feature("delivery weekday", "the order was delivered on a {}", WEEKDAYS),
)
SERIES = (
    Series(RETURNS, "the refund for a returned item", _OF_A_DELIVERED_ITEM),
    Series(PRICES, "a price adjustment that is due on an item", _OF_A_DELIVERED_ITEM),
    Series(CANCELLATIONS, "an item's part of a cancellation fee, unless the cancellation is free,", _OF_ANY_ITEM),
)


def handbook(chance: Chance, products: Sequence[str], states: Sequence[str]) -> Tables:
    departments = list(DEPARTMENTS)
    fixed = {
        "free_labels": chance.between(4, 6),
        "plus_spend": chance.between(72, 84) * 100,
        "plus_days": chance.between(7, 15),
        "plus_points": chance.between(3, 6),
        "plus_excluded": chance.pick(departments),
        "grace_days": chance.between(6, 12),
        "clearance_states": ", ".join(sorted(chance.sample(states, len(states) // 2))),
        "clearance_excluded": chance.pick(departments),
        "late_rate": chance.between(2, 6),
        "register_days": chance.between(20, 40),
        "extra_warranty": chance.pick((90, 120, 150)),
        "least_drop": chance.between(3, 7),
        "matched_promotion": chance.pick(PROMOTIONS),
        "free_cancel_days": chance.between(2, 4),
        "slip_days": chance.between(4, 8),
    }

    def mixed() -> list[str]:
        return [*departments, *chance.sample(BRANDS, 3)]

    recent, older, pending = (("orders placed", range(*days)) for days in ((8, 75), (100, 460), (1, 24)))
    today = "requests made", range(-20, 60)
    days, rate, recalled = "{} days", "{}%", chance.sample(products, 10)
    topics = [
        Topic(WINDOW, mixed(), "{scope} items can be returned for {value}.", days, range(21, 50), *recent),
        Topic(RESTOCKING, mixed(), "The restocking fee on {scope} items is {value}.", rate, range(7, 23), *recent),
        Topic(LABEL, CARRIERS, "A {scope} return label costs {value}.", "${}", range(5, 14), *today),
        Topic(RECALL, recalled, "The {scope} is recalled: {value}.", "batches 1 to {}", range(10, 45), *today),
        Topic(BASKET, PROMOTIONS, "Promotion {scope} needs {value}.", "${}", range(250, 600, 25), *recent),
        Topic(TOLERANCE, CARRIERS, "{scope} may deliver late by {value}.", days, range(2, 7), *recent),
        Topic(WARRANTY, BRANDS, "{scope} items are covered for {value}.", days, range(210, 420, 15), *older),
        Topic(CREDIT, departments, "A claim on {scope} items is credited at {value}.", rate, range(50, 95, 5), *older),
        Topic(ADJUSTMENT, departments, "{scope} prices are matched for {value}.", days, range(40, 80), *recent),
        Topic(CANCELLATION, mixed(), "The fee for cancelling {scope} items is {value}.", rate, range(2, 13), *pending),
        Topic(BLOCKED, states, "Nothing is shipped to {scope} from {value}.", "the {} warehouse", WAREHOUSES, *today),
    ]
    return write_handbook(chance, page(__package__, "handbook.md"), fixed, topics, SERIES)
