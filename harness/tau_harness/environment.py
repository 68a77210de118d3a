"""For trainers, who make the model calls themselves: the same sessions and episode rules, one step at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import anyio

from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.agents import AgentContext, usable_reply
from tau_harness.agents.calibration import NULL
from tau_harness.agents.model import opening_messages, run_calls, system_prompt, tool_specs
from tau_harness.analysis.assess import Assessor
from tau_harness.config import validate
from tau_harness.episode.loop import Conversation, end_for
from tau_harness.grading.judge import judge_episode
from tau_harness.models.client import Message
from tau_harness.results.types import Episode
from tau_harness.run.benchmark import is_remote, load_benchmark
from tau_harness.run.plan import RunPlan
from tau_server.console import first_cause
from tau_server.control_client import LocalControl
from tau_server.log import NORMAL_ENDINGS
from tau_server.mcp_servers import tool_list
from tau_server.session_store import SessionStore

_TRAINER = replace(NULL, briefed=True)  # its terms are used, and it is never started
_SETTINGS = ("server", "suite", "data", "split", "task", "limit", "seed", "no_policy", "max_steps", "persona")
_SETTINGS_OF_MODELS = ("user", "judge", "attempts", "request_timeout")


@dataclass(frozen=True)
class Step:
    messages: list[Message]
    """What this step added to the conversation, the assistant's own message first."""
    done: bool = False
    reward: float | None = None
    """1 or 0 once done. It stays None for an unscored episode, which is not a failure and should not be trained on."""
    parts: dict[str, bool] = field(default_factory=dict)
    """Once scored, each part that the task is graded on: ending, state, outputs, handoff, assertions."""


class Environment:
    """Takes the keywords of `evaluate` that choose the tasks, the user and the judge. It writes no run file."""

    def __init__(self, **settings: Any) -> None:
        chosen = validate.checked(settings)
        if other := [name for name in settings if not name.startswith(_SETTINGS + _SETTINGS_OF_MODELS)]:
            raise InputError(f"An Environment has no use for {other[0]}, since you run the agent. Leave it out.")
        if is_remote(chosen):
            raise InputError("An Environment holds its own sessions. Give it the domain's name or folder, not a URL.")
        self._plan = RunPlan(chosen, load_benchmark(chosen), agent=_TRAINER)
        self._assessor = Assessor(self._plan.suite.domain)
        self._unchecked, self._checking = list(self._plan.models), anyio.Lock()
        self.tasks = list(self._plan.suite.tasks)
        """The ids of the tasks."""
        self.tools = tool_specs(tool_list(self._plan.suite.domain, messaging=False))
        """The tools in OpenAI's format, to pass to the model."""

    async def reset(self, task: str | int, trial: int = 0) -> "Rollout":
        """Start an episode. Any number can be live at once. `trial` varies the user's wording and persona."""
        plan = self._plan
        if str(task) not in plan.suite.tasks:
            raise InputError(f"There is no task {task!r}. Choose one from Environment.tasks.")
        async with self._checking:
            while self._unchecked:
                await plan.check(self._unchecked[0])
                self._unchecked.pop(0)
        chosen = plan.suite.tasks[str(task)]
        # A store of its own, so that a rollout which the trainer abandons is simply collected.
        session = await LocalControl(SessionStore(plan.suite.domain)).open(plan.options(chosen))
        policy = None if plan.settings.no_policy else plan.suite.domain.policy
        episode = Episode(task=chosen.id, trial=trial)
        rollout = Rollout(
            plan, self._assessor, chosen, AgentContext(session, policy, plan.rules, _TRAINER.seconds, episode)
        )
        await rollout._advance(None)
        return rollout


class Rollout:
    """One live episode, from `Environment.reset`."""

    def __init__(self, plan: RunPlan, assessor: Assessor, task: Task, context: AgentContext) -> None:
        self._plan, self._assessor, self._task, self._context = plan, assessor, task, context
        self._conversation = Conversation(context.session, plan.new_user(task, context.episode), plan.rules)
        self._turn = anyio.Lock()
        self.messages = opening_messages(plan.rules, system_prompt(plan.rules, context.policy))
        """The conversation so far, in OpenAI's format: the model's next prompt."""
        self.episode = context.episode
        """The full record, once done."""
        self.done = False
        self.reward: float | None = None

    async def step(self, message: Mapping[str, Any] | str) -> Step:
        """Play the model's reply: an assistant message in OpenAI's format, or just its text."""
        async with self._turn:
            if self.done:
                raise InputError("This episode is done. Start another with Environment.reset.")
            return await self._advance(_assistant(message))

    async def _advance(self, message: Message | None) -> Step:
        session, added = self._context.session, [message] if message else []
        try:
            if message and message.get("tool_calls"):
                async with self._context.tools() as tools:
                    added = await run_calls(message, self._context, tools)
            else:
                talk = self._conversation
                words = await (talk.answer(usable_reply(message.get("content") or "")) if message else talk.open())
                added += [] if session.ending else [{"role": "user", "content": words}]
        except Exception as error:
            await end_for(first_cause(error), _TRAINER, self._context)
        self.messages += added
        return await self._finish(added) if session.ending else Step(added)

    async def _finish(self, added: list[Message]) -> Step:
        episode = self.episode
        episode.log, self.done = self._context.session.log, True
        self._assessor.assess(self._task, episode)
        if judge := self._plan.models.get("judge"):
            await judge_episode(judge, self._assessor, self._task, episode)
        if episode.outcome == "unscored":
            return Step(added, done=True)
        self.reward = float(episode.outcome == "passed")
        return Step(added, True, self.reward, self._parts())

    def _parts(self) -> dict[str, bool]:
        task, episode = self._task, self.episode
        parts = {"ending": episode.ending in NORMAL_ENDINGS}
        if "state" in task.graded:
            parts["state"] = not episode.verdict.differences
        if "outputs" in task.graded and task.outputs:
            parts["outputs"] = not episode.verdict.unsaid
        if task.handoff is not None and not self._assessor.grader.upstream:
            parts["handoff"] = not self._assessor.grader.handoff_faults(task, episode.log)
        if episode.judgements:
            parts["assertions"] = all(judgement.met for judgement in episode.judgements)
        return parts


def _assistant(message: Any) -> Message:
    """A slip in the trainer's own code must raise, and not pass for an episode that went wrong."""
    if hasattr(message, "model_dump"):  # as the OpenAI client and litellm return it
        message = message.model_dump(exclude_none=True)
    if isinstance(message, str):
        message = {"content": message}
    is_message = isinstance(message, Mapping) and message.keys() & {"role", "content", "tool_calls"}
    if is_message and isinstance(message.get("content") or "", str):
        calls = message.get("tool_calls") or ()
        if all(isinstance(call, Mapping) and isinstance(call.get("function"), Mapping) for call in calls):
            return {"role": "assistant", **message}
    raise InputError('step takes a text, or a message with "content" and "tool_calls" in OpenAI\'s chat format.')
