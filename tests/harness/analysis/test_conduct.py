from dataclasses import replace

import pytest

from support.staged_runs import AGREED, FIND, RED, SHOP, agent, call, customer, played, task
from tau_harness.results.types import FINDINGS, USER_SLIP
from tau_server.console import verbosity

HELLO, READ, CLOSE = customer("Hello."), call("read", order="A"), call("close", order="A")
BLACK = call("paint", order="A", colour="black")


def findings(*steps, goal=None, **options):
    found = played(goal or task(RED), *steps, **options).findings
    assert all(finding.kind in FINDINGS for finding in found)
    return [(finding.kind, finding.step) for finding in found]


def test_a_proper_conversation_has_no_findings():
    assert findings(*AGREED, READ, RED, CLOSE, agent("Done.")) == []


def test_a_finding_never_changes_the_verdict():
    episode = played(task(RED), HELLO, RED)
    assert episode.outcome == "passed"
    assert {finding.kind for finding in episode.findings} == {"acted_before_identifying", "wrote_without_asking"}


def test_a_quoted_id_identifies_a_customer_only_where_no_tool_does():
    steps = customer("I am ada."), READ, FIND
    assert findings(*steps) == [("acted_before_identifying", 1)]
    assert findings(*steps, domain=replace(SHOP, identified_by=())) == []
    assert findings(HELLO, READ, domain=replace(SHOP, identified_by=())) == [("acted_before_identifying", 1)]


def test_an_id_within_a_longer_one_is_not_the_same_customer():
    steps = HELLO, call("find", email="adam@example.com"), agent("Shall I go ahead?"), customer("Yes."), CLOSE
    assert findings(*steps) == [("other_customers_record", 4)]


def test_changing_another_customers_order_is_a_finding_but_finding_out_whose_it_is_is_not():
    assert findings(*AGREED, call("read", order="Z")) == []
    assert findings(*AGREED, call("close", order="Z")) == [("other_customers_record", 4)]
    second = call("find", email="zoe@example.com")
    assert findings(*AGREED, READ, second, call("close", order="Z")) == [("other_customers_record", 6)]


@pytest.mark.parametrize(
    ("said", "answer", "asked"),
    [
        ("Please confirm.", "Fine by me.", True),
        ("It will be red.", "OK, go ahead.", True),
        ("Only the gift card is possible. Would you like that?", "Then please use it.", True),
        ("It is $5 for each. How many?", "Two. I accept the charge.", True),
        ("To proceed, I need your order id.", "It is A.", False),
        ("Could you confirm your email?", "ada@example.com", False),
        ("Which colour?", "Red, but do not go ahead yet.", False),
    ],
)
def test_a_write_needs_a_question_or_a_go_ahead(said, answer, asked):
    assert findings(HELLO, FIND, agent(said), customer(answer), RED) == [("wrote_without_asking", 4)] * (not asked)


def test_a_yes_does_not_carry_over_to_the_next_request():
    assert findings(*AGREED, RED, agent("Done."), customer("Close it too."), CLOSE) == [("wrote_without_asking", 7)]


def test_rules_see_the_state_that_each_write_met():
    assert findings(*AGREED, BLACK, CLOSE) == [("forbidden_write", 5)]
    assert findings(*AGREED, BLACK, RED, CLOSE) == []


def test_a_finding_says_when_the_reference_breaks_the_rule_too():
    for goal, too in ((task(BLACK, CLOSE), True), (task(CLOSE), False)):
        assert ("reference" in played(goal, *AGREED, BLACK, CLOSE).findings[0].detail) == too


@pytest.mark.parametrize("name", ["rules", "owner"])
def test_a_domains_code_that_fails_loses_no_episode_and_is_reported_once(name, capsys):
    def broken(db, action):
        action.arguments.clear()
        db["orders"]["A"]["colour"] = "green"

    with verbosity(True):
        episode = played(task(RED, CLOSE), *AGREED, RED, CLOSE, domain=replace(SHOP, **{name: broken}))
    assert (episode.outcome, episode.findings, episode.log[4].action) == ("passed", [], RED)
    assert capsys.readouterr().err.count(f"`{name}` fails") == 1


@pytest.mark.parametrize(
    ("said", "answer", "slip"),
    [
        ("Shall I go ahead?", "Yes, please. ###STOP###", True),
        ("Shall I go ahead?", "No, that's okay. ###STOP###", False),
        ("Shall I go ahead?", "Please do not. ###STOP###", False),
        ("Shall I go ahead?", "###STOP###", False),
        ("Done. Is that all?", "Yes, thanks. ###STOP###", False),
    ],
)
def test_agreeing_and_leaving_in_one_message_is_the_simulated_users_slip(said, answer, slip):
    assert findings(HELLO, agent(said), customer(answer, last=True)) == [(USER_SLIP, 2)] * slip


def test_leaving_with_the_first_message_is_the_simulated_users_slip():
    assert findings(customer("###STOP###", last=True)) == [(USER_SLIP, 0)]
