"""Sessions on disk: nothing is seen before it is stored."""

import asyncio
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import anyio
import pytest

from support.commands import KILLS
from support.desk import TESTER, Desk, control
from tau_domains.errors import InputError
from tau_server.journal import FORMAT, open_journal
from tau_server.log import Event
from tau_server.session import Session, SessionOptions
from tau_server.session_store import SessionStore
from tau_server.sqlite import StorageError, lacks

pytestmark = pytest.mark.anyio
DOMAIN = Desk().domain


def journal():
    return open_journal(Path("state.db"), DOMAIN.data_digest)


async def test_neither_the_log_nor_the_database_shows_a_call_until_it_is_stored():
    storing, stored = anyio.Event(), anyio.Event()

    async def record(_id, _events):
        storing.set()
        await stored.wait()

    session = Session("s", DOMAIN, SessionOptions(max_steps=1), record)
    call = asyncio.create_task(session.call("note", {"text": "a"}))
    await storing.wait()
    call.cancel()  # what reaches the disk must reach memory too
    assert (session.log, session.ending, session.db.changes()) == ([], None, {})
    stored.set()
    await session.wait_past(0)
    assert (session.ending, session.db.changes()) == ("step_limit", {"notes": {"a": {}}})


async def test_after_a_failed_write_a_handle_still_sees_the_log_and_no_step_is_lost():
    async with journal() as saved, control(DOMAIN, journal=saved) as sessions:
        handle = await sessions.open(SessionOptions(max_steps=2))
        await saved._writer.commit([("PRAGMA max_page_count = 1", ())])
        with pytest.raises(StorageError):
            await handle.append(Event(kind="agent", text="x" * 20_000))
        async with handle.client(TESTER) as client:
            await client.call_tool("note", {"text": "a"})
        assert [event.kind for event in handle.log] == ["client", "call"]


async def test_two_messages_at_once_get_a_reply_each():
    async with journal() as saved:
        session = await SessionStore(DOMAIN, journal=saved).open(SessionOptions(messaging=True))
        replies = asyncio.gather(*map(session.message_customer, ["a", "a", "b"]))
        with anyio.fail_after(20):
            for count in (0, 2):
                await session.wait_past(count)
                await session.append(Event(kind="customer", text=session.log[-1].text.upper()))
            assert await replies == ["A", "A", "B"]
    assert [event.text for event in session.log] == ["a", "A", "b", "B"]


async def test_a_server_expires_idle_sessions_unasked():
    async with journal() as saved, control(DOMAIN, remote=True, idle=0.05, journal=saved) as remote:
        await remote.open(SessionOptions())
        with anyio.fail_after(20):
            while list(saved.read()):
                await anyio.sleep(0.01)
        assert not list(saved.read())


async def test_a_damaged_journal_is_named():
    async with journal() as saved:
        await SessionStore(DOMAIN, journal=saved).open(SessionOptions())
    with closing(sqlite3.connect("state.db")) as db, db:
        db.execute("UPDATE sessions SET terms = '{'")
    async with journal() as saved:
        with pytest.raises(InputError, match=r"state\.db is damaged"):
            SessionStore(DOMAIN, journal=saved)


WRITING = """
import asyncio, itertools, pathlib
from tau_server.journal import open_journal
from tau_server.log import Event
from tau_server.session import SessionOptions
async def main():
    async with open_journal(pathlib.Path("state.db"), "digest") as journal:
        await journal.open("s", SessionOptions(), None)
        for count in itertools.count(1):
            await journal.append("s", [Event(kind="agent", text="x" * 3000)])
            print(count, flush=True)
asyncio.run(main())
"""


@pytest.mark.parametrize("seed", range(KILLS // 4))
async def test_after_a_kill_the_journal_has_every_event_and_a_copy_says_what_it_lacks(seed):
    with subprocess.Popen([sys.executable, "-c", WRITING], stdout=subprocess.PIPE) as process:
        first = process.stdout.readline()
        await anyio.sleep(random.Random(seed).uniform(0, 0.3))
        process.kill()
        acknowledged = (first + process.stdout.read()).count(b"\n")
    copy = Path(shutil.copy("state.db", "copy.db"))
    assert "-wal file" in lacks(copy)
    try:
        FORMAT.connect(copy).close()
    except InputError as torn:
        assert "-wal file" in str(torn)

    shutil.copy("state.db-wal", "deleted.db-wal")
    async with open_journal(Path("deleted.db"), "digest") as fresh:
        assert not list(fresh.read())

    assert lacks(Path("state.db")) is None
    async with open_journal(Path("state.db"), "digest") as saved:
        [(_, _, log, _)] = saved.read()
    assert len(log) >= acknowledged > 0
