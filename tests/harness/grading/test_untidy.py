"""Timestamps, generated ids and free text: what is overlooked, and what still fails."""

import re
from pathlib import Path

import pytest

from support.commands import ROOT, harness
from support.shop import call, model_that_calls, played, task, write_tasks
from tau_domains.database import Database
from tau_domains.untidy import Untidy, holds
from tau_harness.grading.state_diff import differences

BASE = {"orders": {"1": {"id": 1, "note": "Leave it at the door", "tags": ["old"]}}, "lines": {}}
GENERATED = {"orders": ["orders.id", "lines.order_id"], "lines": []}


def wrong_places(goal, state, ignore=(), generated=None, loose=None):
    untidy = Untidy(ignore, generated or {}, loose or {}, Database(BASE))
    found = differences(Database(BASE, goal), Database(BASE, state), exact=False, untidy=untidy)
    return [difference.place for difference in found]


def orders(ids, *lines):
    """New orders that are all alike, and lines as (order, item, count)."""
    rows = {str(n): {"order_id": order, "item": item, "count": count} for n, (order, item, count) in enumerate(lines)}
    return {"orders": {str(key): {"id": key} for key in ids}, "lines": rows}


@pytest.mark.parametrize(
    ("state", "passes"),
    [
        (orders([2, 3], (2, "rug", 1), (3, "lamp", 2), (3, "bulb", 1)), True),
        (orders([8, 9], (8, "bulb", 1), (9, "rug", 1), (8, "lamp", 2)), True),
        (orders([2, 3], (2, "lamp", 2), (3, "bulb", 1), (3, "rug", 1)), False),  # the bulb is on the other order
        (orders([8, 9], (8, "lamp", 8), (8, "bulb", 1), (9, "rug", 1)), False),  # a count is no id
        (orders([8, 9], (2, "lamp", 2), (2, "bulb", 1), (9, "rug", 1)), False),  # the goal's id, of no order here
        (orders([8, 9], (1, "lamp", 2), (1, "bulb", 1), (9, "rug", 1)), False),  # an order that was there
        (orders([2, 3, 4], (3, "lamp", 2), (3, "bulb", 1), (4, "rug", 1)), False),
        (orders([2], (2, "lamp", 2), (2, "bulb", 1), (3, "rug", 1)), False),
    ],
)
def test_new_records_are_paired_along_with_the_references_to_them(state, passes):
    goal = orders([2, 3], (2, "lamp", 2), (2, "bulb", 1), (3, "rug", 1))
    assert (not wrong_places(goal, state, generated=GENERATED)) == passes


def changed(**fields):
    return {"orders": {"1": BASE["orders"]["1"] | fields}}


@pytest.mark.parametrize(
    ("goal", "state", "wrong"),
    [
        (changed(note="Ring at the door"), changed(note="Please RING twice"), []),
        (changed(note="Ring at the door"), changed(note="Bring it up"), ["orders[1].note"]),
        (changed(note="Knock"), changed(note=" "), ["orders[1].note"]),
        (changed(note="Knock"), {}, ["orders[1].note"]),
        ({}, changed(note="Ring, and leave it at the door"), ["orders[1].note"]),
        (changed(tags=["old", "ring first"]), changed(tags=["old", "must ring"]), []),
        (changed(tags=["old", "ring first"]), changed(tags=["other", "must ring"]), ["orders[1].tags[0]"]),
    ],
)
def test_only_text_that_the_goal_changes_is_loose(goal, state, wrong):
    assert wrong_places(goal, state, loose={"orders.note": ["ring"], "*.tags": ["ring"]}) == wrong


def test_a_number_must_be_whole_and_an_ignored_field_hides_no_other():
    assert [holds(text, "12") for text in ("Room 12.", "Room 120", "$12.50", "Room 312")] == [True, False, False, False]
    assert wrong_places({}, changed(seen=1, id=5) | {"lines": {"1": {}}}, ["*.seen", "lines"]) == ["orders[1].id"]


TOOLS = '''
import time, uuid
from tau_domains import Database, Domain, Refusal, tool

@tool(writes=True)
def open_ticket(db: Database, order: str) -> str:
    """Open a ticket."""
    key = uuid.uuid4().hex
    db["tickets"][key] = {"id": key, "order": order, "at": int(time.time()), "urgent": False}
    return key

@tool(writes=True)
def escalate(db: Database, ticket: str) -> str:
    """Mark a ticket as urgent."""
    if ticket not in db["tickets"]:
        raise Refusal("No such ticket")
    db["tickets"][ticket]["urgent"] = True
    return "Done"

domain = Domain(name="desk", tools=[open_ticket, escalate])
'''


def test_a_python_domain_is_told_its_lines_and_then_grades_by_them(provider):
    Path("desk").mkdir()
    for name, text in {"tools.py": TOOLS, "policy.md": "Help.", "data.json": '{"tickets": {}}'}.items():
        Path("desk", name).write_text(text)
    write_tasks("desk", task("A1", call("open_ticket", order="A1"), call("escalate", ticket="{{new.tickets}}")))
    assert "`generated: {tickets: [tickets.id]}` and `ignore: [tickets.at]`" in harness("check", "desk").out
    rules = 'generated={"tickets": ["tickets.id"]}, ignore=["tickets.at"]'
    Path("desk/tools.py").write_text(TOOLS.replace("escalate])", f"escalate], {rules})"))
    assert harness("check", "desk", "--json").json["findings"] == []
    assert played("--agent", "oracle", domain="desk")[0].outcome == "passed"
    for order, wrong in (("A1", []), ("A2", ["order"])):
        flags = model_that_calls(provider, call("open_ticket", order=order), call("escalate", ticket="LAST"))
        [episode] = played(*flags, domain="desk")
        assert [difference.field for difference in episode.verdict.differences] == wrong
    assert episode.cause.kind == "wrong_argument"
    assert harness("replay", "runs/desk-002.db", "--json").json["passed"] == 1


def test_the_documented_checks_on_calls_hold_for_their_own_actions():
    harness("new", "desk")
    page = (ROOT / "docs/tasks.md").read_text(encoding="utf-8")
    [example] = (text for text in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if "call_order" in text)
    Path("desk/tasks.yaml").write_text(example)
    assert played("--agent", "oracle", domain="desk")[0].verdict.parts["calls"]
    Path("desk/tasks.yaml").write_text(example.replace("{name: report_lost}", "{name: get_member}"))
    assert "This call is forbidden: get_member()" in harness("check", "desk").out
