from dataclasses import replace

import pytest

from support.staged_runs import AGREED, RED, SHOP, TRANSFER, agent, call, customer, played, task
from tau_domains import tool
from tau_harness.analysis.assess import Assessor
from tau_harness.results.types import CAUSES, Judgement
from tau_server.log import Event

BLUE, CLOSE_A, CLOSE_B = call("paint", order="A", colour="blue"), call("close", order="A"), call("close", order="B")
DONE = agent("Done.")


def cause_of(goal, *steps, **options):
    """The kind, the step counted from the end of the opening, and the detail."""
    cause = played(goal, *AGREED, *steps, **options).cause
    assert cause.kind in CAUSES
    return cause.kind, cause.step - len(AGREED), cause.detail


def test_only_a_failed_episode_has_a_cause():
    assert played(task(RED), *AGREED, RED).cause is None
    assert played(task(RED), *AGREED, BLUE, ending="aborted").cause is None


def test_a_wrong_value_is_named_beside_the_right_one():
    detail = 'In paint on A, colour is "blue", not "red".'
    assert cause_of(task(CLOSE_B, RED), CLOSE_B, BLUE, DONE) == ("wrong_argument", 1, detail)


def test_an_argument_that_is_given_its_default_is_not_blamed():
    @tool(writes=True)
    def paint(db, order: str, colour: str, coats: int = 1):
        db["orders"][order].update(colour=colour, coats=coats)

    blue = call("paint", order="A", colour="blue", coats=1)
    detail = cause_of(task(RED), blue, domain=replace(SHOP, tools=[paint], identified_by=()))[2]
    assert detail == 'In paint on A, colour is "blue", not "red".'


def test_the_right_change_to_the_wrong_record_is_a_wrong_argument():
    assert cause_of(task(CLOSE_A), CLOSE_B) == ("wrong_argument", 0, 'In close on B, order is "B", not "A".')


def test_a_change_that_was_not_due_is_a_wrong_decision():
    assert cause_of(task(RED), RED, CLOSE_B) == ("wrong_decision", 1, "close on B was not due.")
    assert cause_of(task(RED), CLOSE_A)[::2] == ("wrong_decision", "close on A was not due. Left undone: paint on A.")


def test_an_extra_change_is_not_mistaken_for_a_botched_one_that_comes_later():
    assert cause_of(task(RED), call("paint", order="B", colour="red"), BLUE)[:2] == ("wrong_decision", 0)


def test_a_slip_that_the_agent_put_right_is_not_the_cause():
    assert cause_of(task(RED, CLOSE_A), BLUE, RED, DONE)[:2] == ("partly_resolved", 2)


def test_a_due_change_that_the_backend_refused_points_to_the_attempt():
    kind, step, detail = cause_of(task(RED), call("paint", order="A", colour="plaid"), DONE)
    assert (kind, step) == ("wrong_argument", 0)
    assert "It cannot be painted" in detail
    unreadable = Event(kind="call", name="paint", text="Error: not JSON", status="invalid")
    assert cause_of(task(RED), unreadable, DONE)[:2] == ("wrong_argument", 0)


def test_changes_in_the_wrong_order_point_to_the_one_that_came_too_soon():
    assert cause_of(task(RED, CLOSE_A), CLOSE_A, RED, DONE)[:2] == ("wrong_decision", 0)
    assert cause_of(task(BLUE, RED), RED, BLUE, DONE)[:2] == ("wrong_decision", 0)


def test_an_omission_is_sorted_by_what_the_agent_did_instead():
    goal, goodbye = task(RED), (customer("Fine."), agent("Goodbye."))
    assert cause_of(goal, agent("I cannot do that."), *goodbye)[:2] == ("wrong_decision", 0)
    assert cause_of(goal, DONE, TRANSFER, ending="handoff")[:2] == ("wrong_decision", 1)
    assert cause_of(goal, agent("Which order?"), customer("I will call back."))[0] == "left_early"
    assert cause_of(goal, DONE, ending="agent_left")[0] == "left_early"
    assert cause_of(task(RED, CLOSE_B), RED, DONE, *goodbye)[:2] == ("partly_resolved", 1)


def test_a_customer_who_agrees_and_leaves_at_once_is_named_as_the_cause():
    kind, step, detail = cause_of(task(RED), agent("Shall I?"), customer("Yes, go ahead. ###STOP###", last=True))
    assert (kind, step) == ("left_early", 1)
    assert "simulated user" in detail


def test_a_wrong_figure_points_to_the_answer():
    talk = customer("How many are there?"), agent("Let me see."), agent("There are 11."), customer("Thanks."), DONE
    assert cause_of(task(outputs=["10"]), *talk)[:2] == ("wrong_information", 2)


def test_an_untrue_assertion_is_wrong_information():
    goal = task(assertions=["It gives the price."])
    episode = played(goal, *AGREED, DONE)
    episode.judgements = [Judgement(assertion="It gives the price.", met=False)]
    Assessor(SHOP).assess(goal, episode)
    assert episode.cause.kind == "wrong_information"


def test_a_missing_or_needless_transfer_is_a_wrong_decision():
    assert cause_of(task(handoff=True), DONE) == ("wrong_decision", 0, "A transfer was due and not made.")
    assert cause_of(task(RED, handoff=False), RED, TRANSFER, ending="handoff")[:2] == ("wrong_decision", 1)


@pytest.mark.parametrize("ending", ["step_limit", "error_limit", "time_limit", "agent_error"])
def test_an_episode_that_is_cut_off_keeps_its_difference_and_any_earlier_mistake(ending):
    kind = "broke_down" if ending == "agent_error" else "limit_reached"
    assert cause_of(task(RED), RED, DONE, ending=ending)[:2] == (kind, 2)
    assert cause_of(task(RED), BLUE, DONE, ending=ending)[:2] == (kind, 0)
    assert played(task(RED), *AGREED, BLUE, ending=ending).verdict.differences


def test_the_cause_is_measured_against_the_nearest_accepted_outcome():
    goal = task(CLOSE_A, alternatives=[[RED, CLOSE_B]])
    assert cause_of(goal, RED, DONE)[::2] == (
        "partly_resolved",
        "The agent made 1 of the 2 changes that were due. Left undone: close on B.",
    )
