"""Dense search and the reranker, with the functions that the server's owner hands them."""

import asyncio
from pathlib import Path

import httpx2
import pytest

from support.banking import load
from support.commands import require
from support.documents import CONTENTS, library
from support.embedding_server import EmbeddingServer, installed_model
from tau_domains.documents.dense import Embedder
from tau_domains.documents.table import ids_in
from tau_domains.errors import InputError
from tau_domains.task import Action
from tau_server.control_client import LocalControl
from tau_server.rules import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio


async def search(domain, query, name="KB_search"):
    return await asyncio.to_thread(domain.call, domain.open(), name, {"query": query})


def by_letters(asked, model="letters", letters="aeiou"):
    async def embed(texts):
        asked.extend(texts)
        return [[text.count(letter) + 1 for letter in letters] for text in texts]

    return Embedder(model, embed)


async def test_a_real_model_finds_by_meaning_and_a_second_run_embeds_no_document():
    require(installed_model(), "needs all-MiniLM-L6-v2: see tests/support/embedding_server.py")
    with EmbeddingServer(installed_model()) as server:
        async with httpx2.AsyncClient(base_url=server.url, trust_env=False, timeout=60) as client:

            async def embed(texts):
                answer = await client.post("/embeddings", json={"model": "minilm", "input": texts})
                return [entry["embedding"] for entry in answer.raise_for_status().json()["data"]]

            queries = {
                "my wallet was stolen with my Mastercard": "cards/lost",
                "may I bring my puppy": "pets",
                "price of using an ATM overseas": "fees",
            }
            for documents in (list(CONTENTS.values()), []):
                domain, server.texts = library("alltools"), []
                await domain.search.connect(Embedder("minilm", embed))
                for query, key in queries.items():
                    assert ids_in((await search(domain, query, "KB_search_dense")).text)[0] == key
                assert server.texts == [*documents, *queries]

            server.down = True
            assert (await search(domain, "fees", "KB_search_dense")).status == "crashed"


async def test_the_cache_is_by_model_and_content_and_survives_damage():
    async def embedded(contents=CONTENTS, model="letters"):
        asked, told = [], []
        domain = library("openai_embeddings", contents)
        await domain.search.connect(by_letters(asked, model), progress=lambda *counts: told.append(counts))
        assert told == ([(0, len(asked)), (len(asked), len(asked))] if asked else [])
        return asked

    assert len(await embedded()) == 5
    assert await embedded({**CONTENTS, "fees": "New fees."}) == ["New fees."]
    for path, damage in zip(sorted(Path("cache").rglob("*.npy")), [b"", b"junk"] * 3, strict=True):
        path.write_bytes(damage)
    assert len(await embedded()) == 5
    assert await embedded() == []
    assert len(await embedded(model="another")) == 5


async def test_an_interrupted_embedding_keeps_its_finished_batches():
    contents, asked = {str(n): f"text {n}" for n in range(40)}, []

    async def failing_second(texts):
        if asked:
            raise ConnectionError
        return await by_letters(asked).embed(texts)

    with pytest.raises(ConnectionError):
        await library("openai_embeddings", contents).search.connect(Embedder("letters", failing_second))
    await library("openai_embeddings", contents).search.connect(by_letters(asked))
    assert asked == list(contents.values())


@pytest.mark.parametrize("answer", [[], None, [[0, 0]] * 5, [[float("nan")]] * 5, [[1], [1, 2]] * 2 + [[1]], ["a"] * 5])
async def test_unusable_vectors_are_refused_and_never_cached(answer):
    async def embed(texts):
        return answer

    with pytest.raises(InputError, match="usable vector"):
        await library("openai_embeddings").search.connect(Embedder("bad", embed))
    assert not Path("cache").exists()


async def test_a_model_that_changed_its_size_is_noticed():
    await library("openai_embeddings").search.connect(by_letters([]))
    domain = library("openai_embeddings")
    await domain.search.connect(by_letters([], letters="ae"))
    result = await search(domain, "fees")
    assert (result.status, "Delete" in result.text) == ("crashed", True)


async def test_a_search_without_its_model_crashes_and_an_empty_query_is_refused():
    assert (await search(library("openai_embeddings"), "fees")).status == "crashed"
    assert (await search(library("bm25_reranker"), "fees")).status == "crashed"
    assert (await search(library("openai_embeddings"), " ")).status == "refused"


async def test_a_search_on_the_models_own_loop_crashes_and_does_not_hang():
    domain = library("openai_embeddings")
    await domain.search.connect(by_letters([]))
    assert domain.call(domain.open(), "KB_search", {"query": "fees"}).status == "crashed"


async def test_the_reranker_keeps_ratings_from_five_up_in_order():
    replies = {"Freeze": '{"relevance_score": 5}', "abroad": "5", "deposit": '```json\n{"relevance_score": 99}\n```'}

    async def rerank(prompt):
        assert "<query>\ncash {x}\n</query>" in prompt
        return next((reply for word, reply in replies.items() if word in prompt), '{"relevance_score": 4}')

    domain = library("bm25_reranker")
    await domain.search.connect(rerank=rerank)
    text = (await search(domain, "cash {x}")).text
    assert ids_in(text) == ["savings", "fees", "cards/lost"]
    assert "Score: 10.0000" in text
    replies["Dogs"] = "I cannot say."
    assert (await search(domain, "cash {x}")).status == "crashed"


async def test_an_outage_aborts_the_episode_and_grading_searches_nothing():
    asked = []

    async def rerank(prompt):
        asked.append(prompt)
        raise ConnectionError("no route")

    domain = library("bm25_reranker")
    await domain.search.connect(rerank=rerank)
    sessions = SessionStore(domain)
    opened = await LocalControl(sessions).open(SessionOptions(max_steps=30))
    session = sessions.get(opened.url.split("/")[-2])
    assert "no route" in (await session.call("KB_search", {"query": "fees"})).text
    assert session.ending == "aborted"
    domain.after([Action(name="KB_search", arguments={"query": "fees"})])
    assert len(asked) == 5


async def test_banking_sends_upstreams_prompt_and_instruction(checkout):
    asked, prompts = [], []

    async def rerank(prompt):
        prompts.append(prompt)
        return "7"

    domain, _ = load(checkout, "qwen_embeddings_reranker_grep")
    await domain.search.connect(by_letters(asked), rerank)
    assert len(ids_in((await search(domain, "fees")).text)) == len(prompts) == 10
    texts = {name: record["text"] for name, record in domain.tables["_texts"].items()}
    assert asked[-1] == f"Instruct: {texts['qwen_instruction']}\nQuery:fees"
    assert asked[:-1] == [document.content for document in domain.search.documents]
    assert prompts[0] in [texts["reranker_prompt"].format("fees", content) for content in asked]
