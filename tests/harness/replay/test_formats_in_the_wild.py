"""Recordings that are not in the usual form, or whose score would mislead."""

import json
from pathlib import Path

import pytest

from support.commands import builtin, episodes, harness
from support.recordings import conversation, replay, tau1_entry, tau3_results


def in_text(entry, thought):
    """The entry as ReAct would have recorded it, or with no thought as Act would."""
    traj = []
    for message in entry["traj"]:
        if message["role"] == "assistant":
            action = {"name": "respond", "arguments": {"content": message["content"]}}
            if calls := message.get("tool_calls"):
                action = {
                    "name": calls[0]["function"]["name"],
                    "arguments": json.loads(calls[0]["function"]["arguments"]),
                }
            message = {"role": "assistant", "content": f"{thought}Action:\n{json.dumps(action)}"}
        elif message["role"] == "tool":
            message = {"role": "user", "content": f"API output: {message['content']}"}
        traj.append(message)
    return {**entry, "traj": traj}


def simulation(number, label=None, checks=False):
    task, calls = conversation(number)
    messages = [{"role": "assistant", "content": "Hi!"}, {"role": "user", "content": "Hi"}]
    for action, result in calls:
        messages += [{"role": "assistant", "tool_calls": [action.model_dump()]}, {"role": "tool", "content": result}]
    messages.append({"role": "assistant", "content": " ".join(["Done", *task.outputs])})
    reward = {"reward": 1, "action_checks": [{"action": a.model_dump()} for a in task.actions] if checks else None}
    task_id = str(number if label is None else label)
    return {"task_id": task_id, "termination_reason": "user_stop", "messages": messages, "reward_info": reward}


def writing_tasks(count):
    domain, tasks = builtin()
    return [n for n, task in enumerate(tasks) if any(domain.writes(action.name) for action in task.actions)][:count]


def replay_text(text, *flags):
    Path("results.jsonl").write_text(text)
    return harness("replay", "results.jsonl", "--suite", "builtin", "--server", "retail", *flags)


@pytest.mark.parametrize("thought", ["Thought:\nThe next Action: a call.\n", ""])
def test_react_and_act_are_graded_like_tool_calls(thought):
    summary = replay([in_text(tau1_entry(0), thought), in_text(tau1_entry(1), thought)], "--json").json
    assert (summary["passed"], summary["unreadable"], summary["warnings"]) == (2, [], [])
    assert summary["observations_agree"] == summary["observations"] >= 2


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ('Thought:\nIt is 42.\nAction:\n{"name": "respond", "arguments": {"content": "No idea."}}', 0),
        ('Thought:\nTell.\nAction:\n{"name": "respond", "arguments": {"content": "It is 42."}}', 1),
        ("Thought:\nTell.\nAction:\nIt is 42.", 1),
        ("Thought:\nIt is 42.\nAction:\nNo idea.", 0),
    ],
)
def test_only_what_the_customer_got_counts_as_said(reply, passed):
    entry = tau1_entry()
    entry["info"]["task"] |= {"actions": [], "outputs": ["42"]}
    entry["traj"] = [*entry["traj"][:2], {"role": "assistant", "content": reply}, entry["traj"][-1]]
    assert replay([entry], "--server", "retail", "--json").json["passed"] == passed


def test_the_published_episodes_get_the_same_rewards_as_react(reference):
    entries = json.loads((reference / "tau1/historical_trajectories/gpt-4o-airline.json").read_text())[:50]
    Path("react.json").write_text(json.dumps([in_text(entry, "Thought:\nOn.\n") for entry in entries]))
    summary = harness("replay", "react.json", "--data", reference / "tau1", "--json").json
    assert (summary["scored"], summary["rewards_agree"], summary["warnings"]) == (50, 50, [])


@pytest.mark.parametrize("wrap", [lambda found: found, lambda found: {"domain": "retail", "simulations": found}])
def test_simulations_with_no_task_list_are_graded_on_todays_tasks(wrap):
    done = replay(wrap([simulation(0), simulation(1)]), "--json")
    assert (done.json["passed"], done.json["warnings"], "today's" in done.err) == (2, [], True)


def test_a_folder_of_simulations_is_read_and_an_unknown_task_is_named():
    Path("folder").mkdir()
    for number, label in enumerate([0, 1, "new"]):
        Path(f"folder/{number}.json").write_text(json.dumps(simulation(number, label)))
    summary = harness("replay", "folder", "--suite", "builtin", "--json").json
    assert (summary["passed"], summary["episodes"], "task new" in summary["unreadable"][0]) == (2, 3, True)


@pytest.mark.parametrize("entry", [tau1_entry, simulation])
def test_jsonl_is_read_and_a_line_that_was_cut_short_is_unscored(entry):
    lines = [json.dumps(entry(number)) for number in range(3)]
    assert replay_text(lines[0], "--json").json["passed"] == 1
    summary = replay_text("\n\n".join(lines)[:-9], "--json").json
    assert (summary["passed"], summary["episodes"]) == (2, 3)
    assert summary["unreadable"][0].startswith("Line 5 cannot be read: it is not valid JSON")


def test_the_chat_export_is_named_for_what_it_is():
    line = json.dumps({"messages": [{"role": "user", "content": "Hi"}], "task": "0"})
    assert replay_text(f"{line}\n{line}\n").refused("no task_id", "--format tau1 or tau3")


def test_rewards_and_trials_may_be_text():
    entries = [{**tau1_entry(), "reward": "1.0", "trial": "1"}, {**tau1_entry(), "reward": "0", "trial": "0"}]
    summary = replay(entries, "--json").json
    assert (summary["rewards_agree"], [d["trial"] for d in summary["disagreements"]]) == (1, [0])


@pytest.mark.parametrize(
    ("checks", "words"), [(True, "reference actions of another task"), (False, "records of another")]
)
def test_ids_that_do_not_fit_their_tasks_are_warned_of(checks, words):
    numbers = writing_tasks(4)
    assert replay([simulation(n, checks=checks) for n in numbers], "--json").json["warnings"] == []
    shifted = [simulation(n, label, checks) for n, label in zip(numbers, numbers[1:] + numbers[:1], strict=True)]
    summary = replay(shifted, "--json").json
    (warning,) = summary["warnings"]
    assert words in warning and "task ids were likely shuffled" in warning
    assert harness("show", summary["run"], "--json").json["warnings"] == [warning]


def test_an_agent_that_was_given_the_answers_is_labelled_also_in_a_replay_of_the_replay():
    results = tau3_results()
    results["info"]["agent_info"] = {"implementation": "llm_agent_gt", "llm": "some-model"}
    first = replay(results, "--json").json
    for summary in (first, harness("replay", first["run"], "--json").json):
        assert summary["agent"] == "some-model (llm_agent_gt, given the answers)"
        assert ["was given each task's reference actions" in warning for warning in summary["warnings"]] == [True]
    results["info"]["agent_info"]["implementation"] = "llm_agent"
    assert [replay(results, "--json").json[key] for key in ("agent", "warnings")] == ["some-model", []]


def test_an_embedded_task_starts_from_its_initial_state():
    results, (key, order) = tau3_results(), next(iter(builtin()[0].tables["orders"].items()))
    results["tasks"][0]["initial_state"] = {"initialization_data": {"agent_data": {"orders": {key: {"status": "x"}}}}}
    read = {"role": "assistant", "tool_calls": [{"name": "get_order_details", "arguments": {"order_id": key}}]}
    results["simulations"][0]["messages"] += [read, {"role": "tool", "content": json.dumps({**order, "status": "x"})}]
    assert replay(results, "--json").json["disagreements"] == []


def test_the_episodes_of_an_embedded_task_that_cannot_be_run_are_unscored():
    results = tau3_results()
    results["tasks"].append({**results["tasks"][0], "id": "1", "evaluation_criteria": {"reward_basis": ["TONE"]}})
    results["simulations"].append(simulation(1))
    summary = replay(results, "--json").json
    assert [episode.outcome for episode in episodes(summary["run"])] == ["passed", "unscored"]
    assert "task 1 cannot be graded: it is graded on TONE" in summary["unreadable"][0]


def test_a_task_that_needs_a_forks_own_tool_is_not_passed_by_doing_nothing():
    forked = tau1_entry(1)
    forked["info"]["task"]["actions"] = [{"name": "modify_user_email", "kwargs": {}}]
    forked["traj"] = [forked["traj"][1], forked["traj"][-1]]
    summary = replay([tau1_entry(0), forked], "--json").json
    assert (summary["passed"], summary["scored"], "modify_user_email" in summary["unreadable"][0]) == (1, 1, True)


def test_many_rewards_that_differ_are_warned_of():
    (warning,) = replay([{**tau1_entry(n), "reward": 0} for n in range(2)], "--json").json["warnings"]
    assert warning.startswith("2 of 2 rewards differ")
