"""Find a domain by name and load one suite of it. The tasks load apart from the rest: a server never holds them."""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from tau_domains.domain import Domain
from tau_domains.errors import InputError, unknown
from tau_domains.folder.loader import BUILT_IN, Folder, find_folder, installed
from tau_domains.folder.task_file import read_tasks
from tau_domains.suites.checkout import Release
from tau_domains.suites.edition import EDITIONS
from tau_domains.task import Task

SPLITS = ("test", "train")


@dataclass(frozen=True)
class Source:
    """Where a domain's policy, data and tasks come from."""

    name: str
    suite: str = "builtin"
    data: Path | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.suite not in EDITIONS:
            raise unknown("suite", self.suite, EDITIONS)
        if self._own and (self.suite != "builtin" or self.data):
            option = "--data" if self.suite == "builtin" else f"--suite {self.suite}"
            raise InputError(f"{option} is for Sierra's retail and airline, not for {self.name}. Leave it out.")
        if self.data and self.suite == "builtin":
            raise InputError("--data is for Sierra's suites. Add --suite tau1 or --suite tau3, or leave --data out.")

    @property
    def folder(self) -> Path | None:
        """Where someone's own domain lies. None for retail and airline."""
        return self._own.path if self._own else None

    @property
    def task_file(self) -> Path | None:
        return self._own.task_file if self._own else None

    def code(self) -> dict[str, bytes]:
        """The Python files of someone's own domain, by their paths in its folder."""
        paths = sorted(path.relative_to(self.folder) for path in self.folder.rglob("*.py")) if self.folder else []
        mine = [p for p in paths if not any(part.startswith(".") or part == "site-packages" for part in p.parts)]
        return {path.as_posix(): Path(self.folder or "", path).read_bytes() for path in mine}

    def declaration(self) -> Domain:
        """The domain's code, with no policy and no data."""
        if self._own:
            return self._own.declaration()
        declared: Domain = import_module(self._package).domain
        return replace(declared, edition=EDITIONS[self.suite])

    def domain(self) -> Domain:
        if self._own:
            return self._own.domain()
        if self.suite != "builtin":
            return replace(self.declaration(), policy=self._release.policy(), tables=self._release.tables())
        policy = files(self._package).joinpath("policy.md").read_text(encoding="utf-8")
        tables = import_module(f"{self._package}.data").generate(self.seed)
        return replace(self.declaration(), policy=policy, tables=tables)

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        """`count` asks a generated suite for another number of tasks than its usual one."""
        if self._own:
            if split:
                raise InputError(f"{self.name} has no splits. Leave --split out, or give --task-file in its place.")
            return read_tasks(self._own.task_file, domain)
        if self.suite != "builtin":
            return self._release.tasks(split)
        split = (split or SPLITS[0]).lower()
        if split not in SPLITS:
            raise unknown("builtin split", split, SPLITS)
        generator = import_module(f"{self._package}.tasks")
        tasks: list[Task] = generator.generate(domain, self.seed, split, count or generator.COUNT)
        return tasks

    def user_guidelines(self) -> str | None:
        return None if self.suite == "builtin" else self._release.user_guidelines()

    @cached_property
    def _own(self) -> Folder | None:
        if self.name.lower() in BUILT_IN:
            return None
        if folder := self.name and find_folder(self.name):
            return folder
        raise unknown("domain", self.name, dict.fromkeys([*BUILT_IN, *installed()]))

    @property
    def _package(self) -> str:
        return f"tau_domains.{self.name.lower()}"

    @property
    def _release(self) -> Release:
        return Release(self.suite, self.name.lower(), self.data)
