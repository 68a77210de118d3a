"""The gates that turn a run's result into an exit status."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tau_server.console import notice

if TYPE_CHECKING:
    from tau_harness.analysis.summary import Summary


@dataclass(frozen=True)
class Gates:
    fail_under: float | None = None
    fail_k: int | None = None
    fail_on: Sequence[str] = ()

    @property
    def findings(self) -> list[str]:
        return [name.strip().lower().replace("-", "_") for given in self.fail_on for name in given.split(",")]

    def check(self, k: int | None) -> None:
        """Refuse a gate that makes no sense, before anything is spent."""
        from tau_domains.errors import InputError, unknown
        from tau_harness.results.types import FINDINGS

        if self.fail_under is not None and not 0 <= self.fail_under <= 1:
            raise InputError(f"--fail-under is {self.fail_under:g}. Give a fraction from 0 to 1, such as 0.6.")
        if self.fail_k is not None and (self.fail_under is None or not 1 <= self.fail_k <= (k or self.fail_k)):
            raise InputError(f"--fail-k is {self.fail_k}. It goes with --fail-under, and runs from 1 to the run's k.")
        if strange := [name for name in self.findings if name not in FINDINGS]:
            raise unknown("finding", strange[0], FINDINGS)

    def exit_status(self, *summaries: "Summary") -> int:
        """Return 3 if any run is incomplete, and otherwise 1 if any fails a gate."""
        return max(self._status(summary, f"{summary.run}: " if len(summaries) > 1 else "") for summary in summaries)

    def _status(self, summary: "Summary", prefix: str) -> int:
        from tau_harness.results.types import refuse_unchecked

        self.check(summary.k)
        refuse_unchecked(self.findings, summary.unchecked_findings, summary.domain)
        k = self.fail_k or summary.k
        if not summary.complete or (score := summary.pass_hat[k]) is None:
            return 3
        faults = [
            f"{name} was found in {count} of the episodes, and --fail-on names it."
            for name in self.findings
            if (count := summary.findings.get(name))
        ]
        if self.fail_under is not None and score < self.fail_under - 1e-12:
            faults.append(f"pass^{k} is {score:.4f}, under --fail-under {self.fail_under:g}.")
        for fault in faults:
            notice(prefix + fault)
        return 1 if faults else 0
