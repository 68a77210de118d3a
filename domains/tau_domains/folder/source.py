"""Load a user's own domain from its folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from tau_domains.database import Tables
from tau_domains.documents.folder import CHOICES, DOCUMENTS_FOLDER
from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.folder.loader import Folder
from tau_domains.folder.task_file import read_tasks
from tau_domains.source import Source
from tau_domains.task import Task


@dataclass(frozen=True)
class FolderSource(Source):
    own: Folder = field(kw_only=True)

    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {"retrieval": CHOICES}

    def declaration(self) -> Domain:
        return self.own.declaration(**self.options)

    def restored(self, policy: str, tables: Tables) -> Domain:
        return self.own.restored(policy, tables, **self.options)

    def domain(self) -> Domain:
        domain = self.own.domain(**self.options)
        if self.options and not domain.search:
            raise InputError(f"{self.folder / DOCUMENTS_FOLDER} holds no documents. Add some, or remove --retrieval.")
        return domain

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        if split:
            raise InputError(f"{self.name} has no splits. Remove --split, or give --task-file in its place.")
        return read_tasks(self.task_file, domain)

    def code(self) -> dict[str, bytes]:
        paths = sorted(path.relative_to(self.folder) for path in self.folder.rglob("*.py"))
        theirs = [p for p in paths if not any(part.startswith(".") or part == "site-packages" for part in p.parts)]
        return {path.as_posix(): (self.folder / path).read_bytes() for path in theirs}

    @property
    def folder(self) -> Path:
        return self.own.path

    @property
    def task_file(self) -> Path:
        return self.own.task_file
