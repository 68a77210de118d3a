"""Recordings of builtin tasks in Sierra's formats."""

import json
from pathlib import Path

from support.commands import builtin, harness


def conversation(number):
    """A builtin task, and the calls that solve it with their results."""
    domain, tasks = builtin()
    db = domain.open()
    return tasks[number], [(a, domain.call(db, a.name, a.arguments).text) for a in tasks[number].actions]


def tau1_entry(number=0, trial=0, write=json.dumps):
    task, calls = conversation(number)
    traj = [{"role": "system", "content": "policy"}, {"role": "user", "content": "Hi"}]
    for action, result in calls:
        call = {"id": "1", "function": {"name": action.name, "arguments": write(action.arguments)}}
        traj += [{"role": "assistant", "content": None, "tool_calls": [call]}, {"role": "tool", "content": result}]
    traj.append({"role": "assistant", "content": " ".join(["Done", *task.outputs])})
    traj.append({"role": "user", "content": "###STOP###"})
    actions = [{"name": action.name, "kwargs": action.arguments} for action in task.actions]
    info = {"task": {"user_id": "u", "instruction": "", "actions": actions, "outputs": []}}
    return {"task_id": number, "trial": trial, "reward": 1.0, "traj": traj, "info": info, "their_own_key": 1}


def tau3_results():
    task, calls = conversation(0)
    messages = [{"role": "assistant", "content": "Hi!"}, {"role": "user", "content": "Hi"}]
    messages += [{"role": "assistant", "tool_calls": [action.model_dump() for action, _ in calls]}]
    messages += [{"role": "tool", "content": result} for _, result in calls]
    criteria = {"actions": [action.model_dump() for action in task.actions]}
    simulation = {"task_id": "0", "termination_reason": "user_stop", "messages": messages, "reward_info": {"reward": 1}}
    return {
        "info": {"environment_info": {"domain_name": "retail"}},
        "tasks": [{"id": "0", "user_scenario": {"instructions": ""}, "evaluation_criteria": criteria}],
        "simulations": [simulation],
    }


def replay(content, *flags, encoding="utf-8"):
    Path("results.json").write_text(json.dumps(content, indent=1), encoding=encoding)
    return harness("replay", "results.json", "--suite", "builtin", *flags)
