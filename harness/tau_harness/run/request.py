"""What was asked for, from flags or keywords: the checked settings, and which of them were given."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tau_domains.errors import InputError
from tau_harness.agents import registry as agents
from tau_harness.config import validate
from tau_harness.config.settings import Settings
from tau_harness.results.runfile import read_run
from tau_harness.users import registry as users
from tau_server.control_client import TOKEN_VARIABLE

Functions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Request:
    settings: Settings
    given: frozenset[str] = frozenset()
    functions: Functions = field(default_factory=dict)
    """An agent or metrics that were passed as Python objects, by the names under which they are stored."""
    token: str = ""
    """A remote server's."""
    label: str = ""
    """Its name within a sweep."""
    pauses: dict[Any, float] = field(default_factory=dict)
    """Until when each provider is left alone after a rate limit. The runs of a sweep share it."""
    findings: tuple[str, ...] = ()
    """The kinds of finding that a gate waits for."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Request":
        request = cls.checked(keywords)
        if request.settings.resume:
            return request
        if (earlier := request.settings.failed_in) and not request.given & {"server", "domain"}:
            request = cls.checked({**_tasks_of(earlier), **keywords})
        return request.with_domain_as_server(remote=False)

    @classmethod
    def checked(cls, keywords: Mapping[str, Any]) -> "Request":
        """Check each keyword, and draw no conclusion from one for another."""
        given, functions = dict(keywords), dict[str, Callable[..., Any]]()
        if "trials" in given and given.setdefault("k", trials := given.pop("trials")) != trials:
            raise InputError("trials is another name for k. Give only one.")

        def named(value: Any, prefix: str = "") -> Any:
            if not callable(value):
                return value
            owner = value if hasattr(value, "__qualname__") else getattr(value, "func", type(value))
            functions[name := f"{prefix}{owner.__module__}:{owner.__qualname__}"] = value
            return name

        if callable(given.get("agent")):
            given["agent"] = named(given["agent"], "py:")
        if metric := given.get("metric"):
            given["metric"] = [named(one) for one in (metric if isinstance(metric, list | tuple) else [metric])]
        settings = validate.checked(given)
        user = settings.user and users.normalised(settings.user)
        settings = replace(settings, agent=agents.normalised(settings.agent), user=user)
        return cls(settings, frozenset(given), functions, os.environ.get(TOKEN_VARIABLE, ""))

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that were given."""
        return {name: getattr(self.settings, name) for name in sorted(self.given)}

    def with_domain_as_server(self, *, remote: bool) -> "Request":
        """Take `--domain` for `--server`, unless the server is, or on resume was, a URL."""
        settings = self.settings
        if not settings.domain or settings.remote or remote:
            return self
        if "server" in self.given and settings.server != settings.domain:
            raise InputError(f"--server is {settings.server} and --domain is {settings.domain}. Give only one.")
        given = self.given - {"domain"} | {"server"}
        return replace(self, settings=replace(settings, server=settings.domain, domain=None), given=given)


def _tasks_of(path: Path) -> dict[str, Any]:
    """Return the settings that gave an earlier run its tasks."""
    with read_run(path) as run:
        earlier = run.settings
    names = ("server", "domain", "suite", "data", "split", "task_file", "seed", *earlier.domain_options)
    return {name: getattr(earlier, name) for name in names if name != "domain" or earlier.remote}
