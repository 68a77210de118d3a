"""Time how long a report takes to write, to open in Chromium, to search, and to answer a click or a filter.

    python benchmarks/report_opening.py RUN [--tasks 1250] [--trials 4]

The run's tasks and episodes are repeated until the report has that shape. Each step has its time on the clock, and the
CPU time of the page's process, which other work on the machine changes less.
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


def main(run: Path, /, *, tasks: int = 1250, trials: int = 4, repeats: int = 5) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        large = Path(folder) / "large.db"
        enlarge(run, large, tasks, trials)
        start = time.process_time()
        [report] = write_report([large], None, None, "svg")
        seconds, megabytes = time.process_time() - start, report.stat().st_size / 1e6
        print(f"{tasks:,} tasks × {trials:,} trials: {megabytes:.1f} MB, written in {seconds:.1f} s of CPU")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [visit(browser, report) for _ in range(repeats)]
        for step in visits[0]:
            clock, cpu = zip(*(seconds[step] for seconds in visits), strict=True)
            print(f"{step}: median {median(clock):.2f} s, slowest {max(clock):.2f} s, median CPU {median(cpu):.2f} s")


def enlarge(source: Path, out: Path, tasks: int, trials: int) -> None:
    with read_run(source) as small:
        originals = dict(zip(map(str, range(tasks)), cycle(small.tasks.values())))
        copies = [task.model_copy(update={"id": key, "short_id": None}) for key, task in originals.items()]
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


def visit(browser: Browser, report: Path) -> dict[str, tuple[float, float]]:
    """Time each step until its result is painted, in a page with nothing cached."""
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable")

        def now() -> tuple[float, float]:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return time.perf_counter(), next(one["value"] for one in metrics if one["name"] == "ProcessTime")

        searched = "#matches:not(:has-text('Searching'))"
        steps = {
            "open the report": (lambda: page.goto(report.as_uri()), "#grid .cell"),
            "first search": (lambda: page.fill("[name=search]", "the"), searched),
            "next search, with no match": (lambda: page.fill("[name=search]", "no such words"), searched),
            "search tools' results too": (lambda: page.locator("[name=results]").dispatch_event("click"), searched),
            "clear the search": (lambda: page.fill("[name=search]", ""), "#grid .cell"),
            "filter the grid": (lambda: page.select_option("[name=show]", "failed"), "#grid .cell"),
            "open an episode": (lambda: page.locator("#grid a").first.dispatch_event("click"), "#conversation .step"),
        }
        seconds = {}
        for name, (act, result) in steps.items():
            before = now()
            act()
            page.locator(result).first.wait_for()
            page.evaluate(PAINTED)
            after = now()
            seconds[name] = after[0] - before[0], after[1] - before[1]
        return seconds


if __name__ == "__main__":
    cyclopts.run(main)
