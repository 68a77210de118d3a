"""Load `tau3`, the current release of Sierra's τ²-Bench."""

import ast
import json
from functools import partial
from typing import Any

from tau_domains.database import Tables
from tau_domains.domain import Domain
from tau_domains.errors import unknown, warn
from tau_domains.source import Source
from tau_domains.suites import tau3_shapes, tau3_words
from tau_domains.suites.checkout import CheckoutSource, not_empty
from tau_domains.suites.edition import TAU3
from tau_domains.suites.sierra_tasks import convert_all, from_tau3, named_entries, some_of, tau3_entries
from tau_domains.suites.tau3_tools import Toolkit, tool_specs
from tau_domains.task import Side, Task


class Tau3Source(CheckoutSource):
    edition = TAU3
    default_split = "base"

    def domain(self) -> Domain:
        return self.restored(
            self.read(self.path("policy.md"), not_empty), self.read(self.path("db.json"), self._tables)
        )

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        splits = self._splits()
        split = (split or self.default_split).lower()
        if split not in (known := dict.fromkeys([*splits, self.default_split])):
            raise unknown(f"tau3 {self.name} split", split, known)
        entries = self.read(self.path("tasks.json"), _entries)
        if split in splits:  # otherwise the checkout is older than the split `base`, which is every task
            entries = [(name, raw) for name, raw in entries if name in splits[split]]
            if missing := sorted(splits[split] - {name for name, _ in entries}):
                warn(
                    f"The split {split} names task {some_of(missing)}, which tasks.json lacks, so the score is not "
                    "that of the whole split. Add the tasks, or take them out of split_tasks.json."
                )
        return convert_all(entries, lambda _, raw: self.task(domain, raw), domain, "tasks.json")

    def task(self, domain: Domain, raw: dict[str, Any]) -> Task:
        """Convert one task from tau3's form, as tasks.json, a task file or a results file holds it."""
        return from_tau3(raw, domain)

    def data_texts(self) -> dict[str, str]:
        return {"user_guidelines": self.read("data/tau2/user_simulator/simulation_guidelines.md", not_empty)}

    def toolkits(self) -> dict[Side, list[Toolkit]]:
        """Return where upstream defines each side's tools, in the order in which it lists them."""
        folder = f"src/tau2/domains/{self.name}"
        return {"agent": [Toolkit(f"{folder}/tools.py", f"{self.name.title()}Tools", (f"{folder}/data_model.py",))]}

    def word_files(self) -> list[str]:
        tools = [name for kits in self.toolkits().values() for kit in kits for name in (kit.file, *kit.models)]
        return list(dict.fromkeys([*tools, tau3_words.AGENT_FILE, tau3_words.JUDGE_FILE]))

    def read_words(self) -> dict[str, str]:
        texts = self.read(tau3_words.AGENT_FILE, tau3_words.agent_texts)
        texts |= self.read(tau3_words.JUDGE_FILE, tau3_words.judge_texts)
        for side, kits in self.toolkits().items():
            texts |= self.tools_text(side, [spec for kit in kits for spec in self.read_toolkit(kit)], kits[0].file)
        return texts

    def read_toolkit(self, toolkit: Toolkit) -> list[dict[str, Any]]:
        models = [self.read(name, ast.parse) for name in toolkit.models]
        return self.read(toolkit.file, partial(tool_specs, toolkit, models))

    def path(self, name: str) -> str:
        return f"data/tau2/domains/{self.name}/{name}"

    def _splits(self) -> dict[str, set[str]]:
        path = self.path("split_tasks.json")
        if self.data and not self.holds(path):
            return {}
        return self.read(path, lambda text: {key.lower(): set(map(str, ids)) for key, ids in json.loads(text).items()})

    def _tables(self, text: str) -> Tables:
        tables = json.loads(text)
        checked = {name: self.checked_table(name, tables[name]) for name in tau3_shapes.table_names(self.name)}
        return tau3_shapes.reshape(self.name, checked)


def convert_task(source: Source | None, domain: Domain, raw: dict[str, Any]) -> Task:
    """Convert a task from tau3's form for any suite, in the source's own way if it has one."""
    return source.task(domain, raw) if isinstance(source, Tau3Source) else from_tau3(raw, domain)


def _entries(text: str) -> list[tuple[str, Any]]:
    if not (entries := tau3_entries(json.loads(text))):
        raise ValueError("it holds no task with a user_scenario")
    return list(named_entries(entries))
