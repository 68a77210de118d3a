"""Load `builtin`, whose data and tasks are generated from a seed."""

from dataclasses import replace
from importlib import import_module
from importlib.resources import files

from tau_domains.domain import Domain
from tau_domains.errors import unknown
from tau_domains.source import Source
from tau_domains.suites.edition import BUILTIN
from tau_domains.task import Task

SPLITS = ("test", "train")


class GeneratedSource(Source):
    """Reads `domain`, `policy.md`, `data.generate` and `tasks.generate` from the domain's package."""

    generated = True

    def declaration(self) -> Domain:
        declared: Domain = import_module(self.package).domain
        return replace(declared, edition=BUILTIN)

    def domain(self) -> Domain:
        policy = files(self.package).joinpath("policy.md").read_text(encoding="utf-8")
        return self.restored(policy, import_module(f"{self.package}.data").generate(self.seed))

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        split = (split or SPLITS[0]).lower()
        if split not in SPLITS:
            raise unknown(f"{self.suite} split", split, SPLITS)
        generator = import_module(f"{self.package}.tasks")
        tasks: list[Task] = generator.generate(domain, self.seed, split, count or generator.COUNT)
        return tasks

    @property
    def package(self) -> str:
        return f"tau_domains.{self.name}"
