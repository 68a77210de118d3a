"""The search tools over a domain's documents. All sessions share one `Search`, and so its indexes."""

import asyncio
import threading
import time
from collections.abc import Collection, Coroutine, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from tau_domains.database import Database
from tau_domains.documents import rerank as reranking
from tau_domains.documents.bm25 import BM25Index
from tau_domains.documents.grep import Grep
from tau_domains.documents.retrieval import RERANKER, Retrieval
from tau_domains.documents.shell import Shell
from tau_domains.documents.table import DOCUMENTS, Document, Hit, best, documents_of, format_hits
from tau_domains.domain import Domain
from tau_domains.errors import InputError, Refusal
from tau_domains.tools import Tool

if TYPE_CHECKING:
    from tau_domains.documents.dense import DenseIndex, Embedder, Progress, Vectors

T = TypeVar("T")

SCRATCH: ContextVar[dict[str, Any]] = ContextVar("scratch")
"""The `Database.scratch` of the session that is searching, by which a model's cost goes to the right episode."""


class Search:
    """Searches documents in one configuration. It holds no key: the server's owner hands it models in `connect`."""

    def __init__(
        self,
        documents: Sequence[Document],
        retrieval: Retrieval,
        query_prefix: str = "",
        rerank_prompt: str = reranking.PROMPT,
    ) -> None:
        self.documents, self.retrieval = documents, retrieval
        self._query_prefix, self._rerank_prompt = query_prefix, rerank_prompt
        self._grep = Grep(documents) if "grep" in retrieval.tools else None
        self._shell = Shell(documents) if "shell" in retrieval.tools else None
        self._bm25: BM25Index | None = None
        self._indexing = threading.Lock()
        self._dense: DenseIndex | None = None
        self._rerank: reranking.Rerank | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def lacks_shell(self) -> bool:
        """Whether it offers `shell`, but the extra `banking` is not installed."""
        return "shell" in self.retrieval.tools and find_spec("bashkit") is None

    @property
    def roles(self) -> dict[str, str]:
        """The models that it needs, each with upstream's choice for it."""
        needed = {"embedder": self.retrieval.embedder, "reranker": RERANKER if self.retrieval.reranked else None}
        return {role: model for role, model in needed.items() if model}

    @property
    def vectors(self) -> "Vectors | None":
        """The documents' vectors, once they are embedded."""
        return self._dense.vectors if self._dense else None

    async def connect(
        self,
        embedder: "Embedder | None" = None,
        rerank: reranking.Rerank | None = None,
        progress: "Progress | None" = None,
        vectors: "Vectors | None" = None,
    ) -> None:
        """Take the models that the configuration needs, and embed the documents that are not in the cache.

        The models are always called on this event loop. Until then, a search that needs one crashes. With the
        `vectors` of an earlier connection to the same embedder, the cache is not used.
        """
        self._loop, self._rerank = asyncio.get_running_loop(), rerank
        if embedder and self.retrieval.embedder:
            from tau_domains.documents.dense import DenseIndex, build_index  # numpy is slow to import

            texts = [document.content for document in self.documents]
            self._dense = (
                await build_index(embedder, texts, progress) if vectors is None else DenseIndex(embedder, vectors)
            )

    def ranked(self, query: str, dense: bool, k: int | None = None) -> str:
        """Return the best documents as text. As upstream, `k` can only shorten the list."""
        started = time.perf_counter()
        hits = self._by_embeddings(query) if dense else self.by_bm25(query)
        found = time.perf_counter()
        if self.retrieval.reranked and hits:
            if not self._rerank:
                raise RuntimeError("no reranker is connected")
            least = self.retrieval.reranker_min_score
            hits = self._await(reranking.reranked(self._rerank, self._rerank_prompt, query, hits, least))
        ended = time.perf_counter()
        a, b, c = (int(1000 * seconds) for seconds in (found - started, ended - found, ended - started))
        text = format_hits(hits[:k]) or "No relevant documents found."
        return f"{text}\n\n[Timing: retrieval={a}ms, reranking={b}ms, total={c}ms]"

    def by_bm25(self, query: str) -> list[Hit]:
        if not query.strip():
            return []
        with self._indexing:
            self._bm25 = self._bm25 or BM25Index([document.content for document in self.documents])
        return best(self.documents, self._bm25.scores(query), self.retrieval.top_k)

    def _by_embeddings(self, query: str) -> list[Hit]:
        if not query.strip():
            raise Refusal("The query is empty.")
        if not self._dense:
            raise RuntimeError("no embedder is connected")
        return best(self.documents, self._await(self._dense.scores(self._query_prefix + query)), self.retrieval.top_k)

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait on the call's own thread for work on the loop to which the models' connections belong."""
        assert self._loop
        here = None
        with suppress(RuntimeError):
            here = asyncio.get_running_loop()
        if here is self._loop or not self._loop.is_running():
            work.close()
            raise RuntimeError("this search must be called from another thread, while the loop of `connect` runs")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def tools(self) -> list[Tool]:
        """Return the tools that the configuration offers."""
        retrieval = self.retrieval

        def KB_search(db: Database, query: str) -> str:
            """Find the documents that best fit a query, and return them whole.

            Args:
                query: What to look for.
            """
            SCRATCH.set(db.scratch)
            return self.ranked(query, dense=retrieval.embedder is not None)

        def KB_search_bm25(db: Database, query: str, k: int = 10) -> str:
            """Find the documents that best fit a query's words, and return them whole.

            Args:
                query: The words to look for.
                k: How many documents to return, up to 10.
            """
            return self.ranked(query, dense=False, k=int(k))

        def KB_search_dense(db: Database, query: str, k: int = 10) -> str:
            """Find the documents that are closest to a query in meaning, and return them whole.

            Args:
                query: What to look for.
                k: How many documents to return, up to 10.
            """
            SCRATCH.set(db.scratch)
            return self.ranked(query, dense=True, k=int(k))

        def grep(db: Database, pattern: str) -> str:
            """Find the documents that a regular expression matches most often, and return them whole.

            Args:
                pattern: A regular expression in Python's syntax, such as 'refund|return'.
            """
            assert self._grep
            return self._grep.search(pattern, retrieval.grep_top_k, ignore_case=not retrieval.case_sensitive)

        def shell(db: Database, command: str) -> str:
            """Run a shell command in a folder that holds each document as a Markdown file. INDEX.md lists them.

            Args:
                command: A command such as 'grep -ril refund .'.
            """
            assert self._shell
            return self._shell.run(command, db.scratch if retrieval.writable else None)

        known = {tool.name: tool for tool in map(Tool, (KB_search, KB_search_bm25, KB_search_dense, grep, shell))}
        return [known[name] for name in retrieval.tools]


def refuse_unmet_needs(search: Search, given: Collection[str], without: str, *, published: bool) -> None:
    """Raise `InputError` if the extra or a role's model is missing. `without` is a command that needs neither."""
    needs = [
        f"--{role} PROVIDER/MODEL (upstream's is {model})" for role, model in search.roles.items() if role not in given
    ]
    if search.lacks_shell:
        needs.append("the shell (pip install 'tau-harness[banking]')")
    if needs:
        caution = ", though its score is not comparable with the leaderboard's" if published else ""
        raise InputError(f"This --retrieval needs {' and '.join(needs)}. This works without{caution}: {without}")


def with_search(domain: Domain, retrieval: Retrieval, **wording: str) -> Domain:
    """Return the domain with search tools over its table of documents, ahead of its own tools.

    `wording` may hold the `query_prefix` and `rerank_prompt` of `Search`.
    """
    search = Search(documents_of(domain.tables.get(DOCUMENTS, {})), retrieval, **wording)
    return replace(domain, tools=[*search.tools(), *domain.tools], search=search, quick=False)
