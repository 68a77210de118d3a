"""Read tau3's results, with or without their header and task list."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tau_domains.catalog import DOMAINS
from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.source import Source
from tau_domains.suites.sierra_tasks import UNREADABLE, cause_of, check_runnable
from tau_domains.suites.tau3 import convert_task
from tau_domains.task import Action
from tau_harness.replay.messages import text_of, to_log
from tau_harness.replay.recording import Entry, Recorded, Recording, is_pass, new_episode, number, with_ending
from tau_harness.results.types import Judgement, Usage
from tau_harness.suites.prompts import STOP
from tau_server.limits import encodable
from tau_server.log import Ending

DOMAIN_NAMES = {"banking": "banking_knowledge"}
"""The domains that tau3 knows by another name."""
POLICY_SUFFIXES = {"workflow": "-workflow"}
"""What tau3 adds to a domain's name for each value of `--policy`."""
AGENTS = {"default": "llm_agent", "solo": "llm_agent_solo", "plan": "llm_agent_gt"}
"""The name of tau3's agent in each mode."""

_ENDINGS: dict[str, Ending] = {
    "user_stop": "customer_left",
    "agent_stop": "agent_left",
    "max_steps": "step_limit",
    "too_many_errors": "error_limit",
    "timeout": "time_limit",
    "agent_error": "agent_error",
    "context_window_exceeded": "agent_error",
    "user_error": "aborted",
    "infrastructure_error": "aborted",
    "unexpected_error": "aborted",
}
_GIVEN_ANSWERS = re.compile(r"(?<![a-z])gt(?![a-z])|ground.?truth", re.IGNORECASE)  # as in llm_agent_gt


def read(path: Path, header: dict[str, Any], entries: Iterable[Entry]) -> Recording:
    try:
        recording = _from_header(header)
    except UNREADABLE as error:
        raise InputError(f"The info or tasks of {path} cannot be read ({error!r}). Use an intact copy.") from None
    recording.add_all(entries, _episode)
    return recording


def convert_tasks(recording: Recording, source: Source, domain: Domain) -> None:
    """Convert the embedded tasks that were played. The episodes of one that cannot be run become unscored."""
    played = {recorded.episode.task for recorded in recording.episodes}
    for task_id, raw in recording.raw_tasks.items():
        if task_id in played:
            try:
                check_runnable(task := convert_task(source, domain, raw), domain)
                recording.add_task(task)
            except (*UNREADABLE, InputError) as error:
                recording.discard(task_id, cause_of(error))


def _from_header(header: dict[str, Any]) -> Recording:
    info = header.get("info") or {}
    environment, agent, user = (info.get(f"{part}_info") or {} for part in ("environment", "agent", "user"))
    names = [encodable(str(side.get("llm") or side.get("implementation") or "recorded")) for side in (agent, user)]
    domain = text_of(environment.get("domain_name") or header.get("domain"))
    policy = next((name for name, suffix in POLICY_SUFFIXES.items() if domain.endswith(suffix)), "")
    if (base := domain.removesuffix(POLICY_SUFFIXES.get(policy, ""))) in DOMAINS:
        domain = base
    domain = next((name for name, upstream_name in DOMAIN_NAMES.items() if upstream_name == domain), domain)
    recording = Recording("tau3", domain or None, names[0], names[1], text_of(environment.get("policy")))
    recording.raw_tasks = {encodable(str(task["id"])): task for task in header.get("tasks") or ()}
    if isinstance(trials := info.get("num_trials"), int):
        recording.announced = trials * len(recording.raw_tasks)
    if _GIVEN_ANSWERS.search(implementation := text_of(agent.get("implementation"))):
        if implementation != recording.agent:
            recording.agent += f" ({implementation}, given the answers)"
        recording.warnings.append(
            f"The recorded agent, {implementation}, was given each task's reference actions, so this is not the "
            "model's own score. Compare it only with runs of the same kind, or replay a run of llm_agent."
        )
    if policy:
        recording.options["policy"] = policy
    if retrieval := text_of(info.get("retrieval_config")):
        recording.options["retrieval"] = retrieval
    if "solo" in implementation:
        recording.options["mode"], recording.user = "solo", "none"
    elif _GIVEN_ANSWERS.search(implementation):
        recording.options["mode"] = "plan"
    return recording


def _episode(entry: dict[str, Any]) -> Recorded:
    log, unanswered = to_log(entry.get("messages") or [])
    if log and log[0].kind == "agent" and log[0].text != STOP:
        log[0].kind = "greeting"
    if (reason := entry["termination_reason"]) not in _ENDINGS:
        raise ValueError(f"its termination_reason {reason!r} is unknown")
    detail = f"The recorded episode ended with {reason}." if _ENDINGS[reason] == "aborted" else ""
    episode = new_episode(entry, with_ending(log, entry, _ENDINGS[reason], detail))
    reward = entry.get("reward_info") or {}
    episode.seconds = number(entry.get("duration"))
    # Upstream writes 0 where it has no price.
    episode.usage = {role: Usage(dollars=number(entry.get(f"{role}_cost")) or None) for role in ("agent", "user")}
    episode.judgements = [
        Judgement(assertion=check["nl_assertion"], met=check["met"], reasoning=text_of(check.get("justification")))
        for check in reward.get("nl_assertions") or []
    ]
    recorded = Recorded(episode, is_pass(reward.get("reward", entry.get("reward"))), unanswered)
    with suppress(*UNREADABLE):  # it is only evidence for a warning
        actions = [check["action"] for check in reward.get("action_checks") or []]
        recorded.graded_on = [Action(name=action["name"], arguments=action["arguments"]) for action in actions]
    return recorded
