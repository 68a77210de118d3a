"""The generated telecom suite."""

import tracemalloc

import pytest

from support.commands import EVERYTHING
from support.telecom import TRANSFER, builtin, passes_strictly
from tau_domains import InputError
from tau_domains.catalog import find_source
from tau_domains.domain import digest
from tau_domains.telecom import cases, tasks

SEEDS = range(20 if EVERYTHING else 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_reference_passes_every_task_and_doing_nothing_or_only_transferring_passes_none(seed):
    domain, found = builtin(seed, 36)
    assert all(passes_strictly(domain, task, task.actions) for task in found)
    assert not any(passes_strictly(domain, task, calls) for task in found for calls in ([], [TRANSFER]))


def test_a_seed_gives_the_same_database_and_goals_in_every_release():
    domain, found = builtin(0, 36)
    goals = [task.model_dump(include={"setup", "setup_actions", "actions", "state_checks"}) for task in found]
    assert digest([domain.tables, goals])[:16] == "c9c5b2830afd7758"


def test_training_tasks_share_no_customer_with_the_test_tasks_and_a_count_only_adds_tasks():
    domain, found = builtin(0, 36)
    source = find_source("telecom")
    assert not {task.customer for task in found} & {task.customer for task in source.tasks(domain, "train", 12)}
    assert source.tasks(domain, count=5) == found[:5]


def test_what_a_customer_can_say_does_not_give_the_fault_away():
    _, found = builtin(0, 36)
    assert len({str([fact.cues for fact in task.script.requests[0].facts]) for task in found}) == 1
    assert len({task.script.requests[0].say[0] for task in found}) == 3


def test_a_task_whose_remedy_does_not_work_is_never_given_out(monkeypatch):
    broken = tasks._Kind(tasks._DATA, "unsound", [lambda case: (cases.data_used_up(case), case.remedies.pop())])
    monkeypatch.setattr(tasks, "_KINDS", [broken])
    with pytest.raises(AssertionError, match="do not reach the goal"):
        tasks.generate(builtin(0, 36)[0], 0, "test", 1)


def test_the_agent_cannot_reach_the_phone():
    domain, found = builtin(0, 36)
    db = domain.open(domain.setup_of(found[0]))
    for name in (*domain.sides["customer"], *domain.sides["task"]):
        assert domain.call(db, name, {}).text == f"Error: Tool '{name}' not found."
    for key in ("device", "surroundings", "user", ""):
        assert domain.call(db, "get_details_by_id", {"id": key}).status == "refused"


def test_a_played_task_holds_well_under_100_kb():
    domain, found = builtin(0, 36)
    task = max(found, key=lambda task: len(task.actions))
    tracemalloc.start()
    db = domain.after(task.actions, domain.setup_of(task))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert db.changes()
    assert held < 60_000


def test_the_modes_are_only_for_sierras_suite():
    with pytest.raises(InputError, match="no use for --mode"):
        find_source("telecom", options={"mode": "solo"})
