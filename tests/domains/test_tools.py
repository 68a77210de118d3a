"""The built-in domains' tools, where they are ours: validation, the calculator, and the quirks that `builtin` mends."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from typing_extensions import TypedDict

from support.commands import builtin, only_in_ci
from tau_domains import Database, Domain, tool
from tau_domains.calculator import evaluate
from tau_domains.errors import InputError, Refusal
from tau_domains.suites.edition import TAU1, TAU3
from tau_domains.tools import check_tools
from tau_server.session import Session, SessionOptions

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def run(domain, *calls):
    db = domain.open()
    return db, [domain.call(db, name, arguments) for name, arguments in calls]


@pytest.mark.parametrize(
    ("expression", "value"),
    [("2 + 2", "4.0"), (" (1.005 * 2) / 3", "0.67"), ("2**10 // 3", "341.0"), ("-0.0", "-0.0"), ("10**20", "1e+20")],
)
def test_the_calculator_follows_pythons_arithmetic(expression, value):
    assert str(evaluate(expression)) == value


@pytest.mark.parametrize(
    "expression",
    ["9**9**9**9", "(2**4000)*(2**4000)", "1+" * 5000 + "1", "(" * 900 + "1" + ")" * 900, "-" * 1999 + "1", "1/0"],
    ids=lambda expression: expression[:12],
)
def test_the_calculator_refuses_huge_or_impossible_work(expression):
    with pytest.raises(Refusal):
        evaluate(expression)


@seeded
@given(st.lists(st.sampled_from([*"+-*/(). ", "**", "//", "0", "9", "12.5", "99999"]), max_size=25).map("".join))
def test_no_expression_crashes_the_calculator(expression):
    _, [result] = run(builtin()[0], ("calculate", {"expression": expression}))
    assert result.status in ("ok", "refused")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({}, "'order_id' is a required"), ({"order_id": 7}, "order_id: 7 is not"), ({"order_id": "", "x": 1}, "'x'")],
)
def test_wrong_arguments_are_named(arguments, words):
    _, [result] = run(builtin()[0], ("get_order_details", arguments))
    assert result.status == "invalid"
    assert words in result.text


def test_arguments_are_not_coerced():
    domain = replace(builtin("airline")[0], edition=TAU1)
    user = next(iter(domain.tables["users"]))
    _, results = run(domain, *(("send_certificate", {"user_id": user, "amount": a}) for a in (250, 250.0, "250")))
    assert [result.text.split()[-1] for result in results[:2]] == ["250.", "250.0."]
    assert results[2].status == "invalid"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


def spoil(data, value):
    """The value with one part of it replaced, dropped or doubled."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value = value.copy()
        value[key] = spoil(data, value[key])
        return value
    return data.draw(JSON | st.sampled_from([value * 2, value * 0] if not isinstance(value, dict) else [{}]))


@only_in_ci
@seeded
@given(st.sampled_from(["retail", "airline"]), st.sampled_from([None, TAU1, TAU3]), st.data())
def test_no_arguments_crash_a_tool_or_leave_half_a_change(name, edition, data):
    domain, tasks = builtin(name)
    session = Session("fuzz", replace(domain, edition=edition or domain.edition), SessionOptions())
    action = data.draw(st.sampled_from(tasks)).actions[0]
    arguments = spoil(data, action.arguments)
    result = asyncio.run(session.call(action.name, arguments if isinstance(arguments, dict) else {}))
    assert result.status != "crashed"
    assert result.status == "ok" or not session.db.changes() or (edition and result.text.startswith("Error: 'cert"))
    assert json.loads(session.log[0].model_dump_json())["status"] == result.status


@only_in_ci
@seeded
@given(st.sampled_from(["retail", "airline"]), st.data())
def test_the_short_cut_for_text_accepts_only_what_the_schema_does(name, data):
    domain, tasks = builtin(name)
    action = data.draw(st.sampled_from(tasks)).actions[0]
    tool, arguments = domain.offered[action.name], spoil(data, action.arguments)
    arguments = arguments if isinstance(arguments, dict) else action.arguments
    valid = Draft202012Validator({**tool.schema, "additionalProperties": False}).is_valid(arguments)
    assert (tool.problem(arguments) is None) == valid


@pytest.mark.parametrize("name", ["retail", "airline"])
def test_tools_are_described_within_what_clients_keep(name):
    domain = builtin(name)[0]
    assert "think" not in domain.offered
    assert all(20 < len(tool.description) < 2048 for tool in domain.offered.values())
    assert not any(word in json.dumps(domain.schemas) for word in ('"title"', "$ref"))


def first_action(name, tool, fits=lambda arguments: True):
    domain, tasks = builtin(name)
    actions = (task.actions[0] for task in tasks)
    return domain, next(a.arguments for a in actions if a.name == tool and fits(a.arguments))


def test_modified_items_each_match_the_catalogue_whatever_the_order_of_pairs():
    domain, given = first_action("retail", "modify_pending_order_items", lambda a: len(a["item_ids"]) > 1)
    swapped = {**given, "item_ids": given["item_ids"][::-1], "new_item_ids": given["new_item_ids"][::-1]}

    def order(edition, arguments):
        db, _ = run(replace(domain, edition=edition), ("modify_pending_order_items", arguments))
        return db["orders"][given["order_id"]]

    assert order(domain.edition, given) == order(domain.edition, swapped)
    assert order(TAU3, given) != order(TAU3, swapped)
    for item in order(domain.edition, given)["items"]:
        assert item["options"] == domain.tables["products"][item["product_id"]]["variants"][item["item_id"]]["options"]


def test_cancelling_after_a_payment_change_refunds_only_what_is_paid():
    domain, given = first_action("retail", "modify_pending_order_payment")
    cancel = {"order_id": given["order_id"], "reason": "no longer needed"}
    db, _ = run(domain, ("modify_pending_order_payment", given), ("cancel_pending_order", cancel))
    history = db["orders"][given["order_id"]]["payment_history"]
    assert [entry["transaction_type"] for entry in history] == ["payment", "payment", "refund", "refund"]
    assert history[-1]["payment_method_id"] == given["payment_method_id"]


def test_an_item_change_locks_the_order():
    domain, given = first_action("retail", "modify_pending_order_items")
    address = {"order_id": given["order_id"], **domain.tables["orders"][given["order_id"]]["address"]}
    _, results = run(domain, ("modify_pending_order_items", given), ("modify_pending_order_address", address))
    assert [result.status for result in results] == ["ok", "refused"]


def test_seats_are_taken_by_a_booking_and_freed_once_by_its_cancellation():
    domain, booking = first_action("airline", "book_reservation")
    cancel = ("cancel_reservation", {"reservation_id": "HATHAT"})
    assert "flights" in run(domain, ("book_reservation", booking))[0].changes()
    assert "flights" not in run(domain, ("book_reservation", booking), cancel, cancel)[0].changes()


def test_a_gift_card_listed_twice_cannot_be_overdrawn():
    domain, booking = first_action("airline", "book_reservation", lambda a: "gift_card" in str(a["payment_methods"]))
    methods = domain.tables["users"][booking["user_id"]]["payment_methods"]
    gift, card = (next(m for m in methods.values() if m["source"] == s) for s in ("gift_card", "credit_card"))
    rest = sum(payment["amount"] for payment in booking["payment_methods"]) - 2 * gift["amount"]
    payments = [{"payment_id": m["id"], "amount": a} for m, a in [(gift, gift["amount"])] * 2 + [(card, rest)]]
    call = ("book_reservation", {**booking, "payment_methods": payments})
    assert run(domain, call)[1][0].status == "refused"
    assert run(replace(domain, edition=TAU3), call)[1][0].status == "ok"


def own(*tools):
    domain = Domain(name="own", tools=tools, tables={"notes": {}})
    check_tools(tools, Path("tools.py"))
    return domain


@tool(writes=True)
async def note(db: Database, text: str) -> int:
    await asyncio.sleep(0)
    db["notes"][text] = {}
    if text == "no":
        raise Refusal("No")
    if text in ("exit", "cancel"):
        raise SystemExit(3) if text == "exit" else asyncio.CancelledError
    return id(asyncio.get_running_loop())


def test_an_async_tool_runs_on_one_loop_whoever_calls_it():
    domain = own(note)

    def call(text):
        db, [result] = run(domain, ("note", {"text": text}))
        assert db.changes() == ({"notes": {text: {}}} if result.status == "ok" else {})
        return result

    async def inside_a_loop():
        return call("a")

    assert [call(text).status for text in ("no", "exit", "cancel")] == ["refused", "crashed", "crashed"]
    with ThreadPoolExecutor(4) as pool:
        results = {asyncio.run(inside_a_loop()), *pool.map(call, "abcdefgh")}
    assert results == {call("a")} and call("a").status == "ok"


def test_an_async_tool_can_be_awaited_in_a_unit_test():
    db = own(note).open()
    asyncio.run(note(db, "a"))
    with pytest.raises(Refusal):
        asyncio.run(note(db, "no"))
    assert db.changes() == {"notes": {"a": {}}}


def test_a_read_tool_cannot_write_through_a_write_tool():
    @tool
    async def look(db: Database) -> int:
        return await note(db, "a")

    db, [result] = run(own(look), ("look", {}))
    assert (result.status, db.changes()) == ("crashed", {})


class Stay(TypedDict):
    nights: int
    price: float


def test_a_whole_float_reaches_an_int_parameter_as_an_int_in_a_users_domain_only():
    @tool
    def book(db: Database, a: int | None, b: list[Stay], c: dict[str, int], d: Literal[1, "x"], e: int | float, f: Any):
        return [a, b, c, d, e, f]

    given = {"a": 2.0, "b": [{"nights": 3.0, "price": 4.0}], "c": {"k": 5.0}, "d": 1.0, "e": 6.0, "f": [7.0]}
    _, results = run(own(book), ("book", given), ("book", {**given, "a": 2.5}))
    assert results[0].text == '[2, [{"nights": 3, "price": 4.0}], {"k": 5}, 1, 6.0, [7.0]]'
    assert results[1].status == "invalid"
    for edition in (TAU1, TAU3):
        assert run(replace(own(book), edition=edition), ("book", given))[1][0].text == json.dumps([*given.values()])


def test_a_name_may_be_on_two_sides_but_not_twice_on_one():
    assert [list(tools) for tools in own(note, replace(note, side="customer")).sides.values()] == [["note"]] * 2 + [[]]
    for other, words in [(note, "Rename one"), (replace(note, side="user"), "agent, customer, task")]:
        with pytest.raises(InputError, match=words):
            own(note, other)
