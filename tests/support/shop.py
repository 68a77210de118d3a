"""Make a domain of shop_server.py, and play it with an agent whose calls are given."""

import json
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import yaml

from support.commands import ROOT, episodes, harness

SERVER = [sys.executable, "-S", str(ROOT / "tests/support/shop_server.py")]
TABLES = """
    CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT);
    CREATE TABLE tickets (id TEXT PRIMARY KEY, order_id TEXT, note TEXT, opened REAL);
    CREATE TABLE tags (id INTEGER PRIMARY KEY, ticket_id TEXT, tag TEXT);
    INSERT INTO orders VALUES ('A1', 'open'), ('A2', 'open');
"""


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def task(name, *actions, **fields):
    return {"id": name, "script": {"requests": [{"say": [f"Please do {name}."]}]}, "actions": list(actions), **fields}


CANCEL = task("cancel", call("cancel_order", order_id="A1"))


def make_database(path="shop.db", script=TABLES):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return Path(path)


def write_tasks(folder, *tasks):
    Path(folder, "tasks.yaml").write_text(yaml.safe_dump(json.loads(json.dumps({"version": 2, "tasks": tasks}))))


def configure(folder, **settings):
    path = Path(folder, "server.yaml")
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | settings))


def new_shop(*tasks, quirk=""):
    done = harness("new", "shop", "--from-mcp", f"{shlex.join(SERVER)} {{db}} {quirk}", "--data", make_database())
    assert done.status == 0, done.err
    if tasks:
        write_tasks("shop", *tasks)


def model_that_calls(provider, *calls):
    """The flags for a model that makes these calls in turn. An argument `LAST` stands for the last result."""

    def respond(request):
        if request.is_check or request.turn >= len(calls):
            return "That is done. Anything else?"
        step, last = calls[request.turn], request.messages[-1]["content"]
        return [(step["name"], {key: last if value == "LAST" else value for key, value in step["arguments"].items()})]

    return ["--agent", "openai/model", "--agent-base-url", provider(respond).url, "--user", "scripted"]


def played(*flags, domain="shop"):
    done = harness("--server", domain, "--json", *flags)
    assert done.status in (0, 3), done.err
    return episodes(max(Path("runs").glob("*.db")))
