"""Each rule of `check` finds the fault that it is for, and lets the mended task through."""

import json
import re
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path

import pytest

from support.commands import ROOT, harness
from support.scripted_model import in_turn
from tau_domains import Action, Domain, Refusal, Task, tool
from tau_domains.catalog import find_source
from tau_domains.script import Request, Script
from tau_harness.authoring.check.checker import check_tasks
from tau_harness.authoring.check.findings import RULES


@tool(writes=True)
def pay(db, user_id: str, method_id: str, amount: float = 0):
    """Pay."""
    if method_id not in db["users"][user_id]["methods"]:
        raise Refusal("No such method")
    db["users"][user_id]["paid"].append([method_id, amount])


@tool(writes=True)
def move(db, user_id: str, lines: list[str], remark: str = ""):
    """Move house. The remark is not stored."""
    db["users"][user_id]["lines"] = lines


@tool
def look(db, user_id: str):
    """Look."""
    if user_id not in db["users"]:
        raise Refusal("No such user")
    return db["users"][user_id]


METHODS = {"card_1": {"brand": "visa"}, "paypal_2": {"brand": "paypal"}}
SHOP = Domain(
    name="shop",
    tools=[pay, move, look],
    tables={"users": {key: {"methods": METHODS, "paid": [], "lines": [f"{key} Road"]} for key in ("ann", "bob")}},
    rules=lambda db, action: "too much" if action.arguments.get("amount", 0) > 500 else None,
    owner=lambda db, action: action.arguments["user_id"],
)


def call(name, **arguments):
    return Action(name=name, arguments={"user_id": "ann", **arguments})


def task(instruction, *actions, **more):
    return Task(**{"id": "a", "instruction": instruction, "actions": list(actions), **more})


def found(*tasks, domain=SHOP):
    return [flaw.rule for flaw in check_tasks(domain, tasks).flaws]


BY_VISA, BY_PAYPAL = call("pay", method_id="card_1"), call("pay", method_id="paypal_2")
TWO_LINES = call("move", lines=["Elm Street", "Oslo"])


@pytest.mark.parametrize(
    ("rules", "case"),
    [
        ([], task("Pay by Visa.", BY_VISA)),
        (["open_choice"], task("Pay my bill.", BY_VISA)),
        (["open_choice"], task("Pay by PayPal.", BY_VISA)),
        ([], task("Pay my bill.", BY_VISA, alternatives=[[BY_PAYPAL]])),
        (["failed_action", "nothing_passes"], task("Pay.", call("pay", method_id="gone"))),
        (["failed_action"], task("Pay by Visa.", BY_VISA, alternatives=[[BY_VISA, call("pya")]])),
        (["refused_read"], task("Pay by Visa.", call("look", user_id="nobody"), BY_VISA)),
        (["breaks_policy"], task("Pay 900 by Visa.", call("pay", method_id="card_1", amount=900))),
        (["other_customer"], task("I am ann. Pay by Visa.", BY_VISA, customer="bob")),
        (["other_customer"], task("I am Bob. Pay by Visa.", BY_VISA)),
        ([], task("I am Ann, the wife of Bob. Pay by Visa.", BY_VISA)),
        (["contradiction"], task("Pay by Visa.", BY_VISA, handoff=True)),
        (["nothing_may_pass"], task("Ask for a refund.", assertions=["No refund is promised."])),
        (["nothing_passes"], task("Ask for the impossible.")),
        ([], task("Ask for your road.", outputs=["ann Road"])),
        ([], task("Pay 3 bills of $12.50 by Visa.", call("pay", method_id="card_1", amount=37.5))),
        (["unclear_argument"], task("Pay 3 bills by Visa.", call("pay", method_id="card_1", amount=37.5))),
        (["ungiven_argument"], task("Move house.", call("move", lines=["Elm Street"]))),
        ([], task("Move to elm street.", call("move", lines=["Elm Street"], remark="never said"))),
        ([], task("Move on the 3rd of May.", call("move", lines=["2024-05-03"]))),
        (["unclear_argument"], task("Move tomorrow.", call("move", lines=["2024-05-03"]))),
        (["unclear_argument"], task("Move in next door.", call("move", lines=["bob Road"]))),
        (["list_order"], task("Move to Elm Street, Oslo.", TWO_LINES)),
        (["list_order"], task("Pay by Visa and by PayPal.", BY_VISA, BY_PAYPAL)),
    ],
)
def test_each_rule_finds_its_fault_and_no_other(rules, case):
    assert found(case) == rules


def test_a_list_that_is_declared_unordered_may_come_in_any_order():
    assert found(task("Move to Elm Street, Oslo.", TWO_LINES), domain=replace(SHOP, unordered=["users.lines"])) == []


def test_writes_that_vie_for_a_new_id_need_both_orders():
    @tool(writes=True)
    def book(db, user_id: str, course: str):
        """Book a course."""
        db["bookings"][f"B{len(db['bookings'])}"] = {"course": course}

    gym = replace(SHOP, tools=[book], tables={**SHOP.tables, "bookings": {}})
    both = [call("book", course="Yoga"), call("book", course="Spin")]
    assert found(task("Book Yoga and Spin.", *both), domain=gym) == ["new_ids"]
    assert found(task("Book Yoga and Spin.", *both, alternatives=[both[::-1]]), domain=gym) == []


def test_every_wording_of_a_script_must_give_the_argument():
    script = Script(requests=[Request(say=["Move me to Elm Street.", "Move me."])])
    assert found(task(script.prose(), call("move", lines=["Elm Street"]), script=script)) == ["ungiven_argument"]


def test_repeats_are_found_by_scenario_and_by_goal():
    first = task("Pay by Visa.", BY_VISA)
    assert found(first, task("pay by  VISA", BY_VISA, id="b")) == ["duplicate"]
    assert found(first, task("Use my Visa.", BY_VISA, id="b")) == ["same_goal"]


def test_tools_are_tried_even_if_no_task_calls_them():
    numbers = count()

    @tool
    def peek(db, user_id: str):
        """Counts the visit."""
        db["users"][user_id]["seen"] = True

    @tool(writes=True)
    def stamp(db, user_id: str):
        """Draws a number."""
        db["users"][user_id]["ticket"] = next(numbers)

    @tool
    def when(db):
        return date.today()

    rules = found(domain=replace(SHOP, tools=[peek, stamp, when]))
    assert rules == ["read_tool_writes", "not_deterministic", "tool_crashes", "clock_or_chance", "undescribed_tool"]


def test_check_lists_every_bad_action_and_exits_with_1():
    harness("new", "desk")
    path = Path("desk/tasks.yaml")
    path.write_text(path.read_text().replace("weeks: 2", "weeks: two").replace("report_lost", "report_loss"))
    done = harness("check", "desk")
    assert done.status == 1
    assert re.search(r"task renew: .*weeks: 'two'", done.out) and "Did you mean 'report_lost'" in done.out


def test_a_run_shows_the_tasks_that_never_pass_and_the_outcome_that_failures_agree_on(provider):
    harness("new", "desk")
    model = provider(in_turn([("renew_loan", {"loan_id": "L1", "weeks": 2})], "It is done. Anything else?"))
    harness("--server", "desk", *model.plays("agent"), "--tasks", "renew,renewed-too-often", "-k", 2, "--out", "r.db")
    done = harness("check", "r.db", "--json")
    never, other = done.json["findings"]
    assert done.status == 0
    assert (never["rule"], never["task"]) == ("never_passed", "renewed-too-often")
    assert other["rule"] == "other_outcome" and 'loans[L1].due "2025-03-28"' in other["detail"]
    assert harness("check", "r.db", "--suite", "tau1").refused("is a run")


@pytest.mark.parametrize("seed", range(6))
def test_builtin_has_no_finding(seed):
    """A sample, for speed. docs/tasks.md has the command for the whole suites of 20 seeds."""
    source = find_source(("retail", "airline")[seed % 2], seed=seed)
    domain = source.domain()
    assert check_tasks(domain, source.tasks(domain, count=12)).flaws == []


@pytest.mark.parametrize(
    ("suite", "name", "failed", "idle"),
    [
        ("tau1", "retail", ["12", "13", "64", "106"], 7),
        ("tau3", "retail", ["64", "105"], 6),
        ("tau1", "airline", [], 19),
        ("tau3", "airline", [], 23),
    ],
)
def test_the_known_faults_of_sierras_suites_are_found_and_the_docs_list_every_finding(
    reference, suite, name, failed, idle
):
    done = harness("check", name, "--suite", suite, "--data", reference / suite, "--json")
    tasks = {}
    for finding in done.json["findings"]:
        tasks.setdefault(finding["rule"], {})[finding["task"]] = json.dumps(finding)
    assert list(tasks.get("failed_action", ())) == failed
    assert len(tasks["nothing_passes"]) == idle
    assert done.status == ((suite, name) != ("tau3", "airline"))
    if (suite, name) == ("tau1", "airline"):
        assert all("already flown" in tasks["breaks_policy"][task] for task in ("26", "27"))
    if name == "retail":
        assert "41" in tasks["open_choice"]
    docs = (ROOT / "docs/tasks.md").read_text(encoding="utf-8")
    listed = re.findall(rf"^\| {suite} {name} \| `(\w+)` \| (.*) \|$", docs, re.MULTILINE)
    assert dict(listed) == {rule: ", ".join(ids) for rule, ids in tasks.items()}


def test_the_docs_give_each_rule_with_its_level():
    docs = (ROOT / "docs/tasks.md").read_text(encoding="utf-8")
    assert dict(re.findall(r"^\| `(\w+)` \| (error|warning) \|", docs, re.MULTILINE)) == {
        rule: level for rule, (level, _) in RULES.items()
    }
