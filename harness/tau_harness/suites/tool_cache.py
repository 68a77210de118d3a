"""Run a user's tools for grading: each write once on any one state, and with a deadline.

Checking a task, working out its goal and explaining a failure all make the same calls, which may be slow.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from tau_domains.database import Database
from tau_domains.domain import Domain, Result, digest
from tau_domains.external.domain import ServerDomain
from tau_domains.task import Side
from tau_domains.threads import start_thread
from tau_harness.errors import Unscored

MAX_REMEMBERED = 20_000


def for_grading(domain: Domain, timeout: float) -> Domain:
    if domain.quick:
        return domain
    if isinstance(domain, ServerDomain):  # it remembers its reference calls itself
        return replace(domain, timeout=timeout)
    return _Remembering(**{one.name: getattr(domain, one.name) for one in fields(domain)}, timeout=timeout)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Remembering(Domain):
    timeout: float
    known: dict[object, tuple[Result, Database]] = field(default_factory=dict, repr=False)

    def call(
        self, db: Database, name: str, arguments: Mapping[str, Any], side: Side = "agent", timeout: float | None = None
    ) -> Result:
        key = self.edition.quirks, side, name, json.dumps(arguments), digest(db.changes())
        if not (known := self.known.get(key)):
            after = db.copy()
            running = start_thread(super().call, after, name, arguments, side, self.timeout)
            try:
                known = running.result(self.timeout), after
            except TimeoutError:
                advice = "Fix it, or raise --tool-timeout."
                raise Unscored(f"The tool {name} hung for {self.timeout:g} s. {advice}", "tool timeout") from None
            if len(self.known) < MAX_REMEMBERED and known[0].status != "crashed":
                self.known[key] = known
        db.adopt(known[1])
        return known[0]
