"""Load `tau1`, Sierra's original τ-bench."""

import ast
import json
from functools import partial
from typing import Any

from tau_domains.domain import Domain
from tau_domains.errors import unknown
from tau_domains.suites import tau1_words, tau3_shapes
from tau_domains.suites.checkout import CheckoutSource, not_empty
from tau_domains.suites.edition import TAU1
from tau_domains.suites.sierra_tasks import convert_all, from_tau1, literal, tau1_nodes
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
        names = [f"tasks_{split}.json", f"tasks_{split}.py"]
        if split == self.default_split:
            names.append("tasks.py")  # its name until September 2024
        name = next((name for name in names if self.holds(self.path(name))), names[1])
        parse = json.loads if name.endswith(".json") else tau1_nodes
        entries = self.read(self.path(name), lambda text: [(str(i), raw) for i, raw in enumerate(parse(text))])
        return convert_all(entries, _task, domain, name)

    def word_files(self) -> list[str]:
        tools = [self.path(f"tools/{name}.py") for name in ("__init__", *self.declaration().offered)]
        return [*tools, tau1_words.TYPES_FILE, tau1_words.AGENT_FILE, tau1_words.USER_FILE]

    def read_words(self) -> dict[str, str]:
        specs = [
            self.read(self.path(f"tools/{module}.py"), partial(tau1_words.tool_spec, name))
            for module, name in self.read(self.path("tools/__init__.py"), tau1_words.tool_classes)
        ]
        constants = self.read(tau1_words.TYPES_FILE, tau1_words.respond_names)
        return {
            **self.tools_text("agent", specs, self.path("tools")),
            **self.read(tau1_words.AGENT_FILE, partial(tau1_words.agent_texts, constants)),
            **self.read(tau1_words.USER_FILE, tau1_words.user_texts),
        }

    @property
    def examples_file(self) -> str:
        return f"few_shot_data/Mock{self.name.title()}DomainEnv-few_shot.jsonl"

    def path(self, name: str) -> str:
        return f"tau_bench/envs/{self.name}/{name}"

    def _table(self, name: str, text: str) -> dict[str, Any]:
        return self.checked_table(name, json.loads(text))


def _task(task_id: str, entry: Any) -> Task:
    return from_tau1(task_id, literal(entry) if isinstance(entry, ast.expr) else entry)
