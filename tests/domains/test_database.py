import copy
from dataclasses import replace

import pytest

from tau_domains import Domain, Refusal, tool
from tau_domains.database import identical


@tool(writes=True)
def spend(db, account: str, amount: float, fail: str = ""):
    """Take money out."""
    db["accounts"][account]["balance"] -= amount
    db["accounts"][account]["history"].append(amount)
    if fail == "refuse":
        raise Refusal("No {braces} here")
    if fail == "crash":
        raise KeyError("oops")
    if fail == "unstorable":
        db["accounts"]["b"]["history"].append({1, 2})
    return "done"


@tool(writes=True)
def move(db, account: str, to: str):
    """Rename an account."""
    db["accounts"][to] = db["accounts"].pop(account)
    return list(db["accounts"])


@tool
def meddle(db):
    """A read tool with a bug."""
    db["accounts"]["a"]["history"].append("stray")


@pytest.fixture
def bank():
    accounts = {"a": {"balance": 10, "history": []}, "b": {"balance": 5, "history": []}}
    return Domain(name="bank", tools=[spend, move, meddle], tables={"accounts": accounts})


def test_a_view_holds_only_what_it_wrote_and_others_do_not_see_it(bank):
    mine, yours = bank.open(), bank.open()
    assert bank.call(mine, "spend", {"account": "a", "amount": 3}).status == "ok"
    assert mine.changes() == {"accounts": {"a": {"balance": 7, "history": [3]}}}
    assert yours["accounts"]["a"] == bank.tables["accounts"]["a"] == {"balance": 10, "history": []}


@pytest.mark.parametrize(("fail", "status"), [("refuse", "refused"), ("crash", "crashed"), ("unstorable", "crashed")])
def test_a_call_that_fails_after_writing_changes_nothing(bank, fail, status):
    db = bank.open()
    assert bank.call(db, "spend", {"account": "a", "amount": 3, "fail": fail}).status == status
    assert db.touched() == set()


def test_a_refusal_is_shown_as_it_was_written(bank):
    result = bank.call(bank.open(), "spend", {"account": "a", "amount": 1, "fail": "refuse"})
    assert result.text == "Error: No {braces} here"


def test_a_read_tool_cannot_reach_the_shared_records(bank):
    result = bank.call(bank.open(), "meddle", {})
    assert result.status == "crashed"
    assert "writes=True" in result.text
    assert bank.tables["accounts"]["a"]["history"] == []


def test_records_can_be_added_and_deleted(bank):
    db = bank.open()
    assert bank.call(db, "move", {"account": "a", "to": "c"}).text == '["b", "c"]'
    assert db.changes() == {"accounts": {"a": None, "c": {"balance": 10, "history": []}}}
    assert [record["balance"] for record in db["accounts"].values()] == [5, 10]


def called(bank, function, **arguments):
    domain = replace(bank, tools=[tool(writes=True)(function)])
    db = domain.open()
    return domain.call(db, function.__name__, arguments), db.changes()


def test_a_record_stays_live_once_it_is_put_in_a_table(bank):
    def enrol(db):
        db["accounts"].setdefault("c", {"history": []})["history"].append(1)
        db["accounts"]["d"] = record = {}
        record["balance"] = 2
        db["accounts"]["e"] = db["accounts"].peek("b")
        db["accounts"]["e"]["balance"] = 3

    added = {"c": {"history": [1]}, "d": {"balance": 2}, "e": {"balance": 3, "history": []}}
    assert called(bank, enrol)[1] == {"accounts": added}


def test_a_tool_cannot_change_its_callers_arguments(bank):
    def drain(db, amounts: list[int]):
        db["accounts"]["a"]["history"].append(amounts.pop())

    amounts = [1, 2]
    assert called(bank, drain, amounts=amounts)[1]["accounts"]["a"]["history"] == [2]
    assert amounts == [1, 2]


def test_an_id_that_is_not_text_is_a_bug_in_the_tool(bank):
    def enrol(db):
        db["accounts"][3] = {}

    result, changes = called(bank, enrol)
    assert (result.status, changes) == ("crashed", {})
    assert "str(3)" in result.text


def test_setup_lies_over_the_base_and_is_not_shared(bank):
    setup = {"accounts": {"z": {"balance": 1, "history": []}}}
    bank.call(bank.open(setup), "spend", {"account": "z", "amount": 1})
    assert bank.open(setup)["accounts"]["z"]["balance"] == 1
    assert "z" not in bank.open()["accounts"]


def test_a_deep_copy_of_a_record_can_be_changed(bank):
    record = copy.deepcopy(bank.tables["accounts"]["a"])
    record["history"].append(1)
    assert record["history"] == [1]


def test_identical_ignores_key_order_but_not_number_types():
    assert identical({"a": 1, "b": 2}, {"b": 2, "a": 1})
    assert not identical({"a": 250}, {"a": 250.0})
