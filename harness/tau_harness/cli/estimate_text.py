"""Write an estimate for the terminal."""

from collections.abc import Sequence

from tau_harness.display.comparison_text import aligned
from tau_harness.display.summary_text import dollar_text
from tau_harness.run.estimate import Estimate, total
from tau_server.console import printable


def estimate_text(estimates: Sequence[Estimate]) -> str:
    lines = []
    for one in estimates:
        lines.append(f"{f'{one.label}: ' if one.label else ''}{one.episodes:,} episodes")
        rows = [
            [role, *map(_counts, (part.calls, part.input_tokens, part.output_tokens)), _dollars(part.dollars)]
            for role, part in one.roles.items()
        ]
        table = aligned([["role", "calls", "input tokens", "output tokens", "dollars"], *rows])
        lines += [*(f"  {line}" for line in (table if rows else ["No model is called."])), ""]
    episodes = sum(one.episodes for one in estimates)
    lines.append(f"In all: {episodes:,} episodes. Cost: {_dollars(total([one.dollars for one in estimates]))}.")
    if sources := sorted({one.based_on for one in estimates if one.based_on}):
        lines.append(f"Estimated from {', '.join(sources)}.")
    elif any(one.roles for one in estimates):
        lines.append(
            "Estimated from typical conversations, with no tokens for reasoning. For a closer range, play a few tasks "
            "and give --estimate-from RUN."
        )
    return printable("\n".join(lines))


def _counts(span: tuple[int, int] | None) -> str:
    return " to ".join(f"{float(f'{count:.2g}'):,.0f}" for count in span) if span else "unknown"


def _dollars(span: tuple[float, float] | None) -> str:
    return " to ".join(dict.fromkeys(map(dollar_text, span))) if span else "unknown"
