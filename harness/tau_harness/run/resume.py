"""Resume a run: which settings may change, and whether it still measures the same thing.

`schedule.py` finds its missing episodes, and `attempts.py` continues or restarts each.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tau_domains.errors import InputError
from tau_harness.config.settings import RULES, Settings, flag
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Identity
from tau_harness.run.plan import RunPlan
from tau_harness.run.request import Request
from tau_harness.suites.benchmark import source_of
from tau_harness.users.registry import DEFAULT
from tau_server.console import notice


def resumed_settings(run: RunReader, request: Request) -> Settings:
    """Return a run's own settings, with those of the given ones that may change."""
    stored = run.settings
    if run.replay and request.given - {"resume"}:
        raise InputError(f"{run.path} is a replay, which has no settings to change. Replay the recording again.")
    changes = request.with_domain_as_server(remote=stored.remote).changes
    judged = any(episode.judgements for episode in run.episodes(logs=False))
    return _changed(stored, changes, _defaults_used(run, changes), judged=judged)


def _defaults_used(run: RunReader, changes: dict[str, Any]) -> dict[str, Any]:
    """Return what the run took for the settings that it was not given."""
    identity, stored = run.identity, run.settings
    used: dict[str, Any] = {"wording": "ours"} if identity else {}  # a run from before there was a choice
    used |= {**identity, **identity.get("options", {}), "user": DEFAULT}
    used |= {f"{role}_temperature": sent.get("temperature") for role, sent in identity.get("params", {}).items()}
    if changes.keys() & {"split", "suite"} and not stored.task_file and (identity or not stored.remote):
        source = source_of(stored)
        used |= {"split": source.default_split, "suite": source.suite}
    return used


def _changed(stored: Settings, given: Mapping[str, Any], used: Mapping[str, Any], *, judged: bool) -> Settings:
    """Return the stored settings with the given changes, or refuse a change to what the run measures.

    `used` is what the run took for settings that were not set. Giving one of those values changes nothing.
    """
    if given.get("out"):
        raise InputError("--out cannot go with --resume, which goes on in the same file. Remove --out.")
    changes = {}
    for name, value in given.items():
        old = getattr(stored, name)
        old = used.get(name) if old is None else tuple(old) if isinstance(old, list) else old
        if value == old or (name == "split" and str(value).lower() == str(old).lower()):
            continue
        if name == "k" and value < old:
            raise InputError(f"The run has -k {old}, which can be raised but not lowered. Remove -k.")
        moved = name == "server" and "://" in value and stored.remote
        if not (RULES[name].free or name == "k" or moved or (name.startswith("judge") and not judged)):
            raise InputError(
                f"{flag(name)} is {_shown(value)}, but the run has {_shown(old)}. Leave it out, or start a new run."
            )
        changes[name] = value
    return replace(stored, **changes)


def _shown(value: object) -> str:
    return "none" if value is None or value == () else str(value)


def resumed_identity(run: RunReader, plan: RunPlan, now: Identity, checked_roles: list[str]) -> Identity:
    """Return the identity of a resumed run, having made sure that it still measures the same thing."""
    stored = run.identity
    for role in checked_roles:
        if role != "judge" and (sent := now["params"][role]) != stored["params"][role]:
            raise InputError(
                f"The {role} would now be sent {sent}, but the run sent {stored['params'][role]}. Start a new run."
            )
    if plan.seconds != stored["episode_timeout"]:
        if plan.agent.fails_by_time and any(episode.outcome != "unscored" for episode in run.episodes(logs=False)):
            raise InputError(
                f"--episode-timeout is {plan.seconds:g}, but the run has {stored['episode_timeout']:g}, and a client "
                "can fail by it. Leave it out, or start a new run."
            )
        stored["episode_timeout"] = plan.seconds
    if "judge" in checked_roles:
        stored["judge"], stored["params"]["judge"] = now["judge"], now["params"]["judge"]
        stored["prompts"]["judge"] = now["prompts"]["judge"]
    return stored


async def changes_since(run: RunReader, plan: RunPlan, now: Identity) -> list[str]:
    """Return a warning if the tools or the scripted customer have changed. Refuse if that made a task trivial."""
    then = run.identity
    versions = ("domain code", *plan.user_kind.versions)
    changed = [name for name in versions if now["versions"].get(name) != then["versions"].get(name)]
    changed += ["tools"] if now["domain_digest"] != then["domain_digest"] else []
    if not changed:
        return []
    for task in plan.benchmark.tasks.values():
        if task.id not in run.floor_tasks and await plan.run_tools(plan.assessor.grader.null_outcome, task) == "passed":
            raise InputError(
                f"The tools have changed since this run began, and now doing nothing would pass task {task.id}. "
                "Restore them, or start a new run."
            )
    warning = (
        f"The run was resumed after a change to its {' and '.join(changed)}, so its episodes were not played alike. "
        "For a score to publish, start a new run."
    )
    notice(warning)
    return [warning]
