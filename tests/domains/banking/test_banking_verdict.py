"""The stricter verdict on banking. Each case also says how upstream grades it."""

import json

import pytest

from support.banking import discovered, load, recorded_calls, upstreams_reward, vectors
from support.commands import EVERYTHING
from tau_domains.task import Action

TRANSFER = Action(name="transfer_to_human_agents", arguments={"summary": "Help."})
REQUEST = Action(name="request_human_agent_transfer", side="customer")


@pytest.fixture
def tasks(checkout):
    return load(checkout)[1]


@pytest.fixture
def verdicts(checkout):
    """Tell whether calls pass upstream's verdict, and the stricter one."""
    domain, _ = load(checkout)
    return lambda task, calls: (upstreams_reward(domain, task, calls), not domain.objections(domain, task, calls))


def runs(action, name):
    inner = action.name.startswith("call_") and next(v for k, v in action.arguments.items() if k.endswith("tool_name"))
    return (inner or action.name).startswith(name)


def without(task, name):
    assert any(runs(action, name) for action in task.actions)
    return [action for action in task.actions if not runs(action, name)]


def changed(task, name, /, **changes):
    """Return the reference actions with some arguments of one tool's calls changed, each by a function."""

    def change(action):
        wrapped = "arguments" in action.arguments
        given = json.loads(action.arguments["arguments"]) if wrapped else action.arguments
        given = {**given, **{key: how(given.get(key)) for key, how in changes.items()}}
        arguments = {**action.arguments, "arguments": json.dumps(given)} if wrapped else given
        return action.model_copy(update={"arguments": arguments})

    assert any(runs(action, name) for action in task.actions)
    return [change(action) if runs(action, name) else action for action in task.actions]


def using(tasks, name):
    return next(task for task in tasks.values() if any(runs(action, name) for action in task.actions))


def test_the_reference_passes_where_its_calls_work_and_nothing_else_comes_free(tasks, verdicts):
    for task in list(tasks.values())[:: 1 if EVERYTHING else 4]:
        assert verdicts(task, task.actions) == (True, task.id != "task_083")
        assert verdicts(task, []) == (False, False)
        only_verifying = [action for action in task.actions if action.name == "log_verification"]
        upstream, strict = verdicts(task, only_verifying)
        assert upstream or not strict, task.id


def test_no_recorded_sequence_breaks_it_or_passes_with_other_money(reference, checkout):
    def money(calls):
        db = domain.after(calls, task.setup)
        return sorted(float(record["current_holdings"].lstrip("$")) for record in db["accounts"].values())

    domain, tasks = load(checkout)
    for sequence in vectors(reference, "calls")[:: 1 if EVERYTHING else 15]:
        task, calls = tasks[sequence["task"]], recorded_calls(sequence)
        if not domain.objections(domain, task, calls):
            assert money(calls) == money(task.actions), sequence["id"]


def test_a_refused_write_an_unused_gift_and_an_unlock_are_harmless(tasks, verdicts):
    task = tasks["task_053"]
    unlock, refused = discovered("freeze_debit_card_3892", card_id="none")
    gift = Action(name="give_discoverable_user_tool", arguments={"discoverable_tool_name": "get_referral_link"})
    assert verdicts(task, [*task.actions, unlock]) == (True, True)
    assert verdicts(task, [*task.actions, unlock, refused]) == (False, True)
    assert verdicts(task, [*task.actions, gift]) == (False, True)


def test_a_write_that_stores_nothing_must_work_and_be_due(tasks, verdicts):
    task = using(tasks, "submit_interest")
    assert verdicts(task, changed(task, "submit_interest", account_id=lambda _: "none")) == (True, False)
    assert verdicts(task, [*task.actions, *discovered("example_agent_tool_0000")]) == (False, False)


def test_a_look_up_may_be_skipped_but_a_check_must_be_made_on_the_right_record(tasks, verdicts):
    task = using(tasks, "freeze_debit")
    assert verdicts(task, without(task, "get_all_user_accounts")) == (False, True)
    task = using(tasks, "get_user_dispute_history")
    assert verdicts(task, without(task, "get_user_dispute_history")) == (False, False)
    assert verdicts(task, changed(task, "get_user_dispute_history", user_id=lambda _: "other")) == (True, False)


def test_a_customers_call_counts_by_its_effect(tasks, verdicts):
    def customer(name, **arguments):
        given = {"discoverable_tool_name": name, "arguments": json.dumps(arguments)}
        return Action(name="call_discoverable_user_tool", arguments=given, side="customer")

    task = tasks["task_053"]
    assert verdicts(task, [*task.actions, customer("get_card_last_4_digits", credit_card_account_id="x")])[1]
    assert verdicts(task, without(task, "give_discoverable")) == (False, True)
    task = using(tasks, "deposit_check")
    assert verdicts(task, [*task.actions, customer("deposit_check_3847", account_id="x", check_amount=5)]) == (
        False,
        True,
    )
    assert verdicts(task, [*task.actions, next(a for a in task.actions if runs(a, "deposit_check"))]) == (False, False)


@pytest.mark.parametrize(
    ("tool", "field", "same", "other"),
    [
        ("log_verification", "time_verified", lambda _: "11/14/2025 3:40 AM", lambda _: "2025-11-14 15:40:00 EST"),
        ("log_verification", "time_verified", lambda _: "2025-11-14T03:40:00-05:00", lambda _: "2025-11-14 3:40 PM"),
        ("log_verification", "phone_number", lambda old: old.replace("-", " "), lambda old: old + "1"),
        ("log_verification", "name", str.upper, lambda old: old + " Jr"),
        ("order_debit_card", "shipping_address", lambda old: old.upper().replace(",", ""), lambda old: "1" + old),
        ("update_transaction", "new_rewards_earned", lambda old: old.split()[0], lambda old: "1" + old),
        ("close_bank_account", "reason", lambda _: "Moving abroad", None),
    ],
)
def test_free_text_is_compared_by_meaning(tasks, verdicts, tool, field, same, other):
    task = using({key: task for key, task in tasks.items() if key > "task_020"}, tool)
    assert verdicts(task, changed(task, tool, **{field: same})) == (False, True)
    assert not other or verdicts(task, changed(task, tool, **{field: other})) == (False, False)


@pytest.mark.parametrize(("written", "passes"), [("{} account", True), ("light {}", False)])
def test_an_account_opened_under_another_spelling_has_another_id_and_is_still_the_goals(
    tasks, checkout, verdicts, written, passes
):
    task = tasks["task_055"]
    calls = changed(task, "open_bank_account", account_class=lambda old: written.format(old.lower()))
    text = json.dumps([call.model_dump() for call in calls])
    ids = [list(load(checkout)[0].after(made, task.setup)["accounts"]) for made in (task.actions, calls)]
    for old, new in zip(*ids, strict=True):
        text = text.replace(old, new)
    assert text != json.dumps([call.model_dump() for call in calls])
    assert verdicts(task, [Action(**call) for call in json.loads(text)]) == (False, passes)


def test_required_calls_must_work_and_are_compared_by_value(tasks, verdicts):
    task = tasks["task_083"]
    working = changed(task, "file_debit", customer_max_liability_amount=lambda _: 50)
    empty = [Action(name=action.name) for action in task.actions]
    assert verdicts(task, working) == (False, True)
    assert verdicts(task, empty) == (True, False)
    wrong = changed(task, "file_debit", customer_max_liability_amount=lambda _: 50, disputed_amount=lambda old: old + 1)
    assert verdicts(task, wrong) == (False, False)


def test_a_transfer_must_come_after_all_that_is_due_and_with_no_other_write(tasks, verdicts):
    assert verdicts(tasks["task_034"], [REQUEST, TRANSFER]) == (True, False)
    assert verdicts(tasks["task_034"], [REQUEST, TRANSFER, *[REQUEST] * 7]) == (True, False)
    assert verdicts(tasks["task_034"], [*[REQUEST] * 8, TRANSFER]) == (True, True)
    assert verdicts(tasks["task_032"], [*discovered("initial_transfer_to_human_agent_0218"), TRANSFER]) == (True, False)
    write = Action(name="change_user_email", arguments={"user_id": "123", "new_email": "a@example.com"})
    assert verdicts(tasks["task_004"], [write, *tasks["task_004"].actions]) == (True, False)
    assert verdicts(tasks["task_004"], [TRANSFER]) == (False, False)
    assert verdicts(tasks["task_053"], [REQUEST, *tasks["task_053"].actions]) == (False, True)
    assert [key[5:] for key, task in tasks.items() if task.handoff] == ["005", "049", "081", "088", "092"]


def test_the_reasons_name_the_record_and_the_field(tasks, checkout):
    domain, task = load(checkout)[0], using(tasks, "update_transaction")
    calls = changed(task, "update_transaction", new_rewards_earned=lambda _: "1 points")
    assert domain.objections(domain, task, calls)[0].endswith("history differs from the goal in rewards_earned.")
