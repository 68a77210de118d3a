"""Episodes on Ray. Each worker holds its own server and many episodes, and the driver alone writes the run file."""

import asyncio
import logging
import os
import signal
import socket
import sys
import tempfile
from collections import deque
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tau_domains.database import Tables
from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_harness.config.model import ModelConfig
from tau_harness.config.settings import Settings
from tau_harness.errors import describe
from tau_harness.results.types import Episode, Usage, Verdict
from tau_harness.run.benchmark import Benchmark, is_remote, source_of
from tau_harness.run.local import Play, open_player
from tau_harness.run.plan import RunPlan
from tau_server.log import Event

RETRIES = 5  # of an episode whose worker died under it


def refuse_what_cannot_spread(settings: Settings) -> None:
    if settings.agent == "connect":
        raise InputError("--ray cannot go with --agent connect, which waits at one address. Leave --ray out.")
    if (settings.user or "").lower() == "human":
        raise InputError("--ray cannot go with --user human, who sits at this terminal. Leave --ray out.")
    if is_remote(settings):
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
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot join Ray at {address}: {cause}. Give its head's HOST:PORT, or local.") from None
    if signal.getsignal(signal.SIGTERM) != on_sigterm:  # Ray's handler exits at once, with no orderly stop
        signal.signal(signal.SIGTERM, on_sigterm)
    with redirect_stdout(sys.stderr):  # Ray prints its news, and standard output is the summary's
        try:
            yield
        finally:
            ray.shutdown()


@dataclass(frozen=True)
class _WorkerSetup:
    """All that a worker needs, so that it reads none of the driver's files and regenerates nothing."""

    version: str
    settings: Settings
    policy: str
    tables: Tables
    tasks: dict[str, Task]
    user_guidelines: str | None
    examples: str
    roles: dict[str, ModelConfig]
    variables: dict[str, str]
    domain_code: dict[str, bytes]
    folder: Path


class Workers:
    """One actor for each core of the cluster. Ray places them, restarts them elsewhere, and retries their episodes."""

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
        places = [NodeAffinitySchedulingStrategy(node, soft=True) for _, node in cores[: self.concurrency]]
        actor: Any = ray.remote(_Worker)
        self._orders = [ray.put(_orders(plan))]  # in a list, so that Ray sends the reference and not what it holds
        self._actors = [actor.options(scheduling_strategy=place, **options).remote() for place in places]
        self._paying = [role for role in plan.models if role != "judge"]
        self._free = deque(self._actors[i % len(self._actors)] for i in range(self.concurrency))

    async def __aenter__(self) -> Play:
        try:
            problems = await asyncio.gather(*(actor.problem.remote(self._orders) for actor in self._actors))
        except Exception as error:
            problems = [f"{str(error).strip().splitlines()[-1]} Install this version of tau-harness on every node."]
        if problem := next(filter(None, problems), None):
            raise InputError(f"A Ray worker cannot start: {problem}")
        return self._play

    async def __aexit__(self, *_error: object) -> None:
        self._actors.clear()  # Ray ends an actor once nothing refers to it
        self._free.clear()

    async def _play(self, task: Task, trial: int) -> Episode:
        import ray
        from ray.exceptions import RayError

        actor = self._free.popleft()
        playing = actor.play.remote(self._orders, task.id, trial)
        try:
            episode: Episode = await playing
        except asyncio.CancelledError:
            ray.cancel(playing)  # or it would go on spending
            raise
        except RayError as error:
            reason = f"Its Ray worker failed. {describe(error)}"
            log = [Event(kind="end", ending="aborted", text=reason)]
            episode = Episode(task=task.id, trial=trial, log=log, verdict=Verdict(outcome="unscored", reasons=[reason]))
            episode.usage = {role: Usage(dollars=None) for role in self._paying}  # what it spent died with it
        finally:
            self._free.append(actor)
        return episode


def _orders(plan: RunPlan) -> _WorkerSetup:
    suite = plan.suite
    models = {name: model for name, model in plan.models.items() if name != "judge"}  # the driver judges
    named = {plan.settings.agent_key_var or "", *(name for model in models.values() for name in model.variables())}
    return _WorkerSetup(
        version=version("tau-harness"),
        settings=plan.settings,
        policy=suite.domain.policy,
        tables=suite.domain.tables,
        tasks=suite.tasks,
        user_guidelines=suite.user_guidelines,
        examples=plan.examples,
        roles={name: model.role for name, model in models.items()},
        variables={name: os.environ[name] for name in named if name in os.environ},
        domain_code=source_of(plan.settings).code(),
        folder=Path.cwd(),
    )


class _Worker:
    """Every call brings the orders, and the first starts the player. That is also how a restarted actor comes back."""

    def __init__(self) -> None:
        self._ready: asyncio.Future[Play] | None = None

    async def problem(self, orders: list[Awaitable[_WorkerSetup]]) -> str | None:
        try:
            await self._player(orders[0])
        except InputError as error:
            return str(error)
        return None

    async def play(self, orders: list[Awaitable[_WorkerSetup]], task: str, trial: int) -> Episode:
        play = await self._player(orders[0])
        return await play(self._orders.tasks[task], trial)

    def _player(self, orders: Awaitable[_WorkerSetup]) -> "asyncio.Future[Play]":
        if not self._ready:
            self._ready = asyncio.get_running_loop().create_future()
            self._serving = asyncio.create_task(self._serve(orders, self._ready))
        return self._ready

    async def _serve(self, orders: Awaitable[_WorkerSetup], ready: "asyncio.Future[Play]") -> None:
        try:
            self._orders = await orders
            with tempfile.TemporaryDirectory() as scratch:
                async with open_player(self._plan(Path(scratch))) as play:
                    ready.set_result(play)
                    await asyncio.Event().wait()
        except Exception as error:
            ready.set_exception(error)

    def _plan(self, scratch: Path) -> RunPlan:
        orders, settings = self._orders, self._orders.settings
        if (here := version("tau-harness")) != orders.version:
            raise InputError(f"it has tau-harness {here}. Install {orders.version} on every node.")
        os.environ.update(orders.variables)
        with suppress(OSError):  # where the driver's folder exists, a py: agent is found as the driver found it
            os.chdir(orders.folder)
        for name, content in orders.domain_code.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        source = source_of(replace(settings, server=str(scratch)) if orders.domain_code else settings)
        domain = replace(source.declaration(), policy=orders.policy, tables=orders.tables)
        return RunPlan(settings, Benchmark(domain, orders.tasks, orders.user_guidelines), orders.examples, orders.roles)
