"""The results files of tau1 and tau3. Episodes have extra keys, for how they ended and for another suite."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib.metadata import version
from typing import Any

from tau_domains.task import Task
from tau_harness.exports.source import planned_episodes, system_message
from tau_harness.replay.read import ENDING_KEY, SUITE_KEY
from tau_harness.results.chat import calls_by_id, chat_messages
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode
from tau_harness.suites import SUITES
from tau_server.console import notice
from tau_server.log import NORMAL_ENDINGS, Ending, Event

Json = dict[str, Any]

_REWARDS = {"passed": 1.0, "failed": 0.0, "unscored": None}
_PARTS = {"state": "DB", "outputs": "COMMUNICATE", "assertions": "NL_ASSERTION"}
_TERMINATIONS: dict[Ending, str] = {
    "customer_left": "user_stop",
    "handoff": "agent_stop",
    "agent_left": "agent_stop",
    "step_limit": "max_steps",
    "error_limit": "too_many_errors",
    "time_limit": "timeout",
    "wrong_write": "agent_error",
    "agent_error": "agent_error",
}
# tau3 needs an object. An empty one might run, whereas no tool takes this.
_UNREADABLE = {"unreadable_arguments": True}


def tau1(run: RunReader) -> Iterator[str]:
    _warn(run)
    system, origin = system_message(run), _origin(run, "tau1")
    yield from _json_list(_tau1_episode(run.tasks[e.task], e, system) | origin for e in planned_episodes(run))
    yield "\n"


def tau3(run: RunReader) -> Iterator[str]:
    _warn(run)
    # A run keeps no clock times, and the format requires them.
    stamp = datetime.fromtimestamp(run.path.stat().st_mtime).isoformat()
    tasks = [_tau3_task(task) for task in run.tasks.values()]
    yield json.dumps({"timestamp": stamp, "info": _tau3_info(run), "tasks": tasks})[:-1] + ', "simulations": '
    origin = _origin(run, "tau3")
    yield from _json_list(_tau3_episode(run.tasks[e.task], e, stamp) | origin for e in planned_episodes(run))
    yield "}\n"


def _warn(run: RunReader) -> None:
    grades_handoff = not SUITES[run.identity["suite"]].upstream
    if any(t.setup or t.alternatives or (grades_handoff and t.handoff is not None) for t in run.tasks.values()):
        notice("The rewards are the run's, but this format cannot hold all that its tasks are graded on.")


def _origin(run: RunReader, usual: str) -> Json:
    """Else a replay would grade it on the data of the format's suite, and call the result that suite's score."""
    return {} if run.identity["suite"] == usual else {SUITE_KEY: run.identity["suite"]}


def _json_list(entries: Iterable[Json]) -> Iterator[str]:
    yield "["
    for number, entry in enumerate(entries):
        yield f"{',' * bool(number)}\n{json.dumps(entry)}"
    yield "\n]"


def _messages(episode: Episode) -> Iterator[Json]:
    """A recorded call that never ran has no result. With one, it would be run on replay."""
    events = calls_by_id(episode.log)
    for message in chat_messages(episode.log):
        event = events.get(message.get("tool_call_id", ""))
        if not (event and event.status == "invalid" and not event.text):
            yield message


def _tau1_episode(task: Task, episode: Episode, system: Json) -> Json:
    messages, events, verdict = list(_messages(episode)), calls_by_id(episode.log), episode.verdict
    for call in (call for message in messages for call in message.get("tool_calls", ())):
        call["function"]["arguments"] = json.dumps(events[call["id"]].arguments)  # null where they were unreadable
    actions = [{"name": action.name, "kwargs": action.arguments} for action in task.actions]
    if task.outputs:
        found = {output: output not in verdict.unsaid for output in task.outputs}
        checks: Json = {"r_outputs": float(not verdict.unsaid), "outputs": found}
    else:
        checks = {"r_actions": float(not verdict.differences), "gt_data_hash": None}
    reward = _REWARDS[episode.outcome]
    graded = reward is not None and episode.ending in NORMAL_ENDINGS
    info = {
        "task": {
            "user_id": task.customer or "",
            "actions": actions,
            "instruction": task.instruction,
            "outputs": task.outputs,
        },
        "source": messages[-1].get("name", "user") if messages else "user",
        "user_cost": _cost(episode, "user"),
        "reward_info": {"reward": reward, "actions": actions, "info": checks} if graded else None,
        **({"error": verdict.reasons[0], "traceback": ""} if reward is None else {}),
    }
    numbered = task.id.isdecimal() and len(task.id) < 16 and str(int(task.id)) == task.id
    return {
        "task_id": int(task.id) if numbered else task.id,
        "trial": episode.trial,
        "reward": reward,
        "info": info,
        "traj": [system, *messages],
        ENDING_KEY: episode.ending,
    }


def _tau3_info(run: RunReader) -> Json:
    identity: dict[str, Any] = dict(run.identity)
    options = SUITES[identity["suite"]].options

    def side(role: str, implementation: str) -> Json:
        sent = identity.get("params", {}).get(role)
        if sent is None:  # no model of ours played it
            return {"implementation": identity[role], "llm": None, "llm_args": None}
        return {"implementation": implementation, "llm": identity[role], "llm_args": sent}

    return {
        "git_commit": f"tau-harness {identity.get('versions', {}).get('tau-harness') or version('tau-harness')}",
        "num_trials": min(run.trials.values()),
        "max_steps": identity.get("max_steps") or options.max_steps,
        "max_errors": options.max_errors or 0,
        "seed": identity.get("seed"),
        "agent_info": side("agent", "llm_agent"),
        "user_info": {
            **side("user", "user_simulator"),
            "global_simulation_guidelines": run.texts.get("user_guidelines"),
        },
        "environment_info": {"domain_name": identity["domain"], "policy": run.policy, "tool_defs": None},
    }


def _tau3_task(task: Task) -> Json:
    if task.source and "user_scenario" in task.source:
        return task.source
    criteria = {
        "actions": [
            {"action_id": f"{task.id}_{number}", "requestor": "assistant", **action.model_dump(), "info": None}
            for number, action in enumerate(task.actions)
        ],
        "communicate_info": task.outputs,
        "nl_assertions": task.assertions,
        "reward_basis": [_PARTS[part] for part in task.graded],
    }
    scenario = {"persona": None, "instructions": task.instruction}
    return {"id": task.id, "user_scenario": scenario, "initial_state": None, "evaluation_criteria": criteria}


def _tau3_episode(task: Task, episode: Episode, stamp: str) -> Json:
    scored, events = episode.outcome != "unscored", calls_by_id(episode.log)
    return {
        "id": f"{task.id}-{episode.trial}",
        "task_id": task.id,
        "trial": episode.trial,
        **dict.fromkeys(("timestamp", "start_time", "end_time"), stamp),
        "duration": episode.seconds or 0.0,
        # It is the one reason that upstream leaves out of its metrics.
        "termination_reason": _TERMINATIONS[episode.ending] if scored else "infrastructure_error",
        "agent_cost": _cost(episode, "agent"),
        "user_cost": _cost(episode, "user"),
        "reward_info": _tau3_reward(task, episode) if scored else None,
        "messages": [{**_tau3_message(m, events), "turn_idx": index} for index, m in enumerate(_messages(episode))],
        ENDING_KEY: episode.ending,
    }


def _tau3_message(message: Json, events: dict[str, Event]) -> Json:
    said = {"role": message["role"], "content": message["content"]}
    if message["role"] == "tool":
        failed = events[message["tool_call_id"]].status != "ok"
        return {**said, "id": message["tool_call_id"], "requestor": "assistant", "error": failed}
    calls = [
        {
            "id": call["id"],
            "name": call["function"]["name"],
            "arguments": _UNREADABLE if (arguments := events[call["id"]].arguments) is None else arguments,
            "requestor": "assistant",
        }
        for call in message.get("tool_calls", ())
    ]
    return {**said, "tool_calls": calls or None}


def _tau3_reward(task: Task, episode: Episode) -> Json:
    verdict, judgements = episode.verdict, episode.judgements
    reward = {"reward": _REWARDS[episode.outcome], "reward_basis": [_PARTS[part] for part in task.graded]}
    if episode.ending not in NORMAL_ENDINGS:
        return reward
    return {
        **reward,
        "db_check": {"db_match": not verdict.differences, "db_reward": float(not verdict.differences)},
        "communicate_checks": [
            {"info": output, "met": output not in verdict.unsaid, "justification": ""} for output in task.outputs
        ],
        "nl_assertions": judgements
        and [{"nl_assertion": j.assertion, "met": j.met, "justification": j.reasoning} for j in judgements],
    }


def _cost(episode: Episode, role: str) -> float | None:
    return episode.usage[role].dollars if role in episode.usage else None
