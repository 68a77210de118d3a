"""Read the files of one of Sierra's releases, from a checkout or from the downloaded copy."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from tau_domains.domain import Domain
from tau_domains.errors import InputError
from tau_domains.source import Source
from tau_domains.suites import download, tau3_shapes
from tau_domains.suites.edition import Edition
from tau_domains.suites.sierra_tasks import UNREADABLE, cause_of, some_of
from tau_domains.task import Side
from tau_domains.text_files import read_text

T = TypeVar("T")


@dataclass(frozen=True)
class CheckoutSource(Source):
    """What Sierra's suites have in common."""

    upstream_words: bool = False
    """Its texts include the prompts and tool specifications in upstream's Python files. `wording.py` sets this."""

    published = True
    edition: ClassVar[Edition]
    default_split: ClassVar[str]

    def declaration(self) -> Domain:
        declared: Domain = import_module(f"tau_domains.{self.name}").domain
        return replace(declared, edition=self.edition)

    def texts(self) -> dict[str, str]:
        return self.data_texts() | (self._words if self.upstream_words else {})

    def data_texts(self) -> dict[str, str]:
        """Return the prompts that are in data files, and so are used with either wording."""
        return {}

    @abstractmethod
    def word_files(self) -> list[str]:
        """Return the paths of the Python files that `read_words` needs."""

    @abstractmethod
    def read_words(self) -> dict[str, str]:
        """Return upstream's prompts and tool specifications, by the names that `with_texts` knows."""

    @cached_property
    def _words(self) -> dict[str, str]:
        try:
            return self.read_words()
        except InputError as error:
            raise InputError(f"{error} To do without Sierra's prompts, give --wording ours.") from None

    @property
    def examples_file(self) -> str | None:
        """The path of upstream's few-shot examples, if it has any."""
        return None

    def tools_text(self, side: Side, specs: Sequence[Mapping[str, Any]], place: str) -> dict[str, str]:
        """Return a side's specifications as a text, having checked that they describe the tools that we run."""
        own = {name: set(tool.schema["properties"]) for name, tool in self.declaration().sides[side].items()}
        read = {spec["name"]: set(spec["parameters"].get("properties", ())) for spec in specs}
        if odd := next((name for name in (*read, *own) if own.get(name) != read.get(name)), None):
            raise InputError(
                f"The tools in {self.data / place if self.data else place} are not {self.suite}'s: {odd} is missing, "
                f"is new or has other arguments. Check out commit {download.REPOSITORIES[self.suite].commit[:7]}."
            )
        return {f"{side}_tools": json.dumps(specs)}

    def altered(self) -> str | None:
        words = self.word_files() if self.upstream_words else []
        if not (self.data and (names := download.altered(self.suite, self.name, self.data, words))):
            return None
        commit = download.REPOSITORIES[self.suite].commit[:7]
        return (
            f"In {self.data}, Sierra's files have been changed ({some_of([Path(name).name for name in names])}), so "
            f"the score may not be {self.suite}'s. Check out commit {commit}, or remove --data."
        )

    def read(self, name: str, parse: Callable[[str], T]) -> T:
        """Parse the file at this path in the repository. A parsing error becomes a message that names the file."""
        if self.data is not None and not self.data.is_dir():
            raise InputError(f"There is no folder {self.data}. {self.remedy}")
        path = self.data / name if self.data else download.fetch(self.suite, name)
        if not path.is_file():
            raise InputError(f"{path} is missing. {self.remedy}")
        try:
            return parse(read_text(path))
        except UNREADABLE as error:
            raise InputError(f"{path} is damaged: {cause_of(error)}. {self.remedy}") from None

    def holds(self, name: str) -> bool:
        """Tell whether a checkout was given and has this file. Older and newer ones have other files."""
        return self.data is not None and (self.data / name).is_file()

    @property
    def remedy(self) -> str:
        repository = download.REPOSITORIES[self.suite].name
        return f"Point --data at the root of a checkout of {repository}, or remove it to download the files."

    def checked_table(self, name: str, records: Any) -> dict[str, Any]:
        """Check a table's records now. Damage that showed only inside a tool would be charged to the agent."""
        if not isinstance(records, dict) or not records:
            raise ValueError(f"the table {name} holds no records")
        required = tau3_shapes.required_keys(self.name, name)
        for key, record in records.items():
            tau3_shapes.check_keys(key, name, record, required)
        return records


def not_empty(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text
