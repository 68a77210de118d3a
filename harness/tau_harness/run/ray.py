"""Episodes on Ray. Each worker holds its own server and many episodes, and the driver alone writes the run file."""

import asyncio
import logging
import os
import signal
import socket
import tempfile
from collections import deque
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tau_domains.database import Tables
from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.agents.registry import agent_kind
from tau_harness.config.model import ModelConfig
from tau_harness.config.settings import Settings
from tau_harness.errors import describe
from tau_harness.results.types import Episode, Usage, Verdict
from tau_harness.run.local import Play, open_player
from tau_harness.run.plan import RunPlan
from tau_harness.run.request import Request
from tau_harness.suites.benchmark import Benchmark, source_of
from tau_harness.users import registry as users
from tau_server.console import notice
from tau_server.log import Event

RETRIES = 5  # of an episode whose worker died under it
SECONDS_BEFORE_NOTICE = 20


def refuse_what_cannot_spread(settings: Settings) -> None:
    if not agent_kind(settings.agent).runs_on_ray:
        raise InputError(f"--ray cannot go with --agent {settings.agent}, which waits at one address. Remove --ray.")
    if (user := users.KINDS.get(settings.user or "")) and user.interactive:
        raise InputError(f"--ray cannot go with --user {settings.user}, who sits at this terminal. Remove --ray.")
    if settings.remote:
        raise InputError("--ray cannot go with --server URL: each worker holds its own server. Name the domain.")


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs the ray extra. In the project's folder, run: pip install '.[ray]'") from None
    if ray.is_initialized():  # by the program that called `evaluate`, which also ends it
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        if address not in ("local", "auto"):  # Ray itself would keep trying for minutes
            parts = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 6379), timeout=5).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        if "ray[client]" in str(error) or isinstance(error, ImportError):
            raise InputError(f"--ray {address} needs Ray's client. Run: pip install 'ray[client]'") from None
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot join Ray at {address}: {cause}. Give its head's HOST:PORT, or local.") from None
    if signal.getsignal(signal.SIGTERM) != on_sigterm:  # Ray's handler exits at once, with no orderly stop
        signal.signal(signal.SIGTERM, on_sigterm)
    try:
        yield
    finally:
        ray.shutdown()


@dataclass(frozen=True)
class _WorkerSetup:
    """All that a worker needs, so that it reads none of the driver's files and regenerates nothing."""

    version: str
    request: Request
    policy: str
    tables: Tables
    tasks: dict[str, Task]
    texts: dict[str, str]
    examples: str
    configs: dict[str, ModelConfig]
    variables: dict[str, str]
    domain_code: dict[str, bytes]
    folder: Path
    vectors: Any
    """The documents', for dense search."""


class Workers:
    """One actor for each core of the cluster. Ray places them, and restarts them elsewhere if a node dies."""

    def __init__(self, plan: RunPlan) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        cores = sorted((i, node["NodeID"]) for node in nodes for i in range(int(node["Resources"].get("CPU", 0))))
        if not cores:
            raise InputError("The Ray cluster has no node with a CPU. Add a worker node, and run again.")
        self.concurrency = plan.settings.concurrency or plan.agent.concurrency * len(cores)
        # With a core each, a lost node's actors could not restart elsewhere. With none, Ray places them at random.
        options = {
            "num_cpus": 0.01,
            "max_restarts": -1,
            "max_task_retries": RETRIES,
            "max_concurrency": self.concurrency,
        }
        places = [
            NodeAffinitySchedulingStrategy(node, soft=True, _spill_on_unavailable=True)
            for _, node in cores[: self.concurrency]
        ]
        actor: Any = ray.remote(_Worker)
        self._setup = [ray.put(_setup_of(plan))]  # in a list, so that Ray sends the reference and not what it holds
        self._actors = [actor.options(scheduling_strategy=place, **options).remote() for place in places]
        self._paying = [role for role in plan.models if role != "judge"]
        self._free = deque(self._actors[i % len(self._actors)] for i in range(self.concurrency))

    async def __aenter__(self) -> Play:
        waiting = "Waiting for Ray to start the workers. If its nodes are full, free some CPUs or add a node."
        reminder = asyncio.get_running_loop().call_later(SECONDS_BEFORE_NOTICE, notice, waiting)
        try:
            problems = await asyncio.gather(*(actor.problem.remote(self._setup) for actor in self._actors))
        except Exception as error:
            problems = [f"{str(error).strip().splitlines()[-1]} Install this version of tau-harness on every node."]
        finally:
            reminder.cancel()
        if problem := next(filter(None, problems), None):
            raise InputError(f"A Ray worker cannot start: {problem}")
        return self._play

    async def __aexit__(self, *_error: object) -> None:
        self._actors.clear()  # Ray ends an actor once nothing refers to it
        self._free.clear()

    async def _play(self, _task: Task, episode: Episode) -> Episode:
        from ray.exceptions import RayActorError, RayError

        actor = self._free.popleft()
        try:
            for _ in range(RETRIES):  # here and not in Ray, so that each restart is counted
                try:
                    return await self._play_once(actor, episode)
                except RayActorError:
                    await actor.problem.remote(self._setup)  # it answers once it has been restarted
                    episode.restarts += 1
            return await self._play_once(actor, episode)
        except RayError as error:
            reason = f"Its Ray worker failed. {describe(error)}"
            episode.log = [Event(kind="end", ending="aborted", text=reason, evidence=type(error).__name__)]
            episode.verdict, episode.replies = Verdict(outcome="unscored", reasons=[reason]), None
            episode.usage = {role: Usage(dollars=None) for role in self._paying}  # what it spent died with it
            return episode
        finally:
            self._free.append(actor)

    async def _play_once(self, actor: Any, episode: Episode) -> Episode:
        import ray

        playing = actor.play.options(max_task_retries=0).remote(self._setup, episode)
        try:
            played: Episode = await playing
        except asyncio.CancelledError:
            ray.cancel(playing)  # or it would go on spending
            raise
        return played


def _setup_of(plan: RunPlan) -> _WorkerSetup:
    benchmark = plan.benchmark
    models = {name: model for name, model in plan.models.items() if name != "judge"}  # the driver judges
    named = {plan.settings.agent_key_var or "", *(name for model in models.values() for name in model.variables())}
    return _WorkerSetup(
        version=version("tau-harness"),
        request=Request(plan.settings, functions=plan.request.functions),
        policy=benchmark.domain.policy,
        tables=benchmark.domain.tables,
        tasks=benchmark.tasks,
        texts=dict(benchmark.texts),
        examples=plan.examples,
        configs={name: model.role for name, model in models.items()},
        variables={name: os.environ[name] for name in named if name in os.environ},
        domain_code=source_of(plan.settings).code(),
        folder=Path.cwd(),
        vectors=search.vectors if (search := benchmark.domain.search) else None,
    )


class _Worker:
    """Every call brings the set-up, and the first starts the player. That is also how a restarted actor comes back."""

    def __init__(self) -> None:
        self._ready: asyncio.Future[Play] | None = None

    async def problem(self, setup: list[Awaitable[_WorkerSetup]]) -> str | None:
        try:
            await self._player(setup[0])
        except InputError as error:
            return str(error)
        return None

    async def play(self, setup: list[Awaitable[_WorkerSetup]], episode: Episode) -> Episode:
        play = await self._player(setup[0])
        return await play(self._setup.tasks[episode.task], episode)

    def _player(self, setup: Awaitable[_WorkerSetup]) -> "asyncio.Future[Play]":
        if not self._ready:
            self._ready = asyncio.get_running_loop().create_future()
            self._serving = asyncio.create_task(self._serve(setup, self._ready))
        return self._ready

    async def _serve(self, setup: Awaitable[_WorkerSetup], ready: "asyncio.Future[Play]") -> None:
        try:
            self._setup = await setup
            with tempfile.TemporaryDirectory() as scratch:
                async with open_player(self._plan(Path(scratch)), self._setup.vectors) as play:
                    ready.set_result(play)
                    await asyncio.Event().wait()
        except Exception as error:
            ready.set_exception(error)

    def _plan(self, scratch: Path) -> RunPlan:
        setup, settings = self._setup, self._setup.request.settings
        if (here := version("tau-harness")) != setup.version:
            raise InputError(f"it has tau-harness {here}. Install {setup.version} on every node.")
        os.environ.update(setup.variables)
        with suppress(OSError):  # where the driver's folder exists, a py: agent is found as the driver found it
            os.chdir(setup.folder)
        for name, content in setup.domain_code.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        source = source_of(replace(settings, server=str(scratch)) if setup.domain_code else settings)
        domain = source.restored(setup.policy, setup.tables)
        return RunPlan(setup.request, Benchmark(domain, setup.tasks, setup.texts), setup.examples, setup.configs)
