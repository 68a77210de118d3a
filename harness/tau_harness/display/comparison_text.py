"""Write a comparison of runs for the terminal."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tau_harness.analysis.comparison import Comparison, Shift
from tau_harness.analysis.summary import Summary
from tau_harness.display.summary_text import dollar_text, how_to_complete, percent
from tau_server.console import printable

SHOWN = 12
_LABELS = {"domain_digest": "data, policy or tools"}
_OF_THE_AGENT = ("agent", "params.agent", "prompts.agent", "no_policy")


def comparison_text(comparison: Comparison) -> str:
    first, k = comparison.runs[0], comparison.k
    sections = [[f"{first.domain} ({first.suite}) · {first.tasks} tasks, paired"], _table(comparison.runs, k)]
    for one in comparison.gaps:
        low, high = map(_points, one.interval)
        size = "" if one.difference is None else f"{_points(one.difference)} points, "
        allowing = ", whatever the unscored episodes turn out to be" if one.difference is None else ""
        sections.append(
            [
                f"{one.run} against {first.run}: {one.result}.",
                f"  pass^{k}: {size}{100 * comparison.level:.3g}% interval {low} to {high}{allowing}.",
                *_shifts("Gained", one.gained),
                *_shifts("Lost", one.lost),
            ]
        )
    own = {name: values for name, values in comparison.unlike.items() if name.startswith(_OF_THE_AGENT)}
    design = {name: values for name, values in comparison.unlike.items() if name in ("k", "stop_on_fail")}
    others = {name: values for name, values in comparison.unlike.items() if name not in own | design}
    sections += [
        _settings("The agents differ in:", {name: values for name, values in own.items() if name != "agent"}),
        _settings("The runs are unlike in more than the agent, so a gap may not be the agent's doing:", others),
        [f"{s.run} is incomplete. {how_to_complete(s)}" for s in comparison.runs if not s.complete],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def _table(runs: Sequence[Summary], k: int) -> list[str]:
    rows = [["run", "agent", "trials", f"pass^{k}", "95% interval", "cost"]]
    for run in runs:
        if (value := run.pass_hat[k]) is None:
            score = [" to ".join(map(percent, run.pass_hat_bounds[k])), f"{run.scored} of {run.episodes} scored"]
        else:
            score = [percent(value), " to ".join(map(percent, run.pass_hat_interval[k]))]
        trials = f"up to {run.k}" if run.stop_on_fail else str(run.k)
        rows.append([run.run, run.agent, trials, *score, dollar_text(run.dollars) if run.usage else "-"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _shifts(title: str, shifts: Sequence[Shift]) -> list[str]:
    items = ["{} ({}/{} → {}/{})".format(shift.task, *shift.before, *shift.after) for shift in shifts[:SHOWN]]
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
