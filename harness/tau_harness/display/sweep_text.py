"""Write the table with which a sweep ends."""

from collections.abc import Sequence
from pathlib import Path

from tau_harness.analysis.summary import Summary
from tau_harness.display.comparison_text import aligned, score_cells
from tau_harness.display.summary_text import dollar_text, percent
from tau_server.console import printable
from tau_server.shell import quote


def sweep_text(folder: Path, labels: Sequence[str], runs: Sequence[Summary]) -> str:
    named = list(zip(labels, runs, strict=True))
    lines = [f"WARNING for {label}: {warning}\n" for label, run in named for warning in run.warnings]
    rows = [["run", "domain", "tasks × trials", "pass^1", "95% interval", "pass^k", "floor", "cost"]]
    for label, run in named:
        full = "-" if (score := run.pass_hat[run.k]) is None else percent(score)
        cost = dollar_text(run.dollars) if run.usage else "-"
        size = f"{run.tasks} × {run.k}"
        rows.append([label, f"{run.domain} ({run.suite})", size, *score_cells(run, 1), full, percent(run.floor), cost])
    lines += [*aligned(rows), ""]
    if incomplete := [(label, run) for label, run in named if not run.complete]:
        lines += [f"{label} is incomplete. {' '.join(next(iter(run.unscored)).split())}" for label, run in incomplete]
        lines.append("To complete the sweep, run the same command again.")
    lines.append(f"Saved in {folder}. To see them together: tau-harness report {quote(folder)}")
    return printable("\n".join(lines))
