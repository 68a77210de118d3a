"""Banking against what was recorded from upstream. CI plays every sequence, and other runs a sample."""

import gzip
import hashlib
import json
import re

import pytest

from support.banking import load, recorded_calls, upstreams_reward, vectors
from support.commands import EVERYTHING
from tau_domains.banking.files import ROOT, folder_digest
from tau_domains.banking.records import TABLES
from tau_domains.banking.texts import TEXTS
from tau_domains.catalog import find_source
from tau_domains.database import identical
from tau_domains.documents.retrieval import RETRIEVALS
from tau_domains.documents.shell import INDEX, blocked, folder_of
from tau_domains.documents.table import ids_in
from tau_harness.grading.grader import Grader
from tau_harness.suites.tool_cache import for_grading
from tau_server.log import Event


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def play(domain, task, calls):
    db = domain.open(task.setup)
    return [domain.call(db, call.name, call.arguments, call.side) for call in calls], db


def changes(domain, task, db):
    start = domain.open(task.setup)
    touched = ((table, key, db[table][key]) for table, key in sorted(db.touched()))
    return [{"table": t, "key": k, "record": r} for t, k, r in touched if not identical(r, start[t].get(k))]


def test_every_goal_is_upstreams(reference, checkout):
    domain, tasks = load(checkout)
    goals = vectors(reference, "goals")
    notes = json.loads((checkout / ROOT / "db.json").read_text(encoding="utf-8"))
    assert list(tasks) == [goal["task_id"] for goal in goals]
    assert len(goals) == 97

    def state_hash(db):
        whole = {t: {"data": dict(db[t]), "notes": notes.get(t, {}).get("notes", "")} for t in TABLES}
        return sha256(json.dumps(whole, sort_keys=True))

    for position, goal in enumerate(goals):
        task = tasks[goal["task_id"]]
        results, db = play(domain, task, task.actions)
        for result, observation in zip(results, goal["observations"], strict=True):
            assert result.text == observation or observation.startswith("Error: Invalid arguments: "), task.id
        failed = [i for i, result in enumerate(results) if result.text.startswith("Error: ")]
        assert failed == [error["index"] for error in goal["errors"]]
        assert json.dumps(changes(domain, task, db)) == json.dumps(goal["changes"]), task.id
        assert list(task.setup.get("_logged_reads", {})) == goal["logged_reads"]
        assert sha256(task.instruction) == goal["scenario_sha256"]
        assert upstreams_reward(domain, task, task.actions)
        assert not upstreams_reward(domain, task, [])
        if EVERYTHING or position % 10 == 0:
            assert state_hash(domain.open(task.setup)) == goal["initial_hash"]
            assert state_hash(domain.after(task.actions, task.setup)) == goal["db_hash"]


def test_every_recorded_call_gives_upstreams_result(reference, checkout):
    domain, tasks = load(checkout)
    sequences = vectors(reference, "calls")
    assert len(sequences) == 1500
    for sequence in sequences if EVERYTHING else sequences[::7]:
        task, calls = tasks[sequence["task"]], recorded_calls(sequence)
        results, db = play(domain, task, calls)
        for call, result in zip(sequence["calls"], results, strict=True):
            assert result.status != "crashed", sequence["id"]
            if not call.get("off_schema"):
                assert (result.status != "ok") == call["is_error"], sequence["id"]
                if call.get("accidental"):
                    assert result.text.startswith("Error: "), sequence["id"]
                else:
                    assert result.text == call["observation"], sequence["id"]
        if not sequence["calls"][-1].get("off_schema"):
            assert json.dumps(changes(domain, task, db)) == json.dumps(sequence["changes"]), sequence["id"]
            assert upstreams_reward(domain, task, calls) == sequence["reward"], sequence["id"]


def test_the_harnesss_grader_gives_upstreams_rewards(reference, checkout):
    """It remembers results by the state that they came from, which must include what is unlocked."""
    domain, tasks = load(checkout)
    grader = Grader(for_grading(domain, timeout=60))
    for sequence in vectors(reference, "calls")[:: 1 if EVERYTHING else 25]:
        if not sequence["calls"][-1].get("off_schema"):
            kinds = {"agent": "call", "customer": "customer_call"}
            log = [Event(kind=kinds[c.side], name=c.name, arguments=c.arguments) for c in recorded_calls(sequence)]
            verdict = grader.grade(tasks[sequence["task"]], [*log, Event(kind="end", ending="customer_left")], [])
            assert (verdict.outcome == "passed") == sequence["reward"], sequence["id"]


def test_every_recorded_search_gives_upstreams_result(reference, checkout):
    searches = vectors(reference, "search")
    assert len(searches) == 200
    for search in searches if EVERYTHING else searches[::7]:
        domain, _ = load(checkout, "alltools" if search["name"] == "KB_search_bm25" else "bm25_grep")
        result = domain.call(domain.open(), search["name"], search["arguments"])
        text, timings = re.subn(r"\n\n\[Timing: retrieval=\d+ms, reranking=\d+ms, total=\d+ms\]\Z", "", result.text)
        assert (result.status, timings) == ("ok", search["name"] != "grep")
        assert ids_in(text) == [key for key, _ in search["results"]], search["arguments"]
        assert sha256(text) == search["text_sha256"], search["arguments"]
        if search["name"] == "KB_search":
            scores = [hit.score for hit in domain.search.by_bm25(search["arguments"]["query"])]
            assert scores == pytest.approx([score for _, score in search["results"]], abs=1e-9)


def test_every_configuration_has_upstreams_policy_and_tools(reference, checkout):
    recorded = vectors(reference, "tools")["configurations"]
    assert recorded.keys() == RETRIEVALS.keys()
    assert {name: found.prompt for name, found in RETRIEVALS.items()} == {n: c["prompt"] for n, c in recorded.items()}
    for name in recorded if EVERYTHING else ["alltools", "full_kb", "qwen_embeddings_reranker_grep"]:
        source = find_source("banking", data=checkout, options={"retrieval": name})
        domain = source.domain()
        assert list(domain.offered) == recorded[name]["tools"]
        assert sha256(domain.policy_for(source.tasks(domain)[0].setup)) == recorded[name]["policy_sha256"], name


def test_golden_retrieval_gives_each_task_its_own_policy(reference, checkout):
    domain, tasks = load(checkout, "golden_retrieval")
    for goal in vectors(reference, "goals"):
        assert sha256(domain.policy_for(tasks[goal["task_id"]].setup)) == goal["golden_policy_sha256"]


def test_the_tools_are_shown_as_upstream_sends_them(reference, checkout):
    with gzip.open(reference / "vectors/requests.jsonl.gz", "rt", encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines if '"tau3-banking' in line[:40]]
    assert len(cases) == 6
    for case in cases if EVERYTHING else [case for case in cases if case["retrieval"] == "bm25_grep"]:
        domain, tasks = load(checkout, case["retrieval"])
        for role, side in (("agent", "agent"), ("user", "customer")):
            schemas = domain.schemas_of(side)
            names = [name for name in schemas if side == "agent" or name in tasks[case["task"]].customer_tools]
            shown = [[name, domain.sides[side][name].description, schemas[name]] for name in names]
            assert json.dumps(shown) == json.dumps(case["requests"][role]["last"].get("tools") or [])


def test_every_tool_takes_upstreams_arguments_and_has_its_words(reference, checkout):
    def bare(schema):
        return [(name, field.get("type"), field.get("default")) for name, field in schema["properties"].items()]

    recorded = vectors(reference, "tools")
    for group, side in (("agent", "agent"), ("retrieval", "agent"), ("user", "customer")):
        for theirs in recorded[group]:
            domain, _ = load(checkout, "bm25_grep" if theirs["name"] in ("KB_search", "grep") else "alltools")
            assert bare(domain.schemas_of(side)[theirs["name"]]) == bare(theirs["parameters"])
            assert domain.sides[side][theirs["name"]].description == theirs["description"]
    unlisted = {(tool.side, tool.name): bare(tool.schema) for tool in domain.unlisted}
    for group, side in (("agent_discoverable", "agent"), ("user_discoverable", "customer")):
        for theirs in recorded[group]:
            fields = unlisted.pop((side, theirs["name"]))
            assert [field[:2] for field in fields] == [field[:2] for field in bare(theirs["parameters"])]
    assert not unlisted

    domain, _ = load(checkout)
    for theirs in recorded["agent_discoverable"]:
        result = domain.call(domain.open(), "unlock_discoverable_agent_tool", {"agent_tool_name": theirs["name"]})
        assert result.text == theirs["unlock_text"]
    for theirs in recorded["user_discoverable"]:
        result = domain.call(domain.open(), "give_discoverable_user_tool", {"discoverable_tool_name": theirs["name"]})
        assert result.text == theirs["give_text"]


def test_every_long_text_is_read(reference, checkout):
    texts = load(checkout, "qwen_embeddings_reranker_grep")[0].tables[TEXTS]
    for name, recorded in vectors(reference, "tools")["texts"].items():
        assert texts[name]["text"] == recorded["text"]


def test_the_shells_folder_and_screen_are_upstreams(reference, checkout):
    recorded, folder = vectors(reference, "tools")["shell"], folder_of(load(checkout)[0].search.documents)
    assert len(folder) == recorded["files"]
    assert sha256(folder[INDEX]) == recorded["index_sha256"]
    assert folder_digest({name: text.encode() for name, text in folder.items()}) == recorded["listing_sha256"]
    assert [blocked(case["command"]) for case in recorded["screen"]] == [case["blocked"] for case in recorded["screen"]]
