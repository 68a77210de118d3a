"""Play one episode so that no attempt is erased, and none is a second chance that the agent did not deserve.

An attempt that was cut short is continued if we hold its whole history. Otherwise it starts again, unless it had
already made a wrong write, which fails it.
"""

from copy import deepcopy

import anyio
from anyio.lowlevel import checkpoint_if_cancelled

from tau_domains.task import Task
from tau_domains.untidy import logs_changes
from tau_harness.agents import has_acted, has_connected
from tau_harness.errors import Unscored
from tau_harness.grading.wrong_writes import has_wrong_write
from tau_harness.results.runfile import Attempt, RunReader
from tau_harness.results.types import Episode, Usage, add_usage
from tau_harness.results.writer import RunWriter
from tau_harness.run.local import Play
from tau_harness.run.plan import RunPlan
from tau_server.log import Event

INTERRUPTED = "The run was interrupted."


class Attempts:
    def __init__(self, plan: RunPlan, run: RunReader, writer: RunWriter, play: Play) -> None:
        self._plan, self._run, self._writer, self._play = plan, run, writer, play
        self._attempted = run.attempted()

    async def next(
        self, task: Task, trial: int, unscored: Episode | None, usage: dict[str, Usage]
    ) -> tuple[Episode, list[int]]:
        """Return the episode to save, and the numbers of the attempts that it is made of. New costs go into `usage`."""
        earlier = self._run.attempts(task.id, trial) if (task.id, trial) in self._attempted else []
        if unscored:
            earlier.append(Attempt(_following(earlier), unscored))
            await self._writer.set_aside(unscored, earlier[-1].number)
        number, episode, made_of = _following(earlier), Episode(task=task.id, trial=trial), []
        if latest := next((attempt for attempt in reversed(earlier) if attempt.episode), None):
            cut = latest.episode
            assert cut
            if cut.replies is not None:
                made_of = [latest.number]
                episode.replies, episode.usage = deepcopy(cut.replies), deepcopy(cut.usage)
                episode.doubts, episode.seconds, episode.continued = dict(cut.doubts), cut.seconds, cut.continued + 1
            elif await self._is_decided(task, cut):
                return cut, [latest.number]
            episode.restarts = cut.restarts + sum(attempt.number >= latest.number for attempt in earlier) - len(made_of)
        else:
            episode.restarts = len(earlier)
        # Replies that name a generated id, or that were given to a server's results, would not fit a fresh session.
        can_continue = not (self._plan.agent.external or logs_changes(self._plan.benchmark.domain, task))
        if episode.replies is None and can_continue:
            episode.replies = {}
        paid_before = deepcopy(episode.usage)

        await self._writer.begin(task.id, trial, number)
        try:
            episode = await self._play(task, episode)
            await checkpoint_if_cancelled()  # Ctrl-C breaks connections, and what that ends is no result
            if episode.ending != "aborted":
                episode.replies = None
            elif episode.replies is None:
                await self._is_decided(task, episode)
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                await self._keep_interrupted(episode, number, made_of)
            raise
        add_usage(usage, {role: spent.since(paid_before.get(role, Usage())) for role, spent in episode.usage.items()})
        return episode, [*made_of, number]

    async def _is_decided(self, task: Task, episode: Episode) -> bool:
        """Grade an attempt that cannot be continued, if it was over or had made a wrong write."""
        plan, end = self._plan, episode.log[-1]
        if end.ending == "aborted":
            try:
                if not await plan.run_tools(has_wrong_write, plan.assessor.grader, task, episode.log):
                    return False
            except Unscored:
                return False
            episode.log[-1] = end.model_copy(update={"ending": "wrong_write"})
        await plan.assess(task, episode)
        return episode.ending != "aborted"

    async def _keep_interrupted(self, episode: Episode, number: int, made_of: list[int]) -> None:
        log = episode.log
        # An ending stands, unless the interrupt itself may have caused it.
        ended = log and log[-1].ending not in (None, "aborted", "agent_error")
        if not (ended and (has_connected(log) or self._plan.agent.deployed)):
            end = Event(kind="end", ending="aborted", text=INTERRUPTED, evidence="interrupt")
            episode.log = [*(event for event in log if event.kind != "end"), end]
        # A customer who was still waiting for a client is no attempt. A Ray worker's log never reaches us.
        waiting = self._plan.agent.external and log and not (has_connected(log) or has_acted(log))
        if waiting or log:
            await self._writer.set_aside(episode, None if waiting else number, [*made_of, number])


def _following(attempts: list[Attempt]) -> int:
    return attempts[-1].number + 1 if attempts else 0
