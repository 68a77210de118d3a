"""Load `hard`, whose handbook, data and long tasks are generated from a seed."""

from dataclasses import replace
from importlib import import_module

from tau_domains.domain import Domain
from tau_domains.generation.days import TODAY, weekday
from tau_domains.generation.handbook import page
from tau_domains.suites.builtin import GeneratedSource
from tau_domains.suites.edition import PLAIN

HARD = replace(PLAIN, name="hard")


class HardSource(GeneratedSource):
    """Reads the same names as `builtin` does, from the package `hard` within the domain's."""

    def declaration(self) -> Domain:
        return replace(super().declaration(), edition=HARD)

    def domain(self) -> Domain:
        shared = page("tau_domains.generation", "hard_policy.md").format(today=TODAY, weekday=weekday(TODAY))
        tables = import_module(f"{self.package}.data").generate(self.seed)
        return self.restored(page(self.package, "policy.md") + shared, tables)

    @property
    def package(self) -> str:
        return f"tau_domains.{self.name}.hard"
