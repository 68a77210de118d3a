import json
import subprocess
import sys

import anyio
import pytest

from support.commands import ROOT, builtin, only_in_ci
from support.scripted_model import Status
from tau_harness import Environment, InputError

pytestmark = pytest.mark.anyio


def calling(action):
    return {"tool_calls": [{"id": "1", "function": {"name": action.name, "arguments": json.dumps(action.arguments)}}]}


async def finish(rollout, words="That has been done."):
    while not (step := await rollout.step(words)).done:
        assert step.reward is None
    return step


@only_in_ci
async def test_hundreds_of_copies_of_one_task_each_get_their_own_reward():
    task = next(task for task in builtin()[1] if task.outputs and not task.handoff)
    environment, steps = Environment(server="retail", tasks=task.id), {}

    async def copy(trial):
        rollout = await environment.reset(task.id, trial)
        for action in task.actions if trial % 2 else []:
            assert (await rollout.step(calling(action))).messages[1]["role"] == "tool"
        steps[trial] = await finish(rollout, " ".join(["It has been done.", *task.outputs]))

    async with anyio.create_task_group() as group:
        for trial in range(256):
            group.start_soon(copy, trial)
    assert [steps[trial].reward for trial in range(256)] == [0.0, 1.0] * 128
    assert steps[0].parts == {"ending": True, "state": False, "outputs": True, "handoff": True}


async def test_a_rollout_holds_the_models_prompt_and_keeps_the_suites_limits():
    environment = Environment(limit=1, max_steps=2)
    rollout = await environment.reset(0)
    assert [message["role"] for message in rollout.messages] == ["system", "user"]
    assert "calculate" in [tool["function"]["name"] for tool in environment.tools]
    broken = {"tool_calls": [{"id": "1", "function": {"name": "calculate", "arguments": "{"}}]}
    assert "not a JSON object" in (await rollout.step(broken)).messages[1]["content"]
    step = await rollout.step(broken)
    assert (step.done, step.reward, step.parts["ending"], rollout.episode.ending) == (True, 0, False, "step_limit")
    with pytest.raises(InputError, match="done"):
        await rollout.step("Hello?")


async def test_a_broken_user_gives_no_reward_and_an_empty_reply_gives_zero(provider):
    server = provider(lambda request: Status(400) if request.turn else "Hello")
    environment = Environment(limit=1, user="openai/user", user_base_url=server.url)
    unscored, empty = [await (await environment.reset(0)).step(words) for words in ("Hi", "")]
    assert (unscored.done, unscored.reward, empty.done, empty.reward) == (True, None, True, 0)


async def test_a_trainers_own_slips_raise():
    with pytest.raises(InputError, match="agent"):
        Environment(agent="oracle")
    rollout = await Environment(limit=1).reset(0)
    for slip in ({"tool_calls": ["calculate"]}, {"index": 0, "message": {"content": "Hi"}}):
        with pytest.raises(InputError, match="chat format"):
            await rollout.step(slip)


@only_in_ci
def test_the_example_runs(provider):
    server = provider(lambda request: "Sorry, I cannot help.")
    command = [sys.executable, ROOT / "examples/rollouts.py", "openai/policy", server.url]
    assert "8 scored of 8, mean reward 0.00" in subprocess.check_output(command, text=True)
