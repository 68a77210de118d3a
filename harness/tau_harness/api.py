"""The Python API: run an evaluation, read a run, and compare runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tau_domains.task import Task
from tau_harness.analysis import comparison
from tau_harness.analysis.comparison import Comparison
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.config.keywords import Keywords, Place, naming_keywords, takes_keywords
from tau_harness.results.runfile import read_run, run_files
from tau_harness.results.types import Episode
from tau_harness.run import runner
from tau_harness.run.request import Request
from tau_server.console import verbosity


@takes_keywords(Keywords)
def evaluate(*, verbose: bool = False, **keywords: Any) -> Summary:
    """Run an evaluation and return its summary. The keywords are the flags of `tau-harness`, with underscores.

    It raises `InputError` for bad settings. An incomplete run is not an error: look at `Summary.complete`.
    """
    with naming_keywords(), verbosity(verbose):
        return runner.run(Request.of(keywords))


@takes_keywords(Keywords)
async def evaluate_async(*, verbose: bool = False, **keywords: Any) -> Summary:
    """Run an evaluation in the current event loop, like `evaluate`. Cancelling it keeps what has finished."""
    with naming_keywords(), verbosity(verbose):
        return await runner.run_async(Request.of(keywords))


class Run:
    """A saved run, from `open_run`. It holds no file open."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with read_run(path) as run:
            self.summary: Summary = summarise(run)
            self.tasks: dict[str, Task] = run.tasks
            """By id."""

    def episodes(self, task: str | int | None = None) -> Iterator[Episode]:
        """Yield the saved episodes, or those of one task, with their logs."""
        with read_run(self.path) as run:
            yield from (episode for episode in run.episodes() if task is None or episode.task == str(task))

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_error: object) -> None:
        """Nothing is open, so `with` is allowed and not needed."""


def open_run(path: Place) -> Run:
    """Read a run file, which may still be written."""
    with naming_keywords():
        return Run(Path(path))


def compare(*runs: Place | Run | Summary, k: int | None = None) -> Comparison:
    """Compare the runs after the first with the first, task by task, by pass^k."""
    paths = [run.path if isinstance(run, Run) else Path(run.run if isinstance(run, Summary) else run) for run in runs]
    with naming_keywords():
        return comparison.compare(run_files(paths), k)
