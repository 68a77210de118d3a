"""Make banking's policy from upstream's prompt files."""

import re
from collections.abc import Callable, Iterable

from tau_domains.database import Database, Record
from tau_domains.documents.retrieval import OPENAI, QWEN, Retrieval
from tau_domains.documents.table import DOCUMENTS

REQUIRED_MARKER = "{{required_documents}}"
"""Stays in the domain's policy, because each task fills it in."""
REQUIRED = "_required_documents"
"""The table whose keys name the documents to put there. Only `golden_retrieval` fills it."""

_PROVIDERS = {OPENAI: ("OpenAI API", "text-embedding-3-large"), QWEN: ("OpenRouter", "qwen3-embedding-8b")}


def make_policy(retrieval: Retrieval, read_prompt: Callable[[str], str], documents: dict[str, Record]) -> str:
    policy = re.sub(
        r"\{\{component:(\w+)\}\}",
        lambda found: read_prompt(f"components/{found[1]}.md"),
        read_prompt(retrieval.prompt),
    )
    if retrieval.embedder:
        provider, model = _PROVIDERS[retrieval.embedder]
        sentence = f"The `KB_search_dense` tool uses **{provider}** with embedding model `{model}` for dense retrieval."
        policy = policy.replace("{{all_tools_dense_instructions}}", sentence)
    return policy.replace("{{full_knowledge_base}}", _joined(documents.values()))


def with_required_documents(policy: str, db: Database) -> str:
    if REQUIRED_MARKER not in policy:
        return policy
    return policy.replace(REQUIRED_MARKER, _joined(db[DOCUMENTS][key] for key in db[REQUIRED]))


def _joined(documents: Iterable[Record]) -> str:
    return "\n\n---\n\n".join(f"## {document['title']}\n\n{document['content']}" for document in documents)
