"""Write the results files of tau1 and tau3. Episodes have extra keys, for how they ended and for another suite."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib.metadata import version
from itertools import groupby
from typing import Any

from tau_domains.errors import warn
from tau_domains.shared_tools import DONE
from tau_domains.task import Task
from tau_harness.analysis.summary import summarise
from tau_harness.exports.checks import reported_checks
from tau_harness.exports.source import mode_of, planned_episodes, system_messages
from tau_harness.grading.grader import Grader
from tau_harness.replay.recording import ENDING_KEY, SUITE_KEY
from tau_harness.replay.tau3 import AGENTS, DOMAIN_NAMES, POLICY_SUFFIXES
from tau_harness.results.chat import calls_by_id, chat_messages
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode
from tau_harness.suites import SUITES
from tau_harness.suites.benchmark import stored_benchmark
from tau_harness.suites.prompts import STOP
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
_REQUESTORS = {"agent": "assistant", "customer": "user"}


def tau1(run: RunReader) -> Iterator[str]:
    _warn_of_lost_parts(run, run.tasks.values())
    system, origin = system_messages(run), _origin(run, "tau1")
    played = ((run.tasks[episode.task], episode) for episode in planned_episodes(run))
    yield from _json_list(_tau1_episode(task, episode, system(task)) | origin for task, episode in played)
    yield "\n"


def tau3(run: RunReader) -> Iterator[str]:
    _warn_of_lost_parts(run, (task for task in run.tasks.values() if not _as_sierra_wrote_it(task)))
    if not summarise(run).complete:
        warn(
            "With pandas 3, upstream's metrics count this export's unscored episodes as failures, and with pandas 2 "
            "they leave them out. Complete the run with --resume first, or take the score from `tau-harness show`."
        )
    # A run keeps no clock times, and the format requires them.
    stamp = datetime.fromtimestamp(run.path.stat().st_mtime).isoformat()
    tasks = [_tau3_task(task) for task in run.tasks.values()]
    yield json.dumps({"timestamp": stamp, "info": _tau3_info(run), "tasks": tasks})[:-1] + ', "simulations": '
    yield from _json_list(_tau3_episodes(run, stamp))
    yield "}\n"


def _tau3_episodes(run: RunReader, stamp: str) -> Iterator[Json]:
    origin, solo, grader = _origin(run, "tau3"), mode_of(run) == "solo", None
    upstream = SUITES[run.identity["suite"]].upstream
    for episode in planned_episodes(run):
        task = run.tasks[episode.task]
        entry = _tau3_episode(task, episode, stamp, _as_solo(episode.log) if solo else episode.log) | origin
        if "db_check" in (reward := entry["reward_info"] or {}) and task.state_checks and "state" not in task.graded:
            reward["db_check"] = None  # the verdict has made no such comparison
            if upstream and _as_sierra_wrote_it(task):
                grader = grader or Grader(stored_benchmark(run, run.settings).domain)
                reward |= reported_checks(grader, task, episode)
        yield entry


def _as_solo(log: list[Event]) -> list[Event]:
    """Return a log as tau3 records solo mode: without the ticket, and with the stop marker in place of `done`."""
    stop = Event(kind="agent", text=STOP)
    return [
        stop if (event.kind, event.name, event.status) == ("call", DONE, "ok") else event
        for event in log
        if event.kind != "customer"
    ]


def domain_name(run: RunReader) -> str:
    """Return the name by which tau3 knows a run's domain."""
    name: str = run.identity["domain"]
    return DOMAIN_NAMES.get(name, name) if SUITES[run.identity["suite"]].upstream else name


def _warn_of_lost_parts(run: RunReader, tasks: Iterable[Task]) -> None:
    grades_handoff = not SUITES[run.identity["suite"]].upstream
    for task in tasks:
        parts = task.setup, task.setup_actions, task.alternatives, task.state_checks, task.required_calls
        if any(parts) or (grades_handoff and task.handoff is not None):
            notice("The rewards are the run's, but this format cannot hold all that its tasks are graded on.")
            return


def _origin(run: RunReader, usual: str) -> Json:
    """Return the key that marks another suite's episode, which a replay would otherwise grade as this format's."""
    return {} if run.identity["suite"] == usual else {SUITE_KEY: run.identity["suite"]}


def _json_list(entries: Iterable[Json]) -> Iterator[str]:
    yield "["
    for number, entry in enumerate(entries):
        yield (",\n" if number else "\n") + json.dumps(entry)
    yield "\n]"


def _messages(log: list[Event]) -> Iterator[Json]:
    """Yield the messages. A recorded call that never ran gets no result, or a replay would run it."""
    events = calls_by_id(log)
    for message in chat_messages(log):
        event = events.get(message.get("tool_call_id", ""))
        if not (event and event.status == "invalid" and not event.text):
            yield message


def _tau1_episode(task: Task, episode: Episode, system: Json) -> Json:
    messages, events, verdict = list(_messages(episode.log)), calls_by_id(episode.log), episode.verdict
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
    mode, suffix = mode_of(run), POLICY_SUFFIXES.get(identity.get("options", {}).get("policy"), "")

    def side(role: str, implementation: str) -> Json:
        sent = identity.get("params", {}).get(role)
        if sent is None and mode != "default" and role == "agent":  # only this field can tell a replay the mode
            return {"implementation": f"{identity[role]} ({implementation})", "llm": None, "llm_args": None}
        if sent is None:  # it is no bare model
            return {"implementation": identity[role], "llm": None, "llm_args": None}
        return {"implementation": implementation, "llm": identity[role], "llm_args": sent}

    return {
        "git_commit": f"tau-harness {identity.get('versions', {}).get('tau-harness') or version('tau-harness')}",
        "num_trials": min(run.trials.values()),
        "max_steps": identity.get("max_steps") or options.max_steps,
        "max_errors": options.max_errors or 0,
        "seed": identity.get("seed"),
        "agent_info": side("agent", AGENTS[mode]),
        "user_info": {
            **side("user", "user_simulator"),
            **({"implementation": "dummy_user"} if mode == "solo" else {}),
            "global_simulation_guidelines": run.texts.get("user_guidelines"),
        },
        "environment_info": {"domain_name": domain_name(run) + suffix, "policy": run.policy, "tool_defs": None},
        **({"retrieval_config": retrieval} if (retrieval := identity.get("options", {}).get("retrieval")) else {}),
    }


def _as_sierra_wrote_it(task: Task) -> Json | None:
    return task.source if task.source and "user_scenario" in task.source else None


def _tau3_task(task: Task) -> Json:
    if original := _as_sierra_wrote_it(task):
        return original
    criteria = {
        "actions": [
            {
                "action_id": f"{task.id}_{number}",
                "requestor": _REQUESTORS[action.side],
                **action.model_dump(exclude={"side"}),
                "info": None,
            }
            for number, action in enumerate(task.actions)
        ],
        "communicate_info": task.outputs,
        "nl_assertions": task.assertions,
        "reward_basis": [_PARTS[part] for part in task.graded],
    }
    scenario = {"persona": None, "instructions": task.instruction}
    return {"id": task.id, "user_scenario": scenario, "initial_state": None, "evaluation_criteria": criteria}


def _tau3_episode(task: Task, episode: Episode, stamp: str, log: list[Event]) -> Json:
    scored = episode.outcome != "unscored"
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
        "messages": [{**message, "turn_idx": index} for index, message in enumerate(_tau3_messages(log))],
        ENDING_KEY: episode.ending,
    }


def _tau3_messages(log: list[Event]) -> Iterator[Json]:
    """Yield both sides' messages. The customer's calls have the same form as the agent's, under another role."""
    for part, (side, group) in enumerate(groupby(log, lambda event: event.side)):
        events = [event.model_copy(update={"kind": event.kind.removeprefix("customer_")}) for event in group]
        calls = calls_by_id(events)
        for message in _messages(events):
            yield _tau3_message(message, calls, _REQUESTORS[side], f"_{part}" if part else "")


def _tau3_message(message: Json, events: dict[str, Event], requestor: str, id_suffix: str) -> Json:
    said = {"role": message["role"], "content": message["content"]}
    if message["role"] == "tool":
        failed = events[message["tool_call_id"]].status != "ok"
        return {**said, "id": message["tool_call_id"] + id_suffix, "requestor": requestor, "error": failed}
    calls = [
        {
            "id": call["id"] + id_suffix,
            "name": call["function"]["name"],
            "arguments": _UNREADABLE if (arguments := events[call["id"]].arguments) is None else arguments,
            "requestor": requestor,
        }
        for call in message.get("tool_calls", ())
    ]
    return {**said, "role": requestor, "tool_calls": calls} if calls else {**said, "tool_calls": None}


def _tau3_reward(task: Task, episode: Episode) -> Json:
    verdict, judgements = episode.verdict, episode.judgements
    checks = {"ENV_ASSERTION": task.state_checks, "ACTION": task.required_calls}
    basis = [*(_PARTS[part] for part in task.graded), *(part for part in checks if checks[part])]
    reward = {"reward": _REWARDS[episode.outcome], "reward_basis": basis}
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
