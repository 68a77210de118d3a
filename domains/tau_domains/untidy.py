"""What grading is to overlook in real records: timestamps, generated ids and the wording of free text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from tau_domains.database import Database
from tau_domains.domain import Domain
from tau_domains.new_ids import names_new_ids
from tau_domains.task import Task


@dataclass(frozen=True)
class Untidy:
    """A domain's rules together with a task's. A field is named as `table.field.inner`, where * stands for any text."""

    ignore: Sequence[str]
    generated: Mapping[str, Sequence[str]]
    loose: Mapping[str, Sequence[str]]
    start: Database
    """The state before the episode, which tells what is new."""

    @classmethod
    def of(cls, domain: Domain, task: Task, start: Database) -> "Untidy":
        tables = {**domain.generated, **task.generated}
        generated = {name: [*domain.generated.get(name, ()), *task.generated.get(name, ())] for name in tables}
        loose = {**dict.fromkeys(task.judged, ()), **domain.loose, **task.loose}
        return cls([*domain.ignore, *task.ignore], generated, loose, start)

    def __bool__(self) -> bool:
        return bool(self.ignore or self.generated or self.loose)

    def ignores(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.ignore)

    def words(self, name: str) -> list[str] | None:
        """Return the words asked of a field of free text, or None if it is graded exactly."""
        lists = [words for pattern, words in self.loose.items() if fnmatchcase(name, pattern)]
        return [word for words in lists for word in words] if lists else None


def logs_changes(domain: Domain, task: Task) -> bool:
    """Tell whether an episode must log what each call changed, since running the calls again would not show it."""
    declared = bool(domain.generated or task.generated or task.judged)
    return declared or not domain.replayable or any(map(names_new_ids, task.actions))


def holds(text: str, word: str) -> bool:
    """Tell whether a word of the text starts with this one, in any letter case. A number must be whole."""
    word = " ".join(word.casefold().split())
    start = r"(?<![a-z0-9])" if word[:1].isascii() else ""  # some scripts put no spaces between words
    end = r"(?![.,]?\d)" if word[-1:].isdigit() else ""
    return bool(re.search(start + re.escape(word) + end, " ".join(text.casefold().split())))


def named_values(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yield each plain value within a record, with the name of its field. A list adds nothing to the name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from named_values(item, f"{name}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from named_values(item, name)
    else:
        yield name, value
