"""Journals of each version open, and go on."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.commands import ROOT
from support.desk import Desk
from tau_domains.catalog import find_source
from tau_server.journal import FORMAT, open_journal
from tau_server.log import Event
from tau_server.session import SessionOptions
from tau_server.session_store import SessionStore

pytestmark = pytest.mark.anyio
FORMATS = ROOT / "tests/formats"


def stored(version):
    with closing(sqlite3.connect("journal.db")) as db:
        db.executescript((FORMATS / f"journal_v{version}.sql").read_text(encoding="utf-8"))
    return Path("journal.db")


async def test_a_journal_of_format_1_takes_new_sessions_and_opens_again():
    path, domain = stored(1), find_source(str(FORMATS / "domain_v1")).domain()
    for count in (1, 2):
        async with open_journal(path, domain.data_digest) as journal:
            assert len(list(journal.read())) == count
            await SessionStore(domain, journal=journal).open(SessionOptions())
    with closing(FORMAT.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT.version,)


async def test_a_journal_of_format_2_gives_back_both_sides_and_the_count_of_steps():
    domain = Desk().domain
    async with open_journal(stored(2), domain.data_digest) as journal:
        [(*_, customer_id)] = journal.read()
        session = SessionStore(domain, journal=journal).for_customer(customer_id)
        assert session.db.changes() == {"notes": {"a": {}}, "phone": {"1": {"boots": 1}}}
        assert (session.log[0].decoded, session.log[0].ignored) == (True, ("toolCallId",))
        for kind, ending in [("agent", None), ("customer", "step_limit")]:
            await session.append(Event(kind=kind, text="And?"))
            assert session.ending == ending
