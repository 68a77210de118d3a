"""Write a comparison of runs for the terminal."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tau_harness.analysis.comparison import Comparison, Gap, Shift
from tau_harness.analysis.summary import Summary
from tau_harness.display.summary_text import dollar_text, how_to_complete, percent
from tau_server.console import printable

SHOWN = 12
_LABELS = {"domain_digest": "data, policy or tools"}
_OF_THE_AGENT = ("agent", "params.agent", "prompts.agent", "no_policy")


def comparison_text(comparison: Comparison) -> str:
    first, k = comparison.runs[0], comparison.k
    sections = [[f"WARNING for {run.run}: {warning}"] for run in comparison.runs for warning in run.warnings]
    sections += [[f"{first.domain} ({first.suite}) · {comparison.tasks} tasks, paired"], _table(comparison.runs, k)]
    sections.append(left_out(comparison))
    for one in comparison.gaps:
        result = "worse on these tasks" if one.regression and one.result != "worse" else one.result
        sections.append(
            [
                f"{one.run} against {first.run}: {result}.",
                *(line for question, answer in answers(comparison, one) for line in (f"  {question}", f"    {answer}")),
                *_shifts("Gained", one.gained, comparison.short_ids),
                *_shifts("Lost", one.lost, comparison.short_ids),
            ]
        )
    own = {name: values for name, values in comparison.unlike.items() if name.startswith(_OF_THE_AGENT)}
    sections += [
        _settings("The agents differ in:", {name: values for name, values in own.items() if name != "agent"}),
        unlike_text(comparison),
        [f"{s.run} is incomplete. {how_to_complete(s)}" for s in comparison.runs if not s.complete],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def answers(comparison: Comparison, gap: Gap) -> list[tuple[str, str]]:
    """Return the two questions about a gap, each with its answer."""
    low, high = map(_points, gap.interval)
    size = "" if gap.difference is None else f"{_points(gap.difference)} points, "
    allowing = ", whatever the unscored episodes turn out to be" if gap.difference is None else ""
    interval = f"pass^{comparison.k}: {size}{100 * comparison.level:.3g}% interval {low} to {high}{allowing}."
    if gap.regression is None:
        worse = "Unknown until both runs are complete."
    elif gap.regression:
        worse = f"Yes (p = {max(gap.p_value or 0, 1e-15):.2g})."
    else:
        missed = f"a fall of up to {100 * gap.detectable_fall:.0f} points" if gap.detectable_fall else "any fall"
        worse = f"Not shown (p = {gap.p_value:.2g}). This many trials could have missed {missed}."
    return [
        ("Did it get worse on these tasks?", worse),
        ("Would it differ on other tasks like them?", f"{gap.result.capitalize()}. {interval}"),
    ]


def left_out(comparison: Comparison) -> list[str]:
    """Name the tasks that not every run has."""
    lines = []
    for run, ids in comparison.left_out.items():
        tasks = [comparison.short_ids.get(task, task) for task in ids]
        more = f" and {len(tasks) - SHOWN} more" if len(tasks) > SHOWN else ""
        lines.append(f"In the score of {run}, but left out of the comparison: tasks {', '.join(tasks[:SHOWN])}{more}.")
    return lines


def unlike_text(comparison: Comparison) -> list[str]:
    """Name the differences other than the agent and the number of trials."""
    expected = (*_OF_THE_AGENT, "stop_on_fail")
    others = {
        name: values for name, values in comparison.unlike.items() if name != "k" and not name.startswith(expected)
    }
    return _settings("The runs are unlike in more than the agent, so a gap may not be the agent's doing:", others)


def score_cells(run: Summary, k: int) -> list[str]:
    """Return pass^k and its interval, or for an incomplete run its bounds and how much is scored."""
    if (value := run.pass_hat[k]) is None:
        return [" to ".join(map(percent, run.pass_hat_bounds[k])), f"{run.scored} of {run.episodes} scored"]
    return [percent(value), " to ".join(map(percent, run.pass_hat_interval[k]))]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _table(runs: Sequence[Summary], k: int) -> list[str]:
    rows = [["run", "agent", "trials", f"pass^{k}", "95% interval", "cost"]]
    for run in runs:
        trials = f"up to {run.k}" if run.stop_on_fail else str(run.k)
        rows.append([run.run, run.agent, trials, *score_cells(run, k), dollar_text(run.dollars) if run.usage else "-"])
    return aligned(rows)


def _shifts(title: str, shifts: Sequence[Shift], short_ids: Mapping[str, str]) -> list[str]:
    items = ["{} ({}/{} → {}/{})".format(short_ids.get(s.task, s.task), *s.before, *s.after) for s in shifts[:SHOWN]]
    more = f" The first {SHOWN} follow, and --json lists all." if len(shifts) > SHOWN else ""
    rows = ["    " + "   ".join(items[start : start + 4]) for start in range(0, len(items), 4)]
    return [f"  {title} on {len(shifts)} task{'s' * (len(shifts) != 1)}.{more}", *rows]


def _settings(title: str, settings: Mapping[str, list[Any]]) -> list[str]:
    lines = []
    for name, values in settings.items():
        shown = [
            "not set" if value is None else value if isinstance(value, str) else json.dumps(value) for value in values
        ]
        long = name in _LABELS or any(len(text) > 60 or "\n" in text for text in shown)
        lines.append(f"  {_LABELS.get(name, name)}: {'not the same' if long else ' | '.join(shown)}")
    return [title, *lines] if lines else []


def _points(difference: float) -> str:
    return f"{round(100 * difference, 1) + 0.0:+.1f}"
