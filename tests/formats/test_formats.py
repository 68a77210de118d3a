"""What an earlier release stored opens whole. The files in formats/ are never regenerated, only added to."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.commands import ROOT, episodes, harness
from tau_domains.catalog import find_source
from tau_harness import open_run
from tau_server.journal import open_journal
from tau_server.session_store import SessionStore

FORMATS = ROOT / "tests/formats"


@pytest.fixture(autouse=True)
def _stored(_apart):
    shutil.copytree(FORMATS / "domain_v1", "desk")
    for name in ("run", "journal"):
        with closing(sqlite3.connect(f"{name}.db")) as db:
            db.executescript((FORMATS / f"{name}_v1.sql").read_text(encoding="utf-8"))


def test_a_domain_and_its_tasks_of_format_1_run():
    summary = harness("--server", "desk", "--agent", "oracle", "--json").json
    assert summary["passed"] == summary["tasks"] == 4


def test_a_run_of_format_1_is_read_replayed_and_resumed():
    assert [event.name for event in episodes("run.db")[0].log if event.kind == "call"] == ["renew_loan"]
    for command in (["show"], ["report"], ["export", "--format", "jsonl"]):
        assert harness(*command, "run.db").status == 0
    assert harness("replay", "run.db", "--json").json["rewards_agree"] == 2
    assert harness("--resume", "run.db", "-k", 3, "--json").json["passed"] == 3


def test_a_run_of_format_2_keeps_its_earlier_attempt():
    with closing(sqlite3.connect("restarted.db")) as db:
        db.executescript((FORMATS / "run_v2.sql").read_text(encoding="utf-8"))
    summary = open_run("restarted.db").summary
    assert (summary.passed, summary.restarted) == (2, 1)
    assert "429" in harness("show", "restarted.db").out


@pytest.mark.anyio
async def test_a_journal_of_format_1_gives_back_its_session():
    domain = find_source("desk").domain()
    async with open_journal(Path("journal.db"), domain.data_digest) as journal:
        [(session_id, *_)] = journal.read()
        session = SessionStore(domain, journal=journal).get(session_id)
    assert (session.options.max_steps, list(session.db.changes()["loans"])) == (9, ["L1"])
