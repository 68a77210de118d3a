"""Find a domain by name and load one suite of it. The tasks load apart from the rest: a server never holds them."""

from dataclasses import dataclass, replace
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from tau_domains.domain import Domain
from tau_domains.editions import EDITIONS
from tau_domains.errors import InputError, unknown
from tau_domains.sierra.release import Release
from tau_domains.task import Task

BUILT_IN = ("retail", "airline")
SPLITS = ("test", "train")


@dataclass(frozen=True)
class Source:
    """Where a domain's policy, data and tasks come from."""

    name: str
    suite: str = "builtin"
    data: Path | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.suite not in EDITIONS:
            raise unknown("suite", self.suite, EDITIONS)
        if self.name.lower() not in BUILT_IN:
            raise unknown("domain", self.name, BUILT_IN)
        if self.data and self.suite == "builtin":
            raise InputError("--data is for Sierra's suites. Add --suite tau1 or --suite tau3, or leave --data out.")

    def declaration(self) -> Domain:
        """The domain's code, with no policy and no data."""
        declared: Domain = import_module(self._package).domain
        return replace(declared, edition=EDITIONS[self.suite])

    def domain(self) -> Domain:
        if self.suite != "builtin":
            return replace(self.declaration(), policy=self._release.policy(), tables=self._release.tables())
        policy = files(self._package).joinpath("policy.md").read_text(encoding="utf-8")
        tables = import_module(f"{self._package}.data").generate(self.seed)
        return replace(self.declaration(), policy=policy, tables=tables)

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        """`count` asks a generated suite for another number of tasks than its usual one."""
        if self.suite != "builtin":
            return self._release.tasks(split)
        split = (split or SPLITS[0]).lower()
        if split not in SPLITS:
            raise unknown("builtin split", split, SPLITS)
        generator = import_module(f"{self._package}.tasks")
        tasks: list[Task] = generator.generate(domain, self.seed, split, count or generator.COUNT)
        return tasks

    def user_guidelines(self) -> str | None:
        return None if self.suite == "builtin" else self._release.user_guidelines()

    @property
    def _package(self) -> str:
        return f"tau_domains.{self.name.lower()}"

    @property
    def _release(self) -> Release:
        return Release(self.suite, self.name.lower(), self.data)
