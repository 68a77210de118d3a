"""The generated airline suite: its data, its rules and its tasks."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest
from pydantic import TypeAdapter

from support.commands import SEEDS
from tau_domains import Action
from tau_domains.airline import rules
from tau_domains.airline.search import AIRPORTS, ARRIVES, DEPARTS
from tau_domains.airline.tasks import wishes
from tau_domains.airline.tasks.plots import KINDS
from tau_domains.airline.tools import NOW
from tau_domains.catalog import find_source
from tau_domains.database import thaw
from tau_domains.generation.scenarios import Unfit
from tau_domains.shared_tools import HANDOFF
from tau_domains.suites.edition import TAU1, TAU3

GOALS = "528194e70d010b6e"  # as released: the data and goals of a seed never change
WORDING = "f3b1d5a2dc1ea44e"  # changes with the scripts


@cache
def suite(seed=0):
    source = find_source("airline", seed=seed)
    domain = source.domain()
    return domain, source.tasks(domain)


def requests(task):
    for request in task.script.requests:
        while request:
            yield request
            request = request.otherwise


def words(request):
    facts = [*request.facts, *filter(None, [request.change])]
    return " ".join([*request.say, *(fact.say for fact in facts), request.pushback or ""])


# The data


def test_the_database_has_the_stated_size_and_fits_the_record_types():
    domain, _ = suite()
    assert {name: len(table) for name, table in domain.tables.items()} == {
        "flights": 300,
        "users": 500,
        "reservations": 2000,
    }
    for name, table in domain.tables.items():
        TypeAdapter(dict[str, domain.records[name]]).validate_python(thaw(table), strict=True, extra="forbid")


def test_flight_statuses_fit_the_clock():
    flights = suite()[0].tables["flights"].values()
    assert {flight["origin"] for flight in flights} == set(AIRPORTS)
    for flight in flights:
        assert list(flight["dates"]) == [f"2024-05-{day:02}" for day in range(1, 31)]
        for date, day in flight["dates"].items():
            assert (day["status"] == "available") == (date >= "2024-05-16")
            assert ("actual_departure_time_est" in day) == (day["status"] in ("flying", "landed"))
            assert ("actual_arrival_time_est" in day) == (day["status"] == "landed")
            assert all((time <= NOW) == key.startswith("actual") for key, time in day.items() if key.endswith("_est"))


def test_reservations_connect_add_up_and_precede_their_travel():
    tables = suite()[0].tables
    for key, reservation in tables["reservations"].items():
        user, legs, count = (
            tables["users"][reservation["user_id"]],
            reservation["flights"],
            len(reservation["passengers"]),
        )
        assert key in user["reservations"]
        end = reservation["origin" if reservation["flight_type"] == "round_trip" else "destination"]
        assert (legs[0]["origin"], legs[-1]["destination"]) == (reservation["origin"], end)
        for first, second in pairwise(legs):
            assert first["destination"] == second["origin"]
            lands = first["date"], tables["flights"][first["flight_number"]][ARRIVES]
            assert lands < (second["date"], tables["flights"][second["flight_number"]][DEPARTS])
        assert reservation["created_at"] < min(NOW, legs[0]["date"])
        free = rules.free_bags(user["membership"], reservation["cabin"], count)
        assert reservation["nonfree_baggages"] == max(0, reservation["total_baggages"] - free)
        each = sum(leg["price"] for leg in legs) + 30 * (reservation["insurance"] == "yes")
        payments = reservation["payment_history"]
        assert sum(payment["amount"] for payment in payments) == each * count + 50 * reservation["nonfree_baggages"]
        assert all(payment["payment_id"] in user["payment_methods"] for payment in payments)


# The tasks


def test_a_seed_gives_the_same_suite_on_every_platform():
    domain, tasks = suite()
    goals = [
        [t.id, t.kind, t.customer, [[a.name, a.arguments] for a in t.actions], t.outputs, t.handoff] for t in tasks
    ]
    assert hashlib.sha256(json.dumps([domain.tables, goals]).encode()).hexdigest()[:16] == GOALS
    wording = [[task.instruction, task.script.model_dump(exclude_defaults=True)] for task in tasks]
    assert hashlib.sha256(json.dumps(wording).encode()).hexdigest()[:16] == WORDING


def test_a_new_seed_changes_the_right_answers():
    def amounts(seed):
        domain, tasks = suite(seed)
        changed = [domain.after(task.actions).changes().get("reservations", {}).values() for task in tasks]
        return [[p["amount"] for reservation in held for p in reservation["payment_history"]] for held in changed]

    assert not any(ours == theirs for ours, theirs in zip(amounts(0), amounts(1), strict=True) if ours)


def test_a_larger_count_only_adds_tasks_and_the_splits_share_no_customer():
    domain, tasks = suite()
    more, train = (find_source("airline").tasks(domain, split, 150) for split in ("test", "train"))
    assert more[:60] == tasks
    assert [task.id for task in more] == [str(number) for number in range(150)]
    assert not {task.customer for task in more} & {task.customer for task in train}


def features(db, action):
    """The rules that a reference action exercises."""
    given, user = action.arguments, db["users"][rules.owner(db, action)]
    reservation = db["reservations"].get(given.get("reservation_id"))
    if action.name == "book_reservation":
        held = Counter(method["source"] for method in user["payment_methods"].values())
        yield from (
            f"{source} limit" for source in ("certificate", "gift_card") if held[source] > rules.MAX_METHODS[source]
        )
        yield "connection" if len(given["flights"]) > 1 + (given["flight_type"] == "round_trip") else None
        yield "split payment" if len(given["payment_methods"]) > 1 else None
        yield "five passengers" if len(given["passengers"]) == 5 else None
    elif action.name == "cancel_reservation":
        grounds = {
            "within a day": reservation["created_at"] > rules.A_DAY_AGO,
            "business": reservation["cabin"] == "business",
            "by the airline": "cancelled" in rules.statuses(db, reservation),
        }
        yield next((ground for ground, holds in grounds.items() if holds), "insured")
    elif action.name == "update_reservation_flights":
        yield "new flights" if given["cabin"] == reservation["cabin"] else "new cabin"
    elif action.name == "update_reservation_baggages":
        yield "paid bags" if given["nonfree_baggages"] else None


@pytest.mark.parametrize("seed", SEEDS)
def test_every_goal_is_lawful_and_effective_and_every_rule_is_covered(seed):
    source = find_source("airline", seed=seed)
    domain = source.domain()
    tasks, seen = source.tasks(domain), set()
    for task in tasks:
        db, writes = domain.open(), [action for action in task.actions if action.name != HANDOFF]
        assert task.actions[: len(writes)] == writes
        assert task.handoff == (len(task.actions) > len(writes))
        assert 1 <= len(writes) <= 5
        assert [action.name for action in writes].count("book_reservation") <= 1
        for action in writes:
            assert domain.rules(db, action) is None
            assert domain.owner(db, action) == task.customer
            seen |= {action.name, *features(db, action)}
            before = db.changes()
            assert domain.call(db, action.name, action.arguments).status == "ok"
            assert db.changes() != before
    assert seen >= {name for name in domain.offered if domain.writes(name)}
    assert seen >= {"certificate limit", "gift_card limit", "connection", "split payment", "five passengers"}
    assert seen >= {"within a day", "business", "by the airline", "insured", "new flights", "new cabin", "paid bags"}
    plots = sum(map(len, KINDS.values()))
    assert Counter(task.kind for task in tasks[:plots]) == {kind: len(held) for kind, held in KINDS.items()}
    assert len(tasks) == 60


def test_only_a_last_request_that_is_due_a_handoff_mentions_a_person():
    asking = 0
    for task in suite()[1]:
        *earlier, last = (bool(re.search("human|supervisor|escalate", words(r), re.I)) for r in requests(task))
        assert not any(earlier)
        assert task.handoff or not last
        asking += last
    assert asking


def test_every_output_is_asked_for_and_never_said_by_the_customer():
    for task in suite()[1]:
        assert len(task.outputs) == sum(request.question for request in requests(task))
        assert not any(re.search(rf"\${output}\b", task.instruction.replace(",", "")) for output in task.outputs)
        assert all(2 <= len(request.say) <= 3 for request in requests(task))


def test_every_passenger_in_a_goal_is_on_record_or_in_the_scenario():
    domain, tasks = suite()
    people = [(task, p) for task in tasks for action in task.actions for p in action.arguments.get("passengers", [])]
    assert people
    for task, person in people:
        known = task.instruction + json.dumps(domain.tables["users"][task.customer])
        assert all(value in known for value in person.values())


# The rules, on a small world: X flies BOS to DEN, Y back, and Z from BOS to SEA


def flight(number, origin, destination, fare=100):
    prices = {"basic_economy": fare, "economy": 2 * fare, "business": 4 * fare}
    on_sale = {"status": "available", "available_seats": dict.fromkeys(prices, 9), "prices": prices}
    days = {status: {"status": status} for status in ("landed", "flying", "delayed", "cancelled")}
    return {
        "flight_number": number,
        "origin": origin,
        "destination": destination,
        DEPARTS: "08:00:00",
        ARRIVES: "10:00:00",
        "dates": {**days, "2024-05-20": on_sale, "2024-05-21": on_sale},
    }


def world(edition=None, membership="regular", day="2024-05-20", **fields):
    """A closed day is named by its status."""
    sources = ["credit_card"] * 2 + ["certificate"] * 2 + ["gift_card"] * 4
    methods = {f"{source}_{n}": {"source": source, "amount": 900} for n, source in enumerate(sources)}
    reservation = {
        "reservation_id": "R",
        "user_id": "ann",
        "origin": "BOS",
        "destination": "DEN",
        "flight_type": "one_way",
        "cabin": "economy",
        "flights": [{"flight_number": "X", "origin": "BOS", "destination": "DEN", "date": day, "price": 70}],
        "passengers": party(2),
        "payment_history": [{"payment_id": "credit_card_0", "amount": 140}],
        "created_at": "2024-05-01T09:00:00",
        "total_baggages": 1,
        "nonfree_baggages": 0,
        "insurance": "no",
        **fields,
    }
    tables = {
        "flights": {f[0]: flight(*f) for f in (("X", "BOS", "DEN"), ("Y", "DEN", "BOS"), ("Z", "BOS", "SEA"))},
        "users": {"ann": {"membership": membership, "payment_methods": methods, "reservations": ["R"]}},
        "reservations": {"R": reservation},
    }
    domain = find_source("airline").declaration()
    return replace(domain, tables=tables, edition=edition or domain.edition)


def party(count):
    return [{"first_name": f"P{n}", "last_name": "Q", "dob": "1990-01-01"} for n in range(count)]


def call(name, **arguments):
    return Action(name=name, arguments=arguments)


def book(passengers=1, methods=("credit_card_0",), cabin="economy", bags=(0, 0)):
    return call(
        "book_reservation",
        user_id="ann",
        origin="BOS",
        destination="DEN",
        flight_type="one_way",
        cabin=cabin,
        flights=[{"flight_number": "X", "date": "2024-05-20"}],
        passengers=party(passengers),
        payment_methods=[{"payment_id": method, "amount": 1} for method in methods],
        total_baggages=bags[0],
        nonfree_baggages=bags[1],
        insurance="no",
    )


def fly(numbers="X", day="2024-05-21", cabin="economy"):
    legs = [{"flight_number": number, "date": day} for number in numbers]
    return call("update_reservation_flights", reservation_id="R", cabin=cabin, flights=legs, payment_id="credit_card_0")


def bags(total, nonfree):
    counts = {"total_baggages": total, "nonfree_baggages": nonfree}
    return call("update_reservation_baggages", reservation_id="R", payment_id="credit_card_0", **counts)


def certificate(amount):
    return call("send_certificate", user_id="ann", amount=amount)


CANCEL = call("cancel_reservation", reservation_id="R")
BASIC, GOLD = {"cabin": "basic_economy"}, {"membership": "gold"}
GIFTS = [f"gift_card_{n}" for n in range(4, 8)]


@pytest.mark.parametrize(
    ("state", "actions", "objection"),
    [
        ({}, [book(5, ["credit_card_0", "certificate_2", *GIFTS[:3]])], None),
        ({}, [book(6)], "at most 5 passengers"),
        ({}, [book(methods=GIFTS)], "4 gift cards"),
        ({}, [book(methods=["certificate_2", "certificate_3"])], "2 certificates"),
        ({}, [book(methods=["credit_card_0", "credit_card_1"])], "2 credit cards"),
        ({}, [book(2, bags=(3, 1))], None),
        ({}, [book(2, bags=(3, 0))], "leaves 1 of 3"),
        (GOLD, [book(cabin="business", bags=(4, 0))], None),
        ({**GOLD, "edition": TAU1}, [book(cabin="business", bags=(4, 0))], "leaves 1 of 4"),
        ({}, [bags(3, 1)], None),
        ({}, [bags(2, 1)], "leaves 0 of 2"),
        ({}, [bags(0, 0)], "cannot be removed"),
        ({}, [fly()], None),
        ({}, [fly("Z")], "must keep"),
        ({}, [fly("XY")], "must keep"),
        ({"flight_type": "round_trip"}, [fly("X")], "must keep"),
        (BASIC, [fly(cabin="basic_economy")], "basic economy"),
        (BASIC, [fly(day="2024-05-20"), fly()], None),
        ({"day": "landed"}, [fly(day="landed", cabin="business")], "has been flown"),
        ({}, [call("update_reservation_passengers", reservation_id="R", passengers=party(2))], None),
        ({}, [call("update_reservation_passengers", reservation_id="R", passengers=party(1))], "number of passengers"),
        (GOLD, [CANCEL], "within 24 hours"),
        ({"created_at": "2024-05-14T14:59:00"}, [CANCEL], "within 24 hours"),
        ({"created_at": "2024-05-14T15:01:00"}, [CANCEL], None),
        ({"insurance": "yes"}, [CANCEL], None),
        ({"cabin": "business"}, [CANCEL], None),
        ({"day": "cancelled"}, [CANCEL], None),
        ({"day": "delayed"}, [CANCEL], "within 24 hours"),
        ({"cabin": "business", "day": "flying"}, [CANCEL], "already flown"),
        ({"cabin": "business", "day": "landed", "edition": TAU1}, [CANCEL], "already flown"),
        ({"edition": TAU1}, [fly(day="2024-05-20", cabin="business"), CANCEL], None),
        ({"edition": TAU1}, [fly(day="2024-05-20", cabin="business"), bags(4, 0)], None),
        ({**BASIC, "edition": TAU1}, [fly(day="2024-05-20"), CANCEL], "within 24 hours"),
        ({**GOLD, "day": "cancelled"}, [certificate(200)], None),
        ({**GOLD, "day": "cancelled"}, [certificate(100)], "not $100"),
        ({"day": "cancelled"}, [certificate(200)], "regular member"),
        ({**GOLD, "day": "landed"}, [certificate(200)], "needs a cancelled flight"),
        ({**GOLD, "day": "delayed"}, [certificate(100)], "changed or cancelled"),
        ({**GOLD, "day": "delayed"}, [fly(), certificate(100)], None),
        ({"cabin": "business", "day": "delayed", "edition": TAU3}, [CANCEL, certificate(100)], None),
    ],
)
def test_the_rules_judge_the_last_of_these_writes(state, actions, objection):
    domain = world(**state)
    verdict = domain.rules(domain.after(actions[:-1]), actions[-1])
    assert verdict is None if objection is None else objection in (verdict or "")


@pytest.mark.parametrize("odd", [None, 7, "nobody", [], [{}], [{"flight_number": "?", "date": "?"}], {"a": []}])
def test_the_rules_leave_a_call_that_cannot_run_to_the_tool(odd):
    domain = world()
    for action in (CANCEL, certificate(1), fly(), bags(3, 1), book()):
        for name in action.arguments:
            changed = call(action.name, **{**action.arguments, name: odd})
            if domain.call(domain.open(), changed.name, changed.arguments).status == "invalid":
                assert domain.rules(domain.open(), changed) is None
            else:
                assert isinstance(domain.rules(domain.open(), changed), str | None)


def test_the_owner_is_the_customer_whose_record_a_call_names():
    domain = world()
    calls = [CANCEL, certificate(1), call("get_user_details", user_id="bob"), call("list_all_airports")]
    assert [domain.owner(domain.open(), action) for action in calls] == ["ann", "ann", None, None]


def test_a_wish_skips_full_flights_and_gives_up_on_a_tie():
    def choose(*fares):
        flights = {name: thaw(flight(name, "BOS", "DEN", fare)) for name, fare in zip("ABC", fares, strict=True)}
        flights["A"]["dates"]["2024-05-20"]["available_seats"]["economy"] = 1
        db = replace(world(), tables={"flights": flights}).open()
        return [leg["flight_number"] for leg in wishes.NONSTOP.choose(db, "BOS", "DEN", 20, "economy", seats=2)]

    assert choose(50, 70, 60) == ["C"]
    with pytest.raises(Unfit):
        choose(50, 60, 60)
