"""Collect a group of rollouts of one task, as a trainer would.

Usage: python examples/rollouts.py openai/MODEL http://localhost:8000/v1
"""

import asyncio
import os
import sys

from tau_harness import Environment

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
import litellm


async def collect(environment: Environment, task: str, trial: int) -> float | None:
    rollout = await environment.reset(task, trial)
    while not rollout.done:
        response = await litellm.acompletion(
            sys.argv[1], rollout.messages, tools=environment.tools, api_base=sys.argv[2], api_key="none"
        )
        await rollout.step(response.choices[0].message)
    return rollout.reward  # rollout.messages is the conversation to train on


async def main() -> None:
    environment = Environment(server="retail", split="train")
    rewards = await asyncio.gather(*(collect(environment, environment.tasks[0], trial) for trial in range(8)))
    scored = [reward for reward in rewards if reward is not None]  # None is unscored, which is not a failure
    print(f"{len(scored)} scored of {len(rewards)}, mean reward {sum(scored) / max(len(scored), 1):.2f}")


asyncio.run(main())
