"""Load `tau1`, Sierra's original τ-bench."""

import json
from functools import partial
from typing import Any

from tau_domains.domain import Domain
from tau_domains.errors import unknown
from tau_domains.suites import tau3_shapes
from tau_domains.suites.checkout import CheckoutSource, not_empty
from tau_domains.suites.edition import TAU1
from tau_domains.suites.sierra_tasks import from_tau1, parse_tau1_module
from tau_domains.task import Task

_SPLITS = {"retail": ("test", "dev", "train"), "airline": ("test",)}


class Tau1Source(CheckoutSource):
    edition = TAU1
    default_split = "test"

    def domain(self) -> Domain:
        policy = self.read(self.path("wiki.md"), not_empty)
        tables = {
            table: self.read(self.path(f"data/{table}.json"), partial(self._table, table))
            for table in tau3_shapes.table_names(self.name)
        }
        return self.restored(policy, tables)

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        if (split := (split or self.default_split).lower()) not in _SPLITS[self.name]:
            raise unknown(f"tau1 {self.name} split", split, _SPLITS[self.name])
        converted = self.path(f"tasks_{split}.json")
        as_json = self.data is not None and (self.data / converted).is_file()
        parse = json.loads if as_json else parse_tau1_module
        return self.read(
            converted if as_json else self.path(f"tasks_{split}.py"),
            lambda text: [from_tau1(position, raw) for position, raw in enumerate(parse(text))],
        )

    def path(self, name: str) -> str:
        return f"tau_bench/envs/{self.name}/{name}"

    def _table(self, name: str, text: str) -> dict[str, Any]:
        return self.checked_table(name, json.loads(text))
