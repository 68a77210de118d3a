"""Measure what an episode on a user's own server costs.

Usage: own_server.py [MEGABYTES...]. It counts the CPU time of all processes. The server is a tiny one, so nearly
all of that is the harness's: the copy, reading it back after each call, and grading.
"""

import asyncio
import json
import resource
import shlex
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tau_domains.catalog import find_source
from tau_domains.external.state import read_state, state_changes
from tau_domains.task import Action, Task
from tau_harness.analysis.assess import Assessor
from tau_harness.authoring.new import new_domain
from tau_harness.results.types import Episode
from tau_server.log import Event
from tau_server.session import Session, SessionOptions

SERVER = [sys.executable, "-S", str(Path(__file__).resolve().parents[1] / "tests/support/shop_server.py")]
READS = [Action(name="get_order", arguments={"order_id": f"A{number}"}) for number in range(4)]
WRITES = [Action(name="cancel_order", arguments={"order_id": f"A{number}"}) for number in range(2)]
TASK = Task(id="cancel", instruction="Cancel two orders.", actions=WRITES)
ROWS_PER_MEGABYTE = 7_600
EPISODES = 3


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def episode_seconds(assessor: Assessor) -> float:
    started = cpu_seconds()
    session = Session("id", assessor.domain, SessionOptions())
    for action in (*READS, *WRITES):
        await session.call(action.name, action.arguments)
    await session.append(Event(kind="end", ending="customer_left"))
    episode = Episode(task=TASK.id, trial=0, log=session.log)
    assessor.assess(TASK, episode)
    assert episode.outcome == "passed", episode.verdict
    return cpu_seconds() - started


def measure(megabytes: int, folder: Path) -> None:
    with closing(sqlite3.connect(data := folder / "shop.db")) as db, db:
        db.execute("CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT, total REAL, address TEXT)")
        rows = ((f"A{n}", "open", n / 7, f"{n:090}") for n in range(megabytes * ROWS_PER_MEGABYTE))
        db.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", rows)
    new_domain(folder / "shop", f"{shlex.join(SERVER)} {{db}}", [data])
    started = cpu_seconds()
    assessor = Assessor(find_source(str(folder / "shop")).domain())
    assessor.grader.goals(TASK)
    loading = cpu_seconds() - started
    each = statistics.median(asyncio.run(episode_seconds(assessor)) for _ in range(EPISODES))
    print(f"{data.stat().st_size / 2**20:6.1f} MB: {each:.2f} s for an episode, and {loading:.1f} s once to load")


def measure_jsonl(megabytes: int, folder: Path) -> None:
    """Time reading a JSONL file back. It is parsed whole after each call that changes it."""
    rows = ({"id": f"A{n}", "status": "open", "total": n / 7, "address": f"{n:090}"} for n in range(megabytes * 6_300))
    (data := folder / "shop.jsonl").write_text("\n".join(map(json.dumps, rows)))
    base = read_state(data, {})
    started = cpu_seconds()
    state_changes(data, data, base, {})
    print(f"{data.stat().st_size / 2**20:6.1f} MB of JSONL: {cpu_seconds() - started:.2f} s after each write")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (10, 100)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(size, Path(scratch))
            measure_jsonl(size, Path(scratch))
