"""Servers that others wrote become domains unchanged, and the hooks work on a real Postgres."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.commands import EVERYTHING, HARNESS, OFFLINE, ROOT, episodes, harness, only_in_ci, posix_only, require
from support.shop import CANCEL, SERVER, TABLES, call, model_that_calls, played, task, write_tasks

pytestmark = posix_only("your own MCP server can be tested only on Linux and macOS")


@pytest.fixture
def offline():
    """Run a command with only loopback, and with the real servers on its path."""
    folder = Path(os.environ.get("TAU_CLIENTS", "/nonexistent"))
    require((folder / "memory-server").is_dir() and os.geteuid() == 0, "needs root and the servers: set TAU_CLIENTS")
    parts = ("sqlite-server/bin", "memory-server/node_modules/.bin", "node/bin")
    path = os.pathsep.join(
        [str(Path(sys.executable).parent), *(str(folder / part) for part in parts), os.environ["PATH"]]
    )

    def run(*command):
        done = subprocess.run([*OFFLINE, f"PATH={path}", *map(str, command)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def calibrate(offline, domain, right, wrong):
    """Check that the oracle passes 8 of 8 at once, and null none. Return the fields in which a wrong write fails."""
    trials = 8 if EVERYTHING else 1
    write_tasks(domain, *right)
    offline(*HARNESS, "--server", domain, "--agent", "oracle", "-k", trials, "--concurrency", 8, "--out", "oracle.db")
    assert [episode.outcome for episode in episodes("oracle.db")] == ["passed"] * 3 * trials
    offline(*HARNESS, "--server", domain, "--agent", "null", "--out", "null.db")
    assert [episode.outcome for episode in episodes("null.db")] == ["failed"] * 3
    Path("plan.json").write_text(json.dumps([["connect"], ["call", wrong["name"], wrong["arguments"]]]))
    client = shlex.join([sys.executable, "-S", str(ROOT / "tests/support/scripted_client.py"), "cmd", "plan.json"])
    offline(
        *HARNESS, "--server", domain, "--agent", f"cmd:{client}", "--user", "scripted", "--limit", 1, "--out", "x.db"
    )
    return [difference.place for difference in episodes("x.db")[0].verdict.differences]


def test_the_guide_and_the_sqlite_server(offline):
    guide = (ROOT / "docs/own-server.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(\w+)\n(.*?)```", guide.partition("\n## ")[0], re.DOTALL)
    data, new, check_and_run = (text for kind, text in blocks if kind == "sh")
    offline("sh", "-ec", data + new)
    before = Path("shop.db").read_bytes()
    [tasks] = (text for kind, text in blocks if kind == "yaml")
    Path("shop/tasks.yaml").write_text(tasks)
    printed = offline("sh", "-ec", check_and_run.rpartition("tau-harness")[0])  # the last command needs a model
    assert all(line in printed for kind, text in blocks if kind == "text" for line in text.splitlines())

    right = [
        task("cancel", call("write_query", query="UPDATE orders SET status = 'cancelled' WHERE id = 1")),
        task("order", call("write_query", query="INSERT INTO orders (item, status) VALUES ('rug', 'open')")),
        task("table", call("create_table", query="CREATE TABLE notes (text TEXT)")),
    ]
    wrong = call("write_query", query="UPDATE orders SET status = 'cancelled'")
    assert calibrate(offline, "shop", right, wrong) == ["orders[2].status"]
    assert Path("shop.db").read_bytes() == Path("shop/data/shop.db").read_bytes() == before


def test_the_memory_server(offline):
    people = [{"type": "entity", "name": name, "entityType": "person", "observations": []} for name in ("Ada", "Zoe")]
    Path("memory.jsonl").write_text(before := "\n".join(map(json.dumps, people)))
    offline(*HARNESS, "new", "notes", "--from-mcp", "MEMORY_FILE_PATH={db} mcp-server-memory", "--data", "memory.jsonl")
    right = [
        task("note", call("add_observations", observations=[{"entityName": "Ada", "contents": ["likes tea"]}])),
        task("link", call("create_relations", relations=[{"from": "Ada", "to": "Zoe", "relationType": "knows"}])),
        task("forget", call("delete_entities", entityNames=["Zoe"])),
    ]
    wrong = call("add_observations", observations=[{"entityName": "Ada", "contents": ["likes rum"]}])
    assert calibrate(offline, "notes", right, wrong) == ["memory[Ada].observations[0]"]
    assert Path("memory.jsonl").read_text() == Path("notes/data/memory.jsonl").read_text() == before


@pytest.fixture
def postgres(monkeypatch):
    """A new cluster that listens only on a socket in its own folder."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    require(programs and (programs / "initdb").exists(), "needs Debian's postgresql")
    folder, user = Path(tempfile.mkdtemp()), "postgres" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    for name, value in {"PGHOST": str(folder), "PGUSER": "shop", "PGDATABASE": "postgres"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")

    def run(*command):
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "--no-sync", "--auth=trust", "--username=shop", "data")
    run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=")
    yield
    run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
    shutil.rmtree(folder)


@only_in_ci
@pytest.mark.usefixtures("postgres")
def test_the_guides_hooks_on_postgres(provider):
    Path("seed.sql").write_text(f"DROP TABLE IF EXISTS orders, tickets, tags; {TABLES}")
    subprocess.run(["psql", "-qc", "CREATE TABLE other AS SELECT 42"], check=True)
    assert harness("new", "shop", "--from-mcp", shlex.join([*SERVER, "psql"])).status == 0
    [hooks] = re.findall(
        r"```yaml\n(reset:.*?)```", (ROOT / "docs/own-server.md").read_text(encoding="utf-8"), re.DOTALL
    )
    with Path("shop/server.yaml").open("a") as file:
        file.write(hooks)
    write_tasks("shop", CANCEL, task("other", call("cancel_order", order_id="A2")))
    assert [episode.outcome for episode in played("--agent", "oracle", "-k", 2)] == ["passed"] * 4
    found = played(*model_that_calls(provider, call("cancel_order", order_id="A1")))
    assert [[d.place for d in episode.verdict.differences] for episode in found] == [
        [],
        ["orders[A1].status", "orders[A2].status"],
    ]
    assert subprocess.check_output(["psql", "-Atc", "TABLE other"], text=True) == "42\n"
