"""Work out which episodes a run still needs, and play them: a few at once, each saved as it ends."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

import anyio

from tau_harness.agents.external.chats import Backlog, Trial
from tau_harness.config.settings import Settings
from tau_harness.display.progress import Progress
from tau_harness.errors import Unscored
from tau_harness.grading.judge import awaits_judge
from tau_harness.grading.wrong_writes import has_wrong_write
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode, Outcome, Usage, add_usage, dollars
from tau_harness.results.writer import RunWriter
from tau_harness.run.attempts import Attempts
from tau_harness.run.plan import RunPlan
from tau_server.console import notice

# The run gives up after this many unplayable episodes in a row: at its start, and later.
GIVE_UP_AT_START, GIVE_UP_LATER = 3, 20


class Missing(NamedTuple):
    episodes: list[Trial]
    """The task and trial of each, in the order in which to play them."""
    only_judging: bool
    """They have all been played, and wait for the judge."""


def missing_episodes(run: RunReader, settings: Settings) -> Missing:
    saved: dict[tuple[str, int], Outcome] = {}
    unjudged = set()
    for episode in run.episodes(logs=False):
        saved[episode.task, episode.trial] = episode.outcome
        if awaits_judge(episode):
            unjudged.add((episode.task, episode.trial))

    def is_due(task: str, trial: int) -> bool:
        if (task, trial) in unjudged:
            return True
        if saved.get((task, trial), "unscored") != "unscored":
            return False
        return not (settings.stop_on_fail and trial) or saved.get((task, trial - 1)) == "passed"

    # Trial by trial, so that the trials of one task are far apart and a stopped run covers every task.
    due = [(task, trial) for trial, task in product(range(settings.k), run.trials) if is_due(task, trial)]
    # Those that were tried before go last, so that a few which can never be played do not hold up the rest.
    return Missing(sorted(due, key=saved.__contains__), not settings.stop_on_fail and unjudged.issuperset(due))


class Schedule:
    def __init__(
        self,
        plan: RunPlan,
        run: RunReader,
        writer: RunWriter,
        measure: Callable[[Episode], None],
        usage: dict[str, Usage],
    ) -> None:
        """`usage` is what has been spent, by this run and by the others of its sweep."""
        self._plan, self._settings, self._run, self._writer, self._measure = plan, plan.settings, run, writer, measure
        self._usage = usage
        self._saved = {(episode.task, episode.trial) for episode in run.episodes(logs=False)}
        self._waiting = deque(missing_episodes(run, plan.settings).episodes)
        self._live = self._finished = self._aborted_in_a_row = 0
        self._costs, self._costed = 0.0, 0  # of the episodes that were played to their end

    async def complete(self, attempts: Attempts | None, concurrency: int, progress: Progress) -> None:
        """Play and judge what is missing. Without `attempts`, there is only judging to do."""
        changed, chats = anyio.Event(), self._plan.agent.chats if attempts else None
        chosen: deque[Trial] = deque()

        def choose(trial: Trial) -> None:
            self._waiting.remove(trial)
            self._live += 1
            chosen.append(trial)
            changed.set()

        async def one(task: str, trial: int) -> None:
            self._count(episode := await self._finish(attempts, task, trial))
            progress.update(episode, self._left(), self._usage)
            if chats:
                chats.finished(episode, self._left())
            changed.set()

        unaided = self._waiting  # those that start without a chat asking for them
        if chats:
            unaided = await self._already_decided()
            chats.take_from(Backlog(partial(self._for_chats, set(unaided)), choose, concurrency))
        async with anyio.create_task_group() as group:
            while self._live or (self._waiting and not self._must_stop()):
                if chosen:
                    group.start_soon(one, *chosen.popleft())
                elif unaided and self._live < concurrency and self._has_room():
                    choose(unaided.popleft() if chats else unaided[0])
                else:
                    await changed.wait()
                    changed = anyio.Event()
        if self._waiting:
            notice(f"Stopped early: {self._must_stop()}")

    async def _already_decided(self) -> deque[Trial]:
        """Return the waiting episodes that need no more play: a judge, or an earlier attempt, will settle them."""
        plan, attempted, decided = self._plan, self._run.attempted(), deque[Trial]()
        for trial in self._waiting:
            if trial in self._saved:
                episode = self._run.episode(*trial)
                decided += [trial] if episode and episode.ending != "aborted" else []
            elif trial in attempted and (logs := [a.episode.log for a in self._run.attempts(*trial) if a.episode]):
                task = plan.benchmark.tasks[trial[0]]
                with suppress(Unscored):
                    over = logs[-1][-1].ending != "aborted"
                    if over or await plan.run_tools(has_wrong_write, plan.assessor.grader, task, logs[-1]):
                        decided.append(trial)
        return decided

    def _for_chats(self, decided: set[Trial]) -> Iterable[Trial]:
        return (trial for trial in self._waiting if trial not in decided) if self._has_room() else ()

    async def _finish(self, attempts: Attempts | None, task_id: str, trial: int) -> Episode:
        task = self._plan.benchmark.tasks[task_id]
        episode = self._run.episode(task_id, trial) if (task_id, trial) in self._saved else None
        if not episode or episode.ending == "aborted":
            assert attempts, "there is more to do than judging"
            episode, made_of = await attempts.next(task, trial, episode, self._usage)
            self._measure(episode)
            await self._writer.save([episode], made_of)  # before judging, so that no transcript is paid for twice
        if awaits_judge(episode) and "judge" in self._plan.models:
            add_usage(self._usage, await self._plan.judge(task, episode))
            self._measure(episode)
            await self._writer.save([episode])
        return episode

    def _left(self) -> int:
        return len(self._waiting) + self._live

    def _count(self, episode: Episode) -> None:
        self._live -= 1
        self._finished += 1
        self._aborted_in_a_row = self._aborted_in_a_row + 1 if episode.ending == "aborted" else 0
        if episode.ending != "aborted":
            self._costs += dollars(episode.usage.values()) or 0
            self._costed += 1
        following = episode.task, episode.trial + 1
        if self._settings.stop_on_fail and episode.outcome == "passed" and following[1] < self._settings.k:
            self._waiting.append(following)

    def _must_stop(self) -> str | None:
        limit, spent, aborted = self._settings.max_cost, dollars(self._usage.values()), self._aborted_in_a_row
        if aborted >= (GIVE_UP_AT_START if aborted == self._finished else GIVE_UP_LATER):
            return f"{aborted} episodes in a row could not be played."
        if limit is not None and spent is None:
            return "some of the cost is unknown, so --max-cost cannot be kept."
        if limit is not None and spent is not None and spent >= limit:
            return f"${spent:.2f} is spent, and --max-cost is {limit:g}. Resume with a higher one."
        return None

    def _has_room(self) -> bool:
        """Tell whether another episode may start. Under --max-cost, the money left must be likely to pay for it."""
        if self._must_stop():
            return False
        if (limit := self._settings.max_cost) is None or not self._live:
            return True
        if not self._costed:
            return False
        return (dollars(self._usage.values()) or 0) + self._live * self._costs / self._costed < limit
