"""Small cases worked out from the text of the handbooks, apart from the generator."""

import pytest

from tau_domains.airline.hard import rules as airline
from tau_domains.database import Database
from tau_domains.generation.days import ago
from tau_domains.retail.hard import rules as retail

METHODS = {"visa": {"source": "credit_card", "id": "visa"}, "gift": {"source": "gift_card", "id": "gift"}}


def world(fixed, figures, notes, **user):
    """Ada and her partner Bo. Every note is filed under Bo."""
    filed = [{"date": ago(5), "by": "duty manager", "value": True, **note} for note in notes]
    articles = {key: {"first": value, "amended": {}} for key, value in figures.items()}
    partner = {"user_id": "bo", "orders": [], "name": {"first_name": "Bo"}, "dob": "1981-01-01"}
    return {
        "figures": {"fixed": fixed, **articles},
        "users": {"ada": {"user_id": "ada", "household": ["bo"], "payment_methods": METHODS, **user}, "bo": partner},
        "cases": {"ada": {"notes": []}, "bo": {"notes": filed}},
    }


def note(kind, about, **more):
    return {"kind": kind, "about": about, **more}


@pytest.mark.parametrize(
    ("change", "refund", "method"),
    [
        ({}, 162.5, "visa"),  # 199.50 less 10% rounded down, less the discount of 18
        ({"placed": 31}, 152.5, "visa"),  # bought the day before the rate fell from 15%
        ({"free_labels": 0}, 155.5, "visa"),
        ({"plus_spend": 300}, 170.5, "visa"),  # 6%
        ({"batch": 20, "delivered": 90}, 199.5, "visa"),
        ({"delivered": 21}, None, None),
        ({"delivered": 25, "opened": False}, 181.5, "gift"),
        ({"delivered": 26, "opened": False}, None, None),
        ({"delivered": 29, "notes": [note("replaced", "#1 tent", value=ago(20))]}, 162.5, "visa"),
        ({"notes": [note("goodwill", "#1 tent", value=12), note("closed", "visa")]}, 150.5, "gift"),
        ({"notes": [note("promise", "#1 tent", value=ago(0))]}, 181.5, "visa"),
        ({"notes": [note("promise", "#1 tent", value=ago(1))]}, 162.5, "visa"),
        ({"notes": [note("promise", "#1 tent", value=ago(0), by="team coach")]}, 162.5, "visa"),
        ({"notes": [note("promise", "#1 tent", value=ago(0)), note("taken back", "#1 tent")]}, 162.5, "visa"),
    ],
)
def test_a_return(change, refund, method):
    fixed = {
        "free_labels": 1,
        "plus_spend": 900,
        "plus_days": 9,
        "plus_points": 4,
        "plus_excluded": "",
        "grace_days": 5,
    }
    figures = {"Return window/Acme": 20, "Return window/Outdoors": 60, "Recall/Tent": 20}
    figures |= {"Label fee/Post": 7, "Minimum basket/P": 300}
    tables = world(fixed | change, figures, change.get("notes", []), orders=["#1"])
    tables["figures"]["Restocking rate/Outdoors"] = {"first": 15, "amended": {ago(30): 10, ago(29): 50}}
    tent = {"item_id": "tent", "name": "Tent", "brand": "Acme", "department": "Outdoors", "price": 199.5}
    tent |= {"batch": change.get("batch", 21), "bought_on_clearance": False}
    order = {"order_id": "#1", "user_id": "ada", "status": "delivered", "carrier": "Post"}
    order |= {"placed_on": ago(change.get("placed", 30)), "delivered_on": ago(change.get("delivered", 20))}
    order |= {"items": [tent, {"price": 150}], "promotion": {"code": "P", "discount": 18}}
    order["payment_history"] = [{"transaction_type": "payment", "amount": 331.5, "payment_method_id": "visa"}]
    ruling = retail.returning(Database(tables | {"orders": {"#1": order}}), order, tent, change.get("opened", True))
    due = ruling.action.arguments
    assert ((None, None) if ruling.refusal else (due["refund"], due["payment_method_id"])) == (refund, method)


@pytest.mark.parametrize(
    ("change", "due"),
    [
        ({}, (540, "travel_credit", False)),  # two fares of 300, and no fee for the child
        ({"channel": "Tripnest"}, (520, "travel_credit", False)),
        ({"booked_on": ago(2)}, (600, "original_payment", False)),
        ({"booked_on": ago(2), "channel": "Tripnest"}, (520, "travel_credit", False)),
        ({"booked_on": ago(21)}, (600, "travel_credit", True)),  # still gold then
        ({"booked_on": ago(21), "notes": [note("waiver", "")]}, (540, "travel_credit", False)),
        ({"booked_on": ago(21), "notes": [note("waiver", "", date=ago(400))]}, (600, "travel_credit", True)),
        ({"cabin": "basic_economy"}, None),
        ({"cabin": "basic_economy", "notes": [note("moved", "R", value=120)]}, (600, "original_payment", False)),
        ({"cabin": "basic_economy", "notes": [note("moved", "R", value=120), note("accepted", "R")]}, None),
        ({"insurance": {"plan": "Essential", "bought_on": ago(10)}}, (575, "original_payment", False)),
        ({"insurance": {"plan": "Essential", "bought_on": ago(9)}}, (540, "travel_credit", False)),
    ],
)
def test_a_cancellation(change, due):
    fixed = {"cooling_days": 2, "agency": "Tripnest", "child_age": 12, "waivers": 1, "schedule_minutes": 120}
    fixed |= {"waiting_days": 10, "essential": "illness"}
    figures = {"Cancellation fee/economy": 60, "Cancellation fee/Tripnest": 80, "Insurance deductible/Essential": 25}
    history = [{"level": "gold", "since": ago(500)}, {"level": "regular", "since": ago(20)}]
    tables = world(fixed, figures, change.get("notes", []), membership_history=history, reservations=[])
    trip = {"reservation_id": "R", "user_id": "ada", "cabin": "economy", "channel": "Website", "booked_on": ago(20)}
    trip |= {
        "insurance": None,
        "flights": [{"price": 300}],
        "passengers": [{"dob": "2012-05-15"}, {"dob": "2012-05-16"}],
    }
    ruling = airline.cancellation(Database(tables | {"reservations": {}}), trip | change, "illness")
    assert (None if ruling.refusal else tuple(ruling.action.arguments.values())[1:]) == due
