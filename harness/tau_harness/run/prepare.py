"""Load all that a run needs. This blocks, so it is done before the event loop starts or in a thread."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tau_domains.errors import InputError, collecting_warnings
from tau_harness.agents.registry import agent_kind
from tau_harness.config.imports import import_from
from tau_harness.config.settings import RULES, Settings
from tau_harness.grading.custom_metrics import Metrics
from tau_harness.grading.judge import is_judged
from tau_harness.results.runfile import follow_run
from tau_harness.results.types import refuse_unchecked, unchecked_findings
from tau_harness.run import ray
from tau_harness.run.plan import RunPlan
from tau_harness.run.remote import ask_server
from tau_harness.run.request import Request
from tau_harness.run.resume import resumed_settings
from tau_harness.run.schedule import missing_episodes
from tau_harness.suites.benchmark import load_benchmark, stored_benchmark
from tau_server.console import notice

_importing = threading.Lock()  # a user's domain is imported afresh, which two runs must not do at once


@dataclass(frozen=True)
class Prepared:
    settings: Settings
    plan: RunPlan | None = None
    """None if there is nothing left to play."""
    metrics: Metrics | None = None
    warnings: tuple[str, ...] = ()
    folder: str | None = None
    """Where the user's modules are imported from."""


def prepare(path: Path | None, request: Request) -> Prepared:
    """Load a run whose file is at `path`, or that has none."""
    with (
        _importing,
        follow_run(path) if path else nullcontext() as file,
        collecting_warnings(lambda _text: None) as warnings,
    ):
        settings = resumed_settings(file, request) if file and request.settings.resume else request.settings
        run = file if file and file.identity else None  # one that has begun
        if run and (run.replay or not missing_episodes(run, settings).episodes):
            return Prepared(settings)
        served: list[str] = []
        if settings.ray:
            ray.refuse_what_cannot_spread(settings)
        if settings.remote:
            settings, served = ask_server(settings, RULES if run else request.given, request.token)
        calibration = agent_kind(settings.agent).calibration
        try:
            benchmark = stored_benchmark(run, settings) if run else load_benchmark(settings, calibration=calibration)
        except InputError:
            _show(warnings)  # they may explain it, as when the task that was asked for was left out
            raise
        # A calibration agent reads no description, so the server's wording need not be its own.
        if served and benchmark.domain.digest not in (served if calibration else served[:1]):
            raise InputError(
                f"The server at {settings.server} has other data, policy or tools than this run's "
                f"{benchmark.domain.name}. Give both the same data and the same version of tau-harness."
            )
        refuse_unchecked(request.findings, unchecked_findings(benchmark.domain), benchmark.domain.name)
        folder = run.folder if run else None
        if agent_kind(settings.agent).imports or settings.metric:  # a resumed run must find the same modules
            import_from(folder := folder or str(Path.cwd()))
        judged = sum(map(is_judged, benchmark.tasks.values()))
        given = request.given if run else frozenset(RULES)
        plan = RunPlan(replace(request, settings=settings, given=given), benchmark, run.examples if run else None)
        _show(warnings)  # only now, since doubts about the score of a run that is refused are noise
        if judged and "judge" not in plan.models:
            notice(f"{judged} of these tasks need a judge to pass. Without --judge they are left unscored.")
        elif settings.judge and not judged:
            notice("None of the chosen tasks is graded by a judge, so --judge is not used.")
            unset: dict[str, Any] = {name: None for name in RULES if name.startswith("judge")}
            plan.settings = replace(plan.settings, **unset)
        return Prepared(plan.settings, plan, Metrics(settings.metric, request.functions), tuple(warnings), folder)


def _show(warnings: list[str]) -> None:
    for warning in warnings:
        notice(warning)
