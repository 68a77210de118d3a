"""Telecom against what upstream recorded, through MCP clients on both sides and the harness's own grader.

It takes samples, and larger ones under TAU_TEST_EVERYTHING. TAU_TEST_WHOLE_TELECOM takes every goal and sequence.
"""

import gzip
import json
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import types

from support.commands import EVERYTHING, episodes, harness
from support.telecom import GLUT, HARMS, TRANSFER, WHOLE, changes, prepared, sierra
from tau_domains.database import thaw
from tau_harness.grading.grader import Grader
from tau_server.bridge import text_of
from tau_server.control_client import LocalControl
from tau_server.log import Event
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio
STRIDE = 1 if WHOLE else 13 if EVERYTHING else 97
SIDES = {"assistant": "agent", "user": "customer"}
INFO = types.Implementation(name="test", version="")


def vectors(reference, name):
    with gzip.open(reference / f"vectors/tau3-telecom-{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in list(lines)[::STRIDE]]


@asynccontextmanager
async def both_sides(domain, task, setup):
    """Yield a function that calls a side's tool over MCP, and the server's session."""
    handle = await LocalControl(SessionStore(domain)).open(
        SessionOptions(setup=setup, customer_tools=domain.customer_tools(task))
    )
    async with handle.client(INFO) as agent, handle.customer_client(INFO) as customer:

        async def call(side, name, arguments):
            return text_of(await (agent if side == "agent" else customer).call_tool(name, arguments))

        yield call, handle._session


def passed(grader, task, log):
    return grader.grade(task, [*log, Event(kind="end", ending="customer_left")]).outcome == "passed"


async def test_the_goals_match(reference):
    domain, tasks = sierra(reference)
    grader = Grader(domain)
    for goal in vectors(reference, "goals"):
        task = tasks[goal["task_id"]]
        async with both_sides(domain, task, grader.setup(task)) as (call, session):
            assert [await call(a.side, a.name, a.arguments) for a in task.actions] == goal["observations"]
        assert changes(session.db) == json.dumps(goal["changes"])
        assert (passed(grader, task, []), passed(grader, task, session.log)) == (False, True)


async def test_the_call_sequences_match(reference):
    domain, tasks = sierra(reference)
    for sequence in vectors(reference, "calls"):
        task = tasks[sequence["task_id"]]
        setup = thaw(prepared(domain, task, sequence).changes())
        calls = [call for call in sequence["calls"] if not call.get("off_schema")]  # it is last, and changed nothing
        async with both_sides(domain, task, setup) as (make, session):
            for call in calls:
                text = await make(SIDES[call["requestor"]], call["name"], call["arguments"])
                assert (session.log[-1].status != "ok") == call["is_error"], (sequence["id"], call)
                assert call.get("accidental") or text == call["observation"], (sequence["id"], call)
        assert changes(session.db) == json.dumps(sequence["changes"]), sequence["id"]
        only_checks = task.model_copy(update={"setup": setup, "setup_actions": [], "required_calls": []})
        assert passed(Grader(domain), only_checks, session.log) == all(sequence["task_assertions"]), sequence["id"]


FIGURES = {
    "small": [0, 2, 20, 17, 19],
    "test": [0, 12, 40, 32, 28],
    "base": [0, 20, 114, 85, 64],
    "full": [0, 32, 2285, 1249, 1165],
}


@pytest.mark.parametrize("split", FIGURES if WHOLE else ["small", "test"] if EVERYTHING else ["small"])
async def test_as_many_tasks_pass_as_under_upstreams_graders(reference, split):
    domain, tasks = sierra(reference, split=split)
    grader, counts = Grader(domain), [0] * 6
    for number, task in enumerate(tasks.values()):
        harm = HARMS[number % len(HARMS)]
        plays = [], [TRANSFER], task.actions, task.actions[::-1], [*task.actions, GLUT], task.actions + harm
        for position, actions in enumerate(plays):
            async with both_sides(domain, task, grader.setup(task)) as (call, session):
                for action in actions:
                    await call(action.side, action.name, action.arguments)
            counts[position] += passed(grader, task, session.log)
    assert counts == [*FIGURES[split], len(tasks)]


@pytest.mark.parametrize(
    ("name", "mode", "passes", "strictly", "observations"),
    [("telecom", "default", 18, 13, 689), ("telecom-solo", "solo", 20, 16, 626)],
)
def test_the_recorded_conversations_replay(reference, name, mode, passes, strictly, observations):
    path = reference / f"trajectories-telecom/tau3-{name}.json"
    result = harness("replay", path, "--data", reference / "tau3", "--out", "run.db", "--json").json
    assert (result["rewards_agree"], result["passed"], result["warnings"]) == (40, passes, [])
    assert (result["observations"], result["observations_agree"]) == (observations, observations)
    assert result["identity"]["options"] == {"mode": mode, "policy": "manual"}
    played = episodes("run.db")
    assert sum(episode.strict.outcome == "passed" for episode in played) == strictly
    assert not any(why.startswith("Quirk") for episode in played for why in episode.disagreement)
    assert harness("export", "run.db", "--format", "tau3", "--out", "again.json").status == 0
    theirs, ours = (
        {e["task_id"]: e for e in json.loads(p.read_text())["simulations"]} for p in (path, Path("again.json"))
    )
    for task, episode in theirs.items():
        for key in ("db_check", "env_assertions", "reward_breakdown"):
            assert ours[task]["reward_info"].get(key) == episode["reward_info"][key], (task, key)
        assert [m["role"] for m in ours[task]["messages"]] == [m["role"] for m in episode["messages"]]
