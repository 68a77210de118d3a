"""Banking through the harness: calibration, both verdicts, causes, clients, export and replay."""

import json
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.banking import checkout, discovered, load  # noqa: F401
from support.commands import EVERYTHING, episodes, harness, require
from support.embedding_server import EmbeddingServer, installed_model
from support.scripted_model import by_model, in_turn
from tau_domains.shared_tools import HANDOFF
from tau_domains.task import Action
from tau_harness.agents.external.connect import bridge_command
from tau_harness.analysis.assess import Assessor
from tau_harness.config.settings import Settings
from tau_harness.grading.wrong_writes import has_wrong_write
from tau_harness.results.types import Episode
from tau_server.http import Access, serve
from tau_server.log import Event
from tau_server.mcp_servers import POLICY_URI
from tau_server.rules import SessionOptions
from tau_server.session_store import SessionStore

SOME = () if EVERYTHING else ("--tasks", "task_001,task_004,task_034,task_053,task_083,task_102")


@pytest.fixture
def data(checkout):  # noqa: F811
    return checkout


def banking(data, *flags):
    return harness("--server", "banking", "--data", data, "--json", *flags)


def searching(provider, *calls):
    return provider(by_model(agent=in_turn(list(calls), "Sorry."), user=in_turn("Help.", "###STOP###")))


def assessed(data, task_id, change):
    """Grade a task's reference calls as `change` leaves them."""
    domain, tasks = load(data)
    task, log = tasks[task_id], []
    db = domain.open(task.setup)
    for call in change(list(task.actions)):
        text, status = domain.call(db, call.name, call.arguments, call.side)
        kind = "call" if call.side == "agent" else "customer_call"
        log.append(Event(kind=kind, name=call.name, arguments=call.arguments, text=text, status=status))
    episode = Episode(task=task_id, trial=0, log=[*log, Event(kind="end", ending="customer_left")])
    (assessor := Assessor(domain)).assess(task, episode)
    return episode, has_wrong_write(assessor.grader, task, log)


def with_inner(calls, tool, **changes):
    """Change the arguments of the first call of a discoverable tool, and the spacing of all."""
    for call in calls:
        if call.name == "call_discoverable_agent_tool":
            inner = json.loads(call.arguments["arguments"])
            if call.arguments["agent_tool_name"].startswith(tool):
                inner, changes = inner | changes, {}
            call = call.model_copy(update={"arguments": {**call.arguments, "arguments": json.dumps(inner, indent=1)}})
        yield call


def test_oracle_passes_all_that_need_no_judge_and_null_none_without_words_or_models(reference):
    flags = ["--server", "banking_knowledge", "--data", reference / "tau3", "--json", *SOME]
    played = episodes(harness(*flags, "--agent", "oracle").json["run"])
    assert len(played) == (97 if EVERYTHING else 6)
    assert {e.task: e.outcome for e in played if e.outcome != "passed"} == {"task_102": "unscored"}
    assert [e.task for e in played if e.disagreement] == ["task_083"]
    null = episodes(harness(*flags, "--agent", "null").json["run"])
    assert {(e.outcome, e.strict.outcome) for e in null} == {("failed", "failed")}


def test_a_real_agent_needs_upstreams_words_and_the_default_an_embedder(reference, data):
    flags = ["--agent", "connect", "--user", "human", "--limit", 1]
    assert banking(reference / "tau3", *flags, "--retrieval", "bm25").refused("tools.py is missing", "oracle")
    last = banking(data, *flags).err.splitlines()[-1]
    assert all(words in last for words in ("--embedder", "not comparable", "--user human", "--retrieval bm25_grep"))


def test_a_harmless_extra_fails_only_upstreams_verdict_and_says_so(data):
    extra = discovered("close_debit_card_4721", card_id="none", reason="lost")
    episode, _ = assessed(data, "task_039", lambda calls: [*calls, *extra])
    assert (episode.outcome, episode.strict.outcome) == ("failed", "passed")
    assert episode.disagreement[0].startswith("Harmless")
    assert episode.cause.detail.startswith("close_debit_card_4721 was not due")


def test_a_wrong_value_is_named_by_the_discoverable_tool_and_is_a_wrong_write(data):
    episode, wrong = assessed(data, "task_039", lambda calls: with_inner(calls, "file_credit", phone="555-0000"))
    assert (episode.strict.outcome, episode.cause.kind, wrong) == ("failed", "wrong_argument", True)
    assert episode.cause.detail.startswith("In file_credit_card_transaction_dispute")
    assert 'phone is "555-0000"' in episode.cause.detail


def test_unlocks_are_no_wrong_writes_and_need_no_go_ahead(data):
    unlock = discovered("close_debit_card_4721")[0]
    episode, wrong = assessed(data, "task_039", lambda calls: [unlock, calls[0]])
    assert (wrong, episode.findings) == (False, [])
    assert not assessed(data, "task_039", lambda calls: [unlock, *with_inner(calls[:-2], "")])[1]


def test_a_transfer_that_was_turned_down_is_no_transfer(data):
    declined = Action(name=HANDOFF, arguments={"summary": "Help.", "reason": "no such reason"})
    episode, _ = assessed(data, "task_049", lambda calls: [declined if c.name == HANDOFF else c for c in calls])
    assert (episode.outcome, episode.strict.reasons) == ("passed", ["A transfer was due and not made."])


def test_an_export_replays_with_its_searches_and_runs_none(data, provider, monkeypatch):
    server = searching(provider, ("KB_search", {"query": "cash back"}))
    path = banking(data, *server.plays("agent", "user"), "--retrieval", "bm25", "--limit", 1).json["run"]
    assert harness("export", path, "--format", "tau3", "--out", "out.json").status == 0
    content = json.loads(Path("out.json").read_text())
    assert content["info"]["environment_info"]["domain_name"] == "banking_knowledge"
    assert content["info"].pop("retrieval_config") == "bm25"
    Path("bare.json").write_text(json.dumps(content))
    monkeypatch.delattr("tau_domains.documents.search.Search.ranked")
    for name in ("out.json", "bare.json"):
        replayed = harness("replay", name, "--data", data, "--json").json
        assert (replayed["rewards_agree"], replayed["identity"]["options"]) == (1, {"retrieval": "bm25"})
        seen = episodes(replayed["run"])[0].documents
        assert (seen.searches[0].shown, seen.unseen) == (
            (own := episodes(path)[0].documents).searches[0].shown,
            own.unseen,
        )
        assert len(seen.searches[0].shown) == 10


def test_a_tasks_own_policy_is_exported_and_its_run_can_be_compared(data):
    flags = ["--agent", "null", "--limit", 2]
    golden, plain = (banking(data, *flags, "--retrieval", name).json["run"] for name in ("golden_retrieval", "bm25"))
    harness("export", golden, "--format", "tau1", "--out", "out.json")
    domain, tasks = load(data, "golden_retrieval")
    for entry in json.loads(Path("out.json").read_text()):
        assert domain.policy_for(tasks[entry["task_id"]].setup) in entry["traj"][0]["content"]
    assert harness("compare", golden, plain, "--json").json["unlike"]["options.retrieval"] == [
        "golden_retrieval",
        "bm25",
    ]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_a_client_gets_its_own_tasks_policy_in_every_way(mode, data):
    domain, tasks = load(data, "golden_retrieval")
    sessions, setup = SessionStore(domain), tasks["task_001"].setup
    session, policy = await sessions.open(SessionOptions(setup=setup)), domain.policy_for(setup)
    async with serve(sessions, Access(port=0)) as url:
        async with Client(f"{url}/s/{session.id}/mcp", mode="auto" if mode != "legacy" else mode) as client:
            assert client.instructions == policy != domain.policy_for(None)
            assert (await client.read_resource(POLICY_URI)).contents[0].text == policy
            assert (await client.get_prompt("policy")).messages[0].content.text == policy
        sessions.queue(session)
        async with Client(f"{url}/mcp") as client:
            assert "{{" not in client.instructions
            assert policy in (await client.call_tool("start_session", {})).content[0].text


@pytest.mark.anyio
async def test_the_bridge_lists_the_servers_tools_and_passes_a_whole_search_on(data):
    require(EVERYTHING, "starts a process: set TAU_TEST_EVERYTHING")
    settings = Settings(server="banking_knowledge", data=data, retrieval="bm25_grep", wording="ours")
    async with serve(SessionStore(load(data)[0]), Access(port=0)) as url:
        command, *arguments = bridge_command(settings, f"{url}/mcp")
        assert command == sys.executable
        with anyio.fail_after(120):
            async with Client(StdioServerParameters(command=command, args=arguments)) as client:
                started = (await client.call_tool("start_session", {})).content[0].text
                assert started.startswith("session_id: ")
                found = await client.call_tool("grep", {"session_id": started.split()[1], "pattern": "dispute"})
    assert len(found.content[0].text) > 20_000


def test_a_submission_names_the_retrieval(reference):
    require(EVERYTHING, "plays all 97 tasks: set TAU_TEST_EVERYTHING")
    path = banking(reference / "tau3", "--agent", "null", "--retrieval", "bm25_grep").json["run"]
    assert harness("export", path, "--format", "submission", "--out", "entry").status == 0
    results = json.loads(Path("entry/submission.json").read_text())["results"]["banking_knowledge"]
    assert (results["pass_1"], results["retrieval_config"]) == (0, "bm25_grep")


def test_alltools_runs_on_a_real_embedding_model_and_a_second_run_embeds_no_document(data, provider):
    require(installed_model(), "needs all-MiniLM-L6-v2: see tests/support/embedding_server.py")
    query = "someone stole my debit card"
    server = searching(provider, ("KB_search_dense", {"query": query}), ("shell", {"command": "ls | wc -l"}))
    with EmbeddingServer(installed_model()) as embedder:
        flags = ["--embedder", "openai/all-MiniLM-L6-v2", "--embedder-base-url", embedder.url, "--limit", 1]
        first = banking(data, *server.plays("agent", "user"), *flags)
        assert len(embedder.texts) > 690
        embedder.texts.clear()
        second = banking(data, *server.plays("agent", "user"), *flags)
        assert embedder.texts == ["OK", query]
    assert any("not upstream's" in warning for warning in second.json["warnings"])
    assert first.json["usage"]["embedder"]["input_tokens"] > 100_000
    before, after = (episodes(done.json["run"])[0] for done in (first, second))
    dense, shell = (after.log[search.step].text for search in after.documents.searches)
    assert ("Lost/Stolen Card" in dense, shell.strip()) == (True, "699")
    assert before.documents == after.documents


def test_exported_tasks_and_sierras_own_file_run_as_task_files(data):
    assert harness("export-tasks", "banking", "--data", data, "--tasks", "task_039", "--out", "own.json").status == 0
    for path in ("own.json", data / "data/tau2/domains/banking_knowledge/tasks/task_039.json"):
        (episode,) = episodes(banking(data, "--agent", "oracle", "--task-file", path).json["run"])
        assert (episode.outcome, episode.strict.outcome, len(episode.documents.unseen)) == ("passed", "passed", 5)


def test_a_deployed_agent_with_its_own_tools_is_refused_a_policy_for_each_task(data):
    flags = ["--agent", "chat:http://127.0.0.1:1/v1", "--user", "human", "--retrieval", "golden_retrieval"]
    assert banking(data, *flags, "--limit", 1).refused("a policy of its own")
