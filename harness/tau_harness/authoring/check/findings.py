"""What `check` can find. An error is a fault for certain. A warning needs a person's judgement."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Level = Literal["error", "warning"]

RULES: dict[str, tuple[Level, str]] = {
    "read_tool_writes": ("error", "A read tool changes the database. Mark it @tool(writes=True)."),
    "not_deterministic": ("error", "The same call gives different results. Use only the arguments and the database."),
    "untidy_records": ("error", "A right agent would miss the goal. Add these lines to the task or to the domain."),
    "failed_action": ("error", "A reference action fails, so the goal lacks it. Mend or remove the action."),
    "breaks_policy": ("error", "A reference action breaks the domain's rules, so a correct agent fails. Change it."),
    "contradiction": ("error", "A task is at odds with itself or with the domain."),
    "ungiven_argument": ("error", "No agent can know a graded argument. Put it in the scenario, or stop storing it."),
    "duplicate": ("error", "Two tasks have the same scenario. Remove or change one."),
    "nothing_passes": ("warning", "Doing nothing passes. Add a write, `outputs` that must be said, or a hand-off."),
    "nothing_may_pass": ("warning", "Only the judge can fail doing nothing. See that an assertion needs an act."),
    "open_choice": ("warning", "The scenario seems to leave a graded choice open. Settle it, or add alternatives."),
    "unclear_argument": ("warning", "A graded argument was not found in the scenario. See that it follows from it."),
    "script_language": ("warning", "The scripted user reads only English. Use --user-strategy guided."),
    "free_text": ("warning", "Free text is graded letter for letter. Add this line, with the words that it must hold."),
    "list_order": ("warning", "The goal depends on the order of a list. Name the list in Domain(unordered=...)."),
    "new_ids": ("warning", "New records get other ids in another order of writes. Add that order to alternatives."),
    "other_customer": ("warning", "A reference write touches the records of someone other than the customer."),
    "same_goal": ("warning", "Two tasks have the same goal, so they may test the same thing."),
    "refused_read": ("warning", "A reference read is turned down. That is right only if the scenario means it."),
    "tool_crashes": ("warning", "A tool crashes, which leaves an episode unscored. Mend it, or raise Refusal."),
    "clock_or_chance": ("warning", "A tool seems to use the clock or chance, so its goals may not stay the same."),
    "undescribed_tool": ("warning", "A tool has no docstring, which is all that tells an agent what it does."),
    "never_passed": ("warning", "No trial passed. The task may be hard, or wrong."),
    "other_outcome": ("warning", "Failed trials agree on another outcome. If it is right, add it to alternatives."),
}
MAX_SHOWN = 25


@dataclass(frozen=True)
class Flaw:
    rule: str
    detail: str = ""
    task: str | None = None
    """None for a flaw of a tool."""

    @property
    def level(self) -> Level:
        return RULES[self.rule][0]

    def as_json(self) -> dict[str, Any]:
        return {"rule": self.rule, "level": self.level, "task": self.task, "detail": self.detail}


def flaws_text(flaws: Sequence[Flaw]) -> str:
    lines = []
    for rule, (level, advice) in RULES.items():
        if not (found := [flaw for flaw in flaws if flaw.rule == rule]):
            continue
        lines.append(f"{level} {rule} ({len(found)}): {advice}")
        for flaw in found[:MAX_SHOWN] if found[0].detail else ():
            lines.append(f"  {'' if flaw.task is None else f'task {flaw.task}: '}{' '.join(flaw.detail.split())}")
        if not found[0].detail:
            ids = ", ".join(str(flaw.task) for flaw in found)
            lines += textwrap.wrap(
                f"task{'s' * (len(found) > 1)} {ids}", 100, initial_indent="  ", subsequent_indent="  "
            )
        elif len(found) > MAX_SHOWN:
            lines.append(f"  and {len(found) - MAX_SHOWN} more, which --json lists")
        lines.append("")
    return "\n".join(lines)
