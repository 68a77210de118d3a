"""The report: one HTML file that works offline, made from run files alone."""

import json
from collections.abc import Sequence
from pathlib import Path

from tau_domains.errors import InputError
from tau_domains.suites.download import REPOSITORIES
from tau_harness.display.summary_text import resume_command
from tau_harness.report import saving
from tau_harness.report.figures import Figures
from tau_harness.report.payload import Chunks, task_index
from tau_harness.report.rendering import render
from tau_harness.report.several import Run, grouped, letter
from tau_harness.results.runfile import read_run, run_files
from tau_harness.results.types import CAUSES, FINDINGS


def write_report(sources: Sequence[Path], out: Path | None, plots: Path | None, plot_format: str) -> list[Path]:
    """Write the page for these run files and folders of them, and return the files written.

    If anything but an earlier report or plot has one of their names, nothing is written.
    """
    if not sources:
        raise InputError("No run was given. Write: tau-harness report RUN")
    paths = run_files(sources)
    if empty := next((path for path in paths if path.is_dir()), None):
        raise InputError(f"{empty} is a folder with no run file (*.db) in it. Give a run, or a sweep's folder.")
    out = out or _default_out(sources)
    saving.check_free(out)
    wanted = plot_format if plots else None
    page, images = _one_run(paths[0], wanted) if len(paths) == 1 else _several_runs(paths, sources, wanted)
    contents = {out: page.encode(errors="replace")} | {plots / name: image for name, image in images.items() if plots}
    saving.save(contents)
    return list(contents)


def _default_out(sources: Sequence[Path]) -> Path:
    if len(sources) > 1:
        return sources[0].parent / "comparison.html"
    return sources[0] / "report.html" if sources[0].is_dir() else sources[0].with_suffix(".html")


def _one_run(path: Path, plot_format: str | None) -> tuple[str, dict[str, bytes]]:
    chunks = Chunks()
    with read_run(path) as run:
        shown = Figures(run)
        summary = shown.summary
        page = render(
            "report.html",
            task_index(run, shown, chunks),
            chunks,
            run=run,
            figures=shown,
            summary=summary,
            setup={name: json.dumps(value, ensure_ascii=False) for name, value in run.identity.items()},
            descriptions=CAUSES | FINDINGS,
            credits=[REPOSITORIES[summary.suite]] if summary.suite in REPOSITORIES else [],
            resume=resume_command(summary.model_copy(update={"run": run.path.name})),
        )
    if not plot_format:
        return page, {}
    from tau_harness.report.plots import run_plots  # matplotlib takes most of a second to import

    return page, run_plots(shown, plot_format)


def _several_runs(
    paths: Sequence[Path], sources: Sequence[Path], plot_format: str | None
) -> tuple[str, dict[str, bytes]]:
    runs: list[Run] = []
    chunks, indexes, unread = Chunks(), {}, []
    for path in paths:
        try:
            with read_run(path) as opened:
                shown = Figures(opened)
                name = letter(len(runs))
                indexes[name] = task_index(opened, shown, chunks)
                runs.append(Run(name, path, shown))
        except InputError as error:
            if path in sources:
                raise
            unread.append(str(error))  # a sweep that was interrupted can hold a run that never began
    if not runs:
        raise InputError(unread[0])
    groups = grouped(runs)
    index = [
        {"letter": run.letter, "label": run.label, "group": number, "tasks": indexes[run.letter]}
        for number, group in enumerate(groups)
        for run in group.runs
    ]
    credits = [source for suite, source in REPOSITORIES.items() if any(run.summary.suite == suite for run in runs)]
    page = render("several.html", index, chunks, runs=runs, groups=groups, unread=unread, credits=credits)
    if not plot_format:
        return page, {}
    from tau_harness.report.plots import curves_image

    return page, {
        f"curves-{group.runs[0].letter}.{plot_format}": curves_image([run.summary for run in group.runs], plot_format)
        for group in groups
    }
