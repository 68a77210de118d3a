"""Which episodes a run still needs, and playing them: a few at once, each saved as it ends."""

from collections import deque
from collections.abc import Callable
from itertools import product

import anyio
from anyio.lowlevel import checkpoint_if_cancelled

from tau_harness.analysis.assess import Assessor
from tau_harness.config.settings import Settings
from tau_harness.display.progress import Progress
from tau_harness.grading.judge import awaits_judge, judge_episode
from tau_harness.results.runfile import Run
from tau_harness.results.types import Episode, Outcome, add_usage, dollars
from tau_harness.run.local import Play
from tau_harness.run.plan import RunPlan
from tau_server.console import notice

# The run gives up after this many unplayable episodes in a row: at its start, and later.
GIVE_UP_AT_START, GIVE_UP_LATER = 3, 20


class Schedule:
    def __init__(self, run: Run, settings: Settings) -> None:
        self._run, self._settings = run, settings
        self._usage = run.other_usage
        self._saved: dict[tuple[str, int], Outcome] = {}
        self._unjudged: set[tuple[str, int]] = set()
        for episode in run.episodes(logs=False):
            add_usage(self._usage, episode.usage)
            self._saved[episode.task, episode.trial] = episode.outcome
            if awaits_judge(episode):
                self._unjudged.add((episode.task, episode.trial))
        # Trial by trial, so that the trials of one task are far apart and a stopped run covers every task.
        wanted = product(range(settings.k), run.trials)
        due = [(task, trial) for trial, task in wanted if self._is_due(task, trial)]
        # Those that were tried before go last, so that a few which can never be played do not hold up the rest.
        self.waiting = deque(sorted(due, key=self._saved.__contains__))
        self._live = self._finished = self._aborted_in_a_row = 0
        self._costs, self._costed = 0.0, 0  # of the episodes that were played to their end

    @property
    def only_judging(self) -> bool:
        return not self._settings.stop_on_fail and self._unjudged.issuperset(self.waiting)

    async def complete(
        self, plan: RunPlan, play: Play | None, concurrency: int, measure: Callable[[Episode], None]
    ) -> None:
        assessor, changed = Assessor(plan.suite.domain), anyio.Event()

        async def one(task_id: str, trial: int) -> None:
            task = plan.suite.tasks[task_id]
            episode = earlier = self._run.episode(task_id, trial) if (task_id, trial) in self._saved else None
            if not episode or episode.ending == "aborted":
                assert play, "there is more to do than judging"
                episode = await play(task, trial)
                await checkpoint_if_cancelled()  # Ctrl-C breaks connections, and what that ends is no result
                measure(episode)
                self._run.save(episode, replaces=earlier)  # before judging: a transcript is never paid for twice
                add_usage(self._usage, episode.usage)
            if awaits_judge(episode) and "judge" in plan.models:
                spent = await judge_episode(plan.models["judge"], assessor, task, episode)
                measure(episode)
                self._run.save(episode)
                add_usage(self._usage, spent)
            self._finish(episode)
            progress.update(episode, self._left(), self._usage)
            changed.set()

        with Progress(self._left(), plan) as progress:
            async with anyio.create_task_group() as group:
                while self._live or (self.waiting and not self._must_stop()):
                    if self.waiting and self._live < concurrency and self._has_room():
                        self._live += 1
                        group.start_soon(one, *self.waiting.popleft())
                    else:
                        await changed.wait()
                        changed = anyio.Event()
        if self.waiting:
            notice(f"Stopped early: {self._must_stop()}")

    def _is_due(self, task: str, trial: int) -> bool:
        if (task, trial) in self._unjudged:
            return True
        if self._saved.get((task, trial), "unscored") != "unscored":
            return False
        return not (self._settings.stop_on_fail and trial) or self._saved.get((task, trial - 1)) == "passed"

    def _left(self) -> int:
        return len(self.waiting) + self._live

    def _finish(self, episode: Episode) -> None:
        self._live -= 1
        self._finished += 1
        self._aborted_in_a_row = self._aborted_in_a_row + 1 if episode.ending == "aborted" else 0
        if episode.ending != "aborted":
            self._costs += dollars(episode.usage.values()) or 0
            self._costed += 1
        following = episode.task, episode.trial + 1
        if self._settings.stop_on_fail and episode.outcome == "passed" and following[1] < self._settings.k:
            self.waiting.append(following)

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
        """Under --max-cost, only as many run at once as the rest of the money is likely to pay for."""
        if self._must_stop():
            return False
        if (limit := self._settings.max_cost) is None or not self._live:
            return True
        if not self._costed:
            return False
        return (dollars(self._usage.values()) or 0) + self._live * self._costs / self._costed < limit
