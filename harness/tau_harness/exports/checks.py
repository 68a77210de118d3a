"""Write what tau3 reports of an episode that is graded by checks on its final state."""

from dataclasses import replace
from typing import Any

from tau_domains.task import Task
from tau_harness.grading.checks import holds
from tau_harness.grading.grader import Grader
from tau_harness.grading.state_diff import differences
from tau_harness.results.types import Episode
from tau_server.log import calls_run

_PARTS = {"state_checks": "ENV_ASSERTION", "calls": "ACTION"}


def reported_checks(grader: Grader, task: Task, episode: Episode) -> dict[str, Any]:
    """Return `db_check`, `env_assertions` and `reward_breakdown`, for a task in Sierra's own form."""
    domain, setup, parts = grader.domain, grader.setup(task), episode.verdict.parts
    state = domain.after(calls_run(episode.log), setup)
    # Upstream does not sync while it builds the goal, so even the reference actions may miss it.
    match = not differences(replace(domain, sync=None).after(task.actions, setup), state, exact=True)
    written = (task.source or {})["evaluation_criteria"]["env_assertions"]
    met = [holds(domain, check, state) for check in task.state_checks]
    return {
        "db_check": {"db_match": match, "db_reward": float(match)},
        "env_assertions": [
            {"env_assertion": raw, "met": one, "reward": float(one)} for raw, one in zip(written, met, strict=True)
        ],
        "reward_breakdown": {name: float(parts[part]) for part, name in _PARTS.items() if part in parts},
    }
