"""For trainers, who make the model calls themselves: the same sessions and episode rules, one step at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio

from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.agents import AgentContext
from tau_harness.agents.model import run_calls, to_customer
from tau_harness.agents.registry import AgentKind
from tau_harness.config.keywords import naming_keywords
from tau_harness.config.settings import RULES
from tau_harness.episode.loop import end_early
from tau_harness.models.client import Message
from tau_harness.models.tool_calls import tool_specs
from tau_harness.results.types import Episode
from tau_harness.run.plan import RunPlan
from tau_harness.run.request import Request
from tau_harness.suites.benchmark import load_benchmark
from tau_server.control_client import LocalControl
from tau_server.mcp_servers import tool_list
from tau_server.session_store import SessionStore

_TRAINER = AgentKind("calibration:null")  # it sets up the sessions, and is never started


@dataclass(frozen=True)
class Step:
    messages: list[Message]
    """What this step added to the conversation, the assistant's own message first."""
    done: bool = False
    reward: float | None = None
    """1 or 0 once done. It stays None for an unscored episode, which is not a failure and should not be trained on."""
    parts: dict[str, bool] = field(default_factory=dict)
    """Once scored, each part that the task is graded on, as in `Verdict.parts`."""


class Environment:
    """Takes the keywords of `evaluate` that choose the tasks, the user and the judge. It writes no run file."""

    def __init__(self, **settings: Any) -> None:
        with naming_keywords():
            request = Request.of(settings)
            if other := sorted(name for name in request.given if RULES[name].for_runs):
                raise InputError(f"An Environment has no use for {other[0]}, since you run the agent. Leave it out.")
            if request.settings.remote:
                raise InputError("An Environment holds its own sessions. Give it a domain's name or folder, not a URL.")
            self._plan = RunPlan(request, load_benchmark(request.settings), kind=_TRAINER)
        self._unchecked, self._checking = list(self._plan.models), anyio.Lock()
        self.tasks = list(self._plan.benchmark.tasks)
        """The ids of the tasks."""
        self.tools = tool_specs(tool_list(self._plan.benchmark.domain, messaging=False))
        """The tools in OpenAI's format, to pass to the model."""

    async def reset(self, task: str | int, trial: int = 0) -> "Rollout":
        """Start an episode. Any number can be live at once. `trial` varies the user's wording and persona."""
        plan = self._plan
        tasks = plan.benchmark.tasks
        if not (chosen := tasks.get(str(task)) or next((t for t in tasks.values() if t.short_id == str(task)), None)):
            raise InputError(f"There is no task {task!r}. Choose one from Environment.tasks.")
        async with self._checking:
            while self._unchecked:
                with naming_keywords():
                    await plan.check(self._unchecked[0])
                self._unchecked.pop(0)
            await plan.connect_search()  # each time, since a trainer may use a new event loop for each batch
        # A store of its own, so that a rollout which the trainer abandons is simply collected.
        session = await LocalControl(SessionStore(plan.benchmark.domain)).open(
            await plan.session_options(chosen, trial)
        )
        rollout = Rollout(plan, chosen, plan.agent_context(session, Episode(task=chosen.id, trial=trial)))
        await rollout._advance(None)
        return rollout


class Rollout:
    """One live episode, from `Environment.reset`."""

    def __init__(self, plan: RunPlan, task: Task, context: AgentContext) -> None:
        self._plan, self._task, self._context = plan, task, context
        self._conversation = plan.conversation(context.session, task, context.episode)
        self._turn = anyio.Lock()
        self.messages = plan.suite.opening_messages(plan.suite.system_prompt(context.policy, context.told))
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
                words = await (
                    talk.answer(talk.usable(to_customer(message.get("content") or "", self._context)))
                    if message
                    else talk.open()
                )
                added += [] if session.ending else self._context.suite.customers_message(words)
        except Exception as error:
            await end_early(error, self._plan.agent, self._context)
        self.messages += added
        return await self._finish(added) if session.ending else Step(added)

    async def _finish(self, added: list[Message]) -> Step:
        episode = self.episode
        episode.log, self.done = self._context.session.log, True
        await self._plan.assess(self._task, episode)
        await self._plan.judge(self._task, episode)
        if episode.outcome == "unscored":
            return Step(added, done=True)
        self.reward = float(episode.outcome == "passed")
        return Step(added, True, self.reward, episode.verdict.parts)


def _assistant(message: Any) -> Message:
    """Check the trainer's message. A slip in their code must raise, and not pass for an episode that went wrong."""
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
