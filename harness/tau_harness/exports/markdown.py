"""Write a short summary of one run, or of several against the first, for a pull request or a job summary."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tau_domains.errors import InputError
from tau_harness.analysis.comparison import Gap, compare
from tau_harness.analysis.summary import Summary
from tau_harness.display.comparison_text import answers, left_out, score_cells, unlike_text
from tau_harness.display.overview import Overview, overview
from tau_harness.display.summary_text import agent_label, dollar_text, floor_text, percent
from tau_harness.results.runfile import read_run
from tau_harness.suites.labels import comparability, suite_label
from tau_server.console import printable

SHOWN = 10


def markdown(paths: Sequence[Path]) -> tuple[list[Summary], str]:
    """Return the runs' summaries, and the text."""
    views = []
    for path in paths:
        with read_run(path) as run:
            views.append(overview(run))
    lines = [f"> **Warning** for {_code(Path(v.run).name)}: {_code(text)}\n" for v in views for text in v.warnings]
    lines += _table(views)
    first = views[0]
    if len(views) == 1:
        lines += ["", floor_text(first)]
        for title, counts in (("Causes of failure", first.causes), ("Findings, not scored", first.findings)):
            listed = ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counts.items())
            lines += ["", f"{title}: {listed}."] if counts else []
        worst = [f"{_code(first.named(one.task))} ({len(one.failed_trials)}/{one.scored})" for one in first.failing]
        lines += ["", f"Failed most often: {_some(worst)}."] if worst else []
    for other in views[1:]:
        lines += ["", f"**{_code(Path(other.run).name)} against {_code(Path(first.run).name)}**", ""]
        lines += _against(first, other, len(views) - 1)
    lines += ["", *(f"{caution}." for caution in dict.fromkeys(comparability(v.identity) for v in views) if caution)]
    return list(views), "\n".join(lines).rstrip() + "\n"


def _table(runs: Sequence[Summary]) -> Iterator[str]:
    yield "| Run | Domain | Agent | Tasks × trials | pass^1 | 95% interval | pass^k | Cost |"
    yield "|---|---|---|---|---|---|---|---|"
    for run in runs:
        names = Path(run.run).name, f"{run.domain} ({suite_label(run.identity)})", agent_label(run)
        full = "incomplete" if (score := run.pass_hat[run.k]) is None else percent(score)
        cost = dollar_text(run.dollars) if run.usage else "-"
        cells = [*(_code(name).replace("|", "\\|") for name in names), f"{run.tasks} × {run.k}", *score_cells(run, 1)]
        yield f"| {' | '.join([*cells, full, cost])} |"


def _against(first: Overview, other: Summary, comparisons: int) -> list[str]:
    try:
        comparison = compare([Path(first.run), Path(other.run)], comparisons=comparisons)
    except InputError as error:
        return [f"Not comparable: {_code(str(error))}"]
    gap: Gap = comparison.gaps[0]
    lines = [f"- {question} {answer}" for question, answer in answers(comparison, gap)]
    for title, shifts in (("Lost", gap.lost), ("Gained", gap.gained)):
        items = ["{} ({}/{} → {}/{})".format(_code(first.named(s.task)), *s.before, *s.after) for s in shifts]
        lines += [f"- {title}: {_some(items)}."] if items else []
    return lines + [f"- {_code(line)}" for line in (*left_out(comparison), *unlike_text(comparison))]


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:SHOWN]) + (f" and {len(items) - SHOWN} more" if len(items) > SHOWN else "")


def _code(text: str) -> str:
    """Put text in a code span, where no markup, link, mention or HTML takes effect."""
    flat = " ".join(printable(text[:600]).split()).replace("`", "'").replace("<", "‹").replace(">", "›")
    return "`" + re.sub(r"\\(?=\||$)", "∖", flat or " ") + "`"  # a backslash there could end a table's cell
