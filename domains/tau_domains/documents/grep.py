"""Rank documents by how often a regular expression matches them."""

from collections.abc import Sequence

from tau_domains.documents.table import Document, best, format_hits
from tau_domains.documents.workers import Workers
from tau_domains.errors import Refusal

SECONDS = 10


class Grep:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._workers = Workers("regex", [document.content for document in documents], {})

    def search(self, pattern: str, count: int, ignore_case: bool) -> str:
        hits = []
        if pattern.strip():
            answer = self._workers.ask("grep", SECONDS, pattern=pattern, ignore_case=ignore_case)
            if "limit" in answer:
                raise Refusal(f"The pattern needs too much {answer['limit']}. Use a simpler one.")
            hits = [hit for hit in best(self._documents, answer["counts"], count) if hit.score]
        return format_hits(hits) or f"No matches found for pattern: {pattern}"
