"""A server's domain folder of format 1 opens, and so does a run on it. The files are never regenerated."""

import shutil
import sqlite3
from contextlib import closing

from support.commands import ROOT, episodes, harness

FORMATS = ROOT / "tests/formats"


def test_a_server_folder_and_its_run_are_graded_again_with_no_server():
    shutil.copytree(FORMATS / "server_v1", "shop")
    with closing(sqlite3.connect("run.db")) as db:
        db.executescript((FORMATS / "server_run_v2.sql").read_text(encoding="utf-8"))
    assert [list(event.changes) for event in episodes("run.db")[0].log if event.kind == "call"] == [["tickets"]]
    assert harness("replay", "run.db", "--json").json["passed"] == 1
    assert harness("--server", "shop", "--agent", "oracle", "--json").json["passed"] == 1
