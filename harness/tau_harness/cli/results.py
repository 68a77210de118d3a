"""The commands that explain a run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tau_harness.cli.gates import Gates
from tau_harness.cli.run import print_summary
from tau_harness.config.settings import MANY, Settings
from tau_server.console import notice, print_bytes, print_text
from tau_server.shell import quote

if TYPE_CHECKING:
    from pydantic import BaseModel


def show(
    run: Path,
    task: str | None = None,
    trial: int | None = None,
    /,
    *,
    full: bool = False,
    json: bool = False,
    fail_under: float | None = None,
    fail_k: int | None = None,
    fail_on: Annotated[Sequence[str], MANY] = (),
) -> int:
    """Print a run's summary and failing tasks, or one conversation with its verdict.

    Args:
        run: The run file.
        task: A task's id, or its short id.
        trial: From 0. The default is the task's first failure.
        full: Cut no tool result and no list short.
        json: Print one JSON object.
        fail_under: Exit with 1 if pass^k is below this, from 0 to 1.
        fail_k: The k for --fail-under. The default is the run's.
        fail_on: Exit with 1 if any episode has this finding, such as forbidden_write. May be repeated.
    """
    from tau_domains.errors import InputError
    from tau_harness.display.overview import overview, overview_text
    from tau_harness.results.runfile import read_run

    gates = Gates(fail_under, fail_k, fail_on)
    if task is not None:
        if gates != Gates():
            raise InputError("--fail-under, --fail-k and --fail-on gate a whole run. Leave the task out.")
        return _show_task(run, task, trial, full, json)
    with read_run(run) as opened:
        view = overview(opened)
    gates.check(view.k)
    for warning in view.warnings if json else ():  # a person may be watching a program that reads only the score
        notice(warning)
    print_summary(view, json)
    if not json and (text := overview_text(view, full)):
        print_text(f"\n{text}")
    return gates.exit_status(view)


def report(
    *runs: Path,
    out: Path | None = None,
    plots: Path | None = None,
    plot_format: Literal["svg", "png"] | None = None,
) -> int:
    """Write the scores, causes and conversations of one run, or of several, as one HTML file that works offline.

    Args:
        runs: Run files, or a sweep's folder. Each is compared with the first that has the same tasks.
        out: The file to write. The default is RUN.html, FOLDER/report.html, or comparison.html for several.
        plots: A folder in which to save the plots as well.
        plot_format: The format of those plots. The default is svg.
    """
    from tau_domains.errors import InputError
    from tau_harness.report import write_report

    if plot_format and not plots:
        raise InputError("--plot-format is for --plots DIR. Give that, or leave it out.")
    for path in write_report(runs, out, plots, plot_format or "svg"):
        notice(f"Wrote {path}")
    return 0


def compare(
    *runs: Path,
    k: Annotated[int | None, Parameter(name="-k")] = None,
    out: Path | None = None,
    json: bool = False,
    fail_on_regression: bool = False,
) -> int:
    """Tell whether runs really differ from the first, task by task.

    Args:
        runs: Two or more run files with tasks in common, or a sweep's folder.
        k: Compare pass^k. The default is 1, or the full k if a run has --stop-on-fail.
        out: Also draw the runs' curves in this .svg or .png file.
        json: Print one JSON object.
        fail_on_regression: Exit with 1 if a run is worse than the first on these tasks.
    """
    from tau_harness.analysis import comparison
    from tau_harness.display.comparison_text import comparison_text
    from tau_harness.results.runfile import run_files

    result = comparison.compare(run_files(runs), k)
    if out:
        from tau_harness.report.plots import save_curves

        save_curves(result.runs, out)
        notice(f"The curves are in {out}.")
    _print_result(result, None if json else comparison_text(result))
    if not all(summary.complete for summary in result.runs):
        return 3
    return 1 if fail_on_regression and any(gap.regression for gap in result.gaps) else 0


def export(
    *runs: Path,
    format: Literal["tau1", "tau3", "jsonl", "csv", "junit", "markdown", "submission"],
    out: Path | None = None,
    fine_tuning: bool = False,
) -> int:
    """Write a run in another format.

    Args:
        runs: The run file. markdown takes several, and a submission one for each domain.
        format: Sierra's results files, chat messages, a spreadsheet, test results for a CI server, a summary
            for a pull request, or a folder for tau2's leaderboard.
        out: The file or folder to create. The default is standard output, or for a submission a new folder.
        fine_tuning: With jsonl, keep only passed episodes, in the form that fine-tuning services accept.
    """
    from tau_domains.errors import InputError
    from tau_harness.analysis.summary import summarise
    from tau_harness.exports import conversations, markdown, tables, upstream
    from tau_harness.results.runfile import read_run, run_files

    if fine_tuning and format != "jsonl":
        raise InputError("--fine-tuning is for --format jsonl. Give that, or leave it out.")
    if not runs:
        raise InputError(f"No run was given. Write: tau-harness export RUN --format {format}")
    if format == "submission":
        return _export_submission(run_files(runs), out)
    if format == "markdown":
        summaries, text = markdown.markdown(run_files(runs))
        _write([text], out)
        return Gates().exit_status(*summaries)
    if len(runs) > 1:
        raise InputError(f"--format {format} takes one run. Export them one by one.")
    writers = {
        "tau1": upstream.tau1,
        "tau3": upstream.tau3,
        "jsonl": conversations.for_fine_tuning if fine_tuning else conversations.jsonl,
        "csv": tables.spreadsheet,
        "junit": tables.junit,
    }
    with read_run(runs[0]) as opened:
        summary = summarise(opened)
        _write(writers[format](opened), out)
    if summary.stop_on_fail and not fine_tuning:
        notice(
            "This run stopped each task at its first failure, so an average over its episodes is biased, "
            "and pass^k cannot be worked out from the export in the usual way. `tau-harness show` has it."
        )
    if not summary.complete:
        notice(f"Incomplete: {summary.scored} of {summary.episodes} scored. The rest are neither passed nor failed.")
    return Gates().exit_status(summary)


def diagnose(
    run: Path,
    /,
    *,
    judge: str,
    rubric: Path | None = None,
    judge_base_url: str | None = None,
    judge_key_var: str | None = None,
    judge_temperature: float | None = None,
    judge_params: str | None = None,
    concurrency: int | None = None,
    attempts: int = Settings.attempts,
    request_timeout: float = Settings.request_timeout,
    json: bool = False,
) -> int:
    """Ask a model whose fault each failure was, and to rate the agent. No score changes.

    Args:
        run: The run file, in which the answers are stored.
        judge: PROVIDER/MODEL.
        rubric: A text file with a `name: meaning` on each line, to rate in place of tone and clarity.
        judge_base_url: The model's address. With one, no key is needed.
        judge_key_var: The environment variable that holds its key.
        judge_temperature: The default is 0.
        judge_params: More request parameters, as a JSON object.
        concurrency: Episodes at once. The default is 8.
        attempts: Tries for each model request.
        request_timeout: Seconds for each try.
        json: Print one JSON object.
    """
    from tau_harness import diagnose
    from tau_harness.config import validate

    model = {"base_url": judge_base_url, "key_var": judge_key_var, "temperature": judge_temperature}
    given = {f"judge_{name}": value for name, value in model.items()} | {"judge": judge, "judge_params": judge_params}
    pace = {"concurrency": concurrency, "attempts": attempts, "request_timeout": request_timeout}
    result = diagnose.diagnose(run, validate.checked({**given, **pace}), rubric)
    _print_result(result, None if json else diagnose.diagnosed_text(result))
    return 3 if result.left else 0


def _show_task(path: Path, task_id: str, trial: int | None, full: bool, as_json: bool) -> int:
    import json
    import shutil

    from tau_harness.display.overview import chosen_episodes, show_command
    from tau_harness.display.transcript import Transcript, write_tools
    from tau_harness.results.runfile import read_run
    from tau_server.console import printable

    with read_run(path) as run:
        episodes = chosen_episodes(run, task_id, trial)
        task, writes = run.tasks[episodes[0].task], write_tools(run)
    if as_json:
        shown = {"task": task.model_dump(mode="json"), "episodes": [e.model_dump(mode="json") for e in episodes]}
        print_text(json.dumps(shown))
        return 0
    episode = min(episodes, key=lambda e: (e.outcome != "failed", not e.disagreement, e.outcome == "passed"))
    width = min(shutil.get_terminal_size((120, 0)).columns, 120)
    print_text(Transcript(writes, width=width, full=full).text(task, episode))
    if len(episodes) > 1:
        trials = ", ".join(f"{e.trial} {e.outcome}" for e in episodes)
        print_text(printable(f"\nTrials: {trials}. To read another: {show_command(path, task_id, 'TRIAL')}"))
    return 0


def _print_result(result: "BaseModel", text: str | None) -> None:
    import json

    print_text(text or json.dumps(result.model_dump(mode="json")))


def _export_submission(runs: Sequence[Path], out: Path | None) -> int:
    from tau_domains.text_files import unused_path
    from tau_harness.exports.submission import TO_FILL_IN, write_submission

    folder = out or unused_path(Path(), "submission", "")
    write_submission(runs, folder)
    notice(f"Saved in {folder}. Replace each {TO_FILL_IN} in its submission.json.")
    notice(f"Next: tau2 submit validate {quote(folder)}")
    return 0


def _write(parts: Iterable[str], out: Path | None) -> None:
    """Write text as UTF-8, whatever the locale, to standard output or to a new file."""
    import os

    from tau_domains.errors import InputError
    from tau_domains.text_files import replacing

    encoded = (part.encode(errors="replace") for part in parts)
    if out is None:
        print_bytes(encoded)
        return
    if os.path.lexists(out):
        raise InputError(f"{out} exists. Choose another --out.")
    if not os.path.isdir(out.parent):  # noqa: PTH112  Path.is_dir raises if the name is too long
        raise InputError(f"Cannot write {out}: there is no folder {out.parent}. Choose another --out.")
    with replacing(out, "Choose another --out.") as draft, draft.open("wb") as file:
        file.writelines(encoded)
    notice(f"Saved in {out}.")
