"""Write a run's summary for the terminal."""

from collections.abc import Mapping

from tau_harness.agents.registry import agent_kind
from tau_harness.analysis.summary import Range, Summary
from tau_harness.results.types import NEEDS_JUDGE, Usage
from tau_harness.suites.labels import comparability, suite_label
from tau_server.console import counted, printable
from tau_server.shell import quote


def summary_text(summary: Summary) -> str:
    identity, k = summary.identity, summary.k
    agent = agent_label(summary)
    others = "".join(f" · {role} {name}" for role in ("judge", "embedder", "reranker") if (name := identity.get(role)))
    lines = [
        *(f"WARNING: {warning}\n" for warning in summary.warnings),
        f"{summary.domain} ({suite_label(identity)}) · {counted(summary.tasks, 'task')} × {counted(k, 'trial')}",
        f"agent {agent} · user {summary.user}{others}",
        "",
        *(_scores(summary) if summary.complete else _incomplete(summary)),
        "",
        floor_text(summary),
    ]
    if caution := comparability(identity):
        lines.append(f"{caution}.")
    if summary.complete and summary.strict_pass_hat and (strict := summary.strict_pass_hat[1]) is not None:
        differing = sum(summary.strict_disagreements.values())
        lines.append(
            f"By the stricter verdict, pass^1 is {percent(strict)}. It differs on {counted(differing, 'episode')}."
        )
    if summary.complete and len(summary.kinds) > 1 and not summary.calibration:
        scores = (f"{kind} {percent(one.pass_1 or 0)} of {one.tasks}" for kind, one in summary.kinds.items())
        lines.append(f"pass^1 by kind of task: {', '.join(scores)}.")
    for title, counts in (("Causes of failure", summary.causes), ("Findings, not scored", summary.findings)):
        if counts and not summary.calibration:
            listed = ", ".join(f"{name} {n}" for name, n in counts.items())
            lines.append(f"{title}: {listed.replace('_', ' ')}.")
    for name, value in summary.metrics.items():
        count = summary.metric_episodes[name]
        share = f", over {count:,} of {counted(summary.scored, 'scored episode')}" if count < summary.scored else ""
        lines.append(f"Mean {name}: {value:.4g}{share}")
    if summary.usage:
        lines.append(f"Cost: {dollar_text(summary.dollars)} ({' · '.join(spending(summary.usage))}).")
    path = quote(summary.run)
    lines += ["", f"Saved in {summary.run}. To see every conversation: tau-harness report {path}"]
    if not summary.complete:
        lines.append(how_to_complete(summary))
    elif agent_kind(summary.agent).demo:
        lines.append(f"To test a real agent: tau-harness --server {summary.domain} -k {k} --agent openai/gpt-4o")
    return printable("\n".join(lines))


def agent_label(summary: Summary) -> str:
    """Return the agent's name, with its model and whatever changes the meaning of its score."""
    parts = [summary.agent]
    if model := summary.identity.get("agent_model"):
        parts.append(f"with {model}")
    if summary.calibration:
        parts.append("(calibration)")
    if summary.identity.get("no_policy"):
        parts.append("without the policy")
    return " ".join(parts)


def how_to_complete(summary: Summary) -> str:
    if summary.replayed:
        return "A replay plays and judges nothing, so it cannot be completed."
    return f"To complete it: {resume_command(summary)}"


def resume_command(summary: Summary) -> str:
    judge = " --judge PROVIDER/MODEL" if NEEDS_JUDGE in summary.unscored and not summary.identity.get("judge") else ""
    return f"tau-harness --resume {quote(summary.run)}{judge}"


def percent(value: float) -> str:
    """Rounding never turns nearly all into all, or a few into none."""
    shown = f"{value:.1%}"
    return {"100.0%": ">99.9%", "0.0%": "<0.1%"}.get(shown, shown) if 1e-9 < value < 1 - 1e-9 else shown


def dollar_text(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:,.2f}" if dollars >= 0.1 or not dollars else f"${dollars:.4f}"


def spending(usage: Mapping[str, Usage]) -> list[str]:
    return [
        f"{role} "
        + (f"{tokens:,} tokens, " if (tokens := used.input_tokens + used.output_tokens) else "")
        + ("unpriced" if used.dollars is None else dollar_text(used.dollars))
        for role, used in usage.items()
    ]


def _scores(summary: Summary) -> list[str]:
    shown = [j for j in summary.pass_hat if summary.k <= 8 or j == summary.k or not j & (j - 1)]
    columns = [("pass^k", summary.pass_hat, summary.pass_hat_interval)]
    columns += [] if summary.stop_on_fail else [("pass@k", summary.pass_at, summary.pass_at_interval)]
    lines = ["   k" + "".join(f"  {title:>8}  {'95% interval':<16}" for title, _, _ in columns)]
    for j in shown:
        cells = (f"  {percent(values[j] or 0):>8}  {_span(intervals[j]):<16}" for _, values, intervals in columns)
        lines.append(f"{j:>4}{''.join(cells)}")
    if summary.stop_on_fail:
        tally = f"Each task stopped at its first failure, which took {counted(summary.episodes, 'episode')}."
    else:
        tally = f"{summary.passed:,} of {counted(summary.episodes, 'episode')} passed."
    return [*map(str.rstrip, lines), "", tally]


def floor_text(summary: Summary) -> str:
    floor = f"Doing nothing scores {percent(summary.floor)} on these tasks"
    if summary.floor_at_most > summary.floor:
        return f"{floor}, or up to {percent(summary.floor_at_most)}, depending on the judge."
    return f"{floor}."


def _incomplete(summary: Summary) -> list[str]:
    reasons = list(summary.unscored.items())
    lines = [
        f"INCOMPLETE: {summary.scored:,} of {summary.episodes:,} episodes are scored, and {summary.passed:,} passed."
    ]
    lines += [f"  {count:,} unscored: {' '.join(reason.split())}" for reason, count in reasons[:3]]
    if others := sum(count for _, count in reasons[3:]):
        lines.append(f"  {others:,} unscored for other reasons.")
    low, high = summary.pass_hat_bounds.get(1) or (summary.pass_hat[1] or 0,) * 2
    return [*lines, f"Whatever the rest turn out to be, pass^1 is between {percent(low)} and {percent(high)}."]


def _span(interval: Range) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}"
