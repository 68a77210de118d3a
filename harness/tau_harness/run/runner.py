"""Take a run as far as it can go: open its file, check the models, record what it is, and play what is missing.

The file comes first and everything slow after it, so that a kill never loses the run.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

from tau_domains.domain import digest
from tau_domains.errors import InputError
from tau_domains.threads import in_thread
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.blocking import in_event_loop, run_blocking
from tau_harness.display.progress import Progress
from tau_harness.errors import Unscored
from tau_harness.results.runfile import RunReader, follow_run, locked_run, new_run, read_run, stored_settings
from tau_harness.results.types import Identity, Usage, add_usage
from tau_harness.results.writer import RunWriter, write_run
from tau_harness.run import ray
from tau_harness.run.attempts import Attempts
from tau_harness.run.local import open_player
from tau_harness.run.plan import RunPlan
from tau_harness.run.prepare import Prepared, prepare
from tau_harness.run.request import Request
from tau_harness.run.resume import changes_since, resumed_identity
from tau_harness.run.schedule import Schedule, missing_episodes
from tau_harness.suites.benchmark import source_of
from tau_server.console import first_cause, is_verbose, notice, verbosity
from tau_server.shell import quote
from tau_server.sqlite import StorageError


async def run_async(request: Request) -> Summary:
    with _run_file(request) as path, _saying_how_to_go_on(_resume_command(path)):
        # The decorator carries the choice of notices over to the thread.
        prepared = await in_thread(verbosity(is_verbose())(prepare), path, request)
        return (await _complete({path: prepared}))[0]


def run(request: Request) -> Summary:
    return run_blocking(run_async, request) if in_event_loop() else run_all([request])[0]


def run_all(requests: Sequence[Request], how_to_go_on: str = "") -> list[Summary]:
    """Check every run, and then play them in turn."""
    with ExitStack() as stack:
        paths = {stack.enter_context(_run_file(request)): request for request in requests}
        stack.enter_context(_saying_how_to_go_on(how_to_go_on or _resume_command(next(iter(paths)))))
        prepared = {}
        for path, request in paths.items():
            # In this thread, where the user's modules expect to be imported and where Ctrl-C can break in.
            with _naming(request):
                prepared[path] = prepare(path, request)
        return run_blocking(_complete, prepared)


def _run_file(request: Request) -> AbstractContextManager[Path]:
    """Create or open the run's file, and lock it."""
    settings = request.settings
    name = "remote" if settings.remote else re.sub(r"[^\w.-]", "_", Path(settings.server).name)[:60]
    return locked_run(settings.resume) if settings.resume else new_run(settings, name)


def _resume_command(path: Path) -> str:
    return f"tau-harness --resume {quote(path)}"


@contextmanager
def _saying_how_to_go_on(command: str) -> Iterator[None]:
    try:
        yield
    except BaseException as raised:
        cause = first_cause(raised)
        if isinstance(cause, KeyboardInterrupt):
            notice(f"\nInterrupted. What finished is saved. To go on: {command}")
        elif isinstance(cause, StorageError):
            raise StorageError(f"{cause} What was saved is intact. Then: {command}") from None
        if isinstance(cause, KeyboardInterrupt | InputError):
            raise cause from None
        raise


@contextmanager
def _naming(request: Request) -> Iterator[None]:
    """Say which run of a sweep an error is about."""
    try:
        yield
    except InputError as error:
        error.args = (f"{request.label}: {error}",) if request.label else error.args
        raise


async def _complete(runs: Mapping[Path, Prepared]) -> list[Summary]:
    async with AsyncExitStack() as stack:
        usage: dict[str, Usage] = {}
        left = dict.fromkeys(runs, 0)
        for path, prepared in runs.items():
            with follow_run(path) as run:
                if plan := prepared.plan:
                    stack.push_async_callback(plan.close)
                    with _naming(plan.request):
                        await _begin(run, prepared, plan)
                    left[path] = len(missing_episodes(run, plan.settings).episodes)
                elif prepared.settings.k > run.settings.k:
                    async with write_run(path) as writer:
                        await writer.change_settings(prepared.settings)
                add_usage(usage, run.usage)
        interactive = any(prepared.plan and prepared.plan.user_kind.interactive for prepared in runs.values())
        with Progress(sum(left.values()), interactive=interactive) as progress:
            for path, prepared in runs.items():
                progress.later -= left[path]
                if prepared.plan:
                    await _play(path, prepared, usage, progress)
    return [_summary(path) for path in runs]


def _summary(path: Path) -> Summary:
    with read_run(path) as run:
        return summarise(run)


async def _begin(run: RunReader, prepared: Prepared, plan: RunPlan) -> None:
    """Check the models, and record what the run is."""
    only_judging = bool(run.identity) and missing_episodes(run, plan.settings).only_judging
    roles, spent = [role for role in plan.models if role == "judge" or not only_judging], run.check_usage
    add_usage(spent, {role: await plan.check(role) for role in roles})
    changes = await changes_since(run, plan, _identity(plan)) if run.identity else []
    about: dict[str, object] = {
        "other_usage": {role: usage.model_dump() for role, usage in spent.items()},
        "warnings": list(dict.fromkeys([*run.warnings, *prepared.warnings, *changes])),
        "folder": prepared.folder,
    }
    async with write_run(run.path) as writer:
        if run.identity:
            await writer.change_settings(
                plan.settings, identity=resumed_identity(run, plan, _identity(plan), roles), **about
            )
        else:
            await _store(writer, plan, about)


async def _play(path: Path, prepared: Prepared, usage: dict[str, Usage], progress: Progress) -> None:
    plan = prepared.plan
    assert plan and prepared.metrics
    async with AsyncExitStack() as stack:
        run, writer = stack.enter_context(follow_run(path)), await stack.enter_async_context(write_run(path))
        attempts, concurrency = None, plan.concurrency
        if not missing_episodes(run, plan.settings).only_judging:
            if plan.settings.ray:
                stack.enter_context(ray.connected(plan.settings.ray))
                workers = ray.Workers(plan)
                play, concurrency = await stack.enter_async_context(workers), workers.concurrency
            else:
                play = await stack.enter_async_context(open_player(plan))
            attempts = Attempts(plan, run, writer, play)
        await Schedule(plan, run, writer, prepared.metrics.measure, usage).complete(attempts, concurrency, progress)


async def _store(writer: RunWriter, plan: RunPlan, about: dict[str, object]) -> None:
    """Record what a new run is."""
    benchmark, floor = plan.benchmark, {}
    for task in benchmark.tasks.values():
        try:
            floor[task.id] = await plan.run_tools(plan.assessor.grader.null_outcome, task)
        except Unscored as error:
            raise InputError(f"The goal of task {task.id} cannot be worked out. {error}") from None
    await writer.store_benchmark(
        benchmark.domain,
        list(benchmark.tasks.values()),
        dict.fromkeys(benchmark.tasks, plan.settings.k),
        floor,
        settings=stored_settings(plan.settings),
        identity=_identity(plan),
        examples=plan.examples,
        texts=benchmark.texts,
        **about,
    )


def _identity(plan: RunPlan) -> Identity:
    identity, source = plan.identity, source_of(plan.settings)
    if code := source.code():
        identity["versions"]["domain code"] = digest({name: text.hex() for name, text in code.items()})[:12]
    if source.options:
        identity["options"] = dict(source.options)
    return identity
