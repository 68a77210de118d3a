"""Take an open run file as far as it can go: load the suite, check the models, and play what is missing."""

from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path
from typing import Any

import anyio

from tau_domains.domain import digest
from tau_domains.errors import InputError
from tau_harness.config import validate
from tau_harness.config.imports import Metrics, import_from
from tau_harness.grading.grader import Grader
from tau_harness.grading.judge import is_judged
from tau_harness.results.runfile import Run
from tau_harness.results.types import Usage
from tau_harness.run import ray
from tau_harness.run.benchmark import (
    ask_server,
    is_remote,
    load_benchmark,
    source_of,
    stored_benchmark,
    warn_of_altered_data,
)
from tau_harness.run.local import open_player
from tau_harness.run.plan import RunPlan
from tau_harness.run.schedule import Schedule
from tau_server.console import notice


def conduct(run: Run, given: Mapping[str, Any], loaded: Callable[[], None]) -> None:
    """The slow steps come before the event loop starts, where Ctrl-C can break into them. `loaded` is called then."""
    settings = run.settings
    if given.get("resume"):
        judged = any(episode.judgements for episode in run.episodes(logs=False))
        settings = validate.resumed(settings, given, judged=judged)
    if run.identity and (run.get("replay") or not Schedule(run, settings).waiting):
        if settings.k > run.settings.k:
            run.change_settings(settings)
        return

    if settings.ray:
        ray.refuse_what_cannot_spread(settings)
    served = None
    if is_remote(settings):
        settings, served = ask_server(settings, ("suite", "seed") if run.identity else given)
    suite = stored_benchmark(run, settings) if run.identity else load_benchmark(settings)
    if served and served != suite.domain.digest:
        raise InputError(
            f"The server at {settings.server} has other data, policy or tools than this run's {suite.domain.name}. "
            "Give both the same data and the same version of tau-harness."
        )
    if settings.agent.startswith("py:") or settings.metric:  # a resumed run must find the same modules
        if not run.get("folder"):
            run.put(folder=str(Path.cwd()))
        import_from(run.get("folder"))
    plan = RunPlan(settings, suite, run.get("examples"))
    metrics = Metrics(settings.metric)
    if (judged_tasks := sum(map(is_judged, suite.tasks.values()))) and "judge" not in plan.models:
        notice(f"{judged_tasks} of these tasks need a judge to pass. Without --judge they are left unscored.")
    with ray.connected(settings.ray) if settings.ray else nullcontext():
        loaded()
        anyio.run(_play, run, plan, metrics)


async def _play(run: Run, plan: RunPlan, metrics: Metrics) -> None:
    settings = plan.settings
    only_judging = bool(run.identity) and Schedule(run, settings).only_judging
    roles = [name for name in plan.models if name == "judge" or not only_judging]
    checks: dict[str, Usage] = {name: await plan.check(name) for name in roles}
    _record(run, plan, roles)
    run.spend(checks)

    async with AsyncExitStack() as stack:
        concurrency = plan.concurrency
        if only_judging:
            play = None
        elif settings.ray:
            workers = ray.Workers(plan)
            play, concurrency = await stack.enter_async_context(workers), workers.concurrency
        else:
            play = await stack.enter_async_context(open_player(plan))
        await Schedule(run, settings).complete(plan, play, concurrency, metrics.measure)


def _record(run: Run, plan: RunPlan, checked_roles: list[str]) -> None:
    """Store what a new run is, or make sure that a resumed one is still that."""
    settings, suite = plan.settings, plan.suite
    identity, stored = {**suite.identity, **plan.identity}, run.identity
    if code := source_of(settings).code():
        identity["versions"]["domain code"] = digest({name: text.hex() for name, text in code.items()})[:12]
    if not stored:
        warn_of_altered_data(settings)
        grader = Grader(suite.domain)
        floor = {task.id: grader.null_outcome(task) for task in suite.tasks.values()}
        about = {"identity": identity, "examples": plan.examples, "user_guidelines": suite.user_guidelines}
        run.change_settings(settings)
        run.store_suite(
            suite.domain, list(suite.tasks.values()), dict.fromkeys(suite.tasks, settings.k), floor, **about
        )
        return
    for role in checked_roles:
        if role != "judge" and (sent := identity["params"][role]) != stored["params"][role]:
            raise InputError(
                f"The {role} would now be sent {sent}, but the run sent {stored['params'][role]}. Start a new run."
            )
    if (seconds := identity["episode_timeout"]) != stored["episode_timeout"]:
        if plan.agent.external and any(episode.outcome != "unscored" for episode in run.episodes(logs=False)):
            raise InputError(
                f"--episode-timeout is {seconds:g}, but the run has {stored['episode_timeout']:g}, and a client can "
                "fail by it. Leave it out, or start a new run."
            )
        run.put(identity=(stored := {**stored, "episode_timeout": seconds}))
    if identity["domain_digest"] != stored["domain_digest"] or identity["versions"] != stored["versions"]:
        notice("The tools or the software have been updated since this run began. Its tasks and data are its own.")
    run.change_settings(settings)
    if "judge" in checked_roles:
        updates = {key: {**stored[key], "judge": identity[key]["judge"]} for key in ("params", "prompts")}
        run.put(identity={**stored, **updates, "judge": identity["judge"]})
