"""Load `tau3`, the current release of Sierra's τ²-Bench."""

import json

from tau_domains.database import Tables
from tau_domains.domain import Domain
from tau_domains.errors import InputError, unknown
from tau_domains.suites import tau3_shapes
from tau_domains.suites.checkout import CheckoutSource, not_empty
from tau_domains.suites.edition import TAU3
from tau_domains.suites.sierra_tasks import from_tau3
from tau_domains.task import Task


class Tau3Source(CheckoutSource):
    edition = TAU3
    default_split = "base"

    def domain(self) -> Domain:
        return self.restored(
            self.read(self.path("policy.md"), not_empty), self.read(self.path("db.json"), self._tables)
        )

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        splits = self.read(
            self.path("split_tasks.json"), lambda text: {name: set(ids) for name, ids in json.loads(text).items()}
        )
        if (split := (split or self.default_split).lower()) not in splits:
            raise unknown(f"tau3 {self.name} split", split, splits)
        tasks = self.read(self.path("tasks.json"), lambda text: [from_tau3(raw) for raw in json.loads(text)])
        if missing := splits[split] - {task.id for task in tasks}:
            raise InputError(f"The split {split} names task {min(missing)}, which tasks.json lacks. {self.remedy}")
        return [task for task in tasks if task.id in splits[split]]

    def texts(self) -> dict[str, str]:
        return {"user_guidelines": self.read("data/tau2/user_simulator/simulation_guidelines.md", not_empty)}

    def path(self, name: str) -> str:
        return f"data/tau2/domains/{self.name}/{name}"

    def _tables(self, text: str) -> Tables:
        tables = json.loads(text)
        checked = {name: self.checked_table(name, tables[name]) for name in tau3_shapes.table_names(self.name)}
        return tau3_shapes.reshape(self.name, checked)
