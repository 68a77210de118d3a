"""The table of documents, and the text in which a search returns them."""

import heapq
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tau_domains.database import Record

DOCUMENTS = "_documents"
"""The table's name. It maps an id to a `title` and a `content`, in the order that breaks ties, and is never written."""


class Document(NamedTuple):
    id: str
    title: str
    content: str

    @property
    def file_name(self) -> str:
        """The name of its file in the shell's folder."""
        return re.sub(r"[^\w.-]", "_", self.id) + ".md"


class Hit(NamedTuple):
    document: Document
    score: float


def documents_of(table: dict[str, Record]) -> list[Document]:
    return [Document(key, record["title"], record["content"]) for key, record in table.items()]


def best(documents: Sequence[Document], scores: Sequence[float], count: int) -> list[Hit]:
    """Return the documents with the highest scores. Equal scores keep the documents' order."""
    return [Hit(documents[i], scores[i]) for i in heapq.nlargest(count, range(len(scores)), key=scores.__getitem__)]


def format_hits(hits: Iterable[Hit]) -> str:
    return "\n".join(
        f"{number}. {document.title}\n   ID: {document.id}\n   Score: {score:.4f}\n   Content: {document.content}\n"
        for number, (document, score) in enumerate(hits, 1)
    )


def ids_in(text: str) -> list[str]:
    """Return the ids in a text that `format_hits` wrote."""
    return re.findall(r"^   ID: (.+)\n   Score: \S+\n   Content: ", text, re.MULTILINE)
