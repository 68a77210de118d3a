"""The stricter verdict and the explanation of a failure, as functions of the calls."""

import pytest

from support.telecom import TRANSFER, agent, builtin, customer, passes, passes_strictly, sierra
from tau_domains.telecom import review
from tau_domains.telecom.carrier import callers_line


def case(kind):
    domain, tasks = builtin(0, 36)
    task = next(task for task in tasks if task.kind == kind)
    line = callers_line(domain.open(domain.setup_of(task)))["line_id"]
    return domain, task, {"customer_id": task.customer, "line_id": line}


def texts(notes):
    return " ".join(note.text for note in notes)


@pytest.mark.parametrize(
    ("extra", "objection"),
    [
        (lambda ids: [agent("refuel_data", **ids, gb_amount=1)], "had not run out"),
        (lambda ids: [agent("suspend_line", **ids, reason="")], "left suspended"),
        (lambda ids: [customer("set_network_mode_preference", mode="2g_only")], "slower network mode"),
        (lambda ids: [customer("toggle_data")], "left off"),
        (lambda ids: [customer("set_apn_settings", apn_settings={"mmsc_url": None})], "left broken"),
        (lambda ids: [TRANSFER], "not due"),
    ],
)
def test_harm_is_objected_to(extra, objection):
    domain, task, ids = case("no service: overdue bill")
    assert objection in texts(review.objections(domain, task, task.actions + extra(ids)))


def test_a_change_that_is_put_back_or_refused_is_no_harm():
    domain, task, ids = case("no service: overdue bill")
    detour = [customer("toggle_data"), customer("toggle_data"), agent("refuel_data", **ids, gb_amount=0)]
    assert passes_strictly(domain, task, detour + task.actions)


def test_a_transfer_counts_only_after_its_reason_was_seen():
    domain, task, _ = case("no service: locked SIM")
    assert passes_strictly(domain, task, [*task.diagnosis, TRANSFER])
    for calls in ([TRANSFER, *task.diagnosis], [customer("check_status_bar"), TRANSFER]):
        assert "before any check" in texts(review.objections(domain, task, calls))


def test_before_a_transfer_the_bill_may_be_collected_but_an_ended_contract_may_not_be_resumed():
    domain, task, ids = case("no service: ended contract")
    bill = next(a.arguments["new_bill_id"] for a in task.setup_actions if "new_bill_id" in a.arguments)
    collect = [agent("send_payment_request", customer_id=task.customer, bill_id=bill), customer("make_payment")]
    assert passes_strictly(domain, task, collect + task.actions)
    resumed = [*task.diagnosis, *collect, agent("resume_line", **ids), TRANSFER]
    assert "contract has ended" in texts(review.objections(domain, task, resumed))
    assert "contract" in domain.rules(domain.open(domain.setup_of(task)), agent("resume_line", **ids))


def test_an_explanation_says_what_was_left_and_who_did_what():
    domain, task, _ = case("mobile data: overdue bill")
    unpaid = review.explain(domain, task, [])
    assert "Left: a bill is unpaid. It needed the customer's make_payment." in texts(unpaid)
    assert "Left: the line is suspended. It needed the agent's resume_line." in texts(unpaid)
    no_restart = review.explain(domain, task, task.actions[:-1])
    assert "not been restarted" in no_restart[0].text
    assert review.Note("Fixed by the agent's resume_line: the line is suspended.", len(task.actions) - 2) in no_restart
    broken = review.explain(domain, task, [*task.actions, customer("toggle_data")])
    assert broken[0] == review.Note("Caused by the customer's toggle_data: mobile data is off.", len(task.actions))


def test_an_explanation_names_a_setting_that_should_have_been_kept():
    domain, task, _ = case("mobile data: used up")
    calls = [*task.actions, customer("toggle_wifi_calling")]
    assert not passes(domain, task, calls)
    assert "Changed by the customer's toggle_wifi_calling" in review.explain(domain, task, calls)[0].text


@pytest.mark.parametrize(
    ("mode", "family", "allowed"), [("solo", "mms", True), ("solo", "mobile", False), ("default", "mms", False)]
)
def test_another_amount_of_data_is_right_only_where_nothing_names_one(reference, mode, family, allowed):
    domain, tasks = sierra(reference, mode, "base")
    task = next(t for t in tasks.values() if t.kind.startswith(family) and "data_usage_exceeded" in t.id)

    def refuelling(*amounts):
        others = [action for action in task.actions if action.name != "refuel_data"]
        return others + [agent("refuel_data", customer_id="C1001", line_id="L1002", gb_amount=gb) for gb in amounts]

    assert passes_strictly(domain, task, refuelling(1, 1))
    assert not passes(domain, task, refuelling(1))
    assert passes_strictly(domain, task, refuelling(1)) == allowed
    assert not passes_strictly(domain, task, refuelling(2, 1))
