"""The rule that fails an attempt which was cut short after a wrong write."""

from dataclasses import replace
from itertools import permutations

import pytest

from support.commands import builtin, harness
from support.staged_runs import RED, SHOP, call, customer, played, task
from tau_domains import Database, tool
from tau_domains.catalog import find_source
from tau_harness import open_run
from tau_harness.grading.grader import Grader
from tau_harness.grading.wrong_writes import has_wrong_write

BLUE, CLOSE = call("paint", order="A", colour="blue"), call("close", order="A")


@tool(writes=True)
def credit(db: Database, order: str, amount: int) -> str:
    db["orders"][order]["credit"] = db["orders"][order].get("credit", 0) + amount
    return "Credited"


DOMAIN = replace(SHOP, tools=(*SHOP.tools, credit))


def is_wrong(one, *steps, domain=DOMAIN):
    return has_wrong_write(Grader(domain), one, played(one, *steps, ending="aborted", domain=domain).log)


@pytest.mark.parametrize(
    ("one", "steps", "wrong"),
    [
        (task(RED), [], False),
        (task(RED), [call("paint", order="A", colour="plaid")], False),  # refused
        (task(RED), [call("paint", order="B", colour="white")], False),  # changes nothing
        (task(RED), [BLUE], True),
        (task(RED), [customer("Blue, please."), BLUE], False),  # they may yet change their mind
        (task(RED), [call("paint", order="B", colour="red")], True),
        (task(), [RED], True),
        (task(RED, CLOSE), [RED], False),
        (task(RED, CLOSE), [CLOSE], True),  # it can no longer be painted
        (task(BLUE, RED), [BLUE], False),
        (task(BLUE, RED), [RED], False),
        (task(RED, alternatives=[[BLUE]]), [BLUE], False),
        (task(call("credit", order="A", amount=5)), [call("credit", order="A", amount=2)], False),
        (task(call("credit", order="A", amount=5)), [call("credit", order="A", amount=6)], True),
        (task(RED, graded=["outputs"]), [BLUE], False),
    ],
)
def test_only_a_write_that_no_right_path_has_is_wrong(one, steps, wrong):
    assert is_wrong(one, *steps) == wrong


def test_more_wrong_writes_in_a_longer_task_are_no_excuse():
    long = task(*(call("credit", order=order, amount=amount) for order in "AB" for amount in range(1, 9)))
    for order in "AZ":
        assert is_wrong(long, *(call("credit", order=order, amount=amount) for amount in (50, 60, 70, 80)))
    assert not is_wrong(long, *long.actions[::-2])


@pytest.mark.parametrize("name", ["retail", "airline"])
def test_no_start_of_any_order_that_passes_is_wrong(name):
    domain, tasks = builtin(name)
    grader, tried = Grader(domain), 0
    for one in tasks[:25]:
        for order in permutations([action for action in one.actions if domain.writes(action.name)][:3]):
            log = played(one, *order, domain=domain).log
            if grader.grade(one, log).parts["state"]:
                tried += 1
                assert not any(has_wrong_write(grader, one, log[:end]) for end in range(len(log)))
    assert tried > 20


@pytest.mark.parametrize(
    "name",
    [
        "tau1/historical_trajectories/gpt-4o-airline",
        *(f"trajectories/{name}" for name in ("tau1-retail", "tau3-retail", "tau3-airline")),
    ],
)
def test_no_start_of_a_recorded_conversation_that_passed_is_wrong(reference, name):
    data = reference / ("tau3" if "tau3" in name else "tau1")
    run = open_run(harness("replay", reference / f"{name}.json", "--data", data, "--json").json["run"])
    grader = Grader(find_source(run.summary.domain, run.summary.suite, data).domain())
    caught = 0
    for episode in run.episodes():
        one, log = run.tasks[episode.task], episode.log
        ends = [i + 1 for i, event in enumerate(log) if grader.domain.writes(event.name)]
        wrong = any(has_wrong_write(grader, one, log[:end]) for end in ends)
        assert not (wrong and episode.outcome == "passed"), (episode.task, episode.trial)
        caught += wrong
    assert caught > 0
