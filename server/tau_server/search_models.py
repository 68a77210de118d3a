"""Give a server's search the models that it needs. A server holds no key, so it calls only addresses that need none."""

import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple

import anyio
import httpx2
from rich.console import Console
from rich.progress import Progress

from tau_domains.documents.rerank import RESPONSE_FORMAT
from tau_domains.documents.retrieval import PLAIN_INSTALL
from tau_domains.documents.search import refuse_unmet_needs
from tau_domains.domain import Domain
from tau_domains.errors import InputError, Refusal
from tau_domains.source import Source
from tau_server.console import is_verbose, notice
from tau_server.http_client import http_client
from tau_server.shell import quote

QUERY_TOO_LONG = "The query is too long. Shorten it."
_PAUSES = (0.25, 1, 4)  # seconds before each new try
_TOO_LONG = re.compile(r"too (?:long|large)|context.(?:length|size|window)|less than \d+ tokens", re.IGNORECASE)


class Endpoint(NamedTuple):
    model: str | None
    base_url: str | None


@contextmanager
def embedding_progress() -> Iterator[Callable[[int, int], None]]:
    """Show how far the documents are embedded: a bar on a terminal, and a line for each quarter in a log."""
    console, quarters = Console(stderr=True), set[int]()
    bar = Progress(console=console, transient=True)
    line = bar.add_task("Embedding documents")

    def show(done: int, total: int) -> None:
        if console.is_terminal and is_verbose():
            bar.start()
            bar.update(line, completed=done, total=total)
        elif (quarter := 4 * done // total) not in quarters:
            quarters.add(quarter)
            notice(f"Embedding documents: {done} of {total}")

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


@asynccontextmanager
async def connected(source: Source, domain: Domain, endpoints: Mapping[str, Endpoint]) -> AsyncIterator[None]:
    """Check the flags against what the domain's search needs, and connect it while the server runs."""
    search, given = domain.search, [role for role, endpoint in endpoints.items() if any(endpoint)]
    for role in given:
        _check(role, endpoints[role], needed=search is not None and role in search.roles)
    if search:
        data = ("--data", source.data) if source.data else ()
        plain = quote("tau-server", source.name, *data, "--retrieval", PLAIN_INSTALL)
        refuse_unmet_needs(search, given, plain, published=source.published)
    if not (search and given):
        yield
        return
    from tau_domains.documents.dense import Embedder, vectors_in  # numpy is slow to import

    async with http_client() as http:

        async def embed(texts: list[str]) -> list[Any]:
            return vectors_in(await _post(http, endpoints["embedder"], "embeddings", {"input": texts}))

        async def rerank(prompt: str) -> str:
            request = {"messages": [{"role": "user", "content": prompt}], "response_format": RESPONSE_FORMAT}
            body = await _post(http, endpoints["reranker"], "chat/completions", request)
            return str(body["choices"][0]["message"]["content"])

        embedder = Embedder("{} at {}".format(*endpoints["embedder"]), embed) if "embedder" in given else None
        try:
            with embedding_progress() as progress:
                await search.connect(embedder, rerank, progress)
        except Refusal:
            raise InputError("A document is too long for the embedder. Name one that reads longer texts.") from None
        yield


def _check(role: str, endpoint: Endpoint, *, needed: bool) -> None:
    if not needed:
        raise InputError(f"--{role} is for a --retrieval that uses one. Choose such a one, or leave it out.")
    if not ("/" in (endpoint.model or "") and re.fullmatch(r"https?://[^@?]+", endpoint.base_url or "")):
        raise InputError(
            f"tau-server holds no key. Give --{role} openai/NAME with the --{role}-base-url of an OpenAI-compatible "
            "server or gateway that needs none, such as http://localhost:8000/v1."
        )


async def _post(http: httpx2.AsyncClient, endpoint: Endpoint, route: str, request: dict[str, Any]) -> Any:
    url = f"{str(endpoint.base_url).rstrip('/')}/{route}"
    for pause in (*_PAUSES, 0):
        try:
            response = await http.post(url, json={"model": str(endpoint.model).partition("/")[2], **request})
            if response.is_success:
                return response.json()
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            cause = type(error).__name__
        else:
            cause = f"status {response.status_code}"
            if response.status_code != 429 and _TOO_LONG.search(response.text):
                raise Refusal(QUERY_TOO_LONG)
            if response.status_code < 500 and response.status_code not in (408, 429):
                break
        await anyio.sleep(pause)
    raise InputError(f"{endpoint.model} failed ({cause}). Check that it answers at {url}.")
