"""How long a report takes to write, to open in Chromium, and to answer a click or a filter.

    python benchmarks/report_opening.py RUN [--tasks 250] [--trials 4]

The run's tasks and episodes are repeated until the report has that shape.
"""

import shutil
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import median

import cyclopts
from playwright.sync_api import Browser, sync_playwright

from tau_harness.report import write_report
from tau_harness.results.runfile import read_run
from tau_harness.results.writer import save_whole_run
from tau_harness.suites.benchmark import stored_benchmark

PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def main(run: Path, /, *, tasks: int = 250, trials: int = 4, repeats: int = 5) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        large = Path(folder) / "large.db"
        enlarge(run, large, tasks, trials)
        start = time.perf_counter()
        [report] = write_report([large], None, None, "svg")
        seconds, megabytes = time.perf_counter() - start, report.stat().st_size / 1e6
        print(f"{tasks:,} tasks × {trials:,} trials: {megabytes:.1f} MB, written in {seconds:.1f} s")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [visit(browser, report) for _ in range(repeats)]
        for step in visits[0]:
            times = [seconds[step] for seconds in visits]
            print(f"{step}: median {median(times):.2f} s, slowest {max(times):.2f} s")


def enlarge(source: Path, out: Path, tasks: int, trials: int) -> None:
    with read_run(source) as small:
        originals = dict(zip(map(str, range(tasks)), cycle(small.tasks.values())))
        copies = [task.model_copy(update={"id": key}) for key, task in originals.items()]
        domain, played = stored_benchmark(small, small.settings).domain, small.trials
        episodes = (
            episode.model_copy(update={"task": key, "trial": trial})
            for key, task in originals.items()
            for trial in range(trials)
            if (episode := small.episode(task.id, trial % played[task.id]))
        )
        settings = replace(small.settings, out=out, k=trials)
        save_whole_run(
            settings, "", domain, copies, dict.fromkeys(originals, trials), {}, episodes, identity=small.identity
        )


def visit(browser: Browser, report: Path) -> dict[str, float]:
    """Each time runs until the result is painted, in a page with nothing cached."""
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        steps = {
            "open the report": (lambda: page.goto(report.as_uri()), "#grid .cell"),
            "filter the grid": (lambda: page.select_option("[name=show]", "failed"), "#grid .cell"),
            "open an episode": (lambda: page.locator("#grid a").first.dispatch_event("click"), "#conversation .step"),
        }
        seconds = {}
        for name, (act, result) in steps.items():
            start = time.perf_counter()
            act()
            page.locator(result).first.wait_for()
            page.evaluate(PAINTED)
            seconds[name] = time.perf_counter() - start
        return seconds


if __name__ == "__main__":
    cyclopts.run(main)
