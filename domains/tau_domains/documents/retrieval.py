"""The 20 configurations of search tools, under upstream's names."""

from dataclasses import dataclass

OPENAI, QWEN = "openai/text-embedding-3-large", "openrouter/qwen/qwen3-embedding-8b"
RERANKER = "openai/gpt-5.2"
"""Upstream's reranker, which it runs with low reasoning effort."""


@dataclass(frozen=True)
class Retrieval:
    tools: tuple[str, ...]
    """The names of the search tools, in the order in which they are offered."""
    prompt: str
    """The file of upstream's from which banking's policy is made."""
    embedder: str | None = None
    """Upstream's embedding model, if there is a dense search. `KB_search` uses BM25 without one."""
    reranked: bool = False
    writable: bool = False
    """The shell may change its folder."""
    top_k: int = 10
    grep_top_k: int = 10
    case_sensitive: bool = False
    """For `grep`."""
    reranker_min_score: int = 5


def _classic(name: str, prompt: str, embedder: str | None) -> dict[str, Retrieval]:
    alone, with_grep = f"classic_rag_{prompt}_no_grep.md", f"classic_rag_{prompt}.md"
    return {
        name: Retrieval(("KB_search",), alone, embedder),
        f"{name}_grep": Retrieval(("KB_search", "grep"), with_grep, embedder),
        f"{name}_reranker": Retrieval(("KB_search",), alone, embedder, reranked=True),
        f"{name}_reranker_grep": Retrieval(("KB_search", "grep"), with_grep, embedder, reranked=True),
    }


_ALL_TOOLS = ("KB_search_bm25", "KB_search_dense", "shell")
RETRIEVALS = {
    "alltools": Retrieval(_ALL_TOOLS, "all_tools.md", OPENAI),
    "alltools-qwen": Retrieval(_ALL_TOOLS, "all_tools.md", QWEN),
    "terminal_use": Retrieval(("shell",), "agentic_search.md"),
    "terminal_use_write": Retrieval(("shell",), "agentic_search_write.md", writable=True),
    **_classic("bm25", "bm25", None),
    **_classic("openai_embeddings", "openai", OPENAI),
    **_classic("qwen_embeddings", "qwen", QWEN),
    "grep_only": Retrieval(("grep",), "grep_only.md"),
    "golden_retrieval": Retrieval((), "required_docs.md"),
    "full_kb": Retrieval((), "full_kb.md"),
    "no_knowledge": Retrieval((), "no_knowledge.md"),
}
PLAIN_INSTALL = "bm25_grep"
"""The fullest configuration that needs no model and no extra."""
