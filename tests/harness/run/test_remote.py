"""A `tau-server` in another process: the harness against it, and its journal."""

import json
import random
import socket
import threading
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client

from support.commands import KILLS, TOKEN, builtin, harness, http_server, only_in_ci, verdicts
from tau_domains.errors import InputError
from tau_server.bridge import text_of
from tau_server.journal import open_journal
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore
from tau_server.sqlite import StorageError

AUTHORISED = {"Authorization": f"Bearer {TOKEN}"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def move_to(city):
    user = next(iter(builtin()[0].tables["users"].values()))
    return "modify_user_address", {"user_id": user["user_id"], **user["address"], "city": city}


@only_in_ci
def test_a_remote_server_gives_the_verdicts_of_a_local_one_and_must_serve_the_same_data(monkeypatch):
    with http_server("airline", "--seed", 2) as (_, url):
        monkeypatch.setenv("TAU_SERVER_TOKEN", "wrong")
        assert harness("--server", url).refused("401", "TAU_SERVER_TOKEN")
        monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
        assert harness("--server", url, "--seed", 0).refused("--seed", "server has 2")
        assert harness("--server", url, "--domain", "retail").refused("other data")
        remote = harness("--server", f"{url}/mcp", "--limit", 8, "--json").json
    assert harness("--server", url).refused("Cannot reach")
    local = harness("--server", "airline", "--seed", 2, "--limit", 8, "--json").json
    assert verdicts(remote["run"]) == verdicts(local["run"])


@only_in_ci
def test_kills_of_a_journalled_server_lose_no_acknowledged_call_and_change_no_verdict(monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    flags, chance, port = ("--limit", 12, "-k", KILLS // 3 + 1), random.Random(0), free_port()
    harness(*flags, "--out", "calm.db")
    session, acknowledged = None, []

    async def write_until_killed():
        async with Client(session["mcp_url"], mode="2026-07-28") as client:
            while True:
                result = await client.call_tool(*move_to(city := f"City {chance.random()}"))
                assert json.loads(text_of(result))["address"]["city"] == city
                acknowledged.append(city)
                await anyio.sleep(0.05)

    def client():
        with pytest.raises(Exception):  # noqa: B017 - the SDK has many ways to report a dead server
            anyio.run(write_until_killed)

    for kill in range(KILLS + 1):
        with http_server("retail", "--state", "state.db", port=port) as (process, url):
            session = session or httpx2.post(f"{url}/sessions", headers=AUTHORISED).json()
            record = httpx2.get(f"{url}/sessions/{session['id']}", headers=AUTHORISED).json()
            cities = [event["arguments"]["city"] for event in record["log"] if event["kind"] == "call"]
            assert [city for city in cities if city in acknowledged] == acknowledged
            assert [user["address"]["city"] for user in record["changes"].get("users", {}).values()] == cities[-1:]
            threads = [threading.Timer(chance.uniform(0.2, 1.2), process.kill), threading.Thread(target=client)]
            for thread in threads if kill < KILLS else []:
                thread.start()
            going_on = (
                ("--resume", "run.db") if Path("run.db").exists() else ("--server", url, *flags, "--out", "run.db")
            )
            status = harness(*going_on).status
            for thread in threads if kill < KILLS else []:
                thread.join()
    assert (status, len(acknowledged) > 0) == (0, True)
    assert verdicts("run.db") == verdicts("calm.db")


@only_in_ci
def test_a_server_that_dies_during_a_python_agents_turn_ends_the_episode_at_once(monkeypatch):
    monkeypatch.setenv("TAU_SERVER_TOKEN", TOKEN)
    with http_server("retail") as (process, url):
        Path("mine.py").write_text(
            "import asyncio, os, pathlib\ndef agent(url, instructions):\n    async def reply(words):\n"
            f"        os.kill({process.pid}, 9)\n        await asyncio.sleep(20)\n"
            "        pathlib.Path('went on').touch()\n    return reply"
        )
        done = harness("--server", url, "--agent", "py:mine.py:agent", "--limit", 1, "--json")
    assert (done.status, "Cannot reach the server" in done.err, Path("went on").exists()) == (3, True, False)


@pytest.mark.anyio
async def test_a_restored_session_keeps_its_terms_and_a_closed_one_stays_closed():
    domain = builtin()[0]
    async with open_journal(Path("state.db"), domain.data_digest) as journal:
        store = SessionStore(domain, journal=journal)
        kept, closed = await store.open(SessionOptions(max_steps=2)), await store.open(SessionOptions())
        await kept.call(*move_to("Omaha"))
        await store.close(closed)
        with pytest.raises(InputError, match="Another process"):
            await open_journal(Path("state.db"), domain.data_digest).__aenter__()
    async with open_journal(Path("state.db"), domain.data_digest) as journal:
        store = SessionStore(domain, journal=journal)
        assert store.get(closed.id) is None
        assert store.get(kept.id).db.changes() == kept.db.changes()
        await store.get(kept.id).call(*move_to("Boise"))
        assert store.get(kept.id).ending == "step_limit"
    with pytest.raises(InputError, match="other data"):
        await open_journal(Path("state.db"), "another digest").__aenter__()


@pytest.mark.anyio
async def test_a_call_that_cannot_be_journalled_has_not_happened():
    domain = builtin()[0]
    async with open_journal(Path("state.db"), domain.data_digest) as journal:
        session = await SessionStore(domain, journal=journal).open(SessionOptions())
        await journal._writer.commit([("PRAGMA max_page_count = 1", ())])  # SQLite's own way to run out of space
        with pytest.raises(StorageError, match="full"):
            await session.call(*move_to("x" * 20_000))
        assert (session.log, session.db.changes()) == ([], {})
