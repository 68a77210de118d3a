"""Have a model rate each document that a search found, and keep the best."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from tau_domains.documents.table import Hit
from tau_domains.errors import Refusal

Rerank = Callable[[str], Awaitable[str]]
"""Sends one user message and returns the reply's text. It does its own retrying, and raises when it gives up."""

_ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"relevance_score": {"type": "integer"}},
    "required": ["relevance_score"],
    "additionalProperties": False,
}
RESPONSE_FORMAT = {"type": "json_schema", "json_schema": {"name": "rating", "schema": _ANSWER_SCHEMA, "strict": True}}
"""The form of reply to ask the model for. A bare number is understood too."""
PROMPT = """Rate from 0 to 10 how well the document answers the query. Reply as {{"relevance_score": N}}.

<query>
{}
</query>

<document>
{}
</document>"""

_RATING = re.compile(r'relevance_score"?\s*:\s*"?(-?\d{1,9})|\A\s*(-?\d{1,9})\s*\Z')


async def reranked(rerank: Rerank, prompt: str, query: str, hits: Sequence[Hit], least: int) -> list[Hit]:
    """Return the hits rated `least` or more, with their ratings as scores.

    Upstream drops a document whose request failed. Here the failure is raised, or an outage would pass for a bad agent.
    """
    requests = (rerank(prompt.format(query, hit.document.content)) for hit in hits)
    rated = []
    for hit, reply in zip(hits, await asyncio.gather(*requests, return_exceptions=True), strict=True):
        if isinstance(reply, Refusal) and len(query) < len(hit.document.content):  # so it is not the agent's doing
            raise ValueError(f"the document {hit.document.id} is too long for the reranker")
        if isinstance(reply, BaseException):
            raise reply
        if not (found := _RATING.search(reply)):
            raise ValueError(f"the reranker's reply holds no relevance_score: {reply[:100]!r}")
        rated.append(Hit(hit.document, min(max(int(found[1] or found[2]), 0), 10)))
    return sorted((hit for hit in rated if hit.score >= least), key=lambda hit: -hit.score)
