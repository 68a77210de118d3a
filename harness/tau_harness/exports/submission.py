"""Write the folder that tau2's leaderboard takes: submission.json, and a results file for each domain."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any

from tau_domains.errors import InputError, warn
from tau_domains.suites.download import REPOSITORIES
from tau_domains.suites.sierra_tasks import some_of
from tau_domains.text_files import replacing, write_file
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.exports import upstream
from tau_harness.exports.source import mode_of
from tau_harness.results.runfile import RunReader, read_run
from tau_harness.results.types import dollars
from tau_harness.suites import SUITES
from tau_harness.suites.benchmark import source_of

SUITE, UPSTREAM_VERSION = "tau3", "1.0.1"
TO_FILL_IN = "FILL IN"
MAX_K = 4

_ADVICE = "Choose another --out."
_SAME_IN_ALL = ("agent", "agent_model", "agent_strategy", "user", "user_strategy")


def write_submission(paths: Sequence[Path], folder: Path) -> None:
    """Write a submission of one run for each domain into a new folder, or refuse the runs and say why."""
    if os.path.lexists(folder):
        raise InputError(f"{folder} exists. {_ADVICE}")
    with ExitStack() as stack:
        runs = [stack.enter_context(read_run(path)) for path in paths]
        summaries = [summarise(run) for run in runs]
        for run, summary in zip(runs, summaries, strict=True):
            _check_whole(run, summary)
        _check_alike(runs)
        for run in runs:
            _check_sierras_data(run)
        content = json.dumps(_submission(runs, summaries), indent=2) + "\n"
        try:
            for run in runs:
                target = folder / "trajectories" / _file_name(run)
                with replacing(target, _ADVICE) as draft, draft.open("w", encoding="utf-8") as file:
                    file.writelines(upstream.tau3(run))
            write_file(folder / "submission.json", content.encode(), _ADVICE)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    for summary in summaries:
        if summary.calibration:
            warn(f"{summary.run} is a run of {summary.agent}, which only tests the set-up. Do not submit it.")
        if summary.k < MAX_K:
            warn(f"{summary.run} has k={summary.k}, and the leaderboard prefers {MAX_K}. Resume it with -k {MAX_K}.")


def _check_whole(run: RunReader, summary: Summary) -> None:
    if summary.suite != SUITE:
        raise InputError(f"{run.path} is a {summary.suite} run. The leaderboard takes only runs with --suite {SUITE}.")
    if summary.replayed:
        raise InputError(f"{run.path} is a replay, whose prompts are unknown. Submit the original recording.")
    if mode_of(run) == "plan":
        raise InputError(f"{run.path} has --mode plan, so its agent was given the answers. Run it again without that.")
    if summary.stop_on_fail:
        raise InputError(
            f"{run.path} has --stop-on-fail, and the leaderboard needs every trial. Run it again without that."
        )
    if not summary.complete:
        raise InputError(
            f"{run.path} is incomplete: {summary.scored} of {summary.episodes} episodes are scored. "
            f"Complete it with --resume {run.path}."
        )


def _check_alike(runs: Sequence[RunReader]) -> None:
    first, by_domain = runs[0], dict[str, RunReader]()
    for run in runs:
        if (other := by_domain.setdefault(run.identity["domain"], run)) is not run:
            raise InputError(f"{other.path} and {run.path} are both of {run.identity['domain']}. Give one of them.")
        for (name, expected), found in zip(_players(first).items(), _players(run).values(), strict=True):
            if found != expected:
                raise InputError(
                    f"The {name} is {expected} in {first.path} and {found} in {run.path}. The leaderboard needs the "
                    "same agent and user in every domain, so export these runs one by one."
                )


def _players(run: RunReader) -> dict[str, Any]:
    identity: dict[str, Any] = dict(run.identity)
    params = {f"{role}'s parameter set": identity.get("params", {}).get(role) for role in ("agent", "user")}
    return {**{name.replace("_", " "): identity.get(name) for name in _SAME_IN_ALL}, **params}


def _check_sierras_data(run: RunReader) -> None:
    """Compare a run with the suite itself. Its settings would not show a fork, nor tasks that were left out."""
    source = source_of(run.settings)
    if changed := source.altered():
        raise InputError(f"{run.path} cannot be submitted. {changed}")
    domain = source.domain()
    tasks = {task.id: task for task in source.tasks(domain)}
    if missing := [task_id for task_id in tasks if task_id not in run.tasks]:
        raise InputError(
            f"{run.path} lacks task {some_of(missing)}, and the leaderboard needs all {len(tasks)} of the base split. "
            "Run it again without --tasks, --limit, --split and --task-file."
        )
    same_tasks = all(key in tasks and task.source == tasks[key].source for key, task in run.tasks.items())
    if not same_tasks or run.policy != domain.policy or run.tables() != domain.tables:
        raise InputError(
            f"{run.path} has other tasks, data or policy than Sierra's base split. "
            "Run it again on an unchanged checkout, without --split and --task-file."
        )


def _submission(runs: Sequence[RunReader], summaries: Sequence[Summary]) -> dict[str, Any]:
    identity = runs[0].identity
    prompt_changes = list(dict.fromkeys(change for run in runs for change in _prompt_changes(run)))
    notes = [
        f"Run by tau-harness {identity.get('versions', {}).get('tau-harness', '')}, which has its own orchestrator, "
        f"tools and evaluator, on the data of tau2-bench commit {REPOSITORIES[SUITE].commit[:7]}.",
        *prompt_changes,
        *(note for run, summary in zip(runs, summaries, strict=True) for note in _other_notes(run, summary)),
    ]
    return {
        "model_name": identity.get("agent_model") or identity["agent"],
        "model_organization": TO_FILL_IN,
        "submitting_organization": TO_FILL_IN,
        "submission_date": date.today().isoformat(),
        "submission_type": "custom",  # by the leaderboard's rules, so is any run that another harness orchestrates
        "modality": "text",
        "contact_info": {"email": TO_FILL_IN, "name": TO_FILL_IN},
        "results": {
            upstream.domain_name(run): _results(run, summary) for run, summary in zip(runs, summaries, strict=True)
        },
        "trajectories_available": True,
        "trajectory_files": {upstream.domain_name(run): _file_name(run) for run in runs},
        "references": [{"title": "The code of the agent and the harness", "url": TO_FILL_IN, "type": "github"}],
        "methodology": {
            "evaluation_date": date.fromtimestamp(max(run.path.stat().st_mtime for run in runs)).isoformat(),
            "tau2_bench_version": UPSTREAM_VERSION,
            "user_simulator": identity["user"],
            "notes": " ".join(dict.fromkeys(notes)),
            "verification": {
                "modified_prompts": bool(prompt_changes),
                "omitted_questions": False,
                "details": " ".join(prompt_changes) or "The prompts and the tools' descriptions are upstream's.",
            },
        },
    }


def _results(run: RunReader, summary: Summary) -> dict[str, Any]:
    shares = {k: summary.pass_hat.get(k) for k in range(1, MAX_K + 1)}
    results: dict[str, Any] = {f"pass_{k}": None if share is None else 100 * share for k, share in shares.items()}
    usages = [episode.usage.get("agent") for episode in run.episodes(logs=False)]
    cost = dollars(filter(None, usages)) if all(usages) else None
    results["cost"] = None if cost is None else cost / len(usages)
    if retrieval := source_of(run.settings).options.get("retrieval"):
        results["retrieval_config"] = retrieval
    return results


def _prompt_changes(run: RunReader) -> list[str]:
    """Return a sentence for each way in which a model read other words than upstream's standard run gives it."""
    identity, source = run.identity, source_of(run.settings)
    models, changes = identity.get("params", {}), []
    if identity.get("wording") != "upstream":
        changes.append("The prompts and the tools' descriptions are tau-harness's own.")
    if "agent" not in models:
        changes.append(f"The agent is {identity['agent']}, which does not use upstream's agent prompt.")
    if (strategy := identity.get("agent_strategy", "tool-calling")) != "tool-calling":
        changes.append(f"The agent uses the {strategy} method.")
    if run.examples:
        changes.append("The agent's prompt has example conversations.")
    if identity.get("no_policy"):
        changes.append("The agent was not given the policy.")
    if rate := identity.get("flaky"):
        changes.append(f"A share of {rate:g} of the tool calls was made to fail.")
    if "user" not in models:
        changes.append(f"The user is {identity['user']}, and not upstream's simulator.")
    if (strategy := identity.get("user_strategy", "llm")) != "llm":
        changes.append(f"The simulated user uses the {strategy} method.")
    if personas := identity.get("personas"):
        changes.append(f"The simulated user was given personas: {', '.join(personas)}.")
    for name, value in source.options.items():
        if name != "retrieval" and value != source.choices[name][0]:  # the leaderboard has a field for retrieval
            changes.append(f"In {identity['domain']}, the {name} is {value}.")
    return changes


def _other_notes(run: RunReader, summary: Summary) -> list[str]:
    identity, notes = run.identity, []
    if summary.calibration:
        notes.append(f"{summary.agent} is no model, and its score only tests the set-up.")
    if (steps := identity.get("max_steps")) not in (None, SUITES[SUITE].options.max_steps):
        notes.append(f"In {summary.domain}, the step limit is {steps}.")
    for role in ("judge", "embedder", "reranker"):
        if model := identity.get(role):
            notes.append(f"In {summary.domain}, the {role} is {model}.")
    if "shell" in (tool["name"] for tool in run.tools):
        notes.append(f"In {summary.domain}, the shell is an interpreter over files in memory, not upstream's sandbox.")
    return [*notes, *(f"Warning on {summary.domain}: {warning}" for warning in summary.warnings)]


def _file_name(run: RunReader) -> str:
    return f"{upstream.domain_name(run)}.json"
