"""Our tools against calls that were recorded from upstream's, all made through an MCP client."""

import gzip
import hashlib
import json
from functools import cache

import pytest
from mcp import types

from tau_domains.catalog import find_source
from tau_domains.database import identical
from tau_server.bridge import text_of
from tau_server.control_client import LocalControl
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.parametrize("suite", ["tau1", "tau3"]),
    pytest.mark.parametrize("name", ["retail", "airline"]),
]
TESTER = types.Implementation(name="test", version="1")


@cache
def load(reference, suite, name):
    source = find_source(name, suite, reference / suite)
    return source, source.domain()


def vectors(reference, file):
    with gzip.open(reference / "vectors" / file, "rt") as lines:
        return [json.loads(line) for line in lines]


async def play(domain, calls):
    """Each call's text and whether it failed, and the database afterwards."""
    control = LocalControl(SessionStore(domain))
    session = await control.open(SessionOptions())
    async with session.client(TESTER) as client:
        texts = [text_of(await client.call_tool(name, arguments)) for name, arguments in calls]
    statuses = [event.status for event in session.log if event.kind == "call"]
    assert "crashed" not in statuses
    db = control.sessions.get(session.url.split("/")[-2]).db
    return [(text, status != "ok") for text, status in zip(texts, statuses, strict=True)], db


def changes(db):
    return [{"table": t, "key": key, "record": r} for t, records in db.changes().items() for key, r in records.items()]


async def test_every_recorded_call_gives_upstreams_result(reference, suite, name):
    _, domain = load(reference, suite, name)
    sequences = vectors(reference, f"{suite}-{name}-calls.jsonl.gz")
    assert len(sequences) == 1500
    for sequence in sequences:
        results, db = await play(domain, [(call["name"], call["arguments"]) for call in sequence["calls"]])
        for call, (text, failed) in zip(sequence["calls"], results, strict=True):
            if not call.get("off_schema"):
                assert failed == call["is_error"], sequence["id"]
                assert call.get("accidental") or text == call["observation"], sequence["id"]
        assert sequence["calls"][-1].get("off_schema") or identical(changes(db), sequence["changes"]), sequence["id"]


async def test_every_goal_of_every_split_is_upstreams(reference, suite, name):
    source, domain = load(reference, suite, name)
    goals = vectors(reference, f"{suite}-{name}-goals.jsonl.gz")
    tasks = {(split, task.id): task for split in {g["split"] for g in goals} for task in source.tasks(domain, split)}
    assert len(tasks) == len(goals)
    for goal in goals:
        task = tasks[goal["split"], str(goal["task_id"])]
        results, db = await play(domain, [(action.name, action.arguments) for action in task.actions])
        assert [i for i, (_, failed) in enumerate(results) if failed] == [error["index"] for error in goal["errors"]]
        assert identical(changes(db), goal["changes"]), task.id
        assert identical(changes(domain.after(task.actions)), goal["changes"]), task.id


async def test_the_whole_database_has_upstreams_hash(reference, suite, name):
    def tuples(value):
        if isinstance(value, dict):
            return tuple((key, tuples(item)) for key, item in sorted(value.items()))
        return tuple(map(tuples, value)) if isinstance(value, list) else value

    goal = next(
        g for g in vectors(reference, f"{suite}-{name}-goals.jsonl.gz") if g.get("db_hash") and not g["changes"]
    )
    tables = load(reference, suite, name)[1].tables
    text = repr(tuples(tables)) if suite == "tau1" else json.dumps(tables, sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest() == goal["db_hash"]


async def test_the_tools_take_upstreams_arguments(reference, suite, name):
    def bare(schema, definitions):
        schema = schema.get("anyOf", [schema])[0]
        schema = definitions[schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
        return {
            "type": schema["type"],
            "enum": sorted(schema.get("enum", [])),
            "required": schema.get("required", []),
            "items": "items" in schema and bare(schema["items"], definitions),
            "properties": [(key, bare(inner, definitions)) for key, inner in schema.get("properties", {}).items()],
        }

    theirs = json.loads((reference / "vectors" / f"{suite}-{name}-tools.json").read_text())
    session = await LocalControl(SessionStore(load(reference, suite, name)[1])).open(SessionOptions())
    async with session.client(TESTER) as client:
        ours = {tool.name: bare(tool.input_schema, {}) for tool in (await client.list_tools()).tools}
    assert ours == {t["name"]: bare(t["parameters"], t["parameters"].get("$defs")) for t in theirs}
