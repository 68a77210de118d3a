"""Runs on a domain with documents: the search models, their cost and outages, and the account of what was seen."""

import json
import pickle
import shlex
from pathlib import Path

import anyio
import pytest

from support.commands import TOKEN, episodes, harness, http_server, only_in_ci
from support.documents import CONTENTS
from support.scripted_model import Status, in_turn
from tau_harness import Environment
from tau_harness.results.types import Episode
from tau_harness.run import ray
from tau_harness.run.local import open_player
from tau_harness.run.prepare import prepare
from tau_harness.run.request import Request

TOOLS = '''
from tau_domains import Database, Domain, tool


@tool(writes=True)
def freeze(db: Database, card: str) -> str:
    """Freeze a card."""
    db["cards"][card]["frozen"] = True
    return "Frozen."


domain = Domain(name="desk", tools=[freeze])
'''
TASK = {"id": "lost", "instruction": "You lost card c1.", "actions": [{"name": "freeze", "arguments": {"card": "c1"}}]}
WORDS = ("card", "cash", "interest", "branches", "dogs")
PRICE = json.dumps({"input_cost_per_token": 0.001, "output_cost_per_token": 0})


@pytest.fixture(autouse=True)
def desk(_apart):
    files = {f"documents/{key}.md": content for key, content in CONTENTS.items()}
    files |= {"tools.py": TOOLS, "policy.md": "Search first.", "data.json": '{"cards": {"c1": {"frozen": false}}}'}
    for name, text in files.items():
        (path := Path("desk", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    write_task(["cards/lost", "fees"])


def write_task(documents):
    Path("desk/tasks.yaml").write_text(json.dumps({"version": 2, "tasks": [{**TASK, "documents": documents}]}))


@pytest.fixture
def models(provider):
    """A server for every role. Its agent makes one search, and `trouble` may answer for a search's models."""

    def start(call=("KB_search", {"query": "my card"}), trouble=lambda _request: None):
        def respond(request):
            if request.model == "embedder":
                texts = request.body["input"]
                vectors = [[0.1 + text.lower().count(word) for word in WORDS] for text in texts]
                data = [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)][::-1]
                return trouble(request) or {"data": data, "usage": {"prompt_tokens": len(texts)}}
            if request.model == "reranker":
                rating = 9 if "Freeze" in request.messages[-1]["content"] else 1
                return trouble(request) or json.dumps({"relevance_score": rating})
            return {"agent": in_turn([call], "Sorry."), "user": in_turn("Help.", "###STOP###")}[request.model](request)

        return provider(respond)

    return start


def run(server, *flags, roles=()):
    return harness("--server", "desk", *server.plays("agent", "user", *roles), "--json", *flags)


def dense(server, *flags):
    return run(server, "--retrieval", "openai_embeddings", *flags, roles=["embedder"])


def embedded(server):
    return [text for request in server.requests if request.model == "embedder" for text in request.body["input"]]


def is_query(request):
    return request.body.get("input") == ["my card"]


def test_show_lists_the_searches_and_the_unseen_documents_also_after_resume_and_replay(models):
    done = run(models(("grep", {"pattern": "freeze"})), "--out", "a.db")
    assert done.json["identity"]["options"] == {"retrieval": "bm25_grep"}
    Path("desk/documents").rename("elsewhere")
    assert harness("--resume", "a.db", "-k", 2).status == 0
    for episode in (*episodes("a.db"), *episodes(harness("replay", "a.db", "--json").json["run"])):
        (search,) = episode.documents.searches
        assert (episode.log[search.step].name, search.shown) == ("grep", ["cards/lost"])
        assert (episode.trial in (0, 1), episode.documents.unseen) == (True, ["fees"])
    shown = harness("show", "a.db", "lost").out
    assert 'grep "freeze": 1 shown, 1 required' in shown
    assert shown.index("Cause") < shown.index("Never seen: fees")


def test_a_task_cannot_require_a_document_that_is_not_there():
    write_task(["cards/lots"])
    assert harness("--server", "desk", "--agent", "null").refused("cards/lots", "cards/lost")


def test_retrieval_is_refused_where_there_are_no_documents():
    write_task([])
    Path("desk/documents").rename("elsewhere")
    assert harness("--server", "desk", "--agent", "null", "--retrieval", "bm25").refused("holds no documents")
    assert "options" not in harness("--server", "desk", "--agent", "null", "--json").json["identity"]
    assert harness("--retrieval", "bm25").refused("no use for --retrieval")


def test_a_missing_embedder_or_extra_gives_a_command_that_works(models, monkeypatch):
    monkeypatch.setattr("tau_domains.documents.search.find_spec", lambda _name: None)
    done = run(models(), "--retrieval", "alltools")
    assert done.refused("--embedder PROVIDER/MODEL", "tau-harness[banking]")
    assert harness(*shlex.split(done.err.partition(": tau-harness ")[2])).status == 0
    assert harness("--server", "desk", "--agent", "oracle", "--retrieval", "alltools").status == 0


def test_a_search_model_that_would_not_be_used_is_refused(models):
    assert run(models(), roles=["embedder"]).refused("--embedder is for")
    assert dense(models(), "--reranker", "openai/x").refused("--reranker is for")


@pytest.mark.parametrize("transport", ["direct", "litellm"])
def test_documents_are_embedded_once_and_each_episode_pays_for_its_own_queries(transport, models):
    server, params = models(), json.dumps({**json.loads(PRICE), "transport": transport})
    first = dense(server, "--embedder-params", params, "-k", 3)
    assert "Embedding documents: 5 of 5" in first.err
    assert first.json["identity"]["embedder"] == "openai/embedder"
    assert first.json["usage"]["embedder"]["dollars"] == pytest.approx(0.001 * (1 + 5 + 3))
    for episode in episodes(first.json["run"]):
        assert (episode.usage["embedder"].calls, episode.documents.searches[0].shown[0]) == (1, "cards/lost")
    server.requests.clear()
    assert dense(server, "--embedder-params", params).status == 0
    assert embedded(server) == ["OK", "my card"]
    assert harness("--resume", first.json["run"], "--embedder", "openai/other").refused("--embedder is")


def test_other_parameters_have_another_cache(models):
    dense(server := models())
    dense(server, "--embedder-params", '{"dimensions": 5}')
    assert embedded(server).count(CONTENTS["pets"]) == 2


def test_a_cost_limit_that_cannot_be_kept_is_refused_before_any_document_is_embedded(models):
    prices = [word for role in ("agent", "user") for word in (f"--{role}-params", PRICE)]
    assert dense(server := models(), "--max-cost", 1, *prices).refused("--embedder-params")
    assert embedded(server) == ["OK"]


def test_an_outage_is_retried_and_then_leaves_the_episode_unscored(models):
    down = [True]
    server = models(trouble=lambda request: Status(503) if down and is_query(request) else None)
    dense(server, "--attempts", 2, "--out", "a.db")
    (episode,) = episodes("a.db")
    assert (episode.outcome, embedded(server).count("my card")) == ("unscored", 2)
    assert "openai/embedder" in episode.verdict.reasons[0]
    down.clear()
    assert harness("--resume", "a.db", "--json").json["complete"]


@only_in_ci
def test_an_embedder_that_hangs_is_tried_again_and_given_up_in_time(models):
    server = models(trouble=lambda request: is_query(request) and server.stopped.wait() and None)
    (episode,) = episodes(dense(server, "--tool-timeout", 2).json["run"])
    assert (episode.outcome, embedded(server).count("my card") > 1) == ("unscored", True)


def test_a_query_that_is_too_long_is_the_agents_failed_call(models):
    too_long = Status(400, "This model's maximum context length is 8192 tokens")
    (episode,) = episodes(dense(models(trouble=lambda request: is_query(request) and too_long)).json["run"])
    call = episode.log[episode.documents.searches[0].step]
    assert (episode.outcome, call.status, "too long" in call.text) == ("failed", "refused", True)


@pytest.mark.parametrize(("answer", "words"), [(Status(401), "--embedder-key-var"), ({"data": "?"}, "no vectors")])
def test_an_embedder_that_does_not_work_is_refused_before_the_run(answer, words, models):
    assert dense(models(trouble=lambda _request: answer), "--attempts", 1).refused("embedder", words)


def test_a_reranker_keeps_the_best_and_its_cost_is_counted(models):
    done = run(models(), "--retrieval", "bm25_reranker", "--reranker-params", PRICE, roles=["reranker"])
    (episode,) = episodes(done.json["run"])
    assert (episode.documents.searches[0].shown, episode.usage["reranker"].calls) == (["cards/lost"], 5)
    assert episode.usage["reranker"].dollars == pytest.approx(0.05)
    assert done.json["identity"]["params"]["reranker"]["response_format"]["type"] == "json_schema"


def test_a_document_that_is_too_long_for_the_reranker_is_not_held_against_the_agent(models):
    server = models(trouble=lambda request: not request.is_check and Status(400, "prompt is too long"))
    (episode,) = episodes(run(server, "--retrieval", "bm25_reranker", roles=["reranker"]).json["run"])
    assert (episode.outcome, "too long for the reranker" in episode.verdict.reasons[0]) == ("unscored", True)


def test_an_estimate_calls_no_search_model(models):
    done = dense(server := models(), "--estimate")
    assert (done.status, server.requests, "embedder" in done.out) == (0, [], True)


def test_an_environment_searches_on_each_new_event_loop(models):
    server = models()
    roles = {"user": "openai/user", "user_base_url": server.url, "embedder": "openai/embedder"}
    environment = Environment(server="desk", retrieval="openai_embeddings", embedder_base_url=server.url, **roles)

    async def search():
        rollout = await environment.reset("lost")
        call = {"id": "1", "function": {"name": "KB_search", "arguments": {"query": "dogs"}}}
        step = await rollout.step({"tool_calls": [call]})
        return "Dogs are welcome" in step.messages[-1]["content"].split("\n2. ")[0], rollout.episode.usage[
            "embedder"
        ].calls

    assert [anyio.run(search), anyio.run(search)] == [(True, 1), (True, 1)]


@only_in_ci
def test_a_running_server_searches_with_its_own_models_and_the_run_records_them(models, monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    server = models()
    with http_server("desk", "--retrieval", "openai_embeddings_reranker", *server.plays("embedder", "reranker")) as (
        _,
        url,
    ):
        flags = ["--server", url, "--domain", "desk", *server.plays("agent", "user"), "--json"]
        done = harness(*flags)
        assert harness(*flags, "--embedder", "openai/other").refused("the server has openai/embedder")
        assert harness(*flags, "--embedder-base-url", server.url).refused("the server that searches")
    (episode,) = episodes(done.json["run"])
    assert (episode.documents.searches[0].shown, episode.usage["embedder"].dollars) == (["cards/lost"], None)
    assert done.json["identity"]["reranker"] == "openai/reranker"


@pytest.mark.anyio
async def test_a_ray_worker_searches_with_the_drivers_documents_and_vectors(models, monkeypatch, tmp_path):
    server, roles = models(), ("agent", "user", "embedder")
    keywords = {role: f"openai/{role}" for role in roles} | {f"{role}_base_url": server.url for role in roles}
    plan = prepare(None, Request.of({"server": "desk", "retrieval": "openai_embeddings", **keywords})).plan
    await plan.check("embedder")
    await plan.close()
    worker = ray._Worker()
    worker._setup = setup = pickle.loads(pickle.dumps(ray._setup_of(plan)))
    monkeypatch.setenv("TAU_CACHE", str(tmp_path / "another node"))
    server.requests.clear()
    async with open_player(own := worker._plan(tmp_path / "scratch"), setup.vectors) as play:
        episode = await play(setup.tasks["lost"], Episode(task="lost", trial=0))
    await own.close()
    assert (embedded(server), episode.documents.searches[0].shown[0]) == (["my card"], "cards/lost")


def test_check_leaves_the_search_tools_alone_and_takes_a_value_from_the_documents(monkeypatch):
    monkeypatch.delattr("tau_domains.documents.search.Search.ranked")
    Path("desk/tools.py").write_text(TOOLS.replace("card: str", "card: str, code: str").replace("] = True", "] = code"))
    actions = [{"name": "freeze", "arguments": {"card": "c1", "code": "polar vortex"}}]
    Path("desk/tasks.yaml").write_text(json.dumps([{**TASK, "actions": actions}]))
    assert "ungiven_argument" in harness("check", "desk").out
    Path("desk/documents/codes.md").write_text("Freeze cards with the code Polar Vortex.")
    done = harness("check", "desk")
    assert (done.status, "KB_search" in done.out) == (0, False)
