"""The interface through which one suite of one domain is loaded. `catalog.py` lists the implementations."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from tau_domains.database import Tables
from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.task import Task


@dataclass(frozen=True)
class Source(ABC):
    """Loads a domain's tools, policy, data and tasks. Tasks load separately, because a server never holds them."""

    name: str
    suite: str
    data: Path | None = None
    seed: int = 0
    options: Mapping[str, str] = field(default_factory=dict)
    """The settings that only some domains take, by name."""

    published: ClassVar[bool] = False
    """It is one of Sierra's releases, which is downloaded or read from `data`."""
    generated: ClassVar[bool] = False
    """Its data and tasks come from `seed`."""
    own_words: ClassVar[bool] = True
    """This project has descriptions of its tools. If not, they come from Sierra's files with either wording."""
    default_split: ClassVar[str] = "test"
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The values that each of its `options` may have. The first is the default."""

    @abstractmethod
    def declaration(self) -> Domain:
        """Return the domain's code, with no policy and no data."""

    @abstractmethod
    def domain(self) -> Domain:
        """Return the domain with its policy and data."""

    @abstractmethod
    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        """Return a split's tasks. `count` asks a generated suite for another number than its usual one."""

    def restored(self, policy: str, tables: Tables) -> Domain:
        """Return today's tools over the policy and data that a run stored."""
        return replace(self.declaration(), policy=policy, tables=tables)

    def texts(self) -> dict[str, str]:
        """Return the prompts that come with the suite's data, by name."""
        return {}

    def listed(self) -> Domain:
        """Return the declaration with its tools described as `domain` describes them."""
        return self.declaration()

    @property
    def lacking(self) -> str | None:
        """A file of words that `data` lacks. Only agents that read nothing can run without it."""
        return None

    def refuse_if_lacking(self) -> None:
        if self.data and self.lacking:
            raise InputError(
                f"{self.data / self.lacking} is missing, and without it only oracle, null and replay run on "
                f"{self.name}. Point --data at a whole checkout, or remove --data to download the files."
            )

    def altered(self) -> str | None:
        """Return a warning if the files are not those of the release that the suite names."""
        return None

    def code(self) -> dict[str, bytes]:
        """Return the Python files of a user's own domain, by their paths in its folder."""
        return {}

    @property
    def folder(self) -> Path | None:
        """The folder of a user's own domain."""
        return None

    @property
    def task_file(self) -> Path | None:
        """The task file of a user's own domain."""
        return None
