"""Load the generated telecom suite, whose policy comes with a support manual."""

from dataclasses import replace
from importlib.resources import files

from tau_domains import Domain
from tau_domains.suites.builtin import GeneratedSource


class TelecomGeneratedSource(GeneratedSource):
    def domain(self) -> Domain:
        domain = super().domain()
        manual = files(self.package).joinpath("manual.md").read_text(encoding="utf-8")
        return replace(domain, policy=f"{domain.policy}\n{manual}")
