"""The embedder and the reranker of a run: check them, hand them to the domain's search, and count what they cost."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import anyio

from tau_domains.documents.rerank import RESPONSE_FORMAT
from tau_domains.documents.retrieval import PLAIN_INSTALL, RERANKER
from tau_domains.documents.search import SCRATCH, Search, refuse_unmet_needs
from tau_domains.errors import InputError, Refusal, warn
from tau_harness.config.model import ModelConfig
from tau_harness.config.settings import RULES, Need, Settings, flag
from tau_harness.models import advice
from tau_harness.models.client import Model, ModelFault, Overflow, ProviderError
from tau_harness.models.text import spoken
from tau_harness.results.types import Episode, Usage
from tau_harness.suites.benchmark import Benchmark
from tau_server.control_client import SessionHandle
from tau_server.search_models import QUERY_TOO_LONG, embedding_progress
from tau_server.shell import quote

if TYPE_CHECKING:
    from tau_domains.documents.dense import Vectors

ROLES = {"embedder": Need.EMBEDDER, "reranker": Need.RERANKER}
# The shares of --tool-timeout that one try may take, and all tries. The rest leaves time to name the cause.
ONE_TRY, ALL_TRIES = 0.4, 0.9
_USAGE = "usage"


def search_configs(settings: Settings, benchmark: Benchmark) -> dict[str, ModelConfig]:
    """Return the models that this process must call for an agent's searches, or refuse a run that lacks one."""
    if not (search := benchmark.domain.search):
        return {}
    given = [role for role in search.roles if getattr(settings, role)]
    if not settings.remote:
        refuse_unmet_needs(search, given, _plain_command(settings), published=benchmark.suite.upstream)
    for role in given:
        if benchmark.suite.upstream and _bare(getattr(settings, role)) != _bare(search.roles[role]):
            warn(
                f"The {role} is not upstream's, so the score is not comparable with the leaderboard's. For that, "
                f"give --{role} {search.roles[role]}."
            )
    configs = {} if settings.remote else {role: ModelConfig.of(settings, role, None) for role in given}
    if reranker := configs.get("reranker"):
        effort = {"reasoning_effort": "low"} if _bare(reranker.model) == _bare(RERANKER) else {}
        configs["reranker"] = replace(
            reranker, params={"response_format": RESPONSE_FORMAT, **effort, **reranker.params}
        )
    return configs


def _bare(model: str) -> str:
    return model.rpartition("/")[2].lower()


def _plain_command(settings: Settings) -> str:
    """Return the same run as a command, with the search that the plain install has."""
    words: list[object] = []
    for name in RULES:
        if not (settings.is_default(name) or name.startswith(("retrieval", "suite", "wording", "resume", *ROLES))):
            value = getattr(settings, name)
            for one in value if isinstance(value, tuple | list) else [value]:
                words += [flag(name)] if one is True else [flag(name), one]
    return quote("tau-harness", *words, "--retrieval", PLAIN_INSTALL)


def charge_searches(session: SessionHandle, episode: Episode, settings: Settings) -> None:
    """Have what a session's searches cost added to its episode."""
    if session.scratch is not None:
        session.scratch[_USAGE] = episode.usage
    else:  # a running server does not say
        episode.usage |= {role: Usage(dollars=None) for role in ROLES if getattr(settings, role)}


class SearchModels:
    def __init__(self, search: Search, models: Mapping[str, Model], settings: Settings) -> None:
        self._search, self._models, self._seconds = search, models, settings.tool_timeout
        self._try_seconds = min(settings.request_timeout, ONE_TRY * settings.tool_timeout)

    async def check_embedder(self) -> Usage:
        usage: dict[str, Usage] = {}
        await self._embed_before_run(["OK"], usage)
        return usage["embedder"]

    async def connect(self, vectors: "Vectors | None" = None) -> Usage:
        """Let searches call the models on this event loop. Return what it cost to embed any documents."""
        usage, embedder = {"embedder": Usage()}, None
        if model := self._models.get("embedder"):
            from tau_domains.documents.dense import Embedder  # numpy is slow to import

            async def embed(texts: list[str]) -> list[Any]:
                if SCRATCH.get(None) is None:
                    return await self._embed_before_run(texts, usage)
                with self._in_a_search("embedder") as spent:
                    return await model.embed(texts, spent, self._try_seconds)

            embedder = Embedder(_cache_name(model.role), embed)
        with embedding_progress() as progress:
            await self._search.connect(
                embedder, self._rerank, progress, self._search.vectors if vectors is None else vectors
            )
        return usage["embedder"]

    async def _embed_before_run(self, texts: list[str], usage: dict[str, Usage]) -> list[Any]:
        model = self._models["embedder"]
        try:
            return await model.embed(texts, usage, checking=True)
        except ModelFault as fault:
            problem, step = f"cannot read a document. {fault}", "Name one that reads longer texts."
        except ProviderError as error:
            problem, step = (
                f"failed: {error.cause}",
                advice.after_failed_check(model.role, error.fault, error.cause, False),
            )
        raise InputError(f"The embedder model {model.role.model} {problem.rstrip('.')}. {step}")

    async def _rerank(self, prompt: str) -> str:
        with self._in_a_search("reranker") as spent:
            reply = await self._models["reranker"].complete([{"role": "user", "content": prompt}], spent)
        return spoken(reply.get("content") or "")

    @contextmanager
    def _in_a_search(self, role: str) -> Iterator[dict[str, Usage]]:
        """Yield the usage of the episode that is searching, and give up in time."""
        try:
            with anyio.fail_after(ALL_TRIES * self._seconds):
                yield SCRATCH.get().get(_USAGE, {})
        except Overflow:
            raise Refusal(QUERY_TOO_LONG) from None
        except TimeoutError:
            raise TimeoutError(
                f"the {role} gave no result within --tool-timeout, which is {self._seconds:g} s"
            ) from None


def _cache_name(config: ModelConfig) -> str:
    """Name all that can change a model's vectors."""
    params = {name: value for name, value in config.request_params.items() if name != "extra_headers"}
    where = f" at {config.base_url}" if config.base_url else ""
    return config.model + where + (f" with {json.dumps(params, sort_keys=True)}" if params else "")
