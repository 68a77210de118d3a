"""What a run tests: the domain and the chosen tasks, loaded afresh or taken from its run file."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tau_domains.catalog import DOMAINS, find_source
from tau_domains.domain import Domain, digest
from tau_domains.errors import InputError
from tau_domains.folder.loader import installed
from tau_domains.folder.task_file import read_tasks
from tau_domains.source import Source
from tau_domains.task import Task
from tau_harness.config.settings import Settings, flag
from tau_harness.config.validate import select
from tau_harness.results.runfile import Run
from tau_server.console import notice


@dataclass(frozen=True)
class Benchmark:
    domain: Domain
    tasks: dict[str, Task]
    user_guidelines: str | None = None

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "domain": self.domain.name,
            "suite": self.domain.edition.name,
            "domain_digest": self.domain.digest,
            "tasks_digest": digest([task.model_dump(exclude_defaults=True) for task in self.tasks.values()]),
        }


def load_benchmark(settings: Settings) -> Benchmark:
    source = source_of(settings)
    domain = source.domain()
    tasks = select(load_tasks(settings, domain), settings)
    return Benchmark(domain, {task.id: task for task in tasks}, source.texts().get("user_guidelines"))


def load_tasks(settings: Settings, domain: Domain) -> list[Task]:
    if settings.task_file and settings.split:
        raise InputError("--split chooses among a suite's own tasks, which --task-file replaces. Leave one out.")
    if settings.task_file:
        return read_tasks(settings.task_file, domain)
    return source_of(settings).tasks(domain, settings.split)


def warn_of_altered_data(settings: Settings) -> None:
    if warning := source_of(settings).altered():
        notice(warning)


def stored_benchmark(run: Run, settings: Settings) -> Benchmark:
    """Only the tools are today's code. The rest is as the run began with it."""
    domain = replace(source_of(settings).declaration(), policy=run.get("policy"), tables=run.tables())
    return Benchmark(domain, run.tasks, run.get("user_guidelines"))


def source_of(settings: Settings) -> Source:
    name = settings.domain if is_remote(settings) else settings.server
    assert name, "a remote server has been asked for its domain"
    return find_source(name, settings.suite, settings.data, settings.seed)


def is_remote(settings: Settings) -> bool:
    return "://" in settings.server


def ask_server(settings: Settings, given: Collection[str]) -> tuple[Settings, str]:
    """The settings with a remote server's domain, suite and seed filled in, and the digest of what it serves."""
    import anyio

    from tau_server.control_client import TOKEN_VARIABLE, RemoteControl, ServerError, http_client

    if not (token := os.environ.get(TOKEN_VARIABLE)):
        raise InputError(f"--server URL needs that server's token. Set {TOKEN_VARIABLE} to the one that it printed.")

    async def ask() -> Any:
        async with http_client() as http:
            return await RemoteControl(http, settings.server, token).request("GET", "/about")

    try:
        about = anyio.run(ask)
        served = {name: about[name] for name in ("suite", "seed")}
        for name, value in served.items():
            if name in given and getattr(settings, name) != value:
                raise InputError(
                    f"{flag(name)} is {getattr(settings, name)}, but the server has {value}. Leave it out."
                )
        # A name from the network must not choose which folder's code we run.
        if (
            not settings.domain
            and (name := about["domain"]) not in DOMAINS
            and (name not in installed() or Path(name).exists())
        ):
            raise InputError(f"The server has the domain {name}. Give its folder with --domain.")
        return replace(settings, domain=settings.domain or about["domain"], **served), about["digest"]
    except ServerError as error:
        raise InputError(f"{error} Check the URL and {TOKEN_VARIABLE}, and that `tau-server --http` runs.") from None
    except (LookupError, TypeError):
        raise InputError(f"What answers at {settings.server} is not a tau-server. Check the URL.") from None
