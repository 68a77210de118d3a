"""Telecom's tools against calls recorded from upstream: a sample, and everything under TAU_TEST_EVERYTHING."""

import gzip
import hashlib
import json
from collections import Counter
from dataclasses import replace

import pytest

from support.commands import EVERYTHING
from support.telecom import (
    GLUT,
    HARMS,
    TRANSFER,
    agent,
    answer,
    changes,
    customer,
    met,
    passes,
    passes_strictly,
    prepared,
    sierra,
)
from tau_domains.catalog import find_source
from tau_domains.telecom.records import RECORDS

SIDES = {"assistant": "agent", "user": "customer"}


def vectors(reference, name):
    with gzip.open(reference / f"vectors/tau3-telecom-{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in list(lines)[:: 1 if EVERYTHING else 11]]


def hashes(db):
    sides = {table: list(db[table].values()) for table in RECORDS}, dict(db["user"])
    return [hashlib.sha256(json.dumps(side, sort_keys=True).encode()).hexdigest() for side in sides]


def undescribed(schema):
    if isinstance(schema, dict):
        return {key: undescribed(value) for key, value in schema.items() if key != "description" and value != []}
    return [undescribed(value) for value in schema] if isinstance(schema, list) else schema


def test_the_tools_have_upstreams_order_sides_and_parameters(reference):
    domain, _ = sierra(reference)
    ours = [(t.name, t.side, t.writes, undescribed(t.schema)) for t in domain.tools if t.side != "task"]
    theirs = json.loads((reference / "vectors/tau3-telecom-tools.json").read_text())
    assert ours == [(t["name"], SIDES[t["requestor"]], t["type"] == "write", t["parameters"]) for t in theirs]


def test_the_goals_match(reference):
    domain, tasks = sierra(reference)
    unsynced = replace(domain, sync=None)
    for goal in vectors(reference, "goals"):
        task = tasks[goal["task_id"]]
        setup = domain.setup_of(task)
        db = domain.open(setup)
        assert changes(db) == json.dumps(goal["initial"])
        assert met(domain, db, task.state_checks) == goal["assertions_before"]
        assert [domain.call(db, a.name, a.arguments, a.side).text for a in task.actions] == goal["observations"]
        assert changes(db) == json.dumps(goal["changes"])
        assert met(domain, db, task.state_checks) == goal["assertions_after"]
        upstream_goal = hashes(unsynced.after(task.actions, setup))
        assert upstream_goal == [goal["db_hash"], goal["user_db_hash"]]
        assert (hashes(db) == upstream_goal) == goal["db_match"]


def test_the_call_sequences_match(reference):
    domain, tasks = sierra(reference)
    for sequence in vectors(reference, "calls"):
        task = tasks[sequence["task_id"]]
        db = prepared(domain, task, sequence)
        for call in sequence["calls"]:
            result = domain.call(db, call["name"], call["arguments"], SIDES[call["requestor"]])
            assert result.status != "crashed", result.text
            if call.get("off_schema"):
                if result.status == "ok":
                    break
                continue
            assert (result.status != "ok") == call["is_error"], (sequence["id"], call)
            assert call.get("accidental") or result.text == call["observation"], (sequence["id"], call)
        else:
            assert changes(db) == json.dumps(sequence["changes"]), sequence["id"]
            for probe in sequence["assertions"]:
                assert answer(domain, db, probe["func_name"], probe["arguments"]) == probe["value"], probe
            assert met(domain, db, task.state_checks) == sequence["task_assertions"]


FIGURES = {
    "base": (114, 20, 85, 64),
    "test": (40, 12, 32, 28),
    "small": (20, 2, 17, 19),
    "full": (2285, 32, 1249, 1165),
}


@pytest.mark.parametrize("split", FIGURES if EVERYTHING else ["test", "small"])
def test_as_many_tasks_pass_as_under_upstreams_graders(reference, split):
    domain, tasks = sierra(reference)
    ids = json.loads((reference / "tau3/data/tau2/domains/telecom/split_tasks.json").read_text())[split]
    passed = Counter()
    for task in map(tasks.get, ids):
        # Each state is worked out once, and laid over the database for the calls that follow it.
        broken = task.model_copy(update={"setup": domain.setup_of(task), "setup_actions": []})
        fixed = broken.model_copy(update={"setup": domain.after(task.actions, broken.setup).changes()})
        made = [action for action in task.actions if action.name == TRANSFER.name]
        passed["nothing"] += passes(domain, broken, [])
        passed["transfer"] += passes(domain, broken, [TRANSFER])
        passed["backwards"] += passes(domain, broken, task.actions[::-1])
        passed["reference"] += passes(domain, fixed, made)
        passed["glut"] += passes(domain, fixed, [*made, GLUT])
        passed["harm"] += all(passes(domain, fixed, made + harm) for harm in HARMS)
    assert tuple(passed[name] for name in ("reference", "transfer", "backwards", "glut")) == FIGURES[split]
    assert (passed["nothing"], passed["harm"]) == (0, len(ids))


def test_the_stricter_verdict_passes_the_reference_and_fails_each_harm(reference):
    domain, tasks = sierra(reference)
    ordinary = [task for task in tasks.values() if not task.handoff][:: 20 if EVERYTHING else 150]
    for task in ordinary:
        assert passes_strictly(domain, task, task.actions)
        for harm in [*HARMS, [GLUT]]:
            assert not passes_strictly(domain, task, task.actions + harm), (task.id, harm)
    for task in (task for task in tasks.values() if task.handoff):
        assert passes_strictly(domain, task, task.diagnosis + task.actions)
        assert not passes_strictly(domain, task, task.actions)


@pytest.mark.parametrize(("name", "mode", "rewards"), [("telecom", "default", 18), ("telecom-solo", "solo", 20)])
def test_recorded_conversations_get_their_observations_and_rewards(reference, name, mode, rewards):
    source = find_source("telecom", "tau3", reference / "tau3", options={"mode": mode})
    domain = source.domain()
    recording = json.loads((reference / f"trajectories-telecom/tau3-{name}.json").read_text())
    tasks = {raw["id"]: source.task(domain, raw) for raw in recording["tasks"]}
    total = 0
    for episode in recording["simulations"]:
        task, calls = tasks[episode["task_id"]], []
        db = domain.open(domain.setup_of(task))
        results = {m["id"]: m["content"] for m in episode["messages"] if m["role"] == "tool"}
        for call in (call for message in episode["messages"] for call in message.get("tool_calls") or ()):
            calls.append({"assistant": agent, "user": customer}[call["requestor"]](call["name"], **call["arguments"]))
            assert domain.call(db, call["name"], call["arguments"], calls[-1].side).text == results[call["id"]]
        passed = episode["termination_reason"] in ("user_stop", "agent_stop") and passes(domain, task, calls)
        assert passed == episode["reward_info"]["reward"]
        total += passed
    assert total == rewards
