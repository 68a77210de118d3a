"""Tell from an episode's calls which documents the agent was shown. That tells a bad search from a bad decision."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tau_domains.documents.search import Search
from tau_domains.documents.table import Document, ids_in
from tau_domains.domain import Domain
from tau_domains.task import Task

_NUMBERED = re.compile(r"^\s*\d+[-:\t]")  # as by grep -n, cat -n and nl
_FILE_FIRST = re.compile(r"^(?:\S*?/)?([\w.-]+?\.md)[-:](.*)")
_DISTINCTIVE = 20  # a shorter line could come from anywhere, unless its file is named


class SearchMade(NamedTuple):
    tool: str
    query: str
    """The query, pattern or command."""
    shown: list[str]
    """The ids of the documents of which it showed any content, in order."""


class Seen(NamedTuple):
    searches: list[SearchMade]
    unseen: list[str]
    """The ids of the task's required documents of which nothing was shown. A title or file name does not count."""
    partly_seen: list[str]
    """Those of which the shell showed only some lines."""


def what_was_seen(
    domain: Domain, task: Task, calls: Iterable[tuple[str, Mapping[str, Any] | None, str]]
) -> Seen | None:
    """Give the account from the name, arguments and result of each of the agent's calls. Nothing is searched again.

    A domain without documents has no account.
    """
    if (search := domain.search) is None:
        return None
    documents = {document.id: document for document in search.documents}
    searches, whole = [], set[str]()
    lines: dict[str, set[str]] = defaultdict(set)
    for name, arguments, text in calls:
        if name not in search.retrieval.tools:
            continue
        if name == "shell":
            found = _line_index(search).read(text)
            for key, some in found.items():
                lines[key] |= some
            shown = list(found)
        else:
            shown = [key for key in ids_in(text) if key in documents]
            whole.update(shown)
        query = next((value for value in (arguments or {}).values() if isinstance(value, str)), "")
        searches.append(SearchMade(name, query, shown))

    policy = domain.policy_for(task.setup)
    whole.update(key for key in task.documents if key in documents and documents[key].content in policy)
    left = [key for key in task.documents if key not in whole]
    return Seen(
        searches,
        unseen=[key for key in left if not lines[key]],
        partly_seen=[key for key in left if lines[key] and not lines[key] >= _lines(documents[key].content)],
    )


class _LineIndex:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._lines = {document.id: _lines(document.content) for document in documents}
        self._by_file = {document.file_name: document.id for document in documents}
        self._holders: dict[str, list[str]] = defaultdict(list)
        for key, lines in self._lines.items():
            for line in lines:
                self._holders[line].append(key)

    def read(self, output: str) -> dict[str, set[str]]:
        """Return the lines of each document that a command printed.

        A document counts if one of its lines has the file's name in front, or is in no other document.
        """
        found: dict[str, set[str]] = defaultdict(set)
        nameless: set[str] = set()
        for line in output.split("\n"):
            if (named := _FILE_FIRST.match(line)) and (key := self._by_file.get(named[1])):
                if lines := _readings(named[2]) & self._lines[key]:
                    found[key] |= lines
                continue
            for reading in _readings(line):
                nameless.add(reading)
                if len(holders := self._holders.get(reading, [])) == 1 and len(reading) >= _DISTINCTIVE:
                    found[holders[0]].add(reading)
        return {key: lines | (nameless & self._lines[key]) for key, lines in found.items()}


@lru_cache(maxsize=2)
def _line_index(search: Search) -> _LineIndex:
    return _LineIndex(search.documents)


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")} - {""}


def _readings(line: str) -> set[str]:
    return {line.strip(), _NUMBERED.sub("", line).strip()}
