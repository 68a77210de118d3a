"""The generated retail suite: its database, its rules and its tasks."""

import hashlib
import itertools
import json
import re
import subprocess
import sys
from collections import Counter
from functools import cache

import pytest
from pydantic import TypeAdapter

from support.commands import SEEDS
from tau_domains import Action, InputError
from tau_domains.catalog import find_source
from tau_domains.database import thaw
from tau_domains.generation.scenarios import Scenario, Unfit, generate_tasks, listed, money, total
from tau_domains.retail.rules import owner, rules
from tau_domains.script import Request, Script
from tau_domains.suites.tau3_shapes import reshape

GOALS = "5d3c5357c3f75d43"  # as released: the data and goals of a seed never change
WORDING = "c46ca116b39bf5d6"  # changes with the scripts


@cache
def suite(seed=0):
    source = find_source("retail", seed=seed)
    domain = source.domain()
    return domain, source.tasks(domain)


def writes(domain, task):
    return [action for action in task.actions if domain.writes(action.name)]


def outcome(db):
    """The changed records, with the lists whose order means nothing sorted."""
    changes = thaw(db.changes())
    for order in changes.get("orders", {}).values():
        for key in ("items", "payment_history"):
            order[key].sort(key=json.dumps)
    return json.dumps(changes)


def requests(task):
    for request in task.script.requests:
        yield request
        if request.otherwise:
            yield request.otherwise


def test_the_database_has_the_stated_size_types_and_shapes():
    domain, _ = suite()
    assert {name: len(table) for name, table in domain.tables.items()} == {"products": 50, "users": 500, "orders": 1000}
    for name, table in domain.tables.items():
        TypeAdapter(dict[str, domain.records[name]]).validate_json(json.dumps(table), strict=True)
    assert json.dumps(reshape("retail", domain.tables)) == json.dumps(domain.tables)


@pytest.mark.parametrize("seed", range(3))
def test_orders_agree_with_their_customers_products_and_payments(seed):
    products, users, orders = suite(seed)[0].tables.values()
    owned = [(key, user_id) for user_id, user in users.items() for key in user["orders"]]
    assert owned == [(key, order["user_id"]) for key, order in orders.items()]
    for order in orders.values():
        for item in order["items"]:
            assert item["options"] == products[item["product_id"]]["variants"][item["item_id"]]["options"]
        kinds = [entry["transaction_type"] for entry in order["payment_history"]]
        assert kinds == (["payment", "refund"] if order["status"] == "cancelled" else ["payment"])
        for entry in order["payment_history"]:
            assert entry["amount"] == pytest.approx(sum(item["price"] for item in order["items"]), abs=1e-6)
            assert entry["payment_method_id"] in users[order["user_id"]]["payment_methods"]
        assert bool(order["fulfillments"]) == (order["status"] in ("processed", "delivered"))


def test_no_two_variants_of_a_product_share_a_price_or_options():
    for seed in SEEDS:
        for product in suite(seed)[0].tables["products"].values():
            variants = product["variants"].values()
            assert len({v["price"] for v in variants}) == len({str(v["options"]) for v in variants}) == len(variants)


def test_a_seed_gives_the_same_suite_on_every_platform():
    domain, tasks = suite()
    goals = [
        [t.id, t.kind, t.customer, [[a.name, a.arguments] for a in t.actions], t.outputs, t.handoff] for t in tasks
    ]
    assert hashlib.sha256(json.dumps([domain.tables, goals]).encode()).hexdigest()[:16] == GOALS
    wording = [[task.instruction, task.script.model_dump(exclude_defaults=True)] for task in tasks]
    assert hashlib.sha256(json.dumps(wording).encode()).hexdigest()[:16] == WORDING


def test_a_new_seed_changes_the_right_answers():
    def cheapest(seed):
        stock = [
            [v for v in p["variants"].values() if v["available"]] for p in suite(seed)[0].tables["products"].values()
        ]
        return [min(variants, key=lambda variant: variant["price"])["options"] for variants in stock]

    assert sum(a != b for a, b in zip(cheapest(0), cheapest(1), strict=True)) > 40


def test_asking_for_more_tasks_only_adds_tasks_and_repeats_no_goal():
    domain, tasks = suite()
    more = find_source("retail").tasks(domain, count=1000)
    assert more[:120] == tasks
    assert [task.id for task in more] == [str(number) for number in range(1000)]
    assert len({(outcome(domain.after(task.actions)), *task.outputs, task.handoff) for task in more}) == 1000


def test_training_tasks_name_no_customer_of_the_test_tasks():
    domain, _ = suite()

    def named(split):
        tasks = find_source("retail").tasks(domain, split, 400)
        order_ids = re.findall(r"#W\d+", " ".join(task.instruction for task in tasks))
        return {task.customer for task in tasks} | {domain.tables["orders"][key]["user_id"] for key in order_ids}

    assert not named("test") & named("train")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_reference_write_is_allowed_succeeds_and_changes_the_customers_own_records(seed):
    domain, tasks = suite(seed)
    assert len(tasks) == 120
    for task in tasks:
        db = domain.open()
        assert writes(domain, task)
        for action in writes(domain, task):
            before = db.changes()
            assert rules(db, action) is None
            assert owner(db, action) == task.customer
            assert domain.call(db, action.name, action.arguments).status == "ok"
            assert db.changes() != before
        assert [action.name for action in task.actions if not domain.writes(action.name)] == (
            ["transfer_to_human_agents"] if task.handoff else []
        )


def test_every_order_of_the_writes_that_the_backend_accepts_reaches_the_goal():
    domain, tasks = suite()
    traps = 0
    for task in tasks:
        goal = outcome(domain.after(task.actions))
        for actions in itertools.permutations(writes(domain, task)):
            db = domain.open()
            if all(domain.call(db, action.name, action.arguments).status == "ok" for action in actions):
                assert outcome(db) == goal
            else:
                traps += 1
    assert traps


def test_the_tasks_cover_every_write_tool_one_to_five_writes_and_every_turn_of_a_script():
    domain, tasks = suite()
    used = {action.name for task in tasks for action in writes(domain, task)}
    assert used == {tool.name for tool in domain.tools if tool.writes}
    assert {len(writes(domain, task)) for task in tasks} == {1, 2, 3, 4, 5}
    assert set(Counter(task.kind for task in tasks).values()) == {10}
    for turn in ("change", "pushback", "otherwise", "question"):
        assert sum(any(getattr(request, turn) for request in requests(task)) for task in tasks) >= 10


def test_scripts_give_nothing_away_and_ask_for_a_person_only_where_one_is_due():
    for task in (task for seed in range(5) for task in suite(seed)[1]):
        script = task.script.model_dump_json()
        assert not re.search(r"\d{10}|(?:card|paypal)_\d", script)
        assert task.handoff or not re.search("human|supervisor|escalate", script)
        assert not any(re.search(rf"(?<!\d){re.escape(output)}", script) for output in task.outputs)
        assert len(task.outputs) == sum(request.question for request in requests(task))
        assert all(len(request.say) > 1 for request in requests(task))
        # The scripted user drops a change of mind when it falls back.
        assert not any(request.change and request.otherwise for request in requests(task))


def test_importing_the_domain_leaves_the_generator_alone():
    code = "import sys, tau_domains.retail; sys.exit('tau_domains.generation.scenarios' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def shop(status, history=("visa",)):
    """One order of a $10 mug. Like the 2024 release, its records have no optional keys."""
    prices = {"mug": 10, "dear": 30, "fair": 15, "gone": 9}
    methods = {key: {"id": key, "source": "credit_card"} for key in ("visa", "amex")}
    methods["gift"] = {"id": "gift", "source": "gift_card", "balance": 5}
    order = {
        "order_id": "#1",
        "user_id": "ada",
        "status": status,
        "items": [{"item_id": "mug", "product_id": "mugs", "price": 10}],
        "payment_history": [{"transaction_type": "payment", "amount": 10, "payment_method_id": key} for key in history],
    }
    variants = {key: {"price": price, "available": key != "gone"} for key, price in prices.items()}
    products = {"mugs": {"variants": variants}, "pens": {"variants": {"pen": {"price": 1, "available": True}}}}
    return suite()[0].open(
        {"orders": {"#1": order}, "users": {"ada": {"payment_methods": methods}}, "products": products}
    )


def swap(new, method="visa"):
    return {"item_ids": ["mug"], "new_item_ids": [new], "payment_method_id": method}


@pytest.mark.parametrize(
    ("status", "name", "arguments", "broken"),
    [
        ("pending", "cancel_pending_order", {"reason": "no longer needed"}, None),
        ("pending", "cancel_pending_order", {"reason": "too dear"}, "reason"),
        ("processed", "cancel_pending_order", {"reason": "no longer needed"}, "is processed"),
        ("pending", "modify_pending_order_address", {}, None),
        ("pending (item modified)", "modify_pending_order_address", {}, "item modified"),
        ("pending", "modify_pending_order_payment", {"payment_method_id": "amex"}, None),
        ("pending", "modify_pending_order_payment", {"payment_method_id": "visa"}, "must differ"),
        ("pending", "modify_pending_order_payment", {"payment_method_id": "gift"}, "does not cover"),
        ("pending", "modify_pending_order_items", swap("fair", "gift"), None),
        ("pending", "modify_pending_order_items", swap("dear", "gift"), "does not cover"),
        ("pending", "modify_pending_order_items", swap("gone"), "not available"),
        ("pending", "exchange_delivered_order_items", swap("dear"), "is pending"),
        ("delivered", "exchange_delivered_order_items", swap("dear"), None),
        ("delivered", "exchange_delivered_order_items", swap("mug"), "different options"),
        ("delivered", "exchange_delivered_order_items", swap("pen"), "same product"),
        ("delivered", "exchange_delivered_order_items", swap("no such item"), None),
        ("delivered", "return_delivered_order_items", {"payment_method_id": "visa"}, None),
        ("delivered", "return_delivered_order_items", {"payment_method_id": "gift"}, None),
        ("delivered", "return_delivered_order_items", {"payment_method_id": "amex"}, "refund must go"),
        ("exchange requested", "return_delivered_order_items", {"payment_method_id": "visa"}, "exchange requested"),
        ("cancelled", "get_order_details", {}, None),
    ],
)
def test_the_rules_forbid_what_the_policy_does(status, name, arguments, broken):
    reason = rules(shop(status), Action(name=name, arguments={"order_id": "#1", **arguments}))
    assert broken in reason if broken else reason is None


def test_the_payment_method_changes_only_once():
    action = Action(name="modify_pending_order_payment", arguments={"order_id": "#1", "payment_method_id": "visa"})
    assert "only once" in rules(shop("pending", history=("visa", "amex")), action)


@pytest.mark.parametrize("odd", [None, 7, "", "nothing", [], [[]], [{}], {"a": 1}])
def test_odd_arguments_break_no_rule_and_have_no_owner(odd):
    odds = dict.fromkeys(("order_id", "user_id", "item_ids", "new_item_ids", "payment_method_id"), odd)
    for status, tool in itertools.product(("pending", "delivered"), suite()[0].tools):
        db = shop(status)
        assert owner(db, Action(name=tool.name, arguments=odds)) is None
        assert rules(db, Action(name=tool.name, arguments=odds)) is None
        reason = rules(db, Action(name=tool.name, arguments={**odds, "order_id": "#1", "reason": "no longer needed"}))
        assert reason is None or "needs an order that is" in reason


def test_a_call_is_owned_by_the_customer_whose_order_or_profile_it_names():
    db = shop("pending")
    assert owner(db, Action(name="get_order_details", arguments={"order_id": "#1"})) == "ada"
    assert owner(db, Action(name="get_user_details", arguments={"user_id": "ada"})) == "ada"


def always(*actions):
    return lambda db, customer, chance: Scenario(Script(requests=[Request(say=["Hello."])]), list(actions))


def test_a_kind_whose_goal_breaks_the_policy_or_changes_nothing_is_a_bug():
    domain, _ = suite()
    key = next(key for key, order in domain.tables["orders"].items() if order["status"] == "delivered")
    cancel = Action(name="cancel_pending_order", arguments={"order_id": key, "reason": "no longer needed"})
    with pytest.raises(AssertionError, match="breaks the policy"):
        generate_tasks(domain, {"bad": always(cancel)}, 0, "test", 1)
    with pytest.raises(AssertionError, match="doing nothing"):
        generate_tasks(domain, {"idle": always()}, 0, "test", 1)


def test_kinds_that_run_out_of_goals_say_how_many_there_are():
    def never(db, customer, chance):
        raise Unfit

    domain, tasks = suite()
    with pytest.raises(InputError, match="only 1 distinct"):
        generate_tasks(domain, {"never": never, "once": always(*tasks[0].actions)}, 0, "test", 2)


def test_amounts_and_lists_are_written_as_a_customer_would():
    assert (money(1234.5), money(200), total([0.1, 0.2])) == ("$1,234.50", "$200", 0.3)
    assert (listed(["a"]), listed(["a", "b", "c"], "or")) == ("a", "a, b or c")
