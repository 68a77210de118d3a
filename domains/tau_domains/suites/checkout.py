"""Read one of Sierra's releases from a checkout, or from the copy that we download."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tau_domains.database import Tables
from tau_domains.errors import InputError, unknown
from tau_domains.suites import download, tau3_shapes
from tau_domains.suites.sierra_tasks import from_tau1, from_tau3, parse_tau1_module
from tau_domains.task import Task
from tau_domains.text_files import read_text

T = TypeVar("T")

_TAU1_SPLITS = {"retail": ("test", "dev", "train"), "airline": ("test",)}
DEFAULT_SPLIT = {"tau1": "test", "tau3": "base"}


@dataclass(frozen=True)
class Release:
    suite: str
    domain: str
    checkout: Path | None

    def policy(self) -> str:
        return self._read(self._path("wiki.md" if self.suite == "tau1" else "policy.md"), _text)

    def tables(self) -> Tables:
        if self.suite == "tau3":
            return self._read(self._path("db.json"), self._tau3_tables)
        return {
            table: self._read(self._path(f"data/{table}.json"), partial(self._tau1_table, table))
            for table in tau3_shapes.table_names(self.domain)
        }

    def tasks(self, split: str | None) -> list[Task]:
        split = (split or DEFAULT_SPLIT[self.suite]).lower()
        return self._tau1_tasks(split) if self.suite == "tau1" else self._tau3_tasks(split)

    def user_guidelines(self) -> str | None:
        """tau3 ships its simulated user's prompt as data."""
        path = "data/tau2/user_simulator/simulation_guidelines.md"
        return self._read(path, _text) if self.suite == "tau3" else None

    def _tau1_table(self, name: str, text: str) -> dict[str, Any]:
        return self._table(name, json.loads(text))

    def _tau3_tables(self, text: str) -> Tables:
        tables = json.loads(text)
        return tau3_shapes.reshape(
            self.domain, {t: self._table(t, tables[t]) for t in tau3_shapes.table_names(self.domain)}
        )

    def _table(self, name: str, records: Any) -> dict[str, Any]:
        """Damage that shows only later, inside a tool, would be charged to the agent."""
        if not isinstance(records, dict) or not records:
            raise ValueError(f"the table {name} holds no records")
        required = tau3_shapes.required_keys(self.domain, name)
        for key, record in records.items():
            if not isinstance(record, dict) or not required <= record.keys():
                raise ValueError(f"record {key} of {name} needs the keys {', '.join(sorted(required))}")
        return records

    def _tau1_tasks(self, split: str) -> list[Task]:
        if split not in _TAU1_SPLITS[self.domain]:
            raise unknown(f"tau1 {self.domain} split", split, _TAU1_SPLITS[self.domain])
        converted = self._path(f"tasks_{split}.json")
        as_json = self.checkout is not None and (self.checkout / converted).is_file()
        parse = json.loads if as_json else parse_tau1_module
        return self._read(
            converted if as_json else self._path(f"tasks_{split}.py"),
            lambda text: [from_tau1(position, raw) for position, raw in enumerate(parse(text))],
        )

    def _tau3_tasks(self, split: str) -> list[Task]:
        splits = self._read(
            self._path("split_tasks.json"), lambda text: {name: set(ids) for name, ids in json.loads(text).items()}
        )
        if split not in splits:
            raise unknown(f"tau3 {self.domain} split", split, splits)
        tasks = self._read(self._path("tasks.json"), lambda text: [from_tau3(raw) for raw in json.loads(text)])
        if missing := splits[split] - {task.id for task in tasks}:
            raise InputError(f"The split {split} names task {min(missing)}, which tasks.json lacks. {self._remedy()}")
        return [task for task in tasks if task.id in splits[split]]

    def _path(self, name: str) -> str:
        return f"{'tau_bench/envs' if self.suite == 'tau1' else 'data/tau2/domains'}/{self.domain}/{name}"

    def _remedy(self) -> str:
        repository = download.REPOSITORIES[self.suite].name
        return f"Point --data at the root of a checkout of {repository}, or leave it out to download the files."

    def _read(self, name: str, parse: Callable[[str], T]) -> T:
        if self.checkout is not None and not self.checkout.is_dir():
            raise InputError(f"There is no folder {self.checkout}. {self._remedy()}")
        path = self.checkout / name if self.checkout else download.fetch(self.suite, name)
        if not path.is_file():
            raise InputError(f"{path} is missing. {self._remedy()}")
        try:
            return parse(read_text(path))
        except (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            raise InputError(f"{path} is damaged: {cause}. {self._remedy()}") from None


def _text(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text
