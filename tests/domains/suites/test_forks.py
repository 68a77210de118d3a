"""Tasks in Sierra's forms as forks have them, through --data and --task-file. The records are generated."""

import json
import warnings
from pathlib import Path

import pytest

from support.commands import builtin
from tau_domains.catalog import find_source
from tau_domains.errors import InputError, InputWarning
from tau_domains.folder.task_file import read_tasks
from tau_domains.task import CallCheck, StateCheck

RETAIL = Path("fork/data/tau2/domains/retail")


def pending_order():
    return next(key for key, order in builtin()[0].tables["orders"].items() if order["status"] == "pending")


def cancel(order=None):
    return {
        "name": "cancel_pending_order",
        "arguments": {"order_id": order or pending_order(), "reason": "no longer needed"},
    }


def entry(name, *actions, initial_state=None, **criteria):
    criteria = {"actions": list(actions), **criteria}
    scenario = {"instructions": "Cancel."}
    return {"id": name, "user_scenario": scenario, "initial_state": initial_state, "evaluation_criteria": criteria}


def fork(entries, splits=None, split=None):
    RETAIL.mkdir(parents=True, exist_ok=True)
    (RETAIL / "tasks.json").write_text(json.dumps(entries))
    if splits:
        (RETAIL / "split_tasks.json").write_text(json.dumps(splits))
    source = find_source("retail", "tau3", Path("fork"))
    return source.tasks(source.restored("", builtin()[0].tables), split)


def task_file(content):
    Path("tasks.json").write_text(json.dumps(content))
    return read_tasks(Path("tasks.json"), builtin()[0])


@pytest.mark.parametrize("splits", [None, {"train": ["1"], "test": [2]}])
def test_a_fork_from_before_the_base_split_runs_every_task(splits):
    entries = [entry("1"), entry("2")]
    assert [task.id for task in fork(entries, splits)] == ["1", "2"]
    if splits:
        assert [task.id for task in fork(entries, splits, "test")] == ["2"]


def test_a_split_may_name_a_task_that_was_removed():
    with pytest.warns(InputWarning, match="names task 2, which tasks.json lacks"):
        assert len(fork([entry("1")], {"base": ["1", "2"]})) == 1


def test_initial_data_is_merged_at_every_depth_and_shaped_like_the_other_records():
    order = builtin()[0].tables["orders"][key := pending_order()]
    state = {"initialization_data": {"agent_data": {"orders": {key: {"address": {"zip": "1"}}}}, "user_data": None}}
    record = fork([entry("1", initial_state=state)])[0].setup["orders"][key]
    assert record["address"] == {**order["address"], "zip": "1"}
    assert (record["items"], record["return_items"]) == (order["items"], None)


def test_set_up_calls_and_every_graded_part_are_kept():
    call = {"env_type": "assistant", "func_name": "cancel_pending_order", "arguments": cancel()["arguments"]}
    check = {"env_type": "assistant", "func_name": "calculate", "arguments": {"expression": "1"}, "assert_value": False}
    parts = {"initial_state": {"initialization_actions": [call]}, "env_assertions": [check]}
    action = {**cancel(), "compare_args": ["order_id"]}
    graded, reported = fork(
        [entry("1", action, **parts, reward_basis=["ACTION", "ENV_ASSERTION"]), entry("2", action, **parts)]
    )
    assert builtin()[0].setup_of(graded)["orders"][pending_order()]["status"] == "cancelled"
    assert graded.required_calls == [CallCheck(**cancel(), compare=["order_id"])]
    assert graded.state_checks == [
        StateCheck(name="calculate", arguments={"expression": "1"}, side="agent", returns=False)
    ]
    assert (graded.graded, reported.required_calls, reported.state_checks) == ([], [], [])


def test_a_persona_comes_before_the_instructions():
    (task,) = fork([{**entry("1"), "user_scenario": {"persona": "Terse.", "instructions": "Go."}}])
    assert task.instruction == "Persona:\n\tTerse.\nInstructions:\n\tGo."


UNKNOWN_FUNCTION = [{"env_type": "assistant", "func_name": "assert_paid"}]
FAILING_CALL = [{"env_type": "assistant", "func_name": "get_order_details", "arguments": {"order_id": "#W0"}}]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (entry("2", initial_state={"message_history": [{"role": "user"}]}), "Task 2: it has a message_history"),
        (entry("2", initial_state={"initialization_data": {"agent_data": {"carts": {}}}}), "table carts"),
        (entry("2", initial_state={"initialization_data": {"agent_data": {"users": {"new": {}}}}}), "needs the keys"),
        (entry("2", initial_state={"initialization_actions": FAILING_CALL}), "get_order_details fails"),
        (entry("2", reward_basis=["DB", "TONE"]), "graded on TONE"),
        (entry("2", reward_basis=["ENV_ASSERTION"], env_assertions=UNKNOWN_FUNCTION), "needs the tool assert_paid"),
        (entry("2", {"name": "give_voucher", "arguments": {}}), "needs the tool give_voucher"),
        (entry("2", {"name": "cancel_pending_order", "arguments": {"fee": 1}}), "with fee"),
        (entry("2", communicate_info="12"), "outputs: Input should be a valid list"),
        (entry("1"), "the same id"),
        ({"id": "2"}, "lacks 'user_scenario'"),
        (None, "Task at position 1"),
    ],
)
def test_a_task_that_cannot_be_run_is_named_and_the_rest_are_kept(bad, words):
    with pytest.warns(InputWarning, match=f"Left out 1 of the 2 tasks in tasks.json.*{words}"):
        assert [task.id for task in fork([entry("1"), bad])] == ["1"]


def test_a_task_outside_the_split_is_no_reason_for_a_warning():
    with warnings.catch_warnings(action="error"):
        assert len(fork([entry("1"), entry("2", reward_basis=["TONE"])], {"base": ["1"]})) == 1


def test_the_first_form_of_tau1s_tasks_is_read():
    folder = Path("old/tau_bench/envs/retail")
    folder.mkdir(parents=True)
    old = {"user_id": "u", "synthetic_instruction": "Cancel.", "actions": [cancel()]}
    (folder / "tasks.py").write_text(f"tasks: list = [{{'user_id': input()}}, {old!r}]")
    with pytest.warns(InputWarning, match="Task 0: line 1 holds code"):
        (task,) = find_source("retail", "tau1", Path("old")).tasks(builtin()[0])
    assert (task.id, task.instruction, task.actions[0].model_dump()) == ("1", "Cancel.", cancel())


@pytest.mark.parametrize("wrap", [lambda one: [one], lambda one: {"tasks": [one]}, lambda one: one])
def test_a_task_file_may_have_tau2s_form(wrap):
    (task,) = task_file(wrap(entry("mine", cancel())))
    assert (task.id, task.instruction, task.actions[0].model_dump()) == ("mine", "Instructions:\n\tCancel.", cancel())


def test_tau2s_tasks_for_other_data_or_tools_are_refused_and_a_few_failing_writes_are_named():
    good, bad = entry("1", cancel()), entry("2", cancel("#W0"))
    with pytest.warns(InputWarning, match="fails in task 2"):
        assert len(task_file([good, bad])) == 2
    with pytest.raises(InputError, match=r"other data.*--suite tau3"):
        task_file([bad])
    with pytest.raises(InputError, match=r"No task in tasks.json.*cancel_reservation.*--server"):
        task_file([entry("1", {"name": "cancel_reservation", "arguments": {}})])


@pytest.mark.filterwarnings("ignore:.*fails in task 64, 105")
def test_sierras_own_tasks_json_gives_the_same_tasks_as_a_task_file(reference):
    source = find_source("retail", "tau3", reference / "tau3")
    domain = source.domain()
    assert read_tasks(reference / "tau3" / source.path("tasks.json"), domain) == source.tasks(domain)
