"""A run's progress on standard error: a bar on a terminal, and a line now and then in a log."""

import time
from collections import Counter
from collections.abc import Mapping

from rich import progress
from rich.console import Console

from tau_harness.display.summary_text import spending
from tau_harness.results.types import Episode, Usage
from tau_server.console import is_verbose, notice

SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, total: int, *, interactive: bool) -> None:
        console = Console(stderr=True)
        self._outcomes: Counter[str] = Counter()
        self.later = total
        """The episodes of the runs that have not begun."""
        self._last_line = time.monotonic()
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.MofNCompleteColumn(),
            progress.TextColumn("ETA"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=600,  # an episode with real models takes minutes
            disable=not console.is_terminal or interactive or not is_verbose(),
        )
        self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> "Progress":
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_error: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, episode: Episode, left: int, usage: Mapping[str, Usage]) -> None:
        self._outcomes[episode.outcome] += 1
        done, left = self._outcomes.total(), left + self.later
        text = " · ".join([", ".join(f"{n} {name}" for name, n in self._outcomes.items()), *spending(usage)])
        if not self._bar.disable:
            self._bar.update(self._task, completed=done, total=done + left, description=text)
        elif time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            notice(f"{done}/{done + left} episodes · {text}")
